//! The work that free agents are given, in terms that any actor library can follow.

mod channels;
mod ours;

pub use channels::channels;
pub use ours::rolecall;

use crate::timing::resident;
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};
use tokio::{runtime::Builder, sync::Notify};

/// A sender sends this many numbers, and then asks the counter for leave to go on. That keeps the
/// backlog small without relying on any library's bounds.
pub const BURST: u64 = 100;

/// One workload.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum Work {
    /// A [`Token`] goes round relays that are numbered from 0, and its last holder reports its sum.
    Ring { size: u64, hops: u64 },
    /// Each sender sends its bursts of the numbers below [`BURST`]. The counter reports their sum.
    Counter { senders: u64, bursts: u64 },
    /// Numbered actors report their number when they start and, with `greet`, on one message each.
    Spawn { count: u64, greet: bool },
}

/// The timed workloads, by name.
pub const WORKS: [(&str, Work); 4] = [
    ("ping-pong", Work::Ring { size: 2, hops: 500_000 }),
    ("ring", Work::Ring { size: 1000, hops: 500_000 }),
    ("counter", Work::Counter { senders: 100, bursts: 100 }),
    ("spawn", Work::Spawn { count: 100_000, greet: false }),
];

impl Work {
    /// Its number of hops, of numbers, or of actors.
    pub fn size(self) -> u64 {
        match self {
            Self::Ring { hops, .. } => hops,
            Self::Counter { senders, bursts } => senders * bursts * BURST,
            Self::Spawn { count, .. } => count,
        }
    }

    /// How many reports end it, and their total.
    fn expected(self) -> (u64, u64) {
        match self {
            Self::Ring { size, hops } => (1, (0..hops).map(|hop| hop % size).sum()),
            Self::Counter { senders, bursts } => (1, senders * bursts * (0..BURST).sum::<u64>()),
            Self::Spawn { count, greet } => {
                let times = 1 + u64::from(greet);
                (times * count, times * (0..count).sum::<u64>())
            }
        }
    }
}

/// What goes round a ring.
pub struct Token {
    left: u64,
    sum: u64,
}

impl Token {
    /// For relay 0.
    pub fn new(hops: u64) -> Self {
        Self { left: hops, sum: 0 }
    }

    /// Adds a relay's number, and returns the token if it is to go on.
    #[inline]
    pub fn visit(self, number: u64, goal: &Goal) -> Option<Self> {
        let next = Self { left: self.left - 1, sum: self.sum + number };
        if next.left == 0 {
            goal.report(next.sum);
        }
        (next.left > 0).then_some(next)
    }
}

/// The counter's state.
pub struct Total {
    left: u64,
    sum: u64,
    goal: Arc<Goal>,
}

impl Total {
    /// For this many bursts from all senders together.
    pub fn new(bursts: u64, goal: Arc<Goal>) -> Self {
        Self { left: bursts * BURST, sum: 0, goal }
    }

    /// Adds a number.
    #[inline]
    pub fn add(&mut self, number: u64) {
        (self.left, self.sum) = (self.left - 1, self.sum + number);
        if self.left == 0 {
            self.goal.report(self.sum);
        }
    }
}

/// Where actors report.
pub struct Goal {
    left: AtomicU64,
    total: AtomicU64,
    reached: Notify,
}

impl Goal {
    /// Adds a report.
    #[inline]
    pub fn report(&self, value: u64) {
        self.total.fetch_add(value, SeqCst);
        if self.left.fetch_sub(1, SeqCst) == 1 {
            self.reached.notify_one();
        }
    }
}

/// How long a workload took with its set-up, and by how many bytes the process grew.
pub type Measured = (Duration, f64);

/// Takes the work and the number of threads.
pub type Library = fn(Work, usize) -> Measured;

/// Measures from the start of `set_up` to the last report. What `set_up` returns lives that long.
///
/// # Panics
/// If the reports do not add up.
pub async fn measure<F: Future>(work: Work, set_up: impl FnOnce(Arc<Goal>) -> F) -> Measured {
    let (reports, total) = work.expected();
    let goal = Arc::new(Goal { left: reports.into(), total: 0.into(), reached: Notify::new() });
    let (before, began) = (resident(), Instant::now());
    let _actors = set_up(goal.clone()).await;
    goal.reached.notified().await;
    let measured = (began.elapsed(), resident() - before);
    assert_eq!(goal.total.load(SeqCst), total, "the outcome of {work:?}");
    measured
}

/// Runs a task on a runtime of this many threads.
pub fn on_tokio(threads: usize, task: impl Future<Output = Measured> + Send + 'static) -> Measured {
    let mut builder =
        if threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = builder.worker_threads(threads).enable_time().build().expect("a runtime");
    runtime.block_on(runtime.spawn(task)).expect("the outcome is right")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_workload_has_its_outcome_on_one_thread_and_on_two() {
        let works = [
            Work::Ring { size: 2, hops: 1001 },
            Work::Ring { size: 37, hops: 5000 },
            Work::Counter { senders: 7, bursts: 9 },
            Work::Spawn { count: 300, greet: true },
        ];
        for (work, threads) in works.into_iter().flat_map(|work| [(work, 1), (work, 2)]) {
            // `measure` asserts.
            [rolecall, channels].into_iter().for_each(|library| _ = library(work, threads));
        }
    }
}
