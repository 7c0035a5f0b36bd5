//! A queue of events in their order, at a constant cost for each where a heap's would grow.
//!
//! Events are filed under days, and a day is sorted when it comes. The days are drawn anew whenever
//! they run out or fit badly. At worst, as when all events tie, it costs as much as a heap.

use rolecall_kernel::{AgentId, Time};
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BinaryHeap, mem::take};

const EVENTS_A_DAY: usize = 4;
/// So few events are as quick in a heap.
const FEW: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Event {
    pub at: Time,
    pub priority: Reverse<i32>,
    pub number: u64,
    pub role: u32,
    pub agent: AgentId,
}

/// While it has any event, the first is in `today` or `added`.
#[derive(Clone, Default)]
pub(crate) struct Calendar {
    /// Sorted, the first last.
    today: Vec<Event>,
    /// Those for today that came after it was sorted, and all while there are no days.
    added: BinaryHeap<Reverse<Event>>,
    /// From the tick `start` on, each `1 << length` ticks long.
    days: Vec<Vec<Event>>,
    start: u64,
    length: u32,
    tomorrow: usize,
    later: Vec<Event>,
    len: usize,
}

impl Calendar {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn is_added_first(&self) -> bool {
        self.added.peek().is_some_and(|added| self.today.last().is_none_or(|it| added.0 < *it))
    }

    #[inline(always)]
    pub fn first(&self) -> Option<&Event> {
        if self.is_added_first() { self.added.peek().map(|it| &it.0) } else { self.today.last() }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Event> {
        let first = if self.is_added_first() { self.added.pop()?.0 } else { self.today.pop()? };
        self.len -= 1;
        if self.today.is_empty() && self.added.is_empty() && !self.days.is_empty() {
            self.turn_page();
        }
        Some(first)
    }

    #[inline(always)]
    pub fn push(&mut self, event: Event) {
        self.len += 1;
        match self.day_of(&event) {
            day if day < self.tomorrow || self.days.is_empty() => self.add(event),
            day => {
                let day = self.days.get_mut(day).unwrap_or(&mut self.later);
                // With the room certain, the event is written where it will lie.
                while day.len() == day.capacity() {
                    day.reserve(1);
                }
                day.push(event);
            }
        }
    }

    #[inline(always)]
    fn day_of(&self, event: &Event) -> usize {
        usize::try_from(event.at.ticks().saturating_sub(self.start) >> self.length)
            .unwrap_or(usize::MAX)
    }

    #[inline(never)]
    fn add(&mut self, event: Event) {
        self.added.push(Reverse(event));
        if self.added.len() > FEW + self.len / 2 {
            self.retain(|_| true);
        }
    }

    #[inline(never)]
    fn turn_page(&mut self) {
        while let Some(day) = self.days.get_mut(self.tomorrow) {
            self.tomorrow += 1;
            if !day.is_empty() {
                self.today.append(day);
                day.shrink_to(8 * EVENTS_A_DAY);
                // Times alone compare without a branch, and mostly differ.
                self.today.sort_unstable_by_key(|event| Reverse(event.at));
                if self.today.windows(2).any(|pair| pair[0].at == pair[1].at) {
                    self.today.sort_unstable_by(|a, b| b.cmp(a));
                }
                return;
            }
        }
        let all = take(&mut self.later);
        self.draw(all);
    }

    /// Files these events, which are all that it has, under days that hold at least half of them.
    fn draw(&mut self, mut all: Vec<Event>) {
        (self.len, self.tomorrow) = (all.len(), 0);
        if all.len() <= FEW {
            self.days.clear();
            return self.added.extend(all.into_iter().map(Reverse));
        }
        let (earlier, middle, _) = all.select_nth_unstable_by_key(self.len / 2, |event| event.at);
        self.start = earlier.iter().fold(middle.at, |first, event| first.min(event.at)).ticks();
        let count = self.len / EVENTS_A_DAY;
        self.length =
            ((middle.at.ticks() - self.start) / (count as u64 / 4) + 1).next_power_of_two().ilog2();
        self.days.resize_with(count, Vec::new);
        all.retain(|event| {
            let day = self.day_of(event);
            self.days.get_mut(day).map(|day| day.push(*event)).is_none()
        });
        self.later = all;
        self.turn_page();
    }

    pub fn retain(&mut self, keep: impl FnMut(&Event) -> bool) {
        let all = self.iter().filter(keep).collect();
        self.days.iter_mut().chain([&mut self.today, &mut self.later]).for_each(Vec::clear);
        self.added.clear();
        self.draw(all);
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = Event> {
        let filed = self.days.iter().chain([&self.today, &self.later]).flatten();
        filed.chain(self.added.iter().map(|it| &it.0)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rolecall_kernel::Rng;
    use std::collections::BTreeSet;

    #[test]
    fn it_has_the_order_of_a_sorted_set_for_ties_bursts_and_outliers() {
        let waits: [fn(&mut Rng) -> f64; 5] = [
            |rng| rng.exponential(1.0),
            |rng| rng.below(3) as f64,
            |_| 0.0,
            |rng| rng.below(4) as f64 * 1e-9,
            |rng| 10f64.powi(rng.below(16) as i32 - 9),
        ];
        for seed in 0..40 {
            let (rng, mut now) = (&mut Rng::new(seed), Time::ZERO);
            let (mut calendar, mut plain) = (Calendar::default(), BTreeSet::new());
            for number in 0..6000 {
                let phase = Rng::new(seed).numbered(number / 600).below(15);
                if rng.chance([0.9, 0.5, 0.2][phase % 3]) {
                    let at = now + Time::new(waits[phase % 5](rng)).unwrap();
                    let priority = Reverse(rng.below(3) as i32);
                    let event = Event { at, priority, number, role: 0, agent: AgentId::HOST };
                    calendar.push(event);
                    plain.insert(event);
                } else {
                    now = plain.first().map_or(now, |event| event.at);
                    assert_eq!(calendar.pop(), plain.pop_first());
                }
                if number % 2500 == 2000 {
                    calendar.retain(|event| event.number % 7 > 0);
                    plain.retain(|event| event.number % 7 > 0);
                    assert!(plain.iter().eq(&BTreeSet::from_iter(calendar.iter())));
                }
                assert_eq!((calendar.first(), calendar.len()), (plain.first(), plain.len()));
            }
        }
    }
}
