//! For how long one composite has met its mission, to the tick.

use rolecall_kernel::Time;
use serde::{Deserialize, Serialize};

/// It counts from when the composite was first met, and only while that is part of the organisation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Account {
    /// Whether it is met and what is at work in it costs, and since when.
    state: Option<(bool, f64)>,
    since: Time,
    pub has_been_met: bool,
    pub time: Time,
    pub downtime: Time,
    pub outages: u64,
    /// The length of the outage that lasts.
    outage: Option<Time>,
    pub longest_outage: Time,
    /// The cost at work times the seconds.
    pub spent: f64,
}

impl Account {
    pub fn is_met(&self) -> bool {
        self.state.is_some_and(|it| it.0)
    }

    pub fn pass(&mut self, now: Time, warm_up: Time) {
        let span = now - std::mem::replace(&mut self.since, now).max(warm_up);
        let Some((is_met, cost)) = self.state.filter(|_| self.has_been_met && now >= warm_up)
        else {
            return;
        };
        self.time += span;
        self.spent += cost * span.as_f64();
        if !is_met {
            self.outages += u64::from(self.outage.is_none());
            self.downtime += span;
            self.longest_outage = self
                .longest_outage
                .max(*self.outage.insert(self.outage.unwrap_or_default() + span));
        }
    }

    pub fn set(&mut self, state: Option<(bool, f64)>, now: Time, warm_up: Time) {
        self.pass(now, warm_up);
        self.state = state;
        self.has_been_met |= self.is_met();
        self.outage.take_if(|_| state.is_none_or(|it| it.0));
    }
}
