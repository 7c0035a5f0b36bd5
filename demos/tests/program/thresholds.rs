//! `threshold`.

use super::{sweeps::rows, *};
use std::collections::BTreeMap;

fn search(words: &str, goal: &str) -> Value {
    text(&command(".", words).args(["--json", "--goal", goal]).output().unwrap().stdout)
        .parse()
        .unwrap()
}

#[test]
fn the_threshold_of_the_starter_port_is_the_fleet_that_arithmetic_gives() {
    // Two quays of N vehicles make 15 N moves an hour, up to their cranes' 120.
    let words =
        "threshold @port-starter.toml --vary vehicles_per_quay=1..20 --until 3h --warm-up 1h";
    let found = search(&format!("{words} --seeds 59"), "delivered per 1h >= 120");
    assert_eq!(["possible", "threshold", "certain"].map(|key| &found[key]), [8, 8, 8]);
    let few = search(&format!("{words} --seeds 5"), "delivered per hour >= 75");
    assert_eq!((&few["threshold"], &few["certain"]), (&5.into(), &Value::Null));
    assert!(few["verdict"].as_str().unwrap().contains("59 seeds"));
    assert!(search(&format!("{words} --seeds 2"), "delivered per 1h > 120")["threshold"].is_null());
}

#[test]
fn a_threshold_among_noise_is_that_of_the_full_sweep() {
    let (folder, design) = (
        &tempfile::tempdir().unwrap(),
        "queue --vary arrival_rate=0.2..2:0.2 --seeds 40 --until 200",
    );
    json_in(folder, &format!("sweep {design} --out ."));
    let all = rows(folder, "runs.csv");
    let is_enough = |runs: &&[BTreeMap<String, String>]| {
        runs.iter().filter(|it| it["waiting"].parse::<u32>().unwrap() <= 8).count() >= 32
    };
    let found = search(&format!("threshold {design} --largest --share 80%"), "waiting <= 8");
    assert_eq!(
        found["threshold"].to_string(),
        all.chunks(40).rfind(is_enough).unwrap()[0]["arrival_rate"]
    );
}

/// A model whose metric `x` is 1 where `condition` holds of its parameter `k`.
fn response(condition: &str) -> tempfile::TempDir {
    let script = format!(
        "return {{ step = function(self, cx) local k = cx.params.k; self.x = if {condition} then 1 else 0 end }}"
    );
    let model = "until = 1\n[params]\nk = 1\n[metrics]\nx = { sum = 'x' }";
    scripted_model(model, "state = { x = 0 }", &script)
}

#[test]
fn a_short_range_is_searched_whatever_its_shape_and_the_value_that_falls_short_is_named() {
    let folder = &response("k == 3 or k == 41 or k == 42");
    let search =
        |flags| json_in(folder, &format!("threshold m.toml --vary k=1..64 --goal x>=1 {flags}"));
    for (flags, value, short) in
        [("--seeds 5 --share 0.5", 3, 2), ("--seeds 5 --share 0.5 --largest", 42, 43)]
    {
        let found = search(flags);
        let words = format!("{value} is enough, and {short} falls short.");
        assert!(found["threshold"] == value && found["untried"] == 0, "{found}");
        assert!(found["verdict"].as_str().unwrap().ends_with(&words), "{found}");
    }
}

#[test]
fn a_long_range_is_scanned_before_it_is_bisected_and_what_was_left_out_is_said() {
    let words = "threshold m.toml --vary k=1..1000 --goal x>=1 --seeds 1";
    let found = json_in(response("(k >= 100 and k < 130) or k > 900"), words);
    assert_eq!(found["threshold"], 100);
    let tried = found["attempts"].as_array().unwrap().iter().filter(|it| it["met"] == 0).count();
    assert!(
        found["verdict"].as_str().unwrap().contains(&format!("left out {} smaller", 99 - tried))
    );
    let none = rolecall(response("k == 2"), words);
    assert!(text(&none.stdout).contains("None of the 64 values") && !none.status.success());
}

#[test]
fn a_value_at_which_the_model_fails_or_that_it_refuses_is_an_error() {
    let folder = &response("assert(k > 4, 'too few') ~= nil");
    let output = rolecall(folder, "threshold m.toml --vary k=1..9 --goal x>=1 --seeds 2");
    let error = text(&output.stderr);
    assert!(error.contains("with k=1 and seed") && error.contains("a.luau:1: too few"), "{error}");
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]));
    let crowded = "threshold schelling --set side=4 --vary agents=9..17 --largest --goal happy>=0";
    assert_refused(folder, crowded, "with agents=17");
}
