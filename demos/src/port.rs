//! A container terminal. Its fleet is a system of systems, which decides who works where and makes
//! every repair. The agents here only do the work: they queue, load, drive and deliver.

mod berth;
mod driver;
mod garage;
mod picture;
mod ships;
mod vehicle;

use berth::{BERTH, Berth, Call, Pace, Times};
use driver::{Driver, Route};
use garage::{Dispatcher, Garage};
use rolecall::{
    prelude::*,
    schedule::View,
    sos::{self, OBSERVER, System},
    world::{Value, json},
};
use ships::Ship;
use vehicle::{Order, VEHICLE, Vehicle, Wreck};

const HOUR: f64 = 3600.0;

pub struct Port {
    quays: usize,
    cranes: usize,
    vehicles: usize,
    pace: Pace,
    times: Times,
    /// Whether the user has said what a quay needs, so that no more vehicles work than that takes.
    has_need: bool,
    /// Without ships, containers never run out.
    ships: Option<Vec<Ship>>,
    system: System,
    driver: Option<(Driver, Route)>,
}

impl Model for Port {
    type World = sos::World;
    const NAME: &str = "port";
    const ABOUT: &str = "Vehicles serve quay cranes, and their fleet reorganises when some fail";

    fn new(p: &mut Params) -> Result<Self> {
        let quays = p.number("quays", 2, 1..=1000, "", "The number of quays");
        let cranes = p.number("cranes_per_quay", 2, 1..=1000, "", "The cranes of each quay");
        let vehicles =
            p.number("vehicles_per_quay", 10, 0..=100_000, "", "The vehicles whose home a quay is");
        p.require(
            "vehicles_per_quay",
            quays * vehicles <= 100_000,
            "at most 100000 for all quays together",
        );
        let platoons = p.number(
            "platoons_per_quay",
            0,
            0..=10,
            "",
            "The pairs that a quay couples for 40-foot containers",
        );
        let times = Times {
            crane: p.varying("crane_s", 120.0, 1.0..=HOUR, "s", "How long a crane holds a vehicle"),
            metres: p.varying(
                "leg_m",
                540.0,
                0.0..=1e5,
                "m",
                "The way between a quay and the yard",
            ),
            speed: p.number("speed_mps", 4.5, 0.01..=100.0, "m/s", "A vehicle's speed"),
            yard: p.varying(
                "yard_s",
                120.0,
                0.0..=HOUR,
                "s",
                "How long a vehicle stays in the yard",
            ),
        };
        let [crane, leg_m, yard] = [&times.crane, &times.metres, &times.yard].map(|it| it.mean());
        let jitter = p.number(
            "jitter",
            0.0,
            0.0..=0.9,
            "",
            "The share by which each time varies, up or down",
        );
        let pace = Pace { crane, leg: leg_m / times.speed, yard, jitter };
        let most = cranes as f64 * HOUR / crane;
        let need = p.number(
            "need_per_quay",
            0.0,
            0.0..=1e9,
            "moves/h",
            "What a quay puts vehicles to work for; 0 for all that its cranes can do",
        );
        p.formerly("need_per_quay", most);

        let lose = p.number(
            "lose",
            0,
            0..=100_000,
            "",
            "Working vehicles of the first quay that fail for good",
        );
        p.require(
            "lose",
            lose <= quays * vehicles,
            format!("at most the {} vehicles that there are", quays * vehicles),
        );
        let lose_at = p.seconds("lose_at", Time::units(7200), "When they fail");
        let fail_every = p.seconds(
            "fail_every",
            Time::ZERO,
            "The mean time between random failures in the fleet; 0 for none",
        );
        p.require(
            "fail_every",
            fail_every == Time::ZERO || fail_every >= Time::units(1),
            "0, or at least a second",
        );
        let fail_for = p.seconds("fail_for", Time::units(3600), "How long a random failure lasts");
        p.require("fail_for", fail_for > Time::ZERO, "above 0");
        let crossing =
            p.seconds("crossing", Time::ZERO, "How long a lent vehicle takes to another quay");
        let repair = p.choice("repair", "escalate", &System::REPAIRS, "How far a loss may climb");
        let ships = p.file("ships", "A CSV file of ships; without it, containers never run out");
        let ships = ships.map(|file| ships::read(&file, quays)).transpose()?;
        let has_long = ships.iter().flatten().any(|ship| ship.long > 0);
        p.require(
            "platoons_per_quay",
            platoons > 0 || !has_long,
            "at least 1, since the ships bring 40-foot containers",
        );

        let driver =
            Driver::read(p).map(|it| (it, Route { crane_s: crane, metres: leg_m, yard_s: yard }));
        p.require("driver", driver.is_none() || vehicles > 0, "empty in a port without vehicles");

        p.require(
            "driver",
            driver.is_none() || !times.vary(),
            "empty where a time is a distribution",
        );

        // Those of a platoon are lost first, where there is one.
        let first = if quays > 1 { "quay#1" } else { "quay" };
        let lost = json!({"fail": "vehicle", "count": lose, "in": first, "at": lose_at.as_f64()});
        let random =
            json!({"fail": "vehicle", "every": fail_every.as_f64(), "for": fail_for.as_f64()});
        let is_random = fail_every > Time::ZERO && vehicles > 0;
        let disturbances = [(lose > 0, lost), (is_random, random)].into_iter().filter(|it| it.0);
        let mut fleet = fleet(
            quays,
            vehicles,
            platoons,
            HOUR / pace.round_trip(),
            if need > 0.0 { need } else { most },
        );
        (fleet["repair"], fleet["disturbances"]) =
            (repair.into(), disturbances.map(|it| it.1).collect());
        fleet["components"]["vehicle"]["travel"] = crossing.as_f64().into();
        Ok(Self {
            quays,
            cranes,
            vehicles: quays * vehicles,
            pace,
            times,
            has_need: need > 0.0,
            ships,
            driver,
            system: System::new(&fleet)?,
        })
    }

    fn declare(&self, plan: &mut Plan<sos::World>) {
        let Self { quays, cranes, vehicles, pace, .. } = *self;
        let ships = self.ships.clone();
        plan.register::<Call>("call");
        plan.register::<Order>("order");
        plan.agents("berth", BERTH, quays, move |quay, _| {
            let ships = ships
                .as_ref()
                .map(|all| all.iter().filter(|ship| ship.quay == quay).cloned().collect());
            Berth::new(quay, cranes, pace, ships)
        });
        let route = self.driver.map(|(_, route)| route);
        plan.agents("vehicle", VEHICLE, vehicles, move |number, _| {
            Vehicle::new(number, route.filter(|_| number == 0))
        });
        plan.agent_type::<Wreck>("wreck");
        // With fixed times the fleet's sums are exact. Otherwise a crane waits now and then, and less
        // often with each further vehicle.
        let spares_work = !self.has_need && (pace.jitter > 0.0 || self.times.vary());
        match self.has_need {
            true => plan.agents("garage", OBSERVER, 1, |_, _| Garage {}),
            false => plan.agents("dispatcher", OBSERVER, 1, move |_, _| Dispatcher { spares_work }),
        }
        plan.draw(move |view, picture| picture::draw(view, picture, quays, cranes, pace));
        plan.live("jitter", move |run| {
            run.change_agents(|it: &mut Berth| it.pace = pace);
            garage::redeploy(run, spares_work);
        });
        plan.until(12 * 3600);
        plan.every(600);

        fn total(view: &View<sos::World>, of: fn(&Berth, Time) -> f64) -> f64 {
            view.agents(BERTH).map(|berth| of(berth, view.now())).sum()
        }
        let sum = |of: fn(&Berth, Time) -> f64| Probe::new(move |view| total(view, of));
        let rate = |of: fn(&Berth, Time) -> f64, per: f64| {
            Probe::new(move |view| total(view, of) / view.now().as_f64() / per)
        };
        let system = self.system.clone();
        plan.metric(
            "delivered",
            "Containers that have reached the yard",
            sum(|it, _| it.delivered as f64),
        );
        plan.metric(
            "throughput",
            "The mean rate of deliveries since the start",
            rate(|it, _| it.delivered as f64, 1.0 / HOUR),
        );
        plan.metric(
            "shortfall",
            "The capacity that the quays lack",
            Probe::new(move |view| system.outline(view).map(|it| it.shortfall("moves"))),
        );
        plan.metric(
            "crane_use",
            "The share of the cranes' time spent loading",
            rate(Berth::crane_time, (quays * cranes) as f64),
        );
        plan.metric(
            "vehicle_use",
            "The share of all vehicles' time spent on trips",
            Probe::new(move |view| {
                vehicle::trip_time(view) / view.now().as_f64() / vehicles as f64
            }),
        );
        plan.metric("ships", "Ships that are unloaded", sum(|it, _| it.departed as f64));
        plan.metric(
            "turnaround_s",
            "The mean time from a ship's arrival to its last delivery",
            Probe::new(|view| {
                total(view, |it, _| it.turnarounds) / total(view, |it, _| it.departed as f64)
            }),
        );
        plan.metric(
            "arrived",
            "Containers that have come into the port",
            sum(|it, _| it.arrived as f64),
        );
        plan.metric(
            "waiting",
            "Containers that wait for a crane",
            sum(|it, _| it.waiting() as f64),
        );
        plan.metric(
            "carried",
            "Containers on vehicles",
            Probe::sum(VEHICLE, |it: &Vehicle| it.is_loaded().into()),
        );
        plan.metric(
            "rate",
            "The present rate of deliveries, from the trips that are under way",
            Probe::new(move |view| vehicle::trips(view) * HOUR / pace.round_trip()),
        );
        plan.unit_of(&["rate", "throughput", "shortfall"], "containers/h");
        plan.unit_of(&["delivered", "arrived", "waiting", "carried"], "containers");
        plan.unit_of(&["turnaround_s"], "s");
        plan.main_metrics(&[
            "rate",
            "shortfall",
            if self.ships.is_some() { "waiting" } else { "failed" },
        ]);
        match self.driver {
            Some((driver, _)) => driver.declare(plan),
            // A quay's node has its berth, its heads, and the vehicles whose home it is. Node 0 has the top.
            None => plan.place_on_nodes(move |view, agent| {
                let berth = view.agent(agent).map(|it: &Berth| it.quay + 1);
                let vehicle =
                    || view.agent(agent).map(|it: &Vehicle| it.number / (vehicles / quays) + 1);
                berth
                    .or_else(vehicle)
                    .or_else(|| quay_of(System::composite_of(view, agent)?))
                    .unwrap_or(0)
            }),
        }
        plan.system(&self.system);
    }

    fn world(&self, _: &mut Rng) -> Result<sos::World> {
        Ok(self.system.world())
    }
}

/// A composite is named like `quay#2.platoon#1`, with no number where there is only one quay.
fn quay_of(composite: &str) -> Option<usize> {
    composite.split('.').next()?.strip_prefix("quay#")?.parse().ok()
}

/// The fleet, as a system file would declare it. A vehicle makes `moves` an hour, and a quay `needs` some.
fn fleet(quays: usize, vehicles: usize, platoons: usize, moves: f64, needs: f64) -> Value {
    json!({
        "name": "port",
        "goal": "terminal",
        "levels": {"vehicle": 1, "platoon": 5, "quay": 15, "fleet": 60},
        "capacities": {"moves": "containers/h", "messages": "messages/s"},
        "components": {"vehicle": {"homes": {"quay": vehicles}, "capacities": {"moves": moves, "messages": 4}}},
        "groups": {
            "platoon": {
                "level": "platoon", "forming": 30, "coupled": true,
                "roles": {"member": {"players": "vehicle", "min": 2, "max": 2}},
                "capacities": {"moves": {"min": "member"}},
            },
            "quay fleet": {
                "level": "quay", "compatible": ["transporter", "transmitter"],
                "roles": {
                    "transporter": {"each": {"moves": 1}},
                    "transmitter": {"players": "vehicle", "each": {"messages": 2}, "total": {"messages": 4}},
                },
                "capacities": {"moves": {"sum": "transporter"}, "messages": {"sum": "transmitter"}},
            },
        },
        "goals": {
            "terminal": {"parallel": {"quay": quays}},
            "quay": {"needs": {"moves": needs}, "group": "quay fleet", "parallel": {"platoon": platoons}},
            "platoon": {"needs": {"moves": moves}, "group": "platoon"},
        },
    })
}
