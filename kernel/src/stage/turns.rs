//! The loop that steps the agents of one pool.
//!
//! Most turns end in one influence, and perhaps in the agent's own end or in the birth of one like
//! it. The loop commits those itself, with all types known, unless somebody must be told or a rule
//! must be checked. Whatever else a turn asks for makes it return to the stage's general commit,
//! and both ways have the same result.

use super::{AnyPool, Everybody, Floor, LENT, Life, Pool, Slot, Turn};
use crate::{
    Agent, AgentId, Error, Exit, Reaction, Topic, World,
    agent::attempt,
    context::{Occasion, Scene},
    error::shield,
    outbox::{Origin, Shortcut, Wish},
    rng::Dice,
    role::Single,
};

/// How many agents are fetched into the cache at once, so that the waits for them overlap.
const BATCH: usize = 32;

/// What the loop leaves to the stage.
pub(crate) enum Fault {
    Agent(Origin, Error),
    World(Origin, Error),
    /// This agent's child, which has this identity, could not be placed or started.
    Birth(Origin, AgentId, Error),
    /// An agent's `end` has run, and has failed or asked for something.
    Ending(AgentId, Option<Error>),
}

impl<W: World> Floor<W> {
    /// Whether births and ends concern nobody but the agent, the ledger and the world.
    #[inline(always)]
    pub(super) fn is_unwatched(&self) -> bool {
        self.ties.is_empty()
            && self.wishes.is_empty()
            && !self.kernel.core.hooks.wants(Topic::LifeCycle)
    }
}

impl<A> Pool<A> {
    #[inline(always)]
    pub(super) fn take_turns<W: World, const COMMIT: bool>(
        &mut self,
        turns: &mut &[Turn],
        floor: &mut Floor<W>,
    ) -> Option<Box<Fault>>
    where
        A: Agent<W>,
    {
        let (all, first) = (*turns, *turns.first()?);
        let (mut origin, mut shortcut) =
            (first.origin(&floor.ledger), Shortcut::<Option<A>>::new());
        let doubts = !(floor.ledger.left.is_empty() && floor.slots.doomed.is_empty());
        for (number, turn) in all.iter().enumerate().take_while(|(_, turn)| turn.is_like(first)) {
            *turns = &all[number + 1..];
            if turns.len().is_multiple_of(BATCH) {
                self.touch(turns.iter().take(BATCH).map(|turn| turn.index()));
            }
            let Some((agent, dice)) = self.get_own(turn.index(), turn.agent) else { continue };
            if doubts && turn.is_void(&floor.ledger, &floor.slots) {
                continue;
            }
            origin.by = turn.agent;
            let fault = take_turn::<A, W, COMMIT>(agent, dice, &origin, &mut shortcut, floor);
            if fault.is_some() || !COMMIT {
                shortcut.give_up(origin, &mut floor.out);
                match fault {
                    None => continue,
                    fault => return fault,
                }
            }
            let is_quiet = floor.out.is_empty() && floor.slots.doomed.is_empty();
            if shortcut.wish.is_none() && is_quiet {
                continue;
            }
            if !is_quiet || !floor.is_unwatched() {
                shortcut.give_up(origin, &mut floor.out);
                break;
            }
            let fault = match (shortcut.wish.take(), shortcut.young.take()) {
                (Some(Wish::Launch(role, dice)), Some(young)) => {
                    self.breed(young, role, dice, (*turn, origin), floor)
                }
                _ => self.end_quietly(turn.index() as u32, turn.agent, floor),
            };
            if fault.is_some() || !(floor.out.is_empty() && floor.ledger.news.is_empty()) {
                return fault;
            }
        }
        None
    }

    #[inline(always)]
    fn breed<W: World>(
        &mut self,
        mut young: A,
        role: Single,
        mut dice: Dice,
        (turn, origin): (Turn, Origin),
        floor: &mut Floor<W>,
    ) -> Option<Box<Fault>>
    where
        A: Agent<W>,
    {
        let casting = role.casting();
        let id = floor.vacant.last().copied().unwrap_or(AgentId::NOBODY);
        if id == AgentId::NOBODY
            || Some(casting.role.id) != origin.role
            || !floor.ledger.seat_newborn(id, turn.roster(), &casting)
        {
            Shortcut { wish: Some(Wish::Launch(role, dice)), young: Some(young) }
                .give_up(origin, &mut floor.out);
            return None;
        }
        floor.vacant.pop();
        floor.kernel.core.learn_kind(&casting);
        if let Err(error) =
            floor.introduce(id, &mut young, &mut dice, &[casting], Some(turn.agent), W::place)
        {
            _ = super::pool::discard(young);
            return Some(Box::new(Fault::Birth(origin, id, error)));
        }
        let slot = Slot {
            index: self.insert(id, young, dice),
            pool: turn.pool() as u16,
            life: Life::Alive,
        };
        floor.slots.of.insert(id, slot);
        None
    }

    #[inline(always)]
    pub(super) fn end_quietly<W: World>(
        &mut self,
        index: u32,
        id: AgentId,
        floor: &mut Floor<W>,
    ) -> Option<Box<Fault>>
    where
        A: Agent<W>,
    {
        let ended = self.end(index, id, floor);
        if ended.is_err() || !floor.out.is_empty() {
            return Some(Box::new(Fault::Ending(id, ended.err())));
        }
        let removed = floor.land.as_mut().expect(LENT).remove(id);
        floor.ledger.unseat_all(id);
        floor.slots.of.remove(id);
        floor.vacant.extend(id.successor());
        match (removed, self.drop_entry(index)) {
            (Err(error), _) => Some(Box::new(Fault::World(Origin::new(id, None), error))),
            (_, Err(error)) => Some(Box::new(Fault::Agent(Origin::new(id, None), error))),
            _ => None,
        }
    }
}

/// Steps an agent. With `COMMIT`, the world reacts to a single influence, and the agent is told.
#[inline(always)]
fn take_turn<A: Agent<W>, W: World, const COMMIT: bool>(
    agent: &mut A,
    dice: &mut Dice,
    origin: &Origin,
    shortcut: &mut Shortcut<Option<A>>,
    Floor { kernel, land, now, slots, out, .. }: &mut Floor<W>,
) -> Option<Box<Fault>> {
    let (kernel, land, now) = (&*kernel, &mut **land.as_mut().expect(LENT), *now);
    let scene = &Scene { kernel, now, origin: *origin, occasion: Occasion::Turn };
    let influence =
        match attempt(dice, (&land.world, scene), out, COMMIT.then_some(shortcut as _), |cx| {
            agent.step(cx)
        }) {
            Ok(Some(influence)) if COMMIT && out.influences.is_empty() => influence,
            Ok(last) => {
                out.sign(last, origin);
                return None;
            }
            Err(error) => {
                *shortcut = Shortcut::new();
                return Some(Box::new(Fault::Agent(*origin, error)));
            }
        };
    let (chance, census) = (&mut land.chance, &mut Everybody(slots, kernel));
    let rx = &mut Reaction { now, origin, chance, census, out };
    let outcome = match shield(|| Ok(land.world.react(origin.by, influence, rx))) {
        Ok(outcome) => outcome,
        Err(error) => return Some(Box::new(Fault::World(*origin, error))),
    };
    if !slots.doomed.is_empty() && slots.doomed.iter().any(|(doomed, _)| *doomed == origin.by) {
        return None;
    }
    let had_wished = shortcut.wish.is_some();
    match attempt(dice, (&land.world, scene), out, Some(shortcut), |cx| agent.outcome(outcome, cx))
    {
        Ok(last) => out.sign(last, origin),
        Err(error) => {
            shortcut.wish.take_if(|_| !had_wished);
            return Some(Box::new(Fault::Agent(*origin, error)));
        }
    }
    None
}

impl<W: World> super::Stage<W> {
    /// Removes the one agent that a reaction has killed, if that is all there is to do.
    #[inline(always)]
    pub(super) fn retire_victim(&mut self) {
        let Floor { slots, out, .. } = &self.floor;
        if let [(agent, Exit::Killed)] = slots.doomed[..]
            && out.is_empty()
            && self.floor.is_unwatched()
            && let Some(&Slot { index, pool, .. }) = slots.of.get(agent)
        {
            self.floor.slots.doomed.clear();
            if let Some(fault) =
                self.kinds[usize::from(pool)].pool.retire(index, agent, &mut self.floor)
            {
                self.take_over(*fault, Exit::Killed);
            }
        }
    }

    /// `exit` is how an agent whose end was under way was ending.
    #[cold]
    pub(super) fn take_over(&mut self, fault: Fault, exit: Exit) {
        match fault {
            Fault::Agent(origin, error) => self.fail(origin, error),
            Fault::World(origin, error) => self.world_failed(origin, error),
            Fault::Birth(origin, child, error) => {
                let error = self.miscarry(child, super::life::start_failed(error));
                self.refuse(origin, Box::new((*error).into()));
            }
            Fault::Ending(agent, error) => {
                self.floor
                    .slots
                    .of
                    .get_mut(agent)
                    .into_iter()
                    .for_each(|slot| slot.life = Life::Ending);
                let failed = error.as_ref().map(|error| Exit::Failed(format!("{error:#}")));
                self.ending.push((agent, failed.unwrap_or(exit)));
                error.into_iter().for_each(|error| self.fail(Origin::new(agent, None), error));
            }
        }
    }
}
