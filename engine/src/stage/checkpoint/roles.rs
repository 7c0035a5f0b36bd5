//! Groups and roles in a checkpoint.

use super::mail::mail_names;
use crate::Stage;
use anyhow::{Context, ensure};
use rolecall_kernel::{
    AgentId, Result, RoleId, Rules, Ticket,
    custody::{GroupId, Ledger, RoleName, Seat, split},
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, sync::Arc};

#[derive(Serialize, Deserialize)]
pub struct Organisation {
    /// Of every role that the kernel or an agent knows.
    pub names: BTreeSet<String>,
    /// A role, the name of its mail, and that of the mail into which a player turns it.
    pub conversions: BTreeSet<(RoleId, [String; 2])>,
    pub joins: u32,
    pub groups: Vec<GroupRecord>,
    pub roles: Vec<RoleRecord>,
}

/// The bounds, the incompatible roles, and whether there is a gatekeeper.
type RulesRecord = (Vec<(RoleId, usize, usize)>, Vec<(RoleId, RoleId)>, bool);

#[derive(Serialize, Deserialize)]
pub struct GroupRecord {
    id: GroupId,
    is_standing: bool,
    rules: Option<RulesRecord>,
}

#[derive(Serialize, Deserialize)]
pub struct RoleRecord {
    pub name: Arc<str>,
    pub mail: Option<String>,
    /// In joining order, each with when it joined the group. `NOBODY` stands for one who has left
    /// and still counts in a random choice among them.
    pub players: Vec<(AgentId, u32)>,
    /// Where rotation goes on.
    pub cursor: usize,
    pub watchers: Vec<Ticket>,
}

impl Organisation {
    pub fn of(stage: &Stage, constants: BTreeSet<&str>) -> Self {
        let (kernel, ledger) = (stage.kernel(), &stage.state.ledger);
        let known = kernel.core.directory.names();
        let conversions = kernel.core.role_mail.iter().filter_map(|entry| {
            let (&(role, into), &mail) = entry.pair();
            let kind = *kernel.core.converters.get(&(mail, into))?;
            Some((role, mail_names(kernel, kind).map(String::from)))
        });
        let rules =
            |it: &Arc<Rules>| (it.bounds.clone(), it.incompatible.clone(), it.gatekeeper.is_some());
        let groups = ledger.groups.iter().map(|group| GroupRecord {
            id: group.id,
            is_standing: group.standing,
            rules: group.rules.as_ref().map(rules),
        });
        let roles = ledger.rosters.iter().map(|roster| RoleRecord {
            name: roster.path.clone(),
            mail: roster.mail.map(|mail| mail_names(kernel, mail)[0].into()),
            players: roster.members().collect(),
            cursor: roster.cursor,
            watchers: roster.watchers.clone(),
        });
        Self {
            names: known.iter().map(|name| &**name).chain(constants).map(String::from).collect(),
            conversions: conversions.collect(),
            joins: ledger.joins,
            groups: groups.collect(),
            roles: roles.collect(),
        }
    }

    /// What is code comes from a stage that has just been set up.
    pub fn into_ledger<'a>(
        self,
        stage: &Stage,
        agents: impl Iterator<Item = (AgentId, &'a [u32])>,
    ) -> Result<Ledger> {
        let (kernel, fresh, mut ledger) = (stage.kernel(), &stage.state.ledger, Ledger::default());
        self.names.iter().try_for_each(|name| kernel.role::<()>(name).map(drop))?;
        let mut mail = Vec::from_iter(kernel.core.converters.iter().map(|kind| *kind));
        for (role, names) in self.conversions {
            let kind = mail.iter().find(|kind| mail_names(kernel, kind) == names).with_context(|| {
                let (role, [from, into]) = (kernel.role_name(role), &names);
                crate::Undeclared(format!("`{role}` has a player that takes its `{from}` as a `{into}`; declare that with `plan.plays`"))
            })?;
            kernel.core.role_mail.insert((role, kind.into), kind.id);
        }
        mail.extend(stage.types.iter().map(|held| held.mail));
        mail.extend(fresh.rosters.iter().filter_map(|roster| roster.mail));
        let (mut unguarded, mut seats) = (None, FxHashMap::default());
        for GroupRecord { id, is_standing, rules } in self.groups {
            let fresh = fresh.group(id).and_then(|number| fresh.groups[number].rules.as_ref());
            let number = ledger.open_group(id);
            ledger.groups[number].standing = is_standing;
            ledger.groups[number].rules = rules.map(|(bounds, incompatible, is_guarded)| {
                let gatekeeper = fresh.and_then(|it| it.gatekeeper.clone()).filter(|_| is_guarded);
                unguarded = unguarded.or((is_guarded && gatekeeper.is_none()).then_some(id));
                Arc::new(Rules { bounds, incompatible, gatekeeper })
            });
        }
        for record in self.roles {
            let (role, group) = (kernel.role::<()>(&record.name)?.id(), split(&record.name).0);
            let name = RoleName { path: record.name.clone(), group: GroupId::of(group) };
            ensure!(
                unguarded != Some(name.group),
                crate::Undeclared(format!(
                    "the gatekeeper of `{group}` is code, so it must be declared at the model's set-up"
                ))
            );
            ensure!(
                record.cursor <= record.players.len() && ledger.roster(role).is_none(),
                DISAGREE
            );
            let number = ledger.open_roster(role, &name);
            let roster = &mut ledger.rosters[number];
            (*roster.seats.edit(), *roster.since.edit()) = record.players.into_iter().unzip();
            (roster.cursor, roster.watchers) = (record.cursor, record.watchers);
            roster.mail = mail
                .iter()
                .copied()
                .find(|it| Some(mail_names(kernel, it)[0]) == record.mail.as_deref());
            roster.followed = fresh.roster(role).is_some_and(|it| fresh.rosters[it].followed);
            roster.count = roster.players().count();
            ledger.groups[roster.group].seats += roster.count;
            let players = roster.seats.iter().zip(0..).filter(|it| *it.0 != AgentId::NOBODY);
            seats.extend(players.map(|(agent, seat)| ((*agent, number as u32), seat)));
        }
        ensure!(
            seats.len() == ledger.groups.iter().map(|group| group.seats).sum::<usize>(),
            DISAGREE
        );
        for (agent, &roster) in
            agents.flat_map(|(agent, roles)| roles.iter().map(move |it| (agent, it)))
        {
            let number = seats.remove(&(agent, roster)).context(DISAGREE)?;
            ledger.add_seat(agent, Seat { roster, number });
        }
        ensure!(seats.is_empty(), DISAGREE);
        ledger.joins = self.joins;
        Ok(ledger)
    }
}

const DISAGREE: &str = "its roles and their players do not agree";
