//! A stage in a checkpoint: what a model can observe, each in its defined order, and no layout.
//!
//! A checkpoint holds data alone. So it is read into a stage that the model has just set up, which
//! knows the code: the types of agent, the conversions of mail, the questions and the gatekeepers.

mod format_1;
mod mail;
mod roles;

use super::Stage;
use crate::{
    Agent, Loader, Observations, Saver, Wake, World, any_agent::AgentType, reaction::WorldRng,
    slots::Slot,
};
use anyhow::{bail, ensure};
use mail::{load_links, load_timers, save_links, save_timers};
use rolecall_kernel::{
    AgentId, Answer, Answers, Failure, Result, Rng, RoleId, Roles, Time,
    custody::{Links, Payload, RngState, RoleRequests, Streams, Timers, names_written},
};
use roles::Organisation;
use serde::{Deserialize, Serialize};
use std::{collections::VecDeque, mem::take};

#[derive(Serialize, Deserialize)]
struct Head {
    issuer: u16,
    now: Time,
    seed: Rng,
    world_rng: WorldRng,
    /// These two decide the identities of later agents.
    indexes: usize,
    vacant: Vec<AgentId>,
    removed: (VecDeque<Failure>, u64),
    /// Sent, imported, exported, handled and dead.
    mail: [u64; 5],
    first_dead_letter: Option<String>,
    set_ups: Vec<(String, (Rng, u64))>,
}

#[derive(Serialize, Deserialize)]
struct AgentHead {
    id: AgentId,
    rng_state: RngState,
    wake: Option<Wake>,
    role_wakes: Option<Vec<(RoleId, Wake)>>,
    /// By their numbers, in joining order.
    roles: Vec<u32>,
    has_links: bool,
}

/// A stage's state, as it was read from a checkpoint.
pub struct Snapshot {
    head: Head,
    world: Payload,
    agents: Vec<(AgentHead, Payload, Option<Links>)>,
    timers: Timers,
    organisation: Organisation,
}

impl Stage {
    /// Says that a checkpoint may hold agents of this type, in these roles.
    pub fn expect_agents<A: Agent<W>, W: World>(&mut self, roles: impl Roles<A::Mail>) {
        self.number_of(AgentType::of::<A, W>());
        RoleRequests::of(roles).0.iter().for_each(|role| self.kernel().core.learn_kind(role));
    }

    /// Says that an agent with the mail `M` may wait for a reply `R` at a checkpoint.
    pub fn expect_answer<R: Send + 'static, M: From<Answer<R>> + Send + 'static>(&mut self) {
        self.questions.push(Answer::<R>::finish::<M>());
    }

    /// The same for the replies of a whole role.
    pub fn expect_answers<R: Send + 'static, M: From<Answers<R>> + Send + 'static>(&mut self) {
        self.questions.push(Answers::<R>::finish::<M>());
    }

    /// Writes all of its state. It must be between two steps.
    pub fn save(&self, to: &mut Saver) -> Result {
        self.health()?;
        let players = self.state.ledger.rosters.iter().flat_map(|roster| roster.players());
        let mut agents = players.chain(self.state.links.keys().copied());
        let is_held = |agent| self.state.slots.of.get(agent).is_some();
        if let Some(free) = agents.find(|it| it.issuer() != self.issuer || !is_held(*it)) {
            bail!("agent {free} comes from outside the scheduler, so it cannot be saved");
        }
        if self.types.iter().any(|held| held.is_process) {
            bail!(crate::Undeclared(
                "a run with async agents is resumed by replaying it, and one that has used the policy \
                 `free` or an outside process does not repeat"
                    .into()
            ));
        }
        for held in self.types.iter().filter(|_| to.looks_ahead) {
            let mail = to.registered(held.mail.id, (held.mail.name)());
            anyhow::Context::with_context(mail, || format!("the mail of `{}`", held.name))?;
        }
        let (saved, constants) = names_written(|| self.save_values(to));
        saved.and_then(|()| to.put(&Organisation::of(self, constants)))
    }

    fn save_values(&self, to: &mut Saver) -> Result {
        let (state, post, (world, world_rng)) = (&self.state, &self.post, self.world.peek().get());
        to.put(&Head {
            issuer: self.issuer.0,
            now: state.now,
            seed: self.seed.clone(),
            world_rng: world_rng.clone(),
            indexes: self.indexes,
            vacant: state.vacant.clone(),
            removed: self.removed.clone(),
            mail: [post.stamped, post.imported, post.exported, post.handled, post.dead],
            first_dead_letter: post.first_dead.clone(),
            set_ups: self.types.iter().map(|it| (it.name.into(), it.set_up.clone())).collect(),
        })?;
        to.any(world, self.world.peek().type_name())?;
        to.put(&self.population())?;
        for (id, slot) in state.slots.of.iter() {
            let (held, links) = (&self.types[slot.population()], state.links.get(&id));
            held.population.show(slot.index(), &mut |agent, &rng_state| {
                let (wake, role_wakes) =
                    (state.wakes.get(id).copied(), state.role_wakes.get(&id).cloned());
                let (roles, has_links) =
                    (state.ledger.seats(id).map(|seat| seat.roster).collect(), links.is_some());
                to.put(&AgentHead { id, rng_state, wake, role_wakes, roles, has_links })?;
                to.any(agent, held.name)
            })?;
            links.into_iter().try_for_each(|links| save_links(links, to))?;
        }
        save_timers(&self.timers, to)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn read(&self, from: &mut Loader) -> Result<Snapshot> {
        let (head, world) = (from.get()?, from.any_of(Some(self.world().type_id()))?);
        let mut agents = Vec::new();
        for _ in 0..from.get::<usize>()? {
            let (head, agent): (AgentHead, _) = (from.get()?, from.any()?);
            let links = head.has_links.then(|| load_links(from, &self.questions)).transpose()?;
            agents.push((head, agent, links));
        }
        Ok(Snapshot { head, world, agents, timers: load_timers(from)?, organisation: from.get()? })
    }

    /// Its observations and its agents' named streams, if there are any.
    pub(super) fn extras(&self) -> Option<(&Observations, Vec<(AgentId, Streams)>)> {
        let all = &self.kernel().core.streams;
        let own = all.iter().filter(|it| self.state.slots.of.get(*it.key()).is_some());
        let mut streams = Vec::from_iter(own.map(|it| (*it.key(), it.value().clone())));
        streams.sort_unstable_by_key(|it| it.0);
        (!self.observations.is_empty() || !streams.is_empty())
            .then_some((&self.observations, streams))
    }

    /// Writes what most runs lack, and what therefore comes last.
    pub fn save_extras(&self, to: &mut Saver) -> Result {
        self.extras().map_or(Ok(()), |extras| to.put(&extras))
    }

    /// Reads that, if anything is left.
    pub fn restore_extras(&mut self, from: &mut Loader) -> Result {
        if !from.is_finished() {
            let (observations, streams): (_, Vec<(AgentId, Streams)>) = from.get()?;
            self.observations.restore(observations);
            streams.into_iter().for_each(|it| _ = self.kernel().core.streams.insert(it.0, it.1));
        }
        Ok(())
    }

    /// Drops the agents without ending them, and forgets the groups.
    pub fn abandon(&mut self) {
        self.gather();
        self.kernel().core.streams.retain(|agent, _| self.state.slots.of.get(*agent).is_none());
        for group in take(&mut self.state.ledger).groups {
            self.kernel().core.directory.with(group.id, |entry| entry.clear());
        }
        for (_, slot) in take(&mut self.state.slots).of.iter() {
            _ = self.types[slot.population()].population.discard(slot.index());
        }
        (self.state.links, self.state.wakes, self.state.role_wakes) = Default::default();
        (self.state.role_events, self.timers, self.unstepped, self.unstepped_roles) =
            Default::default();
    }

    /// Puts a saved state in the place of its own. After an error, it can only be abandoned.
    pub fn restore(&mut self, snapshot: Snapshot) -> Result {
        let Snapshot { head, world, agents, timers, organisation } = snapshot;
        ensure!(head.issuer == self.issuer.0, "it was saved by another of its kernel's schedulers");
        let roles = agents.iter().map(|(agent, ..)| (agent.id, &agent.roles[..]));
        let ledger = organisation.into_ledger(self, roles)?;
        self.abandon();
        let (state, post) = (&mut self.state, &mut self.post);
        (state.now, state.vacant, state.ledger) = (head.now, head.vacant, ledger);
        (self.seed, self.indexes, self.removed, self.timers) =
            (head.seed, head.indexes, head.removed, timers);
        [post.stamped, post.imported, post.exported, post.handled, post.dead] = head.mail;
        (post.reported, post.first_dead) =
            ([post.stamped, post.handled, post.dead], head.first_dead_letter);
        post.allowance = 16 * agents.len();
        for (name, set_up) in head.set_ups {
            let namesakes = self.types.iter_mut().filter(|held| held.name == name);
            namesakes.for_each(|held| held.set_up = set_up.clone());
        }
        *self.world.get().get_mut().2 = head.world_rng;
        self.world.get().replace(world)?;
        for (AgentHead { id, rng_state, wake, role_wakes, .. }, agent, links) in agents {
            self.load_agent(id, agent, rng_state)?;
            wake.into_iter().for_each(|wake| _ = self.state.wakes.insert(id, wake));
            self.state.role_wakes.extend(role_wakes.map(|wakes| (id, wakes)));
            self.state.links.extend(links.map(|links| (id, links)));
        }
        for group in &self.state.ledger.groups {
            let governor = Some(self.inbox.clone());
            self.kernel().core.directory.with(group.id, |entry| entry.governor = governor);
        }
        let guests = Vec::from_iter(self.agents().filter(|it| self.guest_code(*it).is_some()));
        guests.into_iter().for_each(|guest| self.note_if_unstepped(guest));
        Ok(self.sync()?)
    }

    pub(super) fn load_agent(
        &mut self,
        id: AgentId,
        agent: Payload,
        rng_state: RngState,
    ) -> Result {
        let of = agent.as_any().type_id();
        let Some(number) = self.types.iter().position(|held| held.id == of) else {
            let name = self.kernel().type_name(of, agent.type_name());
            bail!(crate::Undeclared(format!(
                "`{name}` is not among the model's agents; declare it with `plan.agent_type`"
            )));
        };
        let index = self.types[number].population.load(id, agent, rng_state);
        self.state.slots.of.insert(id, Slot::new(number, index));
        Ok(())
    }

    /// Takes all randomness from now on from another seed.
    pub fn reseed(&mut self, seed: u64) {
        self.seed = Rng::new(seed).numbered(self.seed.bits());
        *self.world.get().get_mut().2 = WorldRng::new(&self.seed);
        for held in &mut self.types {
            held.set_up.0 = self.seed.numbered(held.set_up.0.bits());
            held.population.reseed(&self.seed);
        }
    }
}
