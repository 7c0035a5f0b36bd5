use rolecall::{Rng, space::Topology};
use std::time::{Duration, Instant};

const SUSCEPTIBLE: u8 = 0;
const ILL: u8 = 1;
const RECOVERED: u8 = 2;

/// Each susceptible person counts its ill contacts, which lie side by side. The time is of the steps.
pub fn epidemic<const BUFFERED: bool>(params: &[f64], seed: u64) -> (Duration, Vec<f64>) {
    let (rng, people, infection, recovery) =
        (&mut Rng::new(seed), params[0] as usize, params[3], params[4]);
    let network =
        Topology::random(people, params[1] / (params[0] - 1.0), rng).expect("valid parameters");
    let (mut starts, mut contacts) = (vec![0u32], Vec::new());
    for person in 0..people {
        contacts.extend(network.adjacent(person).map(|it| it as u32));
        starts.push(contacts.len() as u32);
    }
    let mut health = Vec::from_iter((0..people).map(|it| u8::from(it < params[2] as usize)));
    let (began, mut order, mut changes) =
        (Instant::now(), Vec::from_iter(0..people as u32), Vec::new());
    for _ in 0..params[5] as usize {
        if !BUFFERED {
            rng.shuffle(&mut order);
        }
        for person in order.iter().map(|it| *it as usize) {
            let next = match health[person] {
                ILL if rng.chance(recovery) => RECOVERED,
                SUSCEPTIBLE => {
                    let contacts = &contacts[starts[person] as usize..starts[person + 1] as usize];
                    let exposures: u32 =
                        contacts.iter().map(|it| u32::from(health[*it as usize] == ILL)).sum();
                    if (0..exposures).any(|_| rng.chance(infection)) { ILL } else { continue }
                }
                _ => continue,
            };
            if BUFFERED { changes.push((person, next)) } else { health[person] = next }
        }
        changes.drain(..).for_each(|(person, next)| health[person] = next);
    }
    (began.elapsed(), vec![health.iter().filter(|it| **it == RECOVERED).count() as f64 / params[0]])
}
