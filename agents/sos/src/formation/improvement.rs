//! Going over to a better organisation while the present one meets its mission.

use super::{Attempt, repair::Repair, staffing::price};
use crate::{
    organisation::{Composite, Organisation, Unit},
    system::{Objective, Spec},
};

fn total_price(spec: &Spec, units: &[Unit]) -> f64 {
    units.iter().filter(|unit| !unit.jobs.is_empty()).map(|unit| price(spec, unit)).sum()
}

impl Repair<'_> {
    /// One that meets the objective better, or as well with fewer borrowed components, with the times at
    /// which it would have formed. There is none if a component would have to pause on its way there.
    pub fn improvement(&self) -> Option<Organisation> {
        let (spec, present) = (self.spec, self.before);
        // With neither a job nor a keeper, the borrowed are the last to be chosen.
        let mut start = present.clone();
        for unit in start.units.iter_mut().filter(|it| it.is_lent() && it.jobs.len() == 1) {
            unit.jobs.clear();
        }
        let Organisation { mut root, mut units } = start.clone();
        let attempt = Attempt { is_repair: false, ..Attempt::FREE };
        attempt.make_best(&Repair { before: &start, ..*self }, &mut root, &mut units).ok()?;

        let (new_price, mut needed) = (total_price(spec, &units), present.units.clone());
        self.stand_down(&present.root, &mut needed);
        let better = self.finish(root, units);
        let gain = match spec.objective {
            Objective::Robust => better.safe_losses(spec) as f64 - present.safe_losses(spec) as f64,
            _ => total_price(spec, &needed) / new_price.max(f64::MIN_POSITIVE) - 1.0,
        };
        let lent = |it: &Organisation| it.units.iter().filter(|unit| unit.is_lent()).count();
        let is_better = gain > 1e-9 || (gain > -1e-9 && lent(&better) < lent(present));
        (is_better && self.is_seamless(&better)).then_some(better)
    }

    fn is_seamless(&self, better: &Organisation) -> bool {
        let pauses = |(unit, before): (&Unit, &Unit)| {
            let mut moves = unit.jobs.iter().filter(|job| before.job_in(&job.composite).is_none());
            before.is_at_work() && moves.any(|job| job.from > self.now)
        };
        let steps = |root: &Composite| {
            let sequences =
                root.all().into_iter().filter(|it| self.spec.plan(it.goal, it.plan).0.is_sequence);
            Vec::from_iter(sequences.map(|it| (it.path.clone(), it.plan, it.step)))
        };
        !better.units.iter().zip(&self.before.units).any(pauses)
            && steps(&better.root) == steps(&self.before.root)
    }
}
