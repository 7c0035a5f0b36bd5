//! Giving agents their turns: one after another, or all on one state of the world.

use super::{
    Floor, Judge, LENT, Slot, Stage,
    pool::{BATCH, Lent, prefetch},
    turns::Pause,
};
use crate::{
    AgentId, AgentMap, AnyRole, Exit, Failure, RoleError, RoleId, Time, Wake, World,
    context::{Clock, Occasion, Scene},
    organisation::Ledger,
    outbox::{Origin, Outbox},
};
use rayon::{ThreadPool, prelude::*};

/// Below this many turns, handing out work costs more than it saves.
const PARALLEL_TURNS: usize = 512;

const INDEX_BITS: u32 = 28;
const POOL_BITS: u32 = 12;

/// One agent's turn in one role. It is good until the pass for which it was lined up is over.
// The roster, the pool and the index in that, so that taking the turn needs no look-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn(u64);

impl Turn {
    #[inline]
    fn new(roster: usize, slot: Slot) -> Self {
        Self(
            ((roster as u64) << POOL_BITS | slot.pool() as u64) << INDEX_BITS
                | u64::from(slot.index()),
        )
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize & ((1 << INDEX_BITS) - 1)
    }

    #[inline]
    pub(super) fn pool(self) -> usize {
        (self.0 >> INDEX_BITS) as usize & ((1 << POOL_BITS) - 1)
    }

    #[inline]
    pub(super) fn roster(self) -> usize {
        (self.0 >> (INDEX_BITS + POOL_BITS)) as usize
    }

    /// Whether both are for one role and one type of agent.
    #[inline]
    pub(super) fn is_like(self, other: Self) -> bool {
        (self.0 ^ other.0) >> INDEX_BITS == 0
    }

    #[inline]
    pub(super) fn role(self, ledger: &Ledger) -> RoleId {
        ledger.rosters[self.roster()].role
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
            turns[held] = Turn::new(roster, *slot);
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

/// Is given the clock, the cues, and whether anything has come from outside. It returns who is
/// next, and may move the clock on for that.
pub(super) type Chooser<'a> =
    &'a mut dyn FnMut(&mut Time, &mut Vec<Cue>, bool) -> Option<(AgentId, RoleId)>;

impl<W: World> Stage<W> {
    /// Adds a turn for each player of a role, in joining order.
    pub fn line_up(&mut self, role: RoleId, turns: &mut Vec<Turn>) {
        let Floor { ledger, slots, .. } = &mut self.floor;
        if let Some(roster) = ledger.roster(role) {
            ledger.compact(roster);
            let (players, before) = (&ledger.rosters[roster].seats, turns.len());
            turns.resize(before + players.len(), Turn(0));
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
        Some(Turn::new(seat.roster as usize, self.floor.slots.alive(agent)?))
    }

    /// Whose turn this is, and in which role.
    pub fn whose(&self, turn: Turn) -> (AgentId, RoleId) {
        (self.kinds[turn.pool()].pool.owner(turn.index()), turn.role(&self.floor.ledger))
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

    /// What has happened in the followed roles. The reader clears it.
    #[inline]
    pub fn cues(&mut self) -> &mut Vec<Cue> {
        &mut self.floor.cues
    }

    /// How many turns of passes were not taken since the last call, as their agents were not due.
    pub fn take_skipped(&mut self) -> u64 {
        std::mem::take(&mut self.floor.skipped)
    }

    /// Steps the agents in order, with a commit after each.
    #[inline]
    pub fn step_each(&mut self, turns: &[Turn]) -> Result<(), Failure> {
        self.run(turns, true);
        self.health()
    }

    /// Steps an agent in a role, and then whichever `next` returns when it is given the clock, the
    /// [`cues`](Self::cues), and whether anything has come from outside. After a turn that asks for more than an influence and its next turn,
    /// it commits and returns, without a call of `next`.
    #[inline]
    pub fn step_events(
        &mut self,
        (mut agent, mut role): (AgentId, RoleId),
        next: Chooser,
    ) -> Result<(), Failure> {
        self.post.allowance = 16;
        while let Some(turn) = self.turn_of(agent, role).filter(|_| self.failure.is_none()) {
            match self.kinds[turn.pool()].pool.run_events(turn, &mut self.floor, &self.inbox, next)
            {
                Pause::Other(other, its_role) => (agent, role) = (other, its_role),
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
        self.retire_victim();
        self.tell_news();
        if !self.is_quiet() {
            self.quieten();
        }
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

    #[inline(always)]
    fn run(&mut self, mut turns: &[Turn], commit: bool) {
        if turns.len() > 1 {
            self.floor.ledger.in_pass = true;
            self.kinds.iter_mut().for_each(|kind| kind.pool.recycle());
        }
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
                self.commit_turn();
            }
        }
        if std::mem::take(&mut self.floor.ledger.in_pass) {
            self.floor.ledger.left.clear();
        }
    }

    /// Does nothing, and returns `None`, if an agent has two turns or is a guest.
    fn run_parallel(&mut self, turns: &[Turn], threads: &ThreadPool) -> Option<()> {
        let has_guests = self.kinds.iter().any(|kind| kind.is_guest);
        if has_guests && turns.iter().any(|turn| self.kinds[turn.pool()].is_guest) {
            return None;
        }
        let is_due = |turn: &Turn| self.floor.is_due(self.whose(*turn).0, *turn);
        let has_wishes = !self.floor.wishes.is_empty();
        let due = has_wishes.then(|| Vec::from_iter(turns.iter().copied().filter(is_due)));
        let due = due.as_deref().unwrap_or(turns);
        let Floor { kernel, land, now, ledger, out, skipped, .. } = &mut self.floor;
        let (kernel, world, now) = (&*kernel, &land.as_ref().expect(LENT).world, *now);
        let mut pools: Vec<_> = self.kinds.iter_mut().map(|kind| kind.pool.lend()).collect();
        let mut work = Vec::with_capacity(turns.len());
        for turn in due {
            work.push((*turn, pools[turn.pool()][turn.index()].take()?));
        }
        *skipped += (turns.len() - due.len()) as u64;
        let (share, ledger) =
            (work.len().div_ceil(32 * threads.current_num_threads()).max(1), &*ledger);
        let step = |share: &mut [(Turn, Lent<W>)]| {
            let (mut out, mut faults) = (Outbox::default(), Vec::new());
            out.origins.reserve(share.len());
            out.influences.reserve(share.len());
            for batch in share.chunks_mut(BATCH) {
                prefetch(world, batch.iter().map(|(_, (id, ..))| *id));
                for (turn, (id, body, dice)) in batch {
                    let (origin, now) = (Origin::new(*id, Some(turn.role(ledger))), Clock::At(now));
                    let scene = Scene { kernel, now, origin, occasion: Occasion::Turn };
                    let stepped = body.take_turn(dice, (world, &scene), &mut out);
                    faults.extend(stepped.err().map(|error| (origin, error)));
                }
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
