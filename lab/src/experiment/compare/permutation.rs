//! A paired permutation test of many quantities at once, after Westfall and Young.
//!
//! If two policies are alike, swapping their two runs of a seed gives a result that is just as likely.
//! That holds for counts, flags and skewed values, and however a run's samples hang together.

use crate::statistics::Moments;
use rolecall_kernel::Rng;
use std::collections::BTreeMap;

/// With up to so many seeds, every way to swap them is tried.
const EXACT: usize = 13;
/// With more, ways are drawn: the most, unless that takes more multiplications than `WORK`.
const DRAWS: [usize; 2] = [200, 1 << (EXACT - 1)];
const WORK: usize = 1 << 30;
/// The length of a scaled column. In whole numbers, equal sums are equal.
const LENGTH: f64 = (1 << 20) as f64;

/// One quantity's difference between two policies at each seed, where both have a value.
pub(crate) type Differences = Vec<Option<f64>>;

/// The differences at some seeds, with one length and sign. Their sum then grows with Student's t.
fn scaled(column: &Differences, seeds: &[usize]) -> Option<Vec<i32>> {
    let values = || seeds.iter().map(|seed| column[*seed].unwrap_or(0.0));
    let (sign, largest) = (values().find(|it| *it != 0.0)?.signum(), values().map(f64::abs));
    let largest = largest.fold(0.0, f64::max);
    let length = values().map(|it| (it / largest) * (it / largest)).sum::<f64>().sqrt();
    Some(values().map(|it| (it / largest / length * sign * LENGTH).round() as i32).collect())
}

/// For each way to swap some seeds and not all, the largest sum of any column. They are in rising order.
fn extremes(columns: &[&Vec<i32>], seeds: usize) -> Vec<i32> {
    let ways = match seeds {
        ..=EXACT => (1 << (seeds - 1)) - 1,
        _ => (WORK / (seeds * columns.len())).clamp(DRAWS[0], DRAWS[1]),
    };
    let (mut rng, mut signs, mut extremes) = (Rng::new(0), vec![1; seeds], Vec::new());
    while extremes.len() < ways {
        for (seed, sign) in signs.iter_mut().enumerate().skip(1) {
            let is_swapped = match seeds {
                ..=EXACT => ((extremes.len() + 1) >> (seed - 1)) & 1 == 1,
                _ => rng.chance(0.5),
            };
            *sign = if is_swapped { -1 } else { 1 };
        }
        let sum = |column: &&Vec<i32>| column.iter().zip(&signs).map(|(a, b)| a * b).sum::<i32>();
        if signs.contains(&-1) {
            extremes.extend(columns.iter().map(|column| sum(column).abs()).max());
        }
    }
    extremes.sort_unstable();
    extremes
}

/// Each column's two-sided p-value, adjusted for all of them. `None` if no seed differs in any.
pub(crate) fn permutation_test(columns: &[Differences]) -> Option<Vec<f64>> {
    let all = 0..columns.first()?.len();
    let differs = |seed: &usize| columns.iter().any(|it| it[*seed].is_some_and(|it| it != 0.0));
    let seeds = Vec::from_iter(all.clone().filter(differs));
    let pairs = all.filter(|seed| columns.iter().any(|it| it[*seed].is_some())).count();
    let mut distinct = BTreeMap::<_, Vec<usize>>::new();
    for (at, column) in columns.iter().enumerate() {
        if let Some(scaled) = scaled(column, &seeds) {
            distinct.entry(scaled).or_default().push(at);
        }
    }
    if distinct.is_empty() {
        return None;
    }
    let extremes = extremes(&Vec::from_iter(distinct.keys()), seeds.len());
    let mut p_values = vec![1.0; columns.len()];
    for (scaled, places) in &distinct {
        let observed = scaled.iter().sum::<i32>().abs();
        let reached = extremes.len() - extremes.partition_point(|it| *it < observed);
        // The runs as they are count as one more way.
        let mut p = (reached + 1) as f64 / (extremes.len() + 1) as f64;
        // Few seeds have too few swaps to say how rare a result beyond all of them is, so Student's t
        // says it, with Bonferroni's adjustment. Where ties are what leaves few swaps, t is no guide.
        if reached == 0 && (seeds.len() == pairs || seeds.len() > EXACT) {
            let by_t = Moments::of(columns[places[0]].iter().copied()).p_value();
            p = p.min(by_t.unwrap_or(1.0) * distinct.len() as f64);
        }
        places.iter().for_each(|at| p_values[*at] = p);
    }
    Some(p_values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_trying_every_swap_on_students_t() {
        let (rng, mut checked) = (&mut Rng::new(3), 0);
        for case in 0..60 {
            let (seeds, count) = (4 + case % 6, 1 + case % 4);
            let mut column = || Vec::from_iter((0..seeds).map(|_| Some(rng.normal(0.4, 1.0))));
            let columns = Vec::from_iter((0..count).map(|_| column()));
            let p = |column: &Differences, swaps: usize| {
                let sign = |seed: usize| if (swaps >> seed) & 1 == 1 { -1.0 } else { 1.0 };
                let swapped = column.iter().enumerate().map(|(at, it)| Some((*it)? * sign(at)));
                Moments::of(swapped).p_value().unwrap()
            };
            let least = |swaps| columns.iter().map(|it| p(it, swaps)).fold(1.0, f64::min);
            let least = Vec::from_iter((0..1 << seeds).map(least));
            for (column, found) in columns.iter().zip(permutation_test(&columns).unwrap()) {
                let reached = least.iter().filter(|it| **it <= p(column, 0) * (1.0 + 1e-9)).count();
                let (expected, floor) = (reached as f64 / least.len() as f64, reached == 2);
                assert!(if floor { found <= expected } else { found == expected }, "case {case}");
                checked += usize::from(!floor);
            }
        }
        assert!(checked > 100);
    }

    #[test]
    fn ties_count_for_nothing_and_a_plain_difference_needs_few_seeds() {
        let test = |values: &[f64]| {
            permutation_test(&[values.iter().copied().map(Some).collect()]).map(|it| it[0])
        };
        assert_eq!(test(&[0.0; 9]), None);
        assert_eq!(test(&[1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0]), Some(0.125));
        assert_eq!(test(&[-7.0; 4]), Some(2.0 / 256.0));
        assert!(test(&[10.0, 11.0, 9.0, 10.5]) < Some(0.001));
        assert!(test(&Vec::from_iter((0..300).map(|it| f64::from(it % 7)))) < Some(1e-9));
    }
}
