//! The commands, for Python's functions and for the program `rolecall`.

use crate::{
    data::to_python, failure::raised, model::catalogue, waiting::wait_for, workers::Workers,
};
use pyo3::prelude::*;
use rolecall_cli::Embedding;
use rolecall_lab::{Executor, Progress};
use std::{ffi::OsString, path::PathBuf, sync::Arc};

/// Threads do the runs unless `workers.are_needed()`.
fn embedding(workers: Py<PyAny>, progress: Option<Progress>) -> Embedding {
    let workers = Arc::new(workers);
    let executor = move || {
        let are_needed = Python::attach(|py| workers.call_method0(py, "are_needed")?.is_truthy(py));
        are_needed.unwrap_or(true).then(|| Box::new(Workers(workers.clone())) as Box<dyn Executor>)
    };
    Embedding { progress, executor: Some(Box::new(executor)), said: Vec::new() }
}

type Said = Vec<(String, String)>;

/// A command's text, its JSON and its messages. `tick` is told the share that is done.
#[pyfunction]
pub fn call(
    py: Python<'_>,
    finder: Py<PyAny>,
    workers: Py<PyAny>,
    words: Vec<String>,
    tick: Py<PyAny>,
) -> PyResult<(String, Bound<'_, PyAny>, Said)> {
    let progress = Progress::default();
    let work = || {
        let mut embedding = embedding(workers, Some(progress.clone()));
        let answer = embedding.apply(|| rolecall_cli::call(&catalogue(finder), words));
        answer.map(|answer| (answer, embedding.said))
    };
    let tick = |py: Python| tick.call1(py, (progress.share(),)).map(drop);
    let ((text, json), said) =
        wait_for(py, work, tick, || progress.interrupt())?.map_err(raised)?;
    Ok((text, to_python(py, &json)?, said))
}

/// The whole command line. It returns the exit status.
#[pyfunction]
pub fn main(py: Python, finder: Py<PyAny>, workers: Py<PyAny>, words: Vec<OsString>) -> u8 {
    py.detach(|| {
        embedding(workers, None).apply(|| rolecall_cli::main_with(catalogue(finder), words))
    })
}

#[pyfunction]
pub fn set_program_file(path: PathBuf) {
    _ = rolecall_lab::PROGRAM_FILE.set(path);
}

/// A temporary folder. If the process is killed, a later one removes it.
#[pyclass(module = "rolecall._native")]
pub struct Scratch {
    #[pyo3(get)]
    path: PathBuf,
    folder: Option<rolecall_lab::Scratch>,
}

#[pymethods]
impl Scratch {
    #[new]
    fn new() -> PyResult<Self> {
        let folder = rolecall_lab::Scratch::new().map_err(raised)?;
        Ok(Self { path: folder.path().into(), folder: Some(folder) })
    }

    fn remove(&mut self) {
        self.folder = None;
    }
}
