//! A run under way: its state, what has been done to it, and what is still to be done to it.

mod change;

use crate::{
    Report, Run,
    change::Intervention,
    checkpoint::{self, Header},
    output::write_whole,
    recipe::Recipe,
    simulation::Simulation,
};
use anyhow::{Context, ensure};
use futures::executor::block_on;
use rolecall_input::InputError;
use rolecall_kernel::{Kernel, Result, Time, shield};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};
use tokio::runtime::Handle;
use tracing::subscriber::{NoSubscriber, with_default};

pub(crate) struct Course {
    /// With the seed, the parameters and the schedule as they now are.
    pub run: Run,
    /// With those of the start, once they have changed.
    origin: Option<Recipe>,
    pub simulation: Box<dyn Simulation>,
    pub history: Vec<Intervention>,
    script: VecDeque<Intervention>,
    is_repeatable: bool,
    runtime: Handle,
    /// The time spent on saving.
    pub aside: Duration,
}

/// Sets a run up, and puts a saved state in the place of that.
fn restore(run: &Run, kernel: &Kernel, state: &[u8], digest: &str) -> Result<Box<dyn Simulation>> {
    // What the set-up logs was logged when the run began.
    let mut simulation = with_default(NoSubscriber::new(), || shield(|| run.build(kernel)))?;
    let restored = shield(|| {
        simulation.restore(state)?;
        ensure!(
            simulation.digest()?.to_string() == digest,
            "its state reads back with another digest"
        );
        Ok(())
    });
    restored.inspect_err(|_| simulation.abandon())?;
    Ok(simulation)
}

impl Course {
    /// Sets a run up, or restores and forks it.
    pub fn begin(run: &Run, kernel: &Kernel, runtime: &Handle) -> Result<Self> {
        let (mut run, mut origin, mut history) = (run.clone(), None, Vec::new());
        let (past, mut is_repeatable) = (run.past.take(), run.is_repeatable());
        let simulation = match &past {
            None => shield(|| run.build(kernel))?,
            Some(past) => {
                let Header { digest, interventions, repeatable, .. } = &past.header;
                (history, is_repeatable) = (interventions.clone(), *repeatable);
                origin = Some(past.header.origin.clone());
                restore(&run, kernel, &past.state, digest).map_err(|error| past.misfit(error))?
            }
        };
        let (script, runtime) = (std::mem::take(&mut run.script).into(), runtime.clone());
        let aside = Duration::ZERO;
        let mut it =
            Self { run, origin, simulation, history, script, is_repeatable, runtime, aside };
        past.map_or(Ok(()), |_| it.catch_up())?;
        Ok(it)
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
            self.simulation.run_while(now, &|_| true)?;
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
            let save = self.run.save_every.map(|every| self.now().next_beat(every, Time::ZERO));
            let stops = save.into_iter().chain(self.script.front().map(|it| it.ticks));
            let target = stops.fold(until, Time::min);
            self.simulation.run_while(target, goes_on)?;
            let now = self.now();
            if Some(now) == save
                && now < self.run.until
                && let Err(error) = self.save()
            {
                tracing::warn!(
                    "at time {now}, {error:#}; any earlier checkpoint is kept, and the run goes on"
                );
            }
            if now >= until || now < target {
                return Ok(());
            }
        }
    }

    /// The run as it began, with its present end.
    pub fn origin(&self) -> Recipe {
        let present = self.run.recipe();
        let Some(origin) = self.origin.clone() else { return present };
        Recipe { until: present.until, every: present.every, strict: present.strict, ..origin }
    }

    /// A checkpoint's bytes. They are read back first, so that none is written which cannot be resumed.
    pub fn checkpoint(&mut self, looks_ahead: bool) -> Result<Vec<u8>> {
        let (began, kernel) = (Instant::now(), self.run.kernel(&self.runtime));
        let state = shield(|| self.simulation.save(looks_ahead))?;
        let digest = self.simulation.digest()?.to_string();
        let trial = restore(&self.run, &kernel, &state, &digest).map(|mut it| it.abandon());
        block_on(kernel.shutdown());
        self.aside += began.elapsed();
        trial?;
        let (origin, present, interventions) =
            (self.origin(), self.run.recipe(), self.history.clone());
        let (ticks, repeatable) = (self.now(), self.is_repeatable);
        checkpoint::encode(
            &Header { ticks, digest, repeatable, origin, interventions, present },
            &state,
        )
    }

    /// Writes the run's checkpoint, if it is to have one.
    pub fn save(&mut self) -> Result {
        let Some(path) = self.run.save.clone() else { return Ok(()) };
        write_whole(&path, &self.checkpoint(false).context("the run cannot be saved")?)
    }

    /// Refuses a run that is to be saved and cannot be. One that fails to start is left to do so.
    pub fn try_saving(run: &Run, runtime: &Handle) -> Result<(), InputError> {
        let kernel = run.kernel(runtime);
        let begun = with_default(NoSubscriber::new(), || Self::begin(run, &kernel, runtime));
        let tried = begun.map_or(Ok(()), |mut course| {
            let tried = course.checkpoint(true).map(drop);
            course.simulation.abandon();
            tried
        });
        block_on(kernel.shutdown());
        tried.map_err(|error| InputError::new(format!("the run cannot be saved: {error:#}")))
    }

    pub fn report(&self, ran: Result, elapsed: Duration) -> Report {
        let report =
            self.run.report(Some(&*self.simulation), ran, elapsed.saturating_sub(self.aside));
        Report { repeatable: self.is_repeatable, ..report }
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
