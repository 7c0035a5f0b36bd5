//! A run under way: its state, what has been done to it, and what is still to be done to it.

mod change;
mod saving;

use crate::{
    Change, Report, Run,
    model::simulation::Simulation,
    store::{change::Intervention, checkpoint::Checkpoint, recipe::Recipe},
};
use rolecall_engine::Digest;
use rolecall_input::InputError;
use rolecall_kernel::{Kernel, Result, Time, shield};
use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::runtime::Handle;

pub(crate) struct ActiveRun {
    /// With the seed, the parameters and the schedule as they now are.
    pub run: Run,
    /// With those of the start, once they have changed.
    origin: Option<Recipe>,
    /// The stored state that it has gone on from, if any.
    base: Option<Arc<Checkpoint>>,
    pub simulation: Simulation,
    pub history: Vec<Intervention>,
    script: VecDeque<Intervention>,
    pub is_repeatable: bool,
    runtime: Handle,
    /// The time spent on saving and concluding.
    pub aside: Duration,
    /// Once it is concluded: its digest before that, and why it could not be saved then.
    last_digest: Option<Digest>,
    pub unsaved: Option<anyhow::Error>,
}

impl ActiveRun {
    fn new(mut run: Run, simulation: Simulation, runtime: &Handle) -> Self {
        Self {
            script: std::mem::take(&mut run.script).into(),
            is_repeatable: run.is_repeatable(),
            run,
            origin: None,
            base: None,
            simulation,
            history: Vec::new(),
            runtime: runtime.clone(),
            aside: Duration::ZERO,
            last_digest: None,
            unsaved: None,
        }
    }

    /// Sets a run up, or restores and forks it.
    pub fn begin(run: &Run, kernel: &Kernel, runtime: &Handle) -> Result<Self> {
        let mut run = run.clone();
        let Some(past) = run.past.take() else {
            let simulation = shield(|| run.build(kernel))?;
            return Ok(Self::new(run, simulation, runtime));
        };
        let mut active = Self::resume(run, past, kernel, runtime)?;
        active.catch_up().map(|()| active)
    }

    pub fn now(&self) -> Time {
        self.simulation.now()
    }

    /// When anything next happens.
    pub fn next_due(&mut self) -> Result<Option<Time>> {
        Ok(self
            .simulation
            .next_due()?
            .into_iter()
            .chain(self.script.front().map(|it| it.ticks))
            .min())
    }

    /// Makes the changes that are scripted for the present.
    pub fn catch_up(&mut self) -> Result {
        let now = self.now();
        while let Some(next) = self.script.pop_front_if(|it| it.ticks <= now) {
            self.advance(now, &|_| true)?;
            match self.change(&next.change) {
                Err(error) if next.refused.is_none() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Changes that are scripted for `until` wait, since a sample comes before those of its time.
    pub fn run_while(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result {
        loop {
            if self.now() < until {
                self.catch_up()?;
            }
            if self.has_stopped() {
                return Ok(());
            }
            let save = self.run.save_every.map(|every| self.now().next_beat(every, Time::ZERO));
            let stops = save.into_iter().chain(self.script.front().map(|it| it.ticks));
            let target = stops.chain(self.simulation.next_course_sample()).fold(until, Time::min);
            self.advance(target, goes_on)?;
            let now = self.now();
            if Some(now) == save
                && now < self.run.until
                && let Err(error) = self.save()
            {
                tracing::warn!(
                    "at time {now}, {error:#}; any earlier checkpoint is kept, and the run goes on"
                );
            }
            let is_held_up = now < target || self.simulation.next_course_sample() == Some(now);
            if self.has_stopped() || now >= until || is_held_up {
                return Ok(());
            }
        }
    }

    /// Whether its condition holds, which makes the present its end.
    pub fn has_stopped(&mut self) -> bool {
        let has_stopped = self.simulation.course.stops_at(self.now());
        if has_stopped {
            self.run.until = self.now();
        }
        has_stopped
    }

    /// Runs the simulation, and gives an activator to each role that comes to need one.
    fn advance(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result {
        loop {
            self.simulation.run_while(until, goes_on)?;
            self.log_lost_bridges();
            let roles = self.simulation.take_unstepped_roles();
            if roles.is_empty() {
                return self.simulation.sample_course();
            }
            self.origin.get_or_insert_with(|| self.run.recipe());
            for (role, has_process) in roles {
                let (mut timetable, run) = (self.run.timetable.clone(), &self.run);
                match timetable.adopt(&role, has_process, &run.model.declarations, run.fuses_roles)
                {
                    Some(position) => {
                        self.simulation.fuse(position, &role)?;
                        self.run.timetable = timetable;
                    }
                    None => self.reschedule(timetable)?,
                }
            }
        }
    }

    fn log_lost_bridges(&mut self) {
        for (time, bridge) in self.simulation.lost_bridges() {
            if self.history.iter().all(|it| it.change != Change::Disconnect(bridge)) {
                self.history.push(Intervention::new(time, Change::Disconnect(bridge)));
            }
        }
    }

    /// Ends the run for good, so that its last sample sees what its agents' `end` computes. Its digest
    /// and its checkpoint are those of before, from which a longer run would go on.
    pub fn conclude(&mut self) -> Result {
        let (began, aside) = (Instant::now(), self.aside);
        // An interruption can come before what is due at time 0.
        if self.run.member.is_none() {
            self.advance(self.now(), &|_| true)?;
        }
        self.last_digest = Some(self.simulation.digest()?);
        self.unsaved = self.save().err();
        let finished = self.simulation.finish();
        self.aside = aside + began.elapsed();
        finished
    }

    pub fn is_concluded(&self) -> bool {
        self.last_digest.is_some()
    }

    /// The run as it began, with its present end.
    pub fn origin(&self) -> Recipe {
        let present = self.run.recipe();
        let Some(origin) = self.origin.clone() else { return present };
        Recipe { until: present.until, every: present.every, strict: present.strict, ..origin }
    }

    pub fn report(&self, ran: Result, elapsed: Duration) -> Report {
        let digest = || self.last_digest.clone().map_or_else(|| self.simulation.digest(), Ok);
        let (digest, elapsed) = (ran.and_then(|()| digest()), elapsed.saturating_sub(self.aside));
        let disconnections = self.history.iter().filter_map(|it| match it.change {
            Change::Disconnect(bridge) => Some((it.ticks, bridge)),
            _ => None,
        });
        let disconnections = Vec::from_iter(disconnections);
        Report {
            repeatable: self.is_repeatable && disconnections.is_empty(),
            disconnections,
            ..self.run.report(Some(&self.simulation), digest, elapsed)
        }
    }

    /// Each role that is declared, played or followed, as it is spelt.
    pub fn known_roles(&self) -> Vec<String> {
        let mut roles = Vec::from_iter(self.simulation.roles().into_iter().map(|(name, _)| name));
        let followed = self.run.timetable.roles().filter(|role| !roles.contains(role));
        roles.extend(Vec::from_iter(followed.cloned()));
        roles
    }
}

/// An error for a request that makes no sense.
pub(crate) fn refusal(why: impl std::fmt::Display) -> anyhow::Error {
    InputError::new(format!("{why:#}")).into()
}
