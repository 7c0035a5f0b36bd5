//! Births and deaths of held agents.

use super::{Floor, Kind, LENT, Life, Pool, Slot, Stage};
use crate::{
    Address, Agent, AgentId, Error, Event, Exit, LifeError, Newcomer, OnFailure, Result, Roles,
    Topic, World,
    context::Occasion,
    error::shield,
    id::MAX_AGENTS,
    mail::{MailKind, Office},
    organisation::{Casting, Change},
    outbox::Origin,
    rng::Dice,
    role::Cast,
};
use std::{
    any::{Any, TypeId},
    mem::take,
};

#[cold]
pub(super) fn start_failed(cause: Error) -> Box<LifeError> {
    Box::new(LifeError::StartFailed(format!("{cause:#}")))
}

/// The error of a `start` in the model's own script. It is a slip, so no parent may overlook it.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct ScriptFailed(Error);

impl<W: World> Floor<W> {
    /// Places a newcomer that has its roles, and starts it if it is given.
    #[inline(always)]
    pub(super) fn introduce<A: Agent<W>>(
        &mut self,
        id: AgentId,
        agent: Option<&mut A>,
        dice: &mut Dice,
        cast: &[Casting],
        parent: Option<AgentId>,
        place: impl FnOnce(&mut W, &mut Newcomer) -> Result,
    ) -> Result {
        let newcomer = &mut Newcomer { id, parent, cast, rng: dice.next_turn() };
        let world = &mut self.land.as_mut().expect(LENT).world;
        shield(
            #[inline(always)]
            || place(world, newcomer),
        )?;
        let Some(agent) = agent else { return Ok(()) };
        let origin = Origin::new(id, cast.first().map(|casting| casting.role.id));
        let started = self.invoke(dice, origin, Occasion::Birth(parent), |cx| agent.start(cx));
        started.map_err(|error| {
            _ = self.land.as_mut().expect(LENT).remove(id);
            match agent.guest_code() {
                Some(code) if !code.is_injected => ScriptFailed(error).into(),
                _ => error,
            }
        })
    }
}

impl<W: World> Stage<W> {
    /// Launches a held agent, and commits what its `start` asks for.
    ///
    /// Its random stream depends on its type, and on how many of that type were launched this way.
    pub fn launch<A: Agent<W>>(
        &mut self,
        roles: impl Roles<A::Mail>,
        agent: A,
    ) -> Result<Address<A::Mail>> {
        self.launch_at(roles, agent, W::place)
    }

    /// Like [`launch`](Self::launch), with `place` instead of [`World::place`].
    pub fn launch_at<A: Agent<W>>(
        &mut self,
        roles: impl Roles<A::Mail>,
        agent: A,
        place: impl FnOnce(&mut W, &mut Newcomer) -> Result,
    ) -> Result<Address<A::Mail>> {
        let id =
            self.give_birth(agent, &Cast::of(roles), None, None, place).map_err(|error| *error)?;
        if !self.is_quiet() {
            self.quieten();
        }
        self.health()?;
        Ok(Address::new(id, None))
    }

    #[inline]
    pub(crate) fn kind_of<A: Agent<W>>(&mut self) -> usize {
        let known = self.kinds.iter().position(|kind| kind.id == TypeId::of::<A>());
        known.unwrap_or_else(|| self.add_kind::<A>())
    }

    #[cold]
    fn add_kind<A: Agent<W>>(&mut self) -> usize {
        let (id, mail) = (TypeId::of::<A>(), MailKind::of::<A::Mail, A::Mail>());
        let name = self.kernel().type_name(id, std::any::type_name::<A>());
        let namesakes = self.kinds.iter().filter(|kind| kind.name == name).count();
        let set_up = (self.seed.named("set-up").named(name).numbered(namesakes as u64), 0);
        let pool = Box::new(Pool::<A>::default());
        let (is_guest, may_step) = (A::IS_GUEST, true);
        self.kinds.push(Kind { pool, id, name, mail, is_guest, may_step, set_up });
        self.kinds.len() - 1
    }

    #[inline(always)]
    pub(crate) fn house<A: Agent<W>>(&mut self, kind: usize, id: AgentId, agent: A, dice: Dice) {
        let pool: &mut dyn Any = &mut *self.kinds[kind].pool;
        let index = pool.downcast_mut::<Pool<A>>().expect("found by type").insert(
            id,
            agent,
            dice,
            self.floor.ledger.in_pass,
        );
        self.floor.slots.of.insert(id, Slot::new(kind, index));
    }

    /// Without dice, the agent is one of those that set a run up.
    #[inline(always)]
    pub(crate) fn give_birth<A: Agent<W>>(
        &mut self,
        mut agent: A,
        cast: &Cast,
        dice: Option<Dice>,
        parent: Option<AgentId>,
        place: impl FnOnce(&mut W, &mut Newcomer) -> Result,
    ) -> Result<AgentId, Box<LifeError>> {
        let (id, kind) = (self.next_id()?, self.kind_of::<A>());
        let mut dice = dice.unwrap_or_else(|| {
            let (stream, launched) = &mut self.kinds[kind].set_up;
            *launched += 1;
            Dice::new(stream.numbered(*launched))
        });
        let started = self.give_roles(id, cast).and_then(|()| {
            let agent = self.unstarted.is_none().then_some(&mut agent);
            let started = self.floor.introduce(id, agent, &mut dice, &cast.0, parent, place);
            started.map_err(|error| self.birth_failed(error))
        });
        if let Err(error) = started {
            _ = crate::error::discard(agent);
            return Err(self.miscarry(id, error));
        }
        self.house(kind, id, agent, dice);
        if let Some(unstarted) = &mut self.unstarted {
            unstarted.push((id, cast.0.first().map(|casting| casting.role.id)));
        }
        self.note_if_unstepped(id);
        self.kernel().announce(Topic::LifeCycle, || (self.now(), Event::Launched { agent: id }));
        if !self.governs_all && self.floor.ledger.seats(id).next().is_none() {
            self.strays.push(id);
        }
        self.tell_news();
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
    pub(super) fn miscarry(&mut self, id: AgentId, error: Box<LifeError>) -> Box<LifeError> {
        self.floor.vacant.extend(id.successor());
        self.forget(id, None);
        error
    }

    #[inline(always)]
    fn next_id(&mut self) -> Result<AgentId, Box<LifeError>> {
        match self.floor.vacant.pop() {
            Some(id) => Ok(id),
            None if self.indexes < MAX_AGENTS => {
                let id = self.issuer.agent(self.indexes as u64);
                self.indexes += self.part.as_ref().map_or(1, |part| part.nodes);
                Ok(id)
            }
            None => Err(Box::new(LifeError::TooMany(MAX_AGENTS, "agents in one scheduler"))),
        }
    }

    #[inline(always)]
    fn give_roles(&mut self, id: AgentId, cast: &Cast) -> Result<(), Box<LifeError>> {
        for casting in &cast.0 {
            self.floor.kernel.core.learn_kind(casting);
            match self.floor.ledger.roster(casting.role.id) {
                Some(roster)
                    if cast.0.len() == 1 && self.floor.ledger.seat_newborn(id, roster, casting) => {
                }
                _ => self.organise(id, &Change::Join(casting.clone())).map_err(LifeError::Role)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn leave_world(&mut self, agent: AgentId) {
        if let Err(error) = self.floor.land.as_mut().expect(LENT).remove(agent) {
            self.world_failed(Origin::new(agent, None), error);
        }
    }

    #[inline]
    pub(super) fn end_doomed(&mut self) {
        if self.floor.slots.doomed.len() == 1
            && let Some((agent, mut exit)) = self.floor.slots.doomed.pop()
        {
            self.end(agent, &mut exit);
            return match self.floor.out.is_empty() {
                true => self.remove(agent, &exit),
                false => self.ending.push((agent, exit)),
            };
        }
        let mut ending = take(&mut self.ending);
        std::mem::swap(&mut ending, &mut self.floor.slots.doomed);
        ending.iter_mut().for_each(|(agent, exit)| self.end(*agent, exit));
        self.ending = ending;
    }

    #[inline(always)]
    fn end(&mut self, agent: AgentId, exit: &mut Exit) {
        let Some(slot) = self.floor.slots.of.get_mut(agent) else { return };
        slot.set_life(Life::Ending);
        let (pool, index) = (&mut self.kinds[slot.pool()].pool, slot.index());
        if let Err(error) = pool.end(index, agent, &mut self.floor) {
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
        let mut ending = take(&mut self.ending);
        for (agent, exit) in ending.drain(..) {
            if !self.floor.out.drafts.is_empty() {
                let rosters =
                    self.floor.ledger.seats(agent).map(|seat| seat.roster as usize).collect();
                self.floor.ledger.departed.insert(agent, rosters);
            }
            self.remove(agent, &exit);
        }
        self.ending = ending;
    }

    /// Removes the last traces of an agent. `exit` is `None` if it never started.
    #[inline(always)]
    pub(super) fn forget(&mut self, agent: AgentId, exit: Option<&Exit>) {
        self.floor.ledger.unseat_all(agent);
        if let Some(slot) = self.vacate_slot(agent)
            && let Err(error) = self.kinds[slot.pool()].pool.discard(slot.index())
        {
            self.fail(Origin::new(agent, None), error);
        }
        let failed = &mut self.floor.slots.failed;
        let failed = if failed.is_empty() { None } else { failed.remove(&agent).map(Exit::Failed) };
        let exit = failed.as_ref().or(exit);
        self.tell_news();
        if let Some(exit) = exit {
            self.kernel().announce(Topic::LifeCycle, || (self.now(), Event::Ended { agent, exit }));
        }
        if !self.floor.ties.is_empty() {
            self.cut_ties(agent, exit.unwrap_or(&Exit::Unknown));
        }
    }

    /// Frees an agent's slot, and its index if the stage gave that out and has not had it back.
    #[inline(always)]
    pub(super) fn vacate_slot(&mut self, agent: AgentId) -> Option<Slot> {
        if !self.floor.wishes.is_empty() {
            self.floor.wishes.remove(agent);
            self.floor.role_wishes.remove(&agent);
        }
        let slot = self.floor.slots.of.remove(agent)?;
        if let Some(successor) = agent.successor()
            && (self.floor.ties.is_empty()
                || !self.floor.ties.get(&agent).is_some_and(|ties| ties.adopted))
        {
            self.floor.vacant.push(successor);
        }
        Some(slot)
    }

    #[inline(never)]
    fn cut_ties(&mut self, agent: AgentId, exit: &Exit) {
        let Some(mut ties) = self.floor.ties.remove(&agent) else { return };
        self.timers.extract(agent);
        if ties.adopted
            && let Some((_, mailbox)) = self.floor.kernel.core.mailboxes.remove(&agent)
        {
            mailbox.close();
        }
        for role in take(&mut ties.roles).into_iter().chain(take(&mut ties.watched_roles)) {
            // Giving a role up is never refused.
            _ = self.organise(agent, &Change::Vacate(role.into()));
        }
        self.farewell(agent, ties, exit);
    }
}
