//! Each node's neighbours, side by side in one vector.

use super::Topology;

#[derive(Clone, Debug)]
pub(crate) struct Adjacency {
    /// Where each node's neighbours begin, and where the last one's end.
    starts: Vec<u32>,
    neighbours: Vec<u32>,
}

impl Adjacency {
    /// A node has first the far ends of the edges that begin at it, the latest first, and then those of
    /// the edges that end at it. It has no neighbour twice, and not itself.
    pub fn new(topology: &Topology) -> Self {
        let edges = || topology.edges().map(|(a, b, _)| (a, b));
        let ends = || edges().map(|(a, b)| (b, a)).chain(edges());
        let mut starts = vec![0; topology.size() + 1];
        ends().for_each(|(node, _)| starts[node] += 1);
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        let mut neighbours = vec![0; 2 * topology.edges().len()];
        for (node, other) in ends() {
            starts[node] -= 1;
            neighbours[starts[node] as usize] = other as u32;
        }
        let (mut last_seen_by, mut kept) = (vec![u32::MAX; topology.size()], 0);
        for node in 0..topology.size() {
            let listed = starts[node] as usize..starts[node + 1] as usize;
            (starts[node], last_seen_by[node]) = (kept as u32, node as u32);
            for at in listed {
                let other = neighbours[at];
                neighbours[kept] = other;
                kept += usize::from(
                    std::mem::replace(&mut last_seen_by[other as usize], node as u32)
                        != node as u32,
                );
            }
        }
        starts[topology.size()] = kept as u32;
        Self { starts, neighbours }
    }

    #[inline(always)]
    pub fn of(&self, node: usize) -> &[u32] {
        &self.neighbours[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rolecall_kernel::Rng;

    #[test]
    fn it_has_the_order_of_the_graph_without_loops_and_repeats() {
        let rng = &mut Rng::new(1);
        let topology =
            Topology::from_edges(30, (0..200).map(|_| (rng.below(30), rng.below(30)))).unwrap();
        for node in topology.0.node_indices() {
            let mut plain = vec![node.index() as u32];
            for other in topology.0.neighbors(node).map(|it| it.index() as u32) {
                plain.extend((!plain.contains(&other)).then_some(other));
            }
            assert_eq!(topology.adjacency().of(node.index()), &plain[1..]);
        }
    }
}
