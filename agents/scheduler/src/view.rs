//! A look at a run between its steps.

use crate::{Scheduler, scheduler::ITS_WORLD};
use rolecall_engine::{Digest, InColumns, Summary, World};
use rolecall_kernel::{AgentId, AnyRole, Failure, Result, RoleId, Tally, Time};
use std::any::Any;

/// What probes can read. Nothing that is done with it changes the run.
pub struct View<'a, W: World = ()>(pub(crate) &'a Scheduler<W>);

impl<'a, W: World> View<'a, W> {
    /// The clock.
    pub fn now(&self) -> Time {
        self.0.stage.now()
    }

    /// The world.
    pub fn world(&self) -> &'a W {
        self.0.stage.world().downcast_ref().expect(ITS_WORLD)
    }

    /// The number of a role's players.
    pub fn count(&self, role: impl Into<AnyRole>) -> usize {
        self.0.stage.count(role)
    }

    /// A role's players, in joining order.
    pub fn players<R: Into<AnyRole>>(
        &self,
        role: R,
    ) -> impl Iterator<Item = AgentId> + use<'a, W, R> {
        self.0.stage.players(role.into())
    }

    /// A held agent, if it is of this type.
    ///
    /// # Panics
    /// If it is the row of a table, which only [`for_each`](Self::for_each) can show.
    pub fn agent<A: Any>(&self, agent: impl Into<AgentId>) -> Option<&'a A> {
        let (name, agent) = self.0.stage.agent(agent.into())?;
        assert!(
            !agent.is::<InColumns<A>>(),
            "`{name}` is kept in columns; read it with `View::for_each`"
        );
        agent.downcast_ref()
    }

    /// Looks at those players of a role that are of this type, in joining order. They may be rows of a table.
    #[inline]
    pub fn for_each<A: Any>(&self, role: impl Into<AnyRole>, look: impl FnMut(AgentId, &A)) {
        self.0.stage.for_each(role.into(), look);
    }

    /// Those players of a role that are of this type, in joining order.
    pub fn agents<A: Any>(&self, role: impl Into<AnyRole>) -> impl Iterator<Item = &'a A> {
        let view = View(self.0);
        self.0.stage.players(role.into()).filter_map(move |agent| view.agent(agent))
    }

    /// Every held agent.
    pub fn everybody(&self) -> impl Iterator<Item = AgentId> + use<'a, W> {
        self.0.stage.agents()
    }

    /// The roles that were ever named, each with its name and its number of players.
    pub fn roles(&self) -> impl Iterator<Item = (RoleId, &'a str, usize)> + use<'a, W> {
        self.0.stage.roles()
    }

    /// An agent's roles.
    pub fn roles_of(&self, agent: AgentId) -> impl Iterator<Item = RoleId> + use<'a, W> {
        self.0.stage.roles_of(agent)
    }

    /// The number of agents that the scheduler holds.
    pub fn population(&self) -> usize {
        self.0.stage.population()
    }

    /// The counts of the mail to held agents.
    pub fn tally(&self) -> Tally {
        self.0.stage.tally()
    }

    /// What agents have observed under a name since the warm-up, or the values that a gauge has had.
    pub fn observed(&self, name: &str) -> Option<Summary> {
        self.0.stage.observations.summary(name, self.now())
    }

    /// The time before which no observation counts.
    pub fn warm_up(&self) -> Time {
        self.0.stage.observations.warm_up
    }

    /// The number of turns given so far.
    pub fn turns(&self) -> u64 {
        self.0.schedule.turns()
    }

    /// The number of influences that lost a conflict. Under `combine`, those that would have lost
    /// under `random`.
    pub fn conflicts(&self) -> u64 {
        self.0.schedule.conflicts()
    }

    /// The latest hundred agents that were removed for failing: injected guests, or any under `OnFailure::Remove`.
    pub fn removed(&self) -> impl Iterator<Item = &'a Failure> + use<'a, W> {
        self.0.stage.removed()
    }

    /// How many agents were removed for failing.
    pub fn removals(&self) -> u64 {
        self.0.stage.removals()
    }

    /// The run's fingerprint. It fails if a registered type cannot be serialised.
    pub fn digest(&self) -> Result<Digest> {
        self.0.stage.digest(&self.0.schedule.pending())
    }
}
