//! The kernel's table of groups, for free agents and the host.
//!
//! A group that a stage governs is changed by that stage alone. Its entry here is a copy, which the
//! stage renews in batches and which is indexed only if somebody reads it.

use super::{Change, Edition, GroupState, Ledger, Move, RoleName, Route, split};
use crate::{
    AgentId, AnyRole, Event, Kernel, Notice, Role, RoleError, RoleId, Time, Topic,
    mail::{Item, Mailbox, Signal},
    outbox::Draft,
    role::GroupId,
    stage::Order,
};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
use std::sync::Arc;

const MAX_NAMES: usize = 2_000_000;

pub(crate) struct Entry {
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

    pub fn publish(&mut self, edition: Edition) {
        match edition {
            Edition::Whole(state) => (self.published, self.moves) = (Some(state), Vec::new()),
            Edition::Changes(moves) => self.moves.extend(moves),
        }
    }
}

impl Default for Entry {
    fn default() -> Self {
        Self { ledger: Ledger::sparse(), published: None, moves: Vec::new(), governor: None }
    }
}

#[derive(Default)]
pub(crate) struct Directory {
    groups: DashMap<GroupId, Entry, FxBuildHasher>,
    names: DashMap<RoleId, RoleName, FxBuildHasher>,
}

pub(crate) enum Verdict {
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
    pub fn tell_news(&mut self, mut post: impl FnMut(Item), mut heard: impl FnMut(Notice, bool)) {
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

impl Kernel {
    /// A role whose name, `group/role`, is made at run time. The kernel keeps the name for good.
    pub fn role<M>(&self, path: &str) -> Result<Role<M>, RoleError> {
        let (role, directory) = (Role::unannounced(path)?, &self.core.directory);
        if !directory.names.contains_key(&role.id()) {
            if directory.names.len() >= MAX_NAMES {
                return Err(RoleError::TooMany(MAX_NAMES));
            }
            directory.learn(role.id(), path);
        }
        Ok(role)
    }

    /// A role's name, as `group/role`.
    pub fn role_name(&self, role: impl Into<AnyRole>) -> Arc<str> {
        self.core.directory.name(role.into()).path
    }

    pub(crate) fn announce_role(&self, time: Time, notice: &Notice) {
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
    pub(crate) fn wants_news(&self) -> bool {
        self.core.hooks.wants(Topic::Organisation) || self.core.node.is_some()
    }

    pub(crate) fn allow(&self, change: &Change) -> Result<(), RoleError> {
        let Change::Create(casting, _) = change else { return Ok(()) };
        let name = self.core.directory.name(casting.role);
        self.allow_rules(name.group, split(&name.path).0)
    }

    pub(crate) fn organise(&self, agent: AgentId, change: &Change) -> Verdict {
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
            ledger.hooked = self.wants_news();
            let roster = ledger.open_roster(role.id, &name);
            let result = ledger.apply(agent, roster, change);
            // Posted under the group's lock, so that watchers hear of changes in their order.
            ledger
                .tell_news(|item| drop(self.core.post(item, None)), |notice, _| heard.push(notice));
            Verdict::Done(result)
        });
        heard.iter().for_each(|notice| self.announce_role(self.now(), notice));
        verdict
    }

    /// Makes a change that cannot be refused, without waiting for a governing stage.
    pub(crate) fn arrange(&self, agent: AgentId, change: Change) {
        while let Verdict::Governed(inbox) = self.organise(agent, &change) {
            // A stage gives its groups back before it closes its inbox.
            if Order::Organise(agent, change.clone(), None).send(&inbox) {
                break;
            }
        }
    }

    pub(crate) fn vacate(&self, agent: AgentId, role: RoleId) {
        self.arrange(agent, Change::Vacate(role.into()));
    }
}
