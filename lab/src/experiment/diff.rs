//! Where two recorded runs part. Both are replayed side by side, and their recorded rows are compared.

mod rows;

use crate::{
    Catalogue, Progress, Replay, Report, Run,
    run::{active::ActiveRun, on_runtime},
    values::{number, plain},
};
use anyhow::{bail, ensure};
use futures::executor::block_on;
use rolecall_kernel::{AgentId, Result, Time};
use serde::Serialize;
use serde_json::{Value, json};
use std::{collections::BTreeSet, path::Path};
use tokio::runtime::Handle;

/// For how many instants the effect of other random streams or waiting events is looked for. Such a
/// look is slow, and the runs have parted whatever it finds.
const AFTER_HIDDEN: usize = 64;

/// One thing that two runs do not agree on.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What, such as `seed` or `state.energy`.
    pub path: String,
    /// Its value in each run, or null where it has none.
    pub values: [Value; 2],
}

/// What [`diff`] found. As data, it is what `diff --json` prints.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Parting {
    /// Whether they agree to the same end, in all but what is `omitted`.
    pub same: bool,
    /// The first time at which they differ.
    #[serde(with = "crate::values::units")]
    pub time: Option<Time>,
    /// The first agent that differs then, with its type.
    pub agent: Option<(AgentId, String)>,
    /// How that agent differs.
    pub in_agent: Option<Difference>,
    /// The first part of the world that differs then.
    pub in_world: Option<Difference>,
    /// The first metric that differs then.
    pub in_metric: Option<Difference>,
    /// The types that are not registered, whose state was compared only as far as the metrics show it.
    pub omitted: Vec<&'static str>,
    /// The settings that differ.
    pub settings: Vec<Difference>,
    /// What else the user should know.
    pub notes: Vec<String>,
}

/// The first single value that differs.
fn first(path: &mut String, [a, b]: [&Value; 2]) -> Option<Difference> {
    let length = path.len();
    let mut within = |step: std::fmt::Arguments, values: [&Value; 2]| {
        (values[0] != values[1]).then_some(())?;
        path.truncate(length);
        *path += &step.to_string();
        first(path, values)
    };
    let found = match (a, b) {
        (Value::Array(one), Value::Array(other)) => (0..one.len().max(other.len()))
            .find_map(|at| within(format_args!("[{at}]"), [&a[at], &b[at]])),
        (Value::Object(one), Value::Object(other)) => (one.keys().chain(other.keys()))
            .find_map(|key| within(format_args!(".{key}"), [&a[key], &b[key]])),
        _ => None,
    };
    let path = || path[..length].trim_start_matches('.').into();
    found.or_else(|| (a != b).then(|| Difference { path: path(), values: [a.clone(), b.clone()] }))
}

impl Parting {
    /// Whether an agent or the world differs.
    fn look(&mut self, actives: &[ActiveRun; 2]) -> bool {
        let both = actives.each_ref().map(|active| &active.simulation);
        let everybody = BTreeSet::from_iter(both.iter().flat_map(|it| it.everybody()));
        (self.agent, self.in_agent) = (everybody.into_iter())
            .find_map(|agent| {
                let [a, b] = both.map(|it| json!(it.inspect(agent)));
                let name = plain(if a.is_null() { &b["type"] } else { &a["type"] });
                Some(((agent, name), first(&mut String::new(), [&a, &b])?))
            })
            .unzip();
        self.in_world = first(&mut String::new(), both.map(|it| it.world()).each_ref());
        self.agent.is_some() || self.in_world.is_some()
    }
}

/// What a walk through both runs saw.
#[derive(Default)]
struct Walk {
    /// With the first time at which an agent, the world or a metric differs.
    parting: Parting,
    /// The first time at which their digests differ, if none of those does yet.
    hidden: Option<Time>,
    /// How many looks have found that, up to [`AFTER_HIDDEN`].
    hidden_looks: usize,
}

/// Looks at each instant from `now` to `end`, since a difference may heal at the next.
fn walk(
    runs: [&Run; 2],
    runtime: &Handle,
    [mut now, end]: [Time; 2],
    progress: &Progress,
) -> Result<Walk> {
    let kernels = runs.map(|run| run.kernel(runtime));
    let [a, b] = [0, 1].map(|at| ActiveRun::begin(runs[at], &kernels[at], runtime));
    let (mut actives, mut walk) = ([a?, b?], Walk::default());
    let names = runs.map(|run| Vec::from_iter(run.metric_names()));
    loop {
        let (mut next, mut has_failed) = (end, false);
        for active in &mut actives {
            let ran = active.run_while(now, &|_| !progress.is_interrupted());
            let due = ran.and(active.catch_up()).and(active.next_due());
            has_failed |= due.is_err();
            next = due.ok().flatten().map_or(next, |due| due.min(next));
        }
        ensure!(!progress.is_interrupted(), "it was interrupted");
        progress.set_share(now.as_f64() / end.as_f64().max(f64::MIN_POSITIVE));
        if let [Ok(a), Ok(b)] = actives.each_ref().map(|it| it.simulation.metrics()) {
            walk.parting.in_metric = rows::first_metric([&names[0], &names[1]], [&a, &b]);
        }
        let is_same = actives[0].simulation.digest()? == actives[1].simulation.digest()?;
        if (!is_same && walk.parting.look(&actives)) || walk.parting.in_metric.is_some() {
            walk.parting.time = Some(now);
            break;
        }
        walk.hidden = walk.hidden.or((!is_same).then_some(now));
        walk.hidden_looks += usize::from(!is_same);
        if now == end || has_failed || walk.hidden_looks == AFTER_HIDDEN {
            break;
        }
        now = next;
    }
    drop(actives);
    kernels.iter().for_each(|kernel| block_on(kernel.shutdown()));
    Ok(walk)
}

fn settings(replays: &[Replay; 2]) -> Vec<Difference> {
    let [a, b] = replays.each_ref().map(|Replay { run, recorded, .. }| {
        let mut settings = json!(recorded.recipe);
        (settings["seed"], settings["until"]) =
            (settings["first_seed"].take(), number(run.until.as_f64()));
        let changes = recorded.interventions.iter().map(|it| json!([it.ticks.as_f64(), it.change]));
        settings["interventions"] = changes.collect();
        for (name, value) in &recorded.recipe.params {
            settings[format!("params.{name}")] = value.clone();
        }
        (settings["params"], settings["every"]) = Default::default();
        settings
    });
    let keys =
        |of: &Value| Vec::from_iter(of.as_object().into_iter().flat_map(|it| it.keys().cloned()));
    let keys = keys(&a).into_iter().chain(keys(&b).into_iter().filter(|key| a.get(key).is_none()));
    keys.filter_map(|key| first(&mut key.clone(), [&a[&key], &b[&key]])).collect()
}

/// Runs that repeat, and were set up alike, are one run until their interventions differ.
fn shared_past(replays: &[Replay; 2], settings: &[Difference]) -> Time {
    let is_later = |it: &Difference| it.path == "until" || it.path.starts_with("interventions");
    if !settings.iter().all(is_later) || !replays.iter().all(|it| it.recorded.repeatable) {
        return Time::ZERO;
    }
    let [a, b] = replays.each_ref().map(|it| &it.recorded.interventions);
    let shared = a.iter().zip(b).take_while(|(a, b)| json!(a) == json!(b)).count();
    a.get(shared).into_iter().chain(b.get(shared)).fold(Time::MAX, |time, it| time.min(it.ticks))
}

fn repeat(replay: &Replay, folder: &Path, progress: &Progress) -> Result<Report> {
    let report = replay.run().progress(progress.clone()).execute()?;
    ensure!(!progress.is_interrupted(), "it was interrupted");
    if let Err(how) = replay.verdict(&report) {
        let why = match replay.recorded.repeatable {
            true => "The model has changed since, or draws on something beside its seed",
            false => "It used the policy `free` or an outside process",
        };
        let folder = folder.display();
        bail!("{folder} does not replay to its record, so it cannot be compared: {how}. {why}");
    }
    Ok(report)
}

/// Finds the first time at which the runs in two folders part, and the first thing that differs then.
/// It fails if one of them does not repeat.
pub fn diff(catalogue: &Catalogue, folders: [&Path; 2], progress: &Progress) -> Result<Parting> {
    let replays = [Replay::open(catalogue, folders[0])?, Replay::open(catalogue, folders[1])?];
    let reports =
        [repeat(&replays[0], folders[0], progress)?, repeat(&replays[1], folders[1], progress)?];
    let (runs, settings) = (replays.each_ref().map(|replay| &replay.run), settings(&replays));
    let names = runs.map(|run| Vec::from_iter(run.metric_names()));
    let row = rows::first_row(folders, [&names[0], &names[1]])?;
    let shorter = runs[0].until.min(runs[1].until);
    let end = row.as_ref().map_or(shorter, |(time, _)| shorter.min(*time));
    let span = [shared_past(&replays, &settings).min(end), end];
    let Walk { mut parting, hidden, hidden_looks } =
        on_runtime(|runtime| walk(runs, runtime, span, progress))?;
    parting.notes.extend(hidden.map(|time| {
        format!(
            "at time {time} they already differ in their random streams or their waiting events"
        )
    }));
    match row {
        Some((time, metric)) if hidden_looks == AFTER_HIDDEN => parting
            .notes
            .push(format!("their rows first differ at time {time}, in {}", metric.path)),
        Some((time, metric)) if parting.time.is_none_or(|it| it >= time) => {
            (parting.time, parting.in_metric) = (Some(time), Some(metric))
        }
        _ => {}
    }
    parting.time = parting.time.or(hidden);
    let [a, b] = reports.each_ref().map(|it| (it.time, &it.digest, &it.metrics));
    if parting.time.is_none() && a != b {
        parting.time = Some(shorter);
        parting.notes.push(format!("they agree until one of them ends, at time {shorter}"));
    }
    let omitted =
        BTreeSet::from_iter(reports.iter().flat_map(|it| it.digest_omits.iter().copied()));
    Ok(Parting {
        same: parting.time.is_none(),
        omitted: Vec::from_iter(omitted),
        settings,
        ..parting
    })
}
