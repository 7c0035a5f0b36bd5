//! Routes in a town of 100,000 junctions beside networkx, which `PYTHON` must have, and travellers in it.

use rolecall::{
    prelude::*,
    space::{Drive, Least, RoadMap, Roads, Spot},
};
use rolecall_benches::table::{Row, Target};
use serde_json::json;
use std::{process::Command, sync::Arc, time::Instant};

const ROUTES: usize = 40;
const TRAVELLER: Role = Role::new("town/traveller");

/// It sets out for somewhere else whenever it arrives.
struct Traveller(u32);

impl Agent<Roads<()>> for Traveller {
    type Mail = ();

    fn step(&mut self, cx: &mut Context<(), Roads<()>>) -> Result {
        let spot = cx.world().random_place(cx.rng());
        cx.influence(Drive::Travel(spot, Least::Time));
        Ok(())
    }

    fn outcome(&mut self, takes: Option<Time>, cx: &mut Context<(), Roads<()>>) -> Result {
        self.0 += 1;
        cx.wake_in(takes.expect("the town is connected"));
        Ok(())
    }
}

/// The milliseconds that two hours take.
#[tokio::main(flavor = "current_thread")]
async fn travel(map: &Arc<RoadMap>, travellers: u32, seed: u64) -> Result<f64> {
    let began = Instant::now();
    let mut run = Scheduler::new(&Kernel::new(), Roads::<()>::new(map.clone()), seed)?;
    run.add(Activator::new(TRAVELLER, Policy::events()))?;
    (0..travellers).try_for_each(|_| run.launch(TRAVELLER, Traveller(0)).map(drop))?;
    run.run_until(7200)?;
    assert!(run.view().agents::<Traveller>(TRAVELLER).map(|it| it.0).sum::<u32>() > 2 * travellers);
    Ok(began.elapsed().as_secs_f64() * 1e3)
}

fn main() -> Result {
    let rng = &mut Rng::new(0);
    let map = Arc::new(RoadMap::town(317, 100.0, rng)?.connected());
    let pairs = [0; ROUTES].map(|_| [0; 2].map(|_| Spot { along: 0.0, ..map.random_spot(rng) }));
    let total = || {
        pairs
            .iter()
            .map(|[from, to]| map.route(*from, *to, Least::Time).expect("a way").time())
            .sum::<f64>()
    };
    let (file, expected) = (tempfile::NamedTempFile::new()?, total());
    let edges = Vec::from_iter(map.edges().iter().map(|it| (it.from, it.to, it.time())));
    let junctions =
        Vec::from_iter(pairs.map(|pair| pair.map(|it| map.edges()[it.edge as usize].from)));
    std::fs::write(&file, json!({"edges": edges, "pairs": junctions}).to_string())?;
    let checked = |seconds: f64, total: f64| {
        assert!((total / expected - 1.0).abs() < 1e-9, "{total} for {expected}");
        1e3 * seconds / ROUTES as f64
    };
    Row::new("a route among 100,000 junctions", "ms", 3)
        .with("rolecall", Target::None, |_| {
            let (began, total) = (Instant::now(), total());
            checked(began.elapsed().as_secs_f64(), total)
        })
        .with("networkx", Target::Ahead(20.0), |_| {
            let mut python = Command::new(std::env::var("PYTHON").unwrap_or("python3".into()));
            python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/routes.py")).arg(file.path());
            let output = python.output().expect("Python starts").stdout;
            let (seconds, total) = serde_json::from_slice(&output).expect("networkx is installed");
            checked(seconds, total)
        })
        .run();
    Row::new("two hours of travel", "ms", 3)
        .with("1,000 travellers", Target::None, |seed| {
            travel(&map, 1000, seed).expect("no failure")
        })
        .with("100", Target::AtMost(12.0), |seed| travel(&map, 100, seed).expect("no failure"))
        .run();
    Ok(())
}
