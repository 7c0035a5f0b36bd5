//! Births and deaths of held agents.

use super::{HeldType, OnFailure, Stage};
use crate::{
    Agent, World,
    any_agent::{AgentType, AnyAgent, Birth, Call},
    context::Occasion,
    objects::ScriptFailed,
    outbox::Unborn,
    population::{Fault, Placement},
    slots::{Life, Slot},
    state::StageState,
};
use rolecall_kernel::{
    Address, AgentId, Error, Event, Exit, LifeError, Result, Roles, Topic,
    custody::{Change, MAX_AGENTS, Office, Origin, Purpose, RngState, RoleRequests},
};
use std::{any::Any, mem::take};

#[cold]
pub(super) fn start_failed(cause: Error) -> Box<LifeError> {
    Box::new(LifeError::StartFailed(format!("{cause:#}")))
}

/// How a newcomer comes about. Without a random state, it is one of those that set a run up.
pub(super) struct Parentage<'a> {
    pub roles: &'a RoleRequests,
    pub rng_state: Option<RngState>,
    pub parent: Option<AgentId>,
}

impl Stage {
    /// Launches a held agent, and commits what its `start` asks for. `place` takes the place of the world's.
    ///
    /// Its random stream depends on its type, and on how many of that type were launched this way.
    pub fn launch<A: Agent<W>, W: World>(
        &mut self,
        roles: impl Roles<A::Mail>,
        agent: A,
        place: Option<Placement>,
    ) -> Result<Address<A::Mail>> {
        let parentage =
            Parentage { roles: &RoleRequests::of(roles), rng_state: None, parent: None };
        let born = self.give_birth(AgentType::of::<A, W>(), &mut Some(agent), parentage, place);
        self.commit_launch(born).map(|id| Address::new(id, None))
    }

    fn commit_launch(&mut self, born: Result<AgentId, Box<LifeError>>) -> Result<AgentId> {
        let id = born.map_err(|error| *error)?;
        if !self.is_quiet() {
            self.commit_pending();
        }
        Ok(self.health().map(|()| id)?)
    }

    #[inline]
    pub(super) fn number_of(&mut self, of: &AgentType) -> usize {
        self.types.iter().position(|held| held.id == of.id).unwrap_or_else(|| self.add_type(of))
    }

    #[cold]
    fn add_type(&mut self, of: &AgentType) -> usize {
        let name =
            if of.is_process { "process" } else { self.kernel().type_name(of.id, (of.name)()) };
        let namesakes = self.types.iter().filter(|held| held.name == name).count();
        let set_up = (self.seed.named("set-up").named(name).numbered(namesakes as u64), 0);
        let (population, mail, &AgentType { id, is_guest, is_process, .. }) =
            ((of.population)(), (of.mail)(), of);
        let is_table = population.table().is_some();
        self.types.push(HeldType {
            population,
            id,
            name,
            mail,
            is_guest,
            is_process,
            is_table,
            may_step: true,
            set_up,
        });
        self.types.len() - 1
    }

    /// Takes in an agent that has lived elsewhere.
    pub(super) fn house(&mut self, id: AgentId, agent: Box<dyn AnyAgent>, rng_state: RngState) {
        let (number, in_pass) = (self.number_of(agent.agent_type()), self.state.ledger.in_pass);
        agent.unbox(&mut |agent| {
            let index = self.types[number].population.insert(id, (agent, rng_state), in_pass);
            self.state.slots.of.insert(id, Slot::new(number, index));
        });
    }

    #[inline]
    pub(super) fn launch_unborn(
        &mut self,
        Unborn { agent, roles, rng_state }: Unborn,
        has_own_streams: bool,
        parent: Option<AgentId>,
    ) -> Result<AgentId, Box<LifeError>> {
        let (of, rng_state, mut born) =
            (agent.agent_type(), has_own_streams.then_some(rng_state), None);
        let give_birth = &mut |agent: &mut dyn Any| {
            born = Some(self.give_birth(
                of,
                agent,
                Parentage { roles: &roles, rng_state, parent },
                None,
            ))
        };
        // One that was refused a role is dropped in here.
        _ = rolecall_kernel::shield(|| {
            agent.unbox(give_birth);
            Ok(())
        });
        born.expect("it was unboxed")
    }

    /// `agent` is an `Option` of its type.
    pub(super) fn give_birth(
        &mut self,
        of: &AgentType,
        agent: &mut dyn Any,
        Parentage { roles, rng_state, parent }: Parentage,
        place: Option<Placement>,
    ) -> Result<AgentId, Box<LifeError>> {
        let (id, number) = (self.next_id()?, self.number_of(of));
        let rng_state = rng_state.unwrap_or_else(|| {
            let (stream, launched) = &mut self.types[number].set_up;
            *launched += 1;
            RngState::new(stream.numbered(*launched))
        });
        let is_table = self.types[number].is_table;
        let seated = if is_table && self.seat_in_row(id, roles) {
            Ok(())
        } else {
            self.give_roles(id, roles)
        };
        let admitted = seated.and_then(|()| {
            let (birth, starts) = (Birth { id, parent, roles: &roles.0 }, self.unstarted.is_none());
            let (population, on) =
                (&mut self.types[number].population, (self.world.get(), &mut self.state));
            let admitted = population.admit((agent, rng_state), birth, place, starts, on);
            admitted.map_err(|error| self.birth_failed(error))
        });
        let index = admitted.map_err(|error| self.undo_birth(id, error))?;
        self.state.slots.of.insert(id, Slot::new(number, index));
        if let Some(unstarted) = self.unstarted.as_mut().filter(|_| !is_table) {
            unstarted.push((id, roles.0.first().map(|requested| requested.role.id())));
        }
        self.note_if_unstepped(id);
        self.kernel().announce(Topic::LifeCycle, || (self.now(), Event::life(id, None)));
        if !self.governs_all && self.state.ledger.seats(id).next().is_none() {
            self.ungoverned.push(id);
        }
        self.announce_changes();
        Ok(id)
    }

    #[cold]
    pub(super) fn birth_failed(&mut self, cause: Error) -> Box<LifeError> {
        if cause.is::<ScriptFailed>() && self.on_failure == OnFailure::Stop {
            self.halt(None, &anyhow::anyhow!("a newcomer failed to start: {cause}"));
        }
        start_failed(cause)
    }

    /// Undoes a birth that has failed.
    #[cold]
    pub(super) fn undo_birth(&mut self, id: AgentId, error: Box<LifeError>) -> Box<LifeError> {
        self.state.vacant.extend(id.successor());
        self.forget(id, None);
        error
    }

    #[inline(always)]
    fn next_id(&mut self) -> Result<AgentId, Box<LifeError>> {
        match self.state.vacant.pop() {
            Some(id) => Ok(id),
            None if self.indexes < MAX_AGENTS => {
                let id = self.first_id.plus(self.indexes);
                self.indexes += self.part.as_ref().map_or(1, |part| part.nodes);
                Ok(id)
            }
            None => Err(Box::new(LifeError::TooMany(MAX_AGENTS, "agents in one scheduler"))),
        }
    }

    #[inline(always)]
    fn give_roles(&mut self, id: AgentId, requests: &RoleRequests) -> Result<(), Box<LifeError>> {
        for requested in &requests.0 {
            self.state.kernel.core.learn_kind(requested);
            match self.state.ledger.roster(requested.role.id()) {
                Some(roster)
                    if requests.0.len() == 1
                        && self.state.ledger.seat_newborn(id, roster, requested) => {}
                _ => {
                    self.organise(id, &Change::Join(requested.clone())).map_err(LifeError::Role)?
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn leave_world(&mut self, agent: AgentId) {
        if let Err(error) = self.world.get().remove(agent) {
            self.world_failed(Origin::new(agent, None), error);
        }
    }

    #[inline]
    pub(super) fn end_doomed(&mut self) {
        if self.state.slots.doomed.len() == 1
            && let Some((agent, mut exit)) = self.state.slots.doomed.pop()
        {
            self.end(agent, &mut exit);
            return match self.state.out.is_empty() {
                true => self.remove(agent, &exit),
                false => self.ending.push((agent, exit)),
            };
        }
        let mut ending = take(&mut self.ending);
        std::mem::swap(&mut ending, &mut self.state.slots.doomed);
        ending.iter_mut().for_each(|(agent, exit)| self.end(*agent, exit));
        self.ending = ending;
    }

    #[inline(always)]
    fn end(&mut self, agent: AgentId, exit: &mut Exit) {
        let Some(slot) = self.state.slots.of.get_mut(agent) else { return };
        slot.set_life(Life::Ending);
        let slot = *slot;
        if let Err(error) =
            self.try_call(slot, Origin::new(agent, None), Occasion::end(exit), Call::End)
        {
            if !matches!(exit, Exit::Failed(_)) {
                *exit = Exit::Failed(format!("{error:#}"));
            }
            self.fail(Origin::new(agent, None), error);
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, agent: AgentId, exit: &Exit) {
        self.leave_world(agent);
        self.forget(agent, Some(exit));
    }

    #[inline(never)]
    pub(super) fn remove_ended(&mut self) {
        // An answer that is written counts, though its writer ends before it is sent.
        for draft in &self.state.out.drafts {
            if let (Purpose::Answer(ticket), Some(links)) =
                (&draft.purpose, self.state.links.get_mut(&draft.origin.by))
            {
                links.owed.remove(ticket);
            }
        }
        let mut ending = take(&mut self.ending);
        for (agent, exit) in ending.drain(..) {
            if !self.state.out.drafts.is_empty() {
                let rosters =
                    self.state.ledger.seats(agent).map(|seat| seat.roster as usize).collect();
                self.state.ledger.departed.insert(agent, rosters);
            }
            self.remove(agent, &exit);
        }
        self.ending = ending;
    }

    /// Removes the last traces of an agent. `exit` is `None` if it never started.
    #[inline(always)]
    pub(super) fn forget(&mut self, agent: AgentId, exit: Option<&Exit>) {
        self.state.ledger.unseat_all(agent);
        if let Some(slot) = self.vacate_slot(agent)
            && let Err(error) = self.types[slot.population()].population.discard(slot.index())
        {
            self.fail(Origin::new(agent, None), error);
        }
        let failed = &mut self.state.slots.failed;
        let failed = if failed.is_empty() { None } else { failed.remove(&agent).map(Exit::Failed) };
        let exit = failed.as_ref().or(exit);
        self.announce_changes();
        if let Some(exit) = exit {
            self.kernel()
                .announce(Topic::LifeCycle, || (self.now(), Event::life(agent, Some(exit))));
        }
        if !self.state.links.is_empty() {
            self.cut_links(agent, exit.unwrap_or(&Exit::Unknown));
        }
    }

    /// Frees an agent's slot, and its index if the stage gave that out and has not had it back.
    #[inline(always)]
    pub(super) fn vacate_slot(&mut self, agent: AgentId) -> Option<Slot> {
        if !self.state.wakes.is_empty() {
            self.state.wakes.remove(agent);
            self.state.role_wakes.remove(&agent);
        }
        let slot = self.state.slots.of.remove(agent)?;
        if let Some(successor) = agent.successor()
            && (self.state.links.is_empty()
                || !self.state.links.get(&agent).is_some_and(|links| links.adopted))
        {
            self.state.vacant.push(successor);
        }
        Some(slot)
    }

    /// Removes the one agent that a reaction has killed, if that is all there is to do.
    #[inline(always)]
    pub(super) fn retire_killed(&mut self) {
        let StageState { slots, out, .. } = &self.state;
        if let [(agent, Exit::Killed)] = slots.doomed[..]
            && out.is_empty()
            && self.state.is_unwatched()
            && let Some(&slot) = slots.of.get(agent)
        {
            self.state.slots.doomed.clear();
            let on = (self.world.get(), &mut self.state);
            if let Some(fault) = self.types[slot.population()].population.retire(slot.index(), on) {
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
                let error = self.undo_birth(child, error);
                self.refuse(origin, Box::new((*error).into()));
            }
            Fault::Ending(agent, error) => {
                self.state
                    .slots
                    .of
                    .get_mut(agent)
                    .into_iter()
                    .for_each(|it| it.set_life(Life::Ending));
                let failed = error.as_ref().map(|error| Exit::Failed(format!("{error:#}")));
                self.ending.push((agent, failed.unwrap_or(exit)));
                error.into_iter().for_each(|error| self.fail(Origin::new(agent, None), error));
            }
        }
    }

    #[inline(never)]
    fn cut_links(&mut self, agent: AgentId, exit: &Exit) {
        let Some(mut links) = self.state.links.remove(&agent) else { return };
        self.timers.extract(agent);
        if links.adopted
            && let Some((_, mailbox)) = self.state.kernel.core.mailboxes.remove(&agent)
        {
            mailbox.close();
        }
        for role in take(&mut links.roles).into_iter().chain(take(&mut links.watched_roles)) {
            // Giving a role up is never refused.
            _ = self.organise(agent, &Change::Vacate(role.into()));
        }
        self.close_links(agent, links, exit);
    }
}
