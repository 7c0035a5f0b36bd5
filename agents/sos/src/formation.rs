//! Finding an organisation that meets a goal.
//!
//! `search` chooses plans from the top down, `fill` fills one group's roles with counts of
//! interchangeable components, and `staffing` turns the counts into jobs for particular ones.

mod fill;
mod search;
mod staffing;

pub(crate) use staffing::{Attempt, Spares, Thaw};

use crate::{
    Outline, System, assessment::Assessor, organisation::Organisation, repair::Repair, system::Spec,
};
use rolecall_input::short;
use rolecall_kernel::Time;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A bound that fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lack {
    /// The composite whose bound it is.
    pub composite: String,
    /// What is bounded, in words.
    pub bound: String,
    /// What is needed.
    pub needs: f64,
    /// What there is.
    pub has: f64,
    /// The unit of both.
    pub unit: String,
}

impl Lack {
    pub(crate) fn capacity(
        spec: &Spec,
        composite: &str,
        capacity: usize,
        needs: f64,
        has: f64,
    ) -> Self {
        let (bound, unit) = spec.capacities[capacity].clone();
        Self { composite: composite.into(), bound, needs, has, unit }
    }

    pub(crate) fn total(
        spec: &Spec,
        composite: &str,
        role: usize,
        capacity: usize,
        has: f64,
    ) -> Self {
        let (role, lack) = (&spec.roles[role], Self::capacity(spec, composite, capacity, 0.0, has));
        Self {
            bound: format!("total {} in the role {}", lack.bound, role.name),
            needs: role.total[capacity],
            ..lack
        }
    }

    pub(crate) fn each(
        spec: &Spec,
        composite: &str,
        role: usize,
        capacity: usize,
        has: f64,
    ) -> Self {
        let (role, lack) = (&spec.roles[role], Self::capacity(spec, composite, capacity, 0.0, has));
        Self {
            bound: format!("{} of each {}", lack.bound, role.name),
            needs: role.each[capacity],
            ..lack
        }
    }

    pub(crate) fn players(spec: &Spec, composite: &str, role: usize, has: f64) -> Self {
        let role = &spec.roles[role];
        let each = spec.capacities.iter().zip(&role.each).filter(|(_, least)| **least > 0.0);
        let each: Vec<_> = each
            .map(|((name, unit), least)| format!("{name} of {} {unit}", short(*least)))
            .collect();
        let each = if each.is_empty() {
            String::new()
        } else {
            format!(", each with {}", each.join(" and "))
        };
        Self {
            needs: role.min as f64,
            has,
            ..Self::other(composite, &format!("players in the role {}{each}", role.name))
        }
    }

    pub(crate) fn time(composite: &str, takes: Time, left: Time) -> Self {
        Self {
            needs: takes.as_f64(),
            has: left.as_f64(),
            unit: "s".into(),
            ..Self::other(composite, "time before the deadline")
        }
    }

    pub(crate) fn other(composite: &str, bound: &str) -> Self {
        Self {
            composite: composite.into(),
            bound: bound.into(),
            needs: 1.0,
            has: 0.0,
            unit: String::new(),
        }
    }
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [needs, has, lacks] = [self.needs, self.has, self.needs - self.has]
            .map(|it| format!("{} {}", short(it), self.unit));
        let [needs, has, lacks] = [&needs, &has, &lacks].map(|it| it.trim_end());
        write!(
            f,
            "{} lacks {}: it needs {needs} and can have {has}, so it is short by {lacks}",
            self.composite, self.bound
        )
    }
}

/// Why a search found no organisation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Miss {
    Impossible(Lack),
    OutOfBudget,
}

impl Miss {
    /// A search blames whom it came to last, who may do well in the partial organisation that is kept.
    pub fn within(self, spec: &Spec, partial: &Organisation) -> Self {
        let Self::Impossible(lack) = &self else { return self };
        let is_blameless =
            partial.root.all().iter().any(|it| *it.path == *lack.composite && it.is_met);
        let lacks = Assessor::new(spec, &partial.units).assess(&partial.root).all_lacks();
        lacks.into_iter().next().filter(|_| is_blameless).map_or(self, Self::Impossible)
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Impossible(lack) => lack.fmt(f),
            Self::OutOfBudget => {
                f.write_str("the search budget ran out before a way was found or ruled out")
            }
        }
    }
}

/// What came of forming a system.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Formation {
    /// The goal can be met.
    #[non_exhaustive]
    Formed {
        /// How.
        organisation: Outline,
        /// False if the search budget ran out before all better ways were ruled out.
        is_best: bool,
    },
    /// No organisation meets the goal.
    #[non_exhaustive]
    Impossible {
        /// The bound that fails, in the try that came closest.
        lack: Lack,
        /// The best partial organisation.
        partial: Outline,
    },
    /// The search budget ran out before an organisation was found, or all were ruled out.
    Undecided,
}

impl System {
    /// Forms the organisation that meets the goal best, by the system's objective.
    pub fn form(&self) -> Formation {
        let (organisation, result) = form(&self.0, Organisation::unformed(&self.0), Time::ZERO);
        let outline = || Outline::of(&self.0, &organisation);
        match result {
            Ok(is_best) => Formation::Formed { organisation: outline(), is_best },
            Err(Miss::Impossible(lack)) => Formation::Impossible { lack, partial: outline() },
            Err(Miss::OutOfBudget) => Formation::Undecided,
        }
    }
}

/// Forms the root's goal afresh, or else the best partial organisation. Also returns whether the
/// result is known to be the best.
pub(crate) fn form(
    spec: &Spec,
    before: Organisation,
    now: Time,
) -> (Organisation, Result<bool, Miss>) {
    let repair = Repair { spec, before: &before, now };
    let Organisation { mut root, mut units } = before.clone();
    let attempt = Attempt { heeds_deadlines: true, ..Attempt::FREE };
    let result = attempt.make(&repair, &mut root, &mut units);
    // If only a deadline is in the way, it is better to be late than to fall short.
    let has_deadline = spec.goals.iter().any(|goal| goal.deadline.is_some());
    if result.is_err()
        && !(has_deadline && Attempt::FREE.make(&repair, &mut root, &mut units).is_ok())
    {
        repair.salvage(&mut root, &mut units, Spares::All);
    }
    let after = repair.finish(root, units);
    let result = result.map_err(|miss| miss.within(spec, &after));
    (after, result)
}
