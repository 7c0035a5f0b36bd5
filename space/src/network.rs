//! Agents on the nodes of a graph.

use crate::{
    Neighbour, Space, SpaceError, Topology,
    bulk::{PerAgent, are_many, fill, per_agent},
    sites::Sites,
    space::{count_for, space_as_world, sum_for},
};
use rolecall_engine::{Agents, Claims, Reaction, World};
use rolecall_kernel::{AgentId, Result, Rng};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::ops::Add;

/// A network on whose nodes agents show marks of type `T`. A radius counts edges.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network<T = ()> {
    topology: Topology,
    sites: Sites<usize, T>,
}

impl<T: Default> Network<T> {
    /// A network with room for one agent on each node.
    pub fn new(topology: Topology) -> Self {
        Self { sites: Sites::new(topology.size(), false), topology }
    }

    /// A network with room for any number on each node.
    pub fn shared(topology: Topology) -> Self {
        Self { sites: Sites::new(topology.size(), true), topology }
    }

    /// Its nodes and edges.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The agents on a node, in order of arrival.
    pub fn on(&self, node: usize) -> impl Iterator<Item = Neighbour<'_, usize, T>> + Clone {
        let occupants = self.sites.on(self.site(node));
        occupants.map(move |(agent, mark)| Neighbour { agent, place: node, mark })
    }

    /// Whether a node is in the network, and nobody is on it.
    pub fn is_vacant(&self, node: usize) -> bool {
        self.site(node).is_some_and(|site| self.sites.is_vacant(site))
    }

    /// Sums over the edges of each agent's node, with one agent to a node.
    #[inline(always)]
    fn over_edges<V>(&self, agents: Agents, value: impl Fn(&T, &T) -> V + Sync) -> PerAgent<V>
    where
        V: Add<Output = V> + Copy + Default + Send + Sync,
        Self: Sync,
    {
        let (adjacency, size) = (self.topology.adjacency(), self.topology.size());
        let is_full = self.sites.len() == size;
        if !are_many(agents, size) {
            return per_agent(
                agents,
                #[inline(always)]
                |agent| {
                    self.position(agent).map_or(V::default(), |node| {
                        self.over_edges_of(node, adjacency.of(node), is_full, &value)
                    })
                },
            );
        }
        let mut totals = vec![V::default(); size];
        fill(
            &mut totals,
            1,
            #[inline(always)]
            |start, part| {
                part.iter_mut().zip(start..).for_each(|(total, node)| {
                    *total = self.over_edges_of(node, adjacency.of(node), is_full, &value)
                });
            },
        );
        per_agent(agents, |agent| self.position(agent).map_or(V::default(), |node| totals[node]))
    }

    #[inline(always)]
    fn over_edges_of<V: Add<Output = V> + Default>(
        &self,
        node: usize,
        others: &[u32],
        is_full: bool,
        value: impl Fn(&T, &T) -> V,
    ) -> V {
        let (Sites { marks, taken, .. }, mut sum) = (&self.sites, V::default());
        for other in others.iter().map(|it| *it as usize) {
            if is_full || taken[other] != 0 {
                sum = sum + value(&marks[node], &marks[other]);
            }
        }
        sum
    }

    fn site(&self, node: usize) -> Option<usize> {
        (node < self.topology.size()).then_some(node)
    }
}

impl<T: Default> Space for Network<T> {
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
        self.topology.within(node, hops).into_iter().flat_map(|node| self.on(node))
    }

    #[inline(always)]
    fn counts(
        &self,
        agents: Agents,
        hops: u32,
        counts: impl Fn(&T, &T) -> bool + Sync,
    ) -> PerAgent<u32>
    where
        Self: Sync,
    {
        match hops == 1 && !self.is_shared() {
            true => self.over_edges(agents, |own, other| counts(own, other).into()),
            false => per_agent(agents, |agent| count_for(self, agent, hops, &counts)),
        }
    }

    #[inline(always)]
    fn sums(&self, agents: Agents, hops: u32, value: impl Fn(&T, &T) -> f64 + Sync) -> PerAgent<f64>
    where
        Self: Sync,
    {
        match hops == 1 && !self.is_shared() {
            true => self.over_edges(agents, value),
            false => per_agent(agents, |agent| sum_for(self, agent, hops, &value)),
        }
    }

    fn random_place(&self, rng: &mut Rng) -> usize {
        rng.below(self.topology.size())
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

impl<T: Default + Serialize + Send + Sync + 'static> World for Network<T> {
    space_as_world!(usize);
}
