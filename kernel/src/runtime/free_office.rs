//! The post office as free agents use it: straight to the directory and the mailboxes.

use super::{hook::Listeners, office::Office};
use crate::{
    AgentId, Envelope, Event, Exit, Kernel, MailId, Time, Topic, Undelivered,
    id::Issuer,
    mail::{Draft, Item, Letter, Links, Mailbox, NextAgent, Signal, Timers},
    organisation::Route,
};
use std::sync::{Arc, atomic::Ordering::Relaxed};

pub struct FreeOffice<'a> {
    pub kernel: &'a Kernel,
    pub links: &'a mut Links,
    pub timers: &'a mut Timers,
    pub next_agent: Option<&'a mut NextAgent>,
}

/// The free agent to which a task's agent wrote last, which saves a look-up.
pub type LastReceiver = Option<(AgentId, Arc<Mailbox>)>;

impl FreeOffice<'_> {
    /// Sends mail in its order. Plain messages in a row for one free agent go in under one lock.
    #[inline(always)]
    pub fn dispatch_all(&mut self, drafts: &mut Vec<Draft>, last: &mut LastReceiver) {
        let (core, role) = (&*self.kernel.core, self.links.roles.first().copied());
        let mut sent = 0;
        for run in drafts.chunk_by_mut(|one, next| one.plain_receiver() == next.plain_receiver()) {
            let Some((to, to_role)) = run[0].plain_receiver() else { break };
            if last.as_ref().is_none_or(|(known, _)| *known != to) {
                *last = core.mailbox(to).map(|mailbox| (to, mailbox));
            }
            let (Some((_, mailbox)), Some(next_agent)) = (&*last, &mut self.next_agent) else {
                break;
            };
            let count = run.len();
            let is_taken = mailbox.offer_all(
                count,
                next_agent,
                #[inline(always)]
                |queue| {
                    let first = core.counters.stamped.fetch_add(count as u64, Relaxed);
                    for (draft, number) in run.iter_mut().zip(first..) {
                        // With the room certain, the letter is written where it will lie.
                        while queue.len() == queue.capacity() {
                            queue.reserve(count);
                        }
                        let id = Issuer::KERNEL.mail(core.serial(number));
                        let roles = [draft.origin.role.or(role), to_role];
                        let envelope = Envelope::new(id, &draft.origin, to, roles);
                        let payload = draft.payload.take();
                        queue.push_back(Item::Letter(Letter { envelope, payload, answers: None }));
                    }
                },
            );
            if !is_taken {
                break;
            }
            sent += count;
        }
        if sent < drafts.len() {
            self.dispatch_each(drafts, sent);
        }
        drafts.clear();
    }

    #[inline(never)]
    fn dispatch_each(&mut self, drafts: &mut Vec<Draft>, from: usize) {
        drafts.drain(from..).for_each(|draft| self.dispatch(draft));
    }
}

impl Office for FreeOffice<'_> {
    #[inline]
    fn kernel(&self) -> &Kernel {
        self.kernel
    }

    fn now(&self) -> Time {
        self.kernel.now()
    }

    fn links(&mut self, _: AgentId) -> &mut Links {
        self.links
    }

    fn timers(&mut self) -> &mut Timers {
        self.timers
    }

    fn route(&mut self, draft: &Draft) -> Route {
        let mut route = self.kernel.core.directory.route(draft);
        route.from_role = route.from_role.or(self.links.roles.first().copied());
        route
    }

    fn stamp(&mut self) -> MailId {
        Issuer::KERNEL
            .mail(self.kernel.core.serial(self.kernel.core.counters.stamped.fetch_add(1, Relaxed)))
    }

    #[inline]
    fn count_handled(&mut self, change: i64) {
        self.kernel.core.counters.handled.fetch_add(change.cast_unsigned(), Relaxed);
    }

    fn count_dead(&mut self, _: &Envelope, _: &Undelivered) {
        self.kernel.core.counters.dead.fetch_add(1, Relaxed);
    }

    fn announce(&mut self, event: &Event) {
        Listeners::default().tell(self.kernel, Topic::Mail, self.now(), event);
    }

    fn plays(&self, _: AgentId, is_dead: bool) -> smallvec::SmallVec<[crate::RoleId; 4]> {
        // A letter may die before it leaves its sender.
        if is_dead { Default::default() } else { self.links.roles[..].into() }
    }

    fn post(&mut self, item: Item) {
        if let Err((item, why)) = self.kernel.core.offer(item, None, self.next_agent.as_deref_mut())
        {
            self.bounce(item, why, &Exit::Unknown);
        }
    }
}

impl Kernel {
    /// An office for work that concerns no agent's links.
    #[doc(hidden)]
    pub fn office<T>(&self, work: impl FnOnce(&mut FreeOffice) -> T) -> T {
        let (links, timers) = &mut Default::default();
        work(&mut FreeOffice { kernel: self, links, timers, next_agent: None })
    }

    /// Removes the last traces of a free agent. `exit` is `None` if it never started.
    #[doc(hidden)]
    pub fn clean_up(
        &self,
        agent: AgentId,
        mailbox: &Mailbox,
        mut links: Links,
        exit: Option<&Exit>,
    ) {
        if let Some(exit @ (Exit::Failed(_) | Exit::Aborted)) = exit {
            let roles = Vec::from_iter(links.roles.iter().map(|role| self.role_name(*role)));
            tracing::warn!("agent {agent} in {roles:?} ended at {} s: {exit:?}", self.now());
        }
        links.roles.drain(..).for_each(|role| self.vacate(agent, role));
        // Hooks hear of the end before a watch can find the agent gone.
        if let Some(exit) = exit {
            self.core.note_exit(agent, exit);
            self.announce(Topic::LifeCycle, || (self.now(), Event::Ended { agent, exit }));
        }
        self.core.mailboxes.remove(&agent);
        self.office(|office| {
            for item in mailbox.close() {
                match item {
                    Item::Signal(_, signal) => {
                        if let Signal::Watch(by) = *signal
                            && !links.watchers.contains(&by)
                        {
                            links.watchers.push(by);
                        }
                    }
                    letter => office.bounce(letter, Undelivered::Ended, &Exit::Unknown),
                }
            }
            office.close_links(agent, links, exit.unwrap_or(&Exit::Unknown));
        });
    }
}
