//! The bundled models. Each is written as a user would write it, on the `rolecall` crate alone.

mod ants;
mod dilemma;
mod flocking;
mod life;
pub mod market;
mod port;
mod pursuit;
mod queue;
mod schelling;
mod termites;
mod wolf_sheep;

use rolecall::lab::Catalogue;

/// The most agents of one kind that a bundled model starts with.
const MOST: usize = 20_000_000;

/// The bundled models.
pub fn catalogue() -> Catalogue {
    Catalogue::new()
        .model::<schelling::Schelling>()
        .model::<wolf_sheep::WolfSheep>()
        .model::<flocking::Flocking>()
        .model::<market::Market>()
        .model::<dilemma::Dilemma>()
        .model::<life::Life>()
        .model::<pursuit::Pursuit>()
        .model::<queue::Queue>()
        .model::<termites::Termites>()
        .model::<ants::Ants>()
        .model::<port::Port>()
}
