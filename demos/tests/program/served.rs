//! A served run, driven from a second process.

use super::*;
use serde_json::json;
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
};
use tempfile::TempDir;

/// It has its own folder as `--out`, so commands in that folder need no `--to`.
pub struct Served {
    pub folder: TempDir,
    pub process: Child,
    pub url: String,
}

impl Served {
    pub fn start(words: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for file in ["hunter.luau", "hunter.wasm", "vickrey.luau"] {
            fs::copy(format!("inject/{file}"), folder.path().join(file)).unwrap();
        }
        let mut run = command(&folder, &format!("run {words} --serve --out . --json"));
        let mut process = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.as_mut().unwrap()).lines();
        let url = lines.find_map(|line| Some(line.unwrap().strip_prefix("serving: ")?.into()));
        Self { folder, process, url: url.unwrap() }
    }

    pub fn json(&self, words: &str) -> Value {
        json_in(&self.folder, words)
    }

    fn lines(&self, words: &str) -> Vec<Value> {
        let output = rolecall(&self.folder, &format!("{words} --json"));
        text(&output.stdout).lines().map(|line| line.parse().unwrap()).collect()
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = read(&self.folder, file);
        assert!(text.contains(old));
        fs::write(self.folder.path().join(file), text.replace(old, new)).unwrap();
    }

    fn states(&self, agents: &Value) -> Vec<Value> {
        let state = |id| self.json(&format!("inspect {id}"))["state"].take();
        agents.as_array().unwrap().iter().map(state).collect()
    }

    pub fn stop(&mut self) -> Value {
        self.json("ctl stop");
        let report = serde_json::from_reader(self.process.stdout.take().unwrap()).unwrap();
        assert!(self.process.wait().unwrap().success());
        report
    }

    /// The status of the answer to a request that is written by hand.
    pub fn status(&self, method: &str, path: &str, headers: &str) -> u16 {
        let host = self.url.split('/').nth(2).unwrap();
        let own_host =
            if headers.contains("Host:") { String::new() } else { format!("Host: {host}\r\n") };
        let (mut stream, mut line) = (TcpStream::connect(host).unwrap(), [0; 12]);
        write!(stream, "{method} {path} HTTP/1.1\r\n{own_host}{headers}\r\n").unwrap();
        stream.read_exact(&mut line).unwrap();
        text(&line[9..]).parse().unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn a_live_run_with_all_kinds_of_change_replays_and_resumes_to_its_digest_without_its_files() {
    let mut run = Served::start("wolf-sheep --set sheep=200 --until 12 --paused");
    for words in [
        "launch wolf --count 3",
        "ctl step 2",
        "inject hunter.luau --role meadow/wolf --count 4",
        "inject hunter.wasm --as stalker --role meadow/wolf --count 4",
        "ctl step 2",
        "ctl activator meadow/wolf=events",
        "ctl set regrow=5",
    ] {
        run.json(words);
    }
    run.edit("hunter.luau", "SIGHT = 2", "SIGHT = 4");
    run.json("inject hunter.luau");
    run.json("ctl step 1");
    assert_eq!(run.json("ctl status")["guests"], json!({"hunter": 4, "stalker": 4}));
    run.json("ctl save midway");
    run.json("ctl step 100");
    let report = run.stop();
    ["hunter.luau", "hunter.wasm"]
        .iter()
        .for_each(|it| fs::remove_file(run.folder.path().join(it)).unwrap());

    for words in ["replay . --out again", "resume midway --out resumed", "replay resumed"] {
        assert_eq!(run.json(words)["digest"], report["digest"], "{words}");
    }
    assert_eq!(read(&run.folder, "again/metrics.csv"), read(&run.folder, "metrics.csv"));
    assert_eq!(
        read(&run.folder, "resumed/interventions.jsonl"),
        read(&run.folder, "interventions.jsonl")
    );
    run.json("report .");
    assert!(read(&run.folder, "report.html").contains("inject 4 × hunter as meadow/wolf"));
}

#[test]
fn a_scripted_newcomer_has_the_role_and_the_state_that_the_model_declares() {
    let run = Served::start("@scripted/sugar.toml --paused");
    let newcomers = run.json("launch forager --state name=Ann")["agents"].take();
    assert_eq!(run.states(&newcomers), [json!({"name": "Ann", "wealth": 5})]);
}

#[test]
fn a_trace_to_a_role_has_the_mail_that_its_players_were_sent_by_identity() {
    let script = "return {
        step = function(self, cx) if cx:id() == 1 then cx:send(0, 'hello') end end,
        receive = function() end,
    }";
    let model = scripted_model("[agents.b]\nrole = 'g/b'\nscript = 'a.luau'", "", script);
    let run = Served::start(&format!("{}/m.toml --paused", model.path().display()));
    run.json("ctl step 2");
    let lines = run.lines("trace --to-role g/b --no-follow");
    assert_eq!(Vec::from_iter(lines.iter().map(|it| &it["to_role"])), ["g/b"; 2]);
    assert!(run.lines("trace --to-role g/a --no-follow").is_empty());
}

#[test]
fn hunters_join_a_run_and_eat_and_keep_their_state_through_swaps_between_engines() {
    let mut run = Served::start(
        "wolf-sheep --set side=40 --set sheep=600 --set wolves=0 --until 1e6 --paused",
    );
    assert_eq!(
        run.json("launch wolf --role meadow/wolf --count 7")["agents"].as_array().unwrap().len(),
        7
    );
    let hunters = run.json("inject hunter.luau --role meadow/wolf --count 4")["agents"].take();
    assert_eq!(run.json("ctl status")["roles"], json!({"meadow/sheep": 600, "meadow/wolf": 11}));
    let meals =
        |states: &[Value]| states.iter().map(|it| it["meals"].as_u64().unwrap()).sum::<u64>();

    run.edit("hunter.luau", "SIGHT = 2", "SIGHT = 4");
    let mut eaten = 0;
    for file in ["hunter.wasm", "hunter.luau", "hunter.wasm"] {
        run.json("ctl step 15");
        let before = run.states(&hunters);
        assert!(meals(&before) > eaten, "before {file}");
        run.json(&format!("inject {file}"));
        let energies =
            |states: &[Value]| Vec::from_iter(states.iter().map(|it| it["energy"].as_f64()));
        let after = run.states(&hunters);
        assert_eq!((meals(&after), energies(&after)), (meals(&before), energies(&before)));
        eaten = meals(&after);
    }

    run.json("ctl resume");
    run.json("inject hunter.luau --role meadow/wolf");
    assert_eq!(run.json("ctl status")["state"], "running");
    assert_eq!(run.stop()["status"], "stopped");
    let log: Vec<Value> =
        read(&run.folder, "interventions.jsonl").lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!(
        json!(log),
        read(&run.folder, "run.json").parse::<Value>().unwrap()["interventions"]
    );
    assert_eq!((log.len(), &log[3]["time"]), (6, &json!(30)));
    assert_eq!(log[3]["change"]["inject"][0]["text"], read(&run.folder, "hunter.luau"));
    assert!(!run.folder.path().join("live.json").exists());
}

#[test]
fn an_injected_broker_closes_deals_and_the_trace_shows_the_conversation() {
    let run = Served::start("market --set clients=20 --set providers=3 --paused");
    let broker = run.json("inject vickrey.luau --role market/broker")["agents"][0].take();
    assert_eq!(run.json("ctl step 3")["metrics"]["deals"], 60);
    let own = run.lines(&format!("trace --agent {broker} --from market/client --no-follow"));
    assert!(!own.is_empty() && run.states(&json!([broker]))[0]["deals"] == own.len());

    let talk = run.lines(&format!("trace --conversation {} --no-follow", own[0]["conversation"]));
    let types = Vec::from_iter(talk.iter().map(|line| line["type"].as_str().unwrap()));
    assert_eq!(
        types,
        ["request", "offer", "offer", "offer", "bid", "bid", "bid", "offer", "delivery"]
    );
    let mut bids =
        Vec::from_iter(talk[4..7].iter().map(|it| it["body"]["price"].as_f64().unwrap()));
    bids.sort_by(f64::total_cmp);
    assert_eq!(talk[8]["body"]["price"], bids[1]);

    let causes = run.lines(&format!("trace --causes {}", talk[8]["id"]));
    assert_eq!((causes.len(), &causes[0], &causes[4]), (5, &talk[0], &talk[8]));
    let diagram = run.json(&format!("trace --conversation {} --mermaid", own[0]["conversation"]));
    assert_eq!(diagram["mermaid"].as_str().unwrap().matches("->>").count(), 9);
}

#[test]
fn a_run_that_is_watched_traced_paused_and_stepped_ends_like_a_plain_one() {
    for model in [
        "market --until 12",
        "wolf-sheep --until 40",
        "port --set lose=3 --until 3h",
        "queue --until 50",
    ] {
        let mut run = Served::start(&format!("{model} --seed 3 --paused"));
        let trace = command(&run.folder, "trace --json --last 100000")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let trace = std::thread::spawn(|| trace.wait_with_output().unwrap());
        for order in ["step", "step 4", "pace 3", "resume", "pause", "pace max", "step 2", "resume"]
        {
            run.json(&format!("ctl {order}"));
            for route in
                ["page/frame?seen=0", "page/glance", "page/system", "mail?last=9", "inspect?role=x"]
            {
                _ = ureq::get(format!("{}{route}", run.url)).config().proxy(None).build().call();
            }
        }
        let (trace, plain) = (trace.join().unwrap(), json(&format!("run {model} --seed 3")));
        let status = run.json("ctl status");
        assert_eq!(
            (&status["state"], &status["digest"]),
            (&json!("finished"), &plain["digest"]),
            "{model}"
        );
        let trace = text(&trace.stdout);
        let letters = trace.lines().filter(|line| !line.contains("rolecall/scheduler"));
        assert_eq!(plain["mail"]["handled"], letters.count(), "{model}");
        assert_eq!(run.stop()["digest"], plain["digest"]);

        let folder = tempfile::tempdir().unwrap();
        json_in(&folder, &format!("run {model} --seed 3 --out ."));
        assert_eq!(read(&run.folder, "metrics.csv"), read(&folder, "metrics.csv"), "{model}");
    }
}

#[test]
fn every_route_refuses_a_request_without_the_token_or_from_elsewhere_or_too_large() {
    let run = Served::start("port --paused");
    let token = run.url.split('/').nth(3).unwrap();
    let files = fs::read_dir("../console/page")
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    let routes =
        ["", "alive", "status", "control", "change", "inspect", "trace", "mail"].map(String::from);
    let page = [
        "model",
        "glance",
        "curves?run=1",
        "chart",
        "samples",
        "record",
        "programs",
        "system",
        "frame",
        "lines",
        "pick",
        "compare",
        "first",
    ]
    .map(|it| format!("page/{it}"));
    for route in routes
        .into_iter()
        .chain(page)
        .chain(files.filter(|it| !it.ends_with(".ts") && it != "index.html"))
    {
        let (method, path) = (
            if ["control", "change", "page/compare", "page/first"].contains(&&*route) {
                "POST"
            } else {
                "GET"
            },
            format!("/{token}/{route}"),
        );
        assert!([200, 204, 400, 415].contains(&run.status(method, &path, "")), "{route}");
        for other in [
            format!("/{route}"),
            format!("/{}/{route}", "0".repeat(32)),
            format!("/{}/{route}", &token[1..]),
        ] {
            assert_eq!(run.status(method, &other, ""), 403, "{other}");
        }
        for header in [
            "Origin: http://example.org",
            "Origin: null",
            "Origin: http://127.0.0.1:1",
            "Host: example.org",
        ] {
            assert_eq!(
                run.status(method, &path, &format!("{header}\r\n")),
                403,
                "{route}, {header}"
            );
        }
        assert_eq!(run.status(method, &path, "Content-Length: 8388609\r\n"), 413, "{route}");
    }
    let chunked = format!("Transfer-Encoding: chunked\r\n\r\n800001\r\n{}", " ".repeat(0x800001));
    assert_eq!(run.status("POST", &format!("/{token}/change"), &chunked), 413);
    assert_eq!(run.json("ctl status")["time"], 0);

    assert!(run.url.starts_with("http://127.0.0.1:"));
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(
            &run.folder.path().join("live.json").metadata().unwrap()
        ) & 0o777,
        0o600
    );
}

#[test]
fn a_refused_command_names_the_cause_and_changes_nothing() {
    let run = Served::start("wolf-sheep --until 5 --paused");
    fs::write(run.folder.path().join("bad.luau"), "return {\n  step = = 1 }").unwrap();
    fs::write(run.folder.path().join("bad.wasm"), "text").unwrap();
    let digest = run.json("ctl status")["digest"].take();
    for (words, cause) in [
        ("launch wolfe --role meadow/wolf", "did you mean `wolf`?"),
        ("launch wolf --role meadow/wolves", "did you mean `meadow/wolf`?"),
        ("launch wolf --count -1", "--count: must be"),
        ("launch wolf --state enrgy=3", "did you mean `energy`?"),
        ("launch wolf --state energy=lots", "the state does not fit"),
        ("inject bad.luau", "bad.luau:2:"),
        ("inject bad.wasm", "bad.wasm is not valid WebAssembly"),
        ("inject hunter.luau --role meadow/wolff", "did you mean `meadow/wolf`?"),
        ("inject hunter.luau --count 2", "needs a role"),
        ("inject hunter.luau --as wolf", "is a type in Rust"),
        ("inject gone.luau", "cannot read gone.luau"),
        ("kill 99999", "there is no agent 99999"),
        ("inspect 99999", "there is no agent 99999"),
        ("ctl set side=9", "`side` cannot change in a live run or a fork; these can: regrow"),
        ("ctl set regrow=0", "regrow: must be a whole number from 1"),
        ("ctl activator meadow/wolf=shufled", "did you mean `shuffled`?"),
        ("ctl fail 0", "no system of systems"),
        ("ctl pace 0", "pace: must be"),
        ("trace --from wolf", "did you mean `meadow/wolf`?"),
        ("ctl status --to elsewhere", "no run is served from elsewhere"),
        ("run wolf-sheep --serve nowhere", "cannot listen at `nowhere`"),
        ("run wolf-sheep --serve --out .", "still running"),
    ] {
        assert_refused(&run.folder, words, cause);
    }
    let status = run.json("ctl status");
    assert_eq!((&status["digest"], &status["guests"]), (&digest, &json!({})));

    assert_eq!(run.json("ctl step 9")["state"], "finished");
    assert_refused(&run.folder, "launch wolf", "the run has finished, at time 5");
    run.json("ctl until 8");
    assert_eq!(run.json("ctl step 9")["digest"], json("run wolf-sheep --until 8")["digest"]);
}

#[test]
fn a_watched_file_is_injected_on_each_save_and_a_broken_save_leaves_the_old_code() {
    let mut run = Served::start("wolf-sheep --paused");
    let mut watch = command(&run.folder, "inject hunter.luau --role meadow/wolf --watch --json");
    let mut watch = watch.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut errors = BufReader::new(watch.stderr.take().unwrap()).lines();
    let hunters = answers.next().unwrap().unwrap().parse::<Value>().unwrap()["agents"].take();

    run.edit("hunter.luau", "return {\n", "return {{\n");
    assert!(errors.next().unwrap().unwrap().contains("hunter.luau:"));
    assert_eq!(run.json("ctl step")["removals"], 0);
    run.edit(
        "hunter.luau",
        "return {{\n",
        "return { migrate = function(self) self.swaps = 1 end,\n",
    );
    assert!(answers.next().unwrap().unwrap().contains("\"agents\":[]"));
    assert_eq!(run.states(&hunters)[0]["swaps"], 1);
    run.stop();
    assert!(watch.wait().unwrap().success());
}

#[test]
fn a_trace_shows_commands_as_mail_to_the_scheduler_and_leaves_looks_out() {
    let run = Served::start("schelling --paused");
    for words in ["ctl step 2", "ctl status", "ctl set wants=4", "ctl pause"] {
        run.json(words);
    }
    let lines = run.lines("trace --to-role rolecall/scheduler --no-follow");
    let seen = Value::from_iter(lines.iter().map(|line| json!([line["time"], line["body"]])));
    assert_eq!(seen, json!([[0.0, {"step": 2}], [2.0, {"set": ["wants", "4"]}], [2.0, "pause"]]));
}
