//! An actor platform for multi-agent simulation. Agents find each other by group and role. They run
//! freely until a scheduler imposes an order on them, and that order is a setting of the experiment.
//!
//! # A tour
//!
//! An [`Agent`] has handlers and a type of mail. A [`Role`] is a typed name for whoever plays it.
//! Launched by a [`Kernel`], an agent runs on tokio whenever it has work:
//!
//! ```
//! use rolecall::prelude::*;
//! use std::time::Duration;
//!
//! const TELLER: Role<u32> = Role::new("bank/teller");
//!
//! struct Teller {
//!     balance: u32,
//! }
//!
//! impl Agent for Teller {
//!     type Mail = u32;
//!
//!     fn receive(&mut self, deposit: u32, cx: &mut Context<u32>) -> Result {
//!         self.balance += deposit;
//!         cx.reply(self.balance);
//!         Ok(())
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result {
//!     let (kernel, patience) = (Kernel::new(), Duration::from_secs(5));
//!     kernel.launch(TELLER, Teller { balance: 0 }).await?;
//!     assert_eq!(kernel.ask(TELLER, 10, patience).await, Ok(10u32));
//!
//!     // A scheduler that follows the role takes the running agent into custody, with its state.
//!     let scheduler = Scheduler::new(&kernel, (), 0)?.start().await?;
//!     scheduler.add(Activator::new(TELLER, Policy::shuffled())).await?;
//!     scheduler.run_until(100).await?;
//!     assert_eq!(kernel.ask(TELLER, 5, patience).await, Ok(15u32));
//!
//!     kernel.shutdown().await;
//!     Ok(())
//! }
//! ```
//!
//! - Agents that share a place perceive a [`world`] and influence it. The [`space`]s are worlds.
//! - The [`schedule`] decides who is stepped when, and when influences apply.
//! - A [`Model`](lab::Model) adds parameters and metrics, and [`main`] gives it a command line.
//! - [`levels`] split a world by scale, and [`sos`] builds systems that repair themselves on them.
//! - A [`live`] run takes new agents, and [`guest`] types, while it goes.
//! - For I/O and conversations there are [async agents](AsyncContext). A scheduler holds them as
//!   [`process`]es in simulated time, and [`explore`] tests them under many orders.
//!
//! # The order of things
//!
//! A handler changes nothing but its own agent. What it asks for is carried out at the next commit:
//! first the world's reactions, then their outcomes, then launches, kills and changes of role, then
//! mail, and again until all is quiet. The policy decides whether a commit follows each turn or a
//! whole pass. Under every policy but `free`, one seed gives one result.

pub use anyhow::{anyhow, bail, ensure};
#[cfg(feature = "lab")]
pub use rolecall_cli::main;
pub use rolecall_engine::{Agent, AsyncContext, Context, Launch, Mark, Members, Process, Restarts};
pub use rolecall_kernel::{
    Address, AgentId, AgentMap, AnyRole, Error, Exit, IntoTime, Kernel, Notice, Result, Rng, Role,
    RoleId, Roles, Ticket, Time, rand_core,
};

pub use rolecall_observers::{Counterexample, explore};

/// What most programs need.
pub mod prelude {
    #[cfg(feature = "lab")]
    pub use crate::lab::{Catalogue, Model, Params, Plan};
    pub use crate::{
        Address, Agent, AgentId, AgentMap, AsyncContext, Context, Kernel, Launch, Mark, Process,
        Result, Rng, Role, Time,
        mail::Question,
        observe::Probe,
        process::{Distribution, Level, Resource, Servers, Store, Timetable},
        schedule::{Activator, Entry, Policy, Scheduler},
        space::{Act, Cell, Continuous, Grid, Lattice, Network, Space, Topology},
        world::{Claims, Newcomer, Reaction, World},
    };
}

/// What agents perceive and influence.
pub mod world {
    pub use rolecall_engine::{
        Block, Claims, Figure, Ground, Layer, Look, Newcomer, Picture, Reaction, SharedWorld, Word,
        World,
    };
    pub use serde_json::{Map, Value, json};
}

/// Agents whose state is kept in columns, and who take their turns many at a time.
///
/// It is not in the prelude, since a [`Table`](table::Table) has handlers of the same names as an [`Agent`].
pub mod table {
    #[cfg(feature = "lab")]
    pub use rolecall_derive::Row;
    #[doc(hidden)]
    pub use rolecall_engine::TableKind;
    pub use rolecall_engine::{Agents, Batch, Row, Rows, Table};
}

/// What [processes](Process) wait for and draw from: resources, arrivals and distributions.
pub mod process {
    pub use rolecall_engine::{Either, Interrupt, Sleep};
    pub use rolecall_resources::{
        Arrivals, Cause, Claim, Distribution, Kind, Lease, Level, Preemption, Resource, Resources,
        Response, Servers, Statistics, Store, Timetable,
    };
}

/// The rules of groups, and watches on roles.
pub mod group {
    pub use rolecall_kernel::{Candidate, RoleWatch, Rules, WithPass};
}

/// Envelopes, answers and dead letters.
pub mod mail {
    pub use rolecall_kernel::{
        Answer, Answers, Data, DeadLetter, Envelope, MailId, Question, Recipient, Tally, To,
    };
}

/// The scheduler and its activators.
pub mod schedule {
    pub use rolecall_activators::{Activator, Commit, Conflict, Entry, Pass, Policy};
    pub use rolecall_engine::{Digest, Limits, OnFailure, Turn};
    pub use rolecall_scheduler::{Command, Scheduler, SchedulerHandle, View};
}

/// Grids, continuous space, networks and roads, all with the verbs of [`Space`](space::Space); and on top of
/// them patches, fields and turtles.
///
/// Each space is a `World` by itself. A richer world keeps a space as a field and delegates to it.
pub mod space {
    pub use rolecall_input::Unit;
    pub use rolecall_space::{
        Act, Cell, Continuous, Deed, Done, Drive, Edge, Field, Grid, Lattice, Least, Neighbour,
        Network, Patches, PerAgent, Point, Road, RoadMap, Roads, Route, Space, SpaceError, Spot,
        Topology, Trip, Turtle, Turtles,
    };
    #[doc(no_inline)]
    pub use rolecall_space::{DVec2, DVec3};
}

/// A world in parts, each with its own state and period. See [`Levels`](levels::Levels).
pub mod levels {
    pub use rolecall_levels::{Emitted, InLevels, LevelError, LevelState, Levels, Surroundings};
}

/// Systems of systems. A [`System`](sos::System) declares components, groups and goals. It can be formed
/// and audited, tried against losses, or launched as agents that repair it while it runs.
pub mod sos {
    pub use rolecall_sos::{
        Capacity, Case, Change, Characteristic, Duty, Fate, Formation, Importance, Journal, Lack,
        Loss, Mail, Member, Mention, Message, OBSERVER, Outline, Performance, Posting, Remedy,
        Replan, Resilience, System, Tier, Tolerance, Topic, Uptime, World,
    };
}

/// Probes, the tracer and hooks. None of them changes a run.
pub mod observe {
    pub use rolecall_engine::Summary;
    pub use rolecall_kernel::{Event, Hook, Topic};
    pub use rolecall_observers::{
        Filter, Probe, Recorder, Sample, TraceLine, TraceReader, Tracer, mermaid,
    };
}

/// Models, and all that the command line does with them.
#[cfg(feature = "lab")]
pub mod lab {
    pub use rolecall_derive::Params;
    pub use rolecall_input::Number;
    #[doc(hidden)]
    pub use rolecall_lab::derived;
    pub use rolecall_lab::{
        Analysis, Attempt, Candidate, Catalogue, Compare, Comparison, Description, Designs,
        Difference, Equivalence, Estimate, Executor, Finding, Found, Indices, Means, Metric, Model,
        Param, Params, Parting, Plan, Progress, Replay, Report, Run, Scenario, Sensitivity, Share,
        Sizing, Standing, Status, Sweep, Swept, TextFile, Threshold, diff, write_report,
    };
}

/// Runs that are watched and changed as they go. See [`Run::start`](lab::Run::start).
#[cfg(feature = "lab")]
pub mod live {
    #[cfg(feature = "console")]
    pub use rolecall_console::Console;
    pub use rolecall_lab::{
        Change, Changed, Cohort, Inspection, Live, LiveStatus, Restart, State, Trace,
    };
}

/// Agent types in Luau or WebAssembly, with the feature `luau` or `wasm`, and outside processes.
#[cfg(feature = "lab")]
pub mod guest {
    pub use rolecall_hosts::{Bridge, Datagrams, Guest, Guests, OpenWorld, Program};
}

/// Past one machine, on a NATS server: groups that span kernels, runs in lock-step, and workers.
#[cfg(feature = "cluster")]
pub mod cluster {
    pub use rolecall_cluster::{Gateway, Server, Traffic, Workers, lock_step, work};
}

/// What can go wrong, one type for each concern.
pub mod error {
    pub use rolecall_activators::ScheduleError;
    pub use rolecall_input::InputError;
    pub use rolecall_kernel::{
        AskError, Failure, LifeError, Refusal, RoleError, SendError, TimeError, Unanswered,
        Undelivered,
    };
    pub use rolecall_scheduler::SchedulerError;
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/first-rust-model.md")]
#[doc = include_str!("../docs/first-service.md")]
#[doc = include_str!("../docs/spaces.md")]
#[doc = include_str!("../docs/schedules.md")]
#[doc = include_str!("../docs/roads.md")]
#[doc = include_str!("../docs/tables.md")]
#[doc = include_str!("../docs/processes.md")]
#[doc = include_str!("../docs/live.md")]
#[doc = include_str!("../docs/experiments.md")]
#[doc = include_str!("../docs/services.md")]
#[cfg_attr(feature = "cluster", doc = include_str!("../docs/cluster.md"))]
struct Manual;
