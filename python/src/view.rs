//! A look at a run between two instants, for metrics and for the user.

use crate::{
    context::{lend, outside_turn},
    data::write_array,
    engine::Class,
    failure::refused,
    table::{Seat, Store, index},
};
use anyhow::{Result, bail};
use pyo3::{IntoPyObjectExt, prelude::*};
use rolecall::{AgentId, Rng, Role, world::World};
use rolecall_engine::{Plain, PlainNeighbour, PlainQuery};
use rolecall_hosts::{Guest, Host, Place, Verb};
use rolecall_lab::hosted::DynamicWorld;
use serde_json::{Value, json};
use std::{any::Any, sync::Arc};

type Seen<'a> = rolecall_scheduler::View<'a, DynamicWorld>;

/// What a run of a Python model keeps in its world.
pub struct Hosted {
    /// The model as it was built for this run.
    pub built: Py<PyAny>,
    /// Each with its role.
    pub stores: Vec<(String, Arc<Store>)>,
}

impl Hosted {
    pub fn of(world: &DynamicWorld) -> Option<&Self> {
        world.host.as_ref()?.downcast_ref()
    }
}

trait Shown {
    fn show(&self, look: &mut dyn FnMut(&Seen));
}

impl Shown for Seen<'_> {
    fn show(&self, look: &mut dyn FnMut(&Seen)) {
        look(self);
    }
}

scoped_tls_hkt::scoped_thread_local!(static VIEW: for<'a> &'a (dyn Shown + 'a));

pub fn show<T>(view: &Seen, work: impl FnOnce() -> T) -> T {
    VIEW.set(view, work)
}

fn with_view<T>(look: impl FnOnce(&Seen) -> PyResult<T>) -> PyResult<T> {
    let (mut look, mut seen) = (Some(look), None);
    if VIEW.is_set() {
        VIEW.with(|view| view.show(&mut |view| seen = look.take().map(|look| look(view))));
    }
    seen.unwrap_or_else(|| Err(outside_turn()))
}

/// It lets an agent perceive, and do nothing.
struct Onlooker<'a>(&'a DynamicWorld, AgentId, f64);

impl Host for Onlooker<'_> {
    fn world(&self) -> Option<(&dyn Any, AgentId)> {
        Some((self.0, self.1))
    }

    fn perform(&mut self, verb: Verb, arguments: &[Value], _: Place) -> Result<Value> {
        let query = |name, argument| self.0.query(self.1, name, argument, &mut Rng::new(0));
        match (verb, arguments) {
            (Verb::Id, _) => Ok(json!(self.1)),
            (Verb::Now, _) => Ok(self.2.into()),
            (Verb::Query, [Value::String(name), argument]) => query(name, argument),
            (Verb::Count, [_, _]) => query("count", &arguments.into()),
            (Verb::Position | Verb::Mark | Verb::Count | Verb::Neighbours, _) => {
                query(verb.word(), arguments.first().unwrap_or(&Value::Null))
            }
            _ => bail!("`{}` is no part of a look, which changes nothing", verb.word()),
        }
    }

    fn perform_plainly(
        &mut self,
        verb: Verb,
        arguments: &[Plain],
        neighbours: &mut Vec<PlainNeighbour>,
    ) -> Option<Plain> {
        let query = match (verb, arguments) {
            (Verb::Count, [Plain::Number(radius), mark @ ..]) => {
                PlainQuery::Count(*radius, mark.first().copied())
            }
            (Verb::Neighbours, [Plain::Number(radius)]) => PlainQuery::Neighbours(*radius),
            _ => return None,
        };
        self.0.plain_query(self.1, query, &mut Rng::new(0), neighbours)
    }
}

fn role(name: &str) -> PyResult<Role> {
    Role::unannounced(name).map_err(refused)
}

#[pyclass(frozen, subclass, module = "rolecall._native")]
pub struct View;

#[pymethods]
impl View {
    #[new]
    fn new() -> Self {
        Self
    }

    /// The clock.
    #[getter]
    fn now(&self) -> PyResult<f64> {
        with_view(|view| Ok(view.now().as_f64()))
    }

    fn _roles(&self) -> PyResult<Vec<(String, usize)>> {
        with_view(|view| Ok(view.roles().map(|(_, name, count)| (name.into(), count)).collect()))
    }

    /// Each Python object with its identity.
    fn _agents(&self, py: Python, name: Option<&str>) -> PyResult<Vec<(u64, Py<PyAny>)>> {
        with_view(|view| {
            let ids: Vec<_> = match name {
                Some(name) => view.players(role(name)?).collect(),
                None => view.everybody().collect(),
            };
            let object = |id: AgentId| {
                let guest = view.agent::<Guest<DynamicWorld>>(id)?;
                guest.with_engine(|engine, seat| {
                    Some((
                        id.into(),
                        (engine as &dyn Any).downcast_ref::<Class>()?.agent(seat)?.clone_ref(py),
                    ))
                })
            };
            Ok(ids.into_iter().filter_map(object).collect())
        })
    }

    fn _as_agent<'py>(&self, agent: u64, look: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let agent = serde_json::from_value(agent.into()).map_err(refused)?;
        with_view(|view| {
            lend(&mut Onlooker(view.world(), agent, view.now().as_f64()), || look.call0())
        })
    }

    /// The table of a role, and which of its rows play that.
    fn _rows<'py>(
        &self,
        py: Python<'py>,
        name: &str,
    ) -> PyResult<Option<(Py<PyAny>, Bound<'py, PyAny>)>> {
        with_view(|view| {
            let Some((_, store)) =
                Hosted::of(view.world()).and_then(|it| it.stores.iter().find(|it| it.0 == name))
            else {
                return Ok(None);
            };
            let mut seats = Vec::with_capacity(view.count(role(name)?));
            view.for_each(role(name)?, |_, row: &Seat| {
                seats.extend((row.store == store.number).then_some(row.seat))
            });
            Ok(Some((store.columns.clone_ref(py), index(py, &seats)?)))
        })
    }

    /// Its values, and the length of a row of them.
    fn _field<'py>(&self, py: Python<'py>, name: &str) -> PyResult<(Bound<'py, PyAny>, u32)> {
        with_view(|view| {
            let (layers, unknown) = (&view.world().layers, |names: Vec<&String>| {
                refused(rolecall_input::unknown("field", name, &names))
            });
            let field = &layers
                .iter()
                .find(|it| it.name == name)
                .ok_or_else(|| unknown(layers.iter().map(|it| &it.name).collect()))?
                .field;
            Ok((
                write_array(py, field.values().iter().map(|it| it.to_ne_bytes()))?
                    .into_bound_py_any(py)?,
                field.lattice().width(),
            ))
        })
    }
}
