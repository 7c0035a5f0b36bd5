//! What happens at one instant.

use super::{ActiveEntry, Schedule, State, events::apply_events};
use crate::{Commit, Conflict, Pass, Trigger, Work, policy::Kind};
use anyhow::anyhow;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rolecall_engine::{Stage, Turn};
use rolecall_kernel::{Failure, Rng, RoleId, Time, shield};

/// What all lines share, nested ones included.
#[derive(Default)]
pub(super) struct Shared {
    pub threads: usize,
    pub pool: Option<ThreadPool>,
    pub turns: Vec<Turn>,
    pub turns_taken: u64,
    pub conflicts: u64,
}

impl Schedule {
    /// Passes what has happened in event-driven roles to their event queues.
    #[inline]
    pub(super) fn apply_events(&mut self, stage: &mut Stage) {
        if !stage.role_events().is_empty() {
            apply_events(&mut self.lines, stage.now(), stage.role_events());
        }
    }

    /// The next instant at which anything is due. It looks at the conditions first.
    #[inline(always)]
    pub fn next(&mut self, stage: &mut Stage) -> Result<Option<Time>, Failure> {
        stage.health()?;
        self.apply_events(stage);
        let never = Time::MAX + Time::units(1);
        let mut next = stage.next_timer().unwrap_or(never);
        for line in &mut self.lines {
            if let State::Rule(held, due) = &mut line.state
                && let Work::Rule(_, Trigger::Edge(condition), _) = &line.entry.work
            {
                let holds = shield(|| Ok(condition(stage.world_mut())));
                let holds = holds.map_err(|error| {
                    stage.halt(None, &anyhow!("the condition `{}` {error}", line.name))
                })?;
                if !std::mem::replace(held, holds) && holds {
                    due.push_back(stage.now() + line.entry.phase);
                }
            } else if let State::OnDemand(has_work) = &mut line.state
                && let Work::Rule(_, Trigger::BeatWhile(condition), _) = &line.entry.work
                && !std::mem::replace(has_work, condition(stage.world_mut()))
                && *has_work
            {
                let (period, phase) = (line.entry.period, line.entry.phase);
                line.beat = stage.now().next_beat(period, phase + period);
            }
            next = next.min(line.next().unwrap_or(never));
        }
        Ok((next <= Time::MAX).then_some(next))
    }

    /// Runs what is due up to a time. It ends early, with false, if the stage comes to have unstepped
    /// roles, or if `goes_on` says so when it is given the clock before an instant.
    pub fn run_due(
        &mut self,
        stage: &mut Stage,
        until: Time,
        goes_on: Option<&dyn Fn(Time) -> bool>,
    ) -> Result<bool, Failure> {
        let ran = self.run_instants(stage, until, goes_on);
        stage.gather();
        stage.sync().and(ran).map(|is_whole| is_whole && stage.unstepped_roles().is_empty())
    }

    /// Like [`run_due`](Self::run_due), and moves the clock to `until` unless it ends early.
    pub fn run_until(
        &mut self,
        stage: &mut Stage,
        until: Time,
        goes_on: Option<&dyn Fn(Time) -> bool>,
    ) -> Result<(), Failure> {
        if self.run_due(stage, until, goes_on)? {
            stage.advance_to(until.min(Time::MAX));
        }
        Ok(())
    }

    fn run_instants(
        &mut self,
        stage: &mut Stage,
        until: Time,
        goes_on: Option<&dyn Fn(Time) -> bool>,
    ) -> Result<bool, Failure> {
        stage.sync()?;
        let (mut next, mut is_stopped) = (self.next(stage)?, false);
        let mut goes_on = |now, next| {
            is_stopped = is_stopped || (next <= until && goes_on.is_some_and(|it| !it(now)));
            next <= until && !is_stopped
        };
        while let Some(time) = next.filter(|time| *time <= until) {
            if !stage.unstepped_roles().is_empty() || !goes_on(stage.now(), time) {
                return Ok(false);
            }
            stage.advance_to(time);
            next = self.run_instant(stage, &mut goes_on)?;
            if stage.has_traffic() {
                stage.sync()?;
                next = self.next(stage)?;
            }
        }
        Ok(true)
    }

    /// Runs all that is due at the stage's time: first timers, then the entries in order, and again
    /// if that has made more due. Returns the next instant.
    ///
    /// It may run later instants too that hold only events of one entry, if `goes_on` agrees when it
    /// is given the present and that instant.
    #[inline(always)]
    fn run_instant(
        &mut self,
        stage: &mut Stage,
        goes_on: &mut impl FnMut(Time, Time) -> bool,
    ) -> Result<Option<Time>, Failure> {
        let (mut now, mut began, mut sweeps) = (stage.now(), self.shared.turns_taken, 0);
        while sweeps < stage.limits.depth {
            if stage.next_timer().is_some_and(|at| at <= now) {
                stage.fire_timers()?;
            }
            for number in 0..self.lines.len() {
                if matches!(self.lines[number].state, State::Events(_)) {
                    self.run_events(number, stage, &mut began, goes_on)?;
                    if stage.now() > now {
                        (now, sweeps) = (stage.now(), 0);
                    }
                } else if self.lines[number].is_due(now) {
                    Self::run_line(&mut self.lines[number..], stage, now, &mut self.shared)?;
                }
            }
            let next = self.next(stage)?;
            if next.is_none_or(|next| next > now) {
                return Ok(next);
            }
            sweeps += 1;
        }
        Err(self.give_up(stage))
    }

    #[cold]
    fn give_up(&mut self, stage: &mut Stage) -> Failure {
        let now = stage.now();
        let due = self.lines.iter_mut().find(|line| line.is_due(now));
        let name = due.as_ref().map_or("a timer".into(), |line| format!("`{}`", line.name));
        let agent = due.and_then(|line| match &mut line.state {
            State::Events(event_queue) => event_queue.begin_turn(),
            _ => None,
        });
        let culprit = agent.map(|(agent, role)| (agent, Some(role)));
        stage.halt(culprit, &anyhow!("{name} becomes due again without end"))
    }

    /// Free roles that stand together in the schedule run together.
    #[inline(never)]
    fn run_free_lines(
        lines: &mut [ActiveEntry],
        stage: &mut Stage,
        now: Time,
        shared: &mut Shared,
    ) -> Result<(), Failure> {
        let mut free_roles = Vec::new();
        for line in lines.iter_mut().take_while(|line| line.is_due(now) && line.is_free()) {
            free_roles.extend(line.entry.roles().iter().map(|role| role.id()));
            line.beat = now.next_beat(line.entry.period, line.entry.phase);
        }
        let turns = stage.step_freely(&free_roles, shared.threads, &mut lines[0].rng)?;
        shared.turns_taken = shared.turns_taken + turns as u64 - stage.take_skipped();
        Ok(())
    }

    /// Runs the first of these lines at `now`, which inside a nested schedule is the inner time.
    #[inline(never)]
    fn run_line(
        lines: &mut [ActiveEntry],
        stage: &mut Stage,
        now: Time,
        shared: &mut Shared,
    ) -> Result<(), Failure> {
        if lines[0].is_free() {
            return Self::run_free_lines(lines, stage, now, shared);
        }
        let line = &mut lines[0];
        line.beat = now.next_beat(line.entry.period, line.entry.phase);
        match (&line.entry.work, &mut line.state) {
            (Work::Rule(.., change), state) => {
                if let State::Rule(_, due) = state {
                    due.pop_front();
                }
                stage.change_world(&mut |world, rx| change(world, rx))
            }
            (Work::Nest(steps, _), State::Nested(inner, clock)) => (0..*steps).try_for_each(|_| {
                *clock += Time::units(1);
                while let Some(next) = inner
                    .lines
                    .iter()
                    .filter_map(ActiveEntry::next)
                    .min()
                    .filter(|next| next <= clock)
                {
                    for number in 0..inner.lines.len() {
                        if inner.lines[number].is_due(next) {
                            Self::run_line(&mut inner.lines[number..], stage, next, shared)?;
                        }
                    }
                }
                Ok(())
            }),
            (Work::Activate(roles, policy), _) => match &policy.kind {
                Kind::Pass(order, commit) => {
                    shared.turns.clear();
                    stage.take_world_back();
                    if let (None, [role], Commit::Together(rule)) = (order, &roles[..], commit)
                        && let Some(passed) =
                            shared.together(stage, Some(role.id()), *rule, &mut line.rng)
                    {
                        return passed;
                    }
                    roles.iter().for_each(|role| stage.line_up(role.id(), &mut shared.turns));
                    let arranged = shield(|| {
                        let whose = &|turn| stage.whose(turn);
                        let Some(order) = order else { return Ok(()) };
                        order(&mut Pass {
                            turns: &mut shared.turns,
                            rng: &mut line.rng,
                            now: stage.now(),
                            world: stage.world(),
                            whose,
                        });
                        Ok(())
                    });
                    arranged.map_err(|error| {
                        stage.halt(None, &anyhow!("the order `{policy}` {error}"))
                    })?;
                    let passed = shared.pass(stage, *commit, &mut line.rng);
                    shared.turns_taken -= stage.take_skipped();
                    passed
                }
                _ => unreachable!("the other policies have no beat, or are free"),
            },
            _ => stage.evolve(),
        }
    }
}

impl Shared {
    fn pass(&mut self, stage: &mut Stage, commit: Commit, rng: &mut Rng) -> Result<(), Failure> {
        self.turns_taken += self.turns.len() as u64;
        let Commit::Together(rule) = commit else { return stage.step_each(&self.turns) };
        self.together(stage, None, rule, rng).expect("the turns are lined up")
    }

    /// Steps the lined-up turns, or else the players of a role if the stage has them as one `table`.
    fn together(
        &mut self,
        stage: &mut Stage,
        table: Option<RoleId>,
        rule: Conflict,
        rng: &mut Rng,
    ) -> Option<Result<(), Failure>> {
        if self.threads > 1 && self.pool.is_none() {
            match ThreadPoolBuilder::new().num_threads(self.threads).build() {
                Ok(pool) => self.pool = Some(pool),
                Err(error) => {
                    return Some(Err(stage.halt(None, &rolecall_kernel::no_thread(error))));
                }
            }
        }
        let judge = &mut |bids| {
            let granted = rule.judge(bids);
            self.conflicts += granted.iter().filter(|granted| !**granted).count() as u64;
            (rule != Conflict::Combine).then_some(granted)
        };
        let (shuffle, threads) = ((rule != Conflict::First).then_some(rng), self.pool.as_ref());
        Some(match table {
            Some(role) => stage
                .step_table(role, shuffle, threads, judge)?
                .map(|turns| self.turns_taken += turns),
            None => stage.step_together(&mut self.turns, shuffle, threads, judge),
        })
    }
}
