//! Taking groups and agents into custody, and letting them go again.

use super::{OnFailure, Stage};
use crate::{
    Wake,
    free::{AgentRecord, Arrival, FreeAgent},
    slots::Life,
};
use rolecall_kernel::{
    AgentId, AnyRole, Exit, Failure, Kernel, RoleError, Rules, Time,
    custody::{
        Claim, GroupId, GroupUpdate, Item, Ledger, Mailbox, Office, Origin, Owner, Parked, Signal,
        split,
    },
};
use rustc_hash::FxHashMap;
use std::mem::take;

/// A time to wake as it reads on another clock.
fn shifted(wake: Wake, theirs: Time, ours: Time) -> Wake {
    if let Wake::At(time, priority) = wake {
        Wake::At(ours + (time - theirs), priority)
    } else {
        wake
    }
}

impl Stage {
    /// Takes charge of a group, which need not exist yet. Its free members are asked to come, and
    /// arrive at a later [`sync`](Self::sync). Async members stay outside.
    pub fn govern(&mut self, group: &str) -> Result<(), RoleError> {
        let id = GroupId::of(group);
        if self.state.ledger.group(id).is_some() {
            return Ok(());
        }
        let (core, slots) = (&self.state.kernel.core, &self.state.slots);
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
        self.state.ledger.import(state);
        Ok(())
    }

    /// Governs a group, and gives it rules that last even while it is empty.
    pub fn declare_group(&mut self, group: &str, rules: Rules) -> Result<(), RoleError> {
        self.kernel().allow_rules(GroupId::of(group), group)?;
        self.govern(group)?;
        self.state.ledger.declare(group, rules)
    }

    /// Governs the group of a role.
    pub fn govern_group_of(&mut self, role: AnyRole) -> Result<(), RoleError> {
        self.govern_role(role).map(drop)
    }

    pub(super) fn govern_role(&mut self, role: AnyRole) -> Result<usize, RoleError> {
        if let Some(roster) = self.state.ledger.roster(role.id()) {
            return Ok(roster);
        }
        let name = self.kernel().core.directory.name(role);
        self.govern(split(&name.path).0)?;
        Ok(self.state.ledger.open_roster(role.id(), &name))
    }

    /// The role's roster, if the stage governs its group.
    pub(super) fn governed_roster(&mut self, role: AnyRole) -> Option<usize> {
        let ledger = &mut self.state.ledger;
        ledger.roster(role.id()).or_else(|| {
            let name = self.state.kernel.core.directory.name(role);
            ledger.group(name.group).map(|_| ledger.open_roster(role.id(), &name))
        })
    }

    pub(super) fn adopt(&mut self, Arrival(mut record, mut out): Arrival) {
        let (id, theirs, ours) = (record.id, self.kernel().now(), self.now());
        self.expected.remove(&id);
        self.house(id, record.body, record.rng_state);
        record.links.adopted = true;
        self.state.links.insert(id, record.links);
        self.timers.merge(record.timers, theirs, ours);
        if let Some(wake) = record.wake {
            self.state.set_wake(&Origin::new(id, None), shifted(wake, theirs, ours), false);
        }
        self.state.out.append(&mut out);
        if !self.governs_all {
            self.ungoverned.push(id);
        }
    }

    /// Gives every group back to the kernel, and frees every agent.
    pub fn let_go(&mut self) -> Result<(), Failure> {
        self.sync()?;
        let everybody: Vec<_> = self.state.slots.of.iter().map(|(agent, _)| agent).collect();
        for &agent in &everybody {
            let ledger = &self.state.ledger;
            let roles = &mut self.state.links.entry(agent).or_default().roles;
            roles.retain(|role| ledger.roster(*role).is_none());
            roles.extend(ledger.seats(agent).map(|seat| ledger.rosters[seat.roster as usize].role));
        }
        self.give_groups_back();
        self.release(everybody);
        Ok(())
    }

    fn give_groups_back(&mut self) {
        let mut ledger: Ledger = take(&mut self.state.ledger);
        for number in 0..ledger.groups.len() {
            self.kernel().core.directory.with(ledger.groups[number].id, |entry| {
                entry.publish(GroupUpdate::Whole(ledger.export(number)));
                entry.governor = None;
            });
        }
        self.state.role_events.clear();
    }

    /// Gives these agents tasks. The stage must be quiet, and its outgoing mail sent.
    pub(super) fn release(&mut self, agents: Vec<AgentId>) {
        if agents.is_empty() {
            return;
        }
        self.gather();
        self.flush();
        let (kernel, home) = (self.kernel().clone(), self.home.clone());
        let (theirs, ours) = (self.now(), kernel.now());
        let (mut mailboxes, mut freed) = (FxHashMap::default(), Vec::new());
        for id in agents {
            let wake = self.state.wakes.get(id).map(|wake| shifted(*wake, theirs, ours));
            let Some(slot) = self.vacate_slot(id) else { continue };
            let (body, rng_state) = self.types[slot.population()].population.take(slot.index());
            let mut record = AgentRecord {
                wake,
                links: self.state.links.remove(&id).unwrap_or_default(),
                ..AgentRecord::new(id, body, rng_state)
            };
            record.links.roles.retain(|role| self.state.ledger.roster(*role).is_none());
            record.timers.merge(self.timers.extract(id), theirs, ours);
            let fresh = || Mailbox::new(Owner::Steppable(home.identity()), Kernel::MAILBOX);
            let mailbox = kernel.core.mailboxes.entry(id).or_insert_with(fresh).clone();
            mailbox.take_back();
            freed.push(FreeAgent::new(&kernel, record, mailbox.clone(), home.clone()));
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
                    kernel.office(|office| office.post(item))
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
        self.drop_requests();
        if self.world.guard.is_some() {
            self.dismiss_rows();
            let alive: Vec<_> = self
                .state
                .slots
                .of
                .iter()
                .filter(|(_, slot)| slot.life() == Life::Alive)
                .map(|(id, _)| id)
                .collect();
            alive.into_iter().for_each(|agent| _ = self.state.slots.doom(agent, Exit::Stopped));
            self.settle(None);
        }
        // Those that were born meanwhile, or that cannot be called because the world is away or broken.
        let left: Vec<_> = self.state.slots.of.iter().map(|(agent, _)| agent).collect();
        left.into_iter().for_each(|agent| self.forget(agent, Some(&Exit::Aborted)));
        self.state.slots.doomed.clear();
        self.ending.clear();
        self.dispatch_all();
        self.abandon_mail();
    }
}

/// Every held agent ends, and the groups go back to the kernel.
impl Drop for Stage {
    fn drop(&mut self) {
        self.wait_for_tasks();
        self.world.guard =
            self.world.guard.take().or_else(|| self.world.lock.clone().try_write_owned().ok());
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
