//! All that a population needs of its stage, beside the world.

use crate::{
    Turn, Wake,
    context::{CallSite, Clock, Occasion, Params},
    outbox::Outbox,
    slots::Slots,
};
use rolecall_kernel::{
    AgentId, AgentMap, Kernel, RoleId, Time, Topic,
    custody::{Ledger, Links, Origin},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// What an activator with an event queue must know about a role that it follows.
#[derive(Clone, Copy, Debug)]
pub enum RoleEvent {
    /// An agent has come into the role, with when it has last asked to be woken, if it has.
    Joined(AgentId, RoleId, Option<Wake>),
    /// A player has asked to be woken, or to sleep.
    Woken(AgentId, RoleId, Wake),
    /// A player has left.
    Left(AgentId, RoleId),
}

pub(crate) struct StageState {
    pub kernel: Kernel,
    pub params: Params,
    pub now: Time,
    pub slots: Slots,
    pub ledger: Ledger,
    pub out: Outbox,
    /// Identities whose index is free again.
    pub vacant: Vec<AgentId>,
    pub links: FxHashMap<AgentId, Links>,
    /// What each agent has asked for last, and in each role if it is stepped in several.
    pub wakes: AgentMap<Wake>,
    pub role_wakes: FxHashMap<AgentId, Vec<(RoleId, Wake)>>,
    /// The roles that activators follow.
    pub scheduled: FxHashSet<RoleId>,
    /// The turns that were passed over, as their agents were not due.
    pub skipped: u64,
    pub role_events: Vec<RoleEvent>,
}

impl StageState {
    pub fn new(kernel: Kernel) -> Self {
        let (slots, mut ledger, out, vacant, links): (_, Ledger, _, _, _) = Default::default();
        let (now, wakes, role_wakes, scheduled, skipped, role_events) = Default::default();
        ledger.hooked = kernel.wants_player_changes();
        Self {
            kernel,
            params: Arc::new(()),
            now,
            slots,
            ledger,
            out,
            vacant,
            links,
            wakes,
            role_wakes,
            scheduled,
            skipped,
            role_events,
        }
    }

    #[inline(always)]
    pub fn site<'a>(
        &'a mut self,
        origin: Origin,
        occasion: Occasion<'a>,
    ) -> (CallSite<'a>, &'a mut Outbox) {
        let (params, now) = (&*self.params, Clock::At(self.now));
        (CallSite::new(&self.kernel, params, now, origin, occasion), &mut self.out)
    }

    #[inline(always)]
    pub fn turn_site(&mut self, origin: Origin) -> (CallSite<'_>, &mut Slots, &mut Outbox) {
        let (params, now) = (&*self.params, Clock::At(self.now));
        let site = CallSite::new(&self.kernel, params, now, origin, Occasion::Turn);
        (site, &mut self.slots, &mut self.out)
    }

    /// Whether births and ends concern nobody but the agent, the ledger and the world.
    #[inline(always)]
    pub fn is_unwatched(&self) -> bool {
        self.links.is_empty()
            && self.wakes.is_empty()
            && !self.kernel.core.hooks.wants(Topic::LifeCycle)
    }

    /// Whether [`skips`](Self::skips) can be true for any turn.
    #[inline(always)]
    pub fn may_skip(&self) -> bool {
        !(self.ledger.left.is_empty() && self.slots.doomed.is_empty() && self.wakes.is_empty())
    }

    /// Whether the agent has left the role, is doomed, or is not due.
    pub fn skips(&mut self, agent: AgentId, turn: Turn) -> bool {
        if self.ledger.left.contains(&(agent, turn.roster())) || self.slots.alive(agent).is_none() {
            return true;
        }
        let is_due = self.is_due(agent, turn);
        self.skipped += u64::from(!is_due);
        !is_due
    }

    #[inline(always)]
    pub fn set_wake(&mut self, origin: &Origin, wake: Wake, for_its_role: bool) {
        let (earlier, mut roles) = (self.wakes.insert(origin.by, wake), 0);
        for seat in self.ledger.seats(origin.by) {
            let roster = &self.ledger.rosters[seat.roster as usize];
            if roster.followed && (!for_its_role || origin.role == Some(roster.role)) {
                self.role_events.push(RoleEvent::Woken(origin.by, roster.role, wake));
            }
            roles += 1;
        }
        if roles > 1 || !self.role_wakes.is_empty() {
            self.set_role_wake(origin.by, origin.role.filter(|_| for_its_role), wake, earlier);
        }
    }

    /// What is asked for in a turn leaves the agent's other stepped roles as they were.
    #[inline(never)]
    fn set_role_wake(
        &mut self,
        agent: AgentId,
        role: Option<RoleId>,
        wake: Wake,
        earlier: Option<Wake>,
    ) {
        let Some(role) = role.filter(|_| self.scheduled_roles(agent).nth(1).is_some()) else {
            return drop(self.role_wakes.remove(&agent));
        };
        let mut wakes = self.role_wakes.remove(&agent).unwrap_or_else(|| {
            self.scheduled_roles(agent).filter_map(|role| Some((role, earlier?))).collect()
        });
        wakes.retain(|(other, _)| *other != role);
        wakes.push((role, wake));
        self.role_wakes.insert(agent, wakes);
    }

    pub fn scheduled_roles(&self, agent: AgentId) -> impl Iterator<Item = RoleId> {
        let seats = self.ledger.seats(agent);
        let roles = seats.map(|seat| self.ledger.rosters[seat.roster as usize].role);
        roles.filter(|role| self.scheduled.contains(role))
    }

    /// False while the agent sleeps, or waits for a later time.
    pub fn is_due(&self, agent: AgentId, turn: Turn) -> bool {
        let Some(latest) = self.wakes.get(agent) else { return true };
        let wake = self.role_wakes.get(&agent).map_or(Some(latest), |wakes| {
            let role = turn.role(&self.ledger);
            wakes.iter().find(|(other, _)| *other == role).map(|(_, wake)| wake)
        });
        wake.is_none_or(|wake| matches!(wake, Wake::At(at, _) if *at <= self.now))
    }
}
