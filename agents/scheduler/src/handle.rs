//! Driving a started scheduler from async code.

use crate::{
    Command, Scheduler, SchedulerError, View,
    agent::{Delivery, Observer, Started},
};
use futures::FutureExt;
use rolecall_activators::{Entry, ScheduleError};
use rolecall_engine::World;
use rolecall_kernel::{Address, IntoTime, Kernel, LifeError, Time, To, shield};
use std::time::Duration;
use tokio::sync::oneshot;

type Result<T = Time> = std::result::Result<T, SchedulerError>;

/// Sends [`Command`]s to a scheduler. Each method returns, with the clock's time, once its command
/// has taken effect. Commands take effect between steps, so dropping a future leaves no half step.
pub struct SchedulerHandle<W: World = ()> {
    kernel: Kernel,
    address: Address<Command<W>>,
}

impl<W: World> Clone for SchedulerHandle<W> {
    fn clone(&self) -> Self {
        Self { kernel: self.kernel.clone(), address: self.address }
    }
}

impl<W: World> Scheduler<W> {
    /// Launches the scheduler as an agent. It is paused at first, but handles its agents' mail.
    pub async fn start(self) -> std::result::Result<SchedulerHandle<W>, LifeError> {
        let kernel = self.kernel().clone();
        // A step cannot be cut short, so the scheduler is never aborted for being slow to stop.
        let services = kernel.services().with_grace(Duration::MAX);
        let address = services.launch_task((), |cx| Started::live(self, cx)).await?;
        Ok(SchedulerHandle { kernel, address })
    }
}

impl<W: World> SchedulerHandle<W> {
    /// The scheduler's address, to which any agent can send commands.
    pub fn address(&self) -> Address<Command<W>> {
        self.address
    }

    async fn command(&self, command: Command<W>) -> Result {
        self.kernel
            .ask(self.address, command, Duration::MAX)
            .await
            .unwrap_or(Err(SchedulerError::Ended))
    }

    /// Sets it running, and returns at once.
    pub async fn run(&self) -> Result {
        self.command(Command::Run).await
    }

    /// Runs up to a time, what is due then included. It returns early if another command pauses the run.
    pub async fn run_until(&self, time: impl IntoTime) -> Result {
        self.command(Command::RunUntil(time.into_time().map_err(ScheduleError::from)?)).await
    }

    /// Runs this many instants.
    pub async fn step(&self, steps: u64) -> Result {
        self.command(Command::Step(steps)).await
    }

    /// Pauses after the present instant.
    pub async fn pause(&self) -> Result {
        self.command(Command::Pause).await
    }

    /// Runs at most this many units of time to a second, or with `None` as fast as it can.
    pub async fn pace(&self, units_per_second: Option<f64>) -> Result {
        self.command(Command::Pace(units_per_second)).await
    }

    /// See [`Scheduler::add`]. It returns the entry's name when the free members of its groups are held.
    pub async fn add(&self, entry: impl Into<Entry<W>>) -> Result<String> {
        let entry = entry.into();
        Ok(self.with(|scheduler| scheduler.add(entry)).await??)
    }

    /// See [`Scheduler::remove`].
    pub async fn remove(&self, name: &str) -> Result {
        self.command(Command::Remove(name.into())).await
    }

    /// See [`Scheduler::replace`].
    pub async fn replace(&self, name: &str, entry: impl Into<Entry<W>>) -> Result {
        self.command(Command::Replace(name.into(), entry.into())).await
    }

    /// See [`Scheduler::reorder`].
    pub async fn reorder(&self, names: &[&str]) -> Result {
        self.command(Command::Reorder(names.iter().map(|name| name.to_string()).collect())).await
    }

    /// See [`Scheduler::let_go`].
    pub async fn let_go(&self) -> Result {
        self.command(Command::LetGo).await
    }

    /// Ends the held agents and the scheduler.
    pub async fn stop(&self) -> Result {
        self.command(Command::Stop).await
    }

    /// Runs code on the scheduler between two steps, and returns its result.
    ///
    /// # Panics
    /// If that code does.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Scheduler<W>) -> T + Send + 'static,
    ) -> Result<T> {
        let (sender, result) = oneshot::channel();
        let work = |started: &mut Started<W>| {
            drop(sender.send(shield(|| Ok(work(&mut started.scheduler)))))
        };
        self.command(Command::With(Box::new(work))).await?;
        let result = result.await.map_err(|_| SchedulerError::Ended)?;
        Ok(result.unwrap_or_else(|panic| panic!("code run on a scheduler {panic}")))
    }

    /// Mails an agent what `look` sees: now, at each multiple of `every`, and when the scheduler
    /// stops. Nothing is dropped, so a watcher whose mailbox is full holds the run up.
    pub async fn observe<T: Send + 'static>(
        &self,
        every: impl IntoTime,
        watcher: Address<T>,
        mut look: impl FnMut(&View<W>) -> T + Send + 'static,
    ) -> Result {
        let every = every.into_time().map_err(ScheduleError::from)?;
        if every == Time::ZERO {
            return Err(ScheduleError::Invalid("probe".into(), "its period is zero").into());
        }
        let look = Box::new(move |view: &View<W>| -> Delivery {
            let sample = look(view);
            Box::new(move |kernel| {
                async move { kernel.send(To::from(watcher), sample).await.is_ok() }.boxed()
            })
        });
        let observer = Observer { every, last: None, look, samples: Vec::new() };
        self.command(Command::With(Box::new(|started| started.observers.push(observer)))).await
    }
}
