//! The agents of one type, side by side, and the loop that steps them.

use super::{Everybody, Floor, LENT, Turn};
use crate::{
    Agent, Error, Reaction, Result, World,
    agent::{Body, Call, invoke},
    context::{Occasion, Scene},
    error::shield,
    outbox::{Origin, Outbox},
    rng::Dice,
};
use std::any::Any;

pub(crate) struct Pool<A> {
    entries: Vec<Option<(A, Dice)>>,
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

pub(crate) trait AnyPool<W: World>: Send {
    fn insert(&mut self, body: Box<dyn Body<W>>, dice: Dice) -> u32;
    fn take(&mut self, index: u32) -> (Box<dyn Body<W>>, Dice);
    fn discard(&mut self, index: u32) -> Result;
    fn get(&self, index: u32) -> (&dyn Any, &Dice);
    fn call(&mut self, index: u32, call: Call<W>, scene: &Scene<W>, out: &mut Outbox<W>) -> Result;
    /// Every entry by index, so that threads can share them out.
    fn lend(&mut self) -> Vec<Option<Lent<'_, W>>>;
    /// Takes turns off the front of `turns` while they are for this pool, whose number is `me`.
    /// With `commit`, it stops as soon as a turn leaves more to do than it can do itself.
    fn run(
        &mut self,
        me: u16,
        turns: &mut &[Turn],
        floor: &mut Floor<W>,
        commit: bool,
    ) -> Option<Box<Fault>>;
}

impl<A> Pool<A> {
    #[inline]
    fn remove(&mut self, index: u32) -> (A, Dice) {
        self.vacant.push(index);
        self.entries[index as usize].take().expect(OCCUPIED)
    }
}

impl<A: Agent<W>, W: World> AnyPool<W> for Pool<A> {
    fn insert(&mut self, body: Box<dyn Body<W>>, dice: Dice) -> u32 {
        let entry =
            Some((*(body as Box<dyn Any>).downcast().expect("a pool is found by type"), dice));
        let Some(index) = self.vacant.pop() else {
            self.entries.push(entry);
            return self.entries.len() as u32 - 1;
        };
        self.entries[index as usize] = entry;
        index
    }

    fn take(&mut self, index: u32) -> (Box<dyn Body<W>>, Dice) {
        let (agent, dice) = self.remove(index);
        (Box::new(agent), dice)
    }

    fn discard(&mut self, index: u32) -> Result {
        let entry = self.remove(index);
        shield(|| {
            drop(entry);
            Ok(())
        })
    }

    fn get(&self, index: u32) -> (&dyn Any, &Dice) {
        let (agent, dice) = self.entries[index as usize].as_ref().expect(OCCUPIED);
        (agent, dice)
    }

    fn call(&mut self, index: u32, call: Call<W>, scene: &Scene<W>, out: &mut Outbox<W>) -> Result {
        let (agent, dice) = self.entries[index as usize].as_mut().expect(OCCUPIED);
        agent.call(dice, call, scene, out)
    }

    fn lend(&mut self) -> Vec<Option<Lent<'_, W>>> {
        self.entries
            .iter_mut()
            .map(|entry| entry.as_mut().map(|(agent, dice)| (agent as _, dice)))
            .collect()
    }

    fn run(
        &mut self,
        me: u16,
        turns: &mut &[Turn],
        floor: &mut Floor<W>,
        commit: bool,
    ) -> Option<Box<Fault>> {
        let Floor { kernel, land, now, slots, ledger, out } = floor;
        let (kernel, land, now) = (&*kernel, &mut **land.as_mut().expect(LENT), *now);
        while let Some((turn, later)) = turns.split_first() {
            let origin = turn.origin(ledger);
            let slot = slots.alive(origin.by);
            if slot.is_some_and(|slot| slot.pool != me) {
                break;
            }
            *turns = later;
            let Some(slot) = slot else { continue };
            let (agent, dice) = self.entries[slot.index as usize].as_mut().expect(OCCUPIED);
            let scene = Scene { world: &land.world, kernel, now, origin, occasion: Occasion::Turn };
            if let Err(error) = invoke(agent, dice, Call::Step, &scene, out) {
                return Some(Box::new(Fault::Agent(origin, error)));
            }
            // The commonest commit, of one influence, needs no queue and no dynamic call.
            if commit
                && out.influences.len() == 1
                && let Some(influence) = out.influences.pop()
            {
                let doomed = slots.doomed.len();
                let mut rx = Reaction {
                    now,
                    origin,
                    chance: &mut land.chance,
                    census: &mut Everybody(slots, kernel),
                    out,
                };
                let outcome = match shield(|| Ok(land.world.react(origin.by, influence, &mut rx))) {
                    Ok(outcome) => outcome,
                    Err(error) => return Some(Box::new(Fault::World(origin, error))),
                };
                if slots.doomed.len() == doomed || slots.alive(origin.by).is_some() {
                    let scene = Scene {
                        world: &land.world,
                        kernel,
                        now,
                        origin,
                        occasion: Occasion::Other,
                    };
                    if let Err(error) = invoke(agent, dice, Call::Outcome(outcome), &scene, out) {
                        return Some(Box::new(Fault::Agent(origin, error)));
                    }
                }
            }
            out.sign(origin);
            if commit && !(out.is_empty() && slots.doomed.is_empty()) {
                break;
            }
        }
        None
    }
}
