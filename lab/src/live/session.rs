//! The thread that owns a live run, and its loop.

use super::{Job, State, mail::Post, refusal, series::Series, sight::Sights};
use crate::{
    Report, Run, Status, output::number, record::Record, run::on_runtime, simulation::Simulation,
};
use futures::executor::block_on;
use rolecall_input::Given;
use rolecall_kernel::{Kernel, Result, Time, shield};
use serde_json::{Map, Value};
use std::{
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    time::{Duration, Instant},
};

/// How soon a run that rests sees an interruption, and one that is paced its next instant.
const REST: Duration = Duration::from_millis(100);
const BEAT: Duration = Duration::from_millis(5);

pub(super) struct Session {
    /// With the parameters and the schedule as they now are.
    pub run: Run,
    /// With those of the start.
    recipe: Map<String, Value>,
    pub kernel: Kernel,
    pub simulation: Box<dyn Simulation>,
    pub record: Record,
    /// How many instants it has still to run, if they are counted. It is paused at 0.
    instants: Option<u64>,
    /// With the moment and the time from which it counts.
    pub pace: Option<(f64, Instant, Time)>,
    is_finished: bool,
    pub is_stopped: bool,
    pub is_repeatable: bool,
    pub error: Option<String>,
    /// Each is dropped when the run comes to rest.
    pub waiters: Vec<Sender<()>>,
    /// Goes up whenever the run may have changed.
    pub revision: u64,
    elapsed: Duration,
    sampled: Option<Time>,
    pub series: Series,
    pub sights: Sights,
    pub post: Post,
}

impl Session {
    pub fn serve(run: Run, jobs: &Receiver<Job>, is_wanted: &AtomicBool) -> Result<Report> {
        on_runtime(|runtime| {
            let kernel = run.kernel(runtime);
            let mut session = Self::open(run, kernel.clone())?;
            while !session.is_stopped && !session.run.progress.is_interrupted() {
                let wait = session.advance(is_wanted);
                is_wanted.store(false, Relaxed);
                match jobs.recv_timeout(wait) {
                    // Those that come meanwhile wait for the next instant, so none can hold the run up.
                    Ok(first) => {
                        let others = Vec::from_iter(jobs.try_iter());
                        [first].into_iter().chain(others).for_each(|job| job(&mut session));
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => session.is_stopped = true,
                }
            }
            session.attempt(Self::sample_last);
            let (report, traced) = (session.summarise(), session.record.end_trace());
            drop(session);
            block_on(kernel.shutdown());
            traced.and(report)
        })
    }

    fn open(run: Run, kernel: Kernel) -> Result<Self> {
        let (record, post, began) =
            (Record::open(&run, &kernel)?, Post::open(&kernel), Instant::now());
        let mut session = Self {
            simulation: shield(|| run.build(&kernel))?,
            elapsed: began.elapsed(),
            recipe: run.recipe(),
            is_repeatable: run.timetable.is_repeatable(),
            run,
            kernel,
            record,
            instants: Some(0),
            pace: None,
            is_finished: false,
            is_stopped: false,
            error: None,
            waiters: Vec::new(),
            revision: 0,
            sampled: None,
            series: Series::default(),
            sights: Sights::default(),
            post,
        };
        session.attempt(|it| it.run_to(Time::ZERO, &AtomicBool::new(false)));
        Ok(session)
    }

    pub fn state(&self) -> State {
        match self.instants {
            _ if self.is_finished => State::Finished,
            Some(0) => State::Paused,
            _ => State::Running,
        }
    }

    /// Whether time that is spent on looking would slow it.
    pub fn is_racing(&self) -> bool {
        self.state() == State::Running && self.instants.is_none() && self.pace.is_none()
    }

    /// An error of `work` ends the run.
    pub fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result) {
        if self.error.is_none() {
            self.error = shield(|| work(self)).err().map(|error| format!("{error:#}"));
        }
        let is_over = self.error.is_some() || self.simulation.now() >= self.run.until;
        if is_over && !std::mem::replace(&mut self.is_finished, true) {
            let unwritten = self.summarise().err().map(|error| format!("{error:#}"));
            self.error = self.error.take().or(unwritten);
            self.post.end_traces();
        }
    }

    /// Runs for a while, and says how long it can then wait for a job.
    fn advance(&mut self, is_wanted: &AtomicBool) -> Duration {
        self.tend_archive();
        let mut wait = Duration::ZERO;
        if self.state() == State::Running {
            self.attempt(|it| {
                let (now, next) = (it.simulation.now(), it.simulation.next_due()?);
                let next = next.unwrap_or(Time::MAX).min(it.run.until);
                let target = match (&mut it.instants, it.pace) {
                    (Some(instants), _) => {
                        *instants -= 1;
                        // A sample before the instant must not take its place.
                        while it.simulation.now() < next && !it.run.progress.is_interrupted() {
                            it.run_to(next, &AtomicBool::new(false))?;
                        }
                        next
                    }
                    (None, Some((pace, since, from))) => {
                        // A run that has fallen behind does not rush to catch up.
                        let limit = now.as_f64().max(from.as_f64()) + pace + 1.0;
                        let allowed = from.as_f64() + pace * since.elapsed().as_secs_f64();
                        if allowed > limit {
                            it.set_pace(Some(pace));
                        }
                        let allowed = Time::new(allowed.min(limit)).unwrap_or(Time::MAX);
                        let whole = Time::new(allowed.as_f64().floor())?;
                        if next <= allowed { whole.max(next) } else { whole }
                    }
                    (None, None) => it.run.until,
                };
                if target > it.simulation.now() || (next <= now && it.instants.is_none()) {
                    return it.run_to(target.max(now).min(it.run.until), is_wanted);
                }
                wait = if it.instants.is_none() { BEAT } else { Duration::ZERO };
                Ok(())
            });
        }
        if self.state() == State::Running {
            return wait;
        }
        self.attempt(|it| it.record.flush());
        self.waiters.clear();
        REST
    }

    /// Runs up to `target` or to the next sample, and for one instant at least. It takes that sample.
    pub fn run_to(&mut self, target: Time, is_wanted: &AtomicBool) -> Result {
        let (began, from, progress) = (Instant::now(), self.simulation.now(), &self.run.progress);
        let due = from.next_beat(self.run.every, Time::ZERO).min(self.run.until);
        let goes_on = |now| now == from || !(is_wanted.load(Relaxed) || progress.is_interrupted());
        self.revision += 1;
        let ran = self.simulation.run_while(target.min(due), &goes_on);
        self.elapsed += began.elapsed();
        ran?;
        let now = self.simulation.now();
        let is_needed = self.record.takes_samples() || !self.is_racing() || now == self.run.until;
        if now == Time::ZERO || (now == due && (is_needed || self.series.is_cheap(self.elapsed))) {
            self.sample_last()?;
        }
        Ok(())
    }

    fn sample_last(&mut self) -> Result {
        let now = self.simulation.now();
        if self.sampled.replace(now) != Some(now) {
            let values = self.series.take(now, || self.simulation.metrics())?;
            self.record.sample(now, values)?;
        }
        Ok(())
    }

    fn summarise(&mut self) -> Result<Report> {
        let ran = self.error.clone().map_or(Ok(()), |error| Err(anyhow::Error::msg(error)));
        let mut report = self.run.report(Some(&*self.simulation), ran, self.elapsed);
        report.repeatable = self.is_repeatable;
        if self.is_stopped && report.status == Status::Interrupted {
            report.status = Status::Stopped;
        }
        self.recipe["until"] = number(self.run.until.as_f64());
        self.record.summarise(&report, self.recipe.clone()).map(|()| report)
    }

    /// Runs some instants, or else to the end.
    pub fn set_course(&mut self, instants: Option<u64>) -> Result {
        if instants != Some(0) {
            self.check_open()?;
        }
        self.instants = instants;
        self.set_pace(self.pace.map(|(pace, ..)| pace));
        Ok(())
    }

    pub fn set_pace(&mut self, pace: Option<f64>) {
        self.pace = pace.map(|pace| (pace, Instant::now(), self.simulation.now()));
    }

    pub fn set_until(&mut self, given: &Given) -> Result {
        let (now, until) = (self.simulation.now(), given.time(self.run.model.outline.seconds)?);
        if self.error.is_some() {
            return self.check_open();
        } else if until < now {
            return Err(given.must_be(format!("the present time, {now}, or later")).into());
        }
        let run = Run::clone(&self.run).with_until(until);
        run.out.iter().try_for_each(|_| run.check_samples())?;
        self.run = run;
        if std::mem::take(&mut self.is_finished) {
            self.instants = Some(0);
        }
        self.attempt(|it| if until == now { it.sample_last() } else { Ok(()) });
        Ok(())
    }

    pub fn check_open(&self) -> Result {
        match &self.error {
            Some(error) => Err(refusal(format!("the run has failed: {error}"))),
            None if self.is_finished => Err(refusal(format!(
                "the run has finished, at time {}; `ctl until T` moves its end",
                self.run.until
            ))),
            None => Ok(()),
        }
    }
}
