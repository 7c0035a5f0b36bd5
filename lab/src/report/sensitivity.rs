//! The page of a sensitivity analysis.

use super::{Page, entries, plot::Bars};
use crate::values::plain;
use anyhow::Result;
use serde_json::Value;
use std::path::Path;

pub(super) fn describe(_: &Path, record: &Value, page: &mut Page) -> Result<()> {
    page.text(&plain(&record["method"]));
    let (glossary, factors) = (page.glossary.clone(), || entries(&record["factors"]));
    let params = &glossary.params;
    let row = |(name, it): (&String, _)| {
        [name.clone(), params.amount(name, &plain(it)), params.get(name).meaning]
    };
    page.table(&["factor", "values", "meaning"], factors().map(row));
    let verdicts = glossary.metrics.ranked(entries(&record["verdicts"]), |it| it.0);
    page.answer = verdicts.first().map(|it| plain(it.1)).unwrap_or_default();
    for (metric, text) in verdicts {
        page.metric_heading(metric);
        page.text(&plain(text));
        let shares = |(factor, it): (&String, &Value)| {
            let share = |kind| {
                ["", "_low", "_high"].map(|end| it[format!("{kind}{end}")].as_f64().unwrap_or(0.0))
            };
            (factor.clone(), ["first", "total"].map(share))
        };
        let rows = Vec::from_iter(entries(&record["indices"][metric]).map(shares));
        if rows.iter().any(|it| it.1[1][0] > 0.0) {
            let shown =
                |[value, low, high]: [f64; 3]| format!("{value:.3} ({low:.3} to {high:.3})");
            page.table(
                &["factor", "first-order", "total"],
                rows.iter().map(|(name, it)| [name.clone(), shown(it[0]), shown(it[1])]),
            );
            let bars = Bars {
                label: format!("share of the variance of {metric}"),
                kinds: ["by itself", "with others"],
                rows,
            };
            let caption = format!(
                "The first-order and the total Sobol index of each factor for {metric}, with 95% intervals."
            );
            page.figure(
                metric.clone(),
                &bars,
                glossary.key(metric, factors().take(14).map(|it| &**it.0)),
                caption,
            )?;
        }
    }
    page.method(record, &[plain(&record["command"])]);
    Ok(())
}
