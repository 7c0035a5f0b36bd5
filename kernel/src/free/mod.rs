//! Free agents, which run on tasks, and the host's side of the kernel.

mod async_agent;
mod desk;
mod home;
mod launch;
mod reading;
mod resident;
mod runner;
mod speech;
mod supervisor;
mod waiter;
mod watch;

pub use async_agent::AsyncContext;
pub(crate) use async_agent::Voice;
pub(crate) use desk::Desk;
pub(crate) use reading::Reading;
pub(crate) use resident::{Arrival, Person, Resident};
use runner::Runner;
pub use speech::SendError;
pub use supervisor::Restarts;
pub(crate) use waiter::Waiters;
pub use watch::RoleWatch;
