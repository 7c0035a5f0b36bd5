//! What a user can do to a run between two steps. Each is done whole, or not at all.

use super::Simulation;
use crate::{
    Cohort,
    model::{natives::Batch, plan::SYSTEM_TYPES, prepared::Prepared, timetable::Timetable},
};
use anyhow::{Context, bail, ensure};
use rolecall_hosts::Program;
use rolecall_input::{Given, InputError};
use rolecall_kernel::{AgentId, Data, Result, shield};
use rolecall_sos::System;
use std::sync::Arc;

/// Marks the error of a launch that was undone. Guests' code may have run, so a replay tries it too.
#[derive(Debug)]
pub(crate) struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "no `{}` was launched", self.0)
    }
}

impl Simulation {
    /// The type's name as it is spelt, and whether it is a guest's.
    pub fn find_type(&self, name: &str) -> Result<(String, bool), InputError> {
        let programs = self.programs();
        let mut names = Vec::from_iter(self.model.declarations.natives.iter().map(|it| it.0));
        names.dedup();
        let guests_from = names.len();
        names.extend(programs.iter().map(|(program, _)| program.name()));
        let at = Given::new("", name).one_of("agent type", &names)?;
        Ok((names[at].into(), at >= guests_from))
    }

    /// The role in which the model launches a type.
    pub fn usual_role(&self, name: &str) -> Option<String> {
        let declarations = &self.model.declarations;
        let guests = declarations.programs.iter().filter(|it| it.0.name() == name).map(|it| it.1);
        let natives = declarations.natives.iter().filter(|it| it.0 == name).filter_map(|it| it.1);
        let mut roles = natives.chain(guests);
        let (role, None) = (roles.next()?, roles.next()) else { return None };
        declarations.roles.iter().find(|(id, _)| *id == role).map(|(_, name)| name.clone())
    }

    pub fn launch(&mut self, name: &str, role: &str, cohort: &Cohort) -> Result<Vec<AgentId>> {
        let (model, id) = (self.model.clone(), self.stage().kernel().role::<Data>(role)?.id());
        let (before, mut state) = (*self.launched.get(name).unwrap_or(&0), cohort.state.clone());
        let declared = model.declarations.programs.iter().find(|it| it.0.name() == name);
        for (key, value) in declared.and_then(|it| it.2.as_object()).into_iter().flatten() {
            if (state.is_null() || state.is_object()) && state.get(key).is_none() {
                state[key] = value.clone();
            }
        }
        let natives = || model.declarations.natives.iter().zip(0..).filter(|it| it.0.0 == name);
        let first = before + natives().map(|((.., count), _)| count).sum::<usize>();
        let stream = self.stream.named(name).numbered(before as u64);
        let batch = Batch { role, numbers: first..first + cohort.count, state: &state, stream };
        // An activator that comes with them is added only once they are there.
        self.stage_mut().steps_everybody = cohort.activator.is_none();
        let agents = shield(|| match natives().min_by_key(|it| it.0.1 != Some(id)) {
            Some((_, number)) => self.typed.launch_natives(number, &batch),
            None => self.typed.launch_guests(name, &batch),
        });
        self.stage_mut().steps_everybody = true;
        let agents = agents.context(Refused(name.into()))?;
        self.launched.insert(name.into(), before + cohort.count);
        Ok(agents)
    }

    pub fn inject(
        &mut self,
        program: &Program,
        launch: Option<(&str, &Cohort)>,
    ) -> Result<Vec<AgentId>> {
        // Agents whose code has no `step` have gone to sleep for that.
        let (name, guests) = (program.name(), self.typed.guest_types().clone());
        let had_step = guests.has_step(name);
        let is_of_type = |agent| self.typed.guest(agent).is_some_and(|it| it.type_name() == name);
        let asleep =
            Vec::from_iter(self.stage().agents().filter(|it| !had_step && is_of_type(*it)));
        let launched = guests.inject_and(program, || match launch {
            Some((role, cohort)) => self.launch(name, role, cohort),
            None => Ok(Vec::new()),
        })?;
        if guests.has_step(name) {
            asleep.into_iter().for_each(|agent| self.stage_mut().wake(agent));
        }
        Ok(launched)
    }

    pub fn kill(&mut self, agent: AgentId) -> Result {
        let Some((name, _)) = self.stage().agent(agent) else {
            bail!("there is no agent {agent}");
        };
        ensure!(
            self.system().is_none() || !SYSTEM_TYPES.contains(&name),
            "agent {agent} is a {name} of the system, which needs it; use `ctl fail` on a component"
        );
        Ok(self.stage_mut().change_world(&mut |_, rx| {
            rx.typed::<()>().kill(agent);
            Ok(())
        })?)
    }

    /// Takes a setting of the same model, in which `param` has another value.
    pub fn adopt(&mut self, model: &Arc<Prepared>, param: &str) -> Result {
        self.model = model.clone();
        self.brief_agents()?;
        let adjusted = model.declarations.adjusted_params.iter().zip(0..);
        adjusted.filter(|it| it.0 == param).for_each(|(_, number)| self.typed.adjust(number));
        Ok(())
    }

    /// Entries that both have keep their clocks and their events.
    pub fn reschedule(&mut self, old: &Timetable, new: &Timetable) -> Result {
        let ((stage, schedule), same) = (self.typed.parts_mut(), new.places_in(old));
        let entries = new.entries(stage.kernel())?;
        let names = Vec::from_iter(schedule.entries().map(|(name, _)| name.to_string()));
        for (_, name) in names.iter().enumerate().filter(|(at, _)| !same.contains(&Some(*at))) {
            schedule.remove(stage, name)?;
        }
        let place = |(entry, same): (_, Option<usize>)| match same {
            Some(at) => Ok(names[at].clone()),
            None => schedule.add(stage, entry),
        };
        let order: Vec<_> = entries.into_iter().zip(same).map(place).collect::<Result<_, _>>()?;
        Ok(schedule.reorder(&order)?)
    }

    /// Adds a role to the activator at a position of the schedule.
    pub fn fuse(&mut self, position: usize, role: &str) -> Result {
        let (stage, schedule) = self.typed.parts_mut();
        let role = stage.kernel().role::<()>(role)?;
        Ok(schedule.fuse(stage, position, role.into())?)
    }

    pub fn disconnect(&mut self, agent: AgentId) -> Result {
        let role =
            self.typed.disconnect(agent).with_context(|| format!("agent {agent} is no bridge"))?;
        Ok(self.stage_mut().change_world(&mut |_, rx| {
            let mut rx = rx.typed::<()>();
            role.into_iter().for_each(|role| rx.leave(agent, role));
            Ok(())
        })?)
    }

    pub fn set_failed(&mut self, component: u32, is_failed: bool) -> Result {
        let (_, scheduler) = self.system_mut().context("the model is no system of systems")?;
        System::set_failed(scheduler, component, is_failed)
    }
}
