//! One scheduled agent for each individual, in krABMaga's own fields.
//!
//! The rules want each change to be seen at once, so the grids are used through their write buffer
//! alone, which also saves the swap. What krABMaga would find by a search, such as an empty cell, is
//! kept in a list.

mod flocking;
mod schelling;
mod wolf_sheep;

use krabmaga::engine::{schedule::Schedule, state::State};
use rolecall::Rng;
use rolecall_benches::workload::Implementation;

pub fn of(model: &str) -> Implementation {
    match model {
        "schelling" => schelling::run,
        "wolf-sheep" => wolf_sheep::run,
        _ => flocking::run,
    }
}

/// The methods of `State` that are the same for all.
macro_rules! plain_state {
    () => {
        fn as_any(&self) -> &dyn std::any::Any {
            self
        }
        fn as_any_mut(&mut self) -> &mut dyn std::any::Any {
            self
        }
        fn as_state(&self) -> &dyn State {
            self
        }
        fn as_state_mut(&mut self) -> &mut dyn State {
            self
        }
        fn reset(&mut self) {}
    };
}
use plain_state;

#[inline]
fn own<S: State>(state: &mut dyn State) -> &mut S {
    state.as_any_mut().downcast_mut().expect("the model's own state")
}

/// The scheduler does not shuffle, so each agent gets a random rank. Negative ranks stay so, and go first.
fn shuffle(schedule: &mut Schedule, rng: &mut Rng) {
    for (_, priority) in &mut schedule.events {
        priority.ordering = (priority.ordering & i32::MIN) | (rng.bits() >> 33) as i32;
    }
}

fn simulate(state: &mut dyn State, steps: usize) {
    let mut schedule = Schedule::new();
    state.init(&mut schedule);
    (0..steps).for_each(|_| schedule.step(state));
}
