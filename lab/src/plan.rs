//! What a model declares beside its parameters.

use crate::{Metric, natives::Native};
use rolecall_activators::Entry;
use rolecall_hosts::{Guests, OpenWorld, Program};
use rolecall_kernel::{
    Agent, AgentId, Answer, Answers, AnyRole, IntoTime, Kernel, Picture, Result, Rng, Role, RoleId,
    Time, TimeError,
};
use rolecall_observers::Probe;
use rolecall_scheduler::{Scheduler, View};
use rolecall_sos::System;
use serde::{Serialize, de::DeserializeOwned};
use std::sync::Arc;

pub(crate) type Launch<W> =
    Box<dyn Fn(&mut Scheduler<W>, &Guests<W>, &mut Rng) -> Result + Send + Sync>;
type Adjust<W> = Box<dyn Fn(&mut Scheduler<W>) + Send + Sync>;
type Draw<W> = Box<dyn Fn(&View<W>, &mut Picture) + Send + Sync>;
type Place<W> = Box<dyn Fn(&View<W>, AgentId) -> usize + Send + Sync>;
type Register = fn(&Kernel, &'static str) -> Result;

/// The types of a system's own agents.
pub(crate) const SYSTEM_TYPES: [&str; 4] = ["component", "head", "modeller", "monitor"];

/// What a run does with its system, where the world's type is not known.
pub(crate) struct Handles<W: rolecall_kernel::World> {
    pub messages: fn(&View<W>) -> Vec<(Time, String)>,
    pub describe: fn(&System, &View<W>) -> serde_json::Value,
    pub set_failed: fn(&mut Scheduler<W>, u32, bool) -> Result,
    pub resume: fn(&mut Scheduler<W>, &System) -> Result,
}

/// The part of a plan that does not depend on the world's type.
#[derive(Clone)]
pub(crate) struct Outline {
    pub roles: Vec<(RoleId, String)>,
    pub agent_types: Vec<String>,
    pub metrics: Vec<Metric>,
    pub until: Result<Time, TimeError>,
    pub every: Result<Time, TimeError>,
    pub seconds: bool,
    pub can_divide: bool,
    pub is_coupled: bool,
    /// Whether a file declares it. The order of its roles then means nothing.
    pub is_scripted: bool,
    /// Policies by name, with why each makes no sense.
    pub refusals: Vec<(String, String)>,
    pub system: Option<System>,
}

/// A model's agents, schedule and metrics. See [`Model::declare`](crate::Model::declare).
pub struct Plan<W: OpenWorld> {
    pub(crate) outline: Outline,
    pub(crate) entries: Vec<Entry<W>>,
    pub(crate) probes: Vec<Probe<W>>,
    pub(crate) launches: Vec<(String, Launch<W>)>,
    pub(crate) types: Vec<(&'static str, Register)>,
    /// What a checkpoint may hold that set-up may not show.
    pub(crate) expectations: Vec<Adjust<W>>,
    pub(crate) natives: Vec<Native<W>>,
    /// Each with the role and the state that the model gives its agents.
    pub(crate) programs: Vec<(Program, RoleId, serde_json::Value)>,
    /// Each metric of a field of guests' state, with the role and the field.
    pub(crate) measured_fields: Vec<(String, RoleId, String)>,
    pub(crate) adjustments: Vec<(String, Adjust<W>)>,
    pub(crate) draw: Draw<W>,
    pub(crate) place: Option<Place<W>>,
    pub(crate) system: Option<Handles<W>>,
}

impl<W: OpenWorld> Plan<W> {
    pub(crate) fn new() -> Self {
        let (roles, agent_types, metrics, refusals) = Default::default();
        let (until, every) = (Ok(Time::units(100)), Ok(Time::units(1)));
        let outline = Outline {
            roles,
            agent_types,
            metrics,
            until,
            every,
            seconds: false,
            can_divide: false,
            is_coupled: false,
            is_scripted: false,
            refusals,
            system: None,
        };
        let (entries, probes, launches, types, natives, programs, adjustments) = Default::default();
        let draw: Draw<W> = Box::new(|view, picture| view.world().draw(picture));
        Self {
            outline,
            entries,
            probes,
            launches,
            types,
            expectations: Vec::new(),
            natives,
            programs,
            measured_fields: Vec::new(),
            adjustments,
            draw,
            place: None,
            system: None,
        }
    }

    /// Declares an agent type, and launches `count` of it into a role at the start of each run.
    /// `make` is given each one's number, from 0. It also makes those that are launched live.
    pub fn agents<A, T>(
        &mut self,
        name: &'static str,
        role: Role<T>,
        count: usize,
        make: impl Fn(usize, &mut Rng) -> A + Send + Sync + 'static,
    ) where
        A: Agent<W, Mail: From<T>> + Serialize + DeserializeOwned,
        T: Send + 'static,
    {
        self.note_type(name);
        self.register::<A>(name);
        self.plays::<A, T>(role);
        let make = Arc::new(make);
        self.natives.push(Native::new::<A, T>(name, Some(role.id()), count, Some(make.clone())));
        let launch = move |scheduler: &mut Scheduler<W>, _: &Guests<W>, rng: &mut Rng| {
            (0..count).try_for_each(|number| scheduler.launch(role, make(number, rng)).map(drop))
        };
        self.launches.push((name.into(), Box::new(launch)));
    }

    /// Declares an agent type that is launched in another way. One that is launched live is a copy
    /// of one that is there.
    pub fn agent_type<A: Agent<W> + Serialize + DeserializeOwned>(&mut self, name: &'static str) {
        self.note_type(name);
        self.register::<A>(name);
        self.natives.push(Native::new::<A, A::Mail>(name, None, 0, None));
        self.expectations.push(Box::new(|it| it.parts().0.expect_agents::<A>(())));
    }

    /// Declares that agents of a type may come to play a role. A checkpoint needs this if the role's
    /// mail is not the type's own, and no such agent plays it at the start.
    pub fn plays<A: Agent<W, Mail: From<T>>, T: Send + 'static>(&mut self, role: Role<T>) {
        self.role(role);
        self.expectations.push(Box::new(move |it| it.parts().0.expect_agents::<A>(role)));
    }

    /// Declares that agents of a type `ask` for an `R`, so that a checkpoint can hold an open question.
    pub fn asks<A: Agent<W, Mail: From<Answer<R>>>, R: Send + 'static>(&mut self) {
        self.expectations.push(Box::new(|it| it.parts().0.expect_answer::<R, A::Mail>()));
    }

    /// The same for `ask_all`.
    pub fn asks_all<A: Agent<W, Mail: From<Answers<R>>>, R: Send + 'static>(&mut self) {
        self.expectations.push(Box::new(|it| it.parts().0.expect_answers::<R, A::Mail>()));
    }

    /// Launches agents in a way of its own at the start of each run, before those that are declared later.
    pub fn launch(
        &mut self,
        name: &str,
        launch: impl Fn(&mut Scheduler<W>) -> Result + Send + Sync + 'static,
    ) {
        self.launches.push((name.into(), Box::new(move |scheduler, _, _| launch(scheduler))));
    }

    pub(crate) fn note_type(&mut self, name: &str) {
        if !self.outline.agent_types.iter().any(|other| other == name) {
            self.outline.agent_types.push(name.into());
        }
    }

    /// Lets a parameter change in a live run. The model is then made and declared anew, and the new
    /// `adjust` brings the run in line with it. Metrics and newcomers follow by themselves.
    pub fn live(
        &mut self,
        param: &str,
        adjust: impl Fn(&mut Scheduler<W>) + Send + Sync + 'static,
    ) {
        self.adjustments.push((param.into(), Box::new(adjust)));
    }

    /// Draws the run for a viewer, in the place of [`World::draw`](rolecall_kernel::World::draw).
    pub fn draw(&mut self, draw: impl Fn(&View<W>, &mut Picture) + Send + Sync + 'static) {
        self.draw = Box::new(draw);
    }

    /// [Registers](Kernel::register) the type of the world or of some mail, so that the digest
    /// covers it, traces show it and checkpoints can hold it.
    pub fn register<T: Serialize + DeserializeOwned + Send + 'static>(
        &mut self,
        name: &'static str,
    ) {
        self.types.push((name, Kernel::register::<T>));
    }

    /// Declares a role that no other declaration names. For one that is not a constant, see
    /// [`role_named`](Self::role_named).
    pub fn role(&mut self, role: impl Into<AnyRole>) {
        let role = role.into();
        role.constant_name().into_iter().for_each(|name| self.note_role(role.id(), name));
    }

    /// Declares a role whose name, `group/role`, is made at run time.
    pub fn role_named<M>(&mut self, name: &str) -> Result<Role<M>> {
        Ok(Role::unannounced(name).inspect(|role| self.note_role(role.id(), name))?)
    }

    fn note_role(&mut self, role: RoleId, name: &str) {
        if !self.outline.roles.iter().any(|(other, _)| *other == role) {
            self.outline.roles.push((role, name.into()));
        }
    }

    fn note_roles(&mut self, entry: &Entry<W>) {
        entry.activator().iter().flat_map(|it| it.roles()).for_each(|role| self.role(*role));
        entry.inner().iter().flat_map(|(_, inner)| *inner).for_each(|it| self.note_roles(it));
    }

    /// Adds an entry to the default schedule, which users can change without recompiling.
    pub fn schedule(&mut self, entry: impl Into<Entry<W>>) {
        let entry = entry.into();
        self.note_roles(&entry);
        self.entries.push(entry);
    }

    /// Declares a metric.
    pub fn metric(&mut self, name: &str, help: &str, probe: Probe<W>) {
        self.outline.metrics.push(Metric { name: name.into(), help: help.into() });
        self.probes.push(probe);
    }

    /// Sets how long the model runs by default, which is 100 otherwise.
    pub fn until(&mut self, time: impl IntoTime) {
        self.outline.until = time.into_time();
    }

    /// Sets how often metrics are sampled by default, which is every 1 otherwise.
    pub fn every(&mut self, period: impl IntoTime) {
        self.outline.every = period.into_time();
    }

    /// Says that the unit of time is the second, so that users can write `15m` or `2h`.
    pub fn in_seconds(&mut self) {
        self.outline.seconds = true;
    }

    /// Lets the model run in lock-step on several nodes. `place` gives each agent of the set-up a node,
    /// modulo their number, and a newcomer lives on its parent's. Each node has a copy of the world,
    /// so agents on different nodes must deal with each other by mail alone.
    pub fn place_on_nodes(
        &mut self,
        place: impl Fn(&View<W>, AgentId) -> usize + Send + Sync + 'static,
    ) {
        self.place = Some(Box::new(place));
        self.outline.can_divide = true;
    }

    /// Says that a run depends on something outside it, such as a bridge, and so may not repeat.
    pub fn depends_on_outside(&mut self) {
        self.outline.is_coupled = true;
    }

    /// Refuses a policy, by name, under which the model makes no sense.
    pub fn refuse(&mut self, policy: &str, reason: &str) {
        self.outline.refusals.push((policy.into(), reason.into()));
    }
}
