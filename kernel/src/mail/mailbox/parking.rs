//! An idle steppable agent has no task. It lies in its mailbox until mail wakes it.

use super::{Item, Mailbox, Owner};
use std::{any::Any, collections::VecDeque, mem::take};

/// An idle steppable agent, which lies in its own mailbox and has no task.
pub trait Parked: Any + Send {
    /// Starts a task that [unparks](Mailbox::unpark) it.
    fn call(&self);
    /// Gives it a task, with this mail in hand.
    fn resume(self: Box<Self>, hand: VecDeque<Item>);
}

/// The first parked agent that a task's mail wakes, which that task can run once it is idle itself.
pub struct NextAgent {
    /// It must live in the same world as the task's own agent.
    pub(super) owner: Owner,
    pub agent: Option<Box<dyn Parked>>,
    /// The mail that woke it.
    pub hand: VecDeque<Item>,
}

impl NextAgent {
    #[inline]
    pub fn new(owner: Owner) -> Self {
        Self { owner, agent: None, hand: VecDeque::new() }
    }

    /// Gives the agent a task of its own.
    #[inline]
    pub fn dismiss(&mut self) {
        if let Some(agent) = self.agent.take() {
            agent.resume(take(&mut self.hand));
        }
    }
}

impl Drop for NextAgent {
    fn drop(&mut self) {
        self.dismiss();
    }
}

impl Mailbox {
    /// Keeps an owner that has nothing in hand, unless there is something for it to do.
    #[inline(always)]
    pub fn park<T: Parked>(&self, owner: Box<T>) -> Option<Box<T>> {
        self.visit(
            #[inline(always)]
            |state| {
                if !state.queue.is_empty() || state.draining || state.control().is_some() {
                    return Some(owner);
                }
                state.parked = Some(owner);
                if state.queue.capacity() > 0 || state.reader.is_some() {
                    (state.queue, state.reader) = Default::default();
                }
                None
            },
        )
    }

    pub fn unpark(&self) -> Option<Box<dyn Parked>> {
        let mut state = self.state.lock();
        state.is_called = false;
        state.parked.take()
    }

    /// Gives up a parked owner, and parks none again.
    pub fn evict(&self) -> Option<Box<dyn Parked>> {
        let mut state = self.state.lock();
        state.draining = true;
        state.parked.take()
    }
}
