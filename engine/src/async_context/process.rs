//! An async agent whose future the engine polls.
//!
//! The future owns its context, so it cannot borrow a handler's. For the time of a poll, what it may
//! read and change is lent to the thread instead: see [`current`].

pub(crate) mod current;
pub(crate) mod waits;
mod waking;

use crate::{
    Agent, AsyncContext, Context, World, context::Occasion, errand::Errand, outbox::Request,
};
use anyhow::anyhow;
use futures::future::BoxFuture;
use rolecall_kernel::{
    Error, Kernel, Notice, Result, Ticket, Undelivered,
    custody::{Payload, discard},
};
use std::{marker::PhantomData, task::Poll};
use waits::{Awaited, Waits};

/// An async agent that can be held: launch it like any [`Agent`].
///
/// Held, its `sleep`, `recv`, `ask` and time-outs wait on the scheduler's clock, and it goes on in
/// its next turn after what it waits for has come. So one of its roles needs an activator, usually
/// under `events`. It cannot await anything else, such as I/O or a channel: that is its error.
pub struct Process<M = (), W: World = ()> {
    future: Option<BoxFuture<'static, Result>>,
    waits: Waits,
    takes_place: bool,
    types: PhantomData<fn(M, W)>,
}

impl<M: Send + 'static, W: World> Process<M, W> {
    /// An agent that begins in its first turn, and ends when its future does.
    pub fn new<F: Future<Output = Result> + Send + 'static>(
        agent: impl FnOnce(AsyncContext<M, W>) -> F + Send + 'static,
    ) -> Self {
        // Tokio's budget must not decide when a future that is ready says so.
        let future = tokio::task::unconstrained(async move { agent(AsyncContext::held()).await });
        let (future, waits) = (Some(Box::pin(future) as _), Waits::default());
        Self { future, waits, takes_place: true, types: PhantomData }
    }

    /// The same, for one that the world is not asked to place.
    #[must_use]
    pub fn without_place(self) -> Self {
        Self { takes_place: false, ..self }
    }

    /// Polls it for as long as it can go on, and asks for the turn in which it next can.
    fn resume(&mut self, cx: &mut Context<M, W>) -> Result {
        let Some(future) = &mut self.future else { return Ok(()) };
        match current::lend(&mut self.waits, cx, || waking::poll(future)) {
            Poll::Pending => match self.waits.next_time() {
                Some(time) => cx.wake_at(time.max(cx.now()), 0),
                None => cx.sleep(),
            },
            Poll::Ready(Ok(())) => {
                self.future = None;
                cx.stop();
            }
            Poll::Ready(Err(error)) => fail(cx, error),
        }
        Ok(())
    }

    /// Goes on within the commit, unless that has been done too often for one commit to bear.
    fn go_on(&mut self, cx: &mut Context<M, W>) -> Result {
        if self.waits.may_go_on() {
            self.resume(cx)
        } else {
            cx.wake_in(0);
            Ok(())
        }
    }
}

fn fail<M: Send + 'static, W: World>(cx: &mut Context<M, W>, error: Error) {
    cx.out.requests.push((cx.site.origin, Request::Errand(None, Box::new(Errand::Fail(error)))));
}

impl<M: Send + 'static, W: World> Agent<W> for Process<M, W> {
    type Mail = M;
    const IS_PROCESS: bool = true;

    fn takes_place(&self) -> bool {
        self.takes_place
    }

    fn waits_for(&self) -> Vec<String> {
        self.waits.describe()
    }

    fn start(&mut self, cx: &mut Context<M, W>) -> Result {
        cx.wake_in(0);
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<M, W>) -> Result {
        self.waits.begin_turn();
        self.resume(cx)
    }

    fn outcome(&mut self, outcome: W::Outcome, cx: &mut Context<M, W>) -> Result {
        match self.waits.take_outcome(Payload::new(outcome), cx.now()) {
            true => self.go_on(cx),
            false => Ok(()),
        }
    }

    fn receive(&mut self, mail: M, cx: &mut Context<M, W>) -> Result {
        let envelope = *cx.envelope().ok_or_else(|| anyhow!("mail comes in an envelope"))?;
        if self.waits.unread() >= Kernel::MAILBOX {
            cx.reject(envelope, mail, Undelivered::MailboxFull);
        } else if self.waits.take_mail(envelope, Payload::new(mail), cx.now()) {
            cx.wake_in(0);
        }
        Ok(())
    }

    fn answer(&mut self, ticket: Ticket, answer: Payload, cx: &mut Context<M, W>) -> Result {
        match self.waits.take_answer((ticket.number() >> 32) as u32, answer, cx.now()) {
            Some(Awaited::Errand) => self.go_on(cx),
            Some(_) => {
                cx.wake_in(0);
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn notice(&mut self, notice: Notice, cx: &mut Context<M, W>) -> Result {
        if let Notice::Ended(agent, exit) = notice
            && self.waits.take_exit(agent, &exit, cx.now())
        {
            cx.wake_in(0);
        }
        Ok(())
    }

    fn end(&mut self, cx: &mut Context<M, W>) -> Result {
        if let Some(mut future) = self.future.take() {
            // As on a task, a stop lets `recv` give `None`, and what is dropped can say farewell.
            let is_told = matches!(cx.site.occasion, Occasion::Stop) && self.waits.stop(cx.now());
            let ended = current::lend(&mut self.waits, cx, || {
                let polled = if is_told { waking::poll(&mut future) } else { Poll::Pending };
                discard(future).and(if let Poll::Ready(result) = polled { result } else { Ok(()) })
            });
            ended.unwrap_or_else(|error| fail(cx, error));
        }
        for (envelope, mail) in self.waits.drain_mail() {
            mail.open().into_iter().for_each(|it| cx.reject(envelope, it, Undelivered::Ended));
        }
        Ok(())
    }
}
