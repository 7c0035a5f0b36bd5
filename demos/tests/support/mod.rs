//! Running the `rolecall` program.
#![allow(dead_code, reason = "each test program uses a part")]

pub use serde_json::Value;
pub use std::{
    path::Path,
    process::{Command, Output},
};

/// A command whose words are split at spaces, to run in `folder`. `@` stands for the bundled scenarios' folder.
pub fn command(folder: impl AsRef<Path>, words: &str) -> Command {
    let scenarios = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/");
    let mut command = Command::new(env!("CARGO_BIN_EXE_rolecall"));
    let expand = |word: &str| word.replace('@', if word.contains("://") { "@" } else { scenarios });
    command.current_dir(folder).args(words.split(' ').map(expand));
    command
}

pub fn rolecall(folder: impl AsRef<Path>, words: &str) -> Output {
    command(&folder, words).output().unwrap()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.into()).unwrap()
}

pub fn json_in(folder: impl AsRef<Path>, words: &str) -> Value {
    let output = rolecall(folder, &format!("{words} --json"));
    assert!(output.status.success(), "{words}: {}", text(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn json(words: &str) -> Value {
    json_in(".", words)
}

pub fn metric(words: &str, name: &str) -> f64 {
    json(words)["metrics"][name].as_f64().unwrap()
}

pub fn read(folder: impl AsRef<Path>, file: &str) -> String {
    std::fs::read_to_string(folder.as_ref().join(file)).unwrap()
}

/// The first metric of a run, at each sample.
pub fn series(words: &str) -> Vec<f64> {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, &format!("{words} --out ."));
    read(&folder, "metrics.csv")
        .lines()
        .skip(1)
        .map(|row| row.split(',').nth(1).unwrap().parse().unwrap())
        .collect()
}

/// Asserts that a command exits with 2, and that its error says `cause`.
pub fn assert_refused(folder: impl AsRef<Path>, words: &str, cause: &str) {
    let output = rolecall(folder, words);
    let error = text(&output.stderr);
    assert!(output.status.code() == Some(2) && error.contains(cause), "{words}: {error}");
}

/// Runs a script, in which `rolecall` is the program.
pub fn shell(folder: impl AsRef<Path>, script: &str) -> Command {
    let programs = Path::new(env!("CARGO_BIN_EXE_rolecall")).parent().unwrap().display();
    let path = format!("{programs}:{programs}/examples:{}", std::env::var("PATH").unwrap());
    let mut command = Command::new("sh");
    command.current_dir(folder).env("PATH", path).args(["-c", script]);
    command
}

/// A folder with `m.toml`, which is `model` and then an agent type `a` in the role `g/a`, and its script.
pub fn scripted_model(model: &str, agents: &str, script: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let model = format!("{model}\n[agents.a]\nrole = 'g/a'\n{agents}");
    std::fs::write(folder.path().join("m.toml"), model).unwrap();
    std::fs::write(folder.path().join("a.luau"), script).unwrap();
    folder
}

/// Copies the program into a folder as `rebuilt`, with one more byte at its end.
pub fn rebuild(folder: impl AsRef<Path>) {
    let copy = shell(folder, r#"cp "$(command -v rolecall)" rebuilt && echo >> rebuilt"#).status();
    assert!(copy.unwrap().success());
}

pub fn with_files(folder: tempfile::TempDir, files: &[(&str, &str)]) -> tempfile::TempDir {
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}
