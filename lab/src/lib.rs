//! Models, scenarios, runs and experiments: all that the command line does, as a library.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod experiment;
mod model;
mod progress;
mod report;
mod run;
mod statistics;
mod store;
mod trajectory;
mod values;

pub use experiment::{
    compare::{Compare, Comparison, Equivalence, Finding},
    diff::{Difference, Parting, diff},
    executor::{Executor, Outcome, Task},
    fingerprint::{PROGRAM_FILE, program_fingerprint},
    sensitivity::{Analysis, Indices, Sensitivity, Share},
    sizing::Sizing,
    sweep::{Means, Sweep, Swept},
    threshold::Threshold,
};
pub use model::{
    Model,
    catalogue::Catalogue,
    description::{Description, Metric},
    params::{Param, Params, TextFile},
    plan::Plan,
    scenario::Scenario,
    simulation::{Frame, Link},
};
#[doc(hidden)]
pub use model::{derived, script::hosted};
pub use progress::Progress;
#[doc(hidden)]
pub use report::chart_of_runs;
pub use report::write_report;
#[doc(hidden)]
pub use run::live::{Curves, Glance};
pub use run::{
    Run,
    live::{Live, LiveStatus, State, Trace},
    replay::Replay,
    report::{Report, Status},
    restart::Restart,
};
pub use statistics::Estimate;
#[doc(hidden)]
pub use store::temporary::Scratch;
pub use store::{
    change::{Change, Changed, Cohort},
    designs::{Candidate, Designs, Standing},
    inspection::Inspection,
    read_record,
    threshold::{Attempt, Found},
    write_new,
};

rolecall_kernel::opaque!(
    Catalogue,
    Compare,
    Live,
    Replay,
    Run,
    Sensitivity<'a>,
    Sizing<'a>,
    Sweep<'a>,
    Threshold<'a>,
    Trace
);
