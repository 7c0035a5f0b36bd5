//! What a model declares beside its parameters.

use super::natives::Native;
use crate::Metric;
use rolecall_activators::{AnyEntry, Entry};
use rolecall_engine::{Agent, Picture, Stage};
use rolecall_hosts::{Guests, OpenWorld, Program};
use rolecall_input::{Given, Unit};
use rolecall_kernel::{
    AgentId, Answer, Answers, AnyRole, IntoTime, Kernel, Result, Rng, Role, RoleId, Time, TimeError,
};
use rolecall_observers::Probe;
use rolecall_resources::{Kind, Resource};
use rolecall_scheduler::{Scheduler, View};
use rolecall_sos::System;
use serde::{Serialize, de::DeserializeOwned};
use std::sync::Arc;

pub(crate) type Launch<W> =
    Box<dyn Fn(&mut Scheduler<W>, &Guests<W>, &mut Rng) -> Result + Send + Sync>;
/// Adds the values of some metrics to a list.
type Reading<W> = Box<dyn Fn(&View<W>, &mut Vec<Option<f64>>) -> Result + Send + Sync>;
/// Does a stretch of a run's work with whatever its language needs for that, such as Python's lock.
pub type Scope = Arc<dyn Fn(&mut dyn FnMut()) + Send + Sync>;
type Adjust<W> = Box<dyn Fn(&mut Scheduler<W>) + Send + Sync>;
type Draw<W> = Box<dyn Fn(&View<W>, &mut Picture) + Send + Sync>;
type Place<W> = Box<dyn Fn(&View<W>, AgentId) -> usize + Send + Sync>;
type Expect = Arc<dyn Fn(&mut Stage) + Send + Sync>;
pub type Register = fn(&Kernel, &'static str) -> Result;

/// The types of a system's own agents.
pub(crate) const SYSTEM_TYPES: [&str; 4] = ["component", "head", "modeller", "monitor"];

/// The part of a plan that does not depend on the world's type.
#[derive(Clone, Default)]
pub(crate) struct Declarations {
    pub roles: Vec<(RoleId, String)>,
    pub agent_types: Vec<String>,
    pub data_types: Vec<(&'static str, Register)>,
    /// What a checkpoint may hold that set-up may not show.
    pub expectations: Vec<Expect>,
    /// For each of the plan's natives, its name, and the role and number in which it is launched.
    pub natives: Vec<(&'static str, Option<RoleId>, usize)>,
    /// Each with the role and the state that the model gives its agents.
    pub programs: Vec<(Program, RoleId, serde_json::Value)>,
    pub placeless_types: Vec<String>,
    pub launches: Vec<String>,
    pub entries: Vec<Result<AnyEntry, TimeError>>,
    pub metrics: Vec<Metric>,
    pub main_metrics: Vec<String>,
    /// Metrics, each with its unit, or with none for that of the model's time.
    pub units: Vec<(String, Option<String>)>,
    /// How many metrics each of the plan's readings gives.
    pub readings: Vec<usize>,
    /// What scripts read in the place of some parameters' values.
    pub script_params: serde_json::Map<String, serde_json::Value>,
    /// Each metric of a field of guests' state, with the role and the field.
    pub measured_fields: Vec<(String, RoleId, String)>,
    pub adjusted_params: Vec<String>,
    pub until: Option<Result<Time, TimeError>>,
    pub every: Option<Result<Time, TimeError>>,
    pub warm_up: Option<Result<Time, TimeError>>,
    pub stop_when: Option<Given>,
    /// Of a model in another language, whose run has one thread and is resumed by replaying it.
    pub scope: Option<fn(u64) -> Scope>,
    pub unit: Unit,
    /// The roles of processes, which are stepped by events unless an entry follows them.
    pub process_roles: Vec<AnyRole>,
    /// Each with its name.
    pub resources: Vec<(String, Resource, Kind)>,
    /// Each name, with whether it is a gauge's.
    pub observed: Vec<(String, bool)>,
    pub can_divide: bool,
    pub is_coupled: bool,
    /// Whether a file declares it. The order of its roles then means nothing.
    pub is_scripted: bool,
    /// Policies by name, with why each makes no sense.
    pub refusals: Vec<(String, String)>,
    pub system: Option<System>,
}

impl Declarations {
    /// Whether any metric leaves out a warm-up.
    pub fn has_statistics(&self) -> bool {
        !self.observed.is_empty() || !self.resources.is_empty() || self.system.is_some()
    }

    /// Moves what was said of metrics by name into them.
    pub fn describe_metrics(&mut self) -> Result {
        let names = Vec::from_iter(self.metrics.iter().map(|it| it.name.clone()));
        let find = |name: &String| {
            let at = names.iter().position(|other| other == name);
            at.ok_or_else(|| anyhow::anyhow!(rolecall_input::unknown("metric", name, &names)))
        };
        for (name, unit) in &self.units {
            self.metrics[find(name)?].unit = unit.as_deref().unwrap_or(self.unit.symbol()).into();
        }
        for name in &self.main_metrics {
            self.metrics[find(name)?].is_main = true;
        }
        Ok(())
    }

    pub fn note_type(&mut self, name: &str) {
        if !self.agent_types.iter().any(|other| other == name) {
            self.agent_types.push(name.into());
        }
    }

    fn note_role(&mut self, role: RoleId, name: &str) {
        if !self.roles.iter().any(|(other, _)| *other == role) {
            self.roles.push((role, name.into()));
        }
    }

    fn note_constant(&mut self, role: AnyRole) {
        role.constant_name().into_iter().for_each(|name| self.note_role(role.id(), name));
    }

    pub fn schedule(&mut self, entry: Result<AnyEntry, TimeError>) {
        let roles = entry.iter().flat_map(AnyEntry::flatten).flat_map(AnyEntry::roles);
        roles.for_each(|role| self.note_constant(*role));
        self.entries.push(entry);
    }
}

/// A model's agents, schedule and metrics. See [`Model::declare`](crate::Model::declare).
pub struct Plan<W: OpenWorld> {
    pub(crate) declarations: Declarations,
    pub(crate) readings: Vec<Reading<W>>,
    pub(crate) launches: Vec<Launch<W>>,
    pub(crate) natives: Vec<Native<W>>,
    pub(crate) adjustments: Vec<Adjust<W>>,
    pub(crate) draw: Option<Draw<W>>,
    pub(crate) place: Option<Place<W>>,
}

impl<W: OpenWorld> Plan<W> {
    pub(crate) fn new() -> Self {
        let (declarations, readings, launches, natives, adjustments, draw, place) =
            Default::default();
        Self { declarations, readings, launches, natives, adjustments, draw, place }
    }

    pub(crate) fn add_launch(&mut self, name: &str, launch: Launch<W>) {
        self.declarations.launches.push(name.into());
        self.launches.push(launch);
    }

    pub(crate) fn expect(&mut self, expect: impl Fn(&mut Stage) + Send + Sync + 'static) {
        self.declarations.expectations.push(Arc::new(expect));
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
        self.declarations.note_type(name);
        self.register::<A>(name);
        self.plays::<A, T>(role);
        let make = Arc::new(make);
        self.declarations.natives.push((name, Some(role.id()), count));
        self.natives.push(Native::new::<A, T>(count, Some(make.clone())));
        let launch = move |scheduler: &mut Scheduler<W>, _: &Guests<W>, rng: &mut Rng| {
            (0..count).try_for_each(|number| scheduler.launch(role, make(number, rng)).map(drop))
        };
        self.add_launch(name, Box::new(launch));
    }

    /// Declares an agent type that is launched in another way. One that is launched live is a copy
    /// of one that is there.
    pub fn agent_type<A: Agent<W> + Serialize + DeserializeOwned>(&mut self, name: &'static str) {
        self.declarations.note_type(name);
        self.register::<A>(name);
        self.declarations.natives.push((name, None, 0));
        self.natives.push(Native::new::<A, A::Mail>(0, None));
        self.expect(|stage| stage.expect_agents::<A, W>(()));
    }

    /// Declares that agents of a type may come to play a role whose mail is not their own. A checkpoint
    /// can then hold the run's state, and need not be resumed by replaying the run.
    pub fn plays<A: Agent<W, Mail: From<T>>, T: Send + 'static>(&mut self, role: Role<T>) {
        self.role(role);
        self.expect(move |stage| stage.expect_agents::<A, W>(role));
    }

    /// Declares that agents of a type `ask` for an `R`, to the same end.
    pub fn asks<A: Agent<W, Mail: From<Answer<R>>>, R: Send + 'static>(&mut self) {
        self.expect(|stage| stage.expect_answer::<R, A::Mail>());
    }

    /// The same for `ask_all`.
    pub fn asks_all<A: Agent<W, Mail: From<Answers<R>>>, R: Send + 'static>(&mut self) {
        self.expect(|stage| stage.expect_answers::<R, A::Mail>());
    }

    /// Launches agents in a way of its own at the start of each run, before those that are declared later.
    pub fn launch(
        &mut self,
        name: &str,
        launch: impl Fn(&mut Scheduler<W>) -> Result + Send + Sync + 'static,
    ) {
        self.add_launch(name, Box::new(move |scheduler, _, _| launch(scheduler)));
    }

    /// Lets a parameter change in a live run, where the world or the agents hold a copy of it. The
    /// model is then made and declared anew, and the new `adjust` brings the run in line with it.
    pub fn live(
        &mut self,
        param: &str,
        adjust: impl Fn(&mut Scheduler<W>) + Send + Sync + 'static,
    ) {
        self.declarations.adjusted_params.push(param.into());
        self.adjustments.push(Box::new(adjust));
    }

    /// Draws the run for a viewer, in the place of [`World::draw`](rolecall_engine::World::draw).
    pub fn draw(&mut self, draw: impl Fn(&View<W>, &mut Picture) + Send + Sync + 'static) {
        self.draw = Some(Box::new(draw));
    }

    /// [Registers](Kernel::register) the type of the world or of some mail, so that the digest
    /// covers it, traces show it and checkpoints can hold it.
    pub fn register<T: Serialize + DeserializeOwned + Send + 'static>(
        &mut self,
        name: &'static str,
    ) {
        self.declarations.data_types.push((name, Kernel::register::<T>));
    }

    /// Declares a role that no other declaration names. For one that is not a constant, see
    /// [`role_named`](Self::role_named).
    pub fn role(&mut self, role: impl Into<AnyRole>) {
        self.declarations.note_constant(role.into());
    }

    /// Declares a role whose name, `group/role`, is made at run time.
    pub fn role_named<M>(&mut self, name: &str) -> Result<Role<M>> {
        Ok(Role::unannounced(name).inspect(|role| self.declarations.note_role(role.id(), name))?)
    }

    /// Adds an entry to the default schedule, which users can change without recompiling.
    pub fn schedule(&mut self, entry: impl Into<Entry<W>>) {
        self.declarations.schedule(entry.into().into_any());
    }

    /// Declares a metric.
    pub fn metric(&mut self, name: &str, help: &str, probe: Probe<W>) {
        let metric = Metric::new(name, help, "");
        self.add_metrics(
            vec![metric],
            Box::new(move |view, values| probe.measure(view).map(|it| values.push(it))),
        );
    }

    /// Names the few metrics that the page and reports show first. They are its first three otherwise.
    pub fn main_metrics(&mut self, names: &[&str]) {
        self.declarations.main_metrics.extend(names.iter().map(|it| it.to_string()));
    }

    /// Gives some metrics a unit.
    pub fn unit_of(&mut self, metrics: &[&str], unit: &str) {
        self.declarations
            .units
            .extend(metrics.iter().map(|it| (it.to_string(), Some(unit.into()))));
    }

    pub(crate) fn add_metrics(&mut self, metrics: Vec<Metric>, reading: Reading<W>) {
        self.declarations.readings.push(metrics.len());
        self.declarations.metrics.extend(metrics);
        self.readings.push(reading);
    }

    /// Sets how long the model runs by default, which is 100 otherwise.
    pub fn until(&mut self, time: impl IntoTime) {
        self.declarations.until = Some(time.into_time());
    }

    /// Sets how often metrics are sampled by default, which is every 1 otherwise.
    pub fn every(&mut self, period: impl IntoTime) {
        self.declarations.every = Some(period.into_time());
    }

    /// Says that the unit of time is the second, so that users can write `15m` or `2h`.
    pub fn in_seconds(&mut self) {
        self.declarations.unit = Unit::Second;
    }

    /// The same for the minute. A `Duration` is then no time of the model's.
    pub fn in_minutes(&mut self) {
        self.declarations.unit = Unit::Minute;
    }

    /// The same for the hour.
    pub fn in_hours(&mut self) {
        self.declarations.unit = Unit::Hour;
    }

    /// The same for the day.
    pub fn in_days(&mut self) {
        self.declarations.unit = Unit::Day;
    }

    /// Sets the time before which observations and resources count nothing by default.
    pub fn warm_up(&mut self, time: impl IntoTime) {
        self.declarations.warm_up = Some(time.into_time());
    }

    /// Lets the model run in lock-step on several nodes. `place` gives each agent of the set-up a node,
    /// modulo their number, and a newcomer lives on its parent's. Each node has a copy of the world,
    /// so agents on different nodes must deal with each other by mail alone.
    pub fn place_on_nodes(
        &mut self,
        place: impl Fn(&View<W>, AgentId) -> usize + Send + Sync + 'static,
    ) {
        self.place = Some(Box::new(place));
        self.declarations.can_divide = true;
    }

    /// Says that a run depends on something outside it, such as a bridge, and so may not repeat.
    pub fn depends_on_outside(&mut self) {
        self.declarations.is_coupled = true;
    }

    /// Refuses a policy, by name, under which the model makes no sense.
    pub fn refuse(&mut self, policy: &str, reason: &str) {
        self.declarations.refusals.push((policy.into(), reason.into()));
    }
}
