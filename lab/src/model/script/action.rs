//! The influences of a scripted model's agents.
#![allow(missing_docs)]

use super::{mark::Mark, place::Place};
use rolecall_hosts::GIFT;
use rolecall_input::unknown;
use rolecall_kernel::AgentId;
use rolecall_space::Least;
use serde::Deserialize;
use serde_json::Value;

/// Each with how it is written.
const FORMS: [(&str, &str); 11] = [
    ("move", "a place: { x = 0, y = 0 }, or a node's number"),
    ("show", "a mark"),
    ("add", "{ field = \"name\", amount = 1 }"),
    ("take", "{ field = \"name\", amount = 1 }, or that without an amount"),
    ("catch", "an agent's id"),
    ("link", "an agent's id, or { agent = id, weight = 1 } with a weight from 0 up"),
    ("unlink", "an agent's id"),
    ("travel", "a place, or { to = place, by = \"length\" }"),
    ("halt", "true"),
    ("close", "a place on a road, or an edge's number"),
    ("open", "a place on a road, or an edge's number"),
];

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub enum Action {
    Move(Place),
    /// A move to a node.
    Visit(usize),
    Show(Mark),
    Add {
        field: String,
        amount: f64,
    },
    /// Without an amount, all that is there.
    Take {
        field: String,
        amount: Option<f64>,
    },
    Catch(AgentId),
    /// Without a weight, the edge is removed.
    Link(AgentId, Option<f64>),
    Steer(Steering),
    /// A mark that follows the agent's state, and so has null as its outcome.
    Wear(Mark),
    /// The same for the rows of a table.
    Dress(Vec<(AgentId, Mark)>),
    /// Mail that comes back as the outcome if its receiver has gone. The outcome is null otherwise.
    Give(AgentId, Value),
}

/// A place near a road.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub enum Location {
    Degrees { lon: f64, lat: f64 },
    Point(Place),
}

/// What only roads take.
pub enum Steering {
    Travel(Location, Least),
    Halt,
    /// With whether it is to be open.
    Road(Location, bool),
    Edge(u32, bool),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Journey {
    to: Location,
    by: Option<Least>,
}

fn steering(kind: &str, with: &Value) -> Option<Steering> {
    let location = || Location::deserialize(with).ok();
    match kind {
        "travel" => {
            let Journey { to, by } = Journey::deserialize(with)
                .ok()
                .or_else(|| Some(Journey { to: location()?, by: None }))?;
            Some(Steering::Travel(to, by.unwrap_or_default()))
        }
        "halt" => Some(Steering::Halt),
        _ if let Ok(edge) = u32::deserialize(with) => Some(Steering::Edge(edge, kind == "open")),
        _ => location().map(|it| Steering::Road(it, kind == "open")),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Amount {
    field: String,
    amount: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Link {
    agent: AgentId,
    weight: Option<f64>,
}

fn read(kind: &str, with: &Value) -> Option<Action> {
    let (agent, amount) = (|| AgentId::deserialize(with).ok(), || Amount::deserialize(with).ok());
    match kind {
        "move" if let Some(node) = with.as_u64() => Some(Action::Visit(node as usize)),
        "move" => Place::deserialize(with).ok().map(Action::Move),
        "show" => Some(Action::Show(Mark::of(with))),
        "add" => amount().and_then(|it| Some(Action::Add { field: it.field, amount: it.amount? })),
        "take" => amount().map(|Amount { field, amount }| Action::Take { field, amount }),
        "catch" => agent().map(Action::Catch),
        "link" => {
            let Link { agent, weight } = agent()
                .map(|agent| Link { agent, weight: None })
                .or(Link::deserialize(with).ok())?;
            Some(Action::Link(agent, Some(Some(weight.unwrap_or(1.0)).filter(|it| *it >= 0.0)?)))
        }
        "unlink" => agent().map(|it| Action::Link(it, None)),
        _ => steering(kind, with).map(Action::Steer),
    }
}

impl TryFrom<Value> for Action {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let only = value.as_object().filter(|it| it.len() == 1).and_then(|it| it.iter().next());
        let (kind, with) =
            only.ok_or("it must be a table with one key, such as { move = place }")?;
        if let (GIFT, Ok(to)) = (&**kind, AgentId::deserialize(&with["to"])) {
            return Ok(Self::Give(to, value.clone()));
        }
        let form = FORMS
            .iter()
            .find(|it| it.0 == kind)
            .ok_or_else(|| unknown("influence", kind, &FORMS.map(|it| it.0)))?;
        read(kind, with).ok_or_else(|| {
            format!("`{kind}` takes {}, and was given {:.80}", form.1, with.to_string())
        })
    }
}
