//! What an async agent can see and do, alike on a task and as a process.

mod futures;
mod life;
mod mail;
mod process;

pub use self::futures::{Interrupt, Sleep};
pub use mail::{Outlet, Reply};
pub use process::Process;

use crate::{
    World,
    context::no_params,
    observations::{Kind, Name, Observation},
    outbox::Request,
};
use parking_lot::Mutex;
use process::{
    current,
    waits::{Awaited, Pending},
};
use rolecall_kernel::{
    Address, AgentId, Kernel, Rng, TaskContext, Time,
    custody::{Payload, RngState, Streams},
};
use std::{
    any::{Any, type_name},
    marker::PhantomData,
    ops::Deref,
};

/// An async agent's mailbox, identity, clock and world. `M` is its mail type.
///
/// The same function runs free, with [`launch_async`](crate::Launch::launch_async), and held, as a
/// [`Process`](crate::Process). What it sends carries its identity, and names the message that it has
/// received last as its cause. The context dereferences to the [`Kernel`], for names and other look-ups.
pub struct AsyncContext<M = (), W: World = ()> {
    mode: Mode<M>,
    world: PhantomData<fn(W)>,
}

enum Mode<M> {
    Task(Box<Task<M>>),
    Held(Kernel),
}

struct Task<M> {
    cx: TaskContext<M>,
    random: Mutex<(RngState, Streams)>,
}

impl<M, W: World> Deref for AsyncContext<M, W> {
    type Target = Kernel;
    fn deref(&self) -> &Kernel {
        match &self.mode {
            Mode::Task(task) => &task.cx,
            Mode::Held(kernel) => kernel,
        }
    }
}

impl<M: Send + 'static, W: World> AsyncContext<M, W> {
    pub(crate) fn on_task(cx: TaskContext<M>) -> Self {
        let rng_state = RngState::new(cx.core.seed.named("tasks").numbered(cx.id().into()));
        let task = Task { cx, random: Mutex::new((rng_state, Streams::default())) };
        Self { mode: Mode::Task(Box::new(task)), world: PhantomData }
    }

    pub(crate) fn held() -> Self {
        Self { mode: Mode::Held(current::look(|it| it.kernel().clone())), world: PhantomData }
    }

    fn task(&self) -> Option<&TaskContext<M>> {
        if let Mode::Task(task) = &self.mode { Some(&task.cx) } else { None }
    }

    /// This agent.
    pub fn id(&self) -> AgentId {
        self.task().map_or_else(|| current::with(|it| it.id()), |task| task.id())
    }

    /// This agent's address, whatever roles it plays.
    pub fn address(&self) -> Address<M> {
        Address::new(self.id(), None)
    }

    /// The scheduler's clock, or for a free agent the seconds since the kernel began.
    pub fn now(&self) -> Time {
        self.task().map_or_else(|| current::with(|it| it.now), |task| task.now())
    }

    /// A random stream of this agent's, and another at each call.
    pub fn rng(&self) -> Rng {
        self.stream("")
    }

    /// The next part of one of this agent's named streams. The nth call with a name gives the same
    /// numbers in every scenario of a seed, whatever else the agent has drawn, received or done.
    pub fn stream(&self, name: &str) -> Rng {
        let Mode::Task(task) = &self.mode else { return current::with(|it| it.stream(name)) };
        let (rng_state, streams) = &mut *task.random.lock();
        streams.next(rng_state, name)
    }

    /// A number that it has not been given before.
    #[doc(hidden)]
    pub fn next_number(&self) -> u32 {
        let Mode::Task(task) = &self.mode else {
            return current::with(|it| it.waits.next_number());
        };
        let rng_state = &mut task.random.lock().0;
        rng_state.next_turn();
        rng_state.turn()
    }

    /// Reads the model, with the values that its parameters have now.
    ///
    /// # Panics
    /// If the agent is not in a run of a model of this type.
    pub fn params<P: Any, T>(&self, read: impl FnOnce(&P) -> T) -> T {
        let of_run = || current::look(|it| it.params().downcast_ref().map(read));
        self.task().is_none().then(of_run).flatten().unwrap_or_else(|| no_params(type_name::<P>()))
    }

    /// Looks at the world.
    pub fn perceive<T>(&self, look: impl FnOnce(&W) -> T) -> T {
        let look = |world: &dyn Any| look(world.downcast_ref().expect("it lives in this world"));
        if self.task().is_some() { look(&()) } else { current::look(|it| look(it.world())) }
    }

    /// Tries to change the world, and gives the outcome as soon as the world has reacted.
    pub async fn influence(&self, influence: W::Influence) -> W::Outcome {
        if self.task().is_some() {
            return W::Outcome::default();
        }
        let wait = current::with(|it| {
            it.influences.push(Payload::new(influence));
            it.waits.add(Awaited::Outcome, None)
        });
        Pending(Some(wait)).await.open().unwrap_or_default()
    }

    fn record(&self, observation: Observation) {
        match self.task() {
            Some(task) => observation.log(task.id()),
            None => current::with(|it| it.request(Request::Observe(observation))),
        }
    }

    /// Adds a value to the observations of this name. See [`Summary`](crate::Summary).
    pub fn observe(&self, name: impl Into<Name>, value: f64) {
        self.record(Observation(name.into(), Kind::Value, value));
    }

    /// Gives a gauge a value, which counts for as long as it lasts.
    pub fn set_gauge(&self, name: impl Into<Name>, value: f64) {
        self.record(Observation(name.into(), Kind::Gauge, value));
    }

    /// Adds to a gauge, which is 0 at first.
    pub fn add_to_gauge(&self, name: impl Into<Name>, change: f64) {
        self.record(Observation(name.into(), Kind::Change, change));
    }
}
