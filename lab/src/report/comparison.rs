//! The page of a comparison.

use super::{Page, entries, sheet};
use crate::statistics::{p_text, seeds_behind};
use crate::{
    Estimate,
    report::plot::{Chart, Curve},
    values::plain,
};
use anyhow::Result;
use serde_json::Value;
use std::{collections::HashMap, path::Path};

pub(super) fn describe(folder: &Path, record: &Value, page: &mut Page) -> Result<()> {
    let mut points = HashMap::<(String, String), Vec<_>>::new();
    sheet::read(&folder.join("trajectories.csv"), 7, |row| {
        let estimate = sheet::estimate([4, 5, 6].map(|at| sheet::number(&row[at])));
        let estimate = Estimate { n: row[3].parse().unwrap_or(0), ..estimate };
        let curve = points.entry((row[0].into(), row[1].into())).or_default();
        curve.extend(sheet::number(&row[2]).map(|time| (time, estimate)));
    })?;
    let seeds = record["seeds"].as_array().map_or(0, Vec::len);
    let mut recipe = record["runs"][plain(&record["baseline"])].clone();
    let glossary = page.glossary.clone();
    let verdicts = glossary.metrics.ranked(entries(&record["verdicts"]), |it| it.0);
    let first = verdicts.first().and_then(|it| it.1["text"].as_str());
    page.answer = record["summary"].as_str().or(first).unwrap_or_default().into();
    page.text(&plain(&record["method"]));
    if record["status"] != "ok" {
        page.text(&format!("It was interrupted after {seeds} seeds."));
    }
    if record["schedules"].is_object() {
        let row = |(policy, lines): (&String, &Value)| {
            let lines = lines.as_array().into_iter().flatten().map(plain);
            [policy.clone(), Vec::from_iter(lines).join(", ")]
        };
        page.table(&["policy", "schedule"], entries(&record["schedules"]).map(row));
    }
    for (metric, verdict) in verdicts {
        page.metric_heading(metric);
        page.text(&plain(&verdict["text"]));
        let shown = |it: &Value| {
            sheet::shown(sheet::estimate(["mean", "low", "high"].map(|key| it[key].as_f64())))
        };
        let row = |(policy, values): (&String, &Value)| {
            let difference = &record["differences"][policy][metric];
            let (p, course) = (difference["p"].as_f64().map(p_text), &difference["course"]);
            let course = match course["differs"].as_bool() {
                Some(true) => {
                    format!("from {} to {}", page.time(&course["from"]), page.time(&course["to"]))
                }
                Some(false) if !course["p"].is_null() => "no".into(),
                _ => String::new(),
            };
            let (value, p) = (&values[metric], p.unwrap_or_default());
            [policy.clone(), plain(&value["n"]), shown(value), shown(difference), p, course]
        };
        let (rows, unit) = (
            Vec::from_iter(entries(&record["activators"]).map(row)),
            glossary.metrics.label(metric).split_off(metric.len()),
        );
        let [mean, difference] =
            ["mean at the end", "difference from the first"].map(|it| format!("{it}{unit}"));
        page.table(&["policy", "seeds", &mean, &difference, "p", "course differs"], rows);
        let curve = |(policy, _): (&String, _)| Curve {
            name: policy.clone(),
            points: points.remove(&(metric.clone(), policy.clone())).unwrap_or_default(),
        };
        let chart = Chart::over_time(
            &plain(&recipe["unit"]),
            &glossary.metrics.label(metric),
            entries(&record["activators"]).map(curve).collect(),
        )
        .legend("policy");
        let seeds = seeds_behind(chart.curves.iter().flat_map(Curve::estimates));
        let caption =
            format!("{metric} under each policy: the mean of {seeds}, with its 95% interval.");
        page.figure(metric.clone(), &chart, glossary.key(metric, []), caption)?;
    }
    recipe.as_object_mut().map(|it| it.remove("schedule"));
    page.method(&recipe, &[plain(&record["command"])]);
    Ok(())
}
