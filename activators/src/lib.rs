//! Activators: who is stepped when, in which order, and when their influences apply.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod calendar;
mod conflict;
mod entry;
mod event_queue;
mod policy;
mod schedule;

pub use conflict::Conflict;
pub use entry::{Activator, AnyEntry, Entry, Trigger, Work};
pub use policy::{Commit, Pass, Policy};
pub use schedule::{Schedule, ScheduleError};

rolecall_kernel::opaque!(Entry<W: rolecall_engine::World>, AnyEntry<R>);
