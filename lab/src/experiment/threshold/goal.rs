//! What a run must achieve: a bound on a metric at the end, or on how fast the metric has grown.

use crate::{Outcome, Run, experiment::design::Design, model::condition::Relation};
use rolecall_input::{Given, Result};
use rolecall_kernel::Time;
use std::fmt;

pub(super) struct Goal {
    metric: String,
    /// The span in which growth is counted, also as it was written.
    per: Option<(Time, String)>,
    relation: Relation,
    bound: f64,
    warm_up: Option<(Time, String)>,
}

impl Goal {
    /// The metric, any span of its growth, the relation and the bound.
    pub fn parts(text: &str) -> Result<(Given, Option<Given>, Relation, Given)> {
        let given = Given::new("--goal", text);
        let (left, relation, bound) = Relation::split(&given)
            .ok_or_else(|| given.must_be("like \"wolves > 0\" or \"delivered per 1h >= 120\""))?;
        let parts = left
            .text
            .split_once(" per ")
            .map(|(metric, per)| (given.with(metric.trim()), Some(given.with(per.trim()))));
        let (metric, per) = parts.unwrap_or((left, None));
        Ok((metric, per, relation, bound))
    }

    pub fn read(text: &str, design: &Design) -> Result<Self> {
        let (given, (metric, per, relation, bound)) =
            (Given::new("--goal", text), Self::parts(text)?);
        let span = |text: &str| {
            let read = |text: &str| given.with(text).period(design.first.model.declarations.unit);
            let span = if text == "step" {
                read("1")
            } else {
                read(text).or_else(|it| read(&format!("1{text}")).or(Err(it)))
            };
            Ok((span?, text.into()))
        };
        let run = &design.first;
        let warm_up = design.scenario.warm_up.clone();
        let warm_up = warm_up.unwrap_or_else(|| Given::new("the model's warm-up", run.warm_up));
        let is_warmed = run.warm_up > Time::ZERO;
        if is_warmed
            && per.is_none()
            && !run.model.declarations.has_statistics()
            && !run.course.has_summaries()
        {
            return Err(
                warm_up.error("applies to a goal's growth, such as \"delivered per 1h >= 120\"")
            );
        } else if is_warmed && run.warm_up >= run.until {
            return Err(warm_up.must_be(format!("before the end of the run, at {}", run.until)));
        }
        Ok(Self {
            metric: design.metrics[metric.one_of("metric", &design.metrics)?].clone(),
            per: per.map(|it| span(&it.text)).transpose()?,
            relation,
            bound: bound.number(-1e15..=1e15)?,
            warm_up: is_warmed.then_some((run.warm_up, warm_up.text)),
        })
    }

    pub fn needs_series(&self) -> bool {
        self.per.is_some()
    }

    /// Makes the run take a sample where the growth begins to count.
    pub fn prepare(&self, mut run: Run) -> Run {
        run.every = self.warm_up.as_ref().map_or(run.until.max(Time::TICK), |it| it.0);
        run
    }

    fn value(&self, outcome: &Outcome) -> Option<f64> {
        let at = outcome.metrics.iter().position(|(name, _)| *name == self.metric)?;
        let (Some((per, _)), last) = (&self.per, outcome.metrics[at].1?) else {
            return outcome.metrics[at].1;
        };
        let sample = usize::from(self.warm_up.is_some());
        let first = outcome.sample(sample, at)?;
        Some(
            (last - first) * per.as_f64()
                / (*outcome.times.last()? - outcome.times[sample]).as_f64(),
        )
    }

    pub fn is_met(&self, outcome: &Outcome) -> bool {
        self.value(outcome).is_some_and(|value| self.relation.holds(value, self.bound))
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.metric)?;
        self.per.iter().try_for_each(|(_, per)| write!(f, " per {per}"))?;
        write!(f, " {} {}", self.relation.0, self.bound)?;
        self.warm_up.iter().try_for_each(|(_, time)| write!(f, " after {time}"))
    }
}
