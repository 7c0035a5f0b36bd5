//! The event queue of one activator: at most one wake-up for each player of each of its roles.
//!
//! A wake-up that is replaced stays in the heap, and is known as stale by its number. The heap is
//! swept when most of it is stale, so cancelled events do not pile up.

use rolecall_kernel::{AgentId, AgentMap, Cue, Rng, RoleId, Time, Wake};
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BinaryHeap};

/// The number of a player's wake-up while its turn is under way.
const IN_TURN: u64 = 0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Event {
    at: Time,
    priority: Reverse<i32>,
    number: u64,
    role: u32,
    agent: AgentId,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Agenda {
    heap: BinaryHeap<Reverse<Event>>,
    /// For each role, the number of each player's wake-up.
    current: Vec<(RoleId, AgentMap<u64>)>,
    scheduled: u64,
    period: Time,
    /// For `poisson`, which ignores wishes: the rate and the stream.
    pub random: Option<(f64, Rng)>,
}

impl Agenda {
    pub fn new(
        roles: impl Iterator<Item = RoleId>,
        period: Time,
        random: Option<(f64, Rng)>,
    ) -> Self {
        let current = roles.map(|role| (role, AgentMap::default())).collect();
        Self { heap: BinaryHeap::new(), current, scheduled: IN_TURN, period, random }
    }

    #[inline]
    pub fn next(&self) -> Option<Time> {
        self.heap.peek().map(|event| event.0.at)
    }

    pub fn follows(&self, role: RoleId) -> bool {
        self.current.iter().any(|(followed, _)| *followed == role)
    }

    #[inline]
    pub fn heed(&mut self, cue: Cue, now: Time) {
        let (Cue::Joined(agent, role, _) | Cue::Wished(agent, role, _) | Cue::Left(agent, role)) =
            cue;
        let Some(role) = self.current.iter().position(|(followed, _)| *followed == role) else {
            return;
        };
        let wish = match cue {
            Cue::Left(..) => Some(Wake::Never),
            Cue::Wished(..) if self.random.is_some() => return,
            Cue::Wished(.., wish) => Some(wish),
            Cue::Joined(.., wish) => wish.filter(|wish| {
                self.random.is_none() && !matches!(wish, Wake::At(at, _) if *at < now)
            }),
        };
        self.set(agent, role, wish, now);
    }

    #[inline]
    fn set(&mut self, agent: AgentId, role: usize, wish: Option<Wake>, now: Time) {
        let wish = wish.unwrap_or_else(|| Wake::At(now + self.default_wait(), 0));
        let replaced = match wish {
            Wake::Never => self.current[role].1.remove(agent),
            Wake::At(at, priority) => {
                self.scheduled += 1;
                self.heap.push(Reverse(Event {
                    at,
                    priority: Reverse(priority),
                    number: self.scheduled,
                    role: role as u32,
                    agent,
                }));
                self.current[role].1.insert(agent, self.scheduled)
            }
        };
        if replaced.is_some_and(|number| number != IN_TURN) {
            self.tidy();
        }
    }

    fn default_wait(&mut self) -> Time {
        let Some((rate, rng)) = &mut self.random else { return self.period };
        Time::new(rng.exponential(*rate) * self.period.as_f64()).unwrap_or(Time::MAX)
    }

    /// Leaves a live event on top.
    #[inline]
    fn tidy(&mut self) {
        let is_live = |event: &Reverse<Event>| {
            self.current[event.0.role as usize].1.get(event.0.agent) == Some(&event.0.number)
        };
        if self.heap.len()
            > 64 + 2 * self.current.iter().map(|(_, players)| players.len()).sum::<usize>()
        {
            self.heap.retain(is_live);
        }
        while self.heap.peek().is_some_and(|event| !is_live(event)) {
            self.heap.pop();
        }
    }

    /// Takes the first event that is due. Call `end_turn` once the cues of its turn are heeded.
    #[inline]
    pub fn begin_turn(&mut self, now: Time) -> Option<(AgentId, RoleId)> {
        self.next().filter(|at| *at <= now)?;
        let Reverse(event) = self.heap.pop()?;
        let (role, players) = &mut self.current[event.role as usize];
        let role = *role;
        *players.get_mut(event.agent)? = IN_TURN;
        self.tidy();
        Some((event.agent, role))
    }

    /// Schedules an agent that neither asked nor slept.
    #[inline]
    pub fn end_turn(&mut self, agent: AgentId, role: RoleId, now: Time) {
        let undecided = |(followed, players): &(RoleId, AgentMap<u64>)| {
            *followed == role && players.get(agent) == Some(&IN_TURN)
        };
        if let Some(role) = self.current.iter().position(undecided) {
            self.set(agent, role, None, now);
        }
    }

    /// The live events, in the order in which they will fire.
    pub fn events(&self) -> Vec<(Time, i32, AgentId, RoleId)> {
        let live = self.heap.iter().filter(|event| {
            self.current[event.0.role as usize].1.get(event.0.agent) == Some(&event.0.number)
        });
        let mut live: Vec<_> = live.map(|event| event.0).collect();
        live.sort_unstable();
        live.into_iter()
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
        let mut agenda = Agenda::new([role].into_iter(), Time::units(1), None);
        agenda.heed(Cue::Wished(AgentId::WORLD, role, Wake::At(Time::units(1), 0)), Time::ZERO);
        for later in 2..10_000 {
            agenda.heed(
                Cue::Wished(AgentId::HOST, role, Wake::At(Time::units(later), 0)),
                Time::ZERO,
            );
        }
        assert!(agenda.heap.len() < 100);
        agenda.heed(Cue::Left(AgentId::HOST, role), Time::ZERO);
        agenda.heed(Cue::Wished(AgentId::WORLD, role, Wake::Never), Time::ZERO);
        assert!(agenda.heap.is_empty());
    }
}
