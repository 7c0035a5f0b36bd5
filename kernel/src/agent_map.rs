//! A table keyed by agent, without hashing for the agents that a scheduler gave birth to.

use crate::AgentId;
use either::Either;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::num::NonZeroU16;

/// A map from agents to values, for use in worlds.
///
/// A look-up is one vector access for an agent that was born under a scheduler. Iteration and
/// serialisation follow a fixed order, so unlike a `HashMap` it cannot spoil a run's digest.
#[derive(Clone, Debug)]
pub struct AgentMap<T> {
    /// The stage whose agents go in `dense`: the first one seen.
    home: Home,
    /// Each value with its agent's mark.
    dense: Vec<Option<(NonZeroU16, T)>>,
    others: FxHashMap<AgentId, T>,
    len: usize,
}

/// The tag before a stage's first. An agent's mark is how far its own tag lies beyond that.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Home(u32);

impl Home {
    /// These two are far from every tag.
    const UNKNOWN: Self = Self(1 << 30);
    const NONE: Self = Self(1 << 31);

    #[inline(always)]
    fn mark(self, agent: AgentId) -> Option<NonZeroU16> {
        NonZeroU16::new(agent.tag().wrapping_sub(self.0).try_into().ok()?)
    }

    /// Written so that one comparison does for the option, the stage and the mark.
    #[inline(always)]
    fn finds<T>(self, entry: &Option<(NonZeroU16, T)>, agent: AgentId) -> bool {
        u32::from(entry.as_ref().map_or(0, |(mark, _)| mark.get()))
            == agent.tag().wrapping_sub(self.0)
    }
}

impl<T> Default for AgentMap<T> {
    fn default() -> Self {
        Self { home: Home::UNKNOWN, dense: Vec::new(), others: FxHashMap::default(), len: 0 }
    }
}

impl<T> AgentMap<T> {
    /// A map for a few agents out of many, where a vector would waste memory.
    pub(crate) fn sparse() -> Self {
        Self { home: Home::NONE, ..Self::default() }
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
            Some(entry) if self.home.finds(entry, agent) => entry.as_ref().map(|(_, value)| value),
            _ if self.others.is_empty() => None,
            _ => other(&self.others, agent),
        }
    }

    /// An agent's value, to change.
    #[inline(always)]
    pub fn get_mut(&mut self, agent: AgentId) -> Option<&mut T> {
        match self.dense.get_mut(agent.index()) {
            Some(entry) if self.home.finds(entry, agent) => entry.as_mut().map(|(_, value)| value),
            _ if self.others.is_empty() => None,
            _ => other_mut(&mut self.others, agent),
        }
    }

    /// Sets an agent's value, and returns the one that it had.
    #[inline(always)]
    pub fn insert(&mut self, agent: AgentId, value: T) -> Option<T> {
        let (mark, home) = (self.home.mark(agent), self.home);
        if agent.index() == self.dense.len() && mark.is_some() {
            self.dense.push(None);
        }
        match (self.dense.get_mut(agent.index()), mark) {
            (Some(free @ None), Some(mark)) if self.others.is_empty() => {
                *free = Some((mark, value));
                self.len += 1;
                None
            }
            (Some(entry), _) if entry.is_some() && home.finds(entry, agent) => {
                entry.as_mut().map(|(_, present)| std::mem::replace(present, value))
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
        if self.home == Home::UNKNOWN && agent.issuer().is_stage() {
            self.home = Home(agent.issuer().agent(0).tag().wrapping_sub(1));
        }
        if let Some(mark) = self.home.mark(agent) {
            if self.dense.len() <= agent.index() {
                self.dense.resize_with(agent.index() + 1, || None);
            }
            // A world may keep the entry of a dead agent that had this index.
            if let free @ None = &mut self.dense[agent.index()] {
                *free = Some((mark, value));
                return None;
            }
        }
        self.others.insert(agent, value)
    }

    /// Takes an agent out of the map.
    #[inline(always)]
    pub fn remove(&mut self, agent: AgentId) -> Option<T> {
        let entry = self.dense.get_mut(agent.index());
        let value = match entry.filter(|it| self.home.finds(it, agent)).and_then(Option::take) {
            Some((_, value)) => value,
            None if self.others.is_empty() => return None,
            None => remove_other(&mut self.others, agent)?,
        };
        self.len -= 1;
        Some(value)
    }

    /// Every agent with its value, in an order that depends on the agents alone.
    pub fn iter(&self) -> impl Iterator<Item = (AgentId, &T)> {
        let mut dense = self.dense.iter().enumerate().filter_map(|(index, entry)| {
            let (mark, value) = entry.as_ref()?;
            Some((AgentId::from_parts(self.home.0.wrapping_add(mark.get().into()), index), value))
        });
        if self.others.is_empty() {
            // With an exact length, `Rng::choose` draws once.
            return Either::Left((0..self.len).map(move |_| dense.next().expect("it is counted")));
        }
        let mut all: Vec<_> = dense.chain(self.others.iter().map(|(id, v)| (*id, v))).collect();
        all.sort_unstable_by_key(|(agent, _)| (agent.index(), *agent));
        Either::Right(all.into_iter())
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
    use crate::{Rng, id::Issuer};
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
