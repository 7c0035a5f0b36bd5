//! An agent in Rust that is compiled to WebAssembly, and injected into a run that has never seen it.
//!
//! Put it in a crate with `crate-type = ["cdylib"]`, and build that with
//! `cargo build --release --target wasm32-unknown-unknown`.
//!
//! ```
//! use rolecall_guest::{Agent, Context};
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Default, Serialize, Deserialize)]
//! #[serde(default)]
//! struct Mayfly {
//!     age: u32,
//! }
//!
//! impl Agent for Mayfly {
//!     fn step(&mut self, cx: &mut Context) {
//!         self.age += 1;
//!         if self.age == 3 {
//!             cx.stop();
//!         }
//!     }
//! }
//!
//! rolecall_guest::export!(Mayfly);
//! ```

mod boundary;
mod context;

pub use context::Context;
pub use serde_json::{Value, json};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{cell::Cell, panic::Location, sync::Once};

thread_local! {
    /// For the input and for requests, so that a call allocates nothing.
    static BUFFERS: Cell<[Vec<u8>; 2]> = const { Cell::new([Vec::new(), Vec::new()]) };
}

/// An agent. The host keeps its state as data, and a newcomer's may be empty, so give the type
/// `#[serde(default)]`. A panic is the agent's failure, and is reported with its file and line.
#[allow(unused_variables)]
pub trait Agent: Serialize + DeserializeOwned {
    /// When it has its roles and its place.
    fn start(&mut self, cx: &mut Context) {}

    /// Its turn.
    fn step(&mut self, cx: &mut Context) {
        cx.sleep();
    }

    /// What came of one of its influences.
    fn outcome(&mut self, outcome: Value, cx: &mut Context) {
        cx.request("unread", context::NOTHING);
    }

    /// A message, or one of its own timers. Without this handler it becomes a dead letter.
    fn receive(&mut self, mail: Value, cx: &mut Context) {
        cx.request("unread", context::NOTHING);
    }

    /// What came of [`Context::ask`] or [`Context::ask_all`].
    fn answer(&mut self, answer: Value, cx: &mut Context) {
        cx.request("unread", context::NOTHING);
    }

    /// Why a launch, a kill or a change of role was turned down.
    fn refused(&mut self, why: &str, cx: &mut Context) {
        panic!("{why}");
    }

    /// When it ends, unless it has failed.
    fn finish(&mut self, cx: &mut Context) {}

    /// Turns a state that the type's earlier code left into one of this code.
    fn migrate(old: Value) -> Value {
        old
    }
}

/// Makes an [`Agent`] the one that this module holds.
#[macro_export]
macro_rules! export {
    ($agent:ty) => {
        /// The host's way in.
        #[unsafe(no_mangle)]
        pub extern "C" fn rolecall_2(length: u32) {
            $crate::enter::<$agent>(length)
        }
    };
}

#[doc(hidden)]
#[track_caller]
pub fn enter<A: Agent>(length: u32) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            let (place, cause) =
                (panic.location().unwrap_or(Location::caller()), panic.payload_as_str());
            boundary::request(place, "fail", &[cause], &mut Vec::new());
        }))
    });
    let [mut input, requests] = BUFFERS.take();
    boundary::receive(length, &mut input);
    // Past the mark of a list of three.
    let from = &mut rmp_serde::Deserializer::from_read_ref(&input[1..]).with_human_readable();
    let handler = <&str>::deserialize(&mut *from).expect("the host names a handler");
    // A state that this code has not written is read as JSON would be, whose keys are always text.
    let agent = match handler {
        "start" | "migrate" => {
            let state = Value::deserialize(&mut *from).expect("the host writes data");
            let state = if handler == "migrate" { A::migrate(state) } else { state };
            A::deserialize(state).map_err(|error| error.to_string())
        }
        _ => A::deserialize(&mut *from).map_err(|error| error.to_string()),
    };
    let mut agent = match agent {
        Ok(agent) => agent,
        Err(error) => panic!("the state does not fit the type: {error}"),
    };
    let mut argument = || Value::deserialize(&mut *from).expect("the host writes data");
    let mut context = Context(requests);
    let cx = &mut context;
    match handler {
        "start" => agent.start(cx),
        "step" => agent.step(cx),
        "outcome" => agent.outcome(argument(), cx),
        "receive" => agent.receive(argument(), cx),
        "answer" => agent.answer(argument(), cx),
        "refused" => agent.refused(argument().as_str().unwrap_or_default(), cx),
        "finish" => agent.finish(cx),
        _ => {}
    }
    cx.request("keep", &agent);
    BUFFERS.set([input, context.0]);
}
