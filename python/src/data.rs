//! Python's values as data, and back.

use pyo3::{
    IntoPyObjectExt,
    buffer::{Element, PyBuffer},
    exceptions::PyTypeError,
    prelude::*,
    types::{PyBool, PyByteArray, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple},
};
use rolecall_engine::Plain;
use serde_json::{Value, json};

const MAX_DEPTH: usize = 32;

fn number(number: f64) -> Value {
    if number.is_finite() { number.into() } else { json!({"$number": number.to_string()}) }
}

fn convert(object: &Bound<PyAny>, depth: usize, is_strict: bool) -> PyResult<Value> {
    let inner = |it: Bound<PyAny>| convert(&it, depth + 1, is_strict);
    Ok(if object.is_none() {
        Value::Null
    } else if let Ok(flag) = object.cast::<PyBool>() {
        flag.is_true().into()
    } else if object.is_instance_of::<PyInt>() {
        object.extract::<i64>().map_or_else(|_| object.extract().map(number), |it| Ok(it.into()))?
    } else if let Ok(real) = object.cast::<PyFloat>() {
        number(real.value())
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if depth > MAX_DEPTH {
        let refusal =
            || PyTypeError::new_err(format!("it is nested deeper than the limit of {MAX_DEPTH}"));
        return if is_strict { Err(refusal()) } else { Ok("<deep>".into()) };
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        object.try_iter()?.map(|it| inner(it?)).collect::<PyResult<_>>()?
    } else if let Ok(fields) = object.cast::<PyDict>() {
        let field = |(key, it): (Bound<PyAny>, _)| match inner(key)? {
            Value::String(key) => Ok((key, inner(it)?)),
            key if is_strict => Err(PyTypeError::new_err(format!(
                "the keys of a dict must be texts, and {key} is none"
            ))),
            key => Ok((key.to_string(), inner(it)?)),
        };
        fields.iter().map(field).collect::<PyResult<_>>()?
    } else {
        inner(
            object
                .py()
                .import("rolecall._data")?
                .call_method1("simplified", (object, is_strict))?,
        )?
    })
}

/// It fails for what is no data.
pub fn to_value(object: &Bound<PyAny>) -> PyResult<Value> {
    convert(object, 0, true)
}

/// With the name of its type in the place of whatever is no data.
pub fn glance(object: &Bound<PyAny>) -> PyResult<Value> {
    convert(object, 0, false)
}

pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Number(it) if let Some(whole) = it.as_i128() => whole.into_bound_py_any(py),
        Value::Number(it) => it.as_f64().into_bound_py_any(py),
        Value::String(text) => text.into_bound_py_any(py),
        Value::Array(items) => items
            .iter()
            .map(|it| to_python(py, it))
            .collect::<PyResult<Vec<_>>>()?
            .into_bound_py_any(py),
        _ if let Some(unbounded) = value["$number"].as_str() => {
            unbounded.parse::<f64>().ok().into_bound_py_any(py)
        }
        Value::Object(fields) => {
            let dict = PyDict::new(py);
            fields.iter().try_for_each(|(key, it)| dict.set_item(key, to_python(py, it)?))?;
            Ok(dict.into_any())
        }
    }
}

#[inline]
pub fn to_plain(object: &Bound<PyAny>) -> Option<Plain> {
    if let Ok(flag) = object.cast::<PyBool>() {
        Some(Plain::Flag(flag.is_true()))
    } else if object.is_instance_of::<PyInt>() {
        object.extract::<i64>().ok().map(|it| Plain::Number(it as f64))
    } else {
        object
            .cast::<PyFloat>()
            .ok()
            .map(|it| it.value())
            .filter(|it| it.is_finite())
            .map(Plain::Number)
    }
}

/// A whole number is an `int`, and a place a pair.
#[inline]
pub fn from_plain(py: Python<'_>, plain: Plain) -> PyResult<Bound<'_, PyAny>> {
    let number = |it: f64| {
        if it as i64 as f64 == it {
            (it as i64).into_bound_py_any(py)
        } else {
            it.into_bound_py_any(py)
        }
    };
    match plain {
        Plain::Flag(flag) => flag.into_bound_py_any(py),
        Plain::Number(it) => number(it),
        Plain::Place([x, y]) => (number(x)?, number(y)?).into_bound_py_any(py),
        _ => Ok(py.None().into_bound(py)),
    }
}

pub fn read_array<T: Element>(array: &Bound<PyAny>) -> PyResult<Vec<T>> {
    PyBuffer::get(array)?.to_vec(array.py())
}

/// For `numpy.frombuffer`.
pub fn write_array<'py, const N: usize>(
    py: Python<'py>,
    items: impl ExactSizeIterator<Item = [u8; N]>,
) -> PyResult<Bound<'py, PyByteArray>> {
    PyByteArray::new_with(py, N * items.len(), |bytes| {
        bytes.as_chunks_mut().0.iter_mut().zip(items).for_each(|(place, item)| *place = item);
        Ok(())
    })
}
