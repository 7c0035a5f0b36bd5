//! Probes, and the agent that records them.

use rolecall_engine::{Summary, World};
use rolecall_kernel::{AgentId, AnyRole, Exit, IntoTime, Kernel, Result, TaskContext, Time};
use rolecall_scheduler::{SchedulerHandle, View};
use std::{any::Any, pin::Pin, sync::Arc};

type Read<W> = Arc<dyn Fn(&View<W>) -> Result<Option<f64>> + Send + Sync>;

/// One number about a run, or none where it has no meaning, as for the mean of an empty role.
///
/// Probes on a role go through its players in joining order, so sums repeat exactly. They skip
/// players of other types than `A`. A player's value that is not finite fails the run.
pub struct Probe<W: World = ()>(Read<W>);

impl<W: World> Clone for Probe<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<W: World> Probe<W> {
    /// Any function of the run. A value that is not finite counts as none.
    pub fn new<V: Into<Option<f64>>>(read: impl Fn(&View<W>) -> V + Send + Sync + 'static) -> Self {
        Self::fallible(move |view| Ok(read(view).into()))
    }

    /// Like [`new`](Self::new), and its error fails the run.
    #[doc(hidden)]
    pub fn fallible(
        read: impl Fn(&View<W>) -> Result<Option<f64>> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |view| Ok(read(view)?.filter(|value| value.is_finite()))))
    }

    /// A function of the world.
    pub fn world<V: Into<Option<f64>>>(read: impl Fn(&W) -> V + Send + Sync + 'static) -> Self {
        Self::new(move |view| read(view.world()))
    }

    /// The number of a role's players.
    pub fn count(role: impl Into<AnyRole>) -> Self {
        let role = role.into();
        Self::new(move |view| view.count(role) as f64)
    }

    /// A figure of what agents have observed under a name, or of a gauge.
    pub fn observed<V: Into<Option<f64>>>(
        name: &str,
        read: impl Fn(&Summary) -> V + Send + Sync + 'static,
    ) -> Self {
        let name = name.to_string();
        Self::new(move |view| read(&view.observed(&name).unwrap_or_default()))
    }

    /// `finish` is given the values folded, and their number.
    fn over<A: Any>(
        role: impl Into<AnyRole>,
        value: impl Fn(&A) -> f64 + Send + Sync + 'static,
        (start, fold): (f64, impl Fn(f64, f64) -> f64 + Send + Sync + 'static),
        finish: fn(f64, f64) -> f64,
    ) -> Self {
        let role = role.into();
        Self::fallible(move |view| {
            let (mut folded, mut count, mut unbounded) = (start, 0u64, None);
            view.for_each(role, |agent, state| {
                let value = value(state);
                (folded, count) = (fold(folded, value), count + 1);
                if !value.is_finite() {
                    unbounded.get_or_insert((agent, value));
                }
            });
            let refuse =
                |(agent, value)| Err(anyhow::anyhow!("agent {agent} has the value {value}"));
            unbounded.map_or(Ok(Some(finish(folded, count as f64))), refuse)
        })
    }

    /// The sum of a value over a role.
    pub fn sum<A: Any>(
        role: impl Into<AnyRole>,
        value: impl Fn(&A) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self::over(role, value, (0.0, |sum, value| sum + value), |sum, _| sum)
    }

    /// The mean of a value over a role.
    pub fn mean<A: Any>(
        role: impl Into<AnyRole>,
        value: impl Fn(&A) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self::over(role, value, (0.0, |sum, value| sum + value), |sum, count| sum / count)
    }

    /// The least value in a role.
    pub fn min<A: Any>(
        role: impl Into<AnyRole>,
        value: impl Fn(&A) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self::over(role, value, (f64::INFINITY, f64::min), |least, _| least)
    }

    /// The greatest value in a role.
    pub fn max<A: Any>(
        role: impl Into<AnyRole>,
        value: impl Fn(&A) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self::over(role, value, (f64::NEG_INFINITY, f64::max), |greatest, _| greatest)
    }

    /// The value now. It is NaN if a player's value is not finite.
    pub fn read(&self, view: &View<W>) -> Option<f64> {
        self.measure(view).unwrap_or(Some(f64::NAN))
    }

    /// The value now, or an error that names the agent whose value is not finite.
    #[doc(hidden)]
    pub fn measure(&self, view: &View<W>) -> Result<Option<f64>> {
        self.0(view)
    }
}

/// The values of some probes at one time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// When they were read.
    pub time: Time,
    /// One for each probe, in their order.
    pub values: Vec<Option<f64>>,
}

/// An agent that is mailed the samples of some probes, and passes them to a sink.
pub struct Recorder {
    agent: AgentId,
    end: Pin<Box<dyn Future<Output = Exit> + Send>>,
}

impl Recorder {
    /// Launches it. It samples now, at each multiple of `every`, and when the scheduler stops.
    pub async fn launch<W: World>(
        kernel: &Kernel,
        scheduler: &SchedulerHandle<W>,
        every: impl IntoTime,
        probes: Vec<Probe<W>>,
        mut sink: impl FnMut(Sample) -> Result + Send + 'static,
    ) -> Result<Self> {
        let scheduler_ends = kernel.watch(scheduler.address());
        let record = async move |cx: TaskContext<Result<Sample>>| {
            tokio::pin!(scheduler_ends);
            loop {
                tokio::select! {
                    biased;
                    sample = tokio::task::unconstrained(cx.recv()) => match sample {
                        Some((sample, _)) => sink(sample?)?,
                        None => return Ok(()),
                    },
                    _ = &mut scheduler_ends => break,
                }
            }
            // The last samples may have come between the two looks above.
            while let Some(Some((sample, _))) =
                futures::FutureExt::now_or_never(tokio::task::unconstrained(cx.recv()))
            {
                sink(sample?)?;
            }
            Ok(())
        };
        let address = kernel.services().launch_task((), record).await?;
        let end = Box::pin(kernel.watch(address));
        let look = move |view: &View<W>| -> Result<Sample> {
            let values = probes.iter().map(|probe| probe.measure(view)).collect::<Result<_>>()?;
            Ok(Sample { time: view.now(), values })
        };
        if let Err(error) = scheduler.observe(every, address, look).await {
            _ = kernel.kill(address).await;
            return Err(error.into());
        }
        Ok(Self { agent: address.id(), end })
    }

    /// The recording agent. Stopping it ends the sampling.
    pub fn agent(&self) -> AgentId {
        self.agent
    }

    /// Waits until the scheduler has stopped and every sample is in the sink, or the sink has failed.
    pub async fn finish(self) -> Result {
        match self.end.await {
            Exit::Failed(cause) => Err(anyhow::anyhow!(cause)),
            _ => Ok(()),
        }
    }
}
