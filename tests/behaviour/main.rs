//! The platform's promises, tested through its public API. There is a file for each topic.

mod async_agents;
mod cast;
mod conflicts;
mod custody;
mod declaring;
mod distributions;
mod explore;
mod free;
mod idle;
mod lab;
mod levels;
mod life_cycle;
mod mail;
#[path = "../support/nats.rs"]
mod nats;
mod networks;
mod nodes;
mod observing;
mod organisation;
mod plain_kernel;
mod processes;
mod queueing_theory;
#[path = "../support/random.rs"]
mod random;
mod resources;
mod roads;
mod saving;
mod scheduler;
mod services;
mod slips;
mod space;
mod stepping;
mod tables;
mod ties;
mod time;
mod toy;
mod turtles;
mod wakes;

use rolecall::Rng;
