//! Polling a process, and finding out whether it awaits something that the engine does not know.
//!
//! The engine's own waits need no waker, so whatever keeps one is either a combinator of such waits,
//! which gives them wakers of its own, or something from outside.

use super::current;
use anyhow::anyhow;
use futures::future::BoxFuture;
use rolecall_kernel::{Error, Result, Time, shield};
use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
};

/// The polls of one process in a row, with no pause for others.
const MAX_POLLS: u32 = 10_000_000;

#[derive(Default)]
pub(crate) struct Signal(AtomicBool);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Signal {
    fn take(&self) -> bool {
        self.0.load(Relaxed) && self.0.swap(false, Relaxed)
    }
}

thread_local! {
    /// A waker that nobody has kept, with its signal.
    static SPARE: Cell<Option<(Arc<Signal>, Waker)>> = const { Cell::new(None) };
    static OWN: Cell<*const ()> = const { Cell::new(std::ptr::null()) };
}

#[inline]
pub(super) fn is_own(waker: &Waker) -> bool {
    waker.data() == OWN.get()
}

#[cold]
fn outside() -> Error {
    anyhow!(
        "it awaits something outside the run, such as I/O, a channel, a timer of tokio's or the kernel's \
         `supervise` and `drain`; a held async agent can await only its context and resources"
    )
}

pub(super) fn poll(future: &mut BoxFuture<Result>) -> Poll<Result> {
    let outer = OWN.get();
    let polled = shield(|| poll_until_pending(future));
    OWN.set(outer);
    polled.unwrap_or_else(|error| {
        // Without a runtime, tokio's own futures panic.
        let needs_runtime = error.to_string().contains("context of a Tokio");
        Poll::Ready(Err(if needs_runtime { outside() } else { error }))
    })
}

fn poll_until_pending(future: &mut BoxFuture<Result>) -> Result<Poll<Result>> {
    let (now, was_woken): (Time, _) =
        current::with(|it| (it.now, it.waits.signal().is_some_and(Signal::take)));
    if was_woken {
        return Err(outside());
    }
    let (mut released, mut was_kept) = (current::with(|it| it.waits.release(now)), false);
    for _ in 0..MAX_POLLS {
        released.flatten().into_iter().for_each(Waker::wake);
        let (signal, waker) = SPARE.take().unwrap_or_else(|| {
            let signal = Arc::new(Signal::default());
            (signal.clone(), signal.into())
        });
        OWN.set(waker.data());
        let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
        let (is_woken, is_kept) = (signal.take(), Arc::strong_count(&signal) > 2);
        match is_kept {
            true => current::with(|it| it.waits.rare().signal = Some(signal)),
            false => SPARE.set(Some((signal, waker))),
        }
        if polled.is_ready() {
            return Ok(polled);
        }
        let (is_waiting, has_combinator);
        (released, is_waiting, has_combinator) = current::with(|it| {
            it.waits.signal().map(Signal::take);
            (it.waits.release(now), it.waits.is_waiting(), it.waits.has_combinator())
        });
        // A combinator that is done with its waits keeps no second waker, as nobody polls it.
        let is_suspect = is_kept && !has_combinator;
        if released.is_some() || is_woken {
            was_kept = false;
        } else if !is_waiting || (is_suspect && was_kept) {
            return Err(outside());
        } else if is_suspect {
            was_kept = true;
        } else {
            return Ok(Poll::Pending);
        }
    }
    Err(anyhow!("it goes on without end, and never waits for time to pass"))
}
