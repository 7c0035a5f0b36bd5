//! Live runs from Rust, on every bundled model.

use rolecall::{
    Rng,
    guest::Program,
    lab::{Run, Scenario},
    live::{Change, Cohort, Live},
    observe::Filter,
};
use serde_json::{Value, json};

pub fn start(scenario: Scenario) -> Live {
    Run::new(&rolecall_demos::catalogue(), &scenario).unwrap().start().unwrap()
}

fn launch(name: &str, role: &str, count: usize) -> Change {
    Change::Launch(name.into(), Cohort::new(role, count))
}

#[test]
fn every_model_is_drawn_and_inspected_and_takes_a_guest_without_a_change_of_its_own() {
    let catalogue = rolecall_demos::catalogue();
    for (model, _) in catalogue.models() {
        let live = start(Scenario::new(model));
        live.step(3).unwrap();
        let (digest, frame) = (live.status().unwrap().digest, live.frame().unwrap());
        let figure = frame.picture.figures.iter().max_by_key(|it| it.agent).unwrap();
        assert!(
            (0..2).all(|axis| (0.0..=frame.picture.extent[axis]).contains(&figure.at[axis])),
            "{model}"
        );
        assert!(!live.inspect(figure.agent).unwrap().roles.is_empty());
        assert_eq!(live.status().unwrap().digest, digest);

        // Some boards are full.
        live.change(Change::Kill(figure.agent)).unwrap();
        let code = "return { step = function(self) self.turns = (self.turns or 0) + 1 end }";
        let mut newcomers = Cohort::new("visit/guest", 1);
        newcomers.activator = Some("sequential".into());
        let guest =
            live.change(Change::Inject(Program::new("g.luau", code), Some(newcomers))).unwrap();
        while live.status().unwrap().time.as_f64() < guest.time.as_f64().floor() + 2.0 {
            live.step(1).unwrap();
        }
        assert_eq!(live.inspect(guest.agents[0]).unwrap().state, json!({"turns": 2}), "{model}");
    }
}

#[test]
fn a_launch_that_does_not_fit_launches_nobody() {
    let live = start(Scenario::new("schelling").set("side", 10).set("agents", 95));
    let error = live.change(launch("resident", "town/resident", 6)).unwrap_err().to_string();
    assert!(error.contains("no `resident` was launched") && error.contains("full"), "{error}");
    assert_eq!(live.status().unwrap().roles["town/resident"], 95);
    assert_eq!(live.change(launch("resident", "town/resident", 5)).unwrap().agents.len(), 5);
    assert_eq!(live.frame().unwrap().picture.figures.len(), 100);
}

#[test]
fn a_change_at_time_0_gives_the_run_that_has_it_from_the_start() {
    let end = |live: Live| {
        live.step(20).unwrap();
        live.stop().unwrap().digest.unwrap()
    };
    let (model, live) = (Scenario::new("schelling"), start(Scenario::new("schelling")));
    live.change(Change::Set("wants".into(), "5".into())).unwrap();
    live.change(Change::Activator("town/resident=reversed".into())).unwrap();
    assert_eq!(end(live), end(start(model.set("wants", 5).activator("reversed"))));
}

#[test]
fn the_log_of_any_interventions_is_enough_to_repeat_the_run() {
    for seed in 0..12 {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::new(seed));
        let scenario = Scenario::new("wolf-sheep").seed(seed).until(25);
        let run = Run::new(&rolecall_demos::catalogue(), &scenario).unwrap();
        let live = run.clone().out(folder.path()).start().unwrap();
        for _ in 0..20 {
            let hunter =
                Program::open(["inject/hunter.luau", "inject/hunter.wasm"][rng.below(2)]).unwrap();
            let policy = ["shuffled", "buffered", "events", "poisson", "sequential"][rng.below(5)];
            let sheep = live.players("meadow/sheep", 5).unwrap();
            let mut unfit = Cohort::new("meadow/wolf", 2);
            unfit.state = json!({"energy": "none"});
            _ = live.change(match rng.below(7) {
                0 => launch("sheep", "meadow/sheep", rng.below(9)),
                1 => Change::Inject(hunter, Some(Cohort::new("meadow/wolf", 2))),
                2 if !sheep.is_empty() => Change::Kill(sheep[0]),
                3 => Change::Set("wolf_breed".into(), rng.unit().to_string()),
                4 => Change::Activator(format!("meadow/wolf={policy}")),
                5 => Change::Launch("hunter".into(), unfit),
                _ => Change::Activator(format!("meadow/sheep+meadow/wolf={policy}")),
            });
            _ = live.step(rng.below(3) as u64);
        }
        _ = live.step(u64::MAX);
        let (digest, again) = (live.stop().unwrap().digest, run.start().unwrap());
        for line in super::read(&folder, "interventions.jsonl").lines() {
            let mut line: Value = line.parse().unwrap();
            again.until(&line["time"]).unwrap();
            _ = again.step(u64::MAX);
            again.until(25).unwrap();
            let change = serde_json::from_value(line["change"].take()).unwrap();
            assert_eq!(again.change(change).is_err(), line["refused"].is_string());
        }
        again.step(u64::MAX).unwrap();
        assert_eq!(again.stop().unwrap().digest, digest, "seed {seed}");
    }
}

#[test]
fn a_loss_in_the_port_climbs_as_mail_and_a_recovery_ends_the_shortfall() {
    let live = start(Scenario::new("port").set("vehicles_per_quay", 8));
    let after = |change, until: u32| {
        live.until(until).unwrap();
        live.change(change).unwrap();
        live.step(u64::MAX).unwrap();
        live.status().unwrap().metrics
    };
    let metrics = after(Change::Fail(0), 600);
    assert_eq!(
        ["failed", "shortfall", "escalations"].map(|it| &metrics[it]),
        [&json!(1), &json!(7.5), &json!(1)]
    );
    let mail = live.mail(&Filter::all().group("top"), 1000).unwrap();
    assert!(
        mail.iter()
            .any(|line| line.body.as_ref().is_some_and(|it| it.get("capacity_loss").is_some()))
    );
    assert_eq!(after(Change::Recover(0), 1200)["shortfall"], 0);

    live.until(2000).unwrap();
    assert!(live.change(Change::Fail(16)).unwrap_err().to_string().contains("no component 16"));
    let head = live.players("top/head", 1).unwrap()[0];
    assert!(live.change(Change::Kill(head)).unwrap_err().to_string().contains("ctl fail"));
}

#[test]
fn a_vehicle_that_is_killed_is_a_loss_and_its_container_is_carried_again() {
    let live = start(Scenario::new("port").set("vehicles_per_quay", 8));
    let at = |time: u32| {
        live.until(time).unwrap();
        live.step(u64::MAX).unwrap();
        live.status().unwrap().metrics
    };
    let before = at(100);
    live.until(1000).unwrap();
    live.change(Change::Kill(live.players("port/vehicle", 1).unwrap()[0])).unwrap();
    assert_eq!(live.status().unwrap().metrics["vehicle_use"], before["vehicle_use"]);
    let after = at(1000);
    let [failed, shortfall, arrived, waiting, carried, delivered] =
        ["failed", "shortfall", "arrived", "waiting", "carried", "delivered"]
            .map(|it| after[it].as_f64().unwrap());
    assert_eq!((failed, shortfall, arrived), (1.0, 7.5, waiting + carried + delivered));
    assert!(live.mail(&Filter::all().dead(), 10).unwrap().is_empty());
    live.until(2000).unwrap();
    assert!(live.change(Change::Recover(0)).unwrap_err().to_string().contains("has ended"));
}

#[test]
fn dead_letters_are_shown_with_their_reasons() {
    let live = start(Scenario::new("market").set("brokers", 1).set("clients", 3));
    live.change(Change::Kill(live.players("market/broker", 1).unwrap()[0])).unwrap();
    live.step(1).unwrap();
    let dead = live.mail(&Filter::all().dead(), 10).unwrap();
    assert_eq!(
        Vec::from_iter(dead.iter().map(|it| it.reason.as_deref().unwrap())),
        ["nobody else plays the role"; 3]
    );
    assert!(rolecall::observe::mermaid(&dead).contains("-xa"));
}

#[test]
fn food_that_was_brought_home_outlasts_its_ant() {
    let live = start(Scenario::new("ants").set("side", 21).set("ants", 20));
    live.step(150).unwrap();
    let food = live.status().unwrap().metrics["food"].clone();
    for ant in live.players("colony/ant", 20).unwrap() {
        live.change(Change::Kill(ant)).unwrap();
    }
    assert!(food.as_u64() > Some(20));
    assert_eq!(live.status().unwrap().metrics["food"], food);
}
