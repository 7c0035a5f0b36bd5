//! The parts of a report, and its markup.

use super::plot::{Figure, file_names};
use crate::{store::glossary::Glossary, values::plain};
use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use rolecall_input::{Unit, printable};
use serde::Deserialize;
use serde_json::Value;

/// The most rows of one table.
pub(super) const MAX_ROWS: usize = 200;

struct Drawn {
    name: String,
    svg: String,
    csv: String,
    caption: String,
}

enum Part {
    Markup(Markup),
    Figures(Vec<Drawn>),
}

pub(super) struct Page {
    pub glossary: Glossary,
    pub unit: Unit,
    /// In one sentence. It stands first.
    pub answer: String,
    parts: Vec<Part>,
}

pub(super) fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// What stands between backticks is code.
fn prose(text: &str) -> Markup {
    html! { @for (at, part) in printable(text).split('`').enumerate() { @if at % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn download(file: &str, kind: &str, content: &str, text: &str) -> Markup {
    html! { a download=(file) href={ "data:" (kind) ";base64," (BASE64_STANDARD.encode(content)) } { (text) } }
}

fn schedule_line(line: &Value) -> String {
    let Value::Array(roles) = &line["roles"] else {
        return line["rule"]
            .as_str()
            .unwrap_or(if line["evolve"] == true { "evolve" } else { "nested" })
            .into();
    };
    // In what is stored, no conflict rule means `first`.
    let rule =
        if line["policy"] == "buffered" && line["conflict"].is_null() { ":first" } else { "" };
    format!(
        "{} {}{rule}",
        Vec::from_iter(roles.iter().map(plain)).join("+"),
        plain(&line["policy"])
    )
}

impl Page {
    pub fn new(record: &Value) -> Self {
        let unit =
            record.get("unit").unwrap_or(&record["runs"][plain(&record["baseline"])]["unit"]);
        Self {
            glossary: Glossary::deserialize(&record["glossary"]).unwrap_or_default(),
            unit: Unit::ALL.into_iter().find(|it| unit == it.name()).unwrap_or_default(),
            answer: String::new(),
            parts: Vec::new(),
        }
    }

    /// Such as `90 min`.
    pub fn time(&self, time: &Value) -> String {
        format!(
            "{} {}",
            time.as_f64().map(rolecall_input::short).unwrap_or_default(),
            self.unit.symbol()
        )
    }

    pub fn heading(&mut self, text: &str) {
        self.parts.push(Part::Markup(html! { h2 { (text) } }));
    }

    /// Begins the part about a metric.
    pub fn metric_heading(&mut self, name: &str) {
        self.heading(&self.glossary.metrics.label(name));
        let meaning = self.glossary.metrics.get(name).meaning;
        self.parts.push(Part::Markup(html! { p.meaning { (prose(&meaning)) } }));
    }

    pub fn text(&mut self, text: &str) {
        self.parts.push(Part::Markup(html! { p { (prose(text)) } }));
    }

    pub fn table<R: IntoIterator<Item = String>>(
        &mut self,
        header: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = R>,
    ) {
        let mut rows = rows.into_iter();
        let table = html! {
            div.table { table {
                tr { @for name in header { th { (printable(name.as_ref())) } } }
                @for row in rows.by_ref().take(MAX_ROWS) { tr { @for cell in row { td { (printable(&cell)) } } } }
            } }
            @if rows.next().is_some() { p { "These are the first " (MAX_ROWS) " rows." } }
        };
        self.parts.push(Part::Markup(table));
    }

    /// Says what the names in a table or a figure mean.
    pub fn key(&mut self, lines: impl IntoIterator<Item = String>) {
        self.parts.push(Part::Markup(
            html! { ul.meaning { @for line in lines { li { (prose(&line)) } } } },
        ));
    }

    pub fn figure(
        &mut self,
        name: String,
        figure: &impl Figure,
        key: Vec<String>,
        caption: String,
    ) -> Result<()> {
        let drawn = Drawn { name, svg: figure.svg(&key)?, csv: figure.csv()?, caption };
        match self.parts.last_mut() {
            Some(Part::Figures(figures)) => figures.push(drawn),
            _ => self.parts.push(Part::Figures(vec![drawn])),
        }
        Ok(())
    }

    /// The settings in a recipe, and the commands that repeat the result.
    pub fn method(&mut self, recipe: &Value, commands: &[String]) {
        self.heading("To repeat it");
        self.parts.push(Part::Markup(
            html! { @for command in commands { pre { (printable(command)) } } },
        ));
        let schedule =
            Vec::from_iter(recipe["schedule"].as_array().into_iter().flatten().map(schedule_line));
        let own = [
            ("version", plain(&recipe["version"]), "Rolecall's version"),
            ("first seed", plain(&recipe["first_seed"]), "Where its random numbers come from"),
            ("until", self.time(&recipe["until"]), "When a run ends"),
            ("schedule", schedule.join(", "), "Who acts in what order"),
        ];
        let own = own
            .into_iter()
            .filter(|it| !it.1.is_empty())
            .map(|(name, value, meaning)| [name.into(), value, meaning.into()]);
        let params = &self.glossary.params;
        let param = |(name, value): (&String, _)| {
            [name.clone(), params.amount(name, &plain(value)), params.get(name).meaning]
        };
        let rows = Vec::from_iter(own.chain(entries(&recipe["params"]).map(param)));
        self.table(&["setting", "value", "meaning"], rows);
    }

    /// The page, and each figure's file name with its SVG.
    pub fn finish(&self, title: &str) -> (String, Vec<(String, &String)>) {
        let figures = self
            .parts
            .iter()
            .flat_map(|part| if let Part::Figures(all) = part { &all[..] } else { &[] });
        let names = file_names(figures.clone().map(|it| &*it.name));
        let mut named = names.iter();
        let html = html! {
            (DOCTYPE)
            html lang="en" {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
                h1 { (title) }
                p.answer { (prose(&self.answer)) }
                @for part in &self.parts { @match part {
                    Part::Markup(markup) => (markup),
                    Part::Figures(figures) => div.figures { @for (it, name) in figures.iter().zip(&mut named) {
                        figure {
                            (PreEscaped(&it.svg))
                            figcaption {
                                (prose(&it.caption)) " Save as " (download(name, "image/svg+xml", &it.svg, "SVG")) " or "
                                (download(&format!("{}csv", name.trim_end_matches("svg")), "text/csv", &it.csv, "CSV")) "."
                            }
                        }
                    } },
                } }
            }
        };
        (html.0, names.into_iter().zip(figures.map(|it| &it.svg)).collect())
    }
}
