//! The world of a scripted model: a space, and fields on it.
#![allow(missing_docs)]

use super::{
    action::{Action, Location},
    mark::Mark,
    place::Place,
    plain, roads,
    space::{AnySpace, NO_SPACE, ask_network, ask_plane, linked, on_space},
};
use anyhow::{Context, bail};
use rolecall_engine::{
    Claims, Newcomer, Picture, Plain, PlainAct, PlainNeighbour, PlainQuery, Reaction, World,
    add_query_work,
};
use rolecall_input::unknown;
use rolecall_kernel::{AgentId, Data, Result, Rng, Time};
use rolecall_space::{Act, Cell, DVec2, Field, Space};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::VecDeque, sync::Arc};

/// What happens to a field in each step.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Rates {
    pub diffuse: f64,
    pub evaporate: f64,
    pub grow: f64,
    pub max: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Layer {
    pub name: String,
    pub field: Field,
    pub rates: Rates,
}

#[derive(Serialize, Deserialize)]
pub struct DynamicWorld {
    #[serde(rename = "terrain")]
    pub space: AnySpace,
    pub layers: Vec<Layer>,
    /// The places and the marks of the first agents of the set-up, in their order.
    #[serde(skip)]
    pub planned: VecDeque<(Option<Place>, Mark)>,
    /// What a model in another language keeps for this run.
    #[serde(skip)]
    pub host: Option<Arc<dyn std::any::Any + Send + Sync>>,
}

impl DynamicWorld {
    fn layer(&self, name: &str) -> Result<usize> {
        let names = || Vec::from_iter(self.layers.iter().map(|layer| &layer.name));
        self.layers
            .iter()
            .position(|it| it.name == name)
            .with_context(|| unknown("field", name, &names()))
    }

    fn ends(&self, agents: [AgentId; 2]) -> Option<[usize; 2]> {
        let AnySpace::Network(network) = &self.space else { return None };
        let [from, to] = [network.position(agents[0])?, network.position(agents[1])?];
        Some(if network.is_directed() { [from, to] } else { [from.min(to), from.max(to)] })
    }

    pub fn value_under(&self, agent: AgentId, field: &str) -> Option<f64> {
        self.layers.iter().find(|it| it.name == field)?.field.get(self.space.cell(agent)?).copied()
    }

    /// On a grid or in a network.
    pub fn adjacent(&self, agent: AgentId) -> Option<Vec<Plain>> {
        Some(match &self.space {
            AnySpace::Grid(grid) => grid
                .lattice()
                .adjacent(grid.position(agent)?)
                .map(|it| Plain::Place([it.x.into(), it.y.into()]))
                .collect(),
            AnySpace::Network(network) => network
                .edges_of(network.position(agent)?, false)
                .map(|it| Plain::Number(it.0 as f64))
                .collect(),
            _ => return None,
        })
    }

    /// The value of a field under an agent, and the most that it can be.
    fn under(&mut self, agent: AgentId, field: &str) -> Option<(&mut f64, f64)> {
        let (cell, layer) = (self.space.cell(agent)?, self.layer(field).ok()?);
        let Layer { field, rates, .. } = &mut self.layers[layer];
        Some((field.get_mut(cell)?, rates.max))
    }

    /// The field and the cell that a query's argument names: `name`, or `{name, place}`.
    fn spot(&self, by: AgentId, argument: &Value) -> Result<(&Field, Option<Cell>)> {
        let (name, cell) = match argument {
            Value::String(name) => (&**name, self.space.cell(by)),
            _ => {
                let spot = <(&str, Place)>::deserialize(argument);
                spot.map(|(name, place)| (name, self.space.cell_at(place)))
                    .context("it needs a field's name, alone or with a place")?
            }
        };
        Ok((&self.layers[self.layer(name)?].field, cell))
    }
}

impl World for DynamicWorld {
    type Influence = Action;
    /// Whether it was done, or how much was taken.
    type Outcome = Value;

    fn react(&mut self, by: AgentId, action: Action, rx: &mut Reaction<Self>) -> Value {
        match action {
            Action::Move(place) => {
                on_space!(&mut self.space, it at place => it.act(by, Act::Move(place)), false)
                    .into()
            }
            Action::Visit(node) => self.react(by, Action::Move(node.into()), rx),
            Action::Link(other, weight) => match (self.ends([by, other]), &mut self.space) {
                (Some([from, to]), AnySpace::Network(network)) => {
                    network.set_edge(from, to, weight).into()
                }
                _ => false.into(),
            },
            Action::Show(mark) => {
                on_space!(&mut self.space, it => it.act(by, Act::Show(mark)), false).into()
            }
            Action::Add { field, amount } => self
                .under(by, &field)
                .map(|(value, max)| *value = (*value + amount).clamp(value.min(0.0), max))
                .is_some()
                .into(),
            Action::Take { field, amount } => {
                let Some((value, _)) = self.under(by, &field) else { return 0.into() };
                let taken = amount.unwrap_or(*value).min(*value).max(0.0);
                *value -= taken;
                taken.into()
            }
            Action::Steer(steering) => match &mut self.space {
                AnySpace::Roads(roads) => steering.carry_out(roads, by, rx),
                _ => false.into(),
            },
            Action::Catch(prey) => rx.kill(prey).into(),
            Action::Wear(mark) => {
                on_space!(&mut self.space, it => it.act(by, Act::Show(mark)), false);
                Value::Null
            }
            Action::Dress(marks) => {
                for (agent, mark) in marks {
                    on_space!(&mut self.space, it => it.act(agent, Act::Show(mark)), false);
                }
                Value::Null
            }
            Action::Give(to, gift) if rx.is_alive(to) => {
                rx.send(to, Data::new(gift));
                Value::Null
            }
            Action::Give(_, gift) => gift,
        }
    }

    fn claims(&self, by: AgentId, action: &Action, claims: &mut Claims) {
        match action {
            &Action::Move(place) => {
                on_space!(&self.space, it at place => it.claim_place(by, place, claims), ())
            }
            Action::Take { field, .. }
                if let (Ok(layer), Some(cell)) = (self.layer(field), self.space.cell(by)) =>
            {
                let cell = self.layers[layer].field.lattice().index(cell).unwrap_or_default();
                claims.claim("field", (cell * self.layers.len() + layer) as u64);
            }
            Action::Visit(node) => self.claims(by, &Action::Move((*node).into()), claims),
            Action::Link(other, _) if let Some([from, to]) = self.ends([by, *other]) => {
                claims.claim("edge", ((from as u64) << 32) | to as u64);
            }
            Action::Catch(prey) => claims.claim("prey", *prey),
            _ => {}
        }
    }

    fn refused(&mut self, _: AgentId, action: Action, _: &mut Reaction<Self>) -> Value {
        if let Action::Take { .. } = action { 0.into() } else { false.into() }
    }

    fn check(&self, action: &Action) -> Result {
        match (action, &self.space) {
            (Action::Add { field, .. } | Action::Take { field, .. }, _) => {
                self.layer(field).map(drop)
            }
            (Action::Catch(_) | Action::Wear(_) | Action::Dress(_) | Action::Give(..), _)
            | (Action::Visit(_) | Action::Link(..), AnySpace::Network(_)) => Ok(()),
            (_, AnySpace::None) => bail!(NO_SPACE),
            (Action::Steer(steering), AnySpace::Roads(roads)) => steering.on(roads.map()).map(drop),
            (Action::Steer(_), _) => bail!("that needs a world with `space = \"roads\"`"),
            (Action::Move(place), AnySpace::Roads(roads)) => {
                Location::Point(*place).on(roads.map()).map(drop)
            }
            (Action::Move(_), AnySpace::Network(_)) => {
                bail!("a place in a network is a node's number")
            }
            (Action::Visit(_), _) => bail!("a place in this world is like {{ x = 0, y = 0 }}"),
            (Action::Link(..), _) => bail!("only a network has edges"),
            _ => Ok(()),
        }
    }

    #[inline]
    fn advance(&mut self, now: Time) {
        if let AnySpace::Roads(roads) = &mut self.space {
            roads.set_time(now);
        }
    }

    fn evolve(&mut self, rx: &mut Reaction<Self>) {
        if self.layers.is_empty() {
            rx.stand_still();
        }
        for Layer { field, rates, .. } in &mut self.layers {
            if rates.diffuse > 0.0 {
                field.diffuse(rates.diffuse);
            }
            field.evaporate(rates.evaporate);
            field.values_mut().iter_mut().for_each(|it| *it = (*it + rates.grow).min(rates.max));
        }
    }

    fn place(&mut self, newcomer: &mut Newcomer) -> Result {
        let (place, mark) = self.planned.pop_front().unwrap_or_default();
        let mark = newcomer.mark()?.unwrap_or(mark);
        if let Some(place) = place {
            return Ok(
                on_space!(&mut self.space, it at place => it.put(newcomer.id(), place, mark), Ok(()))?,
            );
        } else if let AnySpace::Network(network) = &mut self.space {
            network.make_room();
        }
        on_space!(&mut self.space, space => space.welcome(newcomer, mark), Ok(()))
    }

    fn remove(&mut self, agent: AgentId) {
        on_space!(&mut self.space, space => space.take(agent), None);
    }

    fn query(&self, by: AgentId, name: &str, argument: &Value, rng: &mut Rng) -> Result<Value> {
        Ok(match (name, &self.space, argument.as_array().map(Vec::as_slice)) {
            ("count", AnySpace::Grid(grid), Some([radius, mark]))
                if let Some(radius) = radius.as_u64() =>
            {
                let (radius, mark) = (radius.min(u32::MAX.into()) as u32, Mark::of(mark));
                add_query_work(grid.work(radius));
                grid.count(by, radius, |other| *other == mark).into()
            }
            (_, AnySpace::Network(network), _) => ask_network(network, by, name, argument, rng)?,
            (_, AnySpace::Roads(it), _) => roads::ask(it, by, name, argument, rng)?,
            ("field", ..) => {
                let (field, cell) = self.spot(by, argument)?;
                json!(cell.and_then(|cell| field.get(cell)))
            }
            ("uphill", space, _) => {
                let (field, cell) = self.spot(by, argument)?;
                json!(cell.and_then(|cell| field.uphill(cell, rng)).map(|it| space.place_of(it)))
            }
            ("adjacent", space, _) => {
                let cells = space.lattice()?.adjacent(space.cell(by).unwrap_or_default());
                cells.map(|cell| space.place_of(cell)).collect()
            }
            (_, AnySpace::Grid(grid), _) => grid.answer(by, name, argument, rng)?,
            (_, AnySpace::Plane(plane, _), _) => ask_plane(plane, by, name, argument, rng)?,
            (_, AnySpace::None, _) => bail!(NO_SPACE),
        })
    }

    fn plain_query(
        &self,
        by: AgentId,
        query: PlainQuery,
        rng: &mut Rng,
        neighbours: &mut Vec<PlainNeighbour>,
    ) -> Option<Plain> {
        let point = |Place { x, y }| Plain::Place([x, y]);
        let radius = |it: f64| Some(it as u32).filter(|whole| f64::from(*whole) == it);
        match &self.space {
            AnySpace::Grid(grid) => plain::answer(
                grid,
                by,
                query,
                (rng, neighbours),
                (|it: Cell| point(it.into()), radius, |_| None),
            ),
            AnySpace::Plane(plane, _) => {
                let offset = |to| Some(plane.offset(plane.position(by)?, to).into());
                plain::answer(
                    plane,
                    by,
                    query,
                    (rng, neighbours),
                    (|it: DVec2| point(it.into()), Some, offset),
                )
            }
            AnySpace::Network(network) => {
                let node = |node: usize| Plain::Number(node as f64);
                let PlainQuery::Neighbours(1.0) = query else {
                    return plain::answer(
                        network,
                        by,
                        query,
                        (rng, neighbours),
                        (node, radius, |_| None),
                    );
                };
                neighbours.clear();
                for (it, weight) in linked(network, by, false) {
                    let (agent, place, mark) = (it.agent, node(it.place), it.mark.to_plain()?);
                    neighbours.push(PlainNeighbour { agent, place, mark, offset: None, weight });
                }
                Some(Plain::Neighbours)
            }
            AnySpace::None | AnySpace::Roads(_) => None,
        }
    }

    fn plain_influence(&self, act: PlainAct) -> Option<Action> {
        match act {
            _ if matches!(self.space, AnySpace::None) => None,
            PlainAct::Move(_)
                if matches!(self.space, AnySpace::Network(_) | AnySpace::Roads(_)) =>
            {
                None
            }
            PlainAct::Move([x, y]) => Some(Action::Move(Place { x, y })),
            PlainAct::Show(mark) => Mark::from_plain(mark).map(Action::Show),
        }
    }

    fn draw(&self, picture: &mut Picture) {
        on_space!(&self.space, space => space.draw_marks(picture, Mark::look), ());
        for Layer { name, field, .. } in &self.layers {
            picture.layer(name, field.values().iter().map(|value| *value as f32));
        }
    }
}
