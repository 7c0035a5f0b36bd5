//! The rounds of a run on several nodes, over NATS.
//!
//! No node can be more than a round ahead of another. So a node that is asked sends its last two
//! messages again, and nothing is lost as long as all come back within their silence.

use crate::{
    Server, frame,
    server::{Background, is_connected, publish, random, room},
};
use anyhow::{Context, Result, bail, ensure};
use async_nats::{Client, Subscriber};
use futures::StreamExt;
use rolecall_input::Given;
use rolecall_kernel::MAX_NODES;
use rolecall_lab::{Link, Progress, Run, program_fingerprint};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};
use tokio::time::{sleep, timeout};

const BEAT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Head {
    node: usize,
    nodes: usize,
    life: u64,
    /// The round, the number of this piece and that of all. A sign of life has none, and
    /// its body lists the nodes that are asked to send again.
    piece: Option<(u64, usize, usize)>,
}

#[derive(Default)]
struct Peer {
    heard: Option<(u64, Instant)>,
    /// By round: the number of pieces, and those that have come.
    rounds: BTreeMap<u64, (usize, BTreeMap<usize, Vec<u8>>)>,
}

struct Rounds {
    server: Server,
    client: Client,
    frames: Subscriber,
    own: Head,
    /// The fingerprint of this program.
    code: u64,
    round: u64,
    sent: [Vec<Vec<u8>>; 2],
    is_asked: bool,
    /// When the latest round ended, and the most time between two such ends.
    ended: Option<Instant>,
    longest: Duration,
    peers: Vec<Peer>,
    progress: Progress,
}

struct Node(Rounds, Background);

/// Makes a run one of `nodes` that carry it out together, with one clock. Each is given the same run, and
/// its own number from 0. All report the same digest and metrics. If one is lost, the others fail and name it.
pub fn lock_step(run: Run, server: &Server, node: u16, nodes: u16) -> Result<Run> {
    let (node, nodes) = (usize::from(node), usize::from(nodes));
    Given::new("--nodes", nodes).number(1..=usize::from(MAX_NODES))?;
    Given::new("--node", node).number(0..=nodes - 1)?;
    let code = program_fingerprint()?;
    let (background, own) =
        (Background::new()?, Head { node, nodes, life: random()?, piece: None });
    let client = background.block_on(server.connect())?;
    let (subject, beating) = (server.subject("rounds"), client.clone());
    let frames = background.block_on(client.subscribe(subject.clone()))?;
    background.handle().spawn(async move {
        loop {
            publish(&beating, &subject, frame::seal(&own, &[])).await;
            sleep(BEAT).await;
        }
    });
    let (server, peers) = (server.clone(), (0..nodes).map(|_| Peer::default()).collect());
    let rounds = Rounds {
        server,
        client,
        frames,
        own,
        code,
        round: 0,
        sent: Default::default(),
        is_asked: false,
        ended: None,
        longest: Duration::ZERO,
        peers,
        progress: run.watcher().clone(),
    };
    Ok(run.on_node(node, nodes, Node(rounds, background))?)
}

impl Link for Node {
    fn exchange(&mut self, message: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        // A first round says nothing, so that no node can act on the others' words and leave unheard.
        if self.0.round == 0 {
            self.1.block_on(self.0.exchange(vec![0]))?;
            let own = self.0.code.to_le_bytes();
            let codes = self.1.block_on(self.0.exchange(own.into()))?;
            if let Some(node) = codes.iter().position(|code| *code != own) {
                bail!("node {node} runs other code; start all nodes from copies of one program");
            }
        }
        self.1.block_on(self.0.exchange(message))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // The others may still need the last round.
        _ = self.1.block_on(async { timeout(Duration::from_secs(1), self.0.client.flush()).await });
    }
}

impl Rounds {
    async fn send<'a>(&self, frames: impl IntoIterator<Item = &'a Vec<u8>>) {
        for frame in frames {
            publish(&self.client, &self.server.subject("rounds"), frame.clone()).await;
        }
    }

    fn awaited(&self) -> impl Iterator<Item = (usize, &Peer)> {
        let is_whole = |peer: &Peer| {
            peer.rounds.get(&self.round).is_some_and(|(all, come)| come.len() == *all)
        };
        self.peers
            .iter()
            .enumerate()
            .filter(move |(node, peer)| *node != self.own.node && !is_whole(peer))
    }

    async fn exchange(&mut self, message: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let pieces = message.chunks(room(&self.client));
        let head = |at, all| Head { piece: Some((self.round, at, all)), ..self.own };
        let frames =
            pieces.clone().enumerate().map(|(at, it)| frame::seal(&head(at, pieces.len()), it));
        self.sent = [std::mem::take(&mut self.sent[1]), frames.collect()];
        self.send(&self.sent[1]).await;
        let (began, mut pause) = (Instant::now(), BEAT);
        let (mut ask, mut resent) = (began + pause, None);
        while self.awaited().next().is_some() {
            if let Ok(message) = timeout(BEAT, self.frames.next()).await {
                self.hear(&message.context("the connection has closed")?.payload)?;
            }
            if self.is_asked && resent.is_none_or(|at: Instant| at.elapsed() > BEAT) {
                self.send(self.sent.iter().flatten()).await;
                (self.is_asked, resent) = (false, Some(Instant::now()));
            }
            if Instant::now() > ask {
                self.check(began)?;
                let awaited = self.awaited().flat_map(|(node, _)| (node as u16).to_le_bytes());
                self.send([&frame::seal(&self.own, &Vec::from_iter(awaited))]).await;
                pause = (2 * pause).min(5 * BEAT);
                ask = Instant::now() + pause;
            }
        }
        self.longest = self
            .longest
            .max(self.ended.replace(Instant::now()).map_or(Duration::ZERO, |it| it.elapsed()));
        let whole = |peer: &mut Peer| {
            peer.rounds.remove(&self.round).map(|it| Vec::from_iter(it.1.into_values()).concat())
        };
        let mut messages =
            Vec::from_iter(self.peers.iter_mut().map(whole).map(Option::unwrap_or_default));
        (messages[self.own.node], self.round) = (message, self.round + 1);
        Ok(messages)
    }

    fn check(&self, began: Instant) -> Result<()> {
        let Server { wait, silence, .. } = self.server;
        ensure!(
            !(self.round == 0 && self.progress.is_interrupted()),
            "it was interrupted before all nodes had come"
        );
        let cut =
            if is_connected(&self.client) { "" } else { ", and the server cannot be reached" };
        let own_work = self.ended.map_or(Duration::ZERO, |it| began - it);
        let patience = wait.max(2 * silence) + 10 * self.longest.max(own_work);
        for (node, peer) in self.awaited() {
            match peer.heard {
                None if began.elapsed() > wait => {
                    bail!("node {node} has not come within {wait:?}{cut}")
                }
                Some((_, at)) if at.max(began).elapsed() > silence => {
                    bail!("node {node} is lost: it has been silent for {silence:?}{cut}")
                }
                Some(_) if began.elapsed() > patience => bail!(
                    "node {node} is stuck: it has not finished its round in {patience:.0?}; if it is only slow, give a longer --wait"
                ),
                _ => {}
            }
        }
        Ok(())
    }

    fn hear(&mut self, frame: &[u8]) -> Result<()> {
        let (Head { node, nodes, life, piece }, body) = match frame::open(frame) {
            Ok(opened) => opened,
            Err(error) => {
                tracing::warn!("{error}, so it is skipped");
                return Ok(());
            }
        };
        ensure!(
            nodes == self.own.nodes,
            "node {node} counts {nodes} nodes, and this one {}",
            self.own.nodes
        );
        let peer = self
            .peers
            .get_mut(node)
            .filter(|it| node != self.own.node && it.heard.is_none_or(|it| it.0 == life));
        let peer = peer
            .with_context(|| format!("node {node} was restarted, or two nodes have that number"))?;
        peer.heard = Some((life, Instant::now()));
        let own = (self.own.node as u16).to_le_bytes();
        self.is_asked |= piece.is_none() && body.as_chunks().0.contains(&own);
        if let Some((round, at, all)) =
            piece.filter(|it| (self.round..self.round + 2).contains(&it.0))
        {
            peer.rounds.entry(round).or_insert((all, BTreeMap::new())).1.insert(at, body.into());
        }
        Ok(())
    }
}
