//! The page of one run.

use super::{Page, entries, sheet};
use crate::{
    report::plot::{Chart, Curve},
    store::UNFINISHED,
    store::read_samples,
    values::{plain, shell},
};
use anyhow::Result;
use rolecall_input::short;
use serde_json::Value;
use std::path::Path;

/// A longer series is thinned to between this many points and half as many.
const MAX_POINTS: usize = 4000;

/// A change in words, without the content of any file.
fn in_words(change: &Value) -> String {
    let Some((kind, details)) = entries(change).next() else { return String::new() };
    let word = |it: &Value| match (&it["file"], &it["count"]) {
        (Value::String(file), _) => file.clone(),
        (_, Value::Number(count)) => {
            format!("× {count} {}", it["role"].as_str().unwrap_or_default())
        }
        _ => plain(it),
    };
    let details = details.as_array().map_or(std::slice::from_ref(details), |it| it);
    format!(
        "{kind} {}",
        Vec::from_iter(details.iter().filter(|it| !it.is_null()).map(word)).join(" ")
    )
}

pub(super) fn describe(folder: &Path, record: &Value, page: &mut Page) -> Result<()> {
    let [seed, time, status] = ["seed", "time", "status"].map(|key| plain(&record[key]));
    page.text(&match record["error"].as_str() {
        Some(error) => format!("With seed {seed}, it failed: {error}"),
        None if status == UNFINISHED => {
            format!("Seed {seed}. It was cut short, and its record goes up to time {time}.")
        }
        None => format!(
            "Seed {seed}, to time {time}. Its status is {status}, and its digest {}.",
            plain(&record["digest"])
        ),
    });
    let (mut rows, mut stride, mut count, mut last) = (Vec::new(), 1, 0usize, Vec::new());
    for row in read_samples(&folder.join("metrics.csv"))? {
        let (time, values) = row?;
        last = std::iter::once(Some(time.as_f64())).chain(values).collect();
        if count.is_multiple_of(stride) {
            rows.push(last.clone());
        }
        count += 1;
        if rows.len() > MAX_POINTS {
            (rows, stride) =
                (std::mem::take(&mut rows).into_iter().step_by(2).collect(), 2 * stride);
        }
    }
    rows.extend((stride > 1).then_some(last));

    let changes = record["interventions"].as_array().map_or(&[][..], |it| it);
    page.heading("Over time");
    for ((metric, end), at) in entries(&record["metrics"]).zip(1..) {
        let point =
            |row: &Vec<Option<f64>>| Some((row[0]?, sheet::estimate([*row.get(at)?, None, None])));
        let curves =
            vec![Curve { name: String::new(), points: rows.iter().filter_map(point).collect() }];
        if curves[0].points.iter().all(|(_, it)| it.mean.is_none()) {
            continue;
        }
        let rules =
            [changes.iter().filter_map(|it| it["time"].as_f64()).take(100).collect(), Vec::new()];
        let chart =
            Chart { labels: [String::new(), metric.clone()], curves, rules, ..Chart::default() };
        let mut caption =
            format!("{metric}, which ends at {}.", end.as_f64().map_or("no value".into(), short));
        caption += if changes.is_empty() { "" } else { " Dashed lines mark the interventions." };
        caption.extend((stride > 1).then(|| format!(" One sample in {stride} is drawn.")));
        page.figure(metric.clone(), chart.in_time(&plain(&record["unit"])).svg()?, caption);
    }
    if !changes.is_empty() {
        page.heading("Interventions");
        let row = |it: &Value| {
            [
                plain(&it["time"]),
                in_words(&it["change"]),
                it["refused"].as_str().unwrap_or_default().into(),
            ]
        };
        page.table(&["time", "change", ""], changes.iter().map(row));
    }
    if let Some((_, first)) = entries(&record["composites"]).next() {
        let header = ["composite"].into_iter().chain(entries(first).map(|it| &**it.0));
        let row = |(name, it): (&String, &Value)| {
            let figures = entries(it).map(|it| it.1.as_f64().map_or(String::new(), short));
            Vec::from_iter([name.clone()].into_iter().chain(figures))
        };
        page.heading("Its composites");
        page.table(&Vec::from_iter(header), entries(&record["composites"]).map(row));
    }
    if let Some(messages) = record["messages"].as_array() {
        page.heading("What the system reported");
        page.table(
            &["time", "message"],
            messages.iter().map(|it| [plain(&it["time"]), plain(&it["text"])]),
        );
    }
    if let Some(removed) = record["removed"].as_array() {
        page.heading("Guests that were removed");
        page.table(&["cause"], removed.iter().map(|it| [plain(it)]));
    }
    if record["repeatable"] == false {
        page.text("It used the policy free or an outside process, so the same seed will give another result.");
    }
    let replay = shell(["rolecall", "replay", &folder.to_string_lossy()]);
    let original = changes.is_empty().then(|| plain(&record["command"]));
    page.method(record, &Vec::from_iter(original.into_iter().chain([replay])));
    Ok(())
}
