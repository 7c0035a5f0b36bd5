//! Copying a group from one ledger to another: whole, or as the changes since the last copy.

use super::{Group, Ledger, RoleName, Roster, Seat};
use crate::{AgentId, RoleId};
use std::mem::take;

/// A group outside any ledger.
pub struct GroupState(Group, Vec<Roster>);

/// An agent has taken a seat as a member `since` then, or else has left one.
#[derive(Clone, Copy)]
pub struct Move {
    pub(super) agent: AgentId,
    pub(super) role: RoleId,
    pub(super) since: Option<u32>,
}

pub enum GroupUpdate {
    Whole(GroupState),
    Changes(Vec<Move>),
}

impl Group {
    #[inline(never)]
    pub(super) fn note(&mut self, change: Move) {
        match &mut self.moves {
            Some(moves) if self.patience > 0 => {
                self.patience -= 1;
                moves.push(change);
            }
            moves => *moves = None,
        }
    }
}

impl Ledger {
    /// What the directory lacks of a group, if anything. The whole is due once half of the
    /// seats have changed, so a change costs the same in a group of any size.
    pub fn update(&mut self, number: usize) -> Option<GroupUpdate> {
        if let Some(moves) = &mut self.groups[number].moves {
            return (!moves.is_empty()).then(|| GroupUpdate::Changes(take(moves)));
        }
        let (whole, group) = (self.export(number), &mut self.groups[number]);
        (group.moves, group.patience) = (Some(Vec::new()), group.seats / 2);
        Some(GroupUpdate::Whole(whole))
    }

    /// Brings a copy up to date.
    pub fn replay(&mut self, moves: Vec<Move>) {
        for Move { agent, role, since } in moves {
            let roster = self.roster(role).expect("a new role is published whole");
            self.unpack_block_of(agent);
            match since {
                Some(since) => {
                    let seat = self.take_seat(agent, roster, since);
                    self.add_seat(agent, seat);
                }
                None => _ = self.unseat(agent, roster),
            }
        }
        // The stage has told the watchers.
        self.news.clear();
    }

    pub fn export(&mut self, group: usize) -> GroupState {
        let group = &self.groups[group];
        let rosters = group.rosters.iter().map(|number| {
            let roster = &mut self.rosters[*number];
            roster.seats.share();
            roster.since.share();
            roster.clone()
        });
        GroupState(group.clone(), rosters.collect())
    }

    /// Takes in a group that the ledger does not have.
    pub fn import(&mut self, GroupState(state, rosters): GroupState) {
        let group = self.open_group(state.id);
        self.groups[group] = Group { rosters: Vec::new(), moves: None, ..state };
        for roster in rosters {
            let number = self
                .open_roster(roster.role, &RoleName { path: roster.path.clone(), group: state.id });
            for (seat, agent) in
                roster.seats.iter().enumerate().filter(|(_, a)| **a != AgentId::NOBODY)
            {
                self.add_seat(*agent, Seat { roster: number as u32, number: seat as u32 });
            }
            self.joins = roster.members().fold(self.joins, |latest, (_, since)| latest.max(since));
            self.blocks.extend(roster.block.map(|_| number));
            self.rosters[number] = Roster { group, followed: false, first_turn: None, ..roster };
        }
    }
}
