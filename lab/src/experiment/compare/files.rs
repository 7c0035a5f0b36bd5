//! What `compare --out` writes.

use super::{Compare, Comparison};
use crate::statistics::seeds_behind;
use crate::store::format;
use crate::{
    Estimate, Outcome, Run,
    report::plot::{Chart, Curve, Figure, file_names},
    store::{Column, Table, number_cell, remove, result_paths, text_cell, write_json, write_whole},
};
use anyhow::Result;
use serde_json::json;
use std::path::{Path, PathBuf};

/// The most steps of a trajectory in the files, unless the user chooses the period.
const PLOTTED: usize = 500;

/// One for each main metric.
pub(super) fn figures(folder: &Path, run: &Run) -> Vec<PathBuf> {
    file_names(run.main_metrics().into_iter().map(|it| it.1))
        .into_iter()
        .map(|name| folder.join(name))
        .collect()
}

pub(super) fn write(
    folder: &Path,
    Compare { runs, command, has_period, .. }: &Compare,
    trials: &[Vec<&Outcome>],
    comparison: &Comparison,
) -> Result<()> {
    let (first, policies) = (&runs[0].1, || runs.iter().map(|(name, _)| &**name).zip(trials));
    let mut record = comparison.to_json();
    (record["format"], record["command"]) = (json!(format::COMPARISON), json!(command));
    let glossary = first.glossary();
    record["glossary"] = json!(glossary);
    let mut recipes = Vec::from_iter(runs.iter().map(|(name, run)| (name.clone(), run.recipe())));
    // The baseline's recipe holds the files of all.
    recipes.iter_mut().skip(1).for_each(|it| it.1.files.clear());
    record["runs"] = recipes.into_iter().map(|(name, recipe)| (name, json!(recipe))).collect();

    remove(result_paths(folder))?;
    let own = [("policy", Column::Text), ("seed", Column::Unsigned), ("digest", Column::Text)];
    let metrics = first.metric_names().map(|name| match own.iter().any(|it| it.0 == name) {
        true => format!("{name}_metric"),
        false => name.into(),
    });
    let metrics = Vec::from_iter(metrics);
    let columns = own.into_iter().chain(metrics.iter().map(|name| (&**name, Column::Real)));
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

    let times = &trials[0][0].times;
    let stride = if *has_period { 1 } else { (times.len() - 1).div_ceil(PLOTTED).max(1) };
    let is_plotted = |sample: &usize| sample.is_multiple_of(stride) || sample + 1 == times.len();
    let columns = [
        ("metric", Column::Text),
        ("policy", Column::Text),
        ("time", Column::Real),
        ("n", Column::Whole),
        ("mean", Column::Real),
        ("low", Column::Real),
        ("high", Column::Real),
    ];
    let mut table = Table::create(&folder.join("trajectories.csv"), columns)?;
    for ((number, metric), path) in first.main_metrics().into_iter().zip(figures(folder, first)) {
        let mut curves = Vec::new();
        for (name, trials) in policies() {
            let mut points = Vec::new();
            for (sample, time) in times.iter().enumerate().filter(|(sample, _)| is_plotted(sample))
            {
                let it = Estimate::of(trials.iter().map(|it| it.sample(sample, number)));
                let place =
                    [text_cell(metric), text_cell(name), time.to_string(), it.n.to_string()];
                table.row(place.into_iter().chain([it.mean, it.low, it.high].map(number_cell)))?;
                points.push((time.as_f64(), it));
            }
            curves.push(Curve { name: name.into(), points });
        }
        let seeds = seeds_behind(curves.iter().flat_map(Curve::estimates));
        let title = format!("{}: mean of {seeds}, with its 95% interval", comparison.model);
        write_whole(
            &path,
            Chart::over_time(first.unit(), &glossary.metrics.label(metric), curves)
                .legend("policy")
                .titled(title)
                .svg(&glossary.key(metric, []))?
                .as_bytes(),
        )?;
    }
    table.finish(&record)?;
    write_json(&folder.join("compare.json"), &record)
}
