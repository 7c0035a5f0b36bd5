//! What a comparison found, in words.

use super::{Comparison, Finding, findings::is_significant, variants::ENTRIES_REVERSED};
use crate::Estimate;
use crate::statistics::p_text;
use rolecall_input::short;

/// With fewer seeds, no permutation test can reach 5%.
const FEW_SEEDS: usize = 6;

/// Such as `a, b or c`.
fn listed(items: impl IntoIterator<Item = String>, word: &str) -> String {
    match &Vec::from_iter(items)[..] {
        [others @ .., last] if !others.is_empty() => format!("{} {word} {last}", others.join(", ")),
        items => items.concat(),
    }
}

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
        let found = Vec::from_iter(parts.into_iter().flatten()).join("; and ");
        let lead = match findings.iter().any(Finding::differs) {
            true if found.is_empty() => format!("{} depends on the schedule.", base.metric),
            true => format!("{} depends on the schedule: {found}.", base.metric),
            false => self.no_difference(base, others),
        };
        format!("In {}, {lead}{}", self.model, self.missing(findings).unwrap_or_default())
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
             Holm-adjusted for the tests in which any seed differs ({tests}). Intervals are 95%, each by itself."
        )
    }
}
