//! A stage as one node's part of a run.
//!
//! Every node sets the whole run up alike, so all agree on identities and roles. Each then keeps its
//! own agents. The others stay in its ledger, and mail for them waits until the nodes exchange it.

use super::Stage;
use crate::{Loader, RoleEvent, Saver};
use rolecall_kernel::{
    AgentId, Exit, Notice, Result, RoleError,
    custody::{Change, Issuer, Item, Office, split, wire},
    decode, encode,
};
use std::{mem::take, sync::Arc};

const MAX_LETTER: usize = 64 << 20;

pub(super) struct NodePart {
    node: usize,
    pub nodes: usize,
    /// By index, for the agents of the set-up. Later indexes go round the nodes.
    owners: Vec<u16>,
    seats: Vec<Notice>,
    items: Vec<Item>,
}

impl NodePart {
    pub fn issuer(&self) -> Issuer {
        Issuer(self.node as u16)
    }

    /// An agent's node, if that is another.
    pub fn other(&self, agent: AgentId) -> Option<usize> {
        let node =
            self.owners.get(agent.index()).map_or(agent.index() % self.nodes, |it| (*it).into());
        (agent.issuer().is_stage() && node != self.node).then_some(node)
    }

    /// Keeps a change of roles for the other nodes. False if it is of their agents.
    pub fn note(&mut self, notice: &Notice) -> bool {
        let (Notice::Joined(agent, _) | Notice::Left(agent, _)) = *notice else { return true };
        let is_here = self.other(agent).is_none();
        self.seats.extend(is_here.then(|| notice.clone()));
        is_here
    }

    /// Takes out what is for other nodes.
    pub fn keep(&mut self, outgoing: &mut Vec<Item>) {
        let items =
            Vec::from_iter(outgoing.extract_if(.., |it| self.other(it.receiver().agent).is_some()));
        self.items.extend(items);
    }
}

impl Stage {
    /// Keeps the agents of one node. `places` has every agent with its node.
    pub fn divide(&mut self, node: usize, nodes: usize, places: &[(AgentId, usize)]) -> Result {
        self.sync()?;
        let mut owners = Vec::from_iter((0..self.indexes).map(|index| (index % nodes) as u16));
        places.iter().for_each(|(agent, node)| owners[agent.index()] = (node % nodes) as u16);
        let part = NodePart { node, nodes, owners, seats: Vec::new(), items: Vec::new() };
        let (state, is_here) = (&mut self.state, |agent| part.other(agent).is_none());
        state.vacant.retain(|agent| is_here(*agent));
        state.links.retain(|agent, _| is_here(*agent));
        for roster in &mut state.ledger.rosters {
            roster.watchers.retain(|watcher| is_here(watcher.agent));
            let others = roster.players().filter(|agent| roster.followed && !is_here(*agent));
            state.role_events.extend(others.map(|agent| RoleEvent::Left(agent, roster.role)));
        }
        for (agent, _) in places.iter().filter(|(agent, _)| !is_here(*agent)) {
            state.wakes.remove(*agent);
            self.timers.extract(*agent);
        }
        // The set-up's mail counts once.
        if node > 0 {
            (self.post.stamped, self.post.handled, self.post.dead, self.post.reported) =
                Default::default();
        }
        self.indexes = self.indexes.next_multiple_of(nodes) + node;
        self.part = Some(Box::new(part));
        self.dismiss_visitors()?;
        Ok(self.sync()?)
    }

    /// What the other nodes must hear of, or nothing. The stage must have been synced.
    pub fn export(&mut self) -> Result<Vec<u8>> {
        let (kernel, ledger) = (self.kernel().clone(), &self.state.ledger);
        if let Some(ruled) =
            ledger.rosters.iter().find(|it| ledger.groups[it.group].rules.is_some())
        {
            return Err(RoleError::Shared(split(&ruled.path).0.into()).into());
        }
        let Some(part) = self.part.as_mut().filter(|it| it.seats.len() + it.items.len() > 0) else {
            return Ok(Vec::new());
        };
        let seats = take(&mut part.seats).into_iter().filter_map(|notice| match notice {
            Notice::Joined(agent, role) => Some((agent, kernel.role_name(role), true)),
            Notice::Left(agent, role) => Some((agent, kernel.role_name(role), false)),
            _ => None,
        });
        let (seats, mut mail, mut bytes) =
            (Vec::from_iter(seats), vec![Vec::new(); part.nodes], Vec::new());
        let items = Vec::from_iter(
            take(&mut part.items).into_iter().map(|it| (part.other(it.receiver().agent), it)),
        );
        for (node, item) in items {
            if let Err(why) =
                wire::write(&kernel, &item, &mut mail[node.unwrap_or_default()], MAX_LETTER)
            {
                self.post.exported -= u64::from(item.is_letter());
                self.bounce(item, why, &Exit::Unknown);
            }
        }
        encode(&(seats, mail), &mut bytes).map(|()| bytes)
    }

    /// Takes in all nodes' exports, in their order: first the changes of role, and then the mail.
    pub fn import(&mut self, exports: &[&[u8]]) -> Result {
        let (node, mut mails) = (self.part.as_ref().map_or(0, |part| part.node), Vec::new());
        for (_, mut bytes) in
            exports.iter().copied().enumerate().filter(|it| it.0 != node && !it.1.is_empty())
        {
            let seats: Vec<(AgentId, Arc<str>, bool)> = decode(&mut bytes)?;
            for (agent, role, joins) in seats {
                let role = self.kernel().role::<()>(&role)?;
                let roster = self.govern_role(role.into())?;
                self.state.ledger.apply(agent, roster, &Change::remote(role.id(), joins))?;
                self.announce_changes();
            }
            mails.extend(decode::<Vec<Vec<u8>>>(&mut bytes)?.into_iter().nth(node));
        }
        for mut bytes in mails.iter().map(Vec::as_slice) {
            while !bytes.is_empty() {
                let (item, unreadable) = wire::read(self.kernel(), &mut bytes)?;
                self.post.imported += u64::from(item.is_letter());
                match unreadable {
                    Some(why) => self.bounce(item, why, &Exit::Unknown),
                    None => self.post(item),
                }
            }
        }
        Ok(self.sync()?)
    }

    /// Writes its own agents, for other nodes to look at.
    pub fn save_agents(&self, to: &mut Saver) -> Result {
        to.put(&self.population())?;
        self.state.slots.of.iter().try_for_each(|(id, slot)| {
            let held = &self.types[slot.population()];
            held.population.show(slot.index(), &mut |agent, rng_state| {
                to.put(&(id, rng_state)).and_then(|()| to.any(agent, held.name))
            })
        })
    }

    /// Takes in copies of another node's agents, so that probes see them. It must not step until they are dismissed.
    pub fn host_visitors(&mut self, from: &mut Loader) -> Result {
        for _ in 0..from.get::<usize>()? {
            let (id, rng_state) = from.get()?;
            self.load_agent(id, from.any()?, rng_state)?;
        }
        Ok(())
    }

    /// Drops the agents of other nodes, without ending them.
    pub fn dismiss_visitors(&mut self) -> Result {
        let Some(part) = &self.part else { return Ok(()) };
        for visitor in Vec::from_iter(self.agents().filter(|agent| part.other(*agent).is_some())) {
            self.forget_line_ups(visitor);
            let slot = self.state.slots.of.remove(visitor).expect("it was just listed");
            self.types[slot.population()].population.discard(slot.index())?;
        }
        Ok(())
    }
}
