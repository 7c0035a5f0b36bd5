//! A model and a run of it, with the world's type erased.

use crate::{
    Model, Params, Plan,
    params::Setting,
    plan::{Messages, Outline},
    timetable::Timetable,
};
use anyhow::{Context, ensure};
use rolecall_input::{Given, InputError};
use rolecall_kernel::{Digest, Failure, Kernel, Result, Rng, Tally, Time, World, shield};
use rolecall_observers::Probe;
use rolecall_scheduler::Scheduler;

/// A model with its parameters set.
pub(crate) struct Prepared {
    pub name: String,
    pub about: &'static str,
    pub setting: Setting,
    pub outline: Outline,
    pub timetable: Timetable,
    pub until: Time,
    pub every: Time,
    pub blueprint: Box<dyn Blueprint>,
}

pub(crate) fn prepare<M: Model>(given: &[(Given, Given)]) -> Result<Prepared, InputError> {
    prepare_as(M::NAME, given, M::new)
}

pub(crate) fn prepare_as<M: Model>(
    name: &str,
    given: &[(Given, Given)],
    new: impl FnOnce(&mut Params) -> Result<M>,
) -> Result<Prepared, InputError> {
    let mut params = Params::new(given);
    let model = shield(|| new(&mut params));
    let (model, setting) = params.finish(model)?;
    let declare = || {
        let mut plan = Plan::new();
        model.declare(&mut plan);
        let outline = plan.outline.clone();
        let (until, every) = (outline.until?, outline.every?);
        ensure!(every > Time::ZERO, "its sampling period is zero");
        for (number, metric) in outline.metrics.iter().enumerate() {
            let taken = outline.metrics[..number].iter().any(|other| other.name == metric.name);
            ensure!(!taken && metric.name != "time", "the metric name `{}` is taken", metric.name);
        }
        let timetable = Timetable::of(&plan.entries, &outline)?;
        let (name, about, blueprint) = (name.into(), M::ABOUT, Box::new((model, plan)));
        Ok(Prepared { name, about, setting, outline, timetable, until, every, blueprint })
    };
    shield(declare).map_err(|error| InputError::new(format!("the model `{name}`: {error:#}")))
}

pub(crate) trait Blueprint: Send + Sync {
    /// Sets up a run, at time 0.
    fn build(
        &self,
        kernel: &Kernel,
        timetable: &Timetable,
        seed: u64,
    ) -> Result<Box<dyn Simulation>>;
}

impl<M: Model> Blueprint for (M, Plan<M::World>) {
    fn build(
        &self,
        kernel: &Kernel,
        timetable: &Timetable,
        seed: u64,
    ) -> Result<Box<dyn Simulation>> {
        let ((model, plan), streams) = (self, Rng::new(seed).named("model"));
        plan.types.iter().try_for_each(|(name, register)| register(kernel, name))?;
        plan.outline.roles.iter().try_for_each(|(_, name)| kernel.role::<()>(name).map(drop))?;
        let world =
            model.world(&mut streams.named("world")).context("the world cannot be built")?;
        let mut scheduler = Scheduler::new(kernel, world, seed)?;
        scheduler.govern_all();
        for entry in timetable.entries(&plan.entries, kernel)? {
            scheduler.add(entry)?;
        }
        for (number, (name, launch)) in plan.launches.iter().enumerate() {
            let earlier = plan.launches[..number].iter().filter(|(other, _)| other == name).count();
            let rng = &mut streams.named("agents").named(name).numbered(earlier as u64);
            launch(&mut scheduler, rng)
                .with_context(|| format!("a `{name}` cannot be launched"))?;
        }
        model.populate(&mut scheduler, &mut streams.named("populate"))?;
        Ok(Box::new((scheduler, plan.probes.clone(), plan.messages)))
    }
}

/// The counts of a run so far.
#[derive(Default)]
pub(crate) struct Counts {
    pub mail: Tally,
    pub turns: u64,
    pub conflicts: u64,
}

pub(crate) trait Simulation: Send {
    fn set_threads(&mut self, threads: usize);
    fn run_while(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result<(), Failure>;
    fn now(&self) -> Time;
    fn metrics(&self) -> Result<Vec<Option<f64>>>;
    fn counts(&self) -> Counts;
    fn messages(&self) -> Vec<(Time, String)>;
    fn digest(&self) -> Result<Digest>;
}

impl<W: World> Simulation for (Scheduler<W>, Vec<Probe<W>>, Messages<W>) {
    fn set_threads(&mut self, threads: usize) {
        self.0.set_threads(threads);
    }

    fn run_while(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result<(), Failure> {
        self.0.run_while(until, goes_on)
    }

    fn now(&self) -> Time {
        self.0.view().now()
    }

    fn metrics(&self) -> Result<Vec<Option<f64>>> {
        let read = || Ok(self.1.iter().map(|probe| probe.read(&self.0.view())).collect());
        shield(read).with_context(|| format!("at time {}, a metric", self.now()))
    }

    fn counts(&self) -> Counts {
        let view = self.0.view();
        Counts { mail: view.tally(), turns: view.turns(), conflicts: view.conflicts() }
    }

    fn messages(&self) -> Vec<(Time, String)> {
        self.2(&self.0.view())
    }

    fn digest(&self) -> Result<Digest> {
        self.0.view().digest().context("the digest cannot be taken")
    }
}
