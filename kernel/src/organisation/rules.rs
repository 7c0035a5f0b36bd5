//! What a group demands of its members.

use crate::{AgentId, AnyRole, RoleId};
use std::{
    ops::{Bound, RangeBounds},
    sync::Arc,
};

type Gatekeeper = Arc<dyn Fn(&Candidate) -> bool + Send + Sync>;

/// A group's gatekeeper, role bounds and incompatibilities.
///
/// ```
/// # use rolecall_kernel::{Role, Rules};
/// const JUDGE: Role = Role::new("court/judge");
/// const JUROR: Role = Role::new("court/juror");
/// let rules = Rules::new()
///     .players(JUDGE, 1..=1)
///     .incompatible(JUDGE, JUROR)
///     .gatekeeper(|candidate| candidate.pass == Some("sworn in"));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Rules {
    #[doc(hidden)]
    pub bounds: Vec<(RoleId, usize, usize)>,
    #[doc(hidden)]
    pub incompatible: Vec<(RoleId, RoleId)>,
    #[doc(hidden)]
    pub gatekeeper: Option<Gatekeeper>,
}

/// An agent that asks a gatekeeper for a role.
#[derive(Debug)]
#[non_exhaustive]
pub struct Candidate<'a> {
    /// The agent.
    pub agent: AgentId,
    /// The role, as `group/role`.
    pub role: &'a str,
    /// What it gave to [`Role::with_pass`](crate::Role::with_pass).
    pub pass: Option<&'a str>,
}

impl Rules {
    /// No rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Bounds a role's number of players. The maximum is enforced, while the minimum only decides
    /// whether the group is well-formed.
    pub fn players(mut self, role: impl Into<AnyRole>, range: impl RangeBounds<usize>) -> Self {
        let least = match range.start_bound() {
            Bound::Included(least) => *least,
            Bound::Excluded(below) => below.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let most = match range.end_bound() {
            Bound::Included(most) => *most,
            Bound::Excluded(above) => above.saturating_sub(1),
            Bound::Unbounded => usize::MAX,
        };
        self.bounds.push((role.into().id, least, most));
        self
    }

    /// Forbids one agent to play both of these roles of the group.
    pub fn incompatible(mut self, one: impl Into<AnyRole>, other: impl Into<AnyRole>) -> Self {
        let (one, other) = (one.into().id, other.into().id);
        self.incompatible.extend([(one, other), (other, one)]);
        self
    }

    /// Guards the group: `admits` decides who may join, and outsiders can write to the manager
    /// alone. It runs under the group's lock, so it must not call the kernel.
    pub fn gatekeeper(
        mut self,
        admits: impl Fn(&Candidate) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.gatekeeper = Some(Arc::new(admits));
        self
    }
}
