//! The thread that owns a live run, and its loop.

use super::{Job, State, mail::Post, refusal, series::Series, sight::Sights};
use crate::{
    Change, Changed, Report, Run, Status, course::Course, record::Record, run::on_runtime,
};
use futures::executor::block_on;
use rolecall_input::Given;
use rolecall_kernel::{Kernel, Result, Time, shield};
use std::{
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    time::{Duration, Instant},
};
use tokio::runtime::Handle;

/// How soon a run that rests sees an interruption, and one that is paced its next instant.
const REST: Duration = Duration::from_millis(100);
const BEAT: Duration = Duration::from_millis(5);

pub(super) struct Session {
    pub course: Course,
    pub kernel: Kernel,
    pub record: Record,
    /// How many instants it has still to run, if they are counted. It is paused at 0.
    instants: Option<u64>,
    /// With the moment and the time from which it counts.
    pub pace: Option<(f64, Instant, Time)>,
    is_finished: bool,
    pub is_stopped: bool,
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
            let mut session = Self::open(&run, kernel.clone(), runtime)?;
            while !session.is_stopped && !session.course.run.progress.is_interrupted() {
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
            session.is_finished = true;
            session.attempt(|it| {
                it.sampled = None;
                it.course.conclude().and_then(|()| it.sample_last())
            });
            let (report, traced) = (session.summarise(), session.record.end_trace());
            drop(session);
            block_on(kernel.shutdown());
            traced.and(report)
        })
    }

    fn open(run: &Run, kernel: Kernel, runtime: &Handle) -> Result<Self> {
        let (resumed, record) = run.make_ready(&kernel, runtime)?;
        let (post, began) = (Post::open(&kernel), Instant::now());
        let mut session = Self {
            course: resumed.map_or_else(|| Course::begin(run, &kernel, runtime), Ok)?,
            elapsed: began.elapsed(),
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
        session.attempt(|it| {
            it.record.log(&it.course.history)?;
            it.run_to(it.course.now(), &AtomicBool::new(false)).and_then(|()| it.sample_last())
        });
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
        let is_over = self.error.is_some() || self.course.now() >= self.course.run.until;
        if is_over && !std::mem::replace(&mut self.is_finished, true) {
            if let Err(error) = self.summarise() {
                tracing::warn!("{error:#}; it is tried again when the run is stopped");
            }
            self.post.end_traces();
        }
    }

    /// Runs for a while, and says how long it can then wait for a job.
    fn advance(&mut self, is_wanted: &AtomicBool) -> Duration {
        self.tend_archive();
        let mut wait = Duration::ZERO;
        if self.state() == State::Running {
            self.attempt(|it| {
                let (now, next) = (it.course.now(), it.course.simulation.next_due()?);
                let next = next.unwrap_or(Time::MAX).min(it.course.run.until);
                let target = match (&mut it.instants, it.pace) {
                    (Some(instants), _) => {
                        *instants -= 1;
                        // A sample before the instant must not take its place.
                        while it.course.now() < next && !it.course.run.progress.is_interrupted() {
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
                    (None, None) => it.course.run.until,
                };
                if target > it.course.now() || (next <= now && it.instants.is_none()) {
                    return it.run_to(target.max(now).min(it.course.run.until), is_wanted);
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
        let (began, from, progress) =
            (Instant::now(), self.course.now(), self.course.run.progress.clone());
        let due = from.next_beat(self.course.run.every, Time::ZERO).min(self.course.run.until);
        let goes_on = |now| now == from || !(is_wanted.load(Relaxed) || progress.is_interrupted());
        self.revision += 1;
        let ran = self.course.run_while(target.min(due), &goes_on);
        self.elapsed += began.elapsed();
        ran?;
        let now = self.course.now();
        let is_needed =
            self.record.takes_samples() || !self.is_racing() || now == self.course.run.until;
        if now == due && (is_needed || self.series.is_cheap(self.elapsed)) {
            self.sample_last()?;
        }
        Ok(())
    }

    fn sample_last(&mut self) -> Result {
        let now = self.course.now();
        if self.sampled.replace(now) != Some(now) {
            let values = self.series.take(now, || self.course.simulation.metrics())?;
            self.record.sample(now, values)?;
            self.record.log(&self.course.history)?;
        }
        Ok(())
    }

    fn summarise(&mut self) -> Result<Report> {
        let ran = self.error.clone().map_or(Ok(()), |error| Err(anyhow::Error::msg(error)));
        let mut report = self.course.report(ran, self.elapsed);
        if self.is_stopped && report.status == Status::Interrupted {
            report.status = Status::Stopped;
        }
        let saved = match self.course.unsaved.take() {
            None if self.error.is_none() && !self.course.is_concluded() => self.course.save(),
            unsaved => unsaved.map_or(Ok(()), Err),
        };
        self.record
            .summarise(&report, &self.course.run, Some(&self.course))
            .and(saved)
            .map(|()| report)
    }

    pub fn change(&mut self, change: &Change) -> Result<Changed> {
        self.check_open()?;
        let changed = self.course.change(change);
        self.attempt(|it| {
            it.record
                .log(&it.course.history)
                .and(it.run_to(it.course.now(), &AtomicBool::new(false)))
        });
        self.error
            .iter()
            .try_for_each(|error| Err(anyhow::anyhow!("the run has failed: {error}")))?;
        changed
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
        self.pace = pace.map(|pace| (pace, Instant::now(), self.course.now()));
    }

    pub fn set_until(&mut self, given: &Given) -> Result {
        let (now, until) = (self.course.now(), given.time(self.course.run.model.outline.seconds)?);
        if self.error.is_some() {
            return self.check_open();
        } else if until < now {
            return Err(given.must_be(format!("the present time, {now}, or later")).into());
        }
        let mut run = self.course.run.clone();
        run.until = until;
        run.out.iter().try_for_each(|_| run.check_samples())?;
        self.course.run = run;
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
                self.course.run.until
            ))),
            None => Ok(()),
        }
    }
}
