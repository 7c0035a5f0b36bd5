//! An async agent's roles, and the agents that it launches, ends and watches.

use super::AsyncContext;
use super::process::{
    current::{self, Current},
    waits::{Awaited, Pending},
};
use crate::{
    Agent, Process, World,
    any_world::Home,
    errand::Errand,
    free::launch,
    outbox::{Request, Unborn},
};
use futures::{FutureExt, future::Either};
use rolecall_kernel::{
    Address, AgentId, AnyRole, Exit, LifeError, Result, Role, RoleError, Roles, Rules, Ticket,
    custody::{Change, RoleRequests, ServiceRequest, Signal},
};

/// A process that is ending hears no result, and takes it for `Ok`.
async fn carry_out<T: 'static, E: 'static>(
    errand: impl FnOnce(&mut Current) -> Errand,
    unheard: T,
) -> Result<T, E> {
    let wait = current::with(|it| {
        let errand = errand(it);
        it.start_awaited(errand)
    });
    let result = if wait.is_some() { Pending(wait).await.open() } else { None };
    result.unwrap_or(Ok(unheard))
}

async fn organise(change: Change) -> Result<(), RoleError> {
    carry_out(|_| Errand::Organise(change), ()).await
}

impl<M: Send + 'static, W: World> AsyncContext<M, W> {
    /// Joins roles. A group that does not exist is created, without rules.
    pub async fn join(&self, roles: impl Roles<M>) -> Result<(), RoleError> {
        if let Some(task) = self.task() {
            return task.join(roles).await;
        }
        for requested in RoleRequests::of(roles).0 {
            organise(Change::Join(requested)).await?;
        }
        Ok(())
    }

    /// Creates the role's group with these rules, and joins the role as the group's manager.
    pub async fn create_group<T: Send + 'static>(
        &self,
        role: Role<T>,
        rules: Rules,
    ) -> Result<(), RoleError>
    where
        M: From<T>,
    {
        match self.task() {
            Some(task) => task.create_group(role, rules).await,
            None => organise(Change::create::<T, M>(role, rules)).await,
        }
    }

    /// Leaves a role.
    pub async fn leave(&self, role: impl Into<AnyRole>) -> Result<(), RoleError> {
        let role = role.into();
        match self.task() {
            Some(task) => task.leave(role).await,
            None => organise(Change::Leave(role)).await,
        }
    }

    /// Launches an agent with handlers into some roles, in this agent's world.
    pub async fn launch<A: Agent<W>>(
        &self,
        roles: impl Roles<A::Mail>,
        agent: A,
    ) -> Result<Address<A::Mail>, LifeError> {
        let roles = RoleRequests::of(roles);
        if self.task().is_some() {
            return Box::pin(launch(self, Home::default(), roles, [agent])).await.remove(0);
        }
        let errand =
            |it: &mut Current| Errand::Launch(Unborn::new(agent, roles, it.rng_state.child()));
        carry_out(errand, AgentId::NOBODY).await.map(|id| Address::new(id, None))
    }

    /// Launches an async agent: on a task if this one is on a task, and otherwise as a [`Process`].
    pub async fn launch_async<N: Send + 'static, F: Future<Output = Result> + Send + 'static>(
        &self,
        roles: impl Roles<N>,
        agent: impl FnOnce(AsyncContext<N, W>) -> F + Send + 'static,
    ) -> Result<Address<N>, LifeError> {
        match self.task() {
            Some(task) => {
                Box::pin(task.launch_task(roles, |cx| agent(AsyncContext::on_task(cx)))).await
            }
            None => self.launch(roles, Process::new(agent)).await,
        }
    }

    /// Starts to watch an agent now, and resolves when it has ended.
    pub fn watch<A: Into<AgentId>>(
        &self,
        agent: A,
    ) -> impl Future<Output = Exit> + Send + use<A, M, W> {
        let agent = agent.into();
        let Some(task) = self.task() else {
            let wait = current::with(|it| {
                it.request(Request::Service(ServiceRequest::Watch(agent)));
                it.waits.add_for(Awaited::Exit, agent)
            });
            return Either::Left(Pending(Some(wait)).map(|it| it.open().unwrap_or(Exit::Unknown)));
        };
        Either::Right(task.watch(agent))
    }

    /// Asks an agent to stop, and waits until it has ended.
    pub async fn stop(&self, agent: impl Into<AgentId>) -> Result<Exit, LifeError> {
        let agent = agent.into();
        match self.task() {
            Some(task) => task.stop(agent).await,
            None => self.end(agent, Exit::Stopped).await,
        }
    }

    /// Like [`stop`](Self::stop), but an async agent is dropped at once.
    pub async fn kill(&self, agent: impl Into<AgentId>) -> Result<Exit, LifeError> {
        let agent = agent.into();
        match self.task() {
            Some(task) => task.kill(agent).await,
            None => self.end(agent, Exit::Killed).await,
        }
    }

    async fn end(&self, agent: AgentId, exit: Exit) -> Result<Exit, LifeError> {
        let (watch, end) = (self.watch(agent), Signal::End(exit, Ticket::of(AgentId::NOBODY)));
        current::with(|it| it.start(Errand::Signal(end.for_agent(agent))));
        Some(watch.await).filter(|exit| *exit != Exit::Unknown).ok_or(LifeError::NoSuchAgent(agent))
    }
}
