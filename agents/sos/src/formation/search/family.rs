//! A plan whose subgoals stand side by side: first the children, and then the composite's own roles.

use super::{Next, Origin, Pick, Search, Shape, Shared, Task, add_shared, bits, larger, smaller};
use crate::{
    Lack,
    formation::fill::{Fill, Listener, Seat, Source},
    system::{Amounts, Fold, Group, Plan, Sort, is_within, members},
};
use rolecall_kernel::Time;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{collections::VecDeque, rc::Rc};

/// How far a family has come, in all that bears on the rest of the search.
type Progress = (usize, Time, Vec<usize>, Shared, Vec<(usize, Vec<u64>)>);

/// The children of one composite under one plan, as far as they are formed.
pub(super) struct Family<'t, 'a> {
    task: &'t Task<'a>,
    number: usize,
    plan: &'a Plan,
    children: Vec<Task<'a>>,
    /// Whether the parent needs more of its children than their own goals do.
    leans: bool,
    /// Each with what is counted on.
    done: Vec<(Rc<Shape>, Amounts)>,
    /// For each class: the number of the child at whose site it stands, or `usize::MAX`.
    owners: Vec<usize>,
    /// Each with the least that it has cost in components which nobody else could use.
    seen: FxHashMap<Progress, f64>,
}

impl<'a> Search<'a> {
    pub(super) fn family<'t>(
        &mut self,
        task: &'t Task<'a>,
        number: usize,
        mut children: Vec<Task<'a>>,
    ) -> Family<'t, 'a> {
        let (spec, (plan, group)) = (self.spec, self.spec.plan(task.goal, number));
        let (sources, _) = child_sources(children.iter().map(|child| (child.goal, &child.needs)));
        let mut trial = Trial(false, self.budget.min(10_000));
        Fill::new(spec, group, &task.path, &task.needs, &sources, 0).list(&mut trial);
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
        let owner = |site: &str| children.iter().position(|child| is_within(site, &child.path));
        let owners =
            self.classes.iter().map(|it| it.site.as_deref().and_then(owner).unwrap_or(usize::MAX));
        Family {
            owners: owners.collect(),
            task,
            number,
            plan,
            children,
            leans: !trial.0,
            done: Vec::new(),
            seen: FxHashMap::default(),
        }
    }

    /// `takes` is the longest that the children so far take to form.
    pub(super) fn form_children(
        &mut self,
        family: &mut Family<'_, 'a>,
        takes: Time,
        next: Next<'_, 'a>,
    ) {
        let at = family.done.len();
        // What follows depends on the stock and on what the children give, not on how they came by it.
        let given =
            family.plan.subgoals.iter().zip(&family.done).take(if family.leans { at } else { 0 });
        let mut given: Vec<_> =
            given.map(|((goal, _), (_, counted))| (*goal, bits(counted))).collect();
        given.sort();
        self.budget = self.budget.saturating_sub(given.len() as u64);
        if !self.goes_on() || !self.affords(0.0) {
            return;
        }
        let (mut used, mut sunk) = (self.used.clone(), 0.0);
        for class in (0..used.len()).filter(|class| family.owners[*class] < at) {
            (used[class], sunk) = (0, sunk + self.price_of(class));
        }
        let least = family
            .seen
            .entry((at, takes, used, self.shared.clone(), given))
            .or_insert(f64::INFINITY);
        if sunk >= *least {
            return;
        }
        *least = sunk;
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
        let mut origins = Vec::new();
        let idle = self.classes.iter().zip(&self.used).enumerate();
        let idle = idle.map(|(at, (class, used))| (Origin::idle(at, 1), class.count - used));
        let is_near =
            |at: usize| self.classes[at].site.as_ref().is_none_or(|it| is_within(&task.path, it));
        for (origin, count) in
            self.shared.iter().copied().chain(idle).filter(|it| it.1 > 0 && is_near(it.0.class))
        {
            let (at, is_idle, pool) = (origin.class, origin.held == 0, sources.len());
            let class = &self.classes[at];
            let share = if !is_idle || self.used[at] < self.peak[at] {
                0.0
            } else if self.used[at] < class.at_work {
                self.incumbent_share()
            } else {
                1.0
            };
            let choices =
                if is_idle { self.divisions(at, group, &task.needs) } else { vec![origin] };
            for origin in &choices {
                sources.push(Source {
                    sort: Sort::Kind(class.kind),
                    capacities: class.capacities.iter().map(|it| it / origin.ways as f64).collect(),
                    count,
                    pool,
                    held: origin.held,
                    is_for_sharing: choices.len() > 1 && origin.ways > 1,
                    price: class.price * share,
                });
            }
            origins.extend(choices);
        }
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
                match source.checked_sub(children.len()).map(|at| origins[at]) {
                    None => children[source]
                        .by_ref()
                        .take(count)
                        .for_each(|child| shape.children[*child].1 = roles),
                    Some(origin) => {
                        search.take(shape.picks.push_mut(Pick { origin, roles, count }))
                    }
                }
            }
            search.hand_on(shape, next);
            (search.used, search.shared) = before;
        };
        Fill::new(spec, group, &task.path, &task.needs, &sources, self.attempt.losses)
            .list(&mut Filling(self, found));
    }

    /// The ways to divide idle components among groups. The finest that still meets the needs comes first.
    fn divisions(&self, at: usize, group: &Group, needs: &[f64]) -> Vec<Origin> {
        let (class, roles) =
            (&self.classes[at], members(group.roles).map(|it| &self.spec.roles[it]));
        let roles =
            Vec::from_iter(roles.filter(|it| {
                it.across != 0 && it.admits(Sort::Kind(class.kind), &class.capacities)
            }));
        let most = if roles.is_empty() { 1 } else { self.sharers };
        if class.capacities.iter().all(|it| *it == 0.0) {
            return vec![Origin::idle(at, most)];
        }
        let bounds = roles.iter().flat_map(|it| [&it.each[..], &it.total[..]]).chain([needs]);
        let pairs = bounds.flat_map(|needs| class.capacities.iter().zip(needs));
        let fits = pairs.filter(|(has, _)| **has > 0.0).map(|(has, needs)| (has / needs) as usize);
        let first = fits.fold(most, usize::min).max(1);
        (1..=first).rev().chain(first + 1..=most).map(|ways| Origin::idle(at, ways)).collect()
    }

    fn take(&mut self, pick: &Pick) {
        match self.shared.iter_mut().find(|(origin, _)| *origin == pick.origin) {
            Some((_, left)) => *left -= pick.count,
            None => self.used[pick.origin.class] += pick.count,
        }
        self.shared.retain(|(_, left)| *left > 0);
        if let Some(rest) = pick.rest(self.spec) {
            add_shared(&mut self.shared, rest, pick.count);
        }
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
                pool: sources.len(),
                held: 0,
                is_for_sharing: false,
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
