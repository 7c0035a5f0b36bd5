//! Free agents, each of which is a task, and the host's side of the kernel.

mod async_agent;
mod desk;
mod launch;
mod speech;
mod supervisor;
mod task;
mod waiter;
mod watch;

pub use async_agent::AsyncContext;
pub(crate) use async_agent::Voice;
pub(crate) use desk::Desk;
pub use speech::SendError;
pub use supervisor::Restarts;
pub(crate) use task::{Free, Person};
pub(crate) use waiter::Waiters;
