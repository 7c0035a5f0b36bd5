//! The trait that makes agents and a world into something that can be run by name.

use crate::{Params, Plan};
use rolecall_hosts::OpenWorld;
use rolecall_kernel::{Result, Rng};
use rolecall_scheduler::Scheduler;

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

    /// Launches agents beyond those of [`Plan::agents`], after those. No agent's `start` runs before this
    /// has returned.
    fn populate(&self, scheduler: &mut Scheduler<Self::World>, rng: &mut Rng) -> Result {
        Ok(())
    }
}
