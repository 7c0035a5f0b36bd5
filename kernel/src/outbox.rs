//! What handlers have asked for since the last commit.

use crate::{
    Agent, AgentId, Envelope, MailId, Refusal, RoleId, Ticket, Time, World,
    agent::Body,
    mail::{Finish, Payload},
    organisation::Change,
    rng::Dice,
    role::{Cast, Single, Target},
};
use futures::future::BoxFuture;
use serde::Serialize;
use std::any::Any;

/// Who acts, in which role, and because of which message.
#[derive(Clone, Copy, Debug, Serialize, serde::Deserialize)]
pub(crate) struct Origin {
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

/// An agent that is yet to be born.
pub(crate) struct Seed<W: World> {
    pub body: Box<dyn Body<W>>,
    pub cast: Cast,
    pub dice: Dice,
}

/// When an agent wants its next turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub enum Wake {
    /// At this time. Among ties, the higher priority goes first.
    At(Time, i32),
    /// Not until it asks again.
    Never,
}

pub(crate) enum Request<W: World> {
    Launch(Seed<W>),
    Stop,
    Kill(AgentId),
    Organise(Box<Change>),
    /// With whether it was asked for in a turn, and so concerns the stepped role alone.
    Wake(Wake, bool),
    Errand(Errand),
}

/// A request that is served alike for free and for held agents.
pub(crate) enum Errand {
    Watch(AgentId),
    Timer(Ticket, Time, Payload),
    Cancel(Ticket),
    Spawn(BoxFuture<'static, Payload>),
    Refuse(Box<Refusal>),
    /// A message that was counted as handled, and had no handler.
    Unread(Box<(Envelope, Payload)>),
}

/// A message whose receivers are yet to be chosen.
pub(crate) struct Draft {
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

pub(crate) enum Purpose {
    Tell,
    Ask(Box<(Ticket, Time, Finish)>),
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

pub(crate) struct Outbox<W: World> {
    pub influences: Vec<W::Influence>,
    /// One for each influence, once its handler has returned.
    pub origins: Vec<Origin>,
    pub requests: Vec<(Origin, Request<W>)>,
    pub drafts: Vec<Draft>,
}

impl<W: World> Default for Outbox<W> {
    fn default() -> Self {
        Self {
            influences: Vec::new(),
            origins: Vec::new(),
            requests: Vec::new(),
            drafts: Vec::new(),
        }
    }
}

impl<W: World> Outbox<W> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.influences.len() | self.requests.len() | self.drafts.len() == 0
    }

    #[inline]
    pub fn send(&mut self, origin: Origin, target: Target, payload: Payload) -> &mut Draft {
        self.drafts.push_mut(Draft::new(origin, target, payload))
    }

    /// Adds a handler's last influence, and gives all of that handler's their origin.
    #[inline(always)]
    pub fn sign(&mut self, last: Option<W::Influence>, origin: &Origin) {
        if let Some(last) = last {
            self.influences.push(last);
            self.origins.resize(self.influences.len(), *origin);
        }
    }

    #[inline]
    pub fn mark(&self) -> [usize; 2] {
        [self.requests.len(), self.drafts.len()]
    }

    /// Drops what was asked for since `mark`.
    #[cold]
    pub fn rewind(&mut self, [requests, drafts]: [usize; 2]) {
        self.influences.truncate(self.origins.len());
        self.requests.truncate(requests);
        self.drafts.truncate(drafts);
    }

    pub fn append(&mut self, later: &mut Self) {
        self.influences.append(&mut later.influences);
        self.origins.append(&mut later.origins);
        self.requests.append(&mut later.requests);
        self.drafts.append(&mut later.drafts);
    }
}

/// A turn's first request, if that is a wish for the next turn, the agent's own end, or the launch
/// of one of its own type.
/// `Y` is an `Option` of that type.
pub(crate) struct Shortcut<Y: ?Sized = dyn Any> {
    pub wish: Option<Wish>,
    pub young: Y,
}

pub(crate) enum Wish {
    Stop,
    Wake(Wake),
    Launch(Single, Dice),
}

impl<A> Shortcut<Option<A>> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { wish: None, young: None }
    }

    /// Turns the wish into an ordinary request.
    #[inline(always)]
    pub fn give_up<W: World>(&mut self, origin: Origin, out: &mut Outbox<W>)
    where
        A: Agent<W>,
    {
        if self.wish.is_some() {
            let request = match (self.wish.take(), self.young.take()) {
                (Some(Wish::Launch(role, dice)), Some(young)) => {
                    Request::Launch(Seed { body: Box::new(young), cast: role.cast(), dice })
                }
                (Some(Wish::Wake(wake)), _) => Request::Wake(wake, true),
                _ => Request::Stop,
            };
            out.requests.insert(0, (origin, request));
        }
    }
}
