//! Who is due for a turn: agents' wishes, and agents whom no activator would ever step.

use super::{Cue, Floor, LENT, Stage, Turn};
use crate::{
    AgentId, RoleId, Wake, World,
    context::{Clock, Occasion, Scene},
    outbox::{Origin, Outbox},
};
use anyhow::anyhow;
use std::{any::TypeId, cell::OnceCell, mem::take};

impl<W: World> Floor<W> {
    #[inline(always)]
    pub(super) fn wish(&mut self, origin: &Origin, wake: Wake, for_its_role: bool) {
        let (earlier, mut roles) = (self.wishes.insert(origin.by, wake), 0);
        for seat in self.ledger.seats(origin.by) {
            let roster = &self.ledger.rosters[seat.roster as usize];
            if roster.followed && (!for_its_role || origin.role == Some(roster.role)) {
                self.cues.push(Cue::Wished(origin.by, roster.role, wake));
            }
            roles += 1;
        }
        if roles > 1 || !self.role_wishes.is_empty() {
            self.wish_in_role(origin.by, origin.role.filter(|_| for_its_role), wake, earlier);
        }
    }

    /// A wish that is made in a turn leaves the agent's other stepped roles as they were.
    #[inline(never)]
    fn wish_in_role(
        &mut self,
        agent: AgentId,
        role: Option<RoleId>,
        wake: Wake,
        earlier: Option<Wake>,
    ) {
        let Some(role) = role.filter(|_| self.scheduled_roles(agent).nth(1).is_some()) else {
            return drop(self.role_wishes.remove(&agent));
        };
        let mut wishes = self.role_wishes.remove(&agent).unwrap_or_else(|| {
            self.scheduled_roles(agent).filter_map(|role| Some((role, earlier?))).collect()
        });
        wishes.retain(|(other, _)| *other != role);
        wishes.push((role, wake));
        self.role_wishes.insert(agent, wishes);
    }

    fn scheduled_roles(&self, agent: AgentId) -> impl Iterator<Item = RoleId> {
        let seats = self.ledger.seats(agent);
        let roles = seats.map(|seat| self.ledger.rosters[seat.roster as usize].role);
        roles.filter(|role| self.scheduled.contains(role))
    }

    /// False while the agent sleeps, or waits for a later time.
    pub(super) fn is_due(&self, agent: AgentId, turn: Turn) -> bool {
        let Some(latest) = self.wishes.get(agent) else { return true };
        let wish = self.role_wishes.get(&agent).map_or(Some(latest), |wishes| {
            let role = turn.role(&self.ledger);
            wishes.iter().find(|(other, _)| *other == role).map(|(_, wish)| wish)
        });
        wish.is_none_or(|wish| matches!(wish, Wake::At(at, _) if *at <= self.now))
    }
}

impl<W: World> Stage<W> {
    /// Tells it the roles that activators follow.
    pub fn set_scheduled(&mut self, roles: impl IntoIterator<Item = RoleId>) {
        self.floor.scheduled = roles.into_iter().collect();
    }

    /// Whether an agent plays a role, and neither sleeps nor waits for a later time in it.
    pub fn is_due(&self, agent: AgentId, role: RoleId) -> bool {
        self.turn_of(agent, role).is_some_and(|turn| self.floor.is_due(agent, turn))
    }

    /// Makes an agent due, as when its code has come to have a `step`.
    pub fn wake(&mut self, agent: AgentId) {
        self.floor.wish(&Origin::new(agent, None), Wake::At(self.now(), 0), false);
        self.note_if_unstepped(agent);
    }

    /// The roles that need an activator, as guests with a `step` play no other role that has one.
    pub fn unstepped_roles(&mut self) -> &mut Vec<RoleId> {
        &mut self.unstepped_roles
    }

    #[inline]
    pub(super) fn note_if_unstepped(&mut self, agent: AgentId) {
        if self.steps_everybody
            && let Some(slot) = self.floor.slots.of.get(agent)
            && self.kinds[slot.pool()].may_step
            && self.floor.scheduled_roles(agent).next().is_none()
        {
            self.unstepped.push(agent);
        }
    }

    /// Whether an agent has a `step`. Rust can tell only by calling it, so an agent in Rust that has
    /// one must not go on afterwards.
    pub(super) fn has_step(&mut self, agent: AgentId) -> bool {
        if let Some(code) = self.guest_code(agent) {
            return code.has_step;
        }
        let Some(slot) = self.floor.slots.alive(agent) else { return false };
        let (Floor { kernel, land, now, .. }, kind) = (&self.floor, &mut self.kinds[slot.pool()]);
        if kind.may_step {
            // On this clock the default `step` notes that its type has none.
            let (now, origin) = (Clock::Real(&OnceCell::from(*now)), Origin::new(agent, None));
            let scene = Scene { kernel, now, origin, occasion: Occasion::Turn };
            let view = (&land.as_ref().expect(LENT).world, &scene);
            kind.pool.try_step(slot.index(), view, &mut Outbox::default());
            kind.may_step = !kernel.core.stepless.contains(&(kind.id, TypeId::of::<W>()));
        }
        kind.may_step
    }

    /// It waits until the instant is over, as a newcomer's `start` may join a stepped role.
    pub(super) fn look_for_unstepped(&mut self) {
        for agent in take(&mut self.unstepped) {
            let mut roles = Vec::from_iter(self.roles_of(agent));
            let is_stepped = |role: &RoleId| self.floor.scheduled.contains(role);
            if self.failure.is_some() || roles.iter().any(is_stepped) {
                continue;
            }
            let Some(first) = roles.first().copied().filter(|_| self.has_step(agent)) else {
                continue;
            };
            // An activator on a role whose other players have turns would give them a second one.
            let has_turns = |other| self.floor.scheduled_roles(other).next().is_some();
            roles.retain(|role| !self.players(*role).any(has_turns));
            let cause = match (self.guest_code(agent), roles.first()) {
                (Some(_), Some(role)) => {
                    self.floor.scheduled.insert(*role);
                    self.unstepped_roles.push(*role);
                    continue;
                }
                (Some(_), None) => {
                    "it has a `step` and no role that is stepped, and the other players of its roles \
                     have their turns elsewhere; give it a role of its own"
                }
                (None, _) => NO_ACTIVATOR,
            };
            let origin = Origin::new(agent, Some(first));
            if self.is_injected(agent) {
                self.fail(origin, anyhow!(cause));
                self.quieten();
            } else {
                self.halt(Some((agent, origin.role)), &anyhow!(cause));
            }
        }
    }
}

pub(super) const NO_ACTIVATOR: &str = "it has a `step`, and no activator follows its role; add one \
    with `plan.schedule`, or with --activator GROUP/ROLE=POLICY";
