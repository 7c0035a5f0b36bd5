//! Who is due for a turn, and agents whom no activator would ever step.

use super::Stage;
use crate::{
    Wake,
    any_agent::Call,
    context::{CallSite, Clock, Occasion},
    outbox::Outbox,
};
use anyhow::anyhow;
use rolecall_kernel::{AgentId, RoleId, custody::Origin};
use std::{cell::OnceCell, mem::take};

impl Stage {
    /// Tells it the roles that activators follow.
    pub fn set_scheduled(&mut self, roles: impl IntoIterator<Item = RoleId>) {
        self.state.scheduled = roles.into_iter().collect();
    }

    /// Whether an agent plays a role, and neither sleeps nor waits for a later time in it.
    pub fn is_due(&self, agent: AgentId, role: RoleId) -> bool {
        self.turn_of(agent, role).is_some_and(|turn| self.state.is_due(agent, turn))
    }

    /// Makes an agent due, as when its code has come to have a `step`.
    pub fn wake(&mut self, agent: AgentId) {
        self.state.set_wake(&Origin::new(agent, None), Wake::At(self.now(), 0), false);
        self.note_if_unstepped(agent);
    }

    /// The roles that need an activator, as guests with a `step` play no other role that has one.
    pub fn unstepped_roles(&mut self) -> &mut Vec<RoleId> {
        &mut self.unstepped_roles
    }

    #[inline]
    pub(super) fn note_if_unstepped(&mut self, agent: AgentId) {
        if self.steps_everybody
            && let Some(slot) = self.state.slots.of.get(agent)
            && self.types[slot.population()].may_step
            && self.state.scheduled_roles(agent).next().is_none()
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
        let Some(slot) = self.state.slots.alive(agent) else { return false };
        let (state, held) = (&self.state, &mut self.types[slot.population()]);
        if held.may_step && !held.is_table && !held.is_process {
            // On this clock the default `step` notes that its type has none.
            let (now, origin) = (Clock::Real(&OnceCell::from(state.now)), Origin::new(agent, None));
            let site = CallSite::new(&state.kernel, &*state.params, now, origin, Occasion::Turn);
            let (mut influences, world) = ((self.world.new_influences)(), self.world.get().get().0);
            let output = (&mut *influences as _, &mut Outbox::default());
            if let Some((_, agent, rng_state)) =
                held.population.lend().swap_remove(slot.index() as usize)
            {
                _ = agent.call(&mut rng_state.clone(), Call::Step, (Some(world), &site), output);
            }
            held.may_step = !state.kernel.core.stepless.contains(&(held.id, world.type_id()));
        }
        held.may_step
    }

    /// It waits until the instant is over, as a newcomer's `start` may join a stepped role.
    pub(super) fn look_for_unstepped(&mut self) {
        for agent in take(&mut self.unstepped) {
            let mut roles = Vec::from_iter(self.roles_of(agent));
            let is_stepped = |role: &RoleId| self.state.scheduled.contains(role);
            if self.failure.is_some() || roles.iter().any(is_stepped) {
                continue;
            }
            if roles.is_empty() && self.is_process(agent) {
                self.fail(
                    Origin::new(agent, None),
                    anyhow!("a process needs a role to be stepped in"),
                );
                self.commit_pending();
            }
            let Some(first) = roles.first().copied().filter(|_| self.has_step(agent)) else {
                continue;
            };
            // An activator on a role whose other players have turns would give them a second one.
            let has_turns = |other| self.state.scheduled_roles(other).next().is_some();
            roles.retain(|role| !self.players(*role).any(has_turns));
            let cause = match (self.guest_code(agent), roles.first()) {
                (Some(_), Some(role)) => {
                    self.state.scheduled.insert(*role);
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
                self.commit_pending();
            } else {
                self.halt(Some((agent, origin.role)), &anyhow!(cause));
            }
        }
    }
}

pub(super) const NO_ACTIVATOR: &str = "it has a `step`, and no activator follows its role; add one \
    with `plan.schedule`, or with --activator GROUP/ROLE=POLICY";
