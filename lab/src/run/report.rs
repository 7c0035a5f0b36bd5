//! What came of one run.

use crate::values::{number, tidy};
use rolecall_kernel::{AgentId, Failure, Tally, Time};
use rolecall_sos::{Message, Uptime};
use serde_json::{Map, Value, json};
use std::time::Duration;

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It reached its end.
    Done,
    /// It was [interrupted](crate::Progress::interrupt).
    Interrupted,
    /// It was live, and was [stopped](crate::Live::stop) before its end.
    Stopped,
    /// An agent, the world or the output failed, for this reason.
    Failed(String),
}

impl Status {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Done => "ok",
            Self::Interrupted => "interrupted",
            Self::Stopped => "stopped",
            Self::Failed(_) => "failed",
        }
    }
}

/// What came of one run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The model's name.
    pub model: String,
    /// The seed.
    pub seed: u64,
    /// Its schedule at the end, an entry to a line.
    pub schedule: Vec<String>,
    /// How it ended.
    pub status: Status,
    /// The time that it reached.
    pub time: Time,
    /// The condition that has ended it, if one has.
    pub stopped_by: Option<String>,
    /// The fingerprint of its last state, unless it failed.
    pub digest: Option<String>,
    /// The types whose state the digest leaves out, because they are not registered.
    pub digest_omits: Vec<&'static str>,
    /// Whether the same seed gives the same result.
    pub repeatable: bool,
    /// How long its set-up and its steps took.
    pub elapsed: Duration,
    /// The metrics at the end.
    pub metrics: Vec<(String, Option<f64>)>,
    /// The counts of its agents' mail.
    pub mail: Tally,
    /// When the first dead letter came about, between whom, and why.
    pub first_dead_letter: Option<String>,
    /// Each bridge that lost its outside process, with the time.
    pub disconnections: Vec<(Time, AgentId)>,
    /// In a replay, the first time at which a sample differed from the record's.
    pub(crate) parted_at: Option<Time>,
    /// The number of turns.
    pub turns: u64,
    /// The number of influences that lost a conflict.
    pub conflicts: u64,
    /// How many injected guests were removed for failing.
    pub removals: u64,
    /// The latest hundred of those.
    pub removed: Vec<Failure>,
    /// What a system of systems has told its modeller: the latest hundred.
    pub messages: Vec<Message>,
    /// The figures of its composites below the top, with their names.
    pub composites: Vec<(String, Uptime)>,
}

impl Report {
    /// A metric at the end, if the model has it and it has a value.
    pub fn metric(&self, name: &str) -> Option<f64> {
        self.metrics.iter().find(|(other, _)| other == name)?.1
    }

    /// As `run --json` prints it.
    pub fn to_json(&self) -> Value {
        let metrics = self.metrics.iter().map(|(name, value)| (name.clone(), tidy(json!(value))));
        let mut report = json!({
            "model": self.model,
            "seed": self.seed,
            "status": self.status.name(),
            "time": number(self.time.as_f64()),
            "digest": self.digest,
            "digest_omits": self.digest_omits,
            "repeatable": self.repeatable,
            "elapsed_ms": self.elapsed.as_micros() as f64 / 1e3,
            "metrics": metrics.collect::<Map<_, _>>(),
            "mail": self.mail,
            "turns": self.turns,
            "conflicts": self.conflicts,
        });
        if let Some(condition) = &self.stopped_by {
            report["stopped_by"] = json!(condition);
        }
        if let Some(letter) = &self.first_dead_letter {
            report["first_dead_letter"] = json!(letter);
        }
        if !self.disconnections.is_empty() {
            let loss = |(time, bridge): &(Time, AgentId)| json!({"time": number(time.as_f64()), "bridge": bridge});
            report["disconnections"] = self.disconnections.iter().map(loss).collect();
        }
        if self.removals > 0 {
            report["removals"] = self.removals.into();
            report["removed"] = self.removed.iter().map(ToString::to_string).collect();
        }
        if !self.messages.is_empty() {
            report["messages"] = self.messages.iter().map(Message::to_json).collect();
        }
        for (name, it) in &self.composites {
            let seconds = |time: Option<Time>| time.map(|it| number(it.as_f64()));
            report["composites"][name] = json!({
                "availability": it.availability.map(number),
                "downtime_s": seconds(it.downtime),
                "outages": it.outages,
                "longest_outage_s": seconds(it.longest_outage),
                "cost": number(it.cost),
                "cost_at_work": it.cost_at_work.map(number),
            });
        }
        if let Status::Failed(error) = &self.status {
            report["error"] = json!(error);
        }
        report
    }
}
