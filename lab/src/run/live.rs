//! A run that is watched and changed as it goes.
//!
//! Every request is mail to the run's Scheduler, which reads that between two instants. So a look never
//! sees half a step, and a change never splits one.

mod glance;
mod mail;
mod series;
mod session;
mod views;

pub use glance::{Curves, Glance};
pub use mail::Trace;
pub use views::{LiveStatus, State};

use super::active::refusal;
use crate::{Change, Changed, Report, Restart, Run, store};
use anyhow::{Context, anyhow};
use futures::FutureExt;
use parking_lot::Mutex;
use rolecall_input::Given;
use rolecall_kernel::{Address, Kernel, Result, Role, no_thread};
use rolecall_scheduler::Goal;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Value, json};
use session::Session;
use std::{
    fmt::Display,
    path::PathBuf,
    sync::{Arc, mpsc},
    thread::JoinHandle,
};
use tokio::task::unconstrained;

const SCHEDULER: Role<Request> = Role::new("rolecall/scheduler");
const STOPPED: &str = "the run has stopped";

/// A trace shows the command. A look has none.
#[derive(Serialize)]
#[serde(transparent)]
struct Request {
    command: Value,
    #[serde(skip)]
    job: Box<dyn FnOnce(&mut Session) + Send>,
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(D::Error::custom("only the run's user can command its Scheduler"))
    }
}

/// The handle of a [started](Run::start) run. Clones share it, and the run stops with the last.
///
/// Each method blocks until its request has taken effect. One that is refused gives an [`InputError`](rolecall_input::InputError).
#[derive(Clone)]
pub struct Live {
    scheduler: Arc<SchedulerAddress>,
    end: Arc<Mutex<End>>,
}

struct SchedulerAddress(Kernel, Address<Request>);

impl SchedulerAddress {
    /// A service's mail is traced only if it is sent to a role, so looks go by identity.
    fn send(&self, command: Value, job: impl FnOnce(&mut Session) + Send + 'static) {
        let to = Address::new(self.1.id(), (!command.is_null()).then_some(SCHEDULER.id()));
        _ = unconstrained(self.0.send(to, Request { command, job: Box::new(job) })).now_or_never();
    }
}

impl Drop for SchedulerAddress {
    fn drop(&mut self) {
        self.send(Value::Null, |session| session.control.is_stopped = true);
    }
}

enum End {
    Awaited(JoinHandle<Result<Report>>),
    Known(Result<Box<Report>, String>),
}

impl Live {
    pub(crate) fn start(run: Run) -> Result<Self> {
        let ((ready, address), thread) = (mpsc::channel(), std::thread::Builder::new());
        let thread = thread.name("live run".into()).stack_size(8 << 20);
        let thread = thread.spawn(move || Session::serve(run, ready)).map_err(no_thread)?;
        match address.recv() {
            Ok(it) => Ok(Self {
                scheduler: Arc::new(it),
                end: Arc::new(Mutex::new(End::Awaited(thread))),
            }),
            Err(_) => Err(joined(thread).err().unwrap_or(anyhow!(STOPPED))),
        }
    }

    fn command<T: Send + 'static>(
        &self,
        command: Value,
        job: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = mpsc::channel();
        self.scheduler.send(command, move |session| _ = reply.send(job(session)));
        answer.recv().ok().context(STOPPED)?
    }

    fn ask<T: Send + 'static>(
        &self,
        look: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.command(Value::Null, look)
    }

    /// Halts it after the present instant.
    pub fn pause(&self) -> Result {
        self.command(json!("pause"), |session| session.set_goal(Goal::Paused))
    }

    /// Lets it run, at its pace.
    pub fn resume(&self) -> Result {
        self.command(json!("resume"), |session| session.set_goal(Goal::End))
    }

    /// The same without keeping its mail, unless somebody looks at that.
    #[doc(hidden)]
    pub fn race(&self) -> Result {
        self.command(json!("resume"), |session| {
            session.set_goal(Goal::End).map(|()| session.mail.forget_unwatched())
        })
    }

    /// Runs the next instants at which anything is due, and pauses. A pause or a resumption cuts that short.
    pub fn step(&self, instants: u64) -> Result {
        let goal = if instants == 0 { Goal::Paused } else { Goal::Steps(instants) };
        self.pursue(json!({"step": instants}), move |session| session.set_goal(goal))
    }

    /// Runs until its system of systems has changed, or else to its end, and pauses.
    pub fn run_to_change(&self) -> Result {
        self.pursue(json!("next_change"), |session| {
            session.set_goal(Goal::Steps(u64::MAX))?;
            session.unchanged = Some(session.system_and_news());
            Ok(())
        })
    }

    /// Sets a goal, and waits until it is reached or another is set.
    fn pursue(
        &self,
        command: Value,
        job: impl FnOnce(&mut Session) -> Result + Send + 'static,
    ) -> Result {
        let (pursuer, over) = mpsc::channel::<()>();
        self.command(command, move |session| {
            job(session).map(|()| session.pursuers.push(pursuer))
        })?;
        _ = over.recv();
        Ok(())
    }

    /// Runs what is due up to a time, and pauses. That moves its end if it is later.
    pub fn run_to(&self, time: impl Display) -> Result {
        let given = Given::new("the time", time);
        self.pursue(json!({"run_to": given.text}), move |session| {
            let (time, run) =
                (given.time(session.active.run.model.declarations.unit)?, &session.active.run);
            if time > run.until || time < session.active.now() {
                session.set_until(&given)?;
            }
            session.set_goal(if time > session.active.now() {
                Goal::Until(time)
            } else {
                Goal::Paused
            })
        })
    }

    /// Lets it catch up with another run, and does not wait for that.
    #[doc(hidden)]
    pub fn follow(&self, leader: &Self) -> Result {
        let (time, until) = leader.ask(|it| Ok((it.active.now(), it.start.until)))?;
        self.ask(move |it| {
            if until > it.start.until {
                _ = it.set_until(&Given::new("", until));
            }
            if time > it.active.now() && it.state() != State::Finished {
                it.set_goal(Goal::Until(time))
            } else {
                Ok(())
            }
        })
    }

    /// Starts another run, paused, and leaves this one as it is. With a folder, it writes its results there.
    ///
    /// Without a time to go back to, it is set up anew, with this run's present parameters, seed and policies, and
    /// with the present code of the model's own scripts. With one, it repeats this run up to then, and what is to
    /// differ becomes interventions at that time.
    pub fn restart(&self, restart: &Restart, folder: Option<PathBuf>) -> Result<Self> {
        let (past, changes) = (self.ask(|it| Ok(it.past()))?, restart.changes()?);
        let start = |run| {
            Self::start(Run {
                out: folder.clone(),
                trace: None,
                save: None,
                save_every: None,
                ..run
            })
        };
        let Some(time) = &restart.at else { return start(past.anew(&changes)?) };
        let (run, time) = past.up_to(&Given::new("the time to go back to", time))?;
        let fork = start(run)?;
        let forked = fork
            .run_to(time)
            .and_then(|()| changes.into_iter().try_for_each(|it| fork.change(it).map(drop)));
        if forked.is_err() {
            _ = fork.stop();
            _ = store::remove(folder.iter().flat_map(|it| store::result_paths(it)));
        }
        forked.map(|()| fork)
    }

    /// Shows its `Scheduler`, between two instants.
    #[doc(hidden)]
    pub fn look<T: Send + 'static>(
        &self,
        look: impl FnOnce(&dyn std::any::Any) -> T + Send + 'static,
    ) -> Result<T> {
        self.ask(|session| Ok(look(session.active.simulation.scheduler())))
    }

    /// Its clock, whether it has finished, and why it has failed. Unlike a status, that costs nothing.
    #[doc(hidden)]
    pub fn standing(&self) -> Result<(f64, bool, Option<String>)> {
        self.ask(|it| {
            Ok((it.active.now().as_f64(), it.state() == State::Finished, it.error.clone()))
        })
    }

    /// Each metric's value now.
    pub fn metrics(&self) -> Result<Vec<(String, Option<f64>)>> {
        self.ask(|it| {
            Ok(it
                .active
                .run
                .metric_names()
                .map(String::from)
                .zip(it.active.simulation.metrics()?)
                .collect())
        })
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
        self.command(json!({"pace": pace}), move |session| {
            session.control.set_pace(pace, session.active.now());
            Ok(())
        })
    }

    /// Moves its end. A finished run is then paused again.
    pub fn until(&self, time: impl Display) -> Result {
        let time = Given::new("until", time);
        self.command(json!({"until": time.text}), move |session| session.set_until(&time))
    }

    /// Makes a change between two steps, whole or not at all, and logs it as an intervention.
    pub fn change(&self, change: Change) -> Result<Changed> {
        self.command(json!(change), move |session| session.change(&change))
    }

    /// The content of a checkpoint file, of the run as it stands.
    pub fn checkpoint(&self) -> Result<Vec<u8>> {
        self.command(json!("save"), |session| {
            let saved = session.active.checkpoint(false);
            saved.map_err(|error| refusal(format!("the run cannot be saved: {error:#}")))
        })
    }

    /// Ends it where it stands, and writes its files.
    pub fn stop(&self) -> Result<Report> {
        _ = self.command(json!("stop"), |session| {
            session.control.is_stopped = true;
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
