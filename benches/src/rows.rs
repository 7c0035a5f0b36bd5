//! The rows of the comparison. Other libraries join them as contenders.

use crate::{
    bare, events,
    mail::{self, Library, WORKS, Work},
    market, population,
    table::{
        Row,
        Target::{self, Ahead, AtMost},
        judge,
    },
    tables,
    workload::{Implementation, WORKLOADS, execute},
};
use rolecall::{lab::Scenario, schedule::Policy};
use std::{hint::black_box, time::Duration};

const FIRST: Target = Target::None;
const POPULATIONS: [(&str, u32); 3] =
    [("10 million", 10_000_000), ("1 million", 1_000_000), ("100,000", 100_000)];

/// Another simulator: its name, and its version of each model.
pub type Simulator = (&'static str, fn(&str) -> Implementation);
/// Another event simulator: its name, and its run for a seed.
pub type Calendar = (&'static str, fn(u64) -> Duration);

/// Another actor library.
pub struct Actors {
    /// Its name.
    pub name: &'static str,
    /// Its version of the workloads.
    pub run: Library,
    /// The most threads that it can spread one workload over.
    pub threads: usize,
    /// For the time of each workload.
    pub time: Target,
    /// For the memory of an idle actor.
    pub memory: Target,
}

const CHANNELS: Actors = Actors {
    name: "bare tokio",
    run: mail::channels,
    threads: 2,
    time: Target::None,
    memory: Target::None,
};

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// The three models at both sizes. All outcomes are checked before any is timed.
pub fn models(peers: &[Simulator]) {
    for it in &WORKLOADS {
        let lead = match (it.size, it.model) {
            ("small", _) => Target::None,
            (_, "flocking") => Ahead(2.5),
            _ => Ahead(3.0),
        };
        let mut row = Row::new(format!("{} {}", it.model, it.size), "ms", 30);
        if !row.is_due() {
            continue;
        }
        it.check("rolecall", |seed| it.rolecall(seed));
        row = row.with("rolecall", FIRST, |seed| ms(it.rolecall(seed).0));
        let limit = AtMost(if it.model == "flocking" { 1.5 } else { 2.0 });
        let bare = it
            .bare
            .iter()
            .zip([limit, Target::None])
            .map(|((name, run), target)| (*name, target, *run));
        for (name, target, run) in
            bare.chain(peers.iter().map(|(name, of)| (*name, lead, of(it.model))))
        {
            it.check(name, |seed| run(it.params, seed));
            row = row.with(name, target, move |seed| ms(run(black_box(it.params), seed).0));
        }
        row.run();
    }
}

/// `buffered` flocking on two threads and on one, which must agree.
pub fn threads() {
    let flock =
        Scenario::new("flocking").set("birds", 100_000).set("sight", 15).set("side", 2371.7);
    let flock = flock.activator("buffered").until(10);
    let run = |seed, threads| execute(&flock.clone().seed(seed), threads);
    let row = Row::new("buffered flocking, 100,000 birds", "ms", 7);
    if row.is_due() {
        assert_eq!(run(0, 1).digest, run(0, 2).digest);
    }
    row.with("two threads", FIRST, |seed| ms(run(seed, 2).elapsed))
        .with("one thread", Ahead(1.8), |seed| ms(run(seed, 1).elapsed))
        .run();
}

/// The four workloads of free agents, and the memory of an idle one.
pub fn actors(peers: &[Actors]) {
    let peers = || peers.iter().chain([&CHANNELS]);
    for (name, work) in WORKS {
        for (on, threads) in [("one thread", 1), ("two workers", 2)] {
            let each = |run: Library| {
                move |_| run(work, threads).0.as_secs_f64() * 1e9 / work.size() as f64
            };
            let row = Row::new(format!("{name}, {on}"), "ns each", 9).apart();
            let row = row.with("rolecall", FIRST, each(mail::rolecall));
            let able = peers().filter(|peer| peer.threads >= threads);
            able.fold(row, |row, peer| row.with(peer.name, peer.time, each(peer.run))).run();
        }
    }
    let idle = Work::Spawn { count: 100_000, greet: true };
    let each = |run: Library| move |_| run(idle, 1).1 / idle.size() as f64;
    let row = Row::new("idle free agent", "bytes", 3).apart().with(
        "rolecall",
        FIRST,
        each(mail::rolecall),
    );
    peers().fold(row, |row, peer| row.with(peer.name, peer.memory, each(peer.run))).run();
}

/// Entities that reschedule themselves.
pub fn events(peers: &[Calendar]) {
    let row =
        Row::new("events", "ms", 15).with("rolecall", FIRST, |seed| ms(events::rolecall(seed)));
    let row = row.with("bare heap", AtMost(1.5), |seed| ms(events::heap(seed)));
    peers
        .iter()
        .fold(row, |row, (name, run)| row.with(name, Ahead(10.0), |seed| ms(run(seed))))
        .run();
}

/// The market, with a tracer that has nothing to write and with none.
pub fn tracer() {
    Row::new("market tracer", "ms", 101)
        .with("matching nothing", FIRST, |seed| ms(market::run(seed, true)))
        .with("none", AtMost(1.05), |seed| ms(market::run(seed, false)))
        .run();
}

/// Memory and time as the population grows.
pub fn scale() {
    let row = Row::new("scale, held agent", "bytes beyond its own state", 1).apart();
    let add = |row: Row<'static>, &(name, count)| {
        row.with(name, AtMost(1.02), move |_| population::held_bytes(count))
    };
    let row = POPULATIONS.iter().fold(row, add).with("the limit", AtMost(1.0), |_| 64.0);
    row.run();
    let ratios = POPULATIONS.map(|(name, count)| {
        let (side, steps) = ((f64::from(count) / 0.8).sqrt().round(), 5);
        let each = |time: Duration| time.as_secs_f64() * 1e9 / f64::from(steps * count);
        let town = Scenario::new("schelling").set("side", side).set("agents", count);
        let town = town.set("radius", 2).set("wants", 8).until(steps);
        let params = [side, count.into(), 2.0, 8.0, steps.into()];
        let row = Row::new(format!("scale, schelling with {name}"), "ns a turn", 3).apart();
        row.with("rolecall", FIRST, |seed| each(execute(&town.clone().seed(seed), 1).elapsed))
            .with("bare, vectorised", Target::None, |seed| {
                each(bare::schelling::<true>(&params, seed).0)
            })
            .run()
            .map(|medians| medians[0] / medians[1])
    });
    if let [Some(most), _, Some(least)] = ratios {
        println!(
            "  {:47}   {}",
            "growth, beside the bare loop's",
            judge(most / least, AtMost(1.0))
        );
    }
}

/// A million agents in a table, and its memory. Outcomes must agree with the bare loop's within 2%.
pub fn tables() {
    type Ours = fn(&str, u64, usize) -> (Duration, Vec<f64>);
    let shuffled_schelling: Implementation = |params, seed| {
        let (whole, outcome) = bare::schelling::<true>(params, seed);
        (whole - bare::schelling::<true>(&[&params[..4], &[0.0]].concat(), seed).0, outcome)
    };
    let rows: [(&str, &str, Ours, Implementation, &[f64]); 4] = [
        ("schelling", "buffered", tables::schelling, bare::buffered_schelling, &tables::TOWN),
        ("schelling", "shuffled", tables::schelling, shuffled_schelling, &tables::TOWN),
        ("epidemic", "buffered", tables::epidemic, bare::epidemic::<true>, &tables::EPIDEMIC),
        ("epidemic", "shuffled", tables::epidemic, bare::epidemic::<false>, &tables::EPIDEMIC),
    ];
    for (model, policy, ours, bare, params) in rows {
        let row = Row::new(format!("table, {model}, {policy}"), "ns a turn", 3);
        if row.is_due() {
            let [ours, bare] = [ours(policy, 0, 1).1[0], bare(params, 0).1[0]];
            assert!((ours / bare - 1.0).abs() < 0.02, "{model}, {policy}: {ours} is not {bare}");
        }
        let each = |(time, _): (Duration, _)| ms(time) / params[params.len() - 1];
        let limit = AtMost(if policy == "buffered" { 1.25 } else { 1.5 });
        let row = row.with("rolecall", FIRST, |seed| each(ours(policy, seed, 1)));
        let row = row.with("bare", limit, |seed| each(bare(black_box(params), seed)));
        match policy {
            "buffered" => {
                row.with("on two threads", Target::None, |seed| each(ours(policy, seed, 2)))
            }
            _ => row,
        }
        .run();
    }
    for (count, name, policy) in [
        (100_000_000, "100 million", Policy::buffered()),
        (10_000_000, "10 million", Policy::shuffled()),
    ] {
        let row =
            Row::new(format!("table of {name}, {policy}"), "bytes beyond its columns", 1).apart();
        row.with("rolecall", FIRST, |_| tables::row_bytes(count, policy.clone()))
            .with("the limit", AtMost(1.0), |_| 16.0)
            .run();
    }
}

/// Births, deaths and changes of role at a steady population.
pub fn churn() {
    let row = Row::new("churn, time", "ns a change", 5).apart();
    let row = row.with("among 1 million", FIRST, |_| population::churn(1_000_000, 30_000).0);
    row.with("among 10,000", AtMost(1.25), |_| population::churn(10_000, 30_000).0).run();
    let row = Row::new("churn, memory among 10,000", "MB", 3).apart();
    row.with("6 million changes", FIRST, |_| population::churn(10_000, 60_000).1 / 1e6)
        .with("1 million changes", AtMost(1.02), |_| population::churn(10_000, 10_000).1 / 1e6)
        .run();
}
