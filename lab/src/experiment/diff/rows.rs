//! The metrics of two runs, as they were recorded or as they stand.

use super::Difference;
use crate::{store::read_samples, values::tidy};
use rolecall_kernel::{Result, Time};
use serde_json::json;
use std::path::Path;

/// The first metric whose values differ. One that a run lacks has no value there.
pub(super) fn first_metric(names: [&[&str]; 2], values: [&[Option<f64>]; 2]) -> Option<Difference> {
    names.into_iter().flatten().find_map(|name| {
        let value = |run: usize| *values[run].get(names[run].iter().position(|it| it == name)?)?;
        let [a, b] = [0, 1].map(value);
        (a != b).then(|| Difference {
            path: name.to_string(),
            values: [a, b].map(|it| tidy(json!(it))),
        })
    })
}

/// The first time at which both folders have a row of `metrics.csv`, and those differ.
pub(super) fn first_row(
    folders: [&Path; 2],
    names: [&[&str]; 2],
) -> Result<Option<(Time, Difference)>> {
    // A run can be replayed from its `run.json` alone.
    let paths = folders.map(|it| if it.is_file() { it.with_file_name("") } else { it.into() });
    let paths = paths.map(|folder| folder.join("metrics.csv"));
    if !paths.iter().all(|path| path.exists()) {
        return Ok(None);
    }
    let mut earlier = read_samples(&paths[0])?.peekable();
    for row in read_samples(&paths[1])? {
        let (time, values) = row?;
        while let Some(other) = earlier.next_if(|it| !it.as_ref().is_ok_and(|it| it.0 > time)) {
            let (then, others) = other?;
            if then == time
                && let Some(metric) = first_metric(names, [&others, &values])
            {
                return Ok(Some((time, metric)));
            }
        }
    }
    Ok(None)
}
