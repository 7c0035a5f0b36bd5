//! One run on several nodes, with one clock.
//!
//! In each round every node tells all others its mail, its changes of role and when it is next due.
//! While anybody has mail, the clock stands. All decide from the same words, so all decide alike.

use super::{Counts, Simulation};
use anyhow::{Context, anyhow, bail, ensure};
use parking_lot::Mutex;
use rolecall_engine::{Loader, Saver};
use rolecall_kernel::{Result, Time, decode, encode};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How the nodes of a run reach each other.
pub trait Link: Send {
    /// Gives every node this message, and returns the message of each, in order of their numbers.
    fn exchange(&mut self, message: Vec<u8>) -> Result<Vec<Vec<u8>>>;
}

#[derive(Clone)]
pub(crate) struct Membership {
    pub node: usize,
    pub nodes: usize,
    pub link: Arc<Mutex<dyn Link>>,
    /// A hash of the run's recipe.
    pub settings: u128,
}

pub(super) struct Part {
    member: Membership,
    /// Of all nodes together, while their agents visit.
    pub whole: Option<(u128, Counts)>,
}

#[derive(Serialize, Deserialize)]
enum Message {
    SetUp(u128, u128),
    /// With when it wants to look at the run, unless it wants to end now.
    Round {
        export: Vec<u8>,
        next: Option<Time>,
        stop: Option<Time>,
    },
    State {
        digest: u128,
        counts: Counts,
        agents: Vec<u8>,
    },
    Failed(String),
}

/// Marks an error that the other nodes know of.
#[derive(Debug)]
struct Elsewhere;

impl std::fmt::Display for Elsewhere {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("in lock-step")
    }
}

impl Membership {
    fn exchange(&self, message: &Message) -> Result<Vec<Message>> {
        let mut bytes = Vec::new();
        encode(message, &mut bytes)?;
        let read = |(node, bytes): (usize, Vec<u8>)| match decode(&mut &bytes[..])? {
            Message::Failed(why) => bail!("node {node} has failed: {why}"),
            message => Ok(message),
        };
        let messages = self.link.lock().exchange(bytes);
        messages
            .and_then(|messages| messages.into_iter().enumerate().map(read).collect())
            .context(Elsewhere)
    }
}

const OUT_OF_STEP: &str = "the nodes are out of step";

impl Simulation {
    /// Checks that all nodes have set the same run up, and keeps this one's agents.
    pub fn divide(&mut self, member: &Membership) -> Result {
        let own = (member.settings, self.digest()?.hash);
        let is_same = |message: &Message| matches!(*message, Message::SetUp(settings, state) if (settings, state) == own);
        if let Some(node) =
            member.exchange(&Message::SetUp(own.0, own.1))?.iter().position(|it| !is_same(it))
        {
            bail!(
                "node {node} has another model, version, seed or setting than node {}",
                member.node
            );
        }
        let place = |agent| Some((agent, self.typed.node_of(agent)?));
        let places: Option<Vec<_>> = self.stage().agents().map(place).collect();
        let places = places.context("it cannot be divided")?;
        self.part = Some(Part { member: member.clone(), whole: None });
        self.stage_mut().divide(member.node, member.nodes, &places)
    }

    /// Afterwards all agents of the run are here to be looked at.
    pub(super) fn run_in_step(&mut self, until: Time, goes_on: &dyn Fn(Time) -> bool) -> Result {
        let member = self.part.as_ref().expect("it was divided").member.clone();
        self.rounds(&member, until, goes_on).inspect_err(|error| {
            if !error.is::<Elsewhere>() {
                _ = member.exchange(&Message::Failed(format!("{error:#}")));
            }
        })
    }

    fn rounds(
        &mut self,
        member: &Membership,
        until: Time,
        goes_on: &dyn Fn(Time) -> bool,
    ) -> Result {
        loop {
            if self.part.as_mut().and_then(|part| part.whole.take()).is_some() {
                self.stage_mut().dismiss_visitors()?;
            }
            let (export, next) = (self.stage_mut().export()?, self.next_due()?);
            let stop = goes_on(self.now()).then_some(until);
            let (messages, mut exports, mut nexts, mut stops) = (
                member.exchange(&Message::Round { export, next, stop })?,
                Vec::new(),
                Vec::new(),
                Vec::new(),
            );
            for message in &messages {
                let Message::Round { export, next, stop } = message else { bail!(OUT_OF_STEP) };
                exports.push(&export[..]);
                nexts.extend(*next);
                stops.push(*stop);
            }
            if exports.iter().any(|export| !export.is_empty()) {
                self.stage_mut().import(&exports)?;
            } else if let Some(node) = stops.iter().position(Option::is_none) {
                self.gather(member)?;
                return stop.map_or(Ok(()), |_| {
                    Err(anyhow!("node {node} was interrupted").context(Elsewhere))
                });
            } else {
                let stop = stops.into_iter().flatten().fold(until, Time::min);
                let next = nexts.into_iter().min().filter(|next| *next <= stop);
                self.run_alone(next.unwrap_or(stop), None)?;
                if next.is_none() {
                    self.gather(member)?;
                    if stop == until {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn gather(&mut self, member: &Membership) -> Result {
        let (custom, kernel) = ([self.typed.guest_loader()], self.stage().kernel().clone());
        let mut to = Saver::new(&kernel);
        self.stage_mut().save_agents(&mut to)?;
        let own = Message::State {
            digest: self.digest()?.hash,
            counts: self.counts(),
            agents: to.finish(),
        };
        let (mut digests, mut all) = (Vec::new(), Counts::default());
        for (node, message) in member.exchange(&own)?.into_iter().enumerate() {
            let Message::State { digest, counts, agents } = message else { bail!(OUT_OF_STEP) };
            digests.extend(digest.to_le_bytes());
            all.add(counts);
            if node != member.node {
                let mut from = Loader::new(&kernel, &custom, &agents);
                self.stage_mut().host_visitors(&mut from)?;
                ensure!(from.finish().is_ok(), "the agents of node {node} are of other types");
            }
        }
        let whole = Some((xxhash_rust::xxh3::xxh3_128(&digests), all));
        self.part = Some(Part { member: member.clone(), whole });
        Ok(())
    }
}

impl Counts {
    fn add(&mut self, other: Self) {
        self.mail.sent += other.mail.sent;
        self.mail.handled += other.mail.handled;
        self.mail.waiting += other.mail.waiting;
        self.mail.dead += other.mail.dead;
        self.first_dead_letter = self.first_dead_letter.take().or(other.first_dead_letter);
        self.turns += other.turns;
        self.conflicts += other.conflicts;
        self.removals += other.removals;
        self.removed.extend(other.removed);
    }
}
