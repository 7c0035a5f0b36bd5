//! Sweeps and comparisons on workers.

use crate::*;
use std::{fs, io::Read};

fn worker(nats: &Nats) -> Process {
    spawn(std::env::temp_dir(), &format!("worker --threads 1 --nats {}", nats.url()))
}

#[test]
#[ignore = "it needs nats-server"]
fn rows_are_those_of_a_local_sweep_whoever_is_killed() {
    let (mut nats, folder) = (Nats::start(&[]), &tempfile::tempdir().unwrap());
    json_in(folder, "new . --script");
    let sweep = "sweep scenario.toml --vary agents=300,9999 --vary wants=1..4 --seeds 40 --until 8 --series --json";
    rolecall(folder, &format!("{sweep} --out local"));
    let sweep = format!("{sweep} --out remote --nats {}", nats.url());
    let lines = || {
        fs::read_to_string(folder.path().join("remote/journal.jsonl"))
            .unwrap_or_default()
            .lines()
            .count()
    };
    let goes_on = || {
        let before = lines();
        eventually(|| (lines() >= (before + 5).min(320)).then_some(()))
    };
    let (mut workers, first) = (Vec::from([(); 3].map(|()| worker(&nats))), spawn(folder, &sweep));
    goes_on();
    drop(first);
    let second = spawn(folder, &sweep);
    goes_on();
    workers[0] = worker(&nats);
    goes_on();
    nats.restart();
    let (code, report) = outcome(second);
    assert_eq!(
        (code, &report["finished"], &report["failed"], lines()),
        (Some(1), &320.into(), &160.into(), 320)
    );
    for file in ["runs.csv", "series.csv"] {
        assert_eq!(read(folder, &format!("remote/{file}")), read(folder, &format!("local/{file}")));
    }
}

#[test]
#[ignore = "it needs nats-server"]
fn files_and_results_larger_than_a_message_arrive_whole_and_no_secret_is_written() {
    let (nats, folder) =
        (Nats::start(&["--user", "ann", "--pass", "hush"]), &tempfile::tempdir().unwrap());
    let url = nats.url().replace("//", "//ann:hush@");
    let _worker = spawn(std::env::temp_dir(), &format!("worker --nats {url}"));
    fs::write(folder.path().join("big.rle"), "#C padding\n".repeat(250_000) + "x = 3, y = 1\n3o!")
        .unwrap();
    let sweep = "sweep life --set pattern=big.rle --set width=150 --set height=150 --until 1 --seeds 1 --agents";
    json_in(folder, &format!("{sweep} --out local"));
    json_in(folder, &format!("{sweep} --out remote --nats {url}"));
    assert!(read(folder, "remote/journal.jsonl").len() > 2 << 20);
    assert_eq!(read(folder, "remote/agents.csv"), read(folder, "local/agents.csv"));
    assert!(!read(folder, "remote/sweep.json").contains("hush"));

    let compare = "compare @port-day.toml --activators events,shuffled --seeds 3 --until 1h";
    assert_eq!(json(&format!("{compare} --nats {url}")), json(compare));
    let refused =
        text(&rolecall(folder, &format!("{compare} --nats {}", url.replace("ann", "bob"))).stderr);
    assert!(refused.contains("authorization") && !refused.contains("hush"), "{refused}");
}

/// A run of this model takes a thread for as long as it is let. Its set-up prints `began`.
fn endless(folder: &tempfile::TempDir) -> &'static str {
    fs::write(folder.path().join("m.toml"), "until = 1e9\n[agents.a]\nrole = 'a/b'").unwrap();
    fs::write(
        folder.path().join("a.luau"),
        "return { start = function() print('began') end, step = function() end }",
    )
    .unwrap();
    "sweep m.toml --seeds 1 --out . --json"
}

fn await_word(worker: &mut Process, word: &str) {
    let (mut said, log) = (String::new(), worker.0.stderr.as_mut().unwrap());
    while !said.contains(word) {
        let mut byte = [0];
        log.read_exact(&mut byte).unwrap();
        said.push(byte[0].into());
    }
}

#[test]
#[ignore = "it needs nats-server"]
fn a_long_run_is_left_alone_and_one_that_keeps_killing_its_worker_is_a_failed_row() {
    let (nats, folder) = (Nats::start(&[]), &tempfile::tempdir().unwrap());
    let sweep = spawn(folder, &format!("{} --nats {}", endless(folder), nats.url()));
    for death in 0..3 {
        let mut victim = worker(&nats);
        await_word(&mut victim, "a.luau:1: began");
        if death == 0 {
            let mut idle = worker(&nats);
            std::thread::sleep(std::time::Duration::from_secs(12));
            idle.signal("INT");
            assert!(
                !std::io::read_to_string(idle.0.stderr.take().unwrap()).unwrap().contains("began")
            );
        }
    }
    let _survivor = worker(&nats);
    assert_eq!(outcome(sweep).0, Some(1));
    assert!(read(folder, "runs.csv").contains("3 workers died"));
}

#[test]
#[ignore = "it needs nats-server"]
fn the_user_is_told_of_no_server_no_worker_and_a_worker_without_the_model() {
    let (mut nats, folder) = (Nats::start(&[]), &tempfile::tempdir().unwrap());
    let error = |nats: &Nats, flags: &str| {
        let (code, report) = outcome(spawn(
            folder,
            &format!("sweep queue --out . --json --nats {} {flags}", nats.url()),
        ));
        assert_eq!(code, Some(1));
        report["error"].as_str().unwrap().to_string()
    };
    assert!(error(&nats, "--wait 1").contains("there is no worker"));

    let (server, progress) =
        (rolecall::cluster::Server::new(&nats.url()).unwrap(), rolecall::lab::Progress::default());
    let refusal = std::thread::scope(|scope| {
        scope.spawn(|| {
            rolecall::cluster::work(&rolecall::lab::Catalogue::new(), &server, 1, &progress)
                .unwrap()
        });
        let refusal =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| error(&nats, "--wait 20")));
        progress.interrupt();
        refusal.unwrap()
    });
    assert!(refusal.contains("every worker refuses the work: unknown model `queue`"), "{refusal}");
    nats.kill();
    assert!(error(&nats, "--wait 1").contains("cannot connect to a NATS server"));
}
