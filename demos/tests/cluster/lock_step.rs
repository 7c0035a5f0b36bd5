//! One run on three nodes.

use crate::*;

fn nodes(nats: &Nats, folder: impl AsRef<Path>, words: &str, first: &str) -> [Process; 3] {
    let words = format!("run {words} --json --nats {} --nodes 3", nats.url());
    [0, 1, 2].map(|node| {
        spawn(&folder, &format!("{words} --node {node}{}", if node == 0 { first } else { "" }))
    })
}

/// What all three print.
fn run(nats: &Nats, folder: impl AsRef<Path>, words: &str, first: &str) -> Value {
    let [a, b, c] = nodes(nats, folder, words, first).map(outcome).map(|(code, mut report)| {
        assert_eq!(code, Some(0), "{report}");
        report["elapsed_ms"].take();
        report
    });
    assert!(a == b && b == c, "{a}\n{b}\n{c}");
    a
}

#[test]
#[ignore = "it needs nats-server"]
fn the_port_on_three_nodes_has_the_rates_that_arithmetic_gives_and_one_digest() {
    let (nats, folder) = (Nats::start(&[]), &tempfile::tempdir().unwrap());
    // A vehicle makes 7.5 moves an hour, and a quay needs eight of its ten.
    for (lose, repair, rate) in
        [(2, "none", 105.0), (4, "local", 105.0), (4, "escalate", 120.0), (6, "escalate", 105.0)]
    {
        let words = format!(
            "@port-starter.toml --set lose={lose} --set repair={repair} --set lose_at=8m --until 72m"
        );
        let report = run(&nats, folder, &words, " --out . --every 8m --force");
        let delivered = Vec::from_iter(
            read(folder, "metrics.csv")
                .lines()
                .skip(1)
                .map(|it| it.split(',').nth(1).unwrap().parse::<f64>().unwrap()),
        );
        assert_eq!((delivered[9] - delivered[5]) * 60.0 / 32.0, rate, "{words}");
        assert_eq!(report["messages"], json(&format!("run {words}"))["messages"]);
        if rate == 120.0 {
            assert_eq!(report["metrics"]["escalations"], 1);
            assert_eq!(run(&nats, folder, &words, "")["digest"], report["digest"]);
        }
    }
}

#[test]
#[ignore = "it needs nats-server"]
fn the_market_in_lock_step_closes_every_deal_even_across_a_restart_of_the_server() {
    let (mut nats, folder) = (Nats::start(&[]), &tempfile::tempdir().unwrap());
    let whole = run(&nats, folder, "market --set clients=10 --until 400", "");
    assert_eq!(
        (&whole["metrics"]["deals"], &whole["mail"]),
        (&4000.into(), &json("run market --set clients=10 --until 400")["mail"])
    );
    let broken = nodes(&nats, folder, "market --set clients=10 --until 400", " --trace mail");
    eventually(|| std::fs::metadata(folder.path().join("mail")).ok().filter(|it| it.len() > 0));
    nats.restart();
    let _sender = publish(&nats, "rounds", b"RC\x01\x00 with the wrong sum");
    assert!(broken.map(outcome).iter().all(|(_, report)| report["digest"] == whole["digest"]));
}

#[test]
#[ignore = "it needs nats-server"]
fn a_killed_a_paused_a_missing_or_an_unlike_node_is_named() {
    let (nats, folder) = (Nats::start(&[]), &tempfile::tempdir().unwrap());
    let assert_fails = |process, cause: &str| {
        let (code, report) = outcome(process);
        assert!(code == Some(1) && report["error"].as_str().unwrap().contains(cause), "{report}");
    };
    for (signal, cause) in
        [("KILL", "node 2 is lost"), ("STOP", "node 2 is lost"), ("INT", "node 2 was interrupted")]
    {
        let [a, b, c] = nodes(
            &nats,
            folder,
            &format!("market --until 1e9 --deployment {signal}"),
            &format!(" --trace {signal}"),
        );
        eventually(|| std::fs::metadata(folder.path().join(signal)).ok().filter(|it| it.len() > 0));
        c.signal(signal);
        [a, b].into_iter().for_each(|node| assert_fails(node, cause));
    }
    let [_first, second, _third] = nodes(&nats, folder, "market", " --seed 1");
    assert_fails(second, "node 0 has another model, version, seed or setting");
    let alone = format!("--json --nats {} --deployment x --wait 1 --node 0 --nodes 2", nats.url());
    assert_fails(spawn(folder, &format!("run market {alone}")), "node 1 has not come");
    assert_refused(folder, &format!("run life {alone}"), "placed on nodes");
}

#[test]
#[ignore = "it needs nats-server"]
fn a_node_that_is_alive_and_never_takes_its_turn_is_named() {
    use rolecall::{
        cluster::{Server, lock_step},
        lab::{Run, Scenario, Status},
    };
    let (nats, second) = (Nats::start(&[]), std::time::Duration::from_secs(1));
    let server = Server::new(&nats.url()).unwrap().wait(second).silence(second);
    let run = Run::new(&rolecall_demos::catalogue(), &Scenario::new("market")).unwrap();
    let [working, _stuck] = [0, 1].map(|node| lock_step(run.clone(), &server, node, 2).unwrap());
    let status = working.execute().unwrap().status;
    assert!(
        matches!(&status, Status::Failed(error) if error.contains("node 1 is stuck")),
        "{status:?}"
    );
}
