//! A stage in a checkpoint.
//!
//! A checkpoint holds data alone. So it is read into a stage that the model has just set up, which
//! knows the code: the types of agent, the conversions of mail, the questions and the gatekeepers.

use super::{LENT, Slot, Stage};
use crate::{
    Agent, AgentId, Answer, Answers, Loader, Result, Rng, RoleId, Roles, Saver, Wake, World,
    mail::{Payload, Ties, Timers},
    rng::Dice,
    role::{Cast, names_written},
    world::Chance,
};
use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use std::{any::type_name, collections::BTreeSet, mem::take, sync::Arc};

/// The part of a stage's state that a checkpoint keeps in its header, where it may be absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Supplement {
    role_wishes: Vec<(AgentId, Vec<(RoleId, Wake)>)>,
    first_dead_letter: Option<String>,
}

impl<W: World> Stage<W> {
    /// What [`save`](Self::save) leaves out.
    pub fn supplement(&self) -> Supplement {
        let mut role_wishes = Vec::from_iter(self.floor.role_wishes.clone());
        role_wishes.sort_by_key(|(agent, _)| *agent);
        Supplement { role_wishes, first_dead_letter: self.post.first_dead.clone() }
    }

    /// Says that a checkpoint may hold agents of this type, in these roles.
    pub fn expect_agents<A: Agent<W>>(&mut self, roles: impl Roles<A::Mail>) {
        self.kind_of::<A>();
        Cast::of(roles).0.iter().for_each(|casting| self.kernel().core.learn_kind(casting));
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
        let players = self.floor.ledger.rosters.iter().flat_map(|roster| roster.players());
        let mut agents = players.chain(self.floor.ties.keys().copied());
        let is_held = |agent| self.floor.slots.of.get(agent).is_some();
        if let Some(free) = agents.find(|it| it.issuer() != self.issuer || !is_held(*it)) {
            bail!("agent {free} comes from outside the scheduler, so it cannot be saved");
        }
        for kind in self.kinds.iter().filter(|_| to.looks_ahead) {
            to.registered(kind.mail.id, (kind.mail.name)())
                .with_context(|| format!("the mail of `{}`", kind.name))?;
        }
        let (saved, constants) = names_written(|| self.save_values(to));
        saved?;
        let known = self.kernel().core.directory.names();
        let names = known.iter().map(|name| &**name).chain(constants);
        to.put(&BTreeSet::from_iter(names))?;
        self.save_conversions(to)?;
        self.floor.ledger.save(to)
    }

    fn save_values(&self, to: &mut Saver) -> Result {
        let (floor, post) = (&self.floor, &self.post);
        let land = floor.land.as_ref().expect(LENT);
        to.put(&(self.issuer.0, floor.now, &self.seed, &land.chance, self.indexes, &floor.vacant))?;
        to.put(&(&floor.wishes, &self.removed, post.allowance))?;
        to.put(&[post.stamped, post.imported, post.exported, post.handled, post.dead])?;
        to.put(&Vec::from_iter(self.kinds.iter().map(|kind| (kind.name, &kind.set_up))))?;
        to.any(&land.world, type_name::<W>())?;
        to.put(&self.population())?;
        for (id, slot) in floor.slots.of.iter() {
            let (kind, ties) = (&self.kinds[slot.pool()], floor.ties.get(&id));
            let (agent, dice) = kind.pool.get(slot.index());
            to.put(&(id, dice, ties.is_some()))?;
            to.any(agent, kind.name)?;
            ties.into_iter().try_for_each(|ties| ties.save(to))?;
        }
        self.timers.save(to)
    }

    fn save_conversions(&self, to: &mut Saver) -> Result {
        let core = &self.kernel().core;
        let conversions = core.role_mail.iter().filter_map(|entry| {
            let (&(role, into), &mail) = entry.pair();
            Some((role, core.converters.get(&(mail, into))?.names(self.kernel())))
        });
        to.put(&BTreeSet::from_iter(conversions))
    }

    /// Drops the agents without ending them, and forgets the groups.
    pub fn abandon(&mut self) {
        for group in take(&mut self.floor.ledger).groups {
            self.kernel().core.directory.with(group.id, |entry| entry.clear());
        }
        self.kinds.iter_mut().for_each(|kind| kind.pool.clear());
        (self.floor.slots, self.floor.ties, self.floor.cues, self.timers) = Default::default();
        (self.unstepped, self.unstepped_roles) = Default::default();
    }

    /// Puts a saved state in the place of its own. After an error, it can only be abandoned.
    pub fn restore(&mut self, from: &mut Loader, supplement: &Supplement) -> Result {
        let fresh = take(&mut self.floor.ledger);
        self.floor.ledger.groups.clone_from(&fresh.groups);
        self.abandon();
        self.restore_values(from)?;
        self.floor.role_wishes = supplement.role_wishes.iter().cloned().collect();
        self.post.first_dead.clone_from(&supplement.first_dead_letter);
        let kernel = self.kernel().clone();
        for name in from.get::<Vec<Arc<str>>>()? {
            kernel.role::<()>(&name)?;
        }
        let mut mail = Vec::from_iter(kernel.core.converters.iter().map(|kind| *kind));
        for (role, names) in from.get::<Vec<(RoleId, [String; 2])>>()? {
            let kind = mail.iter().find(|kind| kind.names(&kernel) == names).with_context(|| {
                let (role, [from, into]) = (kernel.role_name(role), &names);
                format!("`{role}` has a player that takes its `{from}` as a `{into}`; declare that with `plan.plays`")
            })?;
            kernel.core.role_mail.insert((role, kind.into), kind.id);
        }
        mail.extend(self.kinds.iter().map(|kind| kind.mail));
        self.floor.ledger = fresh.load(from, mail)?;
        for group in &self.floor.ledger.groups {
            kernel.core.directory.with(group.id, |entry| entry.governor = Some(self.inbox.clone()));
        }
        let guests = Vec::from_iter(self.agents().filter(|it| self.guest_code(*it).is_some()));
        guests.into_iter().for_each(|guest| self.note_if_unstepped(guest));
        Ok(self.sync()?)
    }

    fn restore_values(&mut self, from: &mut Loader) -> Result {
        let (floor, post) = (&mut self.floor, &mut self.post);
        let issuer: u16;
        let land = &mut **floor.land.as_mut().expect(LENT);
        (issuer, floor.now, self.seed, land.chance, self.indexes, floor.vacant) = from.get()?;
        ensure!(issuer == self.issuer.0, "it was saved by another of its kernel's schedulers");
        (floor.wishes, self.removed, post.allowance) = from.get()?;
        [post.stamped, post.imported, post.exported, post.handled, post.dead] = from.get()?;
        post.reported = [post.stamped, post.handled, post.dead];
        for (name, set_up) in from.get::<Vec<(String, (Rng, u64))>>()? {
            self.kinds
                .iter_mut()
                .filter(|it| it.name == name)
                .for_each(|it| it.set_up = set_up.clone());
        }
        land.world = from.any()?.open().context("the world is of another type")?;
        for _ in 0..from.get::<usize>()? {
            let ((id, dice, has_ties), agent): ((AgentId, _, bool), _) = (from.get()?, from.any()?);
            self.settle_in(id, agent, dice)?;
            self.floor.ties.extend(
                has_ties.then(|| Ties::load(from, &self.questions)).transpose()?.map(|it| (id, it)),
            );
        }
        self.timers = Timers::load(from)?;
        Ok(())
    }

    pub(super) fn settle_in(&mut self, id: AgentId, agent: Payload, dice: Dice) -> Result {
        let kind = agent.as_any().type_id();
        let Some(pool) = self.kinds.iter().position(|it| it.id == kind) else {
            let name = self.kernel().type_name(kind, agent.type_name());
            bail!("`{name}` is not among the model's agents; declare it with `plan.agent_type`");
        };
        let index = self.kinds[pool].pool.restore(id, agent, dice);
        self.floor.slots.of.insert(id, Slot::new(pool, index));
        Ok(())
    }

    /// Takes all randomness from now on from another seed.
    pub fn reseed(&mut self, seed: u64) {
        self.seed = Rng::new(seed).numbered(self.seed.bits());
        self.floor.land.as_mut().expect(LENT).chance = Chance::new(&self.seed);
        for kind in &mut self.kinds {
            kind.set_up.0 = self.seed.numbered(kind.set_up.0.bits());
            kind.pool.lend().into_iter().flatten().for_each(|(.., dice)| dice.reseed(&self.seed));
        }
    }
}
