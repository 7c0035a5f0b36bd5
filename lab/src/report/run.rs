//! The page of one run.

use super::{Page, entries};
use crate::{
    report::plot::{Chart, Curve},
    store::{UNFINISHED, change::Intervention, read_samples},
    trajectory::Trajectory,
    values::{plain, shell},
};
use anyhow::Result;
use rolecall_input::short;
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;

const MAX_POINTS: usize = 4000;

fn answer(record: &Value, page: &Page) -> String {
    let (seed, time, terms) =
        (plain(&record["seed"]), page.time(&record["time"]), &page.glossary.metrics);
    let metrics =
        terms.ranked(entries(&record["metrics"]).filter(|it| it.1.is_number()), |it| it.0);
    let shown = metrics.iter().filter(|it| terms.get(it.0).is_main).count();
    let told = |(name, value): &(&String, &Value)| {
        format!(
            "`{name}` is {}",
            terms.amount(name, &value.as_f64().map(short).unwrap_or_default())
        )
    };
    let mut told =
        Vec::from_iter(metrics.iter().take(if shown == 0 { 3 } else { shown }).map(told));
    match (record["error"].as_str(), told.pop()) {
        (Some(error), _) => format!("With seed {seed}, it failed: {error}"),
        _ if record["status"] == UNFINISHED => {
            format!("With seed {seed}, it was cut short, and its record goes up to {time}.")
        }
        (_, None) => format!("With seed {seed}, it ran for {time}."),
        (_, Some(last)) if told.is_empty() => format!("After {time} with seed {seed}, {last}."),
        (_, Some(last)) => {
            format!("After {time} with seed {seed}, {} and {last}.", told.join(", "))
        }
    }
}

/// When a system has told of a failure, a loss of capacity or a common cause.
fn disturbances(record: &Value) -> Vec<f64> {
    let is_harm = |it: &Value| it["change"] == "failed" || it["change"] == "degraded";
    let strikes = |it: &&Value| {
        it["topic"] == "cause" || it["components"].as_array().into_iter().flatten().any(is_harm)
    };
    record["messages"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(strikes)
        .filter_map(|it| it["time"].as_f64())
        .collect()
}

fn charts(folder: &Path, record: &Value, changes: &[Intervention], page: &mut Page) -> Result<()> {
    let (mut curves, mut samples) =
        (vec![Trajectory::default(); entries(&record["metrics"]).count()], 0);
    for row in read_samples(&folder.join("metrics.csv"))? {
        let (time, values) = row?;
        curves
            .iter_mut()
            .zip(values)
            .for_each(|(curve, value)| curve.push((time.as_f64(), value), MAX_POINTS));
        samples += 1;
    }
    let (marks, ticks) = (
        Vec::from_iter(changes.iter().take(100).map(|it| it.ticks.as_f64())),
        disturbances(record),
    );
    let mut explanations =
        Vec::from_iter(marks.first().map(|_| "Dashed lines mark interventions.".to_string()));
    explanations.extend(ticks.first().map(|_| match record["messages"].as_array() {
        Some(all) if all.len() >= 100 => {
            format!("Triangles mark the disturbances since {}.", page.time(&all[0]["time"]))
        }
        _ => "Triangles mark disturbances.".into(),
    }));
    page.heading("Over time");
    let glossary = page.glossary.clone();
    for ((metric, end), curve) in
        glossary.metrics.ranked(entries(&record["metrics"]).zip(curves), |it| it.0.0)
    {
        if curve.0.iter().all(|it| it.1.is_none()) {
            continue;
        }
        let chart = Chart {
            labels: [String::new(), glossary.metrics.label(metric)],
            curves: vec![Curve::of("", &curve)],
            rules: [marks.clone(), Vec::new()],
            ticks: ticks.clone(),
            ..Chart::default()
        };
        let end = end
            .as_f64()
            .map_or("no value".into(), |it| glossary.metrics.amount(metric, &short(it)));
        let thinned =
            if samples > MAX_POINTS { " Of its many samples, the extremes are drawn." } else { "" };
        let key = [glossary.key(metric, []), explanations.clone()].concat();
        page.figure(
            metric.clone(),
            &chart.in_time(page.unit.name()),
            key,
            format!("`{metric}` ends at {end}.{thinned}"),
        )?;
    }
    Ok(())
}

pub(super) fn describe(folder: &Path, record: &Value, page: &mut Page) -> Result<()> {
    page.answer = answer(record, page);
    if let Some(digest) = record["digest"].as_str() {
        page.text(&format!(
            "Its status is {}, and its digest `{digest}`.",
            plain(&record["status"])
        ));
    }
    let changes =
        Option::<Vec<Intervention>>::deserialize(&record["interventions"])?.unwrap_or_default();
    charts(folder, record, &changes, page)?;
    let time = format!("time ({})", page.unit.symbol());
    if !changes.is_empty() {
        page.heading("Interventions");
        let row = |it: &Intervention| {
            [it.ticks.to_string(), it.change.in_words(), it.refused.clone().unwrap_or_default()]
        };
        page.table(&[&time, "change", ""], changes.iter().map(row));
    }
    if let Some((_, first)) = entries(&record["composites"]).next() {
        let metrics = page.glossary.metrics.clone();
        let header =
            ["composite".into()].into_iter().chain(entries(first).map(|it| metrics.label(it.0)));
        let row = |(name, it): (&String, &Value)| {
            let figures = entries(it).map(|it| it.1.as_f64().map_or(String::new(), short));
            Vec::from_iter([name.clone()].into_iter().chain(figures))
        };
        page.heading("Its composites");
        page.table(&Vec::from_iter(header), entries(&record["composites"]).map(row));
        page.key(entries(first).filter_map(|it| metrics.explained(it.0)));
    }
    if let Some(messages) = record["messages"].as_array() {
        page.heading("What the system reported");
        page.table(
            &[&time, "message"],
            messages
                .iter()
                .map(|it| [it["time"].as_f64().map(short).unwrap_or_default(), plain(&it["text"])]),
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
    let original =
        Some(plain(&record["command"])).filter(|it| changes.is_empty() && !it.is_empty());
    page.method(record, &Vec::from_iter(original.into_iter().chain([replay])));
    Ok(())
}
