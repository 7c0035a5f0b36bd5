//! Following a page of the manual, as a reader would.

use crate::support::*;
use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
};

/// Commands that build or install, and those that need what they made.
const SKIPPED: [&str; 6] =
    ["cargo ", "rustup ", "nats-server ", ".ci/", "cd ", "rolecall inject target/"];

/// What was left running.
struct Background(Vec<Child>);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|it| _ = it.kill().and_then(|()| it.wait()));
    }
}

fn run(folder: &Path, line: &str, shown: &[&str], background: &mut Background) {
    let line = line.split(" # ").next().unwrap().trim();
    let mut command = shell(folder, &format!("exec {}", line.trim_end_matches('&')));
    if SKIPPED.iter().any(|it| line.starts_with(it)) {
    } else if line.ends_with('&') {
        background.0.push(command.stdout(Stdio::null()).spawn().unwrap());
    } else if line.contains("--serve") {
        let child = background.0.push_mut(command.stderr(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|it| it.unwrap().starts_with("serving: ")), "{line}");
    } else if line.contains("--watch") {
        let child = background.0.push_mut(command.stdout(Stdio::piped()).spawn().unwrap());
        assert!(BufReader::new(child.stdout.as_mut().unwrap()).lines().next().is_some(), "{line}");
    } else {
        let output = command.output().unwrap();
        let printed = text(&output.stdout);
        // `diff` exits with 1 when it has found something.
        let status = Some(line.starts_with("rolecall diff").into());
        assert_eq!(output.status.code(), status, "{line}: {}", text(&output.stderr));
        for shown in shown.iter().filter(|it| **it != "…") {
            assert!(printed.lines().any(|it| it == *shown), "{line} lacks {shown:?}:\n{printed}");
        }
    }
}

/// Saves each block that names a `file:`, runs each command, and looks for the output that is shown.
pub fn follow(page: &str) {
    let (folder, mut background) = (tempfile::tempdir().unwrap(), Background(Vec::new()));
    if !page.contains("\nrolecall examples demos") {
        json_in(&folder, "examples demos");
    }
    for block in page.replace("\\\n", "").split("\n```").skip(1).step_by(2) {
        let (kind, body) = block.split_once('\n').unwrap();
        match kind.split_once(" file:") {
            Some((_, name)) => {
                let file = File::options().create(true).append(true).open(folder.path().join(name));
                writeln!(file.unwrap(), "{body}").unwrap();
            }
            None if kind == "sh" => {
                body.lines().for_each(|line| run(folder.path(), line, &[], &mut background))
            }
            None if kind == "console" => {
                for exchange in format!("\n{body}").split("\n$ ").skip(1) {
                    let lines = Vec::from_iter(exchange.lines());
                    run(folder.path(), lines[0], &lines[1..], &mut background);
                }
            }
            None => {}
        }
    }
}
