//! The schedules that a comparison tries.

use crate::{Catalogue, Run, Scenario, model::timetable::Timetable};
use rolecall_input::{Given, InputError, Result, find};

const DEFAULT: &str = "default";
pub(super) const ENTRIES_REVERSED: &str = "entries-reversed";
const FUSED: &str = "fused";

type Arrange = fn(&Timetable) -> Timetable;

/// The names that stand for the scenario's own schedule, as it is or rearranged.
const ARRANGEMENTS: [(&str, Arrange); 3] = [
    (DEFAULT, Timetable::clone),
    (ENTRIES_REVERSED, Timetable::reversed),
    (FUSED, Timetable::fused),
];

/// The policies that give each agent one turn in a period, so that only the order of turns varies.
const ORDERS: [&str; 4] = ["shuffled", "sequential", "reversed", "buffered"];

fn variant(catalogue: &Catalogue, scenario: &Scenario, name: &str) -> Result<Run> {
    let is_policy = catalogue.policies().iter().any(|policy| policy.name() == name);
    let Some(at) = find(name, &ARRANGEMENTS.map(|it| it.0)).filter(|_| !is_policy) else {
        let given = Given::new("--activators", name);
        return Run::fresh(catalogue, &scenario.clone().activator_given(given));
    };
    let mut run = Run::fresh(catalogue, scenario)?;
    run.timetable = ARRANGEMENTS[at].1(&run.timetable);
    run.editor().check()?;
    Ok(run)
}

/// The run for each name.
pub(super) fn named<'a>(
    catalogue: &Catalogue,
    scenario: &Scenario,
    names: impl Iterator<Item = &'a str>,
) -> Result<Vec<(String, Run)>> {
    let mut runs: Vec<(String, Run)> = Vec::new();
    for name in names {
        if runs.iter().any(|(other, _)| other == name) {
            return Err(InputError::new(format!("--activators: `{name}` is named twice")));
        }
        runs.push((name.into(), variant(catalogue, scenario, name)?));
    }
    if runs.len() < 2 {
        let why = "--activators: name two policies or more, as in buffered,sampled";
        return Err(InputError::new(why));
    }
    Ok(runs)
}

/// The scenario's own schedule, and then each standard one that is new and that the model accepts.
pub(super) fn standard(catalogue: &Catalogue, scenario: &Scenario) -> Result<Vec<(String, Run)>> {
    let mut runs = vec![(DEFAULT.to_string(), Run::fresh(catalogue, scenario)?)];
    for name in ORDERS.into_iter().chain([ENTRIES_REVERSED, FUSED]) {
        let Ok(run) = variant(catalogue, scenario, name) else { continue };
        match runs.iter().position(|(_, it)| it.timetable.to_json() == run.timetable.to_json()) {
            None => runs.push((name.into(), run)),
            Some(0) if runs[0].0 == DEFAULT && ORDERS.contains(&name) => runs[0].0 = name.into(),
            Some(_) => {}
        }
    }
    if runs.len() < 2 {
        let why = "the model runs under no other standard schedule; name some with --activators";
        return Err(InputError::new(why));
    }
    Ok(runs)
}
