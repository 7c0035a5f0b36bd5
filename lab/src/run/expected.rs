//! The samples that a replay should repeat, where no digest vouches for all of the run's state.

use crate::store::{Sample, read_samples};
use rolecall_kernel::{Result, Time};
use std::{iter::Peekable, path::PathBuf};

#[derive(Clone)]
pub(crate) struct Expected {
    pub table: PathBuf,
    /// For each of the table's metrics, its number among those of the replay.
    pub metrics: Vec<Option<usize>>,
    /// The times of interventions and of the end, whose samples may come before or after those.
    pub skipped: Vec<Time>,
}

pub(crate) struct Check<'a> {
    expected: &'a Expected,
    rows: Peekable<Box<dyn Iterator<Item = Result<Sample>>>>,
    pub parted_at: Option<Time>,
}

impl Expected {
    pub fn open(&self) -> Result<Check<'_>> {
        let rows: Box<dyn Iterator<Item = _>> = Box::new(read_samples(&self.table)?);
        Ok(Check { expected: self, rows: rows.peekable(), parted_at: None })
    }
}

impl Check<'_> {
    pub fn compare(&mut self, time: Time, values: &[Option<f64>]) -> Result {
        while let Some(row) = self.rows.next_if(|row| !row.as_ref().is_ok_and(|it| it.0 > time)) {
            let (recorded_at, recorded) = row?;
            let mut pairs = self.expected.metrics.iter().zip(recorded);
            if recorded_at == time
                && pairs.any(|(number, recorded)| number.is_some_and(|it| values[it] != recorded))
                && !self.expected.skipped.contains(&time)
            {
                self.parted_at.get_or_insert(time);
            }
        }
        Ok(())
    }
}
