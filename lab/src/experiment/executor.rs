//! Many runs at once: what each is asked for, what it gives, and who does them.

use crate::{
    Catalogue, Inspection, Progress, Run, Status,
    run::{active::ActiveRun, on_runtime},
    store::recipe::Recipe,
};
use futures::executor::block_on;
use parking_lot::Mutex;
use rolecall_input::InputError;
use rolecall_kernel::{Result, Time};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tokio::runtime::Handle;

/// The most samples of one run, which are kept in memory until it ends.
const MAX_VALUES: usize = 20_000_000;

fn too_many_samples() -> String {
    format!("its samples pass the limit of {MAX_VALUES} values; use a longer --every")
}

/// What a task gives beside its final metrics.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Extras {
    pub series: bool,
    pub agents: bool,
}

/// One run of an experiment.
pub struct Task {
    /// Its number in the experiment.
    pub number: usize,
    /// The seed.
    pub seed: u64,
    /// Its setting, or why that is invalid.
    pub(crate) run: Arc<Result<Run, InputError>>,
    pub(crate) extras: Extras,
}

/// What came of a [`Task`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The task's number.
    pub run: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<String>,
    /// Whether the error is of the machines and not of the model, so that another try may succeed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_lost: bool,
    /// The fingerprint of the code, which a sweep adds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fingerprint: Option<String>,
    pub(crate) digest: Option<String>,
    pub(crate) dead_letters: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) first_dead_letter: Option<String>,
    pub(crate) metrics: Vec<(String, Option<f64>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) times: Vec<Time>,
    /// The metrics of one time after those of another.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) values: Vec<Option<f64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) agents: Vec<Inspection>,
}

impl Outcome {
    /// A run that failed.
    pub fn failed(run: usize, error: impl std::fmt::Display) -> Self {
        Self { run, error: Some(format!("{error:#}")), ..Self::default() }
    }

    /// A run that came to no end, through no error of the model's. A sweep that is repeated tries it again.
    #[doc(hidden)]
    pub fn lost(run: usize, why: impl std::fmt::Display) -> Self {
        Self { is_lost: true, ..Self::failed(run, why) }
    }

    /// Repeats the last sample of a run that has stopped, so that all runs have the same times.
    fn hold_until(&mut self, until: Time, every: Time) {
        let last = self.values.split_off(self.values.len() - self.values.len() / self.times.len());
        self.times.pop();
        while self.times.last().is_none_or(|time| *time < until) {
            let next =
                self.times.last().map_or(Time::ZERO, |time| time.next_beat(every, Time::ZERO));
            self.times.push(next.min(until));
            self.values.extend(&last);
        }
    }

    /// A metric at one of the `times`, both by number.
    pub(crate) fn sample(&self, sample: usize, metric: usize) -> Option<f64> {
        *self.values.get(sample * self.metrics.len() + metric)?
    }
}

impl Task {
    /// Its setting with all files, which [`unpack`](Self::unpack) reads on any machine.
    pub fn pack(&self) -> Result<Vec<u8>> {
        let run = (*self.run).as_ref().map_err(Clone::clone)?;
        Ok(serde_json::to_vec(&(run.recipe(), self.extras))?)
    }

    /// Why its setting cannot run, if so.
    pub fn invalid(&self) -> Option<&InputError> {
        (*self.run).as_ref().err()
    }

    /// Whether both differ in their numbers and seeds alone.
    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.run, &other.run)
    }

    /// The task with a packed setting, for seed 0. It fails if this program cannot do it.
    pub fn unpack(catalogue: &Catalogue, setting: &[u8]) -> Result<Self> {
        let (recipe, extras): (Recipe, _) = serde_json::from_slice(setting)?;
        Ok(Self { number: 0, seed: 0, run: Arc::new(Ok(Run::of(&recipe, catalogue)?)), extras })
    }

    /// Another run of the same setting.
    pub fn again(&self, number: usize, seed: u64) -> Self {
        Self { number, seed, run: self.run.clone(), extras: self.extras }
    }

    /// Runs it on the calling thread. `None` if it was interrupted.
    pub fn perform(&self, runtime: &Handle, progress: &Progress) -> Option<Outcome> {
        let mut run = match &*self.run {
            Ok(run) => run.clone(),
            Err(error) => return Some(Outcome::failed(self.number, error)),
        };
        run.seed = self.seed;
        let (kernel, mut it) =
            (run.kernel(runtime), Outcome { run: self.number, ..Outcome::default() });
        let mut sink = |time, sample: &[Option<f64>]| {
            it.times.push(time);
            it.values.extend(sample);
            anyhow::ensure!(it.values.len() + it.times.len() <= MAX_VALUES, too_many_samples());
            Ok(())
        };
        let (begin, goes_on) =
            (|| ActiveRun::begin(&run, &kernel, runtime), |_| !progress.is_interrupted());
        let (report, active) = run.simulate(
            (&kernel, runtime),
            begin,
            self.extras.series.then_some(&mut sink),
            &goes_on,
        );
        if let Some(ActiveRun { simulation, .. }) =
            active.filter(|_| self.extras.agents && report.digest.is_some())
        {
            it.agents
                .extend(simulation.everybody().into_iter().filter_map(|id| simulation.inspect(id)));
        }
        block_on(kernel.shutdown());
        match report.status {
            Status::Interrupted | Status::Stopped => return None,
            Status::Failed(error) => it.error = Some(error),
            // What is left of such a run would pass for data.
            Status::Done if let [first, ..] = &report.removed[..] => {
                let why =
                    format!("{} guests were removed for failing, such as {first}", report.removals);
                return Some(Outcome::failed(self.number, why));
            }
            Status::Done if let [(time, bridge), ..] = report.disconnections[..] => {
                let why = format!("at time {time}, the bridge {bridge} lost its outside process");
                return Some(Outcome::lost(self.number, why));
            }
            Status::Done => {}
        }
        if report.stopped_by.is_some() && self.extras.series {
            if run.until.as_f64() / run.every.as_f64() * (report.metrics.len() + 1) as f64
                > MAX_VALUES as f64
            {
                return Some(Outcome::failed(self.number, too_many_samples()));
            }
            it.hold_until(run.until, run.every);
        }
        let dead_letters = Some(report.mail.dead);
        it.first_dead_letter = report.first_dead_letter;
        Some(Outcome { digest: report.digest, metrics: report.metrics, dead_letters, ..it })
    }
}

/// Carries out the runs of an experiment: threads here, or workers elsewhere. Only Rolecall implements it.
pub trait Executor: Send + Sync {
    /// Gives `done` each task's outcome once, in any order. It ends early if `done` fails or
    /// `progress` is interrupted.
    #[doc(hidden)]
    fn work(
        &self,
        tasks: &mut (dyn Iterator<Item = Task> + Send),
        progress: &Progress,
        done: &mut (dyn FnMut(Outcome) -> Result + Send),
    ) -> Result;
}

impl Executor for Box<dyn Executor> {
    fn work(
        &self,
        tasks: &mut (dyn Iterator<Item = Task> + Send),
        progress: &Progress,
        done: &mut (dyn FnMut(Outcome) -> Result + Send),
    ) -> Result {
        (**self).work(tasks, progress, done)
    }
}

/// So many threads, or with 0 one for each core.
pub(crate) struct Threads(pub usize);

impl Executor for Threads {
    fn work(
        &self,
        tasks: &mut (dyn Iterator<Item = Task> + Send),
        progress: &Progress,
        done: &mut (dyn FnMut(Outcome) -> Result + Send),
    ) -> Result {
        let (tasks, results) = (Mutex::new(Some(tasks)), Mutex::new((done, Ok(()))));
        let next = || tasks.lock().as_mut().filter(|_| !progress.is_interrupted())?.next();
        let threads = if self.0 > 0 { self.0 } else { std::thread::available_parallelism()?.get() };
        on_runtime(|runtime| {
            let work = || {
                while let Some(outcome) = next().and_then(|task| task.perform(runtime, progress)) {
                    let (done, result) = &mut *results.lock();
                    if result.is_ok()
                        && let Err(error) = done(outcome)
                    {
                        (*result, *tasks.lock()) = (Err(error), None);
                    }
                }
            };
            let thread = || std::thread::Builder::new().stack_size(8 << 20);
            std::thread::scope(|it| {
                let started =
                    (0..threads).try_for_each(|_| thread().spawn_scoped(it, work).map(drop));
                started.inspect_err(|_| *tasks.lock() = None).map_err(rolecall_kernel::no_thread)
            })
        })?;
        results.into_inner().1
    }
}
