//! The agent that knows how the system really stands, which no head does while news is on its way.
//!
//! Components and heads report every change to it at once. Only the state at the end of an instant
//! counts, so it sets no timers: it accounts for the time up to the next report when that comes, and
//! up to the present when it is read.

use super::{
    COMPONENT, Component, Cx, Head, Journal, MONITOR, Mail, World, assemble, head_of,
    mail::{Body, Report},
    uptime::{Record, Status},
};
use crate::{
    organisation::{Organisation, Unit},
    system::{Event, Path, Spec, TOP},
};
use rolecall_engine::Agent;
use rolecall_kernel::{Result, Role, Time};
use rolecall_levels::{InLevels, Levels};
use rolecall_scheduler::View;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::OnceLock};

#[derive(Serialize, Deserialize)]
pub(super) struct Monitor {
    level: Role<Mail>,
    composites: BTreeMap<Path, Report>,
    units: BTreeMap<u32, Unit>,
    /// When those last changed, and the record up to then.
    changed: Time,
    record: Record,
    /// For each random disturbance that has come up: how often and when last, until it has struck.
    misses: BTreeMap<usize, Option<(u64, Time)>>,
    /// The times from `changed` on at which a group has formed or a deadline falls.
    #[serde(skip)]
    phases: OnceLock<Vec<(Time, OnceLock<Status>)>>,
}

impl Monitor {
    pub fn new(level: Role<Mail>) -> Self {
        let (composites, units, changed, record, misses, phases) = Default::default();
        Self { level, composites, units, changed, record, misses, phases }
    }

    /// For a run that has gone on without one.
    pub fn joining(spec: &Spec, levels: &[Role<Mail>], view: &View<World>) -> Self {
        let (mut it, now) = (Self::new(levels[levels.len() - 1]), view.now());
        for mut report in levels.iter().flat_map(|it| view.agents(*it)).map(Head::report) {
            report.deadline = report.deadline.map(|at| at.max(now));
            it.composites.insert(report.composite.path.clone(), report);
        }
        let units = view.agents::<Component>(COMPONENT).map(|it| it.unit.clone());
        it.units = units.map(|unit| (unit.number, unit)).collect();
        let infeasible = Journal::of(view).map_or(Time::ZERO, |it| it.infeasible_for(now));
        let composites = it.composites.values().map(|it| &it.composite);
        (it.changed, it.record) = (now, Record::joining(spec, composites, infeasible, now));
        it
    }

    /// The monitor of a run, and its system.
    pub fn of<'a>(view: &View<'a, World>) -> Option<(&'a Self, &'a Spec)> {
        let it = view.agents::<Self>(MONITOR).next()?;
        Some((it, &Levels::state(view, it.level).ok()?.spec))
    }

    fn phases(&self) -> &[(Time, OnceLock<Status>)] {
        self.phases.get_or_init(|| {
            let jobs = self.units.values().flat_map(|unit| &unit.jobs).map(|job| job.from);
            let reports = self.composites.values();
            let others = reports.flat_map(|it| it.deadline.into_iter().chain([it.composite.from]));
            let mut times = Vec::from_iter(jobs.chain(others).filter(|at| *at > self.changed));
            times.push(self.changed);
            times.sort();
            times.dedup();
            times.into_iter().map(|at| (at, OnceLock::new())).collect()
        })
    }

    fn status(&self, spec: &Spec, at: Time) -> Status {
        let Some(root) = assemble(TOP, &|path| self.composites.get(path).map(|it| &it.composite))
        else {
            return Status::default();
        };
        let whole = Organisation { root, units: self.units.values().cloned().collect() };
        Status::of(spec, &whole.formed_by(at), |path| self.composites[path].deadline == Some(at))
    }

    /// The record up to `now`, with the phases that begin no later than `last`.
    fn account(&self, spec: &Spec, last: Time, now: Time) -> Record {
        let (mut record, phases) = (self.record.clone(), self.phases());
        for (number, (at, status)) in phases.iter().enumerate().take_while(|it| it.1.0 <= last) {
            let until = phases.get(number + 1).map_or(now, |(next, _)| now.min(*next));
            record.pass(status.get_or_init(|| self.status(spec, *at)), *at, until);
        }
        record
    }

    /// The record, if nothing more happens at this instant.
    pub fn record(&self, spec: &Spec, now: Time) -> Record {
        self.account(spec, now, now)
    }

    /// Closes the accounts of the earlier instants, since something is about to change.
    fn catch_up(&mut self, spec: &Spec, now: Time) {
        if now > self.changed {
            (self.record, self.changed) = (self.account(spec, now - Time::TICK, now), now);
        }
        self.phases.take();
    }

    /// A message for each random disturbance that has not found anything to strike so far.
    pub fn misses(&self, spec: &Spec) -> impl Iterator<Item = (Time, String)> {
        self.misses.iter().filter_map(|(number, misses)| {
            let (disturbance, (tries, last)) = (&spec.disturbances[*number], (*misses)?);
            let (Event::Harm { kind, .. } | Event::Recover(kind)) = disturbance.event else {
                return None;
            };
            let (kind, place) = (&spec.kinds[kind].name, &disturbance.place);
            let text = format!(
                "a random disturbance of {kind} in {place} has found one in 0 of {tries} tries"
            );
            Some((last, text))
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
        match body {
            Body::Component(unit) => {
                self.catch_up(spec, now);
                self.units.insert(unit.number, *unit);
            }
            Body::Composite(report, counted_on) => {
                self.catch_up(spec, now);
                let path = report.composite.path.clone();
                // One that ended on its way home had no head to tell.
                let units = counted_on.iter().filter_map(|number| self.units.get(number));
                for unit in units.filter(|unit| unit.address.is_none()) {
                    cx.send(head_of(cx, &path)?, Mail(Body::health(unit)));
                }
                self.composites.insert(path, *report);
            }
            Body::NewGoal => {
                self.catch_up(spec, now);
                self.record.missed = None;
            }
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
