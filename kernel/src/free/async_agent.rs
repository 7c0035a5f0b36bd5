//! Agents written as one `async fn`.

use super::Desk;
use crate::{
    Address, AgentId, AnyRole, Envelope, Event, Exit, Kernel, LifeError, Result, Role, RoleError,
    Roles, Rules, Topic, Undelivered,
    error::{discard, panicked},
    mail::{Item, Letter, MailKind, Mailbox, Office, Owner, Ties, Timers},
    organisation::{Change, Verdict},
    outbox::Origin,
    role::Cast,
    stage::Order,
};
use futures::FutureExt;
use parking_lot::Mutex;
use std::{
    collections::VecDeque, future::poll_fn, marker::PhantomData, ops::Deref,
    panic::AssertUnwindSafe, sync::Arc, task::Poll,
};
use tokio::sync::oneshot;

/// What lets a kernel handle act for an async agent.
pub(crate) struct Voice {
    mailbox: Arc<Mailbox>,
    origin: Mutex<Origin>,
    pub(super) ties: Mutex<Ties>,
}

/// An async agent's mailbox and identity. `M` is its mail type.
///
/// It dereferences to a [`Kernel`] that acts for the agent, so `cx.send(..)` and `cx.ask(..)` carry
/// its identity, and name the message it last received as their cause.
pub struct AsyncContext<M> {
    kernel: Kernel,
    voice: Arc<Voice>,
    /// Mail that a selective receive has passed over, already turned into `M`.
    /// The lock is never contended, and only lets the context be shared.
    skipped: Mutex<VecDeque<Letter>>,
    mail: PhantomData<fn() -> M>,
}

impl<M> Deref for AsyncContext<M> {
    type Target = Kernel;
    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

impl<M: Send + 'static> AsyncContext<M> {
    /// This agent's address, whatever roles it plays.
    pub fn address(&self) -> Address<M> {
        Address::new(self.id(), None)
    }

    /// The next message, or `None` once the agent should stop. Dropping the future loses nothing,
    /// so it can be given a time-out.
    pub async fn recv(&mut self) -> Option<(M, Envelope)> {
        self.recv_if(|_| true).await
    }

    /// The first message that is `wanted`. The others keep their order, and their room in the mailbox.
    pub async fn recv_if(&mut self, mut wanted: impl FnMut(&M) -> bool) -> Option<(M, Envelope)> {
        tokio::task::coop::consume_budget().await;
        if !self.skipped.get_mut().is_empty() && self.voice.mailbox.exit().is_some() {
            return None;
        }
        let mut wanted =
            |letter: &Letter| letter.payload.as_any().downcast_ref().is_some_and(&mut wanted);
        let mut found = self.skipped.get_mut().iter().position(&mut wanted);
        while found.is_none() {
            let mailbox = &self.voice.mailbox;
            let item = poll_fn(|cx| mailbox.poll_item(cx.waker())).await?;
            if let Some(letter) = self.unwrap(item)
                && wanted(self.skipped.get_mut().push_back_mut(letter))
            {
                found = Some(self.skipped.get_mut().len() - 1);
            }
        }
        let Letter { envelope, payload, .. } = self.skipped.get_mut().remove(found?)?;
        self.kernel.desk(|desk| {
            // Hooks must not run under the lock of its ties.
            if self.kernel.core.hooks.wants(crate::Topic::Mail) {
                desk.ties.roles.clone_from(&self.voice.ties.lock().roles);
            }
            desk.handled(&envelope, &payload)
        });
        self.voice.mailbox.make_room(1);
        self.with_ties(|desk| desk.owe(&envelope));
        *self.voice.origin.lock() = envelope.handling();
        Some((payload.open()?, envelope))
    }

    fn with_ties<T>(&self, work: impl FnOnce(&mut Desk) -> T) -> T {
        work(&mut Desk {
            kernel: &self.kernel,
            ties: &mut self.voice.ties.lock(),
            timers: &mut Timers::default(),
            heir: None,
        })
    }

    fn unwrap(&self, item: Item) -> Option<Letter> {
        let mail = MailKind::of::<M, M>();
        let Item::Letter(mut letter) = item else {
            self.with_ties(|desk| desk.open(item, mail));
            return None;
        };
        let translated = self.kernel.desk(|desk| letter.translate(mail, desk));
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
        self.join_cast(Cast::of(roles)).await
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
        self.change(self.id(), &change).await.map(|()| change.note(&mut self.voice.ties.lock()))
    }

    async fn join_cast(&self, cast: Cast) -> Result<(), RoleError> {
        for casting in cast.0 {
            self.enter(Change::Join(casting)).await?;
        }
        Ok(())
    }

    async fn enter(&self, change: Change) -> Result<(), RoleError> {
        // Noted first, so that the role is given up even if the agent is aborted while it waits.
        change.note(&mut self.voice.ties.lock());
        self.change(self.id(), &change).await.inspect_err(|_| {
            let roles = &mut self.voice.ties.lock().roles;
            roles.iter().rposition(|role| *role == change.role().id).map(|at| roles.remove(at));
        })
    }
}

impl<M> AsyncContext<M> {
    fn discard(&self, letter: Letter, why: Undelivered) {
        self.kernel.desk(|desk| desk.bounce(Item::Letter(letter), why, &Exit::Unknown));
        self.voice.mailbox.make_room(1);
    }
}

impl<M> Drop for AsyncContext<M> {
    fn drop(&mut self) {
        std::mem::take(self.skipped.get_mut())
            .into_iter()
            .for_each(|letter| self.discard(letter, Undelivered::Ended));
    }
}

impl Kernel {
    /// For whom this handle acts: [`AgentId::HOST`], or an async agent.
    pub fn id(&self) -> AgentId {
        self.origin().by
    }

    pub(super) fn origin(&self) -> Origin {
        let cause = self.conversation.map(|it| (it, it));
        let host = Origin { cause, ..Origin::new(AgentId::HOST, None) };
        self.voice.as_ref().map_or(host, |voice| *voice.origin.lock())
    }

    /// Changes the organisation, through the governing stage if there is one.
    pub(super) async fn change(&self, agent: AgentId, change: &Change) -> Result<(), RoleError> {
        loop {
            let answer = match self.organise(agent, change) {
                Verdict::Done(result) => Some(result),
                Verdict::Governed(inbox) => {
                    Order::ask(&inbox, |reply| Order::Organise(agent, change.clone(), Some(reply)))
                        .await
                }
            };
            if let Some(result) = answer {
                return result;
            }
        }
    }

    /// Launches an async agent, which ends when its future does. It cannot be stepped.
    ///
    /// ```
    /// # use rolecall_kernel::*;
    /// # use std::time::Duration;
    /// const DOUBLER: Role<u32> = Role::new("maths/doubler");
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result {
    /// let kernel = Kernel::new();
    /// kernel.launch_async(DOUBLER, async |mut cx: AsyncContext<u32>| {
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
    pub async fn launch_async<M: Send + 'static, F: Future<Output = Result> + Send + 'static>(
        &self,
        roles: impl Roles<M>,
        agent: impl FnOnce(AsyncContext<M>) -> F + Send + 'static,
    ) -> Result<Address<M>, LifeError> {
        let (cast, mailbox) = (Cast::of(roles), Mailbox::new(Owner::Async, self.mailbox));
        let id = self.core.enrol(&mailbox, self.service)?;
        let voice = Arc::new(Voice {
            mailbox,
            origin: Mutex::new(Origin::new(id, None)),
            ties: Mutex::default(),
        });
        let kernel = Kernel {
            voice: Some(voice.clone()),
            service: false,
            mailbox: Self::MAILBOX,
            ..self.clone()
        };
        let cx = AsyncContext {
            kernel,
            voice: voice.clone(),
            skipped: Mutex::default(),
            mail: PhantomData,
        };
        let (kernel, (started, has_started)) = (self.clone(), oneshot::channel());
        let life = async move {
            let bury = |exit| {
                kernel.bury(id, &voice.mailbox, std::mem::take(&mut voice.ties.lock()), exit)
            };
            if let Err(error) = cx.join_cast(cast).await {
                bury(None);
                return drop(started.send(Err(error.into())));
            }
            kernel.announce(Topic::LifeCycle, || (kernel.now(), Event::Launched { agent: id }));
            _ = started.send(Ok(Address::new(id, None)));
            let exit = kernel.mind(&voice.mailbox, async { agent(cx).await }).await;
            voice.mailbox.end(exit.clone());
            bury(Some(&exit));
        };
        self.core.tasks.spawn_on(life, &self.core.runtime);
        has_started.await.unwrap_or(Err(LifeError::ShuttingDown))
    }

    /// Runs an async agent's code until it returns, is killed, or outstays a stop.
    async fn mind(&self, mailbox: &Mailbox, code: impl Future<Output = Result>) -> Exit {
        let (mut code, mut grace) = (Box::pin(AssertUnwindSafe(code).catch_unwind()), None);
        let exit =
            poll_fn(|cx| {
                let stopping = match mailbox.mind(cx.waker()) {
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
