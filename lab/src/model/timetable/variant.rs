//! Other arrangements of a timetable's entries, for a comparison to try.

use super::{Line, Timetable, Work, beat};
use rolecall_activators::Policy;

fn rearranged(lines: &[Line], arrange: fn(Vec<Line>) -> Vec<Line>) -> Vec<Line> {
    let within = |line: &Line| match &line.work {
        Work::Nest(steps, inner) => {
            Line { work: Work::Nest(*steps, rearranged(inner, arrange)), ..line.clone() }
        }
        _ => line.clone(),
    };
    arrange(lines.iter().map(within).collect())
}

/// The work of two activators as one, if they keep the same beat for different roles.
fn fuse(one: &Line, other: &Line) -> Option<Work<String>> {
    let (Work::Activate(ours, policy), Work::Activate(theirs, second)) = (&one.work, &other.work)
    else {
        return None;
    };
    if beat(one) != beat(other) || ours.iter().any(|role| theirs.contains(role)) {
        return None;
    }
    // In a fixed order, the roles would still move one after the other.
    let mixes = !["sequential", "reversed"].contains(&policy.name());
    let policy = if mixes && policy.to_string() == second.to_string() {
        policy.clone()
    } else {
        policy.commit().and(second.commit()).map(|_| Policy::shuffled())?
    };
    Some(Work::Activate([&ours[..], theirs].concat(), policy))
}

impl Timetable {
    /// Its entries from the last to the first, also within a nested schedule.
    pub fn reversed(&self) -> Self {
        Self(rearranged(&self.0, |lines| lines.into_iter().rev().collect()))
    }

    /// With the roles of each beat as one population, in the place of the first of them.
    pub fn fused(&self) -> Self {
        Self(rearranged(&self.0, |lines| {
            let mut fused: Vec<Line> = Vec::new();
            for line in lines {
                match fused.iter_mut().find_map(|earlier| Some((fuse(earlier, &line)?, earlier))) {
                    Some((work, earlier)) => (earlier.work, earlier.name) = (work, None),
                    None => fused.push(line),
                }
            }
            fused
        }))
    }
}
