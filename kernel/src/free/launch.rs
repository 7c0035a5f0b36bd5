//! Launching steppable agents. `start` runs on the launcher's task, so a launch costs no channel.

use super::{Person, Resident, Runner, home::enter};
use crate::{
    Address, Agent, AgentId, Event, Kernel, LifeError, Newcomer, RoleError, Roles, SharedWorld,
    Topic, Wake, World,
    agent::Call,
    context::Occasion,
    error::shield,
    mail::{Mailbox, Owner},
    organisation::{Change, Verdict},
    outbox::{Origin, Seed},
    rng::Dice,
    role::Cast,
    stage::Order,
    world::Land,
};
use std::{
    any::{Any, TypeId},
    sync::{Arc, atomic::Ordering::Relaxed},
};

pub(super) enum Hatched<W: World> {
    Free(Runner<W>),
    /// The agent is for the stage with this inbox to launch.
    Governed(Arc<Mailbox>, Seed<W>),
}

impl Kernel {
    /// Launches an agent into some roles, and returns once it has started.
    ///
    /// If a scheduler governs one of the roles' groups, the agent is held from birth, and is
    /// launched between that scheduler's steps. Otherwise it is free.
    pub async fn launch<A: Agent>(
        &self,
        roles: impl Roles<A::Mail>,
        agent: A,
    ) -> Result<Address<A::Mail>, LifeError> {
        self.sow(None, Cast::of(roles), [agent]).await.remove(0)
    }

    /// Launches any number of agents into the same roles. One's failure spares the others.
    pub async fn launch_many<A: Agent>(
        &self,
        roles: impl Roles<A::Mail>,
        agents: impl IntoIterator<Item = A>,
    ) -> Vec<Result<Address<A::Mail>, LifeError>> {
        self.sow(None, Cast::of(roles), agents).await
    }

    /// Like [`launch`](Self::launch), for an agent that lives in a world.
    pub async fn launch_in<A: Agent<W>, W: World>(
        &self,
        world: &SharedWorld<W>,
        roles: impl Roles<A::Mail>,
        agent: A,
    ) -> Result<Address<A::Mail>, LifeError> {
        self.sow(world.home(), Cast::of(roles), [agent]).await.remove(0)
    }

    async fn sow<A: Agent<W>, W: World>(
        &self,
        home: Option<SharedWorld<W>>,
        cast: Cast,
        agents: impl IntoIterator<Item = A>,
    ) -> Vec<Result<Address<A::Mail>, LifeError>> {
        let (mut launched, mut governed) = (Vec::new(), None::<(Arc<Mailbox>, Vec<Seed<W>>)>);
        for agent in agents {
            let dice =
                Dice::new(self.core.seed.numbered(self.core.counters.seeds.fetch_add(1, Relaxed)));
            let seed = Seed { body: Box::new(agent), cast: cast.clone(), dice };
            if let Some((_, seeds)) = &mut governed {
                seeds.push(seed);
                continue;
            }
            tokio::task::coop::consume_budget().await;
            let mut land = enter(&home).await;
            match self.hatch(seed, None, &home, &mut land) {
                Ok(Hatched::Free(mut free)) => {
                    free.commit(&mut land);
                    launched.push(Ok(free.agent.person.id));
                    free.spawn();
                }
                Ok(Hatched::Governed(inbox, seed)) => governed = Some((inbox, vec![seed])),
                Err(error) => launched.push(Err(error)),
            }
        }
        if let Some((inbox, seeds)) = governed {
            let count = seeds.len();
            let held =
                Order::ask(&inbox, |reply| Order::Launch(Box::new(seeds), None, Some(reply))).await;
            launched.extend(held.unwrap_or_else(|| vec![Err(LifeError::ShuttingDown); count]));
        }
        launched.into_iter().map(|result| result.map(|id| Address::new(id, None))).collect()
    }

    /// Gives a newcomer its identity, roles and place, and starts it.
    pub(super) fn hatch<W: World>(
        &self,
        seed: Seed<W>,
        parent: Option<AgentId>,
        home: &Option<SharedWorld<W>>,
        land: &mut Land<W>,
    ) -> Result<Hatched<W>, LifeError> {
        let world = SharedWorld::identity(home);
        let governed = |inbox: Arc<Mailbox>, role, seed| match inbox.owner == Owner::Stage(world) {
            true => Ok(Hatched::Governed(inbox, seed)),
            false => Err(RoleError::OtherWorld(self.role_name(role).to_string()).into()),
        };
        let mut roles = seed.cast.0.iter().map(|casting| casting.role);
        if let Some((inbox, role)) =
            roles.find_map(|role| Some((self.core.directory.governor(role)?, role)))
        {
            drop(roles);
            return governed(inbox, role, seed);
        }
        drop(roles);
        let mailbox = Mailbox::new(Owner::Steppable(world), self.mailbox);
        let id = self.core.enrol(&mailbox, self.service)?;
        let Seed { body, cast, dice } = seed;
        let kind = ((&*body as &dyn Any).type_id(), TypeId::of::<W>());
        let is_stepless = self.core.stepless.contains(&kind);
        let person =
            Person { wake: is_stepless.then_some(Wake::Never), ..Person::new(id, body, dice) };
        let mut free = Resident::new(self, person, mailbox, home.clone());
        for casting in &cast.0 {
            let change = Change::Join(casting.clone());
            match self.organise(id, &change) {
                Verdict::Done(Ok(())) => change.note(&mut free.person.ties),
                Verdict::Done(Err(error)) => {
                    self.bury(id, &free.mailbox, free.person.ties, None);
                    return Err(error.into());
                }
                // A scheduler has taken the group since the look above.
                Verdict::Governed(inbox) => {
                    self.bury(id, &free.mailbox, free.person.ties, None);
                    return governed(
                        inbox,
                        casting.role,
                        Seed { body: free.person.body, cast: cast.clone(), dice },
                    );
                }
            }
        }
        let mut newcomer =
            Newcomer { id, parent, cast: &cast.0, rng: free.person.dice.next_turn() };
        let mut runner = Runner::new(free);
        let origin = Origin::new(id, cast.0.first().map(|casting| casting.role.id));
        let started = shield(|| land.world.place(&mut newcomer)).and_then(|()| {
            runner
                .try_call(land, origin, Occasion::Birth(parent), Call::Start)
                .inspect_err(|_| _ = land.remove(id))
        });
        if let Err(error) = started {
            self.bury(id, &runner.agent.mailbox, runner.agent.person.ties, None);
            return Err(LifeError::StartFailed(format!("{error:#}")));
        }
        self.announce(Topic::LifeCycle, || (self.now(), Event::Launched { agent: id }));
        Ok(Hatched::Free(runner))
    }
}
