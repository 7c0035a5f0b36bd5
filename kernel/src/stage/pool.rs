//! The agents of one type, side by side.

use super::{Floor, Turn, turns::Fault};
use crate::{
    Agent, AgentId, Result, World,
    agent::{Body, Call},
    context::{Occasion, Scene},
    error::shield,
    mail::Payload,
    outbox::{Origin, Outbox},
    rng::Dice,
};
use std::{any::Any, num::NonZeroU64};

struct Entry<A> {
    /// A turn that was lined up for an earlier occupant is known by this.
    owner: NonZeroU64,
    dice: Dice,
    agent: A,
}

#[inline]
fn owner(agent: AgentId) -> NonZeroU64 {
    NonZeroU64::MIN | u64::from(agent) << 1
}

pub(crate) struct Pool<A> {
    entries: Vec<Option<Entry<A>>>,
    vacant: Vec<u32>,
}

impl<A> Default for Pool<A> {
    fn default() -> Self {
        Self { entries: Vec::new(), vacant: Vec::new() }
    }
}

pub(crate) type Lent<'a, W> = (&'a mut dyn Body<W>, &'a mut Dice);

const OCCUPIED: &str = "a slot points at an agent";

pub(crate) trait AnyPool<W: World>: Any + Send {
    fn take(&mut self, index: u32) -> (Box<dyn Body<W>>, Dice);
    fn discard(&mut self, index: u32) -> Result;
    fn get(&self, index: u32) -> (&dyn Any, &Dice);
    fn get_mut(&mut self, index: u32) -> &mut dyn Any;
    /// Takes in an agent of its type, and returns the index.
    fn restore(&mut self, id: AgentId, agent: Payload, dice: Dice) -> u32;
    fn clear(&mut self);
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
}

impl<A> Pool<A> {
    #[inline(always)]
    pub fn insert(&mut self, id: AgentId, agent: A, dice: Dice) -> u32 {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        self.entries[index as usize] = Some(Entry { owner: owner(id), dice, agent });
        index
    }

    #[inline(always)]
    pub(super) fn get_own(&mut self, index: usize, agent: AgentId) -> Option<(&mut A, &mut Dice)> {
        let entry = self.entries[index].as_mut().filter(|entry| entry.owner == owner(agent))?;
        Some((&mut entry.agent, &mut entry.dice))
    }

    /// Fetches entries into the cache.
    #[inline(never)]
    pub(super) fn touch(&self, indexes: impl Iterator<Item = usize>) {
        let owners =
            indexes.filter_map(|index| Some(self.entries.get(index)?.as_ref()?.owner.get()));
        std::hint::black_box(owners.fold(0, u64::wrapping_add));
    }

    #[inline(always)]
    pub(super) fn drop_entry(&mut self, index: u32) -> Result {
        discard(self.remove(index))
    }

    #[inline(always)]
    fn remove(&mut self, index: u32) -> Entry<A> {
        self.vacant.push(index);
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
        self.insert(id, agent.open().expect("found by type"), dice)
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
        entries.map(|entry| entry.map(|it| (&mut it.agent as _, &mut it.dice))).collect()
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

/// Drops a user's value, whose `drop` may panic.
#[inline]
pub(super) fn discard<T>(value: T) -> Result {
    shield(|| {
        drop(value);
        Ok(())
    })
}
