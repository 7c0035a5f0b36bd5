//! How much of a metric's variance is due to each parameter, to the schedule and to chance.

mod sobol;

use super::{
    axis::Axis,
    design::{Design, Samples},
    variants,
};
use crate::{
    Catalogue, Executor, Progress, Run, Scenario, Sweep, Swept,
    statistics::listed,
    store::{self, format},
    values::{ALL_ROLES, add_fields},
};
use rolecall_input::{Given, InputError};
use rolecall_kernel::Result;
use serde_json::{Map, Value, json};
pub use sobol::{Indices, Share};
use std::{fmt::Display, path::PathBuf};

/// The lengths of the library's sequence, whose dimensions are two for each factor.
const MAX_SAMPLES: usize = 1 << 16;
const MAX_FACTORS: usize = 128;
const SCHEDULE: &str = "schedule";
const SEED: &str = "seed";

/// A sensitivity analysis that has been checked, and is ready to run. It is a [`Sweep`] underneath.
#[must_use]
pub struct Sensitivity<'a> {
    sweep: Sweep<'a>,
    samples: usize,
}

/// What came of a [`Sensitivity`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Analysis {
    /// Its runs. There are no indices unless all have ended well.
    pub swept: Swept,
    /// The number of points in the space of the factors.
    pub samples: usize,
    /// Each factor with its range or its values.
    pub factors: Vec<(String, String)>,
    /// For each main metric: its name, a sentence that is fit to quote, and its factors by their total index.
    pub metrics: Vec<(String, String, Vec<Indices>)>,
}

/// For each point, its two settings and then the first with each factor from the second.
fn saltelli(axes: &[Axis], samples: usize, first_seed: u64) -> Samples {
    let (mut values, mut seeds, factors) = (Vec::new(), Vec::new(), axes.len() + 1);
    for point in 0..samples {
        let share = |dimension: usize| {
            f64::from(sobol_burley::sample(point as u32, dimension as u32, first_seed as u32))
        };
        let setting = |side: usize| {
            Vec::from_iter(
                axes.iter().enumerate().map(|(at, it)| it.at(share(2 * at + side), MAX_SAMPLES)),
            )
        };
        let sides = [setting(0), setting(1)];
        for mix in 0..factors + 2 {
            let side = |factor: usize| usize::from(mix == 1 || mix == factor + 2);
            values.push((0..axes.len()).map(|at| sides[side(at)][at].clone()).collect());
            seeds.push(first_seed.wrapping_add((2 * point + side(axes.len())) as u64));
        }
    }
    Samples { values, seeds: Some(seeds) }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share.clamp(0.0, 1.0) + 0.0)
}

fn sentence(model: &str, metric: &str, indices: &[Indices]) -> String {
    let name = |it: &Indices| match &*it.factor {
        SCHEDULE => "the schedule".into(),
        SEED => "chance".into(),
        other => format!("`{other}`"),
    };
    let mut ranked = Vec::from_iter(indices);
    ranked.sort_by(|a, b| b.first.value.total_cmp(&a.first.value));
    let clause = |(at, it): (usize, &&Indices)| match (at, percent(it.first.value)) {
        (0, share) => format!("{share} of the variance of {metric} is due to {}", name(it)),
        (_, share) => format!("{share} to {}", name(it)),
    };
    let mut text = format!("In {model}, {}.", listed(ranked.iter().enumerate().map(clause), "and"));
    if indices.iter().any(|it| it.total.value - it.first.value >= 0.05) {
        let totals =
            indices.iter().map(|it| format!("{} in {}", name(it), percent(it.total.value)));
        text += &format!(
            " Counting what they do together, each has a part: {}.",
            listed(totals, "and")
        );
    }
    let margin = indices
        .iter()
        .flat_map(|it| [it.first, it.total])
        .fold(0.0, |most, it| (it.high - it.low).max(most))
        / 2.0;
    text + &format!(" The 95% intervals reach up to {:.0} points either way.", 100.0 * margin)
}

impl<'a> Sensitivity<'a> {
    /// Checks a scenario, with what it [varies](Scenario::vary). A range without a step is continuous, and every value
    /// is as likely as any other. The seed is a factor too, and so is the schedule: among the standard ones of
    /// [`Compare`](crate::Compare), unless policies are varied. It takes `samples` runs for each factor, and twice that more.
    pub fn new(
        catalogue: &'a Catalogue,
        scenario: &Scenario,
        samples: impl Display,
        folder: impl Into<PathBuf>,
    ) -> Result<Self, InputError> {
        let (given, folder) = (Given::new("--samples", samples), folder.into());
        let samples = given.number(8..=MAX_SAMPLES)?;
        if let Some(stray) =
            [&scenario.sweep.design, &scenario.sweep.samples].into_iter().flatten().next()
        {
            return Err(stray.error(
                "does not apply to a sensitivity analysis, which chooses its own settings",
            ));
        }
        let sample = |axes: &mut Vec<Axis>, probe: &Run| {
            if !axes.iter().any(|it| it.is_policy) {
                let names = variants::standard_names(catalogue, probe);
                axes.push(Axis::read(
                    &given.with(ALL_ROLES),
                    &[given.with(&names.join(","))],
                    probe,
                    false,
                )?);
            }
            let is_taken = |it: &&Axis| !it.is_policy && [SCHEDULE, SEED].contains(&&*it.key);
            match axes.iter().find(is_taken) {
                Some(axis) => Err(InputError::new(format!(
                    "`{}` is a factor of every analysis, so give that parameter another name",
                    axis.key
                ))),
                None if axes.len() >= MAX_FACTORS => Err(InputError::new(format!(
                    "there are more than the limit of {MAX_FACTORS} factors"
                ))),
                None => Ok(Some(saltelli(axes, samples, probe.seed))),
            }
        };
        let mut sweep =
            Sweep::of(Design::sampled(catalogue, scenario, 1, true, sample)?, folder.clone());
        sweep.command = Some(scenario.command(
            "sensitivity",
            &["--samples", &given.text, "--out", &folder.to_string_lossy()],
        ));
        Ok(Self { sweep, samples })
    }

    /// Sets how many runs go on at a time, which is one for each core otherwise.
    pub fn threads(self, threads: usize) -> Self {
        Self { sweep: self.sweep.threads(threads), ..self }
    }

    /// Gives the runs to others, such as a cluster's workers.
    pub fn executor(self, executor: impl Executor + 'static) -> Self {
        Self { sweep: self.sweep.executor(executor), ..self }
    }

    /// Starts afresh, whatever the folder holds.
    pub fn force(self) -> Self {
        Self { sweep: self.sweep.force(), ..self }
    }

    /// Lets another thread watch and interrupt it.
    pub fn progress(self, progress: Progress) -> Self {
        Self { sweep: self.sweep.progress(progress), ..self }
    }

    /// Does the runs that the folder lacks, and writes `sensitivity.json` beside them.
    pub fn execute(&self) -> Result<Analysis> {
        let ((mut swept, _lock), design) =
            (self.sweep.execute_keeping(usize::MAX)?, &self.sweep.design);
        let name = |it: &Axis| {
            if it.is_policy && it.key == ALL_ROLES { SCHEDULE.into() } else { it.key.clone() }
        };
        let mut factors = Vec::from_iter(design.axes.iter().map(|it| (name(it), it.describe())));
        factors.push((SEED.into(), "another in each sample".into()));
        let (runs, names) =
            (std::mem::take(&mut swept.means), Vec::from_iter(factors.iter().map(|it| &*it.0)));
        let analyse = |(at, metric): (usize, &String)| {
            let values = Vec::from_iter(runs.iter().filter_map(|it| it.metrics[at].mean));
            let (text, indices) = match runs.len() - values.len() {
                0 if let Some(indices) = sobol::indices(&names, &values) => {
                    (sentence(&swept.model, metric, &indices), indices)
                }
                0 => (
                    format!("{metric} is the same in every run."),
                    names.iter().map(|it| Indices::none(it)).collect(),
                ),
                missing => (
                    format!(
                        "{metric} has no value in {missing} of the {} runs, so it has no indices.",
                        runs.len()
                    ),
                    Vec::new(),
                ),
            };
            (metric.clone(), text, indices)
        };
        let is_whole = swept.finished == swept.runs && swept.failed == 0;
        let metrics = swept.metrics.iter().enumerate().filter(|_| is_whole).map(analyse).collect();
        let analysis = Analysis { samples: self.samples, factors, metrics, swept };
        if is_whole {
            let mut record = json!({"format": format::SENSITIVITY, "command": self.sweep.command});
            add_fields(&mut record, analysis.to_json());
            record["glossary"] = json!(design.first.glossary());
            let mut recipe = design.first.recipe();
            recipe.params.retain(|name, _| design.axes.iter().all(|axis| axis.key != *name));
            (recipe.files, recipe.schedule) = Default::default();
            recipe.add_to(&mut record);
            store::write_json(&self.sweep.folder.join("sensitivity.json"), &record)?;
        }
        Ok(analysis)
    }
}

impl Analysis {
    /// How the numbers were arrived at, fit to quote.
    pub fn method(&self) -> String {
        format!(
            "Sobol indices from {} points of a scrambled Sobol sequence ({} runs), first-order after Saltelli (2010) and total \
             after Jansen, with 95% bootstrap intervals.",
            self.samples, self.swept.runs
        )
    }

    /// As `sensitivity --json` prints it.
    pub fn to_json(&self) -> Value {
        let (mut indices, mut verdicts) = (Map::new(), Map::new());
        for (metric, text, factors) in &self.metrics {
            let entry = |Indices { factor, first, total }: &Indices| {
                let shares = json!({
                    "first": first.value, "first_low": first.low, "first_high": first.high,
                    "total": total.value, "total_low": total.low, "total_high": total.high,
                });
                (factor.clone(), shares)
            };
            indices.insert(metric.clone(), Map::from_iter(factors.iter().map(entry)).into());
            verdicts.insert(metric.clone(), text.clone().into());
        }
        let Swept { model, runs, finished, failed, .. } = &self.swept;
        json!({
            "model": model, "samples": self.samples, "runs": runs, "finished": finished, "failed": failed,
            "factors": Value::from_iter(self.factors.iter().cloned()),
            "indices": indices, "verdicts": verdicts, "method": self.method(),
        })
    }
}
