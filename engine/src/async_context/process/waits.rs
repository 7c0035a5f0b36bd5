//! What a process waits for.
//!
//! Each poll releases one wait alone: that which was over first. So a race has the same winner in
//! whatever order its sides are polled, also where a periodic turn finds several of them over.

use super::{current, waking::Signal};
use rolecall_kernel::{
    AgentId, AnyRole, Envelope, Exit, Time,
    custody::{Origin, Payload, Streams},
};
use smallvec::SmallVec;
use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

/// How often a process may go on within commits before it must take a turn. It is below a stage's
/// limit on a chain of causes.
const MAX_CHAIN: u16 = 50_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Awaited {
    Errand,
    Outcome,
    /// To a question that has a time-out.
    Answer,
    /// To one that has none.
    Reply,
    Mail,
    Exit,
    Time,
}

struct Wait {
    number: u32,
    awaited: Awaited,
    is_released: bool,
    /// Whether it is a sleep that was begun in this turn, which lets others have theirs first.
    is_fresh: bool,
    over_at: Option<Time>,
    /// What has come. Before that, it may say whom the wait is for.
    value: Payload,
}

/// What most processes never need.
#[derive(Default)]
pub(super) struct Rare {
    /// Each with its number and its time of arrival.
    mail: VecDeque<(u64, Time, Envelope, Payload)>,
    received: u64,
    /// Of the message that it has received last.
    origin: Option<Origin>,
    /// The waits for its influences, in their order.
    outcomes: VecDeque<u32>,
    /// Of the waits that are polled by a combinator with wakers of its own.
    wakers: Vec<(u32, Waker)>,
    /// Of the waker that such a combinator has kept.
    pub signal: Option<Arc<Signal>>,
}

#[derive(Default)]
pub(crate) struct Waits {
    open: SmallVec<[Wait; 1]>,
    pub streams: Streams,
    rare: Option<Box<Rare>>,
    latest: u32,
    chain: u16,
    is_stopped: bool,
}

impl Waits {
    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub(super) fn origin(&self, of_turn: Origin) -> Origin {
        self.rare.as_ref().and_then(|it| it.origin).unwrap_or(Origin { cause: None, ..of_turn })
    }

    pub fn next_number(&mut self) -> u32 {
        self.latest = self.latest.wrapping_add(1);
        self.latest
    }

    #[inline]
    pub fn add(&mut self, awaited: Awaited, over_at: Option<Time>) -> u32 {
        let (number, is_fresh, value) =
            (self.next_number(), awaited == Awaited::Time, Payload::new(()));
        self.open.push(Wait { number, awaited, is_released: false, is_fresh, over_at, value });
        if awaited == Awaited::Outcome {
            self.rare().outcomes.push_back(number);
        }
        number
    }

    /// A wait that is for an agent or a role.
    pub fn add_for<T: Send + 'static>(&mut self, awaited: Awaited, whom: T) -> u32 {
        let number = self.add(awaited, None);
        self.open
            .last_mut()
            .into_iter()
            .zip([whom])
            .for_each(|(it, whom)| it.value = Payload::new(whom));
        number
    }

    fn remove(&mut self, number: u32) -> Option<Payload> {
        self.rare.iter_mut().for_each(|rare| rare.wakers.retain(|it| it.0 != number));
        let at = self.open.iter().position(|wait| wait.number == number)?;
        Some(self.open.swap_remove(at).value)
    }

    fn unreleased(&self) -> impl Iterator<Item = &Wait> {
        self.open.iter().filter(|wait| !wait.is_released)
    }

    pub(super) fn next_time(&self) -> Option<Time> {
        self.unreleased().filter_map(|wait| wait.over_at).min()
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.unreleased().next().is_some()
    }

    pub(super) fn is_blocked(&self) -> bool {
        matches!(&self.open[..], [Wait { awaited: Awaited::Reply, over_at: None, .. }])
    }

    pub(super) fn has_combinator(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| !rare.wakers.is_empty())
    }

    pub(super) fn signal(&self) -> Option<&Signal> {
        self.rare.as_ref()?.signal.as_deref()
    }

    pub(super) fn begin_turn(&mut self) {
        self.chain = 0;
        self.open.iter_mut().for_each(|wait| wait.is_fresh = false);
    }

    pub(super) fn may_go_on(&mut self) -> bool {
        self.chain = self.chain.saturating_add(1);
        self.chain < MAX_CHAIN
    }

    /// Releases the wait that was over first, and returns whom to wake for it. A sleep loses a tie.
    #[inline]
    pub(super) fn release(&mut self, now: Time) -> Option<Option<Waker>> {
        let is_over = |wait: &&mut Wait| {
            !wait.is_released && !wait.is_fresh && wait.over_at.is_some_and(|at| at <= now)
        };
        let over = self.open.iter_mut().filter(is_over);
        let first = over.min_by_key(|it| (it.over_at, it.awaited == Awaited::Time, it.number))?;
        first.is_released = true;
        let mut wakers = self.rare.iter().flat_map(|rare| &rare.wakers);
        Some(wakers.find(|it| it.0 == first.number).map(|it| it.1.clone()))
    }

    pub(super) fn take_answer(
        &mut self,
        number: u32,
        answer: Payload,
        now: Time,
    ) -> Option<Awaited> {
        let wait = self.open.iter_mut().find(|wait| wait.number == number)?;
        (wait.value, wait.over_at) = (answer, Some(now));
        Some(wait.awaited)
    }

    pub(super) fn take_outcome(&mut self, outcome: Payload, now: Time) -> bool {
        let number = self.rare().outcomes.pop_front();
        number.and_then(|number| self.take_answer(number, outcome, now)).is_some()
    }

    pub(super) fn take_exit(&mut self, agent: AgentId, exit: &Exit, now: Time) -> bool {
        let is_for_it = |wait: &&mut Wait| {
            wait.awaited == Awaited::Exit && wait.value.as_any().downcast_ref() == Some(&agent)
        };
        let tell = |it: &mut Wait| (it.value, it.over_at) = (Payload::new(exit.clone()), Some(now));
        self.open.iter_mut().filter(is_for_it).map(tell).count() > 0
    }

    /// True if it waits for mail.
    fn tell_receivers(&mut self, now: Time) -> bool {
        let receivers = self.open.iter_mut().filter(|wait| wait.awaited == Awaited::Mail);
        receivers.map(|wait| _ = wait.over_at.get_or_insert(now)).count() > 0
    }

    pub(super) fn take_mail(&mut self, envelope: Envelope, mail: Payload, now: Time) -> bool {
        let rare = self.rare();
        rare.received += 1;
        rare.mail.push_back((rare.received, now, envelope, mail));
        self.tell_receivers(now)
    }

    pub(super) fn unread(&self) -> usize {
        self.rare.as_ref().map_or(0, |rare| rare.mail.len())
    }

    pub(super) fn drain_mail(&mut self) -> impl Iterator<Item = (Envelope, Payload)> + use<> {
        self.rare.take().into_iter().flat_map(|rare| rare.mail).map(|it| (it.2, it.3))
    }

    pub(super) fn stop(&mut self, now: Time) -> bool {
        self.is_stopped = true;
        self.tell_receivers(now)
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub(super) fn describe(&self) -> Vec<String> {
        let describe = |wait: &Wait| match (wait.awaited, wait.over_at, wait.value.as_any()) {
            (Awaited::Time, Some(time), _) => Some(format!("time {time}")),
            (_, Some(_), _) => Some("its turn".into()),
            (Awaited::Mail, ..) => Some("mail".into()),
            (Awaited::Exit, _, whom) => {
                Some(format!("the end of agent {}", whom.downcast_ref::<AgentId>()?))
            }
            (Awaited::Reply, _, whom) => {
                let name = whom.downcast_ref::<AnyRole>().and_then(|role| role.constant_name());
                Some(name.map_or("a resource".into(), |name| format!("`{name}`")))
            }
            _ => None,
        };
        self.unreleased().filter_map(describe).collect()
    }
}

/// An open wait of the current process. Dropping it gives the wait up.
pub(crate) struct Pending(pub Option<u32>);

impl Future for Pending {
    type Output = Payload;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Payload> {
        let number = self.0.expect("it is not polled once it is over");
        let is_foreign = !super::waking::is_own(cx.waker());
        let value = current::with(|current| {
            let waits = &mut current.waits;
            if waits.open.iter().any(|wait| wait.number == number && wait.is_released) {
                return waits.remove(number);
            } else if is_foreign {
                waits.rare().wakers.retain(|it| it.0 != number);
                waits.rare().wakers.push((number, cx.waker().clone()));
            }
            None
        });
        value.inspect(|_| self.0 = None).map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Pending {
    #[inline]
    fn drop(&mut self) {
        drop(self.0.and_then(|number| current::try_with(|it| it.waits.remove(number))));
    }
}

/// Begins a wait for the first message after `seen` that is `wanted`. Returns its number, and that of
/// the message if it is there already, unless the process has been stopped.
fn look_for_mail<M: 'static>(
    seen: &mut u64,
    wanted: impl FnMut(&M) -> bool,
) -> Option<(u32, Option<u64>)> {
    // The mail is taken out while `wanted` looks at it, as that may use the context.
    let take = |it: &mut current::Current| {
        (!it.waits.is_stopped).then(|| std::mem::take(&mut it.waits.rare().mail))
    };
    let (mail, mut wanted) = (current::with(take)?, wanted);
    let mut unseen = mail.range(mail.partition_point(|it| it.0 <= *seen)..);
    let found = unseen.find(|it| it.3.as_any().downcast_ref().is_some_and(&mut wanted));
    let (number, arrival) = found.map(|it| (it.0, it.1)).unzip();
    current::with(|it| {
        (*seen, it.waits.rare().mail) = (number.unwrap_or(it.waits.rare().received), mail);
        Some((it.waits.add(Awaited::Mail, arrival), number))
    })
}

/// The current process's first message that is `wanted`, or `None` once it has been stopped.
pub(crate) async fn recv_if<M: 'static>(
    mut wanted: impl FnMut(&M) -> bool,
) -> Option<(M, Envelope)> {
    let mut seen = 0;
    loop {
        let (wait, found) = look_for_mail(&mut seen, &mut wanted)?;
        Pending(Some(wait)).await;
        let taken = current::with(|current| {
            let rare = current.waits.rare();
            let at = rare.mail.binary_search_by_key(&found?, |it| it.0).ok()?;
            let (.., envelope, mail) = rare.mail.remove(at)?;
            (rare.origin, current.origin) = (Some(envelope.handling()), envelope.handling());
            Some((mail, envelope))
        });
        if let Some((mail, envelope)) = taken {
            return Some((mail.open()?, envelope));
        }
    }
}
