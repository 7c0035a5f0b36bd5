//! Tables as CSV, with their Parquet twins.

use super::{cannot_write, create};
use crate::Inspection;
use crate::values::{number, plain};
use anyhow::{Context, Result};
use serde_json::Value;
use std::{
    fs::File,
    io::{Seek, SeekFrom},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// How long a row may wait in memory while more come.
const FLUSH_EVERY: Duration = Duration::from_millis(500);

/// The files of the tables with these stems: CSV, and Parquet if the program has that feature.
pub(crate) fn table_paths(folder: &Path, stems: &[&str]) -> Vec<PathBuf> {
    let kinds = &["csv", "parquet"][..if cfg!(feature = "parquet") { 2 } else { 1 }];
    let files = stems.iter().flat_map(|stem| kinds.iter().map(move |it| format!("{stem}.{it}")));
    files.map(|name| folder.join(name)).collect()
}

/// What a column holds.
#[derive(Clone, Copy)]
pub(crate) enum Column {
    Flag,
    Whole,
    /// A whole number that may be 2⁶³ or more.
    Unsigned,
    Real,
    Text,
}

/// A column's name and what it holds. A name alone is a time's or a metric's, which are real numbers.
pub(crate) struct Heading<'a>(&'a str, Column);

impl<'a> From<&'a str> for Heading<'a> {
    fn from(name: &'a str) -> Self {
        Self(name, Column::Real)
    }
}

impl<'a> From<(&'a str, Column)> for Heading<'a> {
    fn from((name, column): (&'a str, Column)) -> Self {
        Self(name, column)
    }
}

/// A CSV file.
pub(crate) struct Table {
    path: PathBuf,
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    columns: Vec<Column>,
    writer: csv::Writer<File>,
    flushed: Instant,
}

impl Table {
    pub fn create<'a>(
        path: &Path,
        headings: impl IntoIterator<Item = impl Into<Heading<'a>>>,
    ) -> Result<Self> {
        let (names, columns): (Vec<_>, _) =
            headings.into_iter().map(Into::into).map(|Heading(name, it)| (name, it)).unzip();
        let writer = csv::Writer::from_writer(create(path)?);
        let mut table = Self { path: path.into(), columns, writer, flushed: Instant::now() };
        table.row(names.into_iter().map(text_cell))?;
        Ok(table)
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) -> Result<()> {
        self.writer.write_record(cells).with_context(|| cannot_write(&self.path))?;
        if self.flushed.elapsed() > FLUSH_EVERY { self.flush() } else { Ok(()) }
    }

    /// A row of [`AGENT_COLUMNS`] for each value of each agent, after the cells of `lead`.
    pub fn agents(&mut self, lead: &[String], agents: &[Inspection]) -> Result<()> {
        for Inspection { id, type_name, roles, position, mark, state } in agents {
            let who = [id.to_string(), text_cell(type_name), text_cell(&roles.join("+"))];
            let mut leaves = Vec::new();
            for (name, value) in [("position", position), ("mark", mark), ("state", state)] {
                gather(name.into(), value, &mut leaves);
            }
            // An agent with no values is still there.
            leaves.extend(leaves.is_empty().then(|| ("state".into(), &Value::Null)));
            for (field, value) in leaves {
                let number = value.as_bool().map_or(value.clone(), |it| u8::from(it).into());
                let cells = match value {
                    Value::Null => Default::default(),
                    Value::String(text) => [String::new(), text_cell(text)],
                    // A reader would round it, or take the whole column for text.
                    _ if let Some(large) = value.as_u64().filter(|it| it >> 53 > 0) => {
                        [String::new(), format!("{large:#x}")]
                    }
                    _ => [cell(&number), String::new()],
                };
                self.row([lead, &who, &[field], &cells].concat())?;
            }
        }
        Ok(())
    }

    /// Takes so many bytes off its end.
    pub fn cut(&mut self, bytes: u64) -> Result<()> {
        self.flush()?;
        let mut file = self.writer.get_ref();
        let cut = file.seek(SeekFrom::End(-bytes.cast_signed())).and_then(|end| file.set_len(end));
        cut.with_context(|| cannot_write(&self.path))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.flushed = Instant::now();
        self.writer.flush().with_context(|| cannot_write(&self.path))
    }

    /// Flushes it, and writes its Parquet twin, whose metadata holds `record`.
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub fn finish(&mut self, record: &Value) -> Result<()> {
        self.flush()?;
        #[cfg(feature = "parquet")]
        super::fill_whole(&self.path.with_extension("parquet"), |to| {
            super::parquet::convert(&self.path, &self.columns, to, record)
        })?;
        Ok(())
    }
}

/// Whether a spreadsheet would take it for a formula, once any apostrophes before it were gone.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches([' ', '\'']).starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
}

/// Text that looks like a formula gets one more apostrophe before it.
pub(crate) fn text_cell(text: &str) -> String {
    if is_formula(text) { format!("'{text}") } else { text.into() }
}

/// The text that [`text_cell`] was given.
pub(crate) fn cell_text(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

pub(crate) fn number_cell(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| number(value).to_string())
}

pub(crate) fn cell(value: &Value) -> String {
    value.as_str().map_or_else(|| plain(value), text_cell)
}

pub(crate) const AGENT_COLUMNS: [(&str, Column); 6] = [
    ("agent", Column::Unsigned),
    ("type", Column::Text),
    ("role", Column::Text),
    ("field", Column::Text),
    ("value", Column::Real),
    ("text", Column::Text),
];

/// Lists the single values within one, each with its path, such as `state.route[2]`.
fn gather<'a>(path: String, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            items.iter().zip(0..).for_each(|(it, at)| gather(format!("{path}[{at}]"), it, leaves))
        }
        _ if value["$number"] == "NaN" => {}
        _ if let Some(infinity) = value.get("$number") => leaves.push((path, infinity)),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| gather(format!("{path}.{key}"), it, leaves))
        }
        _ => leaves.push((path, value)),
    }
}
