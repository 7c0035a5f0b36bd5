//! One `async fn`, run free on the wall clock and then held in simulated time.
use rolecall::prelude::*;
use std::time::{Duration, Instant};

const WATCHDOG: Role<()> = Role::new("plant/watchdog");

/// Waits for heartbeats, and gives up after three silences in a row.
async fn watchdog(cx: AsyncContext) -> Result {
    let (began, mut silences) = (cx.now(), 0);
    while silences < 3 {
        match cx.timeout(Duration::from_millis(300), cx.recv()).await {
            Some(_) => silences = 0,
            None => silences += 1,
        }
    }
    println!("  it gives up after {:.1} s by its own clock", (cx.now() - began).as_f64());
    Ok(())
}

#[tokio::main]
async fn main() -> Result {
    let (kernel, began) = (Kernel::new(), Instant::now());
    println!("free:");
    kernel.watch(kernel.launch_async(WATCHDOG, watchdog).await?).await;
    println!("  that took {:.0?}", began.elapsed());

    let (mut scheduler, began) = (Scheduler::new(&kernel, (), 0)?, Instant::now());
    println!("held:");
    scheduler.add(Activator::new(WATCHDOG, Policy::events()))?;
    scheduler.launch(WATCHDOG, Process::new(watchdog))?;
    scheduler.run_until(10)?;
    println!("  that took {:.0?}", began.elapsed());
    Ok(())
}
