//! Where the stations stand, and what a closed bridge means for them. All of it follows from the map.

use rolecall::{
    Rng, Time,
    space::{DVec2, Least, RoadMap, Route, Spot},
};
use std::collections::{BTreeMap, BTreeSet};

/// How many spots of each station's area its trips are measured to.
const SAMPLES: usize = 30;

pub struct Station {
    /// Its composite, such as `district#1.station#2`.
    pub name: String,
    pub spot: Spot,
    area: Vec<Spot>,
}

pub struct City {
    pub map: RoadMap,
    pub stations: Vec<Station>,
    pub hospital: Spot,
    /// The edges that close, and from when until when.
    bridge: BTreeSet<u32>,
    pub closure: std::ops::Range<Time>,
}

/// Cuts spots into equal parts, each time across their longer side.
fn divide(map: &RoadMap, spots: &mut [Spot], parts: usize) -> Vec<Vec<Spot>> {
    if parts == 1 {
        return vec![spots.to_vec()];
    }
    let points = || spots.iter().map(|it| map.point(*it));
    let sides = points().fold(DVec2::MIN, DVec2::max) - points().fold(DVec2::MAX, DVec2::min);
    let axis = usize::from(sides.y > sides.x);
    spots.sort_by(|a, b| map.point(*a)[axis].total_cmp(&map.point(*b)[axis]));
    let (first, rest) = spots.split_at_mut(spots.len() * (parts / 2) / parts);
    [divide(map, first, parts / 2), divide(map, rest, parts - parts / 2)].concat()
}

/// The junction that is nearest to the middle of some spots.
fn centre(map: &RoadMap, spots: &[Spot]) -> Spot {
    let middle = spots.iter().map(|it| map.point(*it)).sum::<DVec2>() / spots.len() as f64;
    Spot { along: 0.0, ..map.nearest(middle).expect("the spots are finite") }
}

/// Such as `station#2`, with no number where there is only one.
fn numbered(goal: &str, number: usize, of: usize) -> String {
    if of > 1 { format!("{goal}#{}", number + 1) } else { goal.into() }
}

impl City {
    pub fn new(
        map: RoadMap,
        [districts, stations]: [usize; 2],
        closure: std::ops::Range<Time>,
    ) -> Self {
        let (rng, mut all) = (&mut Rng::new(0), Vec::new());
        let mut spots =
            Vec::from_iter((0..SAMPLES * districts * stations).map(|_| map.random_spot(rng)));
        for (district, mut part) in divide(&map, &mut spots, districts).into_iter().enumerate() {
            for (station, area) in divide(&map, &mut part, stations).into_iter().enumerate() {
                let name = format!(
                    "{}.{}",
                    numbered("district", district, districts),
                    numbered("station", station, stations)
                );
                all.push(Station { name, spot: centre(&map, &area), area });
            }
        }
        let mut city = Self {
            hospital: centre(&map, &spots),
            map,
            stations: all,
            bridge: BTreeSet::new(),
            closure,
        };
        if !city.closure.is_empty() {
            city.bridge = city
                .busiest_bridge()
                .into_iter()
                .flat_map(|edge| city.map.alongside(edge))
                .collect();
        }
        city
    }

    /// To a spot, and from there to the hospital.
    fn round(&self, station: &Station, spot: Spot, closed: &BTreeSet<u32>) -> [Option<Route>; 2] {
        [(station.spot, spot), (spot, self.hospital)]
            .map(|(from, to)| self.map.route_around(from, to, Least::Time, closed))
    }

    /// If no trip takes a bridge, the busiest road.
    fn busiest_bridge(&self) -> Option<u32> {
        let mut uses = BTreeMap::<u32, usize>::new();
        for (station, spot) in
            self.stations.iter().flat_map(|it| it.area.iter().map(move |spot| (it, *spot)))
        {
            for route in self.round(station, spot, &BTreeSet::new()).into_iter().flatten() {
                route.edges().for_each(|edge| *uses.entry(edge).or_default() += 1);
            }
        }
        uses.into_iter()
            .max_by_key(|(edge, uses)| (self.map.edges()[*edge as usize].is_bridge, *uses))
            .map(|it| it.0)
    }

    /// The share of its calls that a station's ambulance can still serve while the bridge is closed, if each
    /// takes some seconds beside the driving.
    pub fn share_left(&self, station: &Station, seconds: f64) -> f64 {
        let rate = |spot: &Spot, closed| {
            let [there, back] = self.round(station, *spot, closed);
            there
                .zip(back)
                .map_or(0.0, |(there, back)| 1.0 / (there.time() + back.time() + seconds))
        };
        let none = BTreeSet::new();
        let [open, closed] = [&none, &self.bridge]
            .map(|it| station.area.iter().map(|spot| rate(spot, it)).sum::<f64>());
        (closed / open).min(1.0)
    }

    /// The mean seconds from one station to another.
    pub fn crossing(&self) -> f64 {
        let pairs =
            self.stations.iter().zip(self.stations.iter().cycle().skip(self.stations.len() / 2));
        let routes = pairs.filter_map(|(from, to)| self.map.route(from.spot, to.spot, Least::Time));
        routes.map(|it| it.time()).sum::<f64>() / self.stations.len() as f64
    }

    pub fn closed_at(&self, now: Time) -> impl Iterator<Item = u32> {
        self.bridge.iter().copied().filter(move |_| self.closure.contains(&now))
    }

    /// The quickest way at a time, and when it can begin. With no way round the bridge, that is when it opens.
    pub fn way(&self, from: Spot, to: Spot, now: Time) -> (Route, Time) {
        match self.map.route_around(from, to, Least::Time, &self.closed_at(now).collect()) {
            Some(route) => (route, now),
            None => (
                self.map.route(from, to, Least::Time).unwrap_or(Route::at(from)),
                self.closure.end.max(now),
            ),
        }
    }
}
