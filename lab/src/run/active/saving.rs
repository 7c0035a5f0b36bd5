//! Saving a run under way, and going on from a checkpoint.
//!
//! Some state is more than data: a script has variables and closures, a module its memory, a process
//! its future, and an open question the code that takes its answer. The checkpoint of such a run holds its recipe and its
//! history, which are replayed.

use super::ActiveRun;
use crate::{
    Run,
    model::simulation::Simulation,
    store::{
        checkpoint::{self, Checkpoint, Header},
        format, write_whole,
    },
};
use anyhow::{Context, ensure};
use futures::executor::block_on;
use rolecall_engine::Undeclared;
use rolecall_input::InputError;
use rolecall_kernel::{Kernel, Result, shield};
use std::{sync::Arc, time::Instant};
use tokio::runtime::Handle;
use tracing::subscriber::{NoSubscriber, with_default};

/// What a run logs up to a checkpoint was logged when it first got there.
fn quietly<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    with_default(NoSubscriber::new(), || shield(work))
}

/// Sets a run up, and puts a saved state in the place of that.
fn restore(run: &Run, kernel: &Kernel, header: &Header, state: &[u8]) -> Result<Simulation> {
    let mut simulation = quietly(|| run.build(kernel))?;
    let restored = shield(|| {
        if header.format == 1 {
            return simulation.restore_format_1(state, &run.former_types);
        }
        simulation.restore(state)?;
        let is_same = simulation.digest()?.to_string() == header.digest;
        ensure!(is_same, "its state reads back with another digest");
        Ok(())
    });
    restored.inspect_err(|_| simulation.stage_mut().abandon())?;
    Ok(simulation)
}

impl ActiveRun {
    /// The run at a checkpoint's time, before any fork.
    pub(super) fn resume(
        mut run: Run,
        past: Arc<Checkpoint>,
        kernel: &Kernel,
        runtime: &Handle,
    ) -> Result<Self> {
        let (simulation, base) = match run.lead_up.take() {
            None => {
                let restored = restore(&run, kernel, &past.header, &past.state);
                (restored.map_err(|error| past.misfit(error))?, Some(past.clone()))
            }
            Some(lead_up) => {
                let lead_up = (*lead_up).clone().threads(run.threads);
                let goes_on = |_| !run.progress.is_interrupted();
                let replayed = quietly(|| {
                    let mut active = Self::begin(&lead_up, kernel, runtime)?;
                    active.run_while(lead_up.until, &goes_on)?;
                    active.catch_up()?;
                    let is_same = active.simulation.digest()?.to_string() == past.header.digest;
                    ensure!(is_same, "its replay ends with another digest");
                    Ok(active)
                });
                ensure!(!run.progress.is_interrupted(), "it was interrupted before the checkpoint");
                let Self { mut simulation, base, .. } = replayed.map_err(|it| past.misfit(it))?;
                simulation.stage_mut().on_guest_failure = run.on_guest_failure;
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

    /// A checkpoint's bytes.
    pub fn checkpoint(&mut self, looks_ahead: bool) -> Result<Vec<u8>> {
        let mut header = Header {
            format: format::CHECKPOINT,
            ticks: self.now(),
            digest: self.simulation.digest()?.to_string(),
            repeatable: self.is_repeatable,
            origin: self.origin(),
            interventions: self.history.clone(),
            present: self.run.recipe(),
            replayed: false,
            base: None,
        };
        let repeats = self.is_repeatable && !self.simulation.stage().has_had_outside_mail();
        let is_data =
            self.simulation.programs().is_empty() && self.run.model.declarations.scope.is_none();
        if is_data && self.run.course.is_idle() {
            match self.state(&header, looks_ahead) {
                Err(error) if repeats && error.is::<Undeclared>() => {}
                state => return checkpoint::encode(&header, &state?),
            }
        }
        ensure!(
            repeats,
            "a run with guests, summaries or a condition to stop at is resumed by replaying it, and one that has used the policy `free` or \
             an outside process does not repeat"
        );
        (header.replayed, header.base) =
            (true, self.base.as_ref().map(|it| Box::new(it.header.clone())));
        checkpoint::encode(&header, self.base.as_ref().map_or(&[], |base| &base.state))
    }

    /// It is read back, so that none is written which cannot be resumed.
    fn state(&mut self, header: &Header, looks_ahead: bool) -> Result<Vec<u8>> {
        let (began, state) = (Instant::now(), shield(|| self.simulation.save(looks_ahead))?);
        let kernel = self.run.kernel(&self.runtime);
        let trial =
            restore(&self.run, &kernel, header, &state).map(|mut it| it.stage_mut().abandon());
        block_on(kernel.shutdown());
        self.aside += began.elapsed();
        trial.map(|()| state)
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
        let tried = quietly(|| Self::begin(run, &kernel, runtime)).map_or(Ok(()), |mut active| {
            let tried = active.check_savable();
            active.simulation.stage_mut().abandon();
            tried
        });
        block_on(kernel.shutdown());
        tried
    }
}
