//! Runs on a JetStream work queue, and what its two sides say to each other.
//!
//! The queue holds tickets. A worker that draws one asks the job's owner for the run, so the owner knows
//! who has what, and takes each outcome once. All is JSON, so that any version can refuse clearly.

mod job;
mod worker;

pub use job::Workers;
pub use worker::work;

use crate::Server;
use anyhow::{Context, Result};
use async_nats::{
    Client,
    jetstream::{
        self,
        consumer::{PullConsumer, pull},
        stream::{self, RetentionPolicy},
    },
};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const BEAT: Duration = Duration::from_secs(1);
/// After this long without a word of it, a run is no longer its worker's.
const SILENCE: Duration = Duration::from_secs(4);
/// After this long without a word of it, the server offers a ticket again.
const ACK_WAIT: Duration = Duration::from_secs(6);

/// What every version can read of a ticket.
#[derive(Serialize, Deserialize)]
struct Label {
    /// See [`version`].
    version: String,
    job: u64,
}

#[derive(Serialize, Deserialize)]
struct Ticket {
    #[serde(flatten)]
    label: Label,
    run: usize,
    seed: u64,
    /// The setting's number in the job, and its bytes.
    setting: (usize, usize),
}

/// What each worker says at each beat.
#[derive(Serialize, Deserialize)]
struct Presence {
    worker: u64,
    threads: usize,
    /// Whether it has found the queue empty.
    is_idle: bool,
    claims: Vec<u64>,
}

/// From a worker to a job's owner: a line of JSON, and then any bytes. A claim is one try at one run.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Call {
    Refuse {
        worker: u64,
        why: String,
    },
    /// It is answered by the bytes from there on, as many as fit.
    Setting {
        run: usize,
        from: usize,
    },
    /// It is answered by a [`Verdict`].
    Claim {
        run: usize,
        claim: u64,
        is_alone: bool,
    },
    /// It is answered by where to go on.
    Outcome {
        run: usize,
        claim: u64,
        from: usize,
        length: usize,
    },
    Release {
        run: usize,
        claim: u64,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Go,
    /// A worker has died with it, so it must be claimed again with no other run beside it.
    Alone,
    Taken,
    Done,
}

/// This program's version, with the fingerprint of its code. A worker takes only the runs of its own.
fn version() -> Result<String> {
    Ok(format!("{}+{:016x}", env!("CARGO_PKG_VERSION"), rolecall_lab::program_fingerprint()?))
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it is plain data")
}

/// Makes the queue, unless it is there.
async fn open(client: &Client, server: &Server) -> Result<PullConsumer> {
    let stream = stream::Config {
        name: server.stream(),
        subjects: vec![server.subject("ticket.*")],
        retention: RetentionPolicy::WorkQueue,
        ..Default::default()
    };
    let context = jetstream::new(client.clone());
    // Of two that make it at once, the server may refuse one, which then finds the other's.
    let stream = match context.get_or_create_stream(stream.clone()).await {
        Err(_) => context.get_or_create_stream(stream).await,
        found => found,
    };
    let stream = stream.with_context(|| {
        format!("the server at {server} has no work queue; start it with --jetstream")
    })?;
    let durable_name = Some("workers".into());
    let consumer = pull::Config {
        durable_name,
        ack_wait: ACK_WAIT,
        max_ack_pending: -1,
        max_waiting: 100_000,
        ..Default::default()
    };
    Ok(stream.get_or_create_consumer("workers", consumer).await?)
}
