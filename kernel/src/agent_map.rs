//! A table keyed by agent, without hashing for the agents that a scheduler gave birth to.

use crate::id::{AgentId, Issuer};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::num::NonZeroU32;

/// A map from agents to values, for use in worlds.
///
/// A look-up is one vector access for an agent that was born under a scheduler. Iteration and
/// serialisation follow a fixed order, so unlike a `HashMap` it cannot spoil a run's digest.
#[derive(Clone, Debug)]
pub struct AgentMap<T> {
    /// The stage whose agents go in `dense`: the first one seen.
    home: Option<Issuer>,
    dense: Vec<Option<(NonZeroU32, T)>>,
    others: FxHashMap<AgentId, T>,
    len: usize,
}

#[inline(always)]
fn mark(agent: AgentId) -> NonZeroU32 {
    NonZeroU32::new(agent.tag() | 1 << 31).expect("a bit is set")
}

/// Written so that one comparison does for both the option and the mark.
#[inline(always)]
fn is_of<T>(entry: &Option<(NonZeroU32, T)>, agent: AgentId) -> bool {
    entry.as_ref().map_or(0, |(found, _)| found.get()) == mark(agent).get()
}

impl<T> Default for AgentMap<T> {
    fn default() -> Self {
        Self { home: None, dense: Vec::new(), others: FxHashMap::default(), len: 0 }
    }
}

impl<T> AgentMap<T> {
    /// A map for a few agents out of many, where a vector would waste memory.
    pub(crate) fn sparse() -> Self {
        Self { home: Some(AgentId::NOBODY.issuer()), ..Self::default() }
    }

    /// The number of agents in the map.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the map holds no agent.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// An agent's value.
    #[inline(always)]
    pub fn get(&self, agent: AgentId) -> Option<&T> {
        match self.dense.get(agent.index()) {
            Some(entry) if is_of(entry, agent) => entry.as_ref().map(|(_, value)| value),
            _ if self.others.is_empty() => None,
            _ => other(&self.others, agent),
        }
    }

    /// An agent's value, to change.
    #[inline(always)]
    pub fn get_mut(&mut self, agent: AgentId) -> Option<&mut T> {
        match self.dense.get_mut(agent.index()) {
            Some(entry) if is_of(entry, agent) => entry.as_mut().map(|(_, value)| value),
            _ if self.others.is_empty() => None,
            _ => other_mut(&mut self.others, agent),
        }
    }

    /// Sets an agent's value, and returns the one that it had.
    #[inline(always)]
    pub fn insert(&mut self, agent: AgentId, value: T) -> Option<T> {
        if agent.index() == self.dense.len() && self.home == Some(agent.issuer()) {
            self.dense.push(None);
        }
        match self.dense.get_mut(agent.index()) {
            Some(free @ None) if self.home == Some(agent.issuer()) && self.others.is_empty() => {
                *free = Some((mark(agent), value));
                self.len += 1;
                None
            }
            _ => self.insert_anywhere(agent, value),
        }
    }

    #[inline(never)]
    fn insert_anywhere(&mut self, agent: AgentId, value: T) -> Option<T> {
        if let Some(present) = self.get_mut(agent) {
            return Some(std::mem::replace(present, value));
        }
        self.len += 1;
        let issuer = agent.issuer();
        if issuer.is_stage() && *self.home.get_or_insert(issuer) == issuer {
            if self.dense.len() <= agent.index() {
                self.dense.resize_with(agent.index() + 1, || None);
            }
            // A world may keep the entry of a dead agent that had this index.
            if let free @ None = &mut self.dense[agent.index()] {
                *free = Some((mark(agent), value));
                return None;
            }
        }
        self.others.insert(agent, value)
    }

    /// Takes an agent out of the map.
    #[inline(always)]
    pub fn remove(&mut self, agent: AgentId) -> Option<T> {
        let entry = self.dense.get_mut(agent.index());
        let value = match entry.and_then(|entry| entry.take_if(|found| found.0 == mark(agent))) {
            Some((_, value)) => value,
            None if self.others.is_empty() => return None,
            None => remove_other(&mut self.others, agent)?,
        };
        self.len -= 1;
        Some(value)
    }

    /// Every agent with its value, in an order that depends on the agents alone.
    pub fn iter(&self) -> impl Iterator<Item = (AgentId, &T)> {
        let dense = self.dense.iter().enumerate().filter_map(|(index, entry)| {
            let (mark, value) = entry.as_ref()?;
            Some((AgentId::from_parts(mark.get() ^ 1 << 31, index), value))
        });
        let mut all: Vec<_> = dense.chain(self.others.iter().map(|(id, v)| (*id, v))).collect();
        if !self.others.is_empty() {
            all.sort_unstable_by_key(|(agent, _)| (agent.index(), *agent));
        }
        all.into_iter()
    }
}

#[cold]
fn other<T>(others: &FxHashMap<AgentId, T>, agent: AgentId) -> Option<&T> {
    others.get(&agent)
}

#[cold]
fn other_mut<T>(others: &mut FxHashMap<AgentId, T>, agent: AgentId) -> Option<&mut T> {
    others.get_mut(&agent)
}

#[cold]
fn remove_other<T>(others: &mut FxHashMap<AgentId, T>, agent: AgentId) -> Option<T> {
    others.remove(&agent)
}

impl<T> FromIterator<(AgentId, T)> for AgentMap<T> {
    fn from_iter<I: IntoIterator<Item = (AgentId, T)>>(entries: I) -> Self {
        let mut map = Self::default();
        for (agent, value) in entries {
            map.insert(agent, value);
        }
        map
    }
}

impl<T: Serialize> Serialize for AgentMap<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for AgentMap<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use std::collections::BTreeMap;

    #[test]
    fn it_behaves_like_a_plain_map_across_issuers_and_generations() {
        let mut rng = Rng::new(1);
        let (mut map, mut plain) = (AgentMap::default(), BTreeMap::new());
        for value in 0..20_000 {
            let issuer = [Issuer(0), Issuer(0), Issuer(3), Issuer::KERNEL][rng.below(4)];
            let first = issuer.agent(rng.below(6) as u64);
            let agent = if rng.chance(0.3) { first.successor().unwrap() } else { first };
            if rng.chance(0.4) {
                assert_eq!(map.insert(agent, value), plain.insert(agent, value));
            } else {
                assert_eq!(map.remove(agent), plain.remove(&agent));
            }
            assert_eq!(map.get(first), plain.get(&first));
            assert_eq!(map.len(), plain.len());
            assert_eq!(map.iter().map(|(id, v)| (id, *v)).collect::<BTreeMap<_, _>>(), plain);
        }
    }
}
