//! Waiting for Rust, while Python's main thread stays able to hear Ctrl-C.

use pyo3::prelude::*;
use std::{
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

/// Does `work` on another thread. If a signal or `tick` raises, `halt` must end the work, and that is raised.
pub fn wait_for<T: Send>(
    py: Python,
    work: impl FnOnce() -> T + Send,
    tick: impl Fn(Python) -> PyResult<()> + Sync,
    halt: impl Fn() + Sync,
) -> PyResult<T> {
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, done) = mpsc::channel();
            std::thread::Builder::new()
                .stack_size(8 << 20)
                .spawn_scoped(scope, move || _ = sender.send(work()))?;
            loop {
                match done.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return Ok(result),
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(crate::failure::raised(anyhow::anyhow!(
                            "the work has panicked"
                        )));
                    }
                    Err(RecvTimeoutError::Timeout) => {
                        if let Err(error) =
                            Python::attach(|py| py.check_signals().and_then(|()| tick(py)))
                        {
                            // A halt may come before the work has begun.
                            while {
                                halt();
                                done.recv_timeout(Duration::from_millis(50))
                                    .is_err_and(|it| it == RecvTimeoutError::Timeout)
                            } {}
                            return Err(error);
                        }
                    }
                }
            }
        })
    })
}
