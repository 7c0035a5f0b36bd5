//! Components that play a role beyond what the mission needs: hot standby, and the margin of a robust
//! organisation. Nothing marks them, since a loss makes one of them needed.

use super::repair::Repair;
use crate::{
    assessment::{Assessor, judge, missions},
    bounds::barred,
    organisation::{Composite, Unit},
    system::{Objective, Roles, Sort, Spec, is_within, members},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// A composite that may take more players, with how many each role has.
struct Opening<'a> {
    composite: &'a Composite,
    players: FxHashMap<usize, usize>,
}

impl Spec {
    fn hot_roles(&self) -> Roles {
        (0..self.roles.len()).filter(|it| self.roles[*it].is_hot).fold(0, |all, it| all | 1 << it)
    }

    /// The roles that may have more players than are needed.
    fn surplus_roles(&self) -> Roles {
        let loose = self.groups.iter().filter(|it| !it.coupled).fold(0, |all, it| all | it.roles);
        if self.objective == Objective::Robust { loose } else { self.hot_roles() }
    }
}

impl Opening<'_> {
    /// As many of some roles as a component can take here.
    fn roles_for(&self, spec: &Spec, unit: &Unit, wanted: Roles) -> Roles {
        let (group, capacities) =
            (spec.plan(self.composite.goal, self.composite.plan).1, unit.capacities(spec));
        let open = wanted & group.roles & !barred(group, &self.composite.mission, &capacities);
        members(open).fold(0, |taken, number| {
            let role = &spec.roles[number];
            let fits = taken & !role.within == 0
                && self.players(number) < role.max
                && role.admits(Sort::Kind(unit.kind), &capacities);
            taken | u128::from(fits) << number
        })
    }

    fn players(&self, role: usize) -> usize {
        self.players.get(&role).copied().unwrap_or(0)
    }

    fn add(&mut self, roles: Roles) {
        members(roles).for_each(|role| *self.players.entry(role).or_default() += 1);
    }
}

impl Repair<'_> {
    /// Makes spares of the surplus players of each composite that is met, the latest comers first.
    pub fn stand_down(&self, root: &Composite, units: &mut [Unit]) {
        let (spec, surplus) = (self.spec, self.spec.surplus_roles());
        if surplus == 0 {
            return;
        }
        let (assessor, mut leavers) = (Assessor::new(spec, units), FxHashSet::default());
        let mut marked = root.clone();
        assessor.assess(root).mark(&mut marked);
        for composite in marked.all().into_iter().filter(|it| it.is_met) {
            let staff = assessor.staff(&composite.path);
            let free =
                staff.iter().filter(|(unit, job)| unit.jobs.len() == 1 && job.roles & surplus != 0);
            let mut free = Vec::from_iter(free.map(|(unit, job)| {
                let order = (
                    Reverse(job.from),
                    !unit.is_lent(),
                    unit.kind,
                    unit.health.to_bits(),
                    job.roles,
                );
                (order, Reverse(unit.number))
            }));
            free.sort();
            for alike in free.chunk_by(|a, b| a.0 == b.0) {
                let can_go = |last: &(_, Reverse<u32>)| {
                    let goes = |number| {
                        alike.binary_search_by_key(&Reverse(number), |it| it.1).is_ok()
                            && Reverse(number) <= last.1
                    };
                    let left = staff
                        .iter()
                        .filter(|it| !leavers.contains(&it.0.number) && !goes(it.0.number));
                    judge(spec, composite, &Vec::from_iter(left.copied()), missions(composite))
                        .1
                        .is_empty()
                };
                let gone = alike.partition_point(can_go);
                leavers.extend(alike[..gone].iter().map(|it| it.1.0));
            }
        }
        units.iter_mut().filter(|it| leavers.contains(&it.number)).for_each(|it| it.jobs.clear());
    }

    /// Gives idle components the hot roles within their homes: where they were, or else highest up and
    /// where the fewest play. Those that were stood down and not needed go back too.
    pub fn enlist(&self, root: &Composite, units: &mut [Unit]) {
        let (spec, hot, surplus) = (self.spec, self.spec.hot_roles(), self.spec.surplus_roles());
        if surplus == 0 {
            return;
        }
        let has_surplus =
            |it: &&Composite| spec.plan(it.goal, it.plan).1.roles & surplus != 0 && !it.dissolved;
        let all = if root.may_repair(spec) || self.is_first() { root.all() } else { vec![root] };
        let assessor = Assessor::new(spec, units);
        let mut openings = Vec::from_iter(all.into_iter().filter(has_surplus).map(|composite| {
            let mut opening = Opening { composite, players: FxHashMap::default() };
            let roles = assessor.staff(&composite.path).iter().map(|it| it.1.roles);
            roles
                .chain(composite.children.iter().map(|it| it.roles))
                .for_each(|it| opening.add(it));
            opening
        }));
        let mut idle =
            Vec::from_iter(units.iter_mut().zip(&self.before.units).filter(|it| it.0.is_idle()));
        idle.sort_by_key(|(_, before)| before.jobs.is_empty());
        for (unit, before) in idle {
            let near = openings.iter_mut().filter(|it| is_within(&it.composite.path, &unit.home));
            let offers = near.filter_map(|opening| {
                let (path, had) = (&opening.composite.path, before.job_in(&opening.composite.path));
                let roles =
                    opening.roles_for(spec, unit, hot | had.map_or(0, |job| job.roles & surplus));
                let depth = crate::system::ancestry(path).count();
                Some((
                    (had.is_none(), depth, opening.players(members(roles).next()?)),
                    roles,
                    opening,
                ))
            });
            if let Some((_, roles, opening)) = offers.min_by_key(|it| it.0) {
                opening.add(roles);
                unit.jobs.push(opening.composite.job(spec, roles));
            }
        }
    }
}
