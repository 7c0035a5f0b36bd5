//! An outside process that drives one of the port's vehicles.

use super::*;
use serde_json::json;
use std::{
    io::{BufRead, BufReader},
    net::UdpSocket,
    process::Stdio,
    time::Duration,
};

/// A driver that never arrives, and that says what `answer` makes of each event and how often it has come.
fn with_driver(
    flags: &str,
    answer: impl Fn(u64, u32) -> Vec<String> + Send + Sync + 'static,
) -> Value {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let words = format!("run port --set driver={} {flags}", socket.local_addr().unwrap());
    let driver = std::thread::spawn(move || {
        let (mut buffer, mut tries) = ([0; 2000], std::collections::HashMap::new());
        loop {
            let (length, bridge) = socket.recv_from(&mut buffer).unwrap();
            let event: Value = serde_json::from_slice(&buffer[..length]).unwrap();
            let Some(number) = event["number"].as_u64() else { return };
            if number == 0 {
                assert_eq!(event, sample(0).parse::<Value>().unwrap());
            }
            let tries = *tries.entry(number).and_modify(|it| *it += 1).or_insert(1);
            answer(number, tries).iter().for_each(|it| _ = socket.send_to(it.as_bytes(), bridge));
        }
    });
    let report = text(&rolecall(".", &format!("{words} --json")).stdout).parse().unwrap();
    driver.join().unwrap();
    report
}

fn sample(line: usize) -> String {
    read("tests/samples/1", "datagrams.jsonl").lines().nth(line).unwrap().into()
}

#[test]
fn the_stored_answer_is_obeyed_and_garbled_ones_do_no_harm() {
    let stored = with_driver("--until 9", |number, _| {
        vec![if number == 0 { sample(1) } else { reply(number) }]
    });
    assert_eq!(stored["metrics"]["datagrams_malformed"], 0);
    for round in 0..random::rounds(1) {
        let rough = with_driver("--until 300", move |number, _| {
            let orders = r#"[["after",5,{"ring":true}],["wake_in",2],["query","around",[1,2]],["ask","a/b",1,2]]"#;
            let answer = format!(r#"{{"version":1,"number":{number},"do":{orders}}}"#);
            let answer = random::garble(&answer, &mut Rng::new(1000 * round + number));
            // A timer or a question brings another event, so only some may have them.
            let is_calm = number % 4 > 0;
            let calm = || answer.replace("after", "now").replace("ask", "now");
            vec![if is_calm { calm() } else { answer.clone() }, reply(number)]
        });
        // Mail that its receiver cannot read is the model's failure.
        let has_failed = rough["error"].as_str().is_some_and(|it| it.contains("malformed mail"));
        assert!(
            has_failed || rough["metrics"]["datagrams_malformed"].as_u64() > Some(100),
            "{rough}"
        );
    }
}

fn reply(number: u64) -> String {
    json!({"version": 1, "number": number}).to_string()
}

#[test]
fn lost_repeated_and_malformed_datagrams_are_counted_and_change_nothing() {
    let clean = with_driver("--until 30", |number, _| vec![reply(number)]);
    let rough = with_driver("--until 30", |number, tries| match (number, tries) {
        (3 | 4, 1) => Vec::new(),
        (6, 1) => vec![reply(5), reply(2), reply(6)],
        (8, 1) => vec!["{".into(), reply(99), reply(8).replace(":1,", ":2,"), reply(8)],
        (9, _) => {
            vec![json!({"version": 1, "number": 9, "do": [["fly"], ["send", 1.5, 1]]}).to_string()]
        }
        _ => vec![reply(number)],
    });
    let count = |name: &str| rough["metrics"][format!("datagrams_{name}")].as_u64().unwrap();
    assert!(count("lost") >= 2 && count("repeated") >= 2, "{rough}");
    assert_eq!((count("malformed"), count("late"), &rough["digest"]), (5, 0, &clean["digest"]));
    assert_eq!(rough["repeatable"], false);
}

#[test]
#[ignore = "it waits for the wall clock"]
fn a_process_that_pauses_in_lock_step_changes_nothing() {
    let clean = with_driver("--until 30", |number, _| vec![reply(number)]);
    let paused = with_driver("--until 30", |number, tries| {
        Vec::from_iter((number != 5 || tries > 90).then(|| reply(number)))
    });
    assert_eq!((&paused["digest"], &paused["disconnections"]), (&clean["digest"], &Value::Null));
}

#[test]
#[ignore = "it waits for the wall clock"]
fn the_loss_of_the_process_is_logged_and_told() {
    let (socket, folder) = (UdpSocket::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let run = format!("run port --set driver={} --until 30 --out .", socket.local_addr().unwrap());
    std::thread::spawn(move || {
        let (_, bridge) = socket.recv_from(&mut [0; 2000]).unwrap();
        socket.send_to(reply(0).as_bytes(), bridge).unwrap();
    });
    assert!(text(&rolecall(&folder, &run).stdout).contains("outside process lost"));
    let [logged, record] =
        ["interventions.jsonl", "run.json"].map(|it| read(&folder, it).parse::<Value>().unwrap());
    assert_eq!(
        record["disconnections"][0],
        json!({"time": logged["time"], "bridge": logged["change"]["disconnect"]})
    );
}

#[test]
fn a_paced_run_goes_on_without_an_answer_and_counts_it_as_late() {
    let report =
        with_driver("--until 100 --set driver_pace=100", |number, tries| match (number, tries) {
            (3, 1 | 2) => Vec::new(),
            _ => vec![reply(number)],
        });
    assert!(report["metrics"]["datagrams_late"].as_u64() > Some(0), "{report}");
    assert_eq!(report["metrics"]["failed"], 0);
}

#[test]
#[ignore = "it needs Python"]
fn the_python_vehicle_delivers_and_its_death_is_repaired() {
    let drive = |flags: &str, is_killed: bool| {
        let mut driver = Command::new("python3")
            .args(["bridge/driver.py", "0"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let address =
            BufReader::new(driver.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let mut run = command(
            &folder,
            &format!("run port --set driver={address} {flags} --trace mail --json"),
        );
        let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
        while is_killed
            && !std::fs::read_to_string(folder.path().join("mail"))
                .is_ok_and(|it| it.contains(r#"{"unloaded":"#))
        {
            assert!(run.try_wait().unwrap().is_none());
        }
        is_killed.then(|| driver.kill().unwrap());
        let report: Value =
            serde_json::from_slice(&run.wait_with_output().unwrap().stdout).unwrap();
        driver.wait().unwrap();
        report["metrics"].clone()
    };
    // Its acceleration adds four seconds to each leg, so its eighth delivery comes a minute later.
    let alone = drive("--set quays=1 --set vehicles_per_quay=1 --until 3750", false);
    assert_eq!((&alone["delivered"], &alone["failed"]), (&json!(7), &json!(0)));
    assert_eq!(
        metric("run port --set quays=1 --set vehicles_per_quay=1 --until 3750", "delivered"),
        8.0
    );
    let killed = drive("--until 48h", true);
    assert_eq!(["failed", "repairs_quay", "met"].map(|key| &killed[key]), [1, 1, 1]);
    assert!(killed["throughput"].as_f64() > Some(119.0));
}
