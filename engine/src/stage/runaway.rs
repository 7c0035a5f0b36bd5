//! Ending an instant that would never end. The injected guests that feed it are removed, and if
//! there are none the run fails.

use super::Stage;
use crate::GuestCode;
use anyhow::anyhow;
use rolecall_kernel::{AgentId, Envelope, custody::Origin};
use rustc_hash::FxHashMap;
use std::{collections::BTreeSet, mem::take};

/// When an exchange within one instant counts as endless or exploding.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The longest chain of causes, such as replies to replies. 100,000 by default.
    pub depth: u32,
    /// The most messages or requests that may wait, beside 16 for each agent that is stepped.
    /// Four million by default. Long chains of causes may call eight times as many handlers.
    pub queued: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { depth: 100_000, queued: 4_000_000 }
    }
}

/// A chain of causes up to this length is bounded by the limit on what may wait.
pub(super) const SHALLOW: u32 = 4;
/// A guest's handler takes about this many times as long as one in Rust.
const GUEST_COST: usize = 32;

/// The handlers that one commit has called at the far end of long chains of causes.
#[derive(Default)]
pub(super) struct WorkCount {
    spent: usize,
    /// Fixed at first use, so that an explosion of births cannot raise it.
    limit: Option<usize>,
}

/// The error of a guest that has passed a limit on its work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Overrun(pub String);

impl Stage {
    pub(super) fn guest_code(&self, agent: AgentId) -> Option<GuestCode> {
        let slot = self.state.slots.at_home(agent)?;
        let held = &self.types[slot.population()];
        held.is_guest.then(|| held.population.guest_code(slot.index()))?
    }

    pub(super) fn is_injected(&self, agent: AgentId) -> bool {
        self.guest_code(agent).is_some_and(|code| code.is_injected)
    }

    /// Counts some calls of an agent like this one. True if they pass the limit.
    pub(super) fn exceeds(&self, work_count: &mut WorkCount, agent: AgentId, calls: usize) -> bool {
        let slot = self.state.slots.of.get(agent);
        let is_guest = slot.is_some_and(|slot| self.types[slot.population()].is_guest);
        work_count.spent += calls * if is_guest { GUEST_COST } else { 1 };
        let limit = || self.limits.queued.saturating_mul(8).saturating_add(256 * self.population());
        work_count.spent > *work_count.limit.get_or_insert_with(limit)
    }

    /// Removes those of the culprits that are injected guests. False if there are none.
    #[cold]
    pub(super) fn expel(&mut self, culprits: &[Origin], cause: &str) -> bool {
        let mut codes = BTreeSet::new();
        for origin in culprits {
            if let Some(code) = self.guest_code(origin.by).filter(|code| code.is_injected) {
                codes.insert(code.number);
                self.fail(*origin, anyhow!("{cause}"));
            }
        }
        codes.iter().for_each(|code| self.blame(*code, cause));
        !codes.is_empty()
    }

    /// Code that overruns a second time would do so in each of its agents, so all of them go.
    #[cold]
    pub(super) fn blame(&mut self, code: u64, cause: &str) {
        if self.overruns.insert(code) {
            return;
        }
        let shares = |agent: &AgentId| self.guest_code(*agent).is_some_and(|it| it.number == code);
        for agent in Vec::from_iter(self.agents().filter(shares)) {
            self.fail(Origin::new(agent, None), anyhow!("in others of its type, {cause}"));
        }
    }

    /// Expels the guests that have influences or requests pending, and drops those.
    /// False if there are none.
    pub(super) fn expel_pending(&mut self, cause: &str) -> bool {
        let mut out = take(&mut self.state.out);
        let requesters = out.requests.iter().map(|(origin, _)| origin);
        let is_expelled =
            self.expel(&Vec::from_iter(requesters.chain(&out.origins).copied()), cause);
        out.requests.retain(|(origin, _)| !self.is_injected(origin.by));
        let keeps = Vec::from_iter(out.origins.iter().map(|origin| !self.is_injected(origin.by)));
        let (mut origins, mut influences) = (keeps.iter(), keeps.iter());
        out.origins.retain(|_| origins.next() == Some(&true));
        self.world.get().retain(&mut || influences.next() == Some(&true));
        self.state.out = out;
        is_expelled
    }

    /// The injected guests that wrote much of the waiting mail, or else that much of it goes back to.
    /// One that only has a letter or two among it is a bystander.
    pub(super) fn storm_makers(&self) -> Vec<Origin> {
        let ends: [fn(&Envelope) -> AgentId; 2] = [|it| it.from, |it| it.to];
        let makers = ends.into_iter().find_map(|end| {
            let mut letters = FxHashMap::<AgentId, usize>::default();
            self.post.envelopes().for_each(|it| *letters.entry(end(it)).or_default() += 1);
            let all: usize = letters.values().sum();
            letters.retain(|agent, _| self.is_injected(*agent));
            let (theirs, guests) = (letters.values().sum::<usize>(), letters.len());
            letters.retain(|_, count| 2 * *count * guests >= theirs);
            (guests > 0 && 4 * theirs >= all).then(|| BTreeSet::from_iter(letters.into_keys()))
        });
        makers.into_iter().flatten().map(|agent| Origin::new(agent, None)).collect()
    }
}
