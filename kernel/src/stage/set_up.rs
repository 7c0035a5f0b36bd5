//! Launching agents together, so that none starts before all have their roles and places; and
//! the end of a run.

use super::{Life, Stage, life::start_failed, wake::NO_ACTIVATOR};
use crate::{
    Agent, AgentId, Exit, Failure, Result, Rng, RoleId, Roles, World,
    agent::Call,
    context::Occasion,
    outbox::{Origin, Outbox},
    rng::Dice,
    role::Cast,
};
use anyhow::{anyhow, ensure};
use std::mem::take;

/// Agents that wait for their `start`, each with its first role.
pub(super) type Unstarted = Vec<(AgentId, Option<RoleId>)>;

impl<W: World> Stage<W> {
    /// From now on, newcomers' `start` and all mail wait for [`end_set_up`](Self::end_set_up).
    pub fn begin_set_up(&mut self) {
        self.unstarted.get_or_insert_default();
        self.post.is_held = true;
    }

    /// Starts those that wait, in a random order or that of their launch, and then delivers the mail.
    pub fn end_set_up(&mut self, shuffles: bool) -> Result<(), Failure> {
        let Some(mut unstarted) = self.unstarted.take() else { return Ok(()) };
        if shuffles {
            self.seed.named("starts").shuffle(&mut unstarted);
        }
        for (agent, role) in unstarted {
            if self.failure.is_none()
                && let Err(error) = self.start(agent, role)
            {
                self.halt(Some((agent, role)), &error);
            }
            // One whose `start` has not run, or has failed, must not have its `end` called.
            if self.failure.is_some() && self.floor.slots.alive(agent).is_some() {
                self.remove(agent, &Exit::Aborted);
            }
            self.settle(None);
        }
        self.post.is_held = false;
        let allowance = std::mem::replace(&mut self.post.allowance, 16 * self.floor.slots.of.len());
        let committed = self.commit();
        self.post.allowance = allowance;
        committed
    }

    fn start(&mut self, agent: AgentId, role: Option<RoleId>) -> Result {
        let Some(slot) = self.floor.slots.alive(agent) else { return Ok(()) };
        let origin = Origin::new(agent, role);
        let started = self.try_call(slot, origin, Occasion::Birth(None), Call::Start);
        started.map_err(|error| (*start_failed(error)).into())
    }

    /// Launches all of some agents, or none. Their random streams come from `stream`.
    pub fn launch_all<A: Agent<W>>(
        &mut self,
        roles: impl Roles<A::Mail>,
        agents: impl IntoIterator<Item = Result<A>>,
        stream: &Rng,
    ) -> Result<Vec<AgentId>> {
        self.health()?;
        let before = self.unstarted.is_none().then(|| self.begin_trial());
        let (cast, mut born) = (Cast::of(roles), Vec::new());
        let launched = agents.into_iter().zip(0..).try_for_each(|(agent, number)| {
            let dice = Some(Dice::new(stream.numbered(number)));
            born.push(self.give_birth(agent?, &cast, dice, None, W::place).map_err(|it| *it)?);
            Ok(())
        });
        match before {
            None => launched,
            Some(before) => self.end_trial(before, &born, launched),
        }
        .map(|()| born)
    }

    fn begin_trial(&mut self) -> BeforeLaunch {
        let encode = |data: crate::data::DataType| {
            let mut bytes = Vec::new();
            (data.encode)(self.world(), &mut bytes).ok().map(|()| bytes)
        };
        let world = self.kernel().data_type(std::any::TypeId::of::<W>()).and_then(encode);
        self.unstarted = Some(Vec::new());
        let (vacant, cues) = (self.floor.vacant.clone(), self.floor.cues.len());
        BeforeLaunch { world, indexes: self.indexes, vacant, cues }
    }

    /// Starts the newcomers and commits, or else puts everything back as it was.
    fn end_trial(&mut self, before: BeforeLaunch, born: &[AgentId], launched: Result) -> Result {
        let unstarted = self.unstarted.take().unwrap_or_default();
        let launched = launched.and_then(|()| {
            let native = self.unstepped.last().copied().filter(|it| self.guest_code(*it).is_none());
            ensure!(!native.is_some_and(|it| self.has_step(it)), anyhow!(NO_ACTIVATOR));
            unstarted.into_iter().try_for_each(|(agent, role)| self.start(agent, role))
        });
        if launched.is_err() {
            self.floor.out = Outbox::default();
            born.iter().rev().for_each(|agent| self.remove(*agent, &Exit::Killed));
            // Only the notices of their coming and going wait.
            self.post.clear();
            self.unstepped.clear();
            self.floor.cues.truncate(before.cues);
            (self.indexes, self.floor.vacant) = (before.indexes, before.vacant);
            let data = self.kernel().data_type(std::any::TypeId::of::<W>());
            let world = data.zip(before.world).and_then(|(data, bytes)| {
                (data.decode)(&mut &bytes[..]).ok().and_then(|world| world.open())
            });
            if let Some(world) = world {
                *self.world_mut() = world;
            }
        }
        self.commit()?;
        launched
    }

    /// Calls every agent's `end`, and keeps the agents to be looked at. It cannot step afterwards.
    pub fn finish(&mut self) -> Result<(), Failure> {
        for agent in Vec::from_iter(self.agents()) {
            let Some(slot) = self.floor.slots.alive(agent) else { continue };
            self.floor.slots.of.get_mut(agent).into_iter().for_each(|it| it.set_life(Life::Ending));
            self.ending.push((agent, Exit::Stopped));
            let origin = Origin::new(agent, None);
            if let Err(error) = self.try_call(slot, origin, Occasion::EndOfRun, Call::End) {
                self.fail(origin, error);
            }
            self.health()?;
        }
        self.floor.out = Outbox { drafts: take(&mut self.floor.out.drafts), ..Outbox::default() };
        Ok(())
    }
}

/// What a launch changes beside its agents. Taking them out again does not undo that: a grid, for
/// one, would have its vacancies in another order.
struct BeforeLaunch {
    /// Encoded, if its type is registered.
    world: Option<Vec<u8>>,
    indexes: usize,
    vacant: Vec<AgentId>,
    cues: usize,
}
