//! `sweep`.

use super::*;
use rolecall::Rng;
use std::{collections::BTreeMap, fs, process::Stdio, time::Duration};

pub fn rows(folder: impl AsRef<Path>, file: &str) -> Vec<BTreeMap<String, String>> {
    let mut reader = csv::Reader::from_path(folder.as_ref().join(file)).unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

fn column(folder: impl AsRef<Path>, name: &str) -> Vec<String> {
    rows(folder, "runs.csv").into_iter().map(|row| row[name].clone()).collect()
}

#[test]
fn each_row_is_a_run_that_can_be_repeated_alone_and_settings_share_their_seeds() {
    let folder = &tempfile::tempdir().unwrap();
    json_in(
        folder,
        "sweep wolf-sheep --vary wolves=5,9 --vary sheep-breed=0.1..0.3:0.1 --vary meadow/wolf=shuffled,buffered --seeds 2 --seed 7 --until 5 --series --agents --out .",
    );
    let header = "run,seed,wolves,sheep_breed,meadow/wolf,status,digest,sheep,wolves_metric,grass,dead_letters,fingerprint,error";
    assert_eq!(read(folder, "runs.csv").lines().next(), Some(header));
    assert_eq!(column(folder, "seed"), ["7", "8"].repeat(12));
    assert_eq!(
        column(folder, "sheep_breed")[..12],
        ["0.1", "0.2", "0.3"].map(|it| [it; 4]).concat()
    );
    let (series, agents) = (rows(folder, "series.csv"), rows(folder, "agents.csv"));
    for (number, row) in rows(folder, "runs.csv").iter().enumerate().step_by(5) {
        let [seed, wolves, breed, policy] =
            ["seed", "wolves", "sheep_breed", "meadow/wolf"].map(|key| &row[key]);
        let alone = json(&format!(
            "run wolf-sheep --until 5 --seed {seed} --set wolves={wolves} --set sheep_breed={breed} --activator meadow/wolf={policy}"
        ));
        assert_eq!(
            (&row["run"], &row["digest"]),
            (&number.to_string(), &alone["digest"].as_str().unwrap().into())
        );
        assert_eq!(row["grass"], alone["metrics"]["grass"].to_string());
        assert_eq!(
            (&*series[6 * number + 5]["time"], &series[6 * number + 5]["grass"]),
            ("5", &row["grass"])
        );
        let sheep = agents.iter().filter(|it| {
            it["run"] == row["run"] && it["type"] == "sheep" && it["field"] == "state.energy"
        });
        assert_eq!(sheep.count().to_string(), row["sheep"]);
    }
}

#[test]
fn a_sweep_that_is_killed_again_and_again_ends_with_the_rows_of_an_unbroken_one_on_one_thread() {
    let (folder, rng) = (&tempfile::tempdir().unwrap(), &mut Rng::new(1));
    let sweep = "sweep schelling --vary wants=1..6 --seeds 60 --until 4 --series";
    json_in(folder, &format!("{sweep} --out whole --threads 1"));
    let lines = || {
        fs::read(folder.path().join("broken/journal.jsonl"))
            .unwrap_or_default()
            .iter()
            .filter(|it| **it == b'\n')
            .count()
    };
    for kill in 0..8 {
        let before = lines();
        let mut sweep = command(folder, &format!("{sweep} --out broken --threads 3"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        while kill > 1 && lines() == before && sweep.try_wait().unwrap().is_none() {}
        std::thread::sleep(Duration::from_micros(rng.below(15_000) as u64));
        sweep.kill().and_then(|()| sweep.wait()).unwrap();
    }
    // As a power cut may leave it.
    let torn = read(folder, "broken/journal.jsonl") + "\0\0\n{\"run\":359,\"dig";
    fs::write(folder.path().join("broken/journal.jsonl"), torn).unwrap();
    let earlier = lines() - 1;
    assert!(earlier > 0);
    assert_eq!(json_in(folder, &format!("{sweep} --out broken"))["earlier"], earlier);
    assert_eq!(lines(), 361);
    for file in ["runs.csv", "series.csv"] {
        assert_eq!(read(folder, &format!("broken/{file}")), read(folder, &format!("whole/{file}")));
    }
}

#[test]
fn another_experiment_is_refused() {
    let folder = &tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cells.rle"), "x = 3, y = 1\n3o!").unwrap();
    let sweep =
        "sweep life --set pattern=cells.rle --vary width=5,6 --seeds 2 --until 2 --out done";
    json_in(folder, sweep);
    let before = read(folder, "done/runs.csv");
    for (old, new) in [
        ("5,6", "5,7"),
        ("seeds 2", "seeds 3"),
        ("until 2", "until 3"),
        ("--out", "--seed 1 --out"),
        ("--out", "--activator sequential --out"),
    ] {
        assert_refused(folder, &sweep.replace(old, new), "holds another experiment");
    }
    fs::write(folder.path().join("cells.rle"), "x = 2, y = 1\n2o!").unwrap();
    assert_refused(folder, sweep, "it differs in `files`");
    assert_eq!(read(folder, "done/runs.csv"), before);
    assert_eq!(json_in(folder, &format!("{sweep} --force"))["earlier"], 0);
}

#[test]
fn no_command_writes_into_a_folder_while_another_does_even_by_force() {
    let folder = &tempfile::tempdir().unwrap();
    let endless = "queue --until 1e9 --every 1e6 --threads 1 --force --out busy";
    let commands = [
        format!("sweep {endless}"),
        format!("run {endless}"),
        format!("compare {endless} --activators events,shuffled"),
        format!("threshold {endless} --vary servers=1,2 --goal served>0"),
    ];
    for (first, file) in [(&commands[0], "busy/runs.csv"), (&commands[1], "busy/metrics.csv")] {
        let (mut first, file) = (command(folder, first).spawn().unwrap(), folder.path().join(file));
        while !file.exists() && first.try_wait().unwrap().is_none() {}
        let others = Vec::from_iter(commands.iter().map(|words| rolecall(folder, words)));
        first.kill().and_then(|()| first.wait()).unwrap();
        let is_refused =
            |it: &Output| it.status.code() == Some(2) && text(&it.stderr).contains("still running");
        assert!(others.iter().all(is_refused) && file.exists(), "{others:?}");
    }
    json_in(folder, "run queue --until 1 --force --out busy");
}

#[test]
fn the_rows_of_two_codes_never_mix_and_force_starts_afresh() {
    let script = "return { step = function(self, cx) end }";
    let folder = &scripted_model("until = 1", "", script);
    let (sweep, journal) = ("sweep m.toml --seeds 4 --out .", folder.path().join("journal.jsonl"));
    let cut_short = || {
        let lines = read(folder, "journal.jsonl");
        fs::write(&journal, String::from_iter(lines.split_inclusive('\n').take(2))).unwrap();
        column(folder, "fingerprint")
    };
    json_in(folder, sweep);
    let first = cut_short();
    assert_eq!(json_in(folder, &format!("{sweep} --force"))["earlier"], 0);
    assert_eq!(cut_short(), first);

    rebuild(folder);
    let rebuilt = |flags| shell(folder, &format!("./rebuilt {sweep} {flags}")).output().unwrap();
    assert!(text(&rebuilt("").stderr).contains("this program has been rebuilt"));
    assert!(rebuilt("--force").status.success());
    let (second, foreign) = (cut_short(), read(folder, "journal.jsonl"));
    assert!(second.iter().all(|it| *it == second[0] && *it != first[0]));

    json_in(folder, &format!("{sweep} --force"));
    fs::write(&journal, foreign).unwrap();
    assert_eq!(json_in(folder, sweep)["earlier"], 0);
    fs::write(folder.path().join("a.luau"), script.replace("end", "self.x = 1 end")).unwrap();
    assert_refused(folder, sweep, "it differs in `source`");
    json_in(folder, &format!("{sweep} --force"));
    assert_ne!(column(folder, "fingerprint")[0], first[0]);
}

#[test]
fn a_row_counts_its_dead_letters() {
    let script =
        "return { step = function(self, cx) for _ = 1, cx.params.n do cx:send('g/a', 1) end end }";
    let folder = &scripted_model("until = 3\n[params]\nn = 0", "count = 1", script);
    let swept = json_in(folder, "sweep m.toml --vary n=0,2 --seeds 1 --out .");
    assert!(column(folder, "dead_letters") == ["0", "6"] && swept["with_dead_letters"] == 1);
}

#[test]
fn a_combination_that_the_model_refuses_is_a_failed_row_and_a_senseless_value_is_bad_input() {
    let folder = &tempfile::tempdir().unwrap();
    let output =
        rolecall(folder, "sweep schelling --set side=10 --vary agents=500,50 --seeds 1 --out .");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(column(folder, "status"), ["failed", "ok"]);
    assert!(column(folder, "error")[0].contains("at most 100 (side * side)"));
    for (flags, cause) in [
        ("--vary wnats=1,2", "did you mean `wants`"),
        ("--vary wants=1,x", "must be a whole number"),
        ("--vary wants=3..1", "from its lower end"),
        ("--vary wants=1..3,2", "twice"),
        ("--vary wants=", "has no values"),
        ("--vary wants=1..3:0", "from 1 to"),
        ("--vary wants=0..99999999", "at most 1000000 values"),
        ("--vary wants=1..9999 --vary radius=1..9999", "limit of 100000000 runs"),
        ("--vary wants=1 --vary wants=2", "varied twice"),
        ("--vary activator=shufled", "did you mean `shuffled`"),
        ("--vary agents=2000,3000", "at most 1600"),
        ("--vary wants=1,2 --set wants=3", "`wants` is varied"),
        ("--lhs 5", "needs something to --vary"),
    ] {
        assert_refused(folder, &format!("sweep schelling {flags} --out bad"), cause);
    }
    assert!(!folder.path().join("bad").exists());
}

#[test]
fn a_hypercube_from_an_experiment_file_has_one_setting_in_each_stratum() {
    let folder = &tempfile::tempdir().unwrap();
    fs::copy("scenarios/wolf-sheep.toml", folder.path().join("base.toml")).unwrap();
    let study = "model = 'base.toml'\nuntil = 0\n[sweep]\nseeds = 1\nlhs = 20\n[sweep.vary]\n\
                 wolf_breed = '0..0.5'\nregrow = '1..40'\nactivator = ['shuffled', 'buffered']";
    fs::write(folder.path().join("study.toml"), study).unwrap();
    json_in(folder, "sweep study.toml --out .");
    for (name, low, width) in [("wolf_breed", 0.0, 0.025), ("regrow", 1.0, 2.0)] {
        let stratum = |cell: &String| ((cell.parse::<f64>().unwrap() - low) / width) as usize;
        let mut strata = Vec::from_iter(column(folder, name).iter().map(stratum));
        assert!(!strata.is_sorted());
        strata.sort();
        assert_eq!(strata, Vec::from_iter(0..20));
    }
    assert_eq!(column(folder, "activator").iter().filter(|it| *it == "buffered").count(), 10);
}

#[test]
fn a_run_whose_script_fails_is_a_failed_row() {
    let folder = &tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("b.luau"),
        "return { step = function(self, cx) assert(cx.params.n ~= 2) end }",
    )
    .unwrap();
    let model = "until = 1\n[params]\nn = 1\n[agents.b]\nrole = 'a/b'\nstate = { got = 3 }\n\
                 [metrics]\ngot = { sum = 'got' }";
    fs::write(folder.path().join("m.toml"), model).unwrap();
    assert_eq!(
        rolecall(folder, "sweep m.toml --vary n=1,2 --seeds 1 --out .").status.code(),
        Some(1)
    );
    assert_eq!(["status", "got"].map(|it| column(folder, it)), [["ok", "failed"], ["3", ""]]);
    assert!(column(folder, "error")[1].contains("(guest) in the role a/b: b.luau:1"));
}
