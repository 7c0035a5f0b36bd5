//! Result files: where they may be written, and how numbers and text appear in them.

use anyhow::{Context, Result};
use rolecall_input::InputError;
use serde_json::Value;
use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

/// A number as JSON, without a fraction if it is whole.
pub(crate) fn number(value: f64) -> Value {
    let is_whole = value.fract() == 0.0 && value.abs() < 2f64.powi(53);
    if is_whole { (value as i64).into() } else { value.into() }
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
    let write = || {
        let create = |path: &Path| File::create_new(path);
        let mut draft = tempfile::Builder::new().make_in(path.with_file_name("."), create)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(path).map_err(|refused| refused.error)
    };
    write().map(drop).with_context(|| cannot_write(path))
}

/// Writes one result, in the place of an earlier one only by `force`.
pub fn write_new(path: &Path, text: &str, force: bool) -> Result<()> {
    reserve(&[path.into()], force)?;
    write_whole(path, text.as_bytes())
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

    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().with_context(|| cannot_write(&self.path))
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
