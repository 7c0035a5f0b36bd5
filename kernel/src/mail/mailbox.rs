//! A free agent's mailbox, which also serves as a stage's inbox.
//!
//! A channel would not do: control must overtake mail, and a change of custody must move the queue
//! and redirect the senders in one step. One lock covers all of that. Where two are held, the
//! agent's is taken before the stage's.

mod handover;
#[cfg(test)]
mod interleavings;
mod parking;

pub use handover::Claim;
pub use parking::{NextAgent, Parked};

use super::{Item, Signal};
use crate::{AgentId, Exit, Undelivered};
#[cfg(test)]
use interleavings::{AtomicBool, AtomicUsize, Mutex};
use std::{
    collections::VecDeque,
    mem::{swap, take},
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Poll, Waker},
};
#[cfg(not(test))]
use {
    parking_lot::Mutex,
    std::sync::atomic::{AtomicBool, AtomicUsize},
};

pub struct Mailbox {
    state: Mutex<State>,
    pub owner: Owner,
    /// Whether the owner must look here before it goes on with what it has in hand.
    is_urgent: AtomicBool,
    /// The letters that the owner has read from its hand since it last looked here.
    read: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    /// With the identity of its world, as for a stage.
    Steppable(usize),
    Stage(usize),
    Async,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Item>,
    /// Includes those that an async agent has skipped, and those that a steppable one has in hand.
    letters: usize,
    capacity: usize,
    reader: Option<Waker>,
    parked: Option<Box<dyn Parked>>,
    /// Whether a task is on its way to the parked agent.
    is_called: bool,
    /// Whether an async owner has taken an item, and not yet found the queue empty again.
    is_reading: bool,
    /// The task that aborts an async agent.
    aborter: Option<Waker>,
    writers: Vec<Waker>,
    exit: Option<Exit>,
    draining: bool,
    closed: bool,
    /// The inbox of the stage that wants the agent, or has it.
    claim: Option<Arc<Mailbox>>,
    held: bool,
}

#[derive(Clone, Copy)]
pub enum Next {
    End,
    Hold,
    /// It has mail in hand.
    Read,
}

impl State {
    #[inline]
    fn put(&mut self, item: Item, next_agent: Option<&mut NextAgent>) {
        self.letters += usize::from(item.is_letter());
        self.wake_owner(next_agent).push_back(item);
    }

    /// Wakes the owner, and returns where its new mail goes.
    #[inline(always)]
    fn wake_owner<'a>(
        &'a mut self,
        next_agent: Option<&'a mut NextAgent>,
    ) -> &'a mut VecDeque<Item> {
        match (&self.parked, next_agent) {
            (None, _) => self.reader.take().into_iter().for_each(Waker::wake),
            _ if self.is_called => {}
            (_, Some(NextAgent { agent: agent @ None, hand, .. })) => {
                *agent = self.parked.take();
                return hand;
            }
            (Some(parked), _) => {
                self.is_called = true;
                parked.call();
            }
        }
        &mut self.queue
    }

    /// What comes before all mail.
    #[inline]
    fn control(&self) -> Option<Next> {
        let hold = (self.claim.is_some() && !self.draining).then_some(Next::Hold);
        self.exit.as_ref().map(|_| Next::End).or(hold)
    }

    #[inline]
    fn make_room(&mut self, letters: usize) {
        self.letters -= letters;
        if !self.writers.is_empty() {
            self.writers.drain(..).for_each(Waker::wake);
        }
    }

    fn take_all(&mut self) -> VecDeque<Item> {
        self.make_room(self.queue.iter().filter(|item| item.is_letter()).count());
        take(&mut self.queue)
    }

    fn alert(&mut self) {
        self.wake_owner(None);
        self.aborter.take().into_iter().for_each(Waker::wake);
    }

    fn end(&mut self, exit: Exit) -> bool {
        let fresh = matches!((&self.exit, &exit), (None, _) | (Some(Exit::Stopped), Exit::Killed));
        if fresh {
            self.exit = Some(exit);
            self.alert();
        }
        fresh
    }
}

impl Mailbox {
    pub fn new(owner: Owner, capacity: usize) -> Arc<Self> {
        let state = Mutex::new(State { capacity, ..State::default() });
        Arc::new(Self { state, owner, is_urgent: false.into(), read: 0.into() })
    }

    #[inline(always)]
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let is_urgent = match self.owner {
            Owner::Stage(_) => !state.queue.is_empty(),
            Owner::Async => !state.queue.is_empty() || state.exit.is_some() || state.draining,
            _ => state.exit.is_some() || state.claim.is_some() || !state.writers.is_empty(),
        };
        self.is_urgent.store(is_urgent, Relaxed);
        result
    }

    /// A change by a steppable owner, which first reports what it has read.
    #[inline(always)]
    fn visit<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        self.change(
            #[inline(always)]
            |state| {
                state.make_room(self.read.load(Relaxed));
                self.read.store(0, Relaxed);
                change(state)
            },
        )
    }

    #[inline]
    fn room(&self, state: &State) -> usize {
        state.capacity.saturating_sub(state.letters - self.read.load(Relaxed))
    }

    /// For a stage or an async agent, whether anything waits.
    #[inline]
    pub fn is_urgent(&self) -> bool {
        self.is_urgent.load(Relaxed)
    }

    /// Hands a refused item back. If the mailbox is full, `writer` is woken once there is room.
    #[allow(clippy::result_large_err)]
    pub fn push(&self, item: Item, writer: Option<&Waker>) -> Result<(), (Item, Undelivered)> {
        self.offer(item, writer, None)
    }

    /// Like `push`, for a task that can take the owner over.
    #[allow(clippy::result_large_err)]
    pub fn offer(
        &self,
        item: Item,
        writer: Option<&Waker>,
        next_agent: Option<&mut NextAgent>,
    ) -> Result<(), (Item, Undelivered)> {
        self.change(|state| {
            if state.held
                && let Some(inbox) = &state.claim
            {
                return inbox.push(item, writer);
            }
            match &item {
                _ if state.closed => return Err((item, Undelivered::Ended)),
                Item::Letter(_) if state.draining => return Err((item, Undelivered::Ended)),
                // An answer was asked for, and so always has room.
                Item::Letter(letter) if self.room(state) == 0 && letter.answers.is_none() => {
                    state.writers.extend(writer.cloned());
                    return Err((item, Undelivered::MailboxFull));
                }
                Item::Signal(to, signal) if !matches!(self.owner, Owner::Stage(_)) => {
                    if let Signal::End(exit, by) = &**signal {
                        if !state.end(exit.clone()) {
                            return Err((item, Undelivered::Late));
                        }
                        if by.agent == AgentId::HOST {
                            state.put(Signal::Watch(*by).to(*to), None);
                        }
                        return Ok(());
                    }
                }
                _ => {}
            }
            state.put(item, next_agent.filter(|next_agent| next_agent.owner == self.owner));
            Ok(())
        })
    }

    /// Lets `fill` add `count` letters for a free owner under one lock, unless not all would be taken.
    #[inline(always)]
    pub fn offer_all(
        &self,
        count: usize,
        next_agent: &mut NextAgent,
        fill: impl FnOnce(&mut VecDeque<Item>),
    ) -> bool {
        let mut state = self.state.lock();
        let takes = !(state.held || state.closed || state.draining) && self.room(&state) >= count;
        if takes {
            state.letters += count;
            fill(
                state.wake_owner(
                    Some(next_agent).filter(|next_agent| next_agent.owner == self.owner),
                ),
            );
        }
        takes
    }

    /// An async owner's next item, or `None` if it should stop. It makes room with `make_room`.
    pub fn poll_item(&self, reader: &Waker) -> Poll<Option<Item>> {
        let mut state = self.state.lock();
        state.is_reading = !state.queue.is_empty();
        if state.exit.is_some() {
            return Poll::Ready(None);
        } else if !state.queue.is_empty() || state.draining {
            return Poll::Ready(state.queue.pop_front());
        }
        state.reader = Some(reader.clone());
        Poll::Pending
    }

    /// What a steppable owner should do next. An empty `hand` is given all that waits.
    #[inline]
    pub fn poll(&self, hand: &mut VecDeque<Item>, reader: &Waker) -> Poll<Next> {
        self.visit(|state| {
            if let Some(control) = state.control() {
                return Poll::Ready(control);
            }
            if hand.is_empty() {
                swap(hand, &mut state.queue);
            }
            if !hand.is_empty() {
                return Poll::Ready(Next::Read);
            } else if state.draining {
                return Poll::Ready(Next::End);
            }
            state.reader = Some(reader.clone());
            Poll::Pending
        })
    }

    /// Frees the room of a letter in the owner's hand, without the lock.
    #[inline]
    pub fn note_read(&self) {
        self.read.store(self.read.load(Relaxed) + 1, Relaxed);
    }

    /// Takes back what the owner has not read.
    pub fn put_back(&self, hand: &mut VecDeque<Item>) {
        self.visit(|state| hand.drain(..).rev().for_each(|item| state.queue.push_front(item)));
    }

    pub fn make_room(&self, letters: usize) {
        self.change(|state| state.make_room(letters));
    }

    /// Ready when something is queued.
    pub fn poll_filled(&self, reader: &Waker) -> Poll<()> {
        let mut state = self.state.lock();
        state.reader = Some(reader.clone());
        if state.queue.is_empty() { Poll::Pending } else { Poll::Ready(()) }
    }

    /// How the owner was told to end, if it was. `aborter` is woken when that changes.
    pub fn supervise_future(&self, aborter: &Waker) -> Option<Exit> {
        let mut state = self.state.lock();
        if !state.aborter.as_ref().is_some_and(|known| known.will_wake(aborter)) {
            state.aborter = Some(aborter.clone());
        }
        state.exit.clone().or(state.draining.then_some(Exit::Stopped))
    }

    pub fn exit(&self) -> Option<Exit> {
        self.state.lock().exit.clone()
    }

    /// False if the owner was ending already.
    pub fn end(&self, exit: Exit) -> bool {
        self.change(|state| state.end(exit))
    }

    /// Takes no more letters, and ends the owner when it has read the rest.
    pub fn drain(&self) {
        self.change(|state| {
            state.draining = true;
            state.make_room(0);
            state.alert();
        });
    }

    pub fn take_all(&self) -> VecDeque<Item> {
        self.change(State::take_all)
    }

    pub fn close(&self) -> VecDeque<Item> {
        self.change(|state| {
            (state.closed, state.held, state.claim) = (true, false, None);
            state.take_all()
        })
    }

    /// Whether nothing is queued, and the owner is not at work on anything that was.
    pub fn is_quiet(&self) -> bool {
        let state = self.state.lock();
        state.queue.is_empty()
            && match self.owner {
                Owner::Steppable(_) => {
                    state.held || state.parked.is_some() || state.reader.is_some()
                }
                _ => !state.is_reading,
            }
    }

    pub fn waiting(&self) -> usize {
        let state = self.state.lock();
        state.letters - self.read.load(Relaxed)
    }

    /// Takes out the items that `wanted` picks.
    pub fn extract(&self, wanted: impl Fn(&Item) -> bool) -> VecDeque<Item> {
        self.change(|state| {
            let (picked, rest): (VecDeque<_>, _) =
                take(&mut state.queue).into_iter().partition(wanted);
            state.queue = rest;
            state.make_room(picked.iter().filter(|item| item.is_letter()).count());
            picked
        })
    }

    /// Puts an item before all others.
    pub fn push_front(&self, item: Item) {
        let mut state = self.state.lock();
        state.letters += usize::from(item.is_letter());
        state.queue.push_front(item);
    }
}
