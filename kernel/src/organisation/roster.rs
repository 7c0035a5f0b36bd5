//! The players of one role, in joining order.
//!
//! Leaving only blanks a seat, so it takes constant time.

use super::column::Column;
use crate::{AgentId, Rng, RoleId, Ticket, payload::MailKind};
use std::sync::Arc;

/// Players with consecutive identities, who joined one after another and play nothing else.
#[derive(Clone, Copy)]
pub struct Block {
    pub first: AgentId,
    pub since: u32,
}

#[derive(Clone)]
pub struct Roster {
    pub role: RoleId,
    pub path: Arc<str>,
    pub group: usize,
    /// The type in use, while anybody plays the role.
    pub mail: Option<&'static MailKind>,
    /// `NOBODY` where a player has left.
    pub seats: Column<AgentId>,
    /// For each seat, when its player joined the group.
    pub since: Column<u32>,
    /// All its players, in the place of `seats` and `since`.
    pub block: Option<Block>,
    pub count: usize,
    /// Set by a stage whose turns for its players are consecutive numbers from this, until they change.
    pub first_turn: Option<u64>,
    /// The seat at which rotation goes on.
    pub cursor: usize,
    pub watchers: Vec<Ticket>,
    /// Whether an activator wants to hear who comes and goes.
    pub followed: bool,
}

impl Roster {
    pub fn new(role: RoleId, path: Arc<str>, group: usize) -> Self {
        let (seats, since, watchers) = Default::default();
        Self {
            role,
            path,
            group,
            mail: None,
            seats,
            since,
            block: None,
            count: 0,
            first_turn: None,
            cursor: 0,
            watchers,
            followed: false,
        }
    }

    /// Notes the type of mail that a new player takes.
    #[inline(always)]
    pub fn expect(&mut self, mail: &'static MailKind) {
        if !mail.is_data() {
            self.mail = Some(mail);
        }
    }

    fn seat_count(&self) -> usize {
        if self.block.is_some() { self.count } else { self.seats.len() }
    }

    #[inline]
    fn on_seat(&self, seat: usize) -> AgentId {
        self.block.map_or_else(|| self.seats[seat], |block| block.first.plus(seat))
    }

    /// Who is on each seat, and since when.
    pub fn members(&self) -> impl Iterator<Item = (AgentId, u32)> {
        let since = |seat| self.block.map_or_else(|| self.since[seat], |it| it.since + seat as u32);
        (0..self.seat_count()).map(move |seat| (self.on_seat(seat), since(seat)))
    }

    pub fn players(&self) -> impl Iterator<Item = AgentId> {
        (0..self.seat_count())
            .map(|seat| self.on_seat(seat))
            .filter(|agent| *agent != AgentId::NOBODY)
    }

    /// A random player other than `sender`.
    pub fn any(&self, sender: AgentId, draw: u64) -> Option<AgentId> {
        let (mut rng, seats) = (Rng::new(draw), self.seat_count());
        let fits = |agent: &AgentId| *agent != sender && *agent != AgentId::NOBODY;
        let lucky = (0..16.min(16 * seats)).map(|_| self.on_seat(rng.below(seats))).find(fits);
        lucky.or_else(|| rng.choose(self.players().filter(fits)))
    }

    /// The next player in rotation other than `sender`.
    pub fn next(&mut self, sender: AgentId) -> Option<AgentId> {
        let mut round = (self.cursor..self.seat_count()).chain(0..self.cursor);
        let seat = round.find(|seat| ![sender, AgentId::NOBODY].contains(&self.on_seat(*seat)))?;
        self.cursor = seat + 1;
        Some(self.on_seat(seat))
    }

    /// Closes the gaps.
    pub fn compact(&mut self) {
        self.cursor = self.seats[..self.cursor].iter().filter(|a| **a != AgentId::NOBODY).count();
        let since = &mut self.since.edit()[..];
        let (seats, mut kept) = (&mut self.seats.edit()[..since.len()], 0);
        for seat in 0..seats.len() {
            let agent = seats[seat];
            (seats[kept], since[kept]) = (agent, since[seat]);
            kept += usize::from(agent != AgentId::NOBODY);
        }
        self.seats.edit().truncate(kept);
        self.since.edit().truncate(kept);
    }
}
