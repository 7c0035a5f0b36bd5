//! The best partial organisation, where none meets the mission.

use super::{
    Attempt, Spares,
    repair::{Repair, release},
};
use crate::{
    assessment::{Assessment, Assessor},
    organisation::{Composite, Organisation, Unit},
    system::{ancestry, is_within, reaches},
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Which components each child of a composite could use, by their places in the list of all. Working on
/// those alone keeps a child's repair from taking longer as its siblings grow in number.
struct Portions {
    own: Vec<Vec<usize>>,
    /// Those without a job, or with room for another.
    free: Vec<usize>,
}

impl Repair<'_> {
    /// Makes the best of a composite that cannot meet its mission, under the plan that does best.
    pub fn salvage(&self, composite: &mut Composite, units: &mut Vec<Unit>, spares: Spares) {
        let others =
            (0..self.spec.goals[composite.goal].plans.len()).filter(|plan| *plan != composite.plan);
        let mut best: Option<(f64, Composite, Vec<Unit>)> = None;
        for plan in std::iter::once(composite.plan).chain(others) {
            let (step, mut composite, mut units) = (
                composite.step * usize::from(plan == composite.plan),
                composite.clone(),
                units.clone(),
            );
            composite.adopt(self.spec, plan, step);
            let remaining: FxHashSet<_> =
                composite.all().into_iter().skip(1).map(|it| &*it.path).collect();
            release(&mut units, |path| {
                is_within(path, &composite.path) && !remaining.contains(path)
            });
            self.salvage_children(&mut composite, &mut units, spares);
            self.fill_partly(&mut composite, &mut units, spares);
            let score = score(&composite, &Assessor::new(self.spec, &units).assess(&composite));
            if best.as_ref().is_none_or(|(best, ..)| score > best + 1e-9) {
                best = Some((score, composite, units));
            }
        }
        best.into_iter().for_each(|(_, best, staffed)| (*composite, *units) = (best, staffed));
    }

    /// Children keep what they need. Those of a higher priority come first, and may take from the others.
    fn salvage_children(&self, composite: &mut Composite, units: &mut Vec<Unit>, spares: Spares) {
        if composite.children.is_empty() {
            return;
        }
        let priority = |child: &Composite| self.spec.goals[child.goal].priority;
        if self.spec.plan(composite.goal, composite.plan).0.is_sequence {
            let mission =
                composite.mission.iter().zip(&self.spec.goals[composite.children[0].goal].needs);
            composite.children[0].mission = mission.map(|(a, b)| a.max(*b)).collect();
        }
        let mut tiers: Vec<_> = composite.children.iter().map(priority).collect();
        tiers.sort();
        tiers.dedup();
        // Each unmet child of a tier is mended if it can be, and then the rest are salvaged.
        let mend = |composite: &mut Composite,
                    units: &mut Vec<Unit>,
                    tier: Option<i32>,
                    spares,
                    salvages: bool| {
            Assessor::new(self.spec, units).assess(composite).mark(composite);
            let is_due =
                |it: &Composite| !it.is_met && tier.is_none_or(|tier| priority(it) == tier);
            let mut portions = self.portions(composite, units);
            let mut unmet =
                Vec::from_iter(composite.children.iter_mut().enumerate().filter(|it| is_due(it.1)));
            unmet.retain_mut(|(at, child)| {
                self.on_portion((&mut portions, *at), units, spares, |repair, units| {
                    Attempt { spares, ..Attempt::FREE }.make(repair, child, units).is_err()
                })
            });
            for (at, child) in unmet.iter_mut().filter(|_| salvages) {
                self.on_portion((&mut portions, *at), units, spares, |repair, units| {
                    repair.salvage(child, units, spares)
                });
            }
            unmet.is_empty()
        };
        mend(composite, units, None, Spares::Below, true);
        // What the children may have beyond their own is known only to the composite that repairs.
        for (lower, &tier) in tiers.iter().enumerate().rev().filter(|_| spares == Spares::All) {
            if lower > 0 && !mend(composite, units, Some(tier), spares, false) {
                let lesser: Vec<_> =
                    composite.children.iter().filter(|child| priority(child) < tier).collect();
                release(units, |path| lesser.iter().any(|child| is_within(path, &child.path)));
            }
            mend(composite, units, Some(tier), spares, true);
        }
    }

    /// Fills a composite's own roles so as to have as much as it can of each need, in their order.
    pub(super) fn fill_partly(
        &self,
        composite: &mut Composite,
        units: &mut [Unit],
        spares: Spares,
    ) {
        let (plan, _) = self.spec.plan(composite.goal, composite.plan);
        if plan.is_sequence {
            composite.held = (composite.step + 1 == plan.subgoals.len()).then_some(0);
            return composite.children.iter_mut().for_each(|child| child.roles = 1);
        }
        let (mission, attempt) = (composite.mission.clone(), Attempt::own_roles(spares));
        let mut try_for = |composite: &mut Composite, at: Option<(usize, f64)>, reached: &[f64]| {
            composite.mission = reached.to_vec();
            at.into_iter().for_each(|(at, amount)| composite.mission[at] = amount);
            attempt.make(self, composite, units).ok()?;
            Some(Assessor::new(self.spec, units).assess(composite).capacities)
        };
        let missions: Vec<_> =
            composite.children.iter().map(|child| child.mission.clone()).collect();
        let mut reached = vec![0.0; mission.len()];
        let is_formed = try_for(composite, None, &reached).is_some();
        for at in (0..mission.len()).filter(|_| is_formed) {
            let (mut high, mut next, mut is_probe) = (mission[at], mission[at], false);
            while high - reached[at] > 1e-6 * mission[at] {
                match try_for(composite, Some((at, next)), &reached) {
                    Some(has) => reached[at] = has[at].clamp(next, mission[at]),
                    None => high = next,
                }
                // Capacities come in steps, so a try for a little more often ends the search.
                is_probe = !is_probe && (next <= reached[at] || reached[at] == 0.0);
                next = if is_probe {
                    reached[at] + 0.9e-6 * mission[at]
                } else {
                    reached[at].midpoint(high)
                };
            }
        }
        for (child, before) in composite.children.iter_mut().zip(missions) {
            child
                .mission
                .iter_mut()
                .zip(before)
                .for_each(|(mission, before)| *mission = mission.max(before));
            child.roles *= u128::from(is_formed);
        }
        let is_useful =
            mission.iter().all(|needs| *needs == 0.0) || reached.iter().any(|has| *has > 0.0);
        (composite.mission, composite.held) = (mission, Some(0));
        if !(is_formed && is_useful) {
            release(units, |path| *path == *composite.path);
        }
    }

    fn is_free(&self, unit: &Unit) -> bool {
        let held = unit.jobs.iter().fold(0, |all, job| all | job.roles);
        unit.health > 0.0 && (unit.jobs.is_empty() || self.spec.is_shareable(held))
    }

    fn portions(&self, composite: &Composite, units: &[Unit]) -> Portions {
        let numbers = FxHashMap::from_iter(composite.children.iter().map(|it| &*it.path).zip(0..));
        let mut own = vec![Vec::new(); composite.children.len()];
        for (at, (unit, before)) in units.iter().zip(&self.before.units).enumerate() {
            let paths =
                unit.jobs.iter().map(|job| &job.composite).chain(before.parents().map(|it| it.0));
            let owners =
                paths.filter_map(|path| ancestry(path).find_map(|it| numbers.get(it).copied()));
            owners.for_each(|owner: usize| own[owner].push(at));
        }
        Portions { own, free: (0..units.len()).filter(|at| self.is_free(&units[*at])).collect() }
    }

    /// Does some work on the components that one child could use.
    fn on_portion<T>(
        &self,
        (portions, child): (&mut Portions, usize),
        units: &mut [Unit],
        spares: Spares,
        work: impl FnOnce(&Repair, &mut Vec<Unit>) -> T,
    ) -> T {
        let free = portions.free.iter().filter(|_| spares == Spares::All);
        let mut places = Vec::from_iter(portions.own[child].iter().chain(free).copied());
        places.sort_unstable();
        places.dedup();
        let pick = |all: &[Unit]| Vec::from_iter(places.iter().map(|at| all[*at].clone()));
        let root = Composite::new(self.spec, self.before.root.path.clone(), self.before.root.goal);
        let (before, mut portion) =
            (Organisation { root, units: pick(&self.before.units) }, pick(units));
        let done = work(&Repair { before: &before, ..*self }, &mut portion);
        places.iter().zip(portion).for_each(|(at, unit)| units[*at] = unit);
        if spares == Spares::All {
            portions.free = places.iter().copied().filter(|at| self.is_free(&units[*at])).collect();
        }
        places.retain(|at| !units[*at].jobs.is_empty());
        portions.own[child].extend(places);
        done
    }
}

/// The mean share of its needs and of its subgoals that a composite meets.
pub(crate) fn score(composite: &Composite, assessment: &Assessment) -> f64 {
    let needs =
        composite.mission.iter().zip(&assessment.capacities).filter(|(needs, _)| **needs > 0.0);
    let own = needs.map(|(needs, has)| if reaches(*has, *needs) { 1.0 } else { has / needs });
    let below =
        composite.children.iter().zip(&assessment.children).map(|(child, it)| score(child, it));
    let shares: Vec<_> = own.chain(below).collect();
    if shares.is_empty() {
        assessment.is_met().into()
    } else {
        shares.iter().sum::<f64>() / shares.len() as f64
    }
}
