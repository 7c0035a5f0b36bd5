//! One run, which Python steps and changes.

use crate::{
    data::{to_python, to_value},
    failure::{raised, refused},
    model::catalogue,
    view::{Hosted, show},
    waiting::wait_for,
};
use anyhow::{Context, Result};
use parking_lot::Mutex;
use pyo3::prelude::*;
use rolecall::{Role, observe::Filter, schedule::Scheduler};
use rolecall_console::Console;
use rolecall_hosts::Program;
use rolecall_lab::{Change, Cohort, Run, Scenario, hosted::DynamicWorld};
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(FromPyObject)]
struct Start {
    target: PathBuf,
    is_checkpoint: bool,
    /// Each flag's name with its value.
    settings: Vec<(String, String)>,
    params: Vec<(String, String)>,
    out: PathBuf,
    force: bool,
    agents: bool,
    trace: Option<PathBuf>,
}

#[pyclass(frozen, module = "rolecall._native")]
pub struct Live {
    live: rolecall_lab::Live,
    console: Mutex<Option<Console>>,
    #[pyo3(get)]
    notes: Vec<String>,
}

fn start(finder: Py<PyAny>, it: Start) -> Result<Live> {
    let catalogue = catalogue(finder);
    let mut scenario = if it.is_checkpoint {
        Scenario::resume(&it.target)
    } else {
        catalogue.scenario(&it.target)
    }?;
    scenario = it.params.iter().fold(scenario, |scenario, (name, value)| scenario.set(name, value));
    for (flag, value) in &it.settings {
        scenario = match &**flag {
            "seed" => scenario.seed(value),
            "until" => scenario.until(value),
            "every" => scenario.every(value),
            "warm_up" => scenario.warm_up(value),
            "stop_when" => scenario.stop_when(value),
            "metric" => scenario.metric(value),
            _ => scenario.activator(value),
        };
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut run = it
        .trace
        .iter()
        .fold(Run::new(&catalogue, &scenario)?.strict().threads(threads).out(it.out), Run::trace);
    run = if it.force { run.force() } else { run };
    run = if it.agents { run.agents() } else { run };
    Ok(Live { notes: run.notes().into(), live: run.start()?, console: Mutex::default() })
}

impl Live {
    fn ask<'py>(
        &self,
        py: Python<'py>,
        ask: impl FnOnce(&rolecall_lab::Live) -> Result<Value> + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &py.detach(|| ask(&self.live)).map_err(raised)?)
    }

    /// Ctrl-C pauses it.
    fn go(
        &self,
        py: Python,
        go: impl FnOnce(&rolecall_lab::Live) -> Result<()> + Send,
    ) -> PyResult<()> {
        wait_for(py, || go(&self.live), |_| Ok(()), || _ = self.live.pause())?.map_err(raised)
    }
}

#[pymethods]
impl Live {
    #[new]
    fn new(py: Python, finder: Py<PyAny>, how: Start) -> PyResult<Self> {
        wait_for(py, || start(finder, how), |_| Ok(()), || {})?.map_err(raised)
    }

    fn step(&self, py: Python, instants: u64) -> PyResult<()> {
        self.go(py, |live| live.step(instants))
    }

    fn run_to(&self, py: Python, time: Option<&str>) -> PyResult<()> {
        self.go(py, |live| {
            time.map_or_else(
                || live.race().and_then(|()| live.wait_for_pause()),
                |time| live.run_to(time),
            )
        })
    }

    fn standing(&self, py: Python) -> PyResult<(f64, bool, Option<String>)> {
        py.detach(|| self.live.standing()).map_err(raised)
    }

    fn metrics(&self, py: Python) -> PyResult<Vec<(String, Option<f64>)>> {
        py.detach(|| self.live.metrics()).map_err(raised)
    }

    fn status<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, |live| Ok(json!(live.status()?)))
    }

    fn inspect<'py>(&self, py: Python<'py>, agent: u64) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, |live| Ok(json!(live.inspect(serde_json::from_value(agent.into())?)?)))
    }

    fn players<'py>(&self, py: Python<'py>, role: &str) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, |live| Ok(json!(live.players(role, usize::MAX)?)))
    }

    /// It is written as in `interventions.jsonl`.
    fn change<'py>(&self, change: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let read: Change = serde_json::from_value(to_value(change)?).map_err(refused)?;
        self.ask(change.py(), |live| Ok(json!(live.change(read)?)))
    }

    fn activator<'py>(&self, py: Python<'py>, setting: String) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, |live| Ok(json!(live.change(Change::Activator(setting))?)))
    }

    /// A file's path, or else the name and the text of a class's program.
    fn inject<'py>(
        &self,
        py: Python<'py>,
        file: &str,
        text: Option<&str>,
        cohort: &Bound<PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let cohort: Option<Cohort> = serde_json::from_value(to_value(cohort)?).map_err(refused)?;
        let program = text
            .map_or_else(|| Program::open(file), |text| Ok(Program::new(file, text)))
            .map_err(raised)?;
        self.ask(py, |live| Ok(json!(live.change(Change::Inject(program, cohort))?)))
    }

    fn mail<'py>(
        &self,
        py: Python<'py>,
        roles: [Option<String>; 3],
        is_dead: bool,
        last: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, |live| {
            let (known, mut filter) =
                (live.known_roles()?, if is_dead { Filter::all().dead() } else { Filter::all() });
            let tests: [fn(Filter, Role) -> Filter; 3] =
                [Filter::role, Filter::from_role, Filter::to_role];
            for (name, test) in
                roles.iter().zip(tests).filter_map(|(name, test)| Some((name.as_ref()?, test)))
            {
                let at = rolecall_input::Given::new("trace", name).one_of("role", &known)?;
                filter = test(filter, Role::unannounced(&known[at])?);
            }
            Ok(json!(live.mail(&filter, last)?))
        })
    }

    /// Calls `look` on the run's own thread, with the model as it was built.
    fn look(&self, py: Python, look: Py<PyAny>) -> PyResult<Py<PyAny>> {
        let job = move |scheduler: &dyn std::any::Any| {
            let view = scheduler.downcast_ref::<Scheduler<DynamicWorld>>()?.view();
            let built = Hosted::of(view.world()).map(|it| &it.built);
            Some(show(&view, || Python::attach(|py| look.call1(py, (built,)))))
        };
        let seen = py.detach(|| self.live.look(job)).map_err(raised)?;
        seen.ok_or_else(|| {
            refused("only a model in Python or Luau can be looked into; use `inspect`")
        })?
    }

    fn checkpoint(&self, py: Python, path: PathBuf, force: bool) -> PyResult<()> {
        py.detach(|| rolecall_lab::write_new(&path, self.live.checkpoint()?, force)).map_err(raised)
    }

    /// The address of its page.
    fn serve(&self, py: Python, address: &str) -> PyResult<String> {
        let serve = || {
            let mut served = self.console.lock();
            if served.is_none() {
                let mut console = Console::bind(address)?;
                console.allow_frames();
                console.serve(&self.live)?;
                *served = Some(console);
            }
            served.as_ref().map(|it| it.url().into()).context("it is served")
        };
        py.detach(serve).map_err(raised)
    }

    fn stop<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, |live| {
            drop(self.console.lock().take());
            Ok(live.stop()?.to_json())
        })
    }
}
