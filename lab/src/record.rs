//! The files of one run, from before its first step to after its last.

use crate::{
    Report, Run,
    output::{self, Table, number_cell},
};
use anyhow::Context;
use futures::executor::block_on;
use rolecall_kernel::{Kernel, Result, Time};
use rolecall_observers::{Filter, Tracer};
use serde_json::{Map, Value, json};
use std::{
    fs::File,
    io::Write,
    path::PathBuf,
    time::{Duration, Instant},
};

/// The version of `run.json`, and of each line of `interventions.jsonl`.
const FORMAT: u32 = 1;
const FLUSH_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Record {
    summary: Option<PathBuf>,
    table: Option<Table>,
    flushed: Instant,
    /// Made at the first intervention.
    log: Option<(PathBuf, Option<File>)>,
    interventions: Vec<Value>,
    tracer: Option<(PathBuf, Tracer)>,
}

impl Record {
    pub fn open(run: &Run, kernel: &Kernel) -> Result<Self> {
        let [summary, series, log] = ["run.json", "metrics.csv", "interventions.jsonl"]
            .map(|name| run.out.as_ref().map(|folder| folder.join(name)));
        series.iter().try_for_each(|_| run.check_samples())?;
        let paths = [&summary, &series, &log, &run.trace].into_iter().flatten().cloned();
        output::reserve(&Vec::from_iter(paths), run.force)?;
        let columns = || std::iter::once("time").chain(run.metric_names());
        let table = series.map(|path| Table::create(&path, columns())).transpose()?;
        let trace = |path: PathBuf| {
            let tracer = block_on(Tracer::write(kernel, Filter::all(), output::create(&path)?));
            tracer.map(|tracer| (path, tracer))
        };
        let tracer = run.trace.clone().map(trace).transpose()?;
        // An earlier record must not stand beside the new series, if this run never gets to its own.
        summary.iter().chain(&log).for_each(|path| _ = std::fs::remove_file(path));
        let (log, flushed) = (log.map(|path| (path, None)), Instant::now());
        Ok(Self { summary, table, flushed, log, interventions: Vec::new(), tracer })
    }

    pub fn takes_samples(&self) -> bool {
        self.table.is_some()
    }

    pub fn sample(&mut self, time: Time, values: &[Option<f64>]) -> Result {
        let Some(table) = &mut self.table else { return Ok(()) };
        table.row(
            std::iter::once(time.to_string()).chain(values.iter().copied().map(number_cell)),
        )?;
        if self.flushed.elapsed() > FLUSH_EVERY { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result {
        self.flushed = Instant::now();
        self.table.iter_mut().try_for_each(Table::flush)
    }

    /// Writes it at once, so that it outlasts a kill.
    pub fn intervention(&mut self, time: Time, change: Value) -> Result {
        let Some((path, file)) = &mut self.log else { return Ok(()) };
        let mut line =
            json!({"format": FORMAT, "time": output::number(time.as_f64()), "ticks": time});
        change.as_object().into_iter().flatten().for_each(|(key, it)| line[key] = it.clone());
        let file = match file {
            Some(file) => file,
            None => file.insert(output::create(path)?),
        };
        let written = file.write_all(format!("{line}\n").as_bytes());
        self.interventions.push(line);
        written.with_context(|| output::cannot_write(path))
    }

    /// Writes `run.json`, in the place of any that this run wrote before.
    pub fn summarise(&mut self, report: &Report, recipe: Map<String, Value>) -> Result {
        self.flush()?;
        let Some(path) = &self.summary else { return Ok(()) };
        let mut record = Map::from_iter([("format".into(), json!(FORMAT))]);
        record.extend(report.to_json().as_object().cloned().into_iter().flatten());
        record.extend(recipe);
        record.insert("interventions".into(), self.interventions.clone().into());
        output::write_json(path, &record.into())
    }

    /// What agents send while they are cleared away is no part of the run, so this comes first.
    pub fn end_trace(&mut self) -> Result {
        let Some((path, tracer)) = self.tracer.take() else { return Ok(()) };
        block_on(tracer.finish()).with_context(|| output::cannot_write(&path))
    }
}
