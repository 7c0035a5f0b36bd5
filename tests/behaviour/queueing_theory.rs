//! Queues whose figures are known exactly, and departures beside SimPy's.

use crate::{
    processes::{MAIN, scheduler},
    random::rounds,
};
use rolecall::{
    prelude::*,
    process::{Arrivals, Kind, Preemption, Resources, Statistics},
    schedule::View,
};
use std::sync::{Arc, Mutex};

const A: Resource = Resource::new("net/a");
const B: Resource = Resource::new("net/b");
const C: Resource = Resource::new("net/c");
const SEEDS: u64 = 12;

fn figures<'a>(view: &View<'a>, resource: Resource) -> Statistics<'a> {
    view.agents::<Resources>(resource).next().unwrap().statistics(resource, view.now()).unwrap()
}

fn mean(view: &View, name: &str) -> f64 {
    view.observed(name).unwrap().mean().unwrap()
}

/// Launches customers at a rate, or ten at once if that is 0. Each figure's mean over the seeds must be
/// within four of its standard errors of the exact value, and those must be small enough to tell.
fn check<F: Future<Output = Result> + Send + 'static, const N: usize>(
    (kinds, rate): (Vec<Kind>, f64),
    customer: impl Fn(AsyncContext) -> F + Copy + Send + Sync + 'static,
    read: impl Fn(&View) -> [f64; N],
    exact: [f64; N],
) {
    let warm_up = Time::units(200);
    let resources = [A, B, C]
        .into_iter()
        .zip(kinds)
        .try_fold(Resources::default(), |all, it| all.with(it.0, it.1));
    let resources = resources.unwrap().warm_up(warm_up);
    let runs = Vec::from_iter((0..SEEDS).map(|seed| {
        let mut scheduler = scheduler(Policy::events(), resources.clone(), seed);
        scheduler.set_warm_up(warm_up);
        let source = async move |cx: AsyncContext| {
            let (mut arrivals, mut at_once) =
                (Arrivals::new(rate)?, 0..if rate == 0.0 { 10 } else { 0 });
            while at_once.next().is_some() || arrivals.next(&cx).await {
                cx.launch_async(MAIN, customer).await?;
            }
            Ok(())
        };
        scheduler.launch(MAIN, Process::new(source)).unwrap();
        scheduler.run_until(rounds(8000) as f64 / f64::max(rate, 0.7)).unwrap();
        read(&scheduler.view())
    }));
    for (at, exact) in exact.into_iter().enumerate() {
        let mean = runs.iter().map(|it| it[at]).sum::<f64>() / SEEDS as f64;
        let squares = runs.iter().map(|it| (it[at] - mean).powi(2)).sum::<f64>();
        let error = (squares / (SEEDS * (SEEDS - 1)) as f64).sqrt();
        println!("{mean:.6} ± {error:.6} for {exact}");
        assert!((mean - exact).abs() < 4.0 * error && error < 0.06 * exact);
    }
}

async fn visit(cx: &AsyncContext, resource: Resource, rate: f64) -> Result {
    if let Some(_server) = resource.acquire().wait(cx).await? {
        cx.sleep(cx.rng().exponential(rate)).await;
    }
    Ok(())
}

async fn customer(cx: AsyncContext) -> Result {
    visit(&cx, A, 1.0).await
}

fn turned_away(it: Statistics) -> f64 {
    it.turned_away() as f64 / (it.turned_away() as f64 + it.waits().count())
}

#[tokio::test]
async fn erlang_c() {
    let read = |view: &View| {
        let waits = figures(view, A).waits();
        [
            waits.mean(),
            waits.share_above(0.0),
            waits.share_above(1.0),
            figures(view, A).utilisation(),
        ]
        .map(Option::unwrap)
    };
    check((vec![Servers::new(3).into()], 2.4), customer, read, [1.078652, 0.647191, 0.355186, 0.8]);
}

#[tokio::test]
async fn room_for_six_in_all() {
    let read =
        |view: &View| [turned_away(figures(view, A)), figures(view, A).waits().mean().unwrap()];
    check((vec![Servers::new(3).room(3).into()], 2.4), customer, read, [0.090177, 0.291668]);
}

#[tokio::test]
async fn erlang_b() {
    check(
        (vec![Servers::new(3).room(0).into()], 2.4),
        customer,
        |it| [turned_away(figures(it, A))],
        [0.268406],
    );
}

#[tokio::test]
async fn erlang_a() {
    let impatient = async |cx: AsyncContext| {
        let claim = A.serve(cx.rng().exponential(1.0)).patience(cx.rng().exponential(0.5));
        claim.wait(&cx).await.map(drop)
    };
    let read = |view: &View| {
        let it = figures(view, A);
        [
            it.gave_up() as f64 / (it.gave_up() as f64 + it.waits().count()),
            it.queue().mean().unwrap(),
        ]
    };
    check((vec![Servers::new(3).into()], 3.0), impatient, read, [0.187268, 1.123606]);
}

/// Observes its time in the system, less `apart` of its work.
async fn of_two_classes(cx: &AsyncContext, work: f64, apart: f64) -> Result {
    let (began, is_high) = (cx.now(), cx.rng().chance(3.0 / 7.0));
    A.serve(work).priority(is_high.into()).wait(cx).await?;
    cx.observe(if is_high { "high" } else { "low" }, (cx.now() - began).as_f64() - apart);
    Ok(())
}

#[tokio::test]
async fn priority_without_and_with_preemption() {
    let read = |view: &View| [mean(view, "high"), mean(view, "low")];
    let waits = async |cx: AsyncContext| {
        let work = cx.rng().exponential(1.0);
        of_two_classes(&cx, work, work).await
    };
    check((vec![Servers::new(1).into()], 0.7), waits, read, [1.0, 3.333333]);
    let stays = async |cx: AsyncContext| of_two_classes(&cx, 1.0, 0.0).await;
    check(
        (vec![Servers::new(1).preempt(Preemption::Resume).into()], 0.7),
        stays,
        read,
        [1.214286, 3.095238],
    );
}

#[tokio::test]
async fn a_jackson_network() {
    let job = async |cx: AsyncContext| {
        let (began, mut next) = (cx.now(), Some(0));
        while let Some(node) = next {
            visit(&cx, [A, B, C][node], [2.0, 1.0, 1.5][node]).await?;
            let goes_on = cx.rng().chance([0.6, 0.5, 0.2][node]);
            next = if goes_on { Some((node + 1) % 3) } else { (node == 0).then_some(2) };
        }
        cx.observe("stay", (cx.now() - began).as_f64());
        Ok(())
    };
    check((vec![Servers::new(1).into(); 3], 1.0), job, |view| [mean(view, "stay")], [4.883022]);
}

#[tokio::test]
async fn machine_repair() {
    let machine = async |cx: AsyncContext| loop {
        cx.sleep(cx.rng().exponential(0.1)).await;
        cx.add_to_gauge("down", 1.0);
        visit(&cx, A, 1.0).await?;
        cx.add_to_gauge("down", -1.0);
    };
    check((vec![Servers::new(2).into()], 0.0), machine, |view| [mean(view, "down")], [1.038638]);
}

#[tokio::test]
async fn fork_and_join() {
    let job = async |cx: AsyncContext| {
        let began = cx.now();
        tokio::try_join!(visit(&cx, A, 1.0), visit(&cx, B, 1.0))?;
        cx.observe("response", (cx.now() - began).as_f64());
        Ok(())
    };
    check((vec![Servers::new(1).into(); 2], 0.5), job, |view| [mean(view, "response")], [2.875]);
}

#[tokio::test]
async fn base_stock() {
    let demand = async |cx: AsyncContext| {
        let supply = async {
            visit(&cx, A, 1.0).await?;
            B.put(1).wait(&cx).await
        };
        tokio::try_join!(B.get(1.0).wait(&cx), supply).map(drop)
    };
    let read = |view: &View| [1.0 - figures(view, B).waits().share_above(0.0).unwrap()];
    check((vec![Servers::new(1).into(), Level::new(4.0).into()], 0.8), demand, read, [0.5904]);
}

/// Each job's arrival, work, priority and patience, which are exact in both programs' clocks.
type Job = (f64, f64, i32, f64);

fn jobs(seed: u64) -> Vec<Job> {
    let (mut rng, mut now) = (Rng::new(seed), 0.0);
    let mut time = |rate| (rng.exponential(rate) * 1e9).round() / 1e9;
    Vec::from_iter((0..3000).map(|number| {
        now += time(2.7);
        (now, time(1.0), number % 3, time(0.2))
    }))
}

/// Each job's departure, and the mean line and the total wait that the resource reports.
fn departures(jobs: &[Job], servers: Servers, is_plain: bool) -> Result<(Vec<f64>, [f64; 2])> {
    let mut scheduler = scheduler(Policy::events(), Resources::default().with(A, servers)?, 0);
    let departures = Arc::new(Mutex::new(vec![0.0; jobs.len()]));
    for (number, (arrival, work, priority, patience)) in jobs.iter().copied().enumerate() {
        let departures = departures.clone();
        scheduler.launch(
            MAIN,
            Process::new(async move |cx: AsyncContext| {
                cx.sleep(arrival).await;
                if is_plain {
                    let _server = A.acquire().wait(&cx).await?;
                    cx.sleep(work).await;
                } else {
                    A.serve(work).priority(priority).patience(patience).wait(&cx).await?;
                }
                departures.lock().unwrap()[number] = cx.now().as_f64();
                Ok(())
            }),
        )?;
    }
    scheduler.run_until(5000)?;
    let (it, departures) = (figures(&scheduler.view(), A), departures.lock().unwrap().clone());
    Ok((departures, [it.queue().mean().unwrap(), it.waits().mean().unwrap() * it.waits().count()]))
}

#[tokio::test]
async fn littles_law_is_exact_on_a_run_that_ends_empty() -> Result {
    let (_, [line, waited]) = departures(&jobs(1), Servers::new(3), true)?;
    assert!(waited > 100.0 && (line * 5000.0 / waited - 1.0).abs() < 1e-9);
    Ok(())
}

#[tokio::test]
#[ignore = "it needs Python with SimPy, named by PYTHON"]
async fn each_departure_equals_simpys() -> Result {
    let three = || Servers::new(3);
    for (discipline, servers) in
        [("plain", three()), ("priority", three()), ("resume", three().preempt(Preemption::Resume))]
    {
        let (jobs, file) = (jobs(7), tempfile::NamedTempFile::new()?);
        serde_json::to_writer(&file, &jobs)?;
        let mut python =
            std::process::Command::new(std::env::var("PYTHON").unwrap_or("python3".into()));
        let output =
            python.args(["tests/support/departures.py", discipline]).arg(file.path()).output()?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let theirs: Vec<f64> = serde_json::from_slice(&output.stdout)?;
        let (ours, _) = departures(&jobs, servers, discipline == "plain")?;
        assert_eq!(ours.len(), theirs.len());
        for (job, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
            assert!((ours - theirs).abs() < 1e-7, "{discipline}, job {job}: {ours} and {theirs}");
        }
    }
    Ok(())
}
