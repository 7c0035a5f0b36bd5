//! Custody. A [`Stage`] holds agents in dense pools, one for each type, and calls them directly.
//!
//! It keeps its own ledger, mail queue and counters, so a turn takes no lock and allocates nothing.
//! It meets the rest of the kernel only in [`Stage::sync`], between steps.

mod border;
mod commit;
mod custody;
mod digest;
mod life;
mod part;
mod pass;
mod pool;
mod post;
mod runaway;
mod saving;
mod set_up;
mod slots;
mod turns;
mod wake;

pub(crate) use border::Order;
pub use commit::{Influences, Judge};
pub use digest::Digest;
pub use pass::{Cue, Turn};
pub(crate) use pool::{AnyPool, Pool};
pub use post::Parcel;
pub use runaway::Overrun;
pub use saving::Supplement;
use slots::{Everybody, Life, Slot, Slots};

use crate::{
    AgentId, AgentMap, AnyRole, Error, Exit, Failure, Kernel, LifeError, Rng, RoleId, SharedWorld,
    Tally, Time, Wake, World,
    id::Issuer,
    mail::{Item, MailKind, Mailbox, Owner, Ties, Timers},
    organisation::Ledger,
    outbox::{Origin, Outbox, Request},
    world::Land,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    any::{Any, TypeId},
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::Relaxed},
};
use tokio::sync::OwnedMutexGuard;

/// What a scheduler does about an agent that panics or returns an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// The run stops, and reports the agent, its role and the time.
    #[default]
    Stop,
    /// The agent ends and is reported, and the run goes on.
    Remove,
}

/// When an exchange within one instant counts as endless or exploding.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The longest chain of causes, such as replies to replies. 100,000 by default.
    pub depth: u32,
    /// The most messages or requests that may wait, beside 16 for each agent that is stepped.
    /// Four million by default. Long chains of causes may call eight times as many handlers.
    pub queued: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { depth: 100_000, queued: 4_000_000 }
    }
}

/// All that a pool needs in order to step its agents.
pub(crate) struct Floor<W: World> {
    kernel: Kernel,
    /// `None` only while the world is lent to free agents.
    land: Option<OwnedMutexGuard<Land<W>>>,
    now: Time,
    slots: Slots,
    ledger: Ledger,
    out: Outbox<W>,
    /// Identities whose index is free again.
    vacant: Vec<AgentId>,
    ties: FxHashMap<AgentId, Ties>,
    /// Each agent's latest wish, and those in each role of agents that are stepped in several.
    wishes: AgentMap<Wake>,
    role_wishes: FxHashMap<AgentId, Vec<(RoleId, Wake)>>,
    /// The roles that activators follow.
    scheduled: FxHashSet<RoleId>,
    /// The turns that were passed over, as their agents were not due.
    skipped: u64,
    cues: Vec<Cue>,
}

const LENT: &str = "the world is lent only while the stage waits";

struct Kind<W: World> {
    pool: Box<dyn AnyPool<W>>,
    id: TypeId,
    name: &'static str,
    mail: &'static MailKind,
    is_guest: bool,
    /// False once it is known to have no `step`.
    may_step: bool,
    /// The stream from which those launched at set-up take theirs, and how many have.
    set_up: (Rng, u64),
}

/// The agents that one scheduler holds, with their world, their groups and their mail.
///
/// This is the kernel's side of custody, on which activators and the scheduler are built.
pub struct Stage<W: World> {
    floor: Floor<W>,
    kinds: Vec<Kind<W>>,
    shared: SharedWorld<W>,
    seed: Rng,
    issuer: Issuer,
    inbox: Arc<Mailbox>,
    /// How many indexes of identities it has given out.
    indexes: usize,
    timers: Timers,
    post: post::Post,
    /// Agents whose `end` has run.
    ending: Vec<(AgentId, Exit)>,
    spare_requests: Vec<(Origin, Request<W>)>,
    /// Agents that may have left their last governed group.
    strays: Vec<AgentId>,
    /// `Some` while agents are launched together.
    unstarted: Option<set_up::Unstarted>,
    /// Agents that may be left without turns, and the roles that need an activator for that.
    unstepped: Vec<AgentId>,
    unstepped_roles: Vec<RoleId>,
    /// The numbers of guests' code that has passed a limit on its work.
    overruns: FxHashSet<u64>,
    /// Free agents that were asked to come.
    expected: FxHashSet<AgentId>,
    /// Its part of a run that is spread over nodes.
    part: Option<Box<part::Part>>,
    /// The kinds of question that a checkpoint may find open.
    questions: Vec<crate::mail::Finish>,
    failure: Option<Box<Failure>>,
    /// The latest agents that were removed for failing, and the number of all.
    removed: (VecDeque<Failure>, u64),
    /// Whether it governs every group that its agents join, and keeps those without a role.
    pub governs_all: bool,
    /// Whether an agent with a `step` must play a role that an activator follows.
    pub steps_everybody: bool,
    /// What it does about an agent's error.
    pub on_failure: OnFailure,
    /// What it does about that of an injected guest.
    pub on_guest_failure: OnFailure,
    /// When it gives up on an exchange.
    pub limits: Limits,
}

impl<W: World> Stage<W> {
    /// An empty stage at time 0. All its randomness comes from `seed`.
    pub fn new(kernel: &Kernel, world: W, seed: u64) -> Result<Self, LifeError> {
        let number = u16::try_from(kernel.core.counters.stages.fetch_add(1, Relaxed));
        let issuer = match (&kernel.core.node, number.ok()) {
            (Some(node), Some(0)) => Issuer(node.number),
            (Some(_), _) => {
                return Err(LifeError::TooMany(1, "scheduler on a node that shares groups"));
            }
            (None, Some(number)) if Issuer(number).is_stage() => Issuer(number),
            _ => {
                return Err(LifeError::TooMany(
                    Issuer::KERNEL.0.into(),
                    "schedulers in one kernel",
                ));
            }
        };
        let shared = SharedWorld::new(world, seed);
        let inbox =
            Mailbox::new(Owner::Stage(SharedWorld::identity(&shared.home())), kernel.mailbox);
        kernel.core.inboxes.write().push((issuer, inbox.clone()));
        let (kernel, land) =
            (Kernel { service: false, ..kernel.clone() }, shared.0.clone().try_lock_owned().ok());
        let (slots, out, vacant, ties, wishes, role_wishes, scheduled, cues) = Default::default();
        let mut ledger = Ledger::default();
        ledger.hooked = kernel.wants_news();
        Ok(Self {
            floor: Floor {
                kernel,
                land,
                now: Time::ZERO,
                slots,
                ledger,
                out,
                vacant,
                ties,
                wishes,
                role_wishes,
                scheduled,
                skipped: 0,
                cues,
            },
            kinds: Vec::new(),
            shared,
            seed: Rng::new(seed),
            issuer,
            inbox,
            indexes: 0,
            timers: Timers::default(),
            post: post::Post::default(),
            ending: Vec::new(),
            spare_requests: Vec::new(),
            strays: Vec::new(),
            unstarted: None,
            unstepped: Vec::new(),
            unstepped_roles: Vec::new(),
            overruns: FxHashSet::default(),
            expected: FxHashSet::default(),
            part: None,
            questions: Vec::new(),
            failure: None,
            removed: Default::default(),
            governs_all: W::GOVERNS_ALL,
            steps_everybody: false,
            on_failure: OnFailure::default(),
            on_guest_failure: OnFailure::Remove,
            limits: Limits::default(),
        })
    }

    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.floor.kernel
    }

    /// The world.
    pub fn world(&self) -> &W {
        &self.floor.land.as_ref().expect(LENT).world
    }

    /// The world, to change between steps.
    pub fn world_mut(&mut self) -> &mut W {
        &mut self.floor.land.as_mut().expect(LENT).world
    }

    /// A handle for launching free agents into the world. They act while the stage waits.
    pub fn shared_world(&self) -> SharedWorld<W> {
        self.shared.clone()
    }

    /// The stream of the seed, from which activators derive theirs.
    pub fn seed(&self) -> &Rng {
        &self.seed
    }

    /// The clock.
    #[inline]
    pub fn now(&self) -> Time {
        self.floor.now
    }

    /// Moves the clock on. It never falls.
    #[inline]
    pub fn advance_to(&mut self, time: Time) {
        self.floor.now = self.floor.now.max(time);
    }

    /// The number of held agents.
    pub fn population(&self) -> usize {
        self.floor.slots.of.len()
    }

    /// The number of players of a role in a governed group.
    pub fn count(&self, role: impl Into<AnyRole>) -> usize {
        self.floor
            .ledger
            .roster(role.into().id)
            .map_or(0, |roster| self.floor.ledger.rosters[roster].count)
    }

    /// The players of a role in a governed group, in joining order.
    pub fn players(&self, role: impl Into<AnyRole>) -> impl Iterator<Item = AgentId> {
        let ledger = &self.floor.ledger;
        ledger
            .roster(role.into().id)
            .into_iter()
            .flat_map(|roster| ledger.rosters[roster].players())
    }

    /// A held agent's state, with the name of its type.
    pub fn agent(&self, agent: AgentId) -> Option<(&'static str, &dyn Any)> {
        let slot = self.floor.slots.of.get(agent)?;
        let kind = &self.kinds[slot.pool()];
        Some((kind.name, kind.pool.get(slot.index()).0))
    }

    /// The held agents of one type.
    pub fn agents_of<A: Any>(&self) -> impl Iterator<Item = (AgentId, &A)> {
        let has_any = self.kinds.iter().any(|kind| kind.id == TypeId::of::<A>());
        let agents = has_any.then(|| self.agents()).into_iter().flatten();
        agents.filter_map(|agent| Some((agent, self.agent(agent)?.1.downcast_ref()?)))
    }

    /// A held agent, to change between steps.
    pub fn agent_mut(&mut self, agent: AgentId) -> Option<&mut dyn Any> {
        let slot = self.floor.slots.of.get(agent)?;
        Some(self.kinds[slot.pool()].pool.get_mut(slot.index()))
    }

    /// Every held agent.
    pub fn agents(&self) -> impl Iterator<Item = AgentId> {
        self.floor.slots.of.iter().map(|(agent, _)| agent)
    }

    /// The roles of the governed groups that were ever named, each with its number of players.
    pub fn roles(&self) -> impl Iterator<Item = (RoleId, &str, usize)> {
        self.floor.ledger.rosters.iter().map(|roster| (roster.role, &*roster.path, roster.count))
    }

    /// An agent's roles in the governed groups.
    pub fn roles_of(&self, agent: AgentId) -> impl Iterator<Item = RoleId> {
        let ledger = &self.floor.ledger;
        ledger.seats(agent).map(|seat| ledger.rosters[seat.roster as usize].role)
    }

    /// The counts of the mail that held agents were sent.
    pub fn tally(&self) -> Tally {
        self.post.tally()
    }

    /// When the first of those became a dead letter, between whom, and why.
    pub fn first_dead_letter(&self) -> Option<&str> {
        self.post.first_dead.as_deref()
    }

    /// The latest hundred agents that were removed under [`OnFailure::Remove`].
    pub fn removed(&self) -> impl Iterator<Item = &Failure> {
        self.removed.0.iter()
    }

    /// How many agents were removed for failing.
    pub fn removals(&self) -> u64 {
        self.removed.1
    }

    /// Fails if the run has.
    #[inline]
    pub fn health(&self) -> Result<(), Failure> {
        self.failure.as_ref().map_or(Ok(()), |failure| Err((**failure).clone()))
    }

    /// Stops the run for good, and blames an agent in a role if one is given.
    #[cold]
    pub fn halt(&mut self, culprit: Option<(AgentId, Option<RoleId>)>, cause: &Error) -> Failure {
        let failure = self.describe(culprit, cause);
        (**self.failure.get_or_insert(Box::new(failure))).clone()
    }

    fn describe(&self, culprit: Option<(AgentId, Option<RoleId>)>, cause: &Error) -> Failure {
        let role =
            culprit.and_then(|(agent, role)| role.or(self.floor.ledger.role_in(agent, None, None)));
        Failure {
            agent: culprit.and_then(|(agent, _)| Some((agent, self.agent(agent)?.0.into()))),
            role: role.map(|role| self.kernel().role_name(role).to_string()),
            time: self.now(),
            cause: format!("{cause:#}"),
        }
    }

    /// An agent's own code has failed.
    #[cold]
    fn fail(&mut self, origin: Origin, cause: Error) {
        let injected = self.guest_code(origin.by).filter(|code| code.is_injected);
        if OnFailure::Stop
            == if injected.is_some() { self.on_guest_failure } else { self.on_failure }
        {
            return drop(self.halt(Some((origin.by, origin.role)), &cause));
        }
        let failure = self.describe(Some((origin.by, origin.role)), &cause);
        let slots = &mut self.floor.slots;
        if slots.failed.contains_key(&origin.by) {
            return;
        }
        slots.failed.extend(slots.of.get(origin.by).map(|_| (origin.by, failure.cause.clone())));
        slots.doom(origin.by, Exit::Failed(failure.cause.clone()));
        let (latest, all) = &mut self.removed;
        // A mistake in a type usually strikes all of its agents.
        if latest.iter().all(|earlier| earlier.cause != failure.cause) {
            tracing::warn!("removed {}", failure.to_string().replace(char::is_control, " "));
        }
        latest.drain(..latest.len().saturating_sub(99));
        latest.push_back(failure);
        *all += 1;
        if let Some(code) = injected.filter(|_| cause.is::<Overrun>()) {
            self.blame(code.number, &format!("{cause:#}"));
        }
    }

    /// The world's code has failed, which leaves no state to go on from.
    #[cold]
    fn world_failed(&mut self, origin: Origin, cause: Error) {
        self.halt(Some((origin.by, origin.role)), &anyhow::anyhow!("in the world: {cause:#}"));
    }

    fn send(&mut self, item: Item) {
        crate::mail::Office::post(self, item);
    }
}
