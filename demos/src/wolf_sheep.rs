//! Wolves, sheep and grass, after Wilensky's model (1997).

use rolecall::{
    prelude::*,
    space::Patches,
    world::{Look, Picture, Value, json},
};
use serde::{Deserialize, Serialize};

const SHEEP: Role = Role::new("meadow/sheep");
const WOLF: Role = Role::new("meadow/wolf");

#[derive(Serialize, Deserialize)]
pub struct Meadow {
    sheep: Grid,
    /// Nobody asks which wolves are on a cell, so they need no grid.
    wolves: AgentMap<Cell>,
    /// The steps until each cell's grass is grown.
    grass: Patches<u32>,
    regrow: u32,
    sheep_breed: f64,
    wolf_breed: f64,
}

/// A move to a cell, and a try at eating there. The outcome is whether the animal ate.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Forage {
    Graze(Cell),
    Hunt { cell: Cell, prey: Option<AgentId> },
}

impl Meadow {
    #[inline(always)]
    fn prowl(&mut self, wolf: AgentId, cell: Cell) -> bool {
        let step = self.wolves.get_mut(wolf).zip(self.sheep.lattice().fit(cell));
        step.map(|(here, cell)| *here = cell).is_some()
    }
}

impl World for Meadow {
    type Influence = Forage;
    type Outcome = bool;

    #[inline(always)]
    fn react(&mut self, by: AgentId, forage: Forage, rx: &mut Reaction<Self>) -> bool {
        match forage {
            Forage::Graze(cell) => {
                let ate = self.sheep.move_to(by, cell).is_ok() && self.grass[cell] == 0;
                if ate {
                    self.grass[cell] = self.regrow + 1;
                }
                ate
            }
            Forage::Hunt { cell, prey } => {
                self.prowl(by, cell) && prey.is_some_and(|prey| rx.kill(prey))
            }
        }
    }

    fn claims(&self, _: AgentId, forage: &Forage, claims: &mut Claims) {
        match *forage {
            Forage::Graze(cell)
                if let Some(at) = self.grass.lattice().index(cell)
                    && self.grass[cell] == 0 =>
            {
                claims.claim("grass", at as u64);
            }
            Forage::Hunt { prey: Some(prey), .. } => claims.claim("prey", prey),
            _ => {}
        }
    }

    /// The loser of a meal has still moved.
    fn refused(&mut self, by: AgentId, forage: Forage, _: &mut Reaction<Self>) -> bool {
        _ = match forage {
            Forage::Graze(cell) => self.sheep.move_to(by, cell).is_ok(),
            Forage::Hunt { cell, .. } => self.prowl(by, cell),
        };
        false
    }

    fn evolve(&mut self, _: &mut Reaction<Self>) {
        self.grass.values_mut().iter_mut().for_each(|wait| *wait = wait.saturating_sub(1));
    }

    #[inline(always)]
    fn place(&mut self, newcomer: &mut Newcomer) -> Result {
        if !newcomer.plays(WOLF) {
            return self.sheep.welcome(newcomer, ());
        }
        let den = newcomer.parent().and_then(|parent| self.wolves.get(parent).copied());
        self.wolves
            .insert(newcomer.id(), den.unwrap_or_else(|| self.sheep.random_place(newcomer.rng())));
        Ok(())
    }

    #[inline(always)]
    fn remove(&mut self, animal: AgentId) {
        if self.wolves.remove(animal).is_none() {
            self.sheep.take(animal);
        }
    }

    fn query(&self, by: AgentId, name: &str, argument: &Value, rng: &mut Rng) -> Result<Value> {
        match (name, self.wolves.get(by)) {
            ("position", Some(cell)) => Ok(json!(cell)),
            _ => self.sheep.answer(by, name, argument, rng),
        }
    }

    fn draw(&self, picture: &mut Picture) {
        self.sheep.draw_marks(picture, |()| Look::Plain);
        for (wolf, cell) in self.wolves.iter() {
            picture.figure(wolf, self.sheep.lattice().centre(*cell), Look::Plain);
        }
        picture.layer("grass", self.grass.values().iter().map(|wait| f32::from(*wait == 0)));
    }
}

/// A random neighbouring cell, or the animal's own if there is no other.
#[inline(always)]
fn wander(from: Option<Cell>, cx: &mut Context<(), Meadow>) -> Cell {
    let here = from.unwrap_or_default();
    cx.world().sheep.lattice().random_step(here, cx.rng()).unwrap_or(here)
}

/// Pays for a step. Returns the energy of a young one, if one is born.
#[inline(always)]
fn live(energy: &mut f64, meal: f64, breed: f64, cx: &mut Context<(), Meadow>) -> Option<f64> {
    *energy += meal - 1.0;
    if *energy < 0.0 {
        cx.stop();
    } else if cx.rng().chance(breed) {
        *energy /= 2.0;
        return Some(*energy);
    }
    None
}

#[derive(Serialize, Deserialize)]
struct Sheep {
    energy: f64,
}

impl Agent<Meadow> for Sheep {
    type Mail = ();

    #[inline(always)]
    fn step(&mut self, cx: &mut Context<(), Meadow>) -> Result {
        let cell = wander(cx.world().sheep.position(cx.id()), cx);
        cx.influence(Forage::Graze(cell));
        Ok(())
    }

    #[inline(always)]
    fn outcome(&mut self, ate: bool, cx: &mut Context<(), Meadow>) -> Result {
        let meal = if ate { 5.0 } else { 0.0 };
        if let Some(energy) = live(&mut self.energy, meal, cx.world().sheep_breed, cx) {
            cx.launch(SHEEP, Sheep { energy });
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Wolf {
    energy: f64,
}

impl Agent<Meadow> for Wolf {
    type Mail = ();

    #[inline(always)]
    fn step(&mut self, cx: &mut Context<(), Meadow>) -> Result {
        let meadow = cx.world();
        let cell = wander(meadow.wolves.get(cx.id()).copied(), cx);
        let prey = cx.rng().choose(meadow.sheep.on(cell)).map(|sheep| sheep.agent);
        cx.influence(Forage::Hunt { cell, prey });
        Ok(())
    }

    #[inline(always)]
    fn outcome(&mut self, ate: bool, cx: &mut Context<(), Meadow>) -> Result {
        let meal = if ate { 13.0 } else { 0.0 };
        if let Some(energy) = live(&mut self.energy, meal, cx.world().wolf_breed, cx) {
            cx.launch(WOLF, Wolf { energy });
        }
        Ok(())
    }
}

/// Sheep eat grass, wolves eat sheep, and both breed and starve
#[derive(Params)]
pub struct WolfSheep {
    /// The meadow's width and height
    #[param(25, 1..=10_000, unit = "cells")]
    side: u32,
    /// Sheep at the start
    #[param(60, 0..=crate::MOST)]
    sheep: usize,
    /// Wolves at the start
    #[param(40, 0..=crate::MOST)]
    wolves: usize,
    /// The countdown of eaten grass
    #[param(20, 1..=1_000_000, unit = "steps")]
    regrow: u32,
    /// A sheep's chance to breed in a step
    #[param(0.2, 0.0..=1.0)]
    sheep_breed: f64,
    /// A wolf's chance to breed in a step
    #[param(0.1, 0.0..=1.0)]
    wolf_breed: f64,
}

impl Model for WolfSheep {
    type World = Meadow;

    fn declare(&self, plan: &mut Plan<Meadow>) {
        plan.agents("sheep", SHEEP, self.sheep, |_, rng| Sheep { energy: rng.below(10) as f64 });
        plan.agents("wolf", WOLF, self.wolves, |_, rng| Wolf { energy: rng.below(26) as f64 });
        plan.schedule(Activator::new(SHEEP, Policy::shuffled()));
        plan.schedule(Activator::new(WOLF, Policy::shuffled()));
        plan.schedule(Entry::evolve());
        let Self { regrow, sheep_breed, wolf_breed, .. } = *self;
        plan.live("regrow", move |run| run.world_mut().regrow = regrow);
        plan.live("sheep_breed", move |run| run.world_mut().sheep_breed = sheep_breed);
        plan.live("wolf_breed", move |run| run.world_mut().wolf_breed = wolf_breed);
        plan.metric("sheep", "Living sheep", Probe::count(SHEEP));
        plan.metric("wolves", "Living wolves", Probe::count(WOLF));
        let grown = |meadow: &Meadow| {
            meadow.grass.values().iter().filter(|wait| **wait == 0).count() as f64
        };
        plan.metric("grass", "Cells with grown grass", Probe::world(grown));
    }

    fn world(&self, rng: &mut Rng) -> Result<Meadow> {
        let Self { side, regrow, sheep_breed, wolf_breed, .. } = *self;
        let lattice = Lattice::bounded(side, side)?;
        // A countdown of 0 still takes a step.
        let wait = |_| if rng.chance(0.5) { 0 } else { rng.below(regrow as usize) as u32 + 1 };
        let (sheep, wolves, grass) =
            (Grid::shared(lattice), AgentMap::default(), Patches::new(lattice, wait));
        Ok(Meadow { sheep, wolves, grass, regrow, sheep_breed, wolf_breed })
    }
}
