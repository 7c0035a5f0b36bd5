//! Result files: where they may be written, and how none is ever left half replaced.

pub(crate) mod change;
pub(crate) mod checkpoint;
pub(crate) mod designs;
pub(crate) mod format;
pub(crate) mod glossary;
pub(crate) mod inspection;
mod lock;
#[cfg(feature = "parquet")]
mod parquet;
pub(crate) mod recipe;
mod samples;
mod table;
pub(crate) mod temporary;
pub(crate) mod threshold;
mod unfinished;

pub(crate) use lock::Lock;
pub(crate) use samples::{Sample, read_samples};
pub(crate) use table::{
    AGENT_COLUMNS, Column, Table, cell, cell_text, number_cell, table_paths, text_cell,
};
pub(crate) use unfinished::{UNFINISHED, complete};

use anyhow::{Context, Result, ensure};
use rolecall_input::InputError;
use serde_json::Value;
use std::{
    collections::BTreeSet,
    fmt::Display,
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

fn refusal(path: &Path, why: impl Display) -> InputError {
    InputError::new(format!("{} {why}", path.display()))
}

fn make_folder(folder: &Path) -> Result<(), InputError> {
    fs::create_dir_all(folder)
        .map_err(|error| refusal(folder, format!("cannot be made a folder: {error}")))
}

/// Makes sure that these files can be written, and that none is overwritten unless by `force`.
pub(crate) fn reserve(paths: &[PathBuf], force: bool) -> Result<(), InputError> {
    let refuse = |path: &Path, why: &str| Err(refusal(path, why));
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
    // A device or a pipe needs no room in its folder.
    let files = paths.iter().filter(|path| path.is_file() || !path.exists());
    for folder in BTreeSet::from_iter(files.filter_map(|path| path.parent())) {
        let folder = if folder == "" { Path::new(".") } else { folder };
        make_folder(folder)?;
        temporary::remove_abandoned_drafts(folder);
        tempfile::tempfile_in(folder)
            .map(drop)
            .or_else(|error| refuse(folder, &format!("cannot be written to: {}", error.kind())))?;
    }
    Ok(())
}

/// The records of every kind of result, with their tables. A folder holds one result.
pub(crate) fn result_paths(folder: &Path) -> Vec<PathBuf> {
    let records = [
        "run.json",
        "compare.json",
        "threshold.json",
        "sweep.json",
        "sensitivity.json",
        "design.json",
    ];
    let names = records.into_iter().chain(["interventions.jsonl", "journal.jsonl"]);
    let tables = table_paths(folder, &["metrics", "agents", "runs", "series", "trajectories"]);
    names.map(|name| folder.join(name)).chain(tables).collect()
}

/// Removes those of some files that are there.
pub(crate) fn remove(paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    paths.into_iter().try_for_each(|path| match fs::remove_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    })
}

pub(crate) fn create(path: &Path) -> Result<File> {
    File::create(path).with_context(|| cannot_write(path))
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
        ensure!(path.is_file() || !path.exists(), "it is not a plain file");
        let mut draft = temporary::draft(path)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        anyhow::Ok(draft.persist(path).map_err(|refused| refused.error)?)
    };
    write().map(drop).with_context(|| cannot_write(path))
}

/// A record that this program wrote, unless its `format` is later than `newest`.
pub fn read_record(path: &Path, newest: u32) -> Result<Value, InputError> {
    let refuse = |why: &dyn Display| refusal(path, why);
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

/// Writes one result, in the place of an earlier one only by `force`.
pub fn write_new(path: &Path, content: impl AsRef<[u8]>, force: bool) -> Result<()> {
    reserve(&[path.into()], force)?;
    write_whole(path, content.as_ref())
}

pub(crate) fn write_json(path: &Path, value: &Value) -> Result<()> {
    write_whole(path, format!("{value:#}\n").as_bytes())
}
