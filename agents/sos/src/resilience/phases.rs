//! The moments at which news of a loss climbs the levels quickest and slowest.

use rolecall_kernel::Time;
use std::collections::{BTreeMap, BTreeSet};

/// Each is the periods of the levels that some news passes, from the lowest.
pub(super) type Climbs = BTreeSet<Vec<Time>>;
pub(super) type Known = BTreeMap<Climbs, [Time; 2]>;

/// Periods with no small common multiple are followed for this many beats.
const MAX_BEATS: usize = 1_000_000;

/// The quickest is just before the first level reacts, and the slowest as it does.
pub(super) fn extremes(climbs: &Climbs) -> [Time; 2] {
    let wait = |from: Time| {
        let heard = |climb: &Vec<Time>| {
            climb.iter().fold(from, |at, period| at.next_beat(*period, Time::ZERO))
        };
        climbs.iter().map(heard).max().unwrap_or(from) - from
    };
    let (mut best, mut worst, mut beat) =
        ((wait(Time::ZERO), Time::ZERO), (wait(Time::ZERO), Time::ZERO), Time::ZERO);
    for _ in 0..MAX_BEATS {
        let next = climbs.iter().map(|climb| beat.next_beat(climb[0], Time::ZERO)).min();
        let Some(next) = next.filter(|it| it.ticks() < Time::MAX.ticks() / 2) else { break };
        beat = next;
        best = best.min((wait(beat - Time::TICK), beat - Time::TICK));
        if wait(beat) > worst.0 {
            worst = (wait(beat), beat);
        }
        if climbs.iter().flatten().all(|period| beat.ticks().is_multiple_of(period.ticks())) {
            break;
        }
    }
    [best.1, worst.1]
}
