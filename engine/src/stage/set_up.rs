//! Launching agents together, so that none starts before all have their roles and places; and
//! the end of a run.

use super::{
    Stage,
    life::{Parentage, start_failed},
    wake::NO_ACTIVATOR,
};
use crate::{
    Agent, World,
    any_agent::{AgentType, Call},
    context::Occasion,
    slots::Life,
};
use anyhow::{anyhow, ensure};
use rolecall_kernel::{
    AgentId, Exit, Failure, Result, Rng, RoleId, Roles,
    custody::{DataType, Origin, RngState, RoleRequests},
};

/// Agents that wait for their `start`, each with its first role.
pub(super) type Unstarted = Vec<(AgentId, Option<RoleId>)>;

impl Stage {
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
            if self.failure.is_some() && self.state.slots.alive(agent).is_some() {
                self.remove(agent, &Exit::Aborted);
            }
            self.settle(None);
        }
        self.post.is_held = false;
        let allowance = std::mem::replace(&mut self.post.allowance, 16 * self.state.slots.of.len());
        let committed = self.commit();
        self.post.allowance = allowance;
        committed
    }

    fn start(&mut self, agent: AgentId, role: Option<RoleId>) -> Result {
        let Some(slot) = self.state.slots.alive(agent) else { return Ok(()) };
        let origin = Origin::new(agent, role);
        let started = self.try_call(slot, origin, Occasion::Birth(None), Call::Start);
        started.map_err(|error| (*start_failed(error)).into())
    }

    /// Launches all of some agents, or none. Their random streams come from `stream`.
    pub fn launch_all<A: Agent<W>, W: World>(
        &mut self,
        roles: impl Roles<A::Mail>,
        agents: impl IntoIterator<Item = Result<A>>,
        stream: &Rng,
    ) -> Result<Vec<AgentId>> {
        self.health()?;
        let before = self.unstarted.is_none().then(|| self.begin_trial());
        let (requests, mut born) = (RoleRequests::of(roles), Vec::new());
        let launched = agents.into_iter().zip(0..).try_for_each(|(agent, number)| {
            let rng_state = Some(RngState::new(stream.numbered(number)));
            let (of, parentage) =
                (AgentType::of::<A, W>(), Parentage { roles: &requests, rng_state, parent: None });
            born.push(self.give_birth(of, &mut Some(agent?), parentage, None).map_err(|it| *it)?);
            Ok(())
        });
        match before {
            None => launched,
            Some(before) => self.end_trial(before, &born, launched),
        }
        .map(|()| born)
    }

    fn begin_trial(&mut self) -> BeforeLaunch {
        self.gather();
        let encode = |data: DataType| {
            let mut bytes = Vec::new();
            (data.encode)(self.world(), &mut bytes).ok().map(|()| bytes)
        };
        let world = self.kernel().data_type(self.world().type_id()).and_then(encode);
        self.unstarted = Some(Vec::new());
        let (vacant, role_events) = (self.state.vacant.clone(), self.state.role_events.len());
        BeforeLaunch { world, indexes: self.indexes, vacant, role_events }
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
            self.drop_requests();
            self.state.out.drafts.clear();
            born.iter().rev().for_each(|agent| self.remove(*agent, &Exit::Killed));
            // Only the notices of their coming and going wait.
            self.post.clear();
            self.unstepped.clear();
            self.state.role_events.truncate(before.role_events);
            (self.indexes, self.state.vacant) = (before.indexes, before.vacant);
            let data = self.kernel().data_type(self.world().type_id());
            if let Some((data, bytes)) = data.zip(before.world) {
                _ = (data.decode)(&mut &bytes[..], rolecall_kernel::EMPTY_ITEMS)
                    .and_then(|world| self.world.get().replace(world));
            }
        }
        self.commit()?;
        launched
    }

    /// Calls every agent's `end`, and keeps the agents to be looked at. It cannot step afterwards.
    pub fn finish(&mut self) -> Result<(), Failure> {
        let ending =
            self.state.slots.of.iter().filter(|it| !self.types[it.1.population()].is_table);
        for agent in Vec::from_iter(ending.map(|it| it.0)) {
            let Some(slot) = self.state.slots.alive(agent) else { continue };
            self.state.slots.of.get_mut(agent).into_iter().for_each(|it| it.set_life(Life::Ending));
            self.ending.push((agent, Exit::Stopped));
            let origin = Origin::new(agent, None);
            if let Err(error) = self.try_call(slot, origin, Occasion::EndOfRun, Call::End) {
                self.fail(origin, error);
            }
            self.health()?;
        }
        self.drop_requests();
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
    role_events: usize,
}
