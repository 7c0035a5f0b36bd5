//! The worker's side of the queue.

use super::{BEAT, Call, Label, Presence, Ticket, Verdict, json, open, version};
use crate::{
    Server,
    server::{Background, is_connected, publish, random, room},
};
use anyhow::{Context, Result, bail, ensure};
use async_nats::{
    Client, Request, RequestErrorKind,
    jetstream::{AckKind, Message, consumer::PullConsumer},
};
use futures::{StreamExt, future::join_all};
use parking_lot::Mutex;
use rolecall_lab::{Catalogue, Progress, Task};
use std::{
    collections::{HashMap, HashSet},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};
use tokio::{
    runtime::Handle,
    sync::RwLock,
    time::{sleep, timeout},
};

/// After this long without a word from a job's owner, its runs are dropped.
const ORPHANED: Duration = Duration::from_secs(15);

struct Worker<'a> {
    id: u64,
    version: String,
    catalogue: &'a Catalogue,
    server: &'a Server,
    client: Client,
    progress: &'a Progress,
    /// A run that may have killed a worker takes it for writing, so that no other is blamed.
    company: RwLock<()>,
    /// Each with its job, when that was last heard, and what interrupts the run.
    claims: Mutex<HashMap<u64, (u64, Instant, Progress)>>,
    /// The latest, with its job and its number.
    setting: Mutex<Option<((u64, usize), Task)>>,
    refused: Mutex<HashSet<u64>>,
    is_idle: AtomicBool,
    finished: AtomicUsize,
}

/// Takes runs from a deployment's queue, so many at a time, until `progress` is interrupted. It outlasts
/// restarts of the server. Returns the number of runs that it finished.
pub fn work(
    catalogue: &Catalogue,
    server: &Server,
    threads: usize,
    progress: &Progress,
) -> Result<usize> {
    // This comes first, as the program's file may be replaced while it works.
    let version = version()?;
    Background::new()?.block_on(async {
        let client = server.connect().await?;
        let queue = open(&client, server).await?;
        tracing::info!("waiting for runs from {server}, {threads} at a time");
        let (id, (company, claims, setting, refused, is_idle, finished)) =
            (random()? >> 11, Default::default());
        let it = Worker {
            id,
            version,
            catalogue,
            server,
            client,
            progress,
            company,
            claims,
            setting,
            refused,
            is_idle,
            finished,
        };
        tokio::select! {
            failed = it.beat(threads) => failed?,
            _ = join_all((0..threads).map(|_| it.draw(&queue))) => {}
        }
        _ = timeout(BEAT, it.client.flush()).await;
        Ok(it.finished.load(Relaxed))
    })
}

impl Worker<'_> {
    async fn beat(&self, threads: usize) -> Result<()> {
        let (mut jobs, mut beats) = (
            self.client.subscribe(self.server.subject("jobs")).await?,
            tokio::time::interval(BEAT / 2),
        );
        loop {
            tokio::select! {
                biased;
                Some(message) = jobs.next() => {
                    let job = serde_json::from_slice::<u64>(&message.payload).ok();
                    self.claims.lock().values_mut().filter(|it| Some(it.0) == job).for_each(|it| it.1 = Instant::now());
                }
                _ = beats.tick() => {
                    for (_, heard, run) in self.claims.lock().values_mut() {
                        if !is_connected(&self.client) {
                            *heard = Instant::now();
                        }
                        if self.progress.is_interrupted() || heard.elapsed() > ORPHANED {
                            run.interrupt();
                        }
                    }
                    let claims = self.claims.lock().keys().copied().collect();
                    let presence = Presence { worker: self.id, threads, is_idle: self.is_idle.load(Relaxed), claims };
                    publish(&self.client, &self.server.subject("workers"), json(&presence)).await;
                }
            }
        }
    }

    /// One run after another.
    async fn draw(&self, queue: &PullConsumer) {
        while !self.progress.is_interrupted() {
            let next = async {
                queue
                    .batch()
                    .max_messages(1)
                    .expires(BEAT)
                    .messages()
                    .await
                    .ok()?
                    .next()
                    .await
                    .transpose()
                    .ok()
            };
            match timeout(3 * BEAT, next).await.ok().flatten() {
                Some(Some(message)) => {
                    self.is_idle.store(false, Relaxed);
                    self.attend(&message).await;
                }
                Some(None) => self.is_idle.store(true, Relaxed),
                // A restarted server may have lost the queue.
                None => {
                    _ = tokio::join!(
                        sleep(BEAT),
                        timeout(2 * BEAT, open(&self.client, self.server))
                    )
                }
            }
        }
    }

    /// Keeps a ticket from going to another worker for as long as it works on that.
    async fn attend(&self, message: &Message) {
        let acknowledge = async |kind| _ = timeout(BEAT, message.ack_with(kind)).await;
        let keep = async {
            loop {
                sleep(BEAT).await;
                acknowledge(AckKind::Progress).await;
            }
        };
        let handled = tokio::select! { handled = self.handle(&message.payload) => handled, never = keep => never };
        // If the owner was only out of reach, it makes a new ticket.
        let kind = handled.unwrap_or(AckKind::Ack);
        acknowledge(kind).await;
        if let AckKind::Nak(Some(_)) = kind {
            sleep(BEAT / 2).await;
        }
    }

    /// Tries until an answer comes. It fails if the owner is gone for longer than `patience`.
    async fn call(
        &self,
        job: u64,
        call: &Call,
        bytes: &[u8],
        patience: Duration,
    ) -> Result<Vec<u8>> {
        let (message, mut heard) = ([&json(call)[..], b"\n", bytes].concat(), Instant::now());
        loop {
            let request = Request::new().payload(message.clone().into()).timeout(Some(3 * BEAT));
            let answer = timeout(
                4 * BEAT,
                self.client.send_request(self.server.subject(format!("job.{job}")), request),
            );
            match answer.await.map(|it| it.map_err(|error| error.kind())) {
                Ok(Ok(answer)) => return Ok(answer.payload.into()),
                _ if self.progress.is_interrupted() => bail!("it was interrupted"),
                _ if !is_connected(&self.client) => heard = Instant::now(),
                Ok(Err(RequestErrorKind::NoResponders)) => {
                    ensure!(heard.elapsed() < patience, "the job has ended")
                }
                _ => ensure!(heard.elapsed() < ORPHANED, "the job's owner is silent"),
            }
            sleep(BEAT / 5).await;
        }
    }

    async fn refuse(&self, job: u64, why: String) -> Result<AckKind> {
        self.call(job, &Call::Refuse { worker: self.id, why: why.clone() }, &[], Duration::ZERO)
            .await?;
        if self.refused.lock().insert(job) {
            tracing::warn!("refusing a job: {}", rolecall_input::printable(&why));
        }
        Ok(AckKind::Nak(Some(BEAT / 10)))
    }

    /// The outer error is the owner's absence, and the inner one this program's refusal.
    async fn task(
        &self,
        Ticket { label, run, seed, setting: (number, length) }: &Ticket,
    ) -> Result<Result<Task>> {
        if let Some((_, known)) =
            self.setting.lock().as_ref().filter(|it| it.0 == (label.job, *number))
        {
            return Ok(Ok(known.again(*run, *seed)));
        }
        let mut bytes = Vec::new();
        while bytes.len() < *length {
            let piece = self
                .call(
                    label.job,
                    &Call::Setting { run: *run, from: bytes.len() },
                    &[],
                    Duration::ZERO,
                )
                .await?;
            ensure!(!piece.is_empty(), "the run is done");
            bytes.extend(piece);
        }
        let remember =
            |task| self.setting.lock().insert(((label.job, *number), task)).1.again(*run, *seed);
        Ok(Task::unpack(self.catalogue, &bytes).map(remember))
    }

    async fn handle(&self, ticket: &[u8]) -> Result<AckKind> {
        let Label { version, job } = serde_json::from_slice(ticket)?;
        if version != self.version {
            let why = format!(
                "it is from the program {version:.60}, and the worker is {}, whose code is another; \
                 start the worker from a copy of the same file",
                self.version
            );
            return self.refuse(job, why).await;
        }
        let task = match self.task(&serde_json::from_slice(ticket)?).await? {
            Ok(task) => task,
            Err(error) => return self.refuse(job, format!("{error:#}")).await,
        };
        let (run, claim) = (task.number, random()? >> 11);
        let (mut shared, mut alone) = (Some(self.company.read().await), None);
        loop {
            let verdict = self
                .call(
                    job,
                    &Call::Claim { run, claim, is_alone: alone.is_some() },
                    &[],
                    Duration::ZERO,
                )
                .await?;
            match serde_json::from_slice(&verdict)? {
                Verdict::Go => break,
                Verdict::Taken => return Ok(AckKind::Nak(Some(BEAT))),
                Verdict::Done => return Ok(AckKind::Ack),
                Verdict::Alone => {
                    drop(shared.take().context("it is alone already")?);
                    alone = Some(self.company.write().await);
                }
            }
        }
        let interruption = Progress::default();
        self.claims.lock().insert(claim, (job, Instant::now(), interruption.clone()));
        let performed = self.perform(job, claim, task, interruption).await;
        self.claims.lock().remove(&claim);
        performed
    }

    async fn perform(
        &self,
        job: u64,
        claim: u64,
        task: Task,
        interruption: Progress,
    ) -> Result<AckKind> {
        let (run, runtime) = (task.number, Handle::current());
        let perform = move || task.perform(&runtime, &interruption).map(|outcome| json(&outcome));
        let Some(outcome) = tokio::task::spawn_blocking(perform).await? else {
            self.call(job, &Call::Release { run, claim }, &[], Duration::ZERO).await?;
            return Ok(AckKind::Nak(None));
        };
        let (mut from, length) = (0, outcome.len());
        while from < length {
            let piece = &outcome[from..length.min(from + room(&self.client))];
            from = serde_json::from_slice(
                &self
                    .call(job, &Call::Outcome { run, claim, from, length }, piece, 3 * BEAT)
                    .await?,
            )?;
        }
        self.finished.fetch_add(1, Relaxed);
        Ok(AckKind::Ack)
    }
}
