//! Choosing the receivers of a message.

use super::Ledger;
use crate::{AgentId, RoleId, Undelivered, mail::Draft, role::Target};
use smallvec::{SmallVec, smallvec};

pub struct Route {
    /// Never empty: a message that nobody can receive is returned to its sender.
    pub receivers: SmallVec<[AgentId; 2]>,
    pub from_role: Option<RoleId>,
    pub to_role: Option<RoleId>,
    pub refusal: Option<Undelivered>,
}

impl Route {
    /// The route to an agent, with no look at any group.
    #[inline]
    pub fn direct(from_role: Option<RoleId>, target: Target) -> Self {
        let (Target::Agent(to, to_role) | Target::Reply(to, to_role)) = target else {
            unreachable!("a role's players are found in a ledger")
        };
        Self { receivers: smallvec![to], from_role, to_role, refusal: None }
    }

    /// The route to a role that is in no ledger.
    pub fn nowhere(draft: &Draft) -> Self {
        let (to, why) = match draft.target {
            Target::Agent(to, _) => (to, Undelivered::RoleLeft),
            _ => (draft.origin.by, Undelivered::NoPlayer),
        };
        let to_role = draft.target.role().map(|role| role.id);
        Self { receivers: smallvec![to], from_role: draft.origin.role, to_role, refusal: Some(why) }
    }
}

impl Draft {
    /// The role that a ledger must be asked about, if any.
    #[inline]
    pub fn role(&self) -> Option<crate::AnyRole> {
        if let Target::Reply(..) = self.target { None } else { self.target.role() }
    }
}

impl Ledger {
    /// The role that an agent has in a group, preferably the one in which it acts.
    pub fn role_in(
        &self,
        agent: AgentId,
        group: Option<usize>,
        acting: Option<RoleId>,
    ) -> Option<RoleId> {
        let departed = if self.departed.is_empty() { None } else { self.departed.get(&agent) };
        let rosters = self
            .seats(agent)
            .map(|seat| seat.roster as usize)
            .chain(departed.into_iter().flatten().copied());
        let rosters = rosters.map(|roster| &self.rosters[roster]);
        let mut roles = rosters
            .filter(|roster| group.is_none_or(|group| roster.group == group))
            .map(|roster| roster.role);
        let first = roles.next()?;
        Some(roles.find(|role| Some(*role) == acting).unwrap_or(first))
    }

    pub fn route(&mut self, draft: &Draft, number: usize) -> Route {
        let (sender, group) = (draft.origin.by, self.rosters[number].group);
        let member = self.role_in(sender, Some(group), draft.origin.role);
        let mut to_role = Some(self.rosters[number].role);
        let mut receivers = SmallVec::new();
        match draft.target {
            Target::Agent(to, _) | Target::Reply(to, _) => {
                receivers.extend(self.seat(to, number).map(|_| to))
            }
            Target::Any(_) => receivers.extend(self.rosters[number].any(sender, draft.draw)),
            Target::Next(_) => receivers.extend(self.rosters[number].next(sender)),
            Target::All(_) => {
                receivers.extend(self.rosters[number].players().filter(|to| *to != sender))
            }
            Target::Manager(_) => {
                receivers.extend(self.manager(group).filter(|manager| *manager != sender));
                to_role = receivers
                    .first()
                    .and_then(|manager| self.role_in(*manager, Some(group), to_role));
            }
        }
        let from_role = member.filter(|_| !draft.keeps_role).or(draft.origin.role);
        let guarded =
            self.groups[group].rules.as_ref().is_some_and(|rules| rules.gatekeeper.is_some());
        let to_manager = |ledger: &mut Self| match draft.target {
            Target::Agent(to, _) => ledger.manager(group) == Some(to),
            target => matches!(target, Target::Manager(_)),
        };
        if guarded && member.is_none() && !to_manager(self) {
            return Route {
                from_role,
                refusal: Some(Undelivered::AccessDenied),
                ..Route::nowhere(draft)
            };
        }
        if receivers.is_empty() {
            return Route { from_role, ..Route::nowhere(draft) };
        }
        Route { receivers, from_role, to_role, refusal: None }
    }
}
