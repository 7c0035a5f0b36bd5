//! The same seeds under several policies: is the result an artefact of the schedule?

mod equivalence;
mod files;
mod findings;
mod pairs;
mod permutation;
mod verdict;

pub use equivalence::Equivalence;
pub use findings::{Comparison, Finding};

use crate::{
    Catalogue, Executor, Outcome, Progress, Run, Scenario, Task,
    experiment::{
        executor::{Extras, Threads},
        variants,
    },
    store::{self, Lock},
};
use anyhow::bail;
use equivalence::{MAX_SEEDS, Margin};
use rolecall_input::{Given, InputError};
use rolecall_kernel::{Result, Time};
use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

/// The most values of all runs' samples together, which are kept in memory. Unless the user chooses
/// the period, it is made long enough for them to be `USUALLY_KEPT` at most.
const MAX_KEPT: f64 = 5e7;
const USUALLY_KEPT: f64 = 1e7;

/// A comparison that has been checked, and is ready to run.
#[must_use]
pub struct Compare {
    runs: Vec<(String, Run)>,
    notes: Vec<String>,
    seeds: usize,
    /// Whether the user chose the period of the samples.
    has_period: bool,
    within: Option<Margin>,
    command: String,
    executor: Box<dyn Executor>,
    out: Option<PathBuf>,
    force: bool,
    progress: Progress,
}

impl Compare {
    /// Checks a scenario under each of `activators`, which are written as for [`Scenario::activator`].
    /// `default` is the scenario's own schedule, and `entries-reversed` and `fused` rearrange that.
    /// The first is the baseline. The seeds count up from the scenario's.
    pub fn new(
        catalogue: &Catalogue,
        scenario: &Scenario,
        activators: &[impl AsRef<str>],
        seeds: usize,
    ) -> Result<Self, InputError> {
        let names = activators.iter().map(|name| name.as_ref().trim());
        Self::of(variants::named(catalogue, scenario, names)?, scenario, seeds)
    }

    /// Checks a scenario under its own schedule, and under those of `shuffled`, `sequential`,
    /// `reversed`, `buffered`, `entries-reversed` and `fused` that change it and that the model accepts.
    pub fn standard(
        catalogue: &Catalogue,
        scenario: &Scenario,
        seeds: usize,
    ) -> Result<Self, InputError> {
        Self::of(variants::standard(catalogue, scenario)?, scenario, seeds)
    }

    fn of(
        mut runs: Vec<(String, Run)>,
        scenario: &Scenario,
        seeds: usize,
    ) -> Result<Self, InputError> {
        let seeds = Given::new("--seeds", seeds).number(2..=MAX_SEEDS)?;
        let (first, has_period) = (&runs[0].1, scenario.every.is_some());
        let width = (seeds * runs.len() * (first.metric_names().count() + 1)) as f64;
        let (until, mut every) = (first.until, first.every);
        if !has_period {
            let periods = (until.as_f64() / every.as_f64() * width / USUALLY_KEPT).ceil().max(1.0);
            every = Time::new(periods * every.as_f64()).unwrap_or(until);
        }
        if (until.as_f64() / every.as_f64() + 2.0) * width > MAX_KEPT {
            return Err(InputError::new(format!(
                "the trajectories would hold more than the limit of {MAX_KEPT} values; \
                 use a longer --every, or fewer seeds"
            )));
        }
        runs.iter_mut().for_each(|(_, run)| run.every = every);
        let names = Vec::from_iter(runs.iter().map(|(name, _)| &**name)).join(",");
        let command =
            scenario.command("compare", &["--activators", &names, "--seeds", &seeds.to_string()]);
        let notes = BTreeSet::from_iter(runs.iter().flat_map(|(_, run)| run.notes()).cloned());
        Ok(Self {
            notes: Vec::from_iter(notes),
            runs,
            seeds,
            has_period,
            within: None,
            command,
            executor: Box::new(Threads(0)),
            out: None,
            force: false,
            progress: Progress::default(),
        })
    }

    /// Also tests whether the metrics end the same within a margin, such as `2.5`, or `5%` of the baseline's mean.
    pub fn within(mut self, margin: impl std::fmt::Display) -> Result<Self, InputError> {
        let margin = Margin::read(&Given::new("--within", margin))?;
        self.command += &format!(" --within {margin}");
        Ok(Self { within: Some(margin), ..self })
    }

    /// Sets how many runs go on at a time, which is one for each core otherwise.
    pub fn threads(self, threads: usize) -> Self {
        self.executor(Threads(threads))
    }

    /// Gives the runs to others, such as a cluster's workers.
    pub fn executor(self, executor: impl Executor + 'static) -> Self {
        Self { executor: Box::new(executor), ..self }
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
        let _lock = self.out.as_deref().map(Lock::take).transpose()?;
        if let Some(folder) = &self.out {
            let paths = [files::figures(folder, first), store::result_paths(folder)].concat();
            store::reserve(&paths, self.force)?;
        }
        let (policies, extras) = (self.runs.len(), Extras { series: true, agents: false });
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
        self.executor.work(&mut tasks, &self.progress, &mut |outcome| {
            if let Some(error) = &outcome.error {
                let name = &self.runs[outcome.run % policies].0;
                bail!("under `{name}` with seed {}: {error}", seed(outcome.run));
            }
            self.progress.note_dead_letter(outcome.first_dead_letter.as_ref());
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
        let comparison =
            Comparison::new(&self.runs, &trials, seeds, whole.len() < self.seeds, self.within);
        if let Some(folder) = self.out.as_ref().filter(|_| !whole.is_empty()) {
            files::write(folder, self, &trials, &comparison)?;
        }
        Ok(comparison)
    }
}
