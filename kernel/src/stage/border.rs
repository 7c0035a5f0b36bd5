//! Where a stage meets the rest of the kernel. All that comes from outside enters between steps.

use super::{Cue, Stage};
use crate::{
    AgentId, Failure, LifeError, Notice, RoleError, Rules, World,
    mail::{Item, Mailbox, Office, Signal},
    organisation::{Change, Verdict},
    outbox::Seed,
    role::GroupId,
};
use std::{any::Any, future::poll_fn, mem::take, sync::atomic::Ordering::Relaxed};
use tokio::sync::oneshot;

type Reply<T> = oneshot::Sender<T>;

/// What the kernel asks of a stage.
pub(crate) enum Order {
    /// An `Arrival` of the stage's world.
    Arrive(Box<dyn Any + Send>),
    /// A `Vec` of `Seed`s of the stage's world, and their parent.
    Launch(Box<dyn Any + Send>, Option<AgentId>, Option<Reply<Vec<Result<AgentId, LifeError>>>>),
    /// For an agent that the stage does not hold.
    Organise(AgentId, Change, Option<Reply<Result<(), RoleError>>>),
    Declare(String, Rules, Reply<Result<(), RoleError>>),
}

impl Order {
    /// False if the stage has closed.
    pub fn send(self, inbox: &Mailbox) -> bool {
        inbox.push(Item::Order(Box::new(self)), None).is_ok()
    }

    /// `None` if the stage has closed, or no longer governs the group.
    pub async fn ask<T>(inbox: &Mailbox, order: impl FnOnce(Reply<T>) -> Self) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        order(reply).send(inbox);
        answer.await.ok()
    }
}

/// Replies wait until the changes that they report are published.
pub(super) type Replies = Vec<Box<dyn FnOnce()>>;

fn later<T: 'static>(replies: &mut Replies, reply: Option<Reply<T>>, answer: T) {
    if let Some(reply) = reply {
        replies.push(Box::new(move || drop(reply.send(answer))));
    }
}

impl<W: World> Stage<W> {
    /// Takes in what has come from outside and commits it, publishes the governed groups, sends the
    /// outgoing mail, and frees the agents that have left those groups.
    pub fn sync(&mut self) -> Result<(), Failure> {
        self.end_set_up(false)?;
        self.floor.ledger.hooked = self.kernel().wants_news() || self.part.is_some();
        // What was sent to a free agent that is arriving must come back in this batch, before
        // the arrival can set off later mail from the same sender.
        self.flush();
        let replies = self.admit(self.inbox.take_all());
        self.quieten();
        self.look_for_unstepped();
        self.flush();
        if self.failure.is_none() {
            let mut strays = take(&mut self.strays);
            strays.retain(|agent| self.floor.ledger.seats(*agent).next().is_none());
            self.release(strays);
        }
        replies.into_iter().for_each(|reply| reply());
        self.health()
    }

    /// Lends the world to its free agents until `wake` resolves, or until something has come from
    /// outside. If this future is dropped, the stage can only be dropped too.
    pub async fn wait<T>(&mut self, wake: impl Future<Output = T>) -> Option<T> {
        self.floor.land = None;
        let woken = tokio::select! {
            biased;
            woken = wake => Some(woken),
            () = poll_fn(|cx| self.inbox.poll_filled(cx.waker())) => None,
        };
        self.floor.land = Some(self.shared.0.clone().lock_owned().await);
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
            let held = self.floor.slots.of.get(item.receiver().agent).is_some();
            match item {
                Item::Order(order) => self.carry_out(*order, &mut replies),
                // Control overtakes mail.
                Item::Signal(to, ref signal) if held && let Signal::End(exit, by) = &**signal => {
                    self.order_end(to.agent, exit.clone(), *by)
                }
                Item::Signal(to, signal) if held && matches!(*signal, Signal::Watch(_)) => {
                    drop(self.heed(to, *signal))
                }
                item => {
                    self.post.imported += u64::from(item.is_letter());
                    self.send(item);
                }
            }
        }
        replies
    }

    fn carry_out(&mut self, order: Order, replies: &mut Replies) {
        match order {
            Order::Arrive(person) => {
                self.adopt(*person.downcast().expect("a claim checks the world"))
            }
            Order::Launch(seeds, parent, reply) => {
                let seeds: Vec<Seed<W>> = *seeds.downcast().expect("a launch checks the world");
                let launch = |seed: Seed<W>| match parent {
                    _ if self.failure.is_some() => Err(LifeError::ShuttingDown),
                    _ => {
                        let dice = parent.map(|_| seed.dice);
                        seed.body.be_born(self, &seed.cast, dice, parent).map_err(|error| *error)
                    }
                };
                let launched: Vec<_> = seeds.into_iter().map(launch).collect();
                if let (Some(parent), [Err(error)]) = (parent, &launched[..]) {
                    self.send(Signal::Refused(error.clone().into()).for_agent(parent));
                }
                later(replies, reply, launched);
            }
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
                if self.floor.ledger.group(GroupId::of(&name)).is_some() =>
            {
                later(replies, Some(reply), self.floor.ledger.declare(&name, rules));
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
        let result = self.floor.ledger.apply(agent, roster, change);
        self.tell_news();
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
                    self.strays.push(agent);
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
            change.note(self.ties(agent));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn tell_news(&mut self) {
        if !self.floor.ledger.news.is_empty() {
            self.spread_news();
        }
    }

    fn spread_news(&mut self) {
        let mut notices = Vec::new();
        self.floor.ledger.tell_news(
            |item| notices.push(item),
            |notice, followed| {
                self.floor.kernel.announce_role(self.floor.now, &notice);
                let is_here = self.part.as_mut().is_none_or(|part| part.note(&notice));
                self.floor.cues.extend(match notice {
                    _ if !is_here => None,
                    Notice::Joined(agent, role) if followed => {
                        Some(Cue::Joined(agent, role, self.floor.wishes.get(agent).copied()))
                    }
                    Notice::Left(agent, role) if followed => Some(Cue::Left(agent, role)),
                    _ => None,
                });
            },
        );
        notices.into_iter().for_each(|item| self.send(item));
    }

    /// Publishes first, so that whoever hears from the stage finds its groups up to date.
    pub(super) fn flush(&mut self) {
        let (kernel, ledger, post) = (&self.floor.kernel, &mut self.floor.ledger, &mut self.post);
        for group in 0..ledger.groups.len() {
            if let Some(edition) = ledger.edition(group) {
                kernel.core.directory.with(ledger.groups[group].id, |entry| entry.publish(edition));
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
        kernel.desk(|desk| post.outgoing.drain(..).for_each(|item| desk.post(item)));
    }
}
