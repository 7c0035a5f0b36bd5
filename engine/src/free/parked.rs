//! A free steppable agent apart from any task. While it has nothing to do it is parked in its mailbox.

use super::Runner;
use crate::{Wake, any_agent::AnyAgent, any_world::Home, outbox::Outbox};
use rolecall_kernel::{
    AgentId, Kernel,
    custody::{Core, Item, LastReceiver, Links, Mailbox, Parked, RngState, Timers, discard},
};
use std::{
    any::Any,
    collections::VecDeque,
    sync::{Arc, Weak},
};
use tokio_util::task::TaskTracker;

/// All of an agent that moves with it in a change of custody.
pub(crate) struct AgentRecord {
    pub id: AgentId,
    pub body: Box<dyn AnyAgent>,
    pub rng_state: RngState,
    pub links: Links,
    pub timers: Timers,
    /// `None` if it has asked for no time since its last turn.
    pub wake: Option<Wake>,
}

impl AgentRecord {
    pub fn new(id: AgentId, body: Box<dyn AnyAgent>, rng_state: RngState) -> Self {
        Self { id, body, rng_state, links: Links::default(), timers: Timers::default(), wake: None }
    }
}

/// What a stage is sent: an agent, and what it has asked for.
pub(crate) struct Arrival(pub AgentRecord, pub Outbox);

pub(crate) struct FreeAgent {
    pub(super) record: AgentRecord,
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) kernel: Kernel,
    pub(super) home: Home,
    pub(super) last_receiver: LastReceiver,
    pub(super) turns: usize,
}

impl FreeAgent {
    pub fn new(
        kernel: &Kernel,
        record: AgentRecord,
        mailbox: Arc<Mailbox>,
        home: Home,
    ) -> Box<Self> {
        kernel.core.cleanup.0.call_once(|| Cleanup::start(&kernel.core));
        let kernel = kernel.for_agents();
        Box::new(Self { record, mailbox, kernel, home, last_receiver: None, turns: 0 })
    }
}

impl Parked for FreeAgent {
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
struct Cleanup(Weak<Core>);

impl Cleanup {
    fn start(core: &Arc<Core>) {
        let watch = Self(Arc::downgrade(core)).watch(core.tasks.clone());
        core.cleanup.1.spawn_on(watch, &core.runtime);
    }

    async fn watch(mut self, tasks: TaskTracker) {
        tasks.wait().await;
        self.0 = Weak::new();
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        if let Some(core) = self.0.upgrade() {
            // A user's `drop` must not run while the table is locked.
            let parked = Vec::from_iter(core.mailboxes.iter().filter_map(|it| it.evict()));
            parked.into_iter().for_each(|agent| _ = discard(agent));
        }
    }
}
