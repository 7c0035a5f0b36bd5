//! How influences are queued, and how a level reacts to them.

use crate::{LevelError, Levels, levels::Residence};
use parking_lot::Mutex;
use rolecall_engine::{Newcomer, Reaction, Sender, World};
use rolecall_kernel::{AgentId, Result, Rng, Role, Time};
use serde::{Deserialize, Serialize};

/// The state of a level.
pub trait LevelState: Send + Sync + Sized + 'static {
    /// What can be emitted into a level.
    type Influence: Send + Sync + 'static;
    /// The mail type of the levels' agents.
    type Mail: Send + Sync + 'static;
    /// Each level's environment, which perceives and emits like an agent without a state.
    #[allow(clippy::type_complexity)]
    const ENVIRONMENT: Option<fn(&Self, &mut Surroundings<Self>) -> Result> = None;
    /// Whether it stays as it is until something is emitted into it. Its quiet periods are then skipped.
    const IS_PASSIVE: bool = false;

    /// Reacts to all that was emitted into the level before this instant, and since its last reaction.
    fn react(
        &mut self,
        influences: Vec<Emitted<Self::Influence>>,
        surroundings: &mut Surroundings<Self>,
    ) -> Result;
}

/// An influence in a level's queue.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Emitted<I> {
    /// The agent, or [`AgentId::WORLD`] for an environment or a reaction.
    pub by: AgentId,
    /// When.
    pub at: Time,
    /// What.
    pub influence: I,
}

type Launch<S> = Box<dyn FnOnce(&mut Reaction<Levels<S>>) + Send>;

#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "S::Influence: Serialize, S::Mail: Serialize"))]
#[serde(bound(deserialize = "S::Influence: Deserialize<'de>, S::Mail: Deserialize<'de>"))]
pub(crate) enum Pending<S: LevelState> {
    Influence(S::Influence),
    Letter(Sender, Role<S::Mail>, S::Mail),
    Enter(AgentId),
    Leave(AgentId),
    /// With an aggregate's parts and their level. The lock only lets the world be shared.
    Birth(
        #[serde(skip_serializing, deserialize_with = "no_birth")] Mutex<Option<Launch<S>>>,
        (Vec<AgentId>, usize),
    ),
}

fn no_birth<'de, D: serde::Deserializer<'de>, T>(_: D) -> Result<T, D::Error> {
    Err(serde::de::Error::custom("a launch waits for its level's reaction, and is code"))
}

/// An influence on [`Levels`], which is made through [`InLevels`](crate::InLevels).
#[doc(hidden)]
pub struct Queued<S: LevelState>(pub(crate) Request<S>);

/// Data would get round the graphs, so none is taken.
impl<'de, S: LevelState> Deserialize<'de> for Queued<S> {
    fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom("levels take no influences from guests"))
    }
}

pub(crate) enum Request<S: LevelState> {
    Queue(usize, Pending<S>),
    Retire,
}

/// What a reaction or an environment can reach beyond its own state.
pub struct Surroundings<'a, S: LevelState> {
    levels: &'a Levels<S>,
    level: usize,
    now: Time,
    rng: &'a mut Rng,
    emitted: Vec<(usize, S::Influence)>,
}

impl<'a, S: LevelState> Surroundings<'a, S> {
    /// The level that reacts or decides.
    pub fn level(&self) -> Role<S::Mail> {
        self.levels.levels[self.level].role
    }

    /// The time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The world's random stream.
    pub fn rng(&mut self) -> &mut Rng {
        self.rng
    }

    /// A level as it last reacted. This is for environments: a reaction perceives nothing, since
    /// other levels react at the same time.
    pub fn perceive(&self, level: Role<S::Mail>) -> Result<&'a S, LevelError> {
        let own = &self.levels.levels[self.level];
        own.state
            .as_ref()
            .ok_or_else(|| LevelError::Reacting(own.name.clone()))
            .and(self.levels.perceive(self.level, level))
    }

    /// Emits an influence, which waits for a reaction at a later instant.
    pub fn emit(
        &mut self,
        level: Role<S::Mail>,
        influence: S::Influence,
    ) -> Result<(), LevelError> {
        self.emitted.push((self.levels.target(self.level, level)?, influence));
        Ok(())
    }
}

impl<S: LevelState> Levels<S> {
    fn queue(&mut self, level: usize, by: AgentId, at: Time, influence: Pending<S>) {
        self.levels[level].queue.push_back(Emitted { by, at, influence });
    }

    fn within(
        &mut self,
        level: usize,
        rx: &mut Reaction<Self>,
        act: impl FnOnce(&mut Surroundings<S>) -> Result,
    ) -> Result {
        let now = rx.now();
        let mut surroundings =
            Surroundings { levels: self, level, now, rng: rx.rng(), emitted: Vec::new() };
        let result = act(&mut surroundings);
        for (target, influence) in surroundings.emitted {
            self.queue(target, AgentId::WORLD, now, Pending::Influence(influence));
        }
        result
    }

    pub(crate) fn decide_at(&mut self, level: usize, rx: &mut Reaction<Self>) -> Result {
        self.within(level, rx, |it| match (S::ENVIRONMENT, &it.levels.levels[level].state) {
            (Some(decide), Some(state)) => decide(state, it),
            _ => Ok(()),
        })
    }

    pub(crate) fn react_at(&mut self, level: usize, rx: &mut Reaction<Self>) -> Result {
        let (now, mut influences) = (rx.now(), Vec::new());
        self.latest = now;
        while let Some(Emitted { by, at, influence }) =
            self.levels[level].queue.pop_front_if(|it| it.at < now)
        {
            match influence {
                Pending::Influence(influence) => influences.push(Emitted { by, at, influence }),
                Pending::Letter(sender, to, mail) => rx.send_as(sender, to, mail),
                Pending::Enter(agent) => self.shift(agent, level, true, rx),
                Pending::Leave(agent) => self.shift(agent, level, false, rx),
                Pending::Birth(launch, parts) => {
                    if let Some(launch) = launch.into_inner() {
                        self.unborn.push_back(parts);
                        launch(rx);
                    }
                }
            }
        }
        let Some(mut state) = self.levels[level].state.take() else { return Ok(()) };
        let result = self.within(level, rx, |surroundings| state.react(influences, surroundings));
        self.levels[level].state = Some(state);
        result
    }

    /// An agent that has left its last level ends, unless it is part of an aggregate or about to enter another.
    fn shift(&mut self, agent: AgentId, level: usize, enters: bool, rx: &mut Reaction<Self>) {
        let Some(residence) = self.residents.get_mut(agent).filter(|_| rx.is_alive(agent)) else {
            return;
        };
        residence.entries -= u32::from(enters);
        if (residence.levels >> level & 1 == 1) == enters {
            return;
        }
        residence.levels ^= 1 << level;
        match (enters, self.levels[level].role) {
            (true, role) => rx.join(agent, role),
            _ if residence.levels == 0 && !residence.is_part && residence.entries == 0 => {
                _ = rx.kill(agent)
            }
            (false, role) => rx.leave(agent, role),
        }
    }

    fn expect(&mut self, agent: AgentId, level: usize, now: Time) {
        self.residents.get_mut(agent).into_iter().for_each(|it| it.entries += 1);
        self.queue(level, agent, now, Pending::Enter(agent));
    }

    /// Sets agents aside for an aggregate, unless one of them is not free to be.
    fn take_parts(&mut self, parts: &[AgentId], level: usize, now: Time) -> bool {
        let is_free = |part: &AgentId| {
            self.residents.get(*part).is_some_and(|it| it.levels >> level & 1 == 1 && !it.is_part)
        };
        if !parts.iter().all(is_free) {
            return false;
        }
        for &part in parts {
            self.residents.get_mut(part).into_iter().for_each(|it| it.is_part = true);
            self.queue(level, part, now, Pending::Leave(part));
        }
        true
    }

    fn free_parts(&mut self, (parts, level): (Vec<AgentId>, usize), now: Time) {
        for part in parts {
            self.residents.get_mut(part).into_iter().for_each(|it| it.is_part = false);
            self.expect(part, level, now);
        }
    }
}

impl<S: LevelState> World for Levels<S> {
    type Influence = Queued<S>;
    /// Whether it was queued. Only an aggregation can be refused.
    type Outcome = bool;
    /// The parts of an aggregate are at no level.
    const GOVERNS_ALL: bool = true;

    fn react(&mut self, by: AgentId, Queued(request): Queued<S>, rx: &mut Reaction<Self>) -> bool {
        self.latest = rx.now();
        match request {
            Request::Queue(_, Pending::Birth(_, (parts, from)))
                if !self.take_parts(&parts, from, rx.now()) =>
            {
                return false;
            }
            Request::Queue(level, Pending::Enter(agent)) => self.expect(agent, level, rx.now()),
            Request::Queue(level, pending) => self.queue(level, by, rx.now(), pending),
            Request::Retire => {
                let Some(residence) = self.residents.get_mut(by) else { return false };
                let (levels, parts) = (residence.levels, std::mem::take(&mut residence.parts));
                for level in (0..self.levels.len()).filter(|level| levels >> level & 1 == 1) {
                    self.queue(level, by, rx.now(), Pending::Leave(by));
                }
                self.free_parts(parts, rx.now());
            }
        }
        true
    }

    fn place(&mut self, newcomer: &mut Newcomer) -> Result {
        let levels = self
            .levels
            .iter()
            .enumerate()
            .map(|(number, it)| u64::from(newcomer.plays(it.role)) << number)
            .sum();
        let parts = self.unborn.pop_front_if(|_| newcomer.parent().is_none()).unwrap_or_default();
        self.residents.insert(newcomer.id(), Residence { levels, parts, ..Residence::default() });
        Ok(())
    }

    /// The parts of an aggregate that is killed go back to their level.
    fn remove(&mut self, agent: AgentId) {
        if let Some(residence) = self.residents.remove(agent) {
            self.free_parts(residence.parts, self.latest);
        }
    }
}
