//! A free steppable agent's task: it loops over mail, timers and steps, with a commit after each.

use super::{Desk, launch::Hatched};
use crate::{
    AgentId, Exit, Kernel, Reaction, Refusal, Result, RoleError, SharedWorld, Ticket, Time, Wake,
    World,
    agent::{Body, Call},
    context::{Occasion, Scene},
    error::shield,
    mail::{Claim, Item, Mailbox, Next, Office, Opened, Signal, Ties, Timers},
    organisation::{Change, Verdict},
    outbox::{Origin, Outbox, Request, Seed},
    rng::Dice,
    stage::{Limits, Order},
    world::{Census, Chance, Land, empty},
};
use futures::FutureExt;
use std::{
    future::poll_fn,
    mem::take,
    ops::{Deref, DerefMut},
    pin::Pin,
    sync::Arc,
    task::Poll,
};
use tokio::{sync::OwnedMutexGuard, time::Sleep};

/// How many messages an agent handles before a step or a timer that is due gets its turn.
const MAIL_STREAK: u32 = 32;

/// All of an agent that moves with it in a change of custody.
pub(crate) struct Person<W: World> {
    pub id: AgentId,
    pub body: Box<dyn Body<W>>,
    pub dice: Dice,
    pub ties: Ties,
    pub timers: Timers,
    /// `None` if it has made no wish since its last turn.
    pub wake: Option<Wake>,
    pub out: Outbox<W>,
}

impl<W: World> Person<W> {
    pub fn new(id: AgentId, body: Box<dyn Body<W>>, dice: Dice) -> Self {
        Self {
            id,
            body,
            dice,
            ties: Ties::default(),
            timers: Timers::default(),
            wake: None,
            out: Outbox::default(),
        }
    }
}

pub(crate) struct Free<W: World> {
    pub(super) person: Person<W>,
    pub(super) mailbox: Arc<Mailbox>,
    kernel: Kernel,
    home: Option<SharedWorld<W>>,
    exit: Option<Exit>,
    /// Whether a pending request needs a stage to hold the agent first.
    leaving: bool,
    streak: u32,
    turns: usize,
    alarm: Option<Pin<Box<Sleep>>>,
}

pub(super) enum Entered<W> {
    Empty(Land<W>),
    Locked(OwnedMutexGuard<Land<W>>),
}

pub(super) async fn enter<W: World>(home: &Option<SharedWorld<W>>) -> Entered<W> {
    match home {
        Some(world) => Entered::Locked(world.0.clone().lock_owned().await),
        None => Entered::Empty(Land {
            world: empty().expect("only the empty world has no home"),
            chance: Chance::unused(),
        }),
    }
}

impl<W> Deref for Entered<W> {
    type Target = Land<W>;
    fn deref(&self) -> &Land<W> {
        match self {
            Self::Empty(land) => land,
            Self::Locked(land) => land,
        }
    }
}

impl<W> DerefMut for Entered<W> {
    fn deref_mut(&mut self) -> &mut Land<W> {
        match self {
            Self::Empty(land) => land,
            Self::Locked(land) => land,
        }
    }
}

impl Census for &Kernel {
    /// A stage's own agents are out of sight from here, and count as alive.
    fn is_alive(&self, agent: AgentId) -> bool {
        self.core
            .mailbox(agent)
            .map_or(agent.issuer().is_stage(), |mailbox| mailbox.exit().is_none())
    }

    fn doom(&mut self, agent: AgentId) -> bool {
        let end = Signal::End(Exit::Killed, Ticket::of(AgentId::NOBODY));
        self.core.post(end.for_agent(agent), None).is_ok()
    }
}

impl<W: World> Free<W> {
    pub fn new(
        kernel: &Kernel,
        person: Person<W>,
        mailbox: Arc<Mailbox>,
        home: Option<SharedWorld<W>>,
    ) -> Box<Self> {
        let kernel = Kernel { service: false, ..kernel.clone() };
        Box::new(Self {
            person,
            mailbox,
            kernel,
            home,
            exit: None,
            leaving: false,
            streak: 0,
            turns: 0,
            alarm: None,
        })
    }

    pub fn spawn(self: Box<Self>) {
        let core = self.kernel.core.clone();
        core.tasks.spawn_on(self.live(), &core.runtime);
    }

    async fn live(mut self: Box<Self>) {
        loop {
            let next = match &self.exit {
                Some(exit) => Some(Next::End(exit.clone())),
                None if take(&mut self.leaving) => Some(Next::Hold),
                None if !self.person.out.is_empty() => None,
                None => poll_fn(|cx| self.poll(cx)).await,
            };
            if let Some(Next::Hold) = next {
                let (mailbox, mut staying) = (self.mailbox.clone(), Some(self));
                let arrive =
                    |free: Box<Self>| Item::Order(Box::new(Order::Arrive(Box::new(free.person))));
                mailbox.hand_over(|| staying.take().map(arrive).expect("called once"));
                let Some(staying) = staying else { return };
                self = staying;
                self.exit = self.mailbox.exit();
                continue;
            }
            let mut land = enter(&self.home).await;
            // A reaction may have killed the agent while it waited for the world.
            let killed = self.home.as_ref().and_then(|_| self.mailbox.exit());
            match (next, killed) {
                (Some(Next::Item(item)), Some(exit)) => {
                    self.mailbox.push_front(item);
                    return self.finish(&mut land, exit);
                }
                (Some(Next::End(exit)), _) | (_, Some(exit)) => {
                    return self.finish(&mut land, exit);
                }
                (Some(Next::Item(item)), _) => {
                    self.deliver(&mut land, item);
                    drop(land);
                    tokio::task::coop::consume_budget().await;
                }
                _ => {
                    self.take_turn(&mut land);
                    drop(land);
                    if self.due() == Some(Time::ZERO) {
                        tokio::task::yield_now().await;
                    }
                    tokio::task::coop::consume_budget().await;
                }
            }
        }
    }

    fn step_due(&self) -> Option<Time> {
        match self.person.wake {
            None => Some(Time::ZERO),
            Some(Wake::At(time, _)) => Some(time),
            Some(Wake::Never) => None,
        }
    }

    fn due(&self) -> Option<Time> {
        self.step_due().into_iter().chain(self.person.timers.next()).min()
    }

    /// `None` means that a timer or a step is due.
    fn poll(&mut self, cx: &mut std::task::Context) -> Poll<Option<Next>> {
        let due = self.due();
        let is_due = due.is_some_and(|due| due <= self.kernel.now());
        if !(is_due && self.streak >= MAIL_STREAK)
            && let Poll::Ready(next) = self.mailbox.poll(cx.waker())
        {
            self.streak = self.streak.saturating_add(1);
            return Poll::Ready(Some(next));
        }
        self.streak = 0;
        let Some(due) = due.filter(|_| !is_due) else {
            return if is_due { Poll::Ready(None) } else { Poll::Pending };
        };
        let deadline = self.kernel.core.began + due.as_duration();
        self.alarm.take_if(|alarm| alarm.deadline() != deadline);
        self.alarm
            .get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)))
            .poll_unpin(cx)
            .map(|()| None)
    }

    fn desk(&mut self) -> Desk<'_> {
        Desk { kernel: &self.kernel, ties: &mut self.person.ties, timers: &mut self.person.timers }
    }

    fn take_turn(&mut self, land: &mut Land<W>) {
        self.commit(land);
        let now = self.kernel.now();
        if self.is_active()
            && let Some(timer) = self.person.timers.pop(now)
        {
            match self.desk().ring(timer) {
                Ok(letter) => self.deliver(land, letter),
                Err(opened) => self.react_to(land, opened),
            }
        }
        if self.is_active() && self.step_due().is_some_and(|due| due <= now) {
            // Nobody chooses a role for a free agent, so it acts in each of its own by turns.
            let roles = &self.person.ties.roles;
            let origin =
                Origin::new(self.person.id, roles.get(self.turns % roles.len().max(1)).copied());
            (self.turns, self.person.wake) = (self.turns.wrapping_add(1), None);
            self.call(land, origin, Occasion::Turn, Call::Step);
            self.commit(land);
        }
    }

    fn is_active(&self) -> bool {
        self.exit.is_none() && !self.leaving
    }

    fn deliver(&mut self, land: &mut Land<W>, item: Item) {
        let mail = self.person.body.mail();
        let opened = self.desk().open(item, mail);
        self.react_to(land, opened);
    }

    fn react_to(&mut self, land: &mut Land<W>, opened: Option<Opened>) {
        let origin = Origin::new(self.person.id, None);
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
        let scene = Scene { kernel: &self.kernel, now: self.kernel.now(), origin, occasion };
        let Person { body, dice, out, .. } = &mut self.person;
        body.call(dice, call, (&land.world, &scene), out)
    }

    fn call(&mut self, land: &Land<W>, origin: Origin, occasion: Occasion, call: Call<W>) {
        if self.exit.is_none()
            && let Err(error) = self.try_call(land, origin, occasion, call)
        {
            self.exit = Some(Exit::Failed(format!("{error:#}")));
        }
    }

    fn refuse(&mut self, land: &Land<W>, origin: Origin, refusal: Refusal) {
        self.call(land, origin, Occasion::Other, Call::Refused(Box::new(refusal)));
    }

    pub(super) fn commit(&mut self, land: &mut Land<W>) {
        for _ in 0..Limits::default().depth {
            if !self.person.out.influences.is_empty() {
                self.influence(land);
            } else if !self.person.out.requests.is_empty() {
                let mut requests = take(&mut self.person.out.requests).into_iter();
                while !self.leaving
                    && let Some((origin, request)) = requests.next()
                {
                    if let Err(refusal) = self.serve(land, origin, request) {
                        self.refuse(land, origin, refusal);
                    }
                }
                if self.leaving {
                    return self.person.out.requests.extend(requests);
                }
            } else {
                let Person { out, ties, timers, .. } = &mut self.person;
                let mut desk = Desk { kernel: &self.kernel, ties, timers };
                return out.drafts.drain(..).for_each(|draft| desk.dispatch(draft));
            }
        }
        self.exit = Some(Exit::Failed("its influences and requests go on without end".into()));
    }

    fn influence(&mut self, land: &mut Land<W>) {
        let (out, mut outcomes) = (&mut self.person.out, Vec::new());
        for (origin, influence) in take(&mut out.origins).into_iter().zip(take(&mut out.influences))
        {
            let mut rx = Reaction {
                now: self.kernel.now(),
                origin: &origin,
                chance: &mut land.chance,
                census: &mut &self.kernel,
                out,
            };
            match shield(|| Ok(land.world.react(origin.by, influence, &mut rx))) {
                Ok(outcome) => outcomes.push((origin, outcome)),
                Err(error) => {
                    self.exit = Some(Exit::Failed(format!("the world's reaction {error:#}")))
                }
            }
            if self.exit.is_none()
                && let Some(exit) = self.mailbox.exit().filter(|exit| *exit == Exit::Killed)
            {
                self.exit = Some(exit);
                break;
            }
        }
        for (origin, outcome) in outcomes {
            self.call(land, origin, Occasion::Other, Call::Outcome(outcome));
        }
    }

    fn serve(
        &mut self,
        land: &mut Land<W>,
        origin: Origin,
        request: Request<W>,
    ) -> Result<(), Refusal> {
        match request {
            Request::Launch(seed) => self.launch(land, seed)?,
            Request::Stop => _ = self.exit.get_or_insert(Exit::Stopped),
            Request::Kill(agent) => {
                self.desk().post(Signal::End(Exit::Killed, Ticket::of(origin.by)).for_agent(agent))
            }
            Request::Organise(change) => self.organise(origin, change)?,
            Request::Wake(wake, _) => self.person.wake = Some(wake),
            Request::Errand(errand) => self.desk().run_errand(origin, errand)?,
        }
        Ok(())
    }

    fn launch(&mut self, land: &mut Land<W>, seed: Seed<W>) -> Result<(), Refusal> {
        match self.kernel.hatch(seed, Some(self.person.id), &self.home, land)? {
            Hatched::Free(child) => child.spawn(),
            Hatched::Governed(inbox, seed) => {
                if !Order::Launch(Box::new(vec![seed]), Some(self.person.id), None).send(&inbox) {
                    return Err(crate::LifeError::ShuttingDown.into());
                }
            }
        }
        Ok(())
    }

    fn organise(&mut self, origin: Origin, change: Box<Change>) -> Result<(), RoleError> {
        let id = self.person.id;
        let inbox = match self.kernel.organise(id, &change) {
            Verdict::Done(result) => return result.map(|()| change.note(&mut self.person.ties)),
            Verdict::Governed(_) if self.exit.is_some() => return Ok(()),
            Verdict::Governed(inbox) => inbox,
        };
        if let Change::Watch(..) = *change {
            change.note(&mut self.person.ties);
            self.kernel.arrange(id, *change);
            return Ok(());
        }
        match self.mailbox.claim(&inbox, true) {
            Claim::Taken => Err(RoleError::Claimed(format!("agent {id}"))),
            Claim::OtherWorld => {
                Err(RoleError::OtherWorld(self.kernel.role_name(change.role()).to_string()))
            }
            Claim::Made | Claim::Async => {
                self.leaving = true;
                self.person.out.requests.push((origin, Request::Organise(change)));
                Ok(())
            }
        }
    }

    fn finish(&mut self, land: &mut Land<W>, mut exit: Exit) {
        let id = self.person.id;
        self.mailbox.end(exit.clone());
        (self.exit, self.leaving) = (Some(exit.clone()), false);
        if exit == Exit::Killed {
            self.person.out.influences.clear();
            self.person.out.origins.clear();
        }
        self.commit(land);
        let origin = Origin::new(id, self.person.ties.roles.first().copied());
        let ended = self.try_call(land, origin, Occasion::Other, Call::End);
        self.commit(land);
        if let Err(error) = ended.and(land.remove(id))
            && !matches!(exit, Exit::Failed(_))
        {
            exit = Exit::Failed(format!("{error:#}"));
        }
        self.kernel.bury(id, &self.mailbox, take(&mut self.person.ties), Some(&exit));
    }
}
