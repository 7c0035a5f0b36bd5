//! A quay: its ships, its cranes, and the one queue of vehicles for all of them.

use super::{
    Port,
    ships::Ship,
    vehicle::{Order, Trip},
};
use rolecall::{ensure, prelude::*, sos::World};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

pub const BERTH: Role<Call> = Role::new("port/berth");

/// What the parts of a trip take.
pub struct Times {
    pub crane: Distribution,
    pub metres: Distribution,
    pub speed: f64,
    pub yard: Distribution,
}

impl Times {
    pub fn vary(&self) -> bool {
        [&self.crane, &self.metres, &self.yard].iter().any(|it| !it.is_constant())
    }

    /// The seconds at the crane, on the way there, in the yard and on the way back.
    fn draw(&self, rng: &mut Rng) -> [f64; 4] {
        let parts = [
            (&self.crane, 1.0),
            (&self.metres, self.speed),
            (&self.yard, 1.0),
            (&self.metres, self.speed),
        ];
        parts.map(|(amount, rate)| amount.draw(rng).max(0.0) / rate)
    }
}

/// The mean times, in seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub crane: f64,
    pub leg: f64,
    pub yard: f64,
    pub jitter: f64,
}

impl Pace {
    pub fn round_trip(self) -> f64 {
        self.crane + 2.0 * self.leg + self.yard
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Container {
    quay: usize,
    number: u64,
    is_long: bool,
    /// Its ship's number at this quay.
    ship: Option<usize>,
}

/// A vehicle in the queue. `visit` tells this time there from its others.
#[derive(Serialize, Deserialize)]
pub struct Waiter {
    pub vehicle: Address<Order>,
    pub visit: u64,
    pub platoon: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Queue(Waiter),
    Leave(AgentId),
    Delivered(Container),
    /// Its trip broke off, so it must be carried again.
    SetDown(Container),
    ShipArrives(usize),
    CraneFree,
}

#[derive(Serialize, Deserialize)]
pub struct Berth {
    pub quay: usize,
    pub pace: Pace,
    idle_cranes: usize,
    /// When each busy crane will be free, and all time that cranes have been given to loading.
    busy: (Vec<Time>, f64),
    queue: VecDeque<Waiter>,
    /// With what each still has aboard.
    ships: Option<Vec<Ship>>,
    /// The ships in port in order of arrival, with how many of their containers are undelivered.
    moored: BTreeMap<usize, u64>,
    set_down: VecDeque<Container>,
    lifted: u64,
    pub arrived: u64,
    pub delivered: u64,
    pub departed: u64,
    pub turnarounds: f64,
}

impl Berth {
    pub fn new(quay: usize, cranes: usize, pace: Pace, ships: Option<Vec<Ship>>) -> Self {
        let (busy, queue, moored, set_down, [lifted, arrived, delivered, departed]) =
            Default::default();
        Self {
            quay,
            pace,
            idle_cranes: cranes,
            busy,
            queue,
            ships,
            moored,
            set_down,
            lifted,
            arrived,
            delivered,
            departed,
            turnarounds: 0.0,
        }
    }

    pub fn crane_time(&self, now: Time) -> f64 {
        self.busy.0.iter().fold(self.busy.1, |time, until| time - (*until - now).as_f64())
    }

    pub fn busy_cranes(&self) -> usize {
        self.busy.0.len()
    }

    /// How many containers each ship in port still has aboard, or nothing where they never run out.
    pub fn cargoes(&self) -> Option<Vec<u64>> {
        let ships = self.ships.as_ref()?;
        Some(
            self.moored
                .keys()
                .map(|it| ships[*it].short + ships[*it].long)
                .filter(|it| *it > 0)
                .collect(),
        )
    }

    pub fn waiting(&self) -> u64 {
        let moored =
            self.ships.iter().flat_map(|ships| self.moored.keys().map(|ship| &ships[*ship]));
        moored.map(|ship| ship.short + ship.long).sum::<u64>() + self.set_down.len() as u64
    }

    /// The next container of a size. A quay unloads one ship at a time.
    fn lift(&mut self, is_long: bool) -> Option<Container> {
        if let Some(at) = self.set_down.iter().position(|it| it.is_long == is_long) {
            return self.set_down.remove(at);
        }
        let ship = match &mut self.ships {
            Some(ships) => {
                let ship = *self
                    .moored
                    .keys()
                    .find(|ship| ships[**ship].short + ships[**ship].long > 0)?;
                let aboard = if is_long { &mut ships[ship].long } else { &mut ships[ship].short };
                *aboard = aboard.checked_sub(1)?;
                Some(ship)
            }
            None => None,
        };
        self.arrived += u64::from(ship.is_none());
        self.lifted += 1;
        Some(Container { quay: self.quay + 1, number: self.lifted, is_long, ship })
    }

    /// The first vehicle, or whole platoon, for which there is a container. A platoon prefers a long one.
    fn next_load(&mut self) -> Option<(Container, Waiter, Option<Waiter>)> {
        (0..self.queue.len()).find_map(|at| {
            let platoon = &self.queue[at].platoon;
            let partner = platoon.as_ref().map(|_| {
                (at + 1..self.queue.len()).find(|other| self.queue[*other].platoon == *platoon)
            });
            let container = match partner {
                Some(partner) => {
                    partner.and_then(|_| self.lift(true).or_else(|| self.lift(false)))?
                }
                None => self.lift(false)?,
            };
            let partner = partner.flatten().and_then(|partner| self.queue.remove(partner));
            Some((container, self.queue.remove(at)?, partner))
        })
    }

    fn load(&mut self, cx: &mut Context<Call, World>) -> Result {
        while self.idle_cranes > 0
            && let Some((container, first, second)) = self.next_load()
        {
            let times = cx.params::<Port>().times.draw(cx.rng());
            let [crane, there, yard, back] =
                times.map(|time| time * (1.0 + self.pace.jitter * cx.rng().uniform(-1.0..1.0)));
            let (crane, out, back) =
                (Time::new(crane)?, Time::new(crane + there + yard)?, Time::new(back)?);
            self.idle_cranes -= 1;
            self.busy.0.push(cx.now() + crane);
            self.busy.1 += crane.as_f64();
            cx.after(crane, Call::CraneFree);
            let berth = cx.address();
            let trip = |partner: Option<&Waiter>, holds| Trip {
                container,
                holds,
                partner: partner.map(|it| (it.vehicle, it.visit)),
                berth,
                out,
                back,
            };
            cx.send(first.vehicle, Order::Load(first.visit, trip(second.as_ref(), true)));
            second.iter().for_each(|second| {
                cx.send(second.vehicle, Order::Load(second.visit, trip(Some(&first), false)))
            });
        }
        Ok(())
    }

    fn count(&mut self, ship: usize, change: i64, now: Time) -> Result {
        let undelivered = self.moored.entry(ship).or_default();
        ensure!(change >= 0 || *undelivered > 0, "a container was delivered twice");
        *undelivered = undelivered.saturating_add_signed(change);
        if let (0, Some(ships)) = (*undelivered, &self.ships) {
            self.moored.remove(&ship);
            self.departed += 1;
            self.turnarounds += (now - ships[ship].arrival).as_f64();
        }
        Ok(())
    }
}

impl Agent<World> for Berth {
    type Mail = Call;

    fn start(&mut self, cx: &mut Context<Call, World>) -> Result {
        cx.join(cx.role::<Call>(&format!("port/berth {}", self.quay + 1))?);
        for (number, ship) in self.ships.iter().flatten().enumerate() {
            cx.after(ship.arrival, Call::ShipArrives(number));
        }
        Ok(())
    }

    fn receive(&mut self, call: Call, cx: &mut Context<Call, World>) -> Result {
        match call {
            Call::Queue(waiter) => self.queue.push_back(waiter),
            Call::Leave(vehicle) => self.queue.retain(|waiter| waiter.vehicle.id() != vehicle),
            Call::SetDown(container) => self.set_down.push_back(container),
            Call::Delivered(container) => {
                self.delivered += 1;
                container.ship.map_or(Ok(()), |ship| self.count(ship, -1, cx.now()))?;
            }
            Call::ShipArrives(ship) => {
                let aboard =
                    self.ships.as_ref().map_or(0, |ships| ships[ship].short + ships[ship].long);
                self.arrived += aboard;
                self.count(ship, aboard as i64, cx.now())?;
            }
            Call::CraneFree => {
                self.idle_cranes += 1;
                self.busy.0.retain(|until| *until > cx.now());
            }
        }
        self.load(cx)
    }
}
