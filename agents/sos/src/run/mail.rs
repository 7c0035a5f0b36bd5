//! What the agents of a system say to each other.

use crate::{
    Message,
    formation::Miss,
    organisation::{Composite, Organisation, Unit},
    system::Path,
};
use rolecall_kernel::{Address, Time};
use serde::{Deserialize, Serialize};

/// Mail among the agents of a system. Traces show what it says.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Mail(pub(super) Body);

/// Checkpoints hold the variants' numbers, so new ones go at the end.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Body {
    /// From a component to its heads: it has less health than they know, or more.
    Health {
        component: u32,
        health: f64,
        revision: u32,
    },
    /// From a head to its parent: it cannot meet its mission.
    CapacityLoss(Miss),
    /// From a head to its parent: there may be more to use below.
    CapacityGain,
    /// A component that nobody keeps, on its way home from the top.
    Arrival(Box<Unit>),
    /// From a component to its other heads, when one has changed its jobs.
    Reassigned(Box<Unit>),

    Survey,
    Description(Box<Organisation>),
    Order(Box<Organisation>),
    Disband,
    /// With the composite that decided it.
    Assignment(Box<Unit>, Path),

    /// From the modeller.
    Condition(f64),
    Dissolve,
    Goal(usize),

    /// To the modeller.
    Decision(Box<Decision>),
    Posting(Box<Posting>),
    /// The modeller's timers: a disturbance, and the end of a component's harms at this tick.
    Due(usize),
    Over(u32, u64),
    /// From the user: a component fails for good, or is rid of all its harms.
    Strike(u32),
    Mend(u32),
    /// An agent has ended, without which a component cannot work again.
    Lost(u32),

    /// To the monitor. A head also names the components that it takes to be in order.
    Component(Box<Unit>),
    Composite(Box<Report>, Vec<u32>),
    NewGoal,
    /// A random disturbance has come up, and whether it has found anything.
    Tried(usize, bool),
    /// From the head of a sequence, and the answer: when its step will have had its time, at the earliest.
    AskStep(Path),
    StepEnds(Time),
    /// To the modeller: a component has failed of itself, and has been repaired.
    Worn(u32),
    Repaired(u32),
    /// A component's timer: it is back from another site.
    Home,
    /// A head's timer: to look for a better organisation, and the newcomers that have been made ready for it.
    Improve(Option<Vec<Newcomer>>),
}

/// A component with its revision, and the composite that it is to join.
pub(super) type Newcomer = (u32, u32, Path);

impl Body {
    pub fn health(unit: &Unit) -> Self {
        Self::Health { component: unit.number, health: unit.health, revision: unit.revision }
    }
}

/// A composite as its own head knows it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Report {
    pub composite: Composite,
    pub deadline: Option<Time>,
}

/// What a head did.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Decision {
    pub composite: Path,
    pub level: usize,
    /// How many capacity losses led to it.
    pub losses: u64,
    pub result: Verdict,
    /// When all of it will have formed.
    pub ready: Time,
    pub messages: Vec<Message>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    /// Nothing had to be repaired.
    Met,
    Repaired,
    Unmet(Miss),
}

impl Verdict {
    pub fn miss(&self) -> Option<&Miss> {
        if let Self::Unmet(miss) = self { Some(miss) } else { None }
    }
}

/// A component's health and duties, as [observers](crate::OBSERVER) are told them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Posting {
    /// Its number. Components count from 0, in the order of their kinds and then of their homes.
    pub component: u32,
    /// The name of its kind.
    pub kind: String,
    /// The share of its kind's capacities that it has. It has failed at 0.
    pub health: f64,
    /// Whether it is coupled to others.
    pub is_virtual: bool,
    /// Where it works.
    pub duties: Vec<Duty>,
    /// The composite that keeps it as a spare.
    pub keeper: Option<String>,
    /// The composite that keeps it when nobody needs it.
    pub home: String,
    pub(super) address: Address<Mail>,
}

/// A component's place in one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Duty {
    /// The composite, such as `quay#1.platoon#2`.
    pub composite: String,
    /// Its roles there. With none, it is held for a later step of a sequence.
    pub roles: Vec<String>,
    /// When it begins.
    pub from: Time,
}

impl From<Posting> for Mail {
    fn from(posting: Posting) -> Self {
        Self(Body::Posting(Box::new(posting)))
    }
}
