//! The outcomes of a sweep, a line each in the order in which they came. The tables are made from it.
//!
//! A line is whole or it does not count, so a kill at any moment costs only the runs under way.

use crate::store::format;
use crate::{
    Outcome,
    store::{self, cannot_write, read_record},
    values::plain,
};
use anyhow::{Context, Result, bail};
use rolecall_input::InputError;
use serde_json::Value;
use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom, Write},
    num::NonZeroU64,
    path::{Path, PathBuf},
};

pub(super) struct Journal {
    path: PathBuf,
    /// That of the sweep's code, which each line must have.
    pub fingerprint: Option<String>,
    file: File,
    length: u64,
    reader: BufReader<File>,
    /// By run, one more than where its line starts.
    places: Vec<Option<NonZeroU64>>,
}

impl Journal {
    /// The caller has locked the folder.
    pub fn open(folder: &Path, record: &Value, runs: usize, force: bool) -> Result<Self> {
        let (summary, path) = (folder.join("sweep.json"), folder.join("journal.jsonl"));
        let results = store::result_paths(folder);
        // A kill can leave an empty journal alone.
        let is_own = |it: &&PathBuf| **it == path && it.metadata().is_ok_and(|it| it.len() == 0);
        let earlier = Vec::from_iter(results.iter().filter(|it| !is_own(it)).cloned());
        store::reserve(&earlier, force || (summary.exists() && path.exists()))?;
        let refuse = |why: String| InputError::new(format!("{} {why}", folder.display()));
        let goes_on = summary.exists() && !force;
        if goes_on && let Some(why) = contrast(&read_record(&summary, format::SWEEP)?, record) {
            bail!(refuse(format!("{why}. Choose another folder, or use --force to start afresh")));
        }
        if !goes_on {
            // The journal goes before the record is written, so that no kill mixes old and new.
            store::remove(results)?;
        }
        let file = File::options().append(true).create(true).open(&path);
        let file = file.map_err(|error| refuse(format!("cannot be written to: {error}")))?;
        let reader = BufReader::new(File::open(&path)?);
        let fingerprint = record["fingerprint"].as_str().map(String::from);
        let mut it = Self { path, fingerprint, file, length: 0, reader, places: Vec::new() };
        match goes_on {
            true => it.scan(runs)?,
            false => store::write_json(&summary, record)?,
        }
        Ok(it)
    }

    fn scan(&mut self, runs: usize) -> Result<()> {
        let mut line = Vec::new();
        while self.reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let outcome = serde_json::from_slice::<Outcome>(&line).ok();
            let outcome =
                outcome.filter(|it| it.run < runs && it.error.is_some() != it.digest.is_some());
            match outcome.filter(|it| it.fingerprint == self.fingerprint) {
                Some(outcome) if outcome.is_lost => {}
                Some(outcome) => self.note(outcome.run),
                None => {
                    tracing::warn!(
                        "{} has a line that is damaged or of other code, which is skipped",
                        self.path.display()
                    )
                }
            }
            self.length += line.len() as u64;
            line.clear();
        }
        // On Windows, a file that is open for appending cannot be cut short.
        let cut =
            File::options().write(true).open(&self.path).and_then(|it| it.set_len(self.length));
        cut.with_context(|| cannot_write(&self.path))
    }

    fn note(&mut self, run: usize) {
        self.places.resize(self.places.len().max(run + 1), None);
        self.places[run] = NonZeroU64::new(self.length + 1);
    }

    /// By run, up to [`end`](Self::end).
    pub fn finished(&self) -> Vec<bool> {
        self.places.iter().map(Option::is_some).collect()
    }

    /// No run from this one on is finished.
    pub fn end(&self) -> usize {
        self.places.len()
    }

    pub fn add(&mut self, outcome: &Outcome) -> Result<()> {
        let mut line = serde_json::to_vec(outcome)?;
        line.push(b'\n');
        self.file.write_all(&line).with_context(|| cannot_write(&self.path))?;
        self.note(outcome.run);
        self.length += line.len() as u64;
        Ok(())
    }

    pub fn get(&mut self, run: usize) -> Option<Result<Outcome>> {
        let (place, mut line) = (self.places.get(run).copied()??.get() - 1, Vec::new());
        let read = self
            .reader
            .seek(SeekFrom::Start(place))
            .and_then(|_| self.reader.read_until(b'\n', &mut line));
        Some(read.map_err(Into::into).and_then(|_| Ok(serde_json::from_slice(&line)?)))
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_all().with_context(|| cannot_write(&self.path))
    }
}

/// Why a sweep cannot go on from an old record, if it cannot.
fn contrast(old: &Value, new: &Value) -> Option<String> {
    let is_setting = |key: &&String| {
        !["command", "run", "version", "fingerprint", "glossary"].contains(&&***key)
    };
    let keys = new.as_object()?.keys().filter(is_setting).filter(|key| old[key] != new[key]);
    let keys = Vec::from_iter(keys.map(|key| format!("`{key}`"))).join(", ");
    if old["fingerprint"].is_null() {
        Some(
            "holds the rows of an earlier version's code, which cannot be mixed with new ones"
                .into(),
        )
    } else if !keys.is_empty() {
        let command = plain(&old["command"]);
        Some(format!(
            "holds another experiment: it differs in {keys}, and was made by: {command:.500}"
        ))
    } else {
        (old["fingerprint"] != new["fingerprint"]).then(|| {
            "holds the rows of other code: this program has been rebuilt or replaced since".into()
        })
    }
}
