//! The schedules that an experiment tries.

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

pub(super) fn is_arrangement(name: &str) -> bool {
    find(name, &ARRANGEMENTS.map(|it| it.0)).is_some()
}

fn arrangement(catalogue: &Catalogue, name: &str) -> Option<Arrange> {
    let is_policy = catalogue.policies().iter().any(|policy| policy.name() == name);
    find(name, &ARRANGEMENTS.map(|it| it.0)).filter(|_| !is_policy).map(|at| ARRANGEMENTS[at].1)
}

fn timetable(catalogue: &Catalogue, run: &Run, name: &str) -> Result<Timetable> {
    let mut editor = run.editor();
    match arrangement(catalogue, name) {
        Some(arrange) => editor.timetable = arrange(&run.timetable),
        None => {
            editor.set(None, &Given::new("--activators", name))?;
            if run.fuses_roles {
                editor.timetable.fuse_alike();
            }
        }
    }
    editor.check().map(|()| editor.timetable)
}

pub(super) fn variant(catalogue: &Catalogue, scenario: &Scenario, name: &str) -> Result<Run> {
    if arrangement(catalogue, name).is_none() {
        return Run::fresh(
            catalogue,
            &scenario.clone().activator_given(Given::new("--activators", name)),
        );
    }
    let run = Run::fresh(catalogue, scenario)?;
    Ok(Run { timetable: timetable(catalogue, &run, name)?, ..run })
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

/// The run's own schedule, and then each standard one that is new and that the model accepts.
pub(super) fn standard_names(catalogue: &Catalogue, run: &Run) -> Vec<&'static str> {
    let mut found = vec![(DEFAULT, run.timetable.to_json())];
    for name in ORDERS.into_iter().chain([ENTRIES_REVERSED, FUSED]) {
        let Ok(timetable) = timetable(catalogue, run, name).map(|it| it.to_json()) else {
            continue;
        };
        match found.iter().position(|it| it.1 == timetable) {
            None => found.push((name, timetable)),
            Some(0) if found[0].0 == DEFAULT && ORDERS.contains(&name) => found[0].0 = name,
            Some(_) => {}
        }
    }
    found.into_iter().map(|it| it.0).collect()
}

pub(super) fn standard(catalogue: &Catalogue, scenario: &Scenario) -> Result<Vec<(String, Run)>> {
    match &standard_names(catalogue, &Run::fresh(catalogue, scenario)?)[..] {
        [_] => Err(InputError::new(
            "the model runs under no other standard schedule; name some with --activators",
        )),
        names => named(catalogue, scenario, names.iter().copied()),
    }
}
