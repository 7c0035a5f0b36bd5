//! The owner's side of the queue: it hands out the runs of one experiment, and gathers their outcomes.

use super::{ACK_WAIT, BEAT, Call, Label, Presence, SILENCE, Ticket, Verdict, json, open, version};
use crate::{
    Server,
    server::{Background, is_connected, publish, random, room},
};
use anyhow::{Result, bail};
use async_nats::{
    Client,
    jetstream::{self, context::PublishError},
};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use rolecall_lab::{Executor, Outcome, Progress, Task};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::time::{MissedTickBehavior, interval, timeout};

/// How many workers may die with one run before it counts as failed.
const MAX_DEATHS: u32 = 3;
const MAX_OUTCOME: usize = 1 << 30;

/// The workers of a deployment, as the executor of a sweep, a comparison or a threshold search.
pub struct Workers {
    version: String,
    server: Server,
    client: Client,
    background: Background,
}

impl Workers {
    /// It fails if there is no server, or one without JetStream.
    pub fn connect(server: &Server) -> Result<Self> {
        let (version, background) = (version()?, Background::new()?);
        let client = background.block_on(server.connect())?;
        background.block_on(open(&client, server))?;
        Ok(Self { version, server: server.clone(), client, background })
    }
}

struct Pending {
    ticket: Ticket,
    setting: Arc<[u8]>,
    /// Whether the server has the ticket, or has yet to answer.
    is_offered: bool,
    /// The latest claim, and when that or else the ticket was last heard of.
    claim: Option<u64>,
    heard: Instant,
    deaths: u32,
    /// By claim, as far as they have come.
    outcomes: HashMap<u64, Vec<u8>>,
}

struct Job<'a> {
    id: u64,
    version: &'a str,
    server: &'a Server,
    client: &'a Client,
    queue: jetstream::Context,
    /// The server's answers to tickets, each with its run.
    receipts: FuturesUnordered<BoxFuture<'static, (usize, Option<PublishError>)>>,
    /// Since when the server has taken no ticket.
    rejected: Option<Instant>,
    done: &'a mut (dyn FnMut(Outcome) -> Result<()> + Send),
    pending: BTreeMap<usize, Pending>,
    /// The latest task that had a new setting, and that setting.
    setting: Option<(Task, Arc<[u8]>)>,
    workers: HashMap<u64, (Presence, Instant)>,
    refusals: HashMap<u64, String>,
    /// Since when no worker could help, and whether the user was told.
    alone: Option<(Instant, bool)>,
}

impl Executor for Workers {
    fn work(
        &self,
        tasks: &mut (dyn Iterator<Item = Task> + Send),
        progress: &Progress,
        done: &mut (dyn FnMut(Outcome) -> Result<()> + Send),
    ) -> Result<()> {
        let (id, Self { version, server, client, .. }) = (random()? >> 11, self);
        let (receipts, rejected, pending, setting, workers, refusals, alone) = Default::default();
        // Tickets that are left at the end are not purged: workers drop them when no owner answers, and
        // a purge of one job's tickets makes NATS 2.9 skip those of all other jobs.
        self.background.block_on(async {
            let mut queue = jetstream::new(client.clone());
            queue.set_timeout(2 * BEAT);
            let mut job = Job {
                id,
                version,
                server,
                client,
                queue,
                receipts,
                rejected,
                done,
                pending,
                setting,
                workers,
                refusals,
                alone,
            };
            job.run(tasks, progress).await
        })
    }
}

impl Job<'_> {
    fn able(&self) -> impl Iterator<Item = &Presence> {
        self.workers.values().map(|it| &it.0).filter(|it| !self.refusals.contains_key(&it.worker))
    }

    async fn run(
        &mut self,
        tasks: &mut (dyn Iterator<Item = Task> + Send),
        progress: &Progress,
    ) -> Result<()> {
        let mut calls =
            self.client.subscribe(self.server.subject(format!("job.{}", self.id))).await?;
        let (mut presences, mut beats) =
            (self.client.subscribe(self.server.subject("workers")).await?, interval(BEAT / 2));
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !progress.is_interrupted() {
            let window = 16 + 4 * self.able().map(|it| it.threads.min(1024)).sum::<usize>();
            while self.pending.len() < window
                && let Some(task) = tasks.next()
            {
                self.add(task)?;
            }
            // After a failure, the next try waits for a beat.
            if self.rejected.is_none() && is_connected(self.client) {
                self.offer();
            }
            if self.pending.is_empty() {
                break;
            }
            tokio::select! {
                biased;
                Some(message) = presences.next() => self.note(&message.payload),
                Some((run, error)) = self.receipts.next() => self.note_receipt(run, error)?,
                _ = beats.tick() => self.beat().await?,
                Some(message) = calls.next() => {
                    if let Some((reply, answer)) = message.reply.as_ref().zip(self.answer(&message.payload)?) {
                        publish(self.client, reply, answer).await;
                    }
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, task: Task) -> Result<()> {
        if let Some(invalid) = task.invalid() {
            return (self.done)(Outcome::failed(task.number, invalid));
        }
        let (run, seed) = (task.number, task.seed);
        let (first, setting) = match &mut self.setting {
            Some(known) if known.0.is_like(&task) => known,
            other => other.insert((task.again(run, seed), task.pack()?.into())),
        };
        let label = Label { version: self.version.into(), job: self.id };
        let (ticket, setting) =
            (Ticket { label, run, seed, setting: (first.number, setting.len()) }, setting.clone());
        let (heard, outcomes) = (Instant::now(), HashMap::new());
        self.pending.insert(
            run,
            Pending { ticket, setting, is_offered: false, claim: None, heard, deaths: 0, outcomes },
        );
        Ok(())
    }

    /// Publishes each ticket that the server may lack. One that arrives twice does no harm.
    fn offer(&mut self) {
        let subject = self.server.subject(format!("ticket.{}", self.id));
        for (&run, it) in self.pending.iter_mut().filter(|(_, it)| !it.is_offered) {
            let (queue, subject, ticket) = (self.queue.clone(), subject.clone(), json(&it.ticket));
            let publish = async move { queue.publish(subject, ticket.into()).await?.await };
            self.receipts.push(publish.map(move |receipt| (run, receipt.err())).boxed());
            (it.is_offered, it.heard) = (true, Instant::now());
        }
    }

    /// Notes whether the server has acknowledged a ticket. If not, it is offered again at a beat.
    fn note_receipt(&mut self, run: usize, error: Option<PublishError>) -> Result<()> {
        let (Some(error), Some(it)) = (error, self.pending.get_mut(&run)) else {
            self.rejected = None;
            return Ok(());
        };
        it.is_offered = it.claim.is_some();
        if self.rejected.get_or_insert_with(Instant::now).elapsed() > self.server.wait {
            bail!("the server at {} does not take the runs into its queue: {error}", self.server);
        }
        Ok(())
    }

    fn note(&mut self, presence: &[u8]) {
        let Ok(presence) = serde_json::from_slice::<Presence>(presence) else { return };
        let held = self
            .pending
            .values_mut()
            .filter(|it| it.claim.is_some_and(|it| presence.claims.contains(&it)));
        held.for_each(|it| it.heard = Instant::now());
        self.workers.insert(presence.worker, (presence, Instant::now()));
    }

    async fn beat(&mut self) -> Result<()> {
        publish(self.client, &self.server.subject("jobs"), json(&self.id)).await;
        self.workers.retain(|_, (_, heard)| heard.elapsed() < SILENCE);
        if !is_connected(self.client) {
            // Nobody's silence means anything now.
            self.pending.values_mut().for_each(|it| it.heard = Instant::now());
            self.rejected = None;
        } else if self.rejected.is_some() {
            // A restarted server may have lost the queue.
            _ = timeout(BEAT, open(self.client, self.server)).await;
            self.offer();
        }
        if self.able().next().is_none() {
            return self.wait_for_workers();
        }
        self.alone = None;
        // A worker has found the queue empty, so a ticket that nobody has is lost.
        let is_idle = self.able().any(|it| it.is_idle);
        for lost in self
            .pending
            .values_mut()
            .filter(|it| is_idle && it.heard.elapsed() > ACK_WAIT + 2 * BEAT)
        {
            lost.deaths += u32::from(lost.claim.take().is_some());
            (lost.is_offered, lost.heard) = (false, Instant::now());
        }
        Ok(())
    }

    fn wait_for_workers(&mut self) -> Result<()> {
        let (server, (since, is_told)) =
            (self.server, self.alone.get_or_insert((Instant::now(), false)));
        let refusal = self.workers.keys().find_map(|worker| self.refusals.get(worker));
        let trouble = match refusal {
            Some(why) => format!("every worker refuses the work: {why}"),
            None if is_connected(self.client) => format!(
                "there is no worker at {server}; start one with `rolecall worker --nats URL`"
            ),
            None => format!("the server at {server} cannot be reached"),
        };
        if since.elapsed() > if refusal.is_some() { SILENCE } else { server.wait } {
            bail!(trouble);
        } else if since.elapsed() > Duration::from_secs(2)
            && refusal.is_none()
            && !std::mem::replace(is_told, true)
        {
            tracing::warn!("{trouble}. Waiting for up to {:?}", server.wait);
        }
        Ok(())
    }

    /// `None` for what is no call.
    fn answer(&mut self, message: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut parts = message.splitn(2, |byte| *byte == b'\n');
        let Some(Ok(call)) = parts.next().map(serde_json::from_slice) else { return Ok(None) };
        Ok(Some(match call {
            Call::Refuse { worker, why } => {
                let why = rolecall_input::printable(&why);
                if self.refusals.insert(worker, why.clone()).is_none() {
                    tracing::warn!("a worker refuses the work: {why}");
                }
                Vec::new()
            }
            Call::Setting { run, from } => {
                let rest = self
                    .pending
                    .get(&run)
                    .and_then(|it| it.setting.get(from..))
                    .unwrap_or_default();
                rest[..rest.len().min(room(self.client))].into()
            }
            Call::Claim { run, claim, is_alone } => json(&self.judge(run, claim, is_alone)?),
            Call::Release { run, claim } => {
                self.pending.get_mut(&run).map(|it| it.claim.take_if(|own| *own == claim));
                Vec::new()
            }
            Call::Outcome { run, claim, from, length } => {
                json(&self.gather(run, claim, [from, length], parts.next().unwrap_or_default())?)
            }
        }))
    }

    fn finish(&mut self, outcome: Outcome) -> Result<()> {
        self.pending.remove(&outcome.run);
        (self.done)(outcome)
    }

    fn judge(&mut self, run: usize, claim: u64, is_alone: bool) -> Result<Verdict> {
        let Some(it) = self.pending.get_mut(&run) else { return Ok(Verdict::Done) };
        if it.claim.is_some_and(|other| other != claim) {
            if it.heard.elapsed() < SILENCE {
                return Ok(Verdict::Taken);
            }
            (it.deaths, it.claim) = (it.deaths + 1, None);
        }
        it.heard = Instant::now();
        if it.deaths >= MAX_DEATHS {
            let why =
                format!("{MAX_DEATHS} workers died while they ran it, perhaps for lack of memory");
            return self.finish(Outcome::lost(run, why)).map(|()| Verdict::Done);
        } else if it.deaths > 0 && !is_alone {
            return Ok(Verdict::Alone);
        }
        it.claim = Some(claim);
        Ok(Verdict::Go)
    }

    /// Returns how much of the outcome needs no more sending.
    fn gather(
        &mut self,
        run: usize,
        claim: u64,
        [from, length]: [usize; 2],
        piece: &[u8],
    ) -> Result<usize> {
        let Some(pending) = self.pending.get_mut(&run) else { return Ok(length) };
        let bytes = pending.outcomes.entry(claim).or_default();
        if from == bytes.len() {
            bytes.extend(piece);
        }
        let outcome = match length {
            _ if length > MAX_OUTCOME => {
                Outcome::failed(run, "its outcome is larger than the limit of 1 GiB")
            }
            _ if bytes.len() < length => return Ok(bytes.len()),
            _ => match serde_json::from_slice::<Outcome>(bytes) {
                Ok(outcome) if outcome.run == run => outcome,
                _ => Outcome::lost(run, "its outcome came back damaged"),
            },
        };
        self.finish(outcome).map(|()| length)
    }
}
