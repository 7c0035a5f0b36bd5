//! Rolecall's micro-kernel. It knows identities, life cycle, groups, roles, mailboxes, custody and
//! hooks, and nothing else: every service is an agent built on this API.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

/// Gives types a `Debug` that shows their name alone, for those that hold code or locks.
#[doc(hidden)]
#[macro_export]
macro_rules! opaque {
    ($($name:ident $(<$($life:lifetime)? $($param:ident $(: $bound:path)?),*>)?),* $(,)?) => {$(
        impl$(<$($life)? $($param $(: $bound)?),*>)? std::fmt::Debug for $name$(<$($life)? $($param),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

mod agent;
mod agent_map;
mod codec;
mod context;
mod core;
mod data;
mod error;
mod free;
mod hook;
mod id;
mod kernel;
mod mail;
mod node;
mod organisation;
mod outbox;
mod picture;
mod rng;
mod role;
mod saving;
mod stage;
mod time;
mod world;

pub use agent::{Agent, GuestCode, Notice};
pub use agent_map::AgentMap;
pub use codec::{decode, encode};
pub use context::Context;
pub use error::{
    AskError, Error, Exit, Failure, LifeError, Refusal, Result, RoleError, Undelivered, shield,
};
pub use free::{AsyncContext, Restarts, RoleWatch, SendError};
pub use hook::{Event, Hook, Topic};
pub use id::{AgentId, MailId, Ticket};
pub use kernel::Kernel;
pub use mail::{Answer, Answers, Data, DeadLetter, Envelope, Tally};
pub use node::{Border, Crossing, Departure, MAX_NODES};
pub use organisation::{Candidate, Rules};
pub use outbox::Wake;
pub use picture::{Figure, Ground, Layer, Look, Picture, Word};
pub use rand_core;
pub use rng::Rng;
pub use role::{Address, AnyRole, Recipient, Role, RoleId, Roles, To, WithPass};
pub use saving::{Custom, Loader, Saver};
pub use stage::{
    Cue, Digest, Influences, Judge, Limits, OnFailure, Overrun, Parcel, Stage, Supplement, Turn,
};
pub use time::{IntoTime, Time, TimeError};
pub use world::{Claims, Newcomer, Reaction, Sender, SharedWorld, World};

opaque!(Kernel, AsyncContext<M>, SharedWorld<W>, Hook, RoleWatch, Rules, To<M>, WithPass<M>);
