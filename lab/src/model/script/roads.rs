//! A scripted model's roads. Scripts give and get points, which stand for the nearest spot on a road.

use super::{
    action::{Location, Steering},
    cohort::Cohort,
    data::hash,
    mark::Mark,
    place::Place,
    values::Values,
};
use anyhow::{Context, bail};
use rolecall_engine::{Reaction, World, add_query_work};
use rolecall_input::{Given, Node, Unit};
use rolecall_kernel::{AgentId, Result, Rng, Time};
use rolecall_space::{DVec2, Drive, Least, Neighbour, RoadMap, Roads, Space, Spot};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

const KEYS: [&str; 5] = ["space", "map", "connected", "side", "block"];
/// A place further from every road than this, or than the map is wide, is taken for a slip.
const FAR: f64 = 5000.0;

/// What `[world]` says of roads.
pub enum Streets {
    Given(Arc<RoadMap>),
    Town { side: usize, block: f64 },
}

impl Streets {
    pub fn read(world: &Node, values: &mut Values) -> rolecall_input::Result<Self> {
        let table = world.fields(&KEYS)?;
        let Some(given) = table.value("map")? else {
            let side = table.value("side")?.ok_or_else(|| {
                world.at.error("needs a `map`, or the `side` of a town to make up")
            })?;
            let block = table
                .value("block")?
                .map_or(Ok(200.0), |it| values.number(it, 1.0..=1e5, false))?;
            return Ok(Self::Town { side: values.number(side, 2..=2000, false)?, block });
        };
        if let Some(stray) = table.get("side").or(table.get("block")) {
            return Err(stray.at.error("does not apply to a `map`"));
        }
        let (file, is_connected) =
            (values.file(given)?, values.flag(table.value("connected")?)? == Some(true));
        let read = || {
            RoadMap::parse(&file.path, &file.text)
                .map(|it| if is_connected { it.connected() } else { it })
        };
        values.cache.get(hash((&file.text, is_connected)), read).map(Self::Given)
    }

    pub fn build(&self, unit: Unit, rng: &mut Rng) -> Result<Roads<Mark>> {
        let map = match self {
            Self::Given(map) => map.clone(),
            Self::Town { side, block } => RoadMap::town(*side, *block, rng)?.into(),
        };
        Ok(Roads::new(map).in_units(unit))
    }

    /// Gives the agents of files with the columns `lon` and `lat`, or `x` and `y`, those places.
    pub fn place(&self, cohort: &mut Cohort) -> rolecall_input::Result<()> {
        let Some(rows) = cohort.placed_rows() else { return Ok(()) };
        let pair = |[a, b]: [&str; 2]| Some([rows.column(a)?, rows.column(b)?]);
        let degrees =
            [["lon", "lat"], ["longitude", "latitude"], ["lng", "lat"]].into_iter().find_map(pair);
        let Some(columns) = degrees.or(pair(["x", "y"])) else { return Ok(()) };
        let place = |row: usize| {
            let cell = |column| -> Given { rows.sheet.given(row, column) };
            let [x, y] = columns
                .map(|it| rows.value(row, it).as_f64().ok_or_else(|| cell(it).must_be("a number")));
            let (x, y) = (x?, y?);
            match (self, degrees) {
                (Self::Town { .. }, None) => Ok(Place { x, y }),
                (Self::Town { .. }, _) => Err(cell(columns[0]).error(NO_GLOBE)),
                (Self::Given(map), _) => {
                    let location = if degrees.is_some() {
                        Location::Degrees { lon: x, lat: y }
                    } else {
                        Location::Point(Place { x, y })
                    };
                    let spot = location.on(map).map_err(|error| cell(columns[0]).error(error))?;
                    Ok(map.point(spot).into())
                }
            }
        };
        cohort.places =
            Some(Arc::new((0..rows.len()).map(place).collect::<rolecall_input::Result<_>>()?));
        Ok(())
    }
}

const NO_GLOBE: &str = "the map has no longitudes and latitudes, so a place needs `x` and `y`";

impl Location {
    /// The nearest spot, unless that is so far that the place must be a slip.
    pub fn on(self, map: &RoadMap) -> Result<Spot> {
        let point = match self {
            Self::Point(place) => place.into(),
            Self::Degrees { lon, lat } => map.project(lon, lat).context(NO_GLOBE)?,
        };
        let spot = map.nearest(point).context("a place needs two finite numbers")?;
        let distance = map.point(spot).distance(point);
        let width =
            || map.junctions().iter().map(|it| it.distance(map.point(spot))).fold(0.0, f64::max);
        if distance > FAR && distance > width() {
            bail!(
                "the place is {:.0} km from the nearest road; are its two numbers in the right order?",
                distance / 1e3
            );
        }
        Ok(spot)
    }
}

fn spot(roads: &Roads<Mark>, value: &Value) -> Result<Spot> {
    Location::deserialize(value)
        .ok()
        .context("it needs a place: { x = 0, y = 0 }, or { lon = 0, lat = 0 }")?
        .on(roads.map())
}

impl Steering {
    /// What it comes to. A road is closed and opened in both directions.
    pub fn on(&self, map: &RoadMap) -> Result<Vec<Drive<Mark>>> {
        let turn =
            |is_open: bool, edge| if is_open { Drive::Open(edge) } else { Drive::Close(edge) };
        Ok(match *self {
            Self::Travel(to, least) => vec![Drive::Travel(to.on(map)?, least)],
            Self::Halt => vec![Drive::Halt],
            Self::Road(place, is_open) => {
                map.alongside(place.on(map)?.edge).map(|it| turn(is_open, it)).collect()
            }
            Self::Edge(edge, _) if edge as usize >= map.edges().len() => {
                bail!("the map has no edge {edge}")
            }
            Self::Edge(edge, is_open) => vec![turn(is_open, edge)],
        })
    }

    /// How long a trip takes, or whether it was done.
    pub fn carry_out<W: World>(
        &self,
        roads: &mut Roads<Mark>,
        by: AgentId,
        rx: &mut Reaction<W>,
    ) -> Value {
        let drives = self.on(roads.map()).unwrap_or_default().into_iter();
        match (drives.fold(None, |_, drive| roads.drive(by, drive, rx)), self) {
            (Some(time), Self::Travel(..)) => time.as_f64().into(),
            (done, _) => done.is_some().into(),
        }
    }
}

pub fn ask(
    roads: &Roads<Mark>,
    by: AgentId,
    name: &str,
    argument: &Value,
    rng: &mut Rng,
) -> Result<Value> {
    let (map, own) = (roads.map(), || roads.position(by).context("the agent has no place"));
    let point = |spot: Spot| Place::from(map.point(spot));
    let seen = |it: Neighbour<Spot, Mark>| {
        let offset =
            roads.position(by).map(|own| Place::from(map.point(it.place) - map.point(own)));
        json!({"agent": it.agent, "place": point(it.place), "mark": it.mark, "offset": offset})
    };
    let radius = |value: &Value| {
        value
            .as_f64()
            .inspect(|it| add_query_work(roads.work(*it)))
            .context("it needs a radius, in metres")
    };
    Ok(match name {
        "position" => json!(roads.position(by).map(point)),
        "random_place" | "vacancy" => json!(point(roads.random_place(rng))),
        "all" => roads.all().inspect(|_| add_query_work(1)).map(seen).collect(),
        "neighbours" => roads.neighbours(by, radius(argument)?).map(seen).collect(),
        "around" => roads.around(spot(roads, &argument[0])?, radius(&argument[1])?).map(seen).collect(),
        "nearest_road" => {
            let spot = if argument.is_null() { own()? } else { spot(roads, argument)? };
            let (edge, degrees) = (&map.edges()[spot.edge as usize], map.longitude_and_latitude(map.point(spot)));
            json!({
                "place": point(spot), "lon": degrees.map(|it| it[0]), "lat": degrees.map(|it| it[1]),
                "edge": spot.edge, "name": edge.name, "speed": edge.speed, "length": edge.length, "is_bridge": edge.is_bridge,
                "is_one_way": map.alongside(spot.edge).all(|it| map.edges()[it as usize].from == edge.from && edge.from != edge.to || it == spot.edge),
                "is_open": map.alongside(spot.edge).all(|it| roads.is_open(it)),
            })
        }
        "route" => {
            let mut keys = argument.as_object().into_iter().flatten().map(|it| it.0);
            if let Some(stray) = keys.find(|it| !["to", "from", "by"].contains(&it.as_str())) {
                bail!("it takes `to`, and perhaps `from` and `by`, and not `{stray:.40}`");
            }
            let least = Option::<Least>::deserialize(&argument["by"]).ok().context("`by` must be \"time\" or \"length\"")?;
            let from = if argument["from"].is_null() { own()? } else { spot(roads, &argument["from"])? };
            let route = roads.route(from, spot(roads, &argument["to"])?, least.unwrap_or_default());
            json!(route.map(|it| json!({"length": it.length(), "time": roads.duration(&it).as_f64(), "edges": Vec::from_iter(it.edges())})))
        }
        "trip" => json!(roads.trip(by).map(|it| {
            let left = roads.time_left(by);
            json!({"destination": point(it.destination), "time_left": left.as_f64(), "has_arrived": left == Time::ZERO && !it.is_cut_short})
        })),
        "mark" | "count" => roads.answer(by, name, argument, rng)?,
        _ => {
            let names = ["position", "mark", "random_place", "count", "neighbours", "around", "all", "nearest_road", "route", "trip"];
            bail!(rolecall_input::unknown("query", name, &names))
        }
    })
}

/// The spot for a point that has been checked, or else one that no map has.
pub fn nearest(roads: &Roads<Mark>, place: Place) -> Spot {
    roads.map().nearest(DVec2::from(place)).unwrap_or(Spot { edge: u32::MAX, along: 0.0 })
}
