//! A kernel as one node among several. It knows nothing of the network.
//!
//! Every identity says which node gave it out, so one in a message means the same everywhere. What
//! is posted to another node's agent goes into one outbox, which a gateway empties through the [`Border`].

use super::{core::Core, office::Office, wire};
use crate::{
    AgentId, Envelope, Exit, Kernel, Notice, Result, RoleId, Ticket, Undelivered,
    id::Issuer,
    mail::{Item, Mailbox, Owner, Signal},
    organisation::Change,
    role::GroupId,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    future::poll_fn,
    sync::{Arc, atomic::Ordering::Relaxed},
};

/// The most nodes of one deployment.
pub const MAX_NODES: u16 = 1000;
/// The bits of a serial number below its node, in identities and in the host's tickets.
const SERIAL_BITS: u32 = 33;
const TICKET_BITS: u32 = 53;

pub struct Node {
    pub number: u16,
    pub groups: FxHashSet<GroupId>,
    pub outbox: Arc<Mailbox>,
    /// Where its serial numbers begin. It is random, so that a restarted node gives out others.
    salt: u64,
}

impl Node {
    /// The node of a receiver, if that is another.
    #[inline]
    pub fn other(&self, to: Ticket) -> Option<u16> {
        let node = match to.agent.issuer() {
            issuer if issuer.is_stage() => issuer.0,
            Issuer::KERNEL | Issuer::SERVICES => (u64::from(to.agent) >> SERIAL_BITS) as u16 % 1024,
            _ if to.agent == AgentId::HOST && to.number() > 0 => {
                (to.number() >> TICKET_BITS) as u16
            }
            _ => self.number,
        };
        (node != self.number).then_some(node)
    }

    /// The identity of its scheduler's first agent. Half of each index's uses are left at least.
    pub fn first_held(&self) -> AgentId {
        AgentId::from_parts(u32::from(self.number) << 16 | (self.salt % (1 << 15)) as u32, 0)
    }

    #[inline]
    pub fn serial(&self, count: u64) -> u64 {
        u64::from(self.number) << SERIAL_BITS | ((self.salt + count) % (1 << SERIAL_BITS))
    }
}

impl Core {
    #[inline]
    pub fn serial(&self, count: u64) -> u64 {
        self.node.as_ref().map_or(count, |node| node.serial(count))
    }

    pub fn is_remote(&self, agent: AgentId) -> bool {
        self.node.as_ref().is_some_and(|node| node.other(Ticket::of(agent)).is_some())
    }

    pub fn shares(&self, group: GroupId) -> bool {
        self.node.as_ref().is_some_and(|node| node.groups.contains(&group))
    }
}

/// A letter or a signal for another node.
pub struct Crossing(Item);

impl Crossing {
    /// A letter's envelope.
    pub fn envelope(&self) -> Option<&Envelope> {
        if let Item::Letter(letter) = &self.0 { Some(&letter.envelope) } else { None }
    }
}

/// What other nodes must hear of, in the order in which it happened.
pub enum Departure {
    /// One of this node's agents has joined a shared role, or else left it.
    Seat(AgentId, RoleId, bool),
    /// For the node with this number.
    Mail(u16, Crossing),
}

/// Who waits for which of another node's agents.
#[derive(Default)]
struct Waits {
    answers: FxHashSet<(Ticket, AgentId)>,
    ends: FxHashSet<(Ticket, AgentId)>,
}

/// The kernel's side of a gateway.
pub struct Border {
    kernel: Kernel,
    waits: FxHashMap<u16, Waits>,
}

impl Border {
    /// With a new kernel, on the current runtime. `salt` should be random.
    pub fn new(number: u16, salt: u32, groups: &[&str]) -> Self {
        let (mut core, salt) = (Core::new(number.into()), u64::from(salt));
        let (groups, outbox) = (
            groups.iter().map(|it| GroupId::of(it)).collect(),
            Mailbox::new(Owner::Stage(0), Kernel::MAILBOX),
        );
        core.waiters.serial = (u64::from(number) << TICKET_BITS | salt << 16).into();
        core.node = Some(Node { number, groups, outbox, salt });
        Self { kernel: Kernel::of(core), waits: FxHashMap::default() }
    }

    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    fn node(&self) -> &Node {
        self.kernel.core.node.as_ref().expect("it was made with one")
    }

    /// Resolves when there are departures.
    pub async fn wait(&self) {
        poll_fn(|cx| self.node().outbox.poll_filled(cx.waker())).await
    }

    /// Takes the departures. After the `last` ones, mail for other nodes becomes dead letters.
    pub fn departures(&self, last: bool) -> Vec<Departure> {
        let node = self.node();
        let departure = |item: Item| match (node.other(item.receiver()), item) {
            (Some(node), item) => Some(Departure::Mail(node, Crossing(item))),
            (None, Item::Signal(_, signal)) => match *signal {
                Signal::Notice(Notice::Joined(agent, role)) => {
                    Some(Departure::Seat(agent, role, true))
                }
                Signal::Notice(Notice::Left(agent, role)) => {
                    Some(Departure::Seat(agent, role, false))
                }
                _ => None,
            },
            _ => None,
        };
        if last { node.outbox.close() } else { node.outbox.take_all() }
            .into_iter()
            .filter_map(departure)
            .collect()
    }

    /// Whether the gateway is the only agent left.
    pub fn is_alone(&self) -> bool {
        self.kernel.core.mailboxes.len() <= 1 && self.kernel.core.inboxes.read().is_empty()
    }

    /// Adds up to `most` bytes for a node. False if it was returned to its sender instead.
    pub fn write(
        &mut self,
        node: u16,
        Crossing(item): Crossing,
        into: &mut Vec<u8>,
        most: usize,
    ) -> bool {
        if let Err(why) = wire::write(&self.kernel, &item, into, most) {
            self.kernel.office(|office| office.bounce(item, why, &Exit::Unknown));
            return false;
        }
        let (waits, to) = (self.waits.entry(node).or_default(), item.receiver().agent);
        match item {
            Item::Letter(letter) => {
                // From here on it counts in the other kernel's tally.
                self.kernel.core.counters.returned.fetch_add(1, Relaxed);
                waits.answers.extend(letter.envelope.question.map(|ticket| (ticket, to)));
            }
            Item::Signal(_, signal) => match *signal {
                Signal::Watch(by) => _ = waits.ends.insert((by, to)),
                Signal::End(_, by) if by.agent == AgentId::HOST => _ = waits.ends.insert((by, to)),
                Signal::Forget(by) => {
                    _ = waits.answers.remove(&(by, to)) || waits.ends.remove(&(by, to))
                }
                _ => {}
            },
            Item::Order(_) => {}
        }
        true
    }

    /// Returns it to its sender, since its node cannot be reached.
    pub fn refuse(&self, node: u16, Crossing(item): Crossing) {
        self.kernel.office(|office| office.bounce(item, Undelivered::NodeLost(node), &Exit::Lost));
    }

    /// Delivers what a node wrote at the front of `bytes`. True if that was a letter.
    pub fn read(&mut self, node: u16, bytes: &mut &[u8]) -> Result<bool> {
        let (item, unreadable) = wire::read(&self.kernel, bytes)?;
        let (to, is_letter) = (item.receiver(), item.is_letter());
        anyhow::ensure!(self.node().other(to).is_none(), "it is for another node");
        let waits = self.waits.entry(node).or_default();
        match &item {
            Item::Letter(letter) => {
                self.kernel.core.counters.sent_on_stages.fetch_add(1, Relaxed);
                letter
                    .answered()
                    .map(|ticket| waits.answers.remove(&(ticket, letter.envelope.from)));
            }
            Item::Signal(_, signal) => match **signal {
                Signal::Unanswered(by, _) => _ = waits.answers.remove(&(to, by)),
                Signal::Notice(Notice::Ended(agent, _)) if !waits.ends.remove(&(to, agent)) => {
                    return Ok(false);
                }
                _ => {}
            },
            Item::Order(_) => {}
        }
        self.kernel.office(|office| match unreadable {
            Some(why) => office.bounce(item, why, &Exit::Unknown),
            None => office.post(item),
        });
        Ok(is_letter)
    }

    /// Makes a dead letter of something from which not even an envelope could be read.
    pub fn discard(&self, why: &str) {
        self.kernel.office(|office| {
            let (id, host) = (office.stamp(), AgentId::HOST);
            let (from_role, to_role, cause, question) = Default::default();
            let envelope = Envelope {
                id,
                from: host,
                from_role,
                to: host,
                to_role,
                conversation: id,
                cause,
                question,
            };
            office.kernel.core.counters.dead.fetch_add(1, Relaxed);
            let why = Undelivered::Wire(why.into());
            self.kernel.core.dead_letter(
                &self.kernel,
                self.kernel.now(),
                &envelope,
                &[],
                &(),
                &why,
            );
        });
    }

    /// Fails the questions to a node's agents, and tells their watchers.
    pub fn lose(&mut self, node: u16) {
        let Waits { answers, ends } = self.waits.remove(&node).unwrap_or_default();
        let answers = answers
            .into_iter()
            .map(|(by, it)| Signal::Unanswered(it, Undelivered::NodeLost(node).into()).to(by));
        let ends =
            ends.into_iter().map(|(by, it)| Signal::Notice(Notice::Ended(it, Exit::Lost)).to(by));
        self.kernel.office(|office| answers.chain(ends).for_each(|item| office.post(item)));
    }

    /// Sends the watches on a node's agents again, in case they or their notices were lost.
    pub fn renew(&self, node: u16) {
        let watches = self.waits.get(&node).into_iter().flat_map(|waits| &waits.ends);
        self.kernel.office(|office| {
            watches.for_each(|(by, it)| office.post(Signal::Watch(*by).for_agent(*it)))
        });
    }

    /// Gives another node's agent a role, or takes it away. Groups that this node does not share stay as they are.
    pub fn seat(&self, agent: AgentId, role: RoleId, joins: bool) {
        let core = &self.kernel.core;
        if core.is_remote(agent) && core.shares(core.directory.name(role.into()).group) {
            self.kernel.arrange(agent, Change::remote(role, joins));
        }
    }
}
