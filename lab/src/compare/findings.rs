//! What a comparison found, in numbers and in words.

use crate::{
    Estimate, Outcome, Run,
    output::number,
    statistics::{ALPHA, holm},
};
use rolecall_input::short;
use rolecall_kernel::Time;
use serde_json::{Map, Value, json};

/// One metric under one policy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The metric.
    pub metric: String,
    /// The policy, as it was written.
    pub policy: String,
    /// The metric at the end, over the seeds.
    pub value: Estimate,
    /// Its difference from the first policy's, seed by seed. The first policy has none.
    pub difference: Option<Estimate>,
    /// The p-value of a paired t-test, with Holm's adjustment for all the comparison's tests.
    pub p: Option<f64>,
}

impl Finding {
    /// Whether the difference is beyond chance, at 5% for the comparison as a whole.
    pub fn differs(&self) -> bool {
        self.p.is_some_and(|p| p < ALPHA)
    }

    /// The p-value as it is quoted, such as `= 0.031` or `< 0.001`.
    #[doc(hidden)]
    pub fn p_text(&self) -> Option<String> {
        self.p.map(|p| if p < 0.001 { "< 0.001".into() } else { format!("= {p:.3}") })
    }
}

/// What came of a [`Compare`](crate::Compare).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The model's name.
    pub model: String,
    /// The seeds that every policy ran.
    pub seeds: Vec<u64>,
    /// The time at which the metrics were taken.
    pub time: Time,
    /// Whether it was interrupted, and so has fewer seeds than were asked for.
    pub interrupted: bool,
    /// Whether the same seeds give the same findings.
    pub repeatable: bool,
    /// For each metric, one for each policy.
    pub findings: Vec<Finding>,
}

impl Comparison {
    pub(super) fn new(
        runs: &[(String, Run)],
        trials: &[Vec<&Outcome>],
        seeds: Vec<u64>,
        interrupted: bool,
    ) -> Self {
        let (first, mut findings) = (&runs[0].1, Vec::new());
        for (at, metric) in first.metric_names().enumerate() {
            let values = |policy: usize| trials[policy].iter().map(move |it| it.metrics[at].1);
            for (number, (policy, _)) in runs.iter().enumerate() {
                let paired = values(number).zip(values(0)).map(|(ours, base)| Some(ours? - base?));
                let difference = (number > 0).then(|| Estimate::of(paired));
                let (value, p) =
                    (Estimate::of(values(number)), difference.and_then(|it| it.p_value()));
                findings.push(Finding {
                    metric: metric.into(),
                    policy: policy.clone(),
                    value,
                    difference,
                    p,
                });
            }
        }
        let adjusted = holm(&findings.iter().map(|finding| finding.p).collect::<Vec<_>>());
        findings.iter_mut().zip(adjusted).for_each(|(finding, p)| finding.p = p);
        Self {
            model: first.model.name.clone(),
            seeds,
            time: first.until,
            interrupted,
            repeatable: runs.iter().all(|(_, run)| run.is_repeatable()),
            findings,
        }
    }

    /// The findings of each metric, the baseline first.
    #[doc(hidden)]
    pub fn by_metric(&self) -> impl Iterator<Item = &[Finding]> {
        self.findings.chunk_by(|a, b| a.metric == b.metric)
    }

    /// A sentence about one metric's findings, fit to quote.
    pub fn verdict(&self, findings: &[Finding]) -> String {
        let [base, others @ ..] = findings else { return String::new() };
        let (model, metric, time, seeds) = (&self.model, &base.metric, self.time, self.seeds.len());
        let mean = |finding: &Finding| finding.value.mean.map_or("no value".into(), short);
        let differing = others.iter().filter(|other| other.differs()).filter_map(|other| {
            let Estimate { mean: difference, low, high, .. } = other.difference?;
            let [difference, low, high] = [difference?, low?, high?].map(short);
            let (mean, policy, p) = (mean(other), &other.policy, other.p_text()?);
            Some(format!(
                "{mean} under {policy} (difference {difference}, 95% CI {low} to {high}, p {p})"
            ))
        });
        let differing: Vec<_> = differing.collect();
        let tested: Vec<_> =
            others.iter().filter(|it| it.p.is_some()).map(|it| &*it.policy).collect();
        if !differing.is_empty() {
            format!(
                "In {model}, {metric} depends on the schedule: at time {time}, over {seeds} paired seeds, \
                 its mean is {} under {}, but {}.",
                mean(base),
                base.policy,
                differing.join(" and ")
            )
        } else if tested.is_empty() {
            format!("In {model}, {metric} could not be compared: too few seeds gave it a value.")
        } else if findings
            .iter()
            .all(|it| (it.value.mean, it.value.sd) == (base.value.mean, Some(0.0)))
        {
            format!(
                "In {model}, no difference in {metric} was found: it is {} in every run at time {time}. \
                 Only that time is compared, so try an earlier --until.",
                mean(base)
            )
        } else {
            format!(
                "In {model}, no difference in {metric} was found at {seeds} seeds between {} and {}, at time {time}. \
                 A small one may need more seeds to show, and the runs may differ at other times.",
                base.policy,
                tested.join(" or ")
            )
        }
    }

    /// How the numbers were arrived at, fit to quote.
    #[doc(hidden)]
    pub fn method(&self) -> String {
        let tests = self.findings.iter().filter(|finding| finding.p.is_some()).count();
        format!(
            "Paired t-tests against the first policy at the 5% level, with p-values Holm-adjusted for \
             {tests} comparison{}. Intervals are 95%, each by itself.",
            if tests == 1 { "" } else { "s" }
        )
    }

    /// As `compare --json` prints it.
    pub fn to_json(&self) -> Value {
        let (mut activators, mut differences, mut verdicts) = (json!({}), json!({}), Map::new());
        for finding in &self.findings {
            activators[&finding.policy][&finding.metric] = json!(finding.value);
            if let Some(estimate) = finding.difference {
                let difference = &mut differences[&finding.policy][&finding.metric];
                *difference = json!(estimate);
                (difference["p"], difference["differs"]) =
                    (json!(finding.p), json!(finding.differs()));
            }
        }
        for findings in self.by_metric() {
            let depends = findings.iter().any(Finding::differs);
            let verdict = json!({"depends_on_schedule": depends, "text": self.verdict(findings)});
            verdicts.insert(findings[0].metric.clone(), verdict);
        }
        json!({
            "model": self.model,
            "status": if self.interrupted { "interrupted" } else { "ok" },
            "seeds": self.seeds,
            "time": number(self.time.as_f64()),
            "repeatable": self.repeatable,
            "baseline": self.findings.first().map(|finding| &finding.policy),
            "activators": activators,
            "differences": differences,
            "verdicts": verdicts,
            "method": self.method(),
        })
    }
}
