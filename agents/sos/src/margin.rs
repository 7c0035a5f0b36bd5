//! How many components an organisation can lose without any repair.
//!
//! Every composite must meet its own mission, and a parent counts on no more than that. So the worst
//! losses all fall on one bound of one composite.

use crate::{
    assessment::{Assessor, missions},
    bounds::Bound,
    organisation::{Composite, Organisation},
    system::{Spec, is_within, reaches},
};

impl Organisation {
    /// It must be met. Losses that bring down a component through what it depends on count as too many.
    pub fn safe_losses(&self, spec: &Spec) -> usize {
        let assessor = Assessor::new(spec, &self.units);
        let own = self.root.all().into_iter().map(|it| safe_losses_of(spec, it, &assessor));
        let dependents = self
            .units
            .iter()
            .filter(|it| it.is_at_work() && !spec.kinds[it.kind].suppliers.is_empty());
        let mut sites = Vec::from_iter(dependents.map(|it| (it.kind, &*it.home)));
        sites.dedup();
        let supplies = sites.into_iter().map(|(kind, home)| self.spare_suppliers(spec, kind, home));
        own.chain(supplies).fold(self.units.len(), usize::min)
    }

    /// How many of its suppliers, and of theirs, a kind at a home can surely lose.
    fn spare_suppliers(&self, spec: &Spec, kind: usize, home: &str) -> usize {
        let (mut needed, mut least) = (spec.kinds[kind].suppliers.clone(), usize::MAX);
        for dependent in spec.dependents.iter().rev() {
            if needed.contains(dependent) {
                needed.extend(&spec.kinds[*dependent].suppliers);
            }
        }
        for supplier in needed {
            let all = self.units.iter().filter(|it| it.kind == supplier && it.health > 0.0);
            least = least.min(all.filter(|it| is_within(home, &it.home)).count().saturating_sub(1));
        }
        least
    }
}

fn safe_losses_of(spec: &Spec, composite: &Composite, assessor: &Assessor) -> usize {
    let (group, staff) =
        (spec.plan(composite.goal, composite.plan).1, assessor.staff(&composite.path));
    let of_bound = |bound: Bound| {
        let gains = staff.iter().map(|(unit, job)| bound.gain(group, job.roles, &unit.share(spec)));
        let mut gains = Vec::from_iter(gains);
        gains.sort_by(f64::total_cmp);
        let mut has: f64 = missions(composite).map(|it| bound.gain(group, it.2, &it.1)).sum();
        let mut needed = 0;
        while !reaches(has, bound.needs) && needed < gains.len() {
            (has, needed) = (has + gains[needed], needed + 1);
        }
        if needed == 0 { usize::MAX } else { gains.len() - needed }
    };
    let held = staff.iter().filter(|(_, job)| job.roles == 0).count();
    let reserve = composite.held.filter(|needed| *needed > 0).map(|it| held.saturating_sub(it));
    let bounds = Bound::all(spec, group, &composite.mission).into_iter().map(of_bound);
    bounds.chain(reserve).fold(usize::MAX, usize::min)
}
