//! Which losses a system survives. Each case is a run of its agents, so it takes the real ladder.
//!
//! Components of one kind in one place are interchangeable, and so are composites that are alike.
//! Cases that differ only by such a swap are run once.

mod cases;

use crate::{
    Journal, Lack, System,
    assessment::Assessor,
    formation::repair::Repair,
    formation::{Attempt, Miss, form},
    organisation::{Composite, Organisation},
    system::{Disturbance, Event, Reach, TOP},
};
use anyhow::Context;
use cases::Places;
use rolecall_input::InputError;
use rolecall_kernel::{Kernel, Result, Time};
use rolecall_scheduler::Scheduler;
use rustc_hash::FxHashSet;
use serde::Serialize;
use std::sync::Arc;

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

/// How many components of one kind a system can lose, whichever they are.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tolerance {
    /// The kind.
    pub kind: String,
    /// How many there are.
    pub count: usize,
    /// How many can be lost.
    pub can_lose: usize,
    /// False if the search budget ran out for one more.
    pub is_exact: bool,
}

impl Case {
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
        let (mut formed, result) = form(&self.0);
        if let Err(miss) = result {
            let case = Case { losses: Vec::new(), components: Vec::new(), fate: miss.into() };
            return Ok(Resilience {
                smallest: vec![Vec::new(); case.is_defeat().into()],
                cases: vec![case],
                tolerances: Vec::new(),
            });
        }
        stop_clocks(&mut formed.root);
        formed
            .units
            .iter_mut()
            .flat_map(|unit| &mut unit.jobs)
            .for_each(|job| job.from = Time::ZERO);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let tried = {
            let _inside = runtime.enter();
            self.try_all(&formed, k)
        };
        runtime.shutdown_background();
        let cases = tried?;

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
        Ok(Resilience {
            smallest,
            cases,
            tolerances: kinds.map(|kind| self.tolerance(kind, &formed)).collect(),
        })
    }

    fn try_all(&self, formed: &Organisation, k: usize) -> Result<Vec<Case>> {
        let (places, mut cases) = (Places::of(&self.0, formed), Vec::new());
        let limit = MAX_CASES.min(MAX_WORK / formed.units.len().max(1));
        let mut survived = FxHashSet::from_iter([places.shape(&[])]);
        let mut smaller = vec![Vec::new()];
        for size in 1..=k.min(formed.units.len()) {
            let mut larger = places.grow(&smaller, limit - cases.len()).ok_or_else(|| {
                InputError::new(format!("sets of {size} losses make more than the limit of {limit} cases for this system; the largest k that fits is {}", size - 1))
            })?;
            larger.retain(|set| {
                (0..size).all(|at| {
                    survived.contains(&places.shape(&[&set[..at], &set[at + 1..]].concat()))
                })
            });
            smaller.clear();
            for set in larger {
                let (losses, components) = places.describe(&set);
                let case = cases.push_mut(Case {
                    fate: self.try_one(formed, &components)?,
                    losses,
                    components,
                });
                if !case.is_defeat() {
                    survived.insert(places.shape(&set));
                    smaller.push(set);
                }
            }
        }
        Ok(cases)
    }

    fn try_one(&self, formed: &Organisation, components: &[u32]) -> Result<Fate> {
        let (mut system, event) = (self.clone(), Event::Strike(components.into()));
        let spec = Arc::make_mut(&mut system.0);
        spec.disturbances = vec![Disturbance {
            event,
            at: Time::ZERO,
            every: None,
            count: 0,
            place: TOP.into(),
            working_only: false,
        }];
        spec.goals.iter_mut().for_each(|goal| goal.deadline = None);
        // Nothing waits for the components' level, so it need not tick.
        spec.levels[0].1 = Time::MAX;
        let mut scheduler = Scheduler::new(&Kernel::new(), system.world(), 0)?;
        system.entries().into_iter().try_for_each(|entry| scheduler.add(entry).map(drop))?;
        system.launch_as(formed.clone(), None, &mut scheduler)?;
        while scheduler.step()?.is_some() && !system.is_settled(&scheduler.view()) {}

        let view = scheduler.view();
        let (end, journal) =
            system.snapshot(&view).zip(Journal::of(&view)).context("the top is gone")?;
        let lack =
            Assessor::new(&self.0, &end.units).assess(&end.root).all_lacks().into_iter().next();
        Ok(match (lack, journal.highest) {
            (Some(_), _) if journal.is_undecided => Fate::Undecided,
            (Some(lack), _) => Fate::Defeated { lack },
            (None, Some(level)) => Fate::Repaired {
                level: self.0.levels[level].0.clone(),
                seconds: journal.repaired.as_f64(),
            },
            (None, None) => Fate::Absorbed,
        })
    }

    /// The top can reorganise everything, so the goal stands as long as it can be formed from what is left.
    fn tolerance(&self, kind: usize, formed: &Organisation) -> Tolerance {
        let count = formed.units.iter().filter(|unit| unit.kind == kind).count();
        let without = |lost: usize| {
            let mut before = Organisation::unformed(&self.0);
            before
                .units
                .iter_mut()
                .filter(|unit| unit.kind == kind)
                .take(lost)
                .for_each(|unit| unit.health = 0.0);
            let mut after = before.clone();
            Attempt::FREE.make(
                &Repair { spec: &self.0, before: &before, now: Time::ZERO },
                &mut after.root,
                &mut after.units,
            )
        };
        let can_lose = Vec::from_iter(1..=count).partition_point(|lost| without(*lost).is_ok());
        let is_exact = can_lose == count || without(can_lose + 1) != Err(Miss::OutOfBudget);
        Tolerance { kind: self.0.kinds[kind].name.clone(), count, can_lose, is_exact }
    }
}

impl From<Miss> for Fate {
    fn from(miss: Miss) -> Self {
        if let Miss::Impossible(lack) = miss { Self::Defeated { lack } } else { Self::Undecided }
    }
}

/// Has all formed at time 0, and keeps sequences at their first steps.
fn stop_clocks(composite: &mut Composite) {
    (composite.ready, composite.step_ends) = (Time::ZERO, composite.step_ends.and(Some(Time::MAX)));
    composite.children.iter_mut().for_each(stop_clocks);
}
