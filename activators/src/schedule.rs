//! An ordered list of entries on one clock, and changes to that list.

mod events;
mod instant;
mod saving;

use crate::{Entry, agenda::Agenda, entry::Work, policy::Kind};
use instant::Tools;
use rolecall_kernel::{
    AgentId, AnyRole, Cue, Rng, RoleError, RoleId, Stage, Time, TimeError, World,
};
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

enum State<W: World> {
    Periodic,
    Events(Agenda),
    /// With the number of inner steps taken.
    Nested(Schedule<W>, Time),
    /// With whether the condition held at the last look, and when its events are due.
    Rule(bool, VecDeque<Time>),
}

struct Line<W: World> {
    name: String,
    entry: Entry<W>,
    period: Time,
    phase: Time,
    beat: Time,
    rng: Rng,
    state: State<W>,
}

impl<W: World> Line<W> {
    #[inline]
    fn next(&self) -> Option<Time> {
        match &self.state {
            State::Periodic | State::Nested(..) => Some(self.beat),
            State::Events(agenda) => agenda.next(),
            State::Rule(_, due) => due.front().copied(),
        }
    }

    #[inline(always)]
    fn agenda(&mut self) -> Option<&mut Agenda> {
        if let State::Events(agenda) = &mut self.state { Some(agenda) } else { None }
    }

    #[inline]
    fn is_due(&self, now: Time) -> bool {
        self.next().is_some_and(|next| next <= now)
    }

    fn free_roles(&self) -> Option<impl Iterator<Item = RoleId>> {
        let activator =
            self.entry.activator().filter(|activator| !activator.policy.is_repeatable())?;
        Some(activator.roles.iter().map(|role| role.id()))
    }
}

/// Gives an agenda the present players of one of its roles, and word of them from now on.
fn follow<W: World>(
    agenda: &mut Agenda,
    stage: &mut Stage<W>,
    role: AnyRole,
) -> Result<(), RoleError> {
    for (agent, wish) in stage.follow(role, true)? {
        agenda.heed(Cue::Joined(agent, role.id(), wish), stage.now());
    }
    Ok(())
}

/// The entries that a scheduler runs, in order, with their clocks and event queues.
pub struct Schedule<W: World> {
    lines: Vec<Line<W>>,
    tools: Tools,
}

impl<W: World> Default for Schedule<W> {
    fn default() -> Self {
        Self { lines: Vec::new(), tools: Tools::default() }
    }
}

impl<W: World> Schedule<W> {
    /// The entries with their names, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry<W>)> {
        self.lines.iter().map(|line| (&*line.name, &line.entry))
    }

    /// Sets how many threads a pass may use.
    pub fn set_threads(&mut self, threads: usize) {
        (self.tools.threads, self.tools.pool, self.tools.tasks) = (threads, None, None);
    }

    /// The number of turns given so far.
    #[inline]
    pub fn turns(&self) -> u64 {
        self.tools.turns_taken
    }

    /// The number of influences that lost a conflict. Under `combine`, those that would have.
    pub fn conflicts(&self) -> u64 {
        self.tools.conflicts
    }

    /// What is waiting to happen, for the digest.
    #[allow(clippy::type_complexity)]
    pub fn pending(&self) -> Vec<(Vec<(Time, i32, AgentId, RoleId)>, Vec<Time>)> {
        let pending = self.lines.iter().filter_map(|line| match &line.state {
            State::Events(agenda) => Some((agenda.events(), Vec::new())),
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
    pub fn add(&mut self, stage: &mut Stage<W>, entry: Entry<W>) -> Result<String, ScheduleError> {
        self.heed(stage);
        let line = self.prepare(stage, entry, None, false)?;
        let name = self.lines.push_mut(line).name.clone();
        self.announce_roles(stage);
        Ok(name)
    }

    /// Fuses another role into the activator at a position, which keeps its clock and its events.
    pub fn fuse(
        &mut self,
        stage: &mut Stage<W>,
        position: usize,
        role: AnyRole,
    ) -> Result<(), ScheduleError> {
        self.heed(stage);
        let Line { name, entry, state, .. } = &mut self.lines[position];
        let Work::Activate(activator) = &mut entry.work else {
            return Err(ScheduleError::Invalid(name.clone(), "it is no activator"));
        };
        stage.govern_group_of(role)?;
        activator.roles.push(role);
        if let State::Events(agenda) = state {
            agenda.add_role(role.id());
            follow(agenda, stage, role)?;
        }
        self.announce_roles(stage);
        Ok(())
    }

    fn announce_roles(&self, stage: &mut Stage<W>) {
        fn roles<W: World>(entry: &Entry<W>) -> Vec<RoleId> {
            let own = entry.activator().into_iter().flat_map(|it| &it.roles).map(|it| it.id());
            let inner = entry.inner().into_iter().flat_map(|(_, inner)| inner).flat_map(roles);
            own.chain(inner).collect()
        }
        stage.set_scheduled(self.lines.iter().flat_map(|line| roles(&line.entry)));
    }

    /// Puts an entry in the place of another, under that one's name.
    pub fn replace(
        &mut self,
        stage: &mut Stage<W>,
        name: &str,
        entry: Entry<W>,
    ) -> Result<(), ScheduleError> {
        self.heed(stage);
        let place = self.position(name)?;
        let line = self.prepare(stage, entry, Some(name), false)?;
        let old = std::mem::replace(&mut self.lines[place], line);
        self.unfollow(stage, &old)
    }

    /// Removes an entry. Its agents stay held.
    pub fn remove(&mut self, stage: &mut Stage<W>, name: &str) -> Result<(), ScheduleError> {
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

    fn unfollow(&self, stage: &mut Stage<W>, old: &Line<W>) -> Result<(), ScheduleError> {
        for role in old.entry.activator().iter().flat_map(|activator| &activator.roles) {
            let follows = |line: &Line<W>| matches!(&line.state, State::Events(agenda) if agenda.follows(role.id()));
            stage.follow(*role, self.lines.iter().any(follows))?;
        }
        self.announce_roles(stage);
        Ok(())
    }

    fn name(&self, stage: &Stage<W>, entry: &Entry<W>) -> String {
        let name = entry.name.clone().unwrap_or_else(|| match &entry.work {
            Work::Activate(activator) => activator
                .roles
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
        stage: &mut Stage<W>,
        entry: Entry<W>,
        name: Option<&str>,
        nested: bool,
    ) -> Result<Line<W>, ScheduleError> {
        let name = name.map_or_else(|| self.name(stage, &entry), String::from);
        let invalid = |reason| Err(ScheduleError::Invalid(name.clone(), reason));
        let (period, phase) = entry.beat()?;
        if period == Time::ZERO {
            return invalid("its period is zero");
        }
        let rng =
            stage.seed().named(if nested { "inner activator" } else { "activator" }).named(&name);
        let now = if nested { Time::ZERO } else { stage.now() };
        let state = match &entry.work {
            Work::Evolve | Work::Change(_) => State::Periodic,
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
            Work::Activate(activator) => {
                let roles = || activator.roles.iter().map(|role| role.id());
                if roles()
                    .enumerate()
                    .any(|(number, role)| roles().take(number).any(|other| other == role))
                {
                    return invalid("it names a role twice");
                }
                let mut agenda = match activator.policy.kind {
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
                        Some(Agenda::new(roles(), period, Some((rate, rng.numbered(1)))))
                    }
                    Kind::Events => Some(Agenda::new(roles(), period, None)),
                };
                for role in &activator.roles {
                    stage.govern_group_of(*role)?;
                }
                if let Some(agenda) = &mut agenda {
                    activator.roles.iter().try_for_each(|role| follow(agenda, stage, *role))?;
                }
                agenda.map_or(State::Periodic, State::Events)
            }
        };
        let beat = if entry.at_start && now <= phase {
            phase
        } else {
            now.next_beat(period, phase + period)
        };
        Ok(Line { name, entry, period, phase, beat, rng, state })
    }
}
