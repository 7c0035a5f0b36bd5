//! How a free agent gets at its world.

use crate::{
    AgentId, Exit, Kernel, SharedWorld, Ticket, World,
    mail::Signal,
    world::{Census, Chance, Land, empty},
};
use std::ops::{Deref, DerefMut};
use tokio::sync::OwnedMutexGuard;

pub(super) enum Entered<W> {
    Empty(Land<W>),
    Locked(OwnedMutexGuard<Land<W>>),
}

#[inline]
pub(super) async fn enter<W: World>(home: &Option<SharedWorld<W>>) -> Entered<W> {
    match home {
        Some(world) => Entered::Locked(world.0.clone().lock_owned().await),
        None => Entered::nowhere(),
    }
}

impl<W: World> Entered<W> {
    #[inline(always)]
    pub fn nowhere() -> Self {
        let world = empty().expect("only the empty world has no home");
        Self::Empty(Land { world, chance: Chance::unused() })
    }
}

impl<W> Deref for Entered<W> {
    type Target = Land<W>;
    fn deref(&self) -> &Land<W> {
        match self {
            Self::Empty(land) => land,
            Self::Locked(land) => land,
        }
    }
}

impl<W> DerefMut for Entered<W> {
    fn deref_mut(&mut self) -> &mut Land<W> {
        match self {
            Self::Empty(land) => land,
            Self::Locked(land) => land,
        }
    }
}

impl Census for &Kernel {
    /// A stage's own agents are out of sight from here, and count as alive.
    fn is_alive(&self, agent: AgentId) -> bool {
        self.core
            .mailbox(agent)
            .map_or(agent.issuer().is_stage(), |mailbox| mailbox.exit().is_none())
    }

    fn doom(&mut self, agent: AgentId) -> bool {
        let end = Signal::End(Exit::Killed, Ticket::of(AgentId::NOBODY));
        self.core.post(end.for_agent(agent), None).is_ok()
    }
}
