//! What a handler can see and ask for.

use crate::{
    Address, Agent, AgentId, Answer, Answers, AnyRole, Envelope, IntoTime, Kernel, Recipient, Rng,
    Role, RoleError, RoleId, Roles, Rules, Sender, Ticket, Time, TimeError, Wake, World,
    mail::{Finish, Payload},
    organisation::Change,
    outbox::{Draft, Errand, Origin, Outbox, Purpose, Request, Seed, Shortcut, Wish},
    rng::Dice,
    role::{Cast, Target},
};
use std::{any::TypeId, cell::OnceCell, marker::PhantomData};

/// The circumstances of one call.
pub(crate) struct Scene<'a> {
    pub kernel: &'a Kernel,
    pub now: Clock<'a>,
    pub origin: Origin,
    pub occasion: Occasion<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Clock<'a> {
    At(Time),
    /// The kernel's, which is read only if the handler asks, and then once.
    Real(&'a OnceCell<Time>),
}

#[derive(Clone, Copy)]
pub(crate) enum Occasion<'a> {
    Birth(Option<AgentId>),
    /// A step, or an outcome.
    Turn,
    Mail(&'a Envelope),
    EndOfRun,
    Other,
}

/// A handler's view of its agent, the world and the kernel. `M` is the agent's mail type.
///
/// Nothing that it asks for happens before the handler returns. A request that is then turned down
/// comes back to [`Agent::refused`], and mail that cannot be delivered becomes a dead letter.
pub struct Context<'a, M = (), W: World = ()> {
    world: &'a W,
    scene: &'a Scene<'a>,
    /// The latest influence. Most handlers emit one, which then never enters a queue.
    pub(crate) influence: Option<W::Influence>,
    rng: Rng,
    tickets: u32,
    dice: &'a mut Dice,
    out: &'a mut Outbox<W>,
    shortcut: Option<&'a mut Shortcut>,
    mail: PhantomData<fn(M)>,
}

impl<'a, M: Send + 'static, W: World> Context<'a, M, W> {
    #[inline(always)]
    pub(crate) fn new(
        world: &'a W,
        scene: &'a Scene,
        dice: &'a mut Dice,
        out: &'a mut Outbox<W>,
        shortcut: Option<&'a mut Shortcut>,
    ) -> Self {
        let rng = dice.next_turn();
        Self {
            world,
            scene,
            influence: None,
            rng,
            tickets: 0,
            dice,
            out,
            shortcut,
            mail: PhantomData,
        }
    }

    /// This agent.
    #[inline]
    pub fn id(&self) -> AgentId {
        self.scene.origin.by
    }

    /// This agent's address, whatever roles it plays.
    pub fn address(&self) -> Address<M> {
        Address::new(self.id(), None)
    }

    /// In `start`, the agent that launched this one.
    pub fn parent(&self) -> Option<AgentId> {
        if let Occasion::Birth(parent) = self.scene.occasion { parent } else { None }
    }

    /// In `end`, whether the agent has lived to the end of a model's run. What it then writes into
    /// its own state is in the last sample, and what it asks for comes after the run.
    pub fn is_run_over(&self) -> bool {
        matches!(self.scene.occasion, Occasion::EndOfRun)
    }

    /// The scheduler's clock, or for a free agent the seconds since the kernel began.
    #[inline]
    pub fn now(&self) -> Time {
        match self.scene.now {
            Clock::At(now) => now,
            Clock::Real(now) => *now.get_or_init(|| self.scene.kernel.now()),
        }
    }

    /// The world. The borrow is not of the context, so it can be kept while asking for things.
    #[inline]
    pub fn world(&self) -> &'a W {
        self.world
    }

    /// The random stream of this agent and this call.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// Whether this is the role for which the agent is stepped, or to which the mail was sent.
    #[inline]
    pub fn acts_as(&self, role: impl Into<AnyRole>) -> bool {
        self.scene.origin.role == Some(role.into().id)
    }

    /// In `receive`, the message's envelope.
    pub fn envelope(&self) -> Option<&'a Envelope> {
        if let Occasion::Mail(envelope) = self.scene.occasion { Some(envelope) } else { None }
    }

    /// What lets the world send mail in this agent's name later, as a player of `role`.
    #[doc(hidden)]
    pub fn sender(&self, role: impl Into<AnyRole>) -> Sender {
        Sender(Origin { role: Some(role.into().id), ..self.scene.origin })
    }

    /// A role whose name, `group/role`, is made at run time.
    pub fn role<T>(&self, path: &str) -> Result<Role<T>, RoleError> {
        self.scene.kernel.role(path)
    }

    /// The kernel, for names and other look-ups.
    pub fn kernel(&self) -> &'a Kernel {
        self.scene.kernel
    }

    /// The role for which the agent is stepped, or to which the mail was sent.
    pub fn acting_role(&self) -> Option<RoleId> {
        self.scene.origin.role
    }

    /// Tries to change the world. The result comes to [`Agent::outcome`].
    #[inline]
    pub fn influence(&mut self, influence: W::Influence) {
        if let Some(earlier) = self.influence.replace(influence) {
            self.out.influences.push(earlier);
        }
    }

    #[inline]
    fn request(&mut self, request: Request<W>) {
        self.out.requests.push((self.scene.origin, request));
    }

    fn organise(&mut self, change: Change) {
        self.request(Request::Organise(Box::new(change)));
    }

    fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket::new(self.id(), u64::from(self.dice.turn()) << 32 | u64::from(self.tickets))
    }

    /// The time, or else a refusal.
    #[inline]
    fn accept(&mut self, time: Result<Time, TimeError>) -> Option<Time> {
        time.map_err(|error| self.request(Request::Errand(Errand::Refuse(Box::new(error.into())))))
            .ok()
    }

    #[inline]
    fn draft<T: Send + 'static>(&mut self, target: Target, mail: T) -> &mut Draft {
        let draw = if let Target::Any(_) = target { self.rng.bits() } else { 0 };
        let draft = self.out.send(self.scene.origin, target, Payload::new(mail));
        draft.draw = draw;
        draft
    }

    /// Sends a message to an address, or to one other player of a role.
    #[inline]
    pub fn send<T: Send + 'static>(&mut self, to: impl Recipient<T>, mail: T) {
        self.draft(to.into().target, mail);
    }

    /// Sends a copy of a message to every other player of a role.
    pub fn broadcast<T: Clone + Send + 'static>(&mut self, role: Role<T>, mail: T) {
        self.draft(Target::All(role.any), mail).copy = Some(Payload::copy::<T>);
    }

    /// Answers the message being handled. Outside `receive` that makes a dead letter.
    #[inline]
    pub fn reply<T: Send + 'static>(&mut self, mail: T) {
        match self.envelope() {
            Some(envelope) => self.reply_to(envelope, mail),
            None => _ = self.draft(Target::Reply(AgentId::NOBODY, None), mail),
        }
    }

    /// Answers an earlier message, whose envelope the agent has kept.
    #[inline]
    pub fn reply_to<T: Send + 'static>(&mut self, envelope: &Envelope, mail: T) {
        self.out.drafts.push(envelope.reply(self.id(), Payload::new(mail)));
    }

    /// Makes the message in hand a dead letter, as there is no handler for it.
    #[doc(hidden)]
    pub fn leave_unread(&mut self, mail: M) {
        if let Some(&envelope) = self.envelope() {
            self.request(Request::Errand(Errand::Unread(Box::new((envelope, Payload::new(mail))))));
        }
    }

    /// Asks a question. One [`Answer`] comes back as mail: the reply, or why there is none.
    pub fn ask<R, T>(
        &mut self,
        to: impl Recipient<T>,
        question: T,
        timeout: impl IntoTime,
    ) -> Ticket
    where
        R: Send + 'static,
        T: Send + 'static,
        M: From<Answer<R>>,
    {
        self.inquire(to.into().target, question, None, timeout, Answer::<R>::finish::<M>())
    }

    /// Asks every other player of a role. [`Answers`] come back as one message, when all have
    /// replied or ended, or when the time is up.
    pub fn ask_all<R, T>(&mut self, role: Role<T>, question: T, timeout: impl IntoTime) -> Ticket
    where
        R: Send + 'static,
        T: Clone + Send + 'static,
        M: From<Answers<R>>,
    {
        let copy = Some(Payload::copy::<T> as _);
        self.inquire(Target::All(role.any), question, copy, timeout, Answers::<R>::finish::<M>())
    }

    fn inquire<T: Send + 'static>(
        &mut self,
        target: Target,
        question: T,
        copy: Option<fn(&Payload) -> Payload>,
        timeout: impl IntoTime,
        finish: Finish,
    ) -> Ticket {
        let ticket = self.ticket();
        if let Some(timeout) = self.accept(timeout.into_time()) {
            let draft = self.draft(target, question);
            (draft.copy, draft.purpose) = (copy, Purpose::Ask(Box::new((ticket, timeout, finish))));
        }
        ticket
    }

    /// Sets a timer, which sends this agent `mail` after `delay`.
    pub fn after(&mut self, delay: impl IntoTime, mail: M) -> Ticket {
        let ticket = self.ticket();
        if let Some(delay) = self.accept(delay.into_time()) {
            self.request(Request::Errand(Errand::Timer(ticket, delay, Payload::new(mail))));
        }
        ticket
    }

    /// Cancels one of this agent's timers or questions, if it is still pending.
    pub fn cancel(&mut self, ticket: Ticket) {
        self.request(Request::Errand(Errand::Cancel(ticket)));
    }

    /// Runs a future, and sends this agent its result. In a stepped run that is mail from outside,
    /// so the run is no longer repeatable. A shutdown drops the future.
    pub fn spawn(&mut self, work: impl Future<Output = M> + Send + 'static) {
        self.request(Request::Errand(Errand::Spawn(Box::pin(async { Payload::new(work.await) }))));
    }

    /// Asks for the next turn after a delay, in place of any earlier wish.
    ///
    /// It gets no turn before then. Under `events` it gets one then, and otherwise the policy's next.
    #[inline]
    pub fn wake_in(&mut self, delay: impl IntoTime) {
        if let Some(delay) = self.accept(delay.into_time()) {
            self.wake(Wake::At(self.now() + delay, 0));
        }
    }

    /// Like [`wake_in`](Self::wake_in), for a given time. Among ties, a higher priority goes first.
    #[inline]
    pub fn wake_at(&mut self, time: impl IntoTime, priority: i32) {
        let now = self.now();
        let time =
            time.into_time().and_then(|t| if t < now { Err(TimeError::Past(t)) } else { Ok(t) });
        if let Some(time) = self.accept(time) {
            self.wake(Wake::At(time, priority));
        }
    }

    /// Cancels the next turn, until the agent asks for one. Mail still reaches it.
    #[inline]
    pub fn sleep(&mut self) {
        self.wake(Wake::Never);
    }

    /// The step of a type that has none. Its later free agents are spared a task for that.
    #[inline]
    pub(crate) fn sleep_as(&mut self, kind: TypeId) {
        if let Clock::Real(_) = self.scene.now {
            self.scene.kernel.core.stepless.insert((kind, TypeId::of::<W>()));
        }
        self.sleep();
    }

    #[inline(always)]
    fn wake(&mut self, wake: Wake) {
        match self.shortcut() {
            Some(shortcut) => shortcut.wish = Some(Wish::Wake(wake)),
            None => {
                self.request(Request::Wake(wake, matches!(self.scene.occasion, Occasion::Turn)))
            }
        }
    }

    /// Launches an agent into some roles, in this agent's world.
    #[inline(always)]
    pub fn launch<A: Agent<W>>(&mut self, roles: impl Roles<A::Mail>, agent: A) {
        let dice = self.dice.child();
        if let Some(role) = roles.single()
            && let Some(Shortcut { wish, young }) = self.shortcut()
            && let Some(young) = young.downcast_mut()
        {
            (*young, *wish) = (Some(agent), Some(Wish::Launch(role, dice)));
        } else {
            self.launch_later(roles, agent, dice);
        }
    }

    #[inline(never)]
    fn launch_later<A: Agent<W>>(&mut self, roles: impl Roles<A::Mail>, agent: A, dice: Dice) {
        self.request(Request::Launch(Seed { body: Box::new(agent), cast: Cast::of(roles), dice }));
    }

    #[inline(always)]
    fn shortcut(&mut self) -> Option<&mut Shortcut> {
        self.shortcut.as_deref_mut().filter(|it| it.wish.is_none() && self.out.requests.is_empty())
    }

    /// Ends this agent.
    #[inline]
    pub fn stop(&mut self) {
        match self.shortcut() {
            Some(shortcut) => shortcut.wish = Some(Wish::Stop),
            None => self.request(Request::Stop),
        }
    }

    /// Kills an agent. It is refused if that agent has ended or is about to.
    pub fn kill(&mut self, agent: impl Into<AgentId>) {
        self.request(Request::Kill(agent.into()));
    }

    /// Asks for a [`Notice`](crate::Notice) when an agent ends.
    pub fn watch(&mut self, agent: impl Into<AgentId>) {
        self.request(Request::Errand(Errand::Watch(agent.into())));
    }

    /// Asks for a [`Notice`](crate::Notice) whenever another agent joins or leaves a role.
    pub fn watch_role(&mut self, role: impl Into<AnyRole>) {
        self.organise(Change::Watch(role.into(), Ticket::of(self.id())));
    }

    /// Joins roles. A group that does not exist is created, without rules.
    pub fn join(&mut self, roles: impl Roles<M>) {
        for casting in Cast::of(roles).0 {
            self.organise(Change::Join(casting));
        }
    }

    /// Creates the role's group with these rules, and joins the role as the group's manager.
    pub fn create_group<T: Send + 'static>(&mut self, role: Role<T>, rules: Rules)
    where
        M: From<T>,
    {
        self.organise(Change::create::<T, M>(role, rules));
    }

    /// Leaves a role.
    pub fn leave(&mut self, role: impl Into<AnyRole>) {
        self.organise(Change::Leave(role.into()));
    }
}
