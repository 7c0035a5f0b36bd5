//! A free agent's mailbox, which also serves as a stage's inbox.
//!
//! A channel would not do: control must overtake mail, and a change of custody must move the queue
//! and redirect the senders in one step. One lock covers all of that. Where two are held, the
//! agent's is taken before the stage's.

use super::{Item, Signal};
use crate::{AgentId, Exit, Undelivered};
use parking_lot::Mutex;
use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Poll, Waker},
};

pub(crate) struct Mailbox {
    state: Mutex<State>,
    pub owner: Owner,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    /// With the identity of its world, as for a stage.
    Steppable(usize),
    Stage(usize),
    Async,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Item>,
    /// Includes those that an async agent has skipped.
    letters: usize,
    capacity: usize,
    reader: Option<Waker>,
    /// The task that aborts an async agent.
    minder: Option<Waker>,
    writers: Vec<Waker>,
    exit: Option<Exit>,
    draining: bool,
    closed: bool,
    /// The inbox of the stage that wants the agent, or has it.
    claim: Option<Arc<Mailbox>>,
    held: bool,
}

pub(crate) enum Next {
    End(Exit),
    Hold,
    Item(Item),
}

pub(crate) enum Claim {
    Made,
    /// An async agent stays outside.
    Async,
    OtherWorld,
    Taken,
}

impl State {
    fn put(&mut self, item: Item) {
        self.letters += usize::from(item.is_letter());
        self.queue.push_back(item);
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn make_room(&mut self, letters: usize) {
        self.letters -= letters;
        self.writers.drain(..).for_each(Waker::wake);
    }

    fn take_all(&mut self) -> VecDeque<Item> {
        self.make_room(self.queue.iter().filter(|item| item.is_letter()).count());
        std::mem::take(&mut self.queue)
    }

    fn alert(&mut self) {
        [self.reader.take(), self.minder.take()].into_iter().flatten().for_each(Waker::wake);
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
        Arc::new(Self { state: Mutex::new(State { capacity, ..State::default() }), owner })
    }

    /// Hands a refused item back. If the mailbox is full, `writer` is woken once there is room.
    #[allow(clippy::result_large_err)]
    pub fn push(&self, item: Item, writer: Option<&Waker>) -> Result<(), (Item, Undelivered)> {
        let mut state = self.state.lock();
        if state.held
            && let Some(inbox) = &state.claim
        {
            return inbox.push(item, writer);
        }
        match &item {
            _ if state.closed => return Err((item, Undelivered::Ended)),
            Item::Letter(_) if state.draining => return Err((item, Undelivered::Ended)),
            // An answer was asked for, and so always has room.
            Item::Letter(letter) if state.letters >= state.capacity && letter.answers.is_none() => {
                state.writers.extend(writer.cloned());
                return Err((item, Undelivered::MailboxFull));
            }
            Item::Signal(to, signal) if !matches!(self.owner, Owner::Stage(_)) => {
                if let Signal::End(exit, by) = &**signal {
                    if !state.end(exit.clone()) {
                        return Err((item, Undelivered::Late));
                    }
                    if by.agent == AgentId::HOST {
                        state.put(Signal::Watch(*by).to(*to));
                    }
                    return Ok(());
                }
            }
            _ => {}
        }
        state.put(item);
        Ok(())
    }

    /// What the owner should do next. An async agent makes room itself, with `make_room`.
    pub fn poll(&self, reader: &Waker) -> Poll<Next> {
        let mut state = self.state.lock();
        if let Some(exit) = &state.exit {
            return Poll::Ready(Next::End(exit.clone()));
        }
        if state.claim.is_some() && !state.draining {
            return Poll::Ready(Next::Hold);
        }
        if let Some(item) = state.queue.pop_front() {
            if item.is_letter() && self.owner != Owner::Async {
                state.make_room(1);
            }
            return Poll::Ready(Next::Item(item));
        }
        if state.draining {
            return Poll::Ready(Next::End(Exit::Stopped));
        }
        state.reader = Some(reader.clone());
        Poll::Pending
    }

    pub fn make_room(&self, letters: usize) {
        self.state.lock().make_room(letters);
    }

    /// Ready when something is queued.
    pub fn poll_filled(&self, reader: &Waker) -> Poll<()> {
        let mut state = self.state.lock();
        state.reader = Some(reader.clone());
        if state.queue.is_empty() { Poll::Pending } else { Poll::Ready(()) }
    }

    /// How the owner was told to end, if it was. `minder` is woken when that changes.
    pub fn mind(&self, minder: &Waker) -> Option<Exit> {
        let mut state = self.state.lock();
        if !state.minder.as_ref().is_some_and(|known| known.will_wake(minder)) {
            state.minder = Some(minder.clone());
        }
        state.exit.clone().or(state.draining.then_some(Exit::Stopped))
    }

    pub fn exit(&self) -> Option<Exit> {
        self.state.lock().exit.clone()
    }

    /// False if the owner was ending already.
    pub fn end(&self, exit: Exit) -> bool {
        self.state.lock().end(exit)
    }

    /// Takes no more letters, and ends the owner when it has read the rest.
    pub fn drain(&self) {
        let mut state = self.state.lock();
        state.draining = true;
        state.make_room(0);
        state.alert();
    }

    pub fn take_all(&self) -> VecDeque<Item> {
        self.state.lock().take_all()
    }

    pub fn close(&self) -> VecDeque<Item> {
        let mut state = self.state.lock();
        (state.closed, state.held, state.claim) = (true, false, None);
        state.take_all()
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().queue.is_empty()
    }

    pub fn waiting(&self) -> usize {
        self.state.lock().letters
    }

    /// Whether the stage with this inbox may have the owner. With `ask`, the owner is told to go.
    pub fn claim(&self, inbox: &Arc<Mailbox>, ask: bool) -> Claim {
        let mut state = self.state.lock();
        match (self.owner, &state.claim) {
            (Owner::Async, _) => return Claim::Async,
            (_, Some(other)) if !Arc::ptr_eq(other, inbox) => return Claim::Taken,
            (Owner::Steppable(world), _) if inbox.owner == Owner::Stage(world) => {}
            _ => return Claim::OtherWorld,
        }
        if ask {
            state.claim = Some(inbox.clone());
            state.alert();
        }
        Claim::Made
    }

    /// Sends `arrival` and then the waiting mail to the claiming stage, and all later mail too.
    /// Does nothing but drop the claim if the agent is ending or the stage has closed.
    pub fn hand_over(&self, arrival: impl FnOnce() -> Item) {
        let mut state = self.state.lock();
        let Some(inbox) = state.claim.take() else { return };
        let mut theirs = inbox.state.lock();
        if state.exit.is_none() && !theirs.closed {
            theirs.put(arrival());
            state.take_all().into_iter().for_each(|item| theirs.put(item));
            (state.held, state.claim) = (true, Some(inbox.clone()));
        }
    }

    /// Stops passing mail on to a stage.
    pub fn take_back(&self) {
        let mut state = self.state.lock();
        (state.held, state.claim) = (false, None);
    }

    /// Takes out the items that `wanted` picks.
    pub fn extract(&self, wanted: impl Fn(&Item) -> bool) -> VecDeque<Item> {
        let mut state = self.state.lock();
        let (picked, rest): (VecDeque<_>, _) =
            std::mem::take(&mut state.queue).into_iter().partition(wanted);
        state.queue = rest;
        state.make_room(picked.iter().filter(|item| item.is_letter()).count());
        picked
    }

    /// Puts an item before all others.
    pub fn push_front(&self, item: Item) {
        let mut state = self.state.lock();
        state.letters += usize::from(item.is_letter());
        state.queue.push_front(item);
    }
}
