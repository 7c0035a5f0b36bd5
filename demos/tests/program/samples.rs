//! What a release has stored must open for good, so these samples are never made anew.

use super::{served::Served, *};
use rolecall::observe::TraceLine;
use std::fs;
use tempfile::TempDir;

fn samples_of(format: u32) -> TempDir {
    let (folder, from) = (tempfile::tempdir().unwrap(), format!("tests/samples/{format}/."));
    assert!(Command::new("cp").args(["-R", &from]).arg(folder.path()).status().unwrap().success());
    folder
}

fn samples() -> TempDir {
    samples_of(1)
}

#[test]
fn scenarios_systems_scripts_records_and_checkpoints_run_to_their_results() {
    for folder in [1, 2].map(samples_of) {
        for line in read(&folder, "results.jsonl").lines() {
            let mut results: serde_json::Map<_, _> = line.parse().unwrap();
            let command = results.remove("command").unwrap();
            let report = json_in(&folder, command.as_str().unwrap());
            // A model may have gained metrics.
            for (name, value) in results.remove("metrics").unwrap().as_object().unwrap() {
                assert_eq!(report["metrics"].get(name), Some(value), "{command}: {name}");
            }
            results.iter().for_each(|(key, value)| assert_eq!(&report[key], value, "{command}"));
        }
    }
}

#[test]
fn a_checkpoint_of_format_1_goes_on_the_same_when_it_has_been_saved_again() {
    let folder = samples();
    for name in ["guests", "market", "queue", "schelling", "script", "system", "waiting"] {
        let saved = json_in(&folder, &format!("resume {name}.checkpoint --save new --force"));
        let until = saved["time"].as_f64().unwrap() + 5.0;
        let [old, new] = [format!("{name}.checkpoint"), "new".into()]
            .map(|file| json_in(&folder, &format!("resume {file} --until {until}")));
        assert_eq!(old["digest"], new["digest"], "{name}");
    }
}

#[test]
fn a_run_of_format_1_is_replayed_against_its_samples() {
    let folder = samples();
    assert_eq!(json_in(&folder, "replay run")["matches"], true);
    let table = read(&folder, "run/metrics.csv");
    fs::write(folder.path().join("run/metrics.csv"), table.replacen("\n3,", "\n3,7", 1)).unwrap();
    assert!(text(&rolecall(&folder, "replay run").stderr).contains("the metrics at time 3 differ"));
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
