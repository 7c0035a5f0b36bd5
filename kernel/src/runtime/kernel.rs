//! The handle on a kernel, and what it can tell.

use super::{core::Core, office::Office, task::AsyncIdentity};
use crate::{
    AgentId, AnyRole, DeadLetter, IntoTime, MailId, RoleError, Rules, Tally, Time,
    id::Issuer,
    mail::Origin,
    organisation::{Ledger, Order},
    role::GroupId,
};
use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

/// A handle on one community of agents. Clones are cheap, and share the kernel.
///
/// Its methods act for the host, or for a free async agent when reached through its
/// context. Agents run until [`shutdown`](Self::shutdown), or until
/// the runtime ends.
pub struct Kernel {
    #[doc(hidden)]
    pub core: Arc<Core>,
    pub(crate) identity: Option<Arc<AsyncIdentity>>,
    /// For whom it acts and on which occasion, if it has no identity and that is not just the host.
    pub(crate) origin: Option<Origin>,
    #[doc(hidden)]
    pub mailbox: usize,
    pub(crate) grace: Duration,
    #[doc(hidden)]
    pub service: bool,
}

/// Only an agent's context follows that agent from message to message, so a clone has no identity.
impl Clone for Kernel {
    fn clone(&self) -> Self {
        Self { core: self.core.clone(), identity: None, ..*self }
    }
}

impl Default for Kernel {
    fn default() -> Self {
        Self::new()
    }
}

impl Kernel {
    #[doc(hidden)]
    pub const MAILBOX: usize = 65_536;

    /// A kernel on the current tokio runtime, which needs its timers enabled.
    ///
    /// # Panics
    /// Outside a runtime.
    pub fn new() -> Self {
        Self::seeded(0)
    }

    /// Like [`new`](Self::new), with a seed for the random streams of free agents.
    ///
    /// # Panics
    /// Outside a runtime.
    pub fn seeded(seed: u64) -> Self {
        Self::of(Core::new(seed))
    }

    pub(crate) fn of(core: Core) -> Self {
        let (core, grace) = (Arc::new(core), Duration::from_secs(5));
        Self { core, identity: None, origin: None, mailbox: Self::MAILBOX, grace, service: false }
    }

    /// A handle that launches agents with room for this many messages, instead of 65,536.
    #[must_use]
    pub fn with_mailbox(&self, messages: usize) -> Self {
        Self { mailbox: messages.max(1), ..self.clone() }
    }

    /// A handle whose async agents are aborted this long after a stop, instead of five seconds.
    #[must_use]
    pub fn with_grace(&self, grace: Duration) -> Self {
        Self { grace, ..self.clone() }
    }

    /// A handle that launches services, whose identities are set apart and whose mail is traced only if it is to a role.
    #[must_use]
    pub fn services(&self) -> Self {
        Self { service: true, ..self.clone() }
    }

    #[doc(hidden)]
    pub fn for_agents(&self) -> Self {
        Self { service: false, origin: None, ..self.clone() }
    }

    /// A handle for the host whose mail begins one new conversation, and the identity of that, by which
    /// a trace can pick it out.
    pub fn new_conversation(&self) -> (Self, MailId) {
        let conversation = self.office(|office| office.stamp());
        self.core.counters.returned.fetch_add(1, Relaxed);
        (self.in_conversation(conversation), conversation)
    }

    /// A handle whose mail goes on with a conversation.
    #[must_use]
    pub fn in_conversation(&self, conversation: MailId) -> Self {
        self.acting_as(Origin { cause: Some((conversation, conversation)), ..self.origin() })
    }

    #[doc(hidden)]
    #[must_use]
    pub fn acting_as(&self, origin: Origin) -> Self {
        Self { origin: Some(origin), ..self.clone() }
    }

    /// The seconds since the kernel began, which is the clock of free agents.
    pub fn now(&self) -> Time {
        let own = self.identity.as_ref().and_then(|identity| *identity.clock.lock());
        own.unwrap_or_else(|| self.core.began.elapsed().into_time().unwrap_or(Time::MAX))
    }

    /// A role's players, in joining order. A scheduler's groups are as it last published them.
    pub fn players(&self, role: impl Into<AnyRole>) -> Result<Vec<AgentId>, RoleError> {
        let list = |ledger: &mut Ledger, roster| Ok(ledger.require(roster)?.players().collect());
        let mut players: Vec<AgentId> = self.core.directory.with_roster(role.into(), list)?;
        // A scheduler hears of an async member's end only between its steps.
        players.retain(|agent| {
            agent.issuer() < Issuer::KERNEL
                || self.core.mailboxes.contains_key(agent)
                || self.core.is_remote(*agent)
        });
        Ok(players)
    }

    fn read_group<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut Ledger, usize) -> Option<T>,
    ) -> Result<T, RoleError> {
        let id = GroupId::of(name);
        let found = self.core.directory.with(id, |entry| {
            let ledger = entry.ledger();
            let group = ledger.group(id).filter(|group| ledger.exists(*group))?;
            read(ledger, group)
        });
        found.ok_or_else(|| RoleError::UnknownGroup(name.into()))
    }

    /// A group's manager: its creator, and after that its longest-standing member.
    pub fn manager(&self, group: &str) -> Result<AgentId, RoleError> {
        self.read_group(group, Ledger::manager)
    }

    /// Whether each of a group's roles has its minimum of players.
    pub fn is_well_formed(&self, group: &str) -> Result<bool, RoleError> {
        self.read_group(group, |ledger, group| Some(ledger.is_well_formed(group)))
    }

    /// Creates a group whose rules last even while it is empty. Its first member will manage it.
    pub async fn declare_group(&self, name: &str, rules: Rules) -> Result<(), RoleError> {
        let id = GroupId::of(name);
        self.allow_rules(id, name)?;
        loop {
            let declared = self.core.directory.with(id, |entry| match entry.governor.clone() {
                Some(inbox) => Err(inbox),
                None => Ok(entry.ledger().declare(name, rules.clone())),
            });
            let answer = match declared {
                Ok(result) => Some(result),
                Err(inbox) => {
                    inbox.ask(|reply| Order::Declare(name.into(), rules.clone(), reply)).await
                }
            };
            if let Some(result) = answer {
                return result;
            }
        }
    }

    #[doc(hidden)]
    pub fn allow_rules(&self, group: GroupId, name: &str) -> Result<(), RoleError> {
        if self.core.shares(group) { Err(RoleError::Shared(name.into())) } else { Ok(()) }
    }

    /// The counts of all mail in this kernel.
    pub fn tally(&self) -> Tally {
        let (core, counters) = (&self.core, &self.core.counters);
        let free: usize = core.mailboxes.iter().map(|mailbox| mailbox.waiting()).sum();
        let held: usize = core.inboxes.read().iter().map(|(_, inbox)| inbox.waiting()).sum();
        let held = held + core.node.as_ref().map_or(0, |node| node.outbox.waiting());
        let returned = counters.returned.load(Relaxed);
        Tally {
            sent: (counters.stamped.load(Relaxed) + counters.sent_on_stages.load(Relaxed))
                .saturating_sub(returned),
            handled: counters.handled.load(Relaxed),
            waiting: (free + held + core.waiters.waiting()) as u64,
            dead: counters.dead.load(Relaxed),
        }
    }

    /// The latest thousand dead letters, oldest first.
    pub fn dead_letters(&self) -> Vec<DeadLetter> {
        self.core.dead_letters.lock().iter().cloned().collect()
    }

    /// Waits until no mail is under way, no agent is at work on any, and nobody awaits the reply to a
    /// `request` or an `ask`. False if the time ran out.
    ///
    /// An async agent is at work from one `recv` to its next, and so is a future given to
    /// a handler's `spawn`. Timers are not awaited.
    pub async fn drain(&self, timeout: Duration) -> bool {
        let is_quiet = || {
            let before = self.tally();
            before.sent == before.handled + before.dead + before.waiting
                && self.core.mailboxes.iter().all(|it| it.key().is_service() || it.is_quiet())
                && self.core.inboxes.read().iter().all(|(_, inbox)| inbox.is_quiet())
                && self.core.spawned.is_empty()
                && self.tally() == before
        };
        let wait = async {
            while !is_quiet() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(timeout, wait).await.is_ok()
    }

    /// Ends every agent, and returns when no task is left.
    ///
    /// Each agent first handles the mail that it has. No later mail is delivered, between agents
    /// either, so [`drain`](Self::drain) first if work passes from one to another. Futures that
    /// agents have spawned are dropped. An agent that awaits this waits for itself, until it is aborted.
    pub async fn shutdown(&self) {
        self.core.closing.cancel();
        self.core.mailboxes.iter().for_each(|mailbox| mailbox.drain());
        for tasks in [&self.core.tasks, &self.core.cleanup.1] {
            tasks.close();
            tasks.wait().await;
        }
    }
}
