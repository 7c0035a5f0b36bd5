//! A Python class as a type of guests.

use crate::{
    context::{WAIT, influence, lend, never_awaited, perform, plainly, take_over},
    data::{glance, to_python, to_value},
    failure::{in_python, refused},
};
use anyhow::{Context, Result};
use pyo3::{exceptions::PyStopIteration, intern, prelude::*, types::PyString};
use rolecall_engine::Plain;
use rolecall_hosts::{Engine, Field, GIFT, Handler, Host, Program, Verb};
use rolecall_lab::hosted::{Action, Mark};
use serde_json::{Value, json};
use std::any::Any;

enum Life {
    Unbegun,
    Waiting(Py<PyAny>),
    Over,
}

struct Seat {
    agent: Py<PyAny>,
    /// The mark that it was last given.
    worn: Value,
    life: Life,
}

pub struct Class {
    class: Py<PyAny>,
    cx: Py<PyAny>,
    /// The name of the method for each handler that it has.
    methods: Vec<Option<Py<PyString>>>,
    /// Its `step`, which is called without a look-up for an agent of this very class.
    step: Option<Py<PyAny>>,
    /// The attribute that its agents show.
    mark: Option<Py<PyString>>,
    seats: Vec<Option<Seat>>,
}

pub fn load(program: &Program) -> Result<Box<dyn Engine>> {
    in_python(|py| {
        let found = py
            .import("rolecall._classes")?
            .call_method1("resolve", (String::from_utf8_lossy(program.bytes()),))?;
        let (class, cx, mark): (Bound<PyAny>, _, Option<String>) = found.extract()?;
        let method = |word: &&str| {
            let name = PyString::intern(py, if *word == "run" { "live" } else { word });
            Ok(class.getattr_opt(&name)?.filter(|it| it.is_callable()).map(|_| name.unbind()))
        };
        let methods = Handler::WORDS.iter().map(method).collect::<PyResult<_>>()?;
        let step = class
            .getattr_opt("step")?
            .filter(|it| it.hasattr("__code__").unwrap_or(false))
            .map(Bound::unbind);
        let mark = mark.map(|it| PyString::intern(py, &it).unbind());
        Ok(Box::new(Class { class: class.unbind(), cx, methods, step, mark, seats: Vec::new() })
            as _)
    })
}

impl Seat {
    fn wear(&mut self, py: Python, mark: Option<&Py<PyString>>) -> PyResult<()> {
        let Some(mark) =
            mark.map(|name| to_value(&self.agent.bind(py).getattr(name)?)).transpose()?
        else {
            return Ok(());
        };
        if mark != self.worn {
            influence(Action::Wear(Mark::of(&mark)), || json!({"show": mark}))?;
            self.worn = mark;
        }
        Ok(())
    }

    /// Lets its `live` go on until it waits. A verb's refusal is raised where that awaits it.
    fn resume(
        &mut self,
        py: Python,
        with: &Value,
        cx: &Py<PyAny>,
        mark: Option<&Py<PyString>>,
    ) -> PyResult<()> {
        let coroutine = match std::mem::replace(&mut self.life, Life::Over) {
            Life::Waiting(coroutine) => coroutine.into_bound(py),
            _ => self.agent.bind(py).call_method1(intern!(py, "live"), (cx,))?,
        };
        let mut given = to_python(py, with);
        loop {
            let yielded = match given {
                Ok(value) => coroutine.call_method1(intern!(py, "send"), (value,)),
                Err(error) => coroutine.call_method1("throw", (error.into_value(py),)),
            };
            let waited = match (yielded, WAIT.take()) {
                (Err(error), _) if !error.is_instance_of::<PyStopIteration>(py) => {
                    return Err(error);
                }
                (Err(_), Some((verb, _))) => return Err(never_awaited(verb)),
                (Err(_), None) => return self.wear(py, mark),
                (Ok(_), None) => Err(refused(
                    "a process can await only what `cx` gives, and nothing of asyncio's",
                )),
                (Ok(_), Some((verb, arguments))) => {
                    self.wear(py, mark)?;
                    match arguments.first().and_then(Value::as_f64).filter(|_| verb == Verb::Sleep)
                    {
                        Some(delay) if plainly(verb, &[Plain::Number(delay)])?.is_some() => {
                            Ok(Value::Null)
                        }
                        _ => perform(verb, &arguments),
                    }
                }
            };
            if let Ok(Value::Null) = waited {
                self.life = Life::Waiting(coroutine.unbind());
                return Ok(());
            }
            given = waited.and_then(|mail| to_python(py, &mail));
        }
    }
}

impl Class {
    pub fn agent(&self, seat: usize) -> Option<&Py<PyAny>> {
        Some(&self.seats.get(seat)?.as_ref()?.agent)
    }

    fn seat(&mut self, seat: usize, agent: Py<PyAny>, worn: Value) {
        self.seats.resize_with(self.seats.len().max(seat + 1), || None);
        self.seats[seat] = Some(Seat { agent, worn, life: Life::Unbegun });
    }

    fn read(&self, py: Python, seat: usize, name: &Bound<PyString>) -> PyResult<Value> {
        let found = self.agent(seat).map(|it| it.bind(py).getattr_opt(name)).transpose()?;
        found.flatten().map_or(Ok(Value::Null), |it| glance(&it))
    }
}

impl Engine for Class {
    fn has(&self, handler: Handler) -> bool {
        let is_ours = matches!(handler, Handler::Outcome | Handler::Receive)
            || (handler == Handler::Start && self.mark.is_some());
        is_ours || self.methods[handler as usize].is_some()
    }

    fn call(
        &mut self,
        seat: usize,
        handler: Handler,
        with: &Value,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let seat = self.seats[seat].as_mut().context("the seat is empty")?;
        // A process that has returned ends with the outcome of its last influence.
        let handler = if matches!((handler, &seat.life), (Handler::Run, Life::Over)) {
            Handler::Outcome
        } else {
            handler
        };
        let (method, gift, mark) =
            (&self.methods[handler as usize], with.get(GIFT), self.mark.as_ref());
        let is_idle = (method.is_none() && handler != Handler::Start)
            || (handler == Handler::Outcome && with.is_null());
        if is_idle && gift.is_none() {
            return Ok(false);
        }
        lend(host, || {
            in_python(|py| {
                let agent = seat.agent.bind(py);
                match (handler, method) {
                    _ if let Some(gift) = gift => {
                        agent.call_method1(intern!(py, "_take_gift"), (to_python(py, gift)?,))?
                    }
                    (Handler::Run, _) => return seat.resume(py, with, &self.cx, mark),
                    (Handler::Step, _)
                        if let Some(step) = self
                            .step
                            .as_ref()
                            .filter(|_| agent.get_type_ptr().cast() == self.class.as_ptr()) =>
                    {
                        step.bind(py).call1((agent, &self.cx))?
                    }
                    (_, None) => return seat.wear(py, mark),
                    (Handler::Migrate, Some(name)) => return agent.call_method0(name).map(drop),
                    (Handler::Start | Handler::Step | Handler::Finish, Some(name)) => {
                        agent.call_method1(name, (&self.cx,))?
                    }
                    (_, Some(name)) => {
                        let returned = agent.call_method1(name, (to_python(py, with)?, &self.cx))?;
                        if handler == Handler::Receive
                            && !returned.is_none()
                            && perform(Verb::Envelope, &[])?["is_question"] == true
                        {
                            return Err(refused("what `receive` returns is no reply; call `cx.reply` with it, and return nothing"));
                        }
                        returned
                    }
                };
                seat.wear(py, mark.filter(|_| handler != Handler::Finish))
            })
        })
        .map(|()| true)
    }

    fn set_params(&mut self, params: &Value) -> Result<()> {
        in_python(|py| self.cx.call_method1(py, "_set_params", (to_python(py, params)?,)).map(drop))
    }

    fn put(&mut self, seat: usize, state: &Value) -> Result<()> {
        let make = || in_python(|py| self.class.call(py, (), to_python(py, state)?.cast().ok()));
        let agent = take_over(state).map_or_else(make, Ok)?;
        self.seat(seat, agent, Value::Null);
        Ok(())
    }

    fn clear(&mut self, seat: usize) {
        self.seats[seat] = None;
    }

    fn state(&self, seat: usize) -> Result<Value> {
        let agent = self.agent(seat).context("the seat is empty")?;
        in_python(|py| glance(&agent.bind(py).call_method0(intern!(py, "_state"))?))
    }

    fn inherit(&mut self, old: &dyn Engine, seats: &[usize]) -> Result<()> {
        let Some(old) = (old as &dyn Any).downcast_ref::<Self>() else {
            return seats.iter().try_for_each(|seat| self.put(*seat, &old.state(*seat)?));
        };
        in_python(|py| {
            self.mark = self.mark.take().or_else(|| Some(old.mark.as_ref()?.clone_ref(py)));
            let agents = Vec::from_iter(seats.iter().filter_map(|seat| old.agent(*seat)));
            let copies: Vec<Py<PyAny>> = py
                .import("rolecall._classes")?
                .call_method1("recast", (agents, &self.class))?
                .extract()?;
            for (seat, copy) in seats.iter().zip(copies) {
                self.seat(
                    *seat,
                    copy,
                    old.seats[*seat].as_ref().map(|it| it.worn.clone()).unwrap_or_default(),
                );
            }
            Ok(())
        })
    }

    fn fields(&self, seats: &[usize], name: &str, look: &mut dyn FnMut(Field)) -> Result<()> {
        in_python(|py| {
            let name = PyString::intern(py, name);
            seats
                .iter()
                .try_for_each(|seat| self.read(py, *seat, &name).map(|it| look((&it).into())))
        })
    }

    fn field(&self, seat: usize, name: &str) -> Value {
        Python::attach(|py| self.read(py, seat, &PyString::intern(py, name)).unwrap_or_default())
    }
}
