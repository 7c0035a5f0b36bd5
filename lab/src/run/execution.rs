//! Carrying a run out, from opening its files to closing them.

use crate::{
    Live, Report, Run, Status,
    run::{active::ActiveRun, expected::Expected, on_runtime, record::Record},
};
use futures::executor::block_on;
use rolecall_input::InputError;
use rolecall_kernel::{Kernel, Result, Time};
use std::cell::OnceCell;
use tokio::runtime::Handle;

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
            let begin = || resumed.map_or_else(|| ActiveRun::begin(self, &kernel, runtime), Ok);
            let mut check = self.expected.as_ref().map(Expected::open).transpose()?;
            let samples = record.takes_samples() || check.is_some();
            let mut sink = |time, values: &[Option<f64>]| {
                _ = record.sample(time, values).map_err(|error| unwritten.set(error));
                check.iter_mut().try_for_each(|check| check.compare(time, values))
            };
            let (mut report, mut active) =
                self.simulate((&kernel, runtime), begin, samples.then_some(&mut sink), &goes_on);
            report.parted_at = check.and_then(|check| check.parted_at);
            let traced = record.end_trace();
            let saved = active.as_mut().and_then(|it| it.unsaved.take()).map_or(Ok(()), Err);
            let recorded = record.summarise(&report, self, active.as_ref());
            drop(active);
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
    ) -> Result<(Option<ActiveRun>, Record)> {
        if self.member.is_some() && (self.save.is_some() || self.past.is_some()) {
            anyhow::bail!(InputError::new("a run on several nodes cannot be saved or resumed"));
        }
        let lock = Record::reserve(self)?;
        let mut resumed =
            self.past.as_ref().map(|_| ActiveRun::begin(self, kernel, runtime)).transpose()?;
        if self.save.is_some() {
            resumed
                .as_mut()
                .map_or_else(|| ActiveRun::try_saving(self, runtime), ActiveRun::check_savable)?;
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
}
