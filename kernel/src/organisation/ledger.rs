//! Who plays what in a set of groups, and the rules for changing that.

mod saving;

use super::{Candidate, Casting, Change, RoleName, Rules, roster::Roster, split};
use crate::{AgentId, AgentMap, RoleError, RoleId, error::shield, role::GroupId};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Group {
    pub id: GroupId,
    pub rules: Option<Arc<Rules>>,
    /// Whether the rules outlast the members.
    standing: bool,
    pub rosters: Vec<usize>,
    seats: usize,
    /// Worked out when asked for.
    manager: Option<AgentId>,
    /// Whether it has changed since a stage last published it.
    pub changed: bool,
}

/// A group outside any ledger.
pub(crate) struct GroupState(Group, Vec<Roster>);

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct Seat {
    pub roster: u32,
    pub number: u32,
}

/// A change of players that somebody wants to hear of.
pub(crate) struct News {
    pub agent: AgentId,
    pub roster: usize,
    pub joined: bool,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub groups: Vec<Group>,
    pub rosters: Vec<Roster>,
    group_numbers: FxHashMap<GroupId, usize>,
    roster_numbers: FxHashMap<RoleId, usize>,
    /// Most agents have one role, which then costs no allocation.
    first_seats: AgentMap<Seat>,
    more_seats: FxHashMap<AgentId, Vec<Seat>>,
    /// The rosters of ended agents whose last mail is not yet addressed.
    pub departed: FxHashMap<AgentId, SmallVec<[usize; 2]>>,
    joins: u64,
    pub news: Vec<News>,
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
                changed: true,
            });
            self.groups.len() - 1
        })
    }

    pub fn open_roster(&mut self, role: RoleId, name: &RoleName) -> usize {
        let group = self.open_group(name.group);
        *self.roster_numbers.entry(role).or_insert_with(|| {
            self.groups[group].rosters.push(self.rosters.len());
            self.rosters.push(Roster::new(role, name.path.clone(), group));
            self.rosters.len() - 1
        })
    }

    /// Whether there is nothing to remember.
    pub fn is_blank(&self) -> bool {
        self.groups.iter().all(|group| group.seats == 0 && !group.standing)
            && self.rosters.iter().all(|roster| roster.watchers.is_empty())
    }

    #[inline]
    pub fn seats(&self, agent: AgentId) -> impl Iterator<Item = Seat> {
        let more = if self.more_seats.is_empty() { None } else { self.more_seats.get(&agent) };
        self.first_seats.get(agent).into_iter().chain(more.into_iter().flatten()).copied()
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
            let members = rosters.flat_map(|roster| roster.since.iter().zip(&roster.seats));
            group.manager = members
                .filter(|(_, agent)| **agent != AgentId::NOBODY)
                .min()
                .map(|(_, agent)| *agent);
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
        (group.rules, group.standing, group.changed) = (Some(Arc::new(rules)), true, true);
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
        let Roster { group, path, .. } = &self.rosters[roster];
        let (group, path) = (*group, path.clone());
        match change {
            Change::Join(casting) => self.join(agent, roster, casting)?,
            Change::Create(..) if self.exists(group) => {
                return Err(RoleError::GroupExists(split(&path).0.into()));
            }
            Change::Create(casting, rules) => {
                self.join(agent, roster, casting)?;
                self.groups[group].rules = Some(rules.clone());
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

    fn join(&mut self, agent: AgentId, number: usize, casting: &Casting) -> Result<(), RoleError> {
        let since = self.admit(agent, number, casting)?;
        let seat = self.take_seat(agent, number, casting, since);
        self.add_seat(agent, seat);
        Ok(())
    }

    /// Gives an agent its first role, unless there is a rule to check.
    #[inline(always)]
    pub fn seat_newborn(&mut self, agent: AgentId, number: usize, casting: &Casting) -> bool {
        let roster = &self.rosters[number];
        let is_plain = roster.mail.is_none_or(|mail| mail.id == casting.mail.id)
            && self.groups[roster.group].rules.is_none();
        if is_plain {
            let seat = self.take_seat(agent, number, casting, self.joins + 1);
            self.first_seats.insert(agent, seat);
        }
        is_plain
    }

    #[inline(always)]
    fn take_seat(&mut self, agent: AgentId, number: usize, casting: &Casting, since: u64) -> Seat {
        let roster = &self.rosters[number];
        if roster.seats.len() > 2 * roster.count + 8 {
            self.compact(number);
        }
        let roster = &mut self.rosters[number];
        let seat = Seat { roster: number as u32, number: roster.seats.len() as u32 };
        if !casting.mail.is_data() {
            roster.mail = Some(casting.mail);
        }
        roster.seats.push(agent);
        roster.since.push(since);
        roster.count += 1;
        self.joins += 1;
        self.groups[roster.group].seats += 1;
        self.report(agent, number, true);
        seat
    }

    /// Checks the rules, and returns since when the agent counts as a member.
    fn admit(&self, agent: AgentId, number: usize, casting: &Casting) -> Result<u64, RoleError> {
        let roster = &self.rosters[number];
        let path = || roster.path.to_string();
        if let Some(mail) =
            roster.mail.filter(|mail| mail.id != casting.mail.id && !casting.mail.is_data())
        {
            return Err(RoleError::WrongMail(path(), (mail.name)(), (casting.mail.name)()));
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
                pass: casting.pass.as_deref().map(String::as_str),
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
        Ok(earlier.map_or(self.joins + 1, |(other, seat)| other.since[seat]))
    }

    #[inline]
    fn add_seat(&mut self, agent: AgentId, seat: Seat) {
        if let Some(first) = self.first_seats.insert(agent, seat) {
            self.first_seats.insert(agent, first);
            self.more_seats.entry(agent).or_default().push(seat);
        }
    }

    #[inline(always)]
    fn report(&mut self, agent: AgentId, number: usize, joined: bool) {
        let roster = &self.rosters[number];
        self.groups[roster.group].changed = true;
        if self.hooked || roster.followed || !roster.watchers.is_empty() {
            self.news.push(News { agent, roster: number, joined });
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
        roster.seats[seat.number as usize] = AgentId::NOBODY;
        roster.count -= 1;
        if roster.count == 0 {
            roster.mail = None;
        }
        let group = &mut self.groups[roster.group];
        group.seats -= 1;
        group.manager.take_if(|manager| *manager == agent);
        if group.seats == 0 && !group.standing {
            group.rules = None;
        }
        self.report(agent, seat.roster as usize, false);
    }

    pub fn compact(&mut self, number: usize) {
        let roster = &mut self.rosters[number];
        if roster.count == roster.seats.len() {
            return;
        }
        roster.compact();
        renumber(&roster.seats, number as u32, &mut self.first_seats, &mut self.more_seats);
    }

    pub fn export(&self, group: usize) -> GroupState {
        let group = &self.groups[group];
        GroupState(
            group.clone(),
            group.rosters.iter().map(|roster| self.rosters[*roster].clone()).collect(),
        )
    }

    /// Takes in a group that the ledger does not have.
    pub fn import(&mut self, GroupState(state, rosters): GroupState) {
        let group = self.open_group(state.id);
        self.groups[group] = Group { rosters: Vec::new(), changed: true, ..state };
        for roster in rosters {
            let number = self
                .open_roster(roster.role, &RoleName { path: roster.path.clone(), group: state.id });
            for (seat, agent) in
                roster.seats.iter().enumerate().filter(|(_, a)| **a != AgentId::NOBODY)
            {
                self.add_seat(*agent, Seat { roster: number as u32, number: seat as u32 });
            }
            self.joins = roster.since.iter().fold(self.joins, |latest, since| latest.max(*since));
            self.rosters[number] = Roster { group, followed: false, ..roster };
        }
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
