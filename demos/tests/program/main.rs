//! The `rolecall` program, run as a user runs it.

mod bad_input;
mod bridge;
mod checkpoints;
mod compare;
mod guests;
mod live;
mod models;
mod port;
mod reports;
mod running;
mod scripts;
mod served;
#[path = "../support/mod.rs"]
mod support;
mod sweeps;
mod systems;

use support::*;
