//! Mail from the host and from async agents, which can wait for room and for answers.

use super::{office::Office, waiter::Waiter};
use crate::{
    AgentId, Answer, Answers, AskError, Envelope, Exit, Kernel, Recipient, Role, Ticket,
    Undelivered,
    error::panicked,
    mail::{Draft, Item, Letter, OpenQuestion, Origin, Signal},
    organisation::Route,
    payload::{MailKind, Payload},
    role::Target,
};
use futures::{FutureExt, future::BoxFuture};
use std::{
    fmt, future::poll_fn, panic::AssertUnwindSafe, sync::atomic::Ordering::Relaxed, task::Poll,
    time::Duration,
};
use tokio_util::sync::CancellationToken;

/// A message that was not sent, and why.
#[non_exhaustive]
pub struct SendError<T> {
    /// The message.
    pub mail: T,
    /// Why it came back.
    pub reason: Undelivered,
}

impl<T: 'static> SendError<T> {
    #[doc(hidden)]
    pub fn new(payload: Payload, reason: Undelivered) -> Self {
        Self { mail: payload.open().expect("the sender's own message"), reason }
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("SendError").field("reason", &self.reason).finish_non_exhaustive()
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the message was not sent: {}", self.reason)
    }
}

impl<T> std::error::Error for SendError<T> {}

/// A message with its route, but no receiver chosen from it yet.
struct Sending<'a> {
    kernel: &'a Kernel,
    origin: Origin,
    route: Route,
    question: Option<Ticket>,
    answers: Option<Ticket>,
}

impl Sending<'_> {
    fn letter(&self, to: AgentId, payload: Payload) -> Item {
        let envelope = self
            .kernel
            .office(|office| office.envelope(&self.origin, &self.route, to, self.question));
        Item::Letter(Letter { envelope, payload, answers: self.answers.map(Box::new) })
    }

    /// Waits for room. A message counts as sent only once a mailbox has it.
    async fn push(&self, to: AgentId, payload: Payload) -> Result<(), (Payload, Undelivered)> {
        tokio::task::coop::consume_budget().await;
        if let Some(why) = &self.route.refusal {
            return Err((payload, why.clone()));
        }
        let (core, mut payload) = (&self.kernel.core, Some(payload));
        poll_fn(move |cx| {
            let letter = self.letter(to, payload.take().expect("put back below"));
            let Err((Item::Letter(letter), why)) = core.post(letter, Some(cx.waker())) else {
                return Poll::Ready(Ok(()));
            };
            core.counters.returned.fetch_add(1, Relaxed);
            if why != Undelivered::MailboxFull {
                return Poll::Ready(Err((letter.payload, why)));
            }
            payload = Some(letter.payload);
            Poll::Pending
        })
        .await
    }

    /// Like `push`, with a dead letter for a message that does not arrive.
    async fn push_or_bounce(&self, to: AgentId, payload: Payload) -> bool {
        let Err((payload, why)) = self.push(to, payload).await else { return true };
        let letter = self.letter(to, payload);
        self.kernel.office(|office| office.bounce(letter, why, &Exit::Unknown));
        false
    }

    async fn push_one<T: 'static>(&self, payload: Payload) -> Result<(), SendError<T>> {
        self.push(self.route.receivers[0], payload)
            .await
            .map_err(|(mail, why)| SendError::new(mail, why))
    }
}

impl Kernel {
    fn sending(&self, origin: Origin, target: Target) -> Sending<'_> {
        let draw = self.core.seed.numbered(self.core.counters.stamped.load(Relaxed)).bits();
        let mut route = self
            .core
            .directory
            .route(&Draft { draw, ..Draft::new(origin, target, Payload::new(())) });
        route.from_role =
            route.from_role.or_else(|| self.identity.as_ref()?.links.lock().roles.first().copied());
        Sending { kernel: self, origin, route, question: None, answers: None }
    }

    /// Sends a message to an address, or to one other player of a role. It waits while the
    /// receiver's mailbox is full.
    pub async fn send<T: Send + 'static>(
        &self,
        to: impl Recipient<T>,
        mail: T,
    ) -> Result<(), SendError<T>> {
        self.sending(self.origin(), to.into().target).push_one(Payload::new(mail)).await
    }

    /// Sends a copy of a message to every other player of a role, and returns how many took it.
    pub async fn broadcast<T: Clone + Send + 'static>(
        &self,
        role: Role<T>,
        mail: T,
    ) -> Result<usize, SendError<T>> {
        let sending = self.sending(self.origin(), Target::All(role.any));
        if let Some(reason) = sending.route.refusal.clone() {
            return Err(SendError { mail, reason });
        }
        let mut reached = 0;
        for to in &sending.route.receivers {
            reached += usize::from(sending.push_or_bounce(*to, Payload::new(mail.clone())).await);
        }
        Ok(reached)
    }

    /// Answers a message. It fails if the asker no longer waits, which is seldom a reason to end.
    ///
    /// Any handle but an agent's own answers in the name of the agent that was asked, so an agent can pass
    /// an envelope to a task.
    pub async fn reply_to<T: Send + 'static>(
        &self,
        to: &Envelope,
        mail: T,
    ) -> Result<(), SendError<T>> {
        let mut by = self.id();
        match (&self.identity, to.question) {
            (Some(identity), Some(ticket)) => _ = identity.links.lock().owed.remove(&ticket),
            (None, Some(ticket)) => {
                by = to.to;
                self.office(|office| office.post(Signal::Forget(ticket).for_agent(by)));
            }
            _ => {}
        }
        let Draft { origin, target, payload, .. } = to.reply(by, Payload::new(mail));
        Sending { answers: to.question, ..self.sending(origin, target) }.push_one(payload).await
    }

    /// Asks a question, and waits for the reply. It fails at once if the asked agent ends, or if
    /// that agent is itself waiting, however indirectly, for this one.
    pub async fn ask<R: Send + 'static, T: Send + 'static>(
        &self,
        to: impl Recipient<T>,
        question: T,
        timeout: Duration,
    ) -> Result<R, AskError> {
        let mut question = Some(question);
        let once = move || Payload::new(question.take().expect("there is one receiver"));
        Answer::new(self.inquire::<R>(Waiter::new(self), to.into().target, once, timeout).await)
            .reply
    }

    /// Asks every other player of a role, and waits until all have replied or ended, or the time is up.
    pub async fn ask_all<R: Send + 'static, T: Clone + Send + 'static>(
        &self,
        role: Role<T>,
        question: T,
        timeout: Duration,
    ) -> Answers<R> {
        Answers::new(
            self.inquire::<R>(
                Waiter::new(self),
                Target::All(role.any),
                move || Payload::new(question.clone()),
                timeout,
            )
            .await,
        )
    }

    pub(super) async fn inquire<R: Send + 'static>(
        &self,
        mut waiter: Waiter,
        target: Target,
        mut question: impl FnMut() -> Payload,
        timeout: Duration,
    ) -> OpenQuestion {
        let _under_way = self.core.spawned.token();
        let sending =
            Sending { question: Some(waiter.ticket), ..self.sending(self.origin(), target) };
        let mut open_question = OpenQuestion::new(waiter.ticket, &sending.route.receivers);
        let exchange = async {
            for &to in &sending.route.receivers {
                if sending.route.refusal.is_none()
                    && let Err(cycle) =
                        self.core.waiters.start_waiting(waiter.owner, waiter.ticket, to)
                {
                    open_question.hear(to, Err(AskError::Cycle(cycle)));
                } else {
                    waiter.awaited.insert(to);
                    sending.push_or_bounce(to, question()).await;
                }
            }
            while !open_question.awaited.is_empty() {
                let item = waiter.next().await;
                self.hear(&mut waiter, &mut open_question, item, MailKind::of::<R, R>());
            }
        };
        // Whoever is still awaited when the time is up counts as missing.
        if tokio::time::timeout(timeout, exchange).await.is_err() {
            while let Some(item) = tokio::task::unconstrained(waiter.next()).now_or_never() {
                self.hear(&mut waiter, &mut open_question, item, MailKind::of::<R, R>());
            }
        }
        open_question
    }

    fn hear(
        &self,
        waiter: &mut Waiter,
        open_question: &mut OpenQuestion,
        item: Item,
        reply: &MailKind,
    ) {
        match item {
            Item::Letter(letter) if waiter.awaited.remove(&letter.envelope.from) => {
                open_question.hear(
                    letter.envelope.from,
                    self.office(|office| office.read_reply(letter, reply)),
                );
            }
            Item::Signal(_, signal) => {
                if let Signal::Unanswered(by, why) = *signal {
                    waiter.awaited.remove(&by);
                    open_question.hear(by, Err(why));
                }
            }
            late => self.office(|office| office.bounce(late, Undelivered::Late, &Exit::Unknown)),
        }
    }

    /// Runs a steppable agent's future, and mails it the result.
    pub(crate) fn run_for(
        &self,
        origin: Origin,
        work: BoxFuture<'static, Payload>,
        ended: CancellationToken,
    ) {
        let kernel = self.clone();
        let under_way = self.core.spawned.token();
        let request = async move {
            let _under_way = under_way;
            match AssertUnwindSafe(work).catch_unwind().await {
                Ok(mail) => {
                    _ = kernel
                        .sending(origin, Target::Reply(origin.by, origin.role))
                        .push_or_bounce(origin.by, mail)
                        .await
                }
                Err(panic) => {
                    let end = Signal::End(
                        Exit::Failed(panicked(panic).to_string()),
                        Ticket::of(AgentId::NOBODY),
                    );
                    kernel.office(|office| office.post(end.for_agent(origin.by)));
                }
            }
        };
        self.core.tasks.spawn_on(ended.run_until_cancelled_owned(request), &self.core.runtime);
    }
}
