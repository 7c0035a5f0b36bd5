//! Giving agents their turns: one after another, or all on one state of the world.

use super::{Floor, Judge, LENT, Stage, pool::Fault};
use crate::{
    AgentId, AnyRole, Failure, RoleError, RoleId, Wake, World,
    agent::Call,
    context::{Occasion, Scene},
    organisation::Ledger,
    outbox::{Origin, Outbox},
};
use rayon::{ThreadPool, prelude::*};

/// Below this many turns, handing out work costs more than it saves.
const PARALLEL_TURNS: usize = 512;

/// One agent's turn in one role. It is good until the pass for which it was lined up is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    roster: u32,
    seat: u32,
}

impl Turn {
    #[inline]
    pub(super) fn origin(self, ledger: &Ledger) -> Origin {
        let roster = &ledger.rosters[self.roster as usize];
        Origin::new(roster.seats[self.seat as usize], Some(roster.role))
    }
}

/// What an activator with an event queue must know about a role that it follows.
#[derive(Clone, Copy, Debug)]
pub enum Cue {
    /// An agent has come into the role, with its latest wish if it has made one.
    Joined(AgentId, RoleId, Option<Wake>),
    /// A player has made a wish.
    Wished(AgentId, RoleId, Wake),
    /// A player has left.
    Left(AgentId, RoleId),
}

impl<W: World> Stage<W> {
    /// Adds a turn for each player of a role, in joining order.
    pub fn line_up(&mut self, role: RoleId, turns: &mut Vec<Turn>) {
        let ledger = &mut self.floor.ledger;
        if let Some(roster) = ledger.roster(role) {
            ledger.compact(roster);
            turns.extend(
                (0..ledger.rosters[roster].count as u32)
                    .map(|seat| Turn { roster: roster as u32, seat }),
            );
        }
    }

    /// One agent's turn, if it plays the role.
    #[inline]
    pub fn turn_of(&self, agent: AgentId, role: RoleId) -> Option<Turn> {
        let ledger = &self.floor.ledger;
        let seat =
            ledger.seats(agent).find(|seat| ledger.rosters[seat.roster as usize].role == role)?;
        Some(Turn { roster: seat.roster, seat: seat.number })
    }

    /// Whose turn this is, and in which role.
    pub fn whose(&self, turn: Turn) -> (AgentId, RoleId) {
        let roster = &self.floor.ledger.rosters[turn.roster as usize];
        (roster.seats[turn.seat as usize], roster.role)
    }

    /// Starts or stops the [`cues`](Self::cues) of a role, whose group it comes to govern.
    /// Returns the players with their latest wishes.
    pub fn follow(
        &mut self,
        role: AnyRole,
        on: bool,
    ) -> Result<Vec<(AgentId, Option<Wake>)>, RoleError> {
        let roster = self.govern_role(role)?;
        self.floor.ledger.rosters[roster].followed = on;
        Ok(self.players(role).map(|agent| (agent, self.wishes.get(agent).copied())).collect())
    }

    /// What has happened in the followed roles since the last call.
    #[inline]
    pub fn cues(&mut self) -> std::vec::Drain<'_, Cue> {
        self.cues.drain(..)
    }

    pub(super) fn wish(&mut self, origin: Origin, wake: Wake, for_its_role: bool) {
        self.wishes.insert(origin.by, wake);
        let ledger = &self.floor.ledger;
        for roster in ledger.seats(origin.by).map(|seat| &ledger.rosters[seat.roster as usize]) {
            if roster.followed && (!for_its_role || origin.role == Some(roster.role)) {
                self.cues.push(Cue::Wished(origin.by, roster.role, wake));
            }
        }
    }

    /// Steps the agents in order, with a commit after each.
    #[inline]
    pub fn step_each(&mut self, turns: &[Turn]) -> Result<(), Failure> {
        self.run(turns, true);
        self.health()
    }

    /// Steps the agents on one state of the world, and then commits what all of them asked for.
    /// The result does not depend on `threads`.
    pub fn step_together(
        &mut self,
        turns: &[Turn],
        threads: Option<&ThreadPool>,
        judge: Judge<W>,
    ) -> Result<(), Failure> {
        self.health()?;
        let threads = threads.filter(|_| turns.len() >= PARALLEL_TURNS);
        if threads.and_then(|threads| self.run_parallel(turns, threads)).is_none() {
            self.run(turns, false);
        }
        self.settle(Some(judge));
        self.commit()
    }

    fn run(&mut self, mut turns: &[Turn], commit: bool) {
        self.floor.ledger.frozen = true;
        self.post.allowance = 16 * turns.len();
        while let Some((turn, later)) = turns.split_first()
            && self.failure.is_none()
        {
            let Some(slot) = self.floor.slots.alive(turn.origin(&self.floor.ledger).by) else {
                turns = later;
                continue;
            };
            let pool = &mut self.kinds[usize::from(slot.pool)].pool;
            match pool.run(slot.pool, &mut turns, &mut self.floor, commit).map(|fault| *fault) {
                Some(Fault::Agent(origin, error)) => self.fail(origin, error),
                Some(Fault::World(origin, error)) => self.world_failed(origin, error),
                None => {}
            }
            if commit {
                self.quieten();
            }
        }
        self.floor.ledger.frozen = false;
    }

    /// Does nothing, and returns `None`, if an agent has two turns.
    fn run_parallel(&mut self, turns: &[Turn], threads: &ThreadPool) -> Option<()> {
        let Floor { kernel, land, now, slots, ledger, out } = &mut self.floor;
        let (kernel, world, now) = (&*kernel, &land.as_ref().expect(LENT).world, *now);
        let mut pools: Vec<_> = self.kinds.iter_mut().map(|kind| kind.pool.lend()).collect();
        let mut work = Vec::with_capacity(turns.len());
        for turn in turns {
            if let Some(slot) = slots.alive(turn.origin(ledger).by) {
                work.push((*turn, pools[usize::from(slot.pool)][slot.index as usize].take()?));
            }
        }
        let (share, ledger) =
            (work.len().div_ceil(8 * threads.current_num_threads()).max(1), &*ledger);
        let step = |share: &mut [(Turn, super::pool::Lent<W>)]| {
            let (mut out, mut faults) = (Outbox::default(), Vec::new());
            for (turn, (body, dice)) in share {
                let scene = Scene {
                    world,
                    kernel,
                    now,
                    origin: turn.origin(ledger),
                    occasion: Occasion::Turn,
                };
                faults.extend(
                    body.call(dice, Call::Step, &scene, &mut out)
                        .err()
                        .map(|error| (scene.origin, error)),
                );
            }
            (out, faults)
        };
        let shares: Vec<_> = threads.install(|| work.par_chunks_mut(share).map(step).collect());
        let mut all_faults = Vec::new();
        for (mut share, faults) in shares {
            out.append(&mut share);
            all_faults.extend(faults);
        }
        self.post.allowance = 16 * turns.len();
        all_faults.into_iter().for_each(|(origin, error)| self.fail(origin, error));
        Some(())
    }
}
