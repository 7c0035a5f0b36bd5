//! Why a scheduler did not do as it was told.

use rolecall_activators::ScheduleError;
use rolecall_kernel::Failure;

/// Why a scheduler did not do as it was told.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SchedulerError {
    /// The run has failed, and cannot go on.
    #[error(transparent)]
    Failed(#[from] Failure),
    /// A change to the schedule, or a time, was refused.
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    /// The pace is not a positive number.
    #[error("a pace must be a number above 0, not {0}")]
    Pace(f64),
    /// The scheduler has ended.
    #[error("the scheduler has ended")]
    Ended,
}
