//! Sobol indices from the runs of Saltelli's design.

use crate::statistics::ALPHA;
use rolecall_kernel::Rng;

const RESAMPLES: usize = 1000;

/// A share of a metric's variance, with its 95% interval. An estimate may lie a little outside 0 to 1.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Share {
    /// The estimate.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// What one factor does to one metric.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Indices {
    /// A parameter, `schedule`, a role whose policy is varied, or `seed`.
    pub factor: String,
    /// The share that it causes by itself.
    pub first: Share,
    /// The share in which it has a part.
    pub total: Share,
}

impl Indices {
    pub(super) fn none(factor: &str) -> Self {
        Self { factor: factor.into(), first: Share::default(), total: Share::default() }
    }
}

/// Each factor's first-order and total index, in turn.
fn estimate(points: &[&[f64]]) -> Vec<f64> {
    let (count, sides) = (points.len() as f64, || points.iter().flat_map(|it| &it[..2]));
    let mean = sides().sum::<f64>() / (2.0 * count);
    let variance = sides().map(|it| (it - mean).powi(2)).sum::<f64>() / (2.0 * count);
    let mut sums = vec![0.0; 2 * (points[0].len() - 2)];
    for point in points {
        for (sums, mixed) in sums.chunks_mut(2).zip(&point[2..]) {
            sums[0] += (point[1] - mean) * (mixed - point[0]);
            sums[1] += (mixed - point[0]).powi(2) / 2.0;
        }
    }
    sums.into_iter()
        .map(|sum| if variance > 0.0 { sum / count / variance + 0.0 } else { 0.0 })
        .collect()
}

/// Ranked by the total. There are none if the values differ by rounding at most.
pub(super) fn indices(factors: &[&str], values: &[f64]) -> Option<Vec<Indices>> {
    values.iter().find(|it| (*it - values[0]).abs() > 1e-12 * values[0].abs())?;
    let (points, rng) = (Vec::from_iter(values.chunks(factors.len() + 2)), &mut Rng::new(0));
    let resample =
        |_| estimate(&Vec::from_iter(points.iter().map(|_| points[rng.below(points.len())])));
    let (whole, resampled) = (estimate(&points), Vec::from_iter((0..RESAMPLES).map(resample)));
    let share = |at: usize| {
        let (mut all, tail) = (
            Vec::from_iter(resampled.iter().map(|it| it[at])),
            (RESAMPLES as f64 * ALPHA / 2.0) as usize,
        );
        all.sort_by(f64::total_cmp);
        Share { value: whole[at], low: all[tail], high: all[RESAMPLES - 1 - tail] }
    };
    let of = |(at, factor): (usize, &&str)| Indices {
        factor: factor.to_string(),
        first: share(2 * at),
        total: share(2 * at + 1),
    };
    let mut all = Vec::from_iter(factors.iter().enumerate().map(of));
    all.sort_by(|a, b| b.total.value.total_cmp(&a.total.value));
    Some(all)
}
