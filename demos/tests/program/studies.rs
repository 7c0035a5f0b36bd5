//! Summaries of a course, conditions to stop at, equivalence, designs and sensitivity.

use super::*;

#[test]
fn summaries_agree_with_the_series_whatever_is_written_and_across_a_checkpoint() {
    for (seed, policy) in (0..6).zip(["shuffled", "buffered", "poisson"].into_iter().cycle()) {
        let (folder, run) = (
            tempfile::tempdir().unwrap(),
            format!("run wolf-sheep --seed {seed} --activator {policy}"),
        );
        let name = json("models wolf-sheep")["metrics"][0]["name"].as_str().unwrap().to_string();
        let (values, picked) = (
            series(&format!("{run} --until 60")),
            format!("--metric {name}.peak,{name}.peak_time,{name}.mean"),
        );
        let peak = values.iter().copied().fold(0.0, f64::max);
        let exact = [
            peak,
            values.iter().position(|it| *it == peak).unwrap() as f64,
            values.iter().sum::<f64>() / 61.0,
        ];
        json_in(&folder, &format!("{run} {picked} --until 25 --save half"));
        for words in [
            format!("{run} {picked}"),
            format!("{run} {picked} --every 7 --out run"),
            "resume half".into(),
        ] {
            let report = json_in(&folder, &format!("{words} --until 60"));
            assert_eq!(
                ["peak", "peak_time", "mean"]
                    .map(|it| report["metrics"][format!("{name}.{it}")].as_f64().unwrap()),
                exact,
                "{words}"
            );
            assert_eq!(report["digest"], json(&format!("{run} --until 60"))["digest"]);
        }
        assert_eq!(json_in(&folder, "replay run")["matches"], true);
    }
    assert_refused(".", "run schelling --metric alike.peek", "did you mean `peak`");
}

fn counter(model: &str) -> tempfile::TempDir {
    let model = format!("until = 20\nparams.pace = 1.0\nmetrics.n.sum = 'n'\n{model}");
    scripted_model(
        &model,
        "state.n = 0",
        "return { step = function(self, cx) self.n += cx.params.pace end }",
    )
}

#[test]
fn a_condition_ends_a_run_in_every_command() {
    let folder = &counter("stop_when = 'n >= 6 or n < -1 and n > -5'");
    for (flags, time) in [
        ("--every 4 --out run --save end", 6),
        ("--set pace=-1", 2),
        ("--stop-when n==0", 0),
        ("--set pace=0", 20),
    ] {
        let report = json_in(folder, &format!("run m.toml {flags}"));
        assert!(
            report["time"] == time
                && report["status"] == "ok"
                && report["metrics"]["stop_time"].is_null() == (time == 20),
            "{report}"
        );
    }
    assert_eq!(read(folder, "run/metrics.csv"), "time,n,stop_time\n0,0,\n4,4,\n6,6,6\n");
    assert_eq!(json_in(folder, "replay run")["matches"], true);
    assert_eq!(json_in(folder, "resume end --until 30")["time"], 6);
    json_in(folder, "sweep m.toml --vary pace=2 --seeds 1 --every 8 --series --out sweep");
    assert_eq!(
        read(folder, "sweep/series.csv"),
        "run,seed,pace,time,n,stop_time\n0,0,2,0,0,\n0,0,2,8,6,3\n0,0,2,16,6,3\n0,0,2,20,6,3\n"
    );
    assert_eq!(
        json_in(folder, "threshold m.toml --vary pace=1..9 --goal n.peak_time<=2 --seeds 1")["threshold"],
        3
    );
    assert_eq!(
        json_in(folder, "compare m.toml --activators shuffled,poisson --metric stop_time")["activators"]
            ["shuffled"]["stop_time"]["mean"],
        6.0
    );

    let scenario = rolecall::lab::Scenario::open(folder.path().join("m.toml")).unwrap();
    let live =
        rolecall::lab::Run::new(&rolecall_demos::catalogue(), &scenario).unwrap().start().unwrap();
    _ = live.step(15);
    assert!(live.until("30").unwrap_err().to_string().contains("met its condition"));
    assert_eq!(live.stop().unwrap().metric("stop_time"), Some(6.0));
}

#[test]
fn a_margin_gives_one_of_three_verdicts_and_one_sentence_sums_up() {
    let compare = |rest: &str| {
        json(&format!("compare schelling --until 10 --metric alike --seeds 10 {rest}"))
    };
    let same = compare("--activators shuffled,sequential --within 10%");
    assert_eq!(same["verdicts"].as_object().unwrap().len(), 1);
    assert_eq!(
        same["summary"],
        "In schelling, over 10 seeds and 2 schedules, alike is the same within 10%."
    );
    let undecided =
        compare("--activators shuffled,sequential --within 2%")["verdicts"]["alike"].take();
    assert!(
        undecided["verdict"] == "undecided" && undecided["seeds_needed"].as_u64() > Some(10),
        "{undecided}"
    );
    assert_eq!(
        compare("--set wants=5 --activators shuffled,buffered --within 0.01")["verdicts"]["alike"]
            ["verdict"],
        "differs"
    );
    assert_refused(".", "compare schelling --within 0", "above 0");
}

#[test]
fn a_design_runs_its_rows_in_their_order_with_their_seeds() {
    let files = [
        (
            "d.csv",
            "Plan\r\nPace;Seed;Activator\r\n2,5;7;buffered\r\n\r\n1;3;default\r\n2,5;7;buffered\r\n",
        ),
        ("bad.csv", "pace\n1\nfast"),
    ];
    let folder = &with_files(counter(""), &files);
    let output = rolecall(folder, "sweep m.toml --design d.csv --out d");
    assert!(text(&output.stdout).contains("2.5   buffered   50"), "{output:?}");
    let rows = Vec::from_iter(
        read(folder, "d/runs.csv")
            .lines()
            .map(|row| Vec::from_iter(row.split(',').take(4)).join(",")),
    );
    assert_eq!(
        rows,
        ["run,seed,pace,activator", "0,7,2.5,buffered", "1,3,1,default", "2,7,2.5,buffered"]
    );
    assert!(rolecall(folder, "report d").status.success());
    assert_refused(folder, "sweep m.toml --design bad.csv --out bad", "bad.csv:3: column `pace`");
}

#[test]
fn ishigamis_indices_are_found_and_the_schedule_gets_none() {
    let model = "until = 1\nparams = { x1 = 0.0, x2 = 0.0, x3 = 0.0 }\nmetrics.y.sum = 'y'";
    let script = "return { step = function(self, cx) local p = cx.params \
        self.y = math.sin(p.x1) + 7 * math.sin(p.x2) ^ 2 + 0.1 * p.x3 ^ 4 * math.sin(p.x1) end }";
    let folder = &scripted_model(model, "", script);
    let words = format!(
        "sensitivity m.toml --out why{}",
        String::from_iter((1..4).map(|n| format!(" --vary x{n}=-3.14159..3.14159")))
    );
    let found = json_in(folder, &words);
    for (factor, exact) in [
        ("x1", [0.314, 0.558]),
        ("x2", [0.442, 0.442]),
        ("x3", [0.0, 0.244]),
        ("schedule", [0.0; 2]),
        ("seed", [0.0; 2]),
    ] {
        for (kind, exact) in ["first", "total"].into_iter().zip(exact) {
            let [value, low, high] = ["", "_low", "_high"]
                .map(|it| found["indices"]["y"][factor][format!("{kind}{it}")].as_f64().unwrap());
            assert!(
                (low..=high).contains(&exact) && (value - exact).abs() < 0.06,
                "{factor} {kind}: {value}"
            );
        }
    }
    assert_eq!(found["indices"]["y"]["schedule"]["total"], 0.0);
    assert!(read(folder, "why/figures/y.svg").contains("x3"));
    let journal = read(folder, "why/journal.jsonl");
    std::fs::write(folder.path().join("why/journal.jsonl"), &journal[..journal.len() * 9 / 10])
        .unwrap();
    assert_eq!(json_in(folder, &words), found);
}

#[test]
fn the_schedule_and_chance_get_their_known_shares() {
    // The first agent adds 1 if it goes first, a uniform parameter, and a uniform draw: 1/4, 1/12 and 1/12.
    let script = "local is_first = true return { step = function(self, cx)
        if cx:id() == 1 then self.y = (is_first and 1 or 0) + cx.params.x + math.random() end is_first = false end }";
    let folder =
        scripted_model("until = 1\nparams.x = 0.0\nmetrics.y.sum = 'y'", "count = 2", script);
    let found =
        json_in(folder, "sensitivity m.toml --vary x=0..1 --activators sequential,reversed");
    for (factor, exact) in [("schedule", 0.6), ("x", 0.2), ("seed", 0.2)] {
        let shares =
            ["first", "total"].map(|it| found["indices"]["y"][factor][it].as_f64().unwrap());
        assert!(shares.iter().all(|it| (it - exact).abs() < 0.07), "{factor}: {shares:?}");
    }
    assert!(
        found["verdicts"]["y"]
            .as_str()
            .unwrap()
            .contains("of the variance of y is due to the schedule")
    );
}
