//! Carrying a run out, from opening its files to closing them.

use crate::{Live, Report, Run, Status, course::Course, record::Record, run::on_runtime};
use futures::executor::block_on;
use rolecall_input::InputError;
use rolecall_kernel::{Kernel, Result, Time, shield};
use std::{
    cell::OnceCell,
    time::{Duration, Instant},
};
use tokio::runtime::Handle;

/// Takes the metrics at one time.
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
            let samples = record.takes_samples();
            let mut sink = |time, values: &[Option<f64>]| {
                _ = record.sample(time, values).map_err(|error| unwritten.set(error));
                Ok(())
            };
            let (report, mut course) = self.simulate(begin, samples.then_some(&mut sink), &goes_on);
            let traced = record.end_trace();
            let saved =
                course.iter_mut().filter(|_| report.digest.is_some()).try_for_each(Course::save);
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
        Record::reserve(self)?;
        self.save.iter().try_for_each(|_| Course::try_saving(self, runtime))?;
        let resumed =
            self.past.as_ref().map(|_| Course::begin(self, kernel, runtime)).transpose()?;
        Ok((resumed, Record::open(self, kernel)?))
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
            let (mut due, mut sampled) =
                (if sink.is_some() { course.now() } else { self.until }, None);
            loop {
                course.run_while(due, goes_on)?;
                let (now, paused) = (course.now(), Instant::now());
                if let Some(sink) = sink.as_mut().filter(|_| sampled.replace(now) != Some(now)) {
                    sink(now, &course.simulation.metrics()?)?;
                }
                aside += paused.elapsed();
                if now == self.until || !goes_on(now) {
                    return course.catch_up();
                }
                due = now.next_beat(self.every, Time::ZERO).min(self.until);
            }
        });
        let elapsed = began.elapsed().saturating_sub(aside);
        let report = match &course {
            Some(course) => course.report(ran, elapsed),
            None => self.report(None, ran, elapsed),
        };
        (report, course)
    }
}
