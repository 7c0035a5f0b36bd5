use super::{own, plain_state, shuffle, simulate};
use krabmaga::engine::{
    agent::Agent,
    fields::{
        dense_number_grid_2d::DenseNumberGrid2D, dense_object_grid_2d::DenseGrid2D,
        grid_option::GridOption,
    },
    location::Int2D,
    schedule::Schedule,
    state::State,
};
use rolecall::Rng;
use rolecall_benches::bare::STEPS;
use std::time::{Duration, Instant};

const SHEEP: usize = 0;
const WOLF: usize = 1;

struct Meadow {
    sheep: DenseGrid2D<u32>,
    grass: DenseNumberGrid2D<u32>,
    /// By number, for all that have lived.
    is_alive: Vec<bool>,
    counts: [usize; 2],
    young: Vec<Animal>,
    rng: Rng,
    regrow: u32,
    breed: [f64; 2],
}

impl Meadow {
    fn add(&mut self, species: usize, cell: Int2D, energy: f64) {
        let number = self.is_alive.len() as u32;
        self.is_alive.push(true);
        self.counts[species] += 1;
        self.young.push(Animal { species, number, cell, energy });
        if species == SHEEP {
            self.sheep.set_object_location(number, &cell);
        }
    }

    fn remove(&mut self, species: usize, number: u32, cell: Int2D) {
        self.is_alive[number as usize] = false;
        self.counts[species] -= 1;
        if species == SHEEP {
            self.sheep.remove_object_location(number, &cell);
        }
    }
}

impl State for Meadow {
    plain_state!();

    fn init(&mut self, _: &mut Schedule) {}

    fn before_step(&mut self, schedule: &mut Schedule) {
        for animal in self.young.drain(..).filter(|it| self.is_alive[it.number as usize]) {
            let rank = animal.species as i32 - 1;
            schedule.schedule_repeating(Box::new(animal), schedule.step as f32, rank);
        }
        shuffle(schedule, &mut self.rng);
    }

    fn after_step(&mut self, _: &mut Schedule) {
        self.grass.apply_to_all_values(|wait| wait.saturating_sub(1), GridOption::READWRITE);
    }

    fn update(&mut self, _: u64) {}
}

#[derive(Clone)]
struct Animal {
    species: usize,
    number: u32,
    cell: Int2D,
    energy: f64,
}

impl Agent for Animal {
    fn step(&mut self, state: &mut dyn State) {
        let (meadow, from): (&mut Meadow, _) = (own(state), self.cell);
        if !meadow.is_alive[self.number as usize] {
            return;
        }
        let inside = 0..meadow.grass.width;
        self.cell = loop {
            let (dx, dy) = STEPS[meadow.rng.below(8)];
            if inside.contains(&(from.x + dx)) && inside.contains(&(from.y + dy)) {
                break Int2D { x: from.x + dx, y: from.y + dy };
            }
        };
        self.energy -= 1.0;
        if self.species == SHEEP {
            meadow.sheep.remove_object_location(self.number, &from);
            meadow.sheep.set_object_location(self.number, &self.cell);
            if meadow.grass.get_value_unbuffered(&self.cell) == Some(0) {
                meadow.grass.set_value_location(meadow.regrow + 1, &self.cell);
                self.energy += 5.0;
            }
        } else if let Some(here) = meadow.sheep.get_objects_unbuffered(&self.cell) {
            let prey = here[meadow.rng.below(here.len())];
            meadow.remove(SHEEP, prey, self.cell);
            self.energy += 13.0;
        }
        if self.energy < 0.0 {
            meadow.remove(self.species, self.number, self.cell);
        } else if meadow.rng.chance(meadow.breed[self.species]) {
            self.energy /= 2.0;
            meadow.add(self.species, self.cell, self.energy);
        }
    }

    fn is_stopped(&mut self, state: &mut dyn State) -> bool {
        !own::<Meadow>(state).is_alive[self.number as usize]
    }
}

pub fn run(params: &[f64], seed: u64) -> (Duration, Vec<f64>) {
    let (began, rng) = (Instant::now(), &mut Rng::new(seed));
    let (side, regrow) = (params[0] as i32, params[3] as u32);
    let mut meadow = Meadow {
        sheep: DenseGrid2D::new(side, side),
        grass: DenseNumberGrid2D::new(side, side),
        is_alive: Vec::new(),
        counts: [0; 2],
        young: Vec::new(),
        rng: rng.numbered(0),
        regrow,
        breed: [params[4], params[5]],
    };
    let cells = || (0..side).flat_map(|x| (0..side).map(move |y| Int2D { x, y }));
    for cell in cells() {
        let wait = if rng.chance(0.5) { 0 } else { rng.below(regrow as usize) as u32 + 1 };
        meadow.grass.set_value_location(wait, &cell);
    }
    for (species, energies) in [(SHEEP, 10), (WOLF, 26)] {
        for _ in 0..params[1 + species] as usize {
            let [x, y, energy] =
                [side, side, energies].map(|bound| rng.below(bound as usize) as i32);
            meadow.add(species, Int2D { x, y }, energy.into());
        }
    }
    simulate(&mut meadow, 100);
    let elapsed = began.elapsed();
    let grown = cells().filter(|cell| meadow.grass.get_value_unbuffered(cell) == Some(0)).count();
    (elapsed, [meadow.counts[SHEEP], meadow.counts[WOLF], grown].map(|it| it as f64).to_vec())
}
