//! Rolecall's micro-kernel. It knows identities, life cycle, groups, roles, mailboxes, custody and
//! hooks, and nothing else: the engine and every service are built on this API.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.
#![allow(
    missing_docs,
    reason = "what is public for the engine alone is described only where it must be"
)]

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

mod agent_map;
mod codec;
mod error;
mod id;
mod mail;
mod organisation;
mod payload;
mod rng;
mod role;
mod runtime;
mod time;

pub use agent_map::AgentMap;
pub use codec::{EMPTY_ITEMS, decode, encode};
pub use error::{
    AskError, Error, Exit, Failure, LifeError, Refusal, Result, RoleError, Undelivered, no_thread,
    shield,
};
pub use id::{AgentId, MailId, Ticket};
pub use mail::{Answer, Answers, Data, DeadLetter, Envelope, Notice, Tally};
pub use organisation::{Candidate, Rules};
pub use rand_core;
pub use rng::Rng;
pub use role::{Address, AnyRole, Recipient, Role, RoleId, Roles, To, WithPass};
pub use runtime::{
    Border, Crossing, Departure, Kernel, MAX_NODES, Question, RoleWatch, SendError, TaskContext,
    Unanswered,
    hook::{Event, Hook, Topic},
};
pub use time::{IntoTime, Time, TimeError};

/// What it takes to have agents in custody: their mailboxes, their roles, and the rules of mail.
#[doc(hidden)]
pub mod custody {
    pub use crate::{
        error::{discard, list},
        id::{Issuer, MAX_AGENTS, Waiting},
        mail::{
            AnswerKind, Claim, Draft, Item, Letter, Links, Mailbox, Next, NextAgent, OpenQuestion,
            Origin, Owner, Parked, Purpose, ServiceRequest, Signal, Timer, Timers,
        },
        organisation::{Change, GroupUpdate, Ledger, Order, RoleName, Route, Seat, Verdict, split},
        payload::{MailKind, Payload},
        rng::{RngState, Streams},
        role::{GroupId, RoleRequest, RoleRequests, SingleRole, Target, names_written},
        runtime::{
            core::Core,
            free_office::{FreeOffice, LastReceiver},
            hook::Listeners,
            office::{Office, Opened},
            types::DataType,
            wire,
        },
    };
}

opaque!(Kernel, TaskContext<M>, Hook, RoleWatch, Rules, To<M>, WithPass<M>);
