//! Carrying a run out, from opening its files to closing them.

use crate::{
    Live, Report, Run, Status,
    course::Course,
    record::{Expected, Record},
    run::on_runtime,
};
use futures::executor::block_on;
use rolecall_input::InputError;
use rolecall_kernel::{Kernel, Result, Time, shield};
use std::{
    cell::OnceCell,
    time::{Duration, Instant},
};
use tokio::runtime::Handle;

/// Takes the metrics at one time. After an interruption the last time may come twice.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(Time, &[Option<f64>]) -> Result;

impl Run {
    /// Runs it on the calling thread, and blocks until it ends.
    ///
    /// A run that fails gives a report that says so. An error means that a file could not be
    /// written; if that was known before the start, it is an [`InputError`].
    pub fn execute(&self) -> Result<Report> {
        // A series that cannot be written interrupts the run, whose state can then still be saved.
        let unwritten = OnceCell::new();
        let goes_on = |now: Time| {
            self.progress.set_share(now.as_f64() / self.until.as_f64().max(f64::MIN_POSITIVE));
            !self.progress.is_interrupted() && unwritten.get().is_none()
        };
        on_runtime(|runtime| {
            let kernel = self.kernel(runtime);
            let (resumed, mut record) = self.make_ready(&kernel, runtime)?;
            let begin = || resumed.map_or_else(|| Course::begin(self, &kernel, runtime), Ok);
            let mut check = self.expected.as_ref().map(Expected::open).transpose()?;
            let samples = record.takes_samples() || check.is_some();
            let mut sink = |time, values: &[Option<f64>]| {
                _ = record.sample(time, values).map_err(|error| unwritten.set(error));
                check.iter_mut().try_for_each(|check| check.compare(time, values))
            };
            let (mut report, mut course) =
                self.simulate(begin, samples.then_some(&mut sink), &goes_on);
            report.parted_at = check.and_then(|check| check.parted_at);
            let traced = record.end_trace();
            let saved = course.as_mut().and_then(|it| it.unsaved.take()).map_or(Ok(()), Err);
            let recorded = record.summarise(&report, self, course.as_ref());
            drop(course);
            block_on(kernel.shutdown());
            let sampled = unwritten.get().map(|error| format!("{error:#}"));
            let ends = [recorded, saved, traced].into_iter().filter_map(Result::err);
            let mut errors =
                Vec::from_iter(sampled.into_iter().chain(ends.map(|it| format!("{it:#}"))));
            errors.dedup();
            if let (Status::Failed(error), false) = (&report.status, errors.is_empty()) {
                errors.push(format!("the run failed: {error}"));
            }
            anyhow::ensure!(errors.is_empty(), errors.join("; "));
            Ok(report)
        })
    }

    /// Opens its files, after all that can refuse it. A checkpoint is restored before that, and a
    /// fresh run is set up afterwards, so that a trace has just the mail of this part of the run.
    pub(crate) fn make_ready(
        &self,
        kernel: &Kernel,
        runtime: &Handle,
    ) -> Result<(Option<Course>, Record)> {
        if self.member.is_some() && (self.save.is_some() || self.past.is_some()) {
            anyhow::bail!(InputError::new("a run on several nodes cannot be saved or resumed"));
        }
        let lock = Record::reserve(self)?;
        let mut resumed =
            self.past.as_ref().map(|_| Course::begin(self, kernel, runtime)).transpose()?;
        if self.save.is_some() {
            resumed
                .as_mut()
                .map_or_else(|| Course::try_saving(self, runtime), Course::check_savable)?;
        }
        let record = Record::open(self, resumed.as_ref(), kernel, lock)?;
        Ok((resumed, record))
    }

    /// Sets it up on a thread of its own, paused, to be watched and changed as it goes.
    pub fn start(&self) -> Result<Live> {
        anyhow::ensure!(
            self.member.is_none(),
            InputError::new("a run on several nodes cannot be served")
        );
        Live::start(self.clone())
    }

    pub(crate) fn simulate(
        &self,
        begin: impl FnOnce() -> Result<Course>,
        mut sink: Option<Sink>,
        goes_on: &dyn Fn(Time) -> bool,
    ) -> (Report, Option<Course>) {
        let (began, mut course, mut aside) = (Instant::now(), None, Duration::ZERO);
        let ran = shield(|| {
            let course: &mut Course = course.insert(begin()?);
            let mut due = if sink.is_some() { course.now() } else { self.until };
            loop {
                course.run_while(due, goes_on)?;
                let now = course.now();
                let is_over = now == self.until || !goes_on(now);
                if is_over {
                    course.catch_up().and_then(|()| course.conclude())?;
                }
                let paused = Instant::now();
                sink.iter_mut().try_for_each(|sink| sink(now, &course.simulation.metrics()?))?;
                aside += paused.elapsed();
                if is_over {
                    return Ok(());
                }
                due = now.next_beat(self.every, Time::ZERO).min(self.until);
            }
        });
        let elapsed = began.elapsed().saturating_sub(aside);
        let report = match &course {
            Some(course) => course.report(ran, elapsed),
            None => self.report(None, Err(ran.expect_err("it did not begin")), elapsed),
        };
        (report, course)
    }
}
