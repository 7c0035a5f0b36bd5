//! Timers and the time-outs of questions, in ordered maps, so that cancelling frees memory at once.

use super::Origin;
use crate::{AgentId, Ticket, Time, payload::Payload};
use std::collections::BTreeMap;

pub struct Timer {
    pub ticket: Ticket,
    pub origin: Origin,
    /// `None` for a question's time-out.
    pub mail: Option<Payload>,
}

#[derive(Default)]
pub struct Timers {
    /// Ties go in order of setting.
    due: BTreeMap<(Time, u64), Timer>,
    tickets: BTreeMap<Ticket, (Time, u64)>,
    count: u64,
}

impl Timers {
    pub fn set(&mut self, at: Time, timer: Timer) {
        self.count += 1;
        self.tickets.insert(timer.ticket, (at, self.count));
        self.due.insert((at, self.count), timer);
    }

    pub fn cancel(&mut self, ticket: Ticket) {
        if let Some(key) = self.tickets.remove(&ticket) {
            self.due.remove(&key);
        }
    }

    #[inline]
    pub fn next(&self) -> Option<Time> {
        self.due.first_key_value().map(|((at, _), _)| *at)
    }

    pub fn pop(&mut self, now: Time) -> Option<Timer> {
        let timer = self.due.first_entry().filter(|entry| entry.key().0 <= now)?.remove();
        self.tickets.remove(&timer.ticket);
        Some(timer)
    }

    /// Takes out one agent's timers.
    pub fn extract(&mut self, agent: AgentId) -> Self {
        let own = Ticket::of(agent)..=Ticket::new(agent, u64::MAX);
        let tickets: BTreeMap<_, _> = self.tickets.extract_if(own, |_, _| true).collect();
        let due = tickets.values().filter_map(|key| self.due.remove_entry(key)).collect();
        Self { due, tickets, count: self.count }
    }

    /// Takes in timers from a clock that reads `theirs` while this one reads `ours`.
    pub fn merge(&mut self, other: Self, theirs: Time, ours: Time) {
        for ((at, _), timer) in other.due {
            self.set(ours + (at - theirs), timer);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Time, &Timer)> {
        self.due.iter().map(|((at, _), timer)| (*at, timer))
    }
}
