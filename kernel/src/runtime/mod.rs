//! The running kernel: what all handles share, and what the host and async agents can do with it.

pub mod core;
pub mod free_office;
pub mod hook;
mod kernel;
mod node;
pub mod office;
mod request;
mod roles;
mod send;
mod task;
mod translate;
pub mod types;
mod waiter;
mod watch;
pub mod wire;

pub use kernel::Kernel;
pub use node::{Border, Crossing, Departure, MAX_NODES};
pub use request::{Question, Unanswered};
pub use send::SendError;
pub use task::TaskContext;
pub use watch::RoleWatch;
