//! Agents perceive a world and influence it. Only the world changes itself.

use crate::{
    Agent, AgentId, AnyRole, Picture, Recipient, Result, Rng, Role, Roles, Time,
    mail::Payload,
    organisation::{Casting, Change},
    outbox::{Origin, Outbox, Request, Seed},
    rng::Dice,
    role::{Cast, Target},
};
use serde_json::Value;
use std::{any::Any, sync::Arc};
use tokio::sync::Mutex;

/// What agents share. `()` is the world of agents that only exchange mail.
#[allow(unused_variables)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a world",
    note = "use a space, or write `impl World for {Self}`",
    note = "a context's type names the mail first: `Context<Mail, World>`"
)]
pub trait World: Send + Sync + Sized + 'static {
    /// What an agent can try.
    type Influence: Send + 'static;
    /// What the agent learns of its try. The default value means that nothing came of it.
    type Outcome: Default + Send + 'static;
    /// Whether its scheduler governs every group from the start, so that an agent stays in the run
    /// even while it has no role.
    #[doc(hidden)]
    const GOVERNS_ALL: bool = false;

    /// Turns one influence into a change and an outcome.
    fn react(
        &mut self,
        by: AgentId,
        influence: Self::Influence,
        rx: &mut Reaction<Self>,
    ) -> Self::Outcome;

    /// Names what an influence needs to itself when others come at the same time.
    fn claims(&self, by: AgentId, influence: &Self::Influence, claims: &mut Claims) {}

    /// Takes the place of `react` for an influence that lost a conflict.
    fn refused(
        &mut self,
        by: AgentId,
        influence: Self::Influence,
        rx: &mut Reaction<Self>,
    ) -> Self::Outcome {
        Self::Outcome::default()
    }

    /// Reacts to all simultaneous influences at once, under the conflict rule `combine`.
    /// It returns one outcome for each, in their order.
    fn combine(
        &mut self,
        influences: Vec<(AgentId, Self::Influence)>,
        rx: &mut Reaction<Self>,
    ) -> Vec<Self::Outcome> {
        let react = |(by, influence)| match rx.is_alive(by) {
            true => self.react(by, influence, rx),
            false => Self::Outcome::default(),
        };
        influences.into_iter().map(react).collect()
    }

    /// The world's own dynamics, for one period of its entry in the schedule. A model whose world
    /// has any is refused without that entry.
    fn evolve(&mut self, rx: &mut Reaction<Self>) {
        rx.stand_still();
    }

    /// Finds a place for a newcomer, before its `start`. An error fails the launch.
    fn place(&mut self, newcomer: &mut Newcomer) -> Result {
        Ok(())
    }

    /// Forgets an agent, after its `end`.
    fn remove(&mut self, agent: AgentId) {}

    /// Perception by name, as data, for callers that do not know the world's type.
    fn query(&self, by: AgentId, name: &str, argument: &Value, rng: &mut Rng) -> Result<Value> {
        anyhow::bail!("the world answers no query `{name}`")
    }

    /// Refuses an influence of a guest that makes no sense, such as one that names an unknown thing.
    /// The error is the guest's own, with its file and line.
    fn check(&self, influence: &Self::Influence) -> Result {
        Ok(())
    }

    /// Reads what it keeps about an agent, with no effect. In a large run it is called for a batch
    /// of agents ahead of their turns, so that the waits for memory overlap.
    #[inline(always)]
    fn prefetch(&self, agent: AgentId) {}

    /// Draws it for a viewer. If it draws nothing, agents are shown where the query `position` says.
    fn draw(&self, picture: &mut Picture) {}
}

impl World for () {
    type Influence = ();
    type Outcome = ();
    fn react(&mut self, _: AgentId, (): (), _: &mut Reaction<Self>) {}
}

/// What one influence needs to itself. It wins all of its claims, or none.
#[derive(Debug, Default)]
pub struct Claims {
    things: Vec<(&'static str, u64)>,
    priority: i64,
    denied: bool,
}

impl Claims {
    /// Claims one thing of a kind, such as `("prey", sheep)`.
    #[inline]
    pub fn claim(&mut self, kind: &'static str, thing: impl Into<u64>) {
        self.things.push((kind, thing.into()));
    }

    /// Ranks the influence under the conflict rule `priority`: the highest wins. It is 0 otherwise.
    pub fn priority(&mut self, priority: i64) {
        self.priority = priority;
    }

    /// Refuses the influence, whatever the others do.
    pub fn deny(&mut self) {
        self.denied = true;
    }

    /// Asks the world about one influence. Returns its priority, unless it is denied, and its claims.
    #[doc(hidden)]
    #[inline]
    pub fn of<W: World>(
        &mut self,
        world: &W,
        by: AgentId,
        influence: &W::Influence,
    ) -> (Option<i64>, &[(&'static str, u64)]) {
        self.things.clear();
        (self.priority, self.denied) = (0, false);
        world.claims(by, influence, self);
        ((!self.denied).then_some(self.priority), &self.things)
    }
}

/// An agent that needs a place. See [`World::place`].
pub struct Newcomer<'a> {
    pub(crate) id: AgentId,
    pub(crate) parent: Option<AgentId>,
    pub(crate) cast: &'a [Casting],
    pub(crate) rng: Rng,
}

impl Newcomer<'_> {
    /// Its identity.
    #[inline]
    pub fn id(&self) -> AgentId {
        self.id
    }

    /// The agent that launched it, if any.
    #[inline]
    pub fn parent(&self) -> Option<AgentId> {
        self.parent
    }

    /// Whether it was launched into this role.
    #[inline]
    pub fn plays(&self, role: impl Into<AnyRole>) -> bool {
        let role = role.into().id;
        self.cast.iter().any(|casting| casting.role.id == role)
    }

    /// The newcomer's own random stream.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }
}

/// Who is alive, as far as a reaction needs to know.
pub(crate) trait Census {
    fn is_alive(&self, agent: AgentId) -> bool;
    /// Dooms an agent. False if it was dead or doomed before.
    fn doom(&mut self, agent: AgentId) -> bool;
    /// Hears that the world has no dynamics.
    fn stand_still(&mut self) {}
}

/// The census of a reaction that is only tried out.
#[derive(Default)]
pub(crate) struct Trial {
    pub stands_still: bool,
}

impl Census for Trial {
    fn is_alive(&self, _: AgentId) -> bool {
        false
    }

    fn doom(&mut self, _: AgentId) -> bool {
        false
    }

    fn stand_still(&mut self) {
        self.stands_still = true;
    }
}

/// What a world can do beside changing itself.
pub struct Reaction<'a, W: World> {
    pub(crate) now: Time,
    pub(crate) origin: &'a Origin,
    pub(crate) chance: &'a mut Chance,
    pub(crate) census: &'a mut dyn Census,
    pub(crate) out: &'a mut Outbox<W>,
}

/// An agent, its role and the message that it was handling. See [`Reaction::send_as`].
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Sender(pub(crate) Origin);

/// The world's own randomness.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Chance {
    rng: Rng,
    births: Dice,
}

impl Chance {
    /// For the empty world, which never draws.
    #[inline]
    pub fn unused() -> Self {
        Self { rng: Rng::new(0), births: Dice::new(Rng::new(0)) }
    }

    pub fn new(seed: &Rng) -> Self {
        Self { rng: seed.named("world"), births: Dice::new(seed.named("births")) }
    }
}

impl<W: World> Reaction<'_, W> {
    /// The time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The world's own random stream.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.chance.rng
    }

    /// In `evolve`, says that the world has no dynamics, and so needs no entry in the schedule.
    #[doc(hidden)]
    pub fn stand_still(&mut self) {
        self.census.stand_still();
    }

    /// Whether an agent lives, and has not been killed in this commit.
    pub fn is_alive(&self, agent: AgentId) -> bool {
        self.census.is_alive(agent)
    }

    /// Kills an agent and drops its pending influences. False if it was dead or killed already.
    #[inline]
    pub fn kill(&mut self, agent: AgentId) -> bool {
        self.census.doom(agent)
    }

    /// Sends a message in the name of the influencing agent, or else of [`AgentId::WORLD`].
    pub fn send<T: Send + 'static>(&mut self, to: impl Recipient<T>, mail: T) {
        let draw = self.rng().bits();
        self.out.send(*self.origin, to.into().target, Payload::new(mail)).draw = draw;
    }

    /// Sends a copy of a message to every player of a role but the influencing agent.
    pub fn broadcast<T: Clone + Send + 'static>(&mut self, role: Role<T>, mail: T) {
        self.out.send(*self.origin, Target::All(role.any), Payload::new(mail)).copy =
            Some(Payload::copy::<T>);
    }

    /// Sends a message that an agent wrote earlier, in that agent's name.
    #[doc(hidden)]
    pub fn send_as<T: Send + 'static>(&mut self, sender: Sender, to: impl Recipient<T>, mail: T) {
        let draw = self.rng().bits();
        let draft = self.out.send(sender.0, to.into().target, Payload::new(mail));
        (draft.draw, draft.keeps_role) = (draw, true);
    }

    /// Makes a held agent, whose mail type is `M`, join a role. A refusal goes to that agent.
    pub fn join<M: Send + 'static>(&mut self, agent: AgentId, role: Role<M>) {
        self.organise(agent, Change::Join(Cast::of::<M>(role).0.remove(0)));
    }

    /// Makes a held agent leave a role. A refusal goes to that agent.
    pub fn leave(&mut self, agent: AgentId, role: impl Into<AnyRole>) {
        self.organise(agent, Change::Leave(role.into()));
    }

    fn organise(&mut self, agent: AgentId, change: Change) {
        if self.is_alive(agent) {
            self.out.requests.push((Origin::new(agent, None), Request::Organise(Box::new(change))));
        }
    }

    /// Launches an agent.
    pub fn launch<A: Agent<W>>(&mut self, roles: impl Roles<A::Mail>, agent: A) {
        let seed =
            Seed { body: Box::new(agent), cast: Cast::of(roles), dice: self.chance.births.child() };
        self.out.requests.push((*self.origin, Request::Launch(seed)));
    }
}

/// A world behind a lock, in which free agents can live. See
/// [`Kernel::launch_in`](crate::Kernel::launch_in).
pub struct SharedWorld<W>(pub(crate) Arc<Mutex<Land<W>>>);

/// A world with its randomness.
pub(crate) struct Land<W> {
    pub world: W,
    pub chance: Chance,
}

impl<W: World> Land<W> {
    #[inline]
    pub fn remove(&mut self, agent: AgentId) -> Result {
        crate::shield(|| {
            self.world.remove(agent);
            Ok(())
        })
    }
}

impl<W: World> SharedWorld<W> {
    /// Shares a world, whose own stream comes from `seed`.
    pub fn new(world: W, seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Land { world, chance: Chance::new(&Rng::new(seed)) })))
    }

    /// Looks at the world between the agents' turns.
    pub async fn read<T>(&self, look: impl FnOnce(&W) -> T) -> T {
        look(&self.0.lock().await.world)
    }

    /// The lock that a free agent of this world takes. The empty world needs none.
    pub(crate) fn home(&self) -> Option<Self> {
        empty::<W>().is_none().then(|| self.clone())
    }

    /// Equal for two homes in one world.
    pub(crate) fn identity(home: &Option<Self>) -> usize {
        home.as_ref().map_or(0, |world| Arc::as_ptr(&world.0).addr())
    }
}

impl<W> Clone for SharedWorld<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// The empty world, if that is what `W` is.
#[inline]
pub(crate) fn empty<W: World>() -> Option<W> {
    (Box::new(()) as Box<dyn Any>).downcast().ok().map(|world| *world)
}
