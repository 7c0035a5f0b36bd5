use crate::*;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

/// Runs with `--out`, and returns each sample by its columns' names.
fn samples(words: &str) -> Vec<BTreeMap<String, f64>> {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, &format!("{words} --out ."));
    let series = read(&folder, "metrics.csv");
    let (names, rows) = series.split_once('\n').unwrap();
    let sample = |row: &str| {
        names
            .split(',')
            .zip(row.split(','))
            .filter_map(|(name, it)| Some((name.into(), it.parse().ok()?)))
            .collect()
    };
    rows.lines().map(sample).collect()
}

fn trace(words: &str) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, &format!("{words} --trace t"));
    read(&folder, "t").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The rate over nine hours from an hour after the loss, the escalations and the shortfall.
fn steady(settings: &str) -> (f64, f64, f64) {
    let samples = samples(&format!(
        "run @port-starter.toml --every 1h --set {}",
        settings.replace(' ', " --set ")
    ));
    (
        (samples[12]["delivered"] - samples[3]["delivered"]) / 9.0,
        samples[12]["escalations"],
        samples[12]["shortfall"],
    )
}

#[test]
fn the_starter_gives_the_twelve_rates_that_can_be_worked_out_by_hand() {
    for (lose, rates) in [
        (0, [120.0, 120.0, 120.0]),
        (2, [105.0, 120.0, 120.0]),
        (4, [90.0, 105.0, 120.0]),
        (6, [75.0, 90.0, 105.0]),
    ] {
        for (repair, expected) in ["none", "local", "escalate"].into_iter().zip(rates) {
            let (rate, escalations, shortfall) = steady(&format!("lose={lose} repair={repair}"));
            assert!((rate / expected - 1.0).abs() < 0.02, "{lose} {repair}: {rate}");
            assert_eq!(
                (escalations, shortfall),
                (f64::from(lose > 2 && repair == "escalate"), 120.0 - expected),
                "{lose} {repair}"
            );
        }
    }
}

#[test]
fn the_same_arithmetic_holds_for_other_ports() {
    let rng = &mut rolecall::Rng::new(1);
    for _ in 0..40 {
        let [quays, cranes, crane, leg, yard] = [1..5, 1..4, 60..200, 100..900, 0..200]
            .map(|range| (range.start + rng.below(range.len())) as f64);
        let trip = crane + leg / 2.0 + yard;
        let needed = (cranes * trip / crane).ceil();
        let own = (needed + rng.below(5) as f64 - 1.0).max(1.0);
        let (working, repair) = (needed.min(own), ["none", "local", "escalate"][rng.below(3)]);
        let lose = rng.below(working as usize + 1) as f64;
        let first = match repair {
            "none" => working - lose,
            "local" => own - lose,
            _ => own - lose + (quays - 1.0) * (own - working),
        };
        let full = cranes * 3600.0 / crane;
        let expected =
            full.min(first * 3600.0 / trip) + (quays - 1.0) * full.min(working * 3600.0 / trip);
        let settings = format!(
            "quays={quays} cranes_per_quay={cranes} vehicles_per_quay={own} crane_s={crane} leg_m={leg} speed_mps=4 yard_s={yard} lose={lose} repair={repair}"
        );
        let (rate, _, shortfall) = steady(&settings);
        assert!((rate - expected).abs() <= 0.02 * expected, "{settings}: {rate}, not {expected}");
        assert!(
            (shortfall + expected - quays * full).abs() < 1e-6,
            "{settings}: short by {shortfall}"
        );
    }
}

#[test]
fn the_platoon_reports_its_loss_the_quay_swaps_a_vehicle_in_and_the_top_hears_nothing() {
    let trace = trace("run @port-story.toml");
    let later = || trace.iter().filter(|line| line["time"].as_f64() >= Some(1200.0));
    let climb = later().filter(|line| {
        line["body"].get("health").is_some() && line["type"] == "system mail"
            || line["body"].get("capacity_loss").is_some()
    });
    let climb = Vec::from_iter(climb);
    assert_eq!(
        Value::from_iter(climb.iter().map(|line| json!([
            line["time"],
            line["from_role"],
            line["to_role"]
        ]))),
        json!([
            [1205.0, "quay#1.platoon/member", "quay#1.platoon/head"],
            [1215.0, "quay#1.platoon/head", "quay#1/head"]
        ])
    );
    assert!(later().all(|line| line["to_role"] != "top/head"));
    let postings = trace.iter().filter(|line| {
        line["type"] == "posting"
            && line["to"] == trace.iter().find(|it| it["type"] == "posting").unwrap()["to"]
    });
    let mut states = BTreeMap::<_, Vec<_>>::new();
    postings.for_each(|line| {
        states
            .entry(line["body"]["component"].as_u64())
            .or_default()
            .push(line["body"]["is_virtual"] == true)
    });
    let changing = Vec::from_iter(states.into_values().filter(|states| states.len() > 1));
    // The vehicle that fails, its partner, and the spare.
    assert_eq!(changing, [vec![true, true, false], vec![true, false, true], vec![false, true]]);
}

#[test]
fn no_container_is_lost_or_duplicated_however_often_vehicles_fail() {
    for seed in 0..3 {
        let run = format!(
            "run @port-day.toml --seed {seed} --set fail_every=2m --set fail_for={}m --until 40h",
            4 + 6 * seed
        );
        let samples = samples(&run);
        samples.iter().for_each(|it| {
            assert_eq!(
                it["arrived"],
                it["waiting"] + it["carried"] + it["delivered"],
                "{run}: {it:?}"
            )
        });
        assert_eq!(
            samples.last().map(|it| (it["delivered"], it["ships"])),
            Some((4070.0, 9.0)),
            "{run}"
        );
    }
    let trace = trace("run @port-day.toml --set fail_every=2m --set fail_for=6m --until 40h");
    let containers = |call: &str| {
        Vec::from_iter(trace.iter().filter_map(|line| line["body"].get(call)).map(Value::to_string))
    };
    assert_eq!(
        (containers("delivered").len(), BTreeSet::from_iter(containers("delivered")).len()),
        (4070, 4070)
    );
    assert!(containers("set_down").len() > 100, "loaded vehicles fail");
}

const ONE_CRANE: &str =
    "run port --set quays=1 --set cranes_per_quay=1 --set jitter=0.9 --until 100h";

#[test]
fn where_times_vary_each_further_vehicle_adds_to_the_rate() {
    let rate = |more: String| metric(&format!("{ONE_CRANE} --set {more}"), "throughput");
    for (vehicles, expected) in [(4, 25.4), (5, 28.3), (6, 29.6), (8, 29.9)] {
        let rate = rate(format!("vehicles_per_quay={vehicles}"));
        assert!((rate - expected).abs() < 0.6, "{vehicles}: {rate}");
    }
    assert_eq!(rate("need_per_quay=30".into()), rate("vehicles_per_quay=4".into()));
}

#[test]
fn a_crane_with_exponential_times_gives_the_rates_of_the_finite_source_queue() {
    let port = "run port --set quays=1 --set cranes_per_quay=1 --set crane_s=exponential(mean=120) --until 3000h";
    for (vehicles, exact) in (1..).zip([7.50, 14.12, 19.62, 23.82, 26.70, 28.44, 29.34, 29.76]) {
        let rate = metric(&format!("{port} --set vehicles_per_quay={vehicles}"), "throughput");
        assert!((rate / exact - 1.0).abs() < 0.01, "{vehicles}: {rate}");
    }
    assert_refused(".", "run port --set yard_s=normal(60,30)", "below 0");
}

#[test]
fn a_lent_vehicle_takes_its_time_to_cross() {
    let downtime = |crossing| {
        metric(&format!("run port --set lose=4 --set crossing={crossing}"), "downtime_s")
    };
    assert_eq!(downtime("10m") - downtime("0"), 600.0);
}

#[test]
fn a_run_that_was_stored_before_the_need_was_a_parameter_keeps_its_spares_parked() {
    let folder = tempfile::tempdir().unwrap();
    let run =
        json_in(&folder, "run port --set jitter=0.5 --set need_per_quay=60 --until 2h --out .");
    let mut record: Value = read(&folder, "run.json").parse().unwrap();
    record["params"].as_object_mut().unwrap().remove("need_per_quay").unwrap();
    std::fs::write(folder.path().join("run.json"), record.to_string()).unwrap();
    assert_eq!(json_in(&folder, "replay .")["digest"], run["digest"]);
}

#[test]
fn a_fork_whose_times_begin_to_vary_puts_its_spares_to_work() {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, "run port --set quays=1 --set cranes_per_quay=1 --until 1 --save s");
    let fork = json_in(&folder, "resume s --set jitter=0.9 --until 50h");
    assert!(fork["metrics"]["throughput"].as_f64() > Some(29.0), "{fork}");
}

#[test]
fn a_checkpoint_without_figures_of_uptime_goes_on_and_claims_none() {
    let metrics = json("resume tests/samples/1/system.checkpoint --until 1h")["metrics"].take();
    let whole = json("run port --set lose=4 --set lose_at=20m --until 1h")["metrics"].take();
    for name in ["delivered", "met", "escalations", "infeasible_s"] {
        assert_eq!(metrics[name], whole[name], "{name}");
    }
    assert_eq!((&metrics["availability"], &whole["downtime_s"]), (&Value::Null, &json!(60)));
}

#[test]
fn those_with_the_most_spares_lend_first() {
    let trace = trace("run port --set quays=3 --set lose=4 --set lose_at=1 --until 2m");
    let postings = trace.iter().filter(|it| it["type"] == "posting").map(|it| &it["body"]);
    let lent =
        postings.filter(|it| it["duties"][0]["composite"] == "quay#1" && it["home"] != "quay#1");
    assert_eq!(BTreeSet::from_iter(lent.map(|it| it["home"].to_string())).len(), 2);
}
