//! Who plays what in a set of groups, and the rules for changing that.

mod blocks;
mod publishing;

pub use publishing::{GroupState, GroupUpdate, Move};

use super::{Candidate, Change, RoleName, Rules, roster::Roster, split};
use crate::{
    AgentId, AgentMap, RoleError, RoleId,
    error::shield,
    role::{GroupId, RoleRequest},
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Clone)]
pub struct Group {
    pub id: GroupId,
    pub rules: Option<Arc<Rules>>,
    /// Whether the rules outlast the members.
    pub standing: bool,
    pub rosters: Vec<usize>,
    pub seats: usize,
    /// Worked out when asked for.
    manager: Option<AgentId>,
    /// The changes since a stage last published it, or `None` if it must be published whole.
    moves: Option<Vec<Move>>,
    /// How many more changes are cheaper to publish than the whole.
    patience: usize,
}

#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub struct Seat {
    pub roster: u32,
    pub number: u32,
}

/// A change of players that somebody wants to hear of.
pub struct PlayerChange {
    pub agent: AgentId,
    pub roster: usize,
    pub joined: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub groups: Vec<Group>,
    pub rosters: Vec<Roster>,
    group_numbers: FxHashMap<GroupId, usize>,
    roster_numbers: FxHashMap<RoleId, usize>,
    /// Most agents have one role, which then costs no allocation.
    first_seats: AgentMap<Seat>,
    more_seats: FxHashMap<AgentId, Vec<Seat>>,
    /// The rosters that are a block. Their players are in neither of the two maps.
    pub blocks: Vec<usize>,
    /// The rosters of ended agents whose last mail is not yet addressed.
    pub departed: FxHashMap<AgentId, SmallVec<[usize; 2]>>,
    pub joins: u32,
    pub news: Vec<PlayerChange>,
    /// Whether all changes are news.
    pub hooked: bool,
    /// Whether a pass is under way, and who has left which roster during it.
    pub in_pass: bool,
    pub left: FxHashSet<(AgentId, usize)>,
}

impl Ledger {
    pub fn sparse() -> Self {
        Self { first_seats: AgentMap::sparse(), ..Self::default() }
    }

    #[inline]
    pub fn roster(&self, role: RoleId) -> Option<usize> {
        self.roster_numbers.get(&role).copied()
    }

    pub fn group(&self, group: GroupId) -> Option<usize> {
        self.group_numbers.get(&group).copied()
    }

    pub fn open_group(&mut self, id: GroupId) -> usize {
        *self.group_numbers.entry(id).or_insert_with(|| {
            let rosters = Vec::new();
            self.groups.push(Group {
                id,
                rules: None,
                standing: false,
                rosters,
                seats: 0,
                manager: None,
                moves: None,
                patience: 0,
            });
            self.groups.len() - 1
        })
    }

    pub fn open_roster(&mut self, role: RoleId, name: &RoleName) -> usize {
        let group = self.open_group(name.group);
        *self.roster_numbers.entry(role).or_insert_with(|| {
            self.groups[group].rosters.push(self.rosters.len());
            self.groups[group].moves = None;
            self.rosters.push(Roster::new(role, name.path.clone(), group));
            self.rosters.len() - 1
        })
    }

    /// Whether there is nothing to remember.
    pub fn is_blank(&self) -> bool {
        self.groups.iter().all(|group| group.seats == 0 && !group.standing)
            && self.rosters.iter().all(|roster| roster.watchers.is_empty())
    }

    #[inline(always)]
    pub fn seats(&self, agent: AgentId) -> impl Iterator<Item = Seat> {
        let more = if self.more_seats.is_empty() { &[][..] } else { self.more_seats_of(agent) };
        let first = self.first_seats.get(agent).copied().or_else(|| self.seat_in_block(agent));
        let (mut first, mut more) = (first, more.iter().copied());
        std::iter::from_fn(
            #[inline(always)]
            move || first.take().or_else(|| more.next()),
        )
    }

    #[inline(never)]
    fn more_seats_of(&self, agent: AgentId) -> &[Seat] {
        self.more_seats.get(&agent).map_or(&[], |seats| seats)
    }

    #[inline]
    pub fn seat(&self, agent: AgentId, roster: usize) -> Option<Seat> {
        self.seats(agent).find(|seat| seat.roster as usize == roster)
    }

    /// The longest-standing member, which at first is the group's creator.
    pub fn manager(&mut self, group: usize) -> Option<AgentId> {
        let group = &mut self.groups[group];
        if group.manager.is_none() {
            let rosters = group.rosters.iter().map(|roster| &self.rosters[*roster]);
            let members = rosters.flat_map(Roster::members).filter(|it| it.0 != AgentId::NOBODY);
            group.manager = members.map(|(agent, since)| (since, agent)).min().map(|it| it.1);
        }
        group.manager
    }

    pub fn is_well_formed(&self, group: usize) -> bool {
        let count = |role| self.roster(role).map_or(0, |roster| self.rosters[roster].count);
        let mut bounds = self.groups[group].rules.iter().flat_map(|rules| &rules.bounds);
        bounds.all(|(role, least, _)| count(*role) >= *least)
    }

    pub fn exists(&self, group: usize) -> bool {
        self.groups[group].seats > 0 || self.groups[group].standing
    }

    /// Gives a group rules that hold even while it is empty.
    pub fn declare(&mut self, name: &str, rules: Rules) -> Result<(), RoleError> {
        let group = self.open_group(GroupId::of(name));
        if self.exists(group) {
            return Err(RoleError::GroupExists(name.into()));
        }
        let group = &mut self.groups[group];
        (group.rules, group.standing, group.moves) = (Some(Arc::new(rules)), true, None);
        Ok(())
    }

    /// Fails unless somebody plays the role.
    pub fn require(&self, roster: usize) -> Result<&Roster, RoleError> {
        let roster = &self.rosters[roster];
        if !self.exists(roster.group) {
            Err(RoleError::UnknownGroup(split(&roster.path).0.into()))
        } else if roster.count == 0 {
            Err(RoleError::UnknownRole(roster.path.to_string()))
        } else {
            Ok(roster)
        }
    }

    pub fn apply(
        &mut self,
        agent: AgentId,
        roster: usize,
        change: &Change,
    ) -> Result<(), RoleError> {
        if !matches!(change, Change::Watch(..) | Change::Unwatch(..)) {
            self.unpack_block_of(agent);
        }
        let Roster { group, path, .. } = &self.rosters[roster];
        let (group, path) = (*group, path.clone());
        match change {
            Change::Join(requested) => self.join(agent, roster, requested)?,
            Change::Create(..) if self.exists(group) => {
                return Err(RoleError::GroupExists(split(&path).0.into()));
            }
            Change::Create(requested, rules) => {
                self.join(agent, roster, requested)?;
                (self.groups[group].rules, self.groups[group].moves) = (Some(rules.clone()), None);
            }
            Change::Leave(_) => {
                self.require(roster)?;
                self.unseat(agent, roster)
                    .ok_or_else(|| RoleError::NotPlaying(path.to_string()))?;
            }
            Change::Watch(_, ticket) if self.rosters[roster].watchers.contains(ticket) => {}
            Change::Watch(_, ticket) => self.rosters[roster].watchers.push(*ticket),
            Change::Unwatch(_, ticket) => {
                self.rosters[roster].watchers.retain(|watcher| watcher != ticket)
            }
            Change::Vacate(_) => {
                self.rosters[roster].watchers.retain(|watcher| watcher.agent != agent);
                self.unseat(agent, roster);
            }
        }
        Ok(())
    }

    fn join(
        &mut self,
        agent: AgentId,
        number: usize,
        requested: &RoleRequest,
    ) -> Result<(), RoleError> {
        let since = self.admit(agent, number, requested)?.unwrap_or_else(|| self.next_join());
        self.rosters[number].expect(requested.mail);
        let seat = self.take_seat(agent, number, since);
        self.add_seat(agent, seat);
        Ok(())
    }

    /// Gives an agent its first role, unless there is a rule to check.
    #[inline(always)]
    pub fn seat_newborn(&mut self, agent: AgentId, number: usize, requested: &RoleRequest) -> bool {
        let is_plain = self.is_plain(number, requested);
        if is_plain {
            self.rosters[number].expect(requested.mail);
            let since = self.next_join();
            let seat = self.take_seat(agent, number, since);
            self.first_seats.insert(agent, seat);
        }
        is_plain
    }

    #[inline(always)]
    fn is_plain(&self, number: usize, requested: &RoleRequest) -> bool {
        let roster = &self.rosters[number];
        roster.mail.is_none_or(|mail| mail.id == requested.mail.id)
            && self.groups[roster.group].rules.is_none()
    }

    #[inline(always)]
    fn next_join(&mut self) -> u32 {
        if self.joins == u32::MAX {
            self.renumber_joins();
        }
        self.joins += 1;
        self.joins
    }

    /// Counts the joins anew, in their order.
    #[cold]
    fn renumber_joins(&mut self) {
        self.blocks.clone().into_iter().for_each(|number| self.unpack(number));
        let mut all = Vec::from_iter(self.rosters.iter().flat_map(|it| it.since.iter().copied()));
        all.sort_unstable();
        for since in self.rosters.iter_mut().flat_map(|roster| roster.since.edit()) {
            *since = all.partition_point(|other| other < since) as u32;
        }
        self.joins = all.len() as u32;
        self.groups.iter_mut().for_each(|group| group.moves = None);
    }

    #[inline(always)]
    fn take_seat(&mut self, agent: AgentId, number: usize, since: u32) -> Seat {
        let roster = &self.rosters[number];
        if roster.seats.len() > 2 * roster.count + 8 || roster.block.is_some() {
            self.compact(number);
        }
        let roster = &mut self.rosters[number];
        let seat = Seat { roster: number as u32, number: roster.seats.len() as u32 };
        roster.seats.edit().push(agent);
        roster.since.edit().push(since);
        (roster.count, roster.first_turn) = (roster.count + 1, None);
        self.groups[roster.group].seats += 1;
        self.report(agent, number, Some(since));
        seat
    }

    /// Checks the rules, and returns since when the agent is a member, if it is one.
    fn admit(
        &self,
        agent: AgentId,
        number: usize,
        requested: &RoleRequest,
    ) -> Result<Option<u32>, RoleError> {
        let roster = &self.rosters[number];
        let path = || roster.path.to_string();
        if let Some(mail) =
            roster.mail.filter(|mail| mail.id != requested.mail.id && !requested.mail.is_data())
        {
            return Err(RoleError::WrongMail(path(), (mail.name)(), (requested.mail.name)()));
        }
        if self.seat(agent, number).is_some() {
            return Err(RoleError::AlreadyPlays(path()));
        }
        let held = || {
            self.seats(agent)
                .map(|seat| (&self.rosters[seat.roster as usize], seat.number as usize))
        };
        if let Some(rules) = &self.groups[roster.group].rules {
            let candidate = Candidate {
                agent,
                role: &roster.path,
                pass: requested.pass.as_deref().map(String::as_str),
            };
            if rules
                .gatekeeper
                .as_ref()
                .is_some_and(|admits| !shield(|| Ok(admits(&candidate))).unwrap_or(false))
            {
                return Err(RoleError::AccessDenied(path()));
            }
            if let Some((.., most)) = rules
                .bounds
                .iter()
                .find(|(role, _, most)| *role == roster.role && roster.count >= *most)
            {
                return Err(RoleError::Full(path(), *most));
            }
            if let Some((other, _)) =
                held().find(|(other, _)| rules.incompatible.contains(&(roster.role, other.role)))
            {
                return Err(RoleError::Incompatible(path(), other.path.to_string()));
            }
        }
        let earlier = held().find(|(other, _)| other.group == roster.group);
        Ok(earlier.map(|(other, seat)| other.since[seat]))
    }

    #[inline]
    pub fn add_seat(&mut self, agent: AgentId, seat: Seat) {
        if let Some(first) = self.first_seats.insert(agent, seat) {
            self.first_seats.insert(agent, first);
            self.more_seats.entry(agent).or_default().push(seat);
        }
    }

    #[inline(always)]
    fn report(&mut self, agent: AgentId, number: usize, since: Option<u32>) {
        let roster = &self.rosters[number];
        let group = &mut self.groups[roster.group];
        if group.moves.is_some() {
            group.note(Move { agent, role: roster.role, since });
        }
        if self.hooked || roster.followed || !roster.watchers.is_empty() {
            self.news.push(PlayerChange { agent, roster: number, joined: since.is_some() });
        }
    }

    fn unseat(&mut self, agent: AgentId, roster: usize) -> Option<()> {
        self.seat(agent, roster)?;
        self.left.extend(self.in_pass.then_some((agent, roster)));
        let more = self.more_seats.remove(&agent).unwrap_or_default();
        for seat in self.first_seats.remove(agent).into_iter().chain(more) {
            match seat.roster as usize == roster {
                true => self.blank(agent, seat),
                false => self.add_seat(agent, seat),
            }
        }
        Some(())
    }

    /// Takes all its roles from an agent that has ended.
    #[inline(always)]
    pub fn unseat_all(&mut self, agent: AgentId) {
        if !self.blocks.is_empty() {
            self.unpack_block_of(agent);
        }
        let Some(first) = self.first_seats.remove(agent) else { return };
        self.blank(agent, first);
        if !self.more_seats.is_empty()
            && let Some(more) = self.more_seats.remove(&agent)
        {
            more.into_iter().for_each(|seat| self.blank(agent, seat));
        }
    }

    #[inline(always)]
    fn blank(&mut self, agent: AgentId, seat: Seat) {
        let roster = &mut self.rosters[seat.roster as usize];
        roster.seats.edit()[seat.number as usize] = AgentId::NOBODY;
        (roster.count, roster.first_turn) = (roster.count - 1, None);
        if roster.count == 0 {
            roster.mail = None;
        }
        let group = &mut self.groups[roster.group];
        group.seats -= 1;
        group.manager.take_if(|manager| *manager == agent);
        if group.seats == 0 && !group.standing {
            group.rules = None;
        }
        self.report(agent, seat.roster as usize, None);
    }

    /// Gives each player a seat of its own, with no gaps between them.
    pub fn compact(&mut self, number: usize) {
        self.unpack(number);
        let roster = &mut self.rosters[number];
        if roster.count == roster.seats.len() {
            return;
        }
        roster.compact();
        renumber(&roster.seats, number as u32, &mut self.first_seats, &mut self.more_seats);
    }
}

/// Tells the players of a roster their seats. It is apart so that the tables stay in registers.
#[inline(never)]
fn renumber(
    players: &[AgentId],
    roster: u32,
    first: &mut AgentMap<Seat>,
    more: &mut FxHashMap<AgentId, Vec<Seat>>,
) {
    for (agent, number) in players.iter().zip(0..) {
        match first.get_mut(*agent) {
            Some(seat) if seat.roster == roster => seat.number = number,
            _ => {
                std::hint::cold_path();
                let seats = more.get_mut(agent).into_iter().flatten();
                seats.filter(|seat| seat.roster == roster).for_each(|seat| seat.number = number);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::Issuer;

    #[test]
    fn members_keep_their_seniority_when_the_count_of_joins_runs_out() {
        let mut ledger = Ledger { joins: u32::MAX - 3, ..Ledger::sparse() };
        let roles = ["g/a", "g/b"].map(|path| {
            let role = crate::Role::<()>::new(path).id();
            (
                role,
                ledger.open_roster(role, &RoleName { path: path.into(), group: GroupId::of("g") }),
            )
        });
        let requests =
            Vec::from_iter((0..8).map(|it| (Issuer::KERNEL.agent(it), roles[it as usize % 2])));
        for (agent, (role, roster)) in &requests {
            ledger.apply(*agent, *roster, &Change::remote(*role, true)).unwrap();
        }
        for (agent, _) in requests {
            assert_eq!(ledger.manager(0), Some(agent));
            ledger.unseat_all(agent);
        }
    }
}
