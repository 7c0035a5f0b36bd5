//! Restarts and forks of a served run, and commands that would otherwise wait for ever.

use super::{served::Served, *};
use std::process::Stdio;

#[test]
fn a_restart_keeps_the_present_settings_and_a_refused_one_changes_nothing() {
    let mut run = Served::start("wolf-sheep --seed 1 --until 9 --paused");
    for words in [
        "ctl step 2",
        "ctl set regrow=5",
        "ctl activator meadow/wolf=buffered",
        "launch wolf",
        "ctl until 12",
    ] {
        run.json(words);
    }
    let first = run.json("ctl status")["digest"].take();
    assert_refused(&run.folder, "ctl restart --set wolfs=3", "wolves");
    assert_refused(&run.folder, "ctl restart --at 3", "from 0 to 2");
    assert_refused(
        &run.folder,
        "ctl restart --at 1 --set wolves=3",
        "cannot change in a live run or a fork",
    );
    assert_eq!(run.json("ctl restart --seed 2 --set wolves=7")["run"], 2);
    run.json("ctl step 99");
    let same = json(
        "run wolf-sheep --seed 2 --until 12 --set regrow=5 --set wolves=7 --activator meadow/wolf=buffered",
    );
    assert_eq!(run.stop()["digest"], same["digest"]);
    let [one, two] = ["replay .", "replay run-2"].map(|it| run.json(it));
    assert_eq!([&one["digest"], &two["digest"]], [&first, &same["digest"]]);
    let command = read(&run.folder, "run-2/run.json").parse::<Value>().unwrap()["command"].take();
    assert_eq!(json(&command.as_str().unwrap().replace("rolecall ", ""))["digest"], same["digest"]);
}

#[test]
fn a_restart_runs_an_edited_script_from_its_start() {
    let script = |first: u32| {
        format!("return {{ start = function(self) self.x = {first} end, step = function() end }}")
    };
    let model = scripted_model("metrics.x.sum = 'x'", "from = 'p.csv'", &script(1));
    let model = with_files(model, &[("p.csv", "age\n3\n4\n"), ("new/a.luau", &script(5))]);
    let run = Served::start(&format!("{}/m.toml --paused", model.path().display()));
    assert_eq!(run.json(&format!("inject {}/new/a.luau", model.path().display()))["swapped"], 2);
    for _ in 0..2 {
        assert_eq!(run.json("ctl restart")["metrics"]["x"], 10);
    }
    assert_eq!(run.json("replay run-2")["matches"], true);
}

#[test]
fn a_fork_is_the_run_as_it_was_at_any_time() {
    for (seed, model) in (0..).zip([
        "wolf-sheep",
        "market",
        "port --set fail_every=5m",
        "clinic",
        "@scripted/sugar.toml",
    ]) {
        let (run, rng) = (Served::start(&format!("{model} --paused")), &mut Rng::new(seed));
        let mut moments = Vec::new();
        for _ in 0..4 {
            moments.push(run.json(&format!("ctl step {}", 1 + rng.below(9))));
            run.json(&format!(
                "ctl activator {}",
                rng.choose(["shuffled", "sequential", "events"]).unwrap()
            ));
        }
        for moment in moments.iter().rev() {
            assert_eq!(
                run.json(&format!("ctl restart --at {}", moment["time"]))["digest"],
                moment["digest"],
                "{model}"
            );
        }
    }
}

#[test]
fn a_step_returns_when_another_client_resumes_and_a_suspended_run_is_an_error() {
    let run = Served::start("wolf-sheep --until 1e9 --every 1e6 --pace 1 --paused");
    let mut step =
        command(&run.folder, "ctl step 999999999").stdout(Stdio::null()).spawn().unwrap();
    while run.json("ctl status")["state"] != "running" {}
    run.json("ctl resume");
    assert!(step.wait().unwrap().success());
    assert!(shell(".", &format!("kill -STOP {}", run.process.id())).status().unwrap().success());
    let output = rolecall(&run.folder, "ctl status");
    assert!(
        output.status.code() == Some(1) && text(&output.stderr).contains("silent for 10 seconds")
    );
}
