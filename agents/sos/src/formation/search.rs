//! A complete search over plans and fills, by branch and bound.
//!
//! Each step hands what it finds to a continuation, which does the rest of the search, so a choice
//! that starves a later group is undone. A child is first formed for its own goal's needs. Only if
//! its parent's bounds could use more is it formed again, for a little more each time.

use super::{
    Lack, Miss,
    fill::{Fill, Listener, Seat, Source},
};
use crate::{
    organisation::Composite,
    system::{Amounts, Fold, Path, Plan, Roles, Sort, Spec, members},
};
use rolecall_kernel::Time;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{collections::VecDeque, rc::Rc};

/// Interchangeable components that have no job.
pub(super) struct Class {
    pub kind: usize,
    pub capacities: Amounts,
    pub count: usize,
    /// How many were at work before. Taking those again costs next to nothing.
    pub at_work: usize,
    pub price: f64,
}

/// How many components of a class have these roles, and could take more elsewhere.
pub(super) type Shared = Vec<((usize, Roles), usize)>;

/// Components of a class, which have the roles `held` elsewhere, in the roles of one group.
pub(super) struct Pick {
    pub class: usize,
    pub held: Roles,
    pub roles: Roles,
    pub count: usize,
}

/// A composite as the search has formed it.
#[derive(Default)]
pub(super) struct Shape {
    /// `None` if it stays as it is.
    pub plan: Option<usize>,
    pub step: usize,
    pub picks: Vec<Pick>,
    /// Each with its roles and its mission.
    pub children: Vec<(Rc<Shape>, Roles, Amounts)>,
    pub capacities: Amounts,
    takes: Time,
}

/// One composite to form.
#[derive(Clone)]
pub(super) struct Task<'a> {
    pub path: Path,
    pub goal: usize,
    pub needs: Amounts,
    /// The most of each capacity that could be of use to those above.
    pub ceiling: Amounts,
    pub old: Option<&'a Composite>,
    pub time_left: Option<Time>,
    pub in_sequence: bool,
}

type Next<'n, 'a> = &'n mut dyn FnMut(&mut Search<'a>, Rc<Shape>);

pub(super) struct Search<'a> {
    pub spec: &'a Spec,
    pub classes: &'a [Class],
    pub shared: Shared,
    /// The composites that stay as they are, with what their parents can count on.
    pub frozen: &'a FxHashMap<Path, Amounts>,
    pub may_replan: bool,
    used: Vec<usize>,
    /// The most of each class that earlier steps of the enclosing sequences use.
    peak: Vec<usize>,
    budget: u64,
    best: Option<(f64, Rc<Shape>)>,
    /// How many composites are formed on this branch, and the failure that came furthest.
    formed: usize,
    closest: Option<((usize, f64), Lack)>,
    /// Whether a child is being tried for more than its own needs, which may well fail.
    is_raised: bool,
}

/// The children of one composite under one plan, as far as they are formed.
struct Family<'t, 'a> {
    task: &'t Task<'a>,
    number: usize,
    plan: &'a Plan,
    children: Vec<Task<'a>>,
    leans: bool,
    /// Each with what is counted on.
    done: Vec<(Rc<Shape>, Amounts)>,
    seen: FxHashSet<(usize, Time, Vec<usize>, Shared, Vec<(usize, Vec<u64>)>)>,
}

fn bits(amounts: &[f64]) -> Vec<u64> {
    amounts.iter().map(|amount| amount.to_bits()).collect()
}

fn larger(one: &[f64], other: &[f64]) -> Amounts {
    one.iter().zip(other).map(|(a, b)| a.max(*b)).collect()
}

fn smaller(one: &[f64], other: &[f64]) -> Amounts {
    one.iter().zip(other).map(|(a, b)| a.min(*b)).collect()
}

impl<'a> Search<'a> {
    pub fn new(
        spec: &'a Spec,
        classes: &'a [Class],
        shared: Shared,
        frozen: &'a FxHashMap<Path, Amounts>,
        may_replan: bool,
    ) -> Self {
        let (used, peak, budget) = (vec![0; classes.len()], vec![0; classes.len()], spec.budget);
        Self {
            spec,
            classes,
            shared,
            frozen,
            may_replan,
            used,
            peak,
            budget,
            best: None,
            formed: 0,
            closest: None,
            is_raised: false,
        }
    }

    /// The best shape, and whether all others were ruled out.
    pub fn run(mut self, task: &Task<'a>) -> Result<(Rc<Shape>, bool), Miss> {
        self.form(task, &mut |search, shape| {
            if search.affords(0.0) {
                search.best = Some((search.price(), shape));
            }
        });
        match (self.best, self.closest, self.budget > 0) {
            (Some((_, shape)), _, is_whole) => Ok((shape, is_whole)),
            (None, closest, true) => Err(Miss::Impossible(
                closest.map_or_else(|| Lack::other(&task.path, "a plan"), |it| it.1),
            )),
            _ => Err(Miss::OutOfBudget),
        }
    }

    fn price(&self) -> f64 {
        let price = |((class, used), peak): ((&Class, &usize), &usize)| {
            let count = *used.max(peak);
            class.price
                * (count.saturating_sub(class.at_work) as f64
                    + 1e-6 * count.min(class.at_work) as f64)
        };
        self.classes.iter().zip(&self.used).zip(&self.peak).map(price).sum()
    }

    fn affords(&self, more: f64) -> bool {
        self.best.as_ref().is_none_or(|(best, _)| self.price() + more < best * (1.0 - 1e-12))
    }

    fn goes_on(&mut self) -> bool {
        self.budget = self.budget.saturating_sub(1);
        self.budget > 0
    }

    fn failed(&mut self, progress: f64, lack: impl FnOnce() -> Lack) {
        let progress = (self.formed, progress);
        if !self.is_raised && self.closest.as_ref().is_none_or(|(furthest, _)| progress > *furthest)
        {
            self.closest = Some((progress, lack()));
        }
    }

    fn hand_on(&mut self, shape: Shape, next: Next<'_, 'a>) {
        self.formed += 1;
        stacker::maybe_grow(64 << 10, 1 << 20, || next(self, Rc::new(shape)));
        self.formed -= 1;
    }

    fn form(&mut self, task: &Task<'a>, next: Next<'_, 'a>) {
        let goal = &self.spec.goals[task.goal];
        let time_left =
            task.time_left.map(|left| goal.deadline.map_or(left, |deadline| deadline.min(left)));
        let present = task.old.map(|old| old.plan);
        let others = (0..goal.plans.len())
            .filter(|plan| present.is_none_or(|present| self.may_replan && *plan != present));
        for number in present.into_iter().chain(others).collect::<Vec<_>>() {
            let (plan, group) = self.spec.plan(task.goal, number);
            if let Some(left) = time_left.filter(|left| group.forming > *left) {
                self.failed(0.0, || Lack::time(&task.path, group.forming, left));
                continue;
            }
            let old = task.old.map(Composite::children_by_path).unwrap_or_default();
            let child = |(goal, path): (usize, Path)| Task {
                old: old.get(&*path).copied(),
                needs: self.spec.goals[goal].needs.clone(),
                ceiling: self.spec.goals[goal].needs.clone(),
                time_left: time_left.map(|left| left - group.forming),
                in_sequence: task.in_sequence || plan.is_sequence,
                path,
                goal,
            };
            let mut children: Vec<_> = plan.children(&task.path).map(child).collect();
            if plan.is_sequence {
                let step = task.old.filter(|old| old.plan == number).map_or(0, |old| old.step);
                let shape = Shape {
                    plan: Some(number),
                    step,
                    capacities: task.ceiling.clone(),
                    ..Shape::default()
                };
                for child in &mut children {
                    child.needs = larger(&child.needs, &task.needs);
                    child.ceiling = larger(&child.needs, &task.ceiling);
                }
                self.form_steps(&children[step..], &shape, None, next);
            } else {
                let mut family = self.family(task, number, children);
                self.form_children(&mut family, Time::ZERO, next);
            }
        }
    }

    /// Forms the steps of a sequence, each from the same stock. `first` has what the first step uses.
    fn form_steps(
        &mut self,
        steps: &[Task<'a>],
        shape: &Shape,
        first: Option<(&Rc<Shape>, &Amounts, &[usize], &[usize])>,
        next: Next<'_, 'a>,
    ) {
        let Some((step, later)) = steps.split_first() else {
            let Some((child, needs, now, most)) = first else { return };
            let hold = |(class, (most, now)): (usize, (&usize, &usize))| Pick {
                class,
                held: 0,
                roles: 0,
                count: most - now,
            };
            let picks =
                most.iter().zip(now).enumerate().map(hold).filter(|pick| pick.count > 0).collect();
            let (children, capacities) = (
                vec![(child.clone(), 1, larger(needs, &shape.capacities))],
                shape.capacities.clone(),
            );
            let before = std::mem::replace(&mut self.used, most.to_vec());
            self.hand_on(Shape { picks, children, capacities, ..*shape }, next);
            self.used = before;
            return;
        };
        let (stock, duration) = (self.used.clone(), self.spec.goals[step.goal].duration);
        let time_left = step.time_left.map(|left| left - shape.takes);
        if let Some(left) = time_left.filter(|left| duration > *left) {
            return self.failed(0.0, || Lack::time(&step.path, duration, left));
        }
        let task = Task { time_left: time_left.map(|left| left - duration), ..step.clone() };
        let mut seen = FxHashSet::default();
        self.form(&task, &mut |search, child| {
            let capacities = smaller(&shape.capacities, &child.capacities);
            if !seen.insert((search.used.clone(), child.takes, bits(&capacities))) {
                return;
            }
            let used = std::mem::replace(&mut search.used, stock.clone());
            let highest = |other: &[usize]| {
                used.iter().zip(other).map(|(a, b)| *a.max(b)).collect::<Vec<_>>()
            };
            let (most, peak) =
                (highest(first.map_or(&used, |first| first.3)), highest(&search.peak));
            let peak = std::mem::replace(&mut search.peak, peak);
            let (start, needs, now, _) = first.unwrap_or((&child, &task.needs, &used, &used));
            let shape = Shape {
                takes: shape.takes + child.takes + duration,
                picks: Vec::new(),
                children: Vec::new(),
                capacities,
                ..*shape
            };
            search.form_steps(later, &shape, Some((start, needs, now, &most)), next);
            (search.used, search.peak) = (used, peak);
        });
    }

    fn family<'t>(
        &mut self,
        task: &'t Task<'a>,
        number: usize,
        mut children: Vec<Task<'a>>,
    ) -> Family<'t, 'a> {
        let (spec, (plan, group)) = (self.spec, self.spec.plan(task.goal, number));
        let (sources, _) = child_sources(children.iter().map(|child| (child.goal, &child.needs)));
        let mut trial = Trial(false, self.budget.min(10_000));
        Fill::new(spec, group, &task.path, &task.needs, &sources).list(&mut trial);
        let ceiling = |child: &Task| {
            let mut ceiling = child.needs.clone();
            for role in members(group.roles)
                .filter(|role| !trial.0 && spec.roles[*role].is_for(Sort::Goal(child.goal)))
            {
                ceiling =
                    larger(&ceiling, &larger(&spec.roles[role].each, &spec.roles[role].total));
                for (formula, needs) in group
                    .formulas
                    .iter()
                    .zip(&task.ceiling)
                    .filter(|(it, _)| it.roles >> role & 1 == 1 && it.fold != Fold::Count)
                {
                    ceiling[formula.of] = ceiling[formula.of].max(needs / formula.scale);
                }
            }
            ceiling
        };
        children.iter_mut().for_each(|child| child.ceiling = ceiling(child));
        Family {
            task,
            number,
            plan,
            children,
            leans: !trial.0,
            done: Vec::new(),
            seen: FxHashSet::default(),
        }
    }

    /// `takes` is the longest that the children so far take to form.
    fn form_children(&mut self, family: &mut Family<'_, 'a>, takes: Time, next: Next<'_, 'a>) {
        let at = family.done.len();
        // What follows depends on the stock and on what the children give, not on how they came by it.
        let given =
            family.plan.subgoals.iter().zip(&family.done).take(if family.leans { at } else { 0 });
        let mut given: Vec<_> =
            given.map(|((goal, _), (_, counted))| (*goal, bits(counted))).collect();
        given.sort();
        self.budget = self.budget.saturating_sub(given.len() as u64);
        if !self.goes_on()
            || !self.affords(0.0)
            || !family.seen.insert((at, takes, self.used.clone(), self.shared.clone(), given))
        {
            return;
        }
        let Some(child) = family.children.get(at).cloned() else {
            return self.fill(family, takes, next);
        };
        let ceiling = child.ceiling.clone();
        let mut go_on = |search: &mut Self, shape: Rc<Shape>| {
            let counted = smaller(&shape.capacities, &ceiling);
            let takes = takes.max(shape.takes);
            family.done.push((shape, counted));
            search.form_children(family, takes, next);
            family.done.pop();
        };
        if let Some(capacities) = self.frozen.get(&child.path).cloned() {
            return self.hand_on(Shape { capacities, ..Shape::default() }, &mut go_on);
        }
        let (mut open, mut tried, was_raised) =
            (VecDeque::from([child.needs.clone()]), FxHashSet::default(), self.is_raised);
        while let Some(needs) = open.pop_front().filter(|_| self.goes_on()) {
            self.is_raised = was_raised || needs != child.needs;
            self.form(&Task { needs: needs.clone(), ..child.clone() }, &mut |search, shape| {
                for at in (0..needs.len())
                    .filter(|at| !crate::system::reaches(shape.capacities[*at], ceiling[*at]))
                {
                    let mut raised = needs.clone();
                    raised[at] = (shape.capacities[at] + 1e-7 * ceiling[at]).min(ceiling[at]);
                    open.extend(tried.insert(bits(&raised)).then_some(raised));
                }
                let is_raised = std::mem::replace(&mut search.is_raised, was_raised);
                go_on(search, shape);
                search.is_raised = is_raised;
            });
        }
        self.is_raised = was_raised;
    }

    fn fill(&mut self, family: &Family<'_, 'a>, takes: Time, next: Next<'_, 'a>) {
        let (spec, task, group) = (self.spec, family.task, &self.spec.groups[family.plan.group]);
        let (mut sources, children) = child_sources(
            family.children.iter().zip(&family.done).map(|(it, (_, counted))| (it.goal, counted)),
        );
        let shared = self
            .shared
            .iter()
            .filter(|_| !task.in_sequence)
            .map(|(origin, count)| (*origin, *count));
        let idle = self
            .classes
            .iter()
            .zip(&self.used)
            .enumerate()
            .map(|(at, (class, used))| ((at, 0), class.count - used));
        let origins: Vec<_> = shared.chain(idle).filter(|(_, count)| *count > 0).collect();
        sources.extend(origins.iter().map(|&((at, held), count)| {
            let class = &self.classes[at];
            let share = if held != 0 || self.used[at] < self.peak[at] {
                0.0
            } else if self.used[at] < class.at_work {
                1e-6
            } else {
                1.0
            };
            Source {
                sort: Sort::Kind(class.kind),
                capacities: class.capacities.clone(),
                count,
                held,
                price: class.price * share,
            }
        }));
        let found = &mut |search: &mut Self, fill: &Fill| {
            let (seats, before) =
                (fill.result(children.len()), (search.used.clone(), search.shared.clone()));
            let mut shape = Shape {
                plan: Some(family.number),
                capacities: fill.capacities(&seats),
                takes: takes + group.forming,
                ..Shape::default()
            };
            let mission = |(task, (shape, counted)): (&Task, &(Rc<Shape>, Amounts))| {
                (shape.clone(), 0, larger(&task.needs, counted))
            };
            shape.children = family.children.iter().zip(&family.done).map(mission).collect();
            let mut children: Vec<_> = children.iter().map(|numbers| numbers.iter()).collect();
            for Seat { source, roles, count } in seats {
                match source.checked_sub(children.len()).map(|at| origins[at].0) {
                    None => children[source]
                        .by_ref()
                        .take(count)
                        .for_each(|child| shape.children[*child].1 = roles),
                    Some((class, held)) => search.take(
                        shape.picks.push_mut(Pick { class, held, roles, count }),
                        task.in_sequence,
                    ),
                }
            }
            search.hand_on(shape, next);
            (search.used, search.shared) = before;
        };
        Fill::new(spec, group, &task.path, &task.needs, &sources).list(&mut Filling(self, found));
    }

    fn take(&mut self, &Pick { class, held, roles, count }: &Pick, in_sequence: bool) {
        match self.shared.iter_mut().find(|(origin, _)| *origin == (class, held)) {
            Some((_, left)) => *left -= count,
            None => self.used[class] += count,
        }
        if !in_sequence && self.spec.is_shareable(held | roles) {
            add_shared(&mut self.shared, (class, held | roles), count);
        }
    }
}

pub(super) fn add_shared(shared: &mut Shared, origin: (usize, Roles), count: usize) {
    match shared.binary_search_by_key(&origin, |(origin, _)| *origin) {
        Ok(at) => shared[at].1 += count,
        Err(at) => shared.insert(at, (origin, count)),
    }
}

/// A source for each set of children that are alike, and their numbers.
fn child_sources<'c>(
    children: impl Iterator<Item = (usize, &'c Amounts)>,
) -> (Vec<Source>, Vec<Vec<usize>>) {
    let (mut sources, mut numbers, mut known) = (Vec::new(), Vec::new(), FxHashMap::default());
    for (number, (goal, capacities)) in children.enumerate() {
        let at = *known.entry((goal, bits(capacities))).or_insert_with(|| {
            sources.push(Source {
                sort: Sort::Goal(goal),
                capacities: capacities.clone(),
                count: 0,
                held: 0,
                price: 0.0,
            });
            numbers.push(Vec::new());
            sources.len() - 1
        });
        sources[at].count += 1;
        numbers[at].push(number);
    }
    (sources, numbers)
}

struct Filling<'s, 'a>(&'s mut Search<'a>, &'s mut dyn FnMut(&mut Search<'a>, &Fill));

impl Listener for Filling<'_, '_> {
    fn goes_on(&mut self) -> bool {
        self.0.goes_on()
    }

    fn affords(&self, price: f64) -> bool {
        self.0.affords(price)
    }

    fn failed(&mut self, progress: f64, lack: impl FnOnce() -> Lack) {
        self.0.failed(progress, lack);
    }

    fn found(&mut self, fill: &Fill) {
        self.1(self.0, fill);
    }
}

/// Whether any fill is found within some steps.
struct Trial(bool, u64);

impl Listener for Trial {
    fn goes_on(&mut self) -> bool {
        self.1 = self.1.saturating_sub(1);
        !self.0 && self.1 > 0
    }

    fn affords(&self, _: f64) -> bool {
        true
    }

    fn failed(&mut self, _: f64, _: impl FnOnce() -> Lack) {}

    fn found(&mut self, _: &Fill) {
        self.0 = true;
    }
}
