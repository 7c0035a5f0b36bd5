//! What `compare --out` writes.

use super::{Compare, Comparison};
use crate::{
    Estimate, Outcome, Run,
    output::{Table, number_cell, remove, result_paths, text_cell, write_json, write_whole},
    plot::{Chart, Curve, file_names},
};
use anyhow::Result;
use serde_json::json;
use std::path::{Path, PathBuf};

/// The version of `compare.json`.
pub(crate) const FORMAT: u32 = 1;

/// One for each metric.
pub(super) fn figures(folder: &Path, run: &Run) -> Vec<PathBuf> {
    file_names(run.metric_names()).into_iter().map(|name| folder.join(name)).collect()
}

pub(crate) fn figure(unit: &str, metric: &str, curves: Vec<Curve>) -> Chart {
    Chart::over_time(unit, metric, curves).legend("policy")
}

pub(super) fn write(
    folder: &Path,
    Compare { runs, command, .. }: &Compare,
    trials: &[Vec<&Outcome>],
    comparison: &Comparison,
) -> Result<()> {
    let (first, policies) = (&runs[0].1, || runs.iter().map(|(name, _)| &**name).zip(trials));
    let (mut record, metrics) = (comparison.to_json(), first.metric_names().count());
    (record["format"], record["command"]) = (json!(FORMAT), json!(command));
    record["runs"] = runs.iter().map(|(name, run)| (name.clone(), json!(run.recipe()))).collect();

    remove(result_paths(folder))?;
    let columns = ["policy", "seed", "digest"].into_iter().chain(first.metric_names());
    let mut table = Table::create(&folder.join("runs.csv"), columns)?;
    for (policy, trials) in policies() {
        for (trial, seed) in trials.iter().zip(&comparison.seeds) {
            let run =
                [text_cell(policy), seed.to_string(), trial.digest.clone().unwrap_or_default()];
            table
                .row(run.into_iter().chain(trial.metrics.iter().map(|(_, it)| number_cell(*it))))?;
        }
    }
    table.finish(&record)?;

    let columns = ["metric", "policy", "time", "n", "mean", "low", "high"];
    let mut table = Table::create(&folder.join("trajectories.csv"), columns)?;
    for (number, (metric, path)) in first.metric_names().zip(figures(folder, first)).enumerate() {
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
            curves.push(Curve { name: name.into(), points });
        }
        let (model, seeds) = (&comparison.model, comparison.seeds.len());
        let title = format!("{model}: mean of {seeds} seeds, with its 95% interval");
        write_whole(&path, figure(first.unit(), metric, curves).titled(title).svg()?.as_bytes())?;
    }
    table.finish(&record)?;
    write_json(&folder.join("compare.json"), &record)
}
