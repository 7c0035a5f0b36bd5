//! The same seeds under several policies: is the result an artefact of the schedule?

mod files;
mod findings;

pub use findings::{Comparison, Finding};

use crate::{Catalogue, Progress, Report, Run, Scenario, Status, output, run::on_runtime};
use anyhow::bail;
use futures::executor::block_on;
use rayon::prelude::*;
use rolecall_input::{Given, InputError};
use rolecall_kernel::{Result, Time};
use std::{
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use tokio::runtime::Handle;

const MAX_SEEDS: usize = 100_000;
/// The most samples of a trajectory, unless the user chooses the period.
const PLOTTED: f64 = 500.0;
/// The most samples of all runs together, which are kept in memory.
const MAX_KEPT: f64 = 5e7;

/// One run, with its samples if it is to be drawn.
struct Trial {
    report: Report,
    times: Vec<Time>,
    /// The metrics of one time after those of another.
    values: Vec<Option<f64>>,
}

/// A comparison that has been checked, and is ready to run.
pub struct Compare {
    runs: Vec<(String, Run)>,
    seeds: usize,
    threads: usize,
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
        let mut runs = Vec::new();
        for name in activators.iter().map(|name| name.as_ref().trim()) {
            let given = Given::new("--activators", name);
            if runs.iter().any(|(other, _)| other == name) {
                return Err(given.error(format!("`{name}` is named twice")));
            }
            let mut run = Run::new(catalogue, &scenario.clone().activator_given(given))?;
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
        Ok(Self { runs, seeds, threads: 0, out: None, force: false, progress: Progress::default() })
    }

    /// Sets how many runs go on at a time, which is one for each core otherwise.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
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
    pub fn notes(&self) -> impl Iterator<Item = &String> {
        self.runs
            .iter()
            .flat_map(|(_, run)| run.notes())
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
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
            output::reserve(&files::paths(folder, first), self.force)?;
        }
        let (done, pool) = (
            AtomicUsize::new(0),
            rayon::ThreadPoolBuilder::new().num_threads(self.threads).build()?,
        );
        let mut trials: Vec<_> = on_runtime(|runtime| {
            let trial = |number: usize| {
                let trial = self.trial(number, runtime)?;
                self.progress.set_share((done.fetch_add(1, Relaxed) + 1) as f64 / total as f64);
                Ok(trial.map(|trial| (number, trial)))
            };
            // In order of seeds, so that an interruption leaves whole seeds.
            pool.install(|| {
                (0..total).par_bridge().map(trial).filter_map(Result::transpose).collect()
            })
        })?;
        trials.sort_by_key(|(number, _)| *number);
        let policies = self.runs.len();
        let seeds = trials.chunk_by(|a, b| a.0 / policies == b.0 / policies);
        let whole: Vec<_> = seeds.filter(|seed| seed.len() == policies).collect();
        let of_policy = |policy: usize| whole.iter().map(|seed| &seed[policy].1).collect();
        let trials: Vec<Vec<_>> = (0..policies).map(of_policy).collect();
        let comparison = Comparison::new(&self.runs, &trials, whole.len() < self.seeds);
        if let Some(folder) = &self.out {
            files::write(folder, &self.runs, &trials, &comparison)?;
        }
        Ok(comparison)
    }

    /// `None` if it was interrupted.
    fn trial(&self, number: usize, runtime: &Handle) -> Result<Option<Trial>> {
        let goes_on = |_| !self.progress.is_interrupted();
        if !goes_on(Time::ZERO) {
            return Ok(None);
        }
        let (name, mut run) = self.runs[number % self.runs.len()].clone();
        run.seed = run.seed.wrapping_add((number / self.runs.len()) as u64);
        let (kernel, mut times, mut values) = (run.kernel(runtime), Vec::new(), Vec::new());
        let mut sink = |time, sample: &[Option<f64>]| {
            times.push(time);
            values.extend(sample);
            Ok(())
        };
        let (report, _) = run.simulate(&kernel, self.out.is_some().then_some(&mut sink), &goes_on);
        block_on(kernel.shutdown());
        match &report.status {
            Status::Failed(error) => bail!("under `{name}` with seed {}: {error}", run.seed),
            Status::Interrupted | Status::Stopped => Ok(None),
            Status::Done => Ok(Some(Trial { report, times, values })),
        }
    }
}
