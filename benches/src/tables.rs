//! Schelling and the epidemic as tables. Times are of the steps alone.

use crate::{population::with_scheduler, timing::resident, workload::execute};
use rolecall::{
    lab::Scenario,
    prelude::*,
    table::{Batch, Row, Rows, Table},
};
use std::{hint::black_box, time::Duration, time::Instant};

const ROLE: Role = Role::new("bench/row");
/// The side, the residents, the radius, the neighbours that each wants, and the steps.
pub const TOWN: [f64; 5] = [1118.0, 1e6, 2.0, 8.0, 20.0];
/// The people, their contacts, the first cases, the chances of infection and of recovery, and the steps.
pub const EPIDEMIC: [f64; 6] = [1e6, 8.0, 10_000.0, 0.05, 0.2, 30.0];

#[derive(Row)]
struct Resident {
    group: u8,
}

impl Table<Grid<u8>> for Resident {
    type Mail = ();

    fn mark(&self) -> impl Mark {
        self.group
    }

    fn step(_: Rows<Self>, cx: &mut Batch<(), Grid<u8>>) -> Result {
        let [radius, wants] = black_box([TOWN[2] as u32, TOWN[3] as u32]);
        let alike = cx.world().counts(cx.agents(), radius, |own, other| own == other);
        for row in cx.rows() {
            if alike[row] < wants
                && let Some(cell) = cx.world().random_vacancy(cx.rng())
            {
                cx.influence(row, Act::Move(cell));
            }
        }
        Ok(())
    }
}

/// The time, and the mean number of like neighbours at the end.
pub fn schelling(policy: &str, seed: u64, threads: usize) -> (Duration, Vec<f64>) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime");
    let run = || -> Result<_> {
        let town = Grid::new(Lattice::bounded(TOWN[0] as u32, TOWN[0] as u32)?);
        let mut scheduler = Scheduler::new(&Kernel::new(), town, seed)?;
        scheduler.set_threads(threads);
        let policy = if policy == "buffered" { Policy::buffered() } else { Policy::shuffled() };
        scheduler.add(Activator::new(ROLE, policy))?;
        (0..TOWN[1] as u32).try_for_each(|it| {
            scheduler.launch(ROLE, Resident { group: it as u8 % 2 }).map(drop)
        })?;
        let began = Instant::now();
        scheduler.run_until(TOWN[4])?;
        let (elapsed, town) = (began.elapsed(), scheduler.view().world());
        Ok((elapsed, Vec::from_iter(town.mean(|it| town.alike(it, TOWN[2] as u32) as f64))))
    };
    runtime.block_on(async { run() }).expect("no failure")
}

/// The time of a run less that of one that ends after a step, and the share who have recovered.
pub fn epidemic(policy: &str, seed: u64, threads: usize) -> (Duration, Vec<f64>) {
    let given =
        ["people", "contacts", "first_cases", "infection", "recovery"].into_iter().zip(EPIDEMIC);
    let model =
        given.fold(Scenario::new("epidemic"), |model, (name, value)| model.set(name, value));
    let run = |until: f64| {
        execute(&model.clone().activator(policy).seed(seed).until(until).every(until), threads)
    };
    let (whole, steps) = (run(EPIDEMIC[5]), EPIDEMIC[5] / (EPIDEMIC[5] - 1.0));
    ((whole.elapsed - run(1.0).elapsed).mul_f64(steps), Vec::from_iter(whole.metric("recovered")))
}

#[derive(Row)]
struct Ticker {
    ticks: u8,
}

impl Table for Ticker {
    type Mail = ();

    fn step(tickers: Rows<Self>, _: &mut Batch) -> Result {
        tickers.ticks.iter_mut().for_each(|it| *it += 1);
        Ok(())
    }
}

/// The bytes beyond its column of each of `count` agents, after some steps.
pub fn row_bytes(count: u32, policy: Policy) -> f64 {
    let run = |count, scheduler: &mut Scheduler| {
        scheduler.add(Activator::new(ROLE, policy.clone()))?;
        (0..count).try_for_each(|_| scheduler.launch(ROLE, Ticker { ticks: 0 }).map(drop))?;
        scheduler.run_until(3)?;
        assert_eq!(
            Probe::sum(ROLE, |it: &Ticker| it.ticks.into()).read(&scheduler.view()),
            Some(3.0 * f64::from(count))
        );
        Ok(resident())
    };
    let before = with_scheduler(0, async |scheduler| run(1, scheduler));
    (with_scheduler(0, async |scheduler| run(count, scheduler)) - before) / f64::from(count) - 1.0
}
