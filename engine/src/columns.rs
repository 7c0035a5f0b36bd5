//! The population of a [`Table`]: a vector for each field, and one source of random streams for all.

use crate::{
    Agent, Agents, Batch, GuestCode, Table, Turn, World,
    any_agent::{AnyAgent, Birth, Call, Object, attempt},
    any_world::WorldState,
    context::Occasion,
    objects::{BATCH, prefetch, unboxed},
    outbox::Inline,
    population::{
        AnyTable, Fault, Lent, NextEvent, Pause, Placement, Population, Surroundings, Vacancies,
    },
    state::StageState,
    turns::take_turn,
};
use rolecall_kernel::{
    AgentId, Result, Rng, RoleId,
    custody::{Mailbox, Origin, Payload, RngState},
};
use std::{any::Any, marker::PhantomData, mem::take, ops::Range};

/// What a table has in the place of a reference to one of its agents.
pub struct InColumns<A>(PhantomData<fn(A)>);

/// The agent of each row, or `NOBODY`.
struct Owners {
    first: AgentId,
    len: usize,
    /// Empty while they are consecutive.
    listed: Vec<AgentId>,
}

impl Default for Owners {
    fn default() -> Self {
        Self { first: AgentId::NOBODY, len: 0, listed: Vec::new() }
    }
}

impl Owners {
    #[inline(always)]
    fn of(&self, rows: Range<usize>) -> Agents<'_> {
        Agents {
            first: self.first.plus(rows.start),
            len: rows.len(),
            listed: self.listed.get(rows).unwrap_or_default(),
        }
    }

    #[inline(always)]
    fn get(&self, row: usize) -> AgentId {
        self.listed.get(row).copied().unwrap_or(self.first.plus(row))
    }

    fn list(&mut self) -> &mut Vec<AgentId> {
        self.listed.extend((self.listed.len()..self.len).map(|row| self.first.plus(row)));
        &mut self.listed
    }

    #[inline]
    fn push(&mut self, agent: AgentId) {
        if self.len == 0 {
            self.first = agent;
        } else if !self.listed.is_empty() || self.first.plus(self.len) != agent {
            self.list().push(agent);
        }
        self.len += 1;
    }
}

pub(crate) struct Columns<A: Table<W>, W: World> {
    columns: A::Columns,
    owners: Owners,
    living: usize,
    vacancies: Vacancies,
    /// That of the agent who came when the table was empty.
    rng_state: RngState,
    marker: InColumns<A>,
    world: PhantomData<fn(W)>,
}

impl<A: Table<W>, W: World> Default for Columns<A, W> {
    fn default() -> Self {
        let (columns, owners, living, vacancies, world) = Default::default();
        let (rng_state, marker) = (RngState::new(Rng::new(0)), InColumns(PhantomData));
        Self { columns, owners, living, vacancies, rng_state, marker, world }
    }
}

impl<A: Table<W> + Agent<W>, W: World> Columns<A, W> {
    fn push(&mut self, id: AgentId, agent: A, rng_state: RngState, in_pass: bool) -> u32 {
        if self.living == 0 {
            self.rng_state = rng_state;
        }
        self.living += 1;
        let Some(row) = self.vacancies.take(in_pass) else {
            agent.push(&mut self.columns);
            self.owners.push(id);
            return self.owners.len as u32 - 1;
        };
        agent.set(&mut self.columns, row as usize);
        self.owners.list()[row as usize] = id;
        row
    }

    fn remove(&mut self, row: u32) {
        self.living -= 1;
        self.owners.list()[row as usize] = AgentId::NOBODY;
        self.vacancies.add(row);
    }

    /// Calls a handler on a copy of a row, and writes that back.
    #[inline(always)]
    fn with_row<T>(
        &mut self,
        row: usize,
        call: impl FnOnce(&mut Object<A, W>, &mut RngState) -> T,
    ) -> T {
        let mut object = Object::new(A::get(&self.columns, row));
        let called = call(&mut object, &mut self.rng_state);
        object.0.set(&mut self.columns, row);
        called
    }

    #[inline(never)]
    fn run_turns(
        &mut self,
        turns: &mut &[Turn],
        world: &mut WorldState<W>,
        state: &mut StageState,
    ) -> Option<Box<Fault>> {
        let (first, mut inline) = (*turns.first()?, Inline::<Option<A>>::new());
        let (role, may_skip) = (Some(first.role(&state.ledger)), state.may_skip());
        while let [turn, later @ ..] = *turns
            && turn.is_like(first)
        {
            *turns = later;
            if later.len() % BATCH == 0 && self.living > 1 << 14 {
                let next = later.iter().take(BATCH).filter(|it| it.is_like(first));
                let fetch = |turn: &Turn| {
                    std::hint::black_box((
                        A::get(&self.columns, turn.index()),
                        self.owners.get(turn.index()),
                    ))
                    .1
                };
                prefetch(&world.world, next.map(fetch));
            }
            let origin = Origin::new(self.owners.get(turn.index()), role);
            if origin.by == AgentId::NOBODY || may_skip && state.skips(origin.by, *turn) {
                continue;
            }
            let (site, slots, out) = state.turn_site(origin);
            let fault = self.with_row(
                turn.index(),
                #[inline(always)]
                |object, rng_state| {
                    take_turn::<A, W, true, false>(
                        (&mut object.0, rng_state),
                        &mut inline,
                        world,
                        (&site, slots, out),
                    )
                },
            );
            inline.defer(origin, &mut state.out);
            if fault.is_some() || !(state.out.is_empty() && state.slots.doomed.is_empty()) {
                return fault;
            }
        }
        None
    }
}

impl<A: Table<W> + Agent<W, Mail = <A as Table<W>>::Mail>, W: World> AnyTable for Columns<A, W> {
    fn step(&mut self, rows: Range<usize>, role: RoleId, (world, state): Surroundings) -> Result {
        let WorldState { world, influences, .. } = WorldState::<W>::of(world);
        let (agents, influences) = (self.owners.of(rows.clone()), influences.get_mut());
        let (site, out) = state.site(Origin::new(agents.get(0), Some(role)), Occasion::Turn);
        let (mark, earlier, rows) =
            (out.mark(), out.origins.len(), A::rows(&mut self.columns, rows));
        let stepped = attempt(
            &mut self.rng_state,
            (Some(world), &site),
            (influences, out),
            (mark, None),
            |cx| <A as Table<W>>::step(rows, &mut Batch { cx, agents, is_turn: false }),
        );
        stepped.map(drop).inspect_err(|_| {
            out.origins.truncate(earlier);
            influences.emitted.truncate(earlier);
        })
    }

    fn arrange(&mut self, order: &[u32]) {
        let (columns, owners) = (take(&mut self.columns), take(&mut self.owners));
        self.vacancies = Vacancies::default();
        for &row in order {
            A::get(&columns, row as usize).push(&mut self.columns);
            self.owners.push(owners.get(row as usize));
        }
    }

    fn agents(&self) -> Agents<'_> {
        self.owners.of(0..self.owners.len)
    }

    fn copy(&self, rows: Range<usize>, into: &mut dyn Any) {
        if let Some(into) = into.downcast_mut::<Vec<A>>() {
            into.extend(rows.map(|row| A::get(&self.columns, row)));
        }
    }
}

impl<A: Table<W> + Agent<W, Mail = <A as Table<W>>::Mail>, W: World> Population for Columns<A, W> {
    fn table(&self) -> Option<&dyn AnyTable> {
        Some(self)
    }

    fn table_mut(&mut self) -> Option<&mut dyn AnyTable> {
        Some(self)
    }

    fn take_turns(
        &mut self,
        turns: &mut &[Turn],
        commits: bool,
        (world, state): Surroundings,
    ) -> Option<Box<Fault>> {
        assert!(commits, "rows that are stepped together come as a batch");
        self.run_turns(turns, WorldState::of(world), state)
    }

    fn take_events(&mut self, turn: Turn, _: NextEvent, _: &Mailbox, on: Surroundings) -> Pause {
        let origin = Origin::new(self.owner(turn.index()), Some(turn.role(&on.1.ledger)));
        let stepped = self.call(turn.index() as u32, Call::Step, (origin, Occasion::Turn), on);
        Pause::Commit(stepped.err().map(|error| Box::new(Fault::Agent(origin, error))))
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
            |row, outcome, view, output| {
                self.with_row(row, |object, rng_state| {
                    crate::any_agent::invoke(rng_state, view, output, |cx| {
                        Agent::outcome(&mut object.0, outcome, cx)
                    })
                })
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
        let (world, (site, out)) = (WorldState::of(world), state.site(origin, occasion));
        self.with_row(index as usize, |object, rng_state| {
            object.handle(
                rng_state,
                call,
                (Some(&world.world), &site),
                (world.influences.get_mut(), out),
            )
        })
    }

    fn admit(
        &mut self,
        (agent, mut rng_state): (&mut dyn Any, RngState),
        birth: Birth,
        place: Option<Placement>,
        _: bool,
        (world, state): Surroundings,
    ) -> Result<u32> {
        let (object, world) =
            (Object::<A, W>::new(unboxed(agent)), &mut WorldState::<W>::of(world).world);
        let place = |newcomer: &mut crate::Newcomer| match place {
            None => world.place(newcomer),
            Some(place) => place(world, newcomer),
        };
        object.place_by(place, birth, &mut rng_state)?;
        Ok(self.push(birth.id, object.0, rng_state, state.ledger.in_pass))
    }

    fn retire(&mut self, index: u32, _: Surroundings) -> Option<Box<Fault>> {
        Some(Box::new(Fault::Ending(self.owner(index as usize), None)))
    }

    fn insert(&mut self, id: AgentId, agent: (&mut dyn Any, RngState), in_pass: bool) -> u32 {
        self.push(id, unboxed(agent.0), agent.1, in_pass)
    }

    fn load(&mut self, id: AgentId, agent: Payload, rng_state: RngState) -> u32 {
        self.insert(id, (&mut agent.open::<A>(), rng_state), false)
    }

    fn take(&mut self, index: u32) -> (Box<dyn AnyAgent>, RngState) {
        self.remove(index);
        (
            Box::new(Object::<A, W>::new(A::get(&self.columns, index as usize))),
            self.rng_state.child(),
        )
    }

    fn discard(&mut self, index: u32) -> Result {
        self.remove(index);
        Ok(())
    }

    fn get(&self, _: u32) -> &dyn Any {
        &self.marker
    }

    fn show(&self, index: u32, look: &mut dyn FnMut(&dyn Any, &RngState) -> Result) -> Result {
        look(&A::get(&self.columns, index as usize), &self.rng_state)
    }

    fn change(&mut self, index: u32, change: &mut dyn FnMut(&mut dyn Any)) {
        self.with_row(index as usize, |object, _| change(&mut object.0));
    }

    fn reseed(&mut self, seed: &Rng) {
        self.rng_state.reseed(seed);
    }

    fn owner(&self, index: usize) -> AgentId {
        self.owners.get(index)
    }

    fn guest_code(&self, _: u32) -> Option<GuestCode> {
        None
    }

    fn lend(&mut self) -> Vec<Option<Lent<'_>>> {
        Vec::new()
    }

    fn begin_pass(&mut self) {
        self.vacancies.begin_pass(self.owners.len);
    }
}
