//! The seam between a guest's code and its agent. What crosses it is data, or else plain numbers.
#![allow(missing_docs)]

use anyhow::{Result, bail};
use rolecall_engine::{Plain, PlainNeighbour};
use rolecall_kernel::{AgentId, Rng};
use serde_json::Value;
use std::{any::Any, sync::Arc};

/// The most bytes of one agent's state, and of any other value that a guest hands over.
pub(crate) const MAX_STATE: usize = 16 << 20;
pub(crate) const MAX_VALUE: usize = 1 << 20;

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
            pub const WORDS: &[&str] = &[$($word),*];

            pub fn word(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }
    };
}

words! {
    /// What the host calls.
    Handler {
        Start "start", Step "step", Outcome "outcome", Receive "receive", Answer "answer",
        Refused "refused", Finish "finish", Migrate "migrate", Run "run"
    }
}

words! {
    /// What a guest calls.
    Verb {
        Id "id", Parent "parent", Now "now", ActingRole "acting_role", Envelope "envelope", Random "random",
        Log "log", Query "query", Position "position", Mark "mark", Vacancy "vacancy",
        Count "count", Neighbours "neighbours", Influence "influence", Move "move", Show "show",
        Send "send", Broadcast "broadcast", Reply "reply", Ask "ask", AskAll "ask_all",
        After "after", Cancel "cancel", WakeIn "wake_in", Sleep "sleep", Join "join",
        Leave "leave", Launch "launch", Kill "kill", Stop "stop", IsRunOver "is_run_over",
        ReplyTo "reply_to", Recv "recv", Draw "draw", Observe "observe", SetGauge "set_gauge",
        AddToGauge "add_to_gauge", Acquire "acquire", Serve "serve", Release "release", Put "put", Get "get",
        Travel "travel"
    }
}

/// Names the file and line from which a verb is called.
pub type Place<'a> = &'a dyn Fn() -> Arc<str>;

pub trait Host {
    /// The world and the agent, for a language that knows the world's type.
    fn world(&self) -> Option<(&dyn Any, AgentId)> {
        None
    }

    /// Takes the influence out of an `Option` of one, unless it is another world's.
    fn take_influence(&mut self, _: &mut dyn Any) -> Result<()> {
        Ok(())
    }

    /// Lets it draw from the agent's own stream, or from a named one. False if it has none.
    fn draw_from(&mut self, _stream: Option<&str>, _draw: &mut dyn FnMut(&mut Rng)) -> bool {
        false
    }

    fn perform(&mut self, verb: Verb, arguments: &[Value], place: Place) -> Result<Value>;

    /// Does the same with plain values. If it cannot, or would fail, it does nothing.
    fn perform_plainly(
        &mut self,
        _: Verb,
        _: &[Plain],
        _: &mut Vec<PlainNeighbour>,
    ) -> Option<Plain> {
        None
    }
}

/// The host of code that runs for no agent: a file's top level, and a migration.
pub(crate) struct Nobody;

impl Host for Nobody {
    fn perform(&mut self, verb: Verb, arguments: &[Value], place: Place) -> Result<Value> {
        if verb != Verb::Log {
            bail!("`{}` works only within an agent's handler", verb.word());
        }
        log("", arguments, place);
        Ok(Value::Null)
    }
}

pub(crate) fn log(who: &str, arguments: &[Value], place: Place) -> String {
    let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), String::from);
    let line =
        format!("{who}{}: {:.1000}", place(), Vec::from_iter(arguments.iter().map(text)).join(" "));
    tracing::info!("{}", rolecall_input::printable(&line));
    line
}

/// A field of a guest's state.
#[derive(Clone, Copy, PartialEq)]
pub enum Field<'a> {
    Unset,
    Flag(bool),
    Number(f64),
    Text(&'a str),
    /// Such as a list.
    Other,
}

impl<'a> From<&'a Value> for Field<'a> {
    fn from(value: &'a Value) -> Self {
        let unbounded = || value["$number"].as_str()?.parse().ok();
        match value {
            Value::Null => Self::Unset,
            Value::Bool(flag) => Self::Flag(*flag),
            Value::String(text) => Self::Text(text),
            _ => value.as_f64().or_else(unbounded).map_or(Self::Other, Self::Number),
        }
    }
}

/// One program, with the states of its agents by their seats. Its errors name the file.
pub trait Engine: Any + Send {
    fn has(&self, handler: Handler) -> bool;
    /// False if the code has no such handler.
    fn call(
        &mut self,
        seat: usize,
        handler: Handler,
        with: &Value,
        host: &mut dyn Host,
    ) -> Result<bool>;
    /// Reads these states with no effect, so that the waits for their memory overlap.
    fn prefetch(&mut self, _seats: &[usize]) {}

    fn set_params(&mut self, params: &Value) -> Result<()>;
    fn put(&mut self, seat: usize, state: &Value) -> Result<()>;
    fn clear(&mut self, seat: usize);
    /// Fails if the state is not all data.
    fn state(&self, seat: usize) -> Result<Value>;
    /// Takes copies of the states that a type's earlier code has left.
    fn inherit(&mut self, old: &dyn Engine, seats: &[usize]) -> Result<()>;

    /// The state, with a word in the place of whatever is not data.
    fn glance(&self, seat: usize) -> Value {
        self.state(seat).unwrap_or_default()
    }

    fn fields(&self, seats: &[usize], name: &str, look: &mut dyn FnMut(Field)) -> Result<()> {
        seats.iter().for_each(|seat| look((&self.field(*seat, name)).into()));
        Ok(())
    }

    fn field(&self, seat: usize, name: &str) -> Value {
        self.glance(seat).get_mut(name).map(Value::take).unwrap_or_default()
    }
}

pub(crate) fn copy_as_data(old: &dyn Engine, new: &mut dyn Engine, seats: &[usize]) -> Result<()> {
    seats.iter().try_for_each(|seat| new.put(*seat, &old.state(*seat)?))
}
