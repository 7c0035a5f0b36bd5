//! M/M/3 with its statistics beside SimPy, which `PYTHON` must have, and the memory of waiting processes.

use rolecall::{
    lab::{Run, Scenario},
    prelude::*,
    process::Resources,
};
use rolecall_benches::{
    table::{Row, Target},
    timing::resident,
};
use serde_json::Value;

const SERVERS: Resource = Resource::new("bank/servers");
const CUSTOMER: Role = Role::new("bank/customer");
const UNTIL: u32 = 50_000;
const WAITING: u32 = 1_000_000;

const SCENARIO: &str = r#"
resources.servers.servers = 3
agents.customer = { role = "bank/customer", arrivals = 2.4 }"#;
const SCRIPT: &str = r#"return { run = function(self, cx)
  cx:acquire("servers")
  cx:sleep(cx:draw("exponential(mean=1)"))
  cx:release("servers")
end }"#;

#[derive(Params)]
struct Bank;

async fn customer(cx: AsyncContext) -> Result {
    let _server = SERVERS.acquire().wait(&cx).await?;
    cx.sleep(cx.rng().exponential(1.0)).await;
    Ok(())
}

impl Model for Bank {
    type World = ();

    fn declare(&self, plan: &mut Plan<()>) {
        plan.arrivals("customer", CUSTOMER, 2.4, customer);
        plan.resource(SERVERS, Servers::new(3));
    }

    fn world(&self, _: &mut Rng) -> Result<()> {
        Ok(())
    }
}

/// The nanoseconds for each customer, once the figures are found near the exact ones.
fn checked(seconds: f64, figure: impl Fn(&str) -> Option<f64>) -> f64 {
    for (name, exact) in
        [("wait", 1.0787), ("wait_p90", 3.1124), ("queue", 2.5888), ("utilisation", 0.8)]
    {
        assert!(
            figure(name).is_some_and(|it| (it / exact - 1.0).abs() < 0.2),
            "{name}: {:?}",
            figure(name)
        );
    }
    seconds * 1e9 / (2.4 * f64::from(UNTIL))
}

fn rolecall(scenario: &Scenario, seed: u64) -> f64 {
    let run =
        Run::new(&Catalogue::new().model::<Bank>(), &scenario.clone().until(UNTIL).seed(seed));
    let report = run.expect("it is valid").execute().expect("it writes no file");
    checked(report.elapsed.as_secs_f64(), |name| report.metric(&format!("servers_{name}")))
}

fn simpy(seed: u64) -> f64 {
    let mut python =
        std::process::Command::new(std::env::var("PYTHON").unwrap_or("python3".into()));
    python
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/mm3.py"))
        .args([UNTIL.to_string(), seed.to_string()]);
    let output = python.stderr(std::process::Stdio::inherit()).output().expect("Python starts");
    let figures: Value = serde_json::from_slice(&output.stdout).expect("SimPy is installed");
    checked(figures["seconds"].as_f64().expect("it is timed"), |name| figures[name].as_f64())
}

fn future_size<F>(_: fn(AsyncContext) -> F) -> usize {
    size_of::<F>()
}

/// All are launched at once, and wait for servers that never come.
#[tokio::main(flavor = "current_thread")]
async fn bytes_beyond_the_future() -> Result<f64> {
    let (mut scheduler, before) = (Scheduler::new(&Kernel::new(), (), 0)?, resident());
    let resources = Resources::default().with(SERVERS, Servers::new(0))?;
    scheduler.govern_all();
    scheduler.add(Activator::new(CUSTOMER, Policy::events()))?;
    scheduler.launch(resources.roles(), resources)?;
    (0..WAITING).try_for_each(|_| scheduler.launch(CUSTOMER, Process::new(customer)).map(drop))?;
    scheduler.run_until(1)?;
    let resources = scheduler.view().agents::<Resources>(SERVERS).next();
    let waiting =
        resources.and_then(|it| it.statistics(SERVERS, Time::ZERO)).map(|it| it.waiting());
    assert_eq!(waiting, Some(WAITING as usize));
    Ok((resident() - before) / f64::from(WAITING) - future_size(customer) as f64)
}

fn main() -> Result {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("bank.toml"), SCENARIO)?;
    std::fs::write(folder.path().join("customer.luau"), SCRIPT)?;
    let scripted = Scenario::open(folder.path().join("bank.toml"))?;
    for (language, scenario, target) in
        [("Rust", Scenario::new("bank"), 30.0), ("Luau", scripted, 3.0)]
    {
        Row::new(format!("M/M/3 in {language}"), "ns a customer", 7)
            .with("rolecall", Target::None, |seed| rolecall(&scenario, seed))
            .with("SimPy", Target::Ahead(target), simpy)
            .run();
    }
    Row::new("a million waiting processes", "bytes beyond the future", 1)
        .apart()
        .with("rolecall", Target::None, |_| bytes_beyond_the_future().expect("no failure"))
        .with("the limit", Target::AtMost(1.0), |_| 500.0)
        .run();
    Ok(())
}
