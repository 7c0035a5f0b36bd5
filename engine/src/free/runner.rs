//! The task that runs a free steppable agent: it loops over mail, timers and steps, with a commit
//! after each. When the agent is idle, the task goes on with one that its last mail woke, or ends.

mod commit;

use super::{AgentRecord, Arrival, Entered, FreeAgent};
use crate::{
    Wake,
    any_agent::Call,
    any_world::AnyWorld,
    context::{CallSite, Clock, Occasion},
    outbox::Outbox,
    reading::Reading,
};
use futures::FutureExt;
use rolecall_kernel::{
    Exit, Refusal, Result, Time,
    custody::{FreeOffice, Item, Next, NextAgent, Office, Opened, Origin},
};
use std::{
    any::Any,
    cell::OnceCell,
    collections::VecDeque,
    future::poll_fn,
    mem::{replace, swap, take},
    pin::Pin,
    task::Poll,
};
use tokio::time::Sleep;

/// How many messages an agent handles before a step or a timer that is due gets its turn.
const MAIL_STREAK: u32 = 32;

pub(crate) struct Runner {
    pub(super) agent: Box<FreeAgent>,
    out: Outbox,
    /// Mail that it has taken out of the mailbox, all under one lock.
    pub(super) hand: VecDeque<Item>,
    next_agent: NextAgent,
    exit: Option<Exit>,
    /// Whether a pending request needs a stage to hold the agent first.
    leaving: bool,
    streak: u32,
    alarm: Option<Pin<Box<Sleep>>>,
}

impl Runner {
    #[inline]
    pub fn new(agent: Box<FreeAgent>) -> Self {
        let ((out, hand), next_agent) = (Default::default(), NextAgent::new(agent.mailbox.owner));
        Self { agent, out, hand, next_agent, exit: None, leaving: false, streak: 0, alarm: None }
    }

    /// Parks the agent, or else gives it a task.
    pub fn spawn(mut self) {
        self.next_agent.dismiss();
        if self.is_idle() {
            let Some(staying) = self.agent.mailbox.clone().park(self.agent) else { return };
            self.agent = staying;
        }
        let core = self.agent.kernel.core.clone();
        core.tasks.spawn_on(self.live(), &core.runtime);
    }

    #[allow(clippy::manual_async_fn, reason = "an `async fn` would hold `self` twice")]
    pub(super) fn live(mut self) -> impl Future<Output = ()> {
        async move {
            loop {
                if !self.pass_on() && self.is_idle() {
                    let Some(staying) = self.agent.mailbox.clone().park(self.agent) else { return };
                    self.agent = staying;
                }
                self.next_agent.dismiss();
                let next = match &self.exit {
                    Some(_) => Some(Next::End),
                    None if take(&mut self.leaving) => Some(Next::Hold),
                    None if !self.out.is_empty() => None,
                    None => {
                        poll_fn(
                            #[inline(always)]
                            |cx| self.poll(cx),
                        )
                        .await
                    }
                };
                if let Some(Next::Hold) = next {
                    let Some((agent, out)) = hand_over(self.agent, self.out, &mut self.hand) else {
                        return;
                    };
                    (self.exit, self.agent, self.out) = (agent.mailbox.exit(), agent, out);
                    continue;
                }
                let mut world = match self.agent.home.0 {
                    None => Entered::empty(),
                    Some(_) => Entered::new(&self.agent.home).await,
                };
                // A reaction may have killed the agent while it waited for the world.
                let is_killed = self.agent.home.0.is_some() && self.agent.mailbox.exit().is_some();
                let mut calls = 1;
                match next {
                    Some(Next::Read) if !is_killed => calls = self.read(world.get()),
                    None if !is_killed => self.take_turn(world.get()),
                    _ => return self.finish(world.get()),
                }
                drop(world);
                if next.is_none() && self.due() == Some(Time::ZERO) {
                    self.next_agent.dismiss();
                    tokio::task::yield_now().await;
                }
                for _ in 0..calls {
                    tokio::task::coop::consume_budget().await;
                }
            }
        }
    }

    #[inline]
    fn is_idle(&self) -> bool {
        self.hand.is_empty() && self.is_active() && self.out.is_empty() && self.due().is_none()
    }

    #[inline]
    fn step_due(&self) -> Option<Time> {
        match self.agent.record.wake {
            None => Some(Time::ZERO),
            Some(Wake::At(time, _)) => Some(time),
            Some(Wake::Never) => None,
        }
    }

    #[inline]
    fn due(&self) -> Option<Time> {
        self.step_due().into_iter().chain(self.agent.record.timers.next()).min()
    }

    #[inline]
    fn has_come(&self, time: Time) -> bool {
        time == Time::ZERO || time <= self.agent.kernel.now()
    }

    /// `None` means that a timer or a step is due.
    #[inline(always)]
    fn poll(&mut self, cx: &mut std::task::Context) -> Poll<Option<Next>> {
        if self.streak < MAIL_STREAK || !self.due().is_some_and(|due| self.has_come(due)) {
            let next = match self.hand.is_empty() || self.agent.mailbox.is_urgent() {
                true => self.agent.mailbox.poll(&mut self.hand, cx.waker()),
                false => Poll::Ready(Next::Read),
            };
            if next.is_ready() {
                return next.map(Some);
            }
        }
        self.streak = 0;
        self.poll_alarm(cx).map(|()| None)
    }

    fn poll_alarm(&mut self, cx: &mut std::task::Context) -> Poll<()> {
        let Some(due) = self.due() else { return Poll::Pending };
        if self.has_come(due) {
            return Poll::Ready(());
        }
        let deadline = self.agent.kernel.core.began + due.as_duration();
        self.alarm.take_if(|alarm| alarm.deadline() != deadline);
        self.alarm
            .get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)))
            .poll_unpin(cx)
    }

    fn office(&mut self) -> FreeOffice<'_> {
        let FreeAgent { kernel, record: AgentRecord { links, timers, .. }, .. } = &mut *self.agent;
        FreeOffice { kernel, links, timers, next_agent: Some(&mut self.next_agent) }
    }

    /// Parks an idle agent that has woken another, and goes on with that one.
    #[inline(always)]
    fn pass_on(&mut self) -> bool {
        let is_idle = self.next_agent.agent.is_some() && self.is_idle();
        let Some(next_agent) = self.next_agent.agent.take_if(|_| is_idle) else { return false };
        let next_agent =
            (next_agent as Box<dyn Any>).downcast().expect("it lives in the same world");
        let idle = replace(&mut self.agent, next_agent);
        if let Some(busy) = idle.mailbox.clone().park(idle) {
            self.next_agent.agent = Some(replace(&mut self.agent, busy) as _);
            return false;
        }
        swap(&mut self.hand, &mut self.next_agent.hand);
        true
    }

    /// Handles mail of its own and of those that it passes on to, and returns how much.
    #[inline(never)]
    fn read(&mut self, world: &mut dyn AnyWorld) -> u32 {
        let mut count = 0;
        while count == 0
            || (count < MAIL_STREAK && self.pass_on() && !self.agent.mailbox.is_urgent())
        {
            count += self.read_own(world);
        }
        self.streak = (self.streak + count).min(MAIL_STREAK);
        count
    }

    #[inline(always)]
    fn read_own(&mut self, world: &mut dyn AnyWorld) -> u32 {
        let FreeAgent { kernel, mailbox, record, .. } = &mut *self.agent;
        let (hand, out) = (&mut self.hand, &mut self.out);
        let most = MAIL_STREAK - self.streak % MAIL_STREAK;
        let plays = &record.links.roles;
        let mut reading = Reading { kernel, mailbox, plays, hand, out, allowance: most };
        if let Err(error) = record.body.read(&mut record.rng_state, world, &mut reading) {
            self.exit = Some(Exit::Failed(format!("{error:#}")));
        }
        let count = most - reading.allowance;
        if count == 0 {
            self.read_any(world);
        } else if self.out.origins.is_empty() && self.out.requests.is_empty() {
            self.send_mail();
        } else {
            self.commit(world);
        }
        count.max(1)
    }

    #[inline(never)]
    fn read_any(&mut self, world: &mut dyn AnyWorld) {
        let Some(item) = self.hand.pop_front() else { return };
        if item.is_letter() {
            self.agent.mailbox.note_read();
        }
        self.deliver(world, item);
    }

    #[inline(always)]
    fn send_mail(&mut self) {
        if self.out.drafts.is_empty() {
            return;
        }
        let FreeAgent { kernel, record, last_receiver, .. } = &mut *self.agent;
        let (links, timers, next_agent) =
            (&mut record.links, &mut record.timers, Some(&mut self.next_agent));
        FreeOffice { kernel, links, timers, next_agent }
            .dispatch_all(&mut self.out.drafts, last_receiver);
    }

    fn take_turn(&mut self, world: &mut dyn AnyWorld) {
        self.commit(world);
        if self.is_active()
            && self.agent.record.timers.next().is_some()
            && let Some(timer) = self.agent.record.timers.pop(self.agent.kernel.now())
        {
            match self.office().fire(timer) {
                Ok(letter) => self.deliver(world, letter),
                Err(opened) => self.react_to(world, opened),
            }
        }
        if self.is_active() && self.step_due().is_some_and(|due| self.has_come(due)) {
            // Nobody chooses a role for a free agent, so it acts in each of its own by turns.
            let roles = &self.agent.record.links.roles;
            let origin = Origin::new(
                self.agent.record.id,
                roles.get(self.agent.turns % roles.len().max(1)).copied(),
            );
            (self.agent.turns, self.agent.record.wake) = (self.agent.turns.wrapping_add(1), None);
            self.call(world, origin, Occasion::Turn, Call::Step);
            self.commit(world);
        }
    }

    fn is_active(&self) -> bool {
        self.exit.is_none() && !self.leaving
    }

    fn deliver(&mut self, world: &mut dyn AnyWorld, item: Item) {
        let mail = (self.agent.record.body.agent_type().mail)();
        let opened = self.office().open(item, mail);
        self.react_to(world, opened);
    }

    fn react_to(&mut self, world: &mut dyn AnyWorld, opened: Option<Opened>) {
        let origin = Origin::new(self.agent.record.id, None);
        match opened {
            Some(Opened::Mail(origin, envelope, mail)) => {
                self.call(
                    world,
                    origin,
                    envelope.as_ref().map_or(Occasion::Other, Occasion::Mail),
                    Call::Receive(mail),
                );
            }
            Some(Opened::Answer(origin, ticket, answer)) => {
                self.call(world, origin, Occasion::Answer(ticket.number()), Call::Answer(answer))
            }
            Some(Opened::Notice(notice)) => {
                self.call(world, origin, Occasion::Other, Call::Notice(Box::new(notice)))
            }
            Some(Opened::Refused(refusal)) => self.refuse(world, origin, refusal),
            Some(Opened::End(..)) | None => {}
        }
        self.commit(world);
    }

    #[inline]
    pub(super) fn try_call(
        &mut self,
        world: &mut dyn AnyWorld,
        origin: Origin,
        occasion: Occasion,
        call: Call,
    ) -> Result {
        self.next_agent.dismiss();
        let FreeAgent { kernel, record: AgentRecord { body, rng_state, .. }, .. } =
            &mut *self.agent;
        let (now, (world, influences, _)) = (OnceCell::new(), world.get_mut());
        let site = CallSite::new(kernel, &(), Clock::Real(&now), origin, occasion);
        body.call(rng_state, call, (Some(world), &site), (influences, &mut self.out))
    }

    fn call(&mut self, world: &mut dyn AnyWorld, origin: Origin, occasion: Occasion, call: Call) {
        if self.exit.is_none()
            && let Err(error) = self.try_call(world, origin, occasion, call)
        {
            self.exit = Some(Exit::Failed(format!("{error:#}")));
        }
    }

    fn refuse(&mut self, world: &mut dyn AnyWorld, origin: Origin, refusal: Refusal) {
        let hears = match &self.exit {
            Some(Exit::Failed(_)) => false,
            exit => exit.is_none() || refusal.is_of_launch(),
        };
        let call = Call::Refused(Box::new(refusal));
        if hears && let Err(error) = self.try_call(world, origin, Occasion::Other, call) {
            self.exit = Some(Exit::Failed(format!("{error:#}")));
        }
    }

    fn finish(&mut self, world: &mut dyn AnyWorld) {
        let mut exit =
            self.exit.take().or_else(|| self.agent.mailbox.exit()).unwrap_or(Exit::Stopped);
        let id = self.agent.record.id;
        self.agent.mailbox.end(exit.clone());
        self.agent.mailbox.put_back(&mut self.hand);
        (self.exit, self.leaving) = (Some(exit.clone()), false);
        self.commit(world);
        let origin = Origin::new(id, self.agent.record.links.roles.first().copied());
        let ended = self.try_call(world, origin, Occasion::end(&exit), Call::End);
        self.commit(world);
        exit = self.exit.clone().unwrap_or(exit);
        if let Err(error) = ended.and(world.remove(id))
            && !matches!(exit, Exit::Failed(_))
        {
            exit = Exit::Failed(format!("{error:#}"));
        }
        self.agent.kernel.clean_up(
            id,
            &self.agent.mailbox,
            take(&mut self.agent.record.links),
            Some(&exit),
        );
    }
}

/// Gives an agent to the stage that has claimed it, or returns it if that cannot be.
fn hand_over(
    agent: Box<FreeAgent>,
    out: Outbox,
    hand: &mut VecDeque<Item>,
) -> Option<(Box<FreeAgent>, Outbox)> {
    let (mailbox, mut staying) = (agent.mailbox.clone(), Some((agent, out)));
    mailbox.put_back(hand);
    mailbox.hand_over(|| {
        let (agent, out) = staying.take().expect("called once");
        Item::Order(Box::new(Arrival(agent.record, out)))
    });
    staying
}
