//! What `compare --out` writes.

use super::{Comparison, Trial};
use crate::{
    Estimate, Run,
    output::{Table, number_cell, text_cell, write_json, write_whole},
    plot::{self, Curve},
};
use anyhow::Result;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// The version of `compare.json`.
const FORMAT: u32 = 1;

/// The record, the runs, the trajectories, and then a figure for each metric.
pub(super) fn paths(folder: &Path, run: &Run) -> Vec<PathBuf> {
    let mut names = ["compare.json", "runs.csv", "trajectories.csv"].map(String::from).to_vec();
    for (number, metric) in run.metric_names().enumerate() {
        let plain = metric.replace(|c: char| !c.is_alphanumeric(), "_").to_lowercase();
        let name = Some(format!("{plain:.60}.svg")).filter(|name| !names.contains(name));
        names.push(name.unwrap_or(format!("{plain:.60}-{number}.svg")));
    }
    names.iter().map(|name| folder.join(name)).collect()
}

pub(super) fn write(
    folder: &Path,
    runs: &[(String, Run)],
    trials: &[Vec<&Trial>],
    comparison: &Comparison,
) -> Result<()> {
    let (first, policies) = (&runs[0].1, || runs.iter().map(|(name, _)| &**name).zip(trials));
    let (paths, metrics) = (paths(folder, first), first.metric_names().count());

    let columns = ["policy", "seed", "digest"].into_iter().chain(first.metric_names());
    let mut table = Table::create(&paths[1], columns)?;
    for (policy, trials) in policies() {
        for Trial { report, .. } in trials {
            let run = [
                text_cell(policy),
                report.seed.to_string(),
                report.digest.clone().unwrap_or_default(),
            ];
            table.row(
                run.into_iter().chain(report.metrics.iter().map(|(_, it)| number_cell(*it))),
            )?;
        }
    }
    table.flush()?;

    let mut table =
        Table::create(&paths[2], ["metric", "policy", "time", "n", "mean", "low", "high"])?;
    for (number, (metric, path)) in first.metric_names().zip(&paths[3..]).enumerate() {
        let mut curves = Vec::new();
        for (name, trials) in policies() {
            let mut points = Vec::new();
            for (sample, time) in trials.first().iter().flat_map(|trial| &trial.times).enumerate() {
                let it = Estimate::of(trials.iter().map(|it| it.values[sample * metrics + number]));
                let place =
                    [text_cell(metric), text_cell(name), time.to_string(), it.n.to_string()];
                table.row(place.into_iter().chain([it.mean, it.low, it.high].map(number_cell)))?;
                points.push((time.as_f64(), it));
            }
            curves.push(Curve { name, points });
        }
        let title = format!(
            "{}: mean of {} seeds, with its 95% interval",
            comparison.model,
            comparison.seeds.len()
        );
        let time = if first.model.outline.seconds { "seconds" } else { "step" };
        write_whole(path, plot::curves(&title, [time, metric], &curves)?.as_bytes())?;
    }
    table.flush()?;

    let mut record = comparison.to_json();
    record["format"] = json!(FORMAT);
    record["runs"] =
        runs.iter().map(|(name, run)| (name.clone(), Value::from(run.recipe()))).collect();
    write_json(&paths[0], &record)
}
