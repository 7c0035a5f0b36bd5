//! Where each held agent lies, and whether it lives.

use crate::{AgentId, AgentMap, Exit, Kernel, world::Census};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Life {
    Alive,
    /// Stopped or killed. It takes no more turns, outcomes or mail.
    Doomed,
    /// Its `end` has run, and what that asked for is being committed.
    Ending,
}

/// Six bytes, as there is one for each agent.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(super) struct Slot {
    /// The life is in the top two bits.
    index: u32,
    pool: u16,
}

impl Slot {
    #[inline]
    pub fn new(pool: usize, index: u32) -> Self {
        Self { index, pool: pool as u16 }
    }

    #[inline]
    pub fn pool(self) -> usize {
        self.pool.into()
    }

    #[inline]
    pub fn index(self) -> u32 {
        self.index & (u32::MAX >> 2)
    }

    #[inline]
    pub fn life(self) -> Life {
        match self.index >> 30 {
            0 => Life::Alive,
            1 => Life::Doomed,
            _ => Life::Ending,
        }
    }

    #[inline]
    pub fn set_life(&mut self, life: Life) {
        self.index = self.index() | (life as u32) << 30;
    }
}

#[derive(Default)]
pub(super) struct Slots {
    pub of: AgentMap<Slot>,
    pub doomed: Vec<(AgentId, Exit)>,
    /// The first cause of each that has failed and is not yet gone. It may have been ending before.
    pub failed: FxHashMap<AgentId, String>,
}

impl Slots {
    #[inline]
    pub fn alive(&self, agent: AgentId) -> Option<Slot> {
        self.of.get(agent).copied().filter(|slot| slot.life() == Life::Alive)
    }

    #[inline]
    pub fn doom(&mut self, agent: AgentId, exit: Exit) -> bool {
        let Some(slot) = self.of.get_mut(agent).filter(|slot| slot.life() == Life::Alive) else {
            return false;
        };
        slot.set_life(Life::Doomed);
        self.doomed.push((agent, exit));
        true
    }
}

/// The stage's agents, and for the others the kernel.
pub(super) struct Everybody<'a>(pub &'a mut Slots, pub &'a Kernel);

impl Census for Everybody<'_> {
    fn is_alive(&self, agent: AgentId) -> bool {
        match self.0.of.get(agent) {
            Some(slot) => slot.life() == Life::Alive,
            None => self.1.core.mailboxes.contains_key(&agent) && self.1.is_alive(agent),
        }
    }

    #[inline]
    fn doom(&mut self, agent: AgentId) -> bool {
        self.0.doom(agent, Exit::Killed)
            || (self.0.of.get(agent).is_none() && self.is_alive(agent) && self.1.doom(agent))
    }
}
