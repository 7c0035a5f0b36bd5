//! Roads as a space. A trip is a route and the time at which it began, so it needs no events on the way.

mod drawing;
#[cfg(feature = "maps")]
mod features;
mod files;
mod globe;
mod map;
#[cfg(feature = "maps")]
mod osm;
mod route;
#[cfg(feature = "maps")]
mod tags;
mod town;

pub use files::read_map_or_data;
pub use map::{Edge, Road, RoadMap, Spot};
pub use route::{Least, Route};

use crate::{Act, Neighbour, Space, SpaceError};
use rolecall_engine::{Claims, Look, Newcomer, Picture, Reaction, World};
use rolecall_input::Unit;
use rolecall_kernel::{AgentId, AgentMap, Result, Rng, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeSet, sync::Arc};

/// An influence on roads. Its outcome is how long the trip will take, or 0 for the others. There is none if
/// it cannot be done, as when no route leads there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Drive<T> {
    /// Sets out from where it is, on the best open route.
    Travel(Spot, Least),
    /// Stops where it is.
    Halt,
    /// Is at a spot at once, or shows another mark.
    Act(Act<Spot, T>),
    /// Closes an edge. Whoever is on it may leave it. Those who were to use it take the best route that is
    /// left, or stop if there is none, and each of them is woken.
    Close(u32),
    /// Opens an edge. Trips that have begun stay as they are.
    Open(u32),
}

/// An agent's latest trip.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trip {
    /// Where it is to end.
    pub destination: Spot,
    /// When it ends, or has ended.
    pub ends: Time,
    /// Whether it was stopped on the way, by its agent or for want of a route.
    pub is_cut_short: bool,
    route: Route,
    began: Time,
    least: Least,
}

impl Trip {
    fn at(spot: Spot, now: Time) -> Self {
        Self {
            destination: spot,
            ends: now,
            is_cut_short: false,
            route: Route::at(spot),
            began: now,
            least: Least::Time,
        }
    }
}

/// Agents on a [`RoadMap`], which stand or travel at the roads' speeds and never hinder each other. A radius
/// is metres in a straight line, and a query for neighbours looks at every agent.
#[derive(Serialize, Deserialize)]
pub struct Roads<T> {
    map: Arc<RoadMap>,
    closed: BTreeSet<u32>,
    agents: AgentMap<(Trip, T)>,
    now: Time,
    seconds_per_unit: f64,
}

impl<T> Roads<T> {
    /// For a model whose unit of time is the second.
    pub fn new(map: impl Into<Arc<RoadMap>>) -> Self {
        let (closed, agents, now) = Default::default();
        Self { map: map.into(), closed, agents, now, seconds_per_unit: 1.0 }
    }

    /// For one with another unit. A step counts as a second.
    #[must_use]
    pub fn in_units(self, unit: Unit) -> Self {
        Self { seconds_per_unit: unit.seconds().map_or(1.0, f64::from), ..self }
    }

    /// Its map.
    pub fn map(&self) -> &RoadMap {
        &self.map
    }

    /// Sets its clock, for `World::advance`.
    pub fn set_time(&mut self, now: Time) {
        self.now = now;
    }

    /// Whether an edge is open.
    pub fn is_open(&self, edge: u32) -> bool {
        !self.closed.contains(&edge)
    }

    /// The best route over open edges.
    pub fn route(&self, from: Spot, to: Spot, least: Least) -> Option<Route> {
        self.map.route_around(from, to, least, &self.closed)
    }

    /// How long a route takes, in the model's unit.
    pub fn duration(&self, route: &Route) -> Time {
        Time::new(route.time() / self.seconds_per_unit).unwrap_or(Time::MAX)
    }

    /// An agent's latest trip.
    pub fn trip(&self, agent: AgentId) -> Option<&Trip> {
        self.agents.get(agent).map(|it| &it.0)
    }

    /// How long an agent has still to travel.
    pub fn time_left(&self, agent: AgentId) -> Time {
        self.trip(agent).map_or(Time::ZERO, |trip| trip.ends - self.now)
    }

    fn seconds_into(&self, trip: &Trip) -> f64 {
        if self.now < trip.ends {
            (self.now - trip.began).as_f64() * self.seconds_per_unit
        } else {
            f64::INFINITY
        }
    }

    fn spot_of(&self, trip: &Trip) -> Spot {
        trip.route.spot_at(self.seconds_into(trip))
    }

    fn set_out(&mut self, agent: AgentId, destination: Spot, least: Least) -> Option<Time> {
        let route = self.route(self.position(agent)?, destination, least)?;
        let (began, takes) = (self.now, self.duration(&route));
        self.agents.get_mut(agent)?.0 =
            Trip { destination, ends: began + takes, is_cut_short: false, route, began, least };
        Some(takes)
    }

    fn halt(&mut self, agent: AgentId) -> Option<Time> {
        let (spot, now) = (self.position(agent)?, self.now);
        let trip = &mut self.agents.get_mut(agent)?.0;
        if now < trip.ends {
            *trip =
                Trip { destination: trip.destination, is_cut_short: true, ..Trip::at(spot, now) };
        }
        Some(Time::ZERO)
    }

    fn close<W: World>(&mut self, edge: u32, rx: &mut Reaction<W>) {
        self.closed.insert(edge);
        let is_ahead = |trip: &Trip| {
            let seconds = self.seconds_into(trip);
            let is_on_it =
                seconds > 0.0 || trip.route.legs.first().is_some_and(|leg| leg.from > 0.0);
            trip.route
                .edges()
                .skip(trip.route.leg_at(seconds) + usize::from(is_on_it))
                .any(|it| it == edge)
        };
        let affected = self.agents.iter().filter(|(_, (trip, _))| is_ahead(trip));
        for (agent, destination, least) in
            Vec::from_iter(affected.map(|(agent, (it, _))| (agent, it.destination, it.least)))
        {
            self.set_out(agent, destination, least).or_else(|| self.halt(agent));
            rx.wake(agent);
        }
    }

    /// Carries out an influence, for `World::react`.
    pub fn drive<W: World>(
        &mut self,
        by: AgentId,
        drive: Drive<T>,
        rx: &mut Reaction<W>,
    ) -> Option<Time> {
        self.now = rx.now();
        match drive {
            Drive::Travel(destination, least) => return self.set_out(by, destination, least),
            Drive::Halt => return self.halt(by),
            Drive::Act(act) => self.act(by, act).then_some(())?,
            Drive::Close(edge) | Drive::Open(edge) if edge as usize >= self.map.edges().len() => {
                return None;
            }
            Drive::Close(edge) => self.close(edge, rx),
            Drive::Open(edge) => _ = self.closed.remove(&edge),
        }
        Some(Time::ZERO)
    }

    /// Draws it, with the look that each mark has.
    pub fn draw_marks(&self, picture: &mut Picture, look: impl Fn(&T) -> Look) {
        self.map.draw(picture, self.closed.iter().copied());
        self.all()
            .for_each(|it| picture.figure(it.agent, self.map.in_picture(it.place), look(it.mark)));
    }
}

impl<T> Space for Roads<T> {
    type Place = Spot;
    type Mark = T;
    type Distance = f64;

    fn find(&self, agent: AgentId) -> Option<Neighbour<'_, Spot, T>> {
        self.agents.get(agent).map(|(trip, mark)| Neighbour {
            agent,
            place: self.spot_of(trip),
            mark,
        })
    }

    fn mark_mut(&mut self, agent: AgentId) -> Option<&mut T> {
        self.agents.get_mut(agent).map(|it| &mut it.1)
    }

    fn put(&mut self, agent: AgentId, spot: Spot, mark: T) -> Result<(), SpaceError> {
        self.map.contains(spot).then_some(()).ok_or(SpaceError::Outside)?;
        self.agents.insert(agent, (Trip::at(spot, self.now), mark));
        Ok(())
    }

    fn move_to(&mut self, agent: AgentId, spot: Spot) -> Result<(), SpaceError> {
        self.map.contains(spot).then_some(()).ok_or(SpaceError::Outside)?;
        self.agents.get_mut(agent).ok_or(SpaceError::Absent)?.0 = Trip::at(spot, self.now);
        Ok(())
    }

    fn take(&mut self, agent: AgentId) -> Option<T> {
        self.agents.remove(agent).map(|it| it.1)
    }

    fn all(&self) -> impl Iterator<Item = Neighbour<'_, Spot, T>> {
        self.agents.iter().map(|(agent, (trip, mark))| Neighbour {
            agent,
            place: self.spot_of(trip),
            mark,
        })
    }

    fn around(
        &self,
        spot: Spot,
        radius: f64,
    ) -> impl Iterator<Item = Neighbour<'_, Spot, T>> + Clone {
        let centre = self.map.contains(spot).then(|| self.map.point(spot));
        let is_near = |it: &Neighbour<Spot, T>| {
            centre.is_some_and(|centre| {
                centre.distance(self.map.point(it.place)) <= radius + map::CLOSE
            })
        };
        Vec::from_iter(self.all().filter(is_near)).into_iter()
    }

    fn random_place(&self, rng: &mut Rng) -> Spot {
        self.map.random_spot(rng)
    }

    fn random_vacancy(&self, rng: &mut Rng) -> Option<Spot> {
        Some(self.random_place(rng))
    }

    fn claim_place(&self, _: AgentId, _: Spot, _: &mut Claims) {}

    fn is_shared(&self) -> bool {
        true
    }

    fn work(&self, _: f64) -> usize {
        self.agents.len()
    }
}

impl<T: Default + Serialize + Send + Sync + 'static> World for Roads<T> {
    type Influence = Drive<T>;
    type Outcome = Option<Time>;

    fn react(&mut self, by: AgentId, drive: Drive<T>, rx: &mut Reaction<Self>) -> Option<Time> {
        self.drive(by, drive, rx)
    }

    #[inline]
    fn advance(&mut self, now: Time) {
        self.set_time(now);
    }

    fn place(&mut self, newcomer: &mut Newcomer) -> Result {
        let mark = newcomer.mark()?.unwrap_or_default();
        self.welcome(newcomer, mark)
    }

    fn remove(&mut self, agent: AgentId) {
        self.take(agent);
    }

    fn query(&self, by: AgentId, name: &str, with: &Value, rng: &mut Rng) -> Result<Value> {
        self.answer(by, name, with, rng)
    }

    fn draw(&self, picture: &mut Picture) {
        self.draw_marks(picture, |mark| Look::of(&serde_json::json!(mark)));
    }
}
