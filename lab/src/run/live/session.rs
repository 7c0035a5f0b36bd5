//! The Scheduler of a live run.

use super::{
    Request, SCHEDULER, SchedulerAddress, State, mail::MailArchive, refusal, series::Series,
    views::ViewCache,
};
use crate::{
    Change, Changed, Report, Run, Status,
    run::{active::ActiveRun, on_runtime, record::Record, restart::Past},
};
use futures::executor::block_on;
use rolecall_engine::Stage;
use rolecall_input::Given;
use rolecall_kernel::{Envelope, Kernel, Result, Time, shield};
use rolecall_scheduler::{Control, Driven, Goal};
use serde_json::{Value, json};
use std::{
    sync::{Arc, mpsc::Sender},
    time::{Duration, Instant},
};
use tokio::runtime::Handle;

pub(super) struct Session {
    pub active: ActiveRun,
    /// The run as it was started, with the end that the user last gave it.
    pub start: Run,
    pub kernel: Kernel,
    pub record: Record,
    pub control: Control,
    is_finished: bool,
    pub error: Option<String>,
    /// Each is dropped when the run comes to rest.
    pub waiters: Vec<Sender<()>>,
    /// The same, or when it is given another goal.
    pub pursuers: Vec<Sender<()>>,
    /// How its system looked when it was told to pause at the next change.
    pub unchanged: Option<Value>,
    /// How many guests had been removed at the latest injection.
    pub earlier_removals: u64,
    /// Goes up whenever the run may have changed.
    pub revision: u64,
    pub elapsed: Duration,
    sampled: Option<Time>,
    pub series: Series,
    pub views: ViewCache,
    pub mail: MailArchive,
}

impl Driven for Session {
    type Mail = Request;

    fn parts(&mut self) -> (&mut Stage, &mut Control) {
        (self.active.simulation.stage_mut(), &mut self.control)
    }

    fn obey(&mut self, request: Request, _: Envelope) {
        (request.job)(self);
    }

    fn next_due(&mut self) -> Result<Option<Time>> {
        Ok(self.active.simulation.next_due()?)
    }

    fn run_while(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result {
        let (began, progress) = (Instant::now(), self.active.run.progress.clone());
        self.revision += 1;
        let ran = self.active.run_while(until, &|now| goes_on(now) && !progress.is_interrupted());
        self.elapsed += began.elapsed();
        if self.unchanged.as_ref().is_some_and(|it| *it != self.system_and_news()) {
            self.control.goal = Goal::Paused;
        }
        ran
    }

    fn next_sample(&self) -> Option<Time> {
        let Run { every, until, .. } = self.active.run;
        Some(self.active.now().next_beat(every, Time::ZERO).min(until))
    }

    fn sample(&mut self) -> Result {
        let is_last = self.active.now() == self.active.run.until;
        let is_needed = self.record.takes_samples() || !self.is_racing() || is_last;
        if is_needed || self.series.is_cheap(self.elapsed) {
            return self.sample_once();
        }
        self.series.has_skipped = true;
        Ok(())
    }

    fn report(&mut self, ran: Result) {
        self.attempt(|_| ran);
        self.tend_archive();
        if self.state() != State::Running {
            self.attempt(|it| it.record.flush());
            self.waiters.clear();
            self.pursuers.clear();
            self.unchanged = None;
        }
    }

    fn end(&self) -> Option<Time> {
        Some(self.active.run.until)
    }

    fn is_interrupted(&self) -> bool {
        self.active.run.progress.is_interrupted()
    }
}

impl Session {
    pub fn serve(run: Run, ready: Sender<SchedulerAddress>) -> Result<Report> {
        on_runtime(|runtime| {
            let kernel = run.kernel(runtime);
            let (mut session, cx) =
                (Self::open(&run, kernel.clone(), runtime)?, kernel.services().attach()?);
            kernel.register::<Request>("scheduler command")?;
            block_on(cx.join(SCHEDULER))?;
            _ = ready.send(SchedulerAddress(kernel.clone(), cx.address()));
            session.drive_here(cx, runtime);
            session.is_finished = true;
            session.attempt(|it| {
                it.sampled = None;
                it.active.conclude().and_then(|()| it.sample_once())
            });
            let (report, traced) = (session.summarise(), session.record.end_trace());
            drop(session);
            block_on(kernel.shutdown());
            traced.and(report)
        })
    }

    fn open(run: &Run, kernel: Kernel, runtime: &Handle) -> Result<Self> {
        let (resumed, record) = run.make_ready(&kernel, runtime)?;
        let (mail, began) = (MailArchive::open(&kernel), Instant::now());
        let mut session = Self {
            active: resumed.map_or_else(|| ActiveRun::begin(run, &kernel, runtime), Ok)?,
            elapsed: began.elapsed(),
            kernel,
            record,
            control: Control::default(),
            is_finished: false,
            error: None,
            start: run.clone(),
            waiters: Vec::new(),
            pursuers: Vec::new(),
            unchanged: None,
            earlier_removals: 0,
            revision: 0,
            sampled: None,
            series: Series::default(),
            views: ViewCache::default(),
            mail,
        };
        session.attempt(|it| it.finish_instant().and_then(|()| it.sample_once()));
        Ok(session)
    }

    pub fn state(&self) -> State {
        match self.control.goal {
            _ if self.is_finished => State::Finished,
            Goal::Paused => State::Paused,
            _ => State::Running,
        }
    }

    pub fn past(&self) -> Past {
        let ActiveRun { history, simulation, is_repeatable, .. } = &self.active;
        Past {
            start: self.start.clone(),
            history: history.clone(),
            programs: simulation.programs().into_iter().map(|it| it.0).collect(),
            now: simulation.now(),
            repeats: *is_repeatable && !simulation.stage().has_had_outside_mail(),
        }
    }

    pub fn system_and_news(&self) -> Value {
        json!([self.active.simulation.describe_system(), self.active.simulation.messages().last()])
    }

    /// Whether time that is spent on looking would slow it.
    pub fn is_racing(&self) -> bool {
        self.control.goal == Goal::End && self.control.pace().is_none()
    }

    /// An error of `work` ends the run.
    pub fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result) {
        if self.error.is_none() {
            self.error = shield(|| work(self)).err().map(|error| format!("{error:#}"));
        }
        let is_over = self.error.is_some() || self.active.now() >= self.active.run.until;
        if is_over && !std::mem::replace(&mut self.is_finished, true) {
            self.control.goal = Goal::Paused;
            if let Err(error) = self.summarise() {
                tracing::warn!("{error:#}; it is tried again when the run is stopped");
            }
            self.mail.end_traces();
        }
    }

    /// Logs the interventions, and runs what is due now.
    fn finish_instant(&mut self) -> Result {
        self.record.log(&self.active.history).and(self.run_while(self.active.now(), &|_| true))
    }

    fn sample_once(&mut self) -> Result {
        let now = self.active.now();
        if self.sampled.replace(now) != Some(now) {
            self.series.take(now, || self.active.simulation.metrics())?;
            self.series.tabulate(now);
            self.record.sample(now, &self.series.latest)?;
            self.record.log(&self.active.history)?;
        }
        Ok(())
    }

    fn summarise(&mut self) -> Result<Report> {
        let ran = self.error.clone().map_or(Ok(()), |error| Err(anyhow::Error::msg(error)));
        let mut report = self.active.report(ran, self.elapsed);
        if self.control.is_stopped && report.status == Status::Interrupted {
            report.status = Status::Stopped;
        }
        let saved = match self.active.unsaved.take() {
            None if self.error.is_none() && !self.active.is_concluded() => self.active.save(),
            unsaved => unsaved.map_or(Ok(()), Err),
        };
        self.record
            .summarise(&report, &self.active.run, Some(&self.active))
            .and(saved)
            .map(|()| report)
    }

    pub fn change(&mut self, change: &Change) -> Result<Changed> {
        self.check_open()?;
        let removals = self.active.simulation.counts().removals;
        let changed = self.active.change(change);
        if changed.is_ok() && matches!(change, Change::Inject(..)) {
            self.earlier_removals = removals;
        }
        self.views = ViewCache::default();
        self.attempt(Self::finish_instant);
        self.error
            .iter()
            .try_for_each(|error| Err(anyhow::anyhow!("the run has failed: {error}")))?;
        changed
    }

    pub fn set_goal(&mut self, goal: Goal) -> Result {
        if goal != Goal::Paused {
            self.check_open()?;
        }
        self.control.set_goal(goal, self.active.now());
        self.pursuers.clear();
        self.unchanged = None;
        Ok(())
    }

    pub fn set_until(&mut self, given: &Given) -> Result {
        let (now, until) =
            (self.active.now(), given.time(self.active.run.model.declarations.unit)?);
        if self.error.is_some() || self.active.has_stopped() {
            return self.check_open();
        } else if until < now {
            return Err(given.must_be(format!("the present time, {now}, or later")).into());
        }
        let mut run = self.active.run.clone();
        run.until = until;
        run.out.iter().try_for_each(|_| run.check_samples())?;
        self.active.run = run;
        let start = &mut self.start;
        start.scenario = Arc::new((*start.scenario).clone().without("--until", "").until(until));
        start.until = until;
        self.is_finished = false;
        self.attempt(|it| if until == now { it.sample_once() } else { Ok(()) });
        Ok(())
    }

    pub fn check_open(&self) -> Result {
        match &self.error {
            Some(error) => Err(refusal(format!("the run has failed: {error}"))),
            None if self.active.simulation.course.stops_at(self.active.now()) => Err(refusal(
                format!("the run has met its condition to stop, at time {}", self.active.now()),
            )),
            None if self.is_finished => Err(refusal(format!(
                "the run has finished, at time {}; move its end to go on",
                self.active.run.until
            ))),
            None => Ok(()),
        }
    }
}
