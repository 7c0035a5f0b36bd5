//! Levels, after the IRM4MLS meta-model: a world in parts, each with its own state, period and
//! queue of influences.
//!
//! A level's agents are the players of a role. They decide at the start of the level's period, from
//! time 0, and the level reacts at its end. At each instant all levels that are due react first, and
//! then their agents and environments decide. Deciding changes no level, so probes and agents alike
//! see each level as it last reacted.
//!
//! ```
//! use rolecall_activators::Policy;
//! use rolecall_kernel::*;
//! use rolecall_levels::*;
//! use rolecall_scheduler::Scheduler;
//!
//! const HOUSE: Role = Role::new("levels/house");
//! const GRID: Role = Role::new("levels/grid");
//!
//! struct Demand(u32);
//!
//! impl LevelState for Demand {
//!     type Influence = u32;
//!     type Mail = ();
//!
//!     fn react(&mut self, draws: Vec<Emitted<u32>>, _: &mut Surroundings<Self>) -> Result {
//!         self.0 = draws.iter().map(|draw| draw.influence).sum();
//!         Ok(())
//!     }
//! }
//!
//! struct Kettle;
//!
//! impl Agent<Levels<Demand>> for Kettle {
//!     type Mail = ();
//!
//!     fn step(&mut self, cx: &mut Context<(), Levels<Demand>>) -> Result {
//!         let draw = if cx.perceive(GRID)?.0 > 100 { 0 } else { 2 };
//!         Ok(cx.emit(GRID, draw)?)
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result {
//! let mut levels = Levels::new();
//! levels.add("house", HOUSE, 1, Demand(0))?;
//! levels.add("grid", GRID, 15, Demand(0))?;
//! levels.perceives(HOUSE, GRID)?.influences(HOUSE, GRID)?;
//! let entries = levels.entries(Policy::buffered());
//! let mut scheduler = Scheduler::new(&Kernel::new(), levels, 0)?;
//! for entry in entries {
//!     scheduler.add(entry)?;
//! }
//! scheduler.launch(HOUSE, Kettle)?;
//! scheduler.run_until(15)?;
//! assert_eq!(Levels::state(&scheduler.view(), GRID)?.0, 30);
//! # Ok(()) }
//! ```

mod context;
mod levels;
mod reaction;

pub use context::InLevels;
pub use levels::{LevelError, Levels};
pub use reaction::{Emitted, LevelState, Surroundings};
