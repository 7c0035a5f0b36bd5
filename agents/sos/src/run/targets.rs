//! Whether a random disturbance has anything to strike. One that has not would pass for good luck.

use crate::{
    organisation::{Organisation, Unit},
    system::{Disturbance, Event, Reach, Spec, TOP, is_within},
};
use rolecall_input::InputError;

/// Refuses a random disturbance that finds nothing in the formed organisation, nor in any later one.
pub(super) fn check(spec: &Spec, formed: &Organisation) -> Result<(), InputError> {
    let strikes_now = |it: &Disturbance| match &it.event {
        Event::Harm { kind, left, .. } => {
            let is_target = |unit: &Unit| unit.kind == *kind && is_there(unit, it);
            it.count > 0 && *left < 1.0 && formed.units.iter().any(is_target)
        }
        Event::Cause { kinds, .. } => {
            formed.units.iter().any(|unit| kinds.contains(&unit.kind) && is_there(unit, it))
        }
        Event::Recover(_) => false,
        Event::Dissolve(path) => formed.root.all().iter().any(|other| other.path == *path),
        Event::Arrive(_) | Event::Goal(_) | Event::Strike(_) => true,
    };
    let reorganises = |it: &Disturbance| {
        (spec.reach != Reach::None || !matches!(it.event, Event::Harm { .. } | Event::Cause { .. }))
            && strikes_now(it)
    };
    for (given, numbers) in &spec.random {
        let all = &spec.disturbances[numbers.clone()];
        if all.iter().any(strikes_now) {
            continue;
        }
        let wears =
            spec.reach != Reach::None && spec.kinds.iter().any(|it| it.reliability.is_some());
        let may_change = wears
            || spec.disturbances.iter().any(reorganises)
            || formed.root.all().iter().any(|it| it.has_later_steps(spec));
        let reasons: Option<Vec<_>> = all.iter().map(|it| obstacle(spec, it, may_change)).collect();
        if let Some([reason, ..]) = reasons.as_deref() {
            return Err(given.error(format!("it can never strike, since {reason}")));
        }
    }
    Ok(())
}

fn is_there(unit: &Unit, Disturbance { place, working_only, .. }: &Disturbance) -> bool {
    match working_only {
        true => unit.jobs.iter().any(|job| job.roles != 0 && is_within(&job.composite, place)),
        false => unit.parents().any(|(path, _)| is_within(path, place)),
    }
}

/// Why a disturbance that finds nothing at the start never will.
fn obstacle(spec: &Spec, it: &Disturbance, may_change: bool) -> Option<String> {
    let (place, events) = (&it.place, || spec.disturbances.iter().map(|it| &it.event));
    match it.event {
        Event::Dissolve(_) => (!may_change).then(|| format!("{place} is never formed")),
        _ if it.count == 0 => Some("its count is 0".into()),
        Event::Harm { left: 1.0, .. } => Some("it leaves all capacity".into()),
        Event::Harm { kind, .. } => {
            let stock = spec.kinds[kind].stock.iter().filter(|(_, count)| *count > 0);
            let arrivals = spec.disturbances.iter();
            let arrivals = arrivals.filter(|it| matches!(it.event, Event::Arrive(k) if k == kind));
            let homes = Vec::from_iter(stock.map(|it| &it.0).chain(arrivals.map(|it| &it.place)));
            let later = events().filter_map(|it| match it {
                Event::Goal(goal) => Some(*goal),
                _ => None,
            });
            let may_work = !homes.is_empty()
                && later.chain([spec.goal]).any(|goal| spec.has_role((goal, TOP), place, kind));
            let may_wait = !it.working_only && homes.iter().any(|home| is_within(home, place));
            let (name, how) =
                (&spec.kinds[kind].name, if it.working_only { "at work " } else { "" });
            (!(may_change && (may_work || may_wait)))
                .then(|| format!("no {name} is ever {how}in {place}"))
        }
        Event::Cause { ref kinds, .. } => {
            let harm = |kind: &usize| Disturbance {
                event: Event::Harm { kind: *kind, left: 0.0, lasts: None },
                ..it.clone()
            };
            kinds
                .iter()
                .map(|kind| obstacle(spec, &harm(kind), may_change))
                .reduce(|first, other| other.and(first))?
        }
        Event::Recover(kind) => {
            let harms = |it: &Event| match it {
                Event::Harm { kind: other, .. } => *other == kind,
                Event::Cause { kinds, .. } => kinds.contains(&kind),
                _ => false,
            };
            let is_harmed = events().any(harms) || spec.kinds[kind].reliability.is_some();
            (!is_harmed).then(|| format!("no {} ever fails", spec.kinds[kind].name))
        }
        _ => None,
    }
}
