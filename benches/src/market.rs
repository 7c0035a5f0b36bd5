//! The bundled market, whose work is all mail.

use crate::population::with_scheduler;
use rolecall::{
    observe::{Filter, Tracer},
    prelude::*,
};
use rolecall_demos::market::{BROKER, Broker, CLIENT, Client, PROVIDER, Provider};
use std::time::{Duration, Instant};

/// A run at the default size. With `traced`, a tracer looks for mail in a role that nobody plays.
pub fn run(seed: u64, traced: bool) -> Duration {
    with_scheduler(seed, async |scheduler| {
        let filter = Filter::all().role(Role::<()>::new("market/inspector"));
        let _tracer = match traced {
            true => Some(Tracer::write(scheduler.kernel(), filter, std::io::sink()).await?),
            false => None,
        };
        let began = Instant::now();
        scheduler.govern("market")?;
        (0..100).try_for_each(|_| scheduler.launch(CLIENT, Client::default()).map(drop))?;
        (0..2).try_for_each(|_| scheduler.launch(BROKER, Broker::default()).map(drop))?;
        (0..10).try_for_each(|_| scheduler.launch(PROVIDER, Provider).map(drop))?;
        scheduler.add(Activator::new(CLIENT, Policy::shuffled()))?;
        scheduler.run_until(30)?;
        assert_eq!(scheduler.view().tally().handled, 30 * 100 * 23);
        Ok(began.elapsed())
    })
}
