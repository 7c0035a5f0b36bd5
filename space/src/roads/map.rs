//! Junctions, and the directed edges between them. A map never changes.

use super::globe::Projection;
use crate::SpaceError;
use glam::DVec2;
use petgraph::{algo::kosaraju_scc, graph::DiGraph};
use rolecall_kernel::Rng;
use rstar::{
    RTree,
    primitives::{GeomWithData, Line},
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Metres within which a spot is at the end of its edge.
pub(super) const CLOSE: f64 = 1e-6;
const MAX_POINTS: usize = 20_000_000;

/// A road as it is given. It has a junction at each end, and at each point that another road has too.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Road {
    /// Its shape, in metres.
    pub points: Vec<DVec2>,
    /// In metres a second.
    pub speed: f64,
    /// Whether it leads only from its first point to its last.
    pub is_one_way: bool,
    /// Whether it is a bridge.
    pub is_bridge: bool,
    /// Its length in metres, if that is not the length of its shape.
    pub length: Option<f64>,
    /// Its name, which may be empty.
    pub name: Arc<str>,
}

impl Road {
    /// One that leads both ways.
    pub fn new(points: impl IntoIterator<Item = impl Into<DVec2>>, speed: f64) -> Self {
        let points = points.into_iter().map(Into::into).collect();
        Self { points, speed, is_one_way: false, is_bridge: false, length: None, name: "".into() }
    }

    /// The same in one direction only.
    #[must_use]
    pub fn one_way(self) -> Self {
        Self { is_one_way: true, ..self }
    }
}

/// One direction of a road between two junctions.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edge {
    /// The number of the junction where it begins.
    pub from: u32,
    /// And of that where it ends.
    pub to: u32,
    /// Its shape, in metres.
    pub points: Vec<DVec2>,
    /// In metres.
    pub length: f64,
    /// In metres a second.
    pub speed: f64,
    /// Whether it is a bridge.
    pub is_bridge: bool,
    /// Its road's name, which may be empty.
    pub name: Arc<str>,
}

/// A place on a road.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spot {
    /// The number of its edge.
    pub edge: u32,
    /// The metres from the start of that.
    pub along: f64,
}

/// All that a map is made from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Layout {
    pub edges: Vec<Edge>,
    pub projection: Option<Projection>,
    pub credit: String,
}

/// A piece of an edge, with the share of the edge at which it begins and ends.
type Piece = GeomWithData<Line<[f64; 2]>, (u32, [f64; 2])>;

/// Roads, with the ways between them. Points are metres east and north.
#[derive(Deserialize)]
#[serde(try_from = "Layout")]
pub struct RoadMap {
    pub(super) layout: Layout,
    pub(super) junctions: Vec<DVec2>,
    /// The edges that leave each junction are those from its number here up to the next one's.
    pub(super) firsts: Vec<u32>,
    /// Each edge's end, metres and seconds, side by side for the search.
    pub(super) links: Vec<(u32, [f64; 2])>,
    /// The least metres and seconds that any edge takes for a metre of straight distance.
    pub(super) rates: [f64; 2],
    pub(super) corners: [DVec2; 2],
    /// The edges of the largest part in which there is a way from anywhere to anywhere, each with the
    /// metres of road up to its end.
    main: Vec<(u32, f64)>,
    pieces: RTree<Piece>,
}

impl Serialize for RoadMap {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.layout.serialize(to)
    }
}

impl std::fmt::Debug for RoadMap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "RoadMap({} junctions, {} edges)", self.junctions.len(), self.links.len())
    }
}

fn refusal(why: impl Into<String>) -> SpaceError {
    SpaceError::Shape(why.into())
}

/// Equal for equal points.
fn key(point: &DVec2) -> [u64; 2] {
    point.to_array().map(|it| (it + 0.0).to_bits())
}

fn drawn_length(points: &[DVec2]) -> f64 {
    points.windows(2).map(|it| it[0].distance(it[1])).sum()
}

impl Edge {
    /// The seconds that it takes.
    pub fn time(&self) -> f64 {
        self.length / self.speed
    }

    /// Whether another has its shape, in either direction.
    fn lies_on(&self, other: &Self) -> bool {
        self.points == other.points || self.points.iter().eq(other.points.iter().rev())
    }
}

impl Layout {
    /// Splits roads at their junctions. A stretch that is given twice counts once.
    pub fn of(
        mut roads: Vec<Road>,
        projection: Option<Projection>,
        credit: &str,
    ) -> Result<Self, SpaceError> {
        if roads.iter().map(|it| it.points.len()).sum::<usize>() > MAX_POINTS {
            return Err(refusal(format!("it has more than the limit of {MAX_POINTS} points")));
        } else if !roads
            .iter()
            .flat_map(|it| &it.points)
            .all(|it| it.abs().max_element() < 1e9 && it.is_finite())
        {
            return Err(refusal("a point of a road is no pair of finite numbers"));
        }
        roads.iter_mut().for_each(|road| road.points.dedup());
        roads.retain(|road| road.points.len() > 1);
        // A point between two others is no junction, however many copies of its road there are.
        let mut neighbours = FxHashMap::<_, Option<[[u64; 2]; 2]>>::default();
        for Road { points, .. } in &roads {
            for (at, point) in points.iter().enumerate() {
                let sides = (at > 0 && at + 1 < points.len())
                    .then(|| [key(&points[at - 1]), key(&points[at + 1])]);
                let sides = sides.map(|[a, b]| [a.min(b), a.max(b)]);
                neighbours
                    .entry(key(point))
                    .or_insert(sides)
                    .take_if(|known| Some(*known) != sides);
            }
        }
        let measure = |points: &[DVec2]| match &projection {
            Some(projection) => points.windows(2).map(|it| projection.distance(it[0], it[1])).sum(),
            None => drawn_length(points),
        };
        let (mut numbers, mut seen, mut edges) =
            (FxHashMap::default(), FxHashSet::default(), Vec::new());
        for Road { points, speed, is_one_way, is_bridge, length, name } in &roads {
            let scale = length.map_or(1.0, |length| length / measure(points));
            let ends = Vec::from_iter(
                (0..points.len()).filter(|at| neighbours[&key(&points[*at])].is_none()),
            );
            for stretch in ends.windows(2).map(|it| &points[it[0]..=it[1]]) {
                let length = if stretch.len() == points.len() { *length } else { None }
                    .unwrap_or(scale * measure(stretch));
                let back = (!is_one_way).then(|| stretch.iter().rev().copied().collect());
                for points in std::iter::once(stretch.to_vec()).chain(back) {
                    let [from, to] = [points[0], points[points.len() - 1]].map(|end| {
                        let next = numbers.len() as u32;
                        *numbers.entry(key(&end)).or_insert(next)
                    });
                    if seen.insert((
                        from,
                        key(&points[1]),
                        to,
                        (length as f32).to_bits(),
                        speed.to_bits(),
                    )) {
                        edges.push(Edge {
                            from,
                            to,
                            points,
                            length,
                            speed: *speed,
                            is_bridge: *is_bridge,
                            name: name.clone(),
                        });
                    }
                }
            }
        }
        edges.sort_by_key(|edge| edge.from);
        Ok(Self { edges, projection, credit: credit.into() })
    }
}

impl TryFrom<Layout> for RoadMap {
    type Error = SpaceError;

    fn try_from(layout: Layout) -> Result<Self, SpaceError> {
        let edges = &layout.edges;
        let count = edges
            .iter()
            .map(|it| it.from.max(it.to) as usize + 1)
            .max()
            .ok_or_else(|| refusal("it has no roads"))?;
        if let Some(edge) = edges
            .iter()
            .find(|it| !(1e-3..1e6).contains(&it.speed) || !(0.0..1e9).contains(&it.length))
        {
            let (speed, length) = (edge.speed, edge.length);
            return Err(refusal(format!(
                "a road cannot have a speed of {speed} m/s and a length of {length} m"
            )));
        } else if count > 2 * edges.len()
            || !edges.is_sorted_by_key(|it| it.from)
            || edges.iter().any(|it| it.points.len() < 2)
        {
            return Err(refusal("its edges do not fit together"));
        }
        let (mut junctions, mut rates, mut pieces) =
            (vec![DVec2::ZERO; count], [f64::MAX; 2], Vec::new());
        let mut corners = [DVec2::MAX, DVec2::MIN];
        for (edge, number) in edges.iter().zip(0..) {
            let ends = [edge.points[0], edge.points[edge.points.len() - 1]];
            [junctions[edge.from as usize], junctions[edge.to as usize]] = ends;
            let straight = ends[0].distance(ends[1]);
            rates = [rates[0].min(edge.length / straight), rates[1].min(edge.time() / straight)];
            let (whole, mut done) = (drawn_length(&edge.points), 0.0);
            for pair in edge.points.windows(2) {
                let shares = [done / whole, (done + pair[0].distance(pair[1])) / whole];
                pieces
                    .push(Piece::new(Line::new(pair[0].into(), pair[1].into()), (number, shares)));
                done += pair[0].distance(pair[1]);
            }
            corners =
                edge.points.iter().fold(corners, |[low, high], it| [low.min(*it), high.max(*it)]);
        }
        let mut it = Self {
            firsts: (0..=count)
                .map(|at| edges.partition_point(|it| (it.from as usize) < at) as u32)
                .collect(),
            links: edges.iter().map(|it| (it.to, [it.length, it.time()])).collect(),
            rates: rates.map(|it| if it < f64::MAX { it * (1.0 - 1e-9) } else { 0.0 }),
            main: Vec::new(),
            pieces: RTree::bulk_load(pieces),
            junctions,
            corners,
            layout,
        };
        it.main = it.main_edges();
        Ok(it)
    }
}

impl RoadMap {
    /// A map of some roads.
    pub fn new(roads: impl IntoIterator<Item = Road>) -> Result<Self, SpaceError> {
        Layout::of(roads.into_iter().collect(), None, "")?.try_into()
    }

    /// A map with no round trip has all its edges there.
    fn main_edges(&self) -> Vec<(u32, f64)> {
        let graph = DiGraph::<(), ()>::from_edges(self.edges().iter().map(|it| (it.from, it.to)));
        let largest = kosaraju_scc(&graph).into_iter().max_by_key(Vec::len).unwrap_or_default();
        let inside = FxHashSet::from_iter(largest.iter().map(|it| it.index() as u32));
        let is_main =
            |it: &Edge| inside.len() < 2 || (inside.contains(&it.from) && inside.contains(&it.to));
        let mut metres = 0.0;
        let numbers = (0..self.links.len() as u32).filter(|it| is_main(self.edge(*it)));
        let with_metres = |number: u32| {
            metres += self.edge(number).length / self.alongside(number).count() as f64;
            (number, metres)
        };
        numbers.map(with_metres).collect()
    }

    /// Its largest part in which there is a way from anywhere to anywhere: the map without its islands,
    /// and without one-way streets that only lead off it.
    #[must_use]
    pub fn connected(&self) -> Self {
        let (mut edges, mut numbers) = (
            Vec::from_iter(self.main.iter().map(|it| self.edge(it.0).clone())),
            FxHashMap::default(),
        );
        for end in edges.iter_mut().flat_map(|it| [&mut it.from, &mut it.to]) {
            let next = numbers.len() as u32;
            *end = *numbers.entry(*end).or_insert(next);
        }
        edges.sort_by_key(|edge| edge.from);
        let Layout { projection, credit, .. } = &self.layout;
        Layout { edges, projection: *projection, credit: credit.clone() }
            .try_into()
            .expect("it is a part of a map")
    }

    /// Its edges, by their numbers.
    pub fn edges(&self) -> &[Edge] {
        &self.layout.edges
    }

    pub(super) fn edge(&self, number: u32) -> &Edge {
        &self.layout.edges[number as usize]
    }

    /// Where its junctions are, by their numbers.
    pub fn junctions(&self) -> &[DVec2] {
        &self.junctions
    }

    /// The numbers of the edges that leave a junction.
    pub fn leaving(&self, junction: u32) -> std::ops::Range<u32> {
        self.firsts[junction as usize]..self.firsts[junction as usize + 1]
    }

    /// An edge, and all others on the same stretch of road, such as its opposite direction.
    pub fn alongside(&self, edge: u32) -> impl Iterator<Item = u32> {
        let own = self.edge(edge);
        let others = self.leaving(own.to).filter(|_| own.from != own.to);
        self.leaving(own.from).chain(others).filter(move |other| own.lies_on(self.edge(*other)))
    }

    /// The same place on each of those.
    pub(super) fn twins(&self, spot: Spot) -> impl Iterator<Item = Spot> {
        let own = self.edge(spot.edge);
        self.alongside(spot.edge).map(move |edge| {
            let other = self.edge(edge);
            let along = if other.length == own.length {
                spot.along
            } else {
                spot.along * other.length / own.length.max(CLOSE)
            };
            Spot {
                edge,
                along: if other.points == own.points { along } else { other.length - along },
            }
        })
    }

    /// Whether a spot is on it.
    pub fn contains(&self, spot: Spot) -> bool {
        self.edges()
            .get(spot.edge as usize)
            .is_some_and(|it| (0.0..=it.length).contains(&spot.along))
    }

    /// Where a spot of it is.
    pub fn point(&self, spot: Spot) -> DVec2 {
        let Edge { points, length, .. } = self.edge(spot.edge);
        let mut left = drawn_length(points) * spot.along / length.max(CLOSE);
        for pair in points.windows(2) {
            let piece = pair[0].distance(pair[1]);
            if left < piece {
                return pair[0].lerp(pair[1], left / piece);
            }
            left -= piece;
        }
        points[points.len() - 1]
    }

    /// The spot that is nearest to a point, unless that is not finite.
    pub fn nearest(&self, point: DVec2) -> Option<Spot> {
        let piece = (point.is_finite() && point.abs().max_element() < 1e12)
            .then(|| self.pieces.nearest_neighbor(point.to_array()))??;
        let ((edge, [first, last]), [from, to]) =
            (piece.data, [piece.geom().from, piece.geom().to].map(DVec2::from));
        let share = ((point - from).dot(to - from) / from.distance_squared(to)).clamp(0.0, 1.0);
        Some(Spot {
            edge,
            along: self.edge(edge).length * (first + share * (last - first)).min(1.0),
        })
    }

    /// A spot of its [connected](Self::connected) part, with each metre of road as likely as any other.
    pub fn random_spot(&self, rng: &mut Rng) -> Spot {
        let metres = rng.unit() * self.main[self.main.len() - 1].1;
        let edge =
            self.main[self.main.partition_point(|it| it.1 <= metres).min(self.main.len() - 1)].0;
        Spot { edge, along: rng.unit() * self.edge(edge).length }
    }

    /// The point at a longitude and a latitude, if it is a map of a part of the earth.
    pub fn project(&self, longitude: f64, latitude: f64) -> Option<DVec2> {
        Some(self.layout.projection?.forward(DVec2::new(longitude, latitude)))
    }

    /// The reverse.
    pub fn longitude_and_latitude(&self, point: DVec2) -> Option<[f64; 2]> {
        Some(self.layout.projection?.back(point).into())
    }
}
