//! One self-contained page about a folder of results, with its figures also as files.

mod comparison;
mod designs;
pub(crate) mod plot;
mod run;
mod sensitivity;
mod sheet;
mod sweep;
mod threshold;

use crate::{
    report::plot::file_names,
    store::{self, Lock, format, read_record},
    values::plain,
};
use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use rolecall_input::{InputError, printable};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The most rows of one table.
const MAX_ROWS: usize = 200;

type Describe = fn(&Path, &Value, &mut Page) -> Result<()>;

const KINDS: [(&str, u32, &str, Describe); 6] = [
    ("design.json", format::DESIGN, "The cheapest design", designs::describe),
    ("sensitivity.json", format::SENSITIVITY, "Sensitivity", sensitivity::describe),
    ("sweep.json", format::SWEEP, "Sweep", sweep::describe),
    ("compare.json", format::COMPARISON, "Comparison of schedules", comparison::describe),
    ("threshold.json", format::THRESHOLD, "Threshold search", threshold::describe),
    ("run.json", format::RUN, "Run", run::describe),
];

enum Part {
    Markup(Markup),
    /// Each with its name, its SVG and its caption.
    Figures(Vec<[String; 3]>),
}

#[derive(Default)]
struct Page(Vec<Part>);

impl Page {
    fn heading(&mut self, text: &str) {
        self.0.push(Part::Markup(html! { h2 { (text) } }));
    }

    fn text(&mut self, text: &str) {
        self.0.push(Part::Markup(html! { p { (printable(text)) } }));
    }

    fn command(&mut self, text: &str) {
        self.0.push(Part::Markup(html! { pre { (printable(text)) } }));
    }

    fn table<R: IntoIterator<Item = String>>(
        &mut self,
        header: &[&str],
        rows: impl IntoIterator<Item = R>,
    ) {
        let mut rows = rows.into_iter();
        let table = html! {
            div.table { table {
                tr { @for name in header { th { (printable(name)) } } }
                @for row in rows.by_ref().take(MAX_ROWS) { tr { @for cell in row { td { (printable(&cell)) } } } }
            } }
            @if rows.next().is_some() { p { "These are the first " (MAX_ROWS) " rows." } }
        };
        self.0.push(Part::Markup(table));
    }

    fn figure(&mut self, name: String, svg: String, caption: String) {
        match self.0.last_mut() {
            Some(Part::Figures(figures)) => figures.push([name, svg, caption]),
            _ => self.0.push(Part::Figures(vec![[name, svg, caption]])),
        }
    }

    /// The settings in a recipe, and the commands that repeat the result.
    fn method(&mut self, recipe: &Value, commands: &[String]) {
        self.heading("To repeat it");
        commands.iter().for_each(|command| self.command(command));
        let line = |line: &Value| match &line["roles"] {
            Value::Array(roles) => format!(
                "{} {}",
                Vec::from_iter(roles.iter().map(plain)).join("+"),
                // In what is stored, no conflict rule means `first`.
                match plain(&line["policy"]) {
                    name if name == "buffered" && line["conflict"].is_null() => name + ":first",
                    name => name,
                }
            ),
            _ if line["evolve"] == true => "evolve".into(),
            _ => line["rule"].as_str().unwrap_or("nested").into(),
        };
        let schedule =
            Vec::from_iter(recipe["schedule"].as_array().into_iter().flatten().map(line));
        let own = ["version", "first_seed", "until"]
            .map(|key| [key.replace('_', " "), plain(&recipe[key])]);
        let schedule = (!schedule.is_empty()).then(|| ["schedule".into(), schedule.join(", ")]);
        let params = entries(&recipe["params"]).map(|(name, value)| [name.clone(), plain(value)]);
        self.table(&["setting", "value"], own.into_iter().chain(schedule).chain(params));
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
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
    let (mut record, mut page) = (read_record(&folder.join(file), *format)?, Page::default());
    store::complete(&mut record, folder)?;
    describe(folder, &record, &mut page)?;

    let figures =
        page.0.iter().flat_map(|part| if let Part::Figures(all) = part { &all[..] } else { &[] });
    let names = file_names(figures.clone().map(|[name, ..]| &**name));
    let (title, mut named) =
        (format!("{kind}: {}", printable(&plain(&record["model"]))), names.iter());
    let html = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) }
            style { (PreEscaped(include_str!("page/style.css"))) }
            h1 { (title) }
            @for part in &page.0 { @match part {
                Part::Markup(markup) => (markup),
                Part::Figures(figures) => div.figures { @for ([_, svg, caption], name) in figures.iter().zip(&mut named) {
                    figure { (PreEscaped(svg)) figcaption { (printable(caption)) " " code { "figures/" (name) } } }
                } },
            } }
        }
    };
    let figures = names
        .iter()
        .zip(figures)
        .map(|(name, [_, svg, _])| (folder.join("figures").join(name), svg));
    let files = Vec::from_iter([(folder.join("report.html"), &html.0)].into_iter().chain(figures));
    let is_new = |(path, text): &&(PathBuf, &String)| {
        std::fs::read(path).ok().as_deref() != Some(text.as_bytes())
    };
    let new = Vec::from_iter(files.iter().filter(is_new));
    store::reserve(&Vec::from_iter(new.iter().map(|it| it.0.clone())), force)?;
    new.iter().try_for_each(|(path, text)| store::write_whole(path, text.as_bytes()))?;
    Ok(files.into_iter().map(|(path, _)| path).collect())
}
