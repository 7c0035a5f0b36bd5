//! The agents of one type, side by side, and the loop that steps them.

use super::{Everybody, Floor, LENT, Turn};
use crate::{
    Agent, AgentId, Error, Reaction, Result, World,
    agent::{Body, Call, attempt, invoke},
    context::{Occasion, Scene},
    error::shield,
    outbox::{Origin, Outbox},
    rng::Dice,
};
use std::{any::Any, num::NonZeroU64};

/// How many turns ahead an agent is fetched into the cache.
const LOOK_AHEAD: usize = 4;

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

/// Whose code failed during a run of turns.
pub(crate) enum Fault {
    Agent(Origin, Error),
    World(Origin, Error),
}

pub(crate) type Lent<'a, W> = (&'a mut dyn Body<W>, &'a mut Dice);

const OCCUPIED: &str = "a slot points at an agent";

pub(crate) trait AnyPool<W: World>: Any + Send {
    fn take(&mut self, index: u32) -> (Box<dyn Body<W>>, Dice);
    fn discard(&mut self, index: u32) -> Result;
    fn get(&self, index: u32) -> (&dyn Any, &Dice);
    fn call(
        &mut self,
        index: u32,
        call: Call<W>,
        view: (&W, &Scene),
        out: &mut Outbox<W>,
    ) -> Result;
    /// Calls `end`. It is apart from `call` so that it costs nothing for a type without one.
    fn end(&mut self, index: u32, agent: AgentId, floor: &mut Floor<W>) -> Result;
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

    #[inline]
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
        discard(self.remove(index))
    }

    fn get(&self, index: u32) -> (&dyn Any, &Dice) {
        let Entry { agent, dice, .. } = self.entries[index as usize].as_ref().expect(OCCUPIED);
        (agent, dice)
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

    fn end(&mut self, index: u32, id: AgentId, floor: &mut Floor<W>) -> Result {
        let Entry { agent, dice, .. } = self.at(index);
        floor.invoke(dice, Origin::new(id, None), Occasion::Other, |cx| agent.end(cx))
    }

    fn lend(&mut self) -> Vec<Option<Lent<'_, W>>> {
        let entries = self.entries.iter_mut().map(Option::as_mut);
        entries.map(|entry| entry.map(|it| (&mut it.agent as _, &mut it.dice))).collect()
    }

    fn run(
        &mut self,
        turns: &mut &[Turn],
        floor: &mut Floor<W>,
        commit: bool,
    ) -> Option<Box<Fault>> {
        let Floor { kernel, land, now, slots, ledger, out } = floor;
        let (kernel, land, now) = (&*kernel, &mut **land.as_mut().expect(LENT), *now);
        let first = *turns.first()?;
        let mut scene =
            Scene { kernel, now, origin: first.origin(ledger), occasion: Occasion::Turn };
        let doubts = !(ledger.left.is_empty() && slots.doomed.is_empty());
        while let Some((turn, later)) = turns.split_first()
            && turn.is_like(first)
        {
            *turns = later;
            if let Some(ahead) = later.get(LOOK_AHEAD) {
                std::hint::black_box(self.entries.get(ahead.index()).is_some_and(Option::is_some));
            }
            let entry = self.entries[turn.index()].as_mut();
            let Some(Entry { agent, dice, .. }) = entry.filter(|it| it.owner == owner(turn.agent))
            else {
                continue;
            };
            if doubts && turn.is_void(ledger, slots) {
                continue;
            }
            scene.origin.by = turn.agent;
            let influence = match attempt(dice, (&land.world, &scene), out, |cx| agent.step(cx)) {
                Ok(influence) => influence,
                Err(error) => return Some(Box::new(Fault::Agent(scene.origin, error))),
            };
            match influence {
                // The commonest commit, of one influence, needs no queue and no dynamic call.
                Some(influence) if commit && out.influences.is_empty() => {
                    let (chance, census) = (&mut land.chance, &mut Everybody(slots, kernel));
                    let rx = &mut Reaction { now, origin: &scene.origin, chance, census, out };
                    let outcome = match shield(|| Ok(land.world.react(turn.agent, influence, rx))) {
                        Ok(outcome) => outcome,
                        Err(error) => return Some(Box::new(Fault::World(scene.origin, error))),
                    };
                    if slots.doomed.iter().all(|(doomed, _)| *doomed != turn.agent)
                        && let Err(error) = invoke(dice, (&land.world, &scene), out, |cx| {
                            agent.outcome(outcome, cx)
                        })
                    {
                        return Some(Box::new(Fault::Agent(scene.origin, error)));
                    }
                }
                influence => out.sign(influence, &scene.origin),
            }
            if commit && !(out.is_empty() && slots.doomed.is_empty()) {
                break;
            }
        }
        None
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
