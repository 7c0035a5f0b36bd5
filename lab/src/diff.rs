//! Where two recorded runs part. Both are replayed side by side.

use crate::{
    Catalogue, Progress, Replay, Run,
    course::Course,
    output::{number, plain},
    run::on_runtime,
};
use anyhow::{bail, ensure};
use futures::executor::block_on;
use rolecall_kernel::{AgentId, Result, Time};
use serde::Serialize;
use serde_json::{Value, json};
use std::{collections::BTreeSet, path::Path};
use tokio::runtime::Handle;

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
    /// Whether they go through the same states to the same end.
    pub same: bool,
    /// The first time at which they differ.
    #[serde(with = "crate::output::units")]
    pub time: Option<Time>,
    /// The first agent that differs then, with its type.
    pub agent: Option<(AgentId, String)>,
    /// How that agent differs.
    pub in_agent: Option<Difference>,
    /// The first part of the world that differs then.
    pub in_world: Option<Difference>,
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
    fn look(&mut self, courses: &[Course; 2]) -> bool {
        let both = courses.each_ref().map(|course| &course.simulation);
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

/// What one walk through both runs saw.
#[derive(Default)]
struct Walk {
    /// The last look that found them alike, and the first that did not, with the work in between.
    alike: Option<Time>,
    apart: Option<(Time, u64)>,
    /// The first look at which their digests differed, though no agent or world did.
    hidden: Option<Time>,
}

/// Looks after `from`, each time that both have done `stride` of work, or by default as much as a look takes.
fn walk(
    runs: [&Run; 2],
    runtime: &Handle,
    (from, stride): (Option<Time>, Option<u64>),
    parting: &mut Parting,
    progress: &Progress,
) -> Result<Walk> {
    let (kernels, end) = (runs.map(|run| run.kernel(runtime)), runs[0].until.min(runs[1].until));
    let [a, b] = [0, 1].map(|at| Course::begin(runs[at], &kernels[at], runtime));
    let (mut courses, mut now) = ([a?, b?], from.unwrap_or_default());
    let (mut walk, mut looked) = (Walk { alike: from, ..Walk::default() }, None);
    while walk.apart.is_none() {
        ensure!(!progress.is_interrupted(), "it was interrupted");
        let (mut work, mut size, mut next, mut has_failed) = (0, 0, end, false);
        for course in &mut courses {
            let due =
                course.run_while(now, &|_| true).and(course.catch_up()).and(course.next_due());
            has_failed |= due.is_err();
            next = due.ok().flatten().map_or(next, |due| due.min(next));
            let counts = course.simulation.counts();
            (work, size) =
                (work + counts.turns + counts.mail.sent, size + course.simulation.population());
        }
        let (since, is_last) =
            (looked.map_or(u64::MAX, |looked| work - looked), now == end || has_failed);
        if since >= stride.unwrap_or(size as u64) || is_last {
            looked = Some(work);
            let is_same = courses[0].simulation.digest()? == courses[1].simulation.digest()?;
            match !is_same && parting.look(&courses) {
                true => walk.apart = Some((now, since)),
                false => {
                    (walk.alike, walk.hidden) =
                        (Some(now), walk.hidden.or((!is_same).then_some(now)))
                }
            }
        }
        if is_last {
            break;
        }
        now = next;
    }
    drop(courses);
    kernels.iter().for_each(|kernel| block_on(kernel.shutdown()));
    Ok(walk)
}

/// Finds the first time at which the runs in two folders part, and the first thing that differs then.
/// It fails if one of them does not repeat.
pub fn diff(catalogue: &Catalogue, folders: [&Path; 2], progress: &Progress) -> Result<Parting> {
    let replays = [Replay::open(catalogue, folders[0])?, Replay::open(catalogue, folders[1])?];
    let [a, b] = replays.each_ref().map(|it| {
        let mut settings = json!(it.recorded.recipe);
        (settings["seed"], settings["until"]) =
            (settings["first_seed"].take(), number(it.run.until.as_f64()));
        settings["interventions"] = it
            .recorded
            .interventions
            .iter()
            .map(|it| json!([it.ticks.as_f64(), it.change]))
            .collect();
        it.recorded
            .recipe
            .params
            .iter()
            .for_each(|(name, it)| settings[format!("params.{name}")] = it.clone());
        (settings["params"], settings["every"]) = Default::default();
        settings
    });
    let keys = a.as_object().into_iter().flat_map(|it| it.keys());
    let settings = keys.filter_map(|key| first(&mut key.clone(), [&a[key], &b[key]])).collect();
    let mut parting = Parting { settings, ..Parting::default() };
    for (replay, folder) in replays.iter().zip(folders) {
        let report = replay.run().progress(progress.clone()).execute()?;
        ensure!(!progress.is_interrupted(), "it was interrupted");
        if !replay.matches(&report) {
            let why = match replay.recorded.repeatable {
                true => "the model has changed since, or draws on something beside its seed",
                false => "it used the policy `free` or an outside process",
            };
            bail!(
                "{} does not replay to its digest, so its states cannot be compared: {why}",
                folder.display()
            );
        }
    }
    let runs = replays.each_ref().map(|replay| &replay.run);
    let (apart, hidden) = on_runtime(|runtime| {
        let mut last = walk(runs, runtime, (None, None), &mut parting, progress)?;
        let (hidden, mut stride) = (last.hidden, u64::MAX);
        // The looks may have passed over some instants, so that stretch is walked again more slowly.
        while let (Some(_), Some((_, work)), 1..) = (last.alike, last.apart, stride) {
            stride = if work > 4096 { work.min(stride) / 64 } else { 0 };
            last = walk(runs, runtime, (last.alike, Some(stride)), &mut parting, progress)?;
        }
        Ok((last.apart.map(|(time, _)| time), hidden))
    })?;
    let ends = replays.each_ref().map(|it| (it.recorded.ticks, it.digest().is_some()));
    let cut = (ends[0] != ends[1]).then_some(ends[0].0.min(ends[1].0));
    parting.notes.extend(hidden.map(|time| {
        format!(
            "at time {time} they already differ in their random streams or their waiting events"
        )
    }));
    if let (None, None, Some(end)) = (apart, hidden, cut) {
        parting.notes.push(format!("they agree until one of them ends, at time {end}"));
    }
    parting.time = apart.or(hidden).or(cut);
    Ok(Parting { same: parting.time.is_none(), ..parting })
}
