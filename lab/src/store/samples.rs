//! A run's `metrics.csv`, read back. If the run was killed, that may end within a row.

use anyhow::Context;
use rolecall_input::{Given, Unit};
use rolecall_kernel::{Result, Time};
use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

pub(crate) type Sample = (Time, Vec<Option<f64>>);

/// Its whole rows.
pub(crate) fn read_samples(path: &Path) -> Result<impl Iterator<Item = Result<Sample>> + use<>> {
    let unreadable = format!("cannot read {}", path.display());
    let open = || {
        let (mut file, mut last) = (File::open(path)?, [0]);
        if file.metadata()?.len() > 0 {
            file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))?;
        }
        file.rewind().map(|()| (file, last != *b"\n"))
    };
    let (file, is_torn) = open().with_context(|| unreadable.clone())?;
    let mut rows =
        csv::ReaderBuilder::new().flexible(true).from_reader(file).into_records().peekable();
    Ok(std::iter::from_fn(move || {
        let row = rows.next().filter(|_| !is_torn || rows.peek().is_some())?;
        let read = |row: csv::StringRecord| {
            let time = Given::new("time", row.get(0).unwrap_or_default()).time(Unit::Step)?;
            let value = |cell: &str| (!cell.is_empty()).then(|| cell.parse()).transpose();
            anyhow::Ok((time, row.iter().skip(1).map(value).collect::<Result<_, _>>()?))
        };
        Some(row.map_err(Into::into).and_then(read).with_context(|| unreadable.clone()))
    }))
}
