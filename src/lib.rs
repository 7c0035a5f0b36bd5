#![doc = include_str!("../docs/tour.md")]

pub use anyhow::{anyhow, bail, ensure};
pub use rolecall_cli::main;
pub use rolecall_kernel::{
    Address, Agent, AgentId, AgentMap, AnyRole, AsyncContext, Context, Error, Exit, IntoTime,
    Kernel, Notice, Restarts, Result, Rng, Role, RoleId, Roles, Ticket, Time,
};

/// What most programs need.
pub mod prelude {
    pub use crate::{
        Address, Agent, AgentId, AgentMap, AsyncContext, Context, Kernel, Result, Rng, Role, Time,
        lab::{Catalogue, Model, Params, Plan},
        observe::Probe,
        schedule::{Activator, Entry, Policy, Scheduler},
        space::{Act, Cell, Grid, Lattice, Space},
        world::{Claims, Newcomer, Reaction, World},
    };
}

/// What agents perceive and influence.
pub mod world {
    pub use rolecall_kernel::{Claims, Newcomer, Reaction, SharedWorld, World};
    pub use serde_json::{Value, json};
}

/// The rules of groups.
pub mod group {
    pub use rolecall_kernel::{Candidate, Rules, WithPass};
}

/// Envelopes, answers and dead letters.
pub mod mail {
    pub use rolecall_kernel::{Answer, Answers, DeadLetter, Envelope, MailId, Tally, To};
}

/// The scheduler and its activators.
pub mod schedule {
    pub use rolecall_activators::{Activator, Commit, Conflict, Entry, Pass, Policy};
    pub use rolecall_kernel::{Digest, Limits, MAX_AGENTS, OnFailure, Turn};
    pub use rolecall_scheduler::{Command, Scheduler, SchedulerHandle, View};
}

pub use rolecall_space as space;

/// Probes, the tracer and hooks. None of them changes a run.
pub mod observe {
    pub use rolecall_kernel::{Event, Hook, Topic};
    pub use rolecall_observers::{Filter, Probe, Recorder, Sample, TraceLine, TraceReader, Tracer};
}

/// Models, and all that the command line does with them.
pub mod lab {
    pub use rolecall_input::Number;
    pub use rolecall_lab::{
        Catalogue, Compare, Comparison, Description, Estimate, Finding, Metric, Model, Param,
        Params, Plan, Progress, Report, Run, Scenario, Status, TextFile,
    };
}

/// What can go wrong, one type for each concern.
pub mod error {
    pub use rolecall_activators::ScheduleError;
    pub use rolecall_input::InputError;
    pub use rolecall_kernel::{
        AskError, Failure, LifeError, Refusal, RoleError, SendError, TimeError, Undelivered,
    };
    pub use rolecall_scheduler::SchedulerError;
}
