//! Many settings, each on the same seeds, in a folder that outlasts any kill.

mod journal;
mod tables;

use crate::store::format;
use crate::{
    Catalogue, Estimate, Executor, Outcome, Progress, Scenario, Task,
    experiment::{
        design::{Design, Samples},
        executor::{Extras, Threads},
    },
    program_fingerprint,
    store::Lock,
};
use journal::Journal;
use rolecall_input::InputError;
use rolecall_kernel::Result;
use serde::Serialize;
use serde_json::{Value, json};
use std::{path::PathBuf, sync::Arc};
use tables::Tables;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A sweep that has been checked, and is ready to run.
#[must_use]
pub struct Sweep<'a> {
    pub(super) design: Design<'a>,
    extras: Extras,
    pub(super) folder: PathBuf,
    executor: Box<dyn Executor>,
    force: bool,
    progress: Progress,
    /// The command that makes it, unless that is `sweep`.
    pub(super) command: Option<String>,
}

/// One setting of a sweep, with the mean of each main metric over its seeds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Means {
    /// The value of each key that is varied.
    pub setting: serde_json::Map<String, Value>,
    /// In the order of [`Swept::metrics`].
    pub metrics: Vec<Estimate>,
}

/// What came of a [`Sweep`].
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Swept {
    /// The model's name.
    pub model: String,
    /// The number of settings.
    pub settings: usize,
    /// The number of seeds of each.
    pub seeds: usize,
    /// The number of runs in all.
    pub runs: usize,
    /// How many have a row. It is fewer if the sweep was interrupted.
    pub finished: usize,
    /// How many of those had one from an earlier try.
    pub earlier: usize,
    /// How many rows are of failed runs.
    pub failed: usize,
    /// The first of those, with its error.
    pub first_failure: Option<(usize, String)>,
    /// How many of them were lost with their workers, and are tried again if the sweep is repeated.
    pub lost: usize,
    /// How many runs had dead letters.
    pub with_dead_letters: usize,
    /// The names of the main metrics.
    pub metrics: Vec<String>,
    /// Of the first thousand settings that have runs.
    pub means: Vec<Means>,
}

impl<'a> Sweep<'a> {
    /// Checks a scenario, with what it [varies](Scenario::vary), and with ten [seeds](Scenario::seeds)
    /// by default. A combination of values that the model refuses will be a failed row.
    pub fn new(
        catalogue: &'a Catalogue,
        scenario: &Scenario,
        folder: impl Into<PathBuf>,
    ) -> Result<Self, InputError> {
        Ok(Self::of(Design::new(catalogue, scenario, 10)?, folder.into()))
    }

    pub(super) fn of(design: Design<'a>, folder: PathBuf) -> Self {
        let extras =
            Extras { series: design.scenario.sweep.series, agents: design.scenario.sweep.agents };
        let (executor, progress) = (Box::new(Threads(0)), Progress::default());
        Self { design, extras, folder, executor, force: false, progress, command: None }
    }

    /// Also writes each run's metrics over time, as `series.csv`.
    pub fn series(self) -> Self {
        Self { extras: Extras { series: true, ..self.extras }, ..self }
    }

    /// Also writes each agent's values at the end of each run, as `agents.csv`.
    pub fn agents(self) -> Self {
        Self { extras: Extras { agents: true, ..self.extras }, ..self }
    }

    /// Sets how many runs go on at a time, which is one for each core otherwise.
    pub fn threads(self, threads: usize) -> Self {
        self.executor(Threads(threads))
    }

    /// Gives the runs to others, such as a cluster's workers.
    pub fn executor(self, executor: impl Executor + 'static) -> Self {
        Self { executor: Box::new(executor), ..self }
    }

    /// Starts afresh, whatever the folder holds.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Lets another thread watch and interrupt it.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// What the user should know about how the scenario was understood.
    pub fn notes(&self) -> &[String] {
        self.design.first.notes()
    }

    /// `sweep.json`. All but `command`, `run` and `version` makes it the experiment that it is.
    fn record(&self) -> Result<Value> {
        let Design { scenario, axes, samples, seeds, first, metrics, .. } = &self.design;
        let (Extras { series, agents }, folder) = (self.extras, self.folder.to_string_lossy());
        let flags = [("--series", series), ("--agents", agents), ("--out", true), (&folder, true)];
        let flags = Vec::from_iter(flags.into_iter().filter(|it| it.1).map(|it| it.0));
        let is_listed = scenario.sweep.samples.is_none();
        let listing = |it: &Samples| {
            let hash = xxh3_64_with_seed(json!(it).to_string().as_bytes(), 0);
            json!({"rows": it.values.len(), "has_seeds": it.seeds.is_some(), "hash": format!("{hash:016x}")})
        };
        let mut record = json!({
            "format": format::SWEEP,
            "command": self.command.clone().unwrap_or_else(|| scenario.command("sweep", &flags)),
            "run": scenario.run_words(),
            "axes": axes,
            "lhs": samples.as_ref().filter(|_| !is_listed).map(|it| it.values.len()),
            "design": samples.as_ref().filter(|_| is_listed).map(listing),
            "seeds": seeds,
            "series": series,
            "agents": agents,
            "metrics": metrics,
            "glossary": first.glossary(),
        });
        let mut recipe = first.recipe();
        // What is varied is in the axes.
        recipe.params.retain(|name, _| axes.iter().all(|axis| axis.key != *name));
        recipe.add_to(&mut record);
        record["every"] = if series { recipe.every } else { Value::Null };
        // The rest of the code: scripts, system files and the files that parameters name.
        let varied = Vec::from_iter(axes.iter().map(|it| &it.files).filter(|it| !it.is_empty()));
        let texts = json!([recipe.source, recipe.files, varied]).to_string();
        let fingerprint = xxh3_64_with_seed(texts.as_bytes(), program_fingerprint()?);
        record["fingerprint"] = format!("{fingerprint:016x}").into();
        Ok(record)
    }

    /// Does the runs that the folder lacks, and blocks until they end.
    pub fn execute(&self) -> Result<Swept> {
        self.execute_keeping(1000).map(|(swept, _)| swept)
    }

    /// It keeps the means of so many settings, and the lock on its folder.
    pub(super) fn execute_keeping(&self, kept: usize) -> Result<(Swept, Lock)> {
        let (design, record) = (&self.design, self.record()?);
        let (runs, seeds) = (design.settings * design.seeds, design.seeds);
        self.extras.series.then(|| design.first.check_samples()).transpose()?;
        let lock = Lock::take(&self.folder)?;
        let mut journal = Journal::open(&self.folder, &record, runs, self.force)?;
        let mut tables = Tables::create(&self.folder, design, self.extras, kept)?;
        let earlier = journal.finished();
        let mut finished = earlier.iter().filter(|is_finished| **is_finished).count();
        tables.swept =
            Swept { earlier: finished, settings: design.settings, seeds, runs, ..tables.swept };

        // The tables are made anew, and should be whole again before the next run ends.
        write_in_order(&mut tables, &mut journal, None)?;
        tables.flush()?;

        let mut setting = (usize::MAX, Arc::new(Ok(design.first.clone())));
        let mut tasks = (0..runs).filter(|run| earlier.get(*run) != Some(&true)).map(|number| {
            if setting.0 != number / seeds {
                setting = (number / seeds, Arc::new(design.run(number / seeds)));
            }
            Task { number, seed: design.seed(number), run: setting.1.clone(), extras: self.extras }
        });
        let worked = self.executor.work(&mut tasks, &self.progress, &mut |outcome| {
            let outcome = Outcome { fingerprint: journal.fingerprint.clone(), ..outcome };
            journal.add(&outcome)?;
            finished += 1;
            self.progress.set_share(finished as f64 / runs as f64);
            write_in_order(&mut tables, &mut journal, Some(outcome))
        });
        let mut rest = (tables.swept.finished..journal.end()).filter_map(|run| journal.get(run));
        let written = rest.try_for_each(|outcome| tables.add(&outcome?));
        worked.and(written).and(journal.sync())?;
        Ok((tables.finish(&record)?, lock))
    }
}

/// Adds rows up to the first run that is missing. An outcome that comes early waits in the journal,
/// and `fresh` saves reading back the one that has just come.
fn write_in_order(
    tables: &mut Tables,
    journal: &mut Journal,
    mut fresh: Option<Outcome>,
) -> Result {
    loop {
        let next = tables.swept.finished;
        match fresh.take_if(|it| it.run == next).map(Ok).or_else(|| journal.get(next)) {
            Some(outcome) => tables.add(&outcome?)?,
            None => return Ok(()),
        }
    }
}
