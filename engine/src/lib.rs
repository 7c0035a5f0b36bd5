//! Rolecall's engine: agents with handlers, the worlds that they share, and the stage that steps them.
//!
//! It is compiled once. Only a population's own loops, and a world's, know their types.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod agent;
mod any_agent;
mod any_world;
mod context;
mod free;
mod objects;
mod outbox;
mod picture;
mod population;
mod reaction;
mod reading;
mod saving;
mod slots;
mod stage;
mod state;
mod turns;
mod world;

pub use agent::{Agent, GuestCode, Mark};
pub use any_world::{Bid, Bids, SharedWorld};
pub use context::Context;
pub use free::Launch;
pub use outbox::Wake;
pub use picture::{Figure, Ground, Layer, Look, Picture, Word};
pub use population::Turn;
pub use reaction::{AnyReaction, Reaction, Sender};
pub use saving::{Custom, Loader, Saver, Undeclared};
pub use stage::{Digest, Judge, Limits, OnFailure, Overrun, Snapshot, Stage};
pub use state::RoleEvent;
pub use world::{Claims, Newcomer, World};

rolecall_kernel::opaque!(SharedWorld<W>);
