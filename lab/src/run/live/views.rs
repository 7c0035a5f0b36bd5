//! Looks at a live run.
//!
//! While the run is going, a costly look is taken anew only when the run has had many times as long
//! for itself. Until then every viewer gets the one before, so viewers cannot slow a run by much.

use super::{Live, refusal, session::Session};
use crate::{Description, Frame, Inspection, values::tidy};
use rolecall_hosts::Program;
use rolecall_input::Given;
use rolecall_kernel::{AgentId, Result, Tally, Time};
use rolecall_sos::Message;
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// A run has this many times as long as each kind of look takes.
const RUN_PER_LOOK: u32 = 50;

/// Whether a live run is going.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// It runs, or takes the steps that it was asked for.
    Running,
    /// It waits.
    Paused,
    /// It has reached its end, or has failed.
    Finished,
}

/// Where a live run stands. As data, it is what `ctl status --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LiveStatus {
    /// Whether it is going.
    pub state: State,
    /// Its clock.
    #[serde(with = "crate::values::units")]
    pub time: Time,
    /// Its end.
    #[serde(with = "crate::values::units")]
    pub until: Time,
    /// The most units of its time that pass in a second.
    pub pace: Option<f64>,
    /// Its fingerprint, unless it is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Its seed.
    pub seed: u64,
    /// Whether that seed gives the same result again.
    pub repeatable: bool,
    /// Why it has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Each metric's value.
    pub metrics: Map<String, Value>,
    /// The number of each role's players.
    pub roles: Map<String, Value>,
    /// The number of agents of each injected type.
    pub guests: Map<String, Value>,
    /// Each parameter's value.
    pub params: Value,
    /// The schedule, as in `run.json`.
    pub schedule: Value,
    /// The counts of its agents' mail.
    pub mail: Tally,
    /// How many guests were removed for failing.
    pub removals: u64,
    /// The latest hundred of those, each with its file and line.
    pub removed: Vec<String>,
    /// What a system of systems has told its modeller: the latest hundred.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_json")]
    pub messages: Vec<Message>,
}

fn as_json<S: serde::Serializer>(messages: &[Message], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(messages.iter().map(Message::to_json))
}

/// A look, with the revision that it shows and the moment at which the run has earned another.
struct Cached<T>(Option<(T, u64, Instant)>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Clone> Cached<T> {
    fn get(
        &mut self,
        (revision, patience): (u64, u32),
        look: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let began = Instant::now();
        match &self.0 {
            Some((old, shown, due)) if *shown == revision || (patience > 0 && began < *due) => {
                Ok(old.clone())
            }
            _ => {
                let new = look()?;
                let due =
                    Instant::now() + (began.elapsed() * patience).min(Duration::from_secs(30));
                Ok(self.0.insert((new, revision, due)).0.clone())
            }
        }
    }
}

#[derive(Default)]
pub(super) struct ViewCache {
    frame: Cached<Arc<Frame>>,
    status: Cached<LiveStatus>,
    system: Cached<Arc<Option<Value>>>,
}

impl Session {
    fn freshness(&self) -> (u64, u32) {
        match self.state() {
            State::Running => {
                (self.revision, if self.control.pace().is_some() { 4 } else { RUN_PER_LOOK })
            }
            _ => (self.revision, 0),
        }
    }

    /// A recent one, without the digest.
    pub(super) fn recent_status(&mut self) -> Result<LiveStatus> {
        let mut cached = std::mem::take(&mut self.views.status);
        let status = cached.get(self.freshness(), || {
            // Samples may be far apart, and a chart should move while it is watched.
            if !self.is_racing() {
                _ = self.series.take(self.active.now(), || self.active.simulation.metrics());
            }
            Ok(self.status(false))
        });
        self.views.status = cached;
        let (time, until) = (self.active.now(), self.active.run.until);
        Ok(LiveStatus {
            state: self.state(),
            pace: self.control.pace(),
            time,
            until,
            error: self.error.clone(),
            ..status?
        })
    }

    /// Without the digest. It has the latest sample's metrics, unless `is_exact`.
    fn status(&self, is_exact: bool) -> LiveStatus {
        let (run, simulation, counts) =
            (&self.active.run, &self.active.simulation, self.active.simulation.counts());
        let metrics = match is_exact {
            true => simulation.metrics().unwrap_or_default(),
            false => self.series.latest.clone(),
        };
        let metrics =
            run.metric_names().zip(metrics).map(|(name, it)| (name.into(), tidy(json!(it))));
        let guests =
            simulation.programs().into_iter().map(|(it, count)| (it.name().into(), count.into()));
        LiveStatus {
            state: self.state(),
            time: simulation.now(),
            until: run.until,
            pace: self.control.pace(),
            digest: None,
            seed: run.seed,
            repeatable: self.active.is_repeatable,
            error: self.error.clone(),
            metrics: metrics.collect(),
            roles: simulation
                .roles()
                .into_iter()
                .map(|(name, count)| (name, count.into()))
                .collect(),
            guests: guests.collect(),
            params: run.model.setting.values().into(),
            schedule: run.timetable.to_json(),
            mail: counts.mail,
            removals: counts.removals,
            removed: counts.removed.iter().map(ToString::to_string).collect(),
            messages: simulation.messages(),
        }
    }
}

impl Live {
    /// Where it stands now.
    pub fn status(&self) -> Result<LiveStatus> {
        self.ask(|session| {
            let has_digest = session.state() != State::Running && session.error.is_none();
            let digest = has_digest.then(|| session.active.simulation.digest()).transpose()?;
            Ok(LiveStatus { digest: digest.map(|it| it.to_string()), ..session.status(true) })
        })
    }

    /// One agent.
    pub fn inspect(&self, agent: AgentId) -> Result<Inspection> {
        let missing = move || refusal(format!("there is no agent {agent}"));
        self.ask(move |session| session.active.simulation.inspect(agent).ok_or_else(missing))
    }

    /// The first players of a role, in joining order.
    pub fn players(&self, role: &str, most: usize) -> Result<Vec<AgentId>> {
        let role = Given::new("", role);
        self.ask(move |session| {
            let roles = session.active.known_roles();
            session.active.simulation.players(&roles[role.one_of("role", &roles)?], most)
        })
    }

    /// A recent picture.
    #[doc(hidden)]
    pub fn frame(&self) -> Result<Arc<Frame>> {
        self.ask(|it| {
            it.views.frame.get(it.freshness(), || it.active.simulation.frame().map(Arc::new))
        })
    }

    /// The code of each injected type.
    #[doc(hidden)]
    pub fn programs(&self) -> Result<Vec<Program>> {
        self.ask(|session| {
            Ok(session.active.simulation.programs().into_iter().map(|(it, _)| it).collect())
        })
    }
}

/// For the console.
#[doc(hidden)]
impl Live {
    /// What the model declares, and the names of the policies.
    pub fn description(&self) -> Result<(Description, Vec<String>)> {
        self.ask(|session| {
            let policies = session.active.run.policies.0.iter().map(|policy| policy.name().into());
            Ok((session.active.run.description(), policies.collect()))
        })
    }

    /// A recent look at the system of systems, if there is one.
    pub fn system(&self) -> Result<Arc<Option<Value>>> {
        self.ask(|it| {
            it.views
                .system
                .get(it.freshness(), || Ok(Arc::new(it.active.simulation.describe_system())))
        })
    }
}
