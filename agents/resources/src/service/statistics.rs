//! What is counted of each resource.

use super::{State, pool::Pool};
use crate::{Kind, Response};
use rolecall_engine::{Gauge, Summary};
use rolecall_kernel::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// How many holders, waiters and items the inspector names.
const SHOWN: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Figures {
    begin: Time,
    /// Of those that take, and of those that `put`.
    waits: [Summary; 2],
    pub queue: Gauge,
    /// Of a level or a store.
    content: Gauge,
    /// Of servers, up to a time.
    usage: (Time, Usage),
    gave_up: u64,
    turned_away: u64,
    preempted: u64,
}

/// Each is servers times time.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Usage {
    on_shift: f64,
    busy: f64,
    overtime: f64,
}

impl Figures {
    pub fn new(amount: f64, begin: Time) -> Self {
        let (queue, content) = (Gauge::new(0.0, begin), Gauge::new(amount, begin));
        Self { begin, queue, content, usage: (begin, Usage::default()), ..Self::default() }
    }

    #[inline]
    pub fn count_wait(&mut self, is_put: bool, wait: Time, now: Time) {
        if now >= self.begin {
            self.waits[usize::from(is_put)].add(wait.as_f64(), 1.0);
        }
    }

    /// A request that is withdrawn has given up.
    pub fn count_loss(&mut self, response: Option<&Response>, now: Time) {
        match response {
            _ if now < self.begin => {}
            None | Some(Response::GaveUp) => self.gave_up += 1,
            Some(Response::TurnedAway) => self.turned_away += 1,
            Some(_) => {}
        }
    }

    pub fn count_preemption(&mut self, now: Time) {
        self.preempted += u64::from(now >= self.begin);
    }
}

impl Pool {
    pub fn begin_statistics(&mut self, time: Time) {
        self.figures = Figures::new(self.amount, time.max(self.figures.begin));
    }

    #[inline]
    fn usage(&self, now: Time) -> Usage {
        let (since, mut usage) = self.figures.usage;
        for (servers, time) in
            self.kind.servers().into_iter().flat_map(|it| it.count.spans(since, now))
        {
            usage.on_shift += servers * time;
            usage.busy += self.amount.min(servers) * time;
            usage.overtime += (self.amount - servers).max(0.0) * time;
        }
        usage
    }

    #[inline]
    pub fn note_amount(&mut self, now: Time, amount: f64) {
        match self.kind {
            Kind::Servers(_) if now > self.figures.usage.0 => {
                self.figures.usage = (now, self.usage(now))
            }
            Kind::Servers(_) => {}
            _ => self.figures.content.set(amount, now),
        }
        self.amount = amount;
    }
}

impl State {
    pub(super) fn describe(&self, pool: &Pool) -> Value {
        let agents = |places: &std::collections::BTreeSet<super::Place>| {
            Vec::from_iter(places.iter().take(SHOWN).map(|it| self.entry(it.slot).agent()))
        };
        let mut state = match &pool.kind {
            Kind::Servers(servers) => {
                json!({"servers": servers.count.at(self.now).0, "busy": pool.amount, "holders": agents(&pool.holders)})
            }
            Kind::Level(_) => {
                json!({"level": pool.amount, "waiting_to_put": agents(&pool.lines[1])})
            }
            Kind::Store(_) => {
                let items = Vec::from_iter(pool.items.values().take(SHOWN));
                json!({"items": pool.items.len(), "first_items": items, "waiting_to_put": agents(&pool.lines[1])})
            }
        };
        (state["waiting"], state["first_in_line"]) =
            (pool.lines[0].len().into(), json!(agents(&pool.lines[0])));
        (state["waits"], state["gave_up"]) =
            (json!(pool.figures.waits[0]), pool.figures.gave_up.into());
        state
    }
}

/// A resource's figures since the warm-up.
#[derive(Clone, Copy)]
pub struct Statistics<'a> {
    pub(super) pool: &'a Pool,
    pub(super) now: Time,
}

/// A metric's name, its meaning, and how it is read.
type Metric = (&'static str, &'static str, fn(Statistics) -> Option<f64>);

impl<'a> Statistics<'a> {
    /// How long each request waited that was granted, up to its first grant. Puts are apart.
    pub fn waits(self) -> &'a Summary {
        &self.pool.figures.waits[0]
    }

    /// The same for puts.
    pub fn put_waits(self) -> &'a Summary {
        &self.pool.figures.waits[1]
    }

    /// The length of the line over time, without puts.
    pub fn queue(self) -> Summary {
        self.pool.figures.queue.summary(self.now)
    }

    /// The amount in a level, or the items in a store, over time.
    pub fn content(self) -> Summary {
        self.pool.figures.content.summary(self.now)
    }

    /// How many requests wait now, with puts.
    pub fn waiting(self) -> usize {
        self.pool.lines.iter().map(|line| line.len()).sum()
    }

    /// How many ran out of patience, or were withdrawn while they waited.
    pub fn gave_up(self) -> u64 {
        self.pool.figures.gave_up
    }

    /// How many found no room to wait.
    pub fn turned_away(self) -> u64 {
        self.pool.figures.turned_away
    }

    /// How often work lost its server.
    pub fn preempted(self) -> u64 {
        self.pool.figures.preempted
    }

    /// The share of their shifts for which servers were busy.
    pub fn utilisation(self) -> Option<f64> {
        let usage = self.pool.usage(self.now);
        (usage.on_shift > 0.0).then(|| usage.busy / usage.on_shift)
    }

    /// The time that servers have worked after their shifts, summed over them.
    pub fn overtime(self) -> f64 {
        self.pool.usage(self.now).overtime
    }

    /// Those that a model reports for a resource of this kind.
    #[doc(hidden)]
    pub fn metrics(kind: &Kind) -> Vec<Metric> {
        let (servers, has_stock) = (kind.servers(), kind.servers().is_none());
        let all: [(bool, Metric); 12] = [
            (true, ("wait", "The mean wait of granted requests", |it| it.waits().mean())),
            (
                true,
                ("wait_p90", "The wait that 90% of them did not exceed", |it| {
                    it.waits().quantile(0.9)
                }),
            ),
            (true, ("granted", "Granted requests", |it| Some(it.waits().count()))),
            (true, ("gave_up", "Requests that gave up", |it| Some(it.gave_up() as f64))),
            (
                servers.is_some_and(|it| it.room.is_some()),
                ("turned_away", "Requests that found no room to wait", |it| {
                    Some(it.turned_away() as f64)
                }),
            ),
            (
                kind.is_preemptive(),
                ("preempted", "Interruptions of work", |it| Some(it.preempted() as f64)),
            ),
            (true, ("queue", "The mean length of the line", |it| it.queue().mean())),
            (true, ("waiting", "Requests that still wait", |it| Some(it.waiting() as f64))),
            (
                !has_stock,
                ("utilisation", "The busy share of the servers' shifts", |it| it.utilisation()),
            ),
            (
                servers.is_some_and(|it| it.count.changes()),
                ("overtime", "The time worked after shifts", |it| Some(it.overtime())),
            ),
            (has_stock, ("content", "The mean content", |it| it.content().mean())),
            (has_stock, ("put_wait", "The mean wait of puts", |it| it.put_waits().mean())),
        ];
        all.into_iter().filter(|it| it.0).map(|it| it.1).collect()
    }
}
