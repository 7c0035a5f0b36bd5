//! Arrivals at random, at a rate that may follow a timetable.

use crate::Timetable;
use rolecall_engine::{AsyncContext, World};
use rolecall_kernel::{Result, Time};

/// The times of a Poisson process. They come from the stream `arrivals` of the agent that waits for them.
#[derive(Clone, Debug)]
pub struct Arrivals {
    rate: Timetable,
    latest: Option<Time>,
}

impl Arrivals {
    /// With a mean number of arrivals in each unit of time.
    pub fn new(rate: impl Into<Timetable>) -> Result<Self> {
        let rate = rate.into();
        rate.check().map(|()| Self { rate, latest: None })
    }

    /// Waits for the next arrival, unless its time has come. False if there will be none.
    pub async fn next<M: Send + 'static, W: World>(&mut self, cx: &AsyncContext<M, W>) -> bool {
        let (from, amount) =
            (self.latest.unwrap_or(cx.now()), cx.stream("arrivals").exponential(1.0));
        let Some(time) = self.rate.reaches(from, amount) else { return false };
        cx.sleep_until(time).await;
        self.latest = Some(time);
        true
    }

    /// Counts from this time, and not from the first wait.
    #[must_use]
    pub fn since(self, time: Time) -> Self {
        Self { latest: Some(time), ..self }
    }
}
