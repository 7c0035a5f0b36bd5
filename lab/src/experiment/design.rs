//! The settings of an experiment: a full grid over some axes, or a Latin hypercube in them.

use crate::values::{ALL_ROLES, flag};
use crate::{
    Catalogue, Run, Scenario,
    model::{params::Kind, scenario::ExperimentKeys},
    store::Column,
    values::{number, plain},
};
use rolecall_input::{Given, InputError, Result, Unit, find, read_text, unknown};
use rolecall_kernel::Rng;
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::collections::HashSet;

/// The most runs of one experiment, and the most values of one axis or settings of a hypercube.
pub(crate) const MAX_RUNS: usize = 100_000_000;
const MAX_VALUES: usize = 1_000_000;

#[derive(Serialize)]
pub(crate) struct Axis {
    /// A parameter, `activator`, or some roles.
    pub key: String,
    pub is_policy: bool,
    pub unit: String,
    /// With `is_span`, the two ends.
    pub values: Vec<Value>,
    is_span: bool,
    #[serde(skip)]
    pub column: Column,
    /// By path, for a parameter that names a file.
    pub files: Map<String, Value>,
}

/// Splits at the commas that are outside brackets.
fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    text.split(move |c| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        c == ',' && depth <= 0
    })
}

/// The ends and any step of an item that is a range.
fn range(item: &Given) -> Option<([Given; 2], Option<Given>)> {
    let (span, step) =
        item.split(':').map_or((item.clone(), None), |(span, step)| (span, Some(step)));
    let (low, high) = span.text.split_once("..")?;
    Some(([item.with(low), item.with(high.trim_start_matches('='))], step))
}

/// A number with just enough decimals to be told from one that is `step` away.
fn rounded(value: f64, step: f64, more: usize) -> f64 {
    let decimals = (-step.log10()).ceil().clamp(0.0, 300.0) as usize + more;
    format!("{value:.decimals$}").parse().unwrap_or(value)
}

/// A whole number in full, which a float would round from 2⁵³ on.
fn whole(value: &Value) -> i128 {
    value.as_number().and_then(serde_json::Number::as_i128).unwrap_or_default()
}

impl Axis {
    fn is_whole(&self) -> bool {
        matches!(self.column, Column::Whole | Column::Unsigned)
    }

    fn read(key: &Given, given: &[Given], probe: &Run, is_sampled: bool) -> Result<Self> {
        let params = &probe.model.setting.params;
        let mut names = Vec::from_iter(params.iter().map(|param| &*param.name));
        let param = find(&key.text, &names).map(|at| &params[at]);
        let items = given.iter().flat_map(|it| split_list(&it.text).map(|item| it.with(item)));
        let items = Vec::from_iter(items.filter(|item| !item.text.is_empty()));
        let (unit, values, files) = Default::default();
        let (is_policy, is_span) = (param.is_none(), false);
        let column = param.map_or(Column::Text, |param| param.kind.column());
        let mut it =
            Self { key: key.text.clone(), is_policy, unit, values, is_span, column, files };
        if let Some(param) = param {
            (it.key, it.unit) = (param.name.clone(), param.unit.clone());
            items
                .iter()
                .try_for_each(|item| it.add(item, &param.kind, is_sampled && items.len() == 1))?;
        } else {
            let roles = Some(key).filter(|key| key.text.contains('/'));
            if roles.is_none() {
                names.push(ALL_ROLES);
                find(&key.text, &[ALL_ROLES, "activators", "policy"])
                    .ok_or_else(|| key.error(unknown("parameter", &key.text, &names)))?;
                it.key = ALL_ROLES.into();
            }
            for item in items {
                let (mut editor, split) =
                    (probe.editor(), item.split('=').filter(|_| roles.is_none()));
                match &split {
                    Some((roles, policy)) => editor.set(Some(roles), policy)?,
                    None => editor.set(roles, &item)?,
                }
                editor.check()?;
                it.values.push(item.text.into());
            }
        }
        let mut seen = HashSet::new();
        match it.values.iter().find(|value| !seen.insert(*value)) {
            Some(value) => Err(key.error(format!("`{}` has the value {value} twice", it.key))),
            None if it.values.is_empty() => Err(key.error(format!("`{}` has no values", it.key))),
            None => Ok(it),
        }
    }

    fn add(&mut self, item: &Given, kind: &Kind, may_span: bool) -> Result<()> {
        let is_number = matches!(kind, Kind::Whole(_) | Kind::Real(_) | Kind::Seconds);
        let Some((ends, step)) = range(item).filter(|_| is_number) else {
            let value = self.values.push_mut(kind.read(item)?);
            if let Kind::File = kind {
                let text = read_text(&item.path()).map_err(|error| item.error(error))?;
                self.files.insert(plain(value), text.into());
            }
            return Ok(());
        };
        let ends = [kind.read(&ends[0])?, kind.read(&ends[1])?];
        let [low, high] = ends.each_ref().map(|end| end.as_f64().unwrap_or_default());
        let step = match step {
            _ if low > high => return Err(item.must_be("a range from its lower end to its higher")),
            Some(step) if matches!(kind, Kind::Seconds) => step.period(Unit::Second)?.as_f64(),
            Some(step) if self.is_whole() => step.number(1..=u64::MAX)? as f64,
            Some(step) => Some(step.number(0.0..=1e15)?)
                .filter(|step| *step > 0.0)
                .ok_or_else(|| step.must_be("a step above 0"))?,
            None if may_span && low < high => {
                (self.values, self.is_span) = (ends.into(), true);
                return Ok(());
            }
            None if self.is_whole()
                || (ends.iter().all(|end| !end.is_f64()) && high - low > 1.0) =>
            {
                1.0
            }
            None => return Err(item.must_be("a range with a step, such as 0..1:0.1")),
        };
        let whole = self.is_whole().then(|| ends.each_ref().map(whole));
        let steps = match whole {
            Some([low, high]) => ((high - low) / step as i128) as f64,
            None => ((high - low) / step + 1e-9).floor(),
        };
        if self.values.len() as f64 + steps >= MAX_VALUES as f64 {
            return Err(item.error(format!("an axis has at most {MAX_VALUES} values")));
        }
        let value = |at: usize| match whole {
            Some([low, _]) => json!(low + at as i128 * step as i128),
            None => number(rounded(low + at as f64 * step, step, 9).clamp(low, high)),
        };
        self.values.extend((0..=steps as usize).map(value));
        Ok(())
    }

    /// The value at a share of the way, which is in one of `strata`.
    fn at(&self, share: f64, strata: usize) -> Value {
        let [low, high] =
            [0, 1].map(|at| self.values.get(at).and_then(Value::as_f64).unwrap_or_default());
        match (self.is_span, self.is_whole()) {
            (true, true) => {
                let [low, high] = [0, 1].map(|at| whole(&self.values[at]));
                json!(high.min(low + (share * (high - low + 1) as f64) as i128))
            }
            (true, false) => {
                number(rounded(low + share * (high - low), (high - low) / strata as f64, 2))
            }
            _ => self.values[(share * self.values.len() as f64) as usize].clone(),
        }
    }
}

/// A scenario with its checked axes.
pub(crate) struct Design<'a> {
    catalogue: &'a Catalogue,
    pub scenario: Scenario,
    pub axes: Vec<Axis>,
    /// The settings of a hypercube.
    pub samples: Option<Vec<Vec<Value>>>,
    pub settings: usize,
    pub seeds: usize,
    /// The first valid setting, and the metrics of all.
    pub first: Run,
    pub metrics: Vec<String>,
}

impl<'a> Design<'a> {
    /// `seeds` is the default.
    pub fn new(catalogue: &'a Catalogue, scenario: &Scenario, seeds: usize) -> Result<Self> {
        let ExperimentKeys { axes: wished, samples, .. } = &scenario.sweep;
        // Its own parameters may make sense only together with the varied ones.
        let defaults = |error| {
            let mut bare = scenario.clone();
            bare.params.clear();
            Run::fresh(catalogue, &bare).or(Err(error))
        };
        let probe = Run::fresh(catalogue, scenario).or_else(defaults)?;
        let mut axes: Vec<(&Given, Axis)> = Vec::new();
        for (key, given) in wished {
            let axis = Axis::read(key, given, &probe, samples.is_some())?;
            if let Some((set, _)) = scenario
                .params
                .iter()
                .find(|(it, _)| !it.is_in_file() && find(&it.text, &[&axis.key]).is_some())
            {
                return Err(set.error(format!(
                    "`{0}` is varied; for one value, use --vary {0}=VALUE",
                    axis.key
                )));
            }
            match axes.iter_mut().find(|(_, other)| other.key == axis.key) {
                Some(earlier) if earlier.0.is_in_file() && !key.is_in_file() => {
                    *earlier = (key, axis)
                }
                Some(_) => return Err(key.error(format!("`{}` is varied twice", axis.key))),
                None => axes.push((key, axis)),
            }
        }
        let axes = Vec::from_iter(axes.into_iter().map(|(_, axis)| axis));
        let samples = samples.as_ref().map(|count| match axes.is_empty() {
            true => Err(count.error("a hypercube needs something to --vary")),
            false => Ok(hypercube(&axes, count.number(1..=MAX_VALUES)?, probe.seed)),
        });
        let samples = samples.transpose()?;
        let grid = axes.iter().fold(1usize, |count, axis| count.saturating_mul(axis.values.len()));
        let settings = samples.as_ref().map_or(grid, Vec::len);
        let seeds =
            scenario.sweep.seeds.as_ref().map_or(Ok(seeds), |it| it.number(1..=MAX_RUNS))?;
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
            return samples[setting].iter().collect();
        }
        let (mut values, mut rest) = (Vec::new(), setting);
        for axis in self.axes.iter().rev() {
            values.insert(0, &axis.values[rest % axis.values.len()]);
            rest /= axis.values.len();
        }
        values
    }

    pub fn run(&self, setting: usize) -> Result<Run> {
        let mut scenario = self.scenario.clone();
        for (axis, value) in self.axes.iter().zip(self.values(setting)) {
            let value = plain(value);
            scenario
                .files
                .extend(axis.files.get(&value).map(|text| (axis.key.clone(), text.clone())));
            scenario = match axis.is_policy {
                true => scenario.activator(&flag(&axis.key, true, &value)[1]),
                false => scenario.set(&axis.key, value),
            };
        }
        Run::fresh(self.catalogue, &scenario)
    }

    /// Every setting has the same seeds, so that comparisons are paired.
    pub fn seed(&self, run: usize) -> u64 {
        self.first.seed.wrapping_add((run % self.seeds) as u64)
    }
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
