//! The kinds of resource, with their settings.

use crate::Timetable;
use anyhow::ensure;
use rolecall_kernel::{Data, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What becomes of work that loses its server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Preemption {
    /// It waits, ahead of later requests of its priority, and then takes the time that was left.
    Resume,
    /// It waits likewise, and then takes all its time again.
    Restart,
    /// It ends, and its agent is told the cause and the time left.
    Drop,
}

/// Servers that are alike, and are held one or several at a time.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Servers {
    pub(crate) count: Timetable,
    pub(crate) room: Option<usize>,
    pub(crate) by_priority: Option<Preemption>,
    pub(crate) by_shift: Option<Preemption>,
    overtaking: bool,
}

impl Servers {
    /// A number of them, or a [`Timetable`] of shifts. A server whose shift ends finishes its work first.
    pub fn new(count: impl Into<Timetable>) -> Self {
        Self {
            count: count.into(),
            room: None,
            by_priority: None,
            by_shift: None,
            overtaking: false,
        }
    }

    /// Lets only so many requests wait, and turns others away.
    pub fn room(self, waiting: usize) -> Self {
        Self { room: Some(waiting), ..self }
    }

    /// Lets a request take its server from work of a strictly lower priority: the lowest, and of that the latest.
    pub fn preempt(self, preemption: Preemption) -> Self {
        Self { by_priority: Some(preemption), ..self }
    }

    /// Makes servers leave when their shift ends.
    pub fn preempt_at_shift_end(self, preemption: Preemption) -> Self {
        Self { by_shift: Some(preemption), ..self }
    }

    /// Lets a request that can be granted pass an earlier one that needs more.
    pub fn overtaking(self) -> Self {
        Self { overtaking: true, ..self }
    }
}

/// An amount of something, in a container.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Level {
    pub(crate) initial: f64,
    capacity: Option<f64>,
    overtaking: bool,
}

impl Level {
    /// With this much at first, and room for any amount.
    pub fn new(initial: f64) -> Self {
        Self { initial, capacity: None, overtaking: false }
    }

    /// Makes a `put` wait until its amount fits.
    pub fn capacity(self, capacity: f64) -> Self {
        Self { capacity: Some(capacity), ..self }
    }

    /// Lets a request that can be granted pass an earlier one for a larger amount.
    pub fn overtaking(self) -> Self {
        Self { overtaking: true, ..self }
    }
}

/// Items, which are data. They come out by the priority of their `put`, and then in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use]
pub struct Store {
    pub(crate) items: Vec<Data>,
    capacity: Option<usize>,
}

impl Store {
    /// An empty one, with room for any number.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a `put` wait while it has this many.
    pub fn capacity(self, items: usize) -> Self {
        Self { capacity: Some(items), ..self }
    }

    /// With these items at first.
    pub fn items(self, items: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self { items: items.into_iter().map(|item| Data::new(item.into())).collect(), ..self }
    }
}

/// [`Servers`], a [`Level`] or a [`Store`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Kind {
    Servers(Servers),
    Level(Level),
    Store(Store),
}

macro_rules! kinds {
    ($($kind:ident)*) => {$(
        impl From<$kind> for Kind {
            fn from(kind: $kind) -> Self {
                Self::$kind(kind)
            }
        }
    )*};
}
kinds!(Servers Level Store);

impl Kind {
    /// The most that it can ever hold, or have in use.
    pub(crate) fn capacity(&self) -> f64 {
        match self {
            Self::Servers(it) => it.count.greatest(),
            Self::Level(it) => it.capacity.unwrap_or(f64::INFINITY),
            Self::Store(it) => it.capacity.map_or(f64::INFINITY, |items| items as f64),
        }
    }

    /// A request that no item fits holds up no other.
    pub(crate) fn allows_overtaking(&self) -> bool {
        matches!(
            self,
            Self::Servers(Servers { overtaking: true, .. })
                | Self::Level(Level { overtaking: true, .. })
                | Self::Store(_)
        )
    }

    pub(crate) fn servers(&self) -> Option<&Servers> {
        if let Self::Servers(servers) = self { Some(servers) } else { None }
    }

    pub(crate) fn is_preemptive(&self) -> bool {
        self.servers().is_some_and(|it| it.by_priority.or(it.by_shift).is_some())
    }

    /// Fails if its settings make no sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result {
        let (initial, capacity) = match self {
            Self::Servers(Servers { count, .. }) => {
                ensure!(
                    count.values().all(|it| it.fract() == 0.0),
                    "servers come in whole numbers"
                );
                return count.check();
            }
            Self::Level(level) => (level.initial, self.capacity()),
            Self::Store(store) => (store.items.len() as f64, self.capacity()),
        };
        ensure!(capacity > 0.0, "its capacity must be above 0");
        ensure!(
            initial.is_finite() && (0.0..=capacity).contains(&initial),
            "it starts with {initial}, which is not from 0 to its capacity"
        );
        Ok(())
    }
}
