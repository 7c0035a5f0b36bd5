//! Components that fail of themselves, stand by, travel and depend on each other.

use crate::*;
use serde_json::json;
use tempfile::TempDir;

fn saved(system: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("s.toml"), system).unwrap();
    folder
}

/// It needs `k` of `n` pumps, and reorganises within a millisecond.
fn plant(pump: &str, more: &str) -> TempDir {
    saved(&format!(
        "goal = 'water'\nparams = {{ n = 3, k = 2, mtbf = '2000s', mttr = 500 }}\n\
        levels = {{ pump = '1ms', plant = '1ms' }}\ncapacities.flow = 'l/s'\n\
        components.pump = {{ count = 'n', capacities.flow = 1, {pump} }}\n\
        groups.line = {{ level = 'plant', roles.pumper.min = 0 }}\n\
        goals.water = {{ needs.flow = 'k', group = 'line' }}\n{more}"
    ))
}

const WEARS: &str = "mtbf = 'mtbf', mttr = 'mttr'";

/// Two sites, each of which needs two of its three units.
fn sites(unit: &str, role: &str, more: &str) -> TempDir {
    saved(&format!(
        "goal = 'all'\nlevels = {{ unit = 1, site = 10, all = 60 }}\ncapacities.x = ''\n\
        components.unit = {{ homes.site = 3, capacities.x = 1, {unit} }}\n\
        groups.team = {{ level = 'site', forming = 30, roles.r = {{ players = 'unit', {role} }} }}\n\
        goals.all.parallel.site = 2\ngoals.site = {{ needs.x = 2, group = 'team' }}\n{more}"
    ))
}

fn figure(folder: &TempDir, flags: &str, name: &str) -> f64 {
    json_in(folder, format!("run s.toml {flags}").trim())["metrics"][name].as_f64().unwrap()
}

fn about<'a>(report: &'a Value, topic: &str) -> Vec<&'a Value> {
    report["messages"].as_array().unwrap().iter().filter(|it| it["topic"] == topic).collect()
}

#[test]
fn k_out_of_n_gives_the_binomial_availability_whatever_the_shapes_of_the_times() {
    let shaped = "mtbf = 'gamma(mean=mtbf, sd=10m)', mttr = 'constant(mttr)'";
    for (pump, [k, n, mtbf, mttr], exact) in [
        (WEARS, [2, 3, 2000, 500], 0.896),
        (WEARS, [3, 5, 2000, 1000], 0.790),
        (WEARS, [8, 10, 5000, 500], 0.945),
        (shaped, [3, 5, 2000, 1000], 0.790),
    ] {
        let flags =
            format!("--set k={k} --set n={n} --set mtbf={mtbf} --set mttr={mttr} --until 150d");
        let found = figure(&plant(pump, ""), &flags, "availability");
        assert!((found - exact).abs() < 0.01, "{k} of {n}: {found}");
    }
}

#[test]
fn ten_machines_and_two_crews_are_the_machine_repair_queue() {
    let flags = "--set n=10 --set mtbf=10 --set mttr=1 --until 40000 --warm-up 100";
    let down = figure(&plant(WEARS, "crews = 2"), flags, "mean_failed");
    assert!((down - 1.038_638).abs() < 0.03, "{down}");
}

#[test]
fn a_run_with_crews_at_work_goes_on_the_same_from_its_checkpoint_and_forks_by_its_seed() {
    for (folder, until) in [
        (plant(WEARS, "crews = 1"), 40_000),
        (saved(&read("systems", "data-centre.toml")), 30_000_000),
    ] {
        let whole = json_in(&folder, &format!("run s.toml --until {}", 2 * until));
        json_in(&folder, &format!("run s.toml --until {until} --save half"));
        let [same, other] = ["", " --seed 5"]
            .map(|seed| json_in(&folder, &format!("resume half --until {}{seed}", 2 * until)));
        assert_eq!((&same["digest"], &same["messages"]), (&whole["digest"], &whole["messages"]));
        assert_ne!(other["metrics"], whole["metrics"]);
    }
}

#[test]
fn parameters_are_varied_like_those_of_any_model() {
    let folder = plant(WEARS, "");
    let found = json_in(
        &folder,
        "threshold s.toml --vary n=2..6 --goal availability>0.95 --seeds 3 --until 10d",
    );
    assert_eq!(found["threshold"], 4);
    json_in(
        &folder,
        "sweep s.toml --vary mttr=5m..15m:5m --vary k=1,1.5 --seeds 1 --until 1d --out out",
    );
    assert_eq!(read(&folder, "out/runs.csv").lines().count(), 7);
    assert_refused(&folder, "run s.toml --set n=2.5", "a whole number");
}

#[test]
fn a_mistake_in_the_keys_of_reliability_is_refused_with_its_cause() {
    for (pump, more, cause) in [
        ("mtbf = 'mtbf'", "", "`mttr` is used nowhere"),
        ("mtbf = 'mtfb', mttr = 'mttr'", "", "did you mean `mtbf`"),
        ("mtbf = 'n', mttr = 'mttr'", "", "for a time and for a number"),
        ("mttr = 'mttr'", "", "goes only with `mtbf`"),
        ("mtbf = 'mtbf', mttr = 'normal(mttr, 1h)'", "", "below 0"),
        (WEARS, "crews = { a = 1, b = 1 }", "`crew` is missing"),
        ("start = 'mtbf', travel = 'mttr'", "crews = 1", "no kind with an `mttr`"),
        ("depends_on = 'pump'", "", "circle"),
        ("mobile = false, travel = 5", "", "does not travel"),
    ] {
        assert_refused(plant(pump, more), "run s.toml", cause);
    }
    assert_refused(sites("mobile = false, count = 1", "", ""), "run s.toml", "site#1 or in site#2");
    assert_refused(
        sites("depends_on = 'hub'", "", "components.hub.homes.site = 1"),
        "run s.toml",
        "mobile = false",
    );
}

#[test]
fn a_repair_waits_for_travel_and_a_start_and_what_cannot_move_is_never_lent() {
    let loss = |count, lasts| {
        format!(
            "disturbances = [{{ fail = 'unit', count = {count}, in = 'site#1', at = 600, for = {lasts} }}]"
        )
    };
    for (unit, count, lasts, downtime) in [
        ("", 1, 2000, 40),
        ("start = 7, travel = 500", 1, 2000, 47),
        ("", 2, 2000, 90),
        ("start = 7, travel = 500", 2, 2000, 597),
        ("mobile = false", 2, 2000, 2070),
        // Its own are back at 720, when the borrowed one is still on its way.
        ("travel = 1000", 2, 100, 150),
    ] {
        assert_eq!(
            figure(&sites(unit, "", &loss(count, lasts)), "", "downtime_s"),
            f64::from(downtime),
            "{unit}"
        );
    }
    let fixed = json_in(sites("mobile = false", "", ""), "sos resilience s.toml");
    assert_eq!(fixed["tolerances"][0]["can_lose"], 1);
}

#[test]
fn a_loss_within_the_margin_of_hot_standby_is_no_outage_and_the_margin_comes_back() {
    let twice = "disturbances = [{ fail = 'unit', in = 'site#1', at = 600, for = 100 }, { fail = 'unit', in = 'site#1', at = 2000 }]";
    assert_eq!(figure(&sites("", "", twice), "", "outages"), 2.0);
    assert_eq!(figure(&sites("", "standby = 'hot'", twice), "", "outages"), 0.0);
    assert_eq!(figure(&sites("", "", twice), "--set objective=robust", "outages"), 0.0);
    let beyond = sites(
        "",
        "standby = 'hot'",
        "disturbances = [{ fail = 'unit', count = 2, in = 'site#1', at = 600 }]",
    );
    let report = json_in(&beyond, "run s.toml");
    assert_eq!(
        (&report["metrics"]["downtime_s"], &about(&report, "repair")[0]["remedy"]),
        (&json!(90), &json!("lend"))
    );
}

#[test]
fn a_common_cause_strikes_a_site_and_a_supplier_takes_its_dependents_with_it() {
    let hub = "components.hub = { homes.site = 1, mobile = false, cost = 10 }\n";
    for (cause, failed) in [("", 4), ("kinds = ['unit'],", 3), ("kinds = ['hub'],", 4)] {
        let fire = format!(
            "{hub}disturbances = [{{ cause = 'fire', {cause} in = 'site#2', at = 600, for = 300 }}]"
        );
        let report = json_in(sites("mobile = false, depends_on = 'hub'", "", &fire), "run s.toml");
        let [struck] = about(&report, "cause")[..] else { panic!("{report}") };
        assert_eq!(
            (&struck["name"], struck["components"].as_array().unwrap().len()),
            (&json!("fire"), failed)
        );
        let downtimes = ["site#1", "site#2"].map(|it| &report["composites"][it]["downtime_s"]);
        assert_eq!(json!(downtimes), json!([0, report["metrics"]["downtime_s"]]));
        assert!(report["metrics"]["met"] == 1 && report["composites"]["site#2"]["cost"] == 13);
    }
    let found =
        json_in(sites("mobile = false, depends_on = 'hub'", "", hub), "sos resilience s.toml");
    let ranks = found["kinds"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["names"][0], it["defeated_by"]]));
    assert_eq!(Value::from_iter(ranks), json!([["hub", 1], ["unit", 2]]));
    assert_eq!(found["sites"][0]["names"], json!(["site#1", "site#2"]));
}

#[test]
fn after_a_recovery_the_island_goes_back_to_its_panels_with_no_outage() {
    let storm = "disturbances = [{ fail = 'inverter', count = 2, working = false, at = '1h', for = '1h' }]\n";
    let folder = saved(
        &(storm.to_string() + read("systems", "microgrid.toml").split("# Dust").next().unwrap()),
    );
    let [stays, returns] = ["stay", "return"]
        .map(|it| json_in(&folder, &format!("run s.toml --set after_recovery={it}")));
    assert_eq!(stays["metrics"]["downtime_s"], returns["metrics"]["downtime_s"]);
    assert!(
        returns["metrics"]["cost_at_work"].as_f64() < stays["metrics"]["cost_at_work"].as_f64()
    );

    let repair = about(&stays, "repair").into_iter().find(|it| it["plans"].is_array()).unwrap();
    assert_eq!(
        repair["plans"],
        json!([{"composite": "clinic", "from": "solar-feeder", "to": "diesel-feeder"}])
    );
    assert!(repair["text"].as_str().unwrap().contains("diesel 14 joined clinic"), "{repair}");
    assert!(
        about(&stays, "return").is_empty()
            && about(&stays, "health")[1]["components"][0]["change"] == "recovered"
    );
    // The array needs its ten minutes, and the feeder half a minute more.
    let [back] = about(&returns, "return")[..] else { panic!("{returns}") };
    assert!(
        back["time"].as_f64() >= Some(7830.0) && back["plans"][0]["to"] == "solar-feeder",
        "{back}"
    );
}

#[test]
fn a_borrowed_component_goes_home_when_it_is_no_longer_needed() {
    let loss = "after_recovery = 'return'\ndisturbances = [{ fail = 'unit', count = 2, in = 'site#1', at = 600, for = 900 }]";
    let report = json_in(sites("travel = 100", "", loss), "run s.toml");
    assert_eq!(report["metrics"]["outages"], 1);
    assert!(
        about(&report, "return")[0]["text"].as_str().unwrap().contains("unit 5 left site#1"),
        "{report}"
    );
}

#[test]
fn the_steps_of_a_sequence_are_logged_and_a_warm_up_is_left_out() {
    assert_eq!(about(&json("run @../systems/drone-search.toml"), "step").len(), 1);
    let folder = sites("", "", "disturbances = [{ fail = 'unit', at = 600 }]");
    assert_eq!(
        ["630", "650"].map(|it| figure(&folder, &format!("--warm-up {it}"), "downtime_s")),
        [10.0, 0.0]
    );
}
