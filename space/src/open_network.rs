//! A network that changes as it runs. Its edges have weights, and may be directed.
//!
//! A [`Network`](crate::Network) keeps its edges side by side for the passes of tables, and so cannot change.

use crate::{Neighbour, Space, SpaceError, sites::Sites};
use rolecall_engine::{Agents, Claims, add_query_work};
use rolecall_kernel::{AgentId, Rng};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::hint::black_box;

/// Edges belong to nodes, and stay when an agent leaves one. A radius counts edges, along their direction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenNetwork<T> {
    /// For each node, where its edges lead and their weights, in the order in which they were made.
    edges: Vec<Vec<(u32, f64)>>,
    /// The same against their direction, if they have one.
    incoming: Option<Vec<Vec<(u32, f64)>>>,
    sites: Sites<usize, T>,
}

impl<T: Default> OpenNetwork<T> {
    /// No edge may be given twice, in either direction unless they are directed, nor lead to its own node.
    pub fn new(
        nodes: usize,
        edges: impl IntoIterator<Item = (usize, usize, f64)>,
        is_directed: bool,
        is_shared: bool,
    ) -> Self {
        let lists = || vec![Vec::new(); nodes];
        let mut network = Self {
            edges: lists(),
            incoming: is_directed.then(lists),
            sites: Sites::new(nodes, is_shared),
        };
        for (from, to, weight) in edges {
            network.edges[from].push((to as u32, weight));
            network.backwards(to).push((from as u32, weight));
        }
        network
    }

    fn backwards(&mut self, node: usize) -> &mut Vec<(u32, f64)> {
        &mut self.incoming.as_mut().unwrap_or(&mut self.edges)[node]
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.edges.len()
    }

    /// Whether its edges are directed.
    pub fn is_directed(&self) -> bool {
        self.incoming.is_some()
    }

    /// Adds a node without edges to a network of one agent to a node, if none is vacant.
    pub fn make_room(&mut self) {
        if !self.is_shared() && self.sites.len() == self.size() {
            self.sites.add_site();
            std::iter::once(&mut self.edges)
                .chain(&mut self.incoming)
                .for_each(|it| it.push(Vec::new()));
        }
    }

    /// Where a node's edges lead, or else come from, with their weights.
    pub fn edges_of(
        &self,
        node: usize,
        is_incoming: bool,
    ) -> impl ExactSizeIterator<Item = (usize, f64)> {
        let lists = self.incoming.as_ref().filter(|_| is_incoming).unwrap_or(&self.edges);
        lists.get(node).map_or(&[][..], Vec::as_slice).iter().map(|it| (it.0 as usize, it.1))
    }

    /// Each edge once.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let all = (0..self.size())
            .flat_map(|from| self.edges_of(from, false).map(move |it| (from, it.0, it.1)));
        all.filter(|it| self.is_directed() || it.0 < it.1)
    }

    /// Gives the edge between two nodes a weight, or with none removes it. False if that changes nothing.
    pub fn set_edge(&mut self, from: usize, to: usize, weight: Option<f64>) -> bool {
        let set = |list: &mut Vec<(u32, f64)>, other: usize| {
            match (list.iter().position(|it| it.0 as usize == other), weight) {
                (Some(at), Some(weight)) => {
                    return std::mem::replace(&mut list[at].1, weight) != weight;
                }
                (Some(at), None) => _ = list.remove(at),
                (None, Some(weight)) => list.push((other as u32, weight)),
                (None, None) => return false,
            }
            true
        };
        from != to
            && from.max(to) < self.size()
            && set(&mut self.edges[from], to)
            && set(self.backwards(to), from)
    }

    /// The agents on a node.
    pub fn on(&self, node: usize) -> impl Iterator<Item = Neighbour<'_, usize, T>> + Clone {
        self.sites.on(self.site(node)).map(move |(agent, mark)| Neighbour {
            agent,
            place: node,
            mark,
        })
    }

    /// For each agent, the sum of a value over its neighbours at radius 1, perhaps times the edges' weights.
    /// For many agents it spreads each value that is not 0 along the edges, which reads few of those.
    pub fn sums_over_edges(
        &self,
        agents: Agents,
        value: impl Fn(&T) -> f64,
        is_weighted: bool,
    ) -> Vec<f64> {
        let at = |node: usize| match self.sites.taken.get(node) {
            Some(0) => 0.0,
            Some(_) => value(&self.sites.marks[node]),
            None => self.on(node).fold(0.0, |sum, it| sum + value(it.mark)),
        };
        let times = |weight: f64| if is_weighted { weight } else { 1.0 };
        let spread = (agents.len() > self.size() / 4).then(|| {
            let lists = self.incoming.as_ref().unwrap_or(&self.edges);
            let sources = (0..self.size()).map(|node| (node, at(node))).filter(|it| it.1 != 0.0);
            let (sources, mut sums) = (
                Vec::from_iter(sources.map(|(node, own)| (&lists[node][..], own))),
                vec![0.0; self.size()],
            );
            for batch in sources.chunks(32) {
                // The waits for the lists' memory overlap.
                black_box(
                    batch
                        .iter()
                        .filter_map(|it| {
                            Some(it.0.first()?.0 ^ it.0[it.0.len() / 2].0 ^ it.0.last()?.0)
                        })
                        .max(),
                );
                for (edges, own) in batch {
                    edges
                        .iter()
                        .for_each(|(other, weight)| sums[*other as usize] += own * times(*weight));
                }
            }
            sums
        });
        let gather = |node| {
            self.edges_of(node, false)
                .fold(0.0, |sum, (other, weight)| sum + at(other) * times(weight))
        };
        let sum = |agent| {
            let node = self.sites.place(agent)?;
            let beside = if self.is_shared() { at(node) - value(self.mark(agent)?) } else { 0.0 };
            Some(beside + spread.as_ref().map_or_else(|| gather(node), |sums| sums[node]))
        };
        agents.iter().map(|agent| sum(agent).unwrap_or(0.0)).collect()
    }

    fn site(&self, node: usize) -> Option<usize> {
        (node < self.size()).then_some(node)
    }

    fn within(&self, node: usize, hops: u32) -> Vec<usize> {
        let (mut found, mut seen, mut done) = (vec![node], FxHashSet::default(), 0);
        for _ in 0..hops {
            let ring = std::mem::replace(&mut done, found.len())..found.len();
            if ring.is_empty() {
                break;
            }
            for at in ring {
                let next = self.edges_of(found[at], false).map(|it| it.0);
                add_query_work(next.len());
                found
                    .extend(next.filter(|next| hops == 1 || (*next != node && seen.insert(*next))));
            }
        }
        found
    }
}

impl<T: Default> Space for OpenNetwork<T> {
    type Place = usize;
    type Mark = T;
    type Distance = u32;

    fn find(&self, agent: AgentId) -> Option<Neighbour<'_, usize, T>> {
        self.sites.find(agent).map(|(place, mark)| Neighbour { agent, place, mark })
    }

    fn mark_mut(&mut self, agent: AgentId) -> Option<&mut T> {
        self.sites.mark_mut(agent)
    }

    fn put(&mut self, agent: AgentId, node: usize, mark: T) -> Result<(), SpaceError> {
        self.sites.put(agent, node, self.site(node).ok_or(SpaceError::Outside)?, mark)
    }

    fn move_to(&mut self, agent: AgentId, node: usize) -> Result<(), SpaceError> {
        self.sites.shift(agent, node, self.site(node).ok_or(SpaceError::Outside)?)
    }

    fn take(&mut self, agent: AgentId) -> Option<T> {
        self.sites.take(agent)
    }

    fn all(&self) -> impl Iterator<Item = Neighbour<'_, usize, T>> {
        self.sites.all().map(|(agent, place, mark)| Neighbour { agent, place, mark })
    }

    fn around(
        &self,
        node: usize,
        hops: u32,
    ) -> impl Iterator<Item = Neighbour<'_, usize, T>> + Clone {
        self.within(node, hops).into_iter().flat_map(|node| self.on(node))
    }

    fn random_place(&self, rng: &mut Rng) -> usize {
        rng.below(self.size())
    }

    fn random_vacancy(&self, rng: &mut Rng) -> Option<usize> {
        self.sites.random_vacancy(rng)
    }

    fn claim_place(&self, agent: AgentId, node: usize, claims: &mut Claims) {
        self.sites.claim(agent, self.site(node), claims);
    }

    fn is_shared(&self) -> bool {
        self.sites.is_shared()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::{BTreeMap, BTreeSet};

    #[test]
    fn it_agrees_with_a_map_of_its_edges() {
        let rng = &mut Rng::new(1);
        for is_directed in [false, true] {
            let (mut network, mut plain) =
                (OpenNetwork::<()>::new(8, [], is_directed, false), BTreeMap::new());
            let key = |from: usize, to: usize| {
                if is_directed { (from, to) } else { (from.min(to), from.max(to)) }
            };
            for _ in 0..3000 {
                let (from, to, weight) =
                    (rng.below(8), rng.below(8), rng.chance(0.25).then(|| rng.below(2) as f64));
                let before = plain.clone();
                match weight.filter(|_| from != to) {
                    Some(weight) => plain.insert(key(from, to), weight),
                    None => plain.remove(&key(from, to)),
                };
                assert_eq!(network.set_edge(from, to, weight), plain != before);
                assert_eq!(
                    BTreeMap::from_iter(network.edges().map(|it| ((it.0, it.1), it.2))),
                    plain
                );
                let incoming = BTreeSet::from_iter(network.edges_of(to, true).map(|it| it.0));
                assert_eq!(
                    incoming,
                    (0..8).filter(|it| plain.contains_key(&key(*it, to))).collect()
                );
                let (hops, mut near) = (rng.below(4), BTreeSet::from([from]));
                for _ in 0..hops {
                    near.extend(Vec::from_iter((0..8).filter(|it| {
                        near.iter().any(|from| plain.contains_key(&key(*from, *it)))
                    })));
                }
                let mut found = network.within(from, hops as u32);
                found.sort();
                assert_eq!(found, Vec::from_iter(near));
            }
        }
    }
}
