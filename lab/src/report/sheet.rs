//! Reading our own CSV files back, a row at a time.

use crate::{Estimate, store::cell_text};
use anyhow::Result;
use csv::{ReaderBuilder, StringRecord};
use rolecall_input::InputError;
use std::path::Path;

/// Gives `each` the rows as they were meant, and returns the header. A last row that a kill has cut short is left out.
pub(super) fn read(
    path: &Path,
    least_columns: usize,
    mut each: impl FnMut(&StringRecord),
) -> Result<StringRecord> {
    let mut read = || {
        let (mut reader, mut row) =
            (ReaderBuilder::new().flexible(true).from_path(path)?, StringRecord::new());
        let (header, mut short) = (reader.headers()?.clone(), None);
        anyhow::ensure!(header.len() >= least_columns, "it lacks some of its columns");
        while reader.read_record(&mut row)? {
            anyhow::ensure!(
                short.is_none(),
                "line {} has the wrong number of cells",
                short.unwrap_or(0)
            );
            match row.len() == header.len() {
                true if row.as_slice().contains('\'') => each(&row.iter().map(cell_text).collect()),
                true => each(&row),
                false => short = row.position().map(csv::Position::line),
            }
        }
        Ok(header)
    };
    Ok(read()
        .map_err(|error| InputError::new(format!("cannot read {}: {error:#}", path.display())))?)
}

pub(super) fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().filter(|it: &f64| it.is_finite())
}

pub(super) fn estimate([mean, low, high]: [Option<f64>; 3]) -> Estimate {
    Estimate { n: 0, mean, sd: None, low, high }
}

/// Such as `12.3 ± 0.4`.
pub(super) fn shown(estimate: Estimate) -> String {
    match estimate.mean.map(|mean| crate::statistics::rounded(mean, estimate.margin())) {
        Some((mean, Some(margin))) => format!("{mean} ± {margin}"),
        Some((mean, None)) => mean,
        None => String::new(),
    }
}
