//! What agents write to resources, and what they are answered. Times are in the model's unit.

use rolecall_kernel::{Data, RoleId};
use serde::{Deserialize, Serialize};

/// The mail of a resource, as traces show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Request {
    Claim(Box<Order>),
    /// Gives back or withdraws the sender's claim of this number, or else its earliest.
    Release(Option<u32>),
    /// Makes a `put` or a `get` final. Until then its process may yet turn out to have lost a race.
    Confirm(u32),
    /// The timer of the resources themselves.
    Tick,
}

/// What a claim is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Action {
    Acquire,
    Serve(f64),
    /// An amount, or what an item must match.
    Get(Data),
    /// An amount or an item.
    Put(Data),
}

/// A claim as it is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Order {
    pub action: Action,
    pub priority: i32,
    pub patience: Option<f64>,
    pub units: u32,
    pub also: Vec<RoleId>,
    /// Set by an async agent, whose future releases the claim when it is dropped. Other senders are watched.
    pub number: Option<u32>,
}

impl Order {
    /// For one server, at priority 0 and with no end to its patience.
    pub fn new(action: Action) -> Self {
        Self { action, priority: 0, patience: None, units: 1, also: Vec::new(), number: None }
    }
}

/// Why work was interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// This agent has come with a higher priority.
    Preempted(rolecall_kernel::AgentId),
    /// The server's shift is over.
    ShiftEnd,
}

/// What has come of a claim.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Response {
    /// The servers are held, the work is done, or the amount or item has gone in or come out.
    Done,
    /// This item has come out of the store.
    Item(Box<Data>),
    /// Its patience ran out.
    GaveUp,
    /// There was no room to wait.
    TurnedAway,
    /// The work was dropped for this cause, with this much time left.
    Interrupted(Cause, f64),
    /// It can never be granted, for this reason.
    Refused(Box<str>),
}
