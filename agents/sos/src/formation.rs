//! Finding an organisation that meets a goal.
//!
//! `search` chooses plans from the top down, `fill` fills one group's roles with counts of
//! interchangeable components, and `staffing` turns the counts into jobs for particular ones.

mod fill;
mod improvement;
pub(crate) mod repair;
mod salvage;
mod search;
mod staffing;
mod standby;
mod timing;

pub(crate) use salvage::score;
pub(crate) use staffing::{Attempt, Spares, Thaw};

use crate::{
    Lack,
    assessment::Assessor,
    formation::repair::Repair,
    organisation::{Composite, Organisation},
    system::Spec,
};
use rolecall_kernel::Time;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Why a search found no organisation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Miss {
    Impossible(Lack),
    OutOfBudget,
}

impl Miss {
    /// A search tells of the try that came closest, but what counts is the partial organisation that
    /// is kept. Only a role that is left empty there is better told by how many it could have.
    pub fn within(self, spec: &Spec, partial: &Organisation) -> Self {
        let Self::Impossible(blamed) = &self else { return self };
        let assessor = || Assessor::new(spec, &partial.units);
        let mut lacks = assessor().generous().assess(&partial.root).all_lacks();
        lacks.extend(assessor().assess(&partial.root).all_lacks());
        let is_blameless =
            partial.root.all().iter().any(|it| *it.path == *blamed.composite && it.is_met);
        let is_capacity = spec.capacities.iter().any(|(name, _)| *name == blamed.bound);
        let same = lacks
            .iter()
            .find(|it| (&it.composite, &it.bound) == (&blamed.composite, &blamed.bound));
        let real = match same {
            Some(same) => (is_capacity || same.has > 0.0).then_some(same),
            None => lacks.first().filter(|_| is_capacity || is_blameless),
        };
        real.cloned().map_or(self, Self::Impossible)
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

/// The organisation with which a system begins.
pub(crate) fn form(spec: &Spec) -> (Organisation, Result<bool, Miss>) {
    form_for(spec.goal, &Repair { spec, before: &Organisation::unformed(spec), now: Time::ZERO })
}

/// Forms a global goal afresh, or else the best partial organisation. Also returns whether the
/// result is known to be the best.
pub(crate) fn form_for(goal: usize, repair: &Repair) -> (Organisation, Result<bool, Miss>) {
    let (spec, Organisation { root, mut units }) = (repair.spec, repair.before.clone());
    let mut root = Composite { children: root.children, ..Composite::new(spec, root.path, goal) };
    let attempt = Attempt { heeds_deadlines: true, ..Attempt::FREE };
    let result = attempt.make_best(repair, &mut root, &mut units);
    // If only a deadline is in the way, it is better to be late than to fall short.
    let has_deadline = spec.goals.iter().any(|goal| goal.deadline.is_some());
    if result.is_err()
        && !(has_deadline && Attempt::FREE.make_best(repair, &mut root, &mut units).is_ok())
    {
        repair.salvage(&mut root, &mut units, Spares::All);
    }
    let after = repair.finish(root, units);
    let result = result.map_err(|miss| miss.within(spec, &after));
    (after, result)
}
