//! The verbs with which guests use resources, and draw their times.

use crate::{
    OpenWorld,
    engine::Verb,
    verbs::{Turn, read},
};
use anyhow::{Context as _, bail};
use rolecall_input::unknown;
use rolecall_kernel::{AskError, Data, Result, Role, Ticket, Undelivered, custody::Waiting};
use rolecall_resources::{Action, Cause, Distribution, Order, Request, Response};
use serde_json::{Value, json};
use std::{cell::RefCell, collections::HashMap};

const OPTIONS: [&str; 4] = ["priority", "patience", "units", "also"];
const MAX_PARSED: usize = 1000;

thread_local! {
    static PARSED: RefCell<HashMap<String, Distribution>> = RefCell::default();
}

/// What a guest is told of its claim. Null stands for the usual case, in which all went well.
pub(crate) fn told(response: Result<Response, AskError>) -> Value {
    let failed = |why: &str| json!({"reply": false, "why": why});
    match response {
        Ok(Response::Item(item)) => json!({"reply": item.value()}),
        Ok(Response::GaveUp) => failed("gave_up"),
        Ok(Response::TurnedAway) => failed("turned_away"),
        Ok(Response::Interrupted(cause, left)) => {
            let why = if cause == Cause::ShiftEnd { "shift_end" } else { "preempted" };
            json!({"reply": false, "why": why, "left": left})
        }
        Ok(Response::Refused(why)) => json!({"error": why}),
        Ok(_) => Value::Null,
        Err(AskError::Undelivered(Undelivered::NoPlayer)) => {
            json!({"error": "there is no such resource"})
        }
        Err(error) => json!({"error": error.to_string()}),
    }
}

impl<W: OpenWorld> Turn<'_, '_, W> {
    /// A name without a group is that of a scripted model's resource.
    pub(crate) fn resource(&self, name: &Value) -> Result<Role<Request>> {
        let name: &str = read(name, "a resource's name")?;
        crate::check_role_name(name)?;
        match name.contains('/') {
            true => Ok(self.cx.role(name)?),
            false => self.guests.types().resource(name),
        }
    }

    pub(crate) fn claim(
        &mut self,
        verb: Verb,
        [name, second, third]: [&Value; 3],
    ) -> Result<Ticket> {
        let (action, options) = match verb {
            Verb::Acquire => (Action::Acquire, second),
            Verb::Serve => (Action::Serve(read(second, "a time")?), third),
            Verb::Put if second.is_null() => bail!("it needs an amount or an item"),
            Verb::Put => (Action::Put(Data::new(second.clone())), third),
            _ => (Action::Get(Data::new(second.clone())), third),
        };
        let mut order = Order::new(action);
        let is_empty = options.is_null() || options.as_array().is_some_and(Vec::is_empty);
        let options = (!is_empty)
            .then(|| options.as_object().context("its options must be a table with names"));
        for (key, value) in options.transpose()?.into_iter().flatten() {
            match &**key {
                "priority" => order.priority = read(value, "a whole number as `priority`")?,
                "patience" if value["$number"] == "inf" => {}
                "patience" => order.patience = read(value, "a time as `patience`")?,
                "units" => order.units = read(value, "a number of servers as `units`")?,
                "also" => {
                    let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                    order.also = names
                        .iter()
                        .map(|it| Ok(self.resource(it)?.id()))
                        .collect::<Result<_>>()?;
                }
                _ => bail!(unknown("option", key, &OPTIONS)),
            }
        }
        let waiting = if self.is_running { Waiting::Blocked } else { Waiting::ForEver };
        let (to, request) = (self.resource(name)?.in_rotation(), Request::Claim(Box::new(order)));
        Ok(self.cx.await_reply(to, request, waiting))
    }

    pub(crate) fn draw(&mut self, distribution: &Value, stream: &Value) -> Result<f64> {
        let mut named =
            read::<Option<&str>>(stream, "a stream's name")?.map(|it| self.cx.stream(it));
        let rng = named.as_mut().unwrap_or(self.cx.rng());
        let Value::String(text) = distribution else {
            return read(distribution, "a distribution, such as \"exponential(mean=5)\"");
        };
        PARSED.with_borrow_mut(|parsed| {
            if let Some(known) = parsed.get(text) {
                return Ok(known.draw(rng));
            } else if parsed.len() >= MAX_PARSED {
                parsed.clear();
            }
            let new: Distribution = text.parse()?;
            Ok(parsed.entry(text.clone()).or_insert(new).draw(rng))
        })
    }
}
