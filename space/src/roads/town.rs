//! A made-up town.

use super::map::{Road, RoadMap};
use crate::SpaceError;
use glam::DVec2;
use rolecall_kernel::Rng;

/// Every so many streets, one is a main road, and crosses the river.
const MAIN: usize = 5;
const SPEEDS: [f64; 2] = [30.0 / 3.6, 50.0 / 3.6];

impl RoadMap {
    /// A town of `side` by `side` junctions, about `block` metres apart. It has main roads, side streets of
    /// which some are one-way, and a river that every second main road crosses.
    pub fn town(side: usize, block: f64, rng: &mut Rng) -> Result<Self, SpaceError> {
        if !(2..=2000).contains(&side) || !(1.0..=1e5).contains(&block) {
            return Err(SpaceError::Shape(
                "a town has from 2 to 2000 junctions to a side, which are 1 m to 100 km apart"
                    .into(),
            ));
        }
        let place = |at: usize| {
            let (x, y) = (at % side, at / side);
            let bank = if 2 * y >= side { 0.7 } else { 0.0 };
            block
                * (DVec2::new(x as f64, y as f64 + bank)
                    + DVec2::new(rng.uniform(0.0..0.4), rng.uniform(0.0..0.4)))
        };
        let (points, mut roads) = (Vec::from_iter((0..side * side).map(place)), Vec::new());
        let is_main = |line: usize| line % MAIN == MAIN.min(side) / 2;
        for (x, y) in (0..side * side).map(|at| (at % side, at / side)) {
            for (next, line) in
                [(x + 1 < side).then_some((1, y)), (y + 1 < side).then_some((side, x))]
                    .into_iter()
                    .flatten()
            {
                let is_bridge = next == side && (2 * y < side) != (2 * (y + 1) < side);
                let mut ends = [y * side + x, y * side + x + next].map(|at| points[at]);
                let is_inner = line > 0 && line + 1 < side && y.abs_diff(side / 2) > 1;
                let is_one_way = is_inner && line % MAIN == 0 && rng.chance(0.5);
                if line / MAIN % 2 == 1 {
                    ends.reverse();
                }
                if !is_bridge || (is_main(line) && (line / MAIN).is_multiple_of(2)) {
                    roads.push(Road {
                        is_one_way,
                        is_bridge,
                        ..Road::new(ends, SPEEDS[usize::from(is_main(line))])
                    });
                }
            }
        }
        Self::new(roads)
    }
}
