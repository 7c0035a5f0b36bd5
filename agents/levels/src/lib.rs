//! Levels: a world in parts, each with its own state, period and queue of influences.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod context;
mod levels;
mod reaction;

pub use context::InLevels;
pub use levels::{LevelError, Levels};
pub use reaction::{Emitted, LevelState, Queued, Surroundings};
