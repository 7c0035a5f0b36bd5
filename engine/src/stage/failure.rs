//! What a stage does when an agent or the world fails.

use super::{Overrun, Stage};
use rolecall_kernel::{AgentId, Error, Exit, Failure, RoleId, custody::Origin};

/// What a scheduler does about an agent that panics or returns an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// The run stops, and reports the agent, its role and the time.
    #[default]
    Stop,
    /// The agent ends and is reported, and the run goes on.
    Remove,
}

impl Stage {
    /// The latest hundred agents that were removed under [`OnFailure::Remove`].
    pub fn removed(&self) -> impl Iterator<Item = &Failure> {
        self.removed.0.iter()
    }

    /// How many agents were removed for failing.
    pub fn removals(&self) -> u64 {
        self.removed.1
    }

    /// Fails if the run has.
    #[inline]
    pub fn health(&self) -> Result<(), Failure> {
        let Some(failure) = &self.failure else { return Ok(()) };
        std::hint::cold_path();
        Err((**failure).clone())
    }

    /// Stops the run for good, and blames an agent in a role if one is given.
    #[cold]
    pub fn halt(&mut self, culprit: Option<(AgentId, Option<RoleId>)>, cause: &Error) -> Failure {
        let failure = self.describe(culprit, cause);
        (**self.failure.get_or_insert(Box::new(failure))).clone()
    }

    fn describe(&self, culprit: Option<(AgentId, Option<RoleId>)>, cause: &Error) -> Failure {
        let role =
            culprit.and_then(|(agent, role)| role.or(self.state.ledger.role_in(agent, None, None)));
        Failure {
            agent: culprit.and_then(|(agent, _)| Some((agent, self.agent(agent)?.0.into()))),
            role: role.map(|role| self.kernel().role_name(role).to_string()),
            time: self.now(),
            cause: format!("{cause:#}"),
        }
    }

    /// An agent's own code has failed.
    #[cold]
    pub(super) fn fail(&mut self, origin: Origin, cause: Error) {
        let injected = self.guest_code(origin.by).filter(|code| code.is_injected);
        if OnFailure::Stop
            == if injected.is_some() { self.on_guest_failure } else { self.on_failure }
        {
            return drop(self.halt(Some((origin.by, origin.role)), &cause));
        }
        let failure = self.describe(Some((origin.by, origin.role)), &cause);
        let slots = &mut self.state.slots;
        if slots.failed.contains_key(&origin.by) {
            return;
        }
        slots.failed.extend(slots.of.get(origin.by).map(|_| (origin.by, failure.cause.clone())));
        slots.doom(origin.by, Exit::Failed(failure.cause.clone()));
        let (latest, all) = &mut self.removed;
        // A mistake in a type usually strikes all of its agents.
        if latest.iter().all(|earlier| earlier.cause != failure.cause) {
            tracing::warn!("removed {}", failure.to_string().replace(char::is_control, " "));
        }
        latest.drain(..latest.len().saturating_sub(99));
        latest.push_back(failure);
        *all += 1;
        if let Some(code) = injected.filter(|_| cause.is::<Overrun>()) {
            self.blame(code.number, &format!("{cause:#}"));
        }
    }

    /// The world's code has failed, which leaves no state to go on from.
    #[cold]
    pub(super) fn world_failed(&mut self, origin: Origin, cause: Error) {
        self.halt(Some((origin.by, origin.role)), &anyhow::anyhow!("in the world: {cause:#}"));
    }
}
