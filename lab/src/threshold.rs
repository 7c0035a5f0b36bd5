//! The smallest or largest value of a parameter with which a goal is met often enough.

mod goal;

use crate::{
    Catalogue, Crew, Progress, Scenario, Task,
    crew::{Extras, Threads},
    design::Design,
    output::{self, plain},
    statistics::share_bounds,
};
use goal::Goal;
use rolecall_input::{Given, InputError, short};
use rolecall_kernel::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::BTreeMap, fmt::Display, path::PathBuf, sync::Arc};

/// The version of `threshold.json`.
pub(crate) const FORMAT: u32 = 1;

/// A search that has been checked, and is ready to run. It bisects, so it takes the share of runs
/// that meet the goal to rise with the value, or with [`largest`](Self::largest) to fall.
#[must_use]
pub struct Threshold<'a> {
    design: Design<'a>,
    goal: Goal,
    share: f64,
    is_largest: bool,
    flags: Vec<String>,
    crew: Box<dyn Crew>,
    out: Option<PathBuf>,
    force: bool,
    progress: Progress,
}

/// The runs of one value.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The parameter's value.
    pub value: Value,
    /// How many runs met the goal.
    pub met: usize,
    /// How many failed, which counts as missing it.
    pub failed: usize,
    /// The error of the first of those.
    pub error: Option<String>,
    /// The share that met it.
    pub share: f64,
    /// The true share is above this, with 95% confidence.
    pub low: f64,
    /// And below this, with the same.
    pub high: f64,
}

/// What a [`Threshold`] found. As data, it is what `threshold --json` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found {
    /// The parameter.
    pub key: String,
    /// The goal, in words.
    pub goal: String,
    /// The share of runs that is to meet it.
    pub share: f64,
    /// The runs of each value.
    pub seeds: usize,
    /// The first value with which that share of the runs met it.
    pub threshold: Option<Value>,
    /// The first that is not shown to fall short.
    pub possible: Option<Value>,
    /// The first that is shown to be enough.
    pub certain: Option<Value>,
    /// The values that were tried, in rising order.
    pub attempts: Vec<Attempt>,
    /// The answer with its uncertainty, fit to quote.
    pub verdict: String,
    /// Whether it was interrupted, and so has its attempts and no answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}

impl<'a> Threshold<'a> {
    /// Checks a scenario that [varies](Scenario::vary) one number, with 100 [seeds](Scenario::seeds) by
    /// default. The goal is written like `wolves > 0`, or for a metric's growth `delivered per 1h >= 120`.
    pub fn new(
        catalogue: &'a Catalogue,
        scenario: &Scenario,
        goal: &str,
    ) -> Result<Self, InputError> {
        let mut design = Design::new(catalogue, scenario, 100)?;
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
        let (crew, progress) = (Box::new(Threads(0)), Progress::default());
        Ok(Self {
            design,
            goal,
            share: 0.95,
            is_largest: false,
            flags,
            crew,
            out: None,
            force: false,
            progress,
        })
    }

    /// Sets the share of runs that is to meet the goal, like `0.9` or `90%`. It is 95% otherwise.
    pub fn share(mut self, share: impl Display) -> Result<Self, InputError> {
        let given = Given::new("--share", share);
        let read = match given.text.strip_suffix('%') {
            Some(percent) => given.with(percent).number(0.0..=100.0).map(|it| it / 100.0),
            None => given.number(0.0..=1.0),
        };
        self.share = read
            .ok()
            .filter(|it| *it > 0.0)
            .ok_or_else(|| given.must_be("above 0 and at most 1, or like 95%"))?;
        self.flags.extend(["--share".into(), given.text]);
        Ok(self)
    }

    /// Leaves the start of each run out of a goal's growth.
    pub fn warm_up(mut self, time: impl Display) -> Result<Self, InputError> {
        self.goal.warm_up(&Given::new("--warm-up", &time), &self.design.first)?;
        self.flags.extend(["--warm-up".into(), time.to_string()]);
        Ok(self)
    }

    /// Looks for the largest value, and not the smallest.
    pub fn largest(mut self) -> Self {
        self.flags.push("--largest".into());
        Self { is_largest: true, ..self }
    }

    /// Sets how many runs go on at a time, which is one for each core otherwise.
    pub fn threads(self, threads: usize) -> Self {
        self.crew(Threads(threads))
    }

    /// Gives the runs to others, such as a cluster's workers.
    pub fn crew(self, crew: impl Crew + 'static) -> Self {
        Self { crew: Box::new(crew), ..self }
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
        let run = Arc::new(design.run(setting).map(|run| self.goal.prepare(run)));
        let extras = Extras { series: self.goal.needs_series(), agents: false };
        let mut tasks = (0..seeds).map(|number| Task {
            number,
            seed: design.seed(number),
            run: run.clone(),
            extras,
        });
        let (mut met, mut errors, mut done) = (0, BTreeMap::new(), 0);
        let expected = seeds as f64 * (design.settings.ilog2() + 2).max(earlier as u32 + 1) as f64;
        self.crew.work(&mut tasks, &self.progress, &mut |outcome| {
            met += usize::from(self.goal.is_met(&outcome));
            errors.extend(outcome.error.map(|error| (outcome.run, error)));
            done += 1;
            self.progress.set_share((earlier * seeds + done) as f64 / expected);
            Ok(())
        })?;
        let ([low, high], value) = (share_bounds(met, seeds), design.values(setting)[0].clone());
        let (share, failed, error) =
            (met as f64 / seeds as f64, errors.len(), errors.into_values().next());
        Ok((done == seeds).then_some(Attempt { value, met, failed, error, share, low, high }))
    }

    /// Runs it, and blocks until it ends.
    pub fn execute(&self) -> Result<Found> {
        let (design, path) = (&self.design, self.out.as_ref().map(|it| it.join("threshold.json")));
        let results = self.out.as_deref().map(output::result_paths).unwrap_or_default();
        output::reserve(&results, self.force)?;
        let (mut tried, mut interrupted) = (BTreeMap::<usize, Attempt>::new(), false);
        let setting = |rank: usize| if self.is_largest { design.settings - 1 - rank } else { rank };
        let mut first = |passes: &dyn Fn(&Attempt) -> bool| -> Result<Option<Value>> {
            let high = tried.iter().find(|(_, it)| passes(it)).map_or(design.settings, |it| *it.0);
            let mut open = tried.range(..high).next_back().map_or(0, |it| it.0 + 1)..high;
            while !open.is_empty() {
                let rank = open.start.midpoint(open.end);
                let Some(attempt) = self.attempt(setting(rank), tried.len())? else {
                    interrupted = true;
                    return Ok(None);
                };
                open = if passes(&attempt) { open.start..rank } else { rank + 1..open.end };
                tried.insert(rank, attempt);
            }
            Ok(tried.get(&open.end).map(|it| it.value.clone()))
        };
        let (threshold, possible) =
            (first(&|it| it.share >= self.share)?, first(&|it| it.high >= self.share)?);
        let can_show = share_bounds(design.seeds, design.seeds)[0] >= self.share;
        let certain = if can_show { first(&|it| it.low >= self.share)? } else { None };
        let [threshold, possible, certain] =
            [threshold, possible, certain].map(|it| it.filter(|_| !interrupted));
        let falls = tried.values().zip(tried.values().skip(1)).any(|(a, b)| b.high < a.low);
        let mut attempts = Vec::from_iter(tried.into_values());
        if self.is_largest {
            attempts.reverse();
        }
        let (key, goal, verdict) =
            (design.axes[0].key.clone(), self.goal.to_string(), String::new());
        let (share, seeds) = (self.share, design.seeds);
        let mut found = Found {
            key,
            goal,
            share,
            seeds,
            threshold,
            possible,
            certain,
            attempts,
            verdict,
            interrupted,
        };
        found.verdict = self.verdict(&found, can_show, falls);
        if let Some(path) = path.filter(|_| !found.attempts.is_empty()) {
            let flags = Vec::from_iter(self.flags.iter().map(|it| &**it));
            let mut record = json!(found);
            (record["format"], record["command"]) =
                (json!(FORMAT), json!(design.scenario.command("threshold", &flags)));
            let mut recipe = design.first.recipe();
            recipe.params.remove(&found.key);
            recipe.add_to(&mut record);
            output::write_json(&path, &record)?;
            output::remove(results.into_iter().filter(|other| *other != path))?;
        }
        Ok(found)
    }

    fn verdict(&self, found: &Found, can_show: bool, falls: bool) -> String {
        let Found { key, goal, seeds, .. } = found;
        let (wanted, values) =
            (format!("{}%", short(100.0 * self.share)), &self.design.axes[0].values);
        let (most, other, edge) = match self.is_largest {
            true => ("largest", "", values.last()),
            false => ("smallest", " If less is better, use --largest.", values.first()),
        };
        let mut text = match &found.threshold {
            _ if found.interrupted => {
                return format!("The search was interrupted, so the {most} {key} is not known.");
            }
            Some(value) => {
                format!("The {most} {key} with {goal} in {wanted} of {seeds} runs is {value}.")
            }
            None => {
                format!("No {key} that was tried gives {goal} in {wanted} of {seeds} runs.{other}")
            }
        };
        text += &match (&found.possible, &found.certain) {
            (None, _) => String::new(),
            (Some(one), Some(other)) if one == other => {
                " With 95% confidence that value is enough, and the next is not.".into()
            }
            (Some(one), Some(other)) => format!(
                " The true threshold lies between {} and {}, each with 95% confidence.",
                plain(one),
                plain(other)
            ),
            (Some(one), None) if can_show || self.share == 1.0 => {
                format!(" It could be {one}, but no value is shown to be enough.")
            }
            (Some(one), None) => {
                let needed = (0.05f64.ln() / self.share.ln()).ceil();
                format!(
                    " It could be {one}; showing a value to be enough takes {needed} seeds or more."
                )
            }
        };
        if found.possible.as_ref() == edge {
            text = text.replace(", and the next is not", "")
                + " That is the end of the range, so the threshold may lie beyond it.";
        }
        if falls {
            text += " The share does not move one way with the value, so the search may have missed the first; sweep the range.";
        }
        text
    }
}
