//! Which losses a system survives. Each case is a run of its agents, so it takes the real ladder.
//!
//! Components of one kind in one place are interchangeable, and so are composites that are alike.
//! Cases that differ only by such a swap are run once.

mod cases;
mod importance;
mod phases;
mod tolerance;
mod trial;

pub use importance::Importance;
pub use tolerance::Tolerance;

use crate::{Lack, System, formation::Miss, system::Reach};
use cases::Places;
use rolecall_input::InputError;
use rolecall_kernel::Result;
use rustc_hash::FxHashSet;
use serde::Serialize;
use trial::Bench;

/// The most cases, and the most components in all of them together.
const MAX_CASES: usize = 100_000;
const MAX_WORK: usize = 20_000_000;

/// What a system can lose.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Resilience {
    /// The smallest sets of losses that defeat the goal: no part of one does. If the goal cannot be
    /// met at all, that is the empty set.
    pub smallest: Vec<Vec<Loss>>,
    /// Every set of losses, but for those that contain a smaller one that defeats the goal.
    pub cases: Vec<Case>,
    /// How many of each kind alone it can lose, however many that is. It is known under `escalate` only.
    pub tolerances: Vec<Tolerance>,
    /// The kinds, from the one whose loss matters most.
    pub kinds: Vec<Importance>,
    /// The same for the composites below the top.
    pub sites: Vec<Importance>,
}

/// The failure of some interchangeable components.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// Their kind.
    pub kind: String,
    /// Where they are, such as `quay#1 as transporter`, unless it makes no difference.
    pub place: Option<String>,
    /// How many.
    pub count: usize,
}

/// Losses at one moment, and what comes of them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// The losses.
    pub losses: Vec<Loss>,
    /// The numbers of components that stand for them.
    pub components: Vec<u32>,
    /// What comes of them.
    #[serde(flatten)]
    pub fate: Fate,
}

/// What comes of some losses.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "fate", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// The goal is still met, with no repair.
    Absorbed,
    /// The goal is met again.
    #[non_exhaustive]
    Repaired {
        /// The highest level that had to act.
        level: String,
        /// The seconds until all has formed again, from a moment at which all levels have just reacted.
        seconds: f64,
        /// The same from the moment at which the news climbs quickest.
        best_seconds: f64,
        /// And from that at which it waits longest for the levels.
        worst_seconds: f64,
    },
    /// The goal is no longer met.
    #[non_exhaustive]
    Defeated {
        /// A bound that fails.
        lack: Lack,
    },
    /// The search budget ran out.
    Undecided,
}

impl Case {
    fn unformed(miss: Miss) -> Self {
        Self { losses: Vec::new(), components: Vec::new(), fate: miss.into() }
    }

    /// Its losses by kind alone.
    pub fn kinds(&self) -> Vec<Loss> {
        let mut losses = self.losses.clone();
        losses.sort();
        let merge = |all: &[Loss]| Loss {
            kind: all[0].kind.clone(),
            place: None,
            count: all.iter().map(|it| it.count).sum(),
        };
        losses.chunk_by(|a, b| a.kind == b.kind).map(merge).collect()
    }

    fn is_defeat(&self) -> bool {
        matches!(self.fate, Fate::Defeated { .. })
    }
}

impl System {
    /// Tries every set of up to `k` failures at once against the formed system, without its own
    /// disturbances. It is an [`InputError`] if there are too many.
    pub fn resilience(&self, k: usize) -> Result<Resilience> {
        let bench = match Bench::new(self)? {
            Ok(bench) => bench,
            Err(miss) => {
                let (case, (tolerances, kinds, sites)) = (Case::unformed(miss), Default::default());
                let smallest = vec![Vec::new(); case.is_defeat().into()];
                return Ok(Resilience { smallest, cases: vec![case], tolerances, kinds, sites });
            }
        };
        let places = Places::of(&self.0, &bench.formed);
        let cases = try_all(&places, k, |components| bench.timed(components), |_| true)?;
        let survived: FxHashSet<_> =
            cases.iter().filter(|case| !case.is_defeat()).map(Case::kinds).collect();
        let by_kind = |case: &Case| {
            Some(case.kinds())
                .filter(|kinds| !survived.contains(kinds))
                .unwrap_or(case.losses.clone())
        };
        let (mut smallest, mut seen): (Vec<_>, _) = (
            cases.iter().filter(|case| case.is_defeat()).map(by_kind).collect(),
            FxHashSet::default(),
        );
        smallest.retain(|losses| seen.insert(losses.clone()));
        let kinds = (0..self.0.kinds.len()).filter(|_| self.0.reach == Reach::Escalate);
        let tolerances = Vec::from_iter(kinds.map(|kind| Tolerance::of(&self.0, kind)));
        let (kinds, sites) =
            (bench.rank_kinds(&cases, &tolerances)?, bench.rank_sites(&places, &cases)?);
        Ok(Resilience { smallest, cases, tolerances, kinds, sites })
    }

    /// A smallest set of up to `k` failures that it is not shown to survive, if there is one. Only
    /// components of the named `kinds` fail, or with none all.
    pub fn weakness(&self, k: usize, kinds: &[String]) -> Result<Option<Case>> {
        let known = Vec::from_iter(self.0.kinds.iter().map(|it| &*it.name));
        if let Some(kind) = kinds.iter().find(|it| !known.contains(&it.as_str())) {
            return Err(InputError::new(rolecall_input::unknown("kind", kind, &known)).into());
        }
        let bench = match Bench::new(self)? {
            Ok(bench) => bench,
            Err(miss) => return Ok(Some(Case::unformed(miss))),
        };
        let places = Places::of(&self.0, &bench.formed).of_kinds(kinds);
        let mut cases =
            try_all(&places, k, |components| bench.fate(components), |it| !it.is_defeat())?;
        let defeat = cases.pop_if(|it| it.is_defeat());
        Ok(defeat.or(cases.into_iter().find(|it| it.fate == Fate::Undecided)))
    }
}

/// The cases, from the smallest, for as long as `goes_on` says so.
fn try_all(
    places: &Places,
    k: usize,
    fate: impl Fn(&[u32]) -> Result<Fate>,
    goes_on: fn(&Case) -> bool,
) -> Result<Vec<Case>> {
    let (limit, mut cases) = (MAX_CASES.min(MAX_WORK / places.components().max(1)), Vec::new());
    let mut survived = FxHashSet::from_iter([places.shape(&[])]);
    let mut smaller = vec![Vec::new()];
    for size in 1..=k.min(places.components()) {
        let mut larger = places.grow(&smaller, limit - cases.len()).ok_or_else(|| {
            InputError::new(format!("sets of {size} losses make more than the limit of {limit} cases for this system; the largest k that fits is {}", size - 1))
        })?;
        larger.retain(|set| {
            (0..size)
                .all(|at| survived.contains(&places.shape(&[&set[..at], &set[at + 1..]].concat())))
        });
        smaller.clear();
        for set in larger {
            let (losses, components) = places.describe(&set);
            let case = cases.push_mut(Case { fate: fate(&components)?, losses, components });
            if !goes_on(case) {
                return Ok(cases);
            } else if !case.is_defeat() {
                survived.insert(places.shape(&set));
                smaller.push(set);
            }
        }
    }
    Ok(cases)
}

impl From<Miss> for Fate {
    fn from(miss: Miss) -> Self {
        if let Miss::Impossible(lack) = miss { Self::Defeated { lack } } else { Self::Undecided }
    }
}

impl std::fmt::Display for Loss {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self { kind, count, place: Some(place) } => write!(f, "{count} × {kind} in {place}"),
            Self { kind, count, .. } => write!(f, "any {count} × {kind}"),
        }
    }
}
