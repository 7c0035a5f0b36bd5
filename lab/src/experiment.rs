//! Many runs, and what they show together.

mod axis;
pub(crate) mod compare;
pub(crate) mod design;
pub(crate) mod diff;
pub(crate) mod executor;
pub(crate) mod fingerprint;
pub(crate) mod sensitivity;
pub(crate) mod sizing;
pub(crate) mod sweep;
pub(crate) mod threshold;
mod variants;
