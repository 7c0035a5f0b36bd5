//! What agents observe in a run, summed up in bounded memory.

use anyhow::{anyhow, ensure};
use rolecall_kernel::{AgentId, Result, Time};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;
use std::borrow::Cow;

const MAX_NAMES: usize = 1000;
/// Values share a bin if they agree in sign, exponent and so many binary digits.
const DIGITS: u32 = 8;

pub(crate) type Name = Cow<'static, str>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Value,
    Gauge,
    /// Of a gauge.
    Change,
}

pub(crate) struct Observation(pub Name, pub Kind, pub f64);

impl Observation {
    /// All that becomes of a free agent's observation.
    pub fn log(&self, agent: AgentId) {
        tracing::debug!(%agent, name = &*self.0, value = self.2, "observed");
    }
}

/// Values with their weights: observations, which weigh 1, or a gauge's values, which weigh as long as they lasted.
///
/// It keeps a bin for each 0.4% of the range that they cover, however many they are.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    weight: f64,
    sum: f64,
    /// Each with its weight and its greatest value.
    bins: FxHashMap<u32, (f64, f64)>,
}

impl Summary {
    #[doc(hidden)]
    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        let value = value + 0.0;
        let bin =
            self.bins.entry((value.to_bits() >> (52 - DIGITS)) as u32).or_insert((0.0, value));
        *bin = (bin.0 + weight, bin.1.max(value));
        (self.weight, self.sum) = (self.weight + weight, self.sum + value * weight);
    }

    /// The number of observations, or the time for which a gauge was followed.
    pub fn count(&self) -> f64 {
        self.weight
    }

    /// The mean, unless it is empty.
    pub fn mean(&self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }

    /// The least value that this share of all does not exceed, or one that is up to 0.4% above that.
    /// The greatest value is exact.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let (bins, mut below) = (self.sorted(), 0.0);
        let is_enough = |(weight, _): &&(f64, f64)| {
            below += weight;
            share < 1.0 && below >= share * self.weight * (1.0 - 1e-12)
        };
        bins.iter().find(is_enough).or(bins.last()).map(|bin| bin.1)
    }

    /// The share of the values that exceed a bound. Those up to 0.4% below it may count too.
    pub fn share_above(&self, bound: f64) -> Option<f64> {
        let above =
            self.sorted().iter().filter(|bin| bin.1 > bound).fold(0.0, |sum, it| sum + it.0);
        (self.weight > 0.0).then(|| above / self.weight)
    }

    fn sorted(&self) -> Vec<(f64, f64)> {
        let mut bins = Vec::from_iter(self.bins.values().copied());
        bins.sort_unstable_by(|one, other| one.1.total_cmp(&other.1));
        bins
    }
}

/// For people it is its main figures, and only its binary form reads back.
impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match to.is_human_readable() {
            true => json!({"count": self.weight, "mean": self.mean(), "p90": self.quantile(0.9)})
                .serialize(to),
            false => (self.weight, self.sum, self.sorted()).serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Summary {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (weight, sum, bins): (_, _, Vec<(f64, f64)>) = Deserialize::deserialize(from)?;
        let mut summary = Self::default();
        bins.into_iter().for_each(|(weight, value)| summary.add(value, weight));
        Ok(Self { weight, sum, ..summary })
    }
}

/// A value over time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gauge {
    value: f64,
    since: Time,
    past: Summary,
}

impl Gauge {
    /// One that has this value at first, and is followed from the end of a warm-up on.
    pub fn new(value: f64, warm_up: Time) -> Self {
        Self { value, since: warm_up, past: Summary::default() }
    }

    /// Gives it another value from now on.
    #[inline]
    pub fn set(&mut self, value: f64, now: Time) {
        if now > self.since {
            self.past.add(self.value, (now - self.since).as_f64());
            self.since = now;
        }
        self.value = value;
    }

    /// Its values up to now.
    pub fn summary(&self, now: Time) -> Summary {
        let mut gauge = self.clone();
        gauge.set(self.value, now);
        gauge.past
    }
}

#[derive(Serialize, Deserialize)]
enum Series {
    Values(Summary),
    Gauge(Gauge),
}

/// A run's observations and gauges, by name.
#[derive(Default, Serialize, Deserialize)]
pub struct Observations {
    all: Vec<(String, Series)>,
    /// The time before which nothing counts.
    #[serde(skip)]
    pub warm_up: Time,
    /// Whether it takes only the names that were declared.
    #[serde(skip)]
    pub is_closed: bool,
}

impl Observations {
    /// Adds a name, unless it is there.
    pub fn declare(&mut self, name: &str, is_gauge: bool) {
        if self.all.iter().all(|it| it.0 != name) {
            let gauge = is_gauge.then(|| Series::Gauge(Gauge::new(0.0, self.warm_up)));
            self.all.push((name.into(), gauge.unwrap_or(Series::Values(Summary::default()))));
        }
    }

    /// All that was observed under a name.
    pub fn summary(&self, name: &str, now: Time) -> Option<Summary> {
        Some(match &self.all.iter().find(|it| it.0 == name)?.1 {
            Series::Values(summary) => summary.clone(),
            Series::Gauge(gauge) => gauge.summary(now),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(crate) fn restore(&mut self, saved: Self) {
        self.all = saved.all;
    }

    pub(crate) fn add(&mut self, Observation(name, kind, value): Observation, now: Time) -> Result {
        ensure!(
            value.is_finite(),
            "it observes {value} as `{name:.80}`, which is no finite number"
        );
        let at = match self.all.iter().position(|it| it.0 == name) {
            Some(at) => at,
            None => self.open(&name, kind)?,
        };
        match (&mut self.all[at].1, kind) {
            (Series::Values(_), Kind::Value) if now < self.warm_up => {}
            (Series::Values(summary), Kind::Value) => summary.add(value, 1.0),
            (Series::Gauge(gauge), Kind::Gauge) => gauge.set(value, now),
            (Series::Gauge(gauge), Kind::Change) => gauge.set(gauge.value + value, now),
            _ => return Err(anyhow!("`{name:.80}` is used both for observations and as a gauge")),
        }
        Ok(())
    }

    #[cold]
    fn open(&mut self, name: &str, kind: Kind) -> Result<usize> {
        let what = if kind == Kind::Value { "observation" } else { "gauge" };
        let names = Vec::from_iter(self.all.iter().map(|it| &*it.0));
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        ensure!(!self.is_closed, "the model declares no {what} `{name:.80}`; it has {names:.400}");
        ensure!(self.all.len() < MAX_NAMES, "the limit of {MAX_NAMES} observed names is reached");
        self.declare(name, kind != Kind::Value);
        Ok(self.all.len() - 1)
    }
}
