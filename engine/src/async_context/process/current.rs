//! The process that this thread is polling.

use super::waits::{Awaited, Waits};
use crate::{Context, World, errand::Errand, outbox::Request};
use rolecall_kernel::{
    AgentId, Kernel, Rng, Ticket, Time,
    custody::{Draft, Origin, Payload, Purpose, RngState, Target, Waiting},
};
use std::{any::Any, cell::RefCell, mem::swap};

/// What it can read. That borrows from its handler, and so is lent for a scope.
pub(crate) trait Surroundings {
    fn kernel(&self) -> &Kernel;
    fn params(&self) -> &dyn Any;
    fn world(&self) -> &dyn Any;
}

impl<M: Send + 'static, W: World> Surroundings for Context<'_, M, W> {
    fn kernel(&self) -> &Kernel {
        self.site.kernel
    }

    fn params(&self) -> &dyn Any {
        self.site.params
    }

    fn world(&self) -> &dyn Any {
        Context::<M, W>::world(self)
    }
}

/// What it can change.
pub(crate) struct Current {
    pub origin: Origin,
    pub now: Time,
    pub rng_state: RngState,
    pub waits: Waits,
    pub influences: Vec<Payload>,
    requests: Vec<(Origin, Request)>,
}

scoped_tls_hkt::scoped_thread_local!(static SURROUNDINGS: for<'a> &'a (dyn Surroundings + 'a));

thread_local! {
    static CURRENT: RefCell<Option<Box<Current>>> = const { RefCell::new(None) };
}

const OUTSIDE: &str = "the context of a held async agent is used outside its own future";

/// `poll` must not panic.
pub(super) fn lend<T, M: Send + 'static, W: World>(
    waits: &mut Waits,
    cx: &mut Context<M, W>,
    poll: impl FnOnce() -> T,
) -> T {
    let (origin, before) = (waits.origin(cx.site.origin), cx.out.requests.len());
    let (waits_lent, requests) = (std::mem::take(waits), std::mem::take(&mut cx.out.requests));
    let (now, rng_state, influences) = (cx.now(), *cx.rng_state, Vec::new());
    let current = Current { origin, now, rng_state, waits: waits_lent, influences, requests };
    let outer = CURRENT.replace(Some(Box::new(current)));
    let polled = SURROUNDINGS.set(&*cx, poll);
    let mut current = CURRENT.replace(outer).expect("it was put there above");
    if current.waits.is_blocked() {
        current.requests[before..].iter_mut().for_each(|(_, request)| mark_blocked(request));
    }
    swap(waits, &mut current.waits);
    (*cx.rng_state, cx.out.requests) = (current.rng_state, current.requests);
    current.influences.into_iter().filter_map(Payload::open).for_each(|it| cx.influence(it));
    polled
}

fn mark_blocked(request: &mut Request) {
    if let Request::Errand(_, errand) = request
        && let Errand::Mail(Draft { purpose: Purpose::Await(ticket), .. }) = &mut **errand
    {
        *ticket = ticket.with(Waiting::Blocked);
    }
}

/// `change` must run no code of a user's, which a value's `drop` is too.
#[inline]
pub(crate) fn with<T>(change: impl FnOnce(&mut Current) -> T) -> T {
    try_with(change).expect(OUTSIDE)
}

/// A future may be dropped outside any poll, with a run that is given up.
#[inline]
pub(crate) fn try_with<T>(change: impl FnOnce(&mut Current) -> T) -> Option<T> {
    CURRENT.with_borrow_mut(|current| current.as_deref_mut().map(change))
}

pub(crate) fn look<T>(look: impl FnOnce(&dyn Surroundings) -> T) -> T {
    assert!(SURROUNDINGS.is_set(), "{OUTSIDE}");
    SURROUNDINGS.with(|surroundings| look(surroundings))
}

impl Current {
    pub fn id(&self) -> AgentId {
        self.origin.by
    }

    pub fn stream(&mut self, name: &str) -> Rng {
        self.waits.streams.next(&self.rng_state, name)
    }

    pub fn request(&mut self, request: Request) {
        self.requests.push((self.origin, request));
    }

    pub fn ticket(&self, number: u32, waiting: Waiting) -> Ticket {
        Ticket::new(self.id(), u64::from(number) << 32).with(waiting)
    }

    pub fn draft(&mut self, target: Target, payload: Payload) -> Draft {
        let draw = if let Target::Any(_) = target { self.rng_state.next_turn().bits() } else { 0 };
        Draft { draw, ..Draft::new(self.origin, target, payload) }
    }

    pub fn start(&mut self, errand: Errand) {
        self.request(Request::Errand(None, Box::new(errand)));
    }

    /// Returns the number of the wait for its result, unless the process is ending and would get none.
    pub fn start_awaited(&mut self, errand: Errand) -> Option<u32> {
        let number = (!self.waits.is_stopped()).then(|| self.waits.add(Awaited::Errand, None));
        self.request(Request::Errand(number.map(|it| u64::from(it) << 32), Box::new(errand)));
        number
    }
}
