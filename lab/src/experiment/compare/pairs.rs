//! One metric under two policies, seed by seed and sample by sample.

use super::permutation::Differences;
use crate::Outcome;

/// Values that are this close, as a share of the largest so far, differ by rounding alone.
const ROUNDING: f64 = 1e-11;
/// Whole numbers below this are counts, which have no rounding.
const MAX_COUNT: f64 = 1e14;
/// The most that is left of sums that should cancel.
const RESIDUE: f64 = 1e-9;

/// `scale` is the largest that the metric has been in either run, since its rounding stems from then.
fn difference(ours: f64, base: f64, scale: f64) -> f64 {
    let are_counts = scale < MAX_COUNT && ours.fract() == 0.0 && base.fract() == 0.0;
    // Cancellation leaves few binary digits, where a quantity that is small in itself has them all.
    let is_residue = |value: f64| value.abs() < RESIDUE && value.to_bits().trailing_zeros() >= 40;
    let is_rounding =
        (ours - base).abs() <= ROUNDING * scale || (is_residue(ours) && is_residue(base));
    if is_rounding && !are_counts { 0.0 } else { ours - base }
}

/// For each sample, how a policy's runs differ from the baseline's. The last sample is the end.
pub(super) struct Pairs {
    pub values: Vec<Differences>,
    /// 1 where only the policy's run has a value, and -1 where only the baseline's has.
    pub presence: Vec<Differences>,
}

impl Pairs {
    pub fn new(ours: &[&Outcome], base: &[&Outcome], metric: usize) -> Self {
        let samples = base.first().map_or(0, |it| it.times.len());
        let (mut values, mut presence) = (vec![Vec::new(); samples], vec![Vec::new(); samples]);
        for (ours, base) in ours.iter().zip(base) {
            let mut scale = 0f64;
            for (sample, (values, presence)) in values.iter_mut().zip(&mut presence).enumerate() {
                let [ours, base] = [ours, base].map(|it| it.sample(sample, metric));
                scale = ours.iter().chain(&base).fold(scale, |scale, it| scale.max(it.abs()));
                values.push(ours.zip(base).map(|(ours, base)| difference(ours, base, scale)));
                presence.push(Some(f64::from(i8::from(ours.is_some()) - i8::from(base.is_some()))));
            }
        }
        Self { values, presence }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_is_no_difference_at_any_scale_and_a_small_or_a_counted_one_is() {
        let differs = |a: f64, b: f64| difference(a, b, a.abs().max(b.abs())) != 0.0;
        for unit in [1e-30, 1.0, 1e12, 1e30] {
            assert!(!differs((0.1 + 0.2 + 0.3) * unit, (0.3 + 0.2 + 0.1) * unit));
            assert!(differs(0.7 * unit, 0.700_000_001 * unit));
        }
        assert!(!differs(0.1 + 0.2 - 0.3, -0.3 + 0.2 + 0.1));
        assert!(differs(1e13, 1e13 + 1.0) && differs(0.0, 1e-20));
        assert_eq!(difference(1e-13 / 3.0, 0.0, 100.0), 0.0);
    }
}
