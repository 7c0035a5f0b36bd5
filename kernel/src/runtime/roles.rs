//! Naming roles, and changing who plays them.

use crate::{
    AgentId, AnyRole, Event, Kernel, Notice, Role, RoleError, RoleId, Time, Topic,
    mail::Signal,
    organisation::{Change, Order, Verdict, split},
};
use std::sync::Arc;

impl Kernel {
    /// A role whose name, `group/role`, is made at run time. The kernel keeps the name for good.
    pub fn role<M>(&self, path: &str) -> Result<Role<M>, RoleError> {
        let role = Role::unannounced(path)?;
        self.core.directory.announce(role.id(), path).map(|()| role)
    }

    /// A role's name, as `group/role`.
    pub fn role_name(&self, role: impl Into<AnyRole>) -> Arc<str> {
        self.core.directory.name(role.into()).path
    }

    #[doc(hidden)]
    pub fn announce_role(&self, time: Time, notice: &Notice) {
        if let (Some(node), Notice::Joined(agent, role) | Notice::Left(agent, role)) =
            (&self.core.node, notice)
            && !self.core.is_remote(*agent)
            && self.core.shares(self.core.directory.name((*role).into()).group)
        {
            _ = node.outbox.push(Signal::Notice(notice.clone()).for_agent(AgentId::NOBODY), None);
        }
        match *notice {
            Notice::Joined(agent, role) => {
                self.announce(Topic::Organisation, || (time, Event::Joined { agent, role }))
            }
            Notice::Left(agent, role) => {
                self.announce(Topic::Organisation, || (time, Event::Left { agent, role }))
            }
            Notice::Ended(..) => {}
        }
    }

    /// Whether anybody must hear of every change of players.
    #[doc(hidden)]
    pub fn wants_player_changes(&self) -> bool {
        self.core.hooks.wants(Topic::Organisation) || self.core.node.is_some()
    }

    #[doc(hidden)]
    pub fn allow(&self, change: &Change) -> Result<(), RoleError> {
        let Change::Create(requested, _) = change else { return Ok(()) };
        let name = self.core.directory.name(requested.role);
        self.allow_rules(name.group, split(&name.path).0)
    }

    #[doc(hidden)]
    pub fn organise(&self, agent: AgentId, change: &Change) -> Verdict {
        let (role, mut heard) = (change.role(), Vec::new());
        let name = self.core.directory.name(role);
        if let Err(refusal) = self.allow(change) {
            return Verdict::Done(Err(refusal));
        }
        self.core.learn_mail(change);
        let verdict = self.core.directory.with(name.group, |entry| {
            if let Some(inbox) = &entry.governor {
                return Verdict::Governed(inbox.clone());
            }
            let ledger = entry.ledger();
            ledger.hooked = self.wants_player_changes();
            let roster = ledger.open_roster(role.id, &name);
            let result = ledger.apply(agent, roster, change);
            // Posted under the group's lock, so that watchers hear of changes in their order.
            ledger.announce_changes(
                |item| drop(self.core.post(item, None)),
                |notice, _| heard.push(notice),
            );
            Verdict::Done(result)
        });
        heard.iter().for_each(|notice| self.announce_role(self.now(), notice));
        verdict
    }

    /// Makes a change that cannot be refused, without waiting for a governing stage.
    #[doc(hidden)]
    pub fn arrange(&self, agent: AgentId, change: Change) {
        while let Verdict::Governed(inbox) = self.organise(agent, &change) {
            // A stage gives its groups back before it closes its inbox.
            if inbox.order(Order::Organise(agent, change.clone(), None)) {
                break;
            }
        }
    }

    pub(crate) fn vacate(&self, agent: AgentId, role: RoleId) {
        self.arrange(agent, Change::Vacate(role.into()));
    }
}
