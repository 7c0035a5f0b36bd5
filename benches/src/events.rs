//! Entities that reschedule themselves after exponential waits, at rate 1.

use rolecall::prelude::*;
use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    time::{Duration, Instant},
};

/// How many there are.
pub const ENTITIES: u32 = 10_000;
/// The end of the run.
pub const UNTIL: u32 = 30;

/// Checks a run's number of events, which has a Poisson distribution, and returns its time.
///
/// # Panics
/// If the number is off by more than five standard deviations.
pub fn checked(elapsed: Duration, events: u64) -> Duration {
    let expected = f64::from(ENTITIES * UNTIL);
    assert!((events as f64 - expected).abs() < 5.0 * expected.sqrt(), "{events} events");
    elapsed
}

struct Entity;

impl Agent for Entity {
    type Mail = ();

    fn start(&mut self, cx: &mut Context) -> Result {
        self.step(cx)
    }

    fn step(&mut self, cx: &mut Context) -> Result {
        let wait = cx.rng().exponential(1.0);
        cx.wake_in(wait);
        Ok(())
    }
}

/// Held agents under the policy `events`.
pub fn rolecall(seed: u64) -> Duration {
    const ENTITY: Role = Role::new("bench/entity");
    crate::population::with_scheduler(seed, async |scheduler| {
        let began = Instant::now();
        scheduler.add(Activator::new(ENTITY, Policy::events()))?;
        (0..ENTITIES).try_for_each(|_| scheduler.launch(ENTITY, Entity).map(drop))?;
        scheduler.run_until(UNTIL)?;
        Ok(checked(began.elapsed(), scheduler.view().turns()))
    })
}

/// A heap of words, each a time in billionths above an entity's number. The first is replaced in place.
pub fn heap(seed: u64) -> Duration {
    const BITS: u32 = ENTITIES.ilog2() + 1;
    let (began, mut rng, mut events) = (Instant::now(), Rng::new(seed), 0);
    let mut wait = || ((rng.exponential(1.0) * 1e9) as u64) << BITS;
    let mut heap =
        BinaryHeap::from_iter((0..ENTITIES.into()).map(|entity: u64| Reverse(wait() | entity)));
    while let Some(mut first) =
        heap.peek_mut().filter(|it| it.0 >> BITS <= u64::from(UNTIL) * 1_000_000_000)
    {
        first.0 += wait();
        events += 1;
    }
    checked(began.elapsed(), events)
}
