//! The page of a comparison.

use super::{Page, entries, sheet};
use crate::{
    compare::figure,
    output::{plain, text_cell},
    plot::Curve,
};
use anyhow::Result;
use serde_json::Value;
use std::{collections::HashMap, path::Path};

pub(super) fn describe(folder: &Path, record: &Value, page: &mut Page) -> Result<()> {
    let mut points = HashMap::<(String, String), Vec<_>>::new();
    sheet::read(&folder.join("trajectories.csv"), 7, |row| {
        let estimate = sheet::estimate([4, 5, 6].map(|at| sheet::number(&row[at])));
        let curve = points.entry((row[0].into(), row[1].into())).or_default();
        curve.extend(sheet::number(&row[2]).map(|time| (time, estimate)));
    })?;
    let seeds = record["seeds"].as_array().map_or(0, Vec::len);
    let mut recipe = record["runs"][plain(&record["baseline"])].clone();
    page.text(&plain(&record["method"]));
    if record["status"] != "ok" {
        page.text(&format!("It was interrupted after {seeds} seeds."));
    }
    for (metric, verdict) in entries(&record["verdicts"]) {
        page.heading(metric);
        page.text(&plain(&verdict["text"]));
        let shown = |it: &Value| {
            sheet::shown(sheet::estimate(["mean", "low", "high"].map(|key| it[key].as_f64())))
        };
        let row = |(policy, values): (&String, &Value)| {
            let difference = &record["differences"][policy][metric];
            let p = difference["p"]
                .as_f64()
                .map(|p| if p < 0.001 { "< 0.001".into() } else { format!("{p:.3}") });
            [policy.clone(), shown(&values[metric]), shown(difference), p.unwrap_or_default()]
        };
        page.table(
            &["policy", "mean at the end", "difference from the first", "p"],
            entries(&record["activators"]).map(row),
        );
        let curve = |(policy, _): (&String, _)| Curve {
            name: policy.clone(),
            points: points.remove(&(text_cell(metric), text_cell(policy))).unwrap_or_default(),
        };
        let chart = figure(
            &plain(&recipe["unit"]),
            metric,
            entries(&record["activators"]).map(curve).collect(),
        );
        let caption = format!(
            "{metric} under each policy: the mean of {seeds} seeds, with its 95% interval."
        );
        page.figure(metric.clone(), chart.svg()?, caption);
    }
    recipe.as_object_mut().map(|it| it.remove("schedule"));
    page.method(&recipe, &[plain(&record["command"])]);
    Ok(())
}
