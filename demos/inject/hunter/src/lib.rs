//! A predator for `wolf-sheep` that looks before it moves. It has the state of `hunter.luau`, so
//! each can take the other's place in a live run.

use rolecall_guest::{Agent, Context, Value, json};
use serde::{Deserialize, Serialize};

const SIGHT: i32 = 2;
/// Above this it lets the sheep be, and may breed.
const SATED: f64 = 20.0;

#[derive(Serialize, Deserialize)]
#[serde(default)]
struct Hunter {
    energy: f64,
    meals: u32,
}

impl Default for Hunter {
    fn default() -> Self {
        Self { energy: SATED, meals: 0 }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cell {
    x: i32,
    y: i32,
}

#[derive(Deserialize)]
struct Sheep {
    agent: u64,
    place: Cell,
}

impl Agent for Hunter {
    fn step(&mut self, cx: &mut Context) {
        let here: Cell = cx.query("position", ());
        let distance =
            |sheep: &Sheep| (sheep.place.x - here.x).abs().max((sheep.place.y - here.y).abs());
        let seen: Vec<Sheep> =
            if self.energy > SATED { Vec::new() } else { cx.query("around", (here, SIGHT)) };
        let least = seen.iter().map(distance).min();
        let nearest = Vec::from_iter(seen.iter().filter(|sheep| Some(distance(sheep)) == least));
        let nearest = nearest.get((cx.random() * nearest.len() as f64) as usize).copied();
        let mut stride = || (cx.random() * 3.0) as i32 - 1;
        let (dx, dy) = match nearest {
            Some(Sheep { place, .. }) => ((place.x - here.x).signum(), (place.y - here.y).signum()),
            None => (stride(), stride()),
        };
        let prey = nearest.filter(|sheep| distance(sheep) <= 1).map(|sheep| sheep.agent);
        cx.influence(
            json!({"hunt": {"cell": Cell { x: here.x + dx, y: here.y + dy }, "prey": prey}}),
        );
    }

    fn outcome(&mut self, ate: Value, cx: &mut Context) {
        self.energy -= 1.0;
        if ate == true {
            (self.energy, self.meals) = (self.energy + 13.0, self.meals + 1);
        }
        if self.energy < 0.0 {
            cx.stop();
        } else if self.energy > SATED && cx.random() < 0.01 {
            self.energy /= 2.0;
            cx.launch("meadow/wolf", json!({"energy": self.energy}), None);
        }
    }
}

rolecall_guest::export!(Hunter);
