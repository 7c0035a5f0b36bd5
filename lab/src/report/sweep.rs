//! The page of a sweep: each metric against what was varied, and over time.

mod course;
mod response;

use super::{MAX_ROWS, Page, sheet};
use crate::{
    Estimate,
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
    let glossary = page.glossary.clone();
    let ranked = glossary.metrics.ranked(plan.metrics.iter().enumerate(), |it| it.1);
    let ranked = Vec::from_iter(ranked.into_iter().map(|it| it.0));
    let answer = ranked.iter().find_map(|it| answer(&plan, &settings, *it, page));
    page.answer = answer.unwrap_or("No run has given a value.".into());
    if axes > 0 && rows > failed {
        page.heading("Final values against what was varied");
        ranked.iter().try_for_each(|metric| response::draw(&plan, &settings, *metric, page))?;
    }
    if plan.series && rows > failed {
        page.heading("Over time");
        course::draw(folder, &plan, &settings, &ranked, page)?;
    }
    page.heading("Each setting's mean, with its 95% interval");
    let header = Vec::from_iter(
        plan.axes
            .iter()
            .map(Axis::label)
            .chain(plan.metrics.iter().map(|it| glossary.metrics.label(it))),
    );
    let row = |it: &Setting| {
        let finals = it.finals.iter().map(|all| match Estimate::of(all.iter().copied()) {
            mean if (1..seeds).contains(&mean.n) => {
                format!("{} ({} of {seeds} seeds)", sheet::shown(mean), mean.n)
            }
            mean => sheet::shown(mean),
        });
        Vec::from_iter(it.values.iter().cloned().chain(finals))
    };
    page.table(&header, settings.values().map(row));
    page.key(plan.axes.iter().filter_map(|it| glossary.params.explained(&it.key)));
    page.key(plan.metrics.iter().filter_map(|it| glossary.metrics.explained(it)));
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

/// Where a metric is highest, and where it is lowest.
fn answer(
    plan: &Plan,
    settings: &BTreeMap<usize, Setting>,
    metric: usize,
    page: &Page,
) -> Option<String> {
    let means = || {
        settings
            .values()
            .map(|it| (it, Estimate::of(it.finals[metric].iter().copied())))
            .filter(|it| it.1.mean.is_some())
    };
    let [low, high] = [1.0, -1.0].map(|sign| {
        means().min_by(|a, b| {
            (sign * a.1.mean.unwrap_or(0.0)).total_cmp(&(sign * b.1.mean.unwrap_or(0.0)))
        })
    });
    let (low, high, name) = (low?, high?, &plan.metrics[metric]);
    let [least, most] =
        [low, high].map(|it| page.glossary.metrics.amount(name, &sheet::shown(it.1)));
    let [here, there] = [low, high].map(|it| {
        Vec::from_iter(
            plan.axes.iter().zip(&it.0.values).map(|(axis, it)| format!("`{}={it}`", axis.key)),
        )
        .join(", ")
    });
    Some(match low.1.mean == high.1.mean {
        true => format!("At the end, `{name}` is {most} in every setting."),
        false => format!(
            "At the end, the mean of `{name}` ranges from {least} with {here} to {most} with {there}."
        ),
    })
}
