//! Result files: where they may be written, and how numbers and text appear in them.

#[cfg(feature = "parquet")]
mod parquet;

use crate::Inspection;
use anyhow::{Context, Result};
use rolecall_input::InputError;
use serde_json::Value;
use std::{
    fmt::Display,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

/// A number as JSON, without a fraction if it is whole.
pub(crate) fn number(value: f64) -> Value {
    let is_whole = value.fract() == 0.0 && value.abs() < 2f64.powi(53);
    if is_whole { (value as i64).into() } else { value.into() }
}

/// A time as a number of units, for `#[serde(with)]`.
pub(crate) mod units {
    use rolecall_kernel::Time;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    pub fn serialize<S: Serializer>(
        time: &(impl Into<Option<Time>> + Copy),
        to: S,
    ) -> Result<S::Ok, S::Error> {
        (*time).into().map(|time| super::number(time.as_f64())).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Time, D::Error> {
        Time::new(f64::deserialize(from)?).map_err(D::Error::custom)
    }

    pub fn with_texts<S: Serializer>(texts: &[(Time, String)], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(texts.iter().map(|(time, text)| (time.as_f64(), text)))
    }
}

pub(crate) fn tidy(value: Value) -> Value {
    value.as_f64().filter(|_| value.is_f64()).map_or(value, number)
}

/// Makes sure that these files can be written, and that none is overwritten unless by `force`.
pub(crate) fn reserve(paths: &[PathBuf], force: bool) -> Result<(), InputError> {
    let refuse = |path: &Path, why: &str| Err(InputError::new(format!("{} {why}", path.display())));
    for (number, path) in paths.iter().enumerate() {
        let is_same =
            |other: &PathBuf| std::path::absolute(other).ok() == std::path::absolute(path).ok();
        if path.is_dir() {
            return refuse(path, "is a folder, and must be a file");
        } else if paths[..number].iter().any(is_same) {
            return refuse(path, "is named for two results");
        } else if path.is_file() && !force {
            return refuse(path, "holds an earlier result; choose another place, or use --force");
        }
    }
    for folder in paths.iter().filter_map(|path| path.parent()) {
        fs::create_dir_all(folder)
            .or_else(|error| refuse(folder, &format!("cannot be made a folder: {error}")))?;
    }
    Ok(())
}

pub(crate) fn create(path: &Path) -> Result<File, InputError> {
    File::create(path).map_err(|error| InputError::new(format!("{}: {error}", cannot_write(path))))
}

pub(crate) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Writes a file so that it appears whole or not at all.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    fill_whole(path, |file| Ok(file.write_all(bytes)?))
}

fn fill_whole(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let write = || {
        let create = |path: &Path| File::create_new(path);
        let mut draft = tempfile::Builder::new().make_in(path.with_file_name("."), create)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        anyhow::Ok(draft.persist(path).map_err(|refused| refused.error)?)
    };
    write().map(drop).with_context(|| cannot_write(path))
}

/// A record that this program wrote, unless its `format` is later than `newest`.
pub(crate) fn read_record(path: &Path, newest: u32) -> Result<Value, InputError> {
    let refuse = |why: &dyn Display| InputError::new(format!("{} {why}", path.display()));
    let bytes = fs::read(path).map_err(|error| refuse(&format!("cannot be read: {error}")))?;
    let record: Value =
        serde_json::from_slice(&bytes).map_err(|error| refuse(&format!("is damaged: {error}")))?;
    match record["format"].as_u64() {
        Some(format) if format <= newest.into() => Ok(record),
        Some(format) => Err(refuse(&newer(format, newest))),
        None => Err(refuse(&"has no `format`, so it is not a record of Rolecall's")),
    }
}

pub(crate) fn newer(format: impl Display, newest: u32) -> String {
    format!("has format {format}, and this program reads up to {newest}; it needs a newer one")
}

/// The files of the tables with these stems: CSV, and Parquet if the program has that feature.
pub(crate) fn table_paths(folder: &Path, stems: &[&str]) -> Vec<PathBuf> {
    let kinds = &["csv", "parquet"][..if cfg!(feature = "parquet") { 2 } else { 1 }];
    let files = stems.iter().flat_map(|stem| kinds.iter().map(move |it| format!("{stem}.{it}")));
    files.map(|name| folder.join(name)).collect()
}

/// Writes one result, in the place of an earlier one only by `force`.
pub fn write_new(path: &Path, content: impl AsRef<[u8]>, force: bool) -> Result<()> {
    reserve(&[path.into()], force)?;
    write_whole(path, content.as_ref())
}

pub(crate) fn write_json(path: &Path, value: &Value) -> Result<()> {
    write_whole(path, format!("{value:#}\n").as_bytes())
}

/// A CSV file.
pub(crate) struct Table {
    path: PathBuf,
    writer: csv::Writer<File>,
}

impl Table {
    pub fn create<'a>(path: &Path, columns: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut table = Self { path: path.into(), writer: csv::Writer::from_writer(create(path)?) };
        table.row(columns.into_iter().map(text_cell))?;
        Ok(table)
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) -> Result<()> {
        self.writer.write_record(cells).with_context(|| cannot_write(&self.path))
    }

    /// A row of [`AGENT_COLUMNS`] for each value of each agent, after the cells of `lead`.
    pub fn agents(&mut self, lead: &[String], agents: &[Inspection]) -> Result<()> {
        for Inspection { id, type_name, roles, position, mark, state } in agents {
            let who = [id.to_string(), text_cell(type_name), text_cell(&roles.join("+"))];
            let mut leaves = Vec::new();
            for (name, value) in [("position", position), ("mark", mark), ("state", state)] {
                gather(name.into(), value, &mut leaves);
            }
            for (field, value) in leaves {
                let number = value.as_bool().map_or(value.clone(), |it| u8::from(it).into());
                let cells = match value {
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

    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().with_context(|| cannot_write(&self.path))
    }

    /// Flushes it, and writes its Parquet twin, whose metadata holds `record`.
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub fn finish(&mut self, record: &Value) -> Result<()> {
        self.flush()?;
        #[cfg(feature = "parquet")]
        fill_whole(&self.path.with_extension("parquet"), |to| {
            parquet::convert(&self.path, to, record)
        })?;
        Ok(())
    }
}

/// Text that a spreadsheet would take for a formula gets an apostrophe before it.
pub(crate) fn text_cell(text: &str) -> String {
    let is_formula =
        text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    if is_formula { format!("'{text}") } else { text.into() }
}

pub(crate) fn number_cell(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| number(value).to_string())
}

/// A value as it stands in a flag.
pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| tidy(value.clone()).to_string(), String::from)
}

pub(crate) fn cell(value: &Value) -> String {
    value.as_str().map_or_else(|| plain(value), text_cell)
}

pub(crate) const AGENT_COLUMNS: [&str; 6] = ["agent", "type", "role", "field", "value", "text"];

/// Lists the single values within one, each with its path, such as `state.route[2]`.
fn gather<'a>(path: String, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            items.iter().zip(0..).for_each(|(it, at)| gather(format!("{path}[{at}]"), it, leaves))
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| gather(format!("{path}.{key}"), it, leaves))
        }
        _ => leaves.push((path, value)),
    }
}

/// Words as a shell reads them.
pub(crate) fn shell<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "=,:+-_./".contains(c);
    let quote = |word: &'a str| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => shlex::try_quote(word).unwrap_or_default(),
    };
    Vec::from_iter(words.into_iter().map(quote)).join(" ")
}

/// Adds the fields of one object after those of a record.
pub(crate) fn add_fields(record: &mut Value, fields: Value) {
    if let (Value::Object(record), Value::Object(fields)) = (record, fields) {
        record.extend(fields);
    }
}
