//! Where a stage meets the rest of the kernel. All that comes from outside enters between steps.

use super::Stage;
use crate::{
    RoleEvent,
    free::{Arrival, Launches},
};
use rolecall_kernel::{
    AgentId, Failure, LifeError, Notice, RoleError,
    custody::{Change, GroupId, Item, Office, Order, Signal, Verdict},
};
use std::{any::Any, future::poll_fn, mem::take, sync::atomic::Ordering::Relaxed};
use tokio::sync::oneshot;

/// Replies wait until the changes that they report are published.
pub(super) type Replies = Vec<Box<dyn FnOnce()>>;

fn later<T: 'static>(replies: &mut Replies, reply: Option<oneshot::Sender<T>>, answer: T) {
    if let Some(reply) = reply {
        replies.push(Box::new(move || drop(reply.send(answer))));
    }
}

impl Stage {
    /// Takes in what has come from outside and commits it, publishes the governed groups, sends the
    /// outgoing mail, and frees the agents that have left those groups.
    pub fn sync(&mut self) -> Result<(), Failure> {
        self.end_set_up(false)?;
        self.state.ledger.hooked = self.kernel().wants_player_changes() || self.part.is_some();
        // What was sent to a free agent that is arriving must come back in this batch, before
        // the arrival can set off later mail from the same sender.
        self.flush();
        let replies = self.admit(self.inbox.take_all());
        self.commit_pending();
        self.look_for_unstepped();
        self.flush();
        if self.failure.is_none() {
            let mut ungoverned = take(&mut self.ungoverned);
            ungoverned.retain(|agent| self.state.ledger.seats(*agent).next().is_none());
            self.release(ungoverned);
        }
        replies.into_iter().for_each(|reply| reply());
        self.health()
    }

    /// Lends the world to its free agents until `wake` resolves, or until something has come from
    /// outside. If this future is dropped, the stage can only be dropped too.
    pub async fn wait<T>(&mut self, wake: impl Future<Output = T>) -> Option<T> {
        self.gather();
        self.world.guard = None;
        let woken = tokio::select! {
            biased;
            woken = wake => Some(woken),
            () = poll_fn(|cx| self.inbox.poll_filled(cx.waker())) => None,
        };
        self.world.guard = Some(self.world.lock.clone().write_owned().await);
        woken
    }

    /// Whether anything waits for a [`sync`](Self::sync).
    #[inline]
    pub fn has_traffic(&self) -> bool {
        !self.post.outgoing.is_empty() || !self.unstepped.is_empty() || self.inbox.is_urgent()
    }

    /// Whether free agents that it has asked for are still on their way.
    pub fn expects_arrivals(&self) -> bool {
        !self.expected.is_empty()
    }

    pub(super) fn admit(&mut self, items: impl IntoIterator<Item = Item>) -> Replies {
        let mut replies = Replies::new();
        for item in items {
            let held = self.state.slots.of.get(item.receiver().agent).is_some();
            match item {
                Item::Order(order) => self.carry_out(order, &mut replies),
                // Control overtakes mail.
                Item::Signal(to, ref signal) if held && let Signal::End(exit, by) = &**signal => {
                    self.order_end(to.agent, exit.clone(), *by)
                }
                Item::Signal(to, signal) if held && matches!(*signal, Signal::Watch(_)) => {
                    drop(self.take_signal(to, *signal))
                }
                item => {
                    self.post.imported += u64::from(item.is_letter());
                    self.post(item);
                }
            }
        }
        replies
    }

    fn carry_out(&mut self, order: Box<dyn Any + Send>, replies: &mut Replies) {
        match order.downcast::<Arrival>().map_err(|order| order.downcast::<Launches>()) {
            Ok(arrival) => self.adopt(*arrival),
            Err(Ok(launches)) => self.launch_for_others(*launches, replies),
            Err(Err(order)) => {
                self.arrange(*order.downcast().expect("no other order is sent"), replies)
            }
        }
    }

    fn launch_for_others(
        &mut self,
        Launches { agents, parent, reply }: Launches,
        replies: &mut Replies,
    ) {
        let launch = |unborn| match self.failure {
            Some(_) => Err(LifeError::ShuttingDown),
            None => self.launch_unborn(unborn, parent.is_some(), parent).map_err(|error| *error),
        };
        let launched: Vec<_> = agents.into_iter().map(launch).collect();
        if let (Some(parent), [Err(error)]) = (parent, &launched[..]) {
            self.post(Signal::Refused(error.clone().into()).for_agent(parent));
        }
        later(replies, reply, launched);
    }

    fn arrange(&mut self, order: Order, replies: &mut Replies) {
        match order {
            Order::Organise(agent, change, reply) => {
                if let Change::Vacate(_) = change {
                    self.expected.remove(&agent);
                }
                match self.governed_roster(change.role()) {
                    Some(roster) => {
                        later(replies, reply, self.change_ledger(agent, roster, &change))
                    }
                    None if reply.is_none() => self.kernel().arrange(agent, change),
                    None => {}
                }
            }
            Order::Declare(name, rules, reply)
                if self.state.ledger.group(GroupId::of(&name)).is_some() =>
            {
                later(replies, Some(reply), self.state.ledger.declare(&name, rules));
            }
            Order::Declare(..) => {}
        }
    }

    fn change_ledger(
        &mut self,
        agent: AgentId,
        roster: usize,
        change: &Change,
    ) -> Result<(), RoleError> {
        self.kernel().allow(change)?;
        self.kernel().core.learn_mail(change);
        let result = self.state.ledger.apply(agent, roster, change);
        self.announce_changes();
        result
    }

    /// Carries out a held agent's change, in the stage's ledger or else in the kernel's directory.
    pub(super) fn organise(&mut self, agent: AgentId, change: &Change) -> Result<(), RoleError> {
        let role = change.role();
        let roster = match change {
            Change::Join(_) | Change::Create(..) | Change::Watch(..) if self.governs_all => {
                Some(self.govern_role(role)?)
            }
            _ => self.governed_roster(role),
        };
        match (roster, change) {
            (Some(roster), Change::Watch(..)) => self.change_ledger(agent, roster, change)?,
            (Some(roster), _) => {
                if let (Change::Leave(_), false) = (change, self.governs_all) {
                    self.ungoverned.push(agent);
                }
                return self.change_ledger(agent, roster, change);
            }
            (None, Change::Watch(..) | Change::Vacate(_)) => {
                self.kernel().arrange(agent, change.clone())
            }
            (None, _) => match self.kernel().organise(agent, change) {
                Verdict::Done(result) => result?,
                Verdict::Governed(_) => {
                    return Err(RoleError::Claimed(format!("`{}`", self.kernel().role_name(role))));
                }
            },
        }
        if !matches!(change, Change::Vacate(_)) {
            change.note(self.links(agent));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn announce_changes(&mut self) {
        if !self.state.ledger.news.is_empty() {
            self.send_changes();
        }
    }

    fn send_changes(&mut self) {
        let mut notices = Vec::new();
        self.state.ledger.announce_changes(
            |item| notices.push(item),
            |notice, followed| {
                self.state.kernel.announce_role(self.state.now, &notice);
                let is_here = self.part.as_mut().is_none_or(|part| part.note(&notice));
                self.state.role_events.extend(match notice {
                    _ if !is_here => None,
                    Notice::Joined(agent, role) if followed => {
                        Some(RoleEvent::Joined(agent, role, self.state.wakes.get(agent).copied()))
                    }
                    Notice::Left(agent, role) if followed => Some(RoleEvent::Left(agent, role)),
                    _ => None,
                });
            },
        );
        notices.into_iter().for_each(|item| self.post(item));
    }

    /// Publishes first, so that whoever hears from the stage finds its groups up to date.
    pub(super) fn flush(&mut self) {
        let (kernel, ledger, post) = (&self.state.kernel, &mut self.state.ledger, &mut self.post);
        for group in 0..ledger.groups.len() {
            if let Some(update) = ledger.update(group) {
                kernel.core.directory.with(ledger.groups[group].id, |entry| entry.publish(update));
            }
        }
        post.listeners = Default::default();
        let counters = &kernel.core.counters;
        let counts = [
            (&counters.sent_on_stages, post.stamped),
            (&counters.handled, post.handled),
            (&counters.dead, post.dead),
        ];
        for ((counter, count), reported) in counts.into_iter().zip(&mut post.reported) {
            counter.fetch_add(count.wrapping_sub(std::mem::replace(reported, count)), Relaxed);
        }
        if let Some(part) = &mut self.part {
            part.keep(&mut post.outgoing);
        }
        kernel.office(|office| post.outgoing.drain(..).for_each(|item| office.post(item)));
    }
}
