use rolecall::Rng;
use std::time::{Duration, Instant};

const NONE: u32 = u32::MAX;
/// The steps to a cell's neighbours.
pub const STEPS: [(i32, i32); 8] =
    [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)];

#[derive(Clone, Copy)]
struct Animal {
    x: i32,
    y: i32,
    energy: f64,
}

/// One pass of a species. `meal` is what an animal gains on a cell.
fn pass(
    herd: &mut Vec<Animal>,
    side: i32,
    breed: f64,
    rng: &mut Rng,
    mut meal: impl FnMut(usize, &mut Rng) -> f64,
) {
    rng.shuffle(herd);
    for at in 0..herd.len() {
        let animal = &mut herd[at];
        (animal.x, animal.y) = loop {
            let (dx, dy) = STEPS[rng.below(8)];
            let (x, y) = (animal.x + dx, animal.y + dy);
            if (x as u32) < side as u32 && (y as u32) < side as u32 {
                break (x, y);
            }
        };
        animal.energy += meal((animal.y * side + animal.x) as usize, rng) - 1.0;
        if animal.energy >= 0.0 && rng.chance(breed) {
            animal.energy /= 2.0;
            let young = *animal;
            herd.push(young);
        }
    }
    herd.retain(|animal| animal.energy >= 0.0);
}

/// The sheep are sorted into lists by cell once in a step, just before the wolves need them.
pub fn wolf_sheep(params: &[f64], seed: u64) -> (Duration, Vec<f64>) {
    let (began, rng) = (Instant::now(), &mut Rng::new(seed));
    let [side, sheep, wolves, regrow] = [0, 1, 2, 3].map(|at| params[at] as usize);
    let mut herd = |count, energies| -> Vec<_> {
        let mut draw = |bound| rng.below(bound) as i32;
        (0..count)
            .map(|_| Animal { x: draw(side), y: draw(side), energy: draw(energies).into() })
            .collect()
    };
    let (mut sheep, mut wolves) = (herd(sheep, 10), herd(wolves, 26));
    let wait = |_| if rng.chance(0.5) { 0 } else { rng.below(regrow) as u32 + 1 };
    let mut grass: Vec<_> = (0..side * side).map(wait).collect();
    let (mut first, mut next, side) = (vec![NONE; side * side], Vec::new(), side as i32);
    for _ in 0..100 {
        pass(&mut sheep, side, params[4], rng, |cell, _| {
            let grown = grass[cell] == 0;
            grass[cell] = if grown { regrow as u32 + 1 } else { grass[cell] };
            5.0 * f64::from(grown)
        });
        first.fill(NONE);
        next.clear();
        let list = |(one, at): (&Animal, u32)| {
            std::mem::replace(&mut first[(one.y * side + one.x) as usize], at)
        };
        next.extend(sheep.iter().zip(0..).map(list));
        pass(&mut wolves, side, params[5], rng, |cell, rng| {
            if first[cell] == NONE {
                return 0.0;
            }
            let listed = |at: u32| Some(at).filter(|at| *at != NONE);
            let here = std::iter::successors(Some(first[cell]), |at| listed(next[*at as usize]));
            let Some(prey) = rng.choose(here.filter(|at| sheep[*at as usize].energy >= 0.0)) else {
                return 0.0;
            };
            sheep[prey as usize].energy = -1.0;
            13.0
        });
        sheep.retain(|animal| animal.energy >= 0.0);
        grass.iter_mut().for_each(|wait| *wait = wait.saturating_sub(1));
    }
    let (elapsed, grown) = (began.elapsed(), grass.iter().filter(|wait| **wait == 0).count());
    (elapsed, [sheep.len(), wolves.len(), grown].map(|count| count as f64).to_vec())
}
