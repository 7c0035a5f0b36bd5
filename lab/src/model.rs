//! The trait that makes agents and a world into something that can be run by name.

use crate::{Param, Params, Plan};
use rolecall_hosts::OpenWorld;
use rolecall_kernel::{Result, Rng};
use rolecall_scheduler::Scheduler;
use serde::Serialize;

/// A world, its agents and their schedule, with parameters and metrics.
///
/// A value of this type is one setting of the parameters. It is shared by all runs of that setting.
#[allow(unused_variables)]
pub trait Model: Sized + Send + Sync + 'static {
    /// What its agents share. Its influences and outcomes are data, so that guests can join.
    type World: OpenWorld;
    /// Its name on the command line and in scenarios.
    const NAME: &str;
    /// What it is about, in one line.
    const ABOUT: &str;

    /// Declares the parameters by reading them. It should allocate nothing large.
    fn new(params: &mut Params) -> Result<Self>;

    /// Declares the agents, the schedule and the metrics.
    fn declare(&self, plan: &mut Plan<Self::World>);

    /// Builds the world of one run.
    fn world(&self, rng: &mut Rng) -> Result<Self::World>;

    /// Launches agents beyond those of [`Plan::agents`], after those.
    fn populate(&self, scheduler: &mut Scheduler<Self::World>, rng: &mut Rng) -> Result {
        Ok(())
    }
}

/// A number that a model reports.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Metric {
    /// Its name in the output.
    pub name: String,
    /// What it measures.
    pub help: String,
}

/// What a model declares.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// The model's name.
    pub name: String,
    /// What it is about.
    pub about: String,
    /// The unit of time: `step` or `second`.
    pub unit: &'static str,
    /// How long it runs by default.
    #[serde(with = "crate::output::units")]
    pub until: rolecall_kernel::Time,
    /// Its parameters.
    pub params: Vec<Param>,
    /// Its roles, as `group/role`.
    pub roles: Vec<String>,
    /// The names of its agent types.
    pub agent_types: Vec<String>,
    /// Its metrics.
    pub metrics: Vec<Metric>,
    /// Its schedule, an entry to a line.
    pub schedule: Vec<String>,
}
