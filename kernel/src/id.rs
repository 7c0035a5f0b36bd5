//! Identities. Each fits in 53 bits, so JSON readers and script engines keep it exact.
//!
//! The top bits name the issuer. A stage numbers its own agents and mail, which keeps them
//! repeatable whatever else the kernel is doing.

use serde::{Deserialize, Serialize};
use std::{fmt, num::NonZeroU64};

const INDEX_BITS: u32 = 27;
const SERIAL_BITS: u32 = 43;

/// The most agents that one scheduler can hold at a time.
pub const MAX_AGENTS: usize = 100_000_000;

/// Who gave an identity out: a stage, or the kernel itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Issuer(pub u16);

impl Issuer {
    /// Every issuer below this one is a stage.
    pub const KERNEL: Self = Self(1021);
    pub const SERVICES: Self = Self(1022);
    const RESERVED: Self = Self(1023);

    const fn number(self, serial: u64) -> u64 {
        (self.0 as u64) << SERIAL_BITS | serial
    }

    pub const fn agent(self, serial: u64) -> AgentId {
        AgentId(self.number(serial))
    }

    /// Stages count their mail from 1.
    #[inline]
    pub fn mail(self, serial: u64) -> MailId {
        MailId(NonZeroU64::new(self.number(serial)).unwrap_or(NonZeroU64::MIN))
    }

    #[inline]
    pub fn is_stage(self) -> bool {
        self.0 < Self::KERNEL.0
    }
}

/// An agent's identity. It is never given to another agent of the same kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AgentId(u64);

impl AgentId {
    /// The sender of mail that comes from a [`Kernel`](crate::Kernel) handle.
    pub const HOST: Self = Issuer::RESERVED.agent(0);
    /// The sender of mail that comes from a world's own dynamics.
    pub const WORLD: Self = Issuer::RESERVED.agent(1);
    /// Marks an empty seat.
    #[doc(hidden)]
    pub const NOBODY: Self = Issuer::RESERVED.agent(2);

    /// Whether this is a scheduler, a tracer or another service, and so no part of a model.
    pub fn is_service(self) -> bool {
        self.issuer() == Issuer::SERVICES
    }

    #[inline]
    #[doc(hidden)]
    pub fn issuer(self) -> Issuer {
        Issuer((self.0 >> SERIAL_BITS) as u16)
    }

    /// Small among a stage's living agents, so that tables can be vectors.
    #[inline]
    #[doc(hidden)]
    pub fn index(self) -> usize {
        (self.0 & ((1 << INDEX_BITS) - 1)) as usize
    }

    /// All but the index: the issuer, and how often the index was used before.
    #[inline]
    pub(crate) fn tag(self) -> u32 {
        (self.0 >> INDEX_BITS) as u32
    }

    pub(crate) fn from_parts(tag: u32, index: usize) -> Self {
        Self(u64::from(tag) << INDEX_BITS | index as u64)
    }

    #[inline(always)]
    #[doc(hidden)]
    pub fn niche(self) -> NonZeroU64 {
        NonZeroU64::MIN | self.0 << 1
    }

    #[inline(always)]
    #[doc(hidden)]
    pub fn from_niche(niche: NonZeroU64) -> Self {
        Self(niche.get() >> 1)
    }

    /// The identity that a stage gives out this many after this one, while none has ended.
    #[inline(always)]
    #[doc(hidden)]
    pub fn plus(self, later: usize) -> Self {
        Self(self.0 + later as u64)
    }

    /// The next identity with this index, until they are used up.
    #[inline]
    #[doc(hidden)]
    pub fn successor(self) -> Option<Self> {
        let next = Self(self.0 + (1 << INDEX_BITS));
        (next.tag() as u16 != u16::MAX).then_some(next)
    }
}

impl From<AgentId> for u64 {
    #[inline]
    fn from(id: AgentId) -> u64 {
        id.0
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::HOST => f.write_str("host"),
            Self::WORLD => f.write_str("world"),
            Self(number) => number.fmt(f),
        }
    }
}

/// The identity of one message to one receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MailId(NonZeroU64);

impl fmt::Display for MailId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a timer or a question of one agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket {
    /// `HOST` stands for any caller that awaits the result itself.
    #[doc(hidden)]
    pub agent: AgentId,
    serial: NonZeroU64,
}

impl Ticket {
    /// Where an agent's notices and refusals go.
    #[inline]
    #[doc(hidden)]
    pub fn of(agent: AgentId) -> Self {
        Self::new(agent, 0)
    }

    #[inline]
    #[doc(hidden)]
    pub fn new(agent: AgentId, number: u64) -> Self {
        Self { agent, serial: NonZeroU64::MIN.saturating_add(number) }
    }

    #[inline]
    #[doc(hidden)]
    pub fn number(self) -> u64 {
        self.serial.get() - 1
    }

    #[doc(hidden)]
    pub fn with(self, waiting: Waiting) -> Self {
        Self::new(self.agent, self.number() & !(3 << 30) | (waiting as u64) << 30)
    }

    #[inline]
    #[doc(hidden)]
    pub fn waiting(self) -> Waiting {
        use Waiting::*;
        let bits = if self.agent == AgentId::HOST { 0 } else { self.number() >> 30 & 3 };
        [ForMail, InTime, ForEver, Blocked][bits as usize]
    }
}

/// How the asker of a question waits. Its ticket says so.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Waiting {
    /// The answer comes as mail.
    ForMail,
    /// It awaits the answer, up to a time-out.
    InTime,
    /// It awaits the answer with no time-out, and the post office keeps no record of that.
    ForEver,
    /// The same, and nothing else can make it go on.
    Blocked,
}
