//! The post office as free agents use it: straight to the directory and the mailboxes.

use crate::{
    AgentId, Event, Exit, Kernel, MailId, Time, Topic, Undelivered,
    id::Issuer,
    mail::{Item, Mailbox, Office, Signal, Ties, Timers},
    organisation::Route,
    outbox::Draft,
};
use std::sync::atomic::Ordering::Relaxed;

pub(crate) struct Desk<'a> {
    pub kernel: &'a Kernel,
    pub ties: &'a mut Ties,
    pub timers: &'a mut Timers,
}

impl Office for Desk<'_> {
    fn kernel(&self) -> &Kernel {
        self.kernel
    }

    fn now(&self) -> Time {
        self.kernel.now()
    }

    fn ties(&mut self, _: AgentId) -> &mut Ties {
        self.ties
    }

    fn timers(&mut self) -> &mut Timers {
        self.timers
    }

    fn route(&mut self, draft: &Draft) -> Route {
        let mut route = self.kernel.core.directory.route(draft);
        route.from_role = route.from_role.or(self.ties.roles.first().copied());
        route
    }

    fn stamp(&mut self) -> MailId {
        Issuer::KERNEL
            .mail(self.kernel.core.serial(self.kernel.core.counters.stamped.fetch_add(1, Relaxed)))
    }

    fn count(&mut self, handled: bool) {
        let counters = &self.kernel.core.counters;
        if handled { &counters.handled } else { &counters.dead }.fetch_add(1, Relaxed);
    }

    fn post(&mut self, item: Item) {
        if let Err((item, why)) = self.kernel.core.post(item, None) {
            self.bounce(item, why, &Exit::Unknown);
        }
    }
}

impl Kernel {
    /// A desk for work that concerns no agent's ties.
    pub(crate) fn desk<T>(&self, work: impl FnOnce(&mut Desk) -> T) -> T {
        work(&mut Desk { kernel: self, ties: &mut Ties::default(), timers: &mut Timers::default() })
    }

    /// Removes the last traces of a free agent. `exit` is `None` if it never started.
    pub(super) fn bury(
        &self,
        agent: AgentId,
        mailbox: &Mailbox,
        mut ties: Ties,
        exit: Option<&Exit>,
    ) {
        ties.roles.drain(..).for_each(|role| self.vacate(agent, role));
        self.core.mailboxes.remove(&agent);
        self.desk(|desk| {
            for item in mailbox.close() {
                match item {
                    Item::Signal(_, signal) => {
                        if let Signal::Watch(by) = *signal
                            && !ties.watchers.contains(&by)
                        {
                            ties.watchers.push(by);
                        }
                    }
                    letter => desk.bounce(letter, Undelivered::Ended, &Exit::Unknown),
                }
            }
            if let Some(exit) = exit {
                if matches!(exit, Exit::Failed(_) | Exit::Aborted) {
                    tracing::warn!("agent {agent} ended at {} s: {exit:?}", self.now());
                }
                self.announce(Topic::LifeCycle, || (self.now(), Event::Ended { agent, exit }));
            }
            desk.farewell(agent, ties, exit.unwrap_or(&Exit::Unknown));
        });
    }
}
