//! Another run from one under way: from the start with other settings, or from an earlier time.

use super::{Run, active::refusal};
use crate::{Change, Scenario, model::scenario::Source, store::change::Intervention};
use anyhow::ensure;
use rolecall_hosts::Program;
use rolecall_input::{Given, find};
use rolecall_kernel::{Result, Time};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How a run is to differ from the one that it [comes from](crate::Live::restart).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Restart {
    /// The time to go back to. Without one it is set up anew.
    pub at: Option<String>,
    /// Another seed.
    pub seed: Option<String>,
    /// Parameters with their values.
    pub set: Vec<(String, String)>,
    /// Policies, as [`Scenario::activator`] takes them.
    pub activators: Vec<String>,
}

impl Restart {
    pub(crate) fn changes(&self) -> Result<Vec<Change>> {
        let seed =
            self.seed.as_ref().map(|it| Given::new("seed", it).number(0..=u64::MAX)).transpose()?;
        let set = self.set.iter().map(|(name, value)| Change::Set(name.clone(), value.clone()));
        Ok(seed
            .map(Change::Reseed)
            .into_iter()
            .chain(set)
            .chain(self.activators.iter().cloned().map(Change::Activator))
            .collect())
    }
}

/// How a run has come to be as it is.
pub(crate) struct Past {
    /// As it was started, with the end that the user last gave it.
    pub start: Run,
    pub history: Vec<Intervention>,
    pub programs: Vec<Program>,
    pub now: Time,
    pub repeats: bool,
}

impl Past {
    /// The interventions since it was started, which may have been from a checkpoint.
    fn own(&self) -> impl Iterator<Item = &Intervention> {
        self.history
            .iter()
            .skip(self.start.past.as_ref().map_or(0, |it| it.header.interventions.len()))
    }

    /// The run that repeats it up to a time, without the changes of that time.
    pub fn up_to(&self, given: &Given) -> Result<(Run, Time)> {
        let why = "the run has used the policy `free` or an outside process, so its past cannot be repeated";
        ensure!(self.repeats, refusal(why));
        let time = given.time(self.start.model.declarations.unit)?;
        let first = self.start.past.as_ref().map_or(Time::ZERO, |it| it.header.ticks);
        ensure!(
            (first..=self.now).contains(&time),
            given.must_be(format!("from {first} to {}", self.now))
        );
        let script = self.own().filter(|it| it.ticks < time).cloned().collect();
        Ok((Run { script, ..self.start.clone() }, time))
    }

    fn with(mut scenario: Scenario, change: &Change) -> Scenario {
        match change {
            Change::Reseed(seed) => scenario.without("--seed", "").seed(seed),
            Change::Set(name, value) => {
                scenario.params.retain(|it| find(&it.0.text, &[name]).is_none());
                scenario.files.retain(|key, _| find(name, &[key]).is_none());
                scenario = scenario.without("--set", &format!("{name}=")).set(name, value);
                *scenario.params.last_mut().expect("it was set") =
                    (Given::new("", name), Given::new(name, value));
                scenario
            }
            Change::Activator(setting) => {
                scenario = scenario
                    .without("--activator", setting.find('=').map_or(setting, |at| &setting[..=at]))
                    .activator(setting);
                scenario.activators.pop();
                scenario.activator_given(Given::new("", setting))
            }
            _ => scenario,
        }
    }

    /// The run from its start, with its settings and its own scripts as they now are, and some changes.
    pub fn anew(&self, changes: &[Change]) -> Result<Run> {
        let (start, model) = (&self.start, &self.start.model);
        let is_declared =
            |role: &str| model.declarations.roles.iter().any(|it| find(role, &[&it.1]).is_some());
        let carries_over = |change: &&Change| match change {
            Change::Activator(setting) => {
                setting.split_once('=').is_none_or(|it| it.0.split('+').all(is_declared))
            }
            _ => true,
        };
        let earlier =
            self.own().filter(|it| it.refused.is_none()).map(|it| &it.change).filter(carries_over);
        let mut scenario = earlier.fold((*start.scenario).clone(), Self::with);
        let (mut maker, mut source) = (start.maker.clone(), model.source.clone());
        for program in source.iter_mut().flat_map(|it| &mut it.programs) {
            *program = self
                .programs
                .iter()
                .find(|it| it.name() == program.name())
                .unwrap_or(program)
                .clone();
        }
        let mut has_command = !start.command.is_empty() && scenario.recorded_schedule.is_none();
        if let Some(source) = source.filter(|it| Some(it) != model.source.as_ref())
            && let Source::Script(script) =
                Scenario::parse(source.file.clone().as_ref(), source, 0)?.source
        {
            (scenario.files, has_command) = (model.setting.files.clone(), false);
            maker = Arc::new(move |params| script.prepare(params));
        }
        scenario = changes.iter().fold(scenario, Self::with);
        let run = Run::made(maker, &start.policies, &start.former_types, &scenario)?;
        let Run { threads, on_guest_failure, wants_agents, force, ref progress, .. } = *start;
        let command = if has_command { run.command.clone() } else { String::new() };
        Ok(Run {
            command,
            threads,
            on_guest_failure,
            wants_agents,
            force,
            progress: progress.clone(),
            ..run
        })
    }
}
