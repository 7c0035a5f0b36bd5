//! The bundled models. Each is written as a user would write it, on the `rolecall` crate alone.

mod ambulances;
mod ants;
mod clinic;
mod dilemma;
mod epidemic;
mod flocking;
mod life;
pub mod market;
mod population;
mod port;
mod pursuit;
mod queue;
mod schelling;
mod termites;
mod wolf_sheep;

use rolecall::lab::Catalogue;

/// The most agents of one kind that a bundled model starts with.
const MOST: usize = 20_000_000;

macro_rules! examples {
    ($($path:literal,)*) => { Catalogue::new()$(.example($path, include_bytes!(concat!("../", $path))))* };
}

/// The bundled models and examples.
pub fn catalogue() -> Catalogue {
    let examples = examples![
        "bridge/driver.py",
        "inject/hunter.luau",
        "inject/hunter.wasm",
        "inject/vickrey.luau",
        "scenarios/flocking.toml",
        "scenarios/fused.toml",
        "scenarios/nested.toml",
        "scenarios/patterns/diehard.rle",
        "scenarios/patterns/r-pentomino.rle",
        "scenarios/port-day.toml",
        "scenarios/port-starter.toml",
        "scenarios/port-story.toml",
        "scenarios/r-pentomino.toml",
        "scenarios/schelling.toml",
        "scenarios/scripted/axelrod.toml",
        "scenarios/scripted/clinic.toml",
        "scenarios/scripted/forager.luau",
        "scenarios/scripted/patient.luau",
        "scenarios/scripted/person.luau",
        "scenarios/scripted/seir.toml",
        "scenarios/scripted/sugar.toml",
        "scenarios/scripted/village.luau",
        "scenarios/ships.csv",
        "scenarios/three-policies.toml",
        "scenarios/wolf-sheep.toml",
        "systems/data-centre.toml",
        "systems/drone-search.toml",
        "systems/microgrid.toml",
        "systems/port-fleet.toml",
    ];
    examples
        .made_example("scenarios/scripted/data/people.csv", || population::people(100_000))
        .made_example("scenarios/scripted/data/contacts.csv", || population::contacts(100_000))
        .made_example("scenarios/scripted/data/few-people.csv", || population::people(2000))
        .made_example("scenarios/scripted/data/few-contacts.csv", || population::contacts(2000))
        .model::<schelling::Schelling>()
        .formerly(|(group, _radius, _wants): (u8, u32, u32)| schelling::Resident { group })
        .model::<wolf_sheep::WolfSheep>()
        .model::<flocking::Flocking>()
        .model::<market::Market>()
        .model::<dilemma::Dilemma>()
        .model::<life::Life>()
        .model::<pursuit::Pursuit>()
        .model::<queue::Queue>()
        .model::<clinic::Clinic>()
        .model::<termites::Termites>()
        .model::<ants::Ants>()
        .model::<epidemic::Epidemic>()
        .model::<port::Port>()
        .model::<ambulances::Ambulances>()
}

/// A whole number in a data file, which may be written like `40.0` or `1.2E+03`.
fn whole(text: &str) -> Option<u64> {
    let real = text.parse::<f64>().ok()?;
    (real.fract() == 0.0 && (0.0..1e15).contains(&real)).then_some(real as u64)
}
