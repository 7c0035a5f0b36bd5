//! The settings of an experiment: a full grid over some axes, a Latin hypercube in them, or the rows of a file.

use super::{
    axis::{Axis, MAX_VALUES},
    variants,
};
use crate::{
    Catalogue, Run, Scenario,
    model::scenario::ExperimentKeys,
    values::{ALL_ROLES, flag, plain},
};
use rolecall_input::{Column, Given, InputError, Result, Sheet, find, read_data};
use rolecall_kernel::Rng;
use serde_json::Value;
use std::collections::HashSet;

/// The most runs of one experiment.
pub(crate) const MAX_RUNS: usize = 100_000_000;

/// Settings that are no grid.
#[derive(serde::Serialize)]
pub(crate) struct Samples {
    pub values: Vec<Vec<Value>>,
    /// One for each, unless all run on the same seeds.
    pub seeds: Option<Vec<u64>>,
}

/// A scenario with its checked axes.
pub(crate) struct Design<'a> {
    catalogue: &'a Catalogue,
    pub scenario: Scenario,
    pub axes: Vec<Axis>,
    pub samples: Option<Samples>,
    pub settings: usize,
    pub seeds: usize,
    /// The first valid setting, and the metrics of all.
    pub first: Run,
    pub metrics: Vec<String>,
}

impl<'a> Design<'a> {
    /// `seeds` is the default.
    pub fn new(catalogue: &'a Catalogue, scenario: &Scenario, seeds: usize) -> Result<Self> {
        let ExperimentKeys { samples, design, .. } = &scenario.sweep;
        Self::sampled(catalogue, scenario, seeds, samples.is_some(), |axes, probe| {
            match (design, samples) {
                (Some(file), None) if axes.is_empty() => listed(file, axes, probe).map(Some),
                (Some(file), _) => {
                    Err(file.error("gives all the settings, in the place of --vary and --lhs"))
                }
                (_, Some(count)) if axes.is_empty() => {
                    Err(count.error("a hypercube needs something to --vary"))
                }
                (_, Some(count)) => Ok(Some(Samples {
                    values: hypercube(axes, count.number(1..=MAX_VALUES)?, probe.seed),
                    seeds: None,
                })),
                (None, None) => Ok(None),
            }
        })
    }

    /// With `has_spans`, a range without a step is continuous.
    pub fn sampled(
        catalogue: &'a Catalogue,
        scenario: &Scenario,
        seeds: usize,
        has_spans: bool,
        sample: impl FnOnce(&mut Vec<Axis>, &Run) -> Result<Option<Samples>>,
    ) -> Result<Self> {
        // Its own parameters may make sense only together with the varied ones.
        let defaults = |error| {
            let mut bare = scenario.clone();
            bare.params.clear();
            Run::fresh(catalogue, &bare).or(Err(error))
        };
        let probe = Run::fresh(catalogue, scenario).or_else(defaults)?;
        let mut axes: Vec<(&Given, Axis)> = Vec::new();
        for (key, given) in &scenario.sweep.axes {
            let axis = Axis::read(key, given, &probe, has_spans)?;
            match axes.iter_mut().find(|(_, other)| other.key == axis.key) {
                Some(earlier) if earlier.0.is_in_file() && !key.is_in_file() => {
                    *earlier = (key, axis)
                }
                Some(_) => return Err(key.error(format!("`{}` is varied twice", axis.key))),
                None => axes.push((key, axis)),
            }
        }
        let mut axes = Vec::from_iter(axes.into_iter().map(|(_, axis)| axis));
        let samples = sample(&mut axes, &probe)?;
        for (set, _) in scenario.params.iter().filter(|it| !it.0.is_in_file()) {
            if let Some(Axis { key, .. }) =
                axes.iter().find(|it| find(&set.text, &[&it.key]).is_some())
            {
                return Err(
                    set.error(format!("`{key}` is varied; for one value, use --vary {key}=VALUE"))
                );
            }
        }
        let grid = axes.iter().fold(1usize, |count, axis| count.saturating_mul(axis.values.len()));
        let settings = samples.as_ref().map_or(grid, |it| it.values.len());
        let seeds =
            match (&scenario.sweep.seeds, samples.as_ref().is_some_and(|it| it.seeds.is_some())) {
                (Some(given), true) if !given.is_in_file() => {
                    return Err(given.error("does not apply, as each run has its own seed"));
                }
                (_, true) => 1,
                (given, false) => given.as_ref().map_or(Ok(seeds), |it| it.number(1..=MAX_RUNS))?,
            };
        if settings.saturating_mul(seeds) > MAX_RUNS {
            let why =
                format!("{settings} settings of {seeds} seeds pass the limit of {MAX_RUNS} runs");
            return Err(InputError::new(why));
        }
        let (scenario, metrics) = (scenario.clone(), Vec::new());
        Self { catalogue, scenario, axes, samples, settings, seeds, first: probe, metrics }
            .surveyed()
    }

    /// Finds the first valid setting and the metrics, among a thousand settings at most.
    fn surveyed(mut self) -> Result<Self> {
        let (mut first, mut error) = (None, None);
        for setting in (0..self.settings).step_by(self.settings.div_ceil(1000)) {
            match self.run(setting) {
                Ok(run) => {
                    let new =
                        run.metric_names().filter(|it| !self.metrics.iter().any(|old| old == it));
                    self.metrics.extend(Vec::from_iter(new.map(String::from)));
                    if first.is_none() {
                        // No file is read again, so none can change between two runs.
                        self.scenario.files = run.model.setting.files.clone();
                        first = Some(run);
                    }
                }
                Err(invalid) => _ = error.get_or_insert(invalid),
            }
        }
        self.first = first.ok_or_else(|| error.expect("there is a setting"))?;
        Ok(self)
    }

    /// Each axis's value. In a grid, the last axis changes fastest.
    pub fn values(&self, setting: usize) -> Vec<&Value> {
        if let Some(samples) = &self.samples {
            return samples.values[setting].iter().collect();
        }
        let (mut values, mut rest) = (Vec::new(), setting);
        for axis in self.axes.iter().rev() {
            values.insert(0, &axis.values[rest % axis.values.len()]);
            rest /= axis.values.len();
        }
        values
    }

    pub fn run(&self, setting: usize) -> Result<Run> {
        let (mut scenario, mut schedule) = (self.scenario.clone(), None);
        for (axis, value) in self.axes.iter().zip(self.values(setting)) {
            let value = plain(value);
            scenario
                .files
                .extend(axis.files.get(&value).map(|text| (axis.key.clone(), text.clone())));
            scenario = match axis.is_policy {
                true if axis.key == ALL_ROLES && variants::is_arrangement(&value) => {
                    schedule = Some(value);
                    scenario
                }
                true => scenario.activator(&flag(&axis.key, true, &value)[1]),
                false => scenario.set(&axis.key, value),
            };
        }
        schedule.map_or_else(
            || Run::fresh(self.catalogue, &scenario),
            |name| variants::variant(self.catalogue, &scenario, &name),
        )
    }

    /// Unless each has its own, every setting has the same seeds, so that comparisons are paired.
    pub fn seed(&self, run: usize) -> u64 {
        let own = self.samples.as_ref().and_then(|it| Some(it.seeds.as_ref()?[run]));
        own.unwrap_or(self.first.seed.wrapping_add((run % self.seeds) as u64))
    }
}

/// The rows of a file, whose columns become the axes.
fn listed(file: &Given, axes: &mut Vec<Axis>, probe: &Run) -> Result<Samples> {
    let sheet = Sheet::parse(&file.path(), &read_data(&file.path())?)?;
    if !(1..=MAX_VALUES).contains(&sheet.rows()) {
        return Err(file.error(format!("must have from 1 to {MAX_VALUES} rows below its header")));
    }
    let mut samples = Samples { values: vec![Vec::new(); sheet.rows()], seeds: None };
    for column in 0..sheet.columns() {
        // Where a column is not all numbers, the parameter says which cell it cannot take.
        let read = sheet.column(column, "").unwrap_or(Column::Texts);
        let cell = |row| match (sheet.given(row, column), sheet.value(row, column, &read)) {
            (cell, _) if cell.text.is_empty() => Err(cell.error("is empty")),
            (cell, Value::Number(number)) => Ok(cell.with(&number.to_string())),
            (cell, _) => Ok(cell),
        };
        if sheet.key(column) == "seed" {
            samples.seeds = Some(
                (0..sheet.rows())
                    .map(|row| cell(row)?.number(0..=u64::MAX))
                    .collect::<Result<_>>()?,
            );
            continue;
        }
        let heading = sheet.heading(column);
        let axis = Axis::new(&heading, probe)
            .or_else(|error| Axis::new(&heading.with(&sheet.key(column)), probe).or(Err(error)))?;
        if axes.iter().any(|it| it.key == axis.key) {
            return Err(heading.error(format!("`{}` has two columns", axis.key)));
        }
        let (axis, mut seen) = (axes.push_mut(axis), HashSet::new());
        for (row, setting) in samples.values.iter_mut().enumerate() {
            let value = setting.push_mut(axis.value(&cell(row)?, probe)?);
            axis.values.extend(seen.insert(value.clone()).then(|| value.clone()));
        }
    }
    Ok(samples)
}

/// Each axis is cut into `count` strata, and each stratum is in one setting.
fn hypercube(axes: &[Axis], count: usize, seed: u64) -> Vec<Vec<Value>> {
    let mut settings = vec![Vec::new(); count];
    for axis in axes {
        let (mut rng, mut strata) = (Rng::new(seed).named(&axis.key), Vec::from_iter(0..count));
        rng.shuffle(&mut strata);
        for (setting, stratum) in settings.iter_mut().zip(strata) {
            // The margin keeps a rounded value in its stratum.
            setting.push(axis.at((stratum as f64 + rng.uniform(0.01..0.99)) / count as f64, count));
        }
    }
    settings
}
