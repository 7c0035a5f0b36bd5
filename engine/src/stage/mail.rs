//! A stage's mail: one queue, first in and first out, which drains within the commit.

use super::{
    Stage,
    runaway::{SHALLOW, WorkCount},
};
use crate::{any_agent::Call, context::Occasion};
use anyhow::anyhow;
use rolecall_kernel::{
    AgentId, Envelope, Event, Exit, Failure, Kernel, MailId, RoleId, Tally, Ticket, Time, Topic,
    Undelivered,
    custody::{
        Draft, Item, Links, Listeners, Office, Opened, Origin, Purpose, Route, Signal, Timer,
        Timers, list,
    },
};
use std::{collections::VecDeque, mem::take};

/// How many of the last receivers in an endless exchange are named.
const SUSPECTS: u32 = 8;
/// How often guests may be expelled for the mail of one commit, before the run fails.
const MAX_STORMS: u32 = 8;

/// An item with the length of its chain of causes.
pub(super) struct QueuedItem(pub u32, pub Item);

#[derive(Default)]
pub(super) struct MailQueue {
    queue: VecDeque<QueuedItem>,
    pub depth: u32,
    /// Room in the queue beyond the limit.
    pub allowance: usize,
    /// For agents that the stage does not hold. It goes out at the next `sync`.
    pub outgoing: Vec<Item>,
    /// Whether it waits for the end of the set-up.
    pub is_held: bool,
    suspects: Vec<AgentId>,
    work_count: WorkCount,
    storms: u32,
    pub first_dead: Option<String>,
    /// Kept until the next `sync` at most, so that a removed hook is soon dropped.
    pub listeners: Listeners,
    pub stamped: u64,
    pub imported: u64,
    pub exported: u64,
    pub handled: u64,
    pub dead: u64,
    /// How much of `stamped`, `handled` and `dead` the kernel has been told of.
    pub reported: [u64; 3],
}

impl MailQueue {
    #[inline]
    pub fn has_mail(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn clear(&mut self) {
        self.queue.clear();
    }

    pub fn receivers(&self) -> Vec<AgentId> {
        self.queue.iter().map(|queued| queued.1.receiver().agent).collect()
    }

    /// Those of the waiting letters.
    pub fn envelopes(&self) -> impl Iterator<Item = &Envelope> {
        self.queue.iter().filter_map(|queued| match &queued.1 {
            Item::Letter(letter) => Some(&letter.envelope),
            _ => None,
        })
    }

    pub fn tally(&self) -> Tally {
        let waiting = self.queue.iter().filter(|queued| queued.1.is_letter()).count() as u64;
        let mut tally = Tally::default();
        (tally.sent, tally.waiting) = (self.stamped + self.imported - self.exported, waiting);
        (tally.handled, tally.dead) = (self.handled, self.dead);
        tally
    }
}

impl Office for Stage {
    #[inline]
    fn kernel(&self) -> &Kernel {
        &self.state.kernel
    }

    fn now(&self) -> Time {
        self.state.now
    }

    fn links(&mut self, agent: AgentId) -> &mut Links {
        self.state.links.entry(agent).or_default()
    }

    fn timers(&mut self) -> &mut Timers {
        &mut self.timers
    }

    fn route(&mut self, draft: &Draft) -> Route {
        let ledger = &mut self.state.ledger;
        let mut route = match draft.role().map(|role| (role, ledger.roster(role.id()))) {
            None => Route::direct(draft.origin.role, draft.target),
            Some((_, Some(roster))) => ledger.route(draft, roster),
            Some((role, None)) => match self.governed_roster(role) {
                Some(roster) => self.state.ledger.route(draft, roster),
                None => self.state.kernel.core.directory.route(draft),
            },
        };
        route.from_role =
            route.from_role.or_else(|| self.state.ledger.role_in(draft.origin.by, None, None));
        route
    }

    #[inline]
    fn stamp(&mut self) -> MailId {
        self.post.stamped += 1;
        self.part.as_ref().map_or(self.issuer, |part| part.issuer()).mail(self.post.stamped)
    }

    #[inline]
    fn count_handled(&mut self, change: i64) {
        self.post.handled = self.post.handled.saturating_add_signed(change);
    }

    fn count_dead(&mut self, envelope: &Envelope, why: &Undelivered) {
        self.post.dead += 1;
        if self.post.first_dead.is_none() {
            let to = match envelope.to_role {
                Some(role) => self.kernel().role_name(role).to_string(),
                None => format!("agent {}", envelope.to),
            };
            let (now, from) = (self.state.now, envelope.from);
            self.post.first_dead = Some(format!("at time {now}, from agent {from} to {to}: {why}"));
        }
    }

    #[inline]
    fn announce(&mut self, event: &Event) {
        self.post.listeners.tell(&self.state.kernel, Topic::Mail, self.state.now, event);
    }

    #[inline]
    fn plays(&self, receiver: AgentId, _: bool) -> smallvec::SmallVec<[RoleId; 4]> {
        // With `chain` and `collect`, a tracer that matches nothing slows mail by a sixth.
        let mut roles = smallvec::SmallVec::new();
        self.roles_of(receiver).for_each(|role| roles.push(role));
        if let Some(links) = self.state.links.get(&receiver) {
            links.roles.iter().for_each(|role| roles.push(*role));
        }
        roles
    }

    fn cycle(&self, asker: Ticket, asked: AgentId) -> Option<Vec<AgentId>> {
        self.cycle_of_questions(asker, asked)
    }

    #[inline]
    fn post(&mut self, item: Item) {
        self.post.queue.push_back(QueuedItem(self.post.depth, item));
    }
}

impl Stage {
    #[inline]
    pub(super) fn queue_limit(&self) -> usize {
        self.limits.queued.saturating_add(self.post.allowance)
    }

    pub(super) fn dispatch_all(&mut self) {
        let (mut drafts, mut is_stormy) = (take(&mut self.state.out.drafts), false);
        for mut draft in drafts.drain(..) {
            let Origin { by, role, .. } = draft.origin;
            // An agent that has ended since keeps no record of its questions.
            let gone =
                !matches!(draft.purpose, Purpose::Tell) && self.state.slots.of.get(by).is_none();
            if gone && let Purpose::Ask(..) = draft.purpose {
                draft.purpose = Purpose::Tell;
            }
            if self.post.queue.len() > self.queue_limit() {
                let limit = self.queue_limit();
                let cause = format!("mail explodes: over {limit} messages wait within one instant");
                is_stormy = self.end_storm((by, role), &cause);
                if !is_stormy {
                    break;
                }
            }
            if is_stormy && self.state.slots.failed.contains_key(&by) {
                continue;
            }
            self.dispatch(draft);
            if gone {
                self.state.links.remove(&by);
            }
        }
        self.state.out.drafts = drafts;
        if !self.state.ledger.departed.is_empty() {
            self.state.ledger.departed.clear();
        }
    }

    pub(super) fn deliver_all(&mut self) {
        while self.failure.is_none()
            && let Some(queued) = self.post.queue.pop_front()
        {
            let to = queued.1.receiver().agent;
            match self.has_own_queue(to) {
                true => self.keep_for(to, queued),
                false => self.deliver(to, queued),
            }
        }
        (self.post.depth, self.post.work_count, self.post.storms) = Default::default();
        self.post.suspects.clear();
    }

    /// Delivers the first item that waits for an agent.
    pub(super) fn deliver_one(&mut self, to: AgentId) {
        let at = self.post.queue.iter().position(|queued| queued.1.receiver().agent == to);
        if let Some(QueuedItem(_, item)) = at.and_then(|at| self.post.queue.remove(at)) {
            self.deliver(to, QueuedItem(0, item));
        }
    }

    #[inline]
    fn deliver(&mut self, to: AgentId, QueuedItem(depth, item): QueuedItem) {
        let Some(slot) = self.state.slots.alive(to) else { return self.pass_on(item) };
        if depth >= SHALLOW.min(self.limits.depth) && self.is_endless(to, depth) {
            self.post.queue.push_front(QueuedItem(depth, item));
            return self.end_exchange(to, depth);
        }
        self.post.depth = depth + 1;
        let held = &self.types[slot.population()];
        if held.is_guest
            && let (Item::Letter(letter), Some(code)) =
                (&item, held.population.guest_code(slot.index()))
            && letter.answers.is_none()
            && !code.has_receive
        {
            return self.bounce(item, Undelivered::NoHandler, &Exit::Unknown);
        }
        let opened = self.open(item, held.mail);
        self.obey(to, opened);
    }

    #[inline(never)]
    fn is_endless(&mut self, to: AgentId, depth: u32) -> bool {
        let suspects = &mut self.post.suspects;
        if depth.saturating_add(SUSPECTS) > self.limits.depth && !suspects.contains(&to) {
            suspects.extend((suspects.len() < SUSPECTS as usize).then_some(to));
        }
        let mut work_count = take(&mut self.post.work_count);
        let is_spent = self.exceeds(&mut work_count, to, 1);
        self.post.work_count = work_count;
        is_spent || depth >= self.limits.depth
    }

    #[cold]
    fn end_exchange(&mut self, to: AgentId, depth: u32) {
        let mut suspects = take(&mut self.post.suspects);
        for envelope in self.post.envelopes().take(1000) {
            let is_new = suspects.len() < SUSPECTS as usize && !suspects.contains(&envelope.from);
            suspects.extend(is_new.then_some(envelope.from));
        }
        let suspects = list(&suspects, ", ");
        let cause = format!(
            "an exchange goes on without end within one instant, {depth} messages deep, among the agents {suspects}"
        );
        self.end_storm((to, None), &cause);
        self.settle(None);
    }

    /// Expels the injected guests behind the waiting mail, and makes their letters dead ones.
    /// False if there are none, and so the run has failed.
    #[cold]
    fn end_storm(&mut self, culprit: (AgentId, Option<RoleId>), cause: &str) -> bool {
        self.post.storms += 1;
        if self.post.storms > MAX_STORMS || !self.expel(&self.storm_makers(), cause) {
            self.halt(Some(culprit), &anyhow!("{cause}"));
        }
        if self.failure.is_some() {
            return false;
        }
        (self.post.depth, self.post.work_count) = Default::default();
        for QueuedItem(_, item) in take(&mut self.post.queue) {
            let has_failed = |agent| self.state.slots.failed.contains_key(agent);
            match &item {
                Item::Letter(it)
                    if has_failed(&it.envelope.from) || has_failed(&it.envelope.to) =>
                {
                    self.bounce(item, Undelivered::Storm, &Exit::Unknown)
                }
                _ => self.post(item),
            }
        }
        true
    }

    pub(super) fn is_elsewhere(&self, to: AgentId) -> bool {
        match self.state.slots.of.get(to) {
            Some(_) => false,
            None if self.part.as_ref().is_some_and(|part| part.other(to).is_some()) => true,
            None if to.issuer() == self.issuer => self.kernel().core.mailboxes.contains_key(&to),
            None => to != AgentId::NOBODY && to != AgentId::WORLD,
        }
    }

    /// Deals with an item for an agent that is not held, or no longer alive.
    fn pass_on(&mut self, item: Item) {
        if self.is_elsewhere(item.receiver().agent) {
            self.post.exported += u64::from(item.is_letter());
            self.post.outgoing.push(item);
        } else {
            self.bounce(item, Undelivered::Ended, &Exit::Unknown);
        }
    }

    #[inline]
    pub(super) fn obey(&mut self, agent: AgentId, opened: Option<Opened>) {
        let origin = Origin::new(agent, None);
        match opened {
            Some(Opened::Mail(origin, envelope, mail)) => {
                self.call(
                    origin,
                    envelope.as_ref().map_or(Occasion::Other, Occasion::Mail),
                    Call::Receive(mail),
                );
            }
            Some(Opened::Answer(origin, ticket, answer)) => {
                self.call(origin, Occasion::Answer(ticket.number()), Call::Answer(answer))
            }
            Some(Opened::Notice(notice)) => {
                self.call(origin, Occasion::Other, Call::Notice(Box::new(notice)))
            }
            Some(Opened::Refused(refusal)) => self.refuse(origin, Box::new(refusal)),
            Some(Opened::End(exit, by)) => self.order_end(agent, exit, by),
            None => {}
        }
        self.settle(None);
    }

    /// Ends a held agent on somebody's signal.
    pub(super) fn order_end(&mut self, agent: AgentId, exit: Exit, by: Ticket) {
        if let Exit::Failed(cause) = exit {
            self.fail(Origin::new(agent, None), anyhow!(cause));
        } else if !self.state.slots.doom(agent, exit.clone()) {
            self.bounce(Signal::End(exit, by).for_agent(agent), Undelivered::Late, &Exit::Unknown);
        } else if by.agent == AgentId::HOST {
            self.links(agent).watchers.push(by);
        }
    }

    /// When the next timer or time-out is due.
    #[inline]
    pub fn next_timer(&self) -> Option<Time> {
        self.timers.next()
    }

    /// Fires the timers that are due, in order of setting, with a commit after each.
    pub fn fire_timers(&mut self) -> Result<(), Failure> {
        while self.fire_due()? {
            let due = self.timers.iter().take_while(|(at, _)| *at <= self.state.now);
            let origins = Vec::from_iter(due.map(|(_, timer)| timer.origin));
            let cause = "it sets timers for the present without end";
            if !self.expel(&origins, cause) {
                return Err(self.halt(origins.first().map(|it| (it.by, it.role)), &anyhow!(cause)));
            }
            self.commit()?;
        }
        Ok(())
    }

    /// True if they do not end.
    fn fire_due(&mut self) -> Result<bool, Failure> {
        // Timers that handlers set for the present wait until those due before have all fired.
        let mut work_count = WorkCount::default();
        for round in 0..self.limits.depth {
            let due = self.timers.iter().take_while(|(at, _)| *at <= self.state.now).count();
            if due == 0 {
                return self.health().map(|()| false);
            }
            let first = self.timers.iter().next().map(|(_, timer)| timer.origin.by);
            if due > self.queue_limit().saturating_add(16 * self.population())
                || round >= SHALLOW
                    && first.is_some_and(|it| self.exceeds(&mut work_count, it, due))
            {
                break;
            }
            for _ in 0..due {
                self.health()?;
                let Some(timer) = self.timers.pop(self.state.now) else { break };
                self.fire_one(timer);
                self.commit_pending();
            }
        }
        Ok(true)
    }

    pub(super) fn fire_one(&mut self, timer: Timer) {
        let agent = timer.origin.by;
        match self.fire(timer) {
            Ok(letter) => self.post(letter),
            Err(opened) => self.obey(agent, opened),
        }
    }

    /// Turns the waiting mail of held agents into dead letters, and sends the rest out.
    pub(super) fn abandon_mail(&mut self) {
        while let Some(QueuedItem(_, item)) = self.post.queue.pop_front() {
            self.pass_on(item);
        }
    }
}
