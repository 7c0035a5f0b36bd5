//! Pursuit, as in figure 2 of Michel, Ferber and Gutknecht (2001). Three predators are beside the
//! prey, and a fourth is one move from the last gap. Whoever moves first decides the prey's fate.

use rolecall::prelude::*;
use serde::{Deserialize, Serialize};

const PREY: Role = Role::new("field/prey");
const PREDATOR: Role = Role::new("field/predator");

/// Each animal shows whether it is a predator.
type Field = Grid<bool>;

fn is_surrounded(field: &Field, prey: AgentId) -> bool {
    field.count(prey, 1, |is_predator| *is_predator) == 4
}

/// Moves to one of the best vacant cells next to the animal, if that is better than its own.
fn go<K: Ord>(cx: &mut Context<(), Field>, badness: impl Fn(Cell) -> K) {
    let field = cx.world();
    let Some(here) = field.position(cx.id()) else { return };
    let vacant = field.lattice().adjacent(here).filter(|cell| field.is_vacant(*cell));
    let better = vacant.filter(|cell| badness(*cell) < badness(here));
    let best = cx.rng().max_by(better, |a, b| badness(*b).cmp(&badness(*a)));
    best.into_iter().for_each(|cell| cx.influence(Act::Move(cell)));
}

#[derive(Serialize, Deserialize)]
struct Prey;

impl Agent<Field> for Prey {
    type Mail = ();

    /// It keeps away from the nearest predator, and then from all.
    fn step(&mut self, cx: &mut Context<(), Field>) -> Result {
        let field = cx.world();
        let predators: Vec<_> =
            field.all().filter(|animal| *animal.mark).map(|it| it.place).collect();
        go(cx, |cell| {
            let distances = predators.iter().map(|other| field.lattice().distance(cell, *other));
            let adjacent = distances.clone().filter(|distance| *distance == 1).count();
            (adjacent, std::cmp::Reverse(distances.sum::<u32>()))
        });
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Predator;

impl Agent<Field> for Predator {
    type Mail = ();

    fn start(&mut self, cx: &mut Context<(), Field>) -> Result {
        cx.influence(Act::Show(true));
        Ok(())
    }

    /// It closes in on the nearest prey.
    fn step(&mut self, cx: &mut Context<(), Field>) -> Result {
        let field = cx.world();
        let prey: Vec<_> = field.all().filter(|animal| !*animal.mark).map(|it| it.place).collect();
        go(cx, |cell| prey.iter().map(|prey| field.lattice().distance(cell, *prey)).min());
        Ok(())
    }
}

/// Four predators surround a prey, unless it moves first
#[derive(Params)]
pub struct Pursuit {
    /// The field's width and height
    #[param(21, 7..=1000, unit = "cells")]
    side: u32,
}

impl Model for Pursuit {
    type World = Field;

    fn declare(&self, plan: &mut Plan<Field>) {
        plan.agents("predator", PREDATOR, 0, |_, _| Predator);
        plan.agents("prey", PREY, 0, |_, _| Prey);
        plan.schedule(Activator::new(PREDATOR, Policy::sequential()).and(PREY));
        plan.until(20);
        let caught = |field: &Field| {
            field.all().filter(|it| !*it.mark && is_surrounded(field, it.agent)).count() as f64
        };
        plan.metric(
            "caught",
            "1 if four predators surround the prey, and otherwise 0",
            Probe::world(caught),
        );
    }

    fn world(&self, _: &mut Rng) -> Result<Field> {
        Ok(Grid::new(Lattice::wrapped(self.side, self.side)?.von_neumann()))
    }

    fn populate(&self, scheduler: &mut Scheduler<Field>, _: &mut Rng) -> Result {
        let centre = Cell::new(self.side as i32 / 2, self.side as i32 / 2);
        let at = |dx, dy| {
            move |field: &mut Field, it: &mut Newcomer| {
                Ok(field.put(it.id(), centre.plus(dx, dy), false)?)
            }
        };
        for (dx, dy) in [(0, -1), (-1, 0), (0, 1), (1, 1)] {
            scheduler.launch_at(PREDATOR, Predator, at(dx, dy))?;
        }
        scheduler.launch_at(PREY, Prey, at(0, 0)).map(drop)
    }
}
