//! `--save`, `resume`, `replay` and `diff`. Those of served runs are in `served.rs`.

use super::*;
use serde_json::json;
use std::fs;

const POLICIES: [&str; 8] = [
    "sequential",
    "reversed",
    "shuffled",
    "sampled",
    "buffered",
    "buffered:first",
    "poisson",
    "events",
];

fn assert_resumes(target: &str, [midway, end]: [&str; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let mut whole = json(&format!("run {target} --seed 3 --until {end}"));
    json_in(&folder, &format!("run {target} --seed 3 --until {midway} --save half"));
    let mut resumed = json_in(&folder, &format!("resume half --until {end}"));
    (whole["elapsed_ms"], resumed["elapsed_ms"]) = Default::default();
    assert_eq!(whole, resumed, "{target}");
}

#[test]
fn every_model_resumes_exactly_under_every_repeatable_policy() {
    let models = json("models")["models"].take();
    let models =
        Vec::from_iter(models.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()));
    assert!(models.len() > 10);
    for target in models.into_iter().chain(["@scripted/sugar.toml", "@../systems/microgrid.toml"]) {
        let times = match target {
            "port" => ["1000.5", "3000"],
            _ if target.contains("systems") => ["1900.5", "3600"],
            _ => ["3.5", "8"],
        };
        for policy in POLICIES.map(|policy| format!("{target} --activator {policy}")) {
            let refusal = text(&rolecall(".", &format!("run {policy} --until 0")).stderr);
            if !refusal.contains("cannot run under") {
                assert_resumes(&policy, times);
            }
        }
    }
}

#[test]
fn so_do_nested_and_fused_schedules_and_a_port_at_each_stage_of_a_repair() {
    assert_resumes("@nested.toml", ["3", "7"]);
    assert_resumes("@fused.toml", ["3", "7"]);
    assert_resumes("@port-day.toml", ["5h", "12h"]);
    for second in [1200, 1201, 1205, 1215, 1230, 1260, 1275] {
        assert_resumes("@port-story.toml", [&second.to_string(), "1h"]);
        assert_resumes("port --set lose=4 --set lose_at=20m", [&second.to_string(), "1h"]);
    }
}

#[test]
fn a_checkpoint_needs_no_other_file_and_forks_have_one_past_and_their_own_futures() {
    let folder = &tempfile::tempdir().unwrap();
    json_in(folder, "new town --script");
    let whole = json_in(folder, "run town/scenario.toml --until 9 --out whole");
    json_in(folder, "run town/scenario.toml --until 2 --save half");
    fs::remove_dir_all(folder.path().join("town")).unwrap();
    let digest =
        |flags: &str| json_in(folder, &format!("resume half --until 9 {flags}"))["digest"].take();
    assert_eq!(digest("--seed 0 --set side=40 --activator shuffled --out same"), whole["digest"]);
    assert!(read(folder, "same/metrics.csv").lines().nth(1).unwrap().starts_with("2,"));
    for (name, fork, parts_at) in
        [("a", "--seed 1", 3), ("b", "--set wants=5", 3), ("c", "--activator reversed", 3)]
    {
        let forked = digest(&format!("{fork} --out {name}"));
        assert_ne!(forked, whole["digest"]);
        assert_eq!(json_in(folder, &format!("replay {name}"))["digest"], forked);
        let parting = rolecall(folder, &format!("diff whole {name} --json"));
        assert_eq!(parting.status.code(), Some(1));
        assert_eq!(text(&parting.stdout).parse::<Value>().unwrap()["time"], parts_at, "{fork}");
    }
    assert_eq!(json_in(folder, "diff whole same")["same"], true);
    assert_refused(folder, "resume half --set side=50 --out d", "`side` cannot change");
    assert_refused(folder, "resume half --until 1", "the checkpoint's time, 2, or later");
    assert_refused(folder, "resume half --save half", "--force");
    assert!(!folder.path().join("d/metrics.csv").exists());
}

#[test]
fn a_killed_run_goes_on_from_its_last_periodic_save() {
    let folder = tempfile::tempdir().unwrap();
    let mut run =
        command(&folder, "run queue --until 1e9 --save latest --save-every 20").spawn().unwrap();
    while !folder.path().join("latest").exists() {
        assert!(run.try_wait().unwrap().is_none());
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_eq!(
        json_in(&folder, "resume latest --until 1e5")["digest"],
        json("run queue --until 1e5")["digest"]
    );
}

#[test]
fn a_bad_checkpoint_is_refused_for_what_it_is() {
    let folder = &tempfile::tempdir().unwrap();
    json_in(folder, "run market --until 2 --save good");
    let good = fs::read(folder.path().join("good")).unwrap();
    let flipped = |at: usize| {
        Vec::from_iter(good.iter().zip(0..).map(|(it, here)| it ^ (u8::from(here == at) * 2)))
    };
    for (bytes, cause) in [
        (Vec::new(), "is empty"),
        (good[..7].into(), "is truncated"),
        (good[..good.len() - 1].into(), "is truncated"),
        (b"model = 'market'".into(), "is not a checkpoint"),
        (flipped(21), "has format 514, and this program reads up to 2"),
        (flipped(31), "was altered"),
        (flipped(100), "was altered"),
        (flipped(good.len() - 1), "was altered"),
        ([&good[..], b"\n"].concat(), "was altered"),
    ] {
        fs::write(folder.path().join("bad"), bytes).unwrap();
        assert_refused(folder, "resume bad", cause);
    }
}

#[test]
fn a_full_disk_leaves_the_earlier_checkpoint_whole() {
    let folder = &tempfile::tempdir().unwrap();
    let saved = json_in(folder, "run schelling --until 2 --save kept");
    let script = "trap '' XFSZ; ulimit -f 4; exec \"$0\" run schelling --save kept --force";
    let full = Command::new("sh")
        .current_dir(folder)
        .args(["-c", script, env!("CARGO_BIN_EXE_rolecall")])
        .output()
        .unwrap();
    assert!(
        full.status.code() == Some(1) && text(&full.stderr).contains("cannot write kept"),
        "{full:?}"
    );
    assert_eq!(json_in(folder, "resume kept")["digest"], saved["digest"]);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn a_replay_needs_no_input_file_and_fails_on_another_digest() {
    let folder = &tempfile::tempdir().unwrap();
    for target in [
        "@port-day.toml --until 3h",
        "@nested.toml --until 3",
        "@../systems/drone-search.toml",
        "@r-pentomino.toml --until 2",
    ] {
        let recorded = json_in(folder, &format!("run {target} --out . --force"));
        assert_eq!(json_in(folder, "replay .")["digest"], recorded["digest"], "{target}");
    }
    let mut record: Value = read(folder, "run.json").parse().unwrap();
    record["first_seed"] = json!(9);
    fs::write(folder.path().join("run.json"), record.to_string()).unwrap();
    let output = rolecall(folder, "replay .");
    assert!(output.status.code() == Some(1) && text(&output.stderr).contains("the digest differs"));
    record["format"] = json!(3);
    fs::write(folder.path().join("run.json"), record.to_string()).unwrap();
    assert_refused(folder, "replay .", "has format 3");
}

#[test]
fn diff_finds_the_very_event_at_which_two_runs_part() {
    let folder = &tempfile::tempdir().unwrap();
    let run = "run queue --set servers=3000 --set arrival_rate=500 --until 9";
    json_in(folder, &format!("{run} --out whole"));
    json_in(folder, &format!("{run} --save half").replace("--until 9", "--until 4.321"));
    json_in(folder, "resume half --until 9 --set service_rate=2 --out fork");
    let parting: Value = text(&rolecall(folder, "diff whole fork --json").stdout).parse().unwrap();
    assert_eq!((&parting["time"], &parting["agent"]), (&json!(4.321), &json!([0, "server"])));
    assert_eq!(parting["in_agent"], json!({"path": "state.rate", "values": [1.0, 2.0]}));
}

#[test]
fn a_script_is_saved_with_its_open_questions_and_timers() {
    let folder = tempfile::tempdir().unwrap();
    let script = "return {
        step = function(self, cx) cx:ask('a/b', 1, 2.5); cx:ask_all('a/b', 2, 2.5) end,
        receive = function(self, mail, cx) if math.random() < 0.5 and mail ~= 3 then cx:reply(4); cx:after(1.5, 3) end end,
        answer = function(self, answer) self.heard = (self.heard or 0) * 2 + #(answer.replies or {}) end,
    }";
    fs::write(folder.path().join("b.luau"), script).unwrap();
    fs::write(folder.path().join("m.toml"), "[agents.b]\nrole = 'a/b'\ncount = 4").unwrap();
    assert_resumes(&folder.path().join("m.toml").to_string_lossy(), ["3.2", "9"]);
}
