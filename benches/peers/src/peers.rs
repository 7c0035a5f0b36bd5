//! The workloads, on each peer's own API.

pub mod actix;
pub mod kameo;
pub mod krabmaga;
pub mod nexosim;
pub mod ractor;
