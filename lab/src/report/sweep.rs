//! The page of a sweep: each metric against what was varied, and over time.

mod response;

use super::{MAX_ROWS, Page, sheet};
use crate::statistics::{Moments, seeds_behind};
use crate::{
    report::plot::{Chart, Curve, MAX_CURVES},
    values::{flag, plain, shell},
};
use anyhow::Result;
use rolecall_input::InputError;
use serde::Deserialize;
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

#[derive(Deserialize)]
struct Axis {
    key: String,
    is_policy: bool,
    unit: String,
    values: Vec<Value>,
}

/// What `sweep.json` says.
#[derive(Deserialize)]
struct Plan {
    axes: Vec<Axis>,
    lhs: Option<usize>,
    #[serde(default)]
    design: Value,
    seeds: std::num::NonZeroUsize,
    series: bool,
    metrics: Vec<String>,
    run: Vec<String>,
    unit: String,
}

/// A setting that has runs.
struct Setting {
    values: Vec<String>,
    /// For each metric, each seed's final value.
    finals: Vec<Vec<Option<f64>>>,
    /// The runs that did not fail.
    ended: BTreeSet<usize>,
}

pub(super) fn describe(folder: &Path, record: &Value, page: &mut Page) -> Result<()> {
    let damaged =
        |error| InputError::new(format!("the record in {} is damaged: {error}", folder.display()));
    let mut plan = Plan::deserialize(record).map_err(damaged)?;
    let design = match (plan.lhs, plan.design.is_null()) {
        (Some(_), _) => "from a Latin hypercube",
        (_, true) => "in a full grid",
        _ => "from a list",
    };
    plan.lhs = plan.lhs.or(plan.design["rows"].as_u64().map(|it| it as usize));
    let (axes, seeds, metrics) = (plan.axes.len(), plan.seeds.get(), plan.metrics.len());
    let (mut settings, mut failures, mut rows, mut failed) = (BTreeMap::new(), Vec::new(), 0, 0);
    sheet::read(&folder.join("runs.csv"), axes + metrics + 5, |row| {
        let (run, values) =
            (row[0].parse().unwrap_or(0), || row.iter().skip(2).take(axes).map(String::from));
        let fresh = || Setting {
            values: values().collect(),
            finals: vec![Vec::new(); metrics],
            ended: BTreeSet::new(),
        };
        let setting: &mut Setting = settings.entry(run / seeds).or_insert_with(fresh);
        for (finals, cell) in setting.finals.iter_mut().zip(row.iter().skip(axes + 4)) {
            finals.resize(run % seeds, None);
            finals.push(sheet::number(cell));
        }
        setting.ended.extend((&row[axes + 2] == "ok").then_some(run));
        rows += 1;
        failed += usize::from(&row[axes + 2] != "ok");
        if &row[axes + 2] != "ok" && failures.len() <= MAX_ROWS {
            let flags = plan
                .axes
                .iter()
                .zip(values())
                .flat_map(|(it, value)| flag(&it.key, it.is_policy, &value));
            let words = Vec::from_iter(
                plan.run.iter().cloned().chain(flags).chain(["--seed".into(), row[1].into()]),
            );
            let command =
                shell(["rolecall", "run"].into_iter().chain(words.iter().map(|it| &**it)));
            failures.push([row[0].into(), row[row.len() - 1].into(), command]);
        }
    })?;
    let planned =
        plan.lhs.unwrap_or(plan.axes.iter().fold(1, |all, it| it.values.len().saturating_mul(all)));
    let each = if plan.design["has_seeds"] == true {
        "with its own seed".into()
    } else {
        format!("on the same {seeds} seeds")
    };
    page.text(&format!(
        "{rows} runs, of which {failed} failed: {planned} settings {design}, each {each}."
    ));
    if rows < planned.saturating_mul(seeds) {
        page.text("The sweep is not finished. Its command, below, finishes it.");
    }
    if axes > 0 && rows > failed {
        page.heading("Final values against what was varied");
        (0..metrics).try_for_each(|metric| response::draw(&plan, &settings, metric, page))?;
    }
    if plan.series && rows > failed {
        page.heading("Over time");
        trajectories(folder, &plan, &settings, page)?;
    }
    page.heading("Each setting's mean, with its 95% interval");
    let header = Vec::from_iter(
        plan.axes.iter().map(|it| &*it.key).chain(plan.metrics.iter().map(|it| &**it)),
    );
    let row = |it: &Setting| {
        let finals = it.finals.iter().map(|all| match crate::Estimate::of(all.iter().copied()) {
            mean if (1..seeds).contains(&mean.n) => {
                format!("{} ({} of {seeds} seeds)", sheet::shown(mean), mean.n)
            }
            mean => sheet::shown(mean),
        });
        Vec::from_iter(it.values.iter().cloned().chain(finals))
    };
    page.table(&header, settings.values().map(row));
    if failed > 0 {
        page.heading("Failed runs");
        page.text("They count in no mean.");
        page.table(&["run", "error", "to repeat it"], failures);
    }
    let mut recipe = record.clone();
    recipe
        .as_object_mut()
        .filter(|_| plan.axes.iter().any(|it| it.is_policy))
        .map(|it| it.remove("schedule"));
    page.method(&recipe, &[plain(&record["command"])]);
    Ok(())
}

/// Draws a few settings, evenly spread.
fn trajectories(
    folder: &Path,
    plan: &Plan,
    settings: &BTreeMap<usize, Setting>,
    page: &mut Page,
) -> Result<()> {
    let all = Vec::from_iter(settings.iter().filter(|it| !it.1.ended.is_empty()).map(|it| *it.0));
    let count = if all.len() > MAX_CURVES { 5 } else { all.len() };
    let chosen =
        (0..count).map(|at| (all[at * (all.len() - 1) / (count - 1).max(1)], BTreeMap::new()));
    let (mut chosen, axes) = (BTreeMap::from_iter(chosen), plan.axes.len());
    sheet::read(&folder.join("series.csv"), axes + 3 + plan.metrics.len(), |row| {
        let run = row[0].parse::<usize>().unwrap_or(0);
        if let Some((times, time)) =
            chosen.get_mut(&(run / plan.seeds)).zip(sheet::number(&row[axes + 2]))
            && settings[&(run / plan.seeds)].ended.contains(&run)
        {
            // The bits of numbers that are not negative are in their order.
            let moments = times
                .entry(time.to_bits())
                .or_insert_with(|| vec![Moments::default(); plan.metrics.len()]);
            moments
                .iter_mut()
                .zip(row.iter().skip(axes + 3))
                .for_each(|(it, cell)| it.add(sheet::number(cell)));
        }
    })?;
    for (at, metric) in plan.metrics.iter().enumerate() {
        let curve = |(setting, times): (&usize, &BTreeMap<u64, Vec<Moments>>)| Curve {
            name: settings[setting].values.join(", "),
            points: (times.iter().step_by(times.len().div_ceil(1000).max(1)))
                .map(|(time, moments)| (f64::from_bits(*time), moments[at].estimate()))
                .collect(),
        };
        let keys = Vec::from_iter(plan.axes.iter().map(|it| &*it.key)).join(", ");
        let chart =
            Chart::over_time(&plan.unit, metric, chosen.iter().map(curve).collect()).legend(&keys);
        let some = if count < all.len() {
            format!(", for {count} of the {} settings", all.len())
        } else {
            String::new()
        };
        let seeds = seeds_behind(chart.curves.iter().flat_map(Curve::estimates));
        let caption =
            format!("{metric} over time{some}: the mean of {seeds}, with its 95% interval.");
        page.figure(format!("{metric}-over-time"), chart.svg()?, caption);
    }
    Ok(())
}
