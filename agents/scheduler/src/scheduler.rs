//! The scheduler as a plain value, which can be stepped by hand, by its own agent or by another.

use crate::View;
use rolecall_activators::{Entry, Schedule, ScheduleError};
use rolecall_kernel::{
    Address, Agent, AgentId, Context, Failure, IntoTime, Kernel, LifeError, Limits, Newcomer,
    OnFailure, Reaction, Result, Rng, RoleError, Roles, Rules, SharedWorld, Stage, Time, World,
};

/// Owns a clock, a world and an ordered list of activators, and holds the agents of the groups that
/// those activators follow.
///
/// Step it directly, or [`start`](Self::start) it as an agent that is driven by mail. It is also a
/// steppable [`Agent`] itself, so one scheduler can step another. Dropping it ends its agents.
///
/// While it is stepped directly, it serves the rest of the kernel only within its own methods.
/// Start it before awaiting anything that concerns its groups or its agents.
pub struct Scheduler<W: World = ()> {
    pub(crate) stage: Stage<W>,
    pub(crate) schedule: Schedule<W>,
    per_turn: Time,
}

impl<W: World> Scheduler<W> {
    /// A scheduler at time 0, with no activators. All the run's randomness comes from `seed`.
    pub fn new(kernel: &Kernel, world: W, seed: u64) -> Result<Self, LifeError> {
        Ok(Self {
            stage: Stage::new(kernel, world, seed)?,
            schedule: Schedule::default(),
            per_turn: Time::units(1),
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
        self.stage.world_mut()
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
        self.stage.launch(roles, agent)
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
        self.stage.launch_at(roles, agent, place)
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
        self.stage.change_world(|world, rx| {
            act(world, rx);
            Ok(())
        })
    }

    /// Changes every held agent of a type, between two steps.
    pub fn change_agents<A: Agent<W>>(&mut self, mut change: impl FnMut(&mut A)) {
        for agent in Vec::from_iter(self.stage.agents()) {
            self.stage.agent_mut(agent).and_then(|it| it.downcast_mut()).map(&mut change);
        }
    }

    /// The schedule's entries with their names, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry<W>)> {
        self.schedule.entries()
    }

    /// Adds an entry at the end of the schedule, and returns its name. The scheduler comes to govern
    /// the groups of its roles.
    pub fn add(&mut self, entry: impl Into<Entry<W>>) -> Result<String, ScheduleError> {
        self.schedule.add(&mut self.stage, entry.into())
    }

    /// Removes an entry. Its agents stay held.
    pub fn remove(&mut self, name: &str) -> Result<(), ScheduleError> {
        self.schedule.remove(&mut self.stage, name)
    }

    /// Puts an entry in the place of another, under that one's name.
    pub fn replace(&mut self, name: &str, entry: impl Into<Entry<W>>) -> Result<(), ScheduleError> {
        self.schedule.replace(&mut self.stage, name, entry.into())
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

    /// Both halves, for checkpoints.
    #[doc(hidden)]
    pub fn parts(&mut self) -> (&mut Stage<W>, &mut Schedule<W>) {
        (&mut self.stage, &mut self.schedule)
    }

    /// Moves the clock to the next instant at which anything is due, and runs all of that.
    /// Returns the new time, or `None` if nothing will ever be due.
    pub fn step(&mut self) -> Result<Option<Time>, Failure> {
        self.stage.sync()?;
        let Some(next) = self.next_due()? else { return Ok(None) };
        self.run_instant(next)?;
        self.stage.sync().map(|()| Some(next))
    }

    /// Runs up to a time, and includes what is due then.
    pub fn run_until(&mut self, until: impl IntoTime) -> Result {
        Ok(self.run_while(until.into_time()?, |_| true)?)
    }

    /// Like [`run_until`](Self::run_until), but before each instant `goes_on` is given the time,
    /// and can end the run early. It also ends early when the stage has unstepped roles.
    #[doc(hidden)]
    pub fn run_while(
        &mut self,
        until: Time,
        mut goes_on: impl FnMut(Time) -> bool,
    ) -> Result<(), Failure> {
        self.stage.sync()?;
        let mut next = self.next_due()?;
        let (until, mut is_stopped) = (until.min(Time::MAX), false);
        let mut goes_on = |now, next| {
            is_stopped = is_stopped || (next <= until && !goes_on(now));
            next <= until && !is_stopped
        };
        while let Some(time) = next.filter(|time| *time <= until) {
            if !self.stage.unstepped_roles().is_empty() || !goes_on(self.stage.now(), time) {
                return self.stage.sync();
            }
            self.stage.advance_to(time);
            next = self.schedule.run_instant(&mut self.stage, &mut goes_on)?;
            if self.stage.has_traffic() {
                self.stage.sync()?;
                next = self.next_due()?;
            }
        }
        if self.stage.unstepped_roles().is_empty() {
            self.stage.advance_to(until);
        }
        self.stage.sync()
    }

    /// The next instant at which anything is due.
    #[doc(hidden)]
    pub fn next_due(&mut self) -> Result<Option<Time>, Failure> {
        self.stage.health()?;
        Ok(self.schedule.next(&mut self.stage)?.filter(|next| *next <= Time::MAX))
    }

    #[inline]
    pub(crate) fn run_instant(&mut self, time: Time) -> Result<Option<Time>, Failure> {
        self.stage.advance_to(time);
        Ok(self
            .schedule
            .run_instant(&mut self.stage, &mut |_, _| false)?
            .filter(|next| *next <= Time::MAX))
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
