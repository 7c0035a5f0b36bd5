//! Ants that lay a trail of pheromone as they carry food home, for others to follow outwards.

use rolecall::{
    prelude::*,
    space::{DVec2, Deed, Done, Patches, Turtles},
};
use serde::{Deserialize, Serialize};

const ANT: Role = Role::new("colony/ant");
const FOOD: &str = "food";
/// Tokens for the food that ants which have died had brought home.
const STORED: &str = "stored";
const PHEROMONE: &str = "pheromone";
const NEST_RADIUS: f64 = 3.0;
/// The least pheromone that an ant can smell.
const FAINT: f64 = 0.05;

#[derive(Serialize, Deserialize)]
struct Ant {
    lays_trails: bool,
    laden: bool,
    delivered: u32,
}

fn nest(ground: &Turtles) -> DVec2 {
    ground.space().extent() / 2.0
}

impl Agent<Turtles> for Ant {
    type Mail = ();

    fn step(&mut self, cx: &mut Context<(), Turtles>) -> Result {
        let (ground, me) = (cx.world(), cx.id());
        let at_home =
            ground.space().position(me).is_some_and(|at| at.distance(nest(ground)) < NEST_RADIUS);
        let heading = ground.space().mark(me).map_or(0.0, |ant| ant.heading());
        let homeward = ground.towards(me, nest(ground)).unwrap_or(heading + 180.0);
        let wiggle = cx.rng().uniform(-25.0..25.0);
        if self.laden && !at_home {
            if self.lays_trails {
                cx.influence(Deed::Emit(PHEROMONE.into(), 1.0));
            }
            cx.influence(Deed::Face(homeward + wiggle));
        } else if self.laden {
            (self.laden, self.delivered) = (false, self.delivered + 1);
            cx.influence(Deed::Turn(180.0));
        } else if ground.tokens_here(me, FOOD) > 0 {
            cx.influence(Deed::Take(FOOD.into()));
            return Ok(());
        } else {
            // A trail leads away from the nest, whichever way the ant came upon it.
            let smell = |course: f64| {
                Some((course, ground.field(PHEROMONE)?[ground.ahead(me, course - heading, 2.0)?]))
            };
            let smells = [135.0, 157.5, 180.0, 202.5, 225.0]
                .into_iter()
                .filter_map(|turn| smell(homeward + turn));
            let trails = smells.filter(|(_, smell)| *smell > FAINT);
            let trail = cx.rng().max_by(trails, |a, b| a.1.total_cmp(&b.1));
            cx.influence(Deed::Face(trail.map_or(heading, |(course, _)| course) + wiggle));
        }
        cx.influence(Deed::Forward(1.0));
        Ok(())
    }

    fn outcome(&mut self, done: Done, cx: &mut Context<(), Turtles>) -> Result {
        match done {
            Done::Took => self.laden = true,
            Done::Blocked => cx.influence(Deed::Turn(180.0)),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, cx: &mut Context<(), Turtles>) -> Result {
        if !cx.is_run_over() {
            let stored = std::iter::repeat_n(STORED, self.delivered as usize);
            let left = stored.chain(self.laden.then_some(FOOD));
            left.for_each(|kind| cx.influence(Deed::Drop(kind.into())));
        }
        Ok(())
    }
}

/// Ants lay pheromone trails between their nest and three heaps of food
#[derive(Params)]
pub struct Ants {
    /// The world's width and height
    #[param(71, 21..=5000, unit = "patches")]
    side: u32,
    /// The number of ants
    #[param(100, 0..=crate::MOST)]
    ants: usize,
    /// The food on each patch of a heap
    #[param(40, 0..=1_000_000)]
    food: u32,
    /// Whether ants lay trails
    #[param(true)]
    pheromones: bool,
    /// The share of pheromone that spreads in a step
    #[param(0.1, 0.0..=1.0)]
    diffusion: f64,
    /// The share that is lost in a step
    #[param(0.03, 0.0..=1.0)]
    evaporation: f64,
}

impl Model for Ants {
    type World = Turtles;

    fn declare(&self, plan: &mut Plan<Turtles>) {
        let lays_trails = self.pheromones;
        plan.agents("ant", ANT, 0, move |_, _| Ant { lays_trails, laden: false, delivered: 0 });
        plan.schedule(Activator::new(ANT, Policy::shuffled()));
        plan.schedule(Entry::evolve());
        plan.live("pheromones", move |run| {
            run.change_agents(|ant: &mut Ant| ant.lays_trails = lays_trails)
        });
        plan.until(1000);
        let food = Probe::<Turtles>::new(|view| {
            let stored = view.world().tokens(STORED).into_iter().flat_map(|it| it.values());
            let delivered = view.agents(ANT).map(|ant: &Ant| &ant.delivered);
            stored.chain(delivered).fold(0.0, |sum, food| sum + f64::from(*food))
        });
        plan.metric("food", "Food brought home", food);
    }

    fn world(&self, _: &mut Rng) -> Result<Turtles> {
        let lattice = Lattice::bounded(self.side, self.side)?;
        let mut ground = Turtles::new(Patches::new(lattice, |_| ()))?;
        ground.add_field(PHEROMONE, self.diffusion, self.evaporation);
        let along = |share: f64| (share * f64::from(self.side)) as i32;
        for (x, y) in [(0.85, 0.5), (0.2, 0.2), (0.15, 0.85)] {
            for cell in lattice.von_neumann().within(Cell::new(along(x), along(y)), 3) {
                ground.tokens_mut(FOOD)[cell] = self.food;
            }
        }
        Ok(ground)
    }

    fn populate(&self, scheduler: &mut Scheduler<Turtles>, rng: &mut Rng) -> Result {
        for _ in 0..self.ants {
            let (ant, heading) = (
                Ant { lays_trails: self.pheromones, laden: false, delivered: 0 },
                rng.uniform(0.0..360.0),
            );
            scheduler.launch_at(ANT, ant, |ground, ant| {
                Ok(ground.put(ant.id(), nest(ground), heading)?)
            })?;
        }
        Ok(())
    }
}
