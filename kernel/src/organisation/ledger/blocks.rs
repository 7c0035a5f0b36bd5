//! Rosters that cost no memory for each player, until one leaves or takes a second role.

use super::{Ledger, Seat};
use crate::{AgentId, organisation::roster::Block, role::RoleRequest};

/// Finding an agent's seat goes through all of them.
const MAX_BLOCKS: usize = 16;

impl Ledger {
    /// Like [`seat_newborn`](Self::seat_newborn), but only as the first or the next of a block.
    pub fn seat_in_row(&mut self, agent: AgentId, number: usize, requested: &RoleRequest) -> bool {
        let (roster, since) = (&self.rosters[number], self.joins.wrapping_add(1));
        let follows = |it: Block| {
            it.first.plus(roster.count) == agent && since - it.since == roster.count as u32
        };
        if since == 0
            || !roster
                .block
                .map_or(roster.seats.is_empty() && self.blocks.len() < MAX_BLOCKS, follows)
            || !self.is_plain(number, requested)
        {
            return false;
        }
        let roster = &mut self.rosters[number];
        roster.expect(requested.mail);
        roster.block.get_or_insert_with(|| {
            self.blocks.push(number);
            Block { first: agent, since }
        });
        (roster.count, roster.first_turn, self.joins) = (roster.count + 1, None, since);
        self.groups[roster.group].seats += 1;
        self.report(agent, number, Some(since));
        true
    }

    #[inline(never)]
    pub(super) fn seat_in_block(&self, agent: AgentId) -> Option<Seat> {
        self.blocks.iter().find_map(|&number| {
            let roster = &self.rosters[number];
            let seat = u64::from(agent).wrapping_sub(roster.block?.first.into());
            (seat < roster.count as u64)
                .then_some(Seat { roster: number as u32, number: seat as u32 })
        })
    }

    pub(super) fn unpack_block_of(&mut self, agent: AgentId) {
        self.seat_in_block(agent).into_iter().for_each(|seat| self.unpack(seat.roster as usize));
    }

    pub(super) fn unpack(&mut self, number: usize) {
        let roster = &mut self.rosters[number];
        let Some(Block { first, since }) = roster.block.take() else { return };
        self.blocks.retain(|other| *other != number);
        roster.since.edit().extend((since..).take(roster.count));
        roster.seats.edit().extend((0..roster.count).map(|seat| first.plus(seat)));
        for (&agent, seat) in roster.seats.iter().zip(0..) {
            self.first_seats.insert(agent, Seat { roster: number as u32, number: seat });
        }
    }

    /// Empties the blocks of which nobody wants news, and returns their players.
    pub fn dismiss_blocks(&mut self) -> impl Iterator<Item = AgentId> + use<> {
        let mut dismissed = Vec::new();
        self.blocks.retain(|&number| {
            let roster = &mut self.rosters[number];
            let Some(block) = roster.block.take_if(|_| !self.hooked && roster.watchers.is_empty())
            else {
                return true;
            };
            let group = &mut self.groups[roster.group];
            (group.seats, group.manager, group.moves) = (group.seats - roster.count, None, None);
            dismissed.push((block.first, roster.count));
            (roster.count, roster.cursor, roster.mail, roster.first_turn) = (0, 0, None, None);
            false
        });
        dismissed
            .into_iter()
            .flat_map(|(first, count)| (0..count).map(move |seat| first.plus(seat)))
    }
}
