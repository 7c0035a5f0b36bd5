//! Every reader of files, given damaged copies of good input. It may refuse them, and may not panic.
//!
//! A run turns a panic into an error, so this is a program of its own, which counts them.

#[path = "../../tests/support/random.rs"]
mod random;

use random::{damage, garble, rounds};
use rolecall::{
    Result, Rng,
    guest::Program,
    lab::{Replay, Run, Scenario, write_report},
    live::{Change, Cohort},
    space::Topology,
};
use rolecall_demos::catalogue;
use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{Mutex, Once},
};

static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Gives `read` damaged copies of each file in turn, in a folder with the others.
fn fuzz(folder: &str, files: &[&str], tries: u64, read: impl Fn(&Path) -> Result) {
    static HOOK: Once = Once::new();
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock();
    PANICS.lock().unwrap().clear();
    HOOK.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICS.lock().unwrap().push(panic.to_string());
            print(panic);
        }));
    });
    let (copy, mut counts) = (tempfile::tempdir().unwrap(), [0; 2]);
    for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_file())
    {
        fs::copy(&path, copy.path().join(path.file_name().unwrap())).unwrap();
    }
    for file in files {
        let (path, rng) = (copy.path().join(file), &mut Rng::new(0).named(file));
        let good = fs::read(&path).unwrap();
        read(&path).unwrap();
        for _ in 0..rounds(tries) {
            let bad = str::from_utf8(&good).map(|text| garble(text, rng).into_bytes());
            fs::write(&path, bad.unwrap_or_else(|_| damage(&good, rng))).unwrap();
            let result = catch_unwind(AssertUnwindSafe(|| read(&path)));
            let panic = PANICS.lock().unwrap().first().cloned();
            if let Some(panic) = panic {
                panic!("{panic}; the input is {}", copy.keep().join(file).display());
            }
            counts[usize::from(result.unwrap().is_ok())] += 1;
        }
        fs::write(&path, good).unwrap();
    }
    assert!(counts.iter().all(|count| *count > 0), "refused and taken: {counts:?}");
}

fn check(scenario: &Scenario) -> Result<Run> {
    Ok(Run::new(&catalogue(), scenario)?)
}

#[test]
fn scenarios_and_scripted_models() {
    let files = ["nested.toml", "fused.toml", "three-policies.toml", "port-day.toml"];
    fuzz("scenarios", &files, 300, |path| check(&Scenario::open(path)?).map(drop));
    fuzz("scenarios/scripted", &["sugar.toml"], 1000, |path| {
        check(&Scenario::open(path)?).map(drop)
    });
    fuzz("tests/samples/1", &["experiment.toml"], 300, |path| {
        Ok(rolecall::lab::Sweep::new(&catalogue(), &Scenario::open(path)?, "unused").map(drop)?)
    });
}

#[test]
fn system_files() {
    fuzz("systems", &["drone-search.toml", "microgrid.toml", "port-fleet.toml"], 60, |path| {
        check(&Scenario::open(path)?.until(300))?.execute().map(drop)
    });
}

#[test]
fn patterns_ships_and_edge_lists() {
    fuzz("scenarios/patterns", &["diehard.rle", "r-pentomino.rle"], 500, |path| {
        let life = Scenario::new("life").set("width", 12).set("height", 12).until(1);
        check(&life.set("pattern", path.display()))?.execute().map(drop)
    });
    fuzz("scenarios", &["ships.csv"], 1000, |path| {
        check(
            &Scenario::new("port")
                .set("quays", 3)
                .set("platoons_per_quay", 1)
                .set("ships", path.display()),
        )
        .map(drop)
    });
    fuzz("tests/samples/1", &["edges.csv"], 1000, |path| {
        Ok(Topology::parse(path, &fs::read_to_string(path)?).map(drop)?)
    });
}

#[test]
fn records() {
    let report = |path: &Path| write_report(path.parent().unwrap(), true).map(drop);
    fuzz("tests/samples/1/run", &["run.json"], 500, |path| {
        Ok(Replay::open(&catalogue(), path).map(drop)?)
    });
    fuzz("tests/samples/1/run", &["run.json", "metrics.csv"], 30, report);
    fuzz("tests/samples/1/compare", &["compare.json", "trajectories.csv"], 30, report);
    fuzz("tests/samples/1/sweep", &["sweep.json", "runs.csv", "series.csv"], 30, report);
    fuzz("tests/samples/1/threshold", &["threshold.json"], 30, report);
}

#[test]
fn checkpoints_whose_checksum_was_made_to_fit() {
    let files = [
        "guests.checkpoint",
        "market.checkpoint",
        "queue.checkpoint",
        "system.checkpoint",
        "waiting.checkpoint",
    ];
    fuzz("tests/samples/1", &files, 200, |path| {
        let mut bytes = fs::read(path)?;
        if let Some(header) = bytes.get(24..32).filter(|_| bytes.len() >= 56) {
            let state =
                (bytes.len() as u64 - 56).wrapping_sub(u64::from_le_bytes(header.try_into()?));
            bytes[32..40].copy_from_slice(&state.to_le_bytes());
            bytes[40..56].fill(0);
            let checksum = xxhash_rust::xxh3::xxh3_128(&bytes);
            bytes[40..56].copy_from_slice(&checksum.to_le_bytes());
            fs::write(path, bytes)?;
        }
        let live = check(&Scenario::resume(path)?)?.start()?;
        _ = live.step(2);
        live.stop().map(drop)
    });
}

/// A guest may be refused or removed, and the run must go on.
fn host(program: Program) -> Result {
    let meadow = Scenario::new("wolf-sheep").set("side", 6).set("sheep", 5).set("wolves", 1);
    let live = check(&meadow)?.start()?;
    let injected = live.change(Change::Inject(program, Some(Cohort::new("meadow/wolf", 2))));
    // One that breeds in `start` makes a crowd, in which queries take long, as they are not metered.
    let is_crowded =
        live.players("meadow/wolf", 1000)?.len() + live.players("meadow/sheep", 1000)?.len() > 900;
    live.step(if is_crowded { 0 } else { 3 }).unwrap();
    let status = live.status().unwrap();
    assert_eq!(status.error, None);
    live.stop()?;
    rolecall::ensure!(status.removals == 0, "{:?}", status.removed);
    injected.map(drop)
}

#[test]
fn what_guests_ask_for() {
    fuzz("tests/samples/1", &["guest.luau"], 200, |path| host(Program::open(path)?));
    fuzz("tests/samples/1", &["guest.wat"], 200, |path| {
        host(Program::new("guest.wasm", wat::parse_file(path)?))
    });
    fuzz("inject", &["hunter.wasm"], 10, |path| host(Program::open(path)?));
}
