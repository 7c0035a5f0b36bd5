//! From particular components to the search's counts, and back with as little change as may be.

use super::{
    Miss,
    search::{Class, Origin, Pick, Search, Shape, Shared, Task, add_shared},
};
use crate::{
    assessment::{Assessment, Assessor},
    formation::repair::Repair,
    organisation::{Composite, Job, Unit},
    system::{Amounts, Objective, Path, Spec, ancestry, is_within},
};
use rolecall_kernel::Time;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{cmp::Reverse, collections::VecDeque};

/// Which spares a composite may put to work, beside those of its children that have fallen short.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spares {
    None,
    Own,
    /// Those of all below it too.
    Below,
    /// All that the repairing composite has.
    All,
}

/// Which children a composite may reorganise.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Thaw {
    None,
    Unmet,
    All,
}

/// One try at making a composite meet its mission.
#[derive(Clone, Copy)]
pub(crate) struct Attempt {
    pub spares: Spares,
    pub thaw: Thaw,
    pub may_replan: bool,
    pub heeds_deadlines: bool,
    /// Whether it keeps those at work rather than meet the objective better.
    pub is_repair: bool,
    /// How many components the result must be able to lose.
    pub losses: usize,
}

/// The components that an attempt may use, by their places in the list of all.
#[derive(Default)]
struct Stock {
    classes: Vec<Class>,
    idle: Vec<Vec<usize>>,
    /// Those with jobs that they keep, and with a share for another.
    busy: Vec<(usize, Origin)>,
}

impl Attempt {
    pub const FREE: Self = Self {
        spares: Spares::All,
        thaw: Thaw::All,
        may_replan: true,
        heeds_deadlines: false,
        is_repair: true,
        losses: 0,
    };

    /// For a composite's own roles alone.
    pub fn own_roles(spares: Spares) -> Self {
        Self { spares, thaw: Thaw::None, may_replan: false, ..Self::FREE }
    }

    /// Like [`make`](Self::make). Under the objective `robust` the result can lose as many as any could.
    pub fn make_best(
        self,
        repair: &Repair,
        root: &mut Composite,
        units: &mut Vec<Unit>,
    ) -> Result<bool, Miss> {
        if repair.spec.objective != Objective::Robust {
            return self.make(repair, root, units);
        }
        let before = (root.clone(), units.clone());
        let (mut is_best, mut is_most) = (self.make(repair, root, units)?, true);
        let (mut reached, mut too_many) = (0, units.len() + 1);
        while reached + 1 < too_many {
            let (losses, mut tried) =
                ((2 * reached + 1).min(reached.midpoint(too_many)), before.clone());
            match (Self { losses, ..self }).make(repair, &mut tried.0, &mut tried.1) {
                Ok(is_least) => (reached, is_best, (*root, *units)) = (losses, is_least, tried),
                Err(miss) => (too_many, is_most) = (losses, miss != Miss::OutOfBudget),
            }
        }
        Ok(is_best && is_most)
    }

    /// Changes nothing unless it succeeds. Returns whether the result is known to be the best.
    pub fn make(
        self,
        repair: &Repair,
        root: &mut Composite,
        units: &mut [Unit],
    ) -> Result<bool, Miss> {
        let (spec, mut thawed, mut frozen) =
            (repair.spec, FxHashSet::default(), FxHashMap::default());
        let assessment = Assessor::new(spec, units).assess(root);
        self.thaw(spec, root, &assessment, &mut thawed, &mut frozen);
        let stock = self.stock(repair, root, units, &thawed);
        let mut shared = Shared::new();
        stock.busy.iter().for_each(|(_, origin)| add_shared(&mut shared, *origin, 1));
        let (time_left, old) = (self.heeds_deadlines.then_some(Time::MAX), Some(&*root));
        let task = Task {
            path: root.path.clone(),
            goal: root.goal,
            needs: root.mission.clone(),
            ceiling: root.mission.clone(),
            old,
            time_left,
        };
        let (shape, is_best) = Search::new(spec, &stock.classes, shared, &frozen, self)
            .run(&task, repair.before.root.goal)?;

        let mut openings = Vec::new();
        reshape(spec, root, (&shape, self.losses), &mut openings);
        let remaining: FxHashSet<_> =
            root.all().into_iter().map(|composite| &composite.path).collect();
        for unit in units.iter_mut() {
            let goes = |path: &Path| {
                thawed.contains(path) || (is_within(path, &root.path) && !remaining.contains(path))
            };
            unit.jobs.retain(|job| !goes(&job.composite));
        }
        stock.assign(repair, units, &openings);
        Ok(is_best)
    }

    fn thaw(
        self,
        spec: &Spec,
        composite: &Composite,
        assessment: &Assessment,
        thawed: &mut FxHashSet<Path>,
        frozen: &mut FxHashMap<Path, Amounts>,
    ) {
        thawed.insert(composite.path.clone());
        // Later steps use the present one's components again, so all of those must be counted.
        let is_sequence = spec.plan(composite.goal, composite.plan).0.is_sequence;
        let attempt = if is_sequence { Self { thaw: Thaw::All, ..self } } else { self };
        for (child, assessment) in composite.children.iter().zip(&assessment.children) {
            if attempt.thaw == Thaw::All || (attempt.thaw == Thaw::Unmet && !assessment.is_met()) {
                attempt.thaw(spec, child, assessment, thawed, frozen);
            } else {
                frozen.insert(child.path.clone(), assessment.capacities.clone());
            }
        }
    }

    fn stock(
        self,
        repair: &Repair,
        root: &Composite,
        units: &[Unit],
        thawed: &FxHashSet<Path>,
    ) -> Stock {
        let (spec, mut stock) = (repair.spec, Stock::default());
        let is_near = |path: &Path| match self.spares {
            Spares::None => thawed.contains(path) && *path != root.path,
            Spares::Own => thawed.contains(path),
            Spares::Below | Spares::All => {
                self.spares == Spares::All || is_within(path, &root.path)
            }
        };
        let mut usable = Vec::new();
        for (at, (unit, before)) in units.iter().zip(&repair.before.units).enumerate() {
            let worked_here =
                before.jobs.iter().chain(&unit.jobs).any(|job| thawed.contains(&job.composite));
            let kept = || unit.jobs.iter().filter(|job| !thawed.contains(&job.composite));
            let held = kept().fold(0, |roles, job| roles | job.roles);
            // Groups that stay as they are count on their shares, so those must not shrink.
            let ways = kept().map(|job| job.ways.unwrap_or(before.jobs.len())).min().unwrap_or(0);
            let open = ways.saturating_sub(kept().count());
            let is_free = kept().next().is_none()
                || (open > 0
                    && kept().all(|job| job.allows(&root.sequence))
                    && spec.is_shareable(held));
            let may_use = worked_here
                || self.spares == Spares::All
                || before.parents().any(|(path, _)| is_near(path));
            if unit.health > 0.0 && is_free && may_use {
                usable.push((
                    (unit.kind, Reverse(unit.health.to_bits()), unit.site(spec)),
                    at,
                    held,
                    worked_here,
                    (ways, open),
                ));
            }
        }
        usable.sort();
        for (class, members) in usable.chunk_by(|a, b| a.0 == b.0).enumerate() {
            let (unit, idle) = (&units[members[0].1], members.iter().filter(|it| it.2 == 0));
            let (count, at_work) = (idle.clone().count(), idle.clone().filter(|it| it.3).count());
            stock.classes.push(Class {
                kind: unit.kind,
                capacities: unit.capacities(spec),
                count,
                at_work,
                price: price(spec, unit),
                site: unit.site(spec).cloned(),
            });
            stock.idle.push(idle.map(|it| it.1).collect());
            for &(_, at, held, _, (ways, open)) in members.iter().filter(|it| it.2 != 0) {
                stock.busy.push((at, Origin { class, held, ways, open }));
            }
        }
        stock
    }
}

/// What putting a component to work adds to the objective.
pub(super) fn price(spec: &Spec, unit: &Unit) -> f64 {
    let most = |at: usize| {
        spec.kinds.iter().map(|kind| kind.capacities[at]).fold(f64::MIN_POSITIVE, f64::max)
    };
    match spec.objective {
        Objective::Fewest | Objective::Robust => 1.0,
        Objective::Cheapest => spec.kinds[unit.kind].cost,
        Objective::MostSpare => {
            unit.capacities(spec).iter().enumerate().map(|(at, amount)| amount / most(at)).sum()
        }
    }
}

/// Gives a composite its new shape, and lists its jobs after its children's, as the search took them.
fn reshape<'s>(
    spec: &Spec,
    composite: &mut Composite,
    (shape, losses): (&'s Shape, usize),
    openings: &mut Vec<(Job, &'s Pick)>,
) {
    let Some(number) = shape.plan else { return };
    composite.adopt(spec, number, shape.step);
    let held: usize =
        shape.picks.iter().filter(|pick| pick.roles == 0).map(|pick| pick.count).sum();
    composite.held = Some(held.saturating_sub(losses));
    for (child, (shape, roles, mission)) in composite.children.iter_mut().zip(&shape.children) {
        (child.roles, child.mission) = (*roles, mission.clone());
        reshape(spec, child, (shape, losses), openings);
    }
    let job = |pick: &Pick| Job { ways: Some(pick.origin.ways), ..composite.job(spec, pick.roles) };
    openings.extend(shape.picks.iter().map(|pick| (job(pick), pick)));
}

impl Composite {
    /// Takes a plan, and has the children that it calls for. Those that it had before stay as they are.
    pub(crate) fn adopt(&mut self, spec: &Spec, plan: usize, step: usize) {
        self.step_ends.take_if(|_| (self.plan, self.step) != (plan, step));
        (self.plan, self.step, self.dissolved) = (plan, step, false);
        let plan = spec.plan(self.goal, plan).0;
        let mut old: FxHashMap<_, _> =
            self.children.drain(..).map(|child| (child.path.clone(), child)).collect();
        for (goal, path) in
            plan.children(&self.path).skip(step).take(if plan.is_sequence { 1 } else { usize::MAX })
        {
            let child = old.remove(&path).unwrap_or_else(|| Self::new(spec, path, goal));
            let sequence = plan.is_sequence.then(|| self.path.clone()).or(self.sequence.clone());
            self.children.push(Self { sequence, ..child });
        }
    }
}

impl Stock {
    /// A job goes to who had it, then to who was in that group, then to a spare of that group or of
    /// the nearest above it, then to a spare of whoever has the most, and only then to who was at
    /// work elsewhere.
    fn assign(mut self, repair: &Repair, units: &mut [Unit], openings: &[(Job, &Pick)]) {
        let mut wanting = FxHashMap::<_, VecDeque<usize>>::default();
        for (class, at) in self
            .idle
            .iter()
            .enumerate()
            .flat_map(|(class, idle)| idle.iter().map(move |at| (class, *at)))
        {
            let before = &repair.before.units[at];
            let jobs = before
                .jobs
                .iter()
                .flat_map(|job| [(0, &*job.composite, job.roles), (1, &*job.composite, 0)]);
            let spare =
                before.keeper.iter().flat_map(|(keeper, _)| [(2, &**keeper, 0), (3, "", 0)]);
            jobs.chain(spare)
                .chain([(4, "", 0)])
                .for_each(|key| wanting.entry((class, key)).or_default().push_back(at));
        }
        for (_, spares) in wanting.iter_mut().filter(|((_, (rank, ..)), _)| *rank == 3) {
            let mut counts = FxHashMap::<_, usize>::default();
            let mut ranked = Vec::from_iter(spares.iter().rev().map(|at| {
                let keeper = repair.before.units[*at].keeper.as_ref().map(|(path, _)| path);
                (Reverse(*counts.entry(keeper).and_modify(|it| *it += 1).or_default()), *at)
            }));
            ranked.sort();
            *spares = ranked.into_iter().map(|(_, at)| at).collect();
        }
        let (mut chosen, mut taken) = (vec![Vec::new(); openings.len()], FxHashSet::default());
        for rank in 0..5 {
            for ((job, pick), chosen) in
                openings.iter().zip(&mut chosen).filter(|((_, pick), _)| pick.origin.held == 0)
            {
                let places: Vec<_> = if rank < 3 {
                    ancestry(&job.composite).take(if rank == 2 { usize::MAX } else { 1 }).collect()
                } else {
                    vec![""]
                };
                for place in places {
                    let Some(queue) = wanting.get_mut(&(
                        pick.origin.class,
                        (rank, place, if rank == 0 { job.roles } else { 0 }),
                    )) else {
                        continue;
                    };
                    while chosen.len() < pick.count
                        && let Some(at) = queue.pop_front()
                    {
                        chosen.extend(taken.insert(at).then_some(at));
                    }
                }
            }
        }
        for ((job, pick), mut chosen) in openings.iter().zip(chosen) {
            if pick.origin.held != 0 {
                let fits = |(at, origin): &(usize, Origin)| {
                    *origin == pick.origin
                        && units[*at]
                            .jobs
                            .iter()
                            .all(|it| it.composite != job.composite && it.allows(&job.sequence))
                };
                chosen = self.busy.iter().filter(|it| fits(it)).map(|it| it.0).collect();
                chosen.sort_by_key(|at| repair.before.units[*at].job_in(&job.composite).is_none());
                chosen.truncate(pick.count);
                self.busy.retain(|it| !chosen.contains(&it.0));
            }
            chosen.iter().for_each(|at| units[*at].jobs.push(job.clone()));
            if let Some(rest) = pick.rest(repair.spec).filter(|_| job.allows(&job.sequence)) {
                self.busy.extend(chosen.into_iter().map(|at| (at, rest)));
            }
        }
    }
}
