//! What a comparison found, in numbers.

use super::permutation::{Differences, permutation_test};
use super::{
    equivalence::{Equivalence, Margin},
    pairs::Pairs,
};
use crate::statistics::{ALPHA, holm, p_text};
use crate::{Estimate, Outcome, Run, values::number};
use rolecall_kernel::Time;
use serde_json::{Map, Value, json};

/// One metric under one policy. Each p-value has Holm's adjustment for all the comparison's tests.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The metric.
    pub metric: String,
    /// The policy, as it was written.
    pub policy: String,
    /// The metric at the end, over the seeds that give it a value.
    pub value: Estimate,
    /// Its difference from the first policy's, over the seeds at which both have a value. The first
    /// policy has none.
    pub difference: Option<Estimate>,
    /// The p-value of that difference, if there are two such seeds.
    pub p: Option<f64>,
    /// The p-value of its having no value at the end more or less often than under the first policy.
    pub missing_p: Option<f64>,
    /// The p-value of its whole course against that under the first policy. A summary has none.
    pub course_p: Option<f64>,
    /// The first and the last time at which the courses are shown to differ, if they are.
    pub course_span: Option<[Time; 2]>,
}

pub(super) fn is_significant(p: Option<f64>) -> bool {
    p.is_some_and(|p| p < ALPHA)
}

impl Finding {
    /// Whether its end or its course differs beyond chance, at 5% for the comparison as a whole.
    pub fn differs(&self) -> bool {
        [self.p, self.missing_p, self.course_p].into_iter().any(is_significant)
    }

    /// The p-value of the difference at the end, as it stands in a table.
    #[doc(hidden)]
    pub fn p_text(&self) -> Option<String> {
        self.p.map(p_text)
    }

    fn difference_json(&self, seeds: usize) -> Option<Value> {
        let (mut json, span) = (json!(self.difference?), self.course_span);
        let [from, to] = [0, 1].map(|end| span.map(|span| number(span[end].as_f64())));
        let is_missed = is_significant(self.missing_p);
        (json["p"], json["differs"]) = (json!(self.p), json!(is_significant(self.p) || is_missed));
        json["missing"] =
            json!({"seeds": seeds - self.value.n, "p": self.missing_p, "differs": is_missed});
        json["course"] =
            json!({"differs": span.is_some(), "from": from, "to": to, "p": self.course_p});
        Some(json)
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
    /// The time at which the runs end.
    pub time: Time,
    /// The period at which their courses were sampled.
    pub every: Time,
    /// Whether it was interrupted, and so has fewer seeds than were asked for.
    pub interrupted: bool,
    /// Whether the same seeds give the same findings.
    pub repeatable: bool,
    /// Each policy with its schedule, an entry to a line.
    pub schedules: Vec<(String, Vec<String>)>,
    /// For each metric, one for each policy.
    pub findings: Vec<Finding>,
    /// How many tests the p-values are adjusted for.
    pub(super) tests: usize,
    pub(super) within: Option<Margin>,
}

/// The tests of one finding: of its end, of its missing values, and of its course. Each has a p-value
/// for each of its columns, and there is no test where no seed differs.
fn test(Pairs { values, presence }: &Pairs, has_course: bool) -> [Option<Vec<f64>>; 3] {
    let end = |all: &[Differences]| permutation_test(&all[all.len().saturating_sub(1)..]);
    let ever_differs = presence.iter().flatten().any(|it| *it != Some(0.0));
    let course = match ever_differs {
        _ if !has_course => None,
        true => permutation_test(&[&values[..], presence].concat()),
        false => permutation_test(values),
    };
    [end(values), end(presence), course]
}

/// The findings, with the number of tests. Each metric has its number, and whether it has a course.
/// `trials` has each policy's runs, in the order of their seeds.
fn find(
    metrics: &[(usize, &str, bool)],
    policies: &[&str],
    trials: &[Vec<&Outcome>],
) -> (Vec<Finding>, usize) {
    let (mut findings, mut tests) = (Vec::new(), Vec::new());
    for &(at, metric, has_course) in metrics {
        for (number, (policy, runs)) in policies.iter().zip(trials).enumerate() {
            let pairs = (number > 0).then(|| Pairs::new(runs, &trials[0], at));
            let end = |it: &Pairs| Estimate::of(it.values.last().into_iter().flatten().copied());
            tests.extend(pairs.as_ref().map(|it| test(it, has_course)).unwrap_or_default());
            findings.push(Finding {
                metric: metric.to_string(),
                policy: policy.to_string(),
                value: Estimate::of(runs.iter().map(|it| it.metrics[at].1)),
                difference: pairs.as_ref().map(end),
                p: None,
                missing_p: None,
                course_p: pairs.as_ref().filter(|_| has_course).map(|_| 1.0),
                course_span: None,
            });
        }
    }
    let least = |test: &Option<Vec<f64>>| test.iter().flatten().copied().reduce(f64::min);
    let raw = Vec::from_iter(tests.iter().map(least));
    let adjusted = holm(&raw);
    for (number, it) in findings.iter_mut().enumerate() {
        let Some(difference) = it.difference else { continue };
        let [end, missing, course] = [0, 1, 2].map(|test| 3 * number + test);
        let p = |test: usize| Some(adjusted[test].unwrap_or(1.0));
        it.p = p(end).filter(|_| difference.n > 1);
        (it.missing_p, it.course_p) = (p(missing), it.course_p.and(p(course)));
        if is_significant(it.course_p) {
            // Each time must pass at the level that Holm's method set for the course.
            let rivals = raw.iter().filter(|it| **it >= raw[course]).count() as f64;
            let times = tests[course].iter().flatten().zip(trials[0][0].times.iter().cycle());
            let times = times.filter(|(p, _)| **p * rivals < ALPHA).map(|(_, time)| *time);
            it.course_span = times.clone().min().zip(times.max()).map(Into::into);
        }
    }
    (findings, raw.iter().flatten().count())
}

impl Comparison {
    pub(super) fn new(
        runs: &[(String, Run)],
        trials: &[Vec<&Outcome>],
        seeds: Vec<u64>,
        interrupted: bool,
        within: Option<Margin>,
    ) -> Self {
        let (first, policies) = (&runs[0].1, Vec::from_iter(runs.iter().map(|it| &*it.0)));
        let metrics = first
            .main_metrics()
            .into_iter()
            .map(|(at, name)| (at, name, !first.course.is_summary(at)));
        let (findings, tests) = find(&Vec::from_iter(metrics), &policies, trials);
        Self {
            model: first.model.name.clone(),
            seeds,
            time: first.until,
            every: first.every,
            interrupted,
            repeatable: runs.iter().all(|(_, run)| run.is_repeatable()),
            schedules: runs.iter().map(|it| (it.0.clone(), it.1.timetable.describe())).collect(),
            findings,
            tests,
            within,
        }
    }

    /// The findings of each metric, the baseline first.
    #[doc(hidden)]
    pub fn by_metric(&self) -> impl Iterator<Item = &[Finding]> {
        self.findings.chunk_by(|a, b| a.metric == b.metric)
    }

    /// As `compare --json` prints it.
    pub fn to_json(&self) -> Value {
        let (mut activators, mut differences, mut verdicts) = (json!({}), json!({}), Map::new());
        for finding in &self.findings {
            activators[&finding.policy][&finding.metric] = json!(finding.value);
            if let Some(difference) = finding.difference_json(self.seeds.len()) {
                differences[&finding.policy][&finding.metric] = difference;
            }
        }
        for findings in self.by_metric() {
            let depends = findings.iter().any(Finding::differs);
            let mut verdict =
                json!({"depends_on_schedule": depends, "text": self.verdict(findings)});
            match self.equivalence(findings) {
                Some(Equivalence::Differs) => verdict["verdict"] = "differs".into(),
                Some(Equivalence::Same) => verdict["verdict"] = "same".into(),
                Some(Equivalence::Undecided(seeds)) => {
                    (verdict["verdict"], verdict["seeds_needed"]) =
                        ("undecided".into(), seeds.into())
                }
                None => {}
            }
            verdicts.insert(findings[0].metric.clone(), verdict);
        }
        let schedules = self.schedules.iter().map(|(name, lines)| (name.clone(), json!(lines)));
        json!({
            "model": self.model,
            "status": if self.interrupted { "interrupted" } else { "ok" },
            "seeds": self.seeds,
            "time": number(self.time.as_f64()),
            "every": number(self.every.as_f64()),
            "repeatable": self.repeatable,
            "baseline": self.schedules[0].0,
            "schedules": Map::from_iter(schedules),
            "activators": activators,
            "differences": differences,
            "verdicts": verdicts,
            "summary": self.summary(),
            "method": self.method(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rolecall_kernel::Rng;

    type Next = fn(&mut Rng, f64) -> Option<f64>;

    /// Ways in which a metric follows from its last value.
    const KINDS: [(&str, Next); 6] = [
        ("noise", |rng, _| Some(rng.normal(0.0, 1.0))),
        ("coin", |rng, _| Some(rng.below(2) as f64)),
        ("skewed", |rng, _| Some(rng.normal(0.0, 2.0).exp())),
        ("walk", |rng, last| Some(last + rng.normal(0.0, 1.0))),
        ("rare", |rng, last| Some(last + f64::from(u8::from(rng.chance(0.02))))),
        ("patchy", |rng, _| rng.chance(0.6).then(|| rng.unit())),
    ];

    fn run(rng: &mut Rng, kinds: &[(&str, Next)]) -> Outcome {
        let (mut it, mut last) = (Outcome::default(), vec![None; kinds.len()]);
        for time in 0..20 {
            let next = kinds.iter().zip(&last).map(|(it, last)| it.1(rng, last.unwrap_or(0.0)));
            last = next.collect();
            it.times.push(Time::units(time));
            it.values.extend(&last);
        }
        Outcome { metrics: last.into_iter().map(|it| (String::new(), it)).collect(), ..it }
    }

    #[test]
    fn policies_that_are_alike_raise_an_alarm_at_most_about_once_in_twenty_whatever_the_metric() {
        let rng = &mut Rng::new(1);
        for kinds in KINDS.chunks(1).chain([&KINDS[..]]) {
            for seeds in [3, 5, 7, 10] {
                let names =
                    Vec::from_iter(kinds.iter().enumerate().map(|(at, it)| (at, it.0, true)));
                let mut alarm = || {
                    let runs =
                        [(); 2].map(|()| Vec::from_iter((0..seeds).map(|_| run(rng, kinds))));
                    let trials = runs.each_ref().map(Vec::from_iter);
                    find(&names, &["a", "b"], &trials).0.iter().any(Finding::differs)
                };
                // At a true rate of 5%, more than 32 of 400 has a chance of 0.4%.
                let alarms = (0..400).filter(|_| alarm()).count();
                println!("{names:?} at {seeds} seeds: {alarms} of 400");
                assert!(alarms <= 32, "{names:?} at {seeds} seeds: {alarms}");
            }
        }
    }
}
