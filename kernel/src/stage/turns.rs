//! The loop that steps the agents of one pool.
//!
//! Most turns end in one influence, and perhaps in a wish for the next turn, the agent's own end or
//! the birth of one like it. The loop commits those itself, with all types known, unless somebody must be told or a rule
//! must be checked. Whatever else a turn asks for makes it return to the stage's general commit,
//! and both ways have the same result.

use super::{AnyPool, Everybody, Floor, LENT, Life, Pool, Slot, Turn, pass::Chooser, pool::BATCH};
use crate::{
    Agent, AgentId, Error, Exit, Reaction, RoleId, Topic, World,
    agent::attempt,
    context::{Clock, Occasion, Scene},
    error::shield,
    mail::Mailbox,
    outbox::{Origin, Shortcut, Wish},
    rng::Dice,
    role::Single,
};

/// What the loop leaves to the stage.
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
    /// This turn is next, and is of another role or type.
    Other(AgentId, RoleId),
}

impl<W: World> Floor<W> {
    /// Whether births and ends concern nobody but the agent, the ledger and the world.
    #[inline(always)]
    pub(super) fn is_unwatched(&self) -> bool {
        self.ties.is_empty()
            && self.wishes.is_empty()
            && !self.kernel.core.hooks.wants(Topic::LifeCycle)
    }

    /// Whether the agent has left the role, is doomed, or is not due.
    #[inline(never)]
    fn passes_over(&mut self, agent: AgentId, turn: Turn) -> bool {
        if self.ledger.left.contains(&(agent, turn.roster())) || self.slots.alive(agent).is_none() {
            return true;
        }
        let is_due = self.is_due(agent, turn);
        self.skipped += u64::from(!is_due);
        !is_due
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
        let first = *turns.first()?;
        let role = Some(first.role(&floor.ledger));
        let (mut shortcut, mut rest) = (Shortcut::<Option<A>>::new(), *turns);
        let mut doubts = !(floor.ledger.left.is_empty()
            && floor.slots.doomed.is_empty()
            && floor.wishes.is_empty());
        let batch = if self.is_large() { BATCH - 1 } else { usize::MAX };
        let fault = loop {
            let Some((turn, later)) = rest.split_first().filter(|it| it.0.is_like(first)) else {
                break None;
            };
            rest = later;
            if rest.len() & batch == 0 && !rest.is_empty() {
                self.prefetch(rest, &floor.land.as_ref().expect(LENT).world);
            }
            let Some((id, agent, dice)) = self.occupant(turn.index()) else { continue };
            if doubts && floor.passes_over(id, *turn) {
                continue;
            }
            let origin = Origin::new(id, role);
            let fault =
                take_turn::<A, W, COMMIT, false>(agent, dice, &origin, &mut shortcut, floor);
            if fault.is_some() || !COMMIT {
                shortcut.give_up(origin, &mut floor.out);
                match fault {
                    None => continue,
                    fault => break fault,
                }
            }
            let is_quiet = floor.out.is_empty() & floor.slots.doomed.is_empty();
            let fault = match shortcut.wish {
                None if is_quiet => continue,
                Some(Wish::Wake(wake)) if is_quiet => {
                    shortcut.wish = None;
                    floor.wish(&origin, wake, true);
                    doubts = true;
                    continue;
                }
                Some(Wish::Launch(role, dice)) if is_quiet && floor.is_unwatched() => {
                    shortcut.wish = None;
                    let young = shortcut.young.take().expect("it comes with the wish");
                    self.breed(young, role, dice, (*turn, origin), floor)
                }
                Some(Wish::Stop) if is_quiet && floor.is_unwatched() => {
                    shortcut.wish = None;
                    self.end_quietly(turn.index() as u32, id, floor)
                }
                _ => {
                    shortcut.give_up(origin, &mut floor.out);
                    break None;
                }
            };
            if fault.is_some() || !(floor.out.is_empty() && floor.ledger.news.is_empty()) {
                break fault;
            }
        };
        *turns = rest;
        fault
    }

    /// Takes a turn, and then those that `next` gives while they are like it and all stays quiet.
    #[inline(always)]
    pub(super) fn take_events<W: World>(
        &mut self,
        turn: Turn,
        floor: &mut Floor<W>,
        inbox: &Mailbox,
        next: Chooser,
    ) -> Pause
    where
        A: Agent<W>,
    {
        let (role, mut index) = (turn.role(&floor.ledger), turn.index());
        let mut shortcut = Shortcut::<Option<A>>::new();
        loop {
            let (id, agent, dice) = self.occupant(index).expect("its slot says that it lives");
            let origin = Origin::new(id, Some(role));
            let fault = take_turn::<A, W, true, true>(agent, dice, &origin, &mut shortcut, floor);
            let is_quiet = fault.is_none() & floor.out.is_empty() & floor.slots.doomed.is_empty();
            match shortcut.wish {
                None if is_quiet => {}
                Some(Wish::Wake(wake)) if is_quiet => {
                    shortcut.wish = None;
                    floor.wish(&origin, wake, true);
                }
                _ => {
                    shortcut.give_up(origin, &mut floor.out);
                    return Pause::Commit(fault);
                }
            }
            let Some((agent, its_role)) = next(&mut floor.now, &mut floor.cues, inbox.is_urgent())
            else {
                return Pause::Done;
            };
            match floor.slots.alive(agent) {
                Some(slot) if slot.pool() == turn.pool() && its_role == role => {
                    index = slot.index() as usize
                }
                _ => return Pause::Other(agent, its_role),
            }
        }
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
            floor.introduce(id, Some(&mut young), &mut dice, &[casting], Some(origin.by), W::place)
        {
            _ = crate::error::discard(young);
            return Some(Box::new(Fault::Birth(origin, id, error)));
        }
        let index = self.insert(id, young, dice, floor.ledger.in_pass);
        floor.slots.of.insert(id, Slot::new(turn.pool(), index));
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
///
/// `EVENT` only gives each caller a copy of its own: the compiler inlines a guard against panics,
/// and the handler within it, where that has a single use.
#[inline(always)]
fn take_turn<A: Agent<W>, W: World, const COMMIT: bool, const EVENT: bool>(
    agent: &mut A,
    dice: &mut Dice,
    origin: &Origin,
    shortcut: &mut Shortcut<Option<A>>,
    Floor { kernel, land, now, slots, out, .. }: &mut Floor<W>,
) -> Option<Box<Fault>> {
    let (kernel, land, now) = (&*kernel, &mut **land.as_mut().expect(LENT), *now);
    let scene = &Scene { kernel, now: Clock::At(now), origin: *origin, occasion: Occasion::Turn };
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
            && let Some(&slot) = slots.of.get(agent)
        {
            self.floor.slots.doomed.clear();
            if let Some(fault) =
                self.kinds[slot.pool()].pool.retire(slot.index(), agent, &mut self.floor)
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
                let error = self.birth_failed(error);
                let error = self.miscarry(child, error);
                self.refuse(origin, Box::new((*error).into()));
            }
            Fault::Ending(agent, error) => {
                self.floor
                    .slots
                    .of
                    .get_mut(agent)
                    .into_iter()
                    .for_each(|slot| slot.set_life(Life::Ending));
                let failed = error.as_ref().map(|error| Exit::Failed(format!("{error:#}")));
                self.ending.push((agent, failed.unwrap_or(exit)));
                error.into_iter().for_each(|error| self.fail(Origin::new(agent, None), error));
            }
        }
    }
}
