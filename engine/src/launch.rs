//! The ways in which a kernel launches agents.

use crate::{
    Agent, AsyncContext, SharedWorld, World,
    any_world::Home,
    free::{Launched, launch},
    supervisor::{Members, Restarts, supervise},
};
use rolecall_kernel::{Address, AgentId, Kernel, Result, Roles, custody::RoleRequests};

/// Lets a [`Kernel`] launch agents.
pub trait Launch {
    /// Launches an agent into some roles, and returns once it has started.
    ///
    /// If a scheduler governs one of the roles' groups, the agent is held from birth, and is
    /// launched between that scheduler's steps. Otherwise it is free.
    fn launch<A: Agent>(
        &self,
        roles: impl Roles<A::Mail>,
        agent: A,
    ) -> impl Future<Output = Launched<Address<A::Mail>>>;

    /// Launches any number of agents into the same roles. One's failure spares the others.
    fn launch_many<A: Agent>(
        &self,
        roles: impl Roles<A::Mail>,
        agents: impl IntoIterator<Item = A>,
    ) -> impl Future<Output = Vec<Launched<Address<A::Mail>>>>;

    /// Like [`launch`](Self::launch), for an agent that lives in a world.
    fn launch_in<A: Agent<W>, W: World>(
        &self,
        world: &SharedWorld<W>,
        roles: impl Roles<A::Mail>,
        agent: A,
    ) -> impl Future<Output = Launched<Address<A::Mail>>>;

    /// Launches an async agent on a task of its own, where it can also await I/O. It ends when its
    /// future does, and stays free in any group. To have it held, launch a [`Process`](crate::Process).
    ///
    /// ```
    /// # use rolecall_engine::*;
    /// # use rolecall_kernel::*;
    /// # use std::time::Duration;
    /// const DOUBLER: Role<u32> = Role::new("maths/doubler");
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result {
    /// let kernel = Kernel::new();
    /// kernel.launch_async(DOUBLER, async |cx: AsyncContext<u32>| {
    ///     while let Some((number, envelope)) = cx.recv().await {
    ///         // The asker may have stopped waiting.
    ///         _ = cx.reply_to(&envelope, 2 * number).await;
    ///     }
    ///     Ok(())
    /// }).await?;
    /// let answer: u32 = kernel.ask(DOUBLER, 21, Duration::from_secs(5)).await?;
    /// assert_eq!(answer, 42);
    /// # Ok(()) }
    /// ```
    fn launch_async<M: Send + 'static, F: Future<Output = Result> + Send + 'static>(
        &self,
        roles: impl Roles<M>,
        agent: impl FnOnce(AsyncContext<M>) -> F + Send + 'static,
    ) -> impl Future<Output = Launched<Address<M>>>;

    /// Runs `launch`, and again whenever the agent that it launched fails. Returns the supervisor.
    ///
    /// A restarted agent is a new agent with a new address, so reach it through its role. The
    /// supervisor ends when the agent is stopped or killed, and fails when it runs out of restarts.
    /// Stopping the supervisor stops the agent.
    fn supervise<A, F>(
        &self,
        restarts: Restarts,
        launch: impl FnMut(Kernel) -> F + Send + 'static,
    ) -> impl Future<Output = Launched>
    where
        A: Into<AgentId>,
        F: Future<Output = Launched<A>> + Send + 'static;

    /// The same for several agents, which `launch` adds to the [`Members`]. When one fails, the others are
    /// stopped, and all are launched anew. The supervisor ends when all have ended in other ways.
    fn supervise_group<F: Future<Output = Launched<()>> + Send + 'static>(
        &self,
        restarts: Restarts,
        launch: impl FnMut(Kernel, Members) -> F + Send + 'static,
    ) -> impl Future<Output = Launched>;
}

impl Launch for Kernel {
    async fn launch<A: Agent>(
        &self,
        roles: impl Roles<A::Mail>,
        agent: A,
    ) -> Launched<Address<A::Mail>> {
        launch(self, Home::default(), RoleRequests::of(roles), [agent]).await.remove(0)
    }

    async fn launch_many<A: Agent>(
        &self,
        roles: impl Roles<A::Mail>,
        agents: impl IntoIterator<Item = A>,
    ) -> Vec<Launched<Address<A::Mail>>> {
        launch(self, Home::default(), RoleRequests::of(roles), agents).await
    }

    async fn launch_in<A: Agent<W>, W: World>(
        &self,
        world: &SharedWorld<W>,
        roles: impl Roles<A::Mail>,
        agent: A,
    ) -> Launched<Address<A::Mail>> {
        launch(self, world.home(), RoleRequests::of(roles), [agent]).await.remove(0)
    }

    async fn launch_async<M: Send + 'static, F: Future<Output = Result> + Send + 'static>(
        &self,
        roles: impl Roles<M>,
        agent: impl FnOnce(AsyncContext<M>) -> F + Send + 'static,
    ) -> Launched<Address<M>> {
        self.launch_task(roles, |task| agent(AsyncContext::on_task(task))).await
    }

    async fn supervise<A, F>(
        &self,
        restarts: Restarts,
        mut launch: impl FnMut(Kernel) -> F + Send + 'static,
    ) -> Launched
    where
        A: Into<AgentId>,
        F: Future<Output = Launched<A>> + Send + 'static,
    {
        let one = move |kernel, members: Members| {
            let launched = launch(kernel);
            async move { launched.await.map(|agent| members.add(agent)) }
        };
        supervise(self, restarts, one).await
    }

    async fn supervise_group<F: Future<Output = Launched<()>> + Send + 'static>(
        &self,
        restarts: Restarts,
        launch: impl FnMut(Kernel, Members) -> F + Send + 'static,
    ) -> Launched {
        supervise(self, restarts, launch).await
    }
}
