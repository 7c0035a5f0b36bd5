//! How well a running system has met its goal.

use super::{Monitor, World, account::Account};
use crate::{outline::costs, system::TOP};
use rolecall_kernel::Time;
use rolecall_scheduler::View;

/// How well a running system has met its goal so far.
///
/// The figures count from when the goal was first met, or from the end of a warm-up, and are `None`
/// until then. They are also `None` in a run that goes on from a checkpoint which lacks them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Uptime {
    /// Whether the goal is met now. After a missed deadline it is not, until there is a new goal.
    pub is_met: bool,
    /// The share of the time in which it was met. It is 0 if it never was.
    pub availability: Option<f64>,
    /// The time in which it was not.
    pub downtime: Option<Time>,
    /// How often it ceased to be met.
    pub outages: Option<u64>,
    /// The longest of those, one that still lasts included.
    pub longest_outage: Option<Time>,
    /// What the components cost whose home is in it. The top's includes the repair crews.
    pub cost: f64,
    /// What those at work in it have cost, as a mean over the time.
    pub cost_at_work: Option<f64>,
}

/// The figures of a whole system, and of each composite while that was part of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Performance {
    /// Those of the global goal.
    pub whole: Uptime,
    /// Each composite below the top with its name, parents first.
    pub composites: Vec<(String, Uptime)>,
    /// The time since the start in which the goal was not met, and no repair was to come.
    pub infeasible: Time,
    /// The mean number of components out of order.
    pub mean_failed: Option<f64>,
}

impl Uptime {
    /// That of a running system as a whole.
    pub fn of(view: &View<World>) -> Option<Self> {
        Performance::of(view).map(|it| it.whole)
    }

    fn new(account: &Account, cost: f64, is_known: bool) -> Self {
        let (counts, seconds) = (is_known && account.has_been_met, account.time.as_f64());
        let met = (account.time - account.downtime).as_f64();
        let share = if seconds > 0.0 { met / seconds } else { account.is_met().into() };
        Self {
            is_met: account.is_met(),
            availability: is_known.then_some(share),
            downtime: counts.then_some(account.downtime),
            outages: counts.then_some(account.outages),
            longest_outage: counts.then_some(account.longest_outage),
            cost,
            cost_at_work: (counts && seconds > 0.0).then(|| account.spent / seconds),
        }
    }
}

impl Performance {
    /// That of a running system.
    pub fn of(view: &View<World>) -> Option<Self> {
        let ((monitor, spec), now) = (Monitor::of(view)?, view.now());
        let (mut record, costs) =
            (monitor.record(spec, now), costs(spec, monitor.facts.units.values()));
        let is_known = !record.is_partial && now >= record.warm_up;
        record.accounts.values_mut().for_each(|it| it.pass(now, record.warm_up));
        let uptime = |path: &str, it: &Account| {
            Uptime::new(it, costs.get(path).copied().unwrap_or(0.0), is_known)
        };
        let below = spec.places.iter().filter(|it| ***it != *TOP);
        let below =
            below.filter_map(|it| Some((it.to_string(), uptime(it, record.accounts.get(it)?))));
        let seconds = (now - record.warm_up).as_f64();
        Some(Self {
            whole: uptime(TOP, record.accounts.get(TOP).unwrap_or(&Account::default())),
            composites: below.collect(),
            infeasible: record.infeasible,
            mean_failed: (is_known && seconds > 0.0).then(|| record.failed_seconds / seconds),
        })
    }
}
