//! One model for each entity. One thread is NeXosim's fastest when no two events coincide.

use nexosim::{
    model::{Context, Model, schedulable},
    ports::{EventSinkReader, Output, SinkState, event_queue},
    simulation::{Mailbox, SimInit},
    time::MonotonicTime,
};
use rolecall::Rng;
use rolecall_benches::events::{ENTITIES, UNTIL, checked};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

#[derive(Serialize, Deserialize)]
struct Entity {
    rng: Rng,
    events: u64,
    /// Gets the count once the next event lies beyond the end.
    report: Output<u64>,
}

#[Model]
impl Entity {
    #[nexosim(init)]
    async fn init(&mut self, cx: &Context<Self>) {
        self.reschedule(cx).await;
    }

    #[nexosim(schedulable)]
    async fn fire(&mut self, (): (), cx: &Context<Self>) {
        self.events += 1;
        self.reschedule(cx).await;
    }

    async fn reschedule(&mut self, cx: &Context<Self>) {
        let next = cx.time() + Duration::from_nanos(1 + (self.rng.exponential(1.0) * 1e9) as u64);
        cx.schedule_event(next, schedulable!(Self::fire), ()).expect("it is in the future");
        if next.as_secs() >= UNTIL.into() {
            self.report.send(self.events).await;
        }
    }
}

pub fn run(seed: u64) -> Duration {
    let (began, mut bench) = (Instant::now(), SimInit::with_num_threads(1));
    let (sink, mut counts) = event_queue(SinkState::Enabled);
    for number in 0..ENTITIES {
        let rng = Rng::new(seed).numbered(number.into());
        let mut entity = Entity { rng, events: 0, report: Output::default() };
        entity.report.connect_sink(sink.clone());
        bench = bench.add_model(entity, Mailbox::with_capacity(1), &number.to_string());
    }
    let mut simulation = bench.init(MonotonicTime::EPOCH).expect("it starts");
    simulation.step_until(Duration::from_secs(UNTIL.into())).expect("it runs");
    checked(began.elapsed(), std::iter::from_fn(|| counts.try_read()).sum())
}
