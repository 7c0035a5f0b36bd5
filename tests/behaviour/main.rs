//! The platform's promises, tested through its public API. There is a file for each topic.

mod async_agents;
mod cast;
mod conflicts;
mod custody;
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
mod random;
mod saving;
mod scheduler;
mod space;
mod stepping;
mod time;
mod toy;
mod turtles;

/// How many seeds a random test tries: `quick`, times the variable `ROLECALL_THOROUGH` if that is set.
fn rounds(quick: u64) -> u64 {
    quick * std::env::var("ROLECALL_THOROUGH").map_or(1, |times| times.parse().unwrap())
}
