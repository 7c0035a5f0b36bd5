use crate::*;
use serde_json::json;
use std::fs;

#[test]
fn the_main_job_prints_a_summary_and_writes_its_two_files() {
    let folder = tempfile::tempdir().unwrap();
    let summary = text(&rolecall(&folder, "run @wolf-sheep.toml --out results --every 40").stdout);
    let record: Value = serde_json::from_str(&read(&folder, "results/run.json")).unwrap();
    assert!(summary.contains(&format!("wolves  {}\n", record["metrics"]["wolves"])), "{summary}");
    assert_eq!(
        json!([record["format"], record["seed"], record["params"]["side"]]),
        json!([2, 1, 100])
    );
    let series = read(&folder, "results/metrics.csv");
    assert!(series.starts_with("time,sheep,wolves,grass\n0,1000,500,"), "{series}");
    assert_eq!(
        Vec::from_iter(series.lines().filter_map(|row| row.split(',').next())),
        ["time", "0", "40", "80", "100"]
    );
}

#[test]
fn one_seed_gives_one_digest_whatever_is_recorded() {
    for model in [
        "schelling",
        "wolf-sheep",
        "market --until 5",
        "queue --until 500",
        "@nested.toml",
        "@fused.toml",
        "@three-policies.toml",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let digest = |flags| json_in(&folder, &format!("run {model} {flags}"))["digest"].clone();
        let plain = digest("--seed 3");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "nothing is written unasked");
        assert_eq!(digest("--seed 3 --out . --every 0.7 --trace t"), plain);
        assert_ne!(digest("--seed 4"), plain);
    }
}

#[test]
fn an_earlier_result_is_overwritten_only_by_force() {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, "run market --until 1 --out r --trace t");
    let before = [read(&folder, "r/metrics.csv"), read(&folder, "t")];
    assert_refused(&folder, "run market --until 2 --out r", "--force");
    assert_refused(&folder, "run market --until 2 --out other --trace t", "--force");
    assert_eq!([read(&folder, "r/metrics.csv"), read(&folder, "t")], before);
    json_in(&folder, "run market --until 2 --out r --force");
    assert_eq!(read(&folder, "r/metrics.csv"), "time,deals\n0,0\n1,100\n2,200\n");
}

#[test]
fn flags_override_a_scenario_that_was_saved_on_windows_under_an_odd_path() {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("Mes scénarios");
    fs::create_dir_all(inner.join("rle")).unwrap();
    fs::write(inner.join("rle/blinker.rle"), "\u{feff}x = 3, y = 1\r\n3o!\r\n").unwrap();
    let scenario = "\u{feff}Model = \"Life\"\r\nseed = 5\r\nuntil = 9\r\n[Params]\r\npattern = 'rle\\blinker.rle'\r\nwidth = 1\r\n";
    fs::write(inner.join("été 1.toml"), scenario).unwrap();
    let output = command(&folder, "run --json --until 4 --set width=8")
        .arg("Mes scénarios/été 1.toml")
        .output()
        .unwrap();
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        json!([run["seed"], run["time"], run["metrics"]["alive"]]),
        json!([5, 4, 3]),
        "{run}"
    );
}

#[test]
fn synchronous_says_what_it_was_taken_for() {
    let output = rolecall(".", "run pursuit --activator synchronous");
    assert!(
        text(&output.stderr).contains("taken to mean `sequential`")
            && text(&output.stdout).contains("prey sequential")
    );
}

#[test]
fn a_model_shows_what_it_declares() {
    let model = json("models wolf-sheep");
    assert_eq!(
        json!([model["roles"], model["agent_types"]]),
        json!([["meadow/sheep", "meadow/wolf"], ["sheep", "wolf"]])
    );
    assert_eq!(
        json!([model["params"][3]["default"], model["params"][3]["unit"]]),
        json!([20, "steps"])
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_what_was_recorded() {
    let folder = tempfile::tempdir().unwrap();
    let child = command(&folder, "run schelling --until 1e7 --out . --json")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    while fs::metadata(folder.path().join("metrics.csv")).map_or(0, |file| file.len()) == 0 {
        std::thread::yield_now();
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
    let record: Value = serde_json::from_str(&read(&folder, "run.json")).unwrap();
    assert_eq!(record["status"], "interrupted");
    assert_eq!(record["time"], read(&folder, "metrics.csv").lines().count() - 2);
    assert_eq!(
        record["digest"],
        json(&format!("run schelling --until {}", record["time"]))["digest"]
    );
}
