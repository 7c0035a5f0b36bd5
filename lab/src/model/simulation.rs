//! A model that has been set up, whatever the type of its world.

mod changes;
mod format_1;
mod inspect;
mod lock_step;
mod measured;
mod saving;
mod typed;

pub(crate) use changes::Refused;
pub use inspect::Frame;
pub use lock_step::Link;
pub(crate) use lock_step::Membership;
pub(crate) use typed::{AnyModel, Planned};

use super::{course::Course, plan::Scope, prepared::Prepared, timetable::Timetable};
use anyhow::{Context, ensure};
use rolecall_engine::{Digest, Stage};
use rolecall_kernel::{AgentId, Data, Failure, Kernel, Result, Rng, Tally, Time, shield};
use rolecall_scheduler::Scheduler;
use rolecall_sos::{Message, Performance, System, Uptime};
use std::{collections::BTreeMap, sync::Arc};
use typed::TypedRun;

pub(crate) struct Simulation {
    typed: Box<dyn TypedRun>,
    model: Arc<Prepared>,
    /// How many of each type were launched live, and where their random streams come from.
    launched: BTreeMap<String, usize>,
    stream: Rng,
    part: Option<lock_step::Part>,
    pub course: Course,
    /// There is none once agents may run on other threads.
    pub scope: Option<Scope>,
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

impl Simulation {
    /// With its world and its schedule. Its agents come with [`populate`](Self::populate).
    pub fn new(
        model: &Arc<Prepared>,
        kernel: &Kernel,
        timetable: &Timetable,
        (seed, warm_up): (u64, Time),
        course: Course,
    ) -> Result<Self> {
        let (declarations, streams) = (&model.declarations, Rng::new(seed).named("model"));
        declarations.data_types.iter().try_for_each(|(name, register)| register(kernel, name))?;
        declarations.roles.iter().try_for_each(|(_, name)| kernel.role::<()>(name).map(drop))?;
        let mut typed = model.any_model.build(kernel, seed, &mut streams.named("world"))?;
        let (stage, schedule) = typed.parts_mut();
        (stage.governs_all, stage.steps_everybody) = (true, true);
        (stage.observations.warm_up, stage.observations.is_closed) = (warm_up, true);
        declarations.observed.iter().for_each(|it| stage.observations.declare(&it.0, it.1));
        declarations.expectations.iter().for_each(|expect| expect(stage));
        stage.expect_answer::<Data, Data>();
        stage.expect_answers::<Data, Data>();
        for entry in timetable.entries(kernel)? {
            schedule.add(stage, entry)?;
        }
        let scope = declarations.scope.map(|make| make(seed));
        let (model, launched, stream) = (model.clone(), BTreeMap::new(), streams.named("live"));
        let mut simulation = Self { typed, model, launched, stream, part: None, course, scope };
        simulation.brief_agents()?;
        Ok(simulation)
    }

    pub fn in_scope<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let Some(scope) = self.scope.clone() else { return work(self) };
        let (mut work, mut done) = (Some(work), None);
        scope(&mut || done = work.take().map(|work| work(self)));
        done.expect("a scope does its work once")
    }

    pub fn populate(&mut self, timetable: &Timetable, seed: u64) -> Result {
        let (model, streams) = (self.model.clone(), Rng::new(seed).named("model"));
        let (declarations, guests) = (&model.declarations, self.typed.guest_types().clone());
        self.stage_mut().begin_set_up();
        declarations.measured_fields.iter().for_each(|(_, role, field)| guests.seek(*role, field));
        declarations.placeless_types.iter().for_each(|name| guests.give_no_place(name));
        declarations.programs.iter().try_for_each(|(program, ..)| guests.declare(program))?;
        for (number, name) in declarations.launches.iter().enumerate() {
            let earlier = declarations.launches[..number].iter().filter(|it| *it == name).count();
            let rng = &mut streams.named("agents").named(name).numbered(earlier as u64);
            let launched = self.typed.launch_declared(number, rng);
            launched.with_context(|| format!("a `{name}` cannot be launched"))?;
        }
        self.typed.populate(&mut streams.named("populate"))?;
        self.stage_mut().end_set_up(declarations.is_scripted)?;
        ensure!(
            timetable.evolves() || model.timetable.evolves() || !self.stage_mut().has_dynamics(),
            "the world has an `evolve` that would never run; add `plan.schedule(Entry::evolve())`"
        );
        Ok(())
    }

    /// Gives agents the model's parameters, and guests its types.
    fn brief_agents(&mut self) -> Result {
        self.typed.adopt(&self.model)?;
        let mut params = self.model.setting.values();
        params.extend(self.model.declarations.script_params.clone());
        self.typed.guest_types().set_params(params.into())
    }

    pub fn stage(&self) -> &Stage {
        self.typed.parts().0
    }

    pub fn stage_mut(&mut self) -> &mut Stage {
        self.typed.parts_mut().0
    }

    pub fn set_threads(&mut self, threads: usize) {
        self.typed.parts_mut().1.set_threads(if self.model.declarations.scope.is_some() {
            1
        } else {
            threads
        });
    }

    pub fn scheduler(&self) -> &dyn std::any::Any {
        self.typed.scheduler()
    }

    fn system(&self) -> Option<(&System, &Scheduler<rolecall_sos::World>)> {
        self.model.declarations.system.as_ref().zip(self.typed.scheduler().downcast_ref())
    }

    fn system_mut(&mut self) -> Option<(&System, &mut Scheduler<rolecall_sos::World>)> {
        self.model.declarations.system.as_ref().zip(self.typed.scheduler_mut().downcast_mut())
    }

    fn whole(&self) -> Option<&(u128, Counts)> {
        self.part.as_ref()?.whole.as_ref()
    }

    /// It ends early if there are unstepped roles.
    pub fn run_while(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result {
        match self.part {
            Some(_) => self.run_in_step(until, goes_on),
            None => self.in_scope(|it| it.run_alone(until, Some(goes_on))),
        }
    }

    fn run_alone(&mut self, until: Time, goes_on: Option<&dyn Fn(Time) -> bool>) -> Result {
        let (stage, schedule) = self.typed.parts_mut();
        Ok(schedule.run_until(stage, until, goes_on)?)
    }

    /// Each with whether a process plays it.
    pub fn take_unstepped_roles(&mut self) -> Vec<(String, bool)> {
        let (roles, stage) = (std::mem::take(self.stage_mut().unstepped_roles()), self.stage());
        let has_process = |role| stage.players(role).any(|agent| stage.is_process(agent));
        roles
            .into_iter()
            .map(|it| (stage.kernel().role_name(it).to_string(), has_process(it)))
            .collect()
    }

    /// Each bridge that has given its process up, with the time.
    pub fn lost_bridges(&self) -> Vec<(Time, AgentId)> {
        self.typed.lost_bridges()
    }

    /// Calls every agent's `end`. It can only be looked at afterwards.
    pub fn finish(&mut self) -> Result {
        self.in_scope(|it| it.stage_mut().finish())?;
        self.check_measured_fields()
    }

    pub fn next_due(&mut self) -> Result<Option<Time>, Failure> {
        let (stage, schedule) = self.typed.parts_mut();
        schedule.next(stage)
    }

    pub fn now(&self) -> Time {
        self.stage().now()
    }

    /// The model's own metrics, of which only those that are wanted need to have their values.
    fn measure(&self, is_wanted: impl Fn(usize) -> bool) -> Result<Vec<Option<f64>>> {
        let (declarations, mut values) = (&self.model.declarations, Vec::new());
        for (number, width) in declarations.readings.iter().enumerate() {
            let first = values.len();
            if (first..first + width).any(&is_wanted) {
                shield(|| self.typed.measure(number, &mut values)).with_context(|| {
                    format!(
                        "at time {}, the metric `{}`",
                        self.now(),
                        declarations.metrics[first].name
                    )
                })?;
            }
            values.resize(first + width, None);
        }
        Ok(values)
    }

    pub fn metrics(&self) -> Result<Vec<Option<f64>>> {
        Ok(self.course.complete(self.now(), self.measure(|_| true)?))
    }

    /// When its course is next sampled. The period is the model's own, so that `--every` changes no result.
    pub fn next_course_sample(&self) -> Option<Time> {
        let (now, every) = (self.now(), self.model.every);
        let is_due = now.ticks().is_multiple_of(every.ticks()) && !self.course.is_sampled_at(now);
        (!self.course.is_idle())
            .then(|| if is_due { now } else { now.next_beat(every, Time::ZERO) })
    }

    /// Does so if all that is due at a time of that period has run.
    pub fn sample_course(&mut self) -> Result {
        let now = self.now();
        if !self.course.is_idle()
            && now.ticks().is_multiple_of(self.model.every.ticks())
            && self.next_due()? != Some(now)
        {
            let values = self.measure(|metric| self.course.needs(metric))?;
            self.course.sample(now, values);
        }
        Ok(())
    }

    pub fn counts(&self) -> Counts {
        if let Some((_, counts)) = self.whole() {
            return counts.clone();
        }
        let (stage, schedule) = self.typed.parts();
        Counts {
            mail: stage.tally(),
            first_dead_letter: stage.first_dead_letter().map(String::from),
            turns: schedule.turns(),
            conflicts: schedule.conflicts(),
            removals: stage.removals(),
            removed: stage.removed().cloned().collect(),
        }
    }

    pub fn messages(&self) -> Vec<Message> {
        self.system().map(|(_, scheduler)| System::messages(&scheduler.view())).unwrap_or_default()
    }

    /// The figures of a system's composites below the top.
    pub fn composites(&self) -> Vec<(String, Uptime)> {
        let performance =
            self.system().and_then(|(_, scheduler)| Performance::of(&scheduler.view()));
        performance.map(|it| it.composites).unwrap_or_default()
    }

    pub fn digest(&self) -> Result<Digest> {
        let (stage, schedule) = self.typed.parts();
        let mut taken = None;
        let mut take = || taken = Some(stage.digest(&schedule.pending()));
        match &self.scope {
            Some(scope) => scope(&mut take),
            None => take(),
        }
        let mut digest =
            taken.expect("a scope does its work").context("the digest cannot be taken")?;
        digest.hash = self.whole().map_or(digest.hash, |(hash, _)| *hash);
        Ok(digest)
    }
}
