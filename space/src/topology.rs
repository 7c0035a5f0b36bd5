//! The nodes and edges of a network, without anything on them.
//!
//! The generators draw from Rolecall's own pinned streams, so a seed gives one network for good.

mod adjacency;
mod edge_list;
mod graphml;

pub use edge_list::EdgeList;

use crate::{SpaceError, lattice::MAX_CELLS};
use adjacency::Adjacency;
use petgraph::{
    algo::astar,
    graph::{EdgeReference, NodeIndex, UnGraph},
    visit::EdgeRef,
};
use rolecall_kernel::Rng;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// An undirected graph. Its nodes are numbered from 0, and its edges have lengths.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Topology(UnGraph<(), f64>, #[serde(skip)] OnceLock<Adjacency>);

fn require(holds: bool, rule: &str) -> Result<(), SpaceError> {
    holds.then_some(()).ok_or_else(|| SpaceError::Shape(rule.into()))
}

fn check_size(nodes: usize, edges: f64) -> Result<(), SpaceError> {
    let fits = (1..=MAX_CELLS).contains(&nodes) && edges <= MAX_CELLS as f64;
    require(fits, &format!("a network has 1 to {MAX_CELLS} nodes, and at most as many edges"))
}

fn ring_edges(nodes: usize, reach: usize) -> Result<Vec<(usize, usize)>, SpaceError> {
    check_size(nodes, nodes as f64 * reach as f64)?;
    require(2 * reach < nodes, "a ring needs more nodes than twice its reach")?;
    Ok((1..=reach).flat_map(|step| (0..nodes).map(move |a| (a, (a + step) % nodes))).collect())
}

impl Topology {
    /// These edges, each of length 1.
    pub fn from_edges(
        nodes: usize,
        edges: impl IntoIterator<Item = (usize, usize)>,
    ) -> Result<Self, SpaceError> {
        Self::with_lengths(nodes, edges.into_iter().map(|(a, b)| (a, b, 1.0)))
    }

    /// These edges with their lengths.
    pub fn with_lengths(
        nodes: usize,
        edges: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self, SpaceError> {
        check_size(nodes, 0.0)?;
        let mut graph = UnGraph::with_capacity(nodes, 0);
        (0..nodes).for_each(|_| _ = graph.add_node(()));
        for (a, b, length) in edges {
            require(a.max(b) < nodes, "an edge names a node that the network lacks")?;
            require(
                length >= 0.0 && length.is_finite(),
                "a length must be finite and not negative",
            )?;
            require(graph.edge_count() < MAX_CELLS, "the network has too many edges")?;
            graph.add_edge(NodeIndex::new(a), NodeIndex::new(b), length);
        }
        Ok(Self(graph, OnceLock::new()))
    }

    /// Every node linked to every other.
    pub fn complete(nodes: usize) -> Result<Self, SpaceError> {
        check_size(nodes, nodes as f64 * nodes as f64 / 2.0)?;
        Self::from_edges(nodes, (0..nodes).flat_map(|a| (0..a).map(move |b| (b, a))))
    }

    /// Node 0 linked to every other.
    pub fn star(nodes: usize) -> Result<Self, SpaceError> {
        Self::from_edges(nodes, (1..nodes).map(|leaf| (0, leaf)))
    }

    /// A ring, with each node linked to the `reach` nearest on each side.
    pub fn ring(nodes: usize, reach: usize) -> Result<Self, SpaceError> {
        Self::from_edges(nodes, ring_edges(nodes, reach)?)
    }

    /// Each pair linked with a probability (Erdős–Rényi), in time proportional to the edges.
    pub fn random(nodes: usize, probability: f64, rng: &mut Rng) -> Result<Self, SpaceError> {
        require((0.0..=1.0).contains(&probability), "a probability is from 0 to 1")?;
        check_size(nodes, nodes as f64 * nodes as f64 / 2.0 * probability)?;
        let (rate, mut edges, mut a, mut b) = (-libm::log1p(-probability), Vec::new(), 1, 0usize);
        while a < nodes && probability > 0.0 {
            b = b.saturating_add(rng.exponential(rate) as usize);
            while b >= a && a < nodes {
                (b, a) = (b - a, a + 1);
            }
            edges.extend((a < nodes).then_some((b, a)));
            b = b.saturating_add(1);
        }
        Self::from_edges(nodes, edges)
    }

    /// A [`ring`](Self::ring) in which each edge gets a random far end with a probability
    /// (Watts–Strogatz). The mean degree is twice `reach`.
    pub fn small_world(
        nodes: usize,
        reach: usize,
        probability: f64,
        rng: &mut Rng,
    ) -> Result<Self, SpaceError> {
        require((0.0..=1.0).contains(&probability), "a probability is from 0 to 1")?;
        let mut edges = ring_edges(nodes, reach)?;
        let pair = |a: usize, b: usize| (a.min(b), a.max(b));
        let mut linked: FxHashSet<_> = edges.iter().map(|(a, b)| pair(*a, *b)).collect();
        let mut degrees = vec![2 * reach; nodes];
        for (a, b) in &mut edges {
            if rng.chance(probability) && degrees[*a] < nodes - 1 {
                let mut far = *a;
                while far == *a || !linked.insert(pair(*a, far)) {
                    far = rng.below(nodes);
                }
                linked.remove(&pair(*a, *b));
                degrees[std::mem::replace(b, far)] -= 1;
                degrees[far] += 1;
            }
        }
        Self::from_edges(nodes, edges)
    }

    /// Each new node linked to `links` earlier ones, chosen by their degree (Barabási–Albert).
    pub fn scale_free(nodes: usize, links: usize, rng: &mut Rng) -> Result<Self, SpaceError> {
        check_size(nodes, nodes as f64 * links as f64)?;
        require(
            (1..nodes).contains(&links),
            "a new node needs at least 1 link, and fewer than there are nodes",
        )?;
        let mut edges: Vec<_> = (0..links).map(|earlier| (earlier, links)).collect();
        let mut last_chosen_by = vec![0; nodes];
        for node in links + 1..nodes {
            let before = edges.len();
            while edges.len() < before + links {
                let (a, b) = edges[rng.below(before)];
                let end = if rng.chance(0.5) { a } else { b };
                if std::mem::replace(&mut last_chosen_by[end], node) != node {
                    edges.push((end, node));
                }
            }
        }
        Self::from_edges(nodes, edges)
    }

    /// Each edge's two nodes and its length.
    pub fn edges(&self) -> impl ExactSizeIterator<Item = (usize, usize, f64)> {
        self.0.raw_edges().iter().map(|it| (it.source().index(), it.target().index(), it.weight))
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.0.node_count()
    }

    #[inline]
    pub(crate) fn adjacency(&self) -> &Adjacency {
        self.1.get_or_init(|| Adjacency::new(self))
    }

    /// The nodes at most `hops` edges from a node, itself included, the nearer first.
    pub fn within(&self, node: usize, hops: u32) -> Vec<usize> {
        let mut found = Vec::from_iter((node < self.size()).then_some(node));
        if hops == 1 && node < self.size() {
            found.extend(self.adjacency().of(node).iter().map(|it| *it as usize));
            return found;
        }
        let (mut seen, mut done) = (FxHashSet::from_iter([node]), 0);
        for _ in 0..hops {
            let ring = done..found.len();
            if ring.is_empty() {
                break;
            }
            done = ring.end;
            for at in ring {
                let next = self.adjacency().of(found[at]).iter().map(|it| *it as usize);
                found.extend(next.filter(|next| seen.insert(*next)));
            }
        }
        found
    }

    /// A node's neighbours.
    pub fn adjacent(&self, node: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        self.within(node, 1).into_iter().skip(1)
    }

    /// A shortest path by the edges' lengths: its length, and its nodes from end to end. Among equals
    /// it is one at random.
    pub fn shortest_path(
        &self,
        from: usize,
        to: usize,
        rng: &mut Rng,
    ) -> Option<(f64, Vec<usize>)> {
        let (start, draws) = ((from < self.size()).then(|| NodeIndex::new(from))?, rng.bits());
        let cost = |edge: EdgeReference<f64>| {
            Cost(*edge.weight(), Rng::new(draws).numbered(edge.id().index() as u64).unit())
        };
        let (cost, path) = astar(&self.0, start, |at| at.index() == to, cost, |_| Cost::default())?;
        Some((cost.0, path.into_iter().map(NodeIndex::index).collect()))
    }
}

/// A length, and a random number that decides between equal lengths.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
struct Cost(f64, f64);

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}
