//! What the benchmarks share: the workloads, their bare loops, and a fair way to time them.

pub mod bare;
pub mod timing;
pub mod workload;
