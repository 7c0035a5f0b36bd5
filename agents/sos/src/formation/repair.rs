//! What one composite does about a loss, given what it knows of those below it.

use crate::{
    assessment::{Assessment, Assessor},
    formation::{Attempt, Miss, Spares, Thaw},
    organisation::{Composite, Organisation, Unit},
    system::{Spec, TOP, ancestry, is_within, reaches},
};
use rolecall_kernel::Time;
use rustc_hash::{FxHashMap, FxHashSet};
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
                let attempt = Attempt { spares, thaw, may_replan, heeds_deadlines: false };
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
            let attempt =
                Attempt { spares, thaw: Thaw::None, may_replan: false, heeds_deadlines: false };
            attempt.make(self, &mut root, &mut units).map(|_| remedy)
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
            let mut unmet: Vec<_> = composite
                .children
                .iter_mut()
                .filter(|it| !it.is_met && tier.is_none_or(|tier| priority(it) == tier))
                .collect();
            unmet.retain_mut(|child| {
                Attempt { spares, ..Attempt::FREE }.make(self, child, units).is_err()
            });
            unmet
                .iter_mut()
                .filter(|_| salvages)
                .for_each(|child| self.salvage(child, units, spares));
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
    fn fill_partly(&self, composite: &mut Composite, units: &mut [Unit], spares: Spares) {
        let (plan, _) = self.spec.plan(composite.goal, composite.plan);
        if plan.is_sequence {
            composite.held = (composite.step + 1 == plan.subgoals.len()).then_some(0);
            return composite.children.iter_mut().for_each(|child| child.roles = 1);
        }
        let (mission, attempt) = (
            composite.mission.clone(),
            Attempt { spares, thaw: Thaw::None, may_replan: false, heeds_deadlines: false },
        );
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
            let (mut high, mut next) = (mission[at], mission[at]);
            while high - reached[at] > 1e-6 * mission[at] {
                match try_for(composite, Some((at, next)), &reached) {
                    Some(has) => reached[at] = has[at].clamp(next, mission[at]),
                    None => high = next,
                }
                next = (reached[at] + high) / 2.0;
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

    /// Sends the idle home, and works out when each group that has changed will have formed.
    pub fn finish(&self, mut root: Composite, mut units: Vec<Unit>) -> Organisation {
        release_failed(&mut units);
        Assessor::new(self.spec, &units).assess(&root).mark(&mut root);
        let mut changed = FxHashSet::default();
        for (unit, before) in units.iter().zip(&self.before.units) {
            let is_new = |job: &&crate::organisation::Job| {
                before.job_in(&job.composite).is_none_or(|old| job.roles & !old.roles != 0)
            };
            changed.extend(unit.jobs.iter().filter(is_new).map(|job| job.composite.clone()));
        }
        self.time(&mut root, Some(&self.before.root), &changed);
        let all: FxHashMap<_, _> = root.all().into_iter().map(|it| (&*it.path, it)).collect();
        for (unit, before) in units.iter_mut().zip(&self.before.units) {
            for job in &mut unit.jobs {
                let old = before.job_in(&job.composite).filter(|old| {
                    old.roles & job.roles != 0 && !(job.coupled && changed.contains(&job.composite))
                });
                job.from = old
                    .map(|old| old.from)
                    .or(all.get(&*job.composite).map(|it| it.ready))
                    .unwrap_or(job.from);
                job.ways = None;
            }
            // One whose home is out of reach stays here while it may be needed, and otherwise finds its own way.
            let keeper = ancestry(&unit.home)
                .find_map(|path| all.get(path).copied())
                .or(Some(&root).filter(|root| !root.is_met));
            let keeper = keeper.filter(|_| unit.jobs.is_empty() && unit.health > 0.0);
            unit.keeper = keeper.map(|it| (it.path.clone(), self.spec.level(&it.path, it.goal)));
        }
        Organisation { root, units }
    }

    fn time(
        &self,
        composite: &mut Composite,
        before: Option<&Composite>,
        changed: &FxHashSet<crate::system::Path>,
    ) {
        let old = before.map(Composite::children_by_path).unwrap_or_default();
        let is_same = |before: &Composite| {
            (before.goal, before.plan, before.dissolved)
                == (composite.goal, composite.plan, composite.dissolved)
        };
        let is_same = before.is_some_and(is_same);
        let mut forms = changed.contains(&composite.path) || !is_same;
        let forming = self.spec.plan(composite.goal, composite.plan).1.forming;
        for child in &mut composite.children {
            let before = old.get(&*child.path).copied();
            forms |= before.is_none_or(|it| child.roles & !it.roles != 0);
            self.time(child, before, changed);
            let stays = |it: &&Composite| child.roles == 0 || child.roles & it.roles != 0;
            child.from = match before.filter(|_| is_same).filter(stays) {
                Some(before) => before.from,
                None if forming == Time::ZERO => Time::ZERO,
                None => child.ready.max(self.now) + forming,
            };
        }
        let below = composite.children.iter().map(|child| child.ready).fold(Time::ZERO, Time::max);
        composite.ready =
            if forms { below.max(self.now) + forming } else { below.max(composite.ready) };
        let is_sequence = self.spec.plan(composite.goal, composite.plan).0.is_sequence;
        if let Some(step) = composite.children.first().filter(|step| is_sequence && step.is_met) {
            composite
                .step_ends
                .get_or_insert(step.ready.max(self.now) + self.spec.goals[step.goal].duration);
        }
    }
}

fn release(units: &mut [Unit], from: impl Fn(&str) -> bool) {
    units.iter_mut().for_each(|unit| unit.jobs.retain(|job| !from(&job.composite)));
}

fn release_failed(units: &mut [Unit]) {
    units.iter_mut().filter(|unit| unit.health == 0.0).for_each(|unit| unit.jobs.clear());
}

/// The mean share of its needs and of its subgoals that a composite meets.
fn score(composite: &Composite, assessment: &Assessment) -> f64 {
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
