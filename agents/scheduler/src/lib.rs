//! The Scheduler: it owns a clock, a world and a schedule, and steps the agents that it holds.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod agent;
mod driver;
mod error;
mod handle;
mod scheduler;
mod view;

pub use agent::Command;
pub use driver::{Control, Driven, Goal};
pub use error::SchedulerError;
pub use handle::SchedulerHandle;
pub use scheduler::Scheduler;
pub use view::View;

use rolecall_engine::World;
use rolecall_kernel::opaque;

opaque!(Scheduler<W: World>, SchedulerHandle<W: World>, Command<W: World>);
