//! Stopping, killing and watching, for the host and for async agents.

use super::office::Office;
use super::waiter::Waiter;
use crate::{
    AgentId, AnyRole, Exit, Kernel, LifeError, Notice, Refusal, Ticket,
    mail::{Item, Signal},
    organisation::Change,
};

/// Tells who joins and leaves a role, until it is dropped. See [`Kernel::watch_role`].
pub struct RoleWatch(Waiter, AnyRole);

impl RoleWatch {
    /// The next change. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Notice {
        loop {
            if let Item::Signal(_, signal) = self.0.next().await
                && let Signal::Notice(notice) = *signal
            {
                return notice;
            }
        }
    }
}

impl Drop for RoleWatch {
    fn drop(&mut self) {
        self.0.kernel.arrange(AgentId::HOST, Change::Unwatch(self.1, self.0.ticket));
    }
}

impl Kernel {
    /// Asks an agent to stop, and waits until it has ended. The request overtakes the agent's mail,
    /// which becomes dead letters. An async agent that goes on past its grace period is aborted.
    pub async fn stop(&self, agent: impl Into<AgentId>) -> Result<Exit, LifeError> {
        self.await_end(agent.into(), |by| Signal::End(Exit::Stopped, by)).await
    }

    /// Like [`stop`](Self::stop), but an async agent is aborted at once.
    pub async fn kill(&self, agent: impl Into<AgentId>) -> Result<Exit, LifeError> {
        self.await_end(agent.into(), |by| Signal::End(Exit::Killed, by)).await
    }

    /// Kills an agent, if it lives, without waiting.
    #[doc(hidden)]
    pub fn dismiss(&self, agent: AgentId) {
        let end = Signal::End(Exit::Killed, Ticket::of(AgentId::NOBODY));
        self.office(|office| office.post(end.for_agent(agent)));
    }

    /// Starts to watch an agent now, and resolves when it has ended.
    pub fn watch<A: Into<AgentId>>(&self, agent: A) -> impl Future<Output = Exit> + Send + use<A> {
        let end = self.await_end(agent.into(), Signal::Watch);
        async { end.await.unwrap_or(Exit::Unknown) }
    }

    fn await_end(
        &self,
        agent: AgentId,
        signal: fn(Ticket) -> Signal,
    ) -> impl Future<Output = Result<Exit, LifeError>> + use<> {
        let mut waiter = Waiter::new(self);
        waiter.awaited.insert(agent);
        self.office(|office| office.post(signal(waiter.ticket).for_agent(agent)));
        async move {
            let word = waiter.next().await;
            waiter.awaited.clear();
            match word {
                Item::Signal(_, ref signal)
                    if let Signal::Notice(Notice::Ended(_, exit)) = &**signal =>
                {
                    Ok(exit.clone())
                }
                Item::Signal(_, ref signal)
                    if let Signal::Refused(Refusal::Life(error)) = &**signal =>
                {
                    Err(error.clone())
                }
                _ => Err(LifeError::NoSuchAgent(agent)),
            }
        }
    }

    /// Starts to watch who joins and leaves a role.
    pub async fn watch_role(&self, role: impl Into<AnyRole>) -> RoleWatch {
        let watch = RoleWatch(Waiter::new(self), role.into());
        // A watch is never refused.
        _ = self.change(AgentId::HOST, &Change::Watch(watch.1, watch.0.ticket)).await;
        watch
    }
}
