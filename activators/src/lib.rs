//! Activators: who is stepped when, in which order, and when their influences apply.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod agenda;
mod calendar;
mod conflict;
mod entry;
mod free;
mod policy;
mod schedule;

pub use conflict::Conflict;
pub use entry::{Activator, Entry};
pub use policy::{Commit, Pass, Policy};
pub use schedule::{Schedule, ScheduleError};

rolecall_kernel::opaque!(Entry<W: rolecall_kernel::World>);
