//! The `rolecall` program and the market's nodes as real processes, on a real server.

mod lock_step;
#[path = "../support/manual.rs"]
mod manual;
mod market;
#[path = "../../../tests/support/nats.rs"]
mod nats;
#[path = "../support/mod.rs"]
mod support;
mod workers;

use nats::{Nats, Process, eventually};
use std::{io::Write, net::TcpStream, process::Stdio};
use support::*;

fn spawn(folder: impl AsRef<Path>, words: &str) -> Process {
    Process::start(command(folder, words).stdout(Stdio::piped()).stderr(Stdio::piped()))
}

/// Its exit status, and what it printed for `--json`.
fn outcome(mut process: Process) -> (Option<i32>, Value) {
    let status = eventually(|| process.0.try_wait().unwrap());
    (status.code(), serde_json::from_reader(process.0.stdout.take().unwrap()).unwrap())
}

/// Sends bytes in the server's own protocol, and stays connected until the stream is dropped.
fn publish(nats: &Nats, subject: &str, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(format!("127.0.0.1:{}", nats.port)).unwrap();
    let head = format!(
        "CONNECT {{\"verbose\":false}}\r\nPUB rolecall.default.{subject} {}\r\n",
        bytes.len()
    );
    stream.write_all(&[head.as_bytes(), bytes, b"\r\n"].concat()).unwrap();
    stream
}

#[test]
#[ignore = "it needs nats-server"]
fn the_manuals_commands_work() {
    let nats = Nats::start(&[]);
    manual::follow(&read("../docs", "cluster.md").replace("nats://127.0.0.1:4222", &nats.url()));
}
