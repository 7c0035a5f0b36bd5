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

use serde::{Serialize, de::DeserializeOwned};

/// An agent. The host keeps its state as JSON, and a newcomer's may be empty, so give the type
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
    fn outcome(&mut self, outcome: Value, cx: &mut Context) {}

    /// A message, or one of its own timers. Without this handler it becomes a dead letter.
    fn receive(&mut self, mail: Value, cx: &mut Context) {
        cx.call("unread", context::NOTHING)
    }

    /// What came of [`Context::ask`] or [`Context::ask_all`].
    fn answer(&mut self, answer: Value, cx: &mut Context) {
        cx.call("unread", context::NOTHING)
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
        pub extern "C" fn rolecall_1(length: u32) {
            $crate::enter::<$agent>(length)
        }
    };
}

#[doc(hidden)]
#[track_caller]
pub fn enter<A: Agent>(length: u32) {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|it| format!("{}:{}", it.file(), it.line()));
        boundary::request(&place.unwrap_or_default(), "fail", &[panic.payload_as_str()]);
    }));
    let (handler, mut state, argument): (String, Value, Value) = boundary::input(length);
    if handler == "migrate" {
        state = A::migrate(state);
    }
    let mut agent = match A::deserialize(state) {
        Ok(agent) => agent,
        Err(error) => panic!("the state does not fit the type: {error}"),
    };
    let cx = &mut Context(());
    match &*handler {
        "start" => agent.start(cx),
        "step" => agent.step(cx),
        "outcome" => agent.outcome(argument, cx),
        "receive" => agent.receive(argument, cx),
        "answer" => agent.answer(argument, cx),
        "refused" => agent.refused(argument.as_str().unwrap_or_default(), cx),
        "finish" => agent.finish(cx),
        _ => {}
    }
    cx.call("keep", &[agent])
}
