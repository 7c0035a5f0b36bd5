//! The metrics of a live run over time, for its charts.

use crate::trajectory::Trajectory;
use rolecall_kernel::{Result, Time};
use std::time::{Duration, Instant};

const MAX_POINTS: usize = 600;
/// Past this, every second sample is dropped from the table.
const MAX_VALUES: usize = 1_000_000;
/// A sample that is quicker than this is never skipped. Others may take a fiftieth of the run's own time.
const QUICK: Duration = Duration::from_micros(100);

#[derive(Default)]
pub(super) struct Series {
    pub latest: Vec<Option<f64>>,
    /// One for each metric.
    pub curves: Vec<Trajectory>,
    /// The regular samples, and how often they have been halved.
    pub table: Vec<(Time, Vec<Option<f64>>)>,
    halvings: u32,
    regular: u64,
    /// The number of all samples, and the time that they took.
    pub taken: u32,
    spent: Duration,
    pub has_skipped: bool,
}

impl Series {
    pub fn is_cheap(&self, elapsed: Duration) -> bool {
        self.spent < QUICK * self.taken.saturating_add(100) + elapsed / 50
    }

    pub fn take(&mut self, now: Time, read: impl FnOnce() -> Result<Vec<Option<f64>>>) -> Result {
        let began = Instant::now();
        self.latest = read()?;
        self.curves.resize(self.latest.len(), Trajectory::default());
        self.curves
            .iter_mut()
            .zip(&self.latest)
            .for_each(|(curve, value)| curve.push((now.as_f64(), *value), MAX_POINTS));
        (self.taken, self.spent) = (self.taken.saturating_add(1), self.spent + began.elapsed());
        Ok(())
    }

    /// Makes the latest sample a regular one.
    pub fn tabulate(&mut self, now: Time) {
        if self.table.pop_if(|it| it.0 == now).is_some()
            || self.regular.is_multiple_of(1 << self.halvings)
        {
            self.table.push((now, self.latest.clone()));
        }
        self.regular += 1;
        if self.table.len() * (self.latest.len() + 4) > MAX_VALUES {
            self.table = std::mem::take(&mut self.table).into_iter().step_by(2).collect();
            self.halvings += 1;
        }
    }
}
