//! The record of a run that is under way, or was killed.

use super::read_samples;
use rolecall_kernel::{Result, Time};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{fs, path::Path};

pub(crate) const UNFINISHED: &str = "unfinished";

/// Brings the record of a run that did not finish up to the last that it wrote into its other files.
pub(crate) fn complete(record: &mut Value, folder: &Path) -> Result {
    if record["status"] != UNFINISHED {
        return Ok(());
    }
    let last_row = read_samples(&folder.join("metrics.csv"))?.last().transpose()?;
    let (sampled, values) = last_row.unwrap_or_default();
    let metrics = record["metrics"].as_object_mut().into_iter().flat_map(|it| it.values_mut());
    metrics.zip(values).for_each(|(metric, value)| *metric = crate::values::tidy(json!(value)));
    let log = fs::read_to_string(folder.join("interventions.jsonl")).unwrap_or_default();
    let mut changes = Vec::from_iter(log.lines().map_while(|line| line.parse::<Value>().ok()));
    let changed = changes.last().and_then(|change| Time::deserialize(&change["ticks"]).ok());
    let ticks = sampled.max(changed.unwrap_or_default());
    (record["ticks"], record["time"]) = (json!(ticks), crate::values::number(ticks.as_f64()));
    let planned = record["interventions"].as_array().into_iter().flatten();
    changes.extend(planned.skip(changes.len()).cloned());
    changes.retain(|change| change["ticks"].as_u64() <= Some(ticks.ticks()));
    record["interventions"] = changes.into();
    Ok(())
}
