//! One run of a model, from its checked settings to its files.

pub(crate) mod active;
mod again;
pub(crate) mod batch;
pub(crate) mod execution;
pub(crate) mod expected;
pub(crate) mod live;
pub(crate) mod record;
pub(crate) mod replay;
pub(crate) mod report;
pub(crate) mod restart;

use crate::{
    Catalogue, Description, Params, Progress, Report, Scenario, Status,
    model::{
        course::Course,
        policies::Policies,
        prepared::{Prepare, Prepared},
        scenario::Source,
        simulation::{Counts, Link, Membership, Simulation},
        timetable::{Editor, Timetable},
    },
    run::expected::Expected,
    store::{change::Intervention, checkpoint::Checkpoint, glossary::Glossary, recipe::Recipe},
};
use rolecall_engine::{Custom, Digest, OnFailure};
use rolecall_input::{Given, InputError};
use rolecall_kernel::{Kernel, Result, Time, no_thread, shield};
use rolecall_sos::System;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use tokio::runtime::{Builder, Handle};

const MAX_SAMPLES: f64 = 1e8;

/// A scenario that has been checked against its model, and is ready to run any number of times.
#[derive(Clone)]
#[must_use]
pub struct Run {
    pub(crate) model: Arc<Prepared>,
    /// What the model was made from, so that a live run can make it anew.
    pub(crate) maker: Prepare,
    pub(crate) scenario: Arc<Scenario>,
    pub(crate) given: Vec<(Given, Given)>,
    pub(crate) policies: Policies,
    pub(crate) former_types: Vec<Custom>,
    pub(crate) timetable: Timetable,
    pub(crate) notes: Vec<String>,
    pub(crate) command: String,
    /// The checkpoint that it goes on from, and the changes that it is to undergo.
    pub(crate) past: Option<Arc<Checkpoint>>,
    /// The run that leads up to that checkpoint, if it must be replayed.
    pub(crate) lead_up: Option<Arc<Run>>,
    /// The samples that it should repeat.
    pub(crate) expected: Option<Expected>,
    /// Whether roles with one policy are one population, as nobody has chosen an order.
    pub(crate) fuses_roles: bool,
    pub(crate) member: Option<Membership>,
    pub(crate) script: Vec<Intervention>,
    pub(crate) seed: u64,
    pub(crate) until: Time,
    pub(crate) every: Time,
    pub(crate) warm_up: Time,
    pub(crate) course: Course,
    pub(crate) threads: usize,
    pub(crate) on_guest_failure: OnFailure,
    pub(crate) out: Option<PathBuf>,
    pub(crate) trace: Option<PathBuf>,
    pub(crate) save: Option<PathBuf>,
    pub(crate) save_every: Option<Time>,
    pub(crate) wants_agents: bool,
    pub(crate) force: bool,
    pub(crate) progress: Progress,
}

impl Run {
    /// Checks a scenario. This is quick, and allocates nothing large.
    pub fn new(catalogue: &Catalogue, scenario: &Scenario) -> Result<Self, InputError> {
        if let Source::Checkpoint(checkpoint) = &scenario.source {
            return Self::resume(checkpoint, catalogue, scenario);
        }
        Self::fresh(catalogue, scenario)
    }

    pub(crate) fn fresh(catalogue: &Catalogue, scenario: &Scenario) -> Result<Self, InputError> {
        Self::made(
            catalogue.maker(scenario)?,
            &catalogue.policies,
            &catalogue.former_types,
            scenario,
        )
    }

    fn made(
        maker: Prepare,
        policies: &Policies,
        former_types: &[Custom],
        scenario: &Scenario,
    ) -> Result<Self, InputError> {
        let model = maker(Params::new(&scenario.params, scenario.files.clone()))?;
        let (declarations, timetable) = (&model.declarations, model.timetable.clone());
        let mut editor = Editor { timetable, declarations, policies, notes: Vec::new() };
        editor.lead_with(&scenario.schedule)?;
        scenario.recorded_schedule.iter().try_for_each(|it| editor.recall(&it.0))?;
        for (roles, policy) in &scenario.activators {
            editor.set(roles.as_ref(), policy)?;
        }
        let fuses_roles = declarations.is_scripted && scenario.schedule.is_empty();
        let fuses_roles = scenario.recorded_schedule.as_ref().map_or(fuses_roles, |it| it.1);
        if fuses_roles {
            editor.timetable.fuse_alike();
        }
        editor.check()?;
        let Scenario { seed, until, every, warm_up, .. } = scenario;
        let time = |given: &Option<Given>, or| {
            given.as_ref().map_or(Ok(or), |it| it.time(declarations.unit))
        };
        let (until, warm_up) = (time(until, model.until)?, time(warm_up, model.warm_up)?);
        let course = Course::new(declarations, scenario, warm_up)?;
        if warm_up > Time::ZERO && !declarations.has_statistics() && !course.has_summaries() {
            editor.notes.push("the model has no observations, resources or summaries, so the warm-up changes none of its metrics".into());
        } else if warm_up > Time::ZERO && warm_up >= until {
            editor
                .notes
                .push(format!("the warm-up lasts to time {warm_up}, so this run counts nothing"));
        }
        Ok(Self {
            seed: seed.as_ref().map_or(Ok(0), |seed| seed.number(0..=u64::MAX))?,
            until,
            warm_up,
            course,
            every: every.as_ref().map_or(Ok(model.every), |it| it.period(declarations.unit))?,
            timetable: editor.timetable,
            notes: editor.notes,
            command: scenario.command("run", &[]),
            past: None,
            lead_up: None,
            expected: None,
            fuses_roles,
            member: None,
            script: Vec::new(),
            model: Arc::new(model),
            maker,
            given: scenario.params.clone(),
            policies: policies.clone(),
            former_types: former_types.into(),
            scenario: Arc::new(scenario.clone()),
            threads: 1,
            on_guest_failure: OnFailure::Remove,
            out: None,
            trace: None,
            save: None,
            save_every: None,
            wants_agents: false,
            force: false,
            progress: Progress::default(),
        })
    }

    /// Sets how many threads a `buffered` pass may use, which is 1 otherwise.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Writes `run.json` and `metrics.csv` into a folder.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Writes all mail to a file, as JSON Lines.
    pub fn trace(self, file: impl Into<PathBuf>) -> Self {
        Self { trace: Some(file.into()), ..self }
    }

    /// Also writes each agent's values at the end into the [folder](Self::out), as `agents.csv`.
    pub fn agents(self) -> Self {
        Self { wants_agents: true, ..self }
    }

    /// Writes a checkpoint when it ends or is interrupted, for [`Scenario::resume`].
    pub fn save(self, file: impl Into<PathBuf>) -> Self {
        Self { save: Some(file.into()), ..self }
    }

    /// Also renews that checkpoint with this period of the model's time.
    pub fn save_every(self, period: impl std::fmt::Display) -> Result<Self, InputError> {
        let period = Given::new("--save-every", period).period(self.model.declarations.unit)?;
        Ok(Self { save_every: Some(period), ..self })
    }

    /// Allows earlier results to be overwritten.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Makes the run fail when an injected guest does, where that guest would be removed.
    pub fn strict(self) -> Self {
        Self { on_guest_failure: OnFailure::Stop, ..self }
    }

    /// Makes it one of some nodes that run it together.
    #[doc(hidden)]
    pub fn on_node(
        self,
        node: usize,
        nodes: usize,
        link: impl Link + 'static,
    ) -> Result<Self, InputError> {
        if !self.model.declarations.can_divide {
            let name = &self.model.name;
            return Err(InputError::new(format!(
                "`{name}` does not say how its agents are placed on nodes"
            )));
        } else if !self.course.is_idle() {
            return Err(InputError::new(
                "a run on several nodes has no summaries and no condition to stop at",
            ));
        }
        let recipe = Recipe { every: Default::default(), ..self.recipe() };
        let settings =
            xxhash_rust::xxh3::xxh3_128(serde_json::json!(recipe).to_string().as_bytes());
        let link = Arc::new(parking_lot::Mutex::new(link));
        Ok(Self { member: Some(Membership { node, nodes, link, settings }), ..self })
    }

    pub(crate) fn is_repeatable(&self) -> bool {
        self.timetable.is_repeatable() && !self.model.declarations.is_coupled
    }

    /// Lets another thread watch and interrupt it.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// What was given to [`progress`](Self::progress).
    #[doc(hidden)]
    pub fn watcher(&self) -> &Progress {
        &self.progress
    }

    /// What the user should know about how the scenario was understood.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What the model declares, with this run's schedule and end.
    pub fn description(&self) -> Description {
        let Prepared { name, about, setting, declarations, .. } = &*self.model;
        Description {
            name: name.to_string(),
            about: about.to_string(),
            unit: self.unit(),
            until: self.until,
            params: setting.params.clone(),
            roles: declarations.roles.iter().map(|(_, name)| name.clone()).collect(),
            agent_types: declarations.agent_types.clone(),
            metrics: self.course.metrics.clone(),
            schedule: self.timetable.describe(),
        }
    }

    /// The system of systems that the model is made of, if any.
    pub fn system(&self) -> Option<&System> {
        self.model.declarations.system.as_ref()
    }

    pub(crate) fn glossary(&self) -> Glossary {
        crate::model::description::glossary(&self.model.setting.params, &self.course.metrics)
    }

    pub(crate) fn metric_names(&self) -> impl Iterator<Item = &str> {
        self.course.metrics.iter().map(|metric| &*metric.name)
    }

    /// The metrics that experiments test and show, each with its number.
    pub(crate) fn main_metrics(&self) -> Vec<(usize, &str)> {
        let all = Vec::from_iter(self.metric_names().enumerate());
        let picked =
            self.course.main.iter().filter_map(|name| all.iter().find(|it| it.1 == name).copied());
        if self.course.main.is_empty() { all } else { picked.collect() }
    }

    pub(crate) fn unit(&self) -> &'static str {
        self.model.declarations.unit.name()
    }

    pub(crate) fn editor(&self) -> Editor<'_> {
        let (timetable, declarations) = (self.timetable.clone(), &self.model.declarations);
        Editor { timetable, declarations, policies: &self.policies, notes: Vec::new() }
    }

    pub(crate) fn check_samples(&self) -> Result<(), InputError> {
        let (until, every) = (self.until, self.every);
        match until.as_f64() / every.as_f64() > MAX_SAMPLES {
            true => Err(InputError::new(format!(
                "a sample every {every} until {until} makes more than the limit of {MAX_SAMPLES} rows; \
                 use a longer --every"
            ))),
            false => Ok(()),
        }
    }

    pub(crate) fn kernel(&self, runtime: &Handle) -> Kernel {
        let _inside = runtime.enter();
        Kernel::seeded(self.seed)
    }

    /// Sets it up, at time 0.
    pub(crate) fn build(&self, kernel: &Kernel) -> Result<Simulation> {
        let mut simulation = Simulation::new(
            &self.model,
            kernel,
            &self.timetable,
            (self.seed, self.warm_up),
            self.course.clone(),
        )?;
        simulation.set_threads(self.threads);
        simulation.scope.take_if(|_| !self.is_repeatable());
        simulation.stage_mut().on_guest_failure = self.on_guest_failure;
        simulation.in_scope(|it| it.populate(&self.timetable, self.seed))?;
        self.member.iter().try_for_each(|member| simulation.divide(member))?;
        Ok(simulation)
    }

    /// `digest` is the run's error if it failed, as it has if there is no `state`.
    pub(crate) fn report(
        &self,
        state: Option<&Simulation>,
        digest: Result<Digest>,
        elapsed: Duration,
    ) -> Report {
        let ended = digest.and_then(|digest| Ok((state.expect("it ran").metrics()?, digest)));
        let time = state.map_or(Time::ZERO, |state| state.now());
        let (status, (values, digest)) = match ended {
            Ok(end) if time == self.until => (Status::Done, Some(end).unzip()),
            Ok(end) => (Status::Interrupted, Some(end).unzip()),
            Err(error) => (Status::Failed(format!("{error:#}")), (None, None)),
        };
        let values = values.into_iter().flatten().chain(std::iter::repeat(None));
        let Counts { mail, first_dead_letter, turns, conflicts, removals, removed } =
            state.map(|it| it.counts()).unwrap_or_default();
        Report {
            model: self.model.name.clone(),
            seed: self.seed,
            schedule: self.timetable.describe(),
            status,
            time,
            stopped_by: state
                .filter(|it| it.course.stops_at(time))
                .and(self.course.stop.as_ref())
                .map(|it| it.0.clone()),
            digest: digest.as_ref().map(ToString::to_string),
            digest_omits: digest.map(|digest| digest.omitted).unwrap_or_default(),
            repeatable: self.is_repeatable(),
            elapsed,
            metrics: self.metric_names().map(String::from).zip(values).collect(),
            mail,
            first_dead_letter,
            disconnections: Vec::new(),
            parted_at: None,
            turns,
            conflicts,
            removals,
            removed,
            composites: state.map(|it| it.composites()).unwrap_or_default(),
            messages: state.map(|it| it.messages()).unwrap_or_default(),
        }
    }
}

impl Catalogue {
    /// What a model, or the model of a scenario file, declares.
    pub fn describe(&self, target: impl AsRef<Path>) -> Result<Description, InputError> {
        Ok(Run::new(self, &self.scenario(target)?)?.description())
    }
}

/// Gives `work` a runtime for services and async agents, while the calling thread does the steps.
pub(crate) fn on_runtime<T>(work: impl FnOnce(&Handle) -> Result<T>) -> Result<T> {
    let runtime =
        shield(|| Ok(Builder::new_multi_thread().worker_threads(1).enable_all().build()?))
            .map_err(no_thread)?;
    let result = work(runtime.handle());
    // A plain drop would panic inside another runtime.
    runtime.shutdown_background();
    result
}
