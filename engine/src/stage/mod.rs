//! Custody. A [`Stage`] holds agents in populations, one for each type, and calls them directly.
//!
//! It keeps its own ledger, mail queue and counters, so a turn takes no lock and allocates nothing.
//! It meets the rest of the kernel only in [`Stage::sync`], between steps.

mod border;
mod checkpoint;
mod commit;
mod custody;
mod digest;
mod errands;
mod exploration;
mod failure;
mod life;
mod mail;
mod node;
mod pass;
mod runaway;
mod set_up;
mod tables;
mod tasks;
mod wake;
mod world;

pub use checkpoint::Snapshot;
pub use commit::Judge;
pub use digest::Digest;
pub use failure::OnFailure;
pub use runaway::{Limits, Overrun};

use crate::{
    Observations, SharedWorld, World,
    any_world::{Home, WorldLock},
    outbox::Request,
    population::Population,
    state::StageState,
};
use rolecall_kernel::{
    AgentId, AnyRole, Exit, Failure, Kernel, LifeError, Rng, RoleId, Tally, Time,
    custody::{AnswerKind, Issuer, MailKind, Mailbox, Origin, Owner, Timers},
};
use rustc_hash::FxHashSet;
use std::{
    any::{Any, TypeId},
    collections::VecDeque,
    marker::PhantomData,
    sync::{Arc, atomic::Ordering::Relaxed},
};

/// A type of agent, with those of its agents that the stage holds.
struct HeldType {
    population: Box<dyn Population>,
    id: TypeId,
    name: &'static str,
    mail: &'static MailKind,
    is_guest: bool,
    is_process: bool,
    is_table: bool,
    /// False once it is known to have no `step`.
    may_step: bool,
    /// The stream from which those launched at set-up take theirs, and how many have.
    set_up: (Rng, u64),
}

/// The agents that one scheduler holds, with their world, their groups and their mail.
///
/// Activators and the scheduler are built on it.
pub struct Stage {
    state: StageState,
    world: world::HeldWorld,
    types: Vec<HeldType>,
    home: Home,
    seed: Rng,
    issuer: Issuer,
    first_id: AgentId,
    inbox: Arc<Mailbox>,
    /// How many indexes of identities it has given out.
    indexes: usize,
    timers: Timers,
    post: mail::MailQueue,
    tasks: tasks::Tasks,
    /// Agents whose `end` has run.
    ending: Vec<(AgentId, Exit)>,
    spare_origins: Vec<Origin>,
    spare_requests: Vec<(Origin, Request)>,
    /// Agents that may have left their last governed group.
    ungoverned: Vec<AgentId>,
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
    part: Option<Box<node::NodePart>>,
    /// The kinds of question that a checkpoint may find open.
    questions: Vec<AnswerKind>,
    exploration: Option<Box<exploration::Exploration>>,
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
    /// What its agents have observed.
    pub observations: Observations,
    /// When it gives up on an exchange.
    pub limits: Limits,
}

impl Stage {
    /// An empty stage at time 0. All its randomness comes from `seed`.
    pub fn new<W: World>(kernel: &Kernel, world: W, seed: u64) -> Result<Self, LifeError> {
        let shared = SharedWorld::new(world, seed);
        let mut stage = Self::of(kernel, shared.home(), shared.0, seed)?;
        stage.governs_all = W::GOVERNS_ALL;
        Ok(stage)
    }

    fn of(kernel: &Kernel, home: Home, world: WorldLock, seed: u64) -> Result<Self, LifeError> {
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
        let inbox = Mailbox::new(Owner::Stage(home.identity()), kernel.mailbox);
        kernel.core.inboxes.write().push((issuer, inbox.clone()));
        Ok(Self {
            state: StageState::new(kernel.for_agents()),
            world: world::HeldWorld::new(world),
            types: Vec::new(),
            home,
            seed: Rng::new(seed),
            issuer,
            first_id: kernel.core.node.as_ref().map_or(issuer.agent(0), |node| node.first_held()),
            inbox,
            indexes: 0,
            timers: Timers::default(),
            post: mail::MailQueue::default(),
            tasks: tasks::Tasks::default(),
            ending: Vec::new(),
            spare_origins: Vec::new(),
            spare_requests: Vec::new(),
            ungoverned: Vec::new(),
            unstarted: None,
            unstepped: Vec::new(),
            unstepped_roles: Vec::new(),
            overruns: FxHashSet::default(),
            expected: FxHashSet::default(),
            part: None,
            questions: Vec::new(),
            exploration: None,
            failure: None,
            removed: Default::default(),
            governs_all: false,
            steps_everybody: false,
            on_failure: OnFailure::default(),
            on_guest_failure: OnFailure::Remove,
            observations: Observations::default(),
            limits: Limits::default(),
        })
    }

    /// The kernel.
    #[inline]
    pub fn kernel(&self) -> &Kernel {
        &self.state.kernel
    }

    /// The world, unless it is lent out to agents on tasks.
    #[inline]
    pub fn world(&self) -> &dyn Any {
        self.world.peek().get().0
    }

    /// The world, to change between steps.
    pub fn world_mut(&mut self) -> &mut dyn Any {
        self.world.get().get_mut().0
    }

    /// Lets [`world`](Self::world) be called while agents are away on tasks.
    pub fn take_world_back(&mut self) {
        self.world.get();
    }

    /// A handle for launching free agents into the world, which must be a `W`. They act while the stage waits.
    pub fn shared_world<W>(&self) -> SharedWorld<W> {
        SharedWorld(self.world.lock.clone(), PhantomData)
    }

    /// Sets what agents read with [`Context::params`](crate::Context::params).
    pub fn set_params(&mut self, params: Arc<dyn Any + Send + Sync>) {
        self.state.params = params;
    }

    /// The stream of the seed, from which activators derive theirs.
    pub fn seed(&self) -> &Rng {
        &self.seed
    }

    /// The clock.
    #[inline]
    pub fn now(&self) -> Time {
        self.state.now
    }

    /// Moves the clock on. It never falls.
    #[inline]
    pub fn advance_to(&mut self, time: Time) {
        self.state.now = self.state.now.max(time);
        self.world.advance(self.state.now);
    }

    /// The number of held agents.
    #[inline]
    pub fn population(&self) -> usize {
        self.state.slots.of.len()
    }

    /// The number of players of a role in a governed group.
    pub fn count(&self, role: impl Into<AnyRole>) -> usize {
        let ledger = &self.state.ledger;
        ledger.roster(role.into().id()).map_or(0, |roster| ledger.rosters[roster].count)
    }

    /// The players of a role in a governed group, in joining order.
    pub fn players(&self, role: impl Into<AnyRole>) -> impl Iterator<Item = AgentId> {
        let ledger = &self.state.ledger;
        let roster = ledger.roster(role.into().id());
        roster.into_iter().flat_map(|roster| ledger.rosters[roster].players())
    }

    /// A held agent's state, with the name of its type. A table has only an [`InColumns`](crate::InColumns).
    #[inline]
    pub fn agent(&self, agent: AgentId) -> Option<(&'static str, &dyn Any)> {
        let slot = self.state.slots.at_home(agent)?;
        let held = &self.types[slot.population()];
        Some((held.name, held.population.get(slot.index())))
    }

    /// Looks at a held agent, also at the row of a table.
    pub fn show<T>(
        &self,
        agent: AgentId,
        mut look: impl FnMut(&dyn Any) -> Option<T>,
    ) -> Option<T> {
        let (slot, mut seen) = (self.state.slots.at_home(agent)?, None);
        _ = self.types[slot.population()].population.show(slot.index(), &mut |agent, _| {
            seen = look(agent);
            Ok(())
        });
        seen
    }

    /// The held agents of one type.
    pub fn agents_of<A: Any>(&self) -> impl Iterator<Item = (AgentId, &A)> {
        let has_any = self.types.iter().any(|held| held.id == TypeId::of::<A>());
        let agents = has_any.then(|| self.agents()).into_iter().flatten();
        agents.filter_map(|agent| Some((agent, self.agent(agent)?.1.downcast_ref()?)))
    }

    /// Changes a held agent between steps, if it is of this type.
    pub fn change<A: Any>(&mut self, agent: AgentId, mut change: impl FnMut(&mut A)) {
        if let Some(slot) = self.state.slots.at_home(agent) {
            let change =
                &mut |it: &mut dyn Any| it.downcast_mut().into_iter().for_each(&mut change);
            self.types[slot.population()].population.change(slot.index(), change);
        }
    }

    /// Every held agent.
    pub fn agents(&self) -> impl Iterator<Item = AgentId> {
        self.state.slots.of.iter().map(|(agent, _)| agent)
    }

    /// The roles of the governed groups that were ever named, each with its number of players.
    pub fn roles(&self) -> impl Iterator<Item = (RoleId, &str, usize)> {
        self.state.ledger.rosters.iter().map(|roster| (roster.role, &*roster.path, roster.count))
    }

    /// An agent's roles in the governed groups.
    pub fn roles_of(&self, agent: AgentId) -> impl Iterator<Item = RoleId> {
        let ledger = &self.state.ledger;
        ledger.seats(agent).map(|seat| ledger.rosters[seat.roster as usize].role)
    }

    /// The counts of the mail that held agents were sent.
    pub fn tally(&self) -> Tally {
        self.post.tally()
    }

    /// Whether mail has come from outside it, such as the result of a spawned future.
    pub fn has_had_outside_mail(&self) -> bool {
        self.post.imported > 0
    }

    /// When the first of those became a dead letter, between whom, and why.
    pub fn first_dead_letter(&self) -> Option<&str> {
        self.post.first_dead.as_deref()
    }
}
