//! The innermost loops of [`Objects`], which are the one place where turns are committed one by one.
//!
//! Most turns end in one influence, and perhaps in an [`InlineCommand`]. The loops commit those with
//! all types known, unless somebody must be told or a rule must be checked. Whatever else a turn asks
//! for makes them return to the stage's commit, and both ways have the same result.

use crate::{
    Agent, AnyReaction, Turn, World,
    any_agent::{Birth, Output, attempt},
    any_world::WorldState,
    context::{CallSite, Clock, Occasion},
    objects::{BATCH, Objects},
    outbox::{Inline, InlineCommand, Outbox},
    population::{Fault, NextEvent, Pause},
    reaction::{Actors, Census},
    slots::{Slot, Slots},
    state::StageState,
};
use rolecall_kernel::{
    AgentId, Result,
    custody::{Mailbox, Origin, RngState, SingleRole},
    shield,
};

impl<A: Agent<W>, W: World> Objects<A, W> {
    #[inline(always)]
    pub fn run_turns<const COMMIT: bool>(
        &mut self,
        turns: &mut &[Turn],
        world: &mut WorldState<W>,
        state: &mut StageState,
    ) -> Option<Box<Fault>> {
        let first = *turns.first()?;
        let role = Some(first.role(&state.ledger));
        let (mut inline, mut rest) = (Inline::<Option<A>>::new(), *turns);
        let mut may_skip = state.may_skip();
        let batch = if A::IS_GUEST || self.is_large() { BATCH - 1 } else { usize::MAX };
        let fault = 'batch: loop {
            while may_skip
                && let [turn, later @ ..] = rest
                && turn.is_like(first)
                && self.occupant(turn.index()).is_none_or(|(id, ..)| state.skips(id, *turn))
            {
                rest = later;
            }
            let (mut site, slots, out) = state.turn_site(Origin::new(AgentId::NOBODY, role));
            let (turn, fault) = loop {
                let [turn, later @ ..] = rest else { break 'batch None };
                if !turn.is_like(first) {
                    break 'batch None;
                }
                rest = later;
                if rest.len() & batch == 0 {
                    self.prefetch(rest, &world.world);
                }
                let Some((id, object, rng_state)) = self.occupant(turn.index()) else { continue };
                site.origin.by = id;
                let (agent, on) = ((&mut object.0, rng_state), (&site, &mut *slots, &mut *out));
                let fault = take_turn::<A, W, COMMIT, false>(agent, &mut inline, world, on);
                let is_quiet = out.is_empty() & slots.doomed.is_empty() & inline.command.is_none();
                if fault.is_some() || may_skip || (COMMIT && !is_quiet) {
                    break (turn, fault);
                }
            };
            let origin = site.origin;
            if fault.is_some() {
                inline.defer(origin, &mut state.out);
                break fault;
            } else if !COMMIT {
                continue;
            }
            let is_quiet = state.out.is_empty() & state.slots.doomed.is_empty();
            let fault = match inline.command {
                None if is_quiet => continue,
                Some(InlineCommand::Wake(wake)) if is_quiet => {
                    inline.command = None;
                    state.set_wake(&origin, wake, true);
                    may_skip = true;
                    continue;
                }
                Some(InlineCommand::Launch(role, rng_state))
                    if is_quiet && state.is_unwatched() =>
                {
                    inline.command = None;
                    let child = inline.child.take().expect("it comes with the command");
                    self.launch_child((child, rng_state), role, (*turn, origin), world, state)
                }
                Some(InlineCommand::Stop) if is_quiet && state.is_unwatched() => {
                    inline.command = None;
                    self.end_quietly(turn.index() as u32, (world, state))
                }
                _ => {
                    inline.defer(origin, &mut state.out);
                    break None;
                }
            };
            if fault.is_some() || !(state.out.is_empty() && state.ledger.news.is_empty()) {
                break fault;
            }
        };
        *turns = rest;
        fault
    }

    #[inline(always)]
    pub fn run_events(
        &mut self,
        turn: Turn,
        next: NextEvent,
        inbox: &Mailbox,
        world: &mut WorldState<W>,
        state: &mut StageState,
    ) -> Pause {
        let (role, mut index) = (turn.role(&state.ledger), turn.index());
        let mut inline = Inline::<Option<A>>::new();
        loop {
            let (id, object, rng_state) =
                self.occupant(index).expect("its slot says that it lives");
            let (origin, agent) = (Origin::new(id, Some(role)), (&mut object.0, rng_state));
            let (site, slots, out) = state.turn_site(origin);
            let fault =
                take_turn::<A, W, true, true>(agent, &mut inline, world, (&site, slots, out));
            let is_quiet = fault.is_none() & state.out.is_empty() & state.slots.doomed.is_empty();
            match inline.command {
                None if is_quiet => {}
                Some(InlineCommand::Wake(wake)) if is_quiet => {
                    inline.command = None;
                    state.set_wake(&origin, wake, true);
                }
                _ => {
                    inline.defer(origin, &mut state.out);
                    return Pause::Commit(fault);
                }
            }
            let Some((agent, its_role)) =
                next(&mut state.now, &mut state.role_events, inbox.is_urgent())
            else {
                return Pause::Done;
            };
            match state.slots.alive(agent) {
                Some(slot) if slot.population() == turn.population() && its_role == role => {
                    index = slot.index() as usize;
                    world.world.advance(state.now);
                }
                _ => return Pause::Other(agent, its_role),
            }
        }
    }

    #[inline(always)]
    fn launch_child(
        &mut self,
        (child, rng_state): (A, RngState),
        role: SingleRole,
        (turn, origin): (Turn, Origin),
        world: &mut WorldState<W>,
        state: &mut StageState,
    ) -> Option<Box<Fault>> {
        let requested = role.requested();
        let id = state.vacant.last().copied().unwrap_or(AgentId::NOBODY);
        if id == AgentId::NOBODY
            || Some(requested.role.id()) != origin.role
            || !state.ledger.seat_newborn(id, turn.roster(), &requested)
        {
            let command = Some(InlineCommand::Launch(role, rng_state));
            Inline { command, child: Some(child) }.defer(origin, &mut state.out);
            return None;
        }
        state.vacant.pop();
        state.kernel.core.learn_kind(&requested);
        let birth = Birth { id, parent: Some(origin.by), roles: &[requested] };
        match self.give_birth::<true>((child, rng_state), birth, None, true, (world, state)) {
            Ok(index) => _ = state.slots.of.insert(id, Slot::new(turn.population(), index)),
            Err(error) => return Some(Box::new(Fault::Birth(origin, id, error))),
        }
        None
    }
}

/// Steps an agent. With `COMMIT`, the outbox is empty at first, and the world reacts to a single influence, and the agent is told.
///
/// `EVENT` only gives each caller a copy of its own: the compiler inlines a guard against panics,
/// and the handler within it, where that has a single use.
#[inline(always)]
pub(crate) fn take_turn<A: Agent<W>, W: World, const COMMIT: bool, const EVENT: bool>(
    (agent, rng_state): (&mut A, &mut RngState),
    inline: &mut Inline<Option<A>>,
    WorldState { world, rng, influences }: &mut WorldState<W>,
    (site, slots, out): (&CallSite, &mut Slots, &mut Outbox),
) -> Option<Box<Fault>> {
    let (CallSite { kernel, origin, .. }, influences) = (site, influences.get_mut());
    let view = (Some(&*world), site);
    let may_inline = if COMMIT { ([0; 2], Some(inline as _)) } else { (out.mark(), None) };
    let influence =
        match attempt(rng_state, view, (influences, out), may_inline, |cx| agent.step(cx)) {
            Ok(Some(influence)) if COMMIT && influences.emitted.is_empty() => influence,
            Ok(last) => {
                influences.sign(last, origin, out);
                return None;
            }
            Err(error) => {
                *inline = Inline::new();
                return Some(Box::new(Fault::Agent(*origin, error)));
            }
        };
    let Clock::At(now) = site.now else { unreachable!("a turn has the stage's time") };
    let census = Census { kernel, actors: Actors::Held(slots) };
    let rx = &mut AnyReaction::new(now, origin, rng, census, out).typed();
    let outcome = match shield(|| Ok(world.react(origin.by, influence, rx))) {
        Ok(outcome) => outcome,
        Err(error) => return Some(Box::new(Fault::World(*origin, error))),
    };
    if !slots.doomed.is_empty() && slots.doomed.iter().any(|(doomed, _)| *doomed == origin.by) {
        return None;
    }
    let (view, had_command, mark) = ((Some(&*world), site), inline.command.is_some(), out.mark());
    match attempt(rng_state, view, (influences, out), (mark, Some(inline)), |cx| {
        agent.outcome(outcome, cx)
    }) {
        Ok(last) => influences.sign(last, origin, out),
        Err(error) => {
            inline.command.take_if(|_| !had_command);
            return Some(Box::new(Fault::Agent(*origin, error)));
        }
    }
    None
}

/// See [`Population::take_outcomes`](crate::population::Population::take_outcomes). `tell` is given an index.
#[inline(always)]
pub(crate) fn hand_out<W: World>(
    number: usize,
    origins: &[Origin],
    next: &mut usize,
    WorldState { world, influences, .. }: &mut WorldState<W>,
    state: &mut StageState,
    mut tell: impl FnMut(usize, W::Outcome, (Option<&W>, &CallSite), Output<W>) -> Result,
) -> Option<Box<Fault>> {
    let influences = influences.get_mut();
    while let Some(&origin) = origins.get(*next) {
        let slot = state.slots.alive(origin.by).filter(|it| it.population() == number)?;
        let outcome = influences.outcomes[*next].take();
        *next += 1;
        let Some(outcome) = outcome else { continue };
        let (site, out) = state.site(origin, Occasion::Turn);
        if let Err(error) =
            tell(slot.index() as usize, outcome, (Some(world), &site), (influences, out))
        {
            return Some(Box::new(Fault::Agent(origin, error)));
        }
    }
    None
}
