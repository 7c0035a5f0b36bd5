//! Groups and roles.
//!
//! One [`Ledger`] type holds the rules. The kernel's directory keeps a small ledger for each group,
//! and a stage keeps one for all the groups that it governs.

mod column;
mod directory;
mod ledger;
mod roster;
mod route;
mod rules;

pub use directory::{Directory, Verdict};
pub use ledger::{GroupState, GroupUpdate, Ledger, Move, Seat};
pub use route::Route;
pub use rules::{Candidate, Rules};

use crate::{
    AgentId, AnyRole, Role, RoleError, Ticket,
    payload::MailKind,
    role::{GroupId, RoleRequest, RoleRequests},
};
use std::sync::Arc;
use tokio::sync::oneshot::Sender;

/// A role's name and group.
#[derive(Clone)]
pub struct RoleName {
    pub path: Arc<str>,
    pub group: GroupId,
}

/// The two halves of `group/role`.
pub fn split(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}

/// What one agent asks of the organisation.
#[derive(Clone)]
pub enum Change {
    Join(RoleRequest),
    Create(RoleRequest, Arc<Rules>),
    Leave(AnyRole),
    Watch(AnyRole, Ticket),
    Unwatch(AnyRole, Ticket),
    /// The agent has ended, and gives up this role or its watch on it.
    Vacate(AnyRole),
}

impl Change {
    pub fn create<T: Send + 'static, M: From<T> + Send + 'static>(
        role: Role<T>,
        rules: Rules,
    ) -> Self {
        Self::Create(RoleRequests::of::<M>(role).0.remove(0), Arc::new(rules))
    }

    /// For an agent of another node. Its own node has checked the type of its mail.
    pub fn remote(role: crate::RoleId, joins: bool) -> Self {
        let (role, mail) = (role.into(), MailKind::of::<crate::Data, crate::Data>());
        if joins { Self::Join(RoleRequest { role, mail, pass: None }) } else { Self::Vacate(role) }
    }

    pub fn role(&self) -> AnyRole {
        match self {
            Self::Join(requested) | Self::Create(requested, _) => requested.role,
            Self::Leave(role)
            | Self::Watch(role, _)
            | Self::Unwatch(role, _)
            | Self::Vacate(role) => *role,
        }
    }

    /// Keeps an agent's own list of its roles in step with a change that was made.
    pub fn note(&self, links: &mut crate::mail::Links) {
        let role = self.role().id;
        match self {
            Self::Join(_) | Self::Create(..) => links.roles.push(role),
            Self::Leave(_) => links.roles.retain(|played| *played != role),
            Self::Watch(..) if !links.watched_roles.contains(&role) => {
                links.watched_roles.push(role)
            }
            _ => {}
        }
    }
}

/// What the kernel asks of the stage that governs a group.
pub enum Order {
    /// For an agent that the stage does not hold.
    Organise(AgentId, Change, Option<Sender<Result<(), RoleError>>>),
    Declare(String, Rules, Sender<Result<(), RoleError>>),
}
