//! Taking groups and agents into custody, and letting them go again.

use super::{Life, Stage};
use crate::{
    AgentId, AnyRole, Exit, Failure, Kernel, OnFailure, RoleError, Rules, SharedWorld, Wake, World,
    free::{Arrival, Person, Resident},
    mail::{Claim, Item, Mailbox, Office, Owner, Parked, Signal},
    organisation::{Edition, Ledger, split},
    outbox::Outbox,
    role::GroupId,
};
use rustc_hash::FxHashMap;
use std::mem::take;

/// A wish as it reads on another clock.
fn shifted(wake: Wake, theirs: crate::Time, ours: crate::Time) -> Wake {
    if let Wake::At(time, priority) = wake {
        Wake::At(ours + (time - theirs), priority)
    } else {
        wake
    }
}

impl<W: World> Stage<W> {
    /// Takes charge of a group, which need not exist yet. Its free members are asked to come, and
    /// arrive at a later [`sync`](Self::sync). Async members stay outside.
    pub fn govern(&mut self, group: &str) -> Result<(), RoleError> {
        let id = GroupId::of(group);
        if self.floor.ledger.group(id).is_some() {
            return Ok(());
        }
        let (core, slots) = (&self.floor.kernel.core, &self.floor.slots);
        let state = core.directory.with(id, |entry| {
            if entry.governor.is_some() {
                return Err(RoleError::Claimed(format!("the group `{group}`")));
            }
            let ledger = entry.ledger();
            let members = || {
                ledger
                    .rosters
                    .iter()
                    .flat_map(|roster| roster.players())
                    .filter(|agent| slots.of.get(*agent).is_none() && !core.is_remote(*agent))
            };
            // The first round only looks, so that a refusal leaves everybody where they are.
            for ask in [false, true] {
                for agent in members() {
                    match core.mailbox(agent).map(|mailbox| mailbox.claim(&self.inbox, ask)) {
                        Some(Claim::Made) if ask => _ = self.expected.insert(agent),
                        Some(Claim::Made | Claim::Async) => {}
                        _ if ask => {}
                        Some(Claim::OtherWorld) => return Err(RoleError::OtherWorld(group.into())),
                        Some(Claim::Taken) | None => {
                            return Err(RoleError::Claimed(format!("agent {agent}")));
                        }
                    }
                }
            }
            let number = ledger.open_group(id);
            let state = ledger.export(number);
            entry.governor = Some(self.inbox.clone());
            Ok(state)
        })?;
        self.floor.ledger.import(state);
        Ok(())
    }

    /// Governs a group, and gives it rules that last even while it is empty.
    pub fn declare_group(&mut self, group: &str, rules: Rules) -> Result<(), RoleError> {
        self.kernel().allow_rules(GroupId::of(group), group)?;
        self.govern(group)?;
        self.floor.ledger.declare(group, rules)
    }

    /// Governs the group of a role.
    pub fn govern_group_of(&mut self, role: AnyRole) -> Result<(), RoleError> {
        self.govern_role(role).map(drop)
    }

    pub(super) fn govern_role(&mut self, role: AnyRole) -> Result<usize, RoleError> {
        if let Some(roster) = self.floor.ledger.roster(role.id) {
            return Ok(roster);
        }
        let name = self.kernel().core.directory.name(role);
        self.govern(split(&name.path).0)?;
        Ok(self.floor.ledger.open_roster(role.id, &name))
    }

    /// The role's roster, if the stage governs its group.
    pub(super) fn governed_roster(&mut self, role: AnyRole) -> Option<usize> {
        let ledger = &mut self.floor.ledger;
        ledger.roster(role.id).or_else(|| {
            let name = self.floor.kernel.core.directory.name(role);
            ledger.group(name.group).map(|_| ledger.open_roster(role.id, &name))
        })
    }

    pub(super) fn adopt(&mut self, (mut person, mut out): Arrival<W>) {
        let (id, theirs, ours) = (person.id, self.kernel().now(), self.now());
        self.expected.remove(&id);
        person.body.move_in(self, id, person.dice);
        person.ties.adopted = true;
        self.floor.ties.insert(id, person.ties);
        self.timers.merge(person.timers, theirs, ours);
        if let Some(wake) = person.wake {
            self.floor.wish(
                &crate::outbox::Origin::new(id, None),
                shifted(wake, theirs, ours),
                false,
            );
        }
        self.floor.out.append(&mut out);
        if !self.governs_all {
            self.strays.push(id);
        }
    }

    /// Gives every group back to the kernel, and frees every agent.
    pub fn let_go(&mut self) -> Result<(), Failure> {
        self.sync()?;
        let everybody: Vec<_> = self.floor.slots.of.iter().map(|(agent, _)| agent).collect();
        for &agent in &everybody {
            let ledger = &self.floor.ledger;
            let roles = &mut self.floor.ties.entry(agent).or_default().roles;
            roles.retain(|role| ledger.roster(*role).is_none());
            roles.extend(ledger.seats(agent).map(|seat| ledger.rosters[seat.roster as usize].role));
        }
        self.give_groups_back();
        self.release(everybody);
        Ok(())
    }

    fn give_groups_back(&mut self) {
        let mut ledger: Ledger = take(&mut self.floor.ledger);
        for number in 0..ledger.groups.len() {
            self.kernel().core.directory.with(ledger.groups[number].id, |entry| {
                entry.publish(Edition::Whole(ledger.export(number)));
                entry.governor = None;
            });
        }
        self.floor.cues.clear();
    }

    /// Gives these agents tasks. The stage must be quiet, and its outgoing mail sent.
    pub(super) fn release(&mut self, agents: Vec<AgentId>) {
        if agents.is_empty() {
            return;
        }
        let (kernel, home) = (self.kernel().clone(), self.shared.home());
        let (theirs, ours) = (self.now(), kernel.now());
        let (mut mailboxes, mut freed) = (FxHashMap::default(), Vec::new());
        for id in agents {
            let wake = self.floor.wishes.get(id).map(|wake| shifted(*wake, theirs, ours));
            let Some(slot) = self.vacate_slot(id) else { continue };
            let (body, dice) = self.kinds[slot.pool()].pool.take(slot.index());
            let mut person = Person {
                wake,
                ties: self.floor.ties.remove(&id).unwrap_or_default(),
                ..Person::new(id, body, dice)
            };
            person.ties.roles.retain(|role| self.floor.ledger.roster(*role).is_none());
            person.timers.merge(self.timers.extract(id), theirs, ours);
            let fresh =
                || Mailbox::new(Owner::Steppable(SharedWorld::identity(&home)), Kernel::MAILBOX);
            let mailbox = kernel.core.mailboxes.entry(id).or_insert_with(fresh).clone();
            mailbox.take_back();
            freed.push(Resident::new(&kernel, person, mailbox.clone(), home.clone()));
            mailboxes.insert(id, mailbox);
        }
        // New mail now goes to the mailboxes. Once the mail under way has landed in the inbox, it is
        // put before the new, and only then do the tasks start.
        drop(kernel.core.inboxes.write());
        for item in self
            .inbox
            .extract(|item| mailboxes.contains_key(&item.receiver().agent))
            .into_iter()
            .rev()
        {
            match &item {
                Item::Signal(_, signal) if matches!(**signal, Signal::End(..)) => {
                    kernel.desk(|desk| desk.post(item))
                }
                _ => mailboxes[&item.receiver().agent].push_front(item),
            }
        }
        if kernel.core.closing.is_cancelled() {
            mailboxes.values().for_each(|mailbox| mailbox.drain());
        }
        freed.into_iter().for_each(|agent| agent.resume(Default::default()));
    }

    /// Ends every held agent, whatever has failed before or fails now. Of what is pending, as it is
    /// for an agent that has just arrived, only the mail is carried out.
    fn end_all(&mut self) {
        (self.failure, self.on_failure) = (None, OnFailure::Remove);
        self.floor.out = Outbox { drafts: take(&mut self.floor.out.drafts), ..Outbox::default() };
        if self.floor.land.is_some() {
            let alive: Vec<_> = self
                .floor
                .slots
                .of
                .iter()
                .filter(|(_, slot)| slot.life() == Life::Alive)
                .map(|(id, _)| id)
                .collect();
            alive.into_iter().for_each(|agent| _ = self.floor.slots.doom(agent, Exit::Stopped));
            self.settle(None);
        }
        // Those that were born meanwhile, or that cannot be called because the world is away or broken.
        let left: Vec<_> = self.floor.slots.of.iter().map(|(agent, _)| agent).collect();
        left.into_iter().for_each(|agent| self.forget(agent, Some(&Exit::Aborted)));
        self.floor.slots.doomed.clear();
        self.ending.clear();
        self.dispatch_all();
        self.abandon_mail();
    }
}

/// Every held agent ends, and the groups go back to the kernel.
impl<W: World> Drop for Stage<W> {
    fn drop(&mut self) {
        self.floor.land =
            self.floor.land.take().or_else(|| self.shared.0.clone().try_lock_owned().ok());
        (self.governs_all, self.post.is_held) = (false, false);
        for (agent, _) in self.unstarted.take().into_iter().flatten() {
            self.forget(agent, Some(&Exit::Aborted));
        }
        self.end_all();
        self.give_groups_back();
        // This refuses the launches that are still in the inbox.
        self.halt(None, &anyhow::anyhow!("the scheduler has ended"));
        let replies = self.admit(self.inbox.close());
        self.end_all();
        self.flush();
        self.kernel().core.inboxes.write().retain(|(issuer, _)| *issuer != self.issuer);
        replies.into_iter().for_each(|reply| reply());
    }
}
