//! Giving agents their turns: one after another, or all on one state of the world.

use super::{Floor, Judge, LENT, Slot, Slots, Stage};
use crate::{
    AgentId, AgentMap, AnyRole, Exit, Failure, RoleError, RoleId, Wake, World,
    agent::Call,
    context::{Occasion, Scene},
    organisation::Ledger,
    outbox::{Origin, Outbox},
};
use rayon::{ThreadPool, prelude::*};

/// Below this many turns, handing out work costs more than it saves.
const PARALLEL_TURNS: usize = 512;

const INDEX_BITS: u32 = 27;
const POOL_BITS: u32 = 12;

/// One agent's turn in one role. It is good until the pass for which it was lined up is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    pub(super) agent: AgentId,
    /// The roster, the pool and the index in that, so that taking the turn needs no look-up.
    place: u64,
}

impl Turn {
    #[inline]
    fn new(agent: AgentId, roster: usize, slot: Slot) -> Self {
        let place = ((roster as u64) << POOL_BITS | u64::from(slot.pool)) << INDEX_BITS;
        Self { agent, place: place | u64::from(slot.index) }
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        self.place as usize & ((1 << INDEX_BITS) - 1)
    }

    #[inline]
    pub(super) fn pool(self) -> usize {
        (self.place >> INDEX_BITS) as usize & ((1 << POOL_BITS) - 1)
    }

    #[inline]
    pub(super) fn roster(self) -> usize {
        (self.place >> (INDEX_BITS + POOL_BITS)) as usize
    }

    /// Whether both are for one role and one type of agent.
    #[inline]
    pub(super) fn is_like(self, other: Self) -> bool {
        (self.place ^ other.place) >> INDEX_BITS == 0
    }

    #[inline]
    pub(super) fn origin(self, ledger: &Ledger) -> Origin {
        Origin::new(self.agent, Some(ledger.rosters[self.roster()].role))
    }

    /// Whether the agent has left the role, or is doomed.
    #[cold]
    pub(super) fn is_void(self, ledger: &Ledger, slots: &Slots) -> bool {
        ledger.left.contains(&(self.agent, self.roster())) || slots.alive(self.agent).is_none()
    }
}

/// Writes the turns of the held players, and returns their number. Async agents take no turns.
#[inline(never)]
fn resolve(
    players: &[AgentId],
    roster: usize,
    slots: &AgentMap<Slot>,
    turns: &mut [Turn],
) -> usize {
    let mut held = 0;
    for &agent in players {
        if let Some(slot) = slots.get(agent) {
            turns[held] = Turn::new(agent, roster, *slot);
            held += 1;
        }
    }
    held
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
        let Floor { ledger, slots, .. } = &mut self.floor;
        if let Some(roster) = ledger.roster(role) {
            ledger.compact(roster);
            let (players, before) = (&ledger.rosters[roster].seats, turns.len());
            turns.resize(before + players.len(), Turn { agent: AgentId::NOBODY, place: 0 });
            let held = resolve(players, roster, &slots.of, &mut turns[before..]);
            turns.truncate(before + held);
        }
    }

    /// One agent's turn, if it plays the role.
    #[inline]
    pub fn turn_of(&self, agent: AgentId, role: RoleId) -> Option<Turn> {
        let ledger = &self.floor.ledger;
        let seat =
            ledger.seats(agent).find(|seat| ledger.rosters[seat.roster as usize].role == role)?;
        Some(Turn::new(agent, seat.roster as usize, self.floor.slots.alive(agent)?))
    }

    /// Whose turn this is, and in which role.
    pub fn whose(&self, turn: Turn) -> (AgentId, RoleId) {
        (turn.agent, self.floor.ledger.rosters[turn.roster()].role)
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
        Ok(self.players(role).map(|agent| (agent, self.floor.wishes.get(agent).copied())).collect())
    }

    /// What has happened in the followed roles since the last call.
    #[inline]
    pub fn cues(&mut self) -> std::vec::Drain<'_, Cue> {
        self.cues.drain(..)
    }

    pub(super) fn wish(&mut self, origin: Origin, wake: Wake, for_its_role: bool) {
        self.floor.wishes.insert(origin.by, wake);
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
        self.floor.ledger.in_pass = true;
        self.post.allowance = 16 * turns.len();
        while let Some(turn) = turns.first()
            && self.failure.is_none()
        {
            if let Some(fault) =
                self.kinds[turn.pool()].pool.run(&mut turns, &mut self.floor, commit)
            {
                self.take_over(*fault, Exit::Stopped);
            }
            if commit {
                self.retire_victim();
                self.tell_news();
                if !self.is_quiet() {
                    self.quieten();
                }
            }
        }
        self.floor.ledger.in_pass = false;
        self.floor.ledger.left.clear();
    }

    /// Does nothing, and returns `None`, if an agent has two turns or is a guest.
    fn run_parallel(&mut self, turns: &[Turn], threads: &ThreadPool) -> Option<()> {
        let has_guests = self.kinds.iter().any(|kind| kind.is_guest);
        if has_guests && turns.iter().any(|turn| self.kinds[turn.pool()].is_guest) {
            return None;
        }
        let Floor { kernel, land, now, ledger, out, .. } = &mut self.floor;
        let (kernel, world, now) = (&*kernel, &land.as_ref().expect(LENT).world, *now);
        let mut pools: Vec<_> = self.kinds.iter_mut().map(|kind| kind.pool.lend()).collect();
        let mut work = Vec::with_capacity(turns.len());
        for turn in turns {
            work.push((*turn, pools[turn.pool()][turn.index()].take()?));
        }
        let (share, ledger) =
            (work.len().div_ceil(8 * threads.current_num_threads()).max(1), &*ledger);
        let step = |share: &mut [(Turn, super::pool::Lent<W>)]| {
            let (mut out, mut faults) = (Outbox::default(), Vec::new());
            for (turn, (body, dice)) in share {
                let scene =
                    Scene { kernel, now, origin: turn.origin(ledger), occasion: Occasion::Turn };
                faults.extend(
                    body.call(dice, Call::Step, (world, &scene), &mut out)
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
