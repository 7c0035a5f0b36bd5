//! A model and a run of it, with the world's type erased.

mod changes;
mod lock_step;
mod looks;
mod measured;
mod saving;

pub(crate) use changes::{Changes, Refused};
pub use lock_step::Link;
pub(crate) use lock_step::Membership;
pub use looks::Frame;
pub(crate) use looks::Looks;
pub(crate) use saving::Saving;

use crate::{
    Metric, Model, Params, Plan, params::Setting, plan::Outline, recipe::SourceFile,
    timetable::Timetable,
};
use anyhow::{Context, ensure};
use rolecall_hosts::{Bridge, Guest, Guests, OpenWorld};
use rolecall_input::{InputError, unknown};
use rolecall_kernel::{
    AgentId, Data, Digest, Failure, Kernel, OnFailure, Result, Rng, Tally, Time, shield,
};
use rolecall_observers::Probe;
use rolecall_scheduler::Scheduler;
use std::{any::Any, collections::BTreeMap, sync::Arc};

/// Makes a model from the values of its parameters.
pub(crate) type Prepare = Arc<dyn Fn(Params) -> Result<Prepared, InputError> + Send + Sync>;

/// A model with its parameters set.
pub(crate) struct Prepared {
    pub name: String,
    pub about: String,
    /// The file that declares it, unless it is in Rust.
    pub source: Option<SourceFile>,
    pub setting: Setting,
    pub outline: Outline,
    pub timetable: Timetable,
    pub until: Time,
    pub every: Time,
    pub blueprint: Box<dyn Blueprint>,
}

pub(crate) fn prepare<M: Model>(
    name: &str,
    mut params: Params,
    new: impl FnOnce(&mut Params) -> Result<M>,
) -> Result<Prepared, InputError> {
    let model = shield(|| new(&mut params));
    let (model, mut setting) = params.finish(model)?;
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
        let names = Vec::from_iter(setting.params.iter().map(|param| param.name.clone()));
        for (live, _) in &plan.adjustments {
            let param = setting.params.iter_mut().find(|param| param.name == *live);
            param.with_context(|| unknown("live parameter", live, &names))?.live = true;
        }
        let timetable = Timetable::of(&plan.entries, &outline)?;
        let (name, about, blueprint) =
            (name.into(), M::ABOUT.into(), Box::new((model, Arc::new(plan))));
        Ok(Prepared {
            name,
            about,
            source: None,
            setting,
            outline,
            timetable,
            until,
            every,
            blueprint,
        })
    };
    shield(declare).map_err(|error| InputError::new(format!("the model `{name}`: {error:#}")))
}

/// What sets one run apart from others of its model.
pub(crate) struct Terms<'a> {
    pub setting: &'a Setting,
    pub timetable: &'a Timetable,
    pub seed: u64,
    pub threads: usize,
    pub on_guest_failure: OnFailure,
    pub member: Option<&'a Membership>,
}

pub(crate) trait Blueprint: Send + Sync {
    /// Sets up a run, at time 0.
    fn build(&self, kernel: &Kernel, terms: Terms) -> Result<Box<dyn Simulation>>;
    /// An `Arc<Plan<W>>`.
    fn plan(&self) -> &dyn Any;
}

impl<M: Model> Blueprint for (M, Arc<Plan<M::World>>) {
    fn build(&self, kernel: &Kernel, terms: Terms) -> Result<Box<dyn Simulation>> {
        let ((model, plan), streams) = (self, Rng::new(terms.seed).named("model"));
        plan.types.iter().try_for_each(|(name, register)| register(kernel, name))?;
        plan.outline.roles.iter().try_for_each(|(_, name)| kernel.role::<()>(name).map(drop))?;
        let world =
            model.world(&mut streams.named("world")).context("the world cannot be built")?;
        let mut scheduler = Scheduler::new(kernel, world, terms.seed)?;
        scheduler.govern_all();
        plan.expectations.iter().for_each(|expect| expect(&mut scheduler));
        scheduler.set_threads(terms.threads);
        scheduler.set_on_guest_failure(terms.on_guest_failure);
        for entry in terms.timetable.entries(&plan.entries, kernel)? {
            scheduler.add(entry)?;
        }
        let (guests, plan, launched) = (Guests::new(kernel)?, plan.clone(), BTreeMap::new());
        let stage = scheduler.parts().0;
        stage.expect_agents::<Guest<M::World>>(());
        stage.expect_answer::<Data, Data>();
        stage.expect_answers::<Data, Data>();
        stage.steps_everybody = true;
        stage.begin_set_up();
        let mut run = Running {
            scheduler,
            guests,
            plan,
            launched,
            stream: streams.named("live"),
            part: None,
        };
        run.brief_guests(terms.setting)?;
        let Running { scheduler, guests, plan, .. } = &mut run;
        plan.measured_fields.iter().for_each(|(_, role, field)| guests.seek(*role, field));
        plan.programs.iter().try_for_each(|(program, ..)| guests.declare(program))?;
        for (number, (name, launch)) in plan.launches.iter().enumerate() {
            let earlier = plan.launches[..number].iter().filter(|(other, _)| other == name).count();
            let rng = &mut streams.named("agents").named(name).numbered(earlier as u64);
            launch(scheduler, guests, rng)
                .with_context(|| format!("a `{name}` cannot be launched"))?;
        }
        model.populate(scheduler, &mut streams.named("populate"))?;
        let stage = scheduler.parts().0;
        stage.end_set_up(plan.outline.is_scripted)?;
        ensure!(
            terms.timetable.evolves()
                || Timetable::of(&plan.entries, &plan.outline)?.evolves()
                || !stage.has_dynamics(),
            "the world has an `evolve` that would never run; add `plan.schedule(Entry::evolve())`"
        );
        terms.member.into_iter().try_for_each(|member| run.divide(member))?;
        Ok(Box::new(run))
    }

    fn plan(&self) -> &dyn Any {
        &self.1
    }
}

struct Running<W: OpenWorld> {
    scheduler: Scheduler<W>,
    guests: Guests<W>,
    plan: Arc<Plan<W>>,
    /// How many of each type were launched live, and where their random streams come from.
    launched: BTreeMap<String, usize>,
    stream: Rng,
    part: Option<lock_step::Part>,
}

impl<W: OpenWorld> Running<W> {
    fn whole(&self) -> Option<&(u128, Counts)> {
        self.part.as_ref()?.whole.as_ref()
    }

    fn brief_guests(&self, setting: &Setting) -> Result {
        self.plan.natives.iter().rev().for_each(|it| self.guests.offer(it.name, it.spawn.clone()));
        self.guests.set_params(setting.values().into())
    }
}

/// The counts of a run so far.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Counts {
    pub mail: Tally,
    pub first_dead_letter: Option<String>,
    pub turns: u64,
    pub conflicts: u64,
    pub removals: u64,
    pub removed: Vec<Failure>,
}

pub(crate) trait Simulation: Looks + Changes + Saving + Send {
    /// It ends early if there are unstepped roles.
    fn run_while(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result;
    fn take_unstepped_roles(&mut self) -> Vec<String>;
    /// Each bridge that has given its process up, with the time.
    fn lost_bridges(&mut self) -> Vec<(Time, AgentId)>;
    /// Calls every agent's `end`. It can only be looked at afterwards.
    fn finish(&mut self) -> Result;
    fn next_due(&mut self) -> Result<Option<Time>, Failure>;
    fn now(&self) -> Time;
    fn metrics(&self) -> Result<Vec<Option<f64>>>;
    fn counts(&self) -> Counts;
    fn messages(&self) -> Vec<(Time, String)>;
    fn digest(&self) -> Result<Digest>;
}

impl<W: OpenWorld> Simulation for Running<W> {
    fn run_while(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result {
        match self.part {
            Some(_) => self.run_in_step(until, goes_on),
            None => Ok(self.scheduler.run_while(until, goes_on)?),
        }
    }

    fn take_unstepped_roles(&mut self) -> Vec<String> {
        let roles = std::mem::take(self.scheduler.parts().0.unstepped_roles());
        roles.into_iter().map(|role| self.scheduler.kernel().role_name(role).to_string()).collect()
    }

    fn lost_bridges(&mut self) -> Vec<(Time, AgentId)> {
        let bridges = self.scheduler.parts().0.agents_of::<Bridge<W>>();
        bridges.filter_map(|(agent, bridge)| Some((bridge.lost_at()?, agent))).collect()
    }

    fn finish(&mut self) -> Result {
        self.scheduler.parts().0.finish()?;
        self.check_measured_fields()
    }

    fn next_due(&mut self) -> Result<Option<Time>, Failure> {
        self.scheduler.next_due()
    }

    fn now(&self) -> Time {
        self.scheduler.view().now()
    }

    fn metrics(&self) -> Result<Vec<Option<f64>>> {
        let view = self.scheduler.view();
        let read = |(probe, metric): (&Probe<W>, &Metric)| {
            let value = shield(|| probe.measure(&view));
            value.with_context(|| format!("at time {}, the metric `{}`", self.now(), metric.name))
        };
        self.plan.probes.iter().zip(&self.plan.outline.metrics).map(read).collect()
    }

    fn counts(&self) -> Counts {
        if let Some((_, counts)) = self.whole() {
            return counts.clone();
        }
        let view = self.scheduler.view();
        Counts {
            mail: view.tally(),
            first_dead_letter: view.first_dead_letter().map(String::from),
            turns: view.turns(),
            conflicts: view.conflicts(),
            removals: view.removals(),
            removed: view.removed().cloned().collect(),
        }
    }

    fn messages(&self) -> Vec<(Time, String)> {
        self.plan.system.iter().flat_map(|it| (it.messages)(&self.scheduler.view())).collect()
    }

    fn digest(&self) -> Result<Digest> {
        let mut digest = self.scheduler.view().digest().context("the digest cannot be taken")?;
        digest.hash = self.whole().map_or(digest.hash, |(hash, _)| *hash);
        Ok(digest)
    }
}
