//! A population of Rust values, side by side in a vector.

use crate::{
    Agent, GuestCode, Turn, World,
    any_agent::{AnyAgent, Birth, Call, Object, invoke},
    any_world::{AnyWorld, WorldState},
    context::Occasion,
    population::{Fault, Lent, NextEvent, Pause, Placement, Population, Surroundings, Vacancies},
    state::StageState,
};
use rolecall_kernel::{
    AgentId, Error, Result, Rng,
    custody::{Mailbox, Origin, Payload, RngState, discard},
    shield,
};
use std::{any::Any, num::NonZeroU64};

/// How many agents are fetched into the cache at once, so that the waits for them overlap.
pub(crate) const BATCH: usize = 32;

const OCCUPIED: &str = "a slot points at an agent";

/// The error of a `start` in the model's own script. It is a slip, so no parent may overlook it.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub(crate) struct ScriptFailed(Error);

struct Entry<A, W> {
    /// Its identity, turned so that an empty entry costs no more.
    owner: NonZeroU64,
    rng_state: RngState,
    object: Object<A, W>,
}

impl<A, W> Entry<A, W> {
    #[inline(always)]
    fn parts(&mut self) -> (AgentId, &mut Object<A, W>, &mut RngState) {
        (AgentId::from_niche(self.owner), &mut self.object, &mut self.rng_state)
    }
}

pub(crate) struct Objects<A, W> {
    entries: Vec<Option<Entry<A, W>>>,
    vacancies: Vacancies,
}

impl<A, W> Default for Objects<A, W> {
    fn default() -> Self {
        Self { entries: Vec::new(), vacancies: Vacancies::default() }
    }
}

impl<A: Agent<W>, W: World> Objects<A, W> {
    #[inline(always)]
    fn push(&mut self, id: AgentId, agent: A, rng_state: RngState, in_pass: bool) -> u32 {
        let index = self.vacancies.take(in_pass).unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        let (owner, object) = (id.niche(), Object::new(agent));
        self.entries[index as usize] = Some(Entry { owner, rng_state, object });
        index
    }

    #[inline(always)]
    pub fn occupant(
        &mut self,
        index: usize,
    ) -> Option<(AgentId, &mut Object<A, W>, &mut RngState)> {
        self.entries[index].as_mut().map(Entry::parts)
    }

    /// Whether it is too large to stay in a core's own cache.
    #[inline(always)]
    pub fn is_large(&self) -> bool {
        size_of_val(&self.entries[..]) > 1 << 19
    }

    /// Fetches the entries of a batch of turns into the cache, and then what the world has on them.
    #[inline(never)]
    pub fn prefetch(&self, turns: &[Turn], world: &W) {
        let mut owners = [None; BATCH];
        for (owner, turn) in owners.iter_mut().zip(turns) {
            *owner = self.entries.get(turn.index()).and_then(|entry| Some(entry.as_ref()?.owner));
        }
        let owners = std::hint::black_box(owners).into_iter().flatten();
        prefetch(world, owners.map(AgentId::from_niche));
        if A::IS_GUEST {
            let entry = |turn: &Turn| self.entries.get(turn.index())?.as_ref();
            A::prefetch(turns.iter().take(BATCH).filter_map(entry).map(|it| &it.object.0));
        }
    }

    #[inline(always)]
    fn remove(&mut self, index: u32) -> Entry<A, W> {
        self.vacancies.add(index);
        self.entries[index as usize].take().expect(OCCUPIED)
    }

    /// `IN_TURN` only gives each caller a copy of its own, as for `take_turn`.
    #[inline(always)]
    pub fn give_birth<const IN_TURN: bool>(
        &mut self,
        (agent, mut rng_state): (A, RngState),
        birth: Birth,
        place: Option<Placement>,
        starts: bool,
        (world, state): (&mut WorldState<W>, &mut StageState),
    ) -> Result<u32> {
        let mut object = Object::new(agent);
        let place = |newcomer: &mut crate::Newcomer| match place {
            None => world.world.place(newcomer),
            Some(place) => place(&mut world.world, newcomer),
        };
        let mut started = object.place_by(place, birth, &mut rng_state);
        if started.is_ok() && starts {
            let origin = Origin::new(birth.id, birth.roles.first().map(|it| it.role.id()));
            let (site, out) = state.site(origin, Occasion::Birth(birth.parent));
            let (view, output) = ((Some(&world.world), &site), (world.influences.get_mut(), out));
            started = invoke(&mut rng_state, view, output, |cx| object.0.start(cx));
            started = started.inspect_err(|_| _ = world.remove(birth.id)).map_err(|error| {
                match object.0.guest_code() {
                    Some(code) if !code.is_injected => ScriptFailed(error).into(),
                    _ => error,
                }
            });
        }
        if let Err(error) = started {
            _ = discard(object);
            return Err(error);
        }
        Ok(self.push(birth.id, object.0, rng_state, state.ledger.in_pass))
    }

    #[inline(always)]
    pub fn end_quietly(
        &mut self,
        index: u32,
        (world, state): (&mut WorldState<W>, &mut StageState),
    ) -> Option<Box<Fault>> {
        let (id, object, rng_state) = self.occupant(index as usize).expect(OCCUPIED);
        let origin = Origin::new(id, None);
        let (site, out) = state.site(origin, Occasion::Other);
        let (view, output) = ((Some(&world.world), &site), (world.influences.get_mut(), out));
        let ended = invoke(rng_state, view, output, |cx| object.0.end(cx));
        if ended.is_err() || !state.out.is_empty() {
            return Some(Box::new(Fault::Ending(id, ended.err())));
        }
        let removed = shield(
            #[inline(always)]
            || {
                world.world.remove(id);
                Ok(())
            },
        );
        state.ledger.unseat_all(id);
        state.slots.of.remove(id);
        state.vacant.extend(id.successor());
        match (removed, discard(self.remove(index))) {
            (Err(error), _) => Some(Box::new(Fault::World(origin, error))),
            (_, Err(error)) => Some(Box::new(Fault::Agent(origin, error))),
            _ => None,
        }
    }
}

pub(crate) fn unboxed<A: Any>(agent: &mut dyn Any) -> A {
    agent.downcast_mut().and_then(Option::take).expect("found by type")
}

impl<A: Agent<W>, W: World> Population for Objects<A, W> {
    fn take_turns(
        &mut self,
        turns: &mut &[Turn],
        commits: bool,
        (world, state): Surroundings,
    ) -> Option<Box<Fault>> {
        match commits {
            true => self.run_turns::<true>(turns, WorldState::of(world), state),
            false => self.run_turns::<false>(turns, WorldState::of(world), state),
        }
    }

    fn take_events(
        &mut self,
        turn: Turn,
        next: NextEvent,
        inbox: &Mailbox,
        (world, state): Surroundings,
    ) -> Pause {
        self.run_events(turn, next, inbox, WorldState::of(world), state)
    }

    fn take_outcomes(
        &mut self,
        number: usize,
        origins: &[Origin],
        next: &mut usize,
        (world, state): Surroundings,
    ) -> Option<Box<Fault>> {
        crate::turns::hand_out(
            number,
            origins,
            next,
            WorldState::<W>::of(world),
            state,
            |index, outcome, view, output| {
                let (_, object, rng_state) = self.occupant(index).expect(OCCUPIED);
                invoke(rng_state, view, output, |cx| object.0.outcome(outcome, cx))
            },
        )
    }

    fn call(
        &mut self,
        index: u32,
        call: Call,
        (origin, occasion): (Origin, Occasion),
        (world, state): Surroundings,
    ) -> Result {
        let (_, object, rng_state) = self.occupant(index as usize).expect(OCCUPIED);
        let (world, (site, out)) = (WorldState::of(world), state.site(origin, occasion));
        object.handle(
            rng_state,
            call,
            (Some(&world.world), &site),
            (world.influences.get_mut(), out),
        )
    }

    fn admit(
        &mut self,
        (agent, rng_state): (&mut dyn Any, RngState),
        birth: Birth,
        place: Option<Placement>,
        starts: bool,
        (world, state): Surroundings,
    ) -> Result<u32> {
        let newcomer = (unboxed(agent), rng_state);
        self.give_birth::<false>(newcomer, birth, place, starts, (WorldState::of(world), state))
    }

    fn retire(&mut self, index: u32, (world, state): Surroundings) -> Option<Box<Fault>> {
        self.end_quietly(index, (WorldState::of(world), state))
    }

    fn insert(&mut self, id: AgentId, agent: (&mut dyn Any, RngState), in_pass: bool) -> u32 {
        self.push(id, unboxed(agent.0), agent.1, in_pass)
    }

    fn load(&mut self, id: AgentId, agent: Payload, rng_state: RngState) -> u32 {
        self.insert(id, (&mut agent.open::<A>(), rng_state), false)
    }

    fn take(&mut self, index: u32) -> (Box<dyn AnyAgent>, RngState) {
        let Entry { object, rng_state, .. } = self.remove(index);
        (Box::new(object), rng_state)
    }

    fn discard(&mut self, index: u32) -> Result {
        discard(self.remove(index))
    }

    fn get(&self, index: u32) -> &dyn Any {
        &self.entries[index as usize].as_ref().expect(OCCUPIED).object.0
    }

    fn show(&self, index: u32, look: &mut dyn FnMut(&dyn Any, &RngState) -> Result) -> Result {
        let entry = self.entries[index as usize].as_ref().expect(OCCUPIED);
        look(&entry.object.0, &entry.rng_state)
    }

    fn change(&mut self, index: u32, change: &mut dyn FnMut(&mut dyn Any)) {
        change(&mut self.occupant(index as usize).expect(OCCUPIED).1.0);
    }

    fn reseed(&mut self, seed: &Rng) {
        self.entries.iter_mut().flatten().for_each(|entry| entry.rng_state.reseed(seed));
    }

    fn owner(&self, index: usize) -> AgentId {
        self.entries[index].as_ref().map_or(AgentId::NOBODY, |it| AgentId::from_niche(it.owner))
    }

    fn guest_code(&self, index: u32) -> Option<GuestCode> {
        self.entries[index as usize].as_ref()?.object.0.guest_code()
    }

    fn waits_for(&self, index: u32) -> Vec<String> {
        self.entries[index as usize].as_ref().expect(OCCUPIED).object.0.waits_for()
    }

    fn lend(&mut self) -> Vec<Option<Lent<'_>>> {
        let entries = self.entries.iter_mut().map(|entry| entry.as_mut().map(Entry::parts));
        entries.map(|entry| entry.map(|(id, object, rng)| (id, object as _, rng))).collect()
    }

    fn begin_pass(&mut self) {
        self.vacancies.begin_pass(self.entries.len());
    }
}

/// A panic is left to the agent's own turn, which can report it.
#[inline]
pub(crate) fn prefetch(world: &impl World, agents: impl Iterator<Item = AgentId>) {
    _ = shield(|| {
        agents.for_each(|agent| world.prefetch(agent));
        Ok(())
    });
}
