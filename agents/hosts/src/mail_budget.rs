//! The memory that guests' mail and timers take up while they wait.

use anyhow::{Result, ensure};
use rolecall_kernel::Data;
use serde_json::Value;
use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

const MOST: usize = 1 << 30;
/// Smaller letters are left to the scheduler's limit on their number.
const SMALL: usize = 1 << 10;
/// The bytes of a timer beside its mail, and of a table beside its entries.
const TIMER: usize = 520;
const TABLE: usize = 320;

/// The bytes that wait, of all guests of a world.
#[derive(Clone, Debug, Default)]
pub(crate) struct MailBudget(Arc<AtomicUsize>);

/// It goes with a message, and gives its bytes back when that has been read.
#[derive(Debug)]
struct Stamp(Arc<str>, Option<(MailBudget, usize)>);

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Drop for Stamp {
    fn drop(&mut self) {
        self.1.iter().for_each(|(mail_budget, bytes)| _ = mail_budget.0.fetch_sub(*bytes, Relaxed));
    }
}

/// About the bytes that a value takes in memory.
pub(crate) fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(fields) => fields.iter().map(|(key, it)| key.len() + weight(it)).sum(),
            _ => 0,
        }
}

fn tables(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(tables).sum(),
        Value::Object(fields) => 1 + fields.values().map(tables).sum::<usize>(),
        _ => 0,
    }
}

impl MailBudget {
    /// A message that was written at `place`.
    pub fn mail(&self, value: &Value, place: Arc<str>, is_timer: bool) -> Result<Data> {
        let bytes = weight(value) + TABLE * tables(value) + if is_timer { TIMER } else { 0 };
        let stamp = Stamp(place, (is_timer || bytes > SMALL).then(|| (self.clone(), bytes)));
        ensure!(
            stamp.1.is_none() || self.0.fetch_add(bytes, Relaxed) + bytes <= MOST,
            "waiting mail and timers take more than the limit of {} GiB of memory",
            MOST >> 30
        );
        Ok(Data::new(value.clone()).written_at(stamp))
    }
}
