//! Agents that are a future on a tokio task.

use super::{free_office::FreeOffice, office::Office};
use crate::{
    Address, AgentId, AnyRole, Envelope, Event, Exit, Kernel, LifeError, Result, Role, RoleError,
    Roles, Rules, Time, Topic, Undelivered,
    error::{discard, panicked},
    mail::{Item, Letter, Links, Mailbox, Origin, Owner, Timers},
    organisation::{Change, Order, Verdict},
    payload::MailKind,
    role::RoleRequests,
};
use futures::FutureExt;
use parking_lot::Mutex;
use std::{
    collections::VecDeque, future::poll_fn, marker::PhantomData, ops::Deref,
    panic::AssertUnwindSafe, sync::Arc, task::Poll,
};
use tokio::sync::oneshot;

/// What lets a kernel handle act for an async agent.
pub struct AsyncIdentity {
    mailbox: Arc<Mailbox>,
    origin: Mutex<Origin>,
    pub(super) links: Mutex<Links>,
    /// Takes the place of the kernel's.
    pub(super) clock: Mutex<Option<Time>>,
}

/// The mailbox and identity of an agent on a task. It dereferences to a [`Kernel`] that acts for the agent.
pub struct TaskContext<M> {
    kernel: Kernel,
    identity: Arc<AsyncIdentity>,
    /// Mail that a selective receive has passed over, already turned into `M`, in the order of its numbers.
    skipped: Mutex<(VecDeque<(u64, Letter)>, u64)>,
    /// Whether the agent has no task, and ends with this.
    is_attached: bool,
    mail: PhantomData<fn() -> M>,
}

impl<M> Deref for TaskContext<M> {
    type Target = Kernel;
    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

impl<M: Send + 'static> TaskContext<M> {
    /// This agent's address, whatever roles it plays.
    pub fn address(&self) -> Address<M> {
        Address::new(self.id(), None)
    }

    /// Sets the time at which it handles its mail, for an agent that keeps a clock of its own.
    #[doc(hidden)]
    pub fn set_clock(&self, now: Time) {
        *self.identity.clock.lock() = Some(now);
    }

    /// Whether [`recv`](Self::recv) has anything new.
    #[doc(hidden)]
    #[inline]
    pub fn has_mail(&self) -> bool {
        self.identity.mailbox.is_urgent()
    }

    /// A handle that acts for the agent too.
    pub fn delegate(&self) -> Kernel {
        Kernel { identity: Some(self.identity.clone()), ..self.kernel.clone() }
    }

    /// The next message, or `None` once the agent should stop. Dropping the future loses nothing.
    pub async fn recv(&self) -> Option<(M, Envelope)> {
        self.recv_if(|_| true).await
    }

    /// The first message that is `wanted`. The others keep their order, and their room in the mailbox.
    pub async fn recv_if(&self, mut wanted: impl FnMut(&M) -> bool) -> Option<(M, Envelope)> {
        tokio::task::coop::consume_budget().await;
        let mut wanted = |it: &Letter| it.payload.as_any().downcast_ref().is_some_and(&mut wanted);
        let (mailbox, mut seen) = (&self.identity.mailbox, 0);
        let next = poll_fn(|cx| {
            let (skipped, count) = &mut *self.skipped.lock();
            if !skipped.is_empty() && mailbox.exit().is_some() {
                return Poll::Ready(None);
            }
            let mut unseen = skipped.partition_point(|it| it.0 <= seen)..skipped.len();
            if let Some(at) = unseen.find(|at| wanted(&skipped[*at].1)) {
                return Poll::Ready(skipped.remove(at).map(|it| it.1));
            }
            seen = *count;
            while let Some(item) = std::task::ready!(mailbox.poll_item(cx.waker())) {
                let Some(letter) = self.unwrap(item) else { continue };
                if wanted(&letter) {
                    return Poll::Ready(Some(letter));
                }
                (*count, seen) = (*count + 1, *count + 1);
                skipped.push_back((seen, letter));
                // Another receive of the same agent may want it.
                cx.waker().wake_by_ref();
            }
            Poll::Ready(None)
        });
        let Letter { envelope, payload, .. } = next.await?;
        self.kernel.office(|office| {
            // Hooks must not run under the lock of its links.
            if self.kernel.core.hooks.wants(crate::Topic::Mail) {
                office.links.roles.clone_from(&self.identity.links.lock().roles);
            }
            office.handled(&envelope, &payload)
        });
        self.identity.mailbox.make_room(1);
        self.with_links(|office| office.owe(&envelope));
        *self.identity.origin.lock() = envelope.handling();
        Some((payload.open()?, envelope))
    }

    fn with_links<T>(&self, work: impl FnOnce(&mut FreeOffice) -> T) -> T {
        work(&mut FreeOffice {
            kernel: &self.kernel,
            links: &mut self.identity.links.lock(),
            timers: &mut Timers::default(),
            next_agent: None,
        })
    }

    fn unwrap(&self, item: Item) -> Option<Letter> {
        let mail = MailKind::of::<M, M>();
        let Item::Letter(mut letter) = item else {
            self.with_links(|office| office.open(item, mail));
            return None;
        };
        let translated = self.kernel.office(|office| letter.translate(mail, office));
        match translated.and_then(|()| self.core.converter(&letter.payload, mail)) {
            Ok(None) => {}
            Ok(Some(convert)) => letter.payload = convert(letter.payload.take()),
            Err(why) => {
                self.discard(letter, why);
                return None;
            }
        }
        Some(letter)
    }

    /// Joins roles. A group that does not exist is created, without rules.
    pub async fn join(&self, roles: impl Roles<M>) -> Result<(), RoleError> {
        self.join_all(RoleRequests::of(roles)).await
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
        self.enter(Change::create::<T, M>(role, rules)).await
    }

    /// Leaves a role.
    pub async fn leave(&self, role: impl Into<AnyRole>) -> Result<(), RoleError> {
        let change = Change::Leave(role.into());
        self.change(self.id(), &change).await.map(|()| change.note(&mut self.identity.links.lock()))
    }

    async fn join_all(&self, requests: RoleRequests) -> Result<(), RoleError> {
        for requested in requests.0 {
            self.enter(Change::Join(requested)).await?;
        }
        Ok(())
    }

    async fn enter(&self, change: Change) -> Result<(), RoleError> {
        // Noted first, so that the role is given up even if the agent is aborted while it waits.
        change.note(&mut self.identity.links.lock());
        self.change(self.id(), &change).await.inspect_err(|_| {
            let roles = &mut self.identity.links.lock().roles;
            roles.iter().rposition(|role| *role == change.role().id).map(|at| roles.remove(at));
        })
    }
}

impl<M> TaskContext<M> {
    fn discard(&self, letter: Letter, why: Undelivered) {
        self.kernel.office(|office| office.bounce(Item::Letter(letter), why, &Exit::Unknown));
        self.identity.mailbox.make_room(1);
    }
}

impl<M> Drop for TaskContext<M> {
    fn drop(&mut self) {
        std::mem::take(&mut self.skipped.get_mut().0)
            .into_iter()
            .for_each(|(_, letter)| self.discard(letter, Undelivered::Ended));
        if self.is_attached {
            let AsyncIdentity { mailbox, links, .. } = &*self.identity;
            let links = std::mem::take(&mut *links.lock());
            mailbox.end(Exit::Stopped);
            self.kernel.clean_up(self.kernel.id(), mailbox, links, None);
        }
    }
}

impl Kernel {
    /// For whom this handle acts: [`AgentId::HOST`], or an async agent.
    pub fn id(&self) -> AgentId {
        self.origin().by
    }

    #[doc(hidden)]
    pub fn origin(&self) -> Origin {
        let fixed = self.origin.unwrap_or(Origin::new(AgentId::HOST, None));
        self.identity.as_ref().map_or(fixed, |identity| *identity.origin.lock())
    }

    /// Changes the organisation, through the governing stage if there is one.
    pub(super) async fn change(&self, agent: AgentId, change: &Change) -> Result<(), RoleError> {
        loop {
            let answer = match self.organise(agent, change) {
                Verdict::Done(result) => Some(result),
                Verdict::Governed(inbox) => {
                    inbox.ask(|reply| Order::Organise(agent, change.clone(), Some(reply))).await
                }
            };
            if let Some(result) = answer {
                return result;
            }
        }
    }

    /// Launches an agent that ends when its future does.
    #[doc(hidden)]
    pub async fn launch_task<M: Send + 'static, F: Future<Output = Result> + Send + 'static>(
        &self,
        roles: impl Roles<M>,
        agent: impl FnOnce(TaskContext<M>) -> F + Send + 'static,
    ) -> Result<Address<M>, LifeError> {
        let (requests, cx) = (RoleRequests::of(roles), self.new_context(false)?);
        let (id, identity) = (cx.id(), cx.identity.clone());
        let (kernel, (started, has_started)) = (self.clone(), oneshot::channel());
        let life = async move {
            let clean_up = |exit| {
                kernel.clean_up(
                    id,
                    &identity.mailbox,
                    std::mem::take(&mut identity.links.lock()),
                    exit,
                )
            };
            if let Err(error) = cx.join_all(requests).await {
                clean_up(None);
                return drop(started.send(Err(error.into())));
            }
            kernel.announce(Topic::LifeCycle, || (kernel.now(), Event::Launched { agent: id }));
            _ = started.send(Ok(Address::new(id, None)));
            let exit = kernel.supervise_future(&identity.mailbox, async { agent(cx).await }).await;
            identity.mailbox.end(exit.clone());
            clean_up(Some(&exit));
        };
        self.core.tasks.spawn_on(life, &self.core.runtime);
        has_started.await.unwrap_or(Err(LifeError::ShuttingDown))
    }

    /// Makes the caller an async agent, until it drops the context.
    #[doc(hidden)]
    pub fn attach<M>(&self) -> Result<TaskContext<M>, LifeError> {
        self.new_context(true)
    }

    fn new_context<M>(&self, is_attached: bool) -> Result<TaskContext<M>, LifeError> {
        let mailbox = Mailbox::new(Owner::Async, self.mailbox);
        let origin = Mutex::new(Origin::new(self.core.enrol(&mailbox, self.service)?, None));
        let identity = Arc::new(AsyncIdentity {
            mailbox,
            origin,
            links: Mutex::default(),
            clock: Mutex::default(),
        });
        let kernel = Kernel {
            identity: Some(identity.clone()),
            mailbox: Self::MAILBOX,
            ..self.for_agents()
        };
        Ok(TaskContext {
            kernel,
            identity,
            skipped: Mutex::default(),
            is_attached,
            mail: PhantomData,
        })
    }

    /// Runs an async agent's code until it returns, is killed, or outstays a stop.
    async fn supervise_future(
        &self,
        mailbox: &Mailbox,
        code: impl Future<Output = Result>,
    ) -> Exit {
        let (mut code, mut grace) = (Box::pin(AssertUnwindSafe(code).catch_unwind()), None);
        let exit =
            poll_fn(|cx| {
                let stopping = match mailbox.supervise_future(cx.waker()) {
                    Some(Exit::Stopped) => true,
                    Some(exit) => return Poll::Ready(exit),
                    None => false,
                };
                if let Poll::Ready(result) = code.poll_unpin(cx) {
                    let result = result.unwrap_or_else(|panic| Err(panicked(panic)));
                    return Poll::Ready(result.map_or_else(
                        |error| Exit::Failed(format!("{error:#}")),
                        |()| Exit::Stopped,
                    ));
                }
                match stopping {
                    true => grace
                        .get_or_insert_with(|| Box::pin(tokio::time::sleep(self.grace)))
                        .poll_unpin(cx)
                        .map(|()| Exit::Aborted),
                    false => Poll::Pending,
                }
            })
            .await;
        discard(code).map_or_else(|error| Exit::Failed(format!("{error:#}")), |()| exit)
    }
}
