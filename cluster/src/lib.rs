//! Past one machine, on a stock NATS server: groups that span kernels, runs in lock-step, and workers.

mod frame;
mod gateway;
mod lock_step;
mod queue;
mod server;

#[cfg(fuzzing)]
pub use gateway::agent::offline::hear_frames;
pub use gateway::{Gateway, Traffic};
pub use lock_step::lock_step;
pub use queue::{Workers, work};
pub use server::Server;

rolecall_kernel::opaque!(Gateway, Workers);
