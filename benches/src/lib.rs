//! What the benchmarks share: the workloads, Rolecall's and the bare versions, and a fair way to time them.

pub mod bare;
pub mod events;
pub mod mail;
pub mod market;
pub mod population;
pub mod rows;
pub mod table;
pub mod tables;
pub mod timing;
pub mod workload;
