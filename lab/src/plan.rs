//! What a model declares beside its parameters.

use crate::Metric;
use rolecall_activators::Entry;
use rolecall_kernel::{
    Agent, AnyRole, IntoTime, Kernel, Result, Rng, Role, RoleId, Time, TimeError, World,
};
use rolecall_observers::Probe;
use rolecall_scheduler::{Scheduler, View};
use rolecall_sos::System;
use serde::{Serialize, de::DeserializeOwned};

type Launch<W> = Box<dyn Fn(&mut Scheduler<W>, &mut Rng) -> Result + Send + Sync>;
pub(crate) type Messages<W> = fn(&View<W>) -> Vec<(Time, String)>;
type Register = fn(&Kernel, &'static str) -> Result;

/// The part of a plan that does not depend on the world's type.
#[derive(Clone)]
pub(crate) struct Outline {
    pub roles: Vec<(RoleId, String)>,
    pub agent_types: Vec<&'static str>,
    pub metrics: Vec<Metric>,
    pub until: Result<Time, TimeError>,
    pub every: Result<Time, TimeError>,
    pub seconds: bool,
    /// Policies by name, with why each makes no sense.
    pub refusals: Vec<(String, String)>,
    pub system: Option<System>,
}

/// A model's agents, schedule and metrics. See [`Model::declare`](crate::Model::declare).
pub struct Plan<W: World> {
    pub(crate) outline: Outline,
    pub(crate) entries: Vec<Entry<W>>,
    pub(crate) probes: Vec<Probe<W>>,
    pub(crate) launches: Vec<(&'static str, Launch<W>)>,
    pub(crate) types: Vec<(&'static str, Register)>,
    pub(crate) messages: Messages<W>,
}

impl<W: World> Plan<W> {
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
            refusals,
            system: None,
        };
        let (entries, probes, launches, types) = Default::default();
        Self { outline, entries, probes, launches, types, messages: |_| Vec::new() }
    }

    /// Declares an agent type, and launches `count` of it into a role at the start of each run.
    /// `make` is given each one's number, from 0.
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
        self.agent_type::<A>(name);
        self.role(role);
        let launch = move |scheduler: &mut Scheduler<W>, rng: &mut Rng| {
            (0..count).try_for_each(|number| scheduler.launch(role, make(number, rng)).map(drop))
        };
        self.launches.push((name, Box::new(launch)));
    }

    /// Declares an agent type that is launched in another way.
    pub fn agent_type<A: Agent<W> + Serialize + DeserializeOwned>(&mut self, name: &'static str) {
        if !self.outline.agent_types.contains(&name) {
            self.outline.agent_types.push(name);
        }
        self.data::<A>(name);
    }

    /// [Registers](Kernel::register) the type of the world or of some mail, so that the digest
    /// covers it and traces show it.
    pub fn data<T: Serialize + DeserializeOwned + 'static>(&mut self, name: &'static str) {
        self.types.push((name, Kernel::register::<T>));
    }

    /// Declares a role that no other declaration names.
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
    pub fn sample_every(&mut self, period: impl IntoTime) {
        self.outline.every = period.into_time();
    }

    /// Says that the unit of time is the second, so that users can write `15m` or `2h`.
    pub fn in_seconds(&mut self) {
        self.outline.seconds = true;
    }

    /// Refuses a policy, by name, under which the model makes no sense.
    pub fn refuse(&mut self, policy: &str, reason: &str) {
        self.outline.refusals.push((policy.into(), reason.into()));
    }
}
