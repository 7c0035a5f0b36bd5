//! The metrics of a live run over time, for its charts.

use rolecall_kernel::{Result, Time};
use std::time::{Duration, Instant};

const MAX_POINTS: usize = 600;
/// Samples that only a chart needs may take this long, and a fiftieth of the run's own time.
const ALLOWANCE: Duration = Duration::from_millis(20);

pub(super) type Point = (Time, Vec<Option<f64>>);

/// A bounded number of samples, which thin out as the run gets longer. The latest is always kept.
#[derive(Default)]
pub(super) struct Series {
    pub points: Vec<Point>,
    /// The least time between two points but the last.
    gap: Time,
    spent: Duration,
}

impl Series {
    pub fn latest(&self) -> Option<&Point> {
        self.points.last()
    }

    pub fn is_cheap(&self, elapsed: Duration) -> bool {
        self.spent < ALLOWANCE + elapsed / 50
    }

    pub fn take(
        &mut self,
        now: Time,
        read: impl FnOnce() -> Result<Vec<Option<f64>>>,
    ) -> Result<&[Option<f64>]> {
        let began = Instant::now();
        let values = read()?;
        self.points.pop_if(|(time, _)| *time == now);
        if matches!(&self.points[..], [.., before, last] if last.0 - before.0 < self.gap) {
            self.points.pop();
        }
        if self.points.len() == MAX_POINTS {
            let (gap, mut next) = (Time::new(2.0 * now.as_f64() / MAX_POINTS as f64)?, Time::ZERO);
            self.points.retain(|(time, _)| (*time >= next).then(|| next = *time + gap).is_some());
            self.gap = gap;
        }
        self.spent += began.elapsed();
        Ok(&self.points.push_mut((now, values)).1)
    }
}
