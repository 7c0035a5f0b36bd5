//! Observers: probes that measure a run, and a tracer that follows its mail. Neither changes the run.
//!
//! Users depend on the `rolecall` crate, which re-exports what they need.

mod archive;
mod explore;
mod mermaid;
mod probe;
mod tracer;

pub use archive::{Archive, Traffic};
pub use explore::{Counterexample, explore};
pub use mermaid::mermaid;
pub use probe::{Probe, Recorder, Sample};
pub use tracer::{Filter, TraceLine, TraceReader, Tracer};

rolecall_kernel::opaque!(Probe<W: rolecall_engine::World>, Recorder, Tracer, TraceReader);
