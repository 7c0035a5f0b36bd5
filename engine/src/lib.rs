//! Rolecall's engine: agents with handlers, the worlds that they share, and the stage that steps them.
//!
//! It is compiled once. Only a population's own loops, and a world's, know their types.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod agent;
mod any_agent;
mod any_world;
mod async_context;
mod bids;
mod columns;
mod context;
mod errand;
mod free;
mod jobs;
mod launch;
mod objects;
mod observations;
mod outbox;
mod picture;
mod plain;
mod population;
mod reaction;
mod reading;
mod saving;
mod slots;
mod stage;
mod state;
mod supervisor;
mod table;
mod turns;
mod world;

pub use agent::{Agent, GuestCode, Mark};
pub use any_world::SharedWorld;
pub use async_context::{AsyncContext, Interrupt, Outlet, Process, Reply, Sleep};
pub use bids::{Bid, Bids};
pub use columns::InColumns;
pub use context::Context;
pub use futures::future::Either;
pub use jobs::{Job, run_jobs, thread_count};
pub use launch::Launch;
pub use observations::{Gauge, Observations, Summary};
pub use outbox::Wake;
pub use picture::{Block, Figure, Ground, Layer, Look, Picture, Word};
pub use plain::{Plain, PlainAct, PlainNeighbour, PlainQuery, add_query_work, with_query_work};
pub use population::Turn;
pub use reaction::{AnyReaction, Reaction, Sender};
pub use saving::{Custom, Loader, Saver, Undeclared};
pub use stage::{Digest, Judge, Limits, OnFailure, Overrun, Snapshot, Stage};
pub use state::RoleEvent;
pub use supervisor::{Members, Restarts};
pub use table::{Agents, Batch, Row, Rows, Table, TableKind};
pub use world::{Claims, Newcomer, Pending, World};

rolecall_kernel::opaque!(SharedWorld<W>, AsyncContext<M, W: World>, Process<M, W: World>, Sleep);
