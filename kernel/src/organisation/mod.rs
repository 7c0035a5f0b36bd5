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

pub(crate) use directory::{Directory, Verdict};
pub(crate) use ledger::{Edition, GroupState, Ledger, Move};
pub(crate) use route::Route;
pub use rules::{Candidate, Rules};

use crate::{
    AnyRole, Role, Ticket,
    mail::MailKind,
    role::{Cast, GroupId},
};
use std::sync::Arc;

/// A role, as one agent asks to play it.
#[derive(Clone)]
pub(crate) struct Casting {
    pub role: AnyRole,
    pub mail: &'static MailKind,
    pub pass: Option<Arc<String>>,
}

/// A role's name and group.
#[derive(Clone)]
pub(crate) struct RoleName {
    pub path: Arc<str>,
    pub group: GroupId,
}

/// The two halves of `group/role`.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}

/// What one agent asks of the organisation.
#[derive(Clone)]
pub(crate) enum Change {
    Join(Casting),
    Create(Casting, Arc<Rules>),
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
        Self::Create(Cast::of::<M>(role).0.remove(0), Arc::new(rules))
    }

    /// For an agent of another node. Its own node has checked the type of its mail.
    pub fn remote(role: crate::RoleId, joins: bool) -> Self {
        let (role, mail) = (role.into(), MailKind::of::<crate::Data, crate::Data>());
        if joins { Self::Join(Casting { role, mail, pass: None }) } else { Self::Vacate(role) }
    }

    pub fn role(&self) -> AnyRole {
        match self {
            Self::Join(casting) | Self::Create(casting, _) => casting.role,
            Self::Leave(role)
            | Self::Watch(role, _)
            | Self::Unwatch(role, _)
            | Self::Vacate(role) => *role,
        }
    }

    /// Keeps an agent's own list of its roles in step with a change that was made.
    pub fn note(&self, ties: &mut crate::mail::Ties) {
        let role = self.role().id;
        match self {
            Self::Join(_) | Self::Create(..) => ties.roles.push(role),
            Self::Leave(_) => ties.roles.retain(|played| *played != role),
            Self::Watch(..) if !ties.watched_roles.contains(&role) => ties.watched_roles.push(role),
            _ => {}
        }
    }
}
