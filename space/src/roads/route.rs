//! The shortest and the quickest way between two spots, by A*.

use super::map::{CLOSE, RoadMap, Spot};
use rolecall_engine::add_query_work;
use serde::{Deserialize, Serialize};
use std::{
    cell::RefCell,
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
};

/// What a route is to have the least of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Least {
    /// Metres.
    Length,
    /// Seconds, at the roads' speeds.
    #[default]
    Time,
}

/// A part of one edge.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Leg {
    pub edge: u32,
    pub from: f64,
    pub to: f64,
    /// The seconds from the route's start to its end.
    pub ends: f64,
}

/// A way from one spot to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    start: Spot,
    pub(super) legs: Vec<Leg>,
}

impl Route {
    /// One that stays where it is.
    pub fn at(start: Spot) -> Self {
        Self { start, legs: Vec::new() }
    }

    /// In metres.
    pub fn length(&self) -> f64 {
        self.legs.iter().fold(0.0, |sum, leg| sum + (leg.to - leg.from))
    }

    /// In seconds.
    pub fn time(&self) -> f64 {
        self.legs.last().map_or(0.0, |leg| leg.ends)
    }

    /// The numbers of its edges. The first and the last may be used in part.
    pub fn edges(&self) -> impl Iterator<Item = u32> {
        self.legs.iter().map(|leg| leg.edge)
    }

    /// The number of the leg that it is on after some seconds.
    pub(super) fn leg_at(&self, seconds: f64) -> usize {
        self.legs.partition_point(|leg| leg.ends <= seconds)
    }

    /// Where it is after some seconds.
    pub fn spot_at(&self, seconds: f64) -> Spot {
        let at = self.leg_at(seconds);
        let Some(leg) = self.legs.get(at).filter(|_| seconds > 0.0) else {
            let last = self.legs.last().filter(|_| seconds > 0.0 || self.time() == 0.0);
            return last.map_or(self.start, |leg| Spot { edge: leg.edge, along: leg.to });
        };
        let begins = at.checked_sub(1).map_or(0.0, |before| self.legs[before].ends);
        let along = leg.from + (leg.to - leg.from) * (seconds - begins) / (leg.ends - begins);
        Spot { edge: leg.edge, along: along.min(leg.to) }
    }

    fn add(&mut self, map: &RoadMap, (edge, from, to): Part) {
        let ends = self.time() + (to - from) / map.edge(edge).speed;
        self.legs.push(Leg { edge, from, to, ends });
    }
}

/// An edge, and from where to where it is driven.
type Part = (u32, f64, f64);
/// A junction, and the part of an edge between it and a spot, if there is any way between them.
type Gate = (u32, Option<Part>);

const NO_EDGE: u32 = u32::MAX;

/// The least cost of each junction and the edge that gives it. Only those of the present search count.
#[derive(Default)]
struct Reached {
    search: u32,
    junctions: Vec<(u32, u32, f64)>,
}

thread_local! {
    static REACHED: RefCell<Reached> = RefCell::default();
}

impl Reached {
    fn begin(&mut self, count: usize) {
        if self.junctions.len() < count || self.search == u32::MAX {
            *self = Self { search: 0, junctions: vec![(0, NO_EDGE, 0.0); count] };
        }
        self.search += 1;
    }

    #[inline]
    fn improves(&mut self, junction: u32, by: u32, cost: f64) -> bool {
        let known = &mut self.junctions[junction as usize];
        let is_better = known.0 != self.search || cost < known.2;
        if is_better {
            *known = (self.search, by, cost);
        }
        is_better
    }
}

impl RoadMap {
    /// The best route, if there is one. It may turn round where it begins, unless that is a one-way street.
    pub fn route(&self, from: Spot, to: Spot, least: Least) -> Option<Route> {
        self.route_around(from, to, least, &BTreeSet::new())
    }

    /// The same without some edges. It may leave one of those that it begins on.
    pub fn route_around(
        &self,
        from: Spot,
        to: Spot,
        least: Least,
        closed: &BTreeSet<u32>,
    ) -> Option<Route> {
        (self.contains(from) && self.contains(to)).then_some(())?;
        let cost = |part: &Option<Part>| {
            part.map_or(0.0, |(edge, from, to)| {
                (to - from) / if least == Least::Time { self.edge(edge).speed } else { 1.0 }
            })
        };
        let exits =
            self.gates(from, |it, length| (self.edge(it.edge).to, (it.edge, it.along, length)));
        let mut entries =
            self.gates(to, |it, _| (self.edge(it.edge).from, (it.edge, 0.0, it.along)));
        entries.retain(|(_, part)| part.is_none_or(|it| !closed.contains(&it.0)));
        let ahead = |start: Spot| {
            self.twins(to)
                .find(|it| it.edge == start.edge && it.along + CLOSE >= start.along)
                .map(|it| (it.edge, start.along, it.along.max(start.along)))
        };
        let may_use = |part: &Part| part.1 > CLOSE || !closed.contains(&part.0);
        let direct = self
            .twins(from)
            .filter_map(ahead)
            .filter(may_use)
            .map(Some)
            .min_by(|a, b| cost(a).total_cmp(&cost(b)));
        let bound = direct.as_ref().map_or(f64::INFINITY, cost);

        let searched = REACHED.with_borrow_mut(|reached| {
            let (junction, last) =
                self.search(reached, [&exits, &entries], (least, closed), (bound, cost))?;
            let (mut parts, mut at) = (Vec::from_iter(last), junction);
            while let Some(edge) =
                Some(reached.junctions[at as usize].1).filter(|it| *it != NO_EDGE)
            {
                parts.push((edge, 0.0, self.edge(edge).length));
                at = self.edge(edge).from;
            }
            let first = exits
                .iter()
                .filter(|it| it.0 == at)
                .min_by(|a, b| cost(&a.1).total_cmp(&cost(&b.1)));
            parts.extend(first?.1);
            Some(parts)
        });
        let mut route = Route::at(from);
        let parts = searched.or_else(|| Some(Vec::from_iter(direct?)))?;
        parts
            .into_iter()
            .rev()
            .filter(|it| it.2 > it.1 || it.1 == 0.0 && self.edge(it.0).length == 0.0)
            .for_each(|it| route.add(self, it));
        Some(route)
    }

    /// A spot at a junction is on all its edges.
    fn gates(&self, spot: Spot, through: impl Fn(Spot, f64) -> (u32, Part)) -> Vec<Gate> {
        let edge = self.edge(spot.edge);
        match (spot.along <= CLOSE, spot.along + CLOSE >= edge.length) {
            (true, false) => vec![(edge.from, None)],
            (false, true) => vec![(edge.to, None)],
            _ => self
                .twins(spot)
                .map(|it| through(it, self.edge(it.edge).length))
                .map(|it| (it.0, Some(it.1)))
                .collect(),
        }
    }

    /// The entry that is reached at the least cost, if that is below a bound.
    fn search(
        &self,
        reached: &mut Reached,
        [exits, entries]: [&[Gate]; 2],
        (least, closed): (Least, &BTreeSet<u32>),
        (mut bound, cost): (f64, impl Fn(&Option<Part>) -> f64),
    ) -> Option<Gate> {
        let targets =
            Vec::from_iter(entries.iter().map(|it| (self.junctions[it.0 as usize], cost(&it.1))));
        let estimate = |junction: u32| {
            let rest = |(point, last): &(glam::DVec2, f64)| {
                self.rates[least as usize] * point.distance(self.junctions[junction as usize])
                    + last
            };
            targets.iter().map(rest).fold(f64::INFINITY, f64::min)
        };
        reached.begin(self.junctions.len());
        // Costs are not negative, so their bits have their order.
        let (mut open, mut best, mut work) = (BinaryHeap::new(), None, 0);
        for (junction, part) in exits {
            if reached.improves(*junction, NO_EDGE, cost(part)) {
                open.push(Reverse((
                    (cost(part) + estimate(*junction)).to_bits(),
                    *junction,
                    cost(part).to_bits(),
                )));
            }
        }
        while let Some(Reverse((_, junction, so_far))) =
            open.pop().filter(|it| f64::from_bits(it.0.0) < bound)
        {
            let so_far = f64::from_bits(so_far);
            if so_far > reached.junctions[junction as usize].2 {
                continue;
            }
            for (entry, (_, last)) in entries.iter().zip(&targets) {
                if entry.0 == junction && so_far + last < bound {
                    (bound, best) = (so_far + last, Some(*entry));
                }
            }
            for edge in
                self.leaving(junction).filter(|it| closed.is_empty() || !closed.contains(it))
            {
                let (next, costs) = self.links[edge as usize];
                let cost = so_far + costs[least as usize];
                if reached.improves(next, edge, cost) {
                    open.push(Reverse(((cost + estimate(next)).to_bits(), next, cost.to_bits())));
                }
            }
            work += 1;
        }
        add_query_work(work);
        best
    }
}
