//! Free agents with handlers, each of which runs on a task whenever it has work.

mod launch;
mod parked;
mod runner;

pub(crate) use launch::{Launched, Launches, launch};
pub(crate) use parked::{AgentRecord, Arrival, FreeAgent};
use runner::Runner;

use crate::{
    any_world::{AnyWorld, Home, WorldState},
    reaction::WorldRng,
};
use tokio::sync::OwnedRwLockWriteGuard;

/// A free agent's hold on its world. No influence waits in the world when that is given up.
enum Entered {
    Empty(WorldState<()>),
    Locked(OwnedRwLockWriteGuard<dyn AnyWorld>),
}

impl Entered {
    #[inline(always)]
    fn empty() -> Self {
        Self::Empty(WorldState::new((), WorldRng::unused()))
    }

    async fn new(home: &Home) -> Self {
        match &home.0 {
            Some(world) => Self::Locked(world.clone().write_owned().await),
            None => Self::empty(),
        }
    }

    #[inline(always)]
    fn get(&mut self) -> &mut dyn AnyWorld {
        match self {
            Self::Empty(world) => world,
            Self::Locked(world) => &mut **world,
        }
    }
}
