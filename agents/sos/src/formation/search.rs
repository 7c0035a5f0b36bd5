//! A complete search over plans and fills, by branch and bound.
//!
//! Each step hands what it finds to a continuation, which does the rest of the search, so a choice
//! that starves a later group is undone. A child is first formed for its own goal's needs. Only if
//! its parent's bounds could use more is it formed again, for a little more each time.

mod family;
mod steps;

use super::{Attempt, Lack, Miss};
use crate::{
    organisation::Composite,
    system::{Amounts, Path, Roles, Spec},
};
use rolecall_kernel::Time;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Interchangeable components that have no job.
pub(super) struct Class {
    pub kind: usize,
    pub capacities: Amounts,
    pub count: usize,
    /// How many were at work before.
    pub at_work: usize,
    pub price: f64,
    /// The home that they cannot leave.
    pub site: Option<Path>,
}

/// Components of a class that have the roles `held` elsewhere. Their capacities are divided into
/// `ways` equal shares, one for each group, of which some are still `open`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Origin {
    pub class: usize,
    pub held: Roles,
    pub ways: usize,
    pub open: usize,
}

impl Origin {
    pub fn idle(class: usize, ways: usize) -> Self {
        Self { class, held: 0, ways, open: ways }
    }
}

/// How many components have jobs, and could take more elsewhere.
pub(super) type Shared = Vec<(Origin, usize)>;

/// Some components in the roles of one group.
pub(super) struct Pick {
    pub origin: Origin,
    pub roles: Roles,
    pub count: usize,
}

impl Pick {
    /// What is left of them for other groups.
    pub fn rest(&self, spec: &Spec) -> Option<Origin> {
        let (held, open) = (self.origin.held | self.roles, self.origin.open - 1);
        (open > 0 && spec.is_shareable(held)).then_some(Origin { held, open, ..self.origin })
    }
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
}

type Next<'n, 'a> = &'n mut dyn FnMut(&mut Search<'a>, Rc<Shape>);

pub(super) struct Search<'a> {
    pub spec: &'a Spec,
    pub classes: &'a [Class],
    pub shared: Shared,
    /// The composites that stay as they are, with what their parents can count on.
    pub frozen: &'a FxHashMap<Path, Amounts>,
    attempt: Attempt,
    /// The most groups that could share a component.
    sharers: usize,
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
        attempt: Attempt,
    ) -> Self {
        let (used, peak, budget) = (vec![0; classes.len()], vec![0; classes.len()], spec.budget);
        Self {
            spec,
            classes,
            shared,
            frozen,
            attempt,
            sharers: 1,
            used,
            peak,
            budget,
            best: None,
            formed: 0,
            closest: None,
            is_raised: false,
        }
    }

    /// The best shape, and whether all others were ruled out. Components are divided with all groups
    /// below the goal `scope` in mind, which may be formed after this one.
    pub fn run(mut self, task: &Task<'a>, scope: usize) -> Result<(Rc<Shape>, bool), Miss> {
        if self.spec.roles.iter().any(|role| role.across != 0) {
            self.sharers = self.spec.sharers(task.goal).max(self.spec.sharers(scope)).max(1);
        }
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

    /// The share of its price that is paid for a component that was at work before. A repair changes as
    /// little as it can, and otherwise that only breaks ties.
    fn incumbent_share(&self) -> f64 {
        if self.attempt.is_repair { 1e-6 } else { 1.0 - 1e-6 }
    }

    fn price_of(&self, at: usize) -> f64 {
        let (class, count) = (&self.classes[at], self.used[at].max(self.peak[at]));
        let incumbents = self.incumbent_share() * count.min(class.at_work) as f64;
        class.price * (count.saturating_sub(class.at_work) as f64 + incumbents)
    }

    fn price(&self) -> f64 {
        (0..self.classes.len()).map(|at| self.price_of(at)).sum()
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
        let others = (0..goal.plans.len()).filter(|plan| {
            present.is_none_or(|present| self.attempt.may_replan && *plan != present)
        });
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
}

pub(super) fn add_shared(shared: &mut Shared, origin: Origin, count: usize) {
    match shared.binary_search_by_key(&origin, |(origin, _)| *origin) {
        Ok(at) => shared[at].1 += count,
        Err(at) => shared.insert(at, (origin, count)),
    }
}
