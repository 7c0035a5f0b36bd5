//! What one composite does about a loss, given what it knows of those below it.

use crate::{
    assessment::Assessor,
    formation::{Attempt, Miss, Spares, Thaw},
    organisation::{Organisation, Unit},
    system::{Spec, TOP},
};
use rolecall_kernel::Time;
use serde::{Deserialize, Serialize};

/// The rungs of the repair ladder, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// The missions were shared among those already at work.
    Share,
    /// The composite's own spares were put to work.
    Spare,
    /// Its children's spares were moved.
    Lend,
    /// It, or a child that had fallen short, took another plan.
    Replan,
    /// Children that met their goals were reorganised too, and meet them still.
    Reform,
}

impl std::fmt::Display for Remedy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Share => "shared the work anew",
            Self::Spare => "put its spares to work",
            Self::Lend => "moved spares between its children",
            Self::Replan => "took another plan",
            Self::Reform => "reorganised all below it",
        })
    }
}

const LADDER: [(Remedy, Spares, Thaw, bool); 5] = [
    (Remedy::Share, Spares::None, Thaw::Unmet, false),
    (Remedy::Spare, Spares::Own, Thaw::Unmet, false),
    (Remedy::Lend, Spares::All, Thaw::Unmet, false),
    (Remedy::Replan, Spares::All, Thaw::Unmet, true),
    (Remedy::Reform, Spares::All, Thaw::All, true),
];

pub(crate) struct Repair<'a> {
    pub spec: &'a Spec,
    /// Its components are in the same order as those that are being changed.
    pub before: &'a Organisation,
    pub now: Time,
}

impl Repair<'_> {
    /// The new organisation, and what mended it if anything had to. If nothing can, it is partial.
    pub fn run(&self) -> (Organisation, Result<Option<Remedy>, Miss>) {
        let Organisation { mut root, mut units } = self.before.clone();
        let assessment = Assessor::new(self.spec, &units).assess(&root);
        let mut result = assessment
            .all_lacks()
            .into_iter()
            .next()
            .map_or(Ok(None), |lack| Err(Miss::Impossible(lack)));
        if root.dissolved && (&*root.path != TOP || !root.may_repair(self.spec)) {
            release(&mut units, |path| *path == *root.path);
        } else {
            for (remedy, spares, thaw, may_replan) in LADDER {
                if remedy == Remedy::Lend && result.is_err() {
                    self.stand_down(&root, &mut units);
                }
                let attempt = Attempt { spares, thaw, may_replan, ..Attempt::FREE };
                result = result
                    .or_else(|_| attempt.make(self, &mut root, &mut units).map(|_| Some(remedy)));
            }
            result.is_err().then(|| self.salvage(&mut root, &mut units, Spares::All));
        }
        let after = self.finish(root, units);
        let result = result.map_err(|miss| miss.within(self.spec, &after));
        (after, result)
    }

    /// Fills the root's own roles with its own spares, and leaves its children as they are.
    pub fn own_roles(&self) -> (Organisation, Result<Remedy, Miss>) {
        let Organisation { mut root, mut units } = self.before.clone();
        let mut attempt = |spares, remedy| {
            Attempt::own_roles(spares).make(self, &mut root, &mut units).map(|_| remedy)
        };
        let result =
            attempt(Spares::None, Remedy::Share).or_else(|_| attempt(Spares::Own, Remedy::Spare));
        // While a child falls short, the roles are kept for when it is back.
        if result.is_err() && root.children.iter().all(|child| child.is_met) {
            self.fill_partly(&mut root, &mut units, Spares::Own);
        }
        let after = self.finish(root, units);
        let result = result.map_err(|miss| miss.within(self.spec, &after));
        (after, result)
    }

    /// Whether it forms the organisation that a run begins with, whose components are in place and started.
    pub fn is_first(&self) -> bool {
        self.now == Time::ZERO
    }
}

pub(super) fn release(units: &mut [Unit], from: impl Fn(&str) -> bool) {
    units.iter_mut().for_each(|unit| unit.jobs.retain(|job| !from(&job.composite)));
}
