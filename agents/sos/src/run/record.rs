//! The monitor's sums over all that has been. A change costs a new look at the composites that it
//! touches and at their ancestors, and at no others.

use super::{account::Account, mail::Report};
use crate::{
    Message, Topic,
    assessment::{Assessor, judge},
    message::{log, subject},
    organisation::{Composite, Unit},
    outline::cost_of_staff,
    system::{Amounts, Path, Reach, Sort, Spec, TOP, ancestry, is_within},
};
use rolecall_kernel::Time;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// The latest that each head and each component has reported.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Facts {
    pub composites: BTreeMap<Path, Report>,
    pub units: BTreeMap<u32, Unit>,
    /// Who has a job in each composite.
    pub staff: BTreeMap<Path, BTreeSet<u32>>,
}

/// The present step of a sequence.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Step {
    /// The sequence's goal and plan, and the step's number.
    which: [usize; 3],
    duration: Time,
    is_last: bool,
    is_met: bool,
    /// For how long it has been met, if ever.
    had: Option<Time>,
}

impl Step {
    fn of(spec: &Spec, composite: &Composite) -> Option<Self> {
        let (plan, _) = spec.plan(composite.goal, composite.plan);
        plan.is_sequence.then(|| Self {
            which: [composite.goal, composite.plan, composite.step],
            duration: spec.goals[plan.subgoals[composite.step].0].duration,
            is_last: !composite.has_later_steps(spec),
            is_met: false,
            had: None,
        })
    }
}

/// How a composite of the present organisation stands.
#[derive(Clone, Serialize, Deserialize)]
struct Standing {
    capacities: Amounts,
    is_met: bool,
    /// Whether a head has done all that it may about a lack, and nobody above it will do more.
    is_given_up: bool,
    cost_at_work: f64,
    children: Vec<Path>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// Whether it began after the run did.
    pub is_partial: bool,
    pub warm_up: Time,
    passed: Time,
    /// When composites change, or have their deadlines.
    reviews: BTreeSet<(Time, Path)>,
    standings: BTreeMap<Path, Standing>,
    /// The top's is that of the global goal, which a missed deadline fails.
    pub accounts: BTreeMap<Path, Account>,
    pub infeasible: Time,
    /// How many components have failed, and that times the seconds since the warm-up.
    pub failed: usize,
    pub failed_seconds: f64,
    /// The first composite that has missed its deadline under the present goal.
    pub missed: Option<Path>,
    /// Whether the modeller waits to hear that the goal is met again.
    is_awaited: bool,
    steps: BTreeMap<Path, Step>,
    pub messages: VecDeque<Message>,
}

/// One look at the composites that have changed.
struct Review<'a> {
    spec: &'a Spec,
    facts: &'a Facts,
    now: Time,
    changed: FxHashSet<&'a str>,
    /// Those whose deadline it is, parents first.
    due: Vec<Path>,
}

impl Record {
    pub fn new(warm_up: Time) -> Self {
        Self { warm_up, ..Self::default() }
    }

    /// A record from `now` on. Steps have had the time that their heads reckon with.
    pub fn joining<'a>(
        spec: &Spec,
        composites: impl Iterator<Item = &'a Composite>,
        infeasible: Time,
        now: Time,
    ) -> Self {
        let step = |it: &Composite| {
            let step = Step::of(spec, it)?;
            Some((
                it.path.clone(),
                Step { had: it.step_ends.map(|at| step.duration - (at - now)), ..step },
            ))
        };
        let steps = composites.filter_map(step).collect();
        Self { is_partial: true, passed: now, infeasible, steps, ..Self::default() }
    }

    pub fn review_at(&mut self, time: Time, composite: &Path) {
        self.reviews.insert((time, composite.clone()));
    }

    /// For how much longer the step of a sequence must be met.
    pub fn time_left(&self, path: &str) -> Time {
        let left =
            |step: &Step| step.had.map_or(step.duration.max(Time::TICK), |had| step.duration - had);
        self.steps.get(path).map_or(Time::ZERO, left)
    }

    /// Lets time pass up to `now`, with the reviews that are due `before` a time.
    pub fn advance(&mut self, spec: &Spec, facts: &Facts, before: Time, now: Time) {
        while let Some(at) = self.reviews.first().map(|it| it.0).filter(|at| *at < before) {
            self.pass(at);
            let mut paths = Vec::new();
            while self.reviews.first().is_some_and(|it| it.0 == at) {
                paths.extend(self.reviews.pop_first().map(|it| it.1));
            }
            let changed = paths.iter().flat_map(|it| ancestry(it)).collect();
            if let Some(top) = facts.composites.get(TOP) {
                self.review_all(
                    &top.composite,
                    Review { spec, facts, now: at, changed, due: Vec::new() },
                );
            }
        }
        self.pass(now);
    }

    fn pass(&mut self, until: Time) {
        let (from, span) = (self.passed, until - self.passed);
        self.passed = until;
        self.failed_seconds += self.failed as f64 * (until - from.max(self.warm_up)).as_f64();
        let running = self.steps.values_mut().filter(|step| step.is_met);
        running.flat_map(|step| &mut step.had).for_each(|had| *had += span);
        if self.missed.is_some() || self.standings.get(TOP).is_some_and(|it| it.is_given_up) {
            self.infeasible += span;
        }
    }

    fn review_all(&mut self, top: &Composite, mut review: Review) {
        self.review(top, &mut review);
        let (spec, now) = (review.spec, review.now);
        review.due.iter().for_each(|path| self.judge_deadline(path, now));
        let standing = &self.standings[TOP];
        let is_met = standing.is_met && self.missed.is_none();
        // Whether the modeller has been told that it is not met, and not yet of a way out.
        let is_reported = match spec.reach {
            Reach::Escalate => !top.is_met,
            Reach::Local => standing.is_given_up,
            Reach::None => false,
        };
        let account = self.accounts.entry(top.path.clone()).or_default();
        account.set(Some((is_met, standing.cost_at_work)), now, self.warm_up);
        self.is_awaited |= is_reported;
        if is_met && !is_reported && std::mem::take(&mut self.is_awaited) {
            log(
                &mut self.messages,
                Message::new(now, Topic::Met, "the goal is met again").about(TOP),
            );
        }
    }

    fn review(&mut self, composite: &Composite, review: &mut Review) {
        let (spec, facts, now, path) = (review.spec, review.facts, review.now, &composite.path);
        if facts.composites.get(path).is_some_and(|it| it.deadline == Some(now)) {
            review.due.push(path.clone());
        }
        let own = |it: &'_ Composite| facts.composites.get(&it.path).map(|it| &it.composite);
        let children = Vec::from_iter(composite.children.iter().map(|it| own(it).unwrap_or(it)));
        let paths = Vec::from_iter(children.iter().map(|it| it.path.clone()));
        if let Some(old) = self.standings.remove(path).filter(|it| it.children != paths) {
            let kept = FxHashSet::from_iter(&paths);
            old.children.iter().filter(|it| !kept.contains(it)).for_each(|it| self.retire(it, now));
        }
        for child in &children {
            if review.changed.contains(&*child.path) || !self.standings.contains_key(&child.path) {
                self.review(child, review);
            }
        }

        let mut units = Vec::from_iter(
            facts.staff.get(path).into_iter().flatten().map(|it| facts.units[it].clone()),
        );
        units.iter_mut().for_each(|unit| unit.jobs.retain(|job| job.from <= now));
        let (assessor, below) = (
            Assessor::new(spec, &units),
            Vec::from_iter(paths.iter().map(|it| &self.standings[it])),
        );
        let players = children.iter().zip(&below).map(|(child, it)| {
            (
                Sort::Goal(child.goal),
                it.capacities.clone(),
                child.roles * u128::from(child.from <= now),
            )
        });
        let (capacities, lacks) = judge(spec, composite, assessor.staff(path), players);
        let is_met = lacks.is_empty() && below.iter().all(|it| it.is_met);
        let is_given_up = match spec.hears_losses(path) {
            true => !composite.is_met && !is_met,
            false => {
                (!composite.is_met && !lacks.is_empty()) || below.iter().any(|it| it.is_given_up)
            }
        };
        let cost_at_work = below
            .iter()
            .fold(cost_of_staff(spec, assessor.staff(path)), |sum, it| sum + it.cost_at_work);

        let old = self.steps.remove(path);
        if let Some(step) = Step::of(spec, composite) {
            let (had, is_met) = (
                old.filter(|it| it.which == step.which).and_then(|it| it.had),
                below.first().is_some_and(|it| it.is_met),
            );
            self.steps.insert(
                path.clone(),
                Step { is_met, had: had.or(is_met.then_some(Time::ZERO)), ..step },
            );
        }
        if **path != *TOP {
            self.accounts.entry(path.clone()).or_default().set(
                Some((is_met, cost_at_work)),
                now,
                self.warm_up,
            );
        }
        self.standings.insert(
            path.clone(),
            Standing { capacities, is_met, is_given_up, cost_at_work, children: paths },
        );
    }

    /// Stops the clocks of a composite that is no longer part of the organisation, and of all below it.
    fn retire(&mut self, path: &Path, now: Time) {
        self.steps.remove(path);
        self.accounts.get_mut(path).into_iter().for_each(|it| it.set(None, now, self.warm_up));
        self.standings
            .remove(path)
            .into_iter()
            .flat_map(|it| it.children)
            .for_each(|it| self.retire(&it, now));
    }

    /// At its deadline, all sequences in a goal must be over. It must also be met, unless it is one itself.
    fn judge_deadline(&mut self, path: &Path, now: Time) {
        let mut inside = self.steps.iter().filter(|(other, _)| is_within(other, path));
        let is_over =
            inside.all(|(other, step)| step.is_last && self.time_left(other) == Time::ZERO);
        if !(is_over && (self.standings[path].is_met || self.steps.contains_key(path))) {
            let text = format!("{} has missed its deadline", subject(path));
            log(&mut self.messages, Message::new(now, Topic::Late, text).about(path));
            self.missed.get_or_insert(path.clone());
        }
    }
}
