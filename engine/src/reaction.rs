//! What a world can do beside changing itself.

use crate::{
    Agent, World,
    outbox::{Outbox, Request},
    slots::{Life, Slots},
};
use rolecall_kernel::{
    AgentId, AnyRole, Exit, Kernel, Recipient, Rng, Role, Roles, Ticket, Time,
    custody::{Change, Draft, Mailbox, Origin, Payload, RngState, RoleRequests, Signal, Target},
};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

/// Who is alive, as far as a reaction needs to know.
pub(crate) struct Census<'a> {
    pub kernel: &'a Kernel,
    pub actors: Actors<'a>,
}

pub(crate) enum Actors<'a> {
    Held(&'a mut Slots),
    /// One free agent, with its mailbox unless it is ending.
    Free(Option<&'a Mailbox>),
}

impl Census<'_> {
    #[inline(always)]
    pub fn reborrow(&mut self) -> Census<'_> {
        let actors = match &mut self.actors {
            Actors::Held(slots) => Actors::Held(slots),
            Actors::Free(mailbox) => Actors::Free(*mailbox),
        };
        Census { kernel: self.kernel, actors }
    }

    /// False if it was killed before its influence came up.
    #[inline(always)]
    pub fn may_act(&self, agent: AgentId) -> bool {
        match &self.actors {
            Actors::Held(slots) => {
                slots.of.get(agent).map_or(agent == AgentId::WORLD, |it| it.life() != Life::Doomed)
            }
            Actors::Free(mailbox) => mailbox.is_none_or(|it| it.exit() != Some(Exit::Killed)),
        }
    }

    /// A stage's agents are out of a free agent's sight, and count as alive there.
    fn is_alive(&self, agent: AgentId) -> bool {
        if let Actors::Held(slots) = &self.actors
            && slots.of.get(agent).is_some()
        {
            return slots.is_alive(agent);
        }
        let is_unseen = matches!(self.actors, Actors::Free(_)) && agent.issuer().is_stage();
        self.kernel.core.mailbox(agent).map_or(is_unseen, |mailbox| mailbox.exit().is_none())
    }

    #[inline]
    fn kill(&mut self, agent: AgentId) -> bool {
        match &mut self.actors {
            Actors::Held(slots) if slots.of.get(agent).is_some() => slots.doom(agent, Exit::Killed),
            _ => self.reborrow().kill_by_signal(agent),
        }
    }

    #[inline(never)]
    fn kill_by_signal(self, agent: AgentId) -> bool {
        let end = Signal::End(Exit::Killed, Ticket::of(AgentId::NOBODY));
        self.is_alive(agent) && self.kernel.core.post(end.for_agent(agent), None).is_ok()
    }
}

/// The world's own randomness.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WorldRng {
    rng: Rng,
    births: RngState,
}

impl WorldRng {
    /// For the empty world, which never draws.
    #[inline]
    pub fn unused() -> Self {
        Self { rng: Rng::new(0), births: RngState::new(Rng::new(0)) }
    }

    pub fn new(seed: &Rng) -> Self {
        Self { rng: seed.named("world"), births: RngState::new(seed.named("births")) }
    }
}

/// A [`Reaction`] of a world whose type is not known.
pub struct AnyReaction<'a> {
    now: Time,
    origin: &'a Origin,
    rng: &'a mut WorldRng,
    census: Census<'a>,
    out: &'a mut Outbox,
}

impl<'a> AnyReaction<'a> {
    #[inline(always)]
    pub(crate) fn new(
        now: Time,
        origin: &'a Origin,
        rng: &'a mut WorldRng,
        census: Census<'a>,
        out: &'a mut Outbox,
    ) -> Self {
        Self { now, origin, rng, census, out }
    }

    /// For the type that the world has.
    #[inline(always)]
    pub fn typed<W: World>(self) -> Reaction<'a, W> {
        Reaction(self, PhantomData)
    }

    fn send(&mut self, origin: Origin, target: Target, mail: Payload) -> &mut Draft {
        let draft = self.out.send(origin, target, mail);
        draft.draw = self.rng.rng.bits();
        draft
    }

    fn organise(&mut self, agent: AgentId, change: Change) {
        if self.census.is_alive(agent) {
            self.out.requests.push((Origin::new(agent, None), Request::Organise(Box::new(change))));
        }
    }
}

/// What a world can do beside changing itself.
pub struct Reaction<'a, W: World>(AnyReaction<'a>, PhantomData<fn(W)>);

/// An agent, its role and the message that it was handling. See [`Reaction::send_as`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sender(pub(crate) Origin);

impl<W: World> Reaction<'_, W> {
    /// The time.
    pub fn now(&self) -> Time {
        self.0.now
    }

    /// The world's own random stream.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.0.rng.rng
    }

    /// In `evolve`, says that the world has no dynamics, and so needs no entry in the schedule.
    #[doc(hidden)]
    pub fn stand_still(&mut self) {
        self.0.out.stands_still = true;
    }

    /// Whether an agent lives, and has not been killed in this commit.
    pub fn is_alive(&self, agent: AgentId) -> bool {
        self.0.census.is_alive(agent)
    }

    /// Kills an agent and drops its pending influences. False if it was dead or killed already.
    #[inline]
    pub fn kill(&mut self, agent: AgentId) -> bool {
        self.0.census.kill(agent)
    }

    /// Sends a message in the name of the influencing agent, or else of [`AgentId::WORLD`].
    pub fn send<T: Send + 'static>(&mut self, to: impl Recipient<T>, mail: T) {
        self.0.send(*self.0.origin, to.into().target, Payload::new(mail));
    }

    /// Sends a copy of a message to every player of a role but the influencing agent.
    pub fn broadcast<T: Clone + Send + 'static>(&mut self, role: Role<T>, mail: T) {
        self.0.out.send(*self.0.origin, Target::All(role.into()), Payload::new(mail)).copy =
            Some(Payload::copy::<T>);
    }

    /// Sends a message that an agent wrote earlier, in that agent's name.
    #[doc(hidden)]
    pub fn send_as<T: Send + 'static>(&mut self, sender: Sender, to: impl Recipient<T>, mail: T) {
        self.0.send(sender.0, to.into().target, Payload::new(mail)).keeps_role = true;
    }

    /// Makes a held agent, whose mail type is `M`, join a role. A refusal goes to that agent.
    pub fn join<M: Send + 'static>(&mut self, agent: AgentId, role: Role<M>) {
        self.0.organise(agent, Change::Join(RoleRequests::of::<M>(role).0.remove(0)));
    }

    /// Makes a held agent leave a role. A refusal goes to that agent.
    pub fn leave(&mut self, agent: AgentId, role: impl Into<AnyRole>) {
        self.0.organise(agent, Change::Leave(role.into()));
    }

    /// Gives a held agent a turn now, or its policy's next, however long it has asked to wait.
    pub fn wake(&mut self, agent: AgentId) {
        if matches!(self.0.census.actors, Actors::Held(_)) && self.is_alive(agent) {
            let wake = Request::Wake(crate::Wake::At(self.now(), 0), false);
            self.0.out.requests.push((Origin::new(agent, None), wake));
        }
    }

    /// Launches an agent.
    pub fn launch<A: Agent<W>>(&mut self, roles: impl Roles<A::Mail>, agent: A) {
        self.0.out.launch(*self.0.origin, roles, agent, self.0.rng.births.child());
    }
}
