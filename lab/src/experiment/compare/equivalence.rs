//! Whether policies give the same result within a margin.

use super::{Comparison, Finding, findings::is_significant};
use rolecall_input::{Given, Result, short};
use std::fmt;

/// With fewer seeds, no permutation test can reach 5%.
pub(super) const FEW_SEEDS: usize = 6;
pub(super) const MAX_SEEDS: usize = 100_000;
/// The normal quantiles of 97.5% and of 90%, for a test at that level with that power.
const QUANTILES: f64 = 1.96 + 1.282;

#[derive(Clone, Copy, Debug)]
pub(super) enum Margin {
    Absolute(f64),
    /// Of the baseline's mean.
    Percent(f64),
}

impl Margin {
    pub fn read(given: &Given) -> Result<Self> {
        let (number, kind): (_, fn(f64) -> Self) = match given.text.strip_suffix('%') {
            Some(number) => (number.trim(), Self::Percent),
            None => (&*given.text, Self::Absolute),
        };
        let number = given.with(number).number(0.0..=1e300).ok().filter(|it| *it > 0.0);
        number.map(kind).ok_or_else(|| given.must_be("above 0, like 2.5 or 5%"))
    }

    fn size(self, base: &Finding) -> f64 {
        match self {
            Self::Absolute(size) => size,
            Self::Percent(share) => base.value.mean.unwrap_or(0.0).abs() * share / 100.0,
        }
    }

    pub fn describe(self, base: &Finding) -> String {
        match self {
            Self::Absolute(_) => self.to_string(),
            Self::Percent(_) => format!("{self} ({})", short(self.size(base))),
        }
    }
}

impl fmt::Display for Margin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Absolute(size) => write!(f, "{size}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

/// How a metric's end under some policies stands to that under the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Equivalence {
    /// Under one of them it differs beyond chance, and on average by more than the margin.
    Differs,
    /// Under each it is shown to be within the margin.
    Same,
    /// With about how many seeds in all would settle it, unless that is too many.
    Undecided(Option<usize>),
}

fn judge(finding: &Finding, margin: f64, seeds: usize) -> Equivalence {
    let numbers = finding.difference.and_then(|it| {
        Some((it.n, it.mean?.abs(), it.sd?, it.one_sided_bounds(crate::statistics::ALPHA)?))
    });
    let Some((pairs, size, sd, [low, high])) =
        numbers.filter(|_| !is_significant(finding.missing_p))
    else {
        return if is_significant(finding.missing_p) {
            Equivalence::Differs
        } else {
            Equivalence::Undecided(None)
        };
    };
    if is_significant(finding.p) && size > margin {
        return Equivalence::Differs;
    } else if pairs >= FEW_SEEDS && -margin <= low && high <= margin {
        return Equivalence::Same;
    }
    let gap = if size > margin { size } else { margin - size };
    let needed = if sd == 0.0 { 0.0 } else { (QUANTILES * sd / gap).powi(2) + 2.0 };
    let needed = (needed.max(2.0 * FEW_SEEDS as f64) * seeds as f64 / pairs as f64)
        .max(1.25 * seeds as f64)
        .ceil();
    Equivalence::Undecided((needed <= MAX_SEEDS as f64).then_some(needed as usize))
}

impl Comparison {
    /// The verdict on one metric's findings, if the comparison has a [margin](crate::Compare::within).
    pub fn equivalence(&self, findings: &[Finding]) -> Option<Equivalence> {
        let (base, others) = findings.split_first()?;
        let margin = self.within?.size(base);
        let weight = |it: &Equivalence| match it {
            Equivalence::Same => (0, 0),
            Equivalence::Undecided(seeds) => (1, seeds.unwrap_or(usize::MAX)),
            Equivalence::Differs => (2, 0),
        };
        others.iter().map(|it| judge(it, margin, self.seeds.len())).max_by_key(weight)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Estimate, statistics::Moments};
    use rolecall_kernel::Rng;

    fn verdict(rng: &mut Rng, truth: f64, seeds: usize) -> Equivalence {
        let moments = Moments::of((0..seeds).map(|_| Some(rng.normal(truth, 2.0))));
        let (metric, policy, missing_p, course_p, course_span) = Default::default();
        let (value, difference, p) =
            (Estimate::of([]), Some(moments.estimate()), moments.p_value());
        judge(
            &Finding { metric, policy, value, difference, p, missing_p, course_p, course_span },
            1.0,
            seeds,
        )
    }

    #[test]
    fn a_difference_as_large_as_the_margin_passes_for_the_same_once_in_twenty() {
        let rng = &mut Rng::new(1);
        let same = (0..2000).filter(|_| verdict(rng, 1.0, 100) == Equivalence::Same).count();
        assert!((70..130).contains(&same), "{same}");
    }

    #[test]
    fn the_seeds_that_it_names_mostly_settle_it() {
        let (rng, mut settled, mut tried) = (&mut Rng::new(1), 0, 0);
        for truth in [0.0, 1.5].repeat(300) {
            if let Equivalence::Undecided(Some(seeds @ ..2000)) = verdict(rng, truth, 10) {
                settled +=
                    usize::from(!matches!(verdict(rng, truth, seeds), Equivalence::Undecided(_)));
                tried += 1;
            }
        }
        assert!(tried > 300 && settled * 4 > tried * 3, "{settled} of {tried}");
    }
}
