//! The smallest or largest value of a parameter with which a goal is met often enough.

mod goal;
mod search;
mod verdict;

use crate::statistics::share_bounds;
use crate::store::format;
use crate::{Attempt, Found};
use crate::{
    Catalogue, Executor, Progress, Scenario, Task,
    experiment::{
        design::Design,
        executor::{Extras, Threads},
    },
    store::{self, Lock},
};
use anyhow::bail;
use goal::Goal;
use rolecall_input::{Given, InputError};
use rolecall_kernel::Result;
use serde_json::{Value, json};
use std::{collections::BTreeMap, fmt::Display, path::PathBuf, sync::Arc};

/// A search that has been checked, and is ready to run. It tries a range of up to 64 values one by one.
/// Of a larger one it tries 64, evenly spread, and then bisects the gap before the first that is enough.
#[must_use]
pub struct Threshold<'a> {
    design: Design<'a>,
    goal: Goal,
    share: f64,
    is_largest: bool,
    flags: Vec<String>,
    executor: Box<dyn Executor>,
    out: Option<PathBuf>,
    force: bool,
    progress: Progress,
}

impl<'a> Threshold<'a> {
    /// Checks a scenario that [varies](Scenario::vary) one number, with 100 [seeds](Scenario::seeds) by
    /// default. The goal is written like `wolves > 0`, or `delivered per 1h >= 120` for a metric's growth
    /// after the scenario's [warm-up](Scenario::warm_up).
    pub fn new(
        catalogue: &'a Catalogue,
        scenario: &Scenario,
        goal: &str,
    ) -> Result<Self, InputError> {
        let (mut scenario, metric) = (scenario.clone(), Goal::parts(goal)?.0);
        scenario.main_metrics = Vec::from_iter(metric.text.contains('.').then_some(metric));
        let mut design = Design::new(catalogue, &scenario, 100)?;
        let ([axis], None) = (&mut design.axes[..], &design.samples) else {
            return Err(InputError::new(
                "a threshold search varies one parameter, as in --vary wolves=1..50",
            ));
        };
        if !axis.values.iter().all(Value::is_number) {
            return Err(InputError::new(format!(
                "--vary: `{}` is not a number, so it has no threshold",
                axis.key
            )));
        }
        axis.values.sort_by(|a, b| a.as_f64().partial_cmp(&b.as_f64()).expect("they are finite"));
        let (flags, goal) = (vec!["--goal".into(), goal.into()], Goal::read(goal, &design)?);
        let (executor, progress) = (Box::new(Threads(0)), Progress::default());
        Ok(Self {
            design,
            goal,
            share: 0.95,
            is_largest: false,
            flags,
            executor,
            out: None,
            force: false,
            progress,
        })
    }

    /// Sets the share of runs that is to meet the goal, like `0.9` or `90%`. It is 95% otherwise.
    pub fn share(mut self, share: impl Display) -> Result<Self, InputError> {
        let given = Given::new("--share", share);
        self.share = given.share()?;
        self.flags.extend(["--share".into(), given.text]);
        Ok(self)
    }

    /// Looks for the largest value, and not the smallest.
    pub fn largest(mut self) -> Self {
        self.flags.push("--largest".into());
        Self { is_largest: true, ..self }
    }

    /// Sets how many runs go on at a time, which is one for each core otherwise.
    pub fn threads(self, threads: usize) -> Self {
        self.executor(Threads(threads))
    }

    /// Gives the runs to others, such as a cluster's workers.
    pub fn executor(self, executor: impl Executor + 'static) -> Self {
        Self { executor: Box::new(executor), ..self }
    }

    /// Writes `threshold.json` into a folder.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Allows an earlier result to be overwritten.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Lets another thread watch and interrupt it.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// `earlier` is the number of attempts before it. `None` if it was interrupted.
    fn attempt(&self, setting: usize, earlier: usize) -> Result<Option<Attempt>> {
        let (design, seeds) = (&self.design, self.design.seeds);
        let (key, value) = (&design.axes[0].key, design.values(setting)[0].clone());
        let run = design.run(setting);
        let run = run.map_err(|error| InputError::new(format!("with {key}={value}: {error}")))?;
        let run = Arc::new(Ok(self.goal.prepare(run)));
        let extras = Extras { series: self.goal.needs_series(), agents: false };
        let mut tasks = (0..seeds).map(|number| Task {
            number,
            seed: design.seed(number),
            run: run.clone(),
            extras,
        });
        let (mut met, mut done) = (0, 0);
        let expected = seeds * design.settings.min(search::SCANNED).max(earlier + 1);
        self.executor.work(&mut tasks, &self.progress, &mut |outcome| {
            if let Some(error) = &outcome.error {
                bail!("with {key}={value} and seed {}: {error}", design.seed(outcome.run));
            }
            self.progress.note_dead_letter(outcome.first_dead_letter.as_ref());
            met += usize::from(self.goal.is_met(&outcome));
            done += 1;
            self.progress.set_share((earlier * seeds + done) as f64 / expected as f64);
            Ok(())
        })?;
        let ([low, high], share) = (share_bounds(met, seeds), met as f64 / seeds as f64);
        Ok((done == seeds).then_some(Attempt { value, met, share, low, high }))
    }

    fn search(&self) -> Result<Found> {
        let (design, count, seeds) = (&self.design, self.design.settings, self.design.seeds);
        // A share that was written in percent may have been rounded up.
        let wanted = self.share - 1e-15;
        // What must reach that share for a value to be the threshold, possible, and certain.
        let measures: [fn(&Attempt) -> f64; 3] = [|it| it.share, |it| it.high, |it| it.low];
        let sought = &measures[..if share_bounds(seeds, seeds)[0] >= wanted { 3 } else { 2 }];
        let next = |tried: &BTreeMap<usize, Attempt>| {
            sought.iter().find_map(|measure| search::next(count, tried, |it| measure(it) >= wanted))
        };
        let (mut tried, mut interrupted) = (BTreeMap::new(), false);
        while !interrupted && let Some(rank) = next(&tried) {
            let setting = if self.is_largest { count - 1 - rank } else { rank };
            match self.attempt(setting, tried.len())? {
                Some(attempt) => _ = tried.insert(rank, attempt),
                None => interrupted = true,
            }
        }
        let firsts = measures
            .map(|measure| tried.iter().find(|(_, it)| !interrupted && measure(it) >= wanted));
        let before = firsts[0].map_or(count, |(rank, _)| *rank);
        let [threshold, possible, certain] = firsts.map(|it| Some(it?.1.value.clone()));
        let mut found = Found {
            key: design.axes[0].key.clone(),
            goal: self.goal.to_string(),
            share: self.share,
            seeds,
            threshold,
            possible,
            certain,
            untried: before - tried.range(..before).count(),
            attempts: tried.values().cloned().collect(),
            verdict: String::new(),
            interrupted,
        };
        found.verdict = verdict::verdict(&found, count, self.is_largest);
        if self.is_largest {
            found.attempts.reverse();
        }
        Ok(found)
    }

    /// Runs it, and blocks until it ends. It fails if any run does.
    pub fn execute(&self) -> Result<Found> {
        let (design, path) = (&self.design, self.out.as_ref().map(|it| it.join("threshold.json")));
        let results = self.out.as_deref().map(store::result_paths).unwrap_or_default();
        let _lock = self.out.as_deref().map(Lock::take).transpose()?;
        store::reserve(&results, self.force)?;
        let found = self.search()?;
        if let Some(path) = path.filter(|_| !found.attempts.is_empty()) {
            let flags = Vec::from_iter(self.flags.iter().map(|it| &**it));
            let mut record = json!(found);
            (record["format"], record["command"]) =
                (json!(format::THRESHOLD), json!(design.scenario.command("threshold", &flags)));
            record["glossary"] = json!(design.first.glossary());
            let mut recipe = design.first.recipe();
            recipe.params.remove(&found.key);
            recipe.add_to(&mut record);
            store::write_json(&path, &record)?;
            store::remove(results.into_iter().filter(|other| *other != path))?;
        }
        Ok(found)
    }
}
