//! What travels through a mailbox: letters, which users send, and the kernel's own signals.

use super::{Draft, Origin, Purpose};
use crate::{
    AgentId, AskError, Exit, LifeError, MailId, Refusal, RoleId, Ticket, Time, Undelivered,
    payload::Payload, role::Target,
};
use serde::{Deserialize, Serialize};

/// What every message says about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Envelope {
    /// This message. Each copy of a broadcast has its own.
    pub id: MailId,
    /// The sender.
    pub from: AgentId,
    /// The role in which the sender wrote, preferably one in the receiver's group.
    pub from_role: Option<RoleId>,
    /// The receiver, or the sender if nobody could be chosen.
    pub to: AgentId,
    /// The role to which it was sent.
    pub to_role: Option<RoleId>,
    /// The first message of the exchange. Whatever is sent while handling a message keeps it.
    pub conversation: MailId,
    /// The message that the sender was handling.
    pub cause: Option<MailId>,
    pub(crate) question: Option<Ticket>,
}

impl Envelope {
    #[inline]
    pub(crate) fn new(
        id: MailId,
        origin: &Origin,
        to: AgentId,
        [from_role, to_role]: [Option<RoleId>; 2],
    ) -> Self {
        Self {
            id,
            from: origin.by,
            from_role,
            to,
            to_role,
            conversation: origin.cause.map_or(id, |(_, conversation)| conversation),
            cause: origin.cause.map(|(cause, _)| cause),
            question: None,
        }
    }

    /// Whether the sender waits for a reply.
    pub fn is_question(&self) -> bool {
        self.question.is_some()
    }

    /// Whether nothing but a reply can make the sender go on.
    #[doc(hidden)]
    pub fn is_sender_blocked(&self) -> bool {
        self.question.is_some_and(|ticket| ticket.waiting() == crate::id::Waiting::Blocked)
    }

    /// The origin of whatever the receiver does about this message.
    #[inline]
    #[doc(hidden)]
    pub fn handling(&self) -> Origin {
        Origin { by: self.to, role: self.to_role, cause: Some((self.id, self.conversation)) }
    }

    #[inline]
    #[doc(hidden)]
    pub fn reply(&self, by: AgentId, payload: Payload) -> Draft {
        let origin = Origin { by, ..self.handling() };
        let purpose = self.question.map_or(Purpose::Tell, Purpose::Answer);
        Draft { purpose, ..Draft::new(origin, Target::Reply(self.from, self.from_role), payload) }
    }
}

/// A message that was sent and never handled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeadLetter {
    /// Its envelope.
    pub envelope: Envelope,
    /// Why it did not arrive.
    pub reason: Undelivered,
    /// When that was found.
    pub time: Time,
    /// The message, if its type is [registered](crate::Kernel::register) and it is no longer than 16 KiB as JSON.
    pub body: Option<serde_json::Value>,
}

/// Counts of mail, one for each receiver. Whenever none is in motion,
/// `sent = handled + waiting + dead`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// Messages sent, timers that fired included.
    pub sent: u64,
    /// Messages that reached their receiver's code.
    pub handled: u64,
    /// Messages in mailboxes.
    pub waiting: u64,
    /// Dead letters.
    pub dead: u64,
}

pub struct Letter {
    pub envelope: Envelope,
    pub payload: Payload,
    /// The question that this answers. The box keeps an item within 128 bytes, which move quickly.
    pub answers: Option<Box<Ticket>>,
}

impl Letter {
    #[inline]
    pub fn answered(&self) -> Option<Ticket> {
        self.answers.as_deref().copied()
    }
}

/// Signals keep their order with letters, but are neither bounded nor counted.
pub enum Signal {
    Watch(Ticket),
    Notice(Notice),
    Refused(Refusal),
    /// This agent will not answer the ticket's question.
    Unanswered(AgentId, AskError),
    /// Nobody waits for the answer any more.
    Forget(Ticket),
    /// Ends the receiver, and overtakes its mail. The ticket hears of a refusal.
    End(Exit, Ticket),
}

pub enum Item {
    Letter(Letter),
    Signal(Ticket, Box<Signal>),
    /// For a stage.
    /// A request to the custodian whose inbox it is in.
    Order(Box<dyn std::any::Any + Send>),
}

impl Signal {
    pub fn to(self, ticket: Ticket) -> Item {
        Item::Signal(ticket, Box::new(self))
    }

    pub fn for_agent(self, agent: AgentId) -> Item {
        self.to(Ticket::of(agent))
    }

    /// What the sender is told when `agent` cannot take this signal. `Late` means that the agent
    /// is ending, and any other reason that it is gone.
    pub fn bounce(self, agent: AgentId, why: &Undelivered, exit: &Exit) -> Option<Item> {
        match (self, why) {
            (Self::Watch(by), _) => Some(Self::Notice(Notice::Ended(agent, exit.clone())).to(by)),
            (Self::End(_, by), Undelivered::Late) => {
                Some(Self::Refused(LifeError::AlreadyEnding(agent).into()).to(by))
            }
            (Self::End(_, by), _) => {
                Some(Self::Refused(LifeError::NoSuchAgent(agent).into()).to(by))
            }
            _ => None,
        }
    }
}

impl Item {
    #[inline]
    pub fn receiver(&self) -> Ticket {
        match self {
            Self::Letter(letter) => letter.answered().unwrap_or(Ticket::of(letter.envelope.to)),
            Self::Signal(to, _) => *to,
            Self::Order(_) => Ticket::of(AgentId::NOBODY),
        }
    }

    #[inline]
    pub fn is_letter(&self) -> bool {
        matches!(self, Self::Letter(_))
    }
}

/// What a watcher is told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A watched agent ended.
    Ended(AgentId, Exit),
    /// An agent joined a watched role.
    Joined(AgentId, RoleId),
    /// An agent left a watched role, or ended.
    Left(AgentId, RoleId),
}
