//! An open question, to one agent or to a whole role.

use super::{MailKind, Payload};
use crate::{AgentId, AskError, Ticket, Undelivered};
use std::collections::VecDeque;

/// What came of [`Context::ask`](crate::Context::ask).
#[derive(Debug)]
#[non_exhaustive]
pub struct Answer<R> {
    /// The ticket that `ask` returned.
    pub ticket: Ticket,
    /// The reply, or why there is none.
    pub reply: Result<R, AskError>,
}

/// What came of asking a whole role.
#[derive(Debug)]
#[non_exhaustive]
pub struct Answers<R> {
    /// The ticket that `ask_all` returned.
    pub ticket: Ticket,
    /// Who replied what, in order of arrival.
    pub replies: Vec<(AgentId, R)>,
    /// Who did not, and why. If nobody could be asked, this names the asker.
    pub missing: Vec<(AgentId, AskError)>,
}

/// Turns a closed inquiry into the asker's mail.
#[derive(Clone, Copy)]
pub(crate) struct Finish {
    pub reply: &'static MailKind,
    pub close: fn(Inquiry) -> Payload,
}

pub(crate) struct Inquiry {
    ticket: Ticket,
    pub awaited: VecDeque<AgentId>,
    replies: Vec<(AgentId, Payload)>,
    failed: Vec<(AgentId, AskError)>,
}

impl Inquiry {
    pub fn new(ticket: Ticket, asked: &[AgentId]) -> Self {
        Self {
            ticket,
            awaited: asked.iter().copied().collect(),
            replies: Vec::new(),
            failed: Vec::new(),
        }
    }

    pub fn awaits(&self, agent: AgentId) -> bool {
        self.awaited.contains(&agent)
    }

    pub fn hear(&mut self, from: AgentId, reply: Result<Payload, AskError>) {
        let Some(at) = self.awaited.iter().position(|agent| *agent == from) else { return };
        self.awaited.remove(at);
        match reply {
            Ok(reply) => self.replies.push((from, reply)),
            Err(error) => self.failed.push((from, error)),
        }
    }
}

impl<R: Send + 'static> Answers<R> {
    pub(crate) fn new(inquiry: Inquiry) -> Self {
        let (mut replies, mut missing) = (Vec::new(), inquiry.failed);
        for (from, reply) in inquiry.replies {
            let wrong = Undelivered::WrongType(std::any::type_name::<R>(), reply.type_name());
            match reply.open() {
                Some(reply) => replies.push((from, reply)),
                None => missing.push((from, wrong.into())),
            }
        }
        missing.extend(inquiry.awaited.into_iter().map(|agent| (agent, AskError::TimedOut)));
        Self { ticket: inquiry.ticket, replies, missing }
    }

    pub(crate) fn finish<M: From<Self> + Send + 'static>() -> Finish {
        Finish { reply: MailKind::of::<R, R>(), close: |it| Payload::new(M::from(Self::new(it))) }
    }
}

impl<R: Send + 'static> Answer<R> {
    pub(crate) fn new(inquiry: Inquiry) -> Self {
        let Answers { ticket, mut replies, mut missing } = Answers::new(inquiry);
        let reply = replies.pop().map(|(_, reply)| reply);
        Self { ticket, reply: reply.ok_or_else(|| missing.swap_remove(0).1) }
    }

    pub(crate) fn finish<M: From<Self> + Send + 'static>() -> Finish {
        Finish { reply: MailKind::of::<R, R>(), close: |it| Payload::new(M::from(Self::new(it))) }
    }
}
