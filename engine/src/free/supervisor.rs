//! Supervision, as an ordinary async agent on the public API.

use futures::future::Either::{Left, Right};
use rolecall_kernel::{AgentId, Event, Exit, Kernel, LifeError, TaskContext, Topic};
use std::{collections::VecDeque, future::ready, sync::mpsc, time::Duration};
use tokio::{sync::oneshot, time::Instant};

/// How often a supervisor restarts an agent before it gives up.
#[derive(Clone, Copy, Debug)]
pub struct Restarts {
    most: usize,
    within: Duration,
}

impl Restarts {
    /// At most this many restarts in any span of this length.
    pub fn at_most(restarts: usize, within: Duration) -> Self {
        Self { most: restarts, within }
    }
}

/// Takes the supervised agent along when its supervisor is killed.
struct Supervised(Kernel, AgentId);

impl Drop for Supervised {
    fn drop(&mut self) {
        self.0.dismiss(self.1);
    }
}

/// Awaits a launch, and watches its agent, which may have ended by then.
async fn watched<A: Into<AgentId>>(
    kernel: &Kernel,
    launch: impl Future<Output = Result<A, LifeError>>,
) -> (Result<AgentId, LifeError>, impl Future<Output = Exit>) {
    let (note, ends) = mpsc::channel();
    let _hook = kernel.hook(Topic::LifeCycle, move |_, _, event| {
        if let Event::Ended { agent, exit, .. } = *event {
            _ = note.send((agent, exit.clone()));
        }
    });
    let launched = launch.await.map(A::into);
    let agent = *launched.as_ref().unwrap_or(&AgentId::NOBODY);
    let (watch, early) = (kernel.watch(agent), ends.try_iter().find(|(it, _)| *it == agent));
    (launched, early.map_or(Right(watch), |(_, exit)| Left(ready(exit))))
}

pub(super) async fn supervise<A, F>(
    host: &Kernel,
    restarts: Restarts,
    mut launch: impl FnMut(Kernel) -> F + Send + 'static,
) -> Result<AgentId, LifeError>
where
    A: Into<AgentId>,
    F: Future<Output = Result<A, LifeError>> + Send + 'static,
{
    let (kernel, (started, has_started)) = (host.clone(), oneshot::channel());
    let supervisor = async move |cx: TaskContext<()>| {
        let (mut started, mut failures) = (Some(started), VecDeque::new());
        loop {
            let (launched, end) = watched(&kernel, launch(kernel.clone())).await;
            if let Some(started) = started.take() {
                _ = started.send(launched.clone());
                launched.clone()?;
            }
            let cause = match launched.map(|agent| Supervised(kernel.clone(), agent)) {
                Err(LifeError::ShuttingDown) => return Ok(()),
                Err(error) => {
                    tracing::warn!("a restart failed: {error}");
                    error.to_string()
                }
                Ok(supervised) => tokio::select! {
                    exit = end => match exit {
                        Exit::Failed(cause) => cause,
                        Exit::Unknown => "it ended as soon as it had started".into(),
                        _ => return Ok(()),
                    },
                    _ = cx.recv_if(|()| false) => {
                        // In a shutdown the agent first reads the mail that it has.
                        if !kernel.core.closing.is_cancelled() {
                            _ = kernel.stop(supervised.1).await;
                        }
                        kernel.watch(supervised.1).await;
                        return Ok(());
                    }
                },
            };
            failures.retain(|at: &Instant| at.elapsed() < restarts.within);
            anyhow::ensure!(
                failures.len() < restarts.most,
                "gave up after {} restarts: {cause}",
                restarts.most
            );
            failures.push_back(Instant::now());
        }
    };
    let supervisor = host.services().launch_task((), supervisor).await?;
    has_started.await.unwrap_or(Err(LifeError::ShuttingDown))?;
    Ok(supervisor.id())
}
