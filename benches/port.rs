//! Runs a port of 100 vehicles and one of 1,000, and a system through a quiet day and a quiet year.

use rolecall::lab::{Run, Scenario};
use rolecall_benches::timing::{is_wanted, race};
use std::time::Duration;

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

/// The parameters of a port with so many tens of vehicles.
type Growth = fn(usize) -> Vec<(&'static str, usize)>;

const PORTS: [(&str, Growth); 5] = [
    ("more quays", |tens| vec![("quays", tens), ("lose", 4)]),
    ("larger quays", |tens| {
        vec![("cranes_per_quay", tens), ("vehicles_per_quay", 5 * tens), ("lose", 2 * tens)]
    }),
    ("failures", |tens| {
        vec![
            ("quays", tens),
            ("platoons_per_quay", 1),
            ("vehicles_per_quay", 10),
            ("fail_every", 20_000 / tens),
        ]
    }),
    ("a breakdown", |tens| vec![("quays", tens), ("fail_every", 10), ("until", 3600)]),
    ("too few vehicles", |tens| {
        vec![("quays", tens), ("vehicles_per_quay", 10), ("crane_s", 60), ("lose", 4)]
    }),
];

/// The time of a run, by default of twelve hours, and the most bytes that it needs.
fn run(params: &[(&str, usize)], seed: u64) -> (Duration, usize) {
    let catalogue = rolecall_demos::catalogue();
    let scenario = params.iter().fold(Scenario::new("port").seed(seed), |it, (name, value)| {
        if *name == "until" { it.until(value) } else { it.set(name, value) }
    });
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    let report = Run::new(&catalogue, &scenario)
        .expect("valid parameters")
        .execute()
        .expect("no file is written");
    assert!(report.metric("delivered") > Some(0.0));
    (report.elapsed, HEAP.peak_usage() - before)
}

/// The microgrid's last disturbance is in its first day.
fn quiet(until: &str) -> Duration {
    let catalogue = rolecall_demos::catalogue();
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../demos/systems/microgrid.toml");
    let scenario = Scenario::open(file).expect("a bundled file").until(until);
    let report = Run::new(&catalogue, &scenario)
        .expect("a valid time")
        .execute()
        .expect("no file is written");
    assert_eq!(report.metric("outages"), Some(2.0));
    report.elapsed
}

fn main() {
    println!(
        "{:18} {:>28} {:>28} {:>6} {:>20} {:>6}",
        "median (quartiles)", "100 vehicles", "1,000", "ratio", "peak heap", "ratio"
    );
    for (name, growth) in PORTS.into_iter().filter(|(name, _)| is_wanted(name)) {
        let (small, large) = (growth(10), growth(100));
        let [few, many] =
            race(9, [&mut |seed| run(&small, seed).0, &mut |seed| run(&large, seed).0]);
        let [less, more] = [small, large].map(|params| run(&params, 0).1 as f64 / 1e6);
        let (heap, ratio) = (format!("{less:.2} and {more:.2} MB"), many.median() / few.median());
        println!("{name:18} {few:>28} {many:>28} {ratio:6.1} {heap:>20} {:6.1}", more / less);
    }
    if is_wanted("quiet") {
        let [day, year] = race(51, [&mut |_| quiet("1d"), &mut |_| quiet("1y")]);
        println!(
            "{:18} {day:>28} {year:>28} {:6.2}",
            "a quiet day, year",
            year.median() / day.median()
        );
    }
}
