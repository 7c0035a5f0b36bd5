//! An open question, to one agent or to a whole role.

use crate::{
    AgentId, AskError, Ticket, Undelivered,
    payload::{MailKind, Payload},
};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// What came of a handler's `ask`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer<R> {
    /// The ticket that `ask` returned.
    pub ticket: Ticket,
    /// The reply, or why there is none.
    pub reply: Result<R, AskError>,
}

/// What came of asking a whole role.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answers<R> {
    /// The ticket that `ask_all` returned.
    pub ticket: Ticket,
    /// Who replied what, in order of arrival.
    pub replies: Vec<(AgentId, R)>,
    /// Who did not, and why. If nobody could be asked, this names the asker.
    pub missing: Vec<(AgentId, AskError)>,
}

/// Turns a closed open_question into the asker's mail.
#[derive(Clone, Copy)]
pub struct AnswerKind {
    pub reply: &'static MailKind,
    /// From `Answer` or `Answers` into the asker's mail.
    pub answer: &'static MailKind,
    pub close: fn(OpenQuestion) -> Payload,
}

pub struct OpenQuestion {
    pub ticket: Ticket,
    pub awaited: VecDeque<AgentId>,
    pub replies: Vec<(AgentId, Payload)>,
    pub failed: Vec<(AgentId, AskError)>,
}

impl OpenQuestion {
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
    #[doc(hidden)]
    pub fn new(open_question: OpenQuestion) -> Self {
        let (mut replies, mut missing) = (Vec::new(), open_question.failed);
        for (from, reply) in open_question.replies {
            let [wanted, got] = [std::any::type_name::<R>(), reply.type_name()];
            match reply.open() {
                Some(reply) => replies.push((from, reply)),
                None => {
                    missing.push((from, Undelivered::WrongType(wanted.into(), got.into()).into()))
                }
            }
        }
        missing.extend(open_question.awaited.into_iter().map(|agent| (agent, AskError::TimedOut)));
        Self { ticket: open_question.ticket, replies, missing }
    }

    #[doc(hidden)]
    pub fn finish<M: From<Self> + Send + 'static>() -> AnswerKind {
        AnswerKind {
            reply: MailKind::of::<R, R>(),
            answer: MailKind::of::<Self, M>(),
            close: |it| Payload::new(M::from(Self::new(it))),
        }
    }
}

impl<R: Send + 'static> Answer<R> {
    #[doc(hidden)]
    pub fn new(open_question: OpenQuestion) -> Self {
        let Answers { ticket, mut replies, mut missing } = Answers::new(open_question);
        let reply = replies.pop().map(|(_, reply)| reply);
        Self { ticket, reply: reply.ok_or_else(|| missing.swap_remove(0).1) }
    }

    #[doc(hidden)]
    pub fn finish<M: From<Self> + Send + 'static>() -> AnswerKind {
        AnswerKind {
            reply: MailKind::of::<R, R>(),
            answer: MailKind::of::<Self, M>(),
            close: |it| Payload::new(M::from(Self::new(it))),
        }
    }
}
