//! Sweeps and comparisons on workers.

use crate::*;
use rolecall::{
    cluster::{Server, Workers, work},
    lab::{Catalogue, Progress, Scenario, Sweep},
};
use std::{
    fs,
    io::{BufRead, BufReader, Read},
};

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
fn a_long_run_is_left_alone_and_one_that_keeps_killing_its_worker_is_a_failed_row_until_the_next_try()
 {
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
    let mut survivor = worker(&nats);
    assert_eq!(outcome(sweep).0, Some(1));
    assert!(read(folder, "runs.csv").contains("3 workers died"));
    let _again = spawn(folder, &format!("{} --nats {}", endless(folder), nats.url()));
    await_word(&mut survivor, "a.luau:1: began");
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

    let (server, progress) = (Server::new(&nats.url()).unwrap(), Progress::default());
    let (catalogue, scenario) = (rolecall_demos::catalogue(), Scenario::new("queue"));
    let sweep = Sweep::new(&catalogue, &scenario, folder.path().join("other")).unwrap();
    let sweep = sweep.executor(Workers::connect(&server).unwrap());
    let refusal = std::thread::scope(|scope| {
        scope.spawn(|| work(&Catalogue::new(), &server, 1, &progress).unwrap());
        let swept = sweep.execute();
        progress.interrupt();
        swept.unwrap_err().to_string()
    });
    assert!(refusal.contains("every worker refuses the work: unknown model `queue`"), "{refusal}");
    nats.kill();
    assert!(error(&nats, "--wait 1").contains("cannot connect to a NATS server"));
}

#[test]
#[ignore = "it needs nats-server"]
fn neither_a_worker_nor_a_node_with_other_code_takes_part() {
    let (nats, folder) = (Nats::start(&[]), &tempfile::tempdir().unwrap());
    rebuild(folder);
    let rebuilt = |words: &str| {
        let mut command = shell(folder, &format!("exec ./rebuilt {words} --nats {}", nats.url()));
        Process::start(command.stderr(Stdio::null()))
    };
    let run =
        |words: &str| outcome(spawn(folder, &format!("{words} --json --nats {}", nats.url())));
    let (_stale, sweep) = (rebuilt("worker --threads 1"), "sweep queue --until 9 --out out");
    assert!(run(sweep).1["error"].as_str().unwrap().contains("whose code is another"));
    assert_eq!(read(folder, "out/journal.jsonl"), "");
    let _fresh = worker(&nats);
    assert_eq!(run(sweep).1["finished"], 10);

    let _node = rebuilt("run market --nodes 2 --node 1");
    let error = run("run market --nodes 2 --node 0").1["error"].take();
    assert!(error.as_str().unwrap().contains("node 1 runs other code"), "{error}");
}

/// Asks JetStream something, and returns its answer.
fn jetstream(nats: &Nats, subject: &str, request: &str) -> Value {
    let mut stream = TcpStream::connect(format!("127.0.0.1:{}", nats.port)).unwrap();
    let head =
        format!("CONNECT {{\"verbose\":false}}\r\nSUB answer 1\r\nPUB $JS.API.{subject} answer");
    write!(stream, "{head} {}\r\n{request}\r\n", request.len()).unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    lines.find(|line| line.starts_with('{')).unwrap().parse().unwrap()
}

#[test]
#[ignore = "it needs nats-server"]
fn a_sweep_that_ends_leaves_the_tickets_of_others_in_the_queue_and_workers_drop_its_own() {
    let (nats, folder) = (Nats::start(&[]), &tempfile::tempdir().unwrap());
    let sweep = |flags: &str| {
        spawn(folder, &format!("sweep queue --until 9 --json --nats {} {flags}", nats.url()))
    };
    let waiting =
        || jetstream(&nats, "CONSUMER.INFO.rolecall_default.workers", "")["num_pending"].as_u64();
    let patient = sweep("--out a");
    eventually(|| waiting().filter(|it| *it == 10));
    assert_eq!(outcome(sweep("--out b --wait 1")).0, Some(1));
    assert!(waiting() >= Some(10));
    let _worker = worker(&nats);
    assert_eq!(outcome(patient).0, Some(0));
    let kept =
        || jetstream(&nats, "STREAM.INFO.rolecall_default", "")["state"]["messages"].as_u64();
    eventually(|| kept().filter(|it| *it == 0));
}

#[test]
#[ignore = "it needs nats-server"]
fn a_ticket_that_the_server_rejects_is_offered_again_and_in_the_end_reported() {
    let (nats, folder) = (Nats::start(&[]), &tempfile::tempdir().unwrap());
    let _workers = ["narrow", "shut"].map(|name| {
        let limit = if name == "narrow" { r#""max_msgs": 4, "discard": "new""# } else { r#""max_msg_size": 8"# };
        let config = format!(
            r#"{{"name": "rolecall_{name}", "subjects": ["rolecall.{name}.ticket.*"], "retention": "workqueue", {limit}}}"#
        );
        assert!(jetstream(&nats, &format!("STREAM.CREATE.rolecall_{name}"), &config)["error"].is_null());
        spawn(folder, &format!("worker --threads 1 --deployment {name} --nats {}", nats.url()))
    });
    let sweep = |flags: &str| {
        outcome(spawn(
            folder,
            &format!("sweep queue --until 9 --json --nats {} {flags}", nats.url()),
        ))
        .1
    };
    assert_eq!(sweep("--deployment narrow --out a")["finished"], 10);
    let error = sweep("--deployment shut --wait 2 --out b")["error"].take();
    assert!(error.as_str().unwrap().contains("does not take the runs"), "{error}");
}

#[test]
#[ignore = "it needs nats-server"]
fn half_of_a_client_certificate_is_refused() {
    let nats = Nats::start(&[]);
    for (set, lacking) in [("NATS_CERT", "without NATS_KEY"), ("NATS_KEY", "without NATS_CERT")] {
        let mut compare = command(".", &format!("compare queue --wait 1 --nats {}", nats.url()));
        let output = compare.env(set, "client.pem").output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains(lacking));
    }
}
