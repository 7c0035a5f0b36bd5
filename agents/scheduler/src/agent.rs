//! A started scheduler: its commands, its answers and its observers.

use crate::{
    Scheduler, SchedulerError, View,
    driver::{Control, Driven, Goal, drive},
};
use futures::{FutureExt, future::BoxFuture};
use rolecall_activators::Entry;
use rolecall_engine::{Stage, World};
use rolecall_kernel::{Envelope, Kernel, Result, TaskContext, Time, shield};

/// A scheduler's mail. If it is sent as a question, the reply is a `Result<Time, SchedulerError>`,
/// and comes when the command has taken effect.
#[non_exhaustive]
pub enum Command<W: World = ()> {
    /// Runs on, until told otherwise.
    Run,
    /// Runs up to a time and pauses. The reply comes then, or at an earlier pause.
    RunUntil(Time),
    /// Runs this many instants and pauses.
    Step(u64),
    /// Pauses after the present instant.
    Pause,
    /// Runs at most this many units of time to a second, or with `None` as fast as it can.
    Pace(Option<f64>),
    /// See [`Scheduler::add`].
    Add(Entry<W>),
    /// See [`Scheduler::remove`].
    Remove(String),
    /// See [`Scheduler::replace`].
    Replace(String, Entry<W>),
    /// See [`Scheduler::reorder`].
    Reorder(Vec<String>),
    /// See [`Scheduler::let_go`].
    LetGo,
    /// Ends the held agents and the scheduler.
    Stop,
    #[doc(hidden)]
    With(Job<W>),
}

type Job<W> = Box<dyn FnOnce(&mut Started<W>) + Send>;
type Look<W> = Box<dyn FnMut(&View<W>) -> Delivery + Send>;

/// Sends one sample to its watcher, and says whether the watcher is still there.
pub(crate) type Delivery = Box<dyn for<'a> FnOnce(&'a Kernel) -> BoxFuture<'a, bool> + Send>;

pub(crate) struct Observer<W: World> {
    pub every: Time,
    /// When it last looked.
    pub last: Option<Time>,
    pub look: Look<W>,
    pub samples: Vec<Delivery>,
}

#[doc(hidden)]
pub struct Started<W: World> {
    pub(crate) scheduler: Scheduler<W>,
    pub(crate) observers: Vec<Observer<W>>,
    control: Control,
    /// Who waits for the goal, and who for free agents to arrive.
    awaiting_goal: Vec<Envelope>,
    awaiting_arrivals: Vec<Envelope>,
    replies: Vec<(Envelope, Result<Time, SchedulerError>)>,
}

impl<W: World> Started<W> {
    pub(crate) async fn live(scheduler: Scheduler<W>, cx: TaskContext<Command<W>>) -> Result {
        let (observers, control, awaiting_goal, awaiting_arrivals, replies) = Default::default();
        let run = Self { scheduler, observers, control, awaiting_goal, awaiting_arrivals, replies };
        let (mut run, cx) = drive((Box::new(run), cx), |run, cx| run.answer(cx).boxed()).await?;
        let replies = std::mem::take(&mut run.replies);
        tokio::task::spawn_blocking(|| drop(run)).await?;
        reply(&cx, replies).await;
        Ok(())
    }

    /// The last replies wait until the held agents have ended.
    async fn answer(&mut self, kernel: &Kernel) {
        for mut observer in std::mem::take(&mut self.observers) {
            let mut heard = true;
            for sample in std::mem::take(&mut observer.samples) {
                heard = heard && sample(kernel).await;
            }
            self.observers.extend(heard.then_some(observer));
        }
        if !self.control.is_stopped {
            reply(kernel, std::mem::take(&mut self.replies)).await;
        }
    }

    fn answer_goal(&mut self, answer: Result<Time, SchedulerError>) {
        self.replies.extend(self.awaiting_goal.drain(..).map(|asker| (asker, answer.clone())));
    }

    fn carry_out(&mut self, command: Command<W>) -> Result<(), SchedulerError> {
        let now = self.scheduler.stage.now();
        let goal = match command {
            Command::Run => Goal::End,
            Command::RunUntil(time) => Goal::Until(time),
            Command::Step(steps) => Goal::Steps(steps),
            Command::Pause => Goal::Paused,
            Command::Stop => {
                self.control.is_stopped = true;
                Goal::Paused
            }
            Command::Pace(Some(pace)) if !(pace > 0.0 && pace.is_finite()) => {
                return Err(SchedulerError::Pace(pace));
            }
            Command::Pace(pace) => {
                self.control.set_pace(pace, now);
                return Ok(());
            }
            Command::Add(entry) => return Ok(self.scheduler.add(entry).map(drop)?),
            Command::Remove(name) => return Ok(self.scheduler.remove(&name)?),
            Command::Replace(name, entry) => return Ok(self.scheduler.replace(&name, entry)?),
            Command::Reorder(names) => return Ok(self.scheduler.reorder(&names)?),
            Command::LetGo => return Ok(self.scheduler.let_go()?),
            Command::With(work) => {
                work(self);
                return Ok(());
            }
        };
        self.answer_goal(Ok(now));
        self.control.set_goal(goal, now);
        Ok(())
    }

    fn look(&mut self, is_due: impl Fn(&Observer<W>) -> bool) -> Result {
        for observer in self.observers.iter_mut().filter(|observer| is_due(observer)) {
            observer.last = Some(self.scheduler.stage.now());
            let sample = shield(|| Ok((observer.look)(&self.scheduler.view())));
            let halt = |error| self.scheduler.stage.halt(None, &anyhow::anyhow!("a probe {error}"));
            observer.samples.push(sample.map_err(halt)?);
        }
        Ok(())
    }
}

impl<W: World> Driven for Started<W> {
    type Mail = Command<W>;

    fn parts(&mut self) -> (&mut Stage, &mut Control) {
        (&mut self.scheduler.stage, &mut self.control)
    }

    fn obey(&mut self, command: Command<W>, envelope: Envelope) {
        let asker = Some(envelope).filter(Envelope::is_question);
        let sets_goal = matches!(command, Command::RunUntil(_) | Command::Step(_));
        match self.carry_out(command) {
            Ok(()) if sets_goal => self.awaiting_goal.extend(asker),
            Ok(()) if self.control.is_stopped => {
                self.replies.extend(asker.map(|asker| (asker, Ok(self.scheduler.stage.now()))))
            }
            Ok(()) => self.awaiting_arrivals.extend(asker),
            Err(error) => self.replies.extend(asker.map(|asker| (asker, Err(error)))),
        }
    }

    fn next_due(&mut self) -> Result<Option<Time>> {
        Ok(self.scheduler.schedule.next(&mut self.scheduler.stage)?)
    }

    fn run_while(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result {
        let (stage, schedule) = self.scheduler.parts_mut();
        Ok(schedule.run_due(stage, until, Some(goes_on)).map(drop)?)
    }

    fn next_sample(&self) -> Option<Time> {
        self.observers.iter().map(|observer| observer.due(self.scheduler.stage.now())).min()
    }

    fn sample(&mut self) -> Result {
        let now = self.scheduler.stage.now();
        self.look(|observer| observer.due(now) <= now)
    }

    /// Whatever can fail here halts the stage.
    fn report(&mut self, _: Result) {
        let stage = &mut self.scheduler.stage;
        let (health, now, is_waiting) = (stage.sync(), stage.now(), stage.expects_arrivals());
        if self.control.is_stopped && health.is_ok() {
            _ = self.look(|observer| observer.last != Some(now));
        }
        if health.is_err() || self.control.goal == Goal::Paused || self.control.is_stopped {
            self.control.goal = Goal::Paused;
            self.answer_goal(health.map(|()| now).map_err(SchedulerError::from));
        }
        if !is_waiting || self.control.is_stopped {
            let answer = if is_waiting { Err(SchedulerError::Ended) } else { Ok(now) };
            self.replies.extend(self.awaiting_arrivals.drain(..).map(|it| (it, answer.clone())));
        }
    }
}

impl<W: World> Observer<W> {
    fn due(&self, now: Time) -> Time {
        self.last.map_or(now, |last| last.next_beat(self.every, Time::ZERO))
    }
}

async fn reply(kernel: &Kernel, replies: Vec<(Envelope, Result<Time, SchedulerError>)>) {
    for (asker, answer) in replies {
        // The asker may have stopped waiting.
        _ = kernel.reply_to(&asker, answer).await;
    }
}
