//! A sweep's memory as it gets longer, and its speed on two threads.

use rolecall::lab::{Scenario, Sweep};
use rolecall_benches::timing::{is_wanted, race};
use std::{
    process::Command,
    time::{Duration, Instant},
};

fn sweep(scenario: &Scenario, threads: usize) -> Duration {
    let (catalogue, folder, began) =
        (rolecall_demos::catalogue(), tempfile::tempdir().unwrap(), Instant::now());
    let swept = Sweep::new(&catalogue, scenario, folder.path())
        .unwrap()
        .threads(threads)
        .execute()
        .unwrap();
    assert_eq!((swept.finished, swept.failed), (swept.runs, 0));
    began.elapsed()
}

fn tiny(runs: usize) -> Scenario {
    Scenario::new("schelling")
        .set("side", 5)
        .set("agents", 10)
        .until(2)
        .vary("wants", "0..9")
        .seeds(runs / 10)
}

/// The most resident memory of a process that does nothing else, in kB. It needs Linux.
fn peak(runs: usize) -> f64 {
    let child = Command::new(std::env::current_exe().unwrap())
        .env("RUNS", runs.to_string())
        .output()
        .unwrap();
    let status = String::from_utf8(child.stdout).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

fn main() {
    if let Ok(runs) = std::env::var("RUNS") {
        sweep(&tiny(runs.parse().unwrap()), 2);
        return print!("{}", std::fs::read_to_string("/proc/self/status").unwrap());
    }
    if is_wanted("memory") {
        let [few, many] = [10_000, 100_000].map(peak);
        println!(
            "memory: {few} kB for 10,000 runs, {many} kB for 100,000, ratio {:.2}\n",
            many / few
        );
    }
    println!("{:24} {:>30} {:>30} {:>6}", "median (quartiles)", "one thread", "two", "ratio");
    let usual = Scenario::new("schelling").vary("wants", "1..5").seeds(40);
    for (row, scenario) in [("200 runs of schelling", usual), ("10,000 tiny runs", tiny(10_000))] {
        if is_wanted(row) {
            let [one, two] = race(7, [&mut |_| sweep(&scenario, 1), &mut |_| sweep(&scenario, 2)]);
            println!("{row:24} {one:>30} {two:>30} {:6.2}", one.median() / two.median());
        }
    }
}
