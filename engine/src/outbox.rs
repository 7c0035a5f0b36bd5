//! What handlers have asked for since the last commit.

use crate::{
    Agent, World,
    any_agent::{AnyAgent, Object},
    errand::Errand,
    observations::Observation,
};
use rolecall_kernel::{
    AgentId, Roles, Time,
    custody::{
        Change, Draft, Origin, Payload, RngState, RoleRequests, ServiceRequest, SingleRole, Target,
    },
};
use serde::{Deserialize, Serialize};
use std::any::Any;

pub(crate) struct Unborn {
    pub agent: Box<dyn AnyAgent>,
    pub roles: RoleRequests,
    pub rng_state: RngState,
}

impl Unborn {
    #[inline]
    pub fn new<A: Agent<W>, W: World>(agent: A, roles: RoleRequests, rng_state: RngState) -> Self {
        Self { agent: Box::new(Object::new(agent)), roles, rng_state }
    }
}

/// When an agent wants its next turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wake {
    /// At this time. Among ties, the higher priority goes first.
    At(Time, i32),
    /// Not until it asks again.
    Never,
}

pub(crate) enum Request {
    Launch(Unborn),
    Stop,
    Kill(AgentId),
    Organise(Box<Change>),
    /// With whether it was asked for in a turn, and so concerns the stepped role alone.
    Wake(Wake, bool),
    Service(ServiceRequest),
    Observe(Observation),
    /// Of a process, with the number of the ticket under which it awaits the result, if it does.
    Errand(Option<u64>, Box<Errand>),
}

#[derive(Default)]
pub(crate) struct Outbox {
    /// One for each of the world's waiting influences, once its handler has returned.
    pub origins: Vec<Origin>,
    pub requests: Vec<(Origin, Request)>,
    pub drafts: Vec<Draft>,
    /// Whether the world has said that it has no dynamics.
    pub stands_still: bool,
}

impl Outbox {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.origins.len() | self.requests.len() | self.drafts.len() == 0
    }

    #[inline]
    pub fn send(&mut self, origin: Origin, target: Target, payload: Payload) -> &mut Draft {
        self.drafts.push_mut(Draft::new(origin, target, payload))
    }

    /// It takes no context, so that an inlined handler's can stay in registers.
    #[inline(never)]
    pub fn launch<A: Agent<W>, W: World>(
        &mut self,
        origin: Origin,
        roles: impl Roles<A::Mail>,
        agent: A,
        rng_state: RngState,
    ) {
        self.requests.push((
            origin,
            Request::Launch(Unborn::new(agent, RoleRequests::of(roles), rng_state)),
        ));
    }

    #[inline]
    pub fn mark(&self) -> [usize; 2] {
        [self.requests.len(), self.drafts.len()]
    }

    /// Drops what was asked for since `mark`.
    #[cold]
    pub fn rewind(&mut self, [requests, drafts]: [usize; 2]) {
        self.requests.truncate(requests);
        self.drafts.truncate(drafts);
    }

    pub fn append(&mut self, later: &mut Self) {
        self.origins.append(&mut later.origins);
        self.requests.append(&mut later.requests);
        self.drafts.append(&mut later.drafts);
    }
}

/// A turn's first request, if its population can carry that out by itself.
/// `C` is an `Option` of the agent's own type.
pub(crate) struct Inline<C: ?Sized = dyn Any> {
    pub command: Option<InlineCommand>,
    pub child: C,
}

pub(crate) enum InlineCommand {
    Stop,
    Wake(Wake),
    Launch(SingleRole, RngState),
}

impl<A> Inline<Option<A>> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { command: None, child: None }
    }

    /// Turns the command into an ordinary request.
    #[inline(always)]
    pub fn defer<W: World>(&mut self, origin: Origin, out: &mut Outbox)
    where
        A: Agent<W>,
    {
        if self.command.is_some() {
            let request = match (self.command.take(), self.child.take()) {
                (Some(InlineCommand::Launch(role, rng_state)), Some(child)) => {
                    Request::Launch(Unborn::new(child, role.requests(), rng_state))
                }
                (Some(InlineCommand::Wake(wake)), _) => Request::Wake(wake, true),
                _ => Request::Stop,
            };
            out.requests.insert(0, (origin, request));
        }
    }
}
