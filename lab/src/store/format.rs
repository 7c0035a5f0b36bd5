//! The newest version of each kind of file.

pub const CHECKPOINT: u32 = 2;
pub const RUN: u32 = 2;
pub const INTERVENTION: u32 = 1;
pub const COMPARISON: u32 = 1;
pub const SWEEP: u32 = 1;
pub const THRESHOLD: u32 = 1;
pub const SENSITIVITY: u32 = 1;
pub const DESIGN: u32 = 1;
