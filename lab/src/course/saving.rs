//! Saving a run under way, and going on from a checkpoint.
//!
//! A guest is more than its data: a script has variables, closures and orders of keys, and a module
//! its memory. So the checkpoint of a run with guests holds its recipe and history, which are replayed.

use super::Course;
use crate::{
    Run,
    checkpoint::{self, Checkpoint, Header},
    output::write_whole,
    simulation::Simulation,
};
use anyhow::{Context, ensure};
use futures::executor::block_on;
use rolecall_input::InputError;
use rolecall_kernel::{Kernel, Result, Supplement, shield};
use std::{sync::Arc, time::Instant};
use tokio::runtime::Handle;
use tracing::subscriber::{NoSubscriber, with_default};

/// What a run logs up to a checkpoint was logged when it first got there.
fn quietly<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    with_default(NoSubscriber::new(), || shield(work))
}

/// Sets a run up, and puts a saved state in the place of that.
fn restore(
    run: &Run,
    kernel: &Kernel,
    (state, supplement): (&[u8], &Supplement),
    digest: &str,
) -> Result<Box<dyn Simulation>> {
    let mut simulation = quietly(|| run.build(kernel))?;
    let restored = shield(|| {
        simulation.restore(state, supplement)?;
        ensure!(
            simulation.digest()?.to_string() == digest,
            "its state reads back with another digest"
        );
        simulation.upgrade()
    });
    restored.inspect_err(|_| simulation.abandon())?;
    Ok(simulation)
}

impl Course {
    /// The run at a checkpoint's time, before any fork.
    pub(super) fn resume(
        mut run: Run,
        past: Arc<Checkpoint>,
        kernel: &Kernel,
        runtime: &Handle,
    ) -> Result<Self> {
        let Header { digest, supplement, .. } = &past.header;
        let (simulation, base) = match run.lead_up.take() {
            None => {
                let restored = restore(&run, kernel, (&past.state, supplement), digest);
                (restored.map_err(|error| past.misfit(error))?, Some(past.clone()))
            }
            Some(lead_up) => {
                let lead_up = (*lead_up).clone().threads(run.threads);
                let goes_on = |_| !run.progress.is_interrupted();
                let replayed = quietly(|| {
                    let mut course = Self::begin(&lead_up, kernel, runtime)?;
                    course.run_while(lead_up.until, &goes_on)?;
                    course.catch_up()?;
                    let is_same = course.simulation.digest()?.to_string() == *digest;
                    ensure!(is_same, "its replay ends with another digest");
                    Ok(course)
                });
                ensure!(!run.progress.is_interrupted(), "it was interrupted before the checkpoint");
                let Self { mut simulation, base, .. } = replayed.map_err(|it| past.misfit(it))?;
                simulation.set_on_guest_failure(run.on_guest_failure);
                (simulation, base)
            }
        };
        Ok(Self {
            origin: Some(past.header.origin.clone()),
            history: past.header.interventions.clone(),
            is_repeatable: past.header.repeatable,
            base,
            ..Self::new(run, simulation, runtime)
        })
    }

    /// A checkpoint's bytes. A state is read back first, so that none is written which cannot be resumed.
    pub fn checkpoint(&mut self, looks_ahead: bool) -> Result<Vec<u8>> {
        let (began, replayed) = (Instant::now(), !self.simulation.programs().is_empty());
        ensure!(
            self.is_repeatable || !replayed,
            "a run with guests is resumed by replaying it, and one that has used the policy `free` or \
             an outside process does not repeat"
        );
        let mut header = Header {
            ticks: self.now(),
            digest: self.simulation.digest()?.to_string(),
            repeatable: self.is_repeatable,
            origin: self.origin(),
            interventions: self.history.clone(),
            present: self.run.recipe(),
            supplement: self.simulation.supplement(),
            replayed,
            base: None,
        };
        if replayed {
            header.base = self.base.as_ref().map(|base| Box::new(base.header.clone()));
            return checkpoint::encode(&header, self.base.as_ref().map_or(&[], |base| &base.state));
        }
        let state = shield(|| self.simulation.save(looks_ahead))?;
        let kernel = self.run.kernel(&self.runtime);
        let trial = restore(&self.run, &kernel, (&state, &header.supplement), &header.digest);
        let trial = trial.map(|mut it| it.abandon());
        block_on(kernel.shutdown());
        self.aside += began.elapsed();
        trial.and_then(|()| checkpoint::encode(&header, &state))
    }

    /// Writes the run's checkpoint, if it is to have one.
    pub fn save(&mut self) -> Result {
        let Some(path) = self.run.save.clone() else { return Ok(()) };
        write_whole(&path, &self.checkpoint(false).context("the run cannot be saved")?)
    }

    /// Refuses a run that could not be saved at some later time.
    pub fn check_savable(&mut self) -> Result<(), InputError> {
        let tried = self.checkpoint(true).map(drop);
        tried.map_err(|error| InputError::new(format!("the run cannot be saved: {error:#}")))
    }

    /// The same for a run that has not begun. One that fails to start is left to do so.
    pub fn try_saving(run: &Run, runtime: &Handle) -> Result<(), InputError> {
        let kernel = run.kernel(runtime);
        let tried = quietly(|| Self::begin(run, &kernel, runtime)).map_or(Ok(()), |mut course| {
            let tried = course.check_savable();
            course.simulation.abandon();
            tried
        });
        block_on(kernel.shutdown());
        tried
    }
}
