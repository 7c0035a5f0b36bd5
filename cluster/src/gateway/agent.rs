//! The gateway's agent. It relays the kernel's departures, and keeps other nodes' players seated.

#[cfg(any(test, fuzzing))]
pub(crate) mod offline;
#[cfg(test)]
mod tests;

use super::{
    Traffic,
    peer::{Entry, Head, Peer},
};
use crate::{
    Server, frame,
    server::{publish, room},
};
use anyhow::Result;
use async_nats::{Client, Message};
use futures::{Stream, StreamExt};
use rolecall_kernel::{AgentId, Border, Departure, RoleId, TaskContext, decode};
use rustc_hash::FxHashMap;
use std::{collections::BTreeMap, mem::take, time::Duration};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, MissedTickBehavior, interval, sleep, timeout},
};

/// How long it goes on relaying in a shutdown, while other agents end.
const LINGER: Duration = Duration::from_secs(2);

/// To be answered once all nodes have settled.
pub(super) type Request = oneshot::Sender<()>;

pub(super) struct Agent {
    border: Border,
    client: Client,
    server: Server,
    node: u16,
    life: u64,
    room: usize,
    peers: BTreeMap<u16, Peer>,
    /// This node's players of shared roles, each with its place in the order of joining.
    seats: FxHashMap<(AgentId, RoleId), u64>,
    joins: u64,
    pings: u64,
    requests: Vec<(u64, Request)>,
    /// Its `unconfirmed` is that of nodes which have been restarted since.
    traffic: Traffic,
    published: watch::Sender<Traffic>,
}

fn introduce(peer: &mut Peer, border: &Border, role: RoleId, room: usize) {
    if peer.named.insert(role) {
        peer.add(&Entry::Role(border.kernel().role_name(role).to_string()), &[], room);
    }
}

fn seat(
    peer: &mut Peer,
    border: &Border,
    (agent, role): (AgentId, RoleId),
    joins: bool,
    room: usize,
) {
    introduce(peer, border, role, room);
    peer.add(&Entry::Seat(agent, role, joins), &[], room);
}

impl Agent {
    pub fn new(
        border: Border,
        client: Client,
        server: Server,
        (node, life): (u16, u64),
        published: watch::Sender<Traffic>,
    ) -> Self {
        let ((peers, seats, requests, traffic), room) = (Default::default(), room(&client));
        Self {
            border,
            client,
            server,
            node,
            life,
            room,
            peers,
            seats,
            joins: 0,
            pings: 0,
            requests,
            traffic,
            published,
        }
    }

    pub async fn live(
        mut self,
        cx: TaskContext<()>,
        mut frames: impl Stream<Item = Message> + Unpin,
        mut requests: mpsc::UnboundedReceiver<Request>,
    ) -> Result<()> {
        let (mut beats, mut stopped) =
            (interval(self.server.silence.min(Duration::from_secs(5)) / 10), None::<Instant>);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while stopped.is_none_or(|since| since.elapsed() < LINGER && !self.border.is_alone()) {
            tokio::select! {
                () = self.border.wait() => {}
                Some(message) = frames.next() => self.hear(message).await,
                Some(request) = requests.recv() => {
                    self.depart(false);
                    self.pings += 1;
                    self.requests.push((self.pings, request));
                    self.tell_all(&Entry::Ping(self.pings));
                }
                _ = beats.tick() => self.beat().await,
                _ = cx.recv_if(|()| false), if stopped.is_none() => stopped = Some(Instant::now()),
                () = async { sleep(Duration::from_millis(2)).await }, if stopped.is_some() => {}
            }
            self.depart(false);
            self.flush().await;
        }
        self.depart(true);
        self.tell_all(&Entry::Farewell);
        self.flush().await;
        Vec::from_iter(self.peers.keys().copied()).into_iter().for_each(|node| self.lose(node));
        _ = timeout(Duration::from_secs(1), self.client.flush()).await;
        Ok(())
    }

    fn tell_all(&mut self, entry: &Entry) {
        self.peers
            .values_mut()
            .filter(|it| it.heard.is_some())
            .for_each(|it| it.add(entry, &[], self.room));
    }

    fn depart(&mut self, last: bool) {
        let mut bytes = Vec::new();
        for departure in self.border.departures(last) {
            match departure {
                Departure::Seat(agent, role, joins) => {
                    self.joins += 1;
                    _ = if joins {
                        self.seats.insert((agent, role), self.joins)
                    } else {
                        self.seats.remove(&(agent, role))
                    };
                    let peers = self.peers.values_mut().filter(|it| it.heard.is_some());
                    peers
                        .for_each(|peer| seat(peer, &self.border, (agent, role), joins, self.room));
                }
                Departure::Mail(node, crossing) => {
                    let Some(peer) = self.peers.get_mut(&node).filter(|it| it.heard.is_some())
                    else {
                        self.border.refuse(node, crossing);
                        continue;
                    };
                    let roles = crossing.envelope().map(|it| [it.from_role, it.to_role]);
                    roles
                        .iter()
                        .flatten()
                        .flatten()
                        .for_each(|it| introduce(peer, &self.border, *it, self.room));
                    bytes.clear();
                    if self.border.write(node, crossing, &mut bytes, self.room) {
                        peer.add(&Entry::Mail, &bytes, self.room);
                        peer.letters_in_body += u64::from(roles.is_some());
                        self.traffic.sent += u64::from(roles.is_some());
                    }
                }
            }
        }
    }

    async fn flush(&mut self) {
        for (node, peer) in &mut self.peers {
            if !peer.body.is_empty() {
                peer.seal();
            }
            for frame in take(&mut peer.sealed) {
                publish(&self.client, &self.server.subject(format!("node.{node}")), frame).await;
            }
        }
        let in_reach = || self.peers.iter().filter(|(_, peer)| peer.heard.is_some());
        let unconfirmed =
            self.peers.values().map(Peer::unconfirmed).sum::<u64>() + self.traffic.unconfirmed;
        self.published.send_replace(Traffic {
            nodes: in_reach().map(|it| *it.0).collect(),
            unconfirmed,
            ..self.traffic
        });
        let settled = in_reach().map(|(_, peer)| peer.ponged).min().unwrap_or(u64::MAX);
        self.requests
            .extract_if(.., |(ping, _)| *ping <= settled)
            .for_each(|(_, it)| _ = it.send(()));
    }

    async fn beat(&mut self) {
        let greeting = Head { node: self.node, lives: [self.life, 0], ..Head::default() };
        publish(&self.client, &self.server.subject("nodes"), frame::seal(&greeting, &[])).await;
        let silent = self
            .peers
            .iter()
            .filter(|(_, it)| it.heard.is_some_and(|at| at.elapsed() > self.server.silence));
        for node in Vec::from_iter(silent.map(|(node, _)| *node)) {
            tracing::warn!(
                "node {node} has been silent for {:?}, so its players have left",
                self.server.silence
            );
            self.lose(node);
        }
        self.peers.values_mut().filter(|it| it.heard.is_some()).for_each(Peer::seal);
    }

    fn lose(&mut self, node: u16) {
        let Some(peer) = self.peers.get_mut(&node) else { return };
        (peer.heard, peer.doubted) = Default::default();
        peer.seats.drain().for_each(|(agent, role)| self.border.seat(agent, role, false));
        self.border.lose(node);
    }

    /// Tells a node all that it may have missed, but for letters.
    fn census(&mut self, node: u16) {
        let Some(peer) = self.peers.get_mut(&node) else { return };
        let mut seats = Vec::from_iter(&self.seats);
        seats.sort_unstable_by_key(|(_, place)| **place);
        peer.named.clear();
        peer.add(&Entry::Census, &[], self.room);
        seats.into_iter().for_each(|(it, _)| seat(peer, &self.border, *it, true, self.room));
        peer.add(&Entry::CensusEnd, &[], self.room);
        peer.add(&Entry::Ping(self.pings), &[], self.room);
        self.border.renew(node);
    }

    async fn hear(&mut self, message: Message) {
        // A newcomer asks whether this number is taken.
        if let Some(reply) = &message.reply {
            return publish(&self.client, reply, Vec::new()).await;
        }
        if let Err(error) =
            frame::open(&message.payload).and_then(|(head, body)| self.read(head, body))
        {
            self.traffic.damaged += 1;
            self.border.discard(&format!("{error:#}"));
        }
    }

    fn read(&mut self, head: Head, body: &[u8]) -> Result<()> {
        let (node, [theirs, ours]) = (head.node, head.lives);
        if node == self.node || ![0, self.life].contains(&ours) {
            return Ok(());
        }
        if self.peers.get(&node).is_some_and(|peer| peer.next.lives[1] != theirs) {
            self.lose(node);
            self.traffic.unconfirmed +=
                self.peers.remove(&node).map_or(0, |peer| peer.unconfirmed());
        }
        let peer =
            self.peers.entry(node).or_insert_with(|| Peer::new(self.node, [self.life, theirs]));
        let has_gap = ours != 0 && head.frames > peer.frames_heard;
        if peer.heard.replace(Instant::now()).is_none() || has_gap {
            peer.add(&Entry::Recount, &[], self.room);
            self.census(node);
        }
        let peer = self.peers.get_mut(&node).expect("it was just made");
        if ours == 0 || head.frames < peer.frames_heard {
            return Ok(());
        }
        if let lost @ 1.. = head.letters.saturating_sub(peer.next.confirmed) {
            tracing::warn!("{lost} letters from node {node} were lost");
            self.traffic.lost = self.traffic.lost.saturating_add(lost);
        }
        (peer.frames_heard, peer.next.confirmed, peer.confirmed) =
            (head.frames.saturating_add(1), head.letters, head.confirmed);
        self.read_entries(node, body)
    }

    fn read_entries(&mut self, node: u16, mut body: &[u8]) -> Result<()> {
        while let (Some(peer), [_, ..]) = (self.peers.get_mut(&node), body) {
            match decode(&mut body)? {
                Entry::Mail => {
                    let letters = u64::from(self.border.read(node, &mut body)?);
                    peer.next.confirmed = peer.next.confirmed.saturating_add(letters);
                    self.traffic.received += letters;
                }
                Entry::Role(name) => drop(self.border.kernel().role::<()>(&name)?),
                Entry::Seat(agent, role, joins) => {
                    peer.doubted.remove(&(agent, role));
                    _ = if joins {
                        peer.seats.insert((agent, role))
                    } else {
                        peer.seats.remove(&(agent, role))
                    };
                    self.border.seat(agent, role, joins);
                }
                Entry::Census => peer.doubted = peer.seats.clone(),
                Entry::CensusEnd => {
                    take(&mut peer.doubted).into_iter().for_each(|(agent, role)| {
                        peer.seats.remove(&(agent, role));
                        self.border.seat(agent, role, false);
                    })
                }
                Entry::Recount => self.census(node),
                Entry::Ping(ping) => {
                    self.depart(false);
                    self.peers
                        .entry(node)
                        .and_modify(|peer| peer.add(&Entry::Pong(ping), &[], self.room));
                }
                Entry::Pong(ping) => peer.ponged = peer.ponged.max(ping),
                Entry::Farewell => self.lose(node),
            }
        }
        Ok(())
    }
}
