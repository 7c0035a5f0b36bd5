use super::{own, plain_state, shuffle, simulate};
use krabmaga::engine::{
    agent::Agent, fields::dense_number_grid_2d::DenseNumberGrid2D, location::Int2D,
    schedule::Schedule, state::State,
};
use rolecall::Rng;
use std::time::{Duration, Instant};

struct Town {
    groups: DenseNumberGrid2D<u8>,
    vacant: Vec<Int2D>,
    rng: Rng,
    count: i32,
    radius: i32,
    wants: i32,
}

impl Town {
    fn alike(&self, cell: Int2D, group: u8) -> i32 {
        let span =
            |at: i32| (at - self.radius).max(0)..(at + self.radius + 1).min(self.groups.width);
        let mut alike = -1;
        for x in span(cell.x) {
            for y in span(cell.y) {
                alike +=
                    i32::from(self.groups.get_value_unbuffered(&Int2D { x, y }) == Some(group));
            }
        }
        alike
    }
}

impl State for Town {
    plain_state!();

    fn init(&mut self, schedule: &mut Schedule) {
        for number in 0..self.count {
            let (cell, group) =
                (self.vacant.swap_remove(self.rng.below(self.vacant.len())), (number % 2) as u8);
            self.groups.set_value_location(group, &cell);
            schedule.schedule_repeating(Box::new(Resident { cell, group }), 0.0, 0);
        }
    }

    fn before_step(&mut self, schedule: &mut Schedule) {
        shuffle(schedule, &mut self.rng);
    }

    fn update(&mut self, _: u64) {}
}

#[derive(Clone)]
struct Resident {
    cell: Int2D,
    group: u8,
}

impl Agent for Resident {
    fn step(&mut self, state: &mut dyn State) {
        let town: &mut Town = own(state);
        if town.alike(self.cell, self.group) < town.wants {
            town.groups.remove_value_location(&self.cell);
            let choice = town.rng.below(town.vacant.len());
            std::mem::swap(&mut self.cell, &mut town.vacant[choice]);
            town.groups.set_value_location(self.group, &self.cell);
        }
    }
}

pub fn run(params: &[f64], seed: u64) -> (Duration, Vec<f64>) {
    let (began, [side, count, radius, wants]) =
        (Instant::now(), [0, 1, 2, 3].map(|at| params[at] as i32));
    let cells = || (0..side).flat_map(|x| (0..side).map(move |y| Int2D { x, y }));
    let (groups, vacant, rng) =
        (DenseNumberGrid2D::new(side, side), cells().collect(), Rng::new(seed));
    let mut town = Town { groups, vacant, rng, count, radius, wants };
    simulate(&mut town, 20);
    let elapsed = began.elapsed();
    let alike =
        cells().filter_map(|cell| Some(town.alike(cell, town.groups.get_value_unbuffered(&cell)?)));
    (elapsed, vec![f64::from(alike.sum::<i32>()) / f64::from(count)])
}
