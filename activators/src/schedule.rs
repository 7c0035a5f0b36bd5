//! An ordered list of entries on one clock, and changes to that list.

mod events;
mod instant;
mod saving;

use crate::{AnyEntry, Trigger, Work, event_queue::EventQueue, policy::Kind};
use instant::Shared;
use rolecall_engine::{RoleEvent, Stage};
use rolecall_kernel::{AgentId, AnyRole, Rng, RoleError, RoleId, Time, TimeError};
use std::collections::VecDeque;

/// Why a schedule could not be changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ScheduleError {
    /// No entry has this name.
    #[error("the schedule has no entry `{0}`")]
    Unknown(String),
    /// The entry with this name makes no sense, for this reason.
    #[error("`{0}` cannot be scheduled: {1}")]
    Invalid(String, &'static str),
    /// A period, phase or delay is no time.
    #[error(transparent)]
    Time(#[from] TimeError),
    /// A role's group cannot be governed.
    #[error(transparent)]
    Role(#[from] RoleError),
}

// A plain tag is quicker to read than one that is hidden in a field.
#[repr(u8)]
enum State {
    Periodic,
    /// With whether it had work at the last look. Until then its beat is out of date.
    OnDemand(bool),
    Events(EventQueue),
    /// With the number of inner steps taken.
    Nested(Schedule, Time),
    /// With whether the condition held at the last look, and when its events are due.
    Rule(bool, VecDeque<Time>),
}

struct ActiveEntry {
    name: String,
    entry: AnyEntry,
    beat: Time,
    rng: Rng,
    state: State,
}

impl ActiveEntry {
    #[inline]
    fn next(&self) -> Option<Time> {
        match &self.state {
            State::Periodic | State::Nested(..) | State::OnDemand(true) => Some(self.beat),
            State::OnDemand(false) => None,
            State::Events(event_queue) => event_queue.next(),
            State::Rule(_, due) => due.front().copied(),
        }
    }

    #[inline(always)]
    fn event_queue(&mut self) -> Option<&mut EventQueue> {
        if let State::Events(event_queue) = &mut self.state { Some(event_queue) } else { None }
    }

    #[inline]
    fn is_due(&self, now: Time) -> bool {
        self.next().is_some_and(|next| next <= now)
    }

    fn is_free(&self) -> bool {
        self.entry.policy().is_some_and(|policy| !policy.is_repeatable())
    }
}

/// Gives an event queue the present players of one of its roles, and word of them from now on.
fn follow(event_queue: &mut EventQueue, stage: &mut Stage, role: AnyRole) -> Result<(), RoleError> {
    for (agent, wake) in stage.follow(role, true)? {
        event_queue.apply_events(RoleEvent::Joined(agent, role.id(), wake), stage.now());
    }
    Ok(())
}

/// The entries that a scheduler runs, in order, with their clocks and event queues.
#[derive(Default)]
pub struct Schedule {
    lines: Vec<ActiveEntry>,
    shared: Shared,
}

impl Schedule {
    /// The entries with their names, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &AnyEntry)> {
        self.lines.iter().map(|line| (&*line.name, &line.entry))
    }

    /// Sets how many threads a pass may use.
    pub fn set_threads(&mut self, threads: usize) {
        (self.shared.threads, self.shared.pool) = (threads, None);
    }

    /// The number of turns given so far.
    #[inline]
    pub fn turns(&self) -> u64 {
        self.shared.turns_taken
    }

    /// The number of influences that lost a conflict. Under `combine`, those that would have.
    pub fn conflicts(&self) -> u64 {
        self.shared.conflicts
    }

    /// What is waiting to happen, for the digest.
    #[allow(clippy::type_complexity)]
    pub fn pending(&self) -> Vec<(Vec<(Time, i32, AgentId, RoleId)>, Vec<Time>)> {
        let pending = self.lines.iter().filter_map(|line| match &line.state {
            State::Events(event_queue) => Some((event_queue.events(), Vec::new())),
            State::Rule(_, due) => Some((Vec::new(), due.iter().copied().collect())),
            _ => None,
        });
        pending.collect()
    }

    fn position(&self, name: &str) -> Result<usize, ScheduleError> {
        self.lines
            .iter()
            .position(|line| line.name == name)
            .ok_or_else(|| ScheduleError::Unknown(name.into()))
    }

    /// Adds an entry at the end, and returns its name. A name that is taken gets a number: `a/b#2`.
    pub fn add(&mut self, stage: &mut Stage, entry: AnyEntry) -> Result<String, ScheduleError> {
        self.apply_events(stage);
        let line = self.prepare(stage, entry, None, false)?;
        let name = self.lines.push_mut(line).name.clone();
        self.announce_roles(stage);
        Ok(name)
    }

    /// Fuses another role into the activator at a position, which keeps its clock and its events.
    pub fn fuse(
        &mut self,
        stage: &mut Stage,
        position: usize,
        role: AnyRole,
    ) -> Result<(), ScheduleError> {
        self.apply_events(stage);
        let ActiveEntry { name, entry, state, .. } = &mut self.lines[position];
        let Work::Activate(roles, _) = &mut entry.work else {
            return Err(ScheduleError::Invalid(name.clone(), "it is no activator"));
        };
        stage.govern_group_of(role)?;
        roles.push(role);
        if let State::Events(event_queue) = state {
            event_queue.add_role(role.id());
            follow(event_queue, stage, role)?;
        }
        self.announce_roles(stage);
        Ok(())
    }

    fn announce_roles(&self, stage: &mut Stage) {
        let entries = self.lines.iter().flat_map(|line| line.entry.flatten());
        stage.set_scheduled(entries.flat_map(AnyEntry::roles).map(|role| role.id()));
    }

    /// Puts an entry in the place of another, under that one's name.
    pub fn replace(
        &mut self,
        stage: &mut Stage,
        name: &str,
        entry: AnyEntry,
    ) -> Result<(), ScheduleError> {
        self.apply_events(stage);
        let place = self.position(name)?;
        let line = self.prepare(stage, entry, Some(name), false)?;
        let old = std::mem::replace(&mut self.lines[place], line);
        self.unfollow(stage, &old)
    }

    /// Removes an entry. Its agents stay held.
    pub fn remove(&mut self, stage: &mut Stage, name: &str) -> Result<(), ScheduleError> {
        let old = self.lines.remove(self.position(name)?);
        self.unfollow(stage, &old)
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        self.lines.clear();
    }

    /// Moves the named entries to the front, in this order.
    pub fn reorder(&mut self, names: &[impl AsRef<str>]) -> Result<(), ScheduleError> {
        names.iter().try_for_each(|name| self.position(name.as_ref()).map(drop))?;
        self.lines.sort_by_key(|line| {
            names.iter().position(|name| name.as_ref() == line.name).unwrap_or(names.len())
        });
        Ok(())
    }

    fn unfollow(&self, stage: &mut Stage, old: &ActiveEntry) -> Result<(), ScheduleError> {
        for role in old.entry.roles() {
            let follows = |line: &ActiveEntry| matches!(&line.state, State::Events(event_queue) if event_queue.follows(role.id()));
            stage.follow(*role, self.lines.iter().any(follows))?;
        }
        self.announce_roles(stage);
        Ok(())
    }

    fn name(&self, stage: &Stage, entry: &AnyEntry) -> String {
        let name = entry.name.clone().unwrap_or_else(|| match &entry.work {
            Work::Activate(roles, _) => roles
                .iter()
                .map(|role| stage.kernel().role_name(*role))
                .collect::<Vec<_>>()
                .join("+"),
            Work::Evolve => "evolve".into(),
            _ => "nested".into(),
        });
        let mut names =
            std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}#{number}")));
        names.find(|name| self.position(name).is_err()).expect("the numbers do not end")
    }

    fn prepare(
        &self,
        stage: &mut Stage,
        entry: AnyEntry,
        name: Option<&str>,
        nested: bool,
    ) -> Result<ActiveEntry, ScheduleError> {
        let name = name.map_or_else(|| self.name(stage, &entry), String::from);
        let invalid = |reason| Err(ScheduleError::Invalid(name.clone(), reason));
        let (period, phase) = (entry.period, entry.phase);
        if period == Time::ZERO {
            return invalid("its period is zero");
        }
        let rng =
            stage.seed().named(if nested { "inner activator" } else { "activator" }).named(&name);
        let now = if nested { Time::ZERO } else { stage.now() };
        let state = match &entry.work {
            Work::Rule(_, Trigger::BeatWhile(_), _) if !nested => State::OnDemand(false),
            Work::Evolve | Work::Rule(_, Trigger::Beat | Trigger::BeatWhile(_), _) => {
                State::Periodic
            }
            Work::Rule(..) if nested => return invalid("a condition rule cannot be nested"),
            Work::Rule(..) => State::Rule(false, VecDeque::new()),
            Work::Nest(steps, entries) => {
                let mut inner = Self::default();
                for entry in entries {
                    let mut line = inner.prepare(stage, entry.clone(), None, true)?;
                    line.rng = line.rng.named(&name);
                    inner.lines.push(line);
                }
                if *steps == 0 {
                    return invalid("it takes no inner steps");
                }
                State::Nested(inner, Time::ZERO)
            }
            Work::Activate(all, policy) => {
                let roles = || all.iter().map(|role| role.id());
                if roles()
                    .enumerate()
                    .any(|(number, role)| roles().take(number).any(|other| other == role))
                {
                    return invalid("it names a role twice");
                }
                let mut event_queue = match policy.kind {
                    Kind::Pass(..) | Kind::Free => None,
                    _ if nested => {
                        return invalid(
                            "`events` and `poisson` need the outer clock, and cannot be nested",
                        );
                    }
                    Kind::Poisson(rate) if !(rate > 0.0 && rate <= 1e6) => {
                        return invalid("its rate must be above 0 and at most a million");
                    }
                    Kind::Poisson(rate) => {
                        Some(EventQueue::new(roles(), period, Some((rate, rng.numbered(1)))))
                    }
                    Kind::Events => Some(EventQueue::new(roles(), period, None)),
                };
                for role in all {
                    stage.govern_group_of(*role)?;
                }
                if let Some(event_queue) = &mut event_queue {
                    all.iter().try_for_each(|role| follow(event_queue, stage, *role))?;
                }
                event_queue.map_or(State::Periodic, State::Events)
            }
        };
        let beat = if entry.at_start && now <= phase {
            phase
        } else {
            now.next_beat(period, phase + period)
        };
        Ok(ActiveEntry { name, entry, beat, rng, state })
    }
}
