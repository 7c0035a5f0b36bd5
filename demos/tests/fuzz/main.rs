//! Every reader of files, given damaged copies of good input. It may refuse them, and may not panic.
//!
//! A run turns a panic into an error, so this is a program of its own, which counts them.

#[path = "../../../tests/support/random.rs"]
mod random;
mod readers;

use random::{damage, garble, rounds};
use readers::check;
use rolecall::{
    Result, Rng,
    guest::Program,
    lab::{Replay, Scenario, write_report},
    live::{Change, Cohort},
};
use rolecall_demos::catalogue;
use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{Mutex, MutexGuard, Once},
};

static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Forgets earlier panics. No other test runs while the guard lives.
fn count_panics() -> MutexGuard<'static, ()> {
    static HOOK: Once = Once::new();
    static ALONE: Mutex<()> = Mutex::new(());
    let alone = ALONE.lock().unwrap_or_else(|it| it.into_inner());
    PANICS.lock().unwrap().clear();
    HOOK.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICS.lock().unwrap().push(panic.to_string());
            print(panic);
        }));
    });
    alone
}

#[test]
fn what_the_fuzzer_starts_from_is_read_and_what_it_has_found_is_harmless() {
    let (_alone, folder) = (count_panics(), tempfile::tempdir().unwrap());
    let inputs = fs::read_dir("tests/fuzz/inputs").unwrap().map(|it| it.unwrap().path());
    for input in inputs {
        let name = input.file_name().unwrap().to_str().unwrap();
        let is_its = |it: &(&str, _, _)| name.starts_with(it.0);
        let (_, extension, read) = readers::READERS.into_iter().find(is_its).unwrap();
        let copy = folder.path().join("input").with_extension(extension);
        fs::copy(&input, &copy).unwrap();
        let result = read(&copy);
        assert!(result.is_ok() || !name.contains("-good"), "{name}: {result:?}");
        let panics = PANICS.lock().unwrap().clone();
        assert!(panics.is_empty(), "{name}: {panics:?}");
    }
}

/// Gives `read` damaged copies of each file in turn, in a folder with the others.
fn fuzz(folder: &str, files: &[&str], tries: u64, read: impl Fn(&Path) -> Result) {
    let _alone = count_panics();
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

#[test]
fn scenarios_and_scripted_models() {
    let files = ["nested.toml", "fused.toml", "three-policies.toml", "port-day.toml"];
    fuzz("scenarios", &files, 300, readers::scenario);
    fuzz("scenarios/scripted", &["sugar.toml"], 1000, readers::scenario);
    fuzz("tests/samples/1", &["experiment.toml"], 300, |path| {
        Ok(rolecall::lab::Sweep::new(&catalogue(), &Scenario::open(path)?, "unused").map(drop)?)
    });
}

#[test]
fn system_files() {
    fuzz(
        "systems",
        &["drone-search.toml", "microgrid.toml", "port-fleet.toml"],
        60,
        readers::system,
    );
}

#[test]
fn patterns_ships_and_edge_lists() {
    fuzz("scenarios/patterns", &["diehard.rle", "r-pentomino.rle"], 500, readers::pattern);
    fuzz("scenarios", &["ships.csv"], 1000, readers::ships);
    fuzz("tests/samples/1", &["edges.csv"], 1000, readers::edges);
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
    fuzz("tests/samples/1", &files, 200, readers::checkpoint);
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
