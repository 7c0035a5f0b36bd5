//! The runs of an experiment in other processes.

use crate::{
    failure::{in_python, raised},
    model::catalogue,
};
use anyhow::Result;
use pyo3::{prelude::*, types::PyBytes};
use rolecall_lab::{Executor, Outcome, Progress, Task};
use std::sync::Arc;

/// A `rolecall._workers.Workers`.
pub struct Workers(pub Arc<Py<PyAny>>);

impl Workers {
    fn feed(
        &self,
        tasks: &mut dyn Iterator<Item = Task>,
        progress: &Progress,
        done: &mut dyn FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        let (mut room, mut pending, mut packed) = (0, 0, None::<(Task, Vec<u8>)>);
        while !progress.is_interrupted() {
            let outcomes: Vec<(usize, Option<String>, String)>;
            (room, outcomes) = match room > 0 {
                true if let Some(task) = tasks.next() => {
                    if let Some(error) = task.invalid() {
                        done(Outcome::failed(task.number, error))?;
                        continue;
                    }
                    let known = packed.take().filter(|it| it.0.is_like(&task));
                    let setting = &packed
                        .insert(
                            known
                                .map_or_else(|| task.pack().map(|it| (task.again(0, 0), it)), Ok)?,
                        )
                        .1;
                    in_python(|py| {
                        self.0.call_method1(
                            py,
                            "submit",
                            (PyBytes::new(py, setting), task.number, task.seed),
                        )
                    })?;
                    pending += 1;
                    (room - 1, Vec::new())
                }
                true if pending == 0 => break,
                _ => in_python(|py| self.0.call_method0(py, "collect")?.extract(py))?,
            };
            for (number, outcome, why) in outcomes {
                pending -= 1;
                done(outcome.map_or_else(
                    || Ok(Outcome::lost(number, why)),
                    |it| serde_json::from_str(&it),
                )?)?;
            }
        }
        Ok(())
    }
}

impl Executor for Workers {
    fn work(
        &self,
        tasks: &mut (dyn Iterator<Item = Task> + Send),
        progress: &Progress,
        done: &mut (dyn FnMut(Outcome) -> Result<()> + Send),
    ) -> Result<()> {
        let fed = self.feed(tasks, progress, done);
        fed.and(in_python(|py| self.0.call_method0(py, "cancel").map(drop)))
    }
}

/// One run's outcome, as JSON.
#[pyfunction]
pub fn perform(
    py: Python,
    finder: Py<PyAny>,
    setting: &[u8],
    number: usize,
    seed: u64,
) -> PyResult<String> {
    let work = || {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let outcome = match Task::unpack(&catalogue(finder), setting) {
            Ok(task) => task.again(number, seed).perform(runtime.handle(), &Progress::default()),
            Err(error) => Some(Outcome::failed(number, error)),
        };
        runtime.shutdown_background();
        anyhow::Ok(serde_json::to_string(&outcome)?)
    };
    py.detach(work).map_err(raised)
}
