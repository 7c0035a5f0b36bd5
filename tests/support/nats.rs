//! A real NATS server on loopback, for the tests and benchmarks that need one.
#![allow(dead_code, reason = "each of them uses a part")]

use std::{
    process::{Child, Command},
    time::{Duration, Instant},
};

/// Waits until `look` finds something. Only a test that is about to fail waits for a minute.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A process that is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    pub fn signal(&self, signal: &str) {
        let script = format!("kill -{signal} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Nats {
    process: Option<Process>,
    folder: tempfile::TempDir,
    flags: &'static [&'static str],
    pub port: String,
}

impl Nats {
    pub fn start(flags: &'static [&'static str]) -> Self {
        let mut it =
            Self { process: None, folder: tempfile::tempdir().unwrap(), flags, port: "-1".into() };
        it.restart();
        it
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// On the same port, with the same store.
    pub fn restart(&mut self) {
        self.kill();
        let log = self.folder.path().join("log");
        _ = std::fs::remove_file(&log);
        let mut server = Command::new("nats-server");
        server.args(["-a", "127.0.0.1", "-p", &self.port, "-js", "-sd"]).arg(self.folder.path());
        self.process = Some(Process::start(server.arg("-l").arg(&log).args(self.flags)));
        let log = eventually(|| {
            std::fs::read_to_string(&log).ok().filter(|it| it.contains("Server is ready"))
        });
        let (_, rest) = log.split_once("client connections on 127.0.0.1:").unwrap();
        self.port = rest.lines().next().unwrap().into();
    }
}
