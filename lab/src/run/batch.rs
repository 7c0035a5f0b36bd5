//! The Scheduler of a run that goes straight to its end.

use super::active::ActiveRun;
use crate::{Report, Run};
use futures::executor::block_on;
use rolecall_engine::Stage;
use rolecall_kernel::{Envelope, Kernel, Result, Time, shield};
use rolecall_scheduler::{Control, Driven, Goal};
use std::time::Instant;
use tokio::{runtime::Handle, task::unconstrained};

/// Takes the metrics at one time. After an interruption the last time may come twice.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(Time, &[Option<f64>]) -> Result;

struct BatchRun<'a, 's> {
    active: &'a mut ActiveRun,
    control: Control,
    sink: Option<Sink<'s>>,
    next_sample: Time,
    goes_on: &'a dyn Fn(Time) -> bool,
    is_interrupted: bool,
    ran: Result,
}

impl Driven for BatchRun<'_, '_> {
    type Mail = Goal;

    fn parts(&mut self) -> (&mut Stage, &mut Control) {
        (self.active.simulation.stage_mut(), &mut self.control)
    }

    fn obey(&mut self, goal: Goal, _: Envelope) {
        self.control.goal = goal;
    }

    fn next_due(&mut self) -> Result<Option<Time>> {
        Ok(self.active.simulation.next_due()?)
    }

    /// No more mail can come, so only an interruption ends it early.
    fn run_while(&mut self, until: Time, _: &dyn Fn(Time) -> bool) -> Result {
        self.active.run_while(until, self.goes_on)?;
        self.is_interrupted = self.active.has_stopped() || !(self.goes_on)(self.active.now());
        Ok(())
    }

    /// The last sample comes after the agents' `end`.
    fn next_sample(&self) -> Option<Time> {
        Some(self.next_sample).filter(|due| self.sink.is_some() && *due < self.active.run.until)
    }

    fn sample(&mut self) -> Result {
        let (Some(sink), began, now) = (&mut self.sink, Instant::now(), self.active.now()) else {
            return Ok(());
        };
        sink(now, &self.active.simulation.metrics()?)?;
        self.active.aside += began.elapsed();
        self.next_sample = now.next_beat(self.active.run.every, Time::ZERO);
        Ok(())
    }

    fn report(&mut self, ran: Result) {
        (self.ran, self.control.is_stopped) = (ran, self.control.goal == Goal::Paused);
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted
    }
}

impl Run {
    pub(crate) fn simulate(
        &self,
        (kernel, runtime): (&Kernel, &Handle),
        begin: impl FnOnce() -> Result<ActiveRun>,
        sink: Option<Sink>,
        goes_on: &dyn Fn(Time) -> bool,
    ) -> (Report, Option<ActiveRun>) {
        let began = Instant::now();
        let mut active = match shield(begin) {
            Ok(active) => active,
            Err(error) => return (self.report(None, Err(error), began.elapsed()), None),
        };
        let ran = shield(|| {
            let cx = kernel.services().attach()?;
            block_on(unconstrained(kernel.send(cx.address(), Goal::Until(self.until))))?;
            let (next_sample, control, active) = (active.now(), Control::default(), &mut active);
            let mut run = BatchRun {
                active,
                control,
                sink,
                next_sample,
                goes_on,
                is_interrupted: false,
                ran: Ok(()),
            };
            run.drive_here(cx, runtime);
            std::mem::replace(&mut run.ran, Ok(()))?;
            run.active.catch_up()?;
            run.active.conclude().and_then(|()| run.sample())
        });
        (active.report(ran, began.elapsed()), Some(active))
    }
}
