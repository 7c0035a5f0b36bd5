//! The scheduler as a plain value, which can be stepped by hand, by its own agent or by another.

use crate::View;
use rolecall_activators::{AnyEntry, Entry, Schedule, ScheduleError};
use rolecall_engine::{
    Agent, Context, Limits, Newcomer, OnFailure, Reaction, SharedWorld, Stage, World,
};
use rolecall_kernel::{
    Address, AgentId, Failure, IntoTime, Kernel, LifeError, Result, Rng, RoleError, Roles, Rules,
    Time,
};
use std::marker::PhantomData;

pub(crate) const ITS_WORLD: &str = "a scheduler keeps the world that it was made with";

/// Owns a clock, a world and an ordered list of activators, and holds the agents of the groups that
/// those activators follow.
///
/// Step it directly, or [`start`](Self::start) it as an agent that is driven by mail. It is also a
/// steppable [`Agent`] itself, so one scheduler can step another. Dropping it ends its agents.
///
/// While it is stepped directly, it serves the rest of the kernel only within its own methods.
/// Start it before awaiting anything that concerns its groups or its agents.
pub struct Scheduler<W: World = ()> {
    pub(crate) stage: Stage,
    pub(crate) schedule: Schedule,
    per_turn: Time,
    world: PhantomData<fn(W) -> W>,
}

impl<W: World> Scheduler<W> {
    /// A scheduler at time 0, with no activators. All the run's randomness comes from `seed`.
    pub fn new(kernel: &Kernel, world: W, seed: u64) -> Result<Self, LifeError> {
        Ok(Self {
            stage: Stage::new(kernel, world, seed)?,
            schedule: Schedule::default(),
            per_turn: Time::units(1),
            world: PhantomData,
        })
    }

    /// A look at the run.
    pub fn view(&self) -> View<'_, W> {
        View(self)
    }

    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        self.stage.kernel()
    }

    /// The world, to change between steps.
    pub fn world_mut(&mut self) -> &mut W {
        self.stage.world_mut().downcast_mut().expect(ITS_WORLD)
    }

    /// A handle for launching free agents into the world. They act between a started scheduler's steps.
    pub fn shared_world(&self) -> SharedWorld<W> {
        self.stage.shared_world()
    }

    /// Sets how many threads a `buffered` pass may use. It changes the speed, and never the result.
    pub fn set_threads(&mut self, threads: usize) {
        self.schedule.set_threads(threads);
    }

    /// Sets what happens when a held agent panics or returns an error.
    pub fn set_on_failure(&mut self, on_failure: OnFailure) {
        self.stage.on_failure = on_failure;
    }

    /// Sets what happens when an injected guest fails. It is removed otherwise.
    pub fn set_on_guest_failure(&mut self, on_failure: OnFailure) {
        self.stage.on_guest_failure = on_failure;
    }

    /// Sets when an exchange within one instant counts as endless.
    pub fn set_limits(&mut self, limits: Limits) {
        self.stage.limits = limits;
    }

    /// Sets the time before which no observation counts. It must be set before the first.
    pub fn set_warm_up(&mut self, until: Time) {
        self.stage.observations.warm_up = until;
    }

    /// Sets how far the clock goes each time that another scheduler steps this one. It is 1 otherwise.
    pub fn set_time_per_turn(&mut self, time: Time) {
        self.per_turn = time;
    }

    /// Governs a group that no activator follows, so that its members are held too.
    pub fn govern(&mut self, group: &str) -> Result<(), RoleError> {
        self.stage.govern(group)
    }

    /// Governs every group that a held agent joins, and keeps agents that have no role. Nothing then
    /// slips out of the run to become a free task.
    pub fn govern_all(&mut self) {
        self.stage.governs_all = true;
    }

    /// Governs a group, and gives it rules that last even while it is empty.
    pub fn declare_group(&mut self, group: &str, rules: Rules) -> Result<(), RoleError> {
        self.stage.declare_group(group, rules)
    }

    /// Launches a held agent, and commits what its `start` asks for.
    pub fn launch<A: Agent<W>>(
        &mut self,
        roles: impl Roles<A::Mail>,
        agent: A,
    ) -> Result<Address<A::Mail>> {
        self.stage.launch(roles, agent, None)
    }

    /// Runs code that launches agents, and calls their `start` when all have their roles and places.
    /// The mail that they send then is delivered when all have started.
    pub fn set_up<T>(&mut self, launch: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.stage.begin_set_up();
        let launched = launch(self)?;
        self.stage.end_set_up(false)?;
        Ok(launched)
    }

    /// Like [`launch`](Self::launch), with `place` instead of [`World::place`].
    pub fn launch_at<A: Agent<W>>(
        &mut self,
        roles: impl Roles<A::Mail>,
        agent: A,
        place: impl FnOnce(&mut W, &mut Newcomer) -> Result,
    ) -> Result<Address<A::Mail>> {
        let mut place = Some(place);
        let place = &mut |world: &mut dyn std::any::Any, newcomer: &mut Newcomer| {
            place
                .take()
                .map_or(Ok(()), |place| place(world.downcast_mut().expect(ITS_WORLD), newcomer))
        };
        self.stage.launch(roles, agent, Some(place))
    }

    /// Launches all of some agents, or else none, and returns them. Their random streams come from `stream`.
    #[doc(hidden)]
    pub fn launch_all<A: Agent<W>>(
        &mut self,
        roles: impl Roles<A::Mail>,
        agents: impl IntoIterator<Item = Result<A>>,
        stream: &Rng,
    ) -> Result<Vec<AgentId>> {
        self.stage.launch_all(roles, agents, stream)
    }

    /// Acts for the world between two steps, and commits: it can kill, launch and send mail.
    pub fn intervene(&mut self, act: impl FnOnce(&mut W, &mut Reaction<W>)) -> Result<(), Failure> {
        let mut act = Some(act);
        self.stage.change_world(&mut |world, rx| {
            if let Some(act) = act.take() {
                act(world.downcast_mut().expect(ITS_WORLD), &mut rx.typed());
            }
            Ok(())
        })
    }

    /// Changes every held agent of a type, between two steps.
    pub fn change_agents<A: Agent<W>>(&mut self, mut change: impl FnMut(&mut A)) {
        for agent in Vec::from_iter(self.stage.agents()) {
            self.stage.change(agent, &mut change);
        }
    }

    /// The schedule's entries with their names, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &AnyEntry)> {
        self.schedule.entries()
    }

    /// Adds an entry at the end of the schedule, and returns its name. The scheduler comes to govern
    /// the groups of its roles.
    pub fn add(&mut self, entry: impl Into<Entry<W>>) -> Result<String, ScheduleError> {
        self.schedule.add(&mut self.stage, entry.into().into_any()?)
    }

    /// Removes an entry. Its agents stay held.
    pub fn remove(&mut self, name: &str) -> Result<(), ScheduleError> {
        self.schedule.remove(&mut self.stage, name)
    }

    /// Puts an entry in the place of another, under that one's name.
    pub fn replace(&mut self, name: &str, entry: impl Into<Entry<W>>) -> Result<(), ScheduleError> {
        self.schedule.replace(&mut self.stage, name, entry.into().into_any()?)
    }

    /// Moves the named entries to the front of the schedule, in this order.
    pub fn reorder(&mut self, names: &[impl AsRef<str>]) -> Result<(), ScheduleError> {
        self.schedule.reorder(names)
    }

    /// Empties the schedule, gives up the groups, and frees every held agent.
    pub fn let_go(&mut self) -> Result<(), Failure> {
        self.stage.let_go()?;
        self.schedule.clear();
        Ok(())
    }

    #[doc(hidden)]
    pub fn parts(&self) -> (&Stage, &Schedule) {
        (&self.stage, &self.schedule)
    }

    #[doc(hidden)]
    pub fn parts_mut(&mut self) -> (&mut Stage, &mut Schedule) {
        (&mut self.stage, &mut self.schedule)
    }

    /// Moves the clock to the next instant at which anything is due, and runs all of that.
    /// Returns the new time, or `None` if nothing will ever be due.
    pub fn step(&mut self) -> Result<Option<Time>, Failure> {
        self.stage.sync()?;
        let Some(next) = self.schedule.next(&mut self.stage)? else { return Ok(None) };
        self.schedule.run_due(&mut self.stage, next, None).map(|_| Some(next))
    }

    /// Runs up to a time, and includes what is due then.
    pub fn run_until(&mut self, until: impl IntoTime) -> Result {
        Ok(self.schedule.run_until(&mut self.stage, until.into_time()?, None)?)
    }
}

/// A scheduler with a world and a clock of its own, inside another's run. Each of its turns runs
/// it for its [time per turn](Scheduler::set_time_per_turn).
impl<W: World, Outer: World> Agent<Outer> for Scheduler<W> {
    type Mail = ();

    fn step(&mut self, _: &mut Context<(), Outer>) -> Result {
        self.run_until(self.stage.now() + self.per_turn)
    }
}
