//! The outcomes of a sweep, a line each in the order in which they came. The tables are made from it.
//!
//! A line is whole or it does not count, so a kill at any moment costs only the runs under way.

use crate::{
    Outcome,
    output::{self, cannot_write, plain, read_record},
};
use anyhow::{Context, Result, bail};
use rolecall_input::InputError;
use serde_json::Value;
use std::{
    fs::{File, TryLockError},
    io::{BufRead, BufReader, Seek, SeekFrom, Write},
    num::NonZeroU64,
    path::{Path, PathBuf},
};

/// The version of `sweep.json`, and of the journal beside it.
pub(crate) const FORMAT: u32 = 1;

pub(super) struct Journal {
    path: PathBuf,
    /// It is locked for as long as it is open.
    file: File,
    length: u64,
    reader: BufReader<File>,
    /// By run, one more than where its line starts.
    places: Vec<Option<NonZeroU64>>,
}

impl Journal {
    pub fn open(folder: &Path, record: &Value, runs: usize, force: bool) -> Result<Self> {
        let (summary, path) = (folder.join("sweep.json"), folder.join("journal.jsonl"));
        let results = output::result_paths(folder);
        // A kill can leave an empty journal alone.
        let is_own = |it: &&PathBuf| **it == path && it.metadata().is_ok_and(|it| it.len() == 0);
        let earlier = Vec::from_iter(results.iter().filter(|it| !is_own(it)).cloned());
        output::reserve(&earlier, force || (summary.exists() && path.exists()))?;
        let refuse = |why: String| InputError::new(format!("{} {why}", folder.display()));
        let file = File::options().append(true).create(true).open(&path);
        let file = file.map_err(|error| refuse(format!("cannot be written to: {error}")))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(refuse("is in use by a sweep that is still running".into()))
            }
            locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        let reader = BufReader::new(File::open(&path)?);
        let mut it = Self { path, file, length: 0, reader, places: Vec::new() };
        let old = summary.exists().then(|| read_record(&summary, FORMAT));
        match old.map(|old| old.map(|old| contrast(&old, record))) {
            Some(Ok(None)) => {
                it.scan(runs)?;
                if !force || it.places.iter().flatten().count() < runs {
                    return Ok(it);
                }
            }
            Some(Ok(Some(how))) if !force => {
                bail!(refuse(format!(
                    "holds another experiment: {how}. Choose another folder, or use --force"
                )))
            }
            Some(Err(error)) if !force => bail!(error),
            _ => {}
        }
        // In this order, no kill leaves the new record with old outcomes.
        output::remove(results.into_iter().filter(|path| *path != it.path))?;
        (it.length, it.places) = Default::default();
        it.file
            .set_len(0)
            .and_then(|()| it.file.sync_all())
            .with_context(|| cannot_write(&it.path))?;
        output::write_json(&summary, record)?;
        Ok(it)
    }

    fn scan(&mut self, runs: usize) -> Result<()> {
        let mut line = Vec::new();
        while self.reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let outcome = serde_json::from_slice::<Outcome>(&line).ok();
            let outcome =
                outcome.filter(|it| it.run < runs && it.error.is_some() != it.digest.is_some());
            match outcome {
                Some(outcome) => self.note(outcome.run),
                None => {
                    tracing::warn!("{} has a damaged line, which is skipped", self.path.display())
                }
            }
            self.length += line.len() as u64;
            line.clear();
        }
        self.file.set_len(self.length).with_context(|| cannot_write(&self.path))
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

/// How two records differ, if they are of different experiments.
fn contrast(old: &Value, new: &Value) -> Option<String> {
    let keys = new
        .as_object()?
        .keys()
        .filter(|key| !["command", "run", "version"].contains(&key.as_str()));
    let keys =
        Vec::from_iter(keys.filter(|key| old[key] != new[key]).map(|key| format!("`{key}`")));
    (!keys.is_empty()).then(|| {
        format!(
            "it differs in {}, and was made by: {:.500}",
            keys.join(", "),
            plain(&old["command"])
        )
    })
}
