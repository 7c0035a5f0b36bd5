//! One side of the market as a process. Start a NATS server, and then each side:
//!
//! ```sh
//! cargo run --features cluster --example market_node -- nats://127.0.0.1:4222 providers
//! ```
//!
//! The others are `brokers` and `clients`. Each prints a line of JSON every so often, until its input ends.

use rolecall::{
    bail,
    cluster::{Gateway, Server},
    observe::{Filter, Tracer},
    prelude::*,
    world::json,
};
use rolecall_demos::market::{self, BROKER, Broker, CLIENT, Client, PROVIDER, Provider};
use std::time::Duration;

#[tokio::main]
async fn main() -> Result {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [url, side] = &arguments[..] else { bail!("give a URL and a side") };
    let Some(node) = ["clients", "brokers", "providers"].iter().position(|it| it == side) else {
        bail!("the side must be clients, brokers or providers");
    };
    let server = Server::new(url)?.silence(Duration::from_secs(2));
    let gateway = Gateway::open(&server, node as u16, &["market"]).await?;
    let kernel = gateway.kernel();
    market::register(kernel)?;
    let (_tracer, mut deliveries) =
        Tracer::follow(kernel, Filter::all().to_role(CLIENT), 100_000).await?;
    match node {
        0 => {
            // A client whose request finds no broker would wait for ever.
            while kernel.players(BROKER).is_err() || kernel.players(PROVIDER).is_err() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            gateway.settle().await?;
            let pause = Time::new(0.1)?;
            _ = kernel
                .launch_many(CLIENT, (0..20).map(|_| Client { pause, ..Client::default() }))
                .await;
        }
        1 => _ = kernel.launch_many(BROKER, (0..2).map(|_| Broker::default())).await,
        _ => _ = kernel.launch_many(PROVIDER, (0..10).map(|_| Provider)).await,
    }

    let mut input = tokio::task::spawn_blocking(|| std::io::stdin().lines().count());
    let (mut beats, mut deals) = (tokio::time::interval(Duration::from_millis(200)), 0);
    loop {
        tokio::select! {
            _ = &mut input => break,
            Some(_) = deliveries.next() => deals += 1,
            _ = beats.tick() => {
                let players = [kernel.players(CLIENT), kernel.players(BROKER), kernel.players(PROVIDER)];
                let players = players.map(|all| all.map_or(0, |all| all.len()));
                println!("{}", json!({"deals": deals, "players": players, "mail": kernel.tally(), "traffic": gateway.traffic()}));
            }
        }
    }
    kernel.shutdown().await;
    Ok(())
}
