//! Supervision, as an ordinary async agent on the public API.

use futures::future::{join_all, select_all};
use parking_lot::Mutex;
use rolecall_kernel::{AgentId, Exit, Kernel, LifeError, TaskContext};
use std::{collections::VecDeque, sync::Arc, time::Duration};
use tokio::{sync::oneshot, time::Instant};

/// How often a supervisor restarts before it gives up, and how long it waits.
#[derive(Clone, Copy, Debug)]
pub struct Restarts {
    most: usize,
    within: Duration,
    first_pause: Duration,
    longest_pause: Duration,
}

impl Restarts {
    /// At most this many restarts in any span of this length. The first in a span is made at once. The second
    /// waits 50 ms, and each later one twice as long as the last, up to ten seconds.
    pub fn at_most(restarts: usize, within: Duration) -> Self {
        Self {
            most: restarts,
            within,
            first_pause: Duration::from_millis(50),
            longest_pause: Duration::from_secs(10),
        }
    }

    /// With other pauses.
    #[must_use]
    pub fn back_off(self, first_pause: Duration, longest_pause: Duration) -> Self {
        Self { first_pause, longest_pause, ..self }
    }

    fn pause(self, earlier: usize) -> Duration {
        let factor = earlier.checked_sub(1).map_or(0, |it| 1 << it.min(31));
        self.first_pause.saturating_mul(factor).min(self.longest_pause)
    }
}

/// The agents that one supervisor restarts together. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Members(Arc<Mutex<Vec<AgentId>>>);

impl Members {
    /// Adds one.
    pub fn add(&self, agent: impl Into<AgentId>) {
        self.0.lock().push(agent.into());
    }

    fn all(&self) -> Vec<AgentId> {
        self.0.lock().clone()
    }
}

/// Takes the agents along when their supervisor is killed.
struct Supervised(Kernel, Members);

impl Drop for Supervised {
    fn drop(&mut self) {
        self.1.all().into_iter().for_each(|agent| self.0.dismiss(agent));
    }
}

impl Supervised {
    /// The cause of the first failure, or nothing once all have ended in other ways.
    async fn failure(&self) -> Option<String> {
        let mut ends =
            Vec::from_iter(self.1.all().into_iter().map(|it| Box::pin(self.0.watch(it))));
        while !ends.is_empty() {
            match select_all(ends).await {
                (Exit::Failed(cause), ..) => return Some(cause),
                (Exit::Unknown, ..) => return Some("it ended as soon as it had started".into()),
                (_, _, others) => ends = others,
            }
        }
        None
    }

    /// The latest first. In a shutdown they first read the mail that they have.
    async fn stop(self) {
        for agent in self.1.all().into_iter().rev().filter(|_| !self.0.core.closing.is_cancelled())
        {
            _ = self.0.stop(agent).await;
        }
        join_all(self.1.all().into_iter().map(|it| self.0.watch(it))).await;
    }
}

pub(crate) async fn supervise<F: Future<Output = Result<(), LifeError>> + Send + 'static>(
    host: &Kernel,
    restarts: Restarts,
    mut launch: impl FnMut(Kernel, Members) -> F + Send + 'static,
) -> Result<AgentId, LifeError> {
    let (kernel, (started, has_started)) = (host.clone(), oneshot::channel());
    let supervisor = async move |cx: TaskContext<()>| {
        let (mut started, mut failures) = (Some(started), VecDeque::new());
        loop {
            let supervised = Supervised(kernel.clone(), Members::default());
            let launched = launch(kernel.clone(), supervised.1.clone()).await;
            if let Some(started) = started.take() {
                _ = started.send(launched.clone());
                launched.clone()?;
            }
            let cause = match launched {
                Err(LifeError::ShuttingDown) => None,
                Err(error) => {
                    tracing::warn!("a restart failed: {error}");
                    Some(error.to_string())
                }
                Ok(()) => tokio::select! {
                    cause = supervised.failure() => cause,
                    _ = cx.recv_if(|()| false) => None,
                },
            };
            supervised.stop().await;
            let Some(cause) = cause else { return Ok(()) };
            failures.retain(|at: &Instant| at.elapsed() < restarts.within);
            anyhow::ensure!(
                failures.len() < restarts.most,
                "gave up after {} restarts: {cause}",
                restarts.most
            );
            let pause = restarts.pause(failures.len());
            failures.push_back(Instant::now());
            if !pause.is_zero() && tokio::time::timeout(pause, cx.recv_if(|()| false)).await.is_ok()
            {
                return Ok(());
            }
        }
    };
    let supervisor = host.services().launch_task((), supervisor).await?;
    has_started.await.unwrap_or(Err(LifeError::ShuttingDown))?;
    Ok(supervisor.id())
}
