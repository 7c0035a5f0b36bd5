//! The trait that users implement, and its type-erased form.

use crate::{
    AgentId, Context, Exit, Refusal, Result, RoleId, World,
    context::Scene,
    error::shield,
    mail::{MailKind, Payload},
    outbox::Outbox,
    rng::Dice,
    stage::{AnyPool, Pool},
};
use std::any::{Any, TypeId};

/// An agent whose handlers can be stepped. It lives in a world of type `W`.
///
/// The same code runs free, as a task, and held by a scheduler under any policy. A handler's
/// requests take effect at the commit that follows it. Its error or panic ends the agent, and by
/// default a stepped run.
#[allow(unused_variables)]
#[diagnostic::on_unimplemented(message = "`{Self}` is not an agent of the world `{W}`")]
pub trait Agent<W: World = ()>: Send + 'static {
    /// What it receives. It can play a `Role<T>` when this type is `From<T>`.
    type Mail: Send + 'static;

    /// Runs once, when the agent has its roles and its place. An error fails the launch.
    fn start(&mut self, cx: &mut Context<Self::Mail, W>) -> Result {
        Ok(())
    }

    /// Takes one turn. An agent without this handler sleeps until mail comes.
    fn step(&mut self, cx: &mut Context<Self::Mail, W>) -> Result {
        cx.sleep();
        Ok(())
    }

    /// Learns what came of one of its influences.
    fn outcome(&mut self, outcome: W::Outcome, cx: &mut Context<Self::Mail, W>) -> Result {
        Ok(())
    }

    /// Handles one message.
    fn receive(&mut self, mail: Self::Mail, cx: &mut Context<Self::Mail, W>) -> Result {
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
    fn end(&mut self, cx: &mut Context<Self::Mail, W>) -> Result {
        Ok(())
    }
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

/// Calls a handler. If it fails, whatever it asked for is dropped. The caller signs its influences.
#[inline(always)]
pub(crate) fn invoke<A: Agent<W>, W: World>(
    agent: &mut A,
    dice: &mut Dice,
    call: Call<W>,
    scene: &Scene<W>,
    out: &mut Outbox<W>,
) -> Result {
    let mark = out.mark();
    let result = shield(|| {
        let cx = &mut Context::new(*scene, dice, out);
        match call {
            Call::Start => agent.start(cx),
            Call::Step => agent.step(cx),
            Call::Outcome(outcome) => agent.outcome(outcome, cx),
            Call::Receive(mail) => agent.receive(mail.open().expect("the type was checked"), cx),
            Call::Notice(notice) => agent.notice(*notice, cx),
            Call::Refused(refusal) => agent.refused(*refusal, cx),
            Call::End => agent.end(cx),
        }
    });
    if result.is_err() {
        out.rewind(mark);
    }
    result
}

/// An agent of any type, outside a pool.
pub(crate) trait Body<W: World>: Any + Send {
    fn call(
        &mut self,
        dice: &mut Dice,
        call: Call<W>,
        scene: &Scene<W>,
        out: &mut Outbox<W>,
    ) -> Result;
    fn kind(&self) -> TypeId;
    fn type_name(&self) -> &'static str;
    fn mail(&self) -> &'static MailKind;
    fn new_pool(&self) -> Box<dyn AnyPool<W>>;
}

impl<A: Agent<W>, W: World> Body<W> for A {
    fn call(
        &mut self,
        dice: &mut Dice,
        call: Call<W>,
        scene: &Scene<W>,
        out: &mut Outbox<W>,
    ) -> Result {
        invoke(self, dice, call, scene, out).map(|()| out.sign(scene.origin))
    }

    fn kind(&self) -> TypeId {
        TypeId::of::<A>()
    }

    fn type_name(&self) -> &'static str {
        std::any::type_name::<A>()
    }

    fn mail(&self) -> &'static MailKind {
        MailKind::of::<A::Mail, A::Mail>()
    }

    fn new_pool(&self) -> Box<dyn AnyPool<W>> {
        Box::new(Pool::<A>::default())
    }
}
