//! A stage's hold on its world, which it shares with agents on tasks.

use crate::{
    any_world::{AnyWorld, NewInfluences, WorldLock},
    context::LazyWorld,
};
use parking_lot::Mutex;
use rolecall_kernel::Time;
use std::{
    any::Any,
    cell::OnceCell,
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard};

/// A handler that takes longer than this is not waited for.
pub(super) const SLOW: Duration = Duration::from_millis(1);
/// How many times as long as that a slow handler waits for the world.
const MAX_WAITS: u32 = 30_000;

type Reservation = Mutex<Option<OwnedRwLockReadGuard<dyn AnyWorld>>>;

pub(super) struct HeldWorld {
    pub lock: WorldLock,
    /// `None` while the world is lent out.
    pub guard: Option<OwnedRwLockWriteGuard<dyn AnyWorld>>,
    reservations: Vec<Weak<Reservation>>,
    pub new_influences: NewInfluences,
    now: Time,
}

impl HeldWorld {
    pub fn new(lock: WorldLock) -> Self {
        let guard = take_back(&lock, &[], Time::ZERO);
        let (new_influences, reservations) = (guard.new_influences(), Vec::new());
        Self { guard: Some(guard), lock, reservations, new_influences, now: Time::ZERO }
    }

    #[inline]
    pub fn peek(&self) -> &dyn AnyWorld {
        &**self.guard.as_ref().expect("the world is back before anybody looks")
    }

    /// One that is lent out learns of the time when it is back, so that nobody waits for this.
    #[inline]
    pub fn advance(&mut self, now: Time) {
        self.now = now;
        self.guard.iter_mut().for_each(|world| world.advance(now));
    }

    /// Takes the world back if it is lent out.
    #[inline(always)]
    pub fn get(&mut self) -> &mut dyn AnyWorld {
        &mut **self.guard.get_or_insert_with(|| take_back(&self.lock, &self.reservations, self.now))
    }

    /// Lends it to one call of a handler.
    pub fn lend(&mut self, now: Time) -> Loan {
        (self.guard, self.now) = (None, now);
        let reservation = Arc::new(Mutex::new(self.lock.clone().try_read_owned().ok()));
        self.reservations.retain(|it| it.strong_count() > 0);
        self.reservations.push(Arc::downgrade(&reservation));
        Loan { now, lock: self.lock.clone(), reservation, guard: OnceCell::new() }
    }
}

/// A slow handler that has not looked at the world loses its reservation.
#[cold]
fn take_back(
    lock: &WorldLock,
    reservations: &[Weak<Reservation>],
    now: Time,
) -> OwnedRwLockWriteGuard<dyn AnyWorld> {
    let mut world = wait_for(lock, reservations);
    world.advance(now);
    world
}

fn wait_for(
    lock: &WorldLock,
    reservations: &[Weak<Reservation>],
) -> OwnedRwLockWriteGuard<dyn AnyWorld> {
    let began = Instant::now();
    while began.elapsed() < SLOW {
        match lock.clone().try_write_owned() {
            Ok(guard) => return guard,
            Err(_) => thread::yield_now(),
        }
    }
    reservations.iter().filter_map(Weak::upgrade).for_each(|it| *it.lock() = None);
    futures::executor::block_on(tokio::task::unconstrained(lock.clone().write_owned()))
}

/// The world is reserved from the handler's start, as one that waited for it could hold a lock of its
/// own which the commit needs.
pub(super) struct Loan {
    now: Time,
    lock: WorldLock,
    reservation: Arc<Reservation>,
    guard: OnceCell<OwnedRwLockReadGuard<dyn AnyWorld>>,
}

impl LazyWorld for Loan {
    fn now(&self) -> Time {
        self.now
    }

    fn world(&self) -> &dyn Any {
        let try_read = |_| self.lock.clone().try_read_owned().map_err(|_| thread::sleep(SLOW)).ok();
        let read = || {
            let reserved = self.reservation.lock().take();
            let guard = reserved.or_else(|| (0..MAX_WAITS).find_map(try_read));
            guard.expect(
                "it waits for the world without end, perhaps under a lock that a commit needs",
            )
        };
        self.guard.get_or_init(read).get().0
    }
}
