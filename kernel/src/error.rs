//! What can go wrong, one enum for each concern.

use crate::{AgentId, Time, TimeError};
use serde::{Deserialize, Serialize};
use std::{any::Any, fmt, panic::AssertUnwindSafe};

/// Any error. A handler that returns one is treated as if it had panicked.
pub type Error = anyhow::Error;

/// The result of a handler.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a change to the organisation was refused. Roles are written `group/role`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RoleError {
    /// The group was created before.
    #[error("the group `{0}` exists already")]
    GroupExists(String),
    /// The group has no members.
    #[error("there is no group `{0}`")]
    UnknownGroup(String),
    /// The group exists, but nobody plays the role.
    #[error("nobody plays `{0}`")]
    UnknownRole(String),
    /// The agent joined the role before.
    #[error("it plays `{0}` already")]
    AlreadyPlays(String),
    /// Others play the role, but this agent does not.
    #[error("it does not play `{0}`")]
    NotPlaying(String),
    /// The group's gatekeeper said no.
    #[error("the gatekeeper denies access to `{0}`")]
    AccessDenied(String),
    /// The role has its greatest number of players.
    #[error("`{0}` is at its maximum of {1} players")]
    Full(String, usize),
    /// The first role cannot be played together with the second, which the agent holds.
    #[error("`{0}` is incompatible with `{1}`")]
    Incompatible(String, String),
    /// The role is in use with the first message type, and was asked for with the second.
    #[error("`{0}` takes mail of type `{1}`, not `{2}`")]
    WrongMail(String, &'static str, &'static str),
    /// The text is not a role's name.
    #[error("`{0}` is not of the form `group/role`")]
    BadName(String),
    /// The kernel knows this many names of roles already.
    #[error("the limit of {0} names of roles is reached")]
    TooMany(usize),
    /// Two schedulers claim one group or agent.
    #[error("{0} belongs to another scheduler")]
    Claimed(String),
    /// The group's scheduler has another world than the agent.
    #[error("the scheduler of `{0}` cannot hold an agent of another world")]
    OtherWorld(String),
    /// Rules would not bind the group's members on other nodes.
    #[error(
        "the group `{0}` is shared between nodes, so it cannot have a gatekeeper, bounds or other rules"
    )]
    Shared(String),
}

/// Why an agent could not be launched, stopped or killed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LifeError {
    /// The agent has ended.
    #[error("there is no agent {0}")]
    NoSuchAgent(AgentId),
    /// The agent was told to end before, and is about to.
    #[error("agent {0} is ending already")]
    AlreadyEnding(AgentId),
    /// `start` failed or panicked, with this cause.
    #[error("the agent failed to start: {0}")]
    StartFailed(String),
    /// The newcomer was refused one of its roles.
    #[error(transparent)]
    Role(#[from] RoleError),
    /// The kernel, or the scheduler that would hold the agent, is shutting down.
    #[error("the kernel or the scheduler is shutting down")]
    ShuttingDown,
    /// There would be more than this many agents in one scheduler, or schedulers in one kernel.
    #[error("the limit of {0} {1} is reached")]
    TooMany(usize, &'static str),
}

/// A request that was turned down at the commit. It comes to the handler `refused`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Of joining, leaving or creating a group.
    #[error(transparent)]
    Role(#[from] RoleError),
    /// Of a launch or a kill.
    #[error(transparent)]
    Life(#[from] LifeError),
    /// Of a timer, a time-out or a wake-up.
    #[error(transparent)]
    Time(#[from] TimeError),
}

impl Refusal {
    /// Whether an agent was not born. Its parent hears of that even while it ends.
    pub fn is_of_launch(&self) -> bool {
        use LifeError::{Role, StartFailed, TooMany};
        matches!(self, Self::Life(Role(_) | StartFailed(_) | TooMany(..)))
    }
}

/// Why a message did not arrive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Undelivered {
    /// Nobody but the sender plays the role.
    #[error("nobody else plays the role")]
    NoPlayer,
    /// The receiver no longer plays the role in its address.
    #[error("the receiver has left the role")]
    RoleLeft,
    /// The receiver ended before it could handle the message.
    #[error("the receiver has ended")]
    Ended,
    /// The receiver's mailbox is full, and the sender cannot wait.
    #[error("the mailbox is full")]
    MailboxFull,
    /// The group is guarded, and the sender is no member.
    #[error("only members may write to this role of a guarded group")]
    AccessDenied,
    /// The receiver, or the asker of a reply, wants the first type and got the second.
    #[error("the mail is a `{1}`, where a `{0}` is wanted")]
    WrongType(Box<str>, Box<str>),
    /// One side has only [`Data`](crate::Data), and this type of the other is not registered.
    #[error("the type `{0}` is not registered, so it cannot be read or written as data")]
    NotData(Box<str>),
    /// It is data that does not fit the receiver's type, for this reason.
    #[error("malformed mail: it is no `{0}`: {1}")]
    Malformed(Box<str>, Box<str>),
    /// It answers a question that is no longer open, or that was put to another agent.
    #[error("nobody waits for this answer from this agent")]
    Late,
    /// The receiver's node is silent, or has left.
    #[error("node {0} cannot be reached")]
    NodeLost(u16),
    /// It cannot go from one node to another, or came damaged, for this reason.
    #[error("between nodes: {0}")]
    Wire(Box<str>),
    /// The receiver has no handler for it.
    #[error("the receiver has no handler for it: `receive` for mail, or `answer` for a reply")]
    NoHandler,
    /// It was part of an endless exchange, whose guests were removed.
    #[error("it was part of an endless exchange")]
    Storm,
    /// The receiver has turned it down, for this reason.
    #[error("{0}")]
    Rejected(Box<str>),
}

/// Why a question got no answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// The question or its answer did not arrive.
    #[error(transparent)]
    Undelivered(#[from] Undelivered),
    /// The time ran out.
    #[error("no answer came in time")]
    TimedOut,
    /// Each of these agents would wait for the next, and the last is the first again.
    #[error("agents would wait for each other: {}", list(.0, " asks "))]
    Cycle(Vec<AgentId>),
    /// The asked agent took the question, and ended before it answered. It may have acted on it.
    #[error("the asked agent ended before it answered")]
    Abandoned,
}

pub fn list<T: ToString>(items: &[T], separator: &str) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(separator)
}

/// How an agent ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Exit {
    /// It stopped, by itself or when asked.
    Stopped,
    /// It was killed.
    Killed,
    /// It panicked or returned an error, with this cause.
    Failed(String),
    /// It was an async agent that ignored a stop for the whole grace period.
    Aborted,
    /// It had ended before the watch began, and was held, or is not among the last 4,096 free agents that ended.
    Unknown,
    /// Its node has fallen silent, or has left. It may come back with that node.
    Lost,
}

/// What ended a stepped run: who, in which role, when and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The agent at fault and the name of its type, unless the world or an activator failed.
    pub agent: Option<(AgentId, String)>,
    /// The role in which the agent acted.
    pub role: Option<String>,
    /// The scheduler's clock.
    pub time: Time,
    /// The panic's message, or the error.
    pub cause: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "at time {}", self.time)?;
        if let Some((id, kind)) = &self.agent {
            write!(f, ", agent {id} ({kind})")?;
        }
        if let Some(role) = &self.role {
            write!(f, " in the role {role}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for Failure {}

/// Runs a user's code, and turns its panic into an error.
#[inline(always)]
pub fn shield<T>(code: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|panic| Err(panicked(panic)))
}

/// Says why a thread could not be started.
#[doc(hidden)]
pub fn no_thread(cause: impl fmt::Display) -> Error {
    anyhow::anyhow!(
        "the system refuses another thread; use fewer --threads, or raise its limit on threads or memory: {cause}"
    )
}

/// Drops a user's value, whose `drop` may panic.
#[inline]
pub fn discard<T>(value: T) -> Result {
    shield(|| {
        drop(value);
        Ok(())
    })
}

#[cold]
pub fn panicked(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    anyhow::anyhow!("panicked: {text}")
}
