//! A run's state as bytes, and back.

use super::Running;
use rolecall_hosts::{OpenWorld, Program};
use rolecall_kernel::{Loader, Result, Saver, Supplement};

pub(crate) trait Saving {
    /// With `looks_ahead`, it also refuses what a later save could fail on.
    fn save(&mut self, looks_ahead: bool) -> Result<Vec<u8>>;
    fn supplement(&mut self) -> Supplement;
    /// It must have been built from the same model, under the schedule that the saved run had last.
    fn restore(&mut self, state: &[u8], supplement: &Supplement) -> Result;
    /// Adds what a checkpoint of an earlier version lacks, once its digest has been checked.
    fn upgrade(&mut self) -> Result;
    /// Drops the agents without calling their `end`.
    fn abandon(&mut self);
    fn reseed(&mut self, seed: u64);
}

impl<W: OpenWorld> Saving for Running<W> {
    fn save(&mut self, looks_ahead: bool) -> Result<Vec<u8>> {
        let mut to = Saver::new(self.scheduler.kernel());
        to.looks_ahead = looks_ahead;
        // The guests' programs: a run that has any is replayed instead.
        to.put(&Vec::<(String, Vec<u8>)>::new())?;
        to.put(&(&self.launched, &self.stream))?;
        let (stage, schedule) = self.scheduler.parts();
        stage.save(&mut to)?;
        schedule.save(&mut to)?;
        Ok(to.finish())
    }

    fn supplement(&mut self) -> Supplement {
        self.scheduler.parts().0.supplement()
    }

    fn restore(&mut self, state: &[u8], supplement: &Supplement) -> Result {
        let custom = self.guests.custom();
        let mut from = Loader::new(self.scheduler.kernel(), &custom, state);
        self.guests.clear();
        for (file, bytes) in from.get::<Vec<(String, Vec<u8>)>>()? {
            let program = Program::new(&file, bytes);
            match self.plan.programs.iter().any(|(own, ..)| *own == program) {
                true => self.guests.declare(&program)?,
                false => self.guests.inject(&program)?,
            }
        }
        (self.launched, self.stream) = from.get()?;
        let (stage, schedule) = self.scheduler.parts();
        stage.restore(&mut from, supplement)?;
        schedule.restore(&mut from)?;
        from.finish()
    }

    fn upgrade(&mut self) -> Result {
        let system = self.plan.system.as_ref().zip(self.plan.outline.system.as_ref());
        system.map_or(Ok(()), |(handles, system)| (handles.resume)(&mut self.scheduler, system))
    }

    fn abandon(&mut self) {
        self.scheduler.parts().0.abandon();
    }

    fn reseed(&mut self, seed: u64) {
        let (stage, schedule) = self.scheduler.parts();
        stage.reseed(seed);
        schedule.reseed(stage.seed());
        self.stream = stage.seed().named("live");
    }
}
