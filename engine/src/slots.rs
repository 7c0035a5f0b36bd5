//! Where each held agent lies, and whether it lives.

use rolecall_kernel::{AgentId, AgentMap, Exit};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Life {
    Alive,
    /// Stopped or killed. It takes no more turns, outcomes or mail.
    Doomed,
    /// Its `end` has run, and what that asked for is being committed.
    Ending,
    /// It is in a handler on a task of its own, and has no index.
    Away,
}

/// Six bytes, as there is one for each agent.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(crate) struct Slot {
    /// The life is in the top two bits.
    index: u32,
    population: u16,
}

impl Slot {
    #[inline]
    pub fn new(population: usize, index: u32) -> Self {
        Self { index, population: population as u16 }
    }

    #[inline]
    pub fn population(self) -> usize {
        self.population.into()
    }

    #[inline]
    pub fn index(self) -> u32 {
        self.index & (u32::MAX >> 2)
    }

    pub fn set_index(&mut self, index: u32) {
        self.index = self.index - self.index() + index;
    }

    #[inline]
    pub fn life(self) -> Life {
        match self.index >> 30 {
            0 => Life::Alive,
            1 => Life::Doomed,
            2 => Life::Ending,
            _ => Life::Away,
        }
    }

    #[inline]
    pub fn set_life(&mut self, life: Life) {
        self.index = self.index() | (life as u32) << 30;
    }
}

#[derive(Default)]
pub(crate) struct Slots {
    pub of: AgentMap<Slot>,
    pub doomed: Vec<(AgentId, Exit)>,
    /// The first cause of each that has failed and is not yet gone. It may have been ending before.
    pub failed: FxHashMap<AgentId, String>,
    /// Those that are away, and are doomed when they come back.
    pub doomed_away: FxHashMap<AgentId, Exit>,
}

impl Slots {
    #[inline]
    pub fn alive(&self, agent: AgentId) -> Option<Slot> {
        self.of.get(agent).copied().filter(|slot| slot.life() == Life::Alive)
    }

    #[inline]
    pub fn doom(&mut self, agent: AgentId, exit: Exit) -> bool {
        let Some(slot) = self.of.get_mut(agent).filter(|slot| slot.life() == Life::Alive) else {
            return self.doom_away(agent, exit);
        };
        slot.set_life(Life::Doomed);
        self.doomed.push((agent, exit));
        true
    }

    #[cold]
    fn doom_away(&mut self, agent: AgentId, exit: Exit) -> bool {
        self.is_alive(agent) && self.doomed_away.insert(agent, exit).is_none()
    }

    pub fn is_alive(&self, agent: AgentId) -> bool {
        self.of.get(agent).is_some_and(|slot| match slot.life() {
            Life::Away => !self.doomed_away.contains_key(&agent),
            life => life == Life::Alive,
        })
    }

    /// The slot of an agent that is in its population.
    #[inline]
    pub fn at_home(&self, agent: AgentId) -> Option<Slot> {
        self.of.get(agent).copied().filter(|slot| slot.life() != Life::Away)
    }
}
