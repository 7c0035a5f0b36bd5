//! The scheduler as an agent. It reads commands between slices of work, and does that work on a
//! blocking thread, so a long step never holds up tokio's workers.

use crate::{Scheduler, SchedulerError, View};
use futures::{FutureExt, future::BoxFuture};
use rolecall_activators::Entry;
use rolecall_kernel::{AsyncContext, Envelope, Failure, Kernel, Result, Time, World, shield};
use std::time::Duration;
use tokio::time::Instant;

/// The longest that the scheduler works, beyond finishing an instant, before it reads its mail.
const SLICE: Duration = Duration::from_millis(10);

/// How many turns may pass between two looks at the wall clock.
const TURNS_PER_LOOK: u64 = 256;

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
    With(Errand<W>),
}

type Errand<W> = Box<dyn FnOnce(&mut Driver<W>) + Send>;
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

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Paused,
    Forever,
    Until(Time),
    Steps(u64),
}

#[doc(hidden)]
pub struct Driver<W: World> {
    pub(crate) scheduler: Scheduler<W>,
    pub(crate) observers: Vec<Observer<W>>,
    goal: Goal,
    /// Units to a second, and a moment at which both clocks are known.
    pace: Option<(f64, Instant, Time)>,
    /// Who waits for the goal, and who for free agents to arrive.
    awaiting_goal: Vec<Envelope>,
    awaiting_arrivals: Vec<Envelope>,
    replies: Vec<(Envelope, Result<Time, SchedulerError>)>,
}

/// When there is more work without any new mail.
enum Resume {
    Now,
    At(Instant),
    Never,
}

impl<W: World> Driver<W> {
    pub(crate) fn new(scheduler: Scheduler<W>) -> Self {
        let (observers, awaiting_goal, awaiting_arrivals, replies) = Default::default();
        Self {
            scheduler,
            observers,
            goal: Goal::Paused,
            pace: None,
            awaiting_goal,
            awaiting_arrivals,
            replies,
        }
    }

    pub(crate) async fn live(self, mut cx: AsyncContext<Command<W>>) -> Result {
        let (mut driver, mut resume) = (Box::new(self), Resume::Now);
        loop {
            let mail = driver.scheduler.stage.wait(async {
                match resume {
                    Resume::Now => tokio::task::unconstrained(cx.recv()).now_or_never(),
                    Resume::At(moment) => tokio::time::timeout_at(moment, cx.recv()).await.ok(),
                    Resume::Never => Some(cx.recv().await),
                }
            });
            let (command, envelope) = match mail.await.flatten() {
                Some(Some((command, envelope))) => (Some(command), Some(envelope)),
                Some(None) => (Some(Command::Stop), None),
                None => (None, None),
            };
            let stops = matches!(command, Some(Command::Stop));
            let work = move || {
                let resume = driver.work(command, envelope.filter(Envelope::is_question));
                (driver, resume)
            };
            (driver, resume) = tokio::task::spawn_blocking(work).await?;
            driver.deliver_samples(&cx).await;
            let replies = std::mem::take(&mut driver.replies);
            if stops {
                tokio::task::spawn_blocking(|| drop(driver)).await?;
                reply(&cx, replies).await;
                return Ok(());
            }
            reply(&cx, replies).await;
        }
    }

    async fn deliver_samples(&mut self, kernel: &Kernel) {
        for mut observer in std::mem::take(&mut self.observers) {
            let mut heard = true;
            for sample in std::mem::take(&mut observer.samples) {
                heard = heard && sample(kernel).await;
            }
            self.observers.extend(heard.then_some(observer));
        }
    }

    fn work(&mut self, command: Option<Command<W>>, asker: Option<Envelope>) -> Resume {
        // Mail that was sent before a command takes effect before it.
        _ = self.scheduler.stage.sync();
        let busy = command.is_some();
        if let Some(command) = command {
            let sets_goal = matches!(command, Command::RunUntil(_) | Command::Step(_));
            match self.obey(command) {
                Ok(()) if sets_goal => self.awaiting_goal.extend(asker),
                Ok(()) => self.awaiting_arrivals.extend(asker),
                Err(error) => self.replies.extend(asker.map(|asker| (asker, Err(error)))),
            }
        }
        let resume = if busy { Ok(Resume::Now) } else { self.advance() };
        let health = self.scheduler.stage.sync();
        if health.is_err() {
            self.goal = Goal::Paused;
        }
        let now = self.scheduler.stage.now();
        if self.goal == Goal::Paused {
            self.answer_goal(health.map(|()| now).map_err(SchedulerError::from));
        }
        if !self.scheduler.stage.expects_arrivals() {
            self.replies.extend(self.awaiting_arrivals.drain(..).map(|asker| (asker, Ok(now))));
        }
        match resume {
            // What has just come from outside may have made something due.
            Ok(Resume::Never)
                if self.goal != Goal::Paused
                    && !self.scheduler.stage.expects_arrivals()
                    && self.scheduler.next_due() != Ok(None) =>
            {
                Resume::Now
            }
            Ok(resume) if self.goal != Goal::Paused => resume,
            _ => Resume::Never,
        }
    }

    fn answer_goal(&mut self, answer: Result<Time, SchedulerError>) {
        self.replies.extend(self.awaiting_goal.drain(..).map(|asker| (asker, answer.clone())));
    }

    fn set_goal(&mut self, goal: Goal) {
        let now = self.scheduler.stage.now();
        self.answer_goal(Ok(now));
        self.goal = goal;
        self.pace = self.pace.map(|(pace, ..)| (pace, Instant::now(), now));
    }

    fn obey(&mut self, command: Command<W>) -> Result<(), SchedulerError> {
        match command {
            Command::Run => self.set_goal(Goal::Forever),
            Command::RunUntil(time) => self.set_goal(Goal::Until(time)),
            Command::Step(steps) => self.set_goal(Goal::Steps(steps)),
            Command::Pause => self.set_goal(Goal::Paused),
            Command::Pace(Some(pace)) if !(pace > 0.0 && pace.is_finite()) => {
                return Err(SchedulerError::Pace(pace));
            }
            Command::Pace(pace) => {
                self.pace = pace.map(|pace| (pace, Instant::now(), self.scheduler.stage.now()))
            }
            Command::Add(entry) => drop(self.scheduler.add(entry)?),
            Command::Remove(name) => self.scheduler.remove(&name)?,
            Command::Replace(name, entry) => self.scheduler.replace(&name, entry)?,
            Command::Reorder(names) => self.scheduler.reorder(&names)?,
            Command::LetGo => self.scheduler.let_go()?,
            Command::Stop => {
                self.set_goal(Goal::Paused);
                let now = self.scheduler.stage.now();
                if self.scheduler.stage.health().is_ok() {
                    _ = self.sample(|observer| observer.last != Some(now));
                }
                self.replies.extend(
                    self.awaiting_arrivals
                        .drain(..)
                        .map(|asker| (asker, Err(SchedulerError::Ended))),
                );
            }
            Command::With(work) => work(self),
        }
        Ok(())
    }

    /// Does one slice of work towards the goal.
    fn advance(&mut self) -> Result<Resume, Failure> {
        if self.goal == Goal::Paused || self.scheduler.stage.expects_arrivals() {
            return Ok(Resume::Never);
        }
        let (began, mut work) = (std::time::Instant::now(), self.scheduler.schedule.turns());
        let (mut next, mut rounds) = (self.scheduler.next_due()?, 0);
        loop {
            // Samples are taken when all that is due at their time has run.
            let end = if let Goal::Until(end) = self.goal { Some(end) } else { None };
            let instant = next
                .filter(|next| end.is_none_or(|end| *next <= end) && self.goal != Goal::Steps(0));
            let now = self.scheduler.stage.now();
            let is_before = |sample: &Time| {
                instant.map_or(*sample <= end.unwrap_or(now), |instant| *sample < instant)
            };
            let sample =
                self.observers.iter().map(|observer| observer.due(now)).min().filter(is_before);
            let target = sample.or(instant).or(end);
            if let Some(moment) = target.and_then(|target| self.too_early_for(target)) {
                return Ok(Resume::At(moment));
            }
            if let Some(time) = sample {
                self.scheduler.stage.advance_to(time);
                self.sample(|observer| observer.due(now) <= time)?;
            } else if let Some(time) = instant {
                next = self.scheduler.run_instant(time)?;
                if let Goal::Steps(steps) = &mut self.goal {
                    *steps -= 1;
                }
            } else {
                self.scheduler.stage.advance_to(end.unwrap_or(now));
                if self.goal != Goal::Forever {
                    self.goal = Goal::Paused;
                }
                return Ok(Resume::Never);
            }
            // An instant without turns may still be long, as when a large world evolves.
            rounds += 1;
            let turns = self.scheduler.schedule.turns();
            if turns - work >= TURNS_PER_LOOK || rounds < 16 || rounds % 16 == 0 {
                work = turns;
                if began.elapsed() >= SLICE {
                    return Ok(Resume::Now);
                }
            }
        }
    }

    /// The moment at which the pace allows the clock to reach `time`, if that is still to come.
    #[inline]
    fn too_early_for(&self, time: Time) -> Option<Instant> {
        let (pace, wall, clock) = self.pace?;
        let wait = ((time - clock).as_f64() / pace).min(Time::MAX.as_f64());
        Some(wall + Duration::from_secs_f64(wait)).filter(|moment| *moment > Instant::now())
    }

    fn sample(&mut self, is_due: impl Fn(&Observer<W>) -> bool) -> Result<(), Failure> {
        for observer in self.observers.iter_mut().filter(|observer| is_due(observer)) {
            observer.last = Some(self.scheduler.stage.now());
            match shield(|| Ok((observer.look)(&self.scheduler.view()))) {
                Ok(sample) => observer.samples.push(sample),
                Err(error) => {
                    return Err(self
                        .scheduler
                        .stage
                        .halt(None, &anyhow::anyhow!("a probe {error}")));
                }
            }
        }
        Ok(())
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
