//! A stage's ledger in a checkpoint, with every order and every gap, since draws depend on them.

use super::{Ledger, RoleName, Roster, Rules, Seat, split};
use crate::{AgentId, Loader, Result, Saver, mail::MailKind};
use anyhow::{Context, ensure};
use std::sync::Arc;

impl Ledger {
    pub fn save(&self, to: &mut Saver) -> Result {
        to.put(&(self.joins, self.groups.len()))?;
        for group in &self.groups {
            let rules = group.rules.as_ref();
            let rules = rules.map(|it| (&it.bounds, &it.incompatible, it.gatekeeper.is_some()));
            to.put(&(group.id, group.standing, rules))?;
        }
        to.put(&self.rosters.len())?;
        for roster in &self.rosters {
            let mail = roster.mail.map(|mail| mail.names(&to.kernel)[0]);
            to.put(&(roster, mail))?;
        }
        let mut more = Vec::from_iter(&self.more_seats);
        more.sort_by_key(|(agent, _)| **agent);
        to.put(&(&self.first_seats, more))
    }

    /// What is code comes from `self`, the ledger of the model's set-up, and from its kinds of `mail`.
    pub fn load(&self, from: &mut Loader, mut mail: Vec<&'static MailKind>) -> Result<Self> {
        let (joins, groups): (u32, usize) = from.get()?;
        let (mut ledger, mut unguarded) = (Self { joins, ..Self::default() }, None);
        for _ in 0..groups {
            let (id, standing, rules): (_, _, Option<(_, _, bool)>) = from.get()?;
            let fresh = self.group(id).and_then(|number| self.groups[number].rules.as_ref());
            let number = ledger.open_group(id);
            ledger.groups[number].standing = standing;
            ledger.groups[number].rules = rules.map(|(bounds, incompatible, is_guarded)| {
                let gatekeeper = fresh.and_then(|it| it.gatekeeper.clone()).filter(|_| is_guarded);
                unguarded = unguarded.or((is_guarded && gatekeeper.is_none()).then_some(number));
                Arc::new(Rules { bounds, incompatible, gatekeeper })
            });
        }
        mail.extend(self.rosters.iter().filter_map(|roster| roster.mail));
        let mail = Vec::from_iter(mail.into_iter().map(|it| (it.names(&from.kernel)[0], it)));
        for _ in 0..from.get::<usize>()? {
            let (mut roster, name): (Roster, Option<String>) = from.get()?;
            ensure!(
                unguarded != Some(roster.group),
                "the gatekeeper of `{}` is code, so it must be declared at the model's set-up",
                split(&roster.path).0
            );
            roster.mail = mail.iter().find(|it| Some(it.0) == name.as_deref()).map(|it| it.1);
            let group = ledger.groups.get_mut(roster.group).context("a role has no group")?;
            group.seats += roster.players().count();
            let name = RoleName { path: roster.path.clone(), group: group.id };
            let number = ledger.open_roster(roster.role, &name);
            ledger.rosters[number] = roster;
        }
        let (first, more): (_, Vec<(AgentId, Vec<Seat>)>) = from.get()?;
        (ledger.first_seats, ledger.more_seats) = (first, more.into_iter().collect());
        ensure!(ledger.is_sound(), "its roles and their players do not agree");
        Ok(ledger)
    }

    fn is_sound(&self) -> bool {
        let is_true = |agent, seat: Seat| {
            let roster = self.rosters.get(seat.roster as usize);
            agent != AgentId::NOBODY
                && roster.and_then(|it| it.seats.get(seat.number as usize)) == Some(&agent)
        };
        let is_whole = |(number, it): (usize, &Roster)| {
            (it.players().count(), it.seats.len()) == (it.count, it.since.len())
                && it.cursor <= it.seats.len()
                && self.groups[it.group].rosters.contains(&number)
                && it.players().all(|agent| self.seat(agent, number).is_some())
        };
        let agents = self.first_seats.iter().map(|(agent, _)| agent);
        agents
            .chain(self.more_seats.keys().copied())
            .all(|agent| self.seats(agent).all(|seat| is_true(agent, seat)))
            && self.rosters.iter().enumerate().all(is_whole)
    }
}
