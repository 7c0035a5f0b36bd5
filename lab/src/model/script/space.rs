//! The space of a scripted model, of whichever shape it declares.
#![allow(missing_docs)]

use super::{mark::Mark, place::Place, roads::Streets};
use anyhow::{Context, bail};
use rolecall_engine::add_query_work;
use rolecall_input::Unit;
use rolecall_kernel::{AgentId, Result, Rng};
use rolecall_space::{
    Cell, Continuous, DVec2, Grid, Lattice, Neighbour, OpenNetwork, Roads, Space, Topology,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;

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
pub(super) use on_space;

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

    pub(super) fn cell(&self, agent: AgentId) -> Option<Cell> {
        match self {
            Self::Grid(grid) => grid.position(agent),
            Self::Plane(plane, _) => self.cell_at(plane.position(agent)?.into()),
            _ => None,
        }
    }

    pub(super) fn cell_at(&self, place: Place) -> Option<Cell> {
        let Self::Plane(plane, Some(lattice)) = self else { return Some(place.into()) };
        let cells = DVec2::new(lattice.width().into(), lattice.height().into());
        // The far walls belong to the last cells.
        let scaled = (plane.fit(place.into())? * (cells / plane.extent())).min(cells - 0.5);
        Some(Place::from(scaled).into())
    }

    /// A cell as a place to move to. In a plane that is its centre, as a corner would pull one way.
    pub(super) fn place_of(&self, cell: Cell) -> Value {
        let Self::Plane(plane, Some(lattice)) = self else { return json!(cell) };
        let cells = DVec2::new(lattice.width().into(), lattice.height().into());
        json!(Place::from((DVec2::from(Place::from(cell)) + 0.5) * (plane.extent() / cells)))
    }
}

/// Continuous space writes a point as a list. Here it has an `x` and a `y`, as a cell has.
pub(super) fn ask_plane(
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
pub(super) fn linked(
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

pub(super) fn ask_network(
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

pub(super) const NO_SPACE: &str = "the world has no space; declare one under [world]";
