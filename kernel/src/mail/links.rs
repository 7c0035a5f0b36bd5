//! All that an agent has to do with others, so that a change of custody moves one record.

use super::{AnswerKind, OpenQuestion};
use crate::{RoleId, Ticket};
use std::collections::{BTreeMap, BTreeSet};
use tokio_util::sync::DropGuard;

#[derive(Default)]
pub struct Links {
    /// Whether it has been free, and so has a mailbox, before a stage came to hold it.
    pub adopted: bool,
    /// Roles that it plays in the kernel's directory, as opposed to a stage's own ledger.
    pub roles: Vec<RoleId>,
    pub watched_roles: Vec<RoleId>,
    pub watchers: Vec<Ticket>,
    /// Questions that it has received and not answered.
    pub owed: BTreeSet<Ticket>,
    pub questions: BTreeMap<Ticket, (OpenQuestion, AnswerKind)>,
    /// Ends the futures that it has spawned.
    pub spawned: Option<DropGuard>,
}
