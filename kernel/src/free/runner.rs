//! The task that runs a free steppable agent: it loops over mail, timers and steps, with a commit
//! after each. When the agent is idle, the task goes on with one that its last mail woke, or ends.

mod commit;

use super::{
    Arrival, Desk, Person, Reading, Resident,
    home::{Entered, enter},
};
use crate::{
    Exit, Refusal, Result, Time, Wake, World,
    agent::Call,
    context::{Clock, Occasion, Scene},
    mail::{Heir, Item, Next, Office, Opened},
    outbox::{Origin, Outbox},
    stage::Order,
    world::Land,
};
use futures::FutureExt;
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

pub(crate) struct Runner<W: World> {
    pub(super) agent: Box<Resident<W>>,
    out: Outbox<W>,
    /// Mail that it has taken out of the mailbox, all under one lock.
    pub(super) hand: VecDeque<Item>,
    heir: Heir,
    exit: Option<Exit>,
    /// Whether a pending request needs a stage to hold the agent first.
    leaving: bool,
    streak: u32,
    alarm: Option<Pin<Box<Sleep>>>,
}

impl<W: World> Runner<W> {
    #[inline]
    pub fn new(agent: Box<Resident<W>>) -> Self {
        let ((out, hand), heir) = (Default::default(), Heir::new(agent.mailbox.owner));
        Self { agent, out, hand, heir, exit: None, leaving: false, streak: 0, alarm: None }
    }

    /// Parks the agent, or else gives it a task.
    pub fn spawn(mut self) {
        self.heir.dismiss();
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
                self.heir.dismiss();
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
                let mut land = match &self.agent.home {
                    None => Entered::nowhere(),
                    home => enter(home).await,
                };
                // A reaction may have killed the agent while it waited for the world.
                let is_killed = self.agent.home.is_some() && self.agent.mailbox.exit().is_some();
                let mut calls = 1;
                match next {
                    Some(Next::Read) if !is_killed => calls = self.read(&mut land),
                    None if !is_killed => self.take_turn(&mut land),
                    _ => return self.finish(&mut land),
                }
                drop(land);
                if next.is_none() && self.due() == Some(Time::ZERO) {
                    self.heir.dismiss();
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
        match self.agent.person.wake {
            None => Some(Time::ZERO),
            Some(Wake::At(time, _)) => Some(time),
            Some(Wake::Never) => None,
        }
    }

    #[inline]
    fn due(&self) -> Option<Time> {
        self.step_due().into_iter().chain(self.agent.person.timers.next()).min()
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

    fn desk(&mut self) -> Desk<'_> {
        let Resident { kernel, person: Person { ties, timers, .. }, .. } = &mut *self.agent;
        Desk { kernel, ties, timers, heir: Some(&mut self.heir) }
    }

    /// Parks an idle agent that has woken another, and goes on with that one.
    #[inline(always)]
    fn pass_on(&mut self) -> bool {
        let is_idle = self.heir.agent.is_some() && self.is_idle();
        let Some(heir) = self.heir.agent.take_if(|_| is_idle) else { return false };
        let heir = (heir as Box<dyn Any>).downcast().expect("it lives in the same world");
        let idle = replace(&mut self.agent, heir);
        if let Some(busy) = idle.mailbox.clone().park(idle) {
            self.heir.agent = Some(replace(&mut self.agent, busy) as _);
            return false;
        }
        swap(&mut self.hand, &mut self.heir.hand);
        true
    }

    /// Handles mail of its own and of those that it passes on to, and returns how much.
    #[inline(never)]
    fn read(&mut self, land: &mut Land<W>) -> u32 {
        let mut count = 0;
        while count == 0
            || (count < MAIL_STREAK && self.pass_on() && !self.agent.mailbox.is_urgent())
        {
            count += self.read_own(land);
        }
        self.streak = (self.streak + count).min(MAIL_STREAK);
        count
    }

    #[inline(always)]
    fn read_own(&mut self, land: &mut Land<W>) -> u32 {
        let Resident { kernel, mailbox, person, .. } = &mut *self.agent;
        let (world, hand, out) = (&land.world, &mut self.hand, &mut self.out);
        let most = MAIL_STREAK - self.streak % MAIL_STREAK;
        let plays = &person.ties.roles;
        let mut reading = Reading { kernel, world, mailbox, plays, hand, out, allowance: most };
        if let Err(error) = person.body.read(&mut person.dice, &mut reading) {
            self.exit = Some(Exit::Failed(format!("{error:#}")));
        }
        let count = most - reading.allowance;
        if count == 0 {
            self.read_any(land);
        } else if self.out.influences.is_empty() && self.out.requests.is_empty() {
            self.send_mail();
        } else {
            self.commit(land);
        }
        count.max(1)
    }

    #[inline(never)]
    fn read_any(&mut self, land: &mut Land<W>) {
        let Some(item) = self.hand.pop_front() else { return };
        if item.is_letter() {
            self.agent.mailbox.note_read();
        }
        self.deliver(land, item);
    }

    #[inline(always)]
    fn send_mail(&mut self) {
        if self.out.drafts.is_empty() {
            return;
        }
        let Resident { kernel, person, correspondent, .. } = &mut *self.agent;
        let (ties, timers, heir) = (&mut person.ties, &mut person.timers, Some(&mut self.heir));
        Desk { kernel, ties, timers, heir }.dispatch_all(&mut self.out.drafts, correspondent);
    }

    fn take_turn(&mut self, land: &mut Land<W>) {
        self.commit(land);
        if self.is_active()
            && self.agent.person.timers.next().is_some()
            && let Some(timer) = self.agent.person.timers.pop(self.agent.kernel.now())
        {
            match self.desk().ring(timer) {
                Ok(letter) => self.deliver(land, letter),
                Err(opened) => self.react_to(land, opened),
            }
        }
        if self.is_active() && self.step_due().is_some_and(|due| self.has_come(due)) {
            // Nobody chooses a role for a free agent, so it acts in each of its own by turns.
            let roles = &self.agent.person.ties.roles;
            let origin = Origin::new(
                self.agent.person.id,
                roles.get(self.agent.turns % roles.len().max(1)).copied(),
            );
            (self.agent.turns, self.agent.person.wake) = (self.agent.turns.wrapping_add(1), None);
            self.call(land, origin, Occasion::Turn, Call::Step);
            self.commit(land);
        }
    }

    fn is_active(&self) -> bool {
        self.exit.is_none() && !self.leaving
    }

    fn deliver(&mut self, land: &mut Land<W>, item: Item) {
        let mail = self.agent.person.body.mail();
        let opened = self.desk().open(item, mail);
        self.react_to(land, opened);
    }

    fn react_to(&mut self, land: &mut Land<W>, opened: Option<Opened>) {
        let origin = Origin::new(self.agent.person.id, None);
        match opened {
            Some(Opened::Mail(origin, envelope, mail)) => {
                self.call(
                    land,
                    origin,
                    envelope.as_ref().map_or(Occasion::Other, Occasion::Mail),
                    Call::Receive(mail),
                );
            }
            Some(Opened::Notice(notice)) => {
                self.call(land, origin, Occasion::Other, Call::Notice(Box::new(notice)))
            }
            Some(Opened::Refused(refusal)) => self.refuse(land, origin, refusal),
            Some(Opened::End(..)) | None => {}
        }
        self.commit(land);
    }

    pub(super) fn try_call(
        &mut self,
        land: &Land<W>,
        origin: Origin,
        occasion: Occasion,
        call: Call<W>,
    ) -> Result {
        self.heir.dismiss();
        let Resident { kernel, person: Person { body, dice, .. }, .. } = &mut *self.agent;
        let scene = Scene { kernel, now: Clock::Real(&OnceCell::new()), origin, occasion };
        body.call(dice, call, (&land.world, &scene), &mut self.out)
    }

    fn call(&mut self, land: &Land<W>, origin: Origin, occasion: Occasion, call: Call<W>) {
        if self.exit.is_none()
            && let Err(error) = self.try_call(land, origin, occasion, call)
        {
            self.exit = Some(Exit::Failed(format!("{error:#}")));
        }
    }

    fn refuse(&mut self, land: &Land<W>, origin: Origin, refusal: Refusal) {
        let hears = match &self.exit {
            Some(Exit::Failed(_)) => false,
            exit => exit.is_none() || refusal.is_of_launch(),
        };
        let call = Call::Refused(Box::new(refusal));
        if hears && let Err(error) = self.try_call(land, origin, Occasion::Other, call) {
            self.exit = Some(Exit::Failed(format!("{error:#}")));
        }
    }

    fn finish(&mut self, land: &mut Land<W>) {
        let mut exit =
            self.exit.take().or_else(|| self.agent.mailbox.exit()).unwrap_or(Exit::Stopped);
        let id = self.agent.person.id;
        self.agent.mailbox.end(exit.clone());
        self.agent.mailbox.put_back(&mut self.hand);
        (self.exit, self.leaving) = (Some(exit.clone()), false);
        if exit == Exit::Killed {
            self.out.influences.clear();
            self.out.origins.clear();
        }
        self.commit(land);
        let origin = Origin::new(id, self.agent.person.ties.roles.first().copied());
        let ended = self.try_call(land, origin, Occasion::Other, Call::End);
        self.commit(land);
        exit = self.exit.clone().unwrap_or(exit);
        if let Err(error) = ended.and(land.remove(id))
            && !matches!(exit, Exit::Failed(_))
        {
            exit = Exit::Failed(format!("{error:#}"));
        }
        self.agent.kernel.bury(
            id,
            &self.agent.mailbox,
            take(&mut self.agent.person.ties),
            Some(&exit),
        );
    }
}

/// Gives an agent to the stage that has claimed it, or returns it if that cannot be.
fn hand_over<W: World>(
    agent: Box<Resident<W>>,
    out: Outbox<W>,
    hand: &mut VecDeque<Item>,
) -> Option<(Box<Resident<W>>, Outbox<W>)> {
    let (mailbox, mut staying) = (agent.mailbox.clone(), Some((agent, out)));
    mailbox.put_back(hand);
    mailbox.hand_over(|| {
        let (agent, out) = staying.take().expect("called once");
        Item::Order(Box::new(Order::Arrive(Box::<Arrival<W>>::new((agent.person, out)))))
    });
    staying
}
