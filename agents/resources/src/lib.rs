//! Resources that agents wait for, the arrivals of those agents, and the distributions of their times.
//!
//! One agent, [`Resources`], keeps all the resources of a model and plays a role for each. So it can
//! grant several at once, and can see when their users wait for each other.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod arrivals;
mod claim;
mod distribution;
mod kinds;
mod mail;
mod service;
mod timetable;

pub use arrivals::Arrivals;
pub use claim::{Claim, Lease, Resource};
pub use distribution::Distribution;
pub use kinds::{Kind, Level, Preemption, Servers, Store};
pub use mail::{Action, Cause, Order, Request, Response};
pub use service::{Resources, Statistics};
pub use timetable::Timetable;

rolecall_kernel::opaque!(Resources, Statistics<'a>);
