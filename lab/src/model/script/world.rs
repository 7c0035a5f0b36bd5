//! The world of a scripted model: a space, and fields on it.

use super::{mark::Mark, plain};
use anyhow::{Context, bail};
use rolecall_engine::{
    Claims, Newcomer, Picture, Plain, PlainAct, PlainNeighbour, PlainQuery, Reaction, World,
    add_query_work,
};
use rolecall_input::unknown;
use rolecall_kernel::{AgentId, Result, Rng};
use rolecall_space::{Act, Cell, Continuous, DVec2, Field, Grid, Lattice, Space};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What `[world]` says.
#[derive(Clone, Copy)]
pub enum Shape {
    None,
    Grid { lattice: Lattice, is_shared: bool },
    Continuous { extent: DVec2, wraps: bool, reach: f64 },
}

#[derive(Serialize, Deserialize)]
pub enum AnySpace {
    None,
    Grid(Grid<Mark>),
    /// With the cells of its fields, unless they would be too many. They are equal, and as near to
    /// unit squares as fills the plane.
    Plane(Continuous<DVec2, Mark>, Option<Lattice>),
}

/// Does the same on either space, or else gives `$none`.
macro_rules! on_space {
    ($any:expr, $space:ident => $work:expr, $none:expr) => {
        match $any {
            AnySpace::Grid($space) => $work,
            AnySpace::Plane($space, _) => $work,
            AnySpace::None => $none,
        }
    };
}

impl AnySpace {
    pub fn new(shape: &Shape) -> Result<Self> {
        Ok(match *shape {
            Shape::None => Self::None,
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
        self.cell_at(on_space!(self, space => space.position(agent).map(Place::from), None)?)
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

/// A cell or a point, which scripts write alike.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    pub x: f64,
    pub y: f64,
}

impl From<Cell> for Place {
    fn from(cell: Cell) -> Self {
        Self { x: cell.x.into(), y: cell.y.into() }
    }
}

impl From<DVec2> for Place {
    fn from(point: DVec2) -> Self {
        Self { x: point.x, y: point.y }
    }
}

impl From<Place> for Cell {
    fn from(place: Place) -> Self {
        Self::new(place.x.floor() as i32, place.y.floor() as i32)
    }
}

impl From<Place> for DVec2 {
    fn from(place: Place) -> Self {
        Self::new(place.x, place.y)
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
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Move(Place),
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
}

impl DynamicWorld {
    fn layer(&self, name: &str) -> Result<usize> {
        let names = || Vec::from_iter(self.layers.iter().map(|layer| &layer.name));
        self.layers
            .iter()
            .position(|it| it.name == name)
            .with_context(|| unknown("field", name, &names()))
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
        "position" | "random_place" | "vacancy" => {
            json!(Option::<Place>::deserialize(plane.answer(by, name, argument, rng)?)?)
        }
        _ => plane.answer(by, name, argument, rng)?,
    })
}

impl World for DynamicWorld {
    type Influence = Action;
    /// Whether it was done, or how much was taken.
    type Outcome = Value;

    fn react(&mut self, by: AgentId, action: Action, rx: &mut Reaction<Self>) -> Value {
        match action {
            Action::Move(place) => {
                on_space!(&mut self.space, it => it.act(by, Act::Move(place.into())), false).into()
            }
            Action::Show(mark) => {
                on_space!(&mut self.space, it => it.act(by, Act::Show(mark)), false).into()
            }
            Action::Add { field, amount } => self
                .under(by, &field)
                .map(|(value, max)| *value = (*value + amount).clamp(0.0, max))
                .is_some()
                .into(),
            Action::Take { field, amount } => {
                let Some((value, _)) = self.under(by, &field) else { return 0.into() };
                let taken = amount.unwrap_or(*value).max(0.0).min(*value);
                *value -= taken;
                taken.into()
            }
            Action::Catch(prey) => rx.kill(prey).into(),
        }
    }

    fn claims(&self, by: AgentId, action: &Action, claims: &mut Claims) {
        match action {
            Action::Move(place) => {
                on_space!(&self.space, it => it.claim_place(by, (*place).into(), claims), ())
            }
            Action::Take { field, .. }
                if let (Ok(layer), Some(cell)) = (self.layer(field), self.space.cell(by)) =>
            {
                let cell = self.layers[layer].field.lattice().index(cell).unwrap_or_default();
                claims.claim("field", (cell * self.layers.len() + layer) as u64);
            }
            Action::Catch(prey) => claims.claim("prey", *prey),
            _ => {}
        }
    }

    fn refused(&mut self, _: AgentId, action: Action, _: &mut Reaction<Self>) -> Value {
        if let Action::Take { .. } = action { 0.into() } else { false.into() }
    }

    fn check(&self, action: &Action) -> Result {
        match action {
            Action::Add { field, .. } | Action::Take { field, .. } => self.layer(field).map(drop),
            Action::Move(_) | Action::Show(_) if matches!(self.space, AnySpace::None) => {
                bail!(NO_SPACE)
            }
            _ => Ok(()),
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
        on_space!(&mut self.space, space => space.welcome(newcomer, Mark::None), Ok(()))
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
        match &self.space {
            AnySpace::Grid(grid) => {
                let radius = |it: f64| Some(it as u32).filter(|whole| f64::from(*whole) == it);
                plain::answer(grid, by, query, (rng, neighbours), (radius, |_| None))
            }
            AnySpace::Plane(plane, _) => {
                let offset = |to| Some(plane.offset(plane.position(by)?, to).into());
                plain::answer(plane, by, query, (rng, neighbours), (Some, offset))
            }
            AnySpace::None => None,
        }
    }

    fn plain_influence(&self, act: PlainAct) -> Option<Action> {
        match act {
            _ if matches!(self.space, AnySpace::None) => None,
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

const NO_SPACE: &str = "the world has no space; declare one under [world]";
