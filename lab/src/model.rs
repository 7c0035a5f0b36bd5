//! What is declared: models in Rust or in files, their parameters and schedules, and scenarios.

pub(crate) mod catalogue;
pub(crate) mod condition;
pub(crate) mod course;
pub mod derived;
pub(crate) mod description;
pub(crate) mod natives;
pub(crate) mod params;
pub(crate) mod plan;
pub(crate) mod policies;
pub(crate) mod prepared;
mod processes;
pub(crate) mod scenario;
pub(crate) mod script;
pub(crate) mod simulation;
pub(crate) mod system;
pub(crate) mod timetable;

use crate::{Params, Plan};
use rolecall_hosts::OpenWorld;
use rolecall_kernel::{Result, Rng};
use rolecall_scheduler::Scheduler;

/// A world, its agents and their schedule, with parameters and metrics.
///
/// A value of this type is one setting of the parameters. It is shared by all runs of that setting,
/// and agents read it with [`Context::params`](rolecall_engine::Context::params).
///
/// `#[derive(Params)]` gives it its name, its description and its `new`, and registers its world.
#[allow(unused_variables)]
pub trait Model: Sized + Send + Sync + 'static {
    /// What its agents share. Its influences and outcomes are data, so that guests can join.
    type World: OpenWorld;
    /// Its name on the command line and in scenarios. A derived `WolfSheep` is `wolf-sheep` otherwise.
    const NAME: &str = "";
    /// What it is about, in one line. That is otherwise the first of a derived type's doc comment.
    const ABOUT: &str = "";

    /// Declares the parameters by reading them. It should allocate nothing large.
    fn new(params: &mut Params) -> Result<Self> {
        params.fields()
    }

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

fn name<M: Model>() -> &'static str {
    let derived = || derived::Derived::of::<M>().map_or(std::any::type_name::<M>(), |it| it.name);
    if M::NAME.is_empty() { derived() } else { M::NAME }
}

fn about<M: Model>() -> &'static str {
    derived::Derived::of::<M>().filter(|_| M::ABOUT.is_empty()).map_or(M::ABOUT, |it| it.about)
}
