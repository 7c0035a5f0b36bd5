//! Launching agents with handlers. `start` runs on the launcher's task, so a launch costs no channel.

use super::{AgentRecord, Entered, FreeAgent, Runner};
use crate::{
    Agent, Wake, World,
    any_agent::{Birth, Call},
    any_world::{AnyWorld, Home},
    context::Occasion,
    outbox::Unborn,
};
use rolecall_kernel::{
    Address, AgentId, Event, Kernel, LifeError, Result, RoleError, Topic,
    custody::{Change, Mailbox, Origin, Owner, RngState, RoleRequests, Verdict},
};
use std::sync::{Arc, atomic::Ordering::Relaxed};
use tokio::sync::oneshot;

pub(crate) type Launched<T = AgentId> = Result<T, LifeError>;

/// Asks a stage to launch agents of its world.
pub(crate) struct Launches {
    pub agents: Vec<Unborn>,
    pub parent: Option<AgentId>,
    pub reply: Option<oneshot::Sender<Vec<Launched>>>,
}

pub(super) enum Newborn {
    Free(Runner),
    /// The agent is for the stage with this inbox to launch.
    Governed(Arc<Mailbox>, Unborn),
}

pub(crate) async fn launch<A: Agent<W>, W: World>(
    kernel: &Kernel,
    home: Home,
    roles: RoleRequests,
    agents: impl IntoIterator<Item = A>,
) -> Vec<Launched<Address<A::Mail>>> {
    let (mut launched, mut governed) = (Vec::new(), None::<(Arc<Mailbox>, Vec<Unborn>)>);
    for agent in agents {
        let stream = kernel.core.seed.numbered(kernel.core.counters.seeds.fetch_add(1, Relaxed));
        let unborn = Unborn::new(agent, roles.clone(), RngState::new(stream));
        if let Some((_, agents)) = &mut governed {
            agents.push(unborn);
            continue;
        }
        tokio::task::coop::consume_budget().await;
        let mut world = if home.0.is_none() { Entered::empty() } else { Entered::new(&home).await };
        match start(kernel, unborn, None, &home, world.get()) {
            Ok(Newborn::Free(mut free)) => {
                free.commit(world.get());
                launched.push(Ok(Address::new(free.agent.record.id, None)));
                free.spawn();
            }
            Ok(Newborn::Governed(inbox, unborn)) => governed = Some((inbox, vec![unborn])),
            Err(error) => launched.push(Err(error)),
        }
    }
    if let Some((inbox, agents)) = governed {
        let count = agents.len();
        let held = inbox.ask(|reply| Launches { agents, parent: None, reply: Some(reply) }).await;
        let held = held.unwrap_or_else(|| vec![Err(LifeError::ShuttingDown); count]);
        launched.extend(held.into_iter().map(|it| it.map(|id| Address::new(id, None))));
    }
    launched
}

/// Gives a newcomer its identity, roles and place, and starts it.
pub(super) fn start(
    kernel: &Kernel,
    unborn: Unborn,
    parent: Option<AgentId>,
    home: &Home,
    world: &mut dyn AnyWorld,
) -> Launched<Newborn> {
    let governed =
        |inbox: Arc<Mailbox>, role, unborn| match inbox.owner == Owner::Stage(home.identity()) {
            true => Ok(Newborn::Governed(inbox, unborn)),
            false => Err(RoleError::OtherWorld(kernel.role_name(role).to_string()).into()),
        };
    let governor = |role| Some((kernel.core.directory.governor(role)?, role));
    if let Some((inbox, role)) = unborn.roles.0.iter().find_map(|it| governor(it.role)) {
        return governed(inbox, role, unborn);
    }
    let mailbox = Mailbox::new(Owner::Steppable(home.identity()), kernel.mailbox);
    let id = kernel.core.enrol(&mailbox, kernel.service)?;
    let Unborn { agent, roles, rng_state } = unborn;
    let is_stepless =
        kernel.core.stepless.contains(&(agent.agent_type().id, world.get().0.type_id()));
    let wake = is_stepless.then_some(Wake::Never);
    let record = AgentRecord { wake, ..AgentRecord::new(id, agent, rng_state) };
    let mut free = FreeAgent::new(kernel, record, mailbox, home.clone());
    for requested in &roles.0 {
        let change = Change::Join(requested.clone());
        match kernel.organise(id, &change) {
            Verdict::Done(Ok(())) => change.note(&mut free.record.links),
            Verdict::Done(Err(error)) => {
                kernel.clean_up(id, &free.mailbox, free.record.links, None);
                return Err(error.into());
            }
            // A scheduler has taken the group since the look above.
            Verdict::Governed(inbox) => {
                kernel.clean_up(id, &free.mailbox, free.record.links, None);
                let unborn = Unborn { agent: free.record.body, roles: roles.clone(), rng_state };
                return governed(inbox, requested.role, unborn);
            }
        }
    }
    let birth = Birth { id, parent, roles: &roles.0 };
    let placed = free.record.body.place(birth, &mut free.record.rng_state, world);
    let mut runner = Runner::new(free);
    let origin = Origin::new(id, roles.0.first().map(|requested| requested.role.id()));
    let started = placed.and_then(|()| {
        let started = runner.try_call(world, origin, Occasion::Birth(parent), Call::Start);
        started.inspect_err(|_| _ = world.remove(id))
    });
    if let Err(error) = started {
        kernel.clean_up(id, &runner.agent.mailbox, runner.agent.record.links, None);
        return Err(LifeError::StartFailed(format!("{error:#}")));
    }
    kernel.announce(Topic::LifeCycle, || (kernel.now(), Event::life(id, None)));
    runner.react(world);
    Ok(Newborn::Free(runner))
}
