//! The same seeds under several policies: is the result an artefact of the schedule?

mod files;
mod findings;

pub(crate) use files::{FORMAT, figure};
pub use findings::{Comparison, Finding};

use crate::{
    Catalogue, Crew, Outcome, Progress, Run, Scenario, Task,
    crew::{Extras, Threads},
    output,
};
use anyhow::bail;
use rolecall_input::{Given, InputError};
use rolecall_kernel::{Result, Time};
use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

const MAX_SEEDS: usize = 100_000;
/// The most samples of a trajectory, unless the user chooses the period.
const PLOTTED: f64 = 500.0;
/// The most samples of all runs together, which are kept in memory.
const MAX_KEPT: f64 = 5e7;

/// A comparison that has been checked, and is ready to run.
#[must_use]
pub struct Compare {
    runs: Vec<(String, Run)>,
    notes: Vec<String>,
    seeds: usize,
    command: String,
    crew: Box<dyn Crew>,
    out: Option<PathBuf>,
    force: bool,
    progress: Progress,
}

impl Compare {
    /// Checks a scenario under each of `activators`, which are written as for
    /// [`Scenario::activator`]. The first is the baseline. The seeds count up from the scenario's.
    pub fn new(
        catalogue: &Catalogue,
        scenario: &Scenario,
        activators: &[impl AsRef<str>],
        seeds: usize,
    ) -> Result<Self, InputError> {
        let seeds = Given::new("--seeds", seeds).number(2..=MAX_SEEDS)?;
        let mut runs: Vec<(String, Run)> = Vec::new();
        for name in activators.iter().map(|name| name.as_ref().trim()) {
            let given = Given::new("--activators", name);
            if runs.iter().any(|(other, _)| other == name) {
                return Err(given.error(format!("`{name}` is named twice")));
            }
            let mut run = Run::fresh(catalogue, &scenario.clone().activator_given(given))?;
            if scenario.every.is_none() {
                let periods = (run.until.as_f64() / run.every.as_f64() / PLOTTED).ceil().max(1.0);
                run.every = Time::new(periods * run.every.as_f64()).unwrap_or(run.until);
            }
            runs.push((name.into(), run));
        }
        if runs.len() < 2 {
            return Err(InputError::new(
                "--activators: name two policies or more, as in buffered,sampled",
            ));
        }
        let names = Vec::from_iter(runs.iter().map(|(name, _)| &**name)).join(",");
        let command =
            scenario.command("compare", &["--activators", &names, "--seeds", &seeds.to_string()]);
        let notes = BTreeSet::from_iter(runs.iter().flat_map(|(_, run)| run.notes()).cloned());
        Ok(Self {
            notes: Vec::from_iter(notes),
            runs,
            seeds,
            command,
            crew: Box::new(Threads(0)),
            out: None,
            force: false,
            progress: Progress::default(),
        })
    }

    /// Sets how many runs go on at a time, which is one for each core otherwise.
    pub fn threads(self, threads: usize) -> Self {
        self.crew(Threads(threads))
    }

    /// Gives the runs to others, such as a cluster's workers.
    pub fn crew(self, crew: impl Crew + 'static) -> Self {
        Self { crew: Box::new(crew), ..self }
    }

    /// Writes the findings, each run's result, the trajectories and their figures into a folder.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Allows earlier results to be overwritten.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Lets another thread watch and interrupt it. It then reports the seeds that every policy finished.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// What the user should know about how the policies were understood.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Runs it, and blocks until it ends. It fails if any run does.
    pub fn execute(&self) -> Result<Comparison> {
        let (first, total) = (&self.runs[0].1, self.seeds * self.runs.len());
        if let Some(folder) = &self.out {
            let samples = first.until.as_f64() / first.every.as_f64() + 2.0;
            if samples * (total * (first.metric_names().count() + 1)) as f64 > MAX_KEPT {
                bail!(InputError::new(format!(
                    "the trajectories would hold more than the limit of {MAX_KEPT} values; \
                     use a longer --every, or fewer seeds"
                )));
            }
            let paths = [files::figures(folder, first), output::result_paths(folder)].concat();
            output::reserve(&paths, self.force)?;
        }
        let (policies, extras) =
            (self.runs.len(), Extras { series: self.out.is_some(), agents: false });
        let settings = Vec::from_iter(self.runs.iter().map(|(_, run)| Arc::new(Ok(run.clone()))));
        let seed = |number: usize| first.seed.wrapping_add((number / policies) as u64);
        // In order of seeds, so that an interruption leaves whole seeds.
        let mut tasks = (0..total).map(|number| Task {
            number,
            seed: seed(number),
            run: settings[number % policies].clone(),
            extras,
        });
        let mut trials = Vec::new();
        self.crew.work(&mut tasks, &self.progress, &mut |outcome| {
            if let Some(error) = &outcome.error {
                let name = &self.runs[outcome.run % policies].0;
                bail!("under `{name}` with seed {}: {error}", seed(outcome.run));
            }
            trials.push(outcome);
            self.progress.set_share(trials.len() as f64 / total as f64);
            Ok(())
        })?;
        trials.sort_by_key(|trial| trial.run);

        let seeds = trials.chunk_by(|a, b| a.run / policies == b.run / policies);
        let whole: Vec<_> = seeds.filter(|seed| seed.len() == policies).collect();
        let of_policy = |policy: usize| whole.iter().map(|seed| &seed[policy]).collect();
        let trials: Vec<Vec<&Outcome>> = (0..policies).map(of_policy).collect();
        let seeds = whole.iter().map(|trials| seed(trials[0].run)).collect();
        let comparison = Comparison::new(&self.runs, &trials, seeds, whole.len() < self.seeds);
        if let Some(folder) = self.out.as_ref().filter(|_| !whole.is_empty()) {
            files::write(folder, self, &trials, &comparison)?;
        }
        Ok(comparison)
    }
}
