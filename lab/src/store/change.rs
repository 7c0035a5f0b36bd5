//! Changes to a run under way. Each is data, so that the log of interventions can hold it whole.

use crate::store::format;
use crate::values::number;
use rolecall_activators::Conflict;
use rolecall_hosts::Program;
use rolecall_input::find;
use rolecall_kernel::{AgentId, Time};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A change to a live run. See [`Live::change`](crate::Live::change).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// Launches agents of a type that the model declares, or that was injected.
    Launch(String, Cohort),
    /// Adds a type or swaps its code, and may launch some of it.
    Inject(Program, Option<Cohort>),
    /// Kills an agent.
    Kill(AgentId),
    /// Gives a [live](crate::Plan::live) parameter a value.
    Set(String, String),
    /// Sets a policy, as [`Scenario::activator`](crate::Scenario::activator) does.
    Activator(String),
    /// Makes a component of a system of systems fail.
    Fail(u32),
    /// Makes it recover.
    Recover(u32),
    /// Takes all randomness from now on from this seed.
    Reseed(u64),
    /// Makes a bridge give its outside process up. It is logged when that process falls silent.
    Disconnect(AgentId),
}

impl Change {
    /// In a few words, without the content of any file.
    pub(crate) fn in_words(&self) -> String {
        let place =
            |it: &Cohort| it.role.as_ref().map_or(String::new(), |role| format!(" as {role}"));
        match self {
            Self::Launch(name, it) => format!("launch {} × {name}{}", it.count, place(it)),
            Self::Inject(program, None) => format!("inject {}", program.name()),
            Self::Inject(program, Some(it)) => {
                format!("inject {} × {}{}", it.count, program.name(), place(it))
            }
            Self::Kill(agent) => format!("kill agent {agent}"),
            Self::Set(name, value) => format!("set {name}={value}"),
            Self::Activator(setting) => format!("policy {setting}"),
            Self::Fail(component) => format!("fail component {component}"),
            Self::Recover(component) => format!("recover component {component}"),
            Self::Reseed(seed) => format!("reseed {seed}"),
            Self::Disconnect(bridge) => format!("disconnect bridge {bridge}"),
        }
    }

    /// With this conflict rule spelt out wherever `buffered` stands without one.
    pub(crate) fn with_default_rule(mut self, rule: Conflict) -> Self {
        let setting = match &mut self {
            Self::Activator(setting) => Some(setting),
            Self::Launch(_, cohort) | Self::Inject(_, Some(cohort)) => cohort.activator.as_mut(),
            _ => None,
        };
        let is_bare = |setting: &&mut String| {
            let policy = setting.split_once('=').map_or(&setting[..], |(_, policy)| policy);
            find(policy, &["buffered", "simultaneous"]).is_some()
        };
        setting.filter(is_bare).into_iter().for_each(|it| *it += &format!(":{}", rule.name()));
        self
    }
}

/// In what is stored, `buffered` without a rule has the rule `first`.
fn stored_change<'de, D: Deserializer<'de>>(from: D) -> Result<Change, D::Error> {
    Change::deserialize(from).map(|change| change.with_default_rule(Conflict::First))
}

/// Which agents to launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Cohort {
    /// Their role, as `group/role`. Without one, it is that in which the model launches their type.
    pub role: Option<String>,
    /// How many.
    pub count: usize,
    /// Fields of their state, or null.
    pub state: Value,
    /// A policy for their role.
    pub activator: Option<String>,
}

impl Default for Cohort {
    fn default() -> Self {
        Self { role: None, count: 1, state: Value::Null, activator: None }
    }
}

impl Cohort {
    /// How many agents one change may launch.
    #[doc(hidden)]
    pub const COUNTS: std::ops::RangeInclusive<usize> = 0..=10_000_000;

    /// Some agents in a role.
    pub fn new(role: &str, count: usize) -> Self {
        Self { role: Some(role.into()), count, ..Self::default() }
    }
}

/// What came of a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changed {
    /// The time at which it took effect, after all that was due then.
    #[serde(with = "crate::values::units")]
    pub time: Time,
    /// The agents that it launched.
    pub agents: Vec<AgentId>,
    /// If it gave a type new code, the number of agents that had the old.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swapped: Option<usize>,
    /// What the user should know.
    pub notes: Vec<String>,
}

/// A change, with the time at which it was made, after all that was due then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Intervention {
    format: u32,
    time: Value,
    pub ticks: Time,
    #[serde(deserialize_with = "stored_change")]
    pub change: Change,
    /// Why it was undone. Guests' code may have run before that, so a replay tries it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
}

impl Intervention {
    pub fn new(ticks: Time, change: Change) -> Self {
        let (format, time) = (format::INTERVENTION, number(ticks.as_f64()));
        Self { format, time, ticks, change, refused: None }
    }
}
