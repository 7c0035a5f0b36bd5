//! The control room. It takes the calls, sends the free ambulance that can be there first, and passes on
//! where the fleet has posted each.

use super::{
    Ambulances,
    ambulance::{AMBULANCE, Order, Way},
    radio,
};
use rolecall::{
    prelude::*,
    sos::{Posting, World},
    space::Spot,
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

pub const CONTROL: Role<News> = Role::new("city/control");

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Call {
    number: u64,
    time: Time,
    pub spot: Spot,
    pub scene_s: f64,
    pub needs_hospital: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    /// From an ambulance, with its way if it is free.
    Status(u32, Option<Way>),
    Reached(Call),
    HandedBack(Call),
    Posting(Box<Posting>),
    /// Its timers.
    Rings,
    Overdue(u64),
    BridgeChanges,
}

impl From<Posting> for News {
    fn from(posting: Posting) -> Self {
        Self::Posting(Box::new(posting))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Control {
    pub calls: u64,
    /// Those that nobody has been sent to.
    pub waiting: BTreeMap<u64, Call>,
    /// Those that could still be reached in time.
    in_time: BTreeSet<u64>,
    free: BTreeMap<u32, Way>,
}

type Cx<'a> = Context<'a, News, World>;

impl Control {
    /// Calls come from a stream of their own, so that every fleet gets the same ones.
    fn listen(cx: &mut Cx) {
        let rate = cx.params::<Ambulances>().calls_per_hour / 3600.0;
        if rate > 0.0 {
            let wait = cx.stream("calls").exponential(rate);
            cx.after(wait.min(Time::MAX.as_f64()), News::Rings);
        }
    }

    fn take_call(&mut self, cx: &mut Cx) {
        let (model, rng) = (cx.params::<Ambulances>(), &mut cx.stream("patients"));
        let (spot, scene_s) = (model.city.map.random_spot(rng), model.scene_s.draw(rng).max(0.0));
        let call = Call {
            number: self.calls,
            time: cx.now(),
            spot,
            scene_s,
            needs_hospital: rng.chance(model.to_hospital),
        };
        self.waiting.insert(call.number, call);
        self.in_time.insert(call.number);
        cx.after(model.target + Time::TICK, News::Overdue(call.number));
        self.calls += 1;
    }

    fn dispatch(&mut self, cx: &mut Cx) -> Result {
        let (city, now) = (&cx.params::<Ambulances>().city, cx.now());
        while !self.free.is_empty()
            && let Some((_, call)) = self.waiting.pop_first()
        {
            let arrival = |(number, way): (&u32, &Way)| {
                let (route, begins) = city.way(way.spot_at(now), call.spot, now);
                (begins.as_f64() + route.time(), *number)
            };
            let (_, first) = self
                .free
                .iter()
                .map(arrival)
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .expect("one is free");
            self.free.remove(&first);
            cx.send(cx.role::<Order>(&radio(first))?, Order::Attend(call));
        }
        Ok(())
    }
}

impl Agent<World> for Control {
    type Mail = News;

    fn start(&mut self, cx: &mut Cx) -> Result {
        let closure = cx.params::<Ambulances>().city.closure.clone();
        for time in [closure.start, closure.end].into_iter().filter(|_| !closure.is_empty()) {
            cx.after(time.min(Time::MAX), News::BridgeChanges);
        }
        Self::listen(cx);
        Ok(())
    }

    fn receive(&mut self, news: News, cx: &mut Cx) -> Result {
        match news {
            News::Rings => {
                self.take_call(cx);
                Self::listen(cx);
            }
            News::Status(number, Some(way)) => _ = self.free.insert(number, way),
            News::Status(number, None) => _ = self.free.remove(&number),
            News::HandedBack(call) => _ = self.waiting.insert(call.number, call),
            News::Reached(call) => {
                cx.observe("response_s", (cx.now() - call.time).as_f64());
                self.in_time.remove(&call.number).then(|| cx.observe("in_time", 1.0));
            }
            News::Overdue(number) => {
                _ = self.in_time.remove(&number).then(|| cx.observe("in_time", 0.0))
            }
            News::BridgeChanges => cx.broadcast(AMBULANCE, Order::Reroute),
            News::Posting(it) => {
                let (stations, post) = (
                    &cx.params::<Ambulances>().city.stations,
                    it.duties.first().map_or(&it.home, |it| &it.composite),
                );
                let station =
                    stations.iter().position(|it| it.name == *post).filter(|_| it.health > 0.0);
                cx.send(
                    cx.role::<Order>(&radio(it.component))?,
                    station.map_or(Order::BreakDown, Order::Post),
                );
            }
        }
        self.dispatch(cx)
    }
}
