//! A free steppable agent apart from any task. While it has nothing to do it is parked in its mailbox.

use super::{Runner, desk::Correspondent};
use crate::{
    AgentId, Kernel, SharedWorld, Wake, World,
    agent::Body,
    core::Core,
    error::discard,
    mail::{Item, Mailbox, Parked, Ties, Timers},
    outbox::Outbox,
    rng::Dice,
};
use std::{
    any::Any,
    collections::VecDeque,
    sync::{Arc, Weak},
};
use tokio_util::task::TaskTracker;

/// All of an agent that moves with it in a change of custody.
pub(crate) struct Person<W: World> {
    pub id: AgentId,
    pub body: Box<dyn Body<W>>,
    pub dice: Dice,
    pub ties: Ties,
    pub timers: Timers,
    /// `None` if it has made no wish since its last turn.
    pub wake: Option<Wake>,
}

impl<W: World> Person<W> {
    pub fn new(id: AgentId, body: Box<dyn Body<W>>, dice: Dice) -> Self {
        Self { id, body, dice, ties: Ties::default(), timers: Timers::default(), wake: None }
    }
}

/// What a stage is sent: an agent, and what it has asked for.
pub(crate) type Arrival<W> = (Person<W>, Outbox<W>);

pub(crate) struct Resident<W: World> {
    pub(super) person: Person<W>,
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) kernel: Kernel,
    pub(super) home: Option<SharedWorld<W>>,
    pub(super) correspondent: Correspondent,
    pub(super) turns: usize,
}

impl<W: World> Resident<W> {
    pub fn new(
        kernel: &Kernel,
        person: Person<W>,
        mailbox: Arc<Mailbox>,
        home: Option<SharedWorld<W>>,
    ) -> Box<Self> {
        kernel.core.keeper.0.call_once(|| Keeper::start(&kernel.core));
        let kernel = Kernel { service: false, ..kernel.clone() };
        Box::new(Self { person, mailbox, kernel, home, correspondent: None, turns: 0 })
    }
}

impl<W: World> Parked for Resident<W> {
    /// The mailbox is locked. So the task owns no user's value, which a closed runtime would drop here.
    fn call(&self) {
        let (core, mailbox) = (&self.kernel.core, self.mailbox.clone());
        let task = async move {
            if let Some(parked) = mailbox.unpark() {
                let agent = (parked as Box<dyn Any>).downcast::<Self>().expect("it parked itself");
                Runner::new(agent).live().await;
            }
        };
        core.tasks.spawn_on(task, &core.runtime);
    }

    fn resume(self: Box<Self>, hand: VecDeque<Item>) {
        let mut runner = Runner::new(self);
        runner.hand = hand;
        runner.spawn();
    }
}

/// Drops the parked agents when the runtime ends, as that drops the others with their tasks.
struct Keeper(Weak<Core>);

impl Keeper {
    fn start(core: &Arc<Core>) {
        let watch = Self(Arc::downgrade(core)).watch(core.tasks.clone());
        core.keeper.1.spawn_on(watch, &core.runtime);
    }

    async fn watch(mut self, tasks: TaskTracker) {
        tasks.wait().await;
        self.0 = Weak::new();
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Some(core) = self.0.upgrade() {
            // A user's `drop` must not run while the table is locked.
            let parked = Vec::from_iter(core.mailboxes.iter().filter_map(|it| it.evict()));
            parked.into_iter().for_each(|agent| _ = discard(agent));
        }
    }
}
