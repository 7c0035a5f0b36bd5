//! Questions whose type names that of their reply, and which come back if they are not delivered.

use super::waiter::Waiter;
use crate::{Answer, AskError, Envelope, Kernel, Recipient, SendError, Ticket, payload::Payload};
use dashmap::DashMap;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use std::{fmt, time::Duration};

/// A message that names the type of its reply, so that the compiler checks both sides.
///
/// ```compile_fail
/// # use rolecall_kernel::*;
/// struct Price;
/// impl Question for Price {
///     type Reply = u32;
/// }
/// async fn quote(kernel: Kernel, question: Price, envelope: Envelope) {
///     kernel.answer(&envelope, &question, "dear").await;
/// }
/// ```
pub trait Question: Send + 'static {
    /// What it is answered with.
    type Reply: Send + 'static;
}

/// A request that got no reply.
#[non_exhaustive]
pub struct Unanswered<Q> {
    /// The question, if it has reached nobody and has not left this node. It is then safe to ask again.
    pub question: Option<Q>,
    /// Why there is no reply.
    pub reason: AskError,
}

impl<Q> fmt::Debug for Unanswered<Q> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Unanswered").field("reason", &self.reason).finish_non_exhaustive()
    }
}

impl<Q> fmt::Display for Unanswered<Q> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.reason.fmt(f)
    }
}

impl<Q> std::error::Error for Unanswered<Q> {}

/// The requests under way, each with its question once that has become a dead letter.
#[derive(Default)]
pub struct Returns(DashMap<Ticket, Mutex<Option<Payload>>, FxBuildHasher>);

/// A request's place among those, until it is dropped.
pub struct Return<'a>(&'a Returns, Ticket);

impl Returns {
    pub fn expect(&self, ticket: Ticket) -> Return<'_> {
        self.0.insert(ticket, Mutex::default());
        Return(self, ticket)
    }

    pub fn put(&self, ticket: Ticket, question: Payload) {
        self.0.get(&ticket).map(|place| place.lock().replace(question));
    }
}

impl Return<'_> {
    pub fn unanswered<Q: 'static>(self, reason: AskError) -> Unanswered<Q> {
        let question = self.0.0.remove(&self.1).and_then(|(_, it)| it.into_inner()?.open());
        Unanswered { question, reason }
    }
}

impl Drop for Return<'_> {
    fn drop(&mut self) {
        self.0.0.remove(&self.1);
    }
}

impl Kernel {
    /// Like [`ask`](Self::ask), for a question that names its reply. One that was not delivered is handed back.
    pub async fn request<Q: Question>(
        &self,
        to: impl Recipient<Q>,
        question: Q,
        timeout: Duration,
    ) -> Result<Q::Reply, Unanswered<Q>> {
        let (waiter, mut question) = (Waiter::new(self), Some(question));
        let back = self.core.returns.expect(waiter.ticket);
        let once = move || Payload::new(question.take().expect("there is one receiver"));
        let asked = self.inquire::<Q::Reply>(waiter, to.into().target, once, timeout).await;
        Answer::new(asked).reply.map_err(|reason| back.unanswered(reason))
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
}
