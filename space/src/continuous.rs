//! Continuous space. Agents are sorted into buckets, and a query reads those that its ball touches.

mod apart;
mod scan;

use crate::{Neighbour, Space, SpaceError, space::space_as_world};
use glam::{DVec2, DVec3};
use rolecall_engine::{Claims, Pending, Reaction, World};
use rolecall_kernel::{AgentId, AgentMap, Result, Rng};
use scan::{Ball, Scan};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::ops::{Add, Index, IndexMut, Sub};

const MAX_BUCKETS: f64 = 4e6;

/// A point in two or three dimensions: [`DVec2`] or [`DVec3`].
#[diagnostic::on_unimplemented(
    note = "write `Continuous<DVec2, T>` for a plane with marks of type `T`"
)]
pub trait Point:
    Sealed
    + Copy
    + Default
    + Add<Output = Self>
    + Sub<Output = Self>
    + IndexMut<usize>
    + Index<usize, Output = f64>
{
    #[doc(hidden)]
    const AXES: usize;
}

pub trait Sealed {}
impl Sealed for DVec2 {}
impl Sealed for DVec3 {}

impl Point for DVec2 {
    const AXES: usize = 2;
}

impl Point for DVec3 {
    const AXES: usize = 3;
}

#[inline]
fn each<P: Point>(mut value: impl FnMut(usize) -> f64) -> P {
    let mut point = P::default();
    (0..P::AXES).for_each(|axis| point[axis] = value(axis));
    point
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Item<P, T> {
    place: P,
    agent: AgentId,
    mark: T,
}

/// A box from the origin up to an extent, in which each agent has a point `P` and shows a mark `T`.
/// Distance is Euclidean.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Continuous<P = DVec2, T = ()> {
    extent: P,
    wrapped: bool,
    /// The number of buckets along each axis, and of buckets to a unit of length.
    counts: [usize; 3],
    density: P,
    buckets: Vec<Vec<Item<P, T>>>,
    /// Each agent's bucket, and its place in that.
    homes: AgentMap<(u32, u32)>,
}

impl<P: Point, T> Continuous<P, T> {
    /// A box with walls, which belong to it. Queries are fastest near the radius `reach`, and exact at any.
    pub fn bounded(extent: P, reach: f64) -> Result<Self, SpaceError> {
        if !(0..P::AXES).all(|axis| (1e-100..=1e100).contains(&extent[axis])) {
            return Err(SpaceError::Shape("an extent must be from 1e-100 to 1e100".into()));
        }
        let most = libm::pow(MAX_BUCKETS, 1.0 / P::AXES as f64) as usize;
        let along = |axis| if axis < P::AXES { (extent[axis] / reach) as usize } else { 1 };
        let counts = [0, 1, 2].map(|axis| along(axis).clamp(1, most));
        Ok(Self {
            extent,
            wrapped: false,
            counts,
            density: each(|axis| counts[axis] as f64 / extent[axis]),
            buckets: (0..counts.iter().product()).map(|_: usize| Vec::new()).collect(),
            homes: AgentMap::default(),
        })
    }

    /// A box whose opposite sides meet.
    pub fn wrapped(extent: P, reach: f64) -> Result<Self, SpaceError> {
        Ok(Self { wrapped: true, ..Self::bounded(extent, reach)? })
    }

    /// The far corner.
    pub fn extent(&self) -> P {
        self.extent
    }

    /// The point as it lies within the box, or `None` if it is not finite or is beyond a wall.
    #[inline]
    pub fn fit(&self, mut point: P) -> Option<P> {
        for axis in 0..P::AXES {
            let (at, extent) = (point[axis], self.extent[axis]);
            if (0.0..extent).contains(&at) || (!self.wrapped && at == extent) {
                continue;
            }
            (self.wrapped && at.is_finite()).then_some(())?;
            // The remainder of a tiny negative number rounds up to the extent.
            point[axis] = at.rem_euclid(extent) % extent;
        }
        Some(point)
    }

    /// The shortest vector from one point of the box to another.
    #[inline]
    pub fn offset(&self, from: P, to: P) -> P {
        each(|axis| {
            let (along, period) = (to[axis] - from[axis], self.period(axis));
            along - if along.abs() > 0.5 * period { period.copysign(along) } else { 0.0 }
        })
    }

    #[inline(always)]
    fn period(&self, axis: usize) -> f64 {
        if self.wrapped { self.extent[axis] } else { f64::INFINITY }
    }

    /// The agents within `radius` of a point of the box, if there is one, but for one agent.
    #[inline(always)]
    fn scan(&self, inside: Option<P>, radius: f64, except: Option<AgentId>) -> Scan<'_, P, T> {
        let inside = inside.filter(|_| radius >= 0.0);
        let span = |axis| inside.map_or((0, 0), |at| self.span(at, radius, axis));
        let (centre, period) = (inside.unwrap_or_default(), each(|axis| self.period(axis)));
        let ball = Ball { centre, period, limit: radius * radius };
        Scan::new(&self.buckets, self.counts, [span(0), span(1), span(2)], ball, except)
    }

    #[inline]
    fn distance_squared(&self, from: P, to: P) -> f64 {
        let offset = self.offset(from, to);
        (1..P::AXES).fold(offset[0] * offset[0], |sum, axis| sum + offset[axis] * offset[axis])
    }

    /// The shortest distance between two points of the box.
    pub fn distance(&self, from: P, to: P) -> f64 {
        self.distance_squared(from, to).sqrt()
    }

    /// The `count` other agents that are nearest to an agent, the nearest first. Those that are
    /// equally far are in a random order.
    pub fn nearest(&self, agent: AgentId, count: usize, rng: &mut Rng) -> Vec<Neighbour<'_, P, T>> {
        let Some(place) = self.position(agent) else { return Vec::new() };
        let (count, mut radius) = (count.min(self.homes.len() - 1), 1.0 / self.density[0]);
        while self.neighbours(agent, radius).take(count).count() < count {
            radius *= 2.0;
        }
        let mut found: Vec<_> = self.neighbours(agent, radius).collect();
        let far = |other: &Neighbour<P, T>| self.distance_squared(place, other.place);
        found.sort_by(|a, b| far(a).total_cmp(&far(b)));
        found.chunk_by_mut(|a, b| far(a) == far(b)).for_each(|equals| rng.shuffle(equals));
        found.truncate(count);
        found
    }

    #[inline]
    fn bucket(&self, inside: P) -> usize {
        let along = |axis: usize| {
            ((inside[axis] * self.density[axis]) as u32 as usize).min(self.counts[axis] - 1)
        };
        (0..P::AXES).rev().fold(0, |number, axis| number * self.counts[axis] + along(axis))
    }

    /// The buckets along one axis that a ball touches: the first, and how many.
    #[inline(always)]
    fn span(&self, inside: P, radius: f64, axis: usize) -> (usize, usize) {
        if axis >= P::AXES {
            return (0, 1);
        }
        let (count, at) = (self.counts[axis] as i64, inside[axis] * self.density[axis]);
        // The margin covers rounding, and the shift keeps the numbers positive for truncation.
        let (reach, shift) = (radius * self.density[axis] + 1e-6, count as f64);
        let reach = if reach < shift { reach } else { shift };
        let [low, high] = [at - reach, at + reach].map(|end| (end + shift) as i64 - count);
        let (low, length) = match self.wrapped {
            true => (if low < 0 { low + count } else { low }, (high - low + 1).min(count)),
            false => (low.clamp(0, count - 1), high.min(count - 1) - low.clamp(0, count - 1) + 1),
        };
        (low as usize, length.max(0) as usize)
    }

    #[inline]
    fn item(&self, agent: AgentId) -> Option<&Item<P, T>> {
        let (bucket, slot) = *self.homes.get(agent)?;
        Some(&self.buckets[bucket as usize][slot as usize])
    }

    #[inline]
    fn insert(&mut self, item: Item<P, T>) {
        let bucket = self.bucket(item.place);
        self.homes.insert(item.agent, (bucket as u32, self.buckets[bucket].len() as u32));
        self.buckets[bucket].push(item);
    }
}

impl<P: Copy, T> Item<P, T> {
    #[inline]
    fn seen(&self) -> Neighbour<'_, P, T> {
        Neighbour { agent: self.agent, place: self.place, mark: &self.mark }
    }
}

impl<P: Point, T> Space for Continuous<P, T> {
    type Place = P;
    type Mark = T;
    type Distance = f64;

    #[inline]
    fn find(&self, agent: AgentId) -> Option<Neighbour<'_, P, T>> {
        self.item(agent).map(Item::seen)
    }

    #[inline]
    fn mark_mut(&mut self, agent: AgentId) -> Option<&mut T> {
        let (bucket, slot) = *self.homes.get(agent)?;
        Some(&mut self.buckets[bucket as usize][slot as usize].mark)
    }

    fn put(&mut self, agent: AgentId, place: P, mark: T) -> Result<(), SpaceError> {
        let place = self.fit(place).ok_or(SpaceError::Outside)?;
        self.take(agent);
        self.insert(Item { place, agent, mark });
        Ok(())
    }

    #[inline]
    fn move_to(&mut self, agent: AgentId, place: P) -> Result<(), SpaceError> {
        let Some(place) = self.fit(place) else { return Err(SpaceError::Outside) };
        let Some(&(bucket, slot)) = self.homes.get(agent) else { return Err(SpaceError::Absent) };
        if self.bucket(place) == bucket as usize {
            self.buckets[bucket as usize][slot as usize].place = place;
        } else if let Some(mark) = self.take(agent) {
            self.insert(Item { place, agent, mark });
        }
        Ok(())
    }

    #[inline]
    fn take(&mut self, agent: AgentId) -> Option<T> {
        let home = self.homes.remove(agent)?;
        let bucket = &mut self.buckets[home.0 as usize];
        let item = bucket.swap_remove(home.1 as usize);
        if let Some(moved) = bucket.get(home.1 as usize).and_then(|it| self.homes.get_mut(it.agent))
        {
            *moved = home;
        }
        Some(item.mark)
    }

    fn all(&self) -> impl Iterator<Item = Neighbour<'_, P, T>> {
        self.homes.iter().filter_map(|(agent, _)| self.find(agent))
    }

    #[inline(always)]
    fn around(&self, place: P, radius: f64) -> impl Iterator<Item = Neighbour<'_, P, T>> + Clone {
        self.scan(self.fit(place), radius, None)
    }

    #[inline(always)]
    fn neighbours(
        &self,
        agent: AgentId,
        radius: f64,
    ) -> impl Iterator<Item = Neighbour<'_, P, T>> + Clone {
        self.scan(self.position(agent), radius, Some(agent))
    }

    fn random_place(&self, rng: &mut Rng) -> P {
        each(|axis| rng.uniform(0.0..self.extent[axis]))
    }

    fn random_vacancy(&self, rng: &mut Rng) -> Option<P> {
        Some(self.random_place(rng))
    }

    fn claim_place(&self, _: AgentId, _: P, _: &mut Claims) {}

    fn is_shared(&self) -> bool {
        true
    }
}

impl<P, T> World for Continuous<P, T>
where
    P: Point + Serialize + serde::de::DeserializeOwned + Send + Sync + 'static,
    T: Default + Serialize + Send + Sync + 'static,
{
    const REACT_APART: Option<fn(&mut Self, &mut [Pending<Self>])> = Some(Self::act_within_buckets);
    space_as_world!(P);
}
