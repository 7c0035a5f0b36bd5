//! What an agent has asked for, before it is carried out.

use super::{AnswerKind, Envelope};
use crate::{
    AgentId, MailId, Refusal, RoleId, Ticket, Time, Undelivered, payload::Payload, role::Target,
};
use futures::future::BoxFuture;
use serde::Serialize;

/// Who acts, in which role, and because of which message.
#[derive(Clone, Copy, Debug, Serialize, serde::Deserialize)]
pub struct Origin {
    pub by: AgentId,
    pub role: Option<RoleId>,
    /// The message being handled, and its conversation.
    pub cause: Option<(MailId, MailId)>,
}

impl Origin {
    #[inline]
    pub fn new(by: AgentId, role: Option<RoleId>) -> Self {
        Self { by, role, cause: None }
    }
}

/// A request that is served alike for free and for held agents.
pub enum ServiceRequest {
    Watch(AgentId),
    Timer(Ticket, Time, Payload),
    Cancel(Ticket),
    Spawn(BoxFuture<'static, Payload>),
    Refuse(Box<Refusal>),
    /// A message that was counted as handled, and was not.
    Unread(Box<(Envelope, Payload, Undelivered)>),
    /// Makes sure that the agent has links.
    Link,
}

/// A message whose receivers are yet to be chosen.
pub struct Draft {
    pub origin: Origin,
    pub target: Target,
    pub payload: Payload,
    /// Decides which player a message to a role goes to.
    pub draw: u64,
    pub copy: Option<fn(&Payload) -> Payload>,
    pub purpose: Purpose,
    /// Whether the origin's role stands even if the sender has one in the receiver's group.
    pub keeps_role: bool,
}

pub enum Purpose {
    Tell,
    Ask(Box<(Ticket, Time, AnswerKind)>),
    /// A question with no time-out, of which the asker keeps the record.
    Await(Ticket),
    Answer(Ticket),
}

impl Draft {
    #[inline]
    pub fn new(origin: Origin, target: Target, payload: Payload) -> Self {
        Self {
            origin,
            target,
            payload,
            draw: 0,
            copy: None,
            purpose: Purpose::Tell,
            keeps_role: false,
        }
    }

    /// The receiver and its role, if no ledger must be asked, and it is no question or answer.
    #[inline]
    pub fn plain_receiver(&self) -> Option<(AgentId, Option<RoleId>)> {
        match (&self.target, &self.purpose) {
            (&(Target::Agent(to, role @ None) | Target::Reply(to, role)), Purpose::Tell) => {
                Some((to, role))
            }
            _ => None,
        }
    }
}
