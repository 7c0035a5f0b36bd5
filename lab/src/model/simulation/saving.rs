//! A run's state as bytes, and back.

use super::Simulation;
use rolecall_engine::{Loader, Saver, Snapshot};
use rolecall_kernel::Result;
use rolecall_sos::System;

impl Simulation {
    /// With `looks_ahead`, it also refuses what a later save could fail on.
    pub fn save(&self, looks_ahead: bool) -> Result<Vec<u8>> {
        let (stage, schedule) = self.typed.parts();
        let mut to = Saver::new(stage.kernel());
        to.looks_ahead = looks_ahead;
        to.put(&(&self.launched, &self.stream))?;
        stage.save(&mut to)?;
        schedule.save(&mut to)?;
        stage.save_extras(&mut to)?;
        Ok(to.finish())
    }

    /// It must have been built from the same model, under the schedule that the saved run had last.
    pub fn restore(&mut self, state: &[u8]) -> Result {
        let mut from = Loader::new(self.stage().kernel(), &[], state);
        (self.launched, self.stream) = from.get()?;
        self.install(self.stage().read(&mut from)?, from)
    }

    pub(super) fn install(&mut self, snapshot: Snapshot, mut rest: Loader) -> Result {
        let (stage, schedule) = self.typed.parts_mut();
        stage.restore(snapshot)?;
        schedule.restore(&mut rest)?;
        stage.restore_extras(&mut rest)?;
        rest.finish()?;
        self.system_mut().map_or(Ok(()), |(system, scheduler)| System::resume(scheduler, system))
    }

    pub fn reseed(&mut self, seed: u64) {
        let (stage, schedule) = self.typed.parts_mut();
        stage.reseed(seed);
        schedule.reseed(stage.seed());
        self.stream = stage.seed().named("live");
    }
}
