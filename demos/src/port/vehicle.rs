//! The vehicles. Each works where the fleet posts it, and finishes its trip first unless it fails.

use super::{
    berth::{Call, Container, Waiter},
    driver::{DRIVER, Leg, Route},
};
use rolecall::{
    Notice,
    mail::Data,
    prelude::*,
    schedule::View,
    sos::{System, World},
    world::json,
};
use serde::{Deserialize, Serialize};

pub const VEHICLE: Role<Order> = Role::new("port/vehicle");
const WRECK: Role<Order> = Role::new("port/wreck");

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    pub berth: Role<Call>,
    pub platoon: Option<String>,
    pub from: Time,
}

#[derive(Serialize, Deserialize)]
pub struct Trip {
    pub container: Container,
    /// Of a platoon's two vehicles, one answers for the container.
    pub holds: bool,
    pub partner: Option<(Address<Order>, u64)>,
    pub berth: Address<Call>,
    /// How long it takes until the container is in the yard, and to come back.
    pub out: Time,
    pub back: Time,
}

/// A number is that of the visit to the queue which an order belongs to.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Work(Option<Shift>),
    Fail,
    Load(u64, Trip),
    /// The partner has dropped out.
    Halt(u64),
    /// Timers.
    Unloaded(u64),
    Back(u64),
    Begin,
}

#[derive(Default, Serialize, Deserialize)]
enum State {
    #[default]
    Parked,
    Queued(Shift),
    Loaded(Trip),
    Returning,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Vehicle {
    pub number: usize,
    shift: Option<Shift>,
    state: State,
    visit: u64,
    /// The time of its earlier trips, and when the present one began.
    driven: (Time, Option<Time>),
    /// Only if an outside process drives it.
    route: Option<Route>,
}

type Cx<'a> = Context<'a, Order, World>;

impl Vehicle {
    pub fn new(number: usize, route: Option<Route>) -> Self {
        Self { number, route, ..Self::default() }
    }

    /// It gets `then` when it is there: after the planned time, or when its driver says so.
    fn drive(&self, planned: Time, then: Order, cx: &mut Cx) {
        let Some(Route { crane_s, metres, yard_s }) = self.route else {
            cx.after(planned, then);
            return;
        };
        let (before_s, after_s) =
            if matches!(then, Order::Unloaded(_)) { (crane_s, yard_s) } else { (0.0, 0.0) };
        cx.send(DRIVER, Data::new(json!(Leg { before_s, metres, after_s, then })));
    }

    pub fn is_loaded(&self) -> bool {
        matches!(self.state, State::Loaded(Trip { holds: true, .. }))
    }

    /// How long its present trip has lasted.
    pub fn on_trip(&self, now: Time) -> Option<f64> {
        self.driven.1.map(|began| (now - began).as_f64())
    }

    pub fn platoon(&self) -> Option<&str> {
        self.shift.as_ref()?.platoon.as_deref()
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.state, State::Queued(_))
    }

    fn trip_time(&self, now: Time) -> f64 {
        (self.driven.0 + (now - self.driven.1.unwrap_or(now))).as_f64()
    }

    fn park(&mut self, cx: &mut Cx) {
        self.driven = (self.driven.0 + (cx.now() - self.driven.1.unwrap_or(cx.now())), None);
        self.visit += 1;
        match std::mem::take(&mut self.state) {
            State::Queued(shift) => cx.send(shift.berth, Call::Leave(cx.id())),
            State::Loaded(trip) => break_off(&trip, cx),
            State::Parked | State::Returning => {}
        }
    }
}

/// The seconds that all vehicles have spent on trips.
pub fn trip_time(view: &View<World>) -> f64 {
    let wrecks = view.agents(WRECK).map(|it: &Wreck| it.trip_time);
    view.agents(VEHICLE).map(|it: &Vehicle| it.trip_time(view.now())).chain(wrecks).sum()
}

/// How many trips are under way. A platoon's two vehicles make one.
pub fn trips(view: &View<World>) -> f64 {
    let travelling = view.agents::<Vehicle>(VEHICLE).filter(|it| it.driven.1.is_some());
    travelling.fold(0.0, |trips, it| trips + if it.platoon().is_some() { 0.5 } else { 1.0 })
}

/// The role at which the vehicle with a number gets its orders.
pub fn role_name(number: usize) -> String {
    format!("vehicles/{number}")
}

fn break_off(trip: &Trip, cx: &mut Cx) {
    trip.partner.into_iter().for_each(|(partner, visit)| cx.send(partner, Order::Halt(visit)));
    trip.holds.then(|| cx.send(trip.berth, Call::SetDown(trip.container)));
}

impl Agent<World> for Vehicle {
    type Mail = Order;

    fn start(&mut self, cx: &mut Cx) -> Result {
        cx.join(cx.role::<Order>(&role_name(self.number))?);
        self.route.iter().for_each(|_| cx.watch_role(DRIVER));
        Ok(())
    }

    /// Without its driver it has broken down.
    fn notice(&mut self, notice: Notice, cx: &mut Cx) -> Result {
        matches!(notice, Notice::Left(..)).then(|| System::fail(cx, self.number as u32));
        Ok(())
    }

    fn receive(&mut self, order: Order, cx: &mut Cx) -> Result {
        match (order, &self.state) {
            (Order::Work(shift), state) => {
                if matches!(state, State::Queued(queued) if Some(queued) != shift.as_ref()) {
                    self.park(cx);
                }
                shift
                    .iter()
                    .filter(|it| it.from > cx.now())
                    .map(|it| it.from - cx.now())
                    .next()
                    .map(|wait| cx.after(wait, Order::Begin));
                self.shift = shift;
            }
            (Order::Fail, _) => {
                self.shift = None;
                self.park(cx);
            }
            (Order::Load(visit, trip), _) if visit == self.visit => {
                self.drive(trip.out, Order::Unloaded(visit), cx);
                (self.state, self.driven.1) = (State::Loaded(trip), Some(cx.now()));
            }
            (Order::Load(_, trip), _) => break_off(&trip, cx),
            (Order::Unloaded(visit), State::Loaded(trip)) if visit == self.visit => {
                trip.holds.then(|| cx.send(trip.berth, Call::Delivered(trip.container)));
                self.drive(trip.back, Order::Back(visit), cx);
                self.state = State::Returning;
            }
            (Order::Halt(visit), State::Loaded(trip)) if visit == self.visit => {
                trip.holds.then(|| cx.send(trip.berth, Call::SetDown(trip.container)));
                self.drive(trip.back, Order::Back(visit), cx);
                self.state = State::Returning;
            }
            (Order::Back(visit), _) if visit == self.visit => self.park(cx),
            _ => {}
        }
        if let (State::Parked, Some(shift)) =
            (&self.state, self.shift.as_ref().filter(|it| it.from <= cx.now()))
        {
            cx.send(
                shift.berth,
                Call::Queue(Waiter {
                    vehicle: cx.address(),
                    visit: self.visit,
                    platoon: shift.platoon.clone(),
                }),
            );
            self.state = State::Queued(shift.clone());
        }
        Ok(())
    }

    /// However it ends, its container is set down and the fleet has lost it.
    fn end(&mut self, cx: &mut Cx) -> Result {
        if cx.is_run_over() {
            return Ok(());
        }
        self.park(cx);
        System::lose(cx, self.number as u32);
        let orders = cx.role::<Order>(&role_name(self.number))?;
        cx.launch((WRECK, orders), Wreck { trip_time: self.trip_time(cx.now()) });
        Ok(())
    }
}

/// What is left of a vehicle that has ended. Its trips still count, and it obeys no orders.
#[derive(Serialize, Deserialize)]
pub struct Wreck {
    trip_time: f64,
}

impl Agent<World> for Wreck {
    type Mail = Order;

    fn receive(&mut self, _: Order, _: &mut Cx) -> Result {
        Ok(())
    }
}
