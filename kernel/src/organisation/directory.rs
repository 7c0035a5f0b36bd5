//! The kernel's table of groups, for free agents and the host.
//!
//! A group that a stage governs is changed by that stage alone. Its entry here is a copy, which the
//! stage renews in batches and which is indexed only if somebody reads it.

use super::{GroupState, GroupUpdate, Ledger, Move, RoleName, Route, split};
use crate::{
    AnyRole, Notice, RoleError, RoleId,
    mail::{Draft, Item, Mailbox, Signal},
    role::GroupId,
};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
use std::sync::Arc;

const MAX_NAMES: usize = 2_000_000;

pub struct Entry {
    ledger: Ledger,
    published: Option<GroupState>,
    moves: Vec<Move>,
    /// The inbox of the governing stage.
    pub governor: Option<Arc<Mailbox>>,
}

impl Entry {
    pub fn ledger(&mut self) -> &mut Ledger {
        if let Some(state) = self.published.take() {
            self.ledger = Ledger::sparse();
            self.ledger.import(state);
        }
        if !self.moves.is_empty() {
            self.ledger.replay(std::mem::take(&mut self.moves));
        }
        &mut self.ledger
    }

    /// Forgets the members and the governor.
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn publish(&mut self, update: GroupUpdate) {
        match update {
            GroupUpdate::Whole(state) => (self.published, self.moves) = (Some(state), Vec::new()),
            GroupUpdate::Changes(moves) => self.moves.extend(moves),
        }
    }
}

impl Default for Entry {
    fn default() -> Self {
        Self { ledger: Ledger::sparse(), published: None, moves: Vec::new(), governor: None }
    }
}

#[derive(Default)]
pub struct Directory {
    groups: DashMap<GroupId, Entry, FxBuildHasher>,
    names: DashMap<RoleId, RoleName, FxBuildHasher>,
}

pub enum Verdict {
    Done(Result<(), RoleError>),
    /// The change is for the stage with this inbox to make.
    Governed(Arc<Mailbox>),
}

impl Directory {
    pub fn names(&self) -> Vec<Arc<str>> {
        self.names.iter().map(|name| name.path.clone()).collect()
    }

    pub fn name(&self, role: AnyRole) -> RoleName {
        match self.names.get(&role.id) {
            Some(name) => name.clone(),
            None => self.learn(role.id, role.path),
        }
    }

    fn learn(&self, role: RoleId, path: &str) -> RoleName {
        if path.is_empty() {
            // A handle from another kernel: nobody has played the role here.
            return RoleName { path: "?/?".into(), group: GroupId::of("?") };
        }
        let name = || RoleName { path: path.into(), group: GroupId::of(split(path).0) };
        self.names.entry(role).or_insert_with(name).clone()
    }

    /// Works on a group's entry, which is dropped again if that leaves it blank.
    pub fn with<T>(&self, group: GroupId, work: impl FnOnce(&mut Entry) -> T) -> T {
        let mut entry = match self.groups.entry(group) {
            dashmap::Entry::Occupied(entry) => entry,
            dashmap::Entry::Vacant(entry) => entry.insert_entry(Entry::default()),
        };
        let result = work(entry.get_mut());
        if entry.get().governor.is_none() && entry.get_mut().ledger().is_blank() {
            entry.remove();
        }
        result
    }

    pub fn announce(&self, role: RoleId, path: &str) -> Result<(), RoleError> {
        if !self.names.contains_key(&role) {
            if self.names.len() >= MAX_NAMES {
                return Err(RoleError::TooMany(MAX_NAMES));
            }
            self.learn(role, path);
        }
        Ok(())
    }

    /// Reads the ledger of a role's group, given the number of the role's roster.
    pub fn with_roster<T>(&self, role: AnyRole, read: impl FnOnce(&mut Ledger, usize) -> T) -> T {
        let name = self.name(role);
        self.with(name.group, |entry| {
            let roster = entry.ledger().open_roster(role.id, &name);
            read(entry.ledger(), roster)
        })
    }

    pub fn governor(&self, role: AnyRole) -> Option<Arc<Mailbox>> {
        self.groups.get(&self.name(role).group)?.governor.clone()
    }

    pub fn route(&self, draft: &Draft) -> Route {
        match draft.role() {
            Some(role) => self.with_roster(role, |ledger, roster| ledger.route(draft, roster)),
            None => Route::direct(draft.origin.role, draft.target),
        }
    }
}

impl Ledger {
    /// Turns the news into notices for watchers, and gives each piece to `heard` as well.
    pub fn announce_changes(
        &mut self,
        mut post: impl FnMut(Item),
        mut heard: impl FnMut(Notice, bool),
    ) {
        for news in self.news.drain(..) {
            let roster = &self.rosters[news.roster];
            let notice =
                if news.joined { Notice::Joined } else { Notice::Left }(news.agent, roster.role);
            for watcher in roster.watchers.iter().filter(|watcher| watcher.agent != news.agent) {
                post(Signal::Notice(notice.clone()).to(*watcher));
            }
            heard(notice, roster.followed);
        }
    }
}
