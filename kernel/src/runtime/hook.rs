//! Hooks on life cycle, organisation and mail. While a topic has none, it costs one branch.

use super::core::Core;
use crate::{
    AgentId, DeadLetter, Envelope, Exit, Kernel, RoleId, Time, Undelivered,
    error::{discard, shield},
};
use parking_lot::RwLock;
use std::{
    any::Any,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

/// A kind of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topic {
    /// Launches and ends.
    LifeCycle,
    /// Joining and leaving roles.
    Organisation,
    /// The fate of each message.
    Mail,
}

/// What a hook is told.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum Event<'a> {
    /// An agent has started.
    #[non_exhaustive]
    Launched { agent: AgentId },
    /// An agent has ended.
    #[non_exhaustive]
    Ended { agent: AgentId, exit: &'a Exit },
    /// An agent has joined a role.
    #[non_exhaustive]
    Joined { agent: AgentId, role: RoleId },
    /// An agent has left a role.
    #[non_exhaustive]
    Left { agent: AgentId, role: RoleId },
    /// A message is about to be handled, or else is `dead` for a reason. Its receiver `plays` some roles.
    #[non_exhaustive]
    Mail {
        envelope: &'a Envelope,
        content: &'a dyn Any,
        dead: Option<&'a Undelivered>,
        plays: &'a [RoleId],
    },
}

impl<'a> Event<'a> {
    #[doc(hidden)]
    pub fn life(agent: AgentId, exit: Option<&'a Exit>) -> Self {
        exit.map_or(Self::Launched { agent }, |exit| Self::Ended { agent, exit })
    }

    #[doc(hidden)]
    pub fn handled(envelope: &'a Envelope, content: &'a dyn Any, plays: &'a [RoleId]) -> Self {
        Self::Mail { envelope, content, dead: None, plays }
    }

    /// The event of a dead letter whose content is gone.
    #[doc(hidden)]
    pub fn of(letter: &'a DeadLetter) -> Self {
        struct Gone;
        Self::Mail {
            envelope: &letter.envelope,
            content: &Gone,
            dead: Some(&letter.reason),
            plays: &[],
        }
    }
}

type Listener = Arc<dyn Fn(&Kernel, Time, &Event) + Send + Sync>;

/// A topic's listeners, with a number that grows at each change and is odd while there are any.
#[derive(Default)]
pub struct Hooks([(AtomicU64, RwLock<Arc<Vec<Listener>>>); 3]);

/// One topic's listeners as they were last fetched, which spares a run of events the lock.
#[derive(Default)]
pub struct Listeners(u64, Option<Arc<Vec<Listener>>>);

impl Listeners {
    #[inline(always)]
    pub fn tell(&mut self, kernel: &Kernel, topic: Topic, time: Time, event: &Event) {
        if self.0 != kernel.core.hooks.0[topic as usize].0.load(Relaxed) {
            self.fetch(kernel, topic);
        }
        for listener in self.1.as_deref().into_iter().flatten() {
            let call = || {
                listener(kernel, time, event);
                Ok(())
            };
            shield(call).unwrap_or_else(complain);
        }
    }

    #[cold]
    fn fetch(&mut self, kernel: &Kernel, topic: Topic) {
        let (version, current) = &kernel.core.hooks.0[topic as usize];
        let fresh = {
            let current = current.read();
            Self(version.load(Relaxed), Some(current.clone()))
        };
        discard(std::mem::replace(self, fresh)).unwrap_or_else(complain);
    }
}

#[cold]
fn complain(error: crate::Error) {
    tracing::error!("a hook {error}");
}

/// Keeps a hook in place until it is dropped.
#[must_use = "the hook is removed when this is dropped"]
pub struct Hook {
    core: Weak<Core>,
    topic: Topic,
    listener: Listener,
}

impl Hooks {
    #[inline]
    pub fn wants(&self, topic: Topic) -> bool {
        self.0[topic as usize].0.load(Relaxed) % 2 == 1
    }

    fn change(&self, topic: Topic, change: impl FnOnce(&mut Vec<Listener>)) {
        let (version, listeners) = &self.0[topic as usize];
        let mut listeners = listeners.write();
        change(Arc::make_mut(&mut listeners));
        version.store((version.load(Relaxed) | 1) + 1 + u64::from(!listeners.is_empty()), Relaxed);
    }
}

impl Kernel {
    /// Calls `listener` for each event of a topic, with the clock of the agent concerned. It runs on
    /// that agent's thread, so a slow listener slows the agent.
    pub fn hook(
        &self,
        topic: Topic,
        listener: impl Fn(&Kernel, Time, &Event) + Send + Sync + 'static,
    ) -> Hook {
        let listener: Listener = Arc::new(listener);
        self.core.hooks.change(topic, |listeners| listeners.push(listener.clone()));
        Hook { core: Arc::downgrade(&self.core), topic, listener }
    }

    #[inline]
    #[doc(hidden)]
    pub fn announce<'a>(&self, topic: Topic, event: impl FnOnce() -> (Time, Event<'a>)) {
        if self.core.hooks.wants(topic) {
            self.call_hooks(topic, event());
        }
    }

    #[cold]
    fn call_hooks(&self, topic: Topic, (time, event): (Time, Event)) {
        Listeners::default().tell(self, topic, time, &event);
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        if let Some(core) = self.core.upgrade() {
            core.hooks
                .change(self.topic, |all| all.retain(|other| !Arc::ptr_eq(other, &self.listener)));
        }
    }
}
