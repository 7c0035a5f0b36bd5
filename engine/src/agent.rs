//! The trait that users implement.

use crate::{Context, World};
use rolecall_kernel::{Notice, Refusal, Result, Ticket, custody::Payload};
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

    /// Set for the rows of a table.
    #[doc(hidden)]
    const TABLE: Option<crate::TableKind> = None;

    /// Whether it is an async agent, whose state is a future.
    #[doc(hidden)]
    const IS_PROCESS: bool = false;

    /// Takes what it has awaited under a ticket.
    #[doc(hidden)]
    fn answer(
        &mut self,
        ticket: Ticket,
        answer: Payload,
        cx: &mut Context<Self::Mail, W>,
    ) -> Result {
        Ok(())
    }

    /// What a process waits for, in words.
    #[doc(hidden)]
    fn waits_for(&self) -> Vec<String> {
        Vec::new()
    }

    /// What is known of a guest's code.
    #[doc(hidden)]
    fn guest_code(&self) -> Option<GuestCode> {
        None
    }

    /// Reads the state that guests keep elsewhere, ahead of their turns.
    #[doc(hidden)]
    fn prefetch<'a>(guests: impl Iterator<Item = &'a Self>) {}

    /// Whether the world is asked to [place](World::place) it. One without a place can still perceive.
    fn takes_place(&self) -> bool {
        true
    }

    /// What others see of it in a space, from its birth. `Act::Show` changes that later.
    fn mark(&self) -> impl Mark {}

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

/// Any value. An agent's [`mark`](Agent::mark) must have the type that its space shows.
pub trait Mark: Any {}

impl<T: Any> Mark for T {}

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
    /// Whether it is one function that waits, and so is best stepped by events.
    pub is_process: bool,
}
