//! Finding the items of a block of buckets that lie within a ball.

use super::{Item, Point};
use crate::Neighbour;
use rolecall_kernel::AgentId;

/// How many items are tested at a stretch. Finds are handed on once there are as many.
const BATCH: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Ball<P> {
    pub centre: P,
    /// The extent, or infinity where there are walls.
    pub period: P,
    /// The square of the radius.
    pub limit: f64,
}

impl<P: Point> Ball<P> {
    /// Written without branches. `WRAPS` may be false if the ball lies across no seam.
    #[inline(always)]
    fn holds<const WRAPS: bool>(&self, place: P) -> bool {
        let square = |axis: usize| {
            let direct = (place[axis] - self.centre[axis]).abs();
            let round = self.period[axis] - direct;
            let nearer = if WRAPS && round < direct { round } else { direct };
            nearer * nearer
        };
        (1..P::AXES).fold(square(0), |sum, axis| sum + square(axis)) <= self.limit
    }
}

pub(super) struct Scan<'a, P, T> {
    buckets: &'a [Vec<Item<P, T>>],
    counts: [usize; 3],
    /// Along each axis: the first bucket, and how many. They may lie across a seam.
    spans: [(usize, usize); 3],
    at: [usize; 3],
    items: std::slice::Iter<'a, Item<P, T>>,
    ball: Ball<P>,
    except: Option<AgentId>,
}

impl<P: Point, T> Clone for Scan<'_, P, T> {
    fn clone(&self) -> Self {
        Self { items: self.items.clone(), ..*self }
    }
}

impl<'a, P: Point, T> Scan<'a, P, T> {
    #[inline(always)]
    pub fn new(
        buckets: &'a [Vec<Item<P, T>>],
        counts: [usize; 3],
        spans: [(usize, usize); 3],
        ball: Ball<P>,
        except: Option<AgentId>,
    ) -> Self {
        Self { buckets, counts, spans, at: [0; 3], items: [].iter(), ball, except }
    }

    #[inline(always)]
    fn next_bucket(&mut self) -> Option<&'a [Item<P, T>]> {
        let last = P::AXES - 1;
        if self.at[last] >= self.spans[last].1 {
            return None;
        }
        let along = |axis: usize| {
            let at = self.spans[axis].0 + self.at[axis];
            at.min(at.wrapping_sub(self.counts[axis]))
        };
        let bucket =
            (0..P::AXES).rev().fold(0, |number, axis| number * self.counts[axis] + along(axis));
        self.at[0] += 1;
        for axis in 0..last {
            if self.at[axis] >= self.spans[axis].1 {
                self.at[axis] = 0;
                self.at[axis + 1] += 1;
            }
        }
        Some(&self.buckets[bucket])
    }

    /// The next item to be tested, which stays so.
    #[inline(always)]
    fn first_item(&mut self) -> Option<&'a Item<P, T>> {
        while self.items.as_slice().is_empty() {
            self.items = self.next_bucket()?.iter();
        }
        self.items.as_slice().first()
    }

    /// Returns the number of finds, which is a batch or more unless they are the last. Whether an
    /// item is one cannot be predicted, so no branch asks that.
    #[inline(never)]
    fn gather<const WRAPS: bool>(&mut self, found: &mut [&'a Item<P, T>; 2 * BATCH]) -> usize {
        let (ball, mut items, mut count) = (self.ball, self.items.as_slice(), 0);
        while count < BATCH {
            let (stretch, rest) = items.split_at(items.len().min(BATCH));
            for item in stretch {
                found[count % (2 * BATCH)] = item;
                count += usize::from(ball.holds::<WRAPS>(item.place));
            }
            items = rest;
            if rest.is_empty() {
                let Some(bucket) = self.next_bucket() else { break };
                items = bucket;
            }
        }
        self.items = items.iter();
        count
    }
}

impl<'a, P: Point, T> Iterator for Scan<'a, P, T> {
    type Item = Neighbour<'a, P, T>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let is_found = |it: &&Item<P, T>| {
                self.ball.holds::<true>(it.place) && Some(it.agent) != self.except
            };
            if let Some(item) = self.items.find(is_found) {
                return Some(item.seen());
            }
            self.items = self.next_bucket()?.iter();
        }
    }

    #[inline(always)]
    fn for_each<F: FnMut(Self::Item)>(self, mut visit: F) {
        self.fold(
            (),
            #[inline(always)]
            |(), found| visit(found),
        );
    }

    #[inline(always)]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, mut value: B, mut add: F) -> B {
        let Some(any) = self.first_item() else { return value };
        let (mut found, except) = ([any; 2 * BATCH], self.except);
        let wraps = (0..P::AXES).any(|axis| {
            let (first, length) = self.spans[axis];
            first + length > self.counts[axis] || length == self.counts[axis]
        });
        loop {
            let count = match wraps {
                true => self.gather::<true>(&mut found),
                false => self.gather::<false>(&mut found),
            };
            for item in &found[..count] {
                if Some(item.agent) != except {
                    value = add(value, item.seen());
                }
            }
            if count < BATCH {
                return value;
            }
        }
    }
}
