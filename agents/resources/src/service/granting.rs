//! The life of a claim: waiting, being granted, being preempted, and going.

use super::{Entry, State, Task, pool::Place};
use crate::{Cause, Preemption, Response};
use rolecall_kernel::{RoleId, Time};

impl Entry {
    fn is_put(&self) -> bool {
        matches!(self.task, Task::Put(_))
    }

    pub(super) fn is_wide(&self) -> bool {
        matches!(self.task, Task::Hold | Task::Work(..))
            && (self.amount > 1.0 || self.pools.len() > 1)
    }
}

impl State {
    pub(super) fn admit(&mut self, mut entry: Entry) {
        self.claims += 1;
        entry.place = Place::new(entry.place.priority(), self.claims);
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        entry.place.slot = slot;
        match self.of_agents.get_mut(entry.agent()) {
            Some(slots) => slots.push(slot),
            None => _ = self.of_agents.insert(entry.agent(), smallvec::smallvec![slot]),
        }
        if entry.needs().all(|it| self.pools[it.0].lines[usize::from(entry.is_put())].is_empty())
            && self.fits(&entry)
        {
            return self.grant(entry);
        }
        self.attach(entry);
        self.grant_all();
        let Some(entry) = self.entries[slot as usize].as_ref().filter(|it| !it.is_granted) else {
            return;
        };
        let is_crowded = |(pool, _): (usize, f64)| {
            let pool = &self.pools[pool];
            pool.kind
                .servers()
                .and_then(|it| it.room)
                .is_some_and(|room| pool.lines[0].len() > room)
        };
        if entry.needs().any(is_crowded) {
            self.dismiss(slot, Some(Response::TurnedAway));
        } else if entry.deadline <= self.now {
            self.dismiss(slot, Some(Response::GaveUp));
        } else if let Some(cycle) = self.deadlock(slot) {
            self.dismiss(slot, Some(Response::Refused(cycle.into())));
        }
    }

    /// Puts it among those that wait or those that hold.
    fn attach(&mut self, entry: Entry) {
        self.count(&entry, true);
        let slot = entry.place.slot as usize;
        self.entries[slot] = Some(entry);
    }

    fn detach(&mut self, slot: u32) -> Entry {
        let entry = self.entries[slot as usize].take().expect("a place has its entry");
        self.count(&entry, false);
        entry
    }

    #[inline]
    fn count(&mut self, entry: &Entry, comes: bool) {
        fn change<T: Ord>(set: &mut std::collections::BTreeSet<T>, item: T, comes: bool) {
            _ = if comes { set.insert(item) } else { set.remove(&item) };
        }
        if entry.deadline < Time::MAX {
            change(&mut self.deadlines, (entry.deadline, entry.is_granted, entry.place), comes);
        }
        for (pool, amount) in entry.needs() {
            let (pool, amount) = (&mut self.pools[pool], if comes { amount } else { -amount });
            pool.is_changed = true;
            match entry.task {
                _ if !entry.is_granted => {
                    change(&mut pool.lines[usize::from(entry.is_put())], entry.place, comes);
                    pool.wide = pool.wide.wrapping_add_signed(
                        isize::from(entry.is_wide()) * if comes { 1 } else { -1 },
                    );
                    pool.figures.queue.set(pool.lines[0].len() as f64, self.now);
                }
                Task::Hold | Task::Work(..) => {
                    change(&mut pool.holders, entry.place, comes);
                    pool.add(amount, self.now);
                }
                Task::Get(_) | Task::Put(_) => pool.reserved = (pool.reserved + amount).max(0.0),
            }
        }
    }

    fn forget(&mut self, entry: &Entry) {
        self.vacant.push(entry.place.slot);
        if let Some(slots) = self.of_agents.get_mut(entry.agent()) {
            slots.retain(|slot| *slot != entry.place.slot);
            // One that is watched stays until its end, so that it is watched only once.
            if slots.is_empty() && entry.number.is_some() {
                self.of_agents.remove(entry.agent());
            }
        }
    }

    /// Ends a claim that is yet to be answered. `None` is for one whose agent no longer listens.
    fn dismiss(&mut self, slot: u32, response: Option<Response>) {
        let entry = self.detach(slot);
        for (pool, _) in entry.needs().filter(|_| entry.since.is_some()) {
            self.pools[pool].figures.count_loss(response.as_ref(), self.now);
        }
        self.responses.push((entry.envelope, response));
        self.forget(&entry);
    }

    /// Of servers that were taken together, it keeps those of the other resources.
    pub(super) fn release(&mut self, slot: u32, resource: Option<RoleId>) {
        let entry = self.entry(slot);
        if !entry.is_granted || !matches!(entry.task, Task::Hold) || entry.pools.len() == 1 {
            return self.withdraw(slot);
        }
        let (pool, mut entry) = (resource.and_then(|it| self.pool(it)), self.detach(slot));
        if pool == Some(entry.pools[0].into()) {
            entry.amount = 1.0;
        }
        entry.pools.retain(|it| Some(usize::from(*it)) != pool);
        self.attach(entry);
    }

    /// Releases what a claim holds, and undoes a `get` that is not yet final.
    pub(super) fn withdraw(&mut self, slot: u32) {
        if !self.entry(slot).is_granted || matches!(self.entry(slot).task, Task::Work(..)) {
            return self.dismiss(slot, None);
        }
        let entry = self.detach(slot);
        self.forget(&entry);
        if let Task::Get(item) = entry.task {
            let pool = &mut self.pools[usize::from(entry.pools[0])];
            pool.items.extend(item.map(|it| *it));
            pool.add(entry.amount, self.now);
        }
    }

    pub(super) fn confirm(&mut self, slot: u32) {
        if !self.entry(slot).is_granted {
            return;
        }
        let entry = self.detach(slot);
        self.forget(&entry);
        if let Task::Put(item) = entry.task {
            let pool = &mut self.pools[usize::from(entry.pools[0])];
            pool.items.extend(item.map(|item| (entry.place, *item)));
            pool.add(entry.amount, self.now);
        }
    }

    fn fits(&self, entry: &Entry) -> bool {
        entry.needs().all(|(pool, amount)| {
            let pool = &self.pools[pool];
            let first = pool.lines[usize::from(entry.is_put())].first();
            pool.has(amount, entry.is_put(), self.now)
                && (first.is_none_or(|it| *it == entry.place) || pool.kind.allows_overtaking())
                && !matches!(&entry.task, Task::Get(Some(it)) if pool.first_matching(&it.1).is_none())
        })
    }

    /// The entry is detached.
    fn grant(&mut self, mut entry: Entry) {
        if let Some(since) = entry.since.take() {
            let (wait, is_put) = (self.now - since, entry.is_put());
            entry
                .needs()
                .for_each(|it| self.pools[it.0].figures.count_wait(is_put, wait, self.now));
        }
        (entry.is_granted, entry.deadline) = (true, Time::MAX);
        let (pool, mut response) =
            (&mut self.pools[usize::from(entry.pools[0])], Some(Response::Done));
        match &mut entry.task {
            Task::Work(_, left) => (entry.deadline, response) = (self.now + *left, None),
            Task::Get(item) => {
                pool.add(-entry.amount, self.now);
                if let Some(item) = item
                    && let Some(found) =
                        pool.first_matching(&item.1).and_then(|it| pool.items.remove_entry(&it))
                {
                    response = Some(Response::Item(Box::new(found.1.clone())));
                    **item = found;
                }
            }
            Task::Hold | Task::Put(_) => {}
        }
        self.responses.extend(response.map(|response| (entry.envelope, Some(response))));
        let is_final = entry.number.is_none() && matches!(entry.task, Task::Get(_) | Task::Put(_));
        let slot = entry.place.slot;
        self.attach(entry);
        if is_final {
            self.confirm(slot);
        }
    }

    /// Grants all that can be granted.
    pub(super) fn grant_all(&mut self) {
        while let Some(number) = self.pools.iter().position(|pool| pool.is_changed) {
            self.pools[number].is_changed = false;
            if let Some(slot) = self.next_to_grant(number).or_else(|| self.make_way(number)) {
                let entry = self.detach(slot);
                self.grant(entry);
            }
        }
    }

    fn next_to_grant(&self, number: usize) -> Option<u32> {
        let pool = &self.pools[number];
        let most = if pool.kind.allows_overtaking() { usize::MAX } else { 1 };
        [false, true].into_iter().find_map(|is_put| {
            let line = &pool.lines[usize::from(is_put)];
            let most =
                if line.is_empty() || pool.available(is_put, self.now) > 0.0 { most } else { 1 };
            line.iter().take(most).map(|it| it.slot).find(|slot| self.fits(self.entry(*slot)))
        })
    }

    /// Preempts enough work for the first in line, if it may, and returns that one.
    fn make_way(&mut self, number: usize) -> Option<u32> {
        let pool = &self.pools[number];
        let (preemption, first) = (pool.kind.servers()?.by_priority?, *pool.lines[0].first()?);
        let (entry, mut victims) = (self.entry(first.slot), Vec::new());
        let mut lower = pool.holders.iter().rev().take_while(|it| it.priority() < first.priority());
        let (mut lack, cause) =
            (entry.amount - pool.available(false, self.now), Cause::Preempted(entry.agent()));
        while lack > 0.0 {
            lack -= self.entry(*victims.push_mut(lower.next()?.slot)).amount;
        }
        victims.into_iter().for_each(|victim| self.preempt(victim, preemption, cause));
        Some(first.slot)
    }

    fn preempt(&mut self, slot: u32, preemption: Preemption, cause: Cause) {
        let (pool, left) = (self.entry(slot).pools[0], self.entry(slot).deadline - self.now);
        self.pools[usize::from(pool)].figures.count_preemption(self.now);
        if preemption == Preemption::Drop {
            return self.dismiss(slot, Some(Response::Interrupted(cause, left.as_f64())));
        }
        let mut entry = self.detach(slot);
        if let Task::Work(all, rest) = &mut entry.task {
            *rest = if preemption == Preemption::Resume { left } else { *all };
        }
        (entry.is_granted, entry.deadline) = (false, Time::MAX);
        self.attach(entry);
    }

    /// When something next happens by itself.
    #[inline]
    pub(super) fn next_change(&self) -> Option<Time> {
        let shifts = self.pools.iter().filter_map(|pool| pool.next_shift(self.now));
        shifts.chain(self.deadlines.first().map(|it| it.0)).min()
    }

    /// At each moment, requests give up, then work ends, then shifts change, and then grants follow.
    pub(super) fn advance(&mut self, to: Time) {
        if to > self.now {
            self.ended.clear();
        }
        while let Some(next) = self.next_change().filter(|next| *next <= to) {
            self.now = self.now.max(next);
            while let Some(&(_, is_done, place)) = self.deadlines.first().filter(|it| it.0 <= next)
            {
                self.dismiss(
                    place.slot,
                    Some(if is_done { Response::Done } else { Response::GaveUp }),
                );
            }
            for number in 0..self.pools.len() {
                self.pools[number].is_changed = true;
                while let pool = &self.pools[number]
                    && let Some(preemption) = pool.kind.servers().and_then(|it| it.by_shift)
                    && let Some(last) =
                        pool.holders.last().filter(|_| pool.available(false, next) < 0.0)
                {
                    self.preempt(last.slot, preemption, Cause::ShiftEnd);
                }
            }
            self.grant_all();
        }
        self.now = self.now.max(to);
    }
}
