//! For how long a goal has been met, to the tick.

use super::{Monitor, World, modeller::MAX_MESSAGES};
use crate::{
    assessment::{Assessment, Assessor},
    organisation::{Composite, Organisation},
    system::{Path, Reach, Spec, TOP, is_within},
};
use rolecall_kernel::Time;
use rolecall_scheduler::View;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

/// How well a running system has met its goal so far.
///
/// The figures count from when the goal was first met, and are `None` until then. They are also
/// `None` in a run that goes on from a checkpoint which lacks them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Uptime {
    /// Whether the goal is met now. After a missed deadline it is not, until there is a new goal.
    pub is_met: bool,
    /// The share of the time in which it was met. It is 0 if it never was.
    pub availability: Option<f64>,
    /// The time in which it was not.
    pub downtime: Option<Time>,
    /// How often it ceased to be met.
    pub outages: Option<u64>,
    /// The longest of those, one that still lasts included.
    pub longest_outage: Option<Time>,
    /// The time since the start in which it was not met, and no repair was to come.
    pub infeasible: Time,
}

impl Uptime {
    /// That of a running system.
    pub fn of(view: &View<World>) -> Option<Self> {
        let ((monitor, spec), now) = (Monitor::of(view)?, view.now());
        let record = monitor.record(spec, now);
        let span = record.first_met.filter(|_| !record.is_partial).map(|first| now - first);
        let availability = match span {
            Some(Time::ZERO) => Some(1.0),
            Some(span) => Some((span - record.downtime).as_f64() / span.as_f64()),
            None => (!record.is_partial).then_some(0.0),
        };
        Some(Self {
            is_met: record.first_met.is_some() && record.down_since.is_none(),
            availability,
            downtime: span.and(Some(record.downtime)),
            outages: span.and(Some(record.outages)),
            longest_outage: span.and(Some(record.longest_outage)),
            infeasible: record.infeasible,
        })
    }
}

/// The present step of a sequence.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Step {
    /// The sequence's goal and plan, and the step's number.
    which: [usize; 3],
    duration: Time,
    is_last: bool,
}

impl Step {
    fn of(spec: &Spec, composite: &Composite) -> Option<Self> {
        let (plan, _) = spec.plan(composite.goal, composite.plan);
        plan.is_sequence.then(|| Self {
            which: [composite.goal, composite.plan, composite.step],
            duration: spec.goals[plan.subgoals[composite.step].0].duration,
            is_last: !composite.has_later_steps(spec),
        })
    }
}

/// How an organisation stands at one time.
#[derive(Default)]
pub(super) struct Status {
    is_met: bool,
    /// Whether a head has done all that it may about a lack, and nobody above it will do more.
    is_given_up: bool,
    /// Whether the modeller has been told so, and not yet of a way out.
    is_reported: bool,
    /// Each with whether it is met.
    steps: Vec<(Path, Step, bool)>,
    /// The composites whose deadline it is, and whether they are met.
    deadlines: Vec<(Path, bool)>,
}

impl Status {
    pub fn of(spec: &Spec, whole: &Organisation, is_due: impl Fn(&str) -> bool) -> Self {
        let assessment = Assessor::new(spec, &whole.units).generous().assess(&whole.root);
        let is_given_up = is_given_up(spec, &whole.root, &assessment);
        let is_reported = match spec.reach {
            Reach::Escalate => !whole.root.is_met,
            Reach::Local => is_given_up,
            Reach::None => false,
        };
        let mut it =
            Self { is_met: assessment.is_met(), is_given_up, is_reported, ..Self::default() };
        let mut open = vec![(&whole.root, &assessment)];
        while let Some((composite, assessment)) = open.pop() {
            if let Some(step) = Step::of(spec, composite) {
                let is_met = assessment.children.first().is_some_and(Assessment::is_met);
                it.steps.push((composite.path.clone(), step, is_met));
            }
            if is_due(&composite.path) {
                it.deadlines.push((composite.path.clone(), assessment.is_met()));
            }
            open.extend(composite.children.iter().zip(&assessment.children).rev());
        }
        it
    }
}

fn is_given_up(spec: &Spec, composite: &Composite, assessment: &Assessment) -> bool {
    if spec.hears_losses(&composite.path) {
        return !composite.is_met && !assessment.is_met();
    }
    let mut children = composite.children.iter().zip(&assessment.children);
    (!composite.is_met && !assessment.lacks.is_empty())
        || children.any(|(child, it)| is_given_up(spec, child, it))
}

/// The sums over all that has been.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// Whether it began after the run did.
    is_partial: bool,
    first_met: Option<Time>,
    down_since: Option<Time>,
    downtime: Time,
    outages: u64,
    longest_outage: Time,
    infeasible: Time,
    /// The first composite that has missed its deadline under the present goal.
    pub missed: Option<Path>,
    /// Whether the modeller waits to hear that the goal is met again.
    is_awaited: bool,
    /// For how long the step of each sequence has been met, if ever.
    steps: BTreeMap<Path, (Step, Option<Time>)>,
    pub messages: VecDeque<(Time, String)>,
}

impl Record {
    /// A record from `now` on. Steps have had the time that their heads reckon with.
    pub fn joining<'a>(
        spec: &Spec,
        composites: impl Iterator<Item = &'a Composite>,
        infeasible: Time,
        now: Time,
    ) -> Self {
        let step = |it: &Composite| {
            let step = Step::of(spec, it)?;
            Some((it.path.clone(), (step, it.step_ends.map(|at| step.duration - (at - now)))))
        };
        let steps = composites.filter_map(step).collect();
        Self { is_partial: true, infeasible, steps, ..Self::default() }
    }

    /// For how much longer the step of a sequence must be met.
    pub fn time_left(&self, path: &str) -> Time {
        match self.steps.get(path) {
            Some((step, Some(had))) => step.duration - *had,
            Some((step, None)) => step.duration.max(Time::TICK),
            None => Time::ZERO,
        }
    }

    /// Lets time pass under one status.
    pub fn pass(&mut self, status: &Status, from: Time, until: Time) {
        let before = std::mem::take(&mut self.steps);
        for (path, step, is_met) in &status.steps {
            let had = before.get(path).filter(|(old, _)| old == step).and_then(|(_, had)| *had);
            self.steps.insert(path.clone(), (*step, had.or(is_met.then_some(Time::ZERO))));
        }
        status.deadlines.iter().for_each(|(path, is_met)| self.judge(path, *is_met, from));
        for (path, ..) in status.steps.iter().filter(|(.., is_met)| *is_met) {
            if let Some((_, Some(had))) = self.steps.get_mut(path) {
                *had += until - from;
            }
        }

        self.is_awaited |= status.is_reported;
        if status.is_met && self.missed.is_none() {
            self.first_met.get_or_insert(from);
            self.down_since = None;
            if !status.is_reported && std::mem::take(&mut self.is_awaited) {
                self.say(from, "the goal is met again".into());
            }
        } else if self.first_met.is_some() {
            self.outages += u64::from(self.down_since.is_none());
            let since = *self.down_since.get_or_insert(from);
            self.downtime += until - from;
            self.longest_outage = self.longest_outage.max(until - since);
        }
        if status.is_given_up || self.missed.is_some() {
            self.infeasible += until - from;
        }
    }

    /// At its deadline, all sequences in a goal must be over. It must also be met, unless it is one itself.
    fn judge(&mut self, path: &Path, is_met: bool, now: Time) {
        let mut inside = self.steps.iter().filter(|(other, _)| is_within(other, path));
        let is_over =
            inside.all(|(other, (step, _))| step.is_last && self.time_left(other) == Time::ZERO);
        if !(is_over && (is_met || self.steps.contains_key(path))) {
            let who = if &**path == TOP { "the goal" } else { path };
            self.say(now, format!("{who} has missed its deadline"));
            self.missed.get_or_insert(path.clone());
        }
    }

    fn say(&mut self, now: Time, message: String) {
        self.messages.push_back((now, message));
        self.messages.drain(..self.messages.len().saturating_sub(MAX_MESSAGES));
    }
}
