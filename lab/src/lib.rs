//! Models, scenarios, runs and comparisons: all that the command line does, as a library.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod catalogue;
mod compare;
mod live;
mod model;
mod natives;
mod output;
mod params;
mod plan;
mod plot;
mod policies;
mod progress;
mod record;
mod report;
mod run;
mod scenario;
mod script;
mod simulation;
mod statistics;
mod system;
mod timetable;

pub use catalogue::Catalogue;
pub use compare::{Compare, Comparison, Finding};
pub use live::{Change, Changed, Following, Frame, Inspection, Live, Newcomers, Standing, State};
pub use model::{Description, Metric, Model};
pub use output::write_new;
pub use params::{Param, Params, TextFile};
pub use plan::Plan;
pub use progress::Progress;
pub use report::{Report, Status};
pub use run::Run;
pub use scenario::Scenario;
pub use statistics::Estimate;
