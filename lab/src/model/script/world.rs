//! The world of a scripted model: a space, and fields on it.
#![allow(missing_docs)]

use super::{
    action::{Action, Location},
    mark::Mark,
    place::Place,
    plain,
    roads::{self, Streets},
};
use anyhow::{Context, bail};
use rolecall_engine::{
    Claims, Newcomer, Picture, Plain, PlainAct, PlainNeighbour, PlainQuery, Reaction, World,
    add_query_work,
};
use rolecall_input::{Unit, unknown};
use rolecall_kernel::{AgentId, Data, Result, Rng, Time};
use rolecall_space::{
    Act, Cell, Continuous, DVec2, Field, Grid, Lattice, Neighbour, OpenNetwork, Roads, Space,
    Topology,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::VecDeque, sync::Arc};

/// What `[world]` says.
#[derive(Default)]
pub enum Shape {
    #[default]
    None,
    Grid {
        lattice: Lattice,
        is_shared: bool,
    },
    Continuous {
        extent: DVec2,
        wraps: bool,
        reach: f64,
    },
    Network(Graph),
    Roads(Streets),
}

/// From a node to a node, with a weight.
pub type Edge = (usize, usize, f64);

pub enum Edges {
    Given(Arc<Vec<Edge>>),
    Drawn { generator: &'static str, degree: f64, rewire: f64 },
}

pub struct Graph {
    pub nodes: usize,
    pub edges: Edges,
    pub is_directed: bool,
    pub is_shared: bool,
}

impl Graph {
    fn build(&self, rng: &mut Rng) -> Result<OpenNetwork<Mark>> {
        let Self { nodes, is_directed, is_shared, .. } = *self;
        let drawn = match self.edges {
            Edges::Given(ref edges) => {
                return Ok(OpenNetwork::new(nodes, edges.iter().copied(), is_directed, is_shared));
            }
            Edges::Drawn { generator, degree, rewire } => match (generator, degree as usize / 2) {
                ("random", _) => Topology::random(nodes, degree / (nodes - 1).max(1) as f64, rng),
                ("small-world", half) => Topology::small_world(nodes, half, rewire, rng),
                ("scale-free", half) => Topology::scale_free(nodes, half, rng),
                ("ring", half) => Topology::ring(nodes, half),
                ("complete", _) => Topology::complete(nodes),
                _ => Topology::star(nodes),
            }?,
        };
        let back =
            drawn.edges().filter(|_| is_directed).map(|(from, to, weight)| (to, from, weight));
        Ok(OpenNetwork::new(nodes, drawn.edges().chain(back), is_directed, is_shared))
    }
}

#[derive(Serialize, Deserialize)]
pub enum AnySpace {
    None,
    Grid(Grid<Mark>),
    /// With the cells of its fields, unless they would be too many. They are equal, and as near to
    /// unit squares as fills the plane.
    Plane(Continuous<DVec2, Mark>, Option<Lattice>),
    Network(OpenNetwork<Mark>),
    Roads(Roads<Mark>),
}

/// Does the same on any space, perhaps with a place as that space has it, or else gives `$none`.
macro_rules! on_space {
    ($any:expr, $space:ident $(at $place:ident)? => $work:expr, $none:expr) => {
        match $any {
            AnySpace::Grid($space) => { $(let $place = $place.into();)? $work }
            AnySpace::Plane($space, _) => { $(let $place = $place.into();)? $work }
            AnySpace::Network($space) => { $(let $place = $place.into();)? $work }
            AnySpace::Roads($space) => { $(let $place = roads::nearest($space, $place);)? $work }
            AnySpace::None => $none,
        }
    };
}

impl AnySpace {
    pub fn new(shape: &Shape, unit: Unit, rng: &mut Rng) -> Result<Self> {
        Ok(match *shape {
            Shape::None => Self::None,
            Shape::Roads(ref streets) => Self::Roads(streets.build(unit, rng)?),
            Shape::Network(ref graph) => Self::Network(graph.build(rng)?),
            Shape::Grid { lattice, is_shared: true } => Self::Grid(Grid::shared(lattice)),
            Shape::Grid { lattice, .. } => Self::Grid(Grid::new(lattice)),
            Shape::Continuous { extent, wraps, reach } => {
                let space = if wraps { Continuous::wrapped } else { Continuous::bounded };
                let cells = if wraps { Lattice::wrapped } else { Lattice::bounded };
                Self::Plane(
                    space(extent, reach)?,
                    cells(extent.x.ceil() as u32, extent.y.ceil() as u32).ok(),
                )
            }
        })
    }

    pub fn lattice(&self) -> Result<Lattice> {
        match self {
            Self::Grid(grid) => Ok(*grid.lattice()),
            Self::Plane(_, Some(lattice)) => Ok(*lattice),
            _ => bail!("the world has no cells"),
        }
    }

    fn cell(&self, agent: AgentId) -> Option<Cell> {
        match self {
            Self::Grid(grid) => grid.position(agent),
            Self::Plane(plane, _) => self.cell_at(plane.position(agent)?.into()),
            _ => None,
        }
    }

    fn cell_at(&self, place: Place) -> Option<Cell> {
        let Self::Plane(plane, Some(lattice)) = self else { return Some(place.into()) };
        let cells = DVec2::new(lattice.width().into(), lattice.height().into());
        // The far walls belong to the last cells.
        let scaled = (plane.fit(place.into())? * (cells / plane.extent())).min(cells - 0.5);
        Some(Place::from(scaled).into())
    }

    /// A cell as a place to move to. In a plane that is its centre, as a corner would pull one way.
    fn place_of(&self, cell: Cell) -> Value {
        let Self::Plane(plane, Some(lattice)) = self else { return json!(cell) };
        let cells = DVec2::new(lattice.width().into(), lattice.height().into());
        json!(Place::from((DVec2::from(Place::from(cell)) + 0.5) * (plane.extent() / cells)))
    }
}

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

/// Continuous space writes a point as a list. Here it has an `x` and a `y`, as a cell has.
fn ask_plane(
    plane: &Continuous<DVec2, Mark>,
    by: AgentId,
    name: &str,
    argument: &Value,
    rng: &mut Rng,
) -> Result<Value> {
    let seen = |it: rolecall_space::Neighbour<DVec2, Mark>| {
        let offset = plane.position(by).map(|own| Place::from(plane.offset(own, it.place)));
        json!({"agent": it.agent, "place": Place::from(it.place), "mark": it.mark, "offset": offset})
    };
    Ok(match name {
        "neighbours" => plane
            .neighbours(by, argument.as_f64().context("it needs a radius")?)
            .map(seen)
            .collect(),
        "around" => {
            let (place, radius) =
                <(Place, f64)>::deserialize(argument).context("it needs a place and a radius")?;
            plane.around(place.into(), radius).map(seen).collect()
        }
        "all" => plane.all().inspect(|_| add_query_work(1)).map(seen).collect(),
        "position" | "random_place" | "vacancy" => {
            json!(Option::<Place>::deserialize(plane.answer(by, name, argument, rng)?)?)
        }
        _ => plane.answer(by, name, argument, rng)?,
    })
}

/// The agents at the other ends of an agent's edges with their weights, after those on its own node.
fn linked(
    network: &OpenNetwork<Mark>,
    by: AgentId,
    is_incoming: bool,
) -> impl Iterator<Item = (Neighbour<'_, usize, Mark>, Option<f64>)> {
    let own = network.position(by).into_iter();
    let nodes = own.flat_map(move |node| {
        let ends = network.edges_of(node, is_incoming).map(|(node, weight)| (node, Some(weight)));
        (!is_incoming).then_some((node, None)).into_iter().chain(ends)
    });
    let agents = nodes
        .inspect(|_| add_query_work(1))
        .flat_map(|(node, weight)| network.on(node).map(move |it| (it, weight)));
    agents.filter(move |it| it.0.agent != by)
}

fn ask_network(
    network: &OpenNetwork<Mark>,
    by: AgentId,
    name: &str,
    argument: &Value,
    rng: &mut Rng,
) -> Result<Value> {
    let seen = |(it, weight): (Neighbour<usize, Mark>, Option<f64>)| json!({"agent": it.agent, "place": it.place, "mark": it.mark, "weight": weight});
    Ok(match name {
        "neighbours" if argument.as_f64() == Some(1.0) => {
            linked(network, by, false).map(seen).collect()
        }
        "incoming" => linked(network, by, true).map(seen).collect(),
        "adjacent" => network
            .position(by)
            .into_iter()
            .flat_map(|node| network.edges_of(node, false))
            .map(|it| it.0)
            .collect(),
        _ => network.answer(by, name, argument, rng)?,
    })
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

pub(super) const NO_SPACE: &str = "the world has no space; declare one under [world]";
