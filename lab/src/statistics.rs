//! Means and shares with intervals, and paired tests.

use serde::Serialize;
use statrs::distribution::{Beta, ContinuousCDF, StudentsT};

/// The error rate of intervals, and of all the tests of one comparison together.
pub(crate) const ALPHA: f64 = 0.05;

/// A mean, with its 95% confidence interval by Student's t.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The number of values.
    pub n: usize,
    /// Their mean, if there are any.
    pub mean: Option<f64>,
    /// Their standard deviation, if there are two.
    pub sd: Option<f64>,
    /// The interval's lower end, likewise.
    pub low: Option<f64>,
    /// Its upper end.
    pub high: Option<f64>,
}

fn student(n: usize) -> Option<StudentsT> {
    StudentsT::new(0.0, 1.0, n as f64 - 1.0).ok()
}

/// The count, the mean and the summed squared deviations of values that are not kept, by Welford's method.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moments(usize, f64, f64);

impl Moments {
    pub fn of(values: impl IntoIterator<Item = Option<f64>>) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|value| moments.add(value));
        moments
    }

    pub fn add(&mut self, value: Option<f64>) {
        let (Some(value), Self(n, mean, squares)) = (value, self) else { return };
        let step = value - *mean;
        *n += 1;
        *mean += step / *n as f64;
        *squares += step * (value - *mean);
    }

    pub fn mean(self) -> Option<f64> {
        (self.0 > 0 && self.1.is_finite()).then_some(self.1)
    }

    fn sd(self) -> Option<f64> {
        Some((self.2 / (self.0 as f64 - 1.0)).sqrt()).filter(|sd| self.0 > 1 && sd.is_finite())
    }

    /// The two-sided p-value of Student's t, against a true mean of zero.
    pub fn p_value(self) -> Option<f64> {
        let (n, mean, sd) = (self.0, self.mean()?.abs(), self.sd()?);
        Some(match (mean == 0.0, sd <= 1e-9 * mean) {
            (true, _) => 1.0,
            // With no spread but rounding there is no t. Two results that are alike in distribution
            // differ by one given amount with a chance of at most 1/4 for each seed, and of either sign.
            (false, true) => 2.0 * 0.25f64.powi(n.min(500) as i32),
            (false, false) => 2.0 * student(n)?.sf(mean / sd * (n as f64).sqrt()),
        })
    }

    pub fn estimate(self) -> Estimate {
        let (n, mean, sd) = (self.0, self.mean(), self.sd());
        let margin = sd
            .zip(student(n))
            .map(|(sd, t)| t.inverse_cdf(1.0 - ALPHA / 2.0) * sd / (n as f64).sqrt());
        let end = |side: f64| Some(mean? + side * margin?);
        Estimate { n, mean, sd, low: end(-1.0), high: end(1.0) }
    }
}

/// Clopper and Pearson's bounds on a true share, each with 95% confidence by itself.
pub(crate) fn share_bounds(met: usize, of: usize) -> [f64; 2] {
    let (met, missed) = (met as f64, (of - met) as f64);
    let low = Beta::new(met, missed + 1.0).map_or(0.0, |it| it.inverse_cdf(ALPHA));
    [low, Beta::new(met + 1.0, missed).map_or(1.0, |it| it.inverse_cdf(1.0 - ALPHA))]
}

impl Estimate {
    pub(crate) fn of(values: impl IntoIterator<Item = Option<f64>>) -> Self {
        Moments::of(values).estimate()
    }

    /// The interval whose ends are each a one-sided test with this error rate.
    pub(crate) fn one_sided_bounds(&self, alpha: f64) -> Option<[f64; 2]> {
        let margin = student(self.n)?.inverse_cdf(1.0 - alpha) * self.sd? / (self.n as f64).sqrt();
        Some([self.mean? - margin, self.mean? + margin])
    }

    /// Half the width of the interval.
    pub(crate) fn margin(&self) -> Option<f64> {
        Some(self.high? - self.mean?)
    }
}

/// Such as `a, b or c`.
pub(crate) fn listed(items: impl IntoIterator<Item = String>, word: &str) -> String {
    match &Vec::from_iter(items)[..] {
        [others @ .., last] if !others.is_empty() => format!("{} {word} {last}", others.join(", ")),
        items => items.concat(),
    }
}

/// A p-value as it stands in a table.
pub(crate) fn p_text(p: f64) -> String {
    if p < 0.001 { "< 0.001".into() } else { format!("{p:.3}") }
}

/// Such as `20 seeds` or `12 to 20 seeds`: how many stand behind the means of a figure.
pub(crate) fn seeds_behind<'a>(estimates: impl IntoIterator<Item = &'a Estimate>) -> String {
    let counts = Vec::from_iter(estimates.into_iter().map(|it| it.n).filter(|n| *n > 0));
    match [counts.iter().min(), counts.iter().max()].map(|it| it.copied().unwrap_or(0)) {
        [1, 1] => "1 seed".into(),
        [least, most] if least == most => format!("{most} seeds"),
        [least, most] => format!("{least} to {most} seeds"),
    }
}

/// A value and its margin, with the decimals that give the margin two digits.
pub(crate) fn rounded(value: f64, margin: Option<f64>) -> (String, Option<String>) {
    match margin.filter(|margin| (1e-6..1e15).contains(margin)) {
        Some(margin) => {
            let decimals = (1.0 - margin.log10().floor()).max(0.0) as usize;
            (format!("{value:.decimals$}"), Some(format!("{margin:.decimals$}")))
        }
        None => (rolecall_input::short(value), margin.map(rolecall_input::short)),
    }
}

/// Holm's adjustment of p-values for their number.
pub(crate) fn holm(p_values: &[Option<f64>]) -> Vec<Option<f64>> {
    let mut tests: Vec<_> =
        p_values.iter().enumerate().filter_map(|(at, p)| Some((at, (*p)?))).collect();
    tests.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (mut adjusted, mut floor) = (vec![None; p_values.len()], 0f64);
    for (rank, (at, p)) in tests.iter().enumerate() {
        floor = floor.max(p * (tests.len() - rank) as f64).min(1.0);
        adjusted[*at] = Some(floor);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_sleep_data_give_the_published_interval_and_p_value() {
        let moments = Moments::of([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4].map(Some));
        let gains = moments.estimate();
        assert!((gains.low.unwrap() - 0.700_114).abs() < 1e-5, "{gains:?}");
        assert!((gains.high.unwrap() - 2.459_886).abs() < 1e-5);
        assert!((moments.p_value().unwrap() - 0.002_833).abs() < 1e-6);
    }

    #[test]
    fn too_few_values_give_no_interval_and_no_test() {
        assert_eq!(Estimate::of([None]).mean, None);
        let one = Moments::of([Some(3.0), None]);
        assert_eq!((one.mean(), one.estimate().low, one.p_value()), (Some(3.0), None, None));
    }

    #[test]
    fn a_share_at_its_bound_makes_the_count_a_one_in_twenty_event() {
        let at_most = |met: usize, of: usize, p: f64| -> f64 {
            let ways = |k| (0..k).map(|it| (of - it) as f64 / (it + 1) as f64).product::<f64>();
            (0..=met).map(|k| ways(k) * p.powi(k as i32) * (1.0 - p).powi((of - k) as i32)).sum()
        };
        for (met, of) in [(1, 10), (7, 20), (95, 100), (58, 59)] {
            let [low, high] = share_bounds(met, of);
            assert!((at_most(met, of, high) - 0.05).abs() < 1e-6);
            assert!((at_most(met - 1, of, low) - 0.95).abs() < 1e-6);
        }
        assert!(share_bounds(59, 59)[0] > 0.95 && share_bounds(58, 58)[0] < 0.95);
        assert_eq!((share_bounds(0, 5)[0], share_bounds(5, 5)[1]), (0.0, 1.0));
    }

    #[test]
    fn holm_steps_down_and_never_falls() {
        let adjusted = holm(&[Some(0.04), None, Some(0.01), Some(0.03)]);
        assert_eq!(adjusted, [Some(0.06), None, Some(0.03), Some(0.06)]);
    }
}
