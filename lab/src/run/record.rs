//! The files of one run, from before its first step to after its last.

use crate::store::format;
use crate::{
    Report, Run,
    run::active::ActiveRun,
    store::{self, AGENT_COLUMNS, Lock, Table, UNFINISHED, change::Intervention, number_cell},
};
use anyhow::Context;
use futures::executor::block_on;
use rolecall_kernel::{Kernel, Result, Time};
use rolecall_observers::{Filter, Tracer};
use serde_json::{Value, json};
use std::{fs::File, io::Write, path::PathBuf, time::Duration};

pub(crate) struct Record {
    summary: Option<PathBuf>,
    table: Option<Table>,
    /// The time of the table's last row, and its length in bytes.
    last_row: Option<(Time, u64)>,
    /// Made at the first intervention.
    log: Option<(PathBuf, Option<File>)>,
    logged: usize,
    tracer: Option<(PathBuf, Tracer)>,
    _lock: Option<Lock>,
}

/// The content of `run.json`.
pub(crate) fn describe(report: &Report, run: &Run, active: Option<&ActiveRun>) -> Value {
    let mut record = json!({"format": format::RUN});
    crate::values::add_fields(&mut record, report.to_json());
    (record["ticks"], record["command"]) = (json!(report.time), json!(run.command));
    active.map_or_else(|| run.recipe(), ActiveRun::origin).add_to(&mut record);
    record["glossary"] = json!(run.glossary());
    record["nodes"] = run.member.as_ref().map_or(1, |it| it.nodes).into();
    record["concluded"] = active.is_some_and(ActiveRun::is_concluded).into();
    record["interventions"] = json!(active.map_or(&[][..], |active| &active.history));
    record
}

impl Record {
    /// Makes sure that all of a run's files can be written, and locks its folder.
    pub fn reserve(run: &Run) -> Result<Option<Lock>> {
        let mut paths = Vec::from_iter([&run.trace, &run.save].into_iter().flatten().cloned());
        if let Some(folder) = &run.out {
            run.check_samples()?;
            paths.extend(store::result_paths(folder));
        }
        let lock = run.out.as_deref().map(Lock::take).transpose()?;
        store::reserve(&paths, run.force)?;
        Ok(lock)
    }

    /// The record that it writes at once lets a run that is killed be replayed and reported.
    pub fn open(
        run: &Run,
        resumed: Option<&ActiveRun>,
        kernel: &Kernel,
        lock: Option<Lock>,
    ) -> Result<Self> {
        let [summary, series, log] = ["run.json", "metrics.csv", "interventions.jsonl"]
            .map(|name| run.out.as_ref().map(|folder| folder.join(name)));
        let trace = |path: PathBuf| {
            let tracer = block_on(Tracer::write(kernel, Filter::all(), store::create(&path)?));
            tracer.map(|tracer| (path, tracer))
        };
        let tracer = run.trace.clone().map(trace).transpose()?;
        // An earlier record must not stand beside the new series, if this run never gets to its own.
        store::remove(run.out.iter().flat_map(|folder| store::result_paths(folder)))?;
        let columns = || std::iter::once("time").chain(run.metric_names());
        let table = series.map(|path| Table::create(&path, columns())).transpose()?;
        if let Some(path) = &summary {
            let report = run.report(None, Err(anyhow::anyhow!(UNFINISHED)), Duration::ZERO);
            let mut record = describe(&report, run, resumed);
            record.as_object_mut().map(|fields| fields.shift_remove("error"));
            record["status"] = UNFINISHED.into();
            if resumed.is_none() {
                record["interventions"] = json!(run.script);
            }
            store::write_json(path, &record)?;
        }
        let log = log.map(|path| (path, None));
        Ok(Self { summary, table, last_row: None, log, logged: 0, tracer, _lock: lock })
    }

    pub fn takes_samples(&self) -> bool {
        self.table.is_some()
    }

    /// A second sample of one time takes the place of the first.
    pub fn sample(&mut self, time: Time, values: &[Option<f64>]) -> Result {
        let Some(table) = &mut self.table else { return Ok(()) };
        let cells =
            std::iter::once(time.to_string()).chain(values.iter().copied().map(number_cell));
        let cells = Vec::from_iter(cells);
        let length = cells.iter().map(|cell| cell.len() as u64 + 1).sum();
        let earlier = self.last_row.replace((time, length));
        earlier.filter(|it| it.0 == time).map_or(Ok(()), |(_, length)| table.cut(length))?;
        table.row(cells)?;
        earlier.map_or_else(|| table.flush(), |_| Ok(()))
    }

    pub fn flush(&mut self) -> Result {
        self.table.iter_mut().try_for_each(Table::flush)
    }

    /// Writes the new ones at once, so that they outlast a kill.
    pub fn log(&mut self, history: &[Intervention]) -> Result {
        let Some((path, file)) = &mut self.log else { return Ok(()) };
        for entry in &history[std::mem::replace(&mut self.logged, history.len())..] {
            let file = match file {
                Some(file) => file,
                None => file.insert(store::create(path)?),
            };
            let written = file.write_all(format!("{}\n", json!(entry)).as_bytes());
            written.with_context(|| store::cannot_write(path))?;
        }
        Ok(())
    }

    /// Writes `run.json` and the rest, in the place of any that this run wrote before.
    pub fn summarise(&mut self, report: &Report, run: &Run, active: Option<&ActiveRun>) -> Result {
        let history = active.map_or(&[][..], |active| &active.history);
        self.log(history)?;
        let Some((path, table)) = self.summary.as_ref().zip(self.table.as_mut()) else {
            return Ok(());
        };
        let flushed = table.flush();
        let record = describe(report, run, active);
        flushed.and(store::write_json(path, &record))?;
        table.finish(&record)?;
        if let Some(active) = active.filter(|_| run.wants_agents) {
            let mut table = Table::create(&path.with_file_name("agents.csv"), AGENT_COLUMNS)?;
            for agent in active.simulation.everybody() {
                table.agents(&[], active.simulation.inspect(agent).as_slice())?;
            }
            table.finish(&record)?;
        }
        Ok(())
    }

    /// What agents send while they are cleared away is no part of the run, so this comes first.
    pub fn end_trace(&mut self) -> Result {
        let Some((path, tracer)) = self.tracer.take() else { return Ok(()) };
        block_on(tracer.finish()).with_context(|| store::cannot_write(&path))
    }
}
