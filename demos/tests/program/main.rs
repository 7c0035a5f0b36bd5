//! The `rolecall` program, run as a user runs it.

mod ambulances;
mod bad_input;
mod bridge;
mod checkpoints;
mod compare;
mod data;
mod designs;
mod diff;
mod endings;
mod fairness;
mod guests;
mod help;
mod limits;
mod live;
#[path = "../support/manual.rs"]
mod manual;
mod maps;
mod models;
mod networks;
mod pages;
mod port;
mod processes;
#[path = "../../../tests/support/random.rs"]
mod random;
mod reliability;
mod repeating;
mod reports;
mod restarts;
mod routes;
mod running;
mod samples;
mod scripts;
mod served;
mod slips;
mod storms;
mod studies;
#[path = "../support/mod.rs"]
mod support;
mod sweeps;
mod systems;
mod thresholds;
mod trace_files;
mod uptime;

use rolecall::Rng;
use support::*;
