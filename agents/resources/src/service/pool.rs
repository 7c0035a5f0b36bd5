//! One resource: who waits for it, who holds it, and what it has.

use super::statistics::Figures;
use crate::{Kind, Resource};
use rolecall_kernel::{Data, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

/// Sorts by priority and then by arrival.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Place {
    priority: Reverse<i32>,
    arrival: u64,
    /// Where its entry is.
    pub slot: u32,
}

impl Place {
    pub fn new(priority: i32, arrival: u64) -> Self {
        Self { priority: Reverse(priority), arrival, slot: 0 }
    }

    pub fn priority(self) -> i32 {
        self.priority.0
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pool {
    pub resource: Resource,
    pub name: String,
    pub kind: Kind,
    /// Those that take from it, and those that `put`.
    pub lines: [BTreeSet<Place>; 2],
    /// Of servers.
    pub holders: BTreeSet<Place>,
    /// How many of those that wait need more than one server.
    pub wide: usize,
    /// The servers in use, or what there is to get.
    pub amount: f64,
    /// The room of puts and gets that are not yet final.
    pub reserved: f64,
    pub items: BTreeMap<Place, Data>,
    /// Whether something may have become possible.
    pub is_changed: bool,
    pub figures: Figures,
}

/// Whether there is as much as is needed, but for what rounding has lost.
#[inline]
fn is_enough(there: f64, needed: f64) -> bool {
    there >= needed * (1.0 - 1e-9)
}

/// A field of a pattern is a value, or else bounds.
fn matches(item: &Value, pattern: &Value) -> bool {
    let is_bound = |key: &String| key == "min" || key == "max";
    match (item, pattern) {
        (_, Value::Null) => true,
        (Value::Number(_), Value::Object(bounds)) if bounds.keys().all(is_bound) => {
            bounds.get("min").is_none_or(|min| item.as_f64() >= min.as_f64())
                && bounds.get("max").is_none_or(|max| item.as_f64() <= max.as_f64())
        }
        (_, Value::Object(fields)) => fields.iter().all(|(key, it)| matches(&item[key], it)),
        (Value::Number(_), Value::Number(_)) => item.as_f64() == pattern.as_f64(),
        // An empty table in Luau is an empty list.
        (_, Value::Array(list)) if list.is_empty() => true,
        _ => item == pattern,
    }
}

impl Pool {
    pub fn new(resource: Resource, mut kind: Kind) -> Self {
        let (amount, items) = match &mut kind {
            Kind::Servers(_) => (0.0, Vec::new()),
            Kind::Level(level) => (level.initial, Vec::new()),
            Kind::Store(store) => (store.items.len() as f64, std::mem::take(&mut store.items)),
        };
        let first = |(slot, item)| (Place { slot, ..Place::new(0, 0) }, item);
        let (name, lines, holders, wide, reserved, is_changed) = Default::default();
        let (items, figures) =
            ((0..).zip(items).map(first).collect(), Figures::new(amount, Time::ZERO));
        Self {
            resource,
            name,
            kind,
            lines,
            holders,
            wide,
            amount,
            reserved,
            items,
            is_changed,
            figures,
        }
    }

    /// What a request could take now, or else put. For servers on overtime it is below 0.
    #[inline]
    pub fn available(&self, is_put: bool, now: Time) -> f64 {
        match (&self.kind, is_put) {
            (Kind::Servers(servers), _) => servers.count.at(now).0 - self.amount,
            (_, false) => self.amount,
            (kind, true) => kind.capacity() - self.amount - self.reserved,
        }
    }

    #[inline]
    pub fn has(&self, amount: f64, is_put: bool, now: Time) -> bool {
        is_enough(self.available(is_put, now), amount)
    }

    pub fn first_matching(&self, pattern: &Data) -> Option<Place> {
        self.items.iter().find(|it| matches(it.1.value(), pattern.value())).map(|it| *it.0)
    }

    #[inline]
    pub fn add(&mut self, change: f64, now: Time) {
        self.note_amount(now, (self.amount + change).max(0.0));
        self.is_changed = true;
    }

    /// When its number of servers next changes, if that matters to anybody.
    #[inline]
    pub fn next_shift(&self, now: Time) -> Option<Time> {
        let servers = self.kind.servers().filter(|servers| servers.count.changes())?;
        let matters =
            !self.lines[0].is_empty() || (servers.by_shift.is_some() && self.amount > 0.0);
        servers.count.at(now).1.filter(|_| matters)
    }
}
