//! What a viewer costs a large run, and what Luau costs beside a bare loop.

use rolecall::{
    lab::{Run, Scenario},
    live::Console,
};
use rolecall_benches::{
    timing::{is_wanted, race},
    workload::WORKLOADS,
};
use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// Asks for what the page asks for, as often, and takes no time to draw.
fn view(url: &str, is_over: &AtomicBool) {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let get = |route: &str| {
        agent.get(format!("{url}{route}")).call().unwrap().body_mut().read_to_vec().unwrap()
    };
    let mut seen = 0;
    for round in (0..).take_while(|_| !is_over.load(Relaxed)) {
        let frame = serde_json::from_slice::<serde_json::Value>(&get(&format!(
            "page/frame?run=1&seen={seen}"
        )));
        seen = frame.map_or(seen, |frame| frame["number"].as_u64().unwrap());
        if round % 8 == 0 {
            get("page/glance");
            get("page/curves?run=1");
        }
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// The time by the wall's clock, set-up included.
fn watched(run: &Run) -> Duration {
    let (mut console, began, is_over) =
        (Console::bind("0").unwrap(), Instant::now(), AtomicBool::new(false));
    let live = run.start().unwrap();
    console.serve(&live).unwrap();
    live.resume().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| view(console.url(), &is_over));
        live.wait_for_pause().unwrap();
        is_over.store(true, Relaxed);
        began.elapsed()
    })
}

fn plain(run: &Run) -> Duration {
    let began = Instant::now();
    run.execute().unwrap();
    began.elapsed()
}

fn main() {
    let catalogue = rolecall_demos::catalogue();
    let run = |scenario: Scenario| Run::new(&catalogue, &scenario).unwrap();
    println!("{:32} {:>30} {:>30} {:>6}", "median (quartiles)", "this", "plain, or bare", "ratio");
    let model = Scenario::new;
    for (row, scenario) in [
        (
            "viewer, schelling 800,000",
            model("schelling").set("side", 1000).set("agents", 800_000).until(6),
        ),
        (
            "viewer, wolf-sheep 400 × 400",
            model("wolf-sheep")
                .set("side", 400)
                .set("sheep", 16_000)
                .set("wolves", 8000)
                .until(200),
        ),
        (
            "viewer, flocking 100,000",
            model("flocking").set("side", 2000).set("birds", 100_000).until(12),
        ),
        ("viewer, market 10,000", model("market").set("clients", 10_000).until(15)),
    ] {
        if is_wanted(row) {
            let run = run(scenario);
            let [watched, plain] = race(7, [&mut |_| watched(&run), &mut |_| plain(&run)]);
            println!(
                "{row:32} {watched:>30} {plain:>30} {:6.2}",
                watched.median() / plain.median()
            );
        }
    }
    let script =
        Scenario::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../cli/templates/scenario.toml"))
            .unwrap();
    for it in WORKLOADS.iter().filter(|it| it.model == "schelling") {
        let row = format!("luau, schelling {}", it.size);
        let given = ["side", "agents", "radius", "wants"].into_iter().zip(it.params);
        let script = given.fold(script.clone(), |script, (name, value)| script.set(name, value));
        let luau = |seed| {
            let report = run(script.clone().seed(seed)).execute().unwrap();
            (report.elapsed, vec![report.metric("alike").unwrap()])
        };
        if is_wanted(&row) {
            it.check("Luau", luau);
            let [luau, bare] =
                race(30, [&mut |seed| luau(seed).0, &mut |seed| it.bare[0].1(it.params, seed).0]);
            println!("{row:32} {luau:>30} {bare:>30} {:6.2}", luau.median() / bare.median());
        }
    }
}
