//! An async agent's mail.

use super::AsyncContext;
use super::process::{
    current::{self, Current},
    waits::{self, Awaited, Pending},
};
use crate::{
    World,
    errand::{Errand, Sent},
    outbox::Request,
};
use futures::{FutureExt, future::BoxFuture};
use rolecall_kernel::{
    Answer, Answers, AskError, Envelope, IntoTime, Kernel, Question, Recipient, Role, SendError,
    Ticket, Time, Unanswered, Undelivered,
    custody::{AnswerKind, Draft, Origin, Payload, Purpose, ServiceRequest, Target, Waiting},
};
use std::{
    any::type_name,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

async fn send<T: 'static>(
    draft: impl FnOnce(&mut Current) -> Draft,
) -> Result<usize, SendError<T>> {
    let wait = current::with(|it| {
        let draft = draft(it);
        it.start_awaited(Errand::Mail(draft))
    });
    let sent: Option<Sent> = if wait.is_some() { Pending(wait).await.open() } else { None };
    sent.unwrap_or(Ok(0)).map_err(|(mail, why)| SendError::new(mail, why))
}

/// Dropping it closes the question, so that a later answer is a dead letter.
struct Asking(Option<Ticket>);

impl Asking {
    fn close(&mut self) {
        self.0 = None;
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        if let Some(ticket) = self.0 {
            current::try_with(|it| it.request(Request::Service(ServiceRequest::Cancel(ticket))));
        }
    }
}

type Copy = Option<fn(&Payload) -> Payload>;

/// Asks at once, and gives the ticket with the answer to come.
fn ask<A: 'static>(
    target: Target,
    (question, copy): (Payload, Copy),
    timeout: Time,
    kind: AnswerKind,
) -> (Ticket, impl Future<Output = A>) {
    let (wait, ticket) = current::with(|it| {
        let wait = it.waits.add(Awaited::Answer, None);
        let (ticket, draft) = (it.ticket(wait, Waiting::InTime), it.draft(target, question));
        let purpose = Purpose::Ask(Box::new((ticket, timeout, kind)));
        it.start(Errand::Mail(Draft { copy, purpose, ..draft }));
        (wait, ticket)
    });
    let mut open = Asking(Some(ticket));
    let answer = async move {
        let answer = Pending(Some(wait)).await;
        open.close();
        answer.open().expect("its kind has made it")
    };
    (ticket, answer)
}

impl<M: Send + 'static, W: World> AsyncContext<M, W> {
    /// The next message, or `None` once the agent should stop. Dropping the future loses nothing,
    /// so it can be given a time-out.
    pub async fn recv(&self) -> Option<(M, Envelope)> {
        self.recv_if(|_| true).await
    }

    /// The first message that is `wanted`. The others keep their order, and their room in the mailbox.
    pub async fn recv_if(&self, wanted: impl FnMut(&M) -> bool) -> Option<(M, Envelope)> {
        match self.task() {
            Some(task) => task.recv_if(wanted).await,
            None => waits::recv_if(wanted).await,
        }
    }

    /// Sends a message to an address, or to one other player of a role, or else hands it back. A free
    /// agent waits while the receiver's mailbox is full.
    pub async fn send<T: Send + 'static>(
        &self,
        to: impl Recipient<T>,
        mail: T,
    ) -> Result<(), SendError<T>> {
        let to = to.into();
        match self.task() {
            Some(task) => task.send(to, mail).await,
            None => send(|it| it.draft(to.target, Payload::new(mail))).await.map(drop),
        }
    }

    /// Sends a copy of a message to every other player of a role, and returns their number.
    pub async fn broadcast<T: Clone + Send + 'static>(
        &self,
        role: Role<T>,
        mail: T,
    ) -> Result<usize, SendError<T>> {
        let Some(task) = self.task() else {
            let (all, copy) = (Target::All(role.into()), Some(Payload::copy::<T> as _));
            return send(|it| Draft { copy, ..it.draft(all, Payload::new(mail)) }).await;
        };
        task.broadcast(role, mail).await
    }

    /// Answers a message. It fails if the asker no longer waits, which is seldom a reason to end.
    pub async fn reply_to<T: Send + 'static>(
        &self,
        to: &Envelope,
        mail: T,
    ) -> Result<(), SendError<T>> {
        match self.task() {
            Some(task) => task.reply_to(to, mail).await,
            None => send(|it| to.reply(it.id(), Payload::new(mail))).await.map(drop),
        }
    }

    /// Asks a question, and waits for the reply. It fails at once if the asked agent ends, or if
    /// that agent is itself waiting, however indirectly, for this one.
    pub async fn ask<R: Send + 'static, T: Send + 'static>(
        &self,
        to: impl Recipient<T>,
        question: T,
        timeout: impl IntoTime,
    ) -> Result<R, AskError> {
        let (to, timeout) = (to.into(), time_out(timeout));
        if let Some(task) = self.task() {
            return task.ask(to, question, timeout.as_duration()).await;
        }
        let kind = Answer::<R>::finish::<Answer<R>>();
        ask::<Answer<R>>(to.target, (Payload::new(question), None), timeout, kind).1.await.reply
    }

    /// Like [`ask`](Self::ask), for a question that names its reply. One that was not delivered is handed back.
    pub async fn request<Q: Question>(
        &self,
        to: impl Recipient<Q>,
        question: Q,
        timeout: impl IntoTime,
    ) -> Result<Q::Reply, Unanswered<Q>> {
        let (to, timeout) = (to.into(), time_out(timeout));
        if let Some(task) = self.task() {
            return task.request(to, question, timeout.as_duration()).await;
        }
        let kind = Answer::<Q::Reply>::finish::<Answer<Q::Reply>>();
        let (ticket, answer) =
            ask::<Answer<Q::Reply>>(to.target, (Payload::new(question), None), timeout, kind);
        let back = self.core.returns.expect(ticket);
        answer.await.reply.map_err(|reason| back.unanswered(reason))
    }

    /// Like [`reply_to`](Self::reply_to), with the reply that a question names.
    pub fn answer<Q: Question>(
        &self,
        to: &Envelope,
        _: &Q,
        reply: Q::Reply,
    ) -> impl Future<Output = Result<(), SendError<Q::Reply>>> + Send {
        self.reply_to(to, reply)
    }

    /// A handle for another task. What it sends is from this agent, and follows from the message that this
    /// agent has received last.
    #[expect(
        clippy::should_implement_trait,
        reason = "it hides the kernel's, which would act for the host"
    )]
    pub fn clone(&self) -> Kernel {
        let own = self.task().map_or_else(|| Origin::new(self.id(), None), |task| task.origin());
        self.acting_as(own)
    }

    /// Asks every other player of a role, and waits until all have replied or ended, or the time is up.
    pub async fn ask_all<R: Send + 'static, T: Clone + Send + 'static>(
        &self,
        role: Role<T>,
        question: T,
        timeout: impl IntoTime,
    ) -> Answers<R> {
        let timeout = time_out(timeout);
        if let Some(task) = self.task() {
            return task.ask_all(role, question, timeout.as_duration()).await;
        }
        let question = (Payload::new(question), Some(Payload::copy::<T> as _));
        ask(Target::All(role.into()), question, timeout, Answers::<R>::finish::<Answers<R>>())
            .1
            .await
    }

    /// What can write in its name without borrowing the context.
    #[doc(hidden)]
    pub fn outlet(&self) -> Outlet {
        Outlet(self.task().map(|task| Arc::new(task.delegate())))
    }
}

/// A time-out that is longer than the clock can count, such as `Duration::MAX`, is as good as none.
fn time_out(timeout: impl IntoTime) -> Time {
    match timeout.into_time() {
        Err(rolecall_kernel::TimeError::OutOfRange(units)) if units > 0.0 => Time::MAX,
        timeout => timeout.unwrap_or_else(|error| panic!("{error}")),
    }
}

/// Sends an async agent's requests to a service.
#[derive(Clone, Debug)]
pub struct Outlet(Option<Arc<Kernel>>);

impl Outlet {
    /// Sends a message without waiting, as a `drop` must.
    pub fn send<T: Send + 'static>(&self, to: Role<T>, mail: T) {
        let Some(kernel) = self.0.clone() else {
            current::try_with(|it| {
                let draft = it.draft(Target::Next(to.into()), Payload::new(mail));
                it.start(Errand::Mail(draft));
            });
            return;
        };
        let core = kernel.core.clone();
        let send = async move { drop(kernel.send(to, mail).await) };
        let mut send = Box::pin(tokio::task::unconstrained(send));
        if (&mut send).now_or_never().is_none() {
            core.tasks.spawn_on(send, &core.runtime);
        }
    }

    /// Asks a question that has no time-out.
    pub fn ask<R: Send + 'static, T: Send + 'static>(&self, to: Role<T>, question: T) -> Reply<R> {
        let Some(kernel) = self.0.clone() else {
            return Reply(Asked::Held(Pending(Some(current::with(|it| {
                let wait = it.waits.add_for(Awaited::Reply, rolecall_kernel::AnyRole::from(to));
                let purpose = Purpose::Await(it.ticket(wait, Waiting::ForEver));
                let draft = it.draft(Target::Next(to.into()), Payload::new(question));
                it.start(Errand::Mail(Draft { purpose, ..draft }));
                wait
            })))));
        };
        let ask = async move { kernel.ask(to, question, Time::MAX.as_duration()).await };
        Reply(Asked::Task(Box::pin(ask)))
    }
}

/// The future of [`Outlet::ask`].
pub struct Reply<R>(Asked<R>);

enum Asked<R> {
    Task(BoxFuture<'static, Result<R, AskError>>),
    Held(Pending),
}

impl<R: 'static> Reply<R> {
    /// Reads what has come to [`Agent::answer`](crate::Agent::answer) for a question with no time-out.
    pub fn open(mut answer: Payload) -> Result<R, AskError> {
        answer.take_as().ok_or_else(|| {
            let wrong = Undelivered::WrongType(type_name::<R>().into(), answer.type_name().into());
            answer.open().unwrap_or(wrong.into())
        })
    }
}

impl<R: 'static> Future for Reply<R> {
    type Output = Result<R, AskError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Self::Output> {
        match &mut self.0 {
            Asked::Task(ask) => ask.poll_unpin(cx),
            Asked::Held(wait) => wait.poll_unpin(cx).map(Self::open),
        }
    }
}
