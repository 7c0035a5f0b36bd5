//! Agents made of a closure, and a world that keeps a log.

use rolecall::prelude::*;
use serde::{Deserialize, Serialize};

pub const A: Role = Role::new("toy/a");
pub const B: Role = Role::new("toy/b");
pub const C: Role = Role::new("toy/c");

/// Keeps each influence with its time.
#[derive(Default, Serialize, Deserialize)]
pub struct Log(pub Vec<(Time, u64)>);

impl World for Log {
    type Influence = u64;
    type Outcome = ();

    fn react(&mut self, _: AgentId, entry: u64, rx: &mut Reaction<Self>) {
        self.0.push((rx.now(), entry));
    }

    fn evolve(&mut self, rx: &mut Reaction<Self>) {
        self.0.push((rx.now(), 0));
    }
}

pub struct Toy<F>(F);

/// An agent whose step is `step`.
pub fn toy<W: World, F: FnMut(&mut Context<(), W>) + Send + 'static>(step: F) -> Toy<F> {
    Toy(step)
}

impl<W: World, F: FnMut(&mut Context<(), W>) + Send + 'static> Agent<W> for Toy<F> {
    type Mail = ();

    fn step(&mut self, cx: &mut Context<(), W>) -> Result {
        (self.0)(cx);
        Ok(())
    }

    fn receive(&mut self, (): (), _: &mut Context<(), W>) -> Result {
        Ok(())
    }
}

/// An agent that logs its name in each turn.
pub fn named(name: u64) -> impl Agent<Log, Mail = ()> {
    toy(move |cx: &mut Context<(), Log>| cx.influence(name))
}

pub fn scheduler<W: World>(
    world: W,
    entries: impl IntoIterator<Item = impl Into<Entry<W>>>,
) -> Scheduler<W> {
    let mut scheduler = Scheduler::new(&Kernel::new(), world, 1).unwrap();
    entries.into_iter().for_each(|entry| _ = scheduler.add(entry).unwrap());
    scheduler
}

/// A log, and one activator on `A`.
pub fn under(policy: Policy) -> Scheduler<Log> {
    scheduler(Log::default(), [Activator::new(A, policy)])
}

pub fn launch_named(
    scheduler: &mut Scheduler<Log>,
    role: Role,
    names: impl IntoIterator<Item = u64>,
) {
    names.into_iter().for_each(|name| _ = scheduler.launch(role, named(name)).unwrap());
}

/// Runs up to a time, and takes what was logged.
pub fn timed(scheduler: &mut Scheduler<Log>, until: impl rolecall::IntoTime) -> Vec<(f64, u64)> {
    scheduler.run_until(until).unwrap();
    scheduler.world_mut().0.drain(..).map(|(time, entry)| (time.as_f64(), entry)).collect()
}

pub fn logged(scheduler: &mut Scheduler<Log>, until: impl rolecall::IntoTime) -> Vec<u64> {
    timed(scheduler, until).into_iter().map(|(_, entry)| entry).collect()
}
