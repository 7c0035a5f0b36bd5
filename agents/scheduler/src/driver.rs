//! The Scheduler agent's loop, which drives every run: it obeys its mail between two instants, and
//! otherwise runs towards its goal, at its pace, with a stop at each sample.

use futures::{FutureExt, executor::block_on};
use rolecall_engine::Stage;
use rolecall_kernel::{Envelope, Kernel, Result, TaskContext, Time, shield};
use std::{cell::Cell, time::Duration};
use tokio::{
    runtime::Handle,
    task::{spawn_blocking, unconstrained},
    time::{Instant, timeout_at},
};

/// The longest that it works, beyond finishing an instant, before the world's free agents may act.
const SLICE: Duration = Duration::from_millis(10);
/// How soon one that rests on a thread of its own sees an interruption.
const REST: Duration = Duration::from_millis(100);
/// The most messages that it obeys between two instants.
const MAX_MAIL: usize = 64;

/// How far a scheduler is to run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Goal {
    /// No further.
    #[default]
    Paused,
    /// To the run's end, if it has one.
    End,
    /// To this time.
    Until(Time),
    /// For this many instants, at full speed.
    Steps(u64),
}

/// What a scheduler's mail sets.
#[derive(Debug, Default)]
pub struct Control {
    /// It becomes `Paused` when it is reached, or when the run fails.
    pub goal: Goal,
    /// Units to a second, and a moment at which both clocks are known.
    pace: Option<(f64, Instant, Time)>,
    /// Ends the agent.
    pub is_stopped: bool,
}

impl Control {
    /// The most units of time that pass in a second.
    pub fn pace(&self) -> Option<f64> {
        self.pace.map(|(pace, ..)| pace)
    }

    /// Sets that, from `now` on.
    pub fn set_pace(&mut self, pace: Option<f64>, now: Time) {
        self.pace = pace.map(|pace| (pace, Instant::now(), now));
    }

    /// Sets the goal, from `now` on.
    pub fn set_goal(&mut self, goal: Goal, now: Time) {
        self.goal = goal;
        self.set_pace(self.pace(), now);
    }

    /// How far the pace lets the clock go towards `stop`, or else the moment at which it can go on.
    /// Between instants it goes by whole units.
    fn allow(&mut self, now: Time, next: Time, stop: Time) -> Result<Time, Instant> {
        let Some((pace, since, from)) = self.pace else { return Ok(stop) };
        let (limit, earned) = (now.as_f64() + pace + 1.0, pace * since.elapsed().as_secs_f64());
        // A run that has fallen behind does not rush to catch up.
        if from.as_f64() + earned > limit {
            self.set_pace(Some(pace), now);
        }
        let time = |units| Time::new(units).unwrap_or(Time::MAX);
        let allowed = (from.as_f64() + earned).min(limit);
        let first = next.min(stop).min(now.next_beat(Time::units(1), Time::ZERO));
        let wait = ((first - from).as_f64() / pace).min(Time::MAX.as_f64());
        match since + Duration::from_secs_f64(wait) {
            moment if first > now && moment > Instant::now() => Err(moment),
            _ => Ok(time(allowed.floor()).max(first).min(stop)),
        }
    }
}

/// When there is more work without any new mail.
#[derive(Clone, Copy)]
enum Resume {
    /// Before it reads any, so that mail cannot hold the run up.
    First,
    Now,
    At(Instant),
    Never,
}

/// What a Scheduler agent drives.
pub trait Driven: Sized {
    /// The agent's mail.
    type Mail: Send + 'static;

    /// The stage, and what the mail has set.
    fn parts(&mut self) -> (&mut Stage, &mut Control);
    /// Carries out one message.
    fn obey(&mut self, mail: Self::Mail, envelope: Envelope);
    /// The next instant at which anything is due.
    fn next_due(&mut self) -> Result<Option<Time>>;
    /// Runs what is due up to a time, unless `goes_on` ends that when it is given the clock.
    fn run_while(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result;
    /// When it wants its next [`sample`](Self::sample).
    fn next_sample(&self) -> Option<Time>;
    /// Is called when all that is due at that time has run.
    fn sample(&mut self) -> Result;
    /// Is called after each stretch of work.
    fn report(&mut self, ran: Result);

    /// The time past which it does not run.
    fn end(&self) -> Option<Time> {
        None
    }

    /// Whether the agent is to end at once.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Is the agent `cx`, on the calling thread, until it is stopped or interrupted.
    fn drive_here(&mut self, cx: TaskContext<Self::Mail>, runtime: &Handle) {
        let mut resume = Resume::Now;
        while !self.parts().1.is_stopped && !self.is_interrupted() {
            let timers = runtime.enter();
            resume = match resume {
                Resume::Never => Resume::At(Instant::now() + REST),
                Resume::At(moment) => Resume::At(moment.min(Instant::now() + REST)),
                soon => soon,
            };
            let mail = block_on(unconstrained(listen(self, &cx, resume)));
            drop(timers);
            resume = work(self, mail, &|| cx.has_mail());
        }
    }
}

/// Is the agent `cx` until it is stopped. It works on blocking threads, so a long step never holds
/// up tokio's workers, and awaits `answer` after each stretch.
pub(crate) async fn drive<R: Driven + Send + 'static>(
    (mut run, mut cx): (Box<R>, TaskContext<R::Mail>),
    answer: for<'a> fn(&'a mut R, &'a Kernel) -> futures::future::BoxFuture<'a, ()>,
) -> Result<(Box<R>, TaskContext<R::Mail>)> {
    let mut resume = Resume::Now;
    while !run.parts().1.is_stopped {
        let mail = listen(&mut *run, &cx, resume).await;
        let stretch = move || {
            let (began, looks) = (std::time::Instant::now(), Cell::new(0));
            let is_late = || looks.replace(looks.get() + 1) % 16 == 0 || looks.get() < 16;
            let is_wanted = || cx.has_mail() || (is_late() && began.elapsed() >= SLICE);
            let resume = work(&mut *run, mail, &is_wanted);
            (run, cx, resume)
        };
        (run, cx, resume) = spawn_blocking(stretch).await?;
        answer(&mut run, &cx).await;
    }
    Ok((run, cx))
}

/// Lends the world to its free agents while it waits. The end of the mail stops the run.
async fn listen<R: Driven>(
    run: &mut R,
    cx: &TaskContext<R::Mail>,
    resume: Resume,
) -> Vec<(R::Mail, Envelope)> {
    let (stage, control) = run.parts();
    cx.set_clock(stage.now());
    let first = stage.wait(async {
        match resume {
            Resume::First => None,
            Resume::Now => unconstrained(cx.recv()).now_or_never(),
            Resume::At(moment) => timeout_at(moment, cx.recv()).await.ok(),
            Resume::Never => Some(cx.recv().await),
        }
    });
    let Some(first) = first.await.flatten() else { return Vec::new() };
    control.is_stopped |= first.is_none();
    let others = std::iter::from_fn(|| unconstrained(cx.recv()).now_or_never().flatten());
    first.into_iter().chain(others).take(MAX_MAIL).collect()
}

fn work<R: Driven>(
    run: &mut R,
    mail: Vec<(R::Mail, Envelope)>,
    is_wanted: &dyn Fn() -> bool,
) -> Resume {
    let mut resume = Ok(Resume::First);
    if mail.is_empty() && !run.parts().1.is_stopped {
        _ = run.parts().0.sync();
        resume = shield(|| advance(run, is_wanted));
    }
    for (mail, envelope) in mail {
        // What was sent to the agents before a command takes effect before it.
        _ = run.parts().0.sync();
        if !run.parts().1.is_stopped {
            run.obey(mail, envelope);
        }
    }
    if resume.is_err() {
        run.parts().1.goal = Goal::Paused;
    }
    let next = *resume.as_ref().unwrap_or(&Resume::Never);
    run.report(resume.map(drop));
    // What has come from outside meanwhile may have made something due.
    let (stage, control) = run.parts();
    let may_go_on =
        matches!(next, Resume::Never) && control.goal != Goal::Paused && !stage.expects_arrivals();
    if may_go_on && !matches!(run.next_due(), Ok(None)) { Resume::Now } else { next }
}

/// Runs towards the goal, for one instant at least.
fn advance(run: &mut impl Driven, is_wanted: &dyn Fn() -> bool) -> Result<Resume> {
    loop {
        let (stage, control) = run.parts();
        let (now, goal, is_paced) = (stage.now(), control.goal, control.pace.is_some());
        if goal == Goal::Paused || stage.expects_arrivals() {
            return Ok(Resume::Never);
        }
        let next = if matches!(goal, Goal::Until(_)) && !is_paced { None } else { run.next_due()? };
        let target = match goal {
            Goal::Steps(0) => None,
            Goal::Steps(_) => next.into_iter().chain(run.end()).min(),
            Goal::Until(until) => Some(until),
            _ => run.end(),
        };
        let sample = run.next_sample().map(|sample| sample.max(now));
        let mut stop = match (target, next) {
            (Some(target), _) => sample.map_or(target, |sample| sample.min(target)).max(now),
            (None, _) if sample == Some(now) => now,
            (None, Some(_)) if goal == Goal::End => sample.unwrap_or(Time::MAX),
            (None, _) => {
                run.parts().1.goal = if goal == Goal::End { goal } else { Goal::Paused };
                return Ok(Resume::Never);
            }
        };
        if !matches!(goal, Goal::Steps(_)) {
            match run.parts().1.allow(now, next.unwrap_or(Time::MAX), stop) {
                Ok(allowed) => stop = allowed,
                Err(moment) => return Ok(Resume::At(moment)),
            }
        }
        let was_wanted = Cell::new(false);
        run.run_while(stop, &|clock| {
            was_wanted.set(was_wanted.get() || (clock != now && clock != stop && is_wanted()));
            !was_wanted.get()
        })?;
        if was_wanted.get() || run.is_interrupted() {
            return Ok(Resume::Now);
        }
        // The run may have brought its end forward.
        let end = run.end().filter(|end| *end < stop);
        let (stop, sample, target) = (end.unwrap_or(stop), end.or(sample), end.or(target));
        // A run without an end stands still where its last instant was.
        if target.is_some() || stop == now || run.next_due()?.is_some() {
            run.parts().0.advance_to(stop);
            if sample == Some(stop) {
                run.sample()?;
            }
        }
        let is_at_end = run.end().is_some_and(|end| stop >= end);
        if target.is_some_and(|target| stop >= target) {
            run.parts().1.goal = match run.parts().1.goal {
                Goal::Steps(steps @ 2..) if !is_at_end => Goal::Steps(steps - 1),
                _ => Goal::Paused,
            };
        }
        if is_wanted() {
            return Ok(Resume::Now);
        }
    }
}
