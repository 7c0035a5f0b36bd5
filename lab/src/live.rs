//! A run that is watched and changed as it goes.
//!
//! One thread owns the run. Every request is a job for that thread, which takes jobs between two
//! instants. So a look never sees half a step, and a change never splits one.

mod mail;
mod series;
mod session;
mod sight;

pub use mail::Trace;
pub use sight::{LiveStatus, State};

use crate::{Change, Changed, Report, Run, course::refusal};
use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use rolecall_input::Given;
use rolecall_kernel::Result;
use session::Session;
use std::{
    fmt::Display,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread::JoinHandle,
};

type Job = Box<dyn FnOnce(&mut Session) + Send>;
const STOPPED: &str = "the run has stopped";

/// The handle of a [started](Run::start) run. Clones share it, and the run stops with the last.
///
/// Each method blocks until its request has taken effect. One that is refused gives an [`InputError`](rolecall_input::InputError).
#[derive(Clone)]
pub struct Live {
    jobs: mpsc::Sender<Job>,
    /// Tells the run to come out of its stepping loop.
    is_wanted: Arc<AtomicBool>,
    end: Arc<Mutex<End>>,
}

enum End {
    Awaited(JoinHandle<Result<Report>>),
    Known(Result<Box<Report>, String>),
}

impl Live {
    pub(crate) fn start(run: Run) -> Result<Self> {
        let ((jobs, inbox), is_wanted) = (mpsc::channel(), Arc::<AtomicBool>::default());
        let (flag, thread) =
            (is_wanted.clone(), std::thread::Builder::new().name("live run".into()));
        let thread =
            thread.stack_size(8 << 20).spawn(move || Session::serve(run, &inbox, &flag))?;
        let (ready, is_ready) = mpsc::channel();
        _ = jobs.send(Box::new(move |_: &mut Session| _ = ready.send(())) as Job);
        match is_ready.recv() {
            Ok(()) => Ok(Self { jobs, is_wanted, end: Arc::new(Mutex::new(End::Awaited(thread))) }),
            Err(_) => Err(joined(thread).err().unwrap_or(anyhow!(STOPPED))),
        }
    }

    fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = mpsc::channel();
        _ = self.jobs.send(Box::new(move |session| _ = reply.send(job(session))));
        self.is_wanted.store(true, Relaxed);
        answer.recv().ok().context(STOPPED)?
    }

    /// Halts it after the present instant.
    pub fn pause(&self) -> Result {
        self.ask(|session| session.set_course(Some(0)))
    }

    /// Lets it run, at its pace.
    pub fn resume(&self) -> Result {
        self.ask(|session| session.set_course(None))
    }

    /// Runs the next instants at which anything is due, and pauses. A pause cuts that short.
    pub fn step(&self, instants: u64) -> Result {
        self.ask(move |session| session.set_course(Some(instants)))?;
        self.wait_for_pause()
    }

    /// Waits until it is paused or finished.
    pub fn wait_for_pause(&self) -> Result {
        let (waiter, rested) = mpsc::channel::<()>();
        self.ask(move |session| {
            session.waiters.push(waiter);
            Ok(())
        })?;
        _ = rested.recv();
        Ok(())
    }

    /// Limits it to some units of the model's time in each second, or lifts the limit.
    pub fn pace(&self, units_per_second: Option<f64>) -> Result {
        let pace = units_per_second
            .map(|pace| Given::new("pace", pace).number(rolecall_input::PACES))
            .transpose()?;
        self.ask(move |session| {
            session.set_pace(pace);
            Ok(())
        })
    }

    /// Moves its end. A finished run is then paused again.
    pub fn until(&self, time: impl Display) -> Result {
        let time = Given::new("until", time);
        self.ask(move |session| session.set_until(&time))
    }

    /// Makes a change between two steps, whole or not at all, and logs it as an intervention.
    pub fn change(&self, change: Change) -> Result<Changed> {
        self.ask(move |session| session.change(&change))
    }

    /// The content of a checkpoint file, of the run as it stands.
    pub fn checkpoint(&self) -> Result<Vec<u8>> {
        self.ask(|session| {
            let saved = session.course.checkpoint(false);
            saved.map_err(|error| refusal(format!("the run cannot be saved: {error:#}")))
        })
    }

    /// Ends it where it stands, and writes its files.
    pub fn stop(&self) -> Result<Report> {
        _ = self.ask(|session| {
            session.is_stopped = true;
            Ok(())
        });
        self.wait()
    }

    /// Waits until it is stopped, by another handle or by [interruption](crate::Progress).
    pub fn wait(&self) -> Result<Report> {
        let mut end = self.end.lock();
        let known = match std::mem::replace(&mut *end, End::Known(Err(STOPPED.into()))) {
            End::Awaited(thread) => {
                joined(thread).map(Box::new).map_err(|error| format!("{error:#}"))
            }
            End::Known(known) => known,
        };
        *end = End::Known(known.clone());
        known.map(|report| *report).map_err(anyhow::Error::msg)
    }
}

fn joined(thread: JoinHandle<Result<Report>>) -> Result<Report> {
    thread.join().map_err(|_| anyhow!("the run has panicked"))?
}
