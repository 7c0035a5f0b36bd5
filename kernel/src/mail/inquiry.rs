//! An open question, to one agent or to a whole role.

use super::{MailKind, Payload};
use crate::{AgentId, AskError, Loader, Result, Saver, Ticket, Undelivered};
use anyhow::Context;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// What came of [`Context::ask`](crate::Context::ask).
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

/// Turns a closed inquiry into the asker's mail.
#[derive(Clone, Copy)]
pub(crate) struct Finish {
    pub reply: &'static MailKind,
    /// From `Answer` or `Answers` into the asker's mail.
    pub answer: &'static MailKind,
    pub close: fn(Inquiry) -> Payload,
}

impl Finish {
    fn names(&self, kernel: &crate::Kernel) -> [&'static str; 3] {
        let [answer, mail] = self.answer.names(kernel);
        [answer.split('<').next().unwrap_or_default(), self.reply.names(kernel)[0], mail]
    }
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

    pub fn save(&self, finish: &Finish, to: &mut Saver) -> Result {
        let names = finish.names(&to.kernel);
        to.put(&(names, self.ticket, &self.awaited, &self.failed, self.replies.len()))?;
        self.replies.iter().try_for_each(|(from, reply)| {
            to.put(from).and_then(|()| to.any(reply.as_any(), reply.type_name()))
        })
    }

    pub fn load(from: &mut Loader, known: &[Finish]) -> Result<(Ticket, (Self, Finish))> {
        let (names, ticket, awaited, failed, replies): ([String; 3], _, _, _, usize) =
            from.get()?;
        let finish = known.iter().find(|it| it.names(&from.kernel) == names).with_context(|| {
            let [kind, reply, mail] = &names;
            format!("a `{mail}` waits for its `{kind}<{reply}>`; declare that with `plan.asks` or `plan.asks_all`")
        })?;
        let replies =
            (0..replies).map(|_| Ok((from.get()?, from.any()?))).collect::<Result<_>>()?;
        Ok((ticket, (Self { ticket, awaited, replies, failed }, *finish)))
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
            let [wanted, got] = [std::any::type_name::<R>(), reply.type_name()];
            match reply.open() {
                Some(reply) => replies.push((from, reply)),
                None => {
                    missing.push((from, Undelivered::WrongType(wanted.into(), got.into()).into()))
                }
            }
        }
        missing.extend(inquiry.awaited.into_iter().map(|agent| (agent, AskError::TimedOut)));
        Self { ticket: inquiry.ticket, replies, missing }
    }

    pub(crate) fn finish<M: From<Self> + Send + 'static>() -> Finish {
        Finish {
            reply: MailKind::of::<R, R>(),
            answer: MailKind::of::<Self, M>(),
            close: |it| Payload::new(M::from(Self::new(it))),
        }
    }
}

impl<R: Send + 'static> Answer<R> {
    pub(crate) fn new(inquiry: Inquiry) -> Self {
        let Answers { ticket, mut replies, mut missing } = Answers::new(inquiry);
        let reply = replies.pop().map(|(_, reply)| reply);
        Self { ticket, reply: reply.ok_or_else(|| missing.swap_remove(0).1) }
    }

    pub(crate) fn finish<M: From<Self> + Send + 'static>() -> Finish {
        Finish {
            reply: MailKind::of::<R, R>(),
            answer: MailKind::of::<Self, M>(),
            close: |it| Payload::new(M::from(Self::new(it))),
        }
    }
}
