//! Births and deaths of held agents.

use super::{Kind, LENT, Life, Slot, Stage};
use crate::{
    Address, Agent, AgentId, Error, Event, Exit, LifeError, MAX_AGENTS, Newcomer, Result, Roles,
    Topic, World,
    agent::{Body, Call},
    context::Occasion,
    error::shield,
    mail::Office,
    organisation::Change,
    outbox::{Origin, Seed},
    rng::Dice,
    role::Cast,
};
use std::mem::take;

#[cold]
fn start_failed(cause: Error) -> Box<LifeError> {
    Box::new(LifeError::StartFailed(format!("{cause:#}")))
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
        let id = self.set_up(Box::new(agent), Cast::of(roles), place).map_err(|error| *error)?;
        self.commit()?;
        Ok(Address::new(id, None))
    }

    pub(super) fn set_up(
        &mut self,
        body: Box<dyn Body<W>>,
        cast: Cast,
        place: impl FnOnce(&mut W, &mut Newcomer) -> Result,
    ) -> Result<AgentId, Box<LifeError>> {
        let kind = self.kind_of(&*body);
        let (stream, launched) = &mut self.kinds[kind].set_up;
        *launched += 1;
        let dice = Dice::new(stream.numbered(*launched));
        self.give_birth(Seed { body, cast, dice }, None, place)
    }

    #[inline]
    fn kind_of(&mut self, body: &dyn Body<W>) -> usize {
        let id = body.kind();
        self.kinds.iter().position(|kind| kind.id == id).unwrap_or_else(|| self.add_kind(body))
    }

    #[cold]
    fn add_kind(&mut self, body: &dyn Body<W>) -> usize {
        let name = self.kernel().type_name(body.kind(), body.type_name());
        let namesakes = self.kinds.iter().filter(|kind| kind.name == name).count();
        let set_up = (self.seed.named("set-up").named(name).numbered(namesakes as u64), 0);
        self.kinds.push(Kind {
            pool: body.new_pool(),
            id: body.kind(),
            name,
            mail: body.mail(),
            set_up,
        });
        self.kinds.len() - 1
    }

    #[inline]
    pub(super) fn house(&mut self, agent: AgentId, body: Box<dyn Body<W>>, dice: Dice) -> Slot {
        let kind = self.kind_of(&*body);
        let slot = Slot {
            index: self.kinds[kind].pool.insert(body, dice),
            pool: kind as u16,
            life: Life::Alive,
        };
        self.floor.slots.of.insert(agent, slot);
        slot
    }

    #[inline]
    pub(super) fn give_birth(
        &mut self,
        seed: Seed<W>,
        parent: Option<AgentId>,
        place: impl FnOnce(&mut W, &mut Newcomer) -> Result,
    ) -> Result<AgentId, Box<LifeError>> {
        let Seed { body, cast, mut dice } = seed;
        let id = match self.vacant.pop() {
            Some(id) => id,
            None if self.indexes < MAX_AGENTS => {
                self.indexes += 1;
                self.issuer.agent(self.indexes as u64 - 1)
            }
            None => {
                return Err(Box::new(LifeError::TooMany(MAX_AGENTS, "agents in one scheduler")));
            }
        };
        let rng = dice.next_turn();
        let slot = self.house(id, body, dice);
        let started = self.introduce(slot, &mut Newcomer { id, parent, cast: &cast, rng }, place);
        match started {
            Ok(()) => self
                .kernel()
                .announce(Topic::LifeCycle, || (self.now(), Event::Launched { agent: id })),
            Err(_) => self.forget(id, None),
        }
        if !self.governs_all && self.floor.ledger.seats(id).next().is_none() {
            self.strays.push(id);
        }
        self.tell_news();
        started.map(|()| id)
    }

    /// Gives a newcomer its roles and its place, and starts it.
    #[inline]
    fn introduce(
        &mut self,
        slot: Slot,
        newcomer: &mut Newcomer,
        place: impl FnOnce(&mut W, &mut Newcomer) -> Result,
    ) -> Result<(), Box<LifeError>> {
        let (id, cast) = (newcomer.id, newcomer.cast);
        for casting in &cast.0 {
            self.floor.kernel.core.learn_kind(casting.mail);
            let joined = match self.floor.ledger.roster(casting.role.id) {
                Some(roster) => self.floor.ledger.join(id, roster, casting),
                None => self.organise(id, &Change::Join(casting.clone())),
            };
            joined.map_err(LifeError::Role)?;
        }
        let land = self.floor.land.as_mut().expect(LENT);
        shield(|| place(&mut land.world, newcomer)).map_err(start_failed)?;
        let origin = Origin::new(id, cast.0.first().map(|casting| casting.role.id));
        self.try_call(slot, origin, Occasion::Birth(newcomer.parent), Call::Start).map_err(
            |error| {
                self.leave_world(id);
                start_failed(error)
            },
        )
    }

    #[inline]
    fn leave_world(&mut self, agent: AgentId) {
        if let Err(error) = self.floor.land.as_mut().expect(LENT).remove(agent) {
            self.world_failed(Origin::new(agent, None), error);
        }
    }

    pub(super) fn end_doomed(&mut self) {
        std::mem::swap(&mut self.ending, &mut self.floor.slots.doomed);
        for number in 0..self.ending.len() {
            let agent = self.ending[number].0;
            let Some(slot) = self.floor.slots.of.get_mut(agent) else { continue };
            slot.life = Life::Ending;
            let (slot, origin) = (*slot, Origin::new(agent, None));
            if let Err(error) = self.try_call(slot, origin, Occasion::Other, Call::End) {
                if !matches!(self.ending[number].1, Exit::Failed(_)) {
                    self.ending[number].1 = Exit::Failed(format!("{error:#}"));
                }
                self.fail(origin, error);
            }
        }
    }

    pub(super) fn remove_ended(&mut self) {
        let mut ending = take(&mut self.ending);
        for (agent, exit) in ending.drain(..) {
            if !self.floor.out.drafts.is_empty() {
                let rosters =
                    self.floor.ledger.seats(agent).map(|seat| seat.roster as usize).collect();
                self.floor.ledger.departed.insert(agent, rosters);
            }
            self.leave_world(agent);
            self.forget(agent, Some(&exit));
        }
        self.ending = ending;
    }

    /// Removes the last traces of an agent. `exit` is `None` if it never started.
    #[inline]
    pub(super) fn forget(&mut self, agent: AgentId, exit: Option<&Exit>) {
        self.floor.ledger.unseat_all(agent);
        if let Some(slot) = self.vacate_slot(agent)
            && let Err(error) = self.kinds[usize::from(slot.pool)].pool.discard(slot.index)
        {
            self.fail(Origin::new(agent, None), error);
        }
        self.tell_news();
        if let Some(exit) = exit {
            self.kernel().announce(Topic::LifeCycle, || (self.now(), Event::Ended { agent, exit }));
        }
        if !self.ties.is_empty() {
            self.cut_ties(agent, exit.unwrap_or(&Exit::Unknown));
        }
    }

    /// Frees an agent's slot, and its index if the stage gave that out and has not had it back.
    #[inline]
    pub(super) fn vacate_slot(&mut self, agent: AgentId) -> Option<Slot> {
        if !self.wishes.is_empty() {
            self.wishes.remove(agent);
        }
        let slot = self.floor.slots.of.remove(agent)?;
        if !self.ties.get(&agent).is_some_and(|ties| ties.adopted) {
            self.vacant.extend(agent.successor());
        }
        Some(slot)
    }

    fn cut_ties(&mut self, agent: AgentId, exit: &Exit) {
        let Some(mut ties) = self.ties.remove(&agent) else { return };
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
