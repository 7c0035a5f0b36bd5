//! Errors across the boundary. A user's exception crosses Rust as its text, and is raised again by that.

use pyo3::prelude::*;
use rolecall_input::InputError;

fn call<'py>(
    py: Python<'py>,
    name: &str,
    arguments: impl pyo3::call::PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    py.import("rolecall._errors")?.call_method1(name, arguments)
}

/// Runs Python for the engine.
#[inline]
pub fn in_python<T>(work: impl FnOnce(Python) -> PyResult<T>) -> anyhow::Result<T> {
    Python::attach(|py| work(py).map_err(|error| remember(py, error)))
}

#[cold]
fn remember(py: Python, error: PyErr) -> anyhow::Error {
    let fallback = error.to_string();
    anyhow::Error::msg(
        call(py, "remember", (error.into_value(py),))
            .and_then(|it| it.extract())
            .unwrap_or(fallback),
    )
}

#[cold]
pub fn raised(error: impl Into<anyhow::Error>) -> PyErr {
    let error = error.into();
    let arguments = (format!("{error:#}"), error.is::<InputError>());
    Python::attach(|py| {
        call(py, "exception_for", arguments).map_or_else(|it| it, PyErr::from_value)
    })
}

/// For a request of a user's code that makes no sense.
#[cold]
pub fn refused(why: impl std::fmt::Display) -> PyErr {
    raised(InputError::new(format!("{why:#}")))
}
