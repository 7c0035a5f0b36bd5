//! Systems of systems. A [`System`] declares components, groups and goals. It can be
//! [formed](System::form) and audited, tried against [losses](System::resilience), or
//! [launched](System::launch) as agents that repair it while it runs.

mod assessment;
mod audit;
mod bounds;
mod formation;
mod lack;
mod margin;
mod message;
mod organisation;
mod outline;
mod resilience;
mod run;
mod system;

pub use audit::Characteristic;
pub use formation::repair::Remedy;
pub use lack::Lack;
pub use message::{Change, Mention, Message, Replan, Topic};
pub use outline::{Capacity, Formation, Member, Outline};
pub use resilience::{Case, Fate, Importance, Loss, Resilience, Tolerance};
pub use run::{Duty, Journal, Mail, OBSERVER, Performance, Posting, Tier, Uptime, VIRTUAL, World};
pub use system::System;
#[doc(hidden)]
pub use system::{Parameter, Usage};
