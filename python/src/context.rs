//! The verbs of the agent whose turn it is on this thread.

use crate::{
    data::{from_plain, to_plain, to_python, to_value},
    failure::{raised, refused},
};
use parking_lot::Mutex;
use pyo3::{prelude::*, types::PyTuple};
use rolecall_engine::Plain;
use rolecall_hosts::{Host, Verb};
use rolecall_kernel::AgentId;
use rolecall_lab::hosted::{Action, DynamicWorld};
use serde_json::{Value, json};
use std::{cell::Cell, collections::BTreeMap};

scoped_tls_hkt::scoped_thread_local!(static mut HOST: for<'a> &'a mut (dyn Host + 'a));

thread_local! {
    /// What a process is about to await.
    pub static WAIT: Cell<Option<(Verb, Vec<Value>)>> = const { Cell::new(None) };
}

/// The objects of agents that are yet to start. Their states as data are their numbers here.
static UNBORN: Mutex<(u64, BTreeMap<u64, Py<PyAny>>)> = Mutex::new((0, BTreeMap::new()));
const OBJECT: &str = "$object";

pub fn hand_over(agent: Py<PyAny>) -> Value {
    let (count, all) = &mut *UNBORN.lock();
    *count += 1;
    all.insert(*count, agent);
    json!({OBJECT: *count})
}

pub fn take_over(state: &Value) -> Option<Py<PyAny>> {
    UNBORN.lock().1.remove(&state[OBJECT].as_u64()?)
}

pub fn lend<T>(host: &mut dyn Host, work: impl FnOnce() -> T) -> T {
    HOST.set(host, work)
}

pub fn outside_turn() -> PyErr {
    raised(anyhow::anyhow!("`cx` works only during the call that it was given to"))
}

/// `work` must run no Python.
#[inline]
pub fn with_host<T>(work: impl FnOnce(&mut dyn Host) -> T) -> PyResult<T> {
    if HOST.is_set() { Ok(HOST.with(|host| work(host))) } else { Err(outside_turn()) }
}

pub fn perform(verb: Verb, arguments: &[Value]) -> PyResult<Value> {
    with_host(|host| host.perform(verb, arguments, &|| "Python".into()))?.map_err(refused)
}

#[inline]
pub fn plainly(verb: Verb, arguments: &[Plain]) -> PyResult<Option<Plain>> {
    with_host(|host| host.perform_plainly(verb, arguments, &mut Vec::new()))
}

/// Another world than a Python model's is given it as data.
pub fn influence(action: Action, as_data: impl FnOnce() -> Value) -> PyResult<()> {
    let mut action = Some(action);
    with_host(|host| host.take_influence(&mut action))?.map_err(refused)?;
    action.map_or(Ok(()), |_| perform(Verb::Influence, &[as_data()]).map(drop))
}

fn perceive<T>(look: impl FnOnce(&DynamicWorld, AgentId) -> Option<T>) -> PyResult<Option<T>> {
    with_host(|host| host.world().and_then(|(world, agent)| look(world.downcast_ref()?, agent)))
}

fn read(verb: &str, arguments: &Bound<PyTuple>) -> PyResult<(Verb, Vec<Value>)> {
    let verb = Verb::ALL
        .iter()
        .find(|it| it.word() == verb)
        .ok_or_else(|| refused("there is no such verb"))?;
    Ok((*verb, arguments.iter().map(|it| to_value(&it)).collect::<PyResult<_>>()?))
}

fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() }
}

/// What a world has answered, with pairs for places and objects for neighbours.
fn perceived<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match (value, value["x"].as_f64().zip(value["y"].as_f64())) {
        (_, Some((x, y))) => from_plain(py, Plain::Place([x, y])),
        (Value::Array(items), _) => Ok(items
            .iter()
            .map(|it| perceived(py, it))
            .collect::<PyResult<Vec<_>>>()?
            .into_pyobject(py)?),
        _ if let Some(agent) = value["agent"].as_u64() => {
            let (place, offset) = (perceived(py, &value["place"])?.unbind(), &value["offset"]);
            let (mark, offset) = (
                to_python(py, &value["mark"])?.unbind(),
                offset["x"].as_f64().zip(offset["y"].as_f64()),
            );
            Ok(Bound::new(
                py,
                Neighbour { agent, place, mark, offset, weight: value["weight"].as_f64() },
            )?
            .into_any())
        }
        _ => to_python(py, value),
    }
}

/// What an agent sees of another.
#[pyclass(frozen, get_all, module = "rolecall")]
pub struct Neighbour {
    /// Its identity.
    agent: u64,
    /// A pair, or a node's number.
    place: Py<PyAny>,
    /// What it shows.
    mark: Py<PyAny>,
    /// In continuous space the shortest way to it, and on roads the straight one.
    offset: Option<(f64, f64)>,
    /// In a network, the weight of the edge to it.
    weight: Option<f64>,
}

#[pymethods]
impl Neighbour {
    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(format!(
            "Neighbour(agent={}, place={}, mark={})",
            self.agent,
            self.place,
            self.mark.bind(py).repr()?
        ))
    }
}

fn ask(py: Python<'_>, verb: Verb) -> PyResult<Bound<'_, PyAny>> {
    match plainly(verb, &[])? {
        Some(plain) => from_plain(py, plain),
        None if verb == Verb::Mark => to_python(py, &perform(verb, &[])?),
        None => perceived(py, &perform(verb, &[])?),
    }
}

#[pyclass(frozen, subclass, module = "rolecall._native")]
pub struct Context;

#[pymethods]
impl Context {
    #[new]
    fn new() -> Self {
        Self
    }

    /// This agent's identity.
    #[getter]
    fn id<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        ask(py, Verb::Id)
    }

    /// The clock.
    #[getter]
    fn now<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        ask(py, Verb::Now)
    }

    /// Its place: a pair, or a node's number.
    #[getter]
    fn position<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        ask(py, Verb::Position)
    }

    /// What it shows.
    #[getter]
    fn mark<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        ask(py, Verb::Mark)
    }

    /// A vacant place at random, or None.
    fn vacancy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        ask(py, Verb::Vacancy)
    }

    /// The number of its neighbours, or of those that show a mark.
    #[pyo3(signature = (radius=1.0, mark=None))]
    fn count(&self, radius: f64, mark: Option<&Bound<PyAny>>) -> PyResult<u64> {
        let counted = match mark.map(to_plain) {
            None => plainly(Verb::Count, &[Plain::Number(radius)])?,
            Some(Some(mark)) => plainly(Verb::Count, &[Plain::Number(radius), mark])?,
            Some(None) => None,
        };
        if let Some(Plain::Number(count)) = counted {
            return Ok(count as u64);
        }
        let arguments =
            Vec::from_iter([number(radius)].into_iter().chain(mark.map(to_value).transpose()?));
        Ok(perform(Verb::Count, &arguments)?.as_u64().unwrap_or(0))
    }

    /// The other agents within a radius.
    #[pyo3(signature = (radius=1.0))]
    fn neighbours<'py>(&self, py: Python<'py>, radius: f64) -> PyResult<Bound<'py, PyAny>> {
        let mut all = Vec::new();
        if with_host(|host| {
            host.perform_plainly(Verb::Neighbours, &[Plain::Number(radius)], &mut all)
        })?
        .is_none()
        {
            return perceived(py, &perform(Verb::Neighbours, &[number(radius)])?);
        }
        let seen = all.into_iter().map(|it| {
            let (place, mark) =
                (from_plain(py, it.place)?.unbind(), from_plain(py, it.mark)?.unbind());
            Ok(Neighbour {
                agent: it.agent.into(),
                place,
                mark,
                offset: it.offset.map(Into::into),
                weight: it.weight,
            })
        });
        seen.collect::<PyResult<Vec<_>>>()?.into_pyobject(py)
    }

    /// Tries to move. It has arrived by its next turn, unless `outcome` is told False. With None it stays.
    #[pyo3(name = "move")]
    fn move_to(&self, place: &Bound<PyAny>) -> PyResult<()> {
        let place = match place.extract::<(f64, f64)>() {
            Ok((x, y))
                if x.is_finite()
                    && y.is_finite()
                    && plainly(Verb::Move, &[Plain::Place([x, y])])?.is_some() =>
            {
                return Ok(());
            }
            _ if place.is_none() => return Ok(()),
            _ => to_value(place)?,
        };
        let pair =
            place.as_array().filter(|it| it.len() == 2).map(|it| json!({"x": it[0], "y": it[1]}));
        perform(Verb::Move, &[pair.unwrap_or(place)]).map(drop)
    }

    /// The list of the cells or the nodes next to its own.
    fn adjacent<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match perceive(DynamicWorld::adjacent)? {
            Some(places) => places
                .into_iter()
                .map(|it| from_plain(py, it))
                .collect::<PyResult<Vec<_>>>()?
                .into_pyobject(py),
            None => self._query(py, "adjacent", None),
        }
    }

    /// A field's value where it is, or at a place.
    #[pyo3(signature = (name, place=None))]
    fn field(&self, name: &str, place: Option<(f64, f64)>) -> PyResult<Option<f64>> {
        let argument = match (place, perceive(|world, agent| world.value_under(agent, name))?) {
            (None, Some(value)) => return Ok(Some(value)),
            (None, None) => name.into(),
            (Some((x, y)), _) => json!([name, {"x": x, "y": y}]),
        };
        Ok(perform(Verb::Query, &["field".into(), argument])?.as_f64())
    }

    /// Takes from a field where it is, by default all. `outcome` is told how much it got.
    #[pyo3(signature = (field, amount=None))]
    fn take(&self, field: &str, amount: Option<f64>) -> PyResult<()> {
        if amount.is_some_and(f64::is_nan) {
            return Err(refused("nan is no amount"));
        }
        influence(
            Action::Take { field: field.into(), amount },
            || json!({"take": {"field": field, "amount": amount}}),
        )
    }

    #[pyo3(signature = (name, argument=None))]
    fn _query<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        argument: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        perceived(
            py,
            &perform(
                Verb::Query,
                &[name.into(), argument.map(to_value).transpose()?.unwrap_or_default()],
            )?,
        )
    }

    #[pyo3(signature = (verb, *arguments))]
    fn _perform<'py>(
        &self,
        verb: &str,
        arguments: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (verb, values) = read(verb, arguments)?;
        to_python(arguments.py(), &perform(verb, &values)?)
    }

    #[pyo3(signature = (verb, *arguments))]
    fn _wait_for(&self, verb: &str, arguments: &Bound<PyTuple>) -> PyResult<()> {
        with_host(|_| ())?;
        match WAIT.replace(Some(read(verb, arguments)?)) {
            Some((earlier, _)) => Err(never_awaited(earlier)),
            None => Ok(()),
        }
    }

    fn _launch(&self, role: &str, agent: Py<PyAny>, name: &str) -> PyResult<()> {
        let state = hand_over(agent);
        perform(Verb::Launch, &[role.into(), state.clone(), name.into()])
            .map(drop)
            .inspect_err(|_| drop(take_over(&state)))
    }
}

pub fn never_awaited(verb: Verb) -> PyErr {
    refused(format!("`cx.{}(…)` needs an `await` before it, at once", verb.word()))
}
