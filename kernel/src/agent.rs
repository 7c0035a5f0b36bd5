//! The trait that users implement, and its type-erased form.

use crate::{
    AgentId, Context, Exit, LifeError, Refusal, Result, RoleId, Stage, World,
    context::Scene,
    error::shield,
    free::Reading,
    mail::{MailKind, Payload},
    outbox::{Outbox, Shortcut},
    rng::Dice,
    role::Cast,
};
use std::any::{Any, TypeId};

/// An agent whose handlers can be stepped. It lives in a world of type `W`.
///
/// The same code runs free, as a task, and held by a scheduler under any policy. A handler's
/// requests take effect at the commit that follows it. Its error or panic ends the agent, and by
/// default a stepped run.
#[allow(unused_variables)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent of the world `{W}`",
    note = "write `impl Agent<{W}> for {Self}`",
    note = "`Kernel::launch` takes agents without a world; for others use `launch_in` or a `Scheduler`"
)]
pub trait Agent<W: World = ()>: Send + 'static {
    /// What it receives. It can play a `Role<T>` when this type is `From<T>`.
    type Mail: Send + 'static;

    /// Whether the type runs code from outside the program. Guests may share an engine, so they never
    /// take turns on threads.
    #[doc(hidden)]
    const IS_GUEST: bool = false;

    /// What is known of a guest's code.
    #[doc(hidden)]
    fn guest_code(&self) -> Option<GuestCode> {
        None
    }

    /// Runs once, when the agent has its roles and its place, and at a model's set-up all others have
    /// theirs. An error fails the launch.
    fn start(&mut self, cx: &mut Context<Self::Mail, W>) -> Result {
        Ok(())
    }

    /// Takes one turn. An agent without this handler sleeps until mail comes.
    fn step(&mut self, cx: &mut Context<Self::Mail, W>) -> Result {
        cx.sleep_as(TypeId::of::<Self>());
        Ok(())
    }

    /// Learns what came of one of its influences.
    fn outcome(&mut self, outcome: W::Outcome, cx: &mut Context<Self::Mail, W>) -> Result {
        Ok(())
    }

    /// Handles one message. Mail to an agent without this handler becomes a dead letter.
    fn receive(&mut self, mail: Self::Mail, cx: &mut Context<Self::Mail, W>) -> Result {
        cx.leave_unread(mail);
        Ok(())
    }

    /// Hears of an agent or a role that it watches.
    fn notice(&mut self, notice: Notice, cx: &mut Context<Self::Mail, W>) -> Result {
        Ok(())
    }

    /// Hears that one of its requests was refused. By default that is the agent's error.
    fn refused(&mut self, refusal: Refusal, cx: &mut Context<Self::Mail, W>) -> Result {
        Err(refusal.into())
    }

    /// Runs once when the agent ends in any way, while it still has its roles and its place.
    /// At the end of a model's run it comes before the last sample: see [`Context::is_run_over`].
    fn end(&mut self, cx: &mut Context<Self::Mail, W>) -> Result {
        Ok(())
    }
}

/// What a stage must know of the code that a guest runs.
#[derive(Clone, Copy, Debug)]
pub struct GuestCode {
    /// The same for agents that run the same code.
    pub number: u64,
    /// Whether it came into a running program. Its failure then removes the agent and spares the run.
    pub is_injected: bool,
    /// Whether it needs turns.
    pub has_step: bool,
    /// Whether it can take mail.
    pub has_receive: bool,
}

/// What a watcher is told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A watched agent ended.
    Ended(AgentId, Exit),
    /// An agent joined a watched role.
    Joined(AgentId, RoleId),
    /// An agent left a watched role, or ended.
    Left(AgentId, RoleId),
}

/// One call of a handler.
pub(crate) enum Call<W: World> {
    Start,
    Step,
    Outcome(W::Outcome),
    /// Holds the agent's own mail type.
    Receive(Payload),
    Notice(Box<Notice>),
    Refused(Box<Refusal>),
    End,
}

/// Calls a handler, and returns its last influence. If it fails, whatever it asked for is dropped.
#[inline(always)]
pub(crate) fn attempt<M: Send + 'static, W: World>(
    dice: &mut Dice,
    (world, scene): (&W, &Scene),
    out: &mut Outbox<W>,
    shortcut: Option<&mut Shortcut>,
    handler: impl FnOnce(&mut Context<M, W>) -> Result,
) -> Result<Option<W::Influence>> {
    let mark = out.mark();
    let mut cx = Context::new(world, scene, dice, out, shortcut);
    let (result, influence) = (shield(|| handler(&mut cx)), cx.influence);
    if result.is_err() {
        out.rewind(mark);
    }
    result.map(|()| influence)
}

/// Calls a handler, and leaves all that it asked for in the outbox.
#[inline(always)]
pub(crate) fn invoke<M: Send + 'static, W: World>(
    dice: &mut Dice,
    view: (&W, &Scene),
    out: &mut Outbox<W>,
    handler: impl FnOnce(&mut Context<M, W>) -> Result,
) -> Result {
    attempt(dice, view, out, None, handler).map(|last| out.sign(last, &view.1.origin))
}

/// An agent of any type, outside a pool.
pub(crate) trait Body<W: World>: Any + Send {
    fn call(
        &mut self,
        dice: &mut Dice,
        call: Call<W>,
        view: (&W, &Scene),
        out: &mut Outbox<W>,
    ) -> Result;
    /// Calls `step`, without the cost of a [`Call`].
    fn take_turn(&mut self, dice: &mut Dice, view: (&W, &Scene), out: &mut Outbox<W>) -> Result;
    /// Handles the mail at the front of a free agent's hand, for as long as that is plain.
    fn read(&mut self, dice: &mut Dice, reading: &mut Reading<W>) -> Result;
    fn mail(&self) -> &'static MailKind;
    /// Launches it on a stage. Without dice, it is one of those that set a run up.
    fn be_born(
        self: Box<Self>,
        stage: &mut Stage<W>,
        cast: &Cast,
        dice: Option<Dice>,
        parent: Option<AgentId>,
    ) -> Result<AgentId, Box<LifeError>>;
    fn move_in(self: Box<Self>, stage: &mut Stage<W>, id: AgentId, dice: Dice);
}

impl<A: Agent<W>, W: World> Body<W> for A {
    #[inline]
    fn call(
        &mut self,
        dice: &mut Dice,
        call: Call<W>,
        view: (&W, &Scene),
        out: &mut Outbox<W>,
    ) -> Result {
        invoke(dice, view, out, |cx| match call {
            Call::Start => self.start(cx),
            Call::Step => self.step(cx),
            Call::Outcome(outcome) => self.outcome(outcome, cx),
            Call::Receive(mail) => self.receive(mail.open().expect("the type was checked"), cx),
            Call::Notice(notice) => self.notice(*notice, cx),
            Call::Refused(refusal) => self.refused(*refusal, cx),
            Call::End => self.end(cx),
        })
    }

    fn take_turn(&mut self, dice: &mut Dice, view: (&W, &Scene), out: &mut Outbox<W>) -> Result {
        invoke(dice, view, out, |cx| self.step(cx))
    }

    fn read(&mut self, dice: &mut Dice, reading: &mut Reading<W>) -> Result {
        reading.read(self, dice)
    }

    fn mail(&self) -> &'static MailKind {
        MailKind::of::<A::Mail, A::Mail>()
    }

    fn be_born(
        self: Box<Self>,
        stage: &mut Stage<W>,
        cast: &Cast,
        dice: Option<Dice>,
        parent: Option<AgentId>,
    ) -> Result<AgentId, Box<LifeError>> {
        stage.give_birth(*self, cast, dice, parent, W::place)
    }

    fn move_in(self: Box<Self>, stage: &mut Stage<W>, id: AgentId, dice: Dice) {
        let kind = stage.kind_of::<A>();
        stage.house(kind, id, *self, dice);
    }
}
