//! What a user can do to a run between two steps. Each is done whole, or not at all.

use super::{Looks, Prepared, Running};
use crate::{Cohort, Plan, natives::Batch, plan::SYSTEM_TYPES, timetable::Timetable};
use anyhow::{Context, bail, ensure};
use rolecall_hosts::{Bridge, Guest, OpenWorld, Program};
use rolecall_input::{Given, InputError};
use rolecall_kernel::{AgentId, Data, OnFailure, Result};
use std::sync::Arc;

/// Marks the error of a launch that was undone. Guests' code may have run, so a replay tries it too.
#[derive(Debug)]
pub(crate) struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "no `{}` was launched", self.0)
    }
}

pub(crate) trait Changes {
    /// The type's name as it is spelt, and whether it is a guest's.
    fn find_type(&self, name: &str) -> Result<(String, bool), InputError>;
    /// The role in which the model launches a type.
    fn usual_role(&self, name: &str) -> Option<String>;
    fn launch(&mut self, name: &str, role: &str, cohort: &Cohort) -> Result<Vec<AgentId>>;
    fn inject(
        &mut self,
        program: &Program,
        launch: Option<(&str, &Cohort)>,
    ) -> Result<Vec<AgentId>>;
    fn kill(&mut self, agent: AgentId) -> Result;
    /// Takes the plan of the same model, in which `param` has another value.
    fn adopt(&mut self, model: &Prepared, param: &str) -> Result;
    /// Entries that both have keep their clocks and their events.
    fn reschedule(&mut self, old: &Timetable, new: &Timetable) -> Result;
    /// Adds a role to the activator at a position of the schedule.
    fn fuse(&mut self, position: usize, role: &str) -> Result;
    fn set_failed(&mut self, component: u32, is_failed: bool) -> Result;
    fn disconnect(&mut self, bridge: AgentId) -> Result;
    fn set_on_guest_failure(&mut self, on_failure: OnFailure);
}

impl<W: OpenWorld> Changes for Running<W> {
    fn find_type(&self, name: &str) -> Result<(String, bool), InputError> {
        let (natives, programs) = (&self.plan.natives, self.programs());
        let mut names = Vec::from_iter(natives.iter().map(|it| it.name));
        names.dedup();
        let guests_from = names.len();
        names.extend(programs.iter().map(|(program, _)| program.name()));
        let at = Given::new("", name).one_of("agent type", &names)?;
        Ok((names[at].into(), at >= guests_from))
    }

    fn usual_role(&self, name: &str) -> Option<String> {
        let guests = self.plan.programs.iter().filter(|it| it.0.name() == name).map(|it| it.1);
        let mut roles = self
            .plan
            .natives
            .iter()
            .filter(|it| it.name == name)
            .filter_map(|it| it.role)
            .chain(guests);
        let (role, None) = (roles.next()?, roles.next()) else { return None };
        let mut known = self.plan.outline.roles.iter();
        known.find(|(id, _)| *id == role).map(|(_, name)| name.clone())
    }

    fn launch(&mut self, name: &str, role: &str, cohort: &Cohort) -> Result<Vec<AgentId>> {
        let (Cohort { count, state, .. }, kernel) = (cohort, self.scheduler.kernel());
        let (typed, before) = (kernel.role::<Data>(role)?, *self.launched.get(name).unwrap_or(&0));
        let stream = self.stream.named(name).numbered(before as u64);
        let natives = Vec::from_iter(self.plan.natives.iter().filter(|it| it.name == name));
        // An activator that comes with them is added only once they are there.
        self.scheduler.parts().0.steps_everybody = cohort.activator.is_none();
        let agents = match natives.iter().min_by_key(|it| it.role != Some(typed.id())) {
            Some(native) => {
                let first = before + natives.iter().map(|it| it.count).sum::<usize>();
                let batch = Batch { role, numbers: first..first + count, state, stream };
                rolecall_kernel::shield(|| (native.launch)(&mut self.scheduler, &batch))
            }
            None => {
                let declared = self.plan.programs.iter().find(|it| it.0.name() == name);
                let mut state = state.clone();
                for (key, value) in declared.and_then(|it| it.2.as_object()).into_iter().flatten() {
                    if (state.is_null() || state.is_object()) && state.get(key).is_none() {
                        state[key] = value.clone();
                    }
                }
                let guests = self.guests.agents(name, &state, *count);
                guests.and_then(|guests| self.scheduler.launch_all(typed, guests, &stream))
            }
        };
        self.scheduler.parts().0.steps_everybody = true;
        let agents = agents.context(Refused(name.into()))?;
        self.launched.insert(name.into(), before + count);
        Ok(agents)
    }

    fn inject(
        &mut self,
        program: &Program,
        launch: Option<(&str, &Cohort)>,
    ) -> Result<Vec<AgentId>> {
        // Agents whose code has no `step` have gone to sleep for that.
        let (name, stage) = (program.name(), self.scheduler.parts().0);
        let had_step = self.guests.has_step(name);
        let asleep =
            stage.agents_of::<Guest<W>>().filter(|it| !had_step && it.1.type_name() == name);
        let asleep = Vec::from_iter(asleep.map(|(agent, _)| agent));
        let launched = self.guests.clone().inject_and(program, || match launch {
            Some((role, cohort)) => self.launch(name, role, cohort),
            None => Ok(Vec::new()),
        })?;
        if self.guests.has_step(name) {
            asleep.into_iter().for_each(|agent| self.scheduler.parts().0.wake(agent));
        }
        Ok(launched)
    }

    fn kill(&mut self, agent: AgentId) -> Result {
        let Some((name, _)) = self.scheduler.view().any_agent(agent) else {
            bail!("there is no agent {agent}");
        };
        ensure!(
            self.plan.system.is_none() || !SYSTEM_TYPES.contains(&name),
            "agent {agent} is a {name} of the system, which needs it; use `ctl fail` on a component"
        );
        Ok(self.scheduler.intervene(|_, rx| _ = rx.kill(agent))?)
    }

    fn adopt(&mut self, model: &Prepared, param: &str) -> Result {
        let plan: &Arc<Plan<W>> = model.blueprint.plan().downcast_ref().context("another model")?;
        let adjustments = plan.adjustments.iter().filter(|(name, _)| name == param);
        adjustments.for_each(|(_, adjust)| adjust(&mut self.scheduler));
        self.plan = plan.clone();
        self.brief_guests(&model.setting)
    }

    fn reschedule(&mut self, old: &Timetable, new: &Timetable) -> Result {
        let (scheduler, same) = (&mut self.scheduler, new.places_in(old));
        let entries = new.entries(&self.plan.entries, scheduler.kernel())?;
        let names = Vec::from_iter(scheduler.entries().map(|(name, _)| name.to_string()));
        for (_, name) in names.iter().enumerate().filter(|(at, _)| !same.contains(&Some(*at))) {
            scheduler.remove(name)?;
        }
        let place = |(entry, same): (_, Option<usize>)| match same {
            Some(at) => Ok(names[at].clone()),
            None => scheduler.add(entry),
        };
        let order: Vec<_> = entries.into_iter().zip(same).map(place).collect::<Result<_, _>>()?;
        Ok(scheduler.reorder(&order)?)
    }

    fn fuse(&mut self, position: usize, role: &str) -> Result {
        let role = self.scheduler.kernel().role::<()>(role)?;
        let (stage, schedule) = self.scheduler.parts();
        Ok(schedule.fuse(stage, position, role.into())?)
    }

    fn disconnect(&mut self, agent: AgentId) -> Result {
        let (now, stage) = (self.scheduler.view().now(), self.scheduler.parts().0);
        let bridge = stage.agent_mut(agent).and_then(|it| it.downcast_mut::<Bridge<W>>());
        let role = bridge.with_context(|| format!("agent {agent} is no bridge"))?.disconnect(now);
        Ok(self.scheduler.intervene(|_, rx| role.into_iter().for_each(|it| rx.leave(agent, it)))?)
    }

    fn set_on_guest_failure(&mut self, on_failure: OnFailure) {
        self.scheduler.set_on_guest_failure(on_failure);
    }

    fn set_failed(&mut self, component: u32, is_failed: bool) -> Result {
        let system = self.plan.system.as_ref().context("the model is no system of systems")?;
        (system.set_failed)(&mut self.scheduler, component, is_failed)
    }
}
