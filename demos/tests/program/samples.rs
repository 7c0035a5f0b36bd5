//! What a release has stored must open for good, so these samples are never made anew.

use super::{served::Served, *};
use rolecall::observe::TraceLine;
use std::fs;
use tempfile::TempDir;

fn samples() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let copied = Command::new("cp").args(["-R", "tests/samples/1/."]).arg(folder.path()).status();
    assert!(copied.unwrap().success());
    folder
}

#[test]
fn scenarios_systems_scripts_records_and_checkpoints_run_to_their_digests() {
    let folder = samples();
    for line in read(&folder, "digests.txt").lines() {
        let (digest, words) = line.split_once(' ').unwrap();
        let report = json_in(&folder, words);
        // Results stand for the digest where a system's state has its outages, or ties are drawn.
        let (metric, value) = match words {
            "run script.toml --until 3" => ("foragers", 9),
            "run system.toml" => ("infeasible_s", 10_800),
            "resume system.checkpoint --until 1h" => ("delivered", 108),
            _ => {
                assert_eq!(report["digest"], digest, "{words}");
                continue;
            }
        };
        assert_eq!(report["metrics"][metric], value, "{words}");
    }
}

#[test]
fn each_kind_of_result_is_drawn() {
    let folder = samples();
    let kinds =
        [("run", "inject"), ("compare", "buffered"), ("sweep", "wants"), ("threshold", "smallest")];
    for (kind, word) in kinds {
        json_in(&folder, &format!("report {kind}"));
        let page = read(&folder, &format!("{kind}/report.html"));
        assert!(page.contains("<svg") && page.contains(word), "{kind}");
    }
}

#[test]
fn a_sweep_of_an_earlier_version_is_kept_and_not_mixed_with_new_rows() {
    let folder = samples();
    let rows = read(&folder, "sweep/runs.csv");
    assert_refused(&folder, "sweep experiment.toml --out sweep", "an earlier version's code");
    assert_eq!(read(&folder, "sweep/runs.csv"), rows);
}

#[test]
fn a_trace_is_read_and_a_served_runs_note_is_followed() {
    let (folder, run) = (samples(), Served::start("wolf-sheep --paused"));
    for line in read(&folder, "trace.jsonl").lines() {
        let line: Value = line.parse().unwrap();
        let typed: TraceLine = serde_json::from_value(line.clone()).unwrap();
        assert_eq!(serde_json::json!(typed), line);
    }
    let note = read(&folder, "live.json").replace("URL", &run.url);
    fs::write(folder.path().join("live.json"), &note).unwrap();
    for line in read(&folder, "run/interventions.jsonl").lines() {
        let change = line.parse::<Value>().unwrap()["change"].to_string();
        let request = ureq::post(format!("{}change", run.url)).config().proxy(None).build();
        request.content_type("application/json").send(change).unwrap();
    }
    assert_eq!(
        json_in(&folder, "ctl status")["guests"],
        serde_json::json!({"guest": 2, "compiled": 1})
    );
    fs::write(folder.path().join("live.json"), note.replacen(": 1,", ": 2,", 1)).unwrap();
    assert_refused(&folder, "ctl status", "it needs a newer one");
}
