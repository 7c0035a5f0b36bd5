//! Stepping the rows of tables together, and reading them.
//!
//! A batch is all rows of one table that are due in one role, in the order of their turns. The
//! table is rearranged if they are not adjacent, so no result depends on where a row lies.

use super::{Judge, Stage, pass::within};
use crate::{Turn, population::AnyTable, slots::Slot};
use rayon::ThreadPool;
use rolecall_kernel::{
    AgentId, AgentMap, AnyRole, Failure, Rng, RoleId,
    custody::{Origin, RoleRequests},
};
use std::{any::Any, mem::replace, ops::Range};

/// So many rows are copied out at a time, to be read.
const CHUNK: usize = 1024;

impl Stage {
    /// Gives the row of a table its one role, if that takes no memory.
    pub(super) fn seat_in_row(&mut self, id: AgentId, requests: &RoleRequests) -> bool {
        let [requested] = &requests.0[..] else { return false };
        self.state.kernel.core.learn_kind(requested);
        let roster = match self.governs_all {
            true => self.govern_role(requested.role).ok(),
            false => self.governed_roster(requested.role),
        };
        roster.is_some_and(|roster| self.state.ledger.seat_in_row(id, roster, requested))
    }

    /// Ends at once those rows whose end concerns nobody. The stage cannot step afterwards.
    pub(super) fn dismiss_rows(&mut self) {
        if self.state.is_unwatched() {
            for agent in self.state.ledger.dismiss_blocks() {
                _ = self.world.get().remove(agent);
                self.state.slots.of.remove(agent);
            }
        }
    }

    /// The turns of all players of a role, if they are known to be consecutive numbers.
    pub(super) fn consecutive_turns(&mut self, role: RoleId) -> Option<Range<u64>> {
        let number = self.state.ledger.roster(role)?;
        let (roster, slots) = (&mut self.state.ledger.rosters[number], &self.state.slots);
        if let (None, Some(block)) = (roster.first_turn, roster.block) {
            let turn = |agent| slots.at_home(agent).map(|slot| Turn::new(number, slot).0);
            let is_first = |first: &u64| {
                roster.players().zip(*first..).all(|(it, next)| turn(it) == Some(next))
            };
            roster.first_turn = turn(block.first).filter(is_first);
        }
        roster.first_turn.map(|first| first..first + roster.count as u64)
    }

    pub(super) fn has_rows(&self, turns: &[Turn]) -> bool {
        self.types.iter().any(|held| held.is_table)
            && turns.iter().any(|it| self.types[it.population()].is_table)
    }

    /// Does what [`step_together`](Self::step_together) would for all players of a role, without a list
    /// of their turns, if they are adjacent rows and none sleeps. Returns their number.
    pub fn step_table(
        &mut self,
        role: RoleId,
        shuffle: Option<&mut Rng>,
        threads: Option<&ThreadPool>,
        judge: Judge,
    ) -> Option<Result<u64, Failure>> {
        let turns = self.consecutive_turns(role).filter(|it| !it.is_empty())?;
        let (first, count) = (Turn(turns.start), turns.end - turns.start);
        (self.types[first.population()].is_table
            && self.state.wakes.is_empty()
            && self.failure.is_none())
        .then_some(())?;
        self.run_batch(first, count as usize, threads);
        self.order_outbox(shuffle, None);
        self.post.allowance = 16 * count as usize;
        self.settle(Some((judge, threads)));
        Some(self.commit().map(|()| count))
    }

    pub(super) fn run_with_tables(
        &mut self,
        turns: &[Turn],
        shuffle: Option<&mut Rng>,
        threads: Option<&ThreadPool>,
    ) {
        let mut ranks = AgentMap::default();
        for (rank, turn) in turns.iter().enumerate().rev().filter(|_| shuffle.is_none()) {
            ranks.insert(self.whose(*turn).0, rank as u64);
        }
        let (mut rows, others): (Vec<Turn>, Vec<Turn>) =
            turns.iter().partition(|it| self.types[it.population()].is_table);
        if self.state.may_skip() {
            rows.retain(|turn| {
                !self
                    .state
                    .skips(self.types[turn.population()].population.owner(turn.index()), *turn)
            });
        }
        let mut batches = 0;
        while let Some(&first) = rows.first().filter(|_| self.failure.is_none()) {
            let (first, count) = self.gather_batch(first, &mut rows);
            self.run_batch(first, count, threads);
            batches += 1;
        }
        self.run_together(&others, threads);
        self.order_outbox(shuffle, (batches > 1 || !others.is_empty()).then_some(&ranks));
        self.post.allowance = 16 * turns.len();
    }

    fn table(&mut self, population: usize) -> &mut dyn AnyTable {
        self.types[population].population.table_mut().expect("it is a table")
    }

    /// Takes the turns that are like `first` out of `turns`, one for each row, and makes those rows
    /// adjacent. Returns the first, and their number.
    fn gather_batch(&mut self, first: Turn, turns: &mut Vec<Turn>) -> (Turn, usize) {
        let (number, mut order) = (first.population(), Vec::new());
        let table = self.table(number);
        let mut is_taken = vec![false; table.agents().len()];
        turns.retain(|turn| {
            let stays = !turn.is_like(first) || replace(&mut is_taken[turn.index()], true);
            order.extend((!stays).then_some(turn.index() as u32));
            stays
        });
        let count = order.len();
        if order.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
            return (first, count);
        }
        let others = table.agents().iter().zip(&is_taken).zip(0..);
        order.extend(
            others
                .filter(|((agent, is_taken), _)| *agent != AgentId::NOBODY && !**is_taken)
                .map(|it| it.1),
        );
        table.arrange(&order);
        let mut moved_to = vec![0; is_taken.len()];
        for (row, index) in order.into_iter().zip(0..) {
            moved_to[row as usize] = index;
            let agent = self.types[number].population.owner(index as usize);
            self.state
                .slots
                .of
                .get_mut(agent)
                .into_iter()
                .for_each(|slot: &mut Slot| slot.set_index(index));
        }
        for turn in turns.iter_mut().filter(|turn| turn.population() == number) {
            *turn = turn.with_index(moved_to[turn.index()]);
        }
        self.state.ledger.rosters.iter_mut().for_each(|roster| roster.first_turn = None);
        (first.with_index(0), count)
    }

    /// Within `threads`, a space shares a large query out among them. An error is that of every row.
    fn run_batch(&mut self, first: Turn, count: usize, threads: Option<&ThreadPool>) {
        let (number, role) = (first.population(), first.role(&self.state.ledger));
        let (rows, population) =
            (first.index()..first.index() + count, &mut self.types[number].population);
        population.begin_pass();
        let (table, world, state) =
            (population.table_mut().expect("it is a table"), self.world.get(), &mut self.state);
        let Err(error) = within(threads, || table.step(rows.clone(), role, (world, state))) else {
            return;
        };
        for row in rows {
            let origin = Origin::new(self.types[number].population.owner(row), Some(role));
            self.fail(origin, anyhow::anyhow!("{error:#}"));
            if self.failure.is_some() {
                break;
            }
        }
    }

    /// Orders what was asked for by who asked. Without `ranks` there was one batch, whose rows give them.
    fn order_outbox(&mut self, shuffle: Option<&mut Rng>, ranks: Option<&AgentMap<u64>>) {
        let (out, slots) = (&mut self.state.out, &self.state.slots);
        let row = |agent| slots.of.get(agent).map_or(0, |slot| u64::from(slot.index()));
        let mut stream = shuffle.map(|rng| Rng::new(rng.bits()));
        let rank = |agent: AgentId| match (&stream, ranks) {
            (Some(stream), _) => stream.numbered(agent.into()).bits(),
            (None, Some(ranks)) => ranks.get(agent).copied().unwrap_or_default(),
            (None, None) => row(agent),
        };
        out.requests.sort_by_cached_key(|(origin, _)| rank(origin.by));
        out.drafts.sort_by_cached_key(|draft| rank(draft.origin.by));
        let mut order = Vec::from_iter(0..out.origins.len() as u32);
        // Where no agent has two influences, a shuffle does what sorting would.
        if ranks.is_some() || !out.origins.iter().map(|it| row(it.by)).is_sorted_by(|a, b| a < b) {
            order.sort_by_cached_key(|at| rank(out.origins[*at as usize].by));
        } else if let Some(stream) = &mut stream {
            stream.shuffle(&mut order);
        }
        out.origins = order.iter().map(|at| out.origins[*at as usize]).collect();
        self.world.get().reorder(&order);
    }

    /// Looks at those players of a role that are of this type, in joining order.
    #[inline]
    pub fn for_each<A: Any>(&self, role: AnyRole, mut look: impl FnMut(AgentId, &A)) {
        let ledger = &self.state.ledger;
        let Some(roster) = ledger.roster(role.id()).map(|number| &ledger.rosters[number]) else {
            return;
        };
        let mut rows = Vec::<A>::new();
        for agent in roster.players() {
            let Some(slot) = self.state.slots.at_home(agent) else { continue };
            let (population, first) =
                (&self.types[slot.population()].population, slot.index() as usize);
            if let Some(found) = population.get(slot.index()).downcast_ref() {
                look(agent, found);
            } else if let Some(table) = population.table() {
                let end = first + if roster.first_turn.is_some() { roster.count } else { 1 };
                for start in (first..end).step_by(CHUNK) {
                    table.copy(start..end.min(start + CHUNK), &mut rows);
                    let agents = table.agents();
                    rows.drain(..).zip(start..).for_each(|(row, at)| look(agents.get(at), &row));
                }
                if roster.first_turn.is_some() {
                    return;
                }
            }
        }
    }
}
