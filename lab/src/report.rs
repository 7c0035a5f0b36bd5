//! One self-contained page about a folder of results, with its figures also as files.

mod comparison;
mod designs;
mod page;
pub(crate) mod plot;
mod run;
mod sensitivity;
mod sheet;
mod sweep;
mod threshold;

use crate::{
    Curves, Description,
    store::{self, Lock, format, read_record},
    values::plain,
};
use anyhow::Result;
use page::{MAX_ROWS, Page, entries};
use plot::{Chart, Curve, Figure};
use rolecall_input::{InputError, printable};
use serde_json::Value;
use std::path::{Path, PathBuf};

type Describe = fn(&Path, &Value, &mut Page) -> Result<()>;

const KINDS: [(&str, u32, &str, Describe); 6] = [
    ("design.json", format::DESIGN, "The cheapest design", designs::describe),
    ("sensitivity.json", format::SENSITIVITY, "Sensitivity", sensitivity::describe),
    ("sweep.json", format::SWEEP, "Sweep", sweep::describe),
    ("compare.json", format::COMPARISON, "Comparison of schedules", comparison::describe),
    ("threshold.json", format::THRESHOLD, "Threshold search", threshold::describe),
    ("run.json", format::RUN, "Run", run::describe),
];

/// A metric in some live runs, each with its name, as SVG. The marks are those of the first.
pub fn chart_of_runs(
    model: &Description,
    metric: &str,
    runs: &[(String, Curves)],
) -> Result<String> {
    let glossary = crate::model::description::glossary(&[], &model.metrics);
    let curve = |(name, run): &(String, Curves)| {
        Some(Curve::of(name, &run.metrics.iter().find(|it| it.0 == metric)?.1))
    };
    let marks = Vec::from_iter(runs.iter().take(1).flat_map(|it| &it.1.marks).map(|it| it.0));
    let mut key = glossary.key(metric, []);
    key.extend(marks.first().map(|_| "Dashed lines mark interventions.".into()));
    let chart = Chart {
        labels: [String::new(), glossary.metrics.label(metric)],
        curves: runs.iter().filter_map(curve).collect(),
        rules: [marks, Vec::new()],
        ..Chart::default()
    };
    chart.in_time(model.unit).legend(if runs.len() > 1 { "run" } else { "" }).svg(&key)
}

/// Writes `report.html` into the folder of a run, a comparison, a sweep, a sensitivity analysis or a search, and
/// its figures into `figures/` there. Returns the files, the page first.
pub fn write_report(folder: impl AsRef<Path>, force: bool) -> Result<Vec<PathBuf>> {
    let folder = folder.as_ref();
    let Some((file, format, kind, describe)) = KINDS.iter().find(|it| folder.join(it.0).exists())
    else {
        let names = KINDS.map(|it| it.0).join(", ");
        anyhow::bail!(InputError::new(format!(
            "{} holds no result: none of {names} is there",
            folder.display()
        )));
    };
    let _lock = Lock::take(folder)?;
    let mut record = read_record(&folder.join(file), *format)?;
    store::complete(&mut record, folder)?;
    let mut page = Page::new(&record);
    describe(folder, &record, &mut page)?;
    let (html, figures) = page.finish(&format!("{kind}: {}", printable(&plain(&record["model"]))));
    let figures = figures.into_iter().map(|(name, svg)| (folder.join("figures").join(name), svg));
    let files = Vec::from_iter([(folder.join("report.html"), &html)].into_iter().chain(figures));
    let is_new = |(path, text): &&(PathBuf, &String)| {
        std::fs::read(path).ok().as_deref() != Some(text.as_bytes())
    };
    let new = Vec::from_iter(files.iter().filter(is_new));
    store::reserve(&Vec::from_iter(new.iter().map(|it| it.0.clone())), force)?;
    new.iter().try_for_each(|(path, text)| store::write_whole(path, text.as_bytes()))?;
    Ok(files.into_iter().map(|(path, _)| path).collect())
}
