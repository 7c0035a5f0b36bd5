//! A full disk, a read-only folder, a closed pipe and Ctrl-C.
#![cfg(target_os = "linux")]

use super::*;
use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    process::Stdio,
};

const SWEEP: &str =
    "sweep schelling --set side=6 --set agents=20 --vary wants=1..4 --seeds 50 --out out";
const COMPARE: &str =
    "compare schelling --set side=6 --set agents=20 --activators shuffled,buffered --out out";
const THRESHOLD: &str =
    "threshold queue --until 9 --vary servers=1..3 --seeds 3 --goal 'served>=0' --out out";

fn assert_ends(output: &Output, status: i32, cause: &str) {
    let error = text(&output.stderr);
    let is_clear = error.contains(cause) && !error.contains("panicked");
    assert!(output.status.code() == Some(status) && is_clear, "{}: {error}", output.status);
}

/// No file can grow past so many blocks of 512 bytes.
fn with_room(folder: impl AsRef<Path>, blocks: u32, words: &str) -> Output {
    shell(folder, &format!("trap '' XFSZ; ulimit -f {blocks}; rolecall {words}")).output().unwrap()
}

#[test]
fn on_a_full_disk_each_command_names_the_file_and_leaves_no_draft() {
    let commands =
        ["run market --out out", "run market --trace out/mail", "new out", "examples out"];
    for words in commands.into_iter().chain([
        SWEEP,
        COMPARE,
        THRESHOLD,
        "sos check port --diagram out/a.svg",
    ]) {
        let folder = tempfile::tempdir().unwrap();
        assert_ends(&with_room(&folder, 0, words), 1, "cannot write out/");
        assert_eq!(
            text(&shell(&folder, "find . -name '.rolecall-draft*'").output().unwrap().stdout),
            ""
        );
    }
    assert_ends(
        &shell(".", "rolecall models > /dev/full").output().unwrap(),
        1,
        "cannot write the output",
    );
}

#[test]
fn a_run_whose_series_fills_the_disk_keeps_its_rows_and_its_record_and_can_be_resumed() {
    let (folder, run) = (tempfile::tempdir().unwrap(), "run schelling --set side=4 --set agents=9");
    let output = with_room(&folder, 40, &format!("{run} --until 1e6 --out out --save state"));
    assert_ends(&output, 1, "cannot write out/metrics.csv");
    assert!(read(&folder, "out/metrics.csv").lines().count() > 500);
    assert_eq!(json_in(&folder, "replay out")["matches"], true);
    let digest = |words: &str| json_in(&folder, &format!("{words} --until 9000"))["digest"].take();
    assert_eq!(digest("resume state"), digest(run));
}

#[test]
fn a_sweep_that_fills_the_disk_goes_on_from_there() {
    let (full, roomy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    assert_ends(&with_room(&full, 20, SWEEP), 1, "cannot write out/journal.jsonl");
    assert!(json_in(&full, SWEEP)["earlier"].as_u64() > Some(20));
    json_in(&roomy, SWEEP);
    assert_eq!(read(&full, "out/runs.csv"), read(&roomy, "out/runs.csv"));
}

#[test]
fn a_read_only_folder_is_refused_before_any_work_and_keeps_its_result() {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, "run market --until 2 --out out");
    let (out, before) = (folder.path().join("out"), read(&folder, "out/metrics.csv"));
    // Root may write anywhere, so it hands the work to nobody, who needs a program within reach.
    fs::copy(env!("CARGO_BIN_EXE_rolecall"), folder.path().join("rolecall")).unwrap();
    for (path, mode) in [(folder.path(), 0o755), (&out, 0o555), (&out.join("metrics.csv"), 0o666)] {
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }
    let runs =
        ["run queue --until 1e9 --out out", "run queue --until 1e9 --save out/a", "report out"];
    for words in runs.into_iter().chain([SWEEP, COMPARE, THRESHOLD]) {
        let mut command = shell(&folder, &format!("./rolecall {words} --force"));
        if out.metadata().unwrap().uid() == 0 {
            command.uid(65534);
        }
        assert_ends(&command.output().unwrap(), 2, "out cannot be written to: permission denied");
    }
    assert_eq!(read(&folder, "out/metrics.csv"), before);
    fs::set_permissions(out, Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn closed_pipes_cost_no_result() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.toml"), "[agents.a]\nrole = 'g/a'").unwrap();
    fs::write(folder.path().join("a.luau"), "return { step = function() print(1) end }").unwrap();
    for words in ["run m.toml --strict --out run --save state", SWEEP, "models", "completions zsh"]
    {
        let closed = || std::io::pipe().unwrap().1;
        let status = command(&folder, words).stdout(closed()).stderr(closed()).status();
        assert_eq!(status.unwrap().code(), Some(0), "{words}");
    }
    assert_eq!(
        json_in(&folder, "resume state")["digest"],
        json_in(&folder, "replay run")["digest"]
    );
}

#[test]
fn ctrl_c_ends_each_experiment_with_130_and_a_hang_up_under_nohup_ends_none() {
    let slow = "queue --until 1e8 --every 1e6 --threads 1 --out out --force --json";
    for words in [
        format!("sweep {slow} --vary servers=1,2"),
        format!("compare {slow} --activators events,shuffled"),
        format!("threshold {slow} --vary servers=1,2 --goal 'served>0'"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let script = format!("exec nohup rolecall {words}");
        let child =
            shell(&folder, &script).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        while !folder.path().join("out").exists() {
            std::thread::yield_now();
        }
        shell(".", &format!("kill -HUP {0}; kill -INT {0}", child.id())).status().unwrap();
        let output = child.wait_with_output().unwrap();
        assert_ends(&output, 130, "");
        assert!(text(&output.stdout).contains("interrupted"), "{words}");
    }
}

#[test]
fn no_result_is_lost_to_a_command_that_was_not_forced_or_that_does_nothing() {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, SWEEP);
    let rows = read(&folder, "out/runs.csv");
    assert_refused(&folder, "run market --out out", "--force");
    fs::remove_file(folder.path().join("out/journal.jsonl")).unwrap();
    assert_refused(&folder, SWEEP, "--force");
    assert_ends(
        &rolecall(&folder, "run market --out out --force --trace /proc/version"),
        2,
        "/proc",
    );
    assert_eq!(read(&folder, "out/runs.csv"), rows);

    json_in(&folder, "run market --until 1 --out out --force");
    assert!(!folder.path().join("out/sweep.json").exists());
    assert_refused(&folder, "replay out --out ./out --force", "the record that is replayed");
    shell(&folder, "mkfifo pipe").status().unwrap();
    assert_ends(&rolecall(&folder, "run market --until 1 --save pipe"), 1, "not a plain file");
}

/// A run that has recorded some rows, and then gets a signal.
fn signalled(folder: &Path, words: &str, signal: &str) -> Option<i32> {
    let mut run = command(folder, words).stdout(Stdio::null()).spawn().unwrap();
    while fs::metadata(folder.join("out/metrics.csv")).map_or(0, |it| it.len()) < 2000 {
        assert!(run.try_wait().unwrap().is_none());
    }
    shell(".", &format!("kill -{signal} {}", run.id())).status().unwrap();
    run.wait().unwrap().code()
}

#[test]
fn a_hang_up_keeps_the_record_and_the_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let run = "run schelling --set side=6 --set agents=20 --until 1e7 --out out --save state";
    assert_eq!(signalled(folder.path(), run, "HUP"), Some(130));
    let replayed = json_in(&folder, "replay out");
    let resumed = json_in(&folder, &format!("resume state --until {}", replayed["time"]));
    assert_eq!(resumed["digest"], replayed["digest"]);
}

#[test]
fn a_killed_fork_is_replayed_and_reported_up_to_its_last_whole_row() {
    let folder = tempfile::tempdir().unwrap();
    json_in(
        &folder,
        "run schelling --set side=6 --set agents=30 --set wants=6 --until 3 --save half",
    );
    assert_eq!(
        signalled(folder.path(), "resume half --seed 5 --until 1e7 --out out", "KILL"),
        None
    );
    let table = read(&folder, "out/metrics.csv");
    let rows = Vec::from_iter(table.lines().take(20));
    fs::write(folder.path().join("out/metrics.csv"), rows.join("\n") + "\n22,0.").unwrap();
    let replayed = json_in(&folder, "replay out");
    assert_eq!((&replayed["time"], &replayed["matches"]), (&21.into(), &true.into()));
    json_in(&folder, "report out");
    let page = read(&folder, "out/report.html");
    assert!(page.contains("cut short") && page.contains("reseed") && page.contains("<svg"));
    fs::write(folder.path().join("out/metrics.csv"), table.replacen("\n9,0", "\n9,7", 1)).unwrap();
    assert_ends(&rolecall(&folder, "replay out"), 1, "the metrics at time 9 differ");
}

#[test]
fn a_killed_commands_draft_is_removed_and_a_running_ones_is_not() {
    let names = [".rolecall-draft-killed", ".rolecall-draft-running"];
    let folder = with_files(tempfile::tempdir().unwrap(), &names.map(|it| (it, "half")));
    let running = std::fs::File::open(folder.path().join(names[1])).unwrap();
    running.lock().unwrap();
    json_in(&folder, "run life --until 1 --save saved");
    assert_eq!(names.map(|it| folder.path().join(it).exists()), [false, true]);
}

#[test]
fn a_killed_commands_temporary_folder_is_removed_by_the_next_one() {
    let temporary = tempfile::tempdir().unwrap();
    let study = |samples: u32| {
        let words =
            format!("sensitivity schelling --vary wants=1..7 --until 1 --samples {samples}");
        let mut command = command(".", &words);
        command.env("TMPDIR", temporary.path());
        command
    };
    let folders = || std::fs::read_dir(&temporary).unwrap().map(|it| it.unwrap().path());
    let mut long = study(65_536).stderr(std::process::Stdio::null()).spawn().unwrap();
    while !folders().any(|it| it.join("sweep.json").exists()) {
        assert!(long.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    assert!(study(16).output().unwrap().status.success());
    assert_eq!(folders().count(), 1);
    long.kill().and_then(|()| long.wait()).unwrap();
    assert!(study(16).output().unwrap().status.success());
    assert_eq!(folders().count(), 0);
}

#[test]
fn a_thread_that_cannot_be_had_and_a_guests_memory_are_named() {
    let output = command(".", "run life --until 1")
        .env("RUST_MIN_STACK", "999999999999999")
        .output()
        .unwrap();
    assert!(text(&output.stderr).contains("refuses another thread"), "{}", text(&output.stderr));
    let script = "local kept = {} return { step = function() table.insert(kept, string.rep('x', 2^22) .. #kept) end }";
    let error = text(&rolecall(scripted_model("until = 500", "", script), "run m.toml").stderr);
    assert!(error.contains("limit of 256 MiB of memory"), "{error}");
}
