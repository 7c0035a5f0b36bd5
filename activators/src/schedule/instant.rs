//! What happens at one instant.

use super::{Line, Schedule, State, events::heed};
use crate::{Commit, Conflict, Pass, entry::Work, free::Tasks, policy::Kind};
use anyhow::anyhow;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rolecall_kernel::{Failure, Influences, Rng, RoleId, Stage, Time, Turn, World, shield};

/// What all lines share, nested ones included.
#[derive(Default)]
pub(super) struct Tools {
    pub threads: usize,
    pub pool: Option<ThreadPool>,
    pub tasks: Option<Tasks>,
    pub turns: Vec<Turn>,
    pub turns_taken: u64,
    pub conflicts: u64,
}

impl<W: World> Schedule<W> {
    /// Passes what has happened in event-driven roles to their agendas.
    #[inline]
    pub(super) fn heed(&mut self, stage: &mut Stage<W>) {
        if !stage.cues().is_empty() {
            heed(&mut self.lines, stage.now(), stage.cues());
        }
    }

    /// The next instant at which anything is due. It looks at the conditions first.
    #[inline(always)]
    pub fn next(&mut self, stage: &mut Stage<W>) -> Result<Option<Time>, Failure> {
        self.heed(stage);
        let mut next = stage.next_timer();
        for line in &mut self.lines {
            if let (Work::Rule(condition, _), State::Rule(held, due)) =
                (&line.entry.work, &mut line.state)
            {
                let holds = shield(|| Ok(condition(stage.world())));
                let holds = holds.map_err(|error| {
                    stage.halt(None, &anyhow!("the condition `{}` {error}", line.name))
                })?;
                if !std::mem::replace(held, holds) && holds {
                    due.push_back(stage.now() + line.phase);
                }
            }
            next = next.into_iter().chain(line.next()).min();
        }
        Ok(next)
    }

    /// Runs all that is due at the stage's time: first timers, then the entries in order, and again
    /// if that has made more due. Returns the next instant.
    ///
    /// It may run later instants too that hold only events of one entry, if `goes_on` agrees when it
    /// is given the present and that instant.
    #[inline]
    pub fn run_instant(
        &mut self,
        stage: &mut Stage<W>,
        goes_on: &mut impl FnMut(Time, Time) -> bool,
    ) -> Result<Option<Time>, Failure> {
        let (mut now, mut began, mut sweeps) = (stage.now(), self.tools.turns_taken, 0);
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
                    Self::run_line(&mut self.lines[number..], stage, now, &mut self.tools)?;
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
    fn give_up(&mut self, stage: &mut Stage<W>) -> Failure {
        let now = stage.now();
        let due = self.lines.iter_mut().find(|line| line.is_due(now));
        let name = due.as_ref().map_or("a timer".into(), |line| format!("`{}`", line.name));
        let agent = due.and_then(|line| match &mut line.state {
            State::Events(agenda) => agenda.begin_turn(),
            _ => None,
        });
        let culprit = agent.map(|(agent, role)| (agent, Some(role)));
        stage.halt(culprit, &anyhow!("{name} becomes due again without end"))
    }

    /// Runs the first of these lines at `now`, which inside a nested schedule is the inner time.
    #[inline(never)]
    fn run_line(
        lines: &mut [Line<W>],
        stage: &mut Stage<W>,
        now: Time,
        tools: &mut Tools,
    ) -> Result<(), Failure> {
        // Free roles that stand together in the schedule run together.
        let mut free_roles = Vec::new();
        for line in
            lines.iter_mut().take_while(|line| line.is_due(now) && line.free_roles().is_some())
        {
            free_roles.extend(line.free_roles().into_iter().flatten());
            line.beat = now.next_beat(line.period, line.phase);
        }
        let line = &mut lines[0];
        line.beat = now.next_beat(line.period, line.phase);
        match (&line.entry.work, &mut line.state) {
            (Work::Rule(_, event), State::Rule(_, due)) => {
                due.pop_front();
                stage.change_world(|world, rx| event(world, rx))
            }
            (Work::Nest(steps, _), State::Nested(inner, clock)) => (0..*steps).try_for_each(|_| {
                *clock += Time::units(1);
                while let Some(next) =
                    inner.lines.iter().filter_map(Line::next).min().filter(|next| next <= clock)
                {
                    for number in 0..inner.lines.len() {
                        if inner.lines[number].is_due(next) {
                            Self::run_line(&mut inner.lines[number..], stage, next, tools)?;
                        }
                    }
                }
                Ok(())
            }),
            (Work::Activate(activator), _) => match &activator.policy.kind {
                Kind::Pass(order, commit) => {
                    tools.turns.clear();
                    activator
                        .roles
                        .iter()
                        .for_each(|role| stage.line_up(role.id(), &mut tools.turns));
                    let arranged = shield(|| {
                        let whose = &|turn| stage.whose(turn);
                        order(&mut Pass {
                            turns: &mut tools.turns,
                            rng: &mut line.rng,
                            now: stage.now(),
                            world: stage.world(),
                            whose,
                        });
                        Ok(())
                    });
                    arranged.map_err(|error| {
                        stage.halt(None, &anyhow!("the order `{}` {error}", activator.policy))
                    })?;
                    let passed = tools.pass(stage, *commit, &mut line.rng);
                    tools.turns_taken -= stage.take_skipped();
                    passed
                }
                _ => tools.run_free(stage, &free_roles, &mut line.rng),
            },
            (Work::Change(change), _) => stage.change_world(|world, rx| change(world, rx)),
            _ => stage.change_world(|world, rx| {
                world.evolve(rx);
                Ok(())
            }),
        }
    }
}

impl Tools {
    fn pass<W: World>(
        &mut self,
        stage: &mut Stage<W>,
        commit: Commit,
        rng: &mut Rng,
    ) -> Result<(), Failure> {
        self.turns_taken += self.turns.len() as u64;
        let Commit::Together(rule) = commit else { return stage.step_each(&self.turns) };
        if rule != Conflict::First {
            rng.shuffle(&mut self.turns);
        }
        if self.threads > 1 && self.pool.is_none() {
            let pool = ThreadPoolBuilder::new().num_threads(self.threads).build();
            self.pool = Some(pool.map_err(|error| stage.halt(None, &error.into()))?);
        }
        let mut judge = |world: &W, influences: Influences<W>| {
            let granted = rule.judge(world, &influences);
            self.conflicts += granted.iter().filter(|granted| !**granted).count() as u64;
            (rule != Conflict::Combine).then_some(granted)
        };
        stage.step_together(&self.turns, self.pool.as_ref(), &mut judge)
    }

    fn run_free<W: World>(
        &mut self,
        stage: &mut Stage<W>,
        roles: &[RoleId],
        rng: &mut Rng,
    ) -> Result<(), Failure> {
        let tasks = match &mut self.tasks {
            Some(tasks) => tasks,
            none => none
                .insert(Tasks::new(self.threads).map_err(|error| stage.halt(None, &error.into()))?),
        };
        self.turns_taken += tasks.run(stage, roles, rng)? as u64;
        Ok(())
    }
}
