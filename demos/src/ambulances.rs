//! An ambulance service on a map. Its fleet is a system of systems, which decides who waits at which station
//! and makes every repair. The agents here only take the calls and drive.

mod ambulance;
mod city;
mod control;

use ambulance::{AMBULANCE, Ambulance, Order, Task};
use city::City;
use control::{CONTROL, Control, News};
use rolecall::{
    prelude::*,
    schedule::View,
    sos::{self, OBSERVER, Posting, System},
    space::RoadMap,
    world::{Look, Picture, Value, json},
};
use std::sync::Arc;

pub struct Ambulances {
    city: Arc<City>,
    /// Each ambulance's home station.
    homes: Vec<usize>,
    calls_per_hour: f64,
    target: Time,
    scene_s: Distribution,
    to_hospital: f64,
    handover_s: f64,
    system: System,
}

/// The role at which the ambulance with a number gets its orders.
fn radio(number: u32) -> String {
    format!("radio/{number}")
}

impl Model for Ambulances {
    type World = sos::World;
    const NAME: &str = "ambulances";
    const ABOUT: &str =
        "Ambulances answer calls on a map, and stations borrow when theirs break down";

    fn new(p: &mut Params) -> Result<Self> {
        let map =
            p.file("map", "A PBF file of OpenStreetMap, or GeoJSON; without it, a made-up town");
        let fleet = p.number(
            "ambulances",
            9,
            0..=10_000,
            "",
            "The fleet, which is shared out among the stations",
        );
        let districts = p.number("districts", 3, 1..=30, "", "The parts of the city");
        let stations = p.number("stations_per_district", 2, 1..=30, "", "The stations of each");
        let cover = p.number(
            "cover",
            1.0,
            0.01..=1000.0,
            "ambulances",
            "What a station needs, and borrows for",
        );
        let calls_per_hour =
            p.number("calls_per_hour", 6.0, 0.0..=1e4, "1/h", "Calls in the whole city");
        let target =
            p.seconds("target", Time::units(480), "The time within which a call is to be reached");
        let scene_s = p.varying("scene_s", 1200.0, 0.0..=1e5, "s", "The time with a patient");
        let to_hospital =
            p.number("to_hospital", 0.6, 0.0..=1.0, "", "The share that is taken to the hospital");
        let handover_s = p.number("handover_s", 900.0, 0.0..=1e5, "s", "The time there");
        let mtbf = p.seconds(
            "mtbf",
            Time::units(5 * 86_400),
            "The mean time until an ambulance breaks down; 0 for never",
        );
        let mttr = p.seconds("mttr", Time::units(6 * 3600), "The mean time of its repair");
        p.require("mttr", mttr >= Time::units(1), "at least a second");
        p.require("mtbf", mtbf == Time::ZERO || mtbf >= Time::units(1), "0, or at least a second");
        let close_at =
            p.seconds("close_at", Time::units(6 * 3600), "When the busiest bridge closes");
        let close_for =
            p.seconds("close_for", Time::units(4 * 3600), "For how long; 0 for not at all");
        let repair = p.choice("repair", "escalate", &System::REPAIRS, "How far a loss may climb");

        let map = match map {
            Some(file) => RoadMap::parse(&file.path, &file.text)?,
            None => RoadMap::town(24, 300.0, &mut Rng::new(1))?,
        };
        let city =
            City::new(map.connected(), [districts, stations], close_at..close_at + close_for);
        // Each district gets one before any gets a second.
        let mut homes = Vec::from_iter(
            (0..fleet).map(|at| at % districts * stations + at / districts % stations),
        );
        homes.sort_unstable();
        let mut system =
            declaration(&city, &homes, [districts, stations], cover, scene_s.mean() + handover_s);
        system["repair"] = repair.into();
        if mtbf > Time::ZERO {
            let kind = &mut system["components"]["ambulance"];
            (kind["mtbf"], kind["mttr"]) = (mtbf.as_f64().into(), mttr.as_f64().into());
        }
        let (city, system) = (Arc::new(city), System::new(&system)?);
        Ok(Self { city, homes, calls_per_hour, target, scene_s, to_hospital, handover_s, system })
    }

    fn declare(&self, plan: &mut Plan<sos::World>) {
        plan.register::<News>("news");
        plan.register::<Order>("order");
        plan.agent_type::<Control>("control");
        plan.plays::<Control, _>(CONTROL);
        plan.plays::<Control, _>(OBSERVER);
        plan.launch("control", |run| run.launch((CONTROL, OBSERVER), Control::default()).map(drop));
        let (city, homes) = (self.city.clone(), self.homes.clone());
        plan.agents("ambulance", AMBULANCE, homes.len(), move |number, _| {
            let station = homes.get(number).copied().unwrap_or(0);
            Ambulance::new(number, station, city.stations[station].spot)
        });
        let city = self.city.clone();
        plan.draw(move |view, picture| draw(view, picture, &city));
        plan.until(7 * 86_400);
        plan.every(1800);

        plan.observed_share(
            "in_time",
            "The share of the calls that were reached within the target",
        );
        plan.observed("response_s", "The time from a call until an ambulance is there");
        plan.unit_of(
            &["response_s_mean", "response_s_p50", "response_s_p90", "response_s_max"],
            "s",
        );
        plan.main_metrics(&["in_time", "response_s_p90", "free"]);
        plan.metric("calls", "Calls so far", Probe::sum(CONTROL, |it: &Control| it.calls as f64));
        plan.metric(
            "waiting",
            "Calls that nobody has been sent to",
            Probe::sum(CONTROL, |it: &Control| it.waiting.len() as f64),
        );
        plan.metric(
            "free",
            "Ambulances that can take a call",
            Probe::sum(AMBULANCE, |it: &Ambulance| (it.task == Task::Free).into()),
        );
        let is_lent = |it: &&Posting| it.duties.iter().any(|duty| duty.composite != it.home);
        plan.metric(
            "lent",
            "Ambulances that are posted away from home",
            Probe::new(move |view| Posting::all(view).filter(is_lent).count() as f64),
        );
        plan.system(&self.system);
    }

    fn world(&self, _: &mut Rng) -> Result<sos::World> {
        Ok(self.system.world())
    }
}

/// The fleet, as a system file would declare it. While the bridge is closed, the ambulances of a station
/// whose trips take longer cover that much less.
fn declaration(
    city: &City,
    homes: &[usize],
    [districts, stations]: [usize; 2],
    cover: f64,
    call_s: f64,
) -> Value {
    let count = |station: usize| homes.iter().filter(|it| **it == station).count();
    let (at, lasts) =
        (city.closure.start.as_f64(), (city.closure.end - city.closure.start).as_f64());
    let slowed = city.stations.iter().enumerate().filter(|it| lasts > 0.0 && count(it.0) > 0).filter_map(|(number, it)| {
        let share = (100.0 * city.share_left(it, call_s)).round() / 100.0;
        (share < 0.98).then(|| json!({"degrade": "ambulance", "to": share.max(0.01), "in": it.name, "count": count(number), "working": false, "at": at, "for": lasts}))
    });
    let stock = Value::from_iter(
        city.stations.iter().enumerate().map(|(number, it)| (it.name.clone(), count(number))),
    );
    json!({
        "name": "ambulances",
        "goal": "city",
        "after_recovery": "return",
        "levels": {"ambulance": 1, "station": 10, "district": 30, "city": 60},
        "capacities": {"cover": "ambulances"},
        "components": {"ambulance": {"homes": stock, "capacities": {"cover": 1}, "travel": city.crossing().round()}},
        "groups": {"watch": {"level": "station", "roles": {"crew": {"standby": "hot"}}}},
        "goals": {
            "city": {"parallel": {"district": districts}},
            "district": {"parallel": {"station": stations}},
            "station": {"needs": {"cover": cover}, "group": "watch"},
        },
        "disturbances": Value::from_iter(slowed),
    })
}

fn draw(view: &View<sos::World>, picture: &mut Picture, city: &City) {
    let (map, now) = (&city.map, view.now());
    map.draw(picture, city.closed_at(now));
    let short = |name: &str| name.replace("district", "").replace("station", "").replace('#', "");
    let stations = city
        .stations
        .iter()
        .map(|it| (it.spot, format!("  Station {}", short(&it.name).trim_matches('.'))));
    picture.labels.extend(
        stations
            .chain([(city.hospital, "✚ Hospital".into())])
            .map(|it| (map.in_picture(it.0), it.1)),
    );
    view.for_each(AMBULANCE, |agent, it: &Ambulance| {
        let word = match it.task {
            Task::Free => "free",
            Task::ToCall(_) => "to a call",
            Task::AtScene(_) => "with a patient",
            Task::ToHospital | Task::AtHospital => "to hospital",
            Task::Broken => "failed",
        };
        picture.figure(agent, map.in_picture(it.way.spot_at(now)), Look::word(word));
    });
}
