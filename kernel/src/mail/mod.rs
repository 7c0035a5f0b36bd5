//! Messages, and all that carries them.

mod envelope;
mod inquiry;
mod mailbox;
mod office;
mod payload;
mod timers;
mod untyped;
pub(crate) mod wire;

pub use envelope::{DeadLetter, Envelope, Tally};
pub(crate) use envelope::{Item, Letter, Signal};
pub use inquiry::{Answer, Answers};
pub(crate) use inquiry::{Finish, Inquiry};
pub(crate) use mailbox::{Claim, Heir, Mailbox, Next, Owner, Parked};
pub(crate) use office::{Office, Opened, Ties};
pub(crate) use payload::{MailKind, Payload};
pub(crate) use timers::Timers;
pub use untyped::Data;
