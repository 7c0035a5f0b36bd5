//! The market's three sides, each in a process.

use crate::*;
use serde_json::json;
use std::{
    io::{BufRead, BufReader},
    sync::{Arc, Mutex},
};

/// With the latest line that it has printed.
struct Side(Process, Arc<Mutex<Value>>);

impl Side {
    fn start(nats: &Nats, side: &str) -> Self {
        let example =
            Path::new(env!("CARGO_BIN_EXE_rolecall")).with_file_name("examples/market_node");
        let mut process = Process::start(
            Command::new(example)
                .args([&nats.url(), side])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped()),
        );
        let (lines, latest) = (
            BufReader::new(process.0.stdout.take().unwrap()).lines(),
            Arc::<Mutex<Value>>::default(),
        );
        let shared = latest.clone();
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .for_each(|it| *shared.lock().unwrap() = it.parse().unwrap_or_default())
        });
        Self(process, latest)
    }

    fn get(&self, pointer: &str) -> Value {
        self.1.lock().unwrap().pointer(pointer).cloned().unwrap_or_default()
    }

    fn count(&self, pointer: &str) -> u64 {
        self.get(pointer).as_u64().unwrap_or(0)
    }

    #[track_caller]
    fn sees(&self, players: [usize; 3]) {
        eventually(|| (self.get("/players") == json!(players)).then_some(()));
    }
}

fn market(nats: &Nats) -> [Side; 3] {
    let sides = ["clients", "brokers", "providers"].map(|side| Side::start(nats, side));
    eventually(|| (sides[0].count("/deals") > 100).then_some(()));
    sides
}

/// Once the clients are gone all comes to rest, and then every letter must be accounted for.
fn assert_accounted_for([mut clients, brokers, providers]: [Side; 3]) {
    drop(clients.0.0.stdin.take());
    [&brokers, &providers].into_iter().for_each(|side| side.sees([0, 2, 10]));
    let is_whole =
        |it: &Side| it.count("/mail/sent") == it.count("/mail/handled") + it.count("/mail/dead");
    eventually(|| (is_whole(&brokers) && is_whole(&providers)).then_some(()));
    // Providers hear from brokers alone, and brokers write to nobody else.
    let counted = || providers.count("/traffic/received") + providers.count("/traffic/lost");
    eventually(|| {
        (counted() == brokers.count("/traffic/sent") && brokers.count("/traffic/unconfirmed") == 0)
            .then_some(())
    });
}

#[test]
#[ignore = "it needs nats-server"]
fn deals_are_closed_across_three_processes_and_damaged_frames_are_dead_letters() {
    let nats = Nats::start(&[]);
    let sides = market(&nats);
    assert_eq!(sides[1].count("/mail/dead"), 0);
    let frames: [&[u8]; 4] =
        [b"", b"hello", b"RC\x02\x00 from a later version", b"RC\x01\x00 with the wrong sum"];
    let _senders = frames.map(|frame| publish(&nats, "node.1", frame));
    eventually(|| {
        (sides[1].count("/traffic/damaged") == 4 && sides[1].count("/mail/dead") == 4).then_some(())
    });
    let deals = sides[0].count("/deals");
    eventually(|| (sides[0].count("/deals") > deals + 100).then_some(()));
    assert_accounted_for(sides);
}

#[test]
#[ignore = "it needs nats-server"]
fn a_paused_or_killed_node_leaves_and_returns() {
    let nats = Nats::start(&[]);
    let [clients, brokers, providers] = market(&nats);
    providers.0.signal("STOP");
    brokers.sees([20, 2, 0]);
    providers.0.signal("CONT");
    [&clients, &brokers, &providers].into_iter().for_each(|side| side.sees([20, 2, 10]));

    drop(clients);
    providers.sees([0, 2, 10]);
    let clients = Side::start(&nats, "clients");
    eventually(|| (clients.count("/deals") > 100).then_some(()));
    assert_accounted_for([clients, brokers, providers]);
}

#[test]
#[ignore = "it needs nats-server"]
fn what_a_restarted_server_loses_is_counted() {
    let mut nats = Nats::start(&[]);
    let sides = market(&nats);
    nats.kill();
    sides[0].sees([20, 0, 0]);
    nats.restart();
    sides.iter().for_each(|side| side.sees([20, 2, 10]));
    eventually(|| sides.iter().any(|side| side.count("/traffic/lost") > 0).then_some(()));
    assert_accounted_for(sides);
}
