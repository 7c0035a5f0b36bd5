//! A schedule in a checkpoint. Its entries are code, so only their clocks, streams and queues are saved.

use super::{Schedule, State};
use anyhow::ensure;
use rolecall_engine::{Loader, Saver};
use rolecall_kernel::{Result, Rng};

impl State {
    fn tag(&self) -> u8 {
        match self {
            Self::Periodic | Self::OnDemand(_) => 0,
            Self::Events(_) => 1,
            Self::Nested(..) => 2,
            Self::Rule(..) => 3,
        }
    }
}

impl Schedule {
    fn shape(&self) -> Vec<u8> {
        self.lines.iter().map(|line| line.state.tag()).collect()
    }

    /// Writes its state.
    pub fn save(&self, to: &mut Saver) -> Result {
        to.put(&(self.shape(), self.shared.turns_taken, self.shared.conflicts))?;
        self.lines.iter().try_for_each(|line| {
            to.put(&(&line.name, line.beat, &line.rng))?;
            match &line.state {
                State::Periodic | State::OnDemand(_) => Ok(()),
                State::Events(event_queue) => event_queue.save(to),
                State::Nested(inner, clock) => to.put(clock).and_then(|()| inner.save(to)),
                State::Rule(held, due) => to.put(&(held, due)),
            }
        })
    }

    /// Takes the state of a schedule with the same entries.
    pub fn restore(&mut self, from: &mut Loader) -> Result {
        let shape: Vec<u8>;
        (shape, self.shared.turns_taken, self.shared.conflicts) = from.get()?;
        ensure!(shape == self.shape(), "the schedule has other entries");
        for line in &mut self.lines {
            (line.name, line.beat, line.rng) = from.get()?;
            match &mut line.state {
                State::Periodic => {}
                State::OnDemand(has_work) => *has_work = false,
                State::Events(event_queue) => event_queue.restore(from)?,
                State::Nested(inner, clock) => {
                    *clock = from.get()?;
                    inner.restore(from)?;
                }
                State::Rule(held, due) => (*held, *due) = from.get()?,
            }
        }
        Ok(())
    }

    /// Derives its streams from another. Events that are waiting stay.
    pub fn reseed(&mut self, seed: &Rng) {
        for line in &mut self.lines {
            line.rng = seed.numbered(line.rng.bits());
            match &mut line.state {
                State::Events(event_queue) => {
                    event_queue.random.iter_mut().for_each(|(_, rng)| *rng = line.rng.numbered(1))
                }
                State::Nested(inner, _) => inner.reseed(seed),
                _ => {}
            }
        }
    }
}
