//! What the page asks of a run, beside its picture.

use super::{Live, LiveStatus};
use crate::{
    Status,
    run::record::describe,
    store::{number_cell, text_cell},
    trajectory::Trajectory,
};
use rolecall_kernel::Result;
use serde::Serialize;
use serde_json::Value;
use std::path::PathBuf;

const MAX_MARKS: usize = 200;

/// How a run stands.
#[derive(Serialize)]
pub struct Glance {
    /// A recent one, without the digest.
    pub status: LiveStatus,
    /// It is as text, since JavaScript would round it.
    seed: String,
    /// It goes up when the curves may have changed.
    revision: u64,
    has_skipped_samples: bool,
    /// The command that repeats it, if one does.
    command: Option<String>,
    /// Where it writes its results.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
    /// How many of the removed guests have failed since the latest injection.
    new_removals: u64,
    printed: Vec<String>,
}

/// A run's course.
#[derive(Clone, Default, Serialize)]
pub struct Curves {
    /// Each with its name.
    pub metrics: Vec<(String, Trajectory)>,
    /// The time of each intervention, and what it was.
    pub marks: Vec<(f64, String)>,
}

#[doc(hidden)]
impl Live {
    pub fn glance(&self) -> Result<Glance> {
        self.ask(|it| {
            let status = it.recent_status()?;
            let (start, history) = (&it.start, &it.active.history);
            let has_command =
                history.is_empty() && start.past.is_none() && !start.command.is_empty();
            Ok(Glance {
                seed: status.seed.to_string(),
                revision: u64::from(it.series.taken) + history.len() as u64,
                has_skipped_samples: it.series.has_skipped,
                command: has_command.then(|| start.scenario.command("run", &[])),
                folder: start.out.clone(),
                new_removals: status.removals.saturating_sub(it.earlier_removals),
                printed: it.active.simulation.printed(),
                status,
            })
        })
    }

    pub fn curves(&self) -> Result<Curves> {
        self.ask(|it| {
            let made =
                it.active.history.iter().rev().filter(|it| it.refused.is_none()).take(MAX_MARKS);
            Ok(Curves {
                metrics: it
                    .active
                    .run
                    .metric_names()
                    .map(String::from)
                    .zip(it.series.curves.clone())
                    .collect(),
                marks: made.map(|it| (it.ticks.as_f64(), it.change.in_words())).collect(),
            })
        })
    }

    /// Its samples so far, as in `metrics.csv`.
    pub fn samples(&self) -> Result<Vec<u8>> {
        let (names, rows) = self.ask(|it| {
            Ok((
                Vec::from_iter(it.active.run.metric_names().map(text_cell)),
                it.series.table.clone(),
            ))
        })?;
        let mut table = csv::Writer::from_writer(Vec::new());
        table.write_record(["time".into()].into_iter().chain(names))?;
        for (time, values) in rows {
            table.write_record(
                [time.to_string()].into_iter().chain(values.into_iter().map(number_cell)),
            )?;
        }
        Ok(table.into_inner()?)
    }

    /// Its `run.json` as it stands, which `replay` takes.
    pub fn record(&self) -> Result<Value> {
        self.ask(|it| {
            let mut report = it.active.report(
                it.error.clone().map_or(Ok(()), |it| Err(anyhow::Error::msg(it))),
                it.elapsed,
            );
            if report.status == Status::Interrupted {
                report.status = Status::Stopped;
            }
            Ok(describe(&report, &it.active.run, Some(&it.active)))
        })
    }
}
