//! Agents perceive a world and influence it. Only the world changes itself.

use crate::{Picture, Plain, PlainAct, PlainNeighbour, PlainQuery, Reaction, any_agent::Birth};
use rolecall_kernel::{AgentId, AnyRole, Result, Rng, Time};
use serde_json::Value;
use std::any::{Any, type_name};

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

    /// Carries out some simultaneous influences on several threads, ahead of the others. No two are of
    /// one agent. It may take only those whose place in the order changes nothing.
    #[doc(hidden)]
    const REACT_APART: Option<ReactApart<Self>> = None;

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

    /// Is told the time whenever the clock has moved on. A world with roads in it passes that on to them.
    #[inline(always)]
    fn advance(&mut self, now: Time) {}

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

    /// The answer of [`query`](Self::query), if it is plain. Otherwise it must draw nothing.
    #[doc(hidden)]
    fn plain_query(
        &self,
        by: AgentId,
        query: PlainQuery,
        rng: &mut Rng,
        neighbours: &mut Vec<PlainNeighbour>,
    ) -> Option<Plain> {
        None
    }

    /// The influence that a guest's `move` or `show` would be read as, if it passes the check.
    #[doc(hidden)]
    fn plain_influence(&self, act: PlainAct) -> Option<Self::Influence> {
        None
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

type ReactApart<W> = fn(&mut W, &mut [Pending<W>]);

/// An agent, with its influence or else the outcome of that.
pub type Pending<W> = (AgentId, Option<<W as World>::Influence>, Option<<W as World>::Outcome>);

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
    pub(crate) birth: Birth<'a>,
    /// An `Option` of it, and the name of its type.
    pub(crate) mark: Option<(&'a mut dyn Any, &'static str)>,
    pub(crate) rng: Rng,
}

impl Newcomer<'_> {
    /// Its identity.
    #[inline]
    pub fn id(&self) -> AgentId {
        self.birth.id
    }

    /// The agent that launched it, if any.
    #[inline]
    pub fn parent(&self) -> Option<AgentId> {
        self.birth.parent
    }

    /// Whether it was launched into this role.
    #[inline]
    pub fn plays(&self, role: impl Into<AnyRole>) -> bool {
        let role = role.into().id();
        self.birth.roles.iter().any(|requested| requested.role.id() == role)
    }

    /// Takes its [mark](crate::Agent::mark), if it has one. It is an error if that is no `T`.
    #[inline]
    pub fn mark<T: Any>(&mut self) -> Result<Option<T>> {
        let Some((mark, name)) = &mut self.mark else { return Ok(None) };
        let misfit = || {
            anyhow::anyhow!("its mark is a `{name}`, and the world shows `{}`", type_name::<T>())
        };
        mark.downcast_mut().map(Option::take).ok_or_else(misfit)
    }

    /// The newcomer's own random stream.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }
}
