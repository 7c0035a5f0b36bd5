//! What all handles on one kernel share, and how an item finds its mailbox.

use super::{
    hook::Hooks,
    node::Node,
    request::Returns,
    types::{DataType, Types},
    waiter::Waiters,
};
use crate::{
    AgentId, DeadLetter, Envelope, Event, Exit, Kernel, LifeError, Rng, RoleId, Time, Topic,
    Undelivered,
    error::shield,
    id::Issuer,
    mail::{Item, Mailbox, NextAgent},
    organisation::{Change, Directory},
    payload::{MailKind, Payload},
    rng::Streams,
    role::RoleRequest,
};
use dashmap::{DashMap, DashSet};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxBuildHasher;
use std::{
    any::{Any, TypeId},
    collections::VecDeque,
    sync::{
        Arc, Once,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::Waker,
};
use tokio::{runtime::Handle, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

const DEAD_LETTERS_KEPT: usize = 1000;
const MAX_DEAD_BODY: usize = 16 << 10;
const EXITS_KEPT: usize = 4096;

type Convert = fn(Payload) -> Payload;

#[derive(Default)]
pub struct Counters {
    pub agents: AtomicU64,
    pub services: AtomicU64,
    pub seeds: AtomicU64,
    pub stages: AtomicU64,
    /// Mail that the kernel has numbered, and how much of it went back to an async sender.
    pub stamped: AtomicU64,
    pub returned: AtomicU64,
    pub sent_on_stages: AtomicU64,
    pub handled: AtomicU64,
    pub dead: AtomicU64,
}

pub struct Core {
    pub runtime: Handle,
    pub began: Instant,
    pub seed: Rng,
    pub tasks: TaskTracker,
    /// Those of the tasks that run a future for a steppable agent.
    pub spawned: TaskTracker,
    pub closing: CancellationToken,
    /// Starts and tracks the task that drops parked agents when the runtime ends.
    pub cleanup: (Once, TaskTracker),
    pub counters: Counters,
    /// Of free agents, and of held agents that were free before.
    pub mailboxes: DashMap<AgentId, Arc<Mailbox>, FxBuildHasher>,
    /// Mail for an agent without a mailbox goes to the stage that gave birth to it. The lock is held
    /// from the first look-up to the push, so that a stage can wait for mail that is under way.
    pub inboxes: RwLock<Vec<(Issuer, Arc<Mailbox>)>>,
    pub node: Option<Node>,
    pub waiters: Waiters,
    pub directory: Directory,
    pub hooks: Hooks,
    /// Types of agent that were found to have no `step`, each with the type of its world.
    pub stepless: DashSet<(TypeId, TypeId), FxBuildHasher>,
    /// Of the agents with handlers that have drawn from any.
    pub streams: DashMap<AgentId, Streams, FxBuildHasher>,
    pub types: RwLock<Types>,
    pub converters: DashMap<(TypeId, TypeId), &'static MailKind, FxBuildHasher>,
    /// A role's message type, for players whose own mail type is another.
    pub role_mail: DashMap<(RoleId, TypeId), TypeId, FxBuildHasher>,
    pub dead_letters: Mutex<VecDeque<DeadLetter>>,
    pub returns: Returns,
    /// Of the latest free agents, for watches that come late.
    exits: Mutex<VecDeque<(AgentId, Exit)>>,
}

impl Drop for Core {
    fn drop(&mut self) {
        self.closing.cancel();
        self.tasks.close();
    }
}

impl Core {
    pub fn new(seed: u64) -> Self {
        Self {
            runtime: Handle::current(),
            began: Instant::now(),
            seed: Rng::new(seed),
            tasks: TaskTracker::new(),
            spawned: TaskTracker::new(),
            closing: CancellationToken::new(),
            cleanup: (Once::new(), TaskTracker::new()),
            counters: Counters::default(),
            mailboxes: DashMap::default(),
            inboxes: RwLock::default(),
            node: None,
            waiters: Waiters::default(),
            directory: Directory::default(),
            hooks: Hooks::default(),
            stepless: DashSet::default(),
            streams: DashMap::default(),
            types: RwLock::new(DataType::built_in()),
            role_mail: DashMap::default(),
            converters: DashMap::default(),
            dead_letters: Mutex::default(),
            returns: Returns::default(),
            exits: Mutex::default(),
        }
    }

    /// Gives a new free agent its identity.
    pub fn enrol(&self, mailbox: &Arc<Mailbox>, service: bool) -> Result<AgentId, LifeError> {
        let id = match service {
            true => {
                Issuer::SERVICES.agent(self.serial(self.counters.services.fetch_add(1, Relaxed)))
            }
            false => Issuer::KERNEL.agent(self.serial(self.counters.agents.fetch_add(1, Relaxed))),
        };
        self.mailboxes.insert(id, mailbox.clone());
        // In this order, a shutdown either finds the mailbox or is found here.
        if self.closing.is_cancelled() {
            self.mailboxes.remove(&id);
            return Err(LifeError::ShuttingDown);
        }
        Ok(id)
    }

    pub fn mailbox(&self, agent: AgentId) -> Option<Arc<Mailbox>> {
        self.mailboxes.get(&agent).map(|mailbox| mailbox.clone())
    }

    /// Hands a refused item back. If a mailbox is full, `writer` is woken once there is room.
    #[allow(clippy::result_large_err)]
    pub fn post(&self, item: Item, writer: Option<&Waker>) -> Result<(), (Item, Undelivered)> {
        self.offer(item, writer, None)
    }

    /// Like `post`, for a task that can take the receiver over.
    #[allow(clippy::result_large_err)]
    pub fn offer(
        &self,
        item: Item,
        writer: Option<&Waker>,
        next_agent: Option<&mut NextAgent>,
    ) -> Result<(), (Item, Undelivered)> {
        let to = item.receiver();
        if let Some(node) = self.node.as_ref().filter(|node| node.other(to).is_some()) {
            return node.outbox.push(item, writer);
        } else if to.agent == AgentId::HOST {
            return self.waiters.post(to.number(), item);
        }
        let inboxes = to.agent.issuer().is_stage().then(|| self.inboxes.read());
        if let Some(mailbox) = self.mailboxes.get(&to.agent) {
            return mailbox.offer(item, writer, next_agent);
        }
        match inboxes
            .iter()
            .flat_map(|all| all.iter())
            .find(|(issuer, _)| *issuer == to.agent.issuer())
        {
            Some((_, inbox)) => inbox.push(item, writer),
            None => Err((item, Undelivered::Ended)),
        }
    }

    pub fn dead_letter(
        &self,
        kernel: &Kernel,
        time: Time,
        envelope: &Envelope,
        plays: &[RoleId],
        content: &dyn Any,
        reason: &Undelivered,
    ) {
        tracing::debug!("dead letter from {} to {}: {reason}", envelope.from, envelope.to);
        kernel.announce(Topic::Mail, || {
            (time, Event::Mail { envelope, content, dead: Some(reason), plays })
        });
        let body = shield(|| Ok(kernel.to_data(content))).ok().flatten().map(|it| it.1);
        let body = body.filter(|it| serde_json::to_writer(&mut [0; MAX_DEAD_BODY][..], it).is_ok());
        let mut kept = self.dead_letters.lock();
        if kept.len() == DEAD_LETTERS_KEPT {
            kept.pop_front();
        }
        kept.push_back(DeadLetter { envelope: *envelope, reason: reason.clone(), time, body });
    }

    pub fn note_exit(&self, agent: AgentId, exit: &Exit) {
        let mut kept = self.exits.lock();
        if kept.len() == EXITS_KEPT {
            kept.pop_front();
        }
        kept.push_back((agent, exit.clone()));
    }

    pub fn exit_of(&self, agent: AgentId) -> Option<Exit> {
        self.exits.lock().iter().rfind(|it| it.0 == agent).map(|it| it.1.clone())
    }

    /// Remembers how a role's mail turns into that of the agent which joins it.
    pub fn learn_mail(&self, change: &Change) {
        if let Change::Join(requested) | Change::Create(requested, _) = change {
            self.learn_kind(requested);
        }
    }

    #[inline(always)]
    pub fn learn_kind(&self, RoleRequest { role, mail, .. }: &RoleRequest) {
        if mail.id != mail.into {
            self.learn_conversion(role.id, mail);
        }
    }

    #[inline(never)]
    fn learn_conversion(&self, role: RoleId, mail: &'static MailKind) {
        self.converters.insert((mail.id, mail.into), mail);
        self.role_mail.insert((role, mail.into), mail.id);
    }

    /// What turns a payload into the receiver's `mail`, if it is not that already.
    #[inline]
    pub fn converter(
        &self,
        payload: &Payload,
        mail: &MailKind,
    ) -> Result<Option<Convert>, Undelivered> {
        let id = payload.as_any().type_id();
        if id == mail.id {
            return Ok(None);
        }
        let convert = self.converters.get(&(id, mail.id)).map(|kind| Some(kind.convert));
        convert
            .ok_or_else(|| Undelivered::WrongType((mail.name)().into(), payload.type_name().into()))
    }
}
