//! Giving agents their turns: one after another, or all on one state of the world.

use super::{Judge, Stage};
use crate::{
    Turn, Wake,
    any_agent::Call,
    context::{CallSite, Clock, Occasion},
    objects::BATCH,
    outbox::Outbox,
    population::{Lent, NextEvent, Pause},
    slots::Slots,
    state::{RoleEvent, StageState},
};
use rayon::{ThreadPool, prelude::*};
use rolecall_kernel::{AgentId, AnyRole, Exit, Failure, Rng, RoleError, RoleId, custody::Origin};

/// Below this many turns, handing out work costs more than it saves.
pub(super) const PARALLEL_TURNS: usize = 512;

/// Lets `work` run [jobs](crate::run_jobs) on the threads, if there are any.
pub(super) fn within<T: Send>(threads: Option<&ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match threads {
        Some(threads) => threads.install(work),
        None => work(),
    }
}

/// Writes the turns of the held players, and returns their number. Async agents take no turns.
#[inline(never)]
fn resolve(players: &[AgentId], roster: usize, slots: &Slots, turns: &mut [Turn]) -> usize {
    let mut held = 0;
    for &agent in players {
        if let Some(slot) = slots.at_home(agent) {
            turns[held] = Turn::new(roster, slot);
            held += 1;
        }
    }
    held
}

impl Stage {
    /// Adds a turn for each player of a role, in joining order.
    pub fn line_up(&mut self, role: RoleId, turns: &mut Vec<Turn>) {
        if let Some(consecutive) = self.consecutive_turns(role) {
            return turns.extend(consecutive.map(Turn));
        }
        let StageState { ledger, slots, .. } = &mut self.state;
        if let Some(roster) = ledger.roster(role) {
            ledger.compact(roster);
            let (players, before) = (&ledger.rosters[roster].seats, turns.len());
            turns.resize(before + players.len(), Turn(0));
            let held = resolve(players, roster, slots, &mut turns[before..]);
            turns.truncate(before + held);
            let is_consecutive = turns[before..].windows(2).all(|it| it[0].0 + 1 == it[1].0);
            if held == players.len() && is_consecutive {
                ledger.rosters[roster].first_turn = turns.get(before).map(|turn| turn.0);
            }
        }
    }

    /// For when an agent leaves its index and keeps its roles.
    pub(super) fn forget_line_ups(&mut self, agent: AgentId) {
        let ledger = &mut self.state.ledger;
        for seat in smallvec::SmallVec::<[_; 2]>::from_iter(ledger.seats(agent)) {
            ledger.rosters[seat.roster as usize].first_turn = None;
        }
    }

    /// One agent's turn, if it plays the role.
    #[inline]
    pub fn turn_of(&self, agent: AgentId, role: RoleId) -> Option<Turn> {
        let ledger = &self.state.ledger;
        let seat =
            ledger.seats(agent).find(|seat| ledger.rosters[seat.roster as usize].role == role)?;
        Some(Turn::new(seat.roster as usize, self.state.slots.alive(agent)?))
    }

    /// Whose turn this is, and in which role.
    pub fn whose(&self, turn: Turn) -> (AgentId, RoleId) {
        (
            self.types[turn.population()].population.owner(turn.index()),
            turn.role(&self.state.ledger),
        )
    }

    /// Starts or stops the [`role_events`](Self::role_events) of a role, whose group it comes to govern.
    /// Returns the players with when each has last asked to be woken.
    pub fn follow(
        &mut self,
        role: AnyRole,
        on: bool,
    ) -> Result<Vec<(AgentId, Option<Wake>)>, RoleError> {
        let roster = self.govern_role(role)?;
        self.state.ledger.rosters[roster].followed = on;
        Ok(self.players(role).map(|agent| (agent, self.state.wakes.get(agent).copied())).collect())
    }

    /// What has happened in the followed roles. The reader clears it.
    #[inline]
    pub fn role_events(&mut self) -> &mut Vec<RoleEvent> {
        &mut self.state.role_events
    }

    /// How many turns of passes were not taken since the last call, as their agents were not due.
    pub fn take_skipped(&mut self) -> u64 {
        std::mem::take(&mut self.state.skipped)
    }

    /// Steps the agents in order, with a commit after each.
    #[inline]
    pub fn step_each(&mut self, turns: &[Turn]) -> Result<(), Failure> {
        self.run(turns, true);
        self.health()
    }

    /// Steps an agent in a role, and then whichever `next` returns when it is given the clock, the
    /// [`role_events`](Self::role_events), and whether anything has come from outside.
    /// After a turn that asks for more than an influence and its next turn, it commits and returns, without a call of `next`.
    #[inline]
    pub fn step_events(
        &mut self,
        (mut agent, mut role): (AgentId, RoleId),
        next: NextEvent,
    ) -> Result<(), Failure> {
        self.post.allowance = 16;
        while let Some(turn) = self.turn_of(agent, role).filter(|_| self.failure.is_none()) {
            let on = (self.world.get(), &mut self.state);
            match self.types[turn.population()].population.take_events(turn, next, &self.inbox, on)
            {
                Pause::Other(other, its_role) => {
                    (agent, role) = (other, its_role);
                    self.world.advance(self.state.now);
                }
                Pause::Done => break,
                Pause::Commit(fault) => {
                    fault.into_iter().for_each(|fault| self.take_over(*fault, Exit::Stopped));
                    self.commit_turn();
                    break;
                }
            }
        }
        self.health()
    }

    #[inline(always)]
    fn commit_turn(&mut self) {
        self.retire_killed();
        self.announce_changes();
        if !self.is_quiet() {
            self.commit_pending();
        }
    }

    /// Steps the agents on one state of the world, and then commits what all of them asked for: in the
    /// order of the turns, or else in one from `shuffle`. The result does not depend on `threads`.
    pub fn step_together(
        &mut self,
        turns: &mut [Turn],
        shuffle: Option<&mut Rng>,
        threads: Option<&ThreadPool>,
        judge: Judge,
    ) -> Result<(), Failure> {
        self.health()?;
        if self.has_rows(turns) {
            self.run_with_tables(turns, shuffle, threads);
        } else {
            shuffle.into_iter().for_each(|rng| rng.shuffle(turns));
            self.run_together(turns, threads);
        }
        self.settle(Some((judge, threads)));
        self.commit()
    }

    pub(super) fn run_together(&mut self, turns: &[Turn], threads: Option<&ThreadPool>) {
        let threads = threads.filter(|_| turns.len() >= PARALLEL_TURNS);
        if threads.and_then(|threads| self.run_parallel(turns, threads)).is_none() {
            self.run(turns, false);
        }
    }

    #[inline(always)]
    fn run(&mut self, mut turns: &[Turn], commit: bool) {
        if turns.len() > 1 {
            self.state.ledger.in_pass = true;
            self.types.iter_mut().for_each(|held| held.population.begin_pass());
        }
        self.post.allowance = 16 * turns.len();
        while let Some(turn) = turns.first()
            && self.failure.is_none()
        {
            let (population, on) = (
                &mut self.types[turn.population()].population,
                (self.world.get(), &mut self.state),
            );
            if let Some(fault) = population.take_turns(&mut turns, commit, on) {
                self.take_over(*fault, Exit::Stopped);
            }
            if commit {
                self.commit_turn();
            }
        }
        if std::mem::take(&mut self.state.ledger.in_pass) {
            self.state.ledger.left.clear();
        }
    }

    /// Does nothing, and returns `None`, if an agent has two turns or is a guest.
    fn run_parallel(&mut self, turns: &[Turn], threads: &ThreadPool) -> Option<()> {
        let has_guests = self.types.iter().any(|held| held.is_guest);
        if has_guests && turns.iter().any(|turn| self.types[turn.population()].is_guest) {
            return None;
        }
        let is_due = |turn: &Turn| self.state.is_due(self.whose(*turn).0, *turn);
        let has_wakes = !self.state.wakes.is_empty();
        let due = has_wakes.then(|| Vec::from_iter(turns.iter().copied().filter(is_due)));
        let due = due.as_deref().unwrap_or(turns);
        let StageState { kernel, params, now, ledger, out, skipped, .. } = &mut self.state;
        let (kernel, params, now) = (&*kernel, &**params, *now);
        let (new_influences, world) = (self.world.new_influences, self.world.get());
        let mut populations: Vec<_> =
            self.types.iter_mut().map(|held| held.population.lend()).collect();
        let mut work = Vec::with_capacity(turns.len());
        for turn in due {
            work.push((*turn, populations[turn.population()][turn.index()].take()?));
        }
        *skipped += (turns.len() - due.len()) as u64;
        let (share, ledger) =
            (work.len().div_ceil(32 * threads.current_num_threads()).max(1), &*ledger);
        let step = |share: &mut [(Turn, Lent)]| {
            let (mut influences, mut out, mut faults) =
                (new_influences(), Outbox::default(), Vec::new());
            let (view, mut ids) = (Some(world.get().0), Vec::new());
            out.origins.reserve(share.len());
            for batch in share.chunks_mut(BATCH) {
                ids.clear();
                ids.extend(batch.iter().map(|(_, (id, ..))| *id));
                world.prefetch(&ids);
                for (turn, (id, agent, rng_state)) in batch {
                    let origin = Origin::new(*id, Some(turn.role(ledger)));
                    let site =
                        CallSite::new(kernel, params, Clock::At(now), origin, Occasion::Turn);
                    let stepped = agent.call(
                        rng_state,
                        Call::Step,
                        (view, &site),
                        (&mut *influences, &mut out),
                    );
                    faults.extend(stepped.err().map(|error| (origin, error)));
                }
            }
            (influences, out, faults)
        };
        let shares: Vec<_> = threads.install(|| work.par_chunks_mut(share).map(step).collect());
        let mut all_faults = Vec::new();
        for (mut influences, mut share, faults) in shares {
            world.append(&mut *influences);
            out.append(&mut share);
            all_faults.extend(faults);
        }
        self.post.allowance = 16 * turns.len();
        all_faults.into_iter().for_each(|(origin, error)| self.fail(origin, error));
        Some(())
    }
}
