//! What a comparison found, in words.

use super::{Comparison, Equivalence, Finding, equivalence::FEW_SEEDS, findings::is_significant};
use crate::{
    Estimate,
    experiment::variants::ENTRIES_REVERSED,
    statistics::{listed, p_text},
};
use rolecall_input::short;

const MAX_NAMED: usize = 6;

/// Such as `p = 0.031` or `p < 0.001`.
fn quoted(p: Option<f64>) -> String {
    let text = p.map(p_text).unwrap_or_default();
    format!("p {}{text}", if text.starts_with('<') { "" } else { "= " })
}

impl Comparison {
    /// A few sentences about one metric's findings, fit to quote.
    pub fn verdict(&self, findings: &[Finding]) -> String {
        let [base, others @ ..] = findings else { return String::new() };
        let parts = [self.at_the_end(base, others), self.on_the_way(base, others)];
        let is_course_alone = parts[0].is_none() && self.missing(findings).is_none();
        let mut found = Vec::from_iter(parts.into_iter().flatten()).join("; and ");
        if is_course_alone && !found.is_empty() {
            found += &format!(". No difference was found at the end, at time {}", self.time);
        }
        let lead = match findings.iter().any(Finding::differs) {
            _ if let Some(text) = self.unless_it_differs(findings) => text,
            true if found.is_empty() => format!("{} depends on the schedule.", base.metric),
            true => format!("{} depends on the schedule: {found}.", base.metric),
            false => self.no_difference(base, others),
        };
        format!("In {}, {lead}{}", self.model, self.missing(findings).unwrap_or_default())
    }

    /// What the test of equivalence says, if it has not found a difference.
    fn unless_it_differs(&self, findings: &[Finding]) -> Option<String> {
        let ((base, others), margin) =
            (findings.split_first()?, self.within?.describe(&findings[0]));
        let (metric, policies) =
            (&base.metric, listed(findings.iter().map(|it| it.policy.clone()), "and"));
        let size = |it: &&Finding| {
            it.difference
                .and_then(|it| it.one_sided_bounds(crate::statistics::ALPHA))
                .map(|it| it[1].max(-it[0]))
        };
        let widest = others
            .iter()
            .max_by(|a, b| size(a).unwrap_or(0.0).total_cmp(&size(b).unwrap_or(0.0)))?;
        let bounds = widest
            .difference
            .and_then(|it| it.one_sided_bounds(crate::statistics::ALPHA))
            .map(|it| it.map(short));
        let bounds = bounds.map(|[low, high]| {
            format!(" Under {} the difference is from {low} to {high} (90% CI).", widest.policy)
        });
        let lead = match self.equivalence(findings)? {
            Equivalence::Differs => return None,
            Equivalence::Same => format!(
                "{metric} is the same within {margin} under {policies}, at time {}.",
                self.time
            ),
            Equivalence::Undecided(seeds) => {
                let remedy = seeds.map_or("more seeds are unlikely to settle it".into(), |it| {
                    format!("about {it} seeds would settle it")
                });
                format!(
                    "it is undecided at {} seeds whether {metric} is the same within {margin} under {policies}; {remedy}.",
                    self.seeds.len()
                )
            }
        };
        let course = self.on_the_way(base, others).map(|it| format!(" On the way, {it}."));
        Some([Some(lead), bounds, course].into_iter().flatten().collect())
    }

    /// One sentence about all the metrics.
    pub fn summary(&self) -> String {
        let kind = |findings: &[Finding]| match self.equivalence(findings) {
            Some(Equivalence::Same) => 1,
            Some(Equivalence::Undecided(_)) => 2,
            None if !findings.iter().any(Finding::differs) => 3,
            _ => 0,
        };
        let margin = self.within.map(|it| it.to_string()).unwrap_or_default();
        let clause = |wanted: usize| {
            let mut names = Vec::from_iter(
                self.by_metric().filter(|it| kind(it) == wanted).map(|it| it[0].metric.clone()),
            );
            let (count, is) = (names.len(), if names.len() == 1 { "is" } else { "are" });
            if count > MAX_NAMED {
                names.splice(MAX_NAMED - 1.., [format!("{} more", count + 1 - MAX_NAMED)]);
            }
            let names = listed(names, if wanted == 3 { "or" } else { "and" });
            (count > 0).then(|| match wanted {
                0 => format!("{names} depend{} on the schedule", if count == 1 { "s" } else { "" }),
                1 => format!("{names} {is} the same within {margin}"),
                2 => format!("{names} {is} undecided"),
                _ => format!("no difference was found in {names}"),
            })
        };
        let clauses = Vec::from_iter((0..4).filter_map(clause)).join("; ");
        let clauses = if clauses.is_empty() { "there is no metric to compare" } else { &clauses };
        format!(
            "In {}, over {} seeds and {} schedules, {clauses}.",
            self.model,
            self.seeds.len(),
            self.schedules.len()
        )
    }

    fn at_the_end(&self, base: &Finding, others: &[Finding]) -> Option<String> {
        let (time, seeds) = (self.time, self.seeds.len());
        let differing = Vec::from_iter(others.iter().filter(|it| is_significant(it.p)));
        let is_whole = differing.iter().all(|it| it.difference.is_some_and(|it| it.n == seeds));
        let clause = |other: &&Finding| {
            let Estimate { n, mean: difference, low, high, .. } = other.difference?;
            let [mean, difference, low, high] =
                [other.value.mean?, difference?, low?, high?].map(short);
            let pairs = if is_whole { String::new() } else { format!(" over {n} paired seeds") };
            let (policy, p) = (&other.policy, quoted(other.p));
            Some(format!(
                "{mean} under {policy} (difference {difference}{pairs}, 95% CI {low} to {high}, {p})"
            ))
        };
        let clauses = listed(differing.iter().filter_map(clause), "and");
        let pairs = if is_whole { format!(" over {seeds} paired seeds,") } else { String::new() };
        let (mean, policy) = (short(base.value.mean?), &base.policy);
        (!clauses.is_empty()).then(|| {
            format!("at time {time},{pairs} its mean is {mean} under {policy}, but {clauses}")
        })
    }

    fn on_the_way(&self, base: &Finding, others: &[Finding]) -> Option<String> {
        let clause = |other: &Finding| {
            let when = match other.course_span? {
                [from, to] if from == to => format!("at time {from}"),
                [from, to] => format!("from time {from} to {to}"),
            };
            Some(format!("{} {when} ({})", other.policy, quoted(other.course_p)))
        };
        let clauses = listed(others.iter().filter_map(clause), "and");
        (!clauses.is_empty())
            .then(|| format!("its course under {} differs from that under {clauses}", base.policy))
    }

    fn no_difference(&self, base: &Finding, others: &[Finding]) -> String {
        let (metric, time, seeds) = (&base.metric, self.time, self.seeds.len());
        let pairs = others.iter().filter_map(|it| Some(it.difference?.n));
        let (least, most) = (pairs.clone().min().unwrap_or(0), pairs.max().unwrap_or(0));
        let policies = listed(others.iter().map(|it| it.policy.clone()), "or");
        let between = format!("between {} and {policies}", base.policy);
        let mut text = match (least, most) {
            (_, ..2) => format!(
                "{metric} could not be compared at time {time}, as too few seeds give it a value. \
                 Before then, no difference was found {between}."
            ),
            _ => {
                let count = match least {
                    _ if least == seeds => format!("{seeds} seeds"),
                    _ if least == most => format!("{least} paired seeds"),
                    _ => format!("{least} to {most} paired seeds"),
                };
                let doubt = match least {
                    ..FEW_SEEDS => "So few can hide even a large one.",
                    _ => "A small one may need more seeds to show.",
                };
                format!(
                    "no difference in {metric} was found at {count} {between}, \
                     at time {time} or on the way there. {doubt}"
                )
            }
        };
        let has_order = self.schedules[0].1.len() > 1;
        if has_order && self.schedules.iter().all(|(name, _)| name != ENTRIES_REVERSED) {
            text += " The schedule was not tried with its entries reversed.";
        }
        text
    }

    /// The real counts, if a seed has no value at the end.
    fn missing(&self, findings: &[Finding]) -> Option<String> {
        let (time, seeds) = (self.time, self.seeds.len());
        findings.iter().find(|it| it.value.n < seeds)?;
        let (base, others) = findings.split_first()?;
        let clause = |it: &Finding| match is_significant(it.missing_p) {
            true => format!(
                "{} under {} (a difference, {})",
                it.value.n,
                it.policy,
                quoted(it.missing_p)
            ),
            false => format!("{} under {}", it.value.n, it.policy),
        };
        let first = format!("{} of {seeds} seeds have a value under {}", base.value.n, base.policy);
        let clauses = listed([first].into_iter().chain(others.iter().map(clause)), "and");
        Some(format!(" At time {time}, {clauses}."))
    }

    /// How the numbers were arrived at, fit to quote.
    #[doc(hidden)]
    pub fn method(&self) -> String {
        let (every, tests) = (self.every, self.tests);
        format!(
            "Paired permutation tests against the first policy, of each metric's end, its missing values \
             and its course with a sample every {every}. The level is 5% for all together, with p-values \
             Holm-adjusted for the tests in which any seed differs ({tests}). Intervals are 95%, each by itself.{}",
            if self.within.is_some() {
                " Two policies are the same within the margin if the 90% interval of their difference at the end lies inside it, which is two one-sided t-tests at 5%, and if there are at least six seeds."
            } else {
                ""
            }
        )
    }
}
