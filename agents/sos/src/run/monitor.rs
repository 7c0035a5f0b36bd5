//! The agent that knows how the system really stands, which no head does while news is on its way.
//!
//! Components and heads report every change to it at once. Only the state at the end of an instant
//! counts, so it sets no timers: it accounts for the time up to the next report when that comes, and
//! up to the present when it is read.

use super::{
    COMPONENT, Component, Cx, Head, Journal, MONITOR, Mail, World, head_of,
    mail::{Body, Report},
    record::{Facts, Record},
};
use crate::{
    Message, Topic,
    organisation::Unit,
    system::{Event, Spec},
};
use rolecall_engine::Agent;
use rolecall_kernel::{Result, Role, Time};
use rolecall_levels::{InLevels, Levels};
use rolecall_scheduler::View;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub(super) struct Monitor {
    level: Role<Mail>,
    pub facts: Facts,
    record: Record,
    /// For each random disturbance that has come up: how often and when last, until it has struck.
    misses: BTreeMap<usize, Option<(u64, Time)>>,
}

impl Monitor {
    pub fn new(level: Role<Mail>, warm_up: Time) -> Self {
        Self {
            level,
            facts: Facts::default(),
            record: Record::new(warm_up),
            misses: BTreeMap::new(),
        }
    }

    /// For a run that has gone on without one.
    pub fn joining(spec: &Spec, levels: &[Role<Mail>], view: &View<World>) -> Self {
        let (mut it, now) = (Self::new(levels[levels.len() - 1], Time::ZERO), view.now());
        let reports =
            Vec::from_iter(levels.iter().flat_map(|it| view.agents(*it)).map(Head::report));
        let infeasible = Journal::of(view).map_or(Time::ZERO, |it| it.infeasible_for(now));
        it.record = Record::joining(spec, reports.iter().map(|it| &it.composite), infeasible, now);
        for report in reports {
            it.take_report(
                Report { deadline: report.deadline.map(|at| at.max(now)), ..report },
                now,
            );
        }
        view.agents::<Component>(COMPONENT)
            .for_each(|component| it.take_unit(component.unit.clone(), now));
        it
    }

    /// The monitor of a run, and its system.
    pub fn of<'a>(view: &View<'a, World>) -> Option<(&'a Self, &'a Spec)> {
        let it = view.agents::<Self>(MONITOR).next()?;
        Some((it, &Levels::state(view, it.level).ok()?.spec))
    }

    /// The record, if nothing more happens at this instant.
    pub fn record(&self, spec: &Spec, now: Time) -> Record {
        let mut record = self.record.clone();
        record.advance(spec, &self.facts, now + Time::TICK, now);
        record
    }

    fn take_unit(&mut self, unit: Unit, now: Time) {
        let Facts { units, staff, .. } = &mut self.facts;
        let old = units.remove(&unit.number);
        for job in old.iter().flat_map(|it| &it.jobs) {
            staff.entry(job.composite.clone()).or_default().remove(&unit.number);
            self.record.review_at(now, &job.composite);
        }
        for job in &unit.jobs {
            staff.entry(job.composite.clone()).or_default().insert(unit.number);
            // Each job that begins divides the component further.
            let times = unit.jobs.iter().map(|it| it.from.max(now)).chain([now]);
            times.for_each(|at| self.record.review_at(at, &job.composite));
        }
        self.record.failed += usize::from(unit.health == 0.0);
        self.record.failed -= usize::from(old.is_some_and(|it| it.health == 0.0));
        units.insert(unit.number, unit);
    }

    fn take_report(&mut self, report: Report, now: Time) {
        let (path, times) = (report.composite.path.clone(), [now, report.composite.from]);
        let times = times.into_iter().chain(report.deadline).filter(|at| *at >= now);
        times.for_each(|at| self.record.review_at(at, &path));
        self.facts.composites.insert(path, report);
    }

    /// A message for each random disturbance that has not found anything to strike so far.
    pub fn misses(&self, spec: &Spec) -> impl Iterator<Item = Message> {
        self.misses.iter().filter_map(|(number, misses)| {
            let (disturbance, (tries, last)) = (&spec.disturbances[*number], (*misses)?);
            let (Event::Harm { kind, .. } | Event::Recover(kind)) = disturbance.event else {
                return None;
            };
            let (kind, place) = (&spec.kinds[kind].name, &disturbance.place);
            let text = format!(
                "a random disturbance of {kind} in {place} has found one in 0 of {tries} tries"
            );
            Some(Message::new(last, Topic::Note, text).about(place))
        })
    }
}

impl Agent<World> for Monitor {
    type Mail = Mail;

    fn start(&mut self, cx: &mut Cx) -> Result {
        cx.sleep();
        Ok(())
    }

    fn receive(&mut self, Mail(body): Mail, cx: &mut Cx) -> Result {
        let (spec, now) = (&*cx.perceive(self.level)?.spec, cx.now());
        self.record.advance(spec, &self.facts, now, now);
        match body {
            Body::Component(unit) => self.take_unit(*unit, now),
            Body::Composite(report, counted_on) => {
                // One that ended on its way home had no head to tell.
                let units = counted_on.iter().filter_map(|number| self.facts.units.get(number));
                for unit in units.filter(|unit| unit.address.is_none()) {
                    cx.send(head_of(cx, &report.composite.path)?, Mail(Body::health(unit)));
                }
                self.take_report(*report, now);
            }
            Body::NewGoal => self.record.missed = None,
            Body::AskStep(path) => {
                let ends = now + self.record(spec, now).time_left(&path);
                cx.send(head_of(cx, &path)?, Mail(Body::StepEnds(ends)));
            }
            Body::Tried(number, has_struck) => {
                let misses = self.misses.entry(number).or_insert(Some((0, now)));
                *misses = misses.filter(|_| !has_struck).map(|(tries, _)| (tries + 1, now));
            }
            other => anyhow::bail!("the monitor cannot take {other:?}"),
        }
        Ok(())
    }
}
