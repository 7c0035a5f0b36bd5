//! What a running system tells its modeller, as fields and in words.

use crate::{
    Lack, Remedy,
    organisation::{Composite, Organisation, Unit},
    system::{Spec, TOP},
};
use rolecall_kernel::Time;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::VecDeque, fmt};

pub(crate) const MAX_MESSAGES: usize = 100;
/// The most clauses of one message, and numbers in one clause, that are put into words.
const MAX_TOLD: usize = 8;

/// What a message is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// Components have failed, lost capacity, recovered or arrived.
    Health,
    /// A common cause has struck.
    Cause,
    /// A head has made a repair.
    Repair,
    /// A head has made the best of what is too little.
    Salvage,
    /// A head has gone over to a better organisation.
    Return,
    /// A head cannot meet its mission.
    Unmet,
    /// The goal is met again.
    Met,
    /// A sequence has begun its next step.
    Step,
    /// The top has taken a new goal.
    Goal,
    /// A deadline was missed.
    Late,
    /// Anything else, such as a disturbance that has found too little to strike.
    Note,
}

/// What has become of a component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Change {
    Failed,
    Degraded,
    Recovered,
    Arrived,
    Joined,
    Left,
}

/// A component in a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mention {
    /// Its number.
    pub component: u32,
    /// Its kind.
    pub kind: String,
    /// What has become of it.
    pub change: Change,
    /// Where.
    pub composite: String,
}

/// A composite that has taken another plan. Plans are named by their groups and subgoals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
#[non_exhaustive]
pub struct Replan {
    pub composite: String,
    pub from: String,
    pub to: String,
}

/// One thing worth telling about a run. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// When it happened.
    pub time: Time,
    /// What it is about.
    pub topic: Topic,
    /// The composite that has acted, or was struck.
    pub composite: Option<String>,
    /// The name of the cause, or the goal or step that has begun.
    pub name: Option<String>,
    /// The rung of the ladder, for a repair.
    pub remedy: Option<Remedy>,
    /// The bound that fails.
    pub lack: Option<Lack>,
    /// The plans that have changed.
    pub plans: Vec<Replan>,
    /// The components concerned.
    pub components: Vec<Mention>,
    /// The sentence, without those two lists.
    pub(crate) lead: String,
}

impl Message {
    pub(crate) fn new(time: Time, topic: Topic, lead: impl Into<String>) -> Self {
        let (composite, name, remedy, lack, plans, components) = Default::default();
        Self { time, topic, composite, name, remedy, lack, plans, components, lead: lead.into() }
    }

    pub(crate) fn about(self, composite: &str) -> Self {
        Self { composite: Some(composite.into()), ..self }
    }

    pub(crate) fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// With what a decision has changed. Both have their components in one order.
    pub(crate) fn with_changes(
        mut self,
        spec: &Spec,
        before: &Organisation,
        after: &Organisation,
    ) -> Self {
        let old = FxHashMap::from_iter(before.root.all().into_iter().map(|it| (&it.path, it)));
        let name = |it: &Composite| spec.plan_name(it.goal, it.plan);
        for new in after.root.all() {
            let replaced =
                old.get(&new.path).filter(|old| old.goal == new.goal && old.plan != new.plan);
            let replan = |old: &&Composite| Replan {
                composite: new.path.to_string(),
                from: name(old),
                to: name(new),
            };
            self.plans.extend(replaced.map(replan));
        }
        let works_in =
            |unit: &Unit, path: &str| unit.job_in(path).is_some_and(|job| job.roles != 0);
        for (change, one, other) in [(Change::Joined, after, before), (Change::Left, before, after)]
        {
            for (unit, other) in one.units.iter().zip(&other.units).filter(|it| it.0.health > 0.0) {
                let jobs = unit
                    .jobs
                    .iter()
                    .filter(|job| job.roles != 0 && !works_in(other, &job.composite));
                self.components.extend(jobs.map(|job| Mention {
                    component: unit.number,
                    kind: spec.kinds[unit.kind].name.clone(),
                    change,
                    composite: job.composite.to_string(),
                }));
            }
        }
        self
    }

    /// As `run --json` prints it: with its `text`, and without the fields that it does not have.
    pub fn to_json(&self) -> Value {
        let mut json = json!(self);
        let is_whole = self.time.as_f64().fract() == 0.0;
        json["time"] =
            if is_whole { json!(self.time.as_f64() as u64) } else { json!(self.time.as_f64()) };
        (json["text"], json["lead"]) = (self.to_string().into(), Value::Null);
        let is_given = |it: &Value| !it.is_null() && it.as_array().is_none_or(|it| !it.is_empty());
        json.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| is_given(value)));
        json
    }

    /// One for the components of each kind that have had one change in one place.
    fn clauses(&self) -> Vec<String> {
        let mut alike: Vec<(&Mention, Vec<u32>)> = Vec::new();
        for it in &self.components {
            let key = |it: &'_ Mention| (it.change, it.kind.clone(), it.composite.clone());
            match alike.iter_mut().rfind(|(other, _)| key(other) == key(it)) {
                Some((_, numbers)) => numbers.push(it.component),
                None => alike.push((it, vec![it.component])),
            }
        }
        let clause = |(Mention { kind, change, composite, .. }, numbers): (&Mention, Vec<u32>)| {
            let verb = match change {
                Change::Failed => "failed in",
                Change::Degraded => "lost capacity in",
                Change::Recovered => "recovered in",
                Change::Arrived => "arrived for",
                Change::Joined => "joined",
                Change::Left => "left",
            };
            format!("{kind} {} {verb} {composite}", Self::numbers(&numbers))
        };
        let plans = self
            .plans
            .iter()
            .map(|it| format!("{} went from {} to {}", it.composite, it.from, it.to));
        plans.chain(alike.into_iter().map(clause)).collect()
    }

    /// Components' numbers in short, such as `0-7, 12`.
    #[doc(hidden)]
    pub fn numbers(numbers: &[u32]) -> String {
        let span = |run: &[u32]| match run {
            [first, _, .., last] => format!("{first}-{last}"),
            _ => Vec::from_iter(run.iter().map(u32::to_string)).join(", "),
        };
        abridged(numbers.chunk_by(|a, b| a + 1 == *b).map(span).collect(), ", ")
    }
}

fn abridged(mut items: Vec<String>, separator: &str) -> String {
    if items.len() > MAX_TOLD {
        items.splice(MAX_TOLD.., ["…".into()]);
    }
    items.join(separator)
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let details = abridged(self.clauses(), "; ");
        let colon = if self.lead.is_empty() || details.is_empty() { "" } else { ": " };
        write!(f, "{}{colon}{details}", self.lead)
    }
}

/// Keeps the latest.
pub(crate) fn log(messages: &mut VecDeque<Message>, message: Message) {
    messages.push_back(message);
    messages.drain(..messages.len().saturating_sub(MAX_MESSAGES));
}

/// How a sentence names the composite that has a goal.
pub(crate) fn subject(path: &str) -> &str {
    if path == TOP { "the goal" } else { path }
}
