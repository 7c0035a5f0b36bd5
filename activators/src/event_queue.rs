//! The event queue of one activator: at most one wake-up for each player of each of its roles.
//!
//! A wake-up that is replaced stays in the queue, and is known as stale by its number. The queue is
//! swept when most of it is stale, so cancelled events do not pile up.

use crate::calendar::{Calendar, Event};
use rolecall_engine::{Loader, RoleEvent, Saver, Wake};
use rolecall_kernel::{AgentId, AgentMap, Result, Rng, RoleId, Time};
use std::cmp::Reverse;

pub(crate) struct EventQueue {
    queue: Calendar,
    /// How many of its events were replaced or cancelled.
    stale: usize,
    /// For each role, the number of each player's wake-up.
    current: Vec<(RoleId, AgentMap<u64>)>,
    scheduled: u64,
    /// Whose turn is under way, until it has a new wake-up or sleeps.
    undecided: Option<(AgentId, usize)>,
    period: Time,
    /// For `poisson`: the rate and the stream.
    pub random: Option<(f64, Rng)>,
}

fn is_live(current: &[(RoleId, AgentMap<u64>)], event: &Event) -> bool {
    current[event.role as usize].1.get(event.agent) == Some(&event.number)
}

impl EventQueue {
    pub fn new(
        roles: impl Iterator<Item = RoleId>,
        period: Time,
        random: Option<(f64, Rng)>,
    ) -> Self {
        let current = roles.map(|role| (role, AgentMap::default())).collect();
        Self {
            queue: Calendar::default(),
            stale: 0,
            current,
            scheduled: 0,
            undecided: None,
            period,
            random,
        }
    }

    #[inline(always)]
    pub fn next(&self) -> Option<Time> {
        self.queue.first().map(|event| event.at)
    }

    pub fn add_role(&mut self, role: RoleId) {
        self.current.push((role, AgentMap::default()));
    }

    pub fn follows(&self, role: RoleId) -> bool {
        self.current.iter().any(|(followed, _)| *followed == role)
    }

    #[inline(always)]
    pub fn apply_events(&mut self, role_event: RoleEvent, now: Time) {
        let (RoleEvent::Joined(agent, role, _)
        | RoleEvent::Woken(agent, role, _)
        | RoleEvent::Left(agent, role)) = role_event;
        let Some(role) = self.current.iter().position(|(followed, _)| *followed == role) else {
            return;
        };
        let wake = match role_event {
            RoleEvent::Left(..) => Some(Wake::Never),
            RoleEvent::Woken(.., wake) => Some(wake),
            RoleEvent::Joined(.., wake) => {
                wake.filter(|it| !matches!(it, Wake::At(at, _) if *at < now))
            }
        };
        let wake = match wake {
            Some(Wake::At(at, _)) if self.random.is_some() => {
                Some(Wake::At(at + self.default_wait(), 0))
            }
            wake => wake,
        };
        self.set(agent, role, wake, now);
    }

    #[inline(always)]
    fn set(&mut self, agent: AgentId, role: usize, wake: Option<Wake>, now: Time) {
        let wake = wake.unwrap_or_else(|| Wake::At(now + self.default_wait(), 0));
        let replaced = match wake {
            Wake::Never => self.current[role].1.remove(agent),
            Wake::At(at, priority) => {
                self.scheduled += 1;
                self.queue.push(Event {
                    at,
                    priority: Reverse(priority),
                    number: self.scheduled,
                    role: role as u32,
                    agent,
                });
                self.current[role].1.insert(agent, self.scheduled)
            }
        };
        if self.undecided.take_if(|it| *it == (agent, role)).is_none() && replaced.is_some() {
            self.stale += 1;
            self.tidy();
        }
    }

    fn default_wait(&mut self) -> Time {
        let Some((rate, rng)) = &mut self.random else { return self.period };
        Time::new(rng.exponential(*rate) * self.period.as_f64()).unwrap_or(Time::MAX)
    }

    /// Leaves a live event on top.
    #[inline(never)]
    fn tidy(&mut self) {
        let is_live = |event: &Event| is_live(&self.current, event);
        if self.stale > 32 + self.queue.len() / 2 {
            self.queue.retain(is_live);
            self.stale = 0;
        }
        while self.queue.first().is_some_and(|event| !is_live(event)) {
            self.queue.pop();
            self.stale = self.stale.saturating_sub(1);
        }
    }

    /// Takes the first event. Call `end_turn` once the role events of its turn are applied.
    #[inline(always)]
    pub fn begin_turn(&mut self) -> Option<(AgentId, RoleId)> {
        let Event { agent, role, .. } = self.queue.pop()?;
        self.undecided = Some((agent, role as usize));
        if self.stale > 0 {
            self.tidy();
        }
        Some((agent, self.current[role as usize].0))
    }

    /// Schedules an agent that neither asked nor slept.
    #[inline(always)]
    pub fn end_turn(&mut self, now: Time) {
        if let Some((agent, role)) = self.undecided {
            self.schedule_anew(agent, role, now);
        }
    }

    #[inline(never)]
    fn schedule_anew(&mut self, agent: AgentId, role: usize, now: Time) {
        self.set(agent, role, None, now);
    }

    fn live(&self) -> Vec<Event> {
        let mut live = Vec::from_iter(self.queue.iter().filter(|it| is_live(&self.current, it)));
        live.sort_unstable();
        live
    }

    /// Writes the events alone, so that the queue's layout is no part of a checkpoint.
    pub fn save(&self, to: &mut Saver) -> Result {
        to.put(&(self.scheduled, &self.random, self.live()))
    }

    /// Takes the events of a queue with the same roles.
    pub fn restore(&mut self, from: &mut Loader) -> Result {
        let (scheduled, random, events): (_, _, Vec<Event>) = from.get()?;
        *self = Self {
            scheduled,
            ..Self::new(self.current.iter().map(|it| it.0), self.period, random)
        };
        for event in events {
            let numbers = self.current.get_mut(event.role as usize).map(|it| &mut it.1);
            let is_sound = event.number <= scheduled
                && numbers.is_some_and(|it| it.insert(event.agent, event.number).is_none());
            anyhow::ensure!(is_sound, "an event does not fit its activator");
            self.queue.push(event);
        }
        Ok(())
    }

    /// The live events, in the order in which they will fire.
    pub fn events(&self) -> Vec<(Time, i32, AgentId, RoleId)> {
        self.live()
            .into_iter()
            .map(|event| {
                (event.at, event.priority.0, event.agent, self.current[event.role as usize].0)
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rolecall_kernel::Role;

    #[test]
    fn replaced_and_cancelled_events_are_freed() {
        let role = Role::<()>::new("a/b").id();
        let mut event_queue = EventQueue::new([role].into_iter(), Time::units(1), None);
        event_queue.apply_events(
            RoleEvent::Woken(AgentId::WORLD, role, Wake::At(Time::units(1), 0)),
            Time::ZERO,
        );
        for later in 2..10_000 {
            event_queue.apply_events(
                RoleEvent::Woken(AgentId::HOST, role, Wake::At(Time::units(later), 0)),
                Time::ZERO,
            );
        }
        assert!(event_queue.queue.len() < 100);
        event_queue.apply_events(RoleEvent::Left(AgentId::HOST, role), Time::ZERO);
        event_queue.apply_events(RoleEvent::Woken(AgentId::WORLD, role, Wake::Never), Time::ZERO);
        assert_eq!(event_queue.queue.len(), 0);
    }
}
