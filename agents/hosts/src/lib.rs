//! Guests: agent types that the binary has never seen, in Luau (the feature `luau`) or in
//! WebAssembly (`wasm`). A [`Guest`] is an ordinary agent, which runs held or free.
//!
//! ```
//! # use rolecall_hosts::*;
//! # use rolecall_engine::Launch;
//! # use rolecall_kernel::*;
//! # use serde_json::json;
//! # #[cfg(feature = "luau")]
//! async fn greet(kernel: &Kernel) -> Result<String> {
//!     let script = "return { receive = function(self, name, cx) cx:reply(`Hello, {name}`) end }";
//!     let guests = Guests::<()>::new(kernel)?;
//!     guests.inject(&Program::new("greeter.luau", script))?;
//!     kernel.launch(kernel.role::<Data>("desk/greeter")?, guests.agent("greeter", json!({}))?).await?;
//!
//!     kernel.register::<String>("text")?;
//!     let patience = std::time::Duration::from_secs(1);
//!     Ok(kernel.ask(Role::new("desk/greeter"), String::from("Ann"), patience).await?)
//! }
//! ```
#![cfg_attr(not(all(feature = "luau", feature = "wasm")), allow(dead_code, unused))]

mod bridge;
mod engine;
mod guest;
mod guests;
mod load;
#[cfg(feature = "luau")]
mod luau;
mod mail_budget;
mod process;
mod program;
mod resource_verbs;
mod verbs;
#[cfg(feature = "wasm")]
mod wasm;

pub use bridge::{Bridge, Datagrams};
pub use guest::{Guest, GuestState, OpenWorld};
pub use guests::{GuestTypes, Guests, Spawn};
pub use program::Program;
pub use verbs::check_role_name;
#[doc(hidden)]
pub use {
    engine::{Engine, Field, Handler, Host, Place, Verb},
    guest::GIFT,
    program::PYTHON,
};

rolecall_kernel::opaque!(Bridge<W: OpenWorld>, Guest<W: OpenWorld>, Guests<W: OpenWorld>);
