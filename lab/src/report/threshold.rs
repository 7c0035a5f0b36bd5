//! The page of a threshold search.

use super::{Page, sheet};
use crate::{
    Attempt, Found,
    report::plot::{Chart, Curve, Style},
    values::plain,
};
use anyhow::Result;
use rolecall_input::{InputError, short};
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;

pub(super) fn describe(folder: &Path, record: &Value, page: &mut Page) -> Result<()> {
    let damaged =
        |error| InputError::new(format!("the record in {} is damaged: {error}", folder.display()));
    let Found { key, goal, share, seeds, attempts, verdict, .. } =
        Found::deserialize(record).map_err(damaged)?;
    page.answer = verdict;
    let glossary = page.glossary.clone();
    let words = goal.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
    let metrics = words.filter_map(|it| {
        Some(glossary.metrics.explained(it)?.replacen(it, &glossary.metrics.label(it), 1))
    });
    let explanations = Vec::from_iter(
        [format!("The goal is {goal}.")]
            .into_iter()
            .chain(metrics)
            .chain(glossary.params.explained(&key)),
    );
    let point = |it: &Attempt| {
        Some((it.value.as_f64()?, sheet::estimate([it.share, it.low, it.high].map(Some))))
    };
    let chart = Chart {
        labels: [glossary.params.label(&key), "share of runs that meet the goal".into()],
        curves: vec![Curve {
            name: String::new(),
            points: attempts.iter().filter_map(point).collect(),
        }],
        style: Style::Points,
        rules: [Vec::new(), vec![share]],
        ..Chart::default()
    };
    let caption = format!(
        "The share of {seeds} runs with {goal}. Each bar ends at one-sided 95% bounds, after Clopper and \
         Pearson. The dashed line is the share that is wanted."
    );
    page.figure("threshold".into(), &chart, explanations, caption)?;
    let row = |it: &Attempt| {
        [plain(&it.value), it.met.to_string(), format!("{} to {}", short(it.low), short(it.high))]
    };
    page.table(
        &[&glossary.params.label(&key), "runs that met the goal", "true share"],
        attempts.iter().map(row),
    );
    // A stored search may have counted failed runs as misses.
    for it in
        record["attempts"].as_array().into_iter().flatten().filter(|it| it["error"].is_string())
    {
        page.text(&format!(
            "With {}, {} runs failed: {}",
            it["value"],
            it["failed"],
            plain(&it["error"])
        ));
    }
    page.method(record, &[plain(&record["command"])]);
    Ok(())
}
