//! The agents of one type, side by side.

use super::{
    Floor, Turn,
    pass::Chooser,
    turns::{Fault, Pause},
};
use crate::{
    Agent, AgentId, GuestCode, Result, World,
    agent::{Body, Call},
    context::{Occasion, Scene},
    error::{discard, shield},
    mail::{Mailbox, Payload},
    outbox::{Origin, Outbox},
    rng::Dice,
};
use std::{any::Any, num::NonZeroU64};

struct Entry<A> {
    /// Its identity, turned so that an empty entry costs no more.
    owner: NonZeroU64,
    dice: Dice,
    agent: A,
}

impl<A> Entry<A> {
    #[inline(always)]
    fn parts(&mut self) -> (AgentId, &mut A, &mut Dice) {
        (AgentId::from_niche(self.owner), &mut self.agent, &mut self.dice)
    }
}

pub(crate) struct Pool<A> {
    entries: Vec<Option<Entry<A>>>,
    vacant: Vec<u32>,
    /// Entries for which the pass under way may still have a turn, so that none is filled yet.
    vacated: Vec<u32>,
    /// The number of entries when the latest pass began. It has no turn for any later one.
    lined: u32,
}

impl<A> Default for Pool<A> {
    fn default() -> Self {
        Self { entries: Vec::new(), vacant: Vec::new(), vacated: Vec::new(), lined: 0 }
    }
}

pub(crate) type Lent<'a, W> = (AgentId, &'a mut dyn Body<W>, &'a mut Dice);

/// How many agents are fetched into the cache at once, so that the waits for them overlap.
pub(super) const BATCH: usize = 32;

const OCCUPIED: &str = "a slot points at an agent";

pub(crate) trait AnyPool<W: World>: Any + Send {
    fn take(&mut self, index: u32) -> (Box<dyn Body<W>>, Dice);
    fn discard(&mut self, index: u32) -> Result;
    fn get(&self, index: u32) -> (&dyn Any, &Dice);
    fn get_mut(&mut self, index: u32) -> &mut dyn Any;
    /// Takes in an agent of its type, and returns the index.
    fn restore(&mut self, id: AgentId, agent: Payload, dice: Dice) -> u32;
    fn clear(&mut self);
    fn owner(&self, index: usize) -> AgentId;
    fn guest_code(&self, index: u32) -> Option<GuestCode>;
    /// Calls `step`, and leaves the agent's random streams as they were.
    fn try_step(&mut self, index: u32, view: (&W, &Scene), out: &mut Outbox<W>);
    /// Allows the vacated entries to be filled.
    fn recycle(&mut self);
    fn call(
        &mut self,
        index: u32,
        call: Call<W>,
        view: (&W, &Scene),
        out: &mut Outbox<W>,
    ) -> Result;
    /// Calls `end`. It is apart from `call` so that it costs nothing for a type without one.
    fn end(&mut self, index: u32, agent: AgentId, floor: &mut Floor<W>) -> Result;
    /// Ends and removes an agent that nobody has to be told about.
    fn retire(&mut self, index: u32, agent: AgentId, floor: &mut Floor<W>) -> Option<Box<Fault>>;
    /// Every entry by index, so that threads can share them out.
    fn lend(&mut self) -> Vec<Option<Lent<'_, W>>>;
    /// Takes turns off the front of `turns` while they are for this pool and for one role.
    /// With `commit`, it stops as soon as a turn leaves more to do than it can do itself.
    fn run(
        &mut self,
        turns: &mut &[Turn],
        floor: &mut Floor<W>,
        commit: bool,
    ) -> Option<Box<Fault>>;
    fn run_events(
        &mut self,
        turn: Turn,
        floor: &mut Floor<W>,
        inbox: &Mailbox,
        next: Chooser,
    ) -> Pause;
}

impl<A> Pool<A> {
    #[inline(always)]
    pub fn insert(&mut self, id: AgentId, agent: A, dice: Dice, in_pass: bool) -> u32 {
        let vacant = self.vacant.pop().or_else(|| self.vacated.pop_if(|_| !in_pass));
        let index = vacant.unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        self.entries[index as usize] = Some(Entry { owner: id.niche(), dice, agent });
        index
    }

    #[inline(always)]
    pub(super) fn occupant(&mut self, index: usize) -> Option<(AgentId, &mut A, &mut Dice)> {
        self.entries[index].as_mut().map(Entry::parts)
    }

    /// Whether it is too large to stay in a core's own cache.
    #[inline(always)]
    pub(super) fn is_large(&self) -> bool {
        size_of_val(&self.entries[..]) > 1 << 19
    }

    /// Fetches the entries of a batch of turns into the cache, and then what the world has on them.
    #[inline(never)]
    pub(super) fn prefetch(&self, turns: &[Turn], world: &impl World) {
        let mut owners = [None; BATCH];
        for (owner, turn) in owners.iter_mut().zip(turns) {
            *owner = self.entries.get(turn.index()).and_then(|entry| Some(entry.as_ref()?.owner));
        }
        prefetch(
            world,
            std::hint::black_box(owners).into_iter().flatten().map(AgentId::from_niche),
        );
    }

    #[inline(always)]
    pub(super) fn drop_entry(&mut self, index: u32) -> Result {
        discard(self.remove(index))
    }

    #[inline(always)]
    fn remove(&mut self, index: u32) -> Entry<A> {
        if index < self.lined { &mut self.vacated } else { &mut self.vacant }.push(index);
        self.entries[index as usize].take().expect(OCCUPIED)
    }

    #[inline]
    fn at(&mut self, index: u32) -> &mut Entry<A> {
        self.entries[index as usize].as_mut().expect(OCCUPIED)
    }
}

impl<A: Agent<W>, W: World> AnyPool<W> for Pool<A> {
    fn take(&mut self, index: u32) -> (Box<dyn Body<W>>, Dice) {
        let Entry { agent, dice, .. } = self.remove(index);
        (Box::new(agent), dice)
    }

    fn discard(&mut self, index: u32) -> Result {
        self.drop_entry(index)
    }

    fn get(&self, index: u32) -> (&dyn Any, &Dice) {
        let Entry { agent, dice, .. } = self.entries[index as usize].as_ref().expect(OCCUPIED);
        (agent, dice)
    }

    fn get_mut(&mut self, index: u32) -> &mut dyn Any {
        &mut self.at(index).agent
    }

    fn restore(&mut self, id: AgentId, agent: Payload, dice: Dice) -> u32 {
        self.insert(id, agent.open().expect("found by type"), dice, false)
    }

    fn owner(&self, index: usize) -> AgentId {
        self.entries[index].as_ref().map_or(AgentId::NOBODY, |it| AgentId::from_niche(it.owner))
    }

    fn guest_code(&self, index: u32) -> Option<GuestCode> {
        self.entries[index as usize].as_ref()?.agent.guest_code()
    }

    fn try_step(&mut self, index: u32, view: (&W, &Scene), out: &mut Outbox<W>) {
        let dice = self.at(index).dice;
        _ = AnyPool::call(self, index, Call::Step, view, out);
        self.at(index).dice = dice;
    }

    fn recycle(&mut self) {
        self.vacant.append(&mut self.vacated);
        self.lined = self.entries.len() as u32;
    }

    fn clear(&mut self) {
        *self = Self::default();
    }

    fn call(
        &mut self,
        index: u32,
        call: Call<W>,
        view: (&W, &Scene),
        out: &mut Outbox<W>,
    ) -> Result {
        let Entry { agent, dice, .. } = self.at(index);
        agent.call(dice, call, view, out)
    }

    #[inline(always)]
    fn end(&mut self, index: u32, id: AgentId, floor: &mut Floor<W>) -> Result {
        let Entry { agent, dice, .. } = self.at(index);
        floor.invoke(dice, Origin::new(id, None), Occasion::Other, |cx| agent.end(cx))
    }

    fn lend(&mut self) -> Vec<Option<Lent<'_, W>>> {
        let entries = self.entries.iter_mut().map(Option::as_mut);
        entries
            .map(|entry| entry.map(Entry::parts).map(|(id, agent, dice)| (id, agent as _, dice)))
            .collect()
    }

    fn run_events(
        &mut self,
        turn: Turn,
        floor: &mut Floor<W>,
        inbox: &Mailbox,
        next: Chooser,
    ) -> Pause {
        self.take_events(turn, floor, inbox, next)
    }

    fn retire(&mut self, index: u32, id: AgentId, floor: &mut Floor<W>) -> Option<Box<Fault>> {
        self.end_quietly(index, id, floor)
    }

    fn run(
        &mut self,
        turns: &mut &[Turn],
        floor: &mut Floor<W>,
        commit: bool,
    ) -> Option<Box<Fault>> {
        match commit {
            true => self.take_turns::<W, true>(turns, floor),
            false => self.take_turns::<W, false>(turns, floor),
        }
    }
}

/// A panic is left to the agent's own turn, which can report it.
#[inline]
pub(super) fn prefetch(world: &impl World, agents: impl Iterator<Item = AgentId>) {
    _ = shield(|| {
        agents.for_each(|agent| world.prefetch(agent));
        Ok(())
    });
}
