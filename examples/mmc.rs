//! An M/M/c queue, with the whole command line: `cargo run --example mmc -- run mmc --set servers=4`
use rolecall::prelude::*;

const SERVERS: Resource = Resource::new("bank/servers");

/// Customers wait in one line for servers
#[derive(Params)]
struct Mmc {
    #[param(2.4, 0.0..=1000.0)]
    arrival_rate: f64,
    #[param(3, 1..=1000)]
    servers: u32,
}

async fn customer(cx: AsyncContext) -> Result {
    let _server = SERVERS.acquire().wait(&cx).await?;
    cx.sleep(cx.rng().exponential(1.0)).await;
    Ok(())
}

impl Model for Mmc {
    type World = ();

    fn declare(&self, plan: &mut Plan<()>) {
        plan.arrivals("customer", Role::new("bank/customer"), self.arrival_rate, customer);
        plan.resource(SERVERS, Servers::new(self.servers));
        plan.until(100_000);
        plan.every(100);
    }

    fn world(&self, _: &mut Rng) -> Result<()> {
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    rolecall::main(Catalogue::new().model::<Mmc>())
}
