//! The cheapest design of a system that survives some losses, or reaches an availability.

mod verdict;

use crate::{
    Candidate, Catalogue, Designs, Executor, Progress, Run, Scenario, Standing, Task,
    experiment::{
        design::Design,
        executor::{Extras, Threads},
    },
    statistics::{ALPHA, Moments},
    store::{self, Lock, format},
};
use anyhow::{Context, bail};
use rolecall_input::{Given, InputError};
use rolecall_kernel::Result;
use rolecall_sos::{Fate, System};
use serde_json::json;
use std::{fmt::Display, path::PathBuf, sync::Arc};

const MAX_DESIGNS: usize = 100_000;
/// The runs of a design at first. While it is undecided, they become four times as many.
const FIRST_SEEDS: usize = 10;
/// How many designs that add to the answer are run, to show what more money buys.
const DEARER: usize = 6;

/// A search that has been checked, and is ready to run. It tries the designs in order of their cost.
#[must_use]
pub struct Sizing<'a> {
    design: Design<'a>,
    survive: Option<usize>,
    kinds: Vec<String>,
    availability: Option<f64>,
    flags: Vec<String>,
    executor: Box<dyn Executor>,
    out: Option<PathBuf>,
    force: bool,
    progress: Progress,
}

fn system(run: &Run) -> Result<&System, InputError> {
    run.system().ok_or_else(|| {
        InputError::new(format!("the model `{}` is no system of systems", run.model.name))
    })
}

impl<'a> Sizing<'a> {
    /// Checks a scenario that [varies](Scenario::vary) some parameters of a system. Its
    /// [seeds](Scenario::seeds) are the most runs of one design, 160 by default.
    pub fn new(catalogue: &'a Catalogue, scenario: &Scenario) -> Result<Self, InputError> {
        let design = Design::new(catalogue, scenario, 160)?;
        system(&design.first)?;
        if design.axes.is_empty() {
            return Err(InputError::new(
                "name the designs to choose from, as in --vary pumps=2..8",
            ));
        } else if design.settings > MAX_DESIGNS {
            let why =
                format!("{} designs are more than the limit of {MAX_DESIGNS}", design.settings);
            return Err(InputError::new(why));
        }
        let (survive, kinds, availability, flags, out, force, progress) = Default::default();
        Ok(Self {
            design,
            survive,
            kinds,
            availability,
            flags,
            executor: Box::new(Threads(0)),
            out,
            force,
            progress,
        })
    }

    /// Asks that the goal be met again after any so many losses at once.
    pub fn survive(mut self, losses: impl Display) -> Result<Self, InputError> {
        let given = Given::new("--survive", losses);
        self.survive = Some(given.number(0..=1000)?);
        self.flags.extend(["--survive".into(), given.text]);
        Ok(self)
    }

    /// Confines those losses to some kinds of component.
    pub fn kinds(mut self, kinds: Vec<String>) -> Self {
        self.flags.extend(kinds.iter().flat_map(|kind| ["--kinds".into(), kind.clone()]));
        Self { kinds, ..self }
    }

    /// Asks for an availability, like `0.999` or `99.9%`.
    pub fn availability(mut self, share: impl Display) -> Result<Self, InputError> {
        let given = Given::new("--availability", share);
        self.availability = Some(given.share()?);
        self.flags.extend(["--availability".into(), given.text]);
        Ok(self)
    }

    /// Sets how many runs go on at a time, which is one for each core otherwise.
    pub fn threads(self, threads: usize) -> Self {
        self.executor(Threads(threads))
    }

    /// Gives the runs to others, such as a cluster's workers.
    pub fn executor(self, executor: impl Executor + 'static) -> Self {
        Self { executor: Box::new(executor), ..self }
    }

    /// Writes `design.json` into a folder. With `force`, an earlier result is overwritten.
    pub fn out(self, folder: impl Into<PathBuf>, force: bool) -> Self {
        Self { out: Some(folder.into()), force, ..self }
    }

    /// Lets another thread watch and interrupt it.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// A design, of which nothing is known but its cost.
    fn candidate(&self, setting: usize) -> Result<(Candidate, Run), InputError> {
        let keys = self.design.axes.iter().map(|axis| axis.key.clone());
        let values = keys.zip(self.design.values(setting).into_iter().cloned()).collect();
        let (cost, reason, seeds, availability, bounds) = Default::default();
        let it = Candidate {
            values,
            cost,
            standing: Standing::Undecided,
            reason,
            seeds,
            availability,
            bounds,
        };
        let run = self
            .design
            .run(setting)
            .map_err(|error| InputError::new(format!("with {}: {error}", it.setting())))?;
        Ok((Candidate { cost: system(&run)?.cost(), ..it }, run))
    }

    /// The numbers of runs after which a design is judged.
    fn looks(&self) -> Vec<usize> {
        let most = self.design.seeds;
        std::iter::successors(Some(FIRST_SEEDS.min(most)), |it| {
            (*it < most).then(|| most.min(4 * it))
        })
        .collect()
    }

    fn judge(&self, setting: usize, looks: &[usize]) -> Result<Candidate> {
        let (mut it, run) = self.candidate(setting)?;
        if let Some(case) = system(&run)?
            .weakness(self.survive.unwrap_or(0), &self.kinds)
            .with_context(|| format!("with {}", it.setting()))?
        {
            let losses = Vec::from_iter(case.losses.iter().map(ToString::to_string)).join(" + ");
            (it.standing, it.reason) = match case.fate {
                Fate::Defeated { lack, .. } if losses.is_empty() => {
                    (Standing::FallsShort, Some(lack.to_string()))
                }
                Fate::Defeated { .. } => {
                    (Standing::FallsShort, Some(format!("is defeated by {losses}")))
                }
                _ => (Standing::Undecided, Some("the search ran out; raise `budget`".into())),
            };
        } else if let Some(wanted) = self.availability {
            self.simulate(&mut it, run, wanted, looks)?;
        } else {
            it.standing = Standing::Enough;
        }
        Ok(it)
    }

    /// The bounds are Student's, with the error rate divided among all looks at all designs. Outages are
    /// rare and some are long, so the lower one also allows for as many of the longest repair as the runs
    /// could have missed by luck.
    fn simulate(&self, it: &mut Candidate, run: Run, wanted: f64, looks: &[usize]) -> Result {
        let alpha = ALPHA / (2 * self.design.settings * self.looks().len()) as f64;
        let (seconds, repair) =
            ((run.until - run.warm_up).as_f64(), system(&run)?.longest_repair());
        let (run, mut shares) = (Arc::new(Ok(run)), Vec::new());
        for &seeds in if repair.is_some() { looks } else { &[1] } {
            let task = |number| Task {
                number,
                seed: self.design.first.seed.wrapping_add(number as u64),
                run: run.clone(),
                extras: Extras::default(),
            };
            let mut tasks = (shares.len()..seeds).map(task);
            shares.resize(seeds, None);
            self.executor.work(&mut tasks, &self.progress, &mut |outcome| {
                if let Some(error) = &outcome.error {
                    bail!("with {} and run {}: {error}", it.setting(), outcome.run);
                }
                let share =
                    outcome.metrics.iter().find(|it| it.0 == "availability").and_then(|it| it.1);
                shares[outcome.run] = Some(share.context("the warm-up lasts as long as the run")?);
                Ok(())
            })?;
            let estimate = Moments::of(shares.iter().copied()).estimate();
            let Some(mean) = estimate.mean.filter(|_| estimate.n == seeds) else { break };
            let missed = |repair: f64| -alpha.ln() * (repair / seconds).min(1.0) / seeds as f64;
            let [low, high] = repair.map_or([mean; 2], |repair| {
                let [low, high] = estimate.one_sided_bounds(alpha).unwrap_or([0.0, 1.0]);
                [(low - missed(repair)).max(0.0), high.min(1.0)]
            });
            (it.seeds, it.availability, it.bounds) = (seeds, Some(mean), Some([low, high]));
            if low >= wanted || high < wanted {
                it.standing = if low >= wanted { Standing::Enough } else { Standing::FallsShort };
                break;
            }
        }
        Ok(())
    }

    /// More of one thing can only make a design cheaper if there is another to save on.
    fn at_range_end(&self, best: &Candidate) -> Vec<String> {
        let axes = &self.design.axes;
        let ends = axes.iter().filter(|axis| {
            let Some(value) = best.values[&axis.key].as_f64() else { return false };
            let others = || axis.values.iter().filter_map(|it| it.as_f64());
            (value > 0.0 && others().all(|it| it >= value))
                || (axes.len() > 1 && others().all(|it| it <= value))
        });
        ends.map(|axis| axis.key.clone()).collect()
    }

    fn search(&self) -> Result<Designs> {
        let (count, looks) = (self.design.settings, self.looks());
        let costs = (0..count).map(|setting| Ok((self.candidate(setting)?.0.cost, setting)));
        let mut order = costs.collect::<Result<Vec<_>>>()?;
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut tried, mut best) = (Vec::new(), None::<Candidate>);
        while let Some((cost, setting)) =
            order.get(tried.len()).filter(|_| !self.progress.is_interrupted())
            && best.as_ref().is_none_or(|best| self.availability.is_some() && *cost == best.cost)
        {
            let it = tried.push_mut(self.judge(*setting, &looks)?);
            if it.standing == Standing::Enough
                && best.as_ref().is_none_or(|best| it.availability > best.availability)
            {
                best = Some(it.clone());
            }
            self.progress.set_share(tried.len() as f64 / count as f64);
        }
        let has_more = |setting: usize, best: &Candidate| {
            self.design
                .values(setting)
                .into_iter()
                .zip(best.values.values())
                .all(|(it, least)| it.as_f64() >= least.as_f64())
        };
        let dearer = order[tried.len()..]
            .iter()
            .filter(|it| best.as_ref().is_some_and(|best| has_more(it.1, best)));
        let dearer = Vec::from_iter(dearer);
        for (_, setting) in dearer.iter().step_by(dearer.len().div_ceil(DEARER).max(1)) {
            if self.availability.is_some() && !self.progress.is_interrupted() {
                tried.push(self.judge(*setting, &looks[..1])?);
            }
        }
        let is_ruled_out = |best: &Candidate| {
            tried.iter().all(|it| it.cost >= best.cost || it.standing == Standing::FallsShort)
        };
        let (is_optimum, interrupted) =
            (best.as_ref().is_some_and(is_ruled_out), self.progress.is_interrupted());
        let (survive, availability, verdict) = (self.survive, self.availability, String::new());
        let found = Designs {
            survive,
            kinds: self.kinds.clone(),
            availability,
            designs: count,
            at_range_end: best.as_ref().map(|it| self.at_range_end(it)).unwrap_or_default(),
            best,
            is_optimum,
            tried,
            verdict,
            interrupted,
        };
        Ok(Designs { verdict: verdict::verdict(&found), ..found })
    }

    /// Runs it, and blocks until it ends. It fails if any run does.
    pub fn execute(&self) -> Result<Designs> {
        if self.survive.is_none() && self.availability.is_none() {
            bail!(InputError::new(
                "say what a design must do: --survive K, --availability SHARE, or both"
            ));
        }
        let results = self.out.as_deref().map(store::result_paths).unwrap_or_default();
        let _lock = self.out.as_deref().map(Lock::take).transpose()?;
        store::reserve(&results, self.force)?;
        let found = self.search()?;
        if let Some(path) = self.out.as_ref().map(|it| it.join("design.json")) {
            let flags = Vec::from_iter(self.flags.iter().map(|it| &**it));
            let command = self.design.scenario.command("sos design", &flags);
            let (mut record, mut recipe) = (json!(found), self.design.first.recipe());
            record["glossary"] = json!(self.design.first.glossary());
            (record["format"], record["command"]) = (json!(format::DESIGN), json!(command));
            recipe.params.retain(|key, _| self.design.axes.iter().all(|axis| axis.key != *key));
            recipe.add_to(&mut record);
            store::write_json(&path, &record)?;
            store::remove(results.into_iter().filter(|other| *other != path))?;
        }
        Ok(found)
    }
}
