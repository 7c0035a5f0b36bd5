//! Models, scenarios, runs and experiments: all that the command line does, as a library.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod catalogue;
mod change;
mod checkpoint;
mod compare;
mod course;
mod crew;
mod description;
mod design;
mod diff;
mod execution;
mod fingerprint;
mod inspection;
mod live;
mod model;
mod natives;
mod output;
mod page;
mod params;
mod plan;
mod plot;
mod policies;
mod progress;
mod recipe;
mod record;
mod replay;
mod report;
mod run;
mod scenario;
mod script;
mod simulation;
mod statistics;
mod sweep;
mod system;
mod threshold;
mod timetable;

pub use catalogue::Catalogue;
pub use change::{Change, Changed, Cohort};
pub use compare::{Compare, Comparison, Finding};
pub use crew::{Crew, Outcome, Task};
pub use description::{Description, Metric};
pub use diff::{Difference, Parting, diff};
pub use fingerprint::program_fingerprint;
pub use inspection::Inspection;
pub use live::{Live, LiveStatus, State, Trace};
pub use model::Model;
pub use output::{read_record, write_new};
pub use page::write_report;
pub use params::{Param, Params, TextFile};
pub use plan::Plan;
pub use progress::Progress;
pub use replay::Replay;
pub use report::{Report, Status};
pub use run::Run;
pub use scenario::Scenario;
pub use simulation::{Frame, Link};
pub use statistics::Estimate;
pub use sweep::{Sweep, Swept};
pub use threshold::{Attempt, Found, Threshold};

rolecall_kernel::opaque!(Catalogue, Compare, Live, Replay, Run, Sweep<'a>, Threshold<'a>, Trace);
