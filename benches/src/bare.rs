//! The comparison models as plain loops over arrays, with no agents, identities or roles.
//! They take their parameters at run time, and use the same generator as the platform.

mod epidemic;
mod flocking;
mod schelling;
mod wolf_sheep;

pub use epidemic::epidemic;
pub use flocking::{flocking, wrap};
pub use schelling::{buffered_schelling, schelling};
pub use wolf_sheep::{STEPS, wolf_sheep};
