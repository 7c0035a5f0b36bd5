//! One run of a model, from its checked settings to its files.

use crate::{
    Catalogue, Description, Progress, Report, Scenario, Status,
    output::{self, Table, number, number_cell},
    simulation::{Counts, Prepared, Simulation},
    timetable::{Editor, Timetable},
};
use anyhow::Context;
use futures::executor::block_on;
use rolecall_input::InputError;
use rolecall_kernel::{Kernel, Result, Time, shield};
use rolecall_observers::{Filter, Tracer};
use rolecall_sos::System;
use serde_json::{Map, Value, json};
use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::runtime::{Builder, Handle};

/// The version of `run.json`.
const FORMAT: u32 = 1;
const MAX_SAMPLES: f64 = 1e8;
const FLUSH_EVERY: Duration = Duration::from_secs(1);

/// Takes the metrics at one time.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(Time, &[Option<f64>]) -> Result;

/// A scenario that has been checked against its model, and is ready to run any number of times.
#[derive(Clone)]
pub struct Run {
    pub(crate) model: Arc<Prepared>,
    timetable: Timetable,
    notes: Vec<String>,
    pub(crate) seed: u64,
    pub(crate) until: Time,
    pub(crate) every: Time,
    threads: usize,
    out: Option<PathBuf>,
    trace: Option<PathBuf>,
    force: bool,
    progress: Progress,
}

impl Run {
    /// Checks a scenario. This is quick, and allocates nothing large.
    pub fn new(catalogue: &Catalogue, scenario: &Scenario) -> Result<Self, InputError> {
        let model = catalogue.prepare(scenario)?;
        let (outline, policies) = (&model.outline, &catalogue.policies);
        let timetable = model.timetable.clone();
        let mut editor = Editor { timetable, outline, policies, notes: Vec::new() };
        editor.lead_with(&scenario.schedule)?;
        for (roles, policy) in &scenario.activators {
            editor.set(roles.as_ref(), policy)?;
        }
        editor.check()?;
        let Scenario { seed, until, every, .. } = scenario;
        Ok(Self {
            seed: seed.as_ref().map_or(Ok(0), |seed| seed.number(0..=u64::MAX))?,
            until: until.as_ref().map_or(Ok(model.until), |it| it.time(outline.seconds))?,
            every: every.as_ref().map_or(Ok(model.every), |it| it.period(outline.seconds))?,
            timetable: editor.timetable,
            notes: editor.notes,
            model: Arc::new(model),
            threads: 1,
            out: None,
            trace: None,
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

    /// Allows earlier results to be overwritten.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Lets another thread watch and interrupt it.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// What the user should know about how the scenario was understood.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What the model declares, with this run's schedule and end.
    pub fn description(&self) -> Description {
        let Prepared { name, about, setting, outline, .. } = &*self.model;
        Description {
            name: name.to_string(),
            about: about.to_string(),
            unit: if outline.seconds { "second" } else { "step" },
            until: self.until.as_f64(),
            params: setting.params.clone(),
            roles: outline.roles.iter().map(|(_, name)| name.clone()).collect(),
            agent_types: outline.agent_types.clone(),
            metrics: outline.metrics.clone(),
            schedule: self.timetable.describe(),
        }
    }

    /// The system of systems that the model is made of, if any.
    pub fn system(&self) -> Option<&System> {
        self.model.outline.system.as_ref()
    }

    pub(crate) fn metric_names(&self) -> impl Iterator<Item = &str> {
        self.model.outline.metrics.iter().map(|metric| &*metric.name)
    }

    /// All that is needed to repeat it, beside the model's name and the seed.
    pub(crate) fn recipe(&self) -> Map<String, Value> {
        let setting = &self.model.setting;
        let params = setting.params.iter().map(|param| (param.name.clone(), param.value.clone()));
        let recipe = [
            ("version", json!(env!("CARGO_PKG_VERSION"))),
            ("until", number(self.until.as_f64())),
            ("every", number(self.every.as_f64())),
            ("params", params.collect()),
            ("files", setting.files.clone().into()),
            ("schedule", self.timetable.to_json()),
        ];
        recipe.into_iter().map(|(key, value)| (key.into(), value)).collect()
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

    /// Runs it on the calling thread, and blocks until it ends.
    ///
    /// A run that fails gives a report that says so. An error means that a file could not be
    /// written; if that was known before the start, it is an [`InputError`].
    pub fn execute(&self) -> Result<Report> {
        let in_out = |name| self.out.as_ref().map(|folder| folder.join(name));
        let (record, series) = (in_out("run.json"), in_out("metrics.csv"));
        series.iter().try_for_each(|_| self.check_samples())?;
        let paths: Vec<_> =
            [&record, &series, &self.trace].into_iter().flatten().cloned().collect();
        output::reserve(&paths, self.force)?;
        let columns = || std::iter::once("time").chain(self.metric_names());
        let mut table = series.map(|path| Table::create(&path, columns())).transpose()?;
        let trace = self.trace.as_deref().map(output::create).transpose()?;
        // An earlier record must not stand beside the new series, if this run never gets to its own.
        record.iter().for_each(|path| _ = std::fs::remove_file(path));

        let (samples, mut flushed) = (table.is_some(), Instant::now());
        let mut sink = |time: Time, values: &[Option<f64>]| {
            let Some(table) = &mut table else { return Ok(()) };
            table.row(
                std::iter::once(time.to_string()).chain(values.iter().copied().map(number_cell)),
            )?;
            if flushed.elapsed() > FLUSH_EVERY {
                flushed = Instant::now();
                table.flush()?;
            }
            Ok(())
        };
        let goes_on = |now: Time| {
            self.progress.set_share(now.as_f64() / self.until.as_f64().max(f64::MIN_POSITIVE));
            !self.progress.is_interrupted()
        };
        let (report, traced) = on_runtime(|runtime| {
            let kernel = self.kernel(runtime);
            let tracer = trace.map(|file| block_on(Tracer::write(&kernel, Filter::all(), file)));
            let tracer = tracer.transpose()?;
            let (report, simulation) =
                self.simulate(&kernel, samples.then_some(&mut sink), &goes_on);
            // What agents send while they are cleared away is no part of the run.
            let traced = tracer.map_or(Ok(()), |tracer| block_on(tracer.finish()));
            drop(simulation);
            block_on(kernel.shutdown());
            Ok((report, traced))
        })?;

        table.iter_mut().try_for_each(Table::flush)?;
        if let Some(path) = record {
            let mut record = Map::from_iter([("format".into(), json!(FORMAT))]);
            record.extend(report.to_json().as_object().cloned().into_iter().flatten());
            record.extend(self.recipe());
            output::write_json(&path, &record.into())?;
        }
        traced
            .with_context(|| self.trace.as_deref().map(output::cannot_write).unwrap_or_default())?;
        Ok(report)
    }

    pub(crate) fn kernel(&self, runtime: &Handle) -> Kernel {
        let _inside = runtime.enter();
        Kernel::with_seed(self.seed)
    }

    pub(crate) fn simulate(
        &self,
        kernel: &Kernel,
        sink: Option<Sink>,
        goes_on: &dyn Fn(Time) -> bool,
    ) -> (Report, Option<Box<dyn Simulation>>) {
        let (began, mut simulation, mut aside) = (Instant::now(), None, Duration::ZERO);
        let ran = shield(|| {
            let built = self.model.blueprint.build(kernel, &self.timetable, self.seed)?;
            let simulation = simulation.insert(built);
            simulation.set_threads(self.threads);
            let Some(sink) = sink else { return Ok(simulation.run_while(self.until, goes_on)?) };
            let (mut due, mut sampled) = (Time::ZERO, None);
            loop {
                simulation.run_while(due, goes_on)?;
                let (now, paused) = (simulation.now(), Instant::now());
                if sampled.replace(now) != Some(now) {
                    sink(now, &simulation.metrics()?)?;
                }
                aside += paused.elapsed();
                if now == self.until || !goes_on(now) {
                    return Ok(());
                }
                due = now.next_beat(self.every, Time::ZERO).min(self.until);
            }
        });
        let (elapsed, state) = (began.elapsed().saturating_sub(aside), simulation.as_deref());
        let ended = ran.and_then(|()| {
            let state = state.expect("it ran");
            Ok((state.metrics()?, state.digest()?))
        });
        let time = state.map_or(Time::ZERO, |state| state.now());
        let (status, (values, digest)) = match ended {
            Ok(end) if time == self.until => (Status::Done, Some(end).unzip()),
            Ok(end) => (Status::Interrupted, Some(end).unzip()),
            Err(error) => (Status::Failed(format!("{error:#}")), (None, None)),
        };
        let values = values.into_iter().flatten().chain(std::iter::repeat(None));
        let Counts { mail, turns, conflicts } = state.map(|it| it.counts()).unwrap_or_default();
        let report = Report {
            model: self.model.name.clone(),
            seed: self.seed,
            status,
            time,
            digest: digest.as_ref().map(ToString::to_string),
            omitted: digest.map(|digest| digest.omitted).unwrap_or_default(),
            repeatable: self.timetable.is_repeatable(),
            elapsed,
            metrics: self.metric_names().map(String::from).zip(values).collect(),
            mail,
            turns,
            conflicts,
            messages: state.map(|it| it.messages()).unwrap_or_default(),
        };
        (report, simulation)
    }
}

/// Gives `work` a runtime for services and async agents, while the calling thread does the steps.
pub(crate) fn on_runtime<T>(work: impl FnOnce(&Handle) -> Result<T>) -> Result<T> {
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let result = work(runtime.handle());
    // A plain drop would panic inside another runtime.
    runtime.shutdown_background();
    result
}
