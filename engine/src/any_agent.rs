//! An agent whose type and world are not known, and the one way in which a handler is called.

use crate::{
    Agent, Context, Newcomer, World,
    any_world::{AnyWorld, Influences, WorldState},
    context::{CallSite, Occasion},
    objects::Objects,
    outbox::{Inline, Outbox},
    population::Population,
    reading::Reading,
};
use rolecall_kernel::{
    AgentId, Notice, Refusal, Result, Ticket,
    custody::{MailKind, Payload, RngState, RoleRequest},
    shield,
};
use std::{
    any::{Any, TypeId, type_name},
    marker::PhantomData,
};

/// One call of a handler.
pub(crate) enum Call {
    Start,
    Step,
    /// With the outcome's number among those of the latest reaction.
    Outcome(usize),
    /// Holds the agent's own mail type.
    Receive(Payload),
    /// Its ticket is in the occasion.
    Answer(Payload),
    Notice(Box<Notice>),
    Refused(Box<Refusal>),
    End,
}

/// Where a handler's influences and requests go.
pub(crate) type Output<'a, W> = (&'a mut Influences<W>, &'a mut Outbox);

/// Calls a handler, and returns its last influence. If it fails, what it asked for after `mark` is dropped.
#[inline(always)]
pub(crate) fn attempt<M: Send + 'static, W: World>(
    rng_state: &mut RngState,
    (world, site): (Option<&W>, &CallSite),
    (influences, out): Output<W>,
    (mark, inline): ([usize; 2], Option<&mut Inline>),
    handler: impl FnOnce(&mut Context<M, W>) -> Result,
) -> Result<Option<W::Influence>> {
    let mut cx = Context::new(world, site, rng_state, (influences, out), inline);
    let Err(error) = shield(|| handler(&mut cx)) else { return Ok(cx.influence) };
    influences.emitted.truncate(out.origins.len());
    out.rewind(mark);
    Err(error)
}

/// Calls a handler, and leaves all that it asked for to the next commit.
#[inline(always)]
pub(crate) fn invoke<M: Send + 'static, W: World>(
    rng_state: &mut RngState,
    view: (Option<&W>, &CallSite),
    (influences, out): Output<W>,
    handler: impl FnOnce(&mut Context<M, W>) -> Result,
) -> Result {
    let mark = out.mark();
    let last = attempt(rng_state, view, (influences, out), (mark, None), handler)?;
    influences.sign(last, &view.1.origin, out);
    Ok(())
}

/// A newcomer that has its identity and its roles.
#[derive(Clone, Copy)]
pub(crate) struct Birth<'a> {
    pub id: AgentId,
    pub parent: Option<AgentId>,
    pub roles: &'a [RoleRequest],
}

/// What is known of a type of agent before there is any.
pub(crate) struct AgentType {
    pub id: TypeId,
    pub name: fn() -> &'static str,
    pub mail: fn() -> &'static MailKind,
    pub is_guest: bool,
    pub is_process: bool,
    pub population: fn() -> Box<dyn Population>,
}

impl AgentType {
    #[inline]
    pub fn of<A: Agent<W>, W: World>() -> &'static Self {
        &const {
            Self {
                id: TypeId::of::<A>(),
                name: type_name::<A>,
                mail: MailKind::of::<A::Mail, A::Mail>,
                is_guest: A::IS_GUEST,
                is_process: A::IS_PROCESS,
                population: match A::TABLE {
                    Some(table) => table.0,
                    None => || Box::new(Objects::<A, W>::default()),
                },
            }
        }
    }
}

/// An agent outside its population.
pub(crate) trait AnyAgent: Send {
    fn agent_type(&self) -> &'static AgentType;
    fn place(&self, birth: Birth, rng_state: &mut RngState, world: &mut dyn AnyWorld) -> Result;
    /// Without a world, the handler asks the site for one when it first looks.
    fn call(
        &mut self,
        rng_state: &mut RngState,
        call: Call,
        view: (Option<&dyn Any>, &CallSite),
        output: (&mut dyn Any, &mut Outbox),
    ) -> Result;
    /// Handles the mail at the front of a free agent's hand, for as long as that is plain.
    fn read(
        &mut self,
        rng_state: &mut RngState,
        world: &mut dyn AnyWorld,
        reading: &mut Reading,
    ) -> Result;
    /// Gives `take` an `Option` of the agent's own type.
    fn unbox(self: Box<Self>, take: &mut dyn FnMut(&mut dyn Any));
}

/// An agent, with the type of its world.
pub(crate) struct Object<A, W>(pub A, PhantomData<fn(W)>);

impl<A: Agent<W>, W: World> Object<A, W> {
    #[inline(always)]
    pub fn new(agent: A) -> Self {
        Self(agent, PhantomData)
    }

    /// Asking for a mark counts as a call of a handler, and so uses up a random stream.
    #[inline(always)]
    pub fn place_by(
        &self,
        place: impl FnOnce(&mut Newcomer) -> Result,
        birth: Birth,
        rng_state: &mut RngState,
    ) -> Result {
        let rng = rng_state.next_turn();
        shield(
            #[inline(always)]
            || {
                if !self.0.takes_place() {
                    return Ok(());
                }
                let mark = self.0.mark();
                if (&mark as &dyn Any).is::<()>() {
                    return place(&mut Newcomer { birth, rng, mark: None });
                }
                rng_state.next_turn();
                let (name, mut mark) = (std::any::type_name_of_val(&mark), Some(mark));
                place(&mut Newcomer { birth, rng, mark: Some((&mut mark, name)) })?;
                anyhow::ensure!(
                    mark.is_none(),
                    "it has a mark, and the world's `place` takes none"
                );
                Ok(())
            },
        )
    }

    #[inline(never)]
    pub fn handle(
        &mut self,
        rng_state: &mut RngState,
        call: Call,
        view: (Option<&W>, &CallSite),
        (influences, out): Output<W>,
    ) -> Result {
        let agent = &mut self.0;
        if let Call::Outcome(number) = call {
            let Some(outcome) = influences.outcomes[number].take() else { return Ok(()) };
            return invoke(rng_state, view, (influences, out), |cx| agent.outcome(outcome, cx));
        }
        invoke(rng_state, view, (influences, out), |cx| match call {
            Call::Start => agent.start(cx),
            Call::Step => agent.step(cx),
            Call::Receive(mail) => agent.receive(mail.open().expect("the type was checked"), cx),
            Call::Answer(answer) => match view.1.occasion {
                Occasion::Answer(number) => agent.answer(Ticket::new(cx.id(), number), answer, cx),
                _ => unreachable!("an answer comes with its ticket"),
            },
            Call::Notice(notice) => agent.notice(*notice, cx),
            Call::Refused(refusal) => agent.refused(*refusal, cx),
            Call::End | Call::Outcome(_) => agent.end(cx),
        })
    }
}

impl<A: Agent<W>, W: World> AnyAgent for Object<A, W> {
    fn agent_type(&self) -> &'static AgentType {
        AgentType::of::<A, W>()
    }

    fn place(&self, birth: Birth, rng_state: &mut RngState, world: &mut dyn AnyWorld) -> Result {
        let world = &mut WorldState::<W>::of(world).world;
        self.place_by(|newcomer| world.place(newcomer), birth, rng_state)
    }

    fn call(
        &mut self,
        rng_state: &mut RngState,
        call: Call,
        (world, site): (Option<&dyn Any>, &CallSite),
        (influences, out): (&mut dyn Any, &mut Outbox),
    ) -> Result {
        let world = world.and_then(|world| world.downcast_ref());
        let influences = influences.downcast_mut().expect("it lives in this world");
        self.handle(rng_state, call, (world, site), (influences, out))
    }

    fn read(
        &mut self,
        rng_state: &mut RngState,
        world: &mut dyn AnyWorld,
        reading: &mut Reading,
    ) -> Result {
        reading.read(&mut self.0, rng_state, WorldState::of(world))
    }

    fn unbox(self: Box<Self>, take: &mut dyn FnMut(&mut dyn Any)) {
        take(&mut Some(self.0));
    }
}
