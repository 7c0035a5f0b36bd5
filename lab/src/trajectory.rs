//! A metric over time, in a bounded number of points that always include its extremes.

use serde::Serialize;

type Point = (f64, Option<f64>);

/// Times, each with a value or with none.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Trajectory(pub(crate) Vec<Point>);

impl Trajectory {
    pub(crate) fn push(&mut self, point: Point, most: usize) {
        if self.0.last() != Some(&point) {
            self.0.push(point);
        }
        if self.0.len() > most {
            self.thin(most / 6);
        }
    }

    /// Keeps the ends, and the least and the greatest value and one gap of each of up to so many spans.
    fn thin(&mut self, spans: usize) {
        let (first, last) = (self.0[0], self.0[self.0.len() - 1]);
        let width = ((last.0 - first.0).max(1e-9) / spans as f64).log2().ceil().exp2();
        let mut kept = vec![first];
        for span in self.0.chunk_by(|a, b| (a.0 / width) as u64 == (b.0 / width) as u64) {
            let values = || span.iter().enumerate().filter_map(|(at, it)| Some((at, it.1?)));
            let [low, high] = [1.0, -1.0]
                .map(|sign| values().min_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1))));
            let mut picks = [
                low.map(|it| it.0),
                high.map(|it| it.0),
                span.iter().position(|it| it.1.is_none()),
            ];
            picks.sort_unstable();
            kept.extend(picks.into_iter().flatten().map(|at| span[at]));
        }
        kept.push(last);
        kept.dedup();
        self.0 = kept;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rolecall_kernel::Rng;

    #[test]
    fn it_stays_short_and_in_order_and_keeps_the_extremes_of_each_part() {
        for seed in 0..40 {
            let (rng, mut time, mut thinned) = (&mut Rng::new(seed), 0.0, Trajectory::default());
            let mut point = || {
                time += rng.below(3) as f64;
                (time, Some(rng.unit()).filter(|_| rng.chance(0.99)))
            };
            let all = Vec::from_iter((0..500 + 100 * seed).map(|_| point()));
            all.iter().for_each(|it| thinned.push(*it, 120));
            assert!(thinned.0.len() <= 120 && thinned.0.is_sorted_by(|a, b| a.0 <= b.0));
            assert_eq!((thinned.0.first(), thinned.0.last()), (all.first(), all.last()));
            for part in 0..5 {
                let extremes = |points: &[Point]| {
                    let values =
                        points.iter().filter(|it| it.0 as u32 / 1024 == part).filter_map(|it| it.1);
                    values.fold([1.0, 0.0], |[low, high], it| [it.min(low), it.max(high)])
                };
                assert_eq!(extremes(&thinned.0), extremes(&all), "seed {seed}");
            }
        }
    }
}
