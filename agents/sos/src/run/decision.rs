//! What a head decides, from what it knows of all below it.

use super::mail::{Decision, Newcomer, Verdict};
use crate::{
    Message, Remedy, Topic,
    assessment::Assessor,
    formation::{Miss, form_for, repair::Repair},
    organisation::{Composite, Organisation},
    system::{Objective, Spec, TOP, is_within},
};
use rolecall_kernel::Time;
use serde::{Deserialize, Serialize};

/// What calls for a decision.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct News {
    /// Capacity losses of children.
    pub losses: u64,
    pub is_worse: bool,
    pub is_better: bool,
    pub goal: Option<usize>,
}

pub(super) struct Situation<'a> {
    pub spec: &'a Spec,
    pub known: &'a Organisation,
    pub news: &'a News,
    /// If it is time to look for a better organisation: who has been made ready for one.
    pub prepared: Option<Option<Vec<Newcomer>>>,
    pub now: Time,
}

pub(super) struct Outcome {
    pub after: Organisation,
    /// For the modeller, unless the head may do nothing.
    pub decision: Option<Decision>,
    /// Whether components may have come free.
    pub is_gain: bool,
    /// When to look again for a better organisation, and who will be ready by then.
    pub improvement: Option<(Time, Option<Vec<Newcomer>>)>,
}

fn unmet(path: &str, miss: &Miss, now: Time) -> Message {
    let lead = if path == TOP {
        format!("the goal is not met: {miss}")
    } else {
        format!("{path} cannot cope: {miss}")
    };
    let lack = if let Miss::Impossible(lack) = miss { Some(lack.clone()) } else { None };
    Message { lack, ..Message::new(now, Topic::Unmet, lead).about(path) }
}

impl Situation<'_> {
    /// What the top tells the modeller of the organisation that it begins with.
    pub fn first(spec: &Spec, top: &Composite, miss: Option<Miss>, now: Time) -> Decision {
        Decision {
            composite: top.path.clone(),
            level: spec.level(TOP, top.goal),
            losses: 0,
            ready: top.ready,
            messages: miss.iter().map(|it| unmet(TOP, it, now)).collect(),
            result: miss.map_or(Verdict::Met, Verdict::Unmet),
        }
    }

    pub fn decide(&self) -> Outcome {
        let Self { spec, known, news, now, .. } = *self;
        let (root, assessment) =
            (&known.root, Assessor::new(spec, &known.units).assess(&known.root));
        let stepped = news.goal.is_none().then(|| step_on(spec, known, now)).flatten();
        let repair = Repair { spec, before: stepped.as_ref().unwrap_or(known), now };
        let has_news = *news != News::default();
        let (after, result) = if let Some(goal) = news.goal {
            let (after, result) = form_for(goal, &repair);
            (after, Some(result.map(|_| None)))
        } else if stepped.is_some()
            || root.dissolved
            || (root.may_repair(spec) && (has_news || !assessment.is_met()))
        {
            let (after, result) = repair.run();
            (after, Some(result.map(|remedy| remedy.filter(|_| stepped.is_none()))))
        } else if root.may_use_spares(spec) && !assessment.lacks.is_empty() {
            let (after, result) = repair.own_roles();
            (after, Some(result.map(Some)))
        } else if root.may_use_spares(spec) && has_news && spec.has_standby() {
            (repair.finish(root.clone(), known.units.clone()), None)
        } else {
            let mut after = known.clone();
            assessment.mark(&mut after.root);
            (after, None)
        };
        let decision = result.map(|result| self.report(&after, result, stepped.is_some()));
        let outcome = Outcome { after, decision, is_gain: stepped.is_some(), improvement: None };
        let is_worth_a_look =
            news.is_better || self.prepared.is_some() || spec.objective == Objective::Robust;
        match spec.returns && is_worth_a_look && outcome.after.root.is_met && root.may_repair(spec)
        {
            true => self.improve(outcome),
            false => outcome,
        }
    }

    fn message(&self, topic: Topic, deed: impl std::fmt::Display, after: &Organisation) -> Message {
        let path = &self.known.root.path;
        Message::new(self.now, topic, format!("{path} {deed}"))
            .about(path)
            .with_changes(self.spec, self.known, after)
    }

    fn report(
        &self,
        after: &Organisation,
        result: Result<Option<Remedy>, Miss>,
        has_stepped: bool,
    ) -> Decision {
        let (root, goals, mut messages) = (&after.root, &self.spec.goals, Vec::new());
        if self.news.goal.is_some() {
            let goal = &goals[root.goal].name;
            messages.push(
                self.message(Topic::Goal, format!("took the goal {goal}"), after).named(goal),
            );
        } else if let Some(step) = root.children.first().filter(|_| has_stepped) {
            let (goal, steps) =
                (&goals[step.goal].name, self.spec.plan(root.goal, root.plan).0.subgoals.len());
            let deed = format!("began {goal}, step {} of {steps}", root.step + 1);
            messages.push(self.message(Topic::Step, deed, after).named(goal));
        } else if let Ok(Some(remedy)) = result {
            messages.push(Message {
                remedy: Some(remedy),
                ..self.message(Topic::Repair, remedy, after)
            });
        } else if result.is_err() {
            let salvage = self.message(Topic::Salvage, "made the best of what is left", after);
            messages.extend(Some(salvage).filter(|it| it.plans.len() + it.components.len() > 0));
        }
        messages.extend(result.as_ref().err().map(|miss| unmet(&root.path, miss, self.now)));
        Decision {
            composite: root.path.clone(),
            level: self.spec.level(&root.path, root.goal),
            losses: self.news.losses,
            result: result.map_or_else(Verdict::Unmet, |it| {
                if it.is_some() { Verdict::Repaired } else { Verdict::Met }
            }),
            ready: root.ready,
            messages,
        }
    }

    /// Makes before it breaks: the newcomers to a better organisation get their time to travel, start and
    /// form while the present one works on. If they are still the ones then, the head changes over at once.
    fn improve(&self, mut outcome: Outcome) -> Outcome {
        let (spec, now, present) = (self.spec, self.now, &outcome.after);
        if formed_at(present) > now {
            return Outcome { improvement: Some((formed_at(present), None)), ..outcome };
        }
        let Some(mut better) = (Repair { spec, before: present, now }).improvement() else {
            return outcome;
        };
        let mut newcomers = Vec::new();
        for (unit, old) in better.units.iter().zip(&present.units) {
            let jobs = unit.jobs.iter().filter(|job| old.job_in(&job.composite).is_none());
            newcomers.extend(jobs.map(|job| (unit.number, unit.revision, job.composite.clone())));
        }
        let is_prepared = |ready: &Vec<Newcomer>| newcomers.iter().all(|it| ready.contains(it));
        if formed_at(&better) > now && !self.prepared.iter().flatten().any(is_prepared) {
            return Outcome { improvement: Some((formed_at(&better), Some(newcomers))), ..outcome };
        }
        better
            .root
            .for_each_mut(&mut |it| (it.from, it.ready) = (it.from.min(now), it.ready.min(now)));
        better
            .units
            .iter_mut()
            .flat_map(|it| &mut it.jobs)
            .for_each(|job| job.from = job.from.min(now));
        let message = self.message(Topic::Return, "went over to a better organisation", &better);
        let decision =
            outcome.decision.get_or_insert_with(|| self.report(&better, Ok(None), false));
        decision.messages.push(message);
        Outcome { after: better, is_gain: true, ..outcome }
    }
}

/// When the last of its players counts.
fn formed_at(it: &Organisation) -> Time {
    let jobs = it.units.iter().flat_map(|unit| &unit.jobs).map(|job| job.from);
    jobs.fold(it.root.ready, Time::max)
}

/// A sequence that has moved on, if its step has had its time and is met. Those who worked in it become spares.
fn step_on(spec: &Spec, known: &Organisation, now: Time) -> Option<Organisation> {
    let root = &known.root;
    let is_due =
        root.has_later_steps(spec) && !root.dissolved && root.step_ends.is_some_and(|at| at <= now);
    if !is_due || !Assessor::new(spec, &known.units).assess(&root.children[0]).is_met() {
        return None;
    }
    let mut next = known.clone();
    for unit in next
        .units
        .iter_mut()
        .filter(|it| it.parents().any(|(path, _)| is_within(path, &root.children[0].path)))
    {
        (unit.jobs, unit.keeper) =
            (Vec::new(), Some((root.path.clone(), spec.level(&root.path, root.goal))));
    }
    next.root.adopt(spec, root.plan, root.step + 1);
    Some(next)
}
