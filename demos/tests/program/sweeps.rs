//! `sweep` and `threshold`.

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
    let header =
        "run,seed,wolves,sheep_breed,meadow/wolf,status,digest,sheep,wolves_metric,grass,error";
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
fn another_experiment_and_a_second_sweep_are_refused() {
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

    let endless = "sweep queue --until 1e9 --threads 1 --out busy";
    let mut first = command(folder, endless).spawn().unwrap();
    while !folder.path().join("busy/runs.csv").exists() && first.try_wait().unwrap().is_none() {}
    let second = rolecall(folder, endless);
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(second.status.code() == Some(2) && text(&second.stderr).contains("still running"));
}

#[test]
fn a_combination_that_the_model_refuses_is_a_failed_row_and_a_senseless_value_is_bad_input() {
    let folder = &tempfile::tempdir().unwrap();
    let output =
        rolecall(folder, "sweep schelling --set side=10 --vary agents=500,50 --seeds 1 --out .");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(column(folder, "status"), ["failed", "ok"]);
    assert!(column(folder, "error")[0].contains("at most the 100 cells"));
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
        ("--vary agents=2000,3000", "at most the 1600 cells"),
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

#[test]
fn a_run_whose_script_fails_is_a_failed_row_and_a_misspelt_field_has_no_value() {
    let folder = &tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("b.luau"),
        "return { step = function(self, cx) assert(cx.params.n ~= 2) end }",
    )
    .unwrap();
    let model = "until = 1\n[params]\nn = 1\n[agents.b]\nrole = 'a/b'\nstate = { got = 3 }\n\
                 [metrics]\ngot = { sum = 'got' }\ngott = { sum = 'gott' }";
    fs::write(folder.path().join("m.toml"), model).unwrap();
    assert_eq!(
        rolecall(folder, "sweep m.toml --vary n=1,2 --seeds 1 --out .").status.code(),
        Some(1)
    );
    assert_eq!(
        ["status", "got", "gott"].map(|it| column(folder, it)),
        [["ok", "failed"], ["3", ""], ["", ""]]
    );
    assert!(column(folder, "error")[1].contains("(guest) in the role a/b: b.luau:1"));
}
