//! Typed handles on roles and agents.
//!
//! A role is known by a hash of its name, so a handle can be a constant, needs no global table,
//! and means the same in every process.

use crate::{AgentId, RoleError, payload::MailKind};
use serde::{Deserialize, Serialize};
use std::{
    cell::RefCell,
    cmp::Ordering,
    collections::BTreeSet,
    fmt,
    hash::{Hash, Hasher},
    marker::PhantomData,
    num::NonZeroU64,
    sync::Arc,
};
use xxhash_rust::const_xxh3::xxh3_64;

/// A role without its message type. [`Kernel::role_name`](crate::Kernel::role_name) gives its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RoleId(NonZeroU64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GroupId(pub u64);

impl RoleId {
    pub(crate) const fn of(path: &str) -> Self {
        Self(NonZeroU64::new(xxh3_64(path.as_bytes()) | 1).unwrap())
    }
}

impl GroupId {
    pub fn of(name: &str) -> Self {
        Self(xxh3_64(name.as_bytes()))
    }
}

/// Whether `path` is two names around one slash.
pub const fn is_path(path: &str) -> bool {
    let (bytes, mut slashes, mut at) = (path.as_bytes(), 0, 0);
    while at < bytes.len() {
        slashes += (bytes[at] == b'/') as usize;
        at += 1;
    }
    slashes == 1 && bytes[0] != b'/' && bytes[at - 1] != b'/'
}

/// A role of any message type, as activators, probes and watches take it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "Nameless")]
pub struct AnyRole {
    pub(crate) id: RoleId,
    /// Empty when the name is in the kernel's table only.
    #[serde(skip)]
    pub(crate) path: &'static str,
}

#[derive(Serialize)]
struct Nameless {
    id: RoleId,
}

thread_local! {
    static WRITTEN: RefCell<Option<BTreeSet<&'static str>>> = const { RefCell::new(None) };
}

impl From<AnyRole> for Nameless {
    fn from(role: AnyRole) -> Self {
        WRITTEN.with_borrow_mut(|names| {
            names.iter_mut().for_each(|it| it.extend(role.constant_name()))
        });
        Self { id: role.id }
    }
}

/// The names of the constant roles that `write` serialises. A handle loses its name as data, and an
/// agent may hold one that the kernel has not heard of yet.
pub fn names_written<T>(write: impl FnOnce() -> T) -> (T, BTreeSet<&'static str>) {
    WRITTEN.set(Some(BTreeSet::new()));
    (write(), WRITTEN.take().unwrap_or_default())
}

impl AnyRole {
    /// The role's identity.
    #[inline]
    pub fn id(self) -> RoleId {
        self.id
    }

    /// The name of a role that was written as a constant.
    #[doc(hidden)]
    pub fn constant_name(self) -> Option<&'static str> {
        Some(self.path).filter(|path| !path.is_empty())
    }
}

impl From<RoleId> for AnyRole {
    fn from(id: RoleId) -> Self {
        Self { id, path: "" }
    }
}

/// A role in a group, whose players take mail of type `M`.
///
/// ```
/// # use rolecall_kernel::Role;
/// const SHEEP: Role = Role::new("meadow/sheep");
/// const LOGGER: Role<String> = Role::new("services/logger");
/// ```
///
/// The wrong message does not compile:
///
/// ```compile_fail
/// # use rolecall_kernel::{Kernel, Role};
/// # const LOGGER: Role<String> = Role::new("services/logger");
/// # async fn log(kernel: Kernel) {
/// kernel.send(LOGGER, 7).await;
/// # }
/// ```
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Role<M = ()> {
    pub(crate) any: AnyRole,
    mail: PhantomData<fn(M)>,
}

impl<M> Role<M> {
    /// The role written `group/role`. For a name made at run time, see
    /// [`Kernel::role`](crate::Kernel::role).
    ///
    /// # Panics
    /// If the name is not of that form. In a constant, that is a compile error.
    pub const fn new(path: &'static str) -> Self {
        assert!(is_path(path), "a role is written `group/role`");
        Self::typed(AnyRole { id: RoleId::of(path), path })
    }

    /// A role whose name no kernel has been told yet.
    #[doc(hidden)]
    pub fn unannounced(path: &str) -> Result<Self, RoleError> {
        let role = is_path(path).then(|| Self::typed(RoleId::of(path).into()));
        role.ok_or_else(|| RoleError::BadName(path.into()))
    }

    pub(crate) const fn typed(any: AnyRole) -> Self {
        Self { any, mail: PhantomData }
    }

    /// The role's identity.
    #[inline]
    pub fn id(self) -> RoleId {
        self.any.id
    }

    /// The address of one player.
    pub fn at(self, agent: AgentId) -> Address<M> {
        Address::new(agent, Some(self.id()))
    }

    /// The players, taken in turn instead of at random.
    pub fn in_rotation(self) -> To<M> {
        To::new(Target::Next(self.any))
    }

    /// The manager of this role's group, to whom outsiders may write even if the group is guarded.
    pub fn manager<T>(self) -> To<T> {
        To::new(Target::Manager(self.any))
    }

    /// This role, to be joined with a pass for the group's gatekeeper.
    pub fn with_pass(self, pass: impl Into<String>) -> WithPass<M> {
        WithPass(self, pass.into())
    }
}

impl<M> From<Role<M>> for AnyRole {
    #[inline]
    fn from(role: Role<M>) -> Self {
        role.any
    }
}

/// A role and a pass. See [`Role::with_pass`].
pub struct WithPass<M>(Role<M>, String);

/// One agent, which takes mail of type `M`. It never reaches another agent.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Address<M = ()> {
    agent: AgentId,
    role: Option<RoleId>,
    #[serde(skip)]
    mail: PhantomData<fn(M)>,
}

impl<M> Address<M> {
    #[doc(hidden)]
    pub fn cast<N>(self) -> Address<N> {
        Address::new(self.agent, self.role)
    }

    #[doc(hidden)]
    pub fn new(agent: AgentId, role: Option<RoleId>) -> Self {
        Self { agent, role, mail: PhantomData }
    }

    /// The agent.
    pub fn id(self) -> AgentId {
        self.agent
    }
}

impl<M> From<Address<M>> for AgentId {
    fn from(address: Address<M>) -> Self {
        address.agent
    }
}

/// Where one message goes. An [`Address`] converts into it, and so does a [`Role`], for one player
/// chosen at random.
pub struct To<M> {
    #[doc(hidden)]
    pub target: Target,
    mail: PhantomData<fn(M)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Target {
    Agent(AgentId, Option<RoleId>),
    /// Like `Agent`, but past the guard, and whether or not the role is still played.
    Reply(AgentId, Option<RoleId>),
    Any(AnyRole),
    Next(AnyRole),
    All(AnyRole),
    Manager(AnyRole),
}

impl Target {
    pub fn role(self) -> Option<AnyRole> {
        match self {
            Self::Agent(_, role) | Self::Reply(_, role) => role.map(AnyRole::from),
            Self::Any(role) | Self::Next(role) | Self::All(role) | Self::Manager(role) => {
                Some(role)
            }
        }
    }
}

impl<M> To<M> {
    pub(crate) fn new(target: Target) -> Self {
        Self { target, mail: PhantomData }
    }
}

impl<M> From<Role<M>> for To<M> {
    fn from(role: Role<M>) -> Self {
        Self::new(Target::Any(role.any))
    }
}

impl<M> From<Address<M>> for To<M> {
    fn from(address: Address<M>) -> Self {
        Self::new(Target::Agent(address.agent, address.role))
    }
}

/// What mail of type `M` can be sent to: a [`Role`], an [`Address`] or a [`To`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` takes no mail of type `{M}`",
    note = "send to a `Role<{M}>` or an `Address<{M}>`; `ROLE.at(id)` makes an address of an identity"
)]
pub trait Recipient<M>: Into<To<M>> {}

impl<M> Recipient<M> for Role<M> {}
impl<M> Recipient<M> for Address<M> {}
impl<M> Recipient<M> for To<M> {}

impl<M> Copy for To<M> {}
impl<M> Clone for To<M> {
    fn clone(&self) -> Self {
        *self
    }
}

// Derives would ask the same traits of `M`.
macro_rules! handle {
    ($handle:ident, $this:ident => $key:expr, $shown:expr) => {
        impl<M> Copy for $handle<M> {}
        impl<M> Clone for $handle<M> {
            fn clone(&self) -> Self {
                *self
            }
        }
        impl<M> Eq for $handle<M> {}
        impl<M> PartialEq for $handle<M> {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                let key = |$this: &Self| $key;
                key(self) == key(other)
            }
        }
        impl<M> Hash for $handle<M> {
            fn hash<H: Hasher>(&self, hasher: &mut H) {
                let $this = self;
                $key.hash(hasher);
            }
        }
        impl<M> PartialOrd for $handle<M> {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }
        impl<M> Ord for $handle<M> {
            fn cmp(&self, other: &Self) -> Ordering {
                let key = |$this: &Self| $key;
                key(self).cmp(&key(other))
            }
        }
        impl<M> fmt::Debug for $handle<M> {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                let $this = self;
                f.debug_tuple(stringify!($handle)).field(&$shown).finish()
            }
        }
    };
}
handle!(Role, role => role.any.id, role.any);
handle!(Address, address => (address.agent, address.role), address.agent);

/// The roles that an agent with mail type `M` is to play: `()` for none, one [`Role`], or a tuple,
/// array or vector of them. Only Rolecall implements it.
#[diagnostic::on_unimplemented(
    message = "an agent whose `Mail` is `{M}` cannot play `{Self}`",
    note = "an agent can play `Role<T>` when its `Mail` is `T` or implements `From<T>`"
)]
pub trait Roles<M> {
    #[doc(hidden)]
    fn requests(self, requests: &mut RoleRequests);

    #[doc(hidden)]
    fn single(&self) -> Option<SingleRole> {
        None
    }
}

/// One role without a pass, which unlike a [`RoleRequests`] costs nothing to make and to drop.
#[derive(Clone, Copy)]
pub struct SingleRole(pub AnyRole, &'static MailKind);

impl SingleRole {
    #[inline(always)]
    pub fn requested(self) -> RoleRequest {
        RoleRequest { role: self.0, mail: self.1, pass: None }
    }

    pub fn requests(self) -> RoleRequests {
        RoleRequests(smallvec::smallvec![self.requested()])
    }
}

/// A role, as one agent asks to play it.
#[derive(Clone)]
pub struct RoleRequest {
    pub role: AnyRole,
    pub mail: &'static MailKind,
    pub pass: Option<Arc<String>>,
}

/// Roles with their message types erased.
#[derive(Clone, Default)]
pub struct RoleRequests(pub smallvec::SmallVec<[RoleRequest; 1]>);

impl RoleRequests {
    #[inline]
    pub fn of<M>(roles: impl Roles<M>) -> Self {
        let mut requests = Self::default();
        roles.requests(&mut requests);
        requests
    }
}

impl<M> Roles<M> for () {
    fn requests(self, _: &mut RoleRequests) {}
}

impl<T: Send + 'static, M: From<T> + Send + 'static> Roles<M> for Role<T> {
    #[inline]
    fn requests(self, requests: &mut RoleRequests) {
        requests.0.push(SingleRole(self.any, MailKind::of::<T, M>()).requested());
    }

    #[inline(always)]
    fn single(&self) -> Option<SingleRole> {
        Some(SingleRole(self.any, MailKind::of::<T, M>()))
    }
}

impl<T: Send + 'static, M: From<T> + Send + 'static> Roles<M> for WithPass<T> {
    fn requests(self, requests: &mut RoleRequests) {
        let pass = Some(self.1.into());
        requests.0.push(RoleRequest { role: self.0.any, mail: MailKind::of::<T, M>(), pass });
    }
}

impl<M, A: Roles<M>, B: Roles<M>> Roles<M> for (A, B) {
    fn requests(self, requests: &mut RoleRequests) {
        self.0.requests(requests);
        self.1.requests(requests);
    }
}

impl<M, A: Roles<M>, B: Roles<M>, C: Roles<M>> Roles<M> for (A, B, C) {
    fn requests(self, requests: &mut RoleRequests) {
        ((self.0, self.1), self.2).requests(requests);
    }
}

impl<M, R: Roles<M>> Roles<M> for Vec<R> {
    fn requests(self, requests: &mut RoleRequests) {
        self.into_iter().for_each(|role| role.requests(requests));
    }
}

impl<M, R: Roles<M>, const N: usize> Roles<M> for [R; N] {
    fn requests(self, requests: &mut RoleRequests) {
        self.into_iter().for_each(|role| role.requests(requests));
    }
}
