//! A model's Rust agent types, launched by name: by a user in a live run, or by a guest.

use anyhow::{Context as _, bail};
use rolecall_engine::Agent;
use rolecall_hosts::{OpenWorld, Spawn};
use rolecall_input::unknown;
use rolecall_kernel::{AgentId, Result, Rng};
use rolecall_scheduler::Scheduler;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::{any::Any, ops::Range, sync::Arc};

type Make<A> = Arc<dyn Fn(usize, &mut Rng) -> A + Send + Sync>;
type Launch<W> = Box<dyn Fn(&mut Scheduler<W>, &Batch) -> Result<Vec<AgentId>> + Send + Sync>;

/// Agents of one type that are launched together.
pub(crate) struct Batch<'a> {
    pub role: &'a str,
    /// Their numbers among those of the type.
    pub numbers: Range<usize>,
    pub state: &'a Value,
    pub stream: Rng,
}

pub(crate) struct Native<W: OpenWorld> {
    pub launch: Launch<W>,
    pub spawn: Spawn<W>,
}

/// An agent's data, with the fields of `state` in the place of its own.
fn merged(mut data: Value, state: &Value) -> Result<Value> {
    match (&mut data, state) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(given)) => {
            for (key, value) in given {
                let Some(field) = fields.get_mut(key) else {
                    bail!(unknown("field", key, &Vec::from_iter(fields.keys())));
                };
                *field = value.clone();
            }
        }
        _ => data = state.clone(),
    }
    Ok(data)
}

fn with_state<A: DeserializeOwned>(data: Value, state: &Value) -> Result<A> {
    A::deserialize(&merged(data, state)?).context("the state does not fit the type")
}

fn made<A: Serialize + DeserializeOwned>(agent: A, state: &Value) -> Result<A> {
    if state.is_null() { Ok(agent) } else { with_state(serde_json::to_value(agent)?, state) }
}

impl<W: OpenWorld> Native<W> {
    /// For agents whose state is no data.
    pub fn stateless<A: Agent<W, Mail = T>, T: Send + 'static>(
        make: Arc<dyn Fn() -> A + Send + Sync>,
    ) -> Self {
        let make = move |state: &Value| {
            let is_empty = state.is_null()
                || *state == serde_json::json!({})
                || *state == serde_json::json!([]);
            is_empty.then(|| make()).context("a process in Rust takes no state")
        };
        let same = make.clone();
        let spawn: Spawn<W> = Arc::new(move |cx, role, state| {
            cx.launch(cx.role::<T>(role)?, same(state)?);
            Ok(())
        });
        let launch: Launch<W> = Box::new(move |scheduler, batch| {
            let agents = batch.numbers.clone().map(|_| make(batch.state));
            scheduler.launch_all(scheduler.kernel().role::<T>(batch.role)?, agents, &batch.stream)
        });
        Self { launch, spawn }
    }

    /// `T` is the mail of the roles that it is launched into.
    pub fn new<A, T>(count: usize, make: Option<Make<A>>) -> Self
    where
        A: Agent<W, Mail: From<T>> + Serialize + DeserializeOwned,
        T: Send + 'static,
    {
        let same = make.clone();
        let spawn: Spawn<W> = Arc::new(move |cx, role, state| {
            let agent: A = match &same {
                Some(make) => made(make(count, cx.rng()), state)?,
                None => with_state(Value::Null, state)?,
            };
            cx.launch(cx.role::<T>(role)?, agent);
            Ok(())
        });
        let launch: Launch<W> = Box::new(move |scheduler, batch| {
            let (stage, mut rng) = (scheduler.parts().0, batch.stream.named("states"));
            let data = |agent: &dyn Any| agent.downcast_ref::<A>().map(serde_json::to_value);
            let example =
                make.is_none().then(|| stage.agents().find_map(|id| stage.show(id, data)));
            let example = example.flatten().transpose()?.unwrap_or_default();
            let agents = batch.numbers.clone().map(|number| match &make {
                Some(make) => made(make(number, &mut rng), batch.state),
                None => with_state(example.clone(), batch.state),
            });
            scheduler.launch_all(scheduler.kernel().role::<T>(batch.role)?, agents, &batch.stream)
        });
        Self { launch, spawn }
    }
}
