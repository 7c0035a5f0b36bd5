//! Starts the market free, brings its running agents under a scheduler, and frees them again.
//! At the end every request must have become a deal, and every message must have been handled.

use rolecall::{
    ensure,
    observe::{Filter, TraceReader, Tracer},
    prelude::*,
};
use rolecall_demos::market::{BROKER, Broker, CLIENT, Client, PROVIDER, Provider};

const CLIENTS: u32 = 100;

async fn await_deals(deliveries: &mut TraceReader, count: u32) {
    for _ in 0..count {
        deliveries.next().await;
    }
}

#[tokio::main]
async fn main() -> Result {
    let (kernel, pause) = (Kernel::new(), Time::new(0.005)?);
    let (_tracer, mut deliveries) =
        Tracer::follow(&kernel, Filter::all().to_role(CLIENT), 1000).await?;
    kernel.launch_many(PROVIDER, (0..10).map(|_| Provider)).await;
    kernel.launch_many(BROKER, (0..2).map(|_| Broker::default())).await;
    kernel.launch_many(CLIENT, (0..CLIENTS).map(|_| Client { pause, ..Client::default() })).await;
    let scheduler = Scheduler::new(&kernel, (), 0)?.start().await?;
    let hold = || scheduler.add(Activator::new(CLIENT, Policy::shuffled()));
    let count = || {
        scheduler.with(|it| {
            let add = |(requests, deals), it: &Client| (requests + it.requests, deals + it.deals);
            it.view().agents(CLIENT).fold((0, 0), add)
        })
    };

    await_deals(&mut deliveries, 5 * CLIENTS).await;
    hold().await?;
    let (_, free) = count().await?;
    println!("free:       {free} deals");

    scheduler.step(20).await?;
    let (_, stepped) = count().await?;
    println!("held:       {} deals in 20 steps", stepped - free);

    scheduler.let_go().await?;
    await_deals(&mut deliveries, 1000 + 5 * CLIENTS).await;
    // They are held once more, so that they can be counted at rest.
    hold().await?;
    let ((requests, deals), mail) = (count().await?, kernel.tally());
    println!("free again: {} deals", deals - stepped);
    println!("{requests} requests, {deals} deals, {mail:?}");
    ensure!(
        requests == deals && deals > stepped && stepped == free + 20 * u64::from(CLIENTS),
        "a deal is lost"
    );
    ensure!(mail.sent == mail.handled, "a message is lost");
    kernel.shutdown().await;
    Ok(())
}

#[test]
fn no_deal_and_no_message_is_lost() {
    (0..5).for_each(|_| main().unwrap());
}
