//! The engine's unit: the agents of one type, which take their turns in batches.

use crate::{
    Agents, GuestCode,
    any_agent::{AnyAgent, Birth, Call},
    any_world::AnyWorld,
    context::Occasion,
    slots::Slot,
    state::{RoleEvent, StageState},
};
use rolecall_kernel::{
    AgentId, Error, Result, Rng, RoleId, Time,
    custody::{Ledger, Mailbox, Origin, Payload, RngState},
};
use std::{any::Any, ops::Range};

const INDEX_BITS: u32 = 28;
const POPULATION_BITS: u32 = 12;

/// One agent's turn in one role. It is good until the pass for which it was lined up is over.
// The roster, the population and the index in that, so that taking the turn needs no look-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn(pub(crate) u64);

impl Turn {
    #[inline]
    pub(crate) fn new(roster: usize, slot: Slot) -> Self {
        let batch = (roster as u64) << POPULATION_BITS | slot.population() as u64;
        Self(batch << INDEX_BITS | u64::from(slot.index()))
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize & ((1 << INDEX_BITS) - 1)
    }

    #[inline]
    pub(crate) fn population(self) -> usize {
        (self.0 >> INDEX_BITS) as usize & ((1 << POPULATION_BITS) - 1)
    }

    #[inline]
    pub(crate) fn roster(self) -> usize {
        (self.0 >> (INDEX_BITS + POPULATION_BITS)) as usize
    }

    pub(crate) fn with_index(self, index: u32) -> Self {
        Self(self.0 >> INDEX_BITS << INDEX_BITS | u64::from(index))
    }

    /// Whether both are for one role and one population.
    #[inline]
    pub(crate) fn is_like(self, other: Self) -> bool {
        (self.0 ^ other.0) >> INDEX_BITS == 0
    }

    #[inline]
    pub(crate) fn role(self, ledger: &Ledger) -> RoleId {
        ledger.rosters[self.roster()].role
    }
}

/// What a population leaves to the stage.
pub(crate) enum Fault {
    Agent(Origin, Error),
    World(Origin, Error),
    /// This agent's child, which has this identity, could not be placed or started.
    Birth(Origin, AgentId, Error),
    /// An agent's `end` has run, and has failed or asked for something.
    Ending(AgentId, Option<Error>),
}

/// Why a run of events has returned to the stage.
pub(crate) enum Pause {
    Done,
    /// The last turn has left something to do.
    Commit(Option<Box<Fault>>),
    /// This turn is next, and is of another role or population.
    Other(AgentId, RoleId),
}

/// Is given the clock, the role events, and whether anything has come from outside. It returns who
/// is next, and may move the clock on for that.
pub(crate) type NextEvent<'a> =
    &'a mut dyn FnMut(&mut Time, &mut Vec<RoleEvent>, bool) -> Option<(AgentId, RoleId)>;

/// The world, and all else of the stage that a population's agents can touch.
pub(crate) type Surroundings<'a> = (&'a mut dyn AnyWorld, &'a mut StageState);

/// Takes the place of the world's own `place`.
pub(crate) type Placement<'a> = &'a mut dyn FnMut(&mut dyn Any, &mut crate::Newcomer) -> Result;

pub(crate) type Lent<'a> = (AgentId, &'a mut dyn AnyAgent, &'a mut RngState);

/// Keeps its agents at indexes of its own choosing. A newcomer is an `Option` of the agents' type.
pub(crate) trait Population: Send {
    /// Takes turns off the front of `turns` while they are for this population and for one role.
    /// If it `commits` each, it stops as soon as one leaves more to do than it can do itself.
    fn take_turns(
        &mut self,
        turns: &mut &[Turn],
        commits: bool,
        on: Surroundings,
    ) -> Option<Box<Fault>>;
    /// Takes a turn, and then those that `next` gives while they are like it and all stays quiet.
    fn take_events(
        &mut self,
        turn: Turn,
        next: NextEvent,
        inbox: &Mailbox,
        on: Surroundings,
    ) -> Pause;
    /// Hands out the outcomes from `next` on, while they are for the population with this number.
    fn take_outcomes(
        &mut self,
        number: usize,
        origins: &[Origin],
        next: &mut usize,
        on: Surroundings,
    ) -> Option<Box<Fault>>;
    fn call(&mut self, index: u32, call: Call, by: (Origin, Occasion), on: Surroundings) -> Result;
    /// Places a newcomer, calls its `start` if it `starts`, and returns its index.
    fn admit(
        &mut self,
        newcomer: (&mut dyn Any, RngState),
        birth: Birth,
        place: Option<Placement>,
        starts: bool,
        on: Surroundings,
    ) -> Result<u32>;
    /// Ends and removes an agent that nobody has to be told about.
    fn retire(&mut self, index: u32, on: Surroundings) -> Option<Box<Fault>>;
    /// Takes in an agent that has lived elsewhere.
    fn insert(&mut self, id: AgentId, agent: (&mut dyn Any, RngState), in_pass: bool) -> u32;
    fn load(&mut self, id: AgentId, agent: Payload, rng_state: RngState) -> u32;
    fn take(&mut self, index: u32) -> (Box<dyn AnyAgent>, RngState);
    fn discard(&mut self, index: u32) -> Result;
    /// The agent, or for a table an [`InColumns`](crate::InColumns).
    fn get(&self, index: u32) -> &dyn Any;
    fn show(&self, index: u32, look: &mut dyn FnMut(&dyn Any, &RngState) -> Result) -> Result;
    fn change(&mut self, index: u32, change: &mut dyn FnMut(&mut dyn Any));
    fn reseed(&mut self, seed: &Rng);
    fn owner(&self, index: usize) -> AgentId;
    fn guest_code(&self, index: u32) -> Option<GuestCode>;
    /// Every agent by index, so that threads can share them out.
    fn lend(&mut self) -> Vec<Option<Lent<'_>>>;
    /// Hears that no turn of an earlier pass is left, so that indexes can be used again.
    fn begin_pass(&mut self);

    fn waits_for(&self, _index: u32) -> Vec<String> {
        Vec::new()
    }

    fn table(&self) -> Option<&dyn AnyTable> {
        None
    }

    fn table_mut(&mut self) -> Option<&mut dyn AnyTable> {
        None
    }
}

/// A population that can step adjacent indexes in one call.
pub(crate) trait AnyTable: Send {
    fn step(&mut self, rows: Range<usize>, role: RoleId, on: Surroundings) -> Result;
    /// Puts its agents, of which `order` has all, in that order.
    fn arrange(&mut self, order: &[u32]);
    /// With `NOBODY` for a vacant row.
    fn agents(&self) -> Agents<'_>;
    /// Adds to a `Vec`, if that is of its own type.
    fn copy(&self, rows: Range<usize>, into: &mut dyn Any);
}

/// The indexes that a population can use again.
#[derive(Default)]
pub(crate) struct Vacancies {
    vacant: Vec<u32>,
    /// Those for which the pass under way may still have a turn, so that none is filled yet.
    vacated: Vec<u32>,
    /// The number of indexes when the latest pass began. It has no turn for any later one.
    lined: u32,
}

impl Vacancies {
    #[inline(always)]
    pub fn take(&mut self, in_pass: bool) -> Option<u32> {
        self.vacant.pop().or_else(|| self.vacated.pop_if(|_| !in_pass))
    }

    #[inline(always)]
    pub fn add(&mut self, index: u32) {
        if index < self.lined { &mut self.vacated } else { &mut self.vacant }.push(index);
    }

    pub fn begin_pass(&mut self, indexes: usize) {
        self.vacant.append(&mut self.vacated);
        self.lined = indexes as u32;
    }
}
