//! What another thread can see of long work, and how it stops that work.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

/// Shows how far a run or a comparison has come, and can end it early. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<AtomicU64>, Arc<AtomicBool>, Arc<OnceLock<String>>);

impl Progress {
    /// The share that is done, from 0 to 1.
    pub fn share(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    /// Ends the work after the present instant. What was recorded is kept.
    pub fn interrupt(&self) {
        self.1.store(true, Relaxed);
    }

    /// Whether it was interrupted.
    pub fn is_interrupted(&self) -> bool {
        self.1.load(Relaxed)
    }

    /// What a signal handler sets to interrupt it.
    #[doc(hidden)]
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.1.clone()
    }

    /// The first dead letter that a run of a comparison or of a threshold search has reported.
    pub fn dead_letter(&self) -> Option<&str> {
        self.2.get().map(|it| &**it)
    }

    pub(crate) fn note_dead_letter(&self, letter: Option<&String>) {
        letter.into_iter().for_each(|it| _ = self.2.get_or_init(|| it.clone()));
    }

    pub(crate) fn set_share(&self, share: f64) {
        self.0.store(share.to_bits(), Relaxed);
    }
}
