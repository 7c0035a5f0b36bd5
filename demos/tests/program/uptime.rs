//! What a run of a system says of its outages, deadlines and disturbances.

use crate::*;
use serde_json::json;
use tempfile::TempDir;

/// A plant that is one group, and needs so many of its pumps.
fn plant(pumps: u32, needs: u32, more: &str) -> TempDir {
    saved(&format!(
        "goal = 'water'\nlevels = {{ pump = 1, plant = 60 }}\ncapacities.flow = 'l/s'\n\
        components.pump = {{ count = {pumps}, capacities.flow = 1 }}\n\
        groups.line = {{ level = 'plant', roles.pumper.players = 'pump' }}\n\
        goals.water = {{ needs.flow = {needs}, group = 'line' }}\n{more}"
    ))
}

fn saved(system: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("s.toml"), system).unwrap();
    folder
}

/// A bundled system with other disturbances.
fn bundled(name: &str, disturbances: &str) -> String {
    let text = read("systems", &format!("{name}.toml"));
    format!("disturbances = [{disturbances}]\n{}", text.split("[[disturbances]]").next().unwrap())
}

fn figures(folder: &TempDir, flags: &str) -> Value {
    let metrics = &json_in(folder, &format!("run s.toml{flags}"))["metrics"];
    json!([metrics["downtime_s"], metrics["outages"], metrics["longest_outage_s"]])
}

fn times_of(report: &Value, words: &str) -> Vec<f64> {
    let all = report["messages"].as_array().unwrap().iter();
    let found = all.filter(|it| it["text"].as_str().unwrap().contains(words));
    found.map(|it| it["time"].as_f64().unwrap()).collect()
}

#[test]
fn outages_between_samples_count_in_full() {
    let folder = plant(
        10,
        2,
        "disturbances = [{ fail = 'pump', working = true, every = '1h', for = '10m' }]",
    );
    let found = json_in(&folder, "run s.toml --until 10d --every 1d")["metrics"].take();
    let [availability, downtime, outages] =
        ["availability", "downtime_s", "outages"].map(|it| found[it].as_f64().unwrap());
    // Each lasts until the plant's next reaction, which is half a minute on average.
    assert!((outages - 240.0).abs() < 50.0 && (downtime / outages - 30.0).abs() < 4.0, "{found}");
    assert!((availability - (1.0 - downtime / 864_000.0)).abs() < 1e-12);
}

#[test]
fn a_goal_that_was_never_met_has_no_availability_and_no_downtime_to_be_proud_of() {
    let found = json_in(plant(1, 2, ""), "run s.toml")["metrics"].take();
    assert_eq!((&found["availability"], &found["downtime_s"]), (&json!(0), &Value::Null));
}

#[test]
fn under_local_the_top_fills_its_own_roles_with_its_own_spares() {
    let loss = "disturbances = [{ fail = 'pump', at = '10m' }]\n";
    let folder = plant(3, 2, loss);
    assert_eq!(figures(&folder, " --set repair=none"), json!([3000, 1, 3000]));
    assert_eq!(figures(&folder, " --set repair=local"), json!([60, 1, 60]));

    let with_a_child = read(&folder, "s.toml")
        .replace("pump = 1,", "pump = 1, shed = 5,")
        .replace("group = 'line'", "group = 'line', parallel = ['guard']")
        + "components.dog.homes.guard = 1\ngoals.guard.group = 'pack'\n\
        groups.pack = { level = 'shed', roles.barker.players = 'dog' }";
    assert_eq!(figures(&saved(&with_a_child), " --set repair=local"), json!([60, 1, 60]));
}

#[test]
fn an_outage_that_follows_or_overlaps_another_is_not_lost() {
    for (at, working) in [(200, false), (200, true), (150, true)] {
        let both = format!(
            "disturbances = [{{ fail = 'pump', at = 100, for = 100 }}, \
            {{ fail = 'pump', at = {at}, for = {}, working = {working} }}]",
            310 - at
        );
        let folder = plant(1, 1, &both);
        assert_eq!(figures(&folder, ""), json!([260, 1, 260]), "{both}");
        assert_eq!(figures(&folder, " --set repair=none"), json!([210, 1, 210]), "{both}");
    }
}

#[test]
fn a_random_disturbance_that_finds_nothing_is_an_error_or_is_told() {
    let idle = "{ fail = 'diesel', in = 'village', every = '1h' }";
    for (disturbances, cause) in [
        (idle, "s.toml:1: disturbances: it can never strike, since no diesel is ever in village"),
        ("{ recover = 'panel', every = '1h' }", "no panel ever fails"),
        (
            "{ fail = 'panel', at = 5 }, { fail = 'battery', in = 'array', every = '1h' }",
            "no battery is ever in clinic.array",
        ),
    ] {
        assert_refused(saved(&bundled("microgrid", disturbances)), "run s.toml", cause);
    }
    let unlucky = bundled("microgrid", &format!("{idle}, {{ fail = 'panel', at = 5 }}"));
    let report = json_in(saved(&unlucky), "run s.toml");
    assert_eq!(times_of(&report, "diesel in village has found one in 0 of").len(), 1);
}

#[test]
fn the_goal_is_met_again_when_the_repair_has_formed() {
    let run = |until: u32| json(&format!("run @../systems/microgrid.toml --until {until}"));
    let (before, after) = (run(29_459), run(29_460));
    assert!(before["metrics"]["met"] == 0 && times_of(&before, "met again").is_empty());
    assert!(after["metrics"]["met"] == 1 && times_of(&after, "met again") == [29_460.0]);
}

#[test]
fn a_step_counts_only_while_it_is_met_and_a_missed_deadline_stays_missed() {
    let grounded = |time: &str| {
        let all = ["quadcopter', count = 7", "fixed-wing', count = 2"].map(|kind| {
            format!("{{ fail = '{kind}, working = false, at = '3m', for = '{time}' }}")
        });
        saved(&bundled("drone-search", &all.join(",")))
    };
    // The search has had one minute, so the watch forms 59 minutes after it has formed again.
    let folder = grounded("5m");
    let outages = |until| figures(&folder, &format!(" --until {until}"))[1].as_u64();
    let back = 180 + figures(&folder, " --until 30m")[0].as_u64().unwrap();
    assert_eq!([back + 3539, back + 3550].map(outages), [Some(1), Some(2)]);
    assert_eq!(json_in(&folder, "run s.toml")["metrics"]["met"], 1);
    for time in ["1h", "100m"] {
        let report = json_in(grounded(time), "run s.toml --until 5h");
        assert_eq!(times_of(&report, "the goal has missed its deadline"), [5400.0]);
        assert!(
            report["metrics"]["met"] == 0
                && times_of(&report, "met again").iter().all(|at| *at < 5400.0)
        );
    }
}

#[test]
fn a_subgoal_can_miss_its_deadline_too() {
    let late = bundled("microgrid", "{ fail = 'inverter', in = 'village', at = '5m' }")
        .replace("[goals.village]", "[goals.village]\ndeadline = '11m'");
    let report = json_in(saved(&late), "run s.toml");
    assert_eq!(times_of(&report, "village has missed its deadline"), [660.0]);
    assert_eq!(report["metrics"]["met"], 0);
}

#[test]
fn the_top_reports_what_the_island_is_left_with() {
    let mut short = 0;
    for (panels, diesels) in (3..8).flat_map(|panels| [(panels, 1), (panels, 2)]) {
        let losses = format!(
            "{{ fail = 'diesel', count = {diesels}, working = false, at = 900 }}, \
            {{ fail = 'panel', count = {panels}, working = false, at = 1000 }}"
        );
        let report = json_in(saved(&bundled("microgrid", &losses)), "run s.toml --until 1h");
        let last = report["messages"].as_array().unwrap().last().unwrap()["text"].as_str().unwrap();
        if last.starts_with("the goal is not met: village lacks power") {
            let lacks = &report["metrics"]["shortfall_power"];
            assert!(last.ends_with(&format!("short by {lacks} kW")), "{last}, but {lacks}");
            short += 1;
        }
    }
    assert!(short > 2);
}

#[test]
fn a_team_that_falls_short_keeps_its_share_of_a_relay() {
    let report = json("run @../systems/drone-search.toml --until 606");
    assert_eq!(report["metrics"]["shortfall_coverage"], 4);
    assert_eq!(times_of(&report, "needs 12 km²/h and can have 8"), [605.0]);
    // The north then takes a drone from the south, which goes on with the other.
    let report = json("run @../systems/drone-search.toml --until 611");
    assert_eq!(times_of(&report, "needs 8 km²/h and can have 4"), [610.0]);
}

#[test]
fn groups_that_share_a_component_share_its_capacity() {
    let teams = |needs: u32, relays: u32| {
        let system = format!(
            "goal = 'all'\ncompatible = ['team.link', 'team.link']\nlevels = {{ a = 1, b = 1, c = 1 }}\n\
            capacities.rate = ''\ncomponents.relay = {{ count = {relays}, capacities.rate = 20 }}\n\
            groups.team = {{ level = 'b', roles.link.max = 1 }}\n\
            goals.all.parallel.team = 12\ngoals.team = {{ needs.rate = {needs}, group = 'team' }}"
        );
        let found: Value =
            serde_json::from_slice(&rolecall(saved(&system), "sos check s.toml --json").stdout)
                .unwrap();
        (found["status"].clone(), found["organisation"]["capacities"][0]["has"].as_f64())
    };
    assert_eq!(teams(5, 3), (json!("formed"), Some(60.0)));
    assert_eq!(teams(5, 2).0, "impossible");
    assert_eq!(teams(11, 11).0, "impossible");
}
