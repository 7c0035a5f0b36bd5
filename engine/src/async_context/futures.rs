//! Waiting for time, and races.

use super::AsyncContext;
use super::process::{
    current,
    waits::{Awaited, Pending},
};
use crate::World;
use futures::future::{Either, select};
use rolecall_kernel::{Envelope, IntoTime, Time};
use std::{
    pin::{Pin, pin},
    task::{Context, Poll},
};

/// The future of [`AsyncContext::sleep`].
#[must_use = "it does nothing unless it is awaited"]
pub struct Sleep(Clock);

enum Clock {
    Over,
    Task(Pin<Box<tokio::time::Sleep>>),
    Held(Pending),
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<()> {
        std::task::ready!(match &mut self.0 {
            Clock::Over => Poll::Ready(()),
            Clock::Task(sleep) => sleep.as_mut().poll(cx),
            Clock::Held(wait) => Pin::new(wait).poll(cx).map(drop),
        });
        self.0 = Clock::Over;
        Poll::Ready(())
    }
}

/// A message that has cut a sleep short.
#[derive(Debug)]
#[non_exhaustive]
pub struct Interrupt<M> {
    /// The message.
    pub cause: M,
    /// Its envelope.
    pub envelope: Envelope,
    /// How long the sleep still had to last.
    pub left: Time,
}

#[track_caller]
pub(super) fn time(time: impl IntoTime) -> Time {
    match time.into_time() {
        Ok(time) => time,
        Err(error) => panic!("{error}"),
    }
}

impl<M: Send + 'static, W: World> AsyncContext<M, W> {
    fn wait_until(&self, time: Time) -> Sleep {
        Sleep(match self.task() {
            Some(_) => Clock::Task(Box::pin(tokio::time::sleep_until(
                self.core.began + time.as_duration(),
            ))),
            None => Clock::Held(Pending(Some(current::with(|it| {
                it.waits.add(Awaited::Time, Some(time))
            })))),
        })
    }

    /// Waits for a delay, which begins now. Under a periodic policy it waits on until the agent's next turn.
    ///
    /// # Panics
    /// If the delay is negative or not a number, as do the other methods that take a time.
    #[track_caller]
    pub fn sleep(&self, delay: impl IntoTime) -> Sleep {
        self.wait_until(self.now() + time(delay))
    }

    /// Waits for a time, unless that has come.
    #[track_caller]
    pub fn sleep_until(&self, until: impl IntoTime) -> Sleep {
        let until = time(until);
        if until <= self.now() { Sleep(Clock::Over) } else { self.wait_until(until) }
    }

    /// Sleeps, unless a message comes first.
    pub async fn sleep_or_recv(&self, delay: impl IntoTime) -> Option<Interrupt<M>> {
        let (delay, began) = (time(delay), self.now());
        let (cause, envelope) = self.timeout(delay, self.recv()).await??;
        Some(Interrupt { cause, envelope, left: began + delay - self.now() })
    }

    /// Awaits a future for a time at most, and then drops it.
    pub async fn timeout<F: IntoFuture>(
        &self,
        delay: impl IntoTime,
        future: F,
    ) -> Option<F::Output> {
        match self.race(future, self.sleep(delay)).await {
            Either::Left(output) => Some(output),
            Either::Right(()) => None,
        }
    }

    /// Awaits whichever of two futures is over first, and drops the other, which cancels it.
    pub async fn race<A: IntoFuture, B: IntoFuture>(
        &self,
        one: A,
        other: B,
    ) -> Either<A::Output, B::Output> {
        match select(pin!(one.into_future()), pin!(other.into_future())).await {
            Either::Left((output, _)) => Either::Left(output),
            Either::Right((output, _)) => Either::Right(output),
        }
    }
}
