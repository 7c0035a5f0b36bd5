//! What a handler can see and ask for.

use crate::{
    Agent, Sender, Wake, World,
    any_agent::Output,
    errand::Errand,
    observations::{Kind, Name, Observation},
    outbox::{Inline, InlineCommand, Outbox, Request},
};
use rolecall_kernel::{
    Address, AgentId, Answer, Answers, AnyRole, Envelope, Exit, IntoTime, Kernel, Question,
    Recipient, Rng, Role, RoleError, RoleId, Roles, Rules, Ticket, Time, TimeError, To,
    Undelivered,
    custody::{
        AnswerKind, Change, Draft, Origin, Payload, Purpose, RngState, RoleRequests,
        ServiceRequest, Signal, Streams, Target, Waiting,
    },
};
use std::{
    any::{Any, TypeId, type_name},
    cell::OnceCell,
    marker::PhantomData,
    sync::Arc,
};

pub(crate) type Params = Arc<dyn Any + Send + Sync>;

/// The circumstances of one call.
pub(crate) struct CallSite<'a> {
    pub kernel: &'a Kernel,
    pub params: &'a dyn Any,
    pub now: Clock<'a>,
    pub origin: Origin,
    pub occasion: Occasion<'a>,
}

impl<'a> CallSite<'a> {
    #[inline(always)]
    pub fn new(
        kernel: &'a Kernel,
        params: &'a dyn Any,
        now: Clock<'a>,
        origin: Origin,
        occasion: Occasion<'a>,
    ) -> Self {
        Self { kernel, params, now, origin, occasion }
    }
}

/// A world that a handler takes hold of only when it first looks at it.
pub(crate) trait LazyWorld {
    fn now(&self) -> Time;
    fn world(&self) -> &dyn Any;
}

#[derive(Clone, Copy)]
pub(crate) enum Clock<'a> {
    At(Time),
    /// The kernel's, which is read only if the handler asks, and then once.
    Real(&'a OnceCell<Time>),
    Of(&'a dyn LazyWorld),
}

#[derive(Clone, Copy)]
pub(crate) enum Occasion<'a> {
    Birth(Option<AgentId>),
    /// A step, or an outcome.
    Turn,
    Mail(&'a Envelope),
    /// With the number of its ticket.
    Answer(u64),
    /// The `end` of an agent that was stopped, and not killed.
    Stop,
    EndOfRun,
    Other,
}

impl Occasion<'_> {
    pub fn end(exit: &Exit) -> Self {
        if let Exit::Stopped = exit { Self::Stop } else { Self::Other }
    }
}

/// A handler's view of its agent, the world and the kernel. `M` is the agent's mail type.
///
/// Nothing that it asks for happens before the handler returns. A request that is then turned down
/// comes back to [`Agent::refused`], and mail that cannot be delivered becomes a dead letter.
pub struct Context<'a, M = (), W: World = ()> {
    world: Option<&'a W>,
    pub(crate) site: &'a CallSite<'a>,
    /// The latest influence. Most handlers emit one, which then never enters a queue.
    pub(crate) influence: Option<W::Influence>,
    rng: Rng,
    tickets: u32,
    /// The rows of a table have one `rng_state` between them.
    is_row: bool,
    pub(crate) rng_state: &'a mut RngState,
    earlier_influences: &'a mut Vec<W::Influence>,
    pub(crate) out: &'a mut Outbox,
    inline: Option<&'a mut Inline>,
    mail: PhantomData<fn(M)>,
}

#[cold]
fn lazy_world<W: Any>(clock: Clock<'_>) -> &W {
    let Clock::Of(stage) = clock else { unreachable!("a handler is given one world or the other") };
    stage.world().downcast_ref().expect("an agent lives in a world of its type")
}

#[cold]
pub(crate) fn no_params(name: &str) -> ! {
    panic!("it reads the parameters of `{name}`, and is not in a run of that model")
}

impl<'a, M: Send + 'static, W: World> Context<'a, M, W> {
    #[inline(always)]
    pub(crate) fn new(
        world: Option<&'a W>,
        site: &'a CallSite,
        rng_state: &'a mut RngState,
        (influences, out): Output<'a, W>,
        inline: Option<&'a mut Inline>,
    ) -> Self {
        let rng = rng_state.next_turn();
        Self {
            world,
            site,
            influence: None,
            rng,
            tickets: 0,
            is_row: false,
            rng_state,
            earlier_influences: &mut influences.emitted,
            out,
            inline,
            mail: PhantomData,
        }
    }

    /// This agent.
    #[inline]
    pub fn id(&self) -> AgentId {
        self.site.origin.by
    }

    /// This agent's address, whatever roles it plays.
    pub fn address(&self) -> Address<M> {
        Address::new(self.id(), None)
    }

    /// In `start`, the agent that launched this one.
    pub fn parent(&self) -> Option<AgentId> {
        if let Occasion::Birth(parent) = self.site.occasion { parent } else { None }
    }

    /// In `end`, whether the agent has lived to the end of a model's run. What it then writes into
    /// its own state is in the last sample, and what it asks for comes after the run.
    pub fn is_run_over(&self) -> bool {
        matches!(self.site.occasion, Occasion::EndOfRun)
    }

    /// The scheduler's clock, or for a free agent the seconds since the kernel began.
    #[inline]
    pub fn now(&self) -> Time {
        match self.site.now {
            Clock::At(now) => now,
            Clock::Real(now) => *now.get_or_init(|| self.site.kernel.now()),
            Clock::Of(stage) => stage.now(),
        }
    }

    /// The world. The borrow is not of the context, so it can be kept while asking for things.
    #[inline]
    pub fn world(&self) -> &'a W {
        self.world.unwrap_or_else(|| lazy_world(self.site.now))
    }

    /// The model, with the values that its parameters have now.
    ///
    /// # Panics
    /// If the agent is not in a run of a model of this type.
    #[inline]
    pub fn params<P: Any>(&self) -> &'a P {
        self.site.params.downcast_ref().unwrap_or_else(|| no_params(type_name::<P>()))
    }

    /// The random stream of this agent and this call.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// The next part of one of this agent's named streams. The nth call with a name gives the same
    /// numbers in every scenario of a seed, whatever else the agent has drawn, received or done.
    pub fn stream(&mut self, name: &str) -> Rng {
        let new = || {
            // Its streams are forgotten with its links.
            self.out.requests.push((self.site.origin, Request::Service(ServiceRequest::Link)));
            Streams::default()
        };
        let mut streams =
            self.site.kernel.core.streams.entry(self.site.origin.by).or_insert_with(new);
        let stream = streams.next(self.rng_state, name);
        if self.is_row { stream.numbered(self.id().into()) } else { stream }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn as_row(&mut self) -> &mut Self {
        self.is_row = true;
        self
    }

    /// Adds a value to the observations of this name. See [`Summary`](crate::Summary).
    pub fn observe(&mut self, name: impl Into<Name>, value: f64) {
        self.add_request(Request::Observe(Observation(name.into(), Kind::Value, value)));
    }

    /// Gives a gauge a value, which counts for as long as it lasts.
    pub fn set_gauge(&mut self, name: impl Into<Name>, value: f64) {
        self.add_request(Request::Observe(Observation(name.into(), Kind::Gauge, value)));
    }

    /// Adds to a gauge, which is 0 at first.
    pub fn add_to_gauge(&mut self, name: impl Into<Name>, change: f64) {
        self.add_request(Request::Observe(Observation(name.into(), Kind::Change, change)));
    }

    /// Whether this is the role for which the agent is stepped, or to which the mail was sent.
    #[inline]
    pub fn acts_as(&self, role: impl Into<AnyRole>) -> bool {
        self.site.origin.role == Some(role.into().id())
    }

    /// In `receive`, the message's envelope.
    pub fn envelope(&self) -> Option<&'a Envelope> {
        if let Occasion::Mail(envelope) = self.site.occasion { Some(envelope) } else { None }
    }

    /// What lets the world send mail in this agent's name later, as a player of `role`.
    #[doc(hidden)]
    pub fn sender(&self, role: impl Into<AnyRole>) -> Sender {
        Sender(Origin { role: Some(role.into().id()), ..self.site.origin })
    }

    /// A role whose name, `group/role`, is made at run time.
    pub fn role<T>(&self, path: &str) -> Result<Role<T>, RoleError> {
        self.site.kernel.role(path)
    }

    /// The kernel, for names and other look-ups.
    pub fn kernel(&self) -> &'a Kernel {
        self.site.kernel
    }

    /// The role for which the agent is stepped, or to which the mail was sent.
    pub fn acting_role(&self) -> Option<RoleId> {
        self.site.origin.role
    }

    /// Tries to change the world. The result comes to [`Agent::outcome`].
    #[inline]
    pub fn influence(&mut self, influence: W::Influence) {
        if let Some(earlier) = self.influence.replace(influence) {
            self.earlier_influences.push(earlier);
        }
    }

    #[inline(always)]
    pub(crate) fn influence_as(&mut self, by: AgentId, influence: W::Influence) {
        self.earlier_influences.push(influence);
        self.out.origins.push(Origin { by, ..self.site.origin });
    }

    /// Lends itself to one agent of a batch.
    pub(crate) fn act_as<T>(
        &mut self,
        by: AgentId,
        act: impl FnOnce(&mut Context<M, W>) -> T,
    ) -> T {
        let site = &CallSite { origin: Origin { by, ..self.site.origin }, ..*self.site };
        let mut cx = Context {
            world: self.world,
            site,
            influence: None,
            rng: self.rng_state.next_turn(),
            tickets: 0,
            is_row: true,
            rng_state: self.rng_state,
            earlier_influences: self.earlier_influences,
            out: self.out,
            inline: None,
            mail: PhantomData,
        };
        let acted = act(&mut cx);
        cx.earlier_influences.extend(cx.influence);
        cx.out.origins.resize(cx.earlier_influences.len(), site.origin);
        acted
    }

    #[inline(always)]
    fn add_request(&mut self, request: Request) {
        self.out.requests.push((self.site.origin, request));
    }

    fn organise(&mut self, change: Change) {
        self.add_request(Request::Organise(Box::new(change)));
    }

    fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket::new(self.id(), u64::from(self.rng_state.turn()) << 32 | u64::from(self.tickets))
    }

    /// The time, or else a refusal.
    #[inline]
    fn accept(&mut self, time: Result<Time, TimeError>) -> Option<Time> {
        time.map_err(|error| {
            self.add_request(Request::Service(ServiceRequest::Refuse(Box::new(error.into()))))
        })
        .ok()
    }

    #[inline]
    fn draft<T: Send + 'static>(&mut self, target: Target, mail: T) -> &mut Draft {
        let draw = if let Target::Any(_) = target { self.rng.bits() } else { 0 };
        let draft = self.out.send(self.site.origin, target, Payload::new(mail));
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
        self.draft(Target::All(role.into()), mail).copy = Some(Payload::copy::<T>);
    }

    /// Answers the message being handled. Outside `receive` that makes a dead letter.
    #[inline]
    pub fn reply<T: Send + 'static>(&mut self, mail: T) {
        match self.envelope() {
            Some(envelope) => self.reply_to(envelope, mail),
            None => _ = self.draft(Target::Reply(AgentId::NOBODY, None), mail),
        }
    }

    /// The same with the reply that a [`Question`] names.
    pub fn answer<Q: Question>(&mut self, _: &Q, reply: Q::Reply) {
        self.reply(reply);
    }

    /// Answers an earlier message, whose envelope the agent has kept.
    #[inline]
    pub fn reply_to<T: Send + 'static>(&mut self, envelope: &Envelope, mail: T) {
        self.out.drafts.push(envelope.reply(self.id(), Payload::new(mail)));
    }

    /// Makes the message in hand a dead letter, as there is no handler for it.
    #[doc(hidden)]
    pub fn leave_unread(&mut self, mail: M) {
        if let Some(envelope) = self.envelope() {
            self.reject(*envelope, mail, Undelivered::NoHandler);
        }
    }

    /// Makes a dead letter of a message that it was given.
    #[doc(hidden)]
    pub fn reject(&mut self, envelope: Envelope, mail: M, why: Undelivered) {
        let unread = Box::new((envelope, Payload::new(mail), why));
        self.add_request(Request::Service(ServiceRequest::Unread(unread)));
    }

    /// Forgets a question whose asker has withdrawn it.
    #[doc(hidden)]
    pub fn leave_unanswered(&mut self, question: &Envelope) {
        if let Purpose::Answer(ticket) = question.reply(self.id(), Payload::new(())).purpose {
            let forget = Errand::Signal(Signal::Forget(ticket).for_agent(self.id()));
            self.add_request(Request::Errand(None, Box::new(forget)));
        }
    }

    /// Asks with no time-out. The reply, or else an `AskError`, comes to `Agent::answer`.
    #[doc(hidden)]
    pub fn await_reply<T: Send + 'static>(
        &mut self,
        to: To<T>,
        question: T,
        waiting: Waiting,
    ) -> Ticket {
        let ticket = self.ticket().with(waiting);
        self.draft(to.target, question).purpose = Purpose::Await(ticket);
        ticket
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
        self.put_question(to.into().target, question, None, timeout, Answer::<R>::finish::<M>())
    }

    /// The same for a [`Question`], which names its reply.
    pub fn request<Q: Question>(
        &mut self,
        to: impl Recipient<Q>,
        question: Q,
        timeout: impl IntoTime,
    ) -> Ticket
    where
        M: From<Answer<Q::Reply>>,
    {
        self.ask::<Q::Reply, Q>(to, question, timeout)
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
        self.put_question(
            Target::All(role.into()),
            question,
            copy,
            timeout,
            Answers::<R>::finish::<M>(),
        )
    }

    fn put_question<T: Send + 'static>(
        &mut self,
        target: Target,
        question: T,
        copy: Option<fn(&Payload) -> Payload>,
        timeout: impl IntoTime,
        finish: AnswerKind,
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
            self.add_request(Request::Service(ServiceRequest::Timer(
                ticket,
                delay,
                Payload::new(mail),
            )));
        }
        ticket
    }

    /// Cancels one of this agent's timers or questions, if it is still pending.
    pub fn cancel(&mut self, ticket: Ticket) {
        self.add_request(Request::Service(ServiceRequest::Cancel(ticket)));
    }

    /// Runs a future, and sends this agent its result. In a stepped run that is mail from outside,
    /// so the run is no longer repeatable. The future is dropped when the agent ends.
    pub fn spawn(&mut self, work: impl Future<Output = M> + Send + 'static) {
        self.add_request(Request::Service(ServiceRequest::Spawn(Box::pin(async {
            Payload::new(work.await)
        }))));
    }

    /// Asks for the next turn after a delay, in place of any earlier request.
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
        if let Clock::Real(_) = self.site.now {
            self.site.kernel.core.stepless.insert((kind, TypeId::of::<W>()));
        }
        self.sleep();
    }

    #[inline(always)]
    fn wake(&mut self, wake: Wake) {
        match self.inline() {
            Some(inline) => inline.command = Some(InlineCommand::Wake(wake)),
            None => {
                self.add_request(Request::Wake(wake, matches!(self.site.occasion, Occasion::Turn)))
            }
        }
    }

    /// Launches an agent into some roles, in this agent's world.
    #[inline(always)]
    pub fn launch<A: Agent<W>>(&mut self, roles: impl Roles<A::Mail>, agent: A) {
        let rng_state = self.rng_state.child();
        if let Some(role) = roles.single()
            && let Some(Inline { command, child }) = self.inline()
            && let Some(child) = child.downcast_mut()
        {
            (*child, *command) = (Some(agent), Some(InlineCommand::Launch(role, rng_state)));
        } else {
            self.out.launch(self.site.origin, roles, agent, rng_state);
        }
    }

    #[inline(always)]
    fn inline(&mut self) -> Option<&mut Inline> {
        self.inline.as_deref_mut().filter(|it| it.command.is_none() && self.out.requests.is_empty())
    }

    /// Ends this agent.
    #[inline]
    pub fn stop(&mut self) {
        match self.inline() {
            Some(inline) => inline.command = Some(InlineCommand::Stop),
            None => self.add_request(Request::Stop),
        }
    }

    /// Kills an agent. It is refused if that agent has ended or is about to.
    pub fn kill(&mut self, agent: impl Into<AgentId>) {
        self.add_request(Request::Kill(agent.into()));
    }

    /// Asks for a [`Notice`](rolecall_kernel::Notice) when an agent ends.
    pub fn watch(&mut self, agent: impl Into<AgentId>) {
        self.add_request(Request::Service(ServiceRequest::Watch(agent.into())));
    }

    /// Asks for a [`Notice`](rolecall_kernel::Notice) whenever another agent joins or leaves a role.
    pub fn watch_role(&mut self, role: impl Into<AnyRole>) {
        self.organise(Change::Watch(role.into(), Ticket::of(self.id())));
    }

    /// Joins roles. A group that does not exist is created, without rules.
    pub fn join(&mut self, roles: impl Roles<M>) {
        for requested in RoleRequests::of(roles).0 {
            self.organise(Change::Join(requested));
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
