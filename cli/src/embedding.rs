//! The commands inside another program, which has its own Ctrl-C, progress bar and workers.

use rolecall_lab::{Executor, Progress};
use std::cell::RefCell;

type Workers = dyn Fn() -> Option<Box<dyn Executor>>;

/// What such a program gives the commands on one thread.
#[derive(Default)]
pub struct Embedding {
    /// Without it, the commands handle signals, and write their messages.
    pub progress: Option<Progress>,
    /// Is asked once the model has been read.
    pub executor: Option<Box<Workers>>,
    /// Each message with its kind.
    pub said: Vec<(String, String)>,
}

thread_local! {
    pub(crate) static EMBEDDING: RefCell<Embedding> = RefCell::default();
}

impl Embedding {
    /// Applies to the commands that `work` carries out.
    pub fn apply<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let outer = EMBEDDING.replace(std::mem::take(self));
        let done = work();
        *self = EMBEDDING.replace(outer);
        done
    }
}
