//! An outside process that drives the first vehicle, such as `demos/bridge/driver.py`.

use super::vehicle::Order;
use rolecall::{
    guest::{Bridge, Datagrams},
    mail::Data,
    prelude::*,
    sos::World,
};
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

pub const DRIVER: Role<Data> = Role::new("port/driver");

/// Tells the driver to wait, to drive, to wait again, and then to send the vehicle `then`.
#[derive(Serialize)]
pub struct Leg {
    pub before_s: f64,
    pub metres: f64,
    pub after_s: f64,
    pub then: Order,
}

/// What a driven vehicle knows of its way.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Route {
    pub crane_s: f64,
    pub metres: f64,
    pub yard_s: f64,
}

#[derive(Clone, Copy)]
pub struct Driver {
    address: SocketAddr,
    pace: f64,
}

impl Driver {
    pub fn read(p: &mut Params) -> Option<Self> {
        let address = p.text("driver", "", "Where a process listens that drives the first vehicle");
        let pace = p.number(
            "driver_pace",
            0.0,
            0.0..=1e6,
            "",
            "Seconds in one of the wall's clock; 0 for lock-step",
        );
        let parsed = address.replace("localhost", "127.0.0.1").parse().ok();
        p.require(
            "driver",
            address.is_empty() || parsed.is_some(),
            "an address like 127.0.0.1:9400",
        );
        parsed.map(|address| Self { address, pace })
    }

    pub fn declare(self, plan: &mut Plan<World>) {
        plan.depends_on_outside();
        plan.launch("driver", move |scheduler| self.launch(scheduler));
        plan.schedule(Activator::new(DRIVER, Policy::sequential()));
        let mut count = |name: &str, read: fn(Datagrams) -> u64| {
            let probe = Probe::new(move |view| {
                let bridge = view.everybody().find_map(|it| view.agent::<Bridge<World>>(it))?;
                Some(read(bridge.datagrams()) as f64)
            });
            plan.metric(
                &format!("datagrams_{name}"),
                &format!("The driver's {name} datagrams"),
                probe,
            );
        };
        count("answered", |it| it.answered);
        count("lost", |it| it.lost);
        count("repeated", |it| it.repeated);
        count("late", |it| it.late);
        count("malformed", |it| it.malformed);
    }

    fn launch(self, scheduler: &mut Scheduler<World>) -> Result {
        let bridge = Bridge::new(self.address, DRIVER)?;
        scheduler
            .launch(DRIVER, if self.pace > 0.0 { bridge.pace(self.pace) } else { bridge })
            .map(drop)
    }
}
