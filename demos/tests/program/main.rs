//! The `rolecall` program, run as a user runs it.

mod bad_input;
mod checkpoints;
mod compare;
mod guests;
mod live;
mod models;
mod port;
mod reports;
mod running;
mod scripts;
mod served;
mod sweeps;
mod systems;

use serde_json::Value;
use std::{
    path::Path,
    process::{Command, Output},
};

/// A command whose words are split at spaces, to run in `folder`. `@` stands for the bundled scenarios' folder.
fn command(folder: impl AsRef<Path>, words: &str) -> Command {
    let scenarios = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/");
    let mut command = Command::new(env!("CARGO_BIN_EXE_rolecall"));
    command.current_dir(folder).args(words.split(' ').map(|word| word.replace('@', scenarios)));
    command
}

fn rolecall(folder: impl AsRef<Path>, words: &str) -> Output {
    command(&folder, words).output().unwrap()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.into()).unwrap()
}

fn json_in(folder: impl AsRef<Path>, words: &str) -> Value {
    let output = rolecall(folder, &format!("{words} --json"));
    assert!(output.status.success(), "{words}: {}", text(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn json(words: &str) -> Value {
    json_in(".", words)
}

fn metric(words: &str, name: &str) -> f64 {
    json(words)["metrics"][name].as_f64().unwrap()
}

fn read(folder: impl AsRef<Path>, file: &str) -> String {
    std::fs::read_to_string(folder.as_ref().join(file)).unwrap()
}

/// The first metric of a run, at each sample.
fn series(words: &str) -> Vec<f64> {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, &format!("{words} --out ."));
    read(&folder, "metrics.csv")
        .lines()
        .skip(1)
        .map(|row| row.split(',').nth(1).unwrap().parse().unwrap())
        .collect()
}

/// Asserts that a command exits with 2, and that its error says `cause`.
fn assert_refused(folder: impl AsRef<Path>, words: &str, cause: &str) {
    let output = rolecall(folder, words);
    let error = text(&output.stderr);
    assert!(output.status.code() == Some(2) && error.contains(cause), "{words}: {error}");
}
