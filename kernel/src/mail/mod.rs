//! Messages, and all that carries them.

mod data;
mod draft;
mod envelope;
mod links;
mod mailbox;
mod question;
mod timers;

pub use data::Data;
pub use draft::{Draft, Origin, Purpose, ServiceRequest};
pub use envelope::{DeadLetter, Envelope, Item, Letter, Notice, Signal, Tally};
pub use links::Links;
pub use mailbox::{Claim, Mailbox, Next, NextAgent, Owner, Parked};
pub use question::{Answer, AnswerKind, Answers, OpenQuestion};
pub use timers::{Timer, Timers};
