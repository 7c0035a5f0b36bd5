//! The files of one run, from before its first step to after its last.

use crate::{
    Report, Run,
    change::{FORMAT, Intervention},
    course::Course,
    output::{self, AGENT_COLUMNS, Table, number_cell},
};
use anyhow::Context;
use futures::executor::block_on;
use rolecall_kernel::{Kernel, Result, Time};
use rolecall_observers::{Filter, Tracer};
use serde_json::json;
use std::{fs::File, io::Write, path::PathBuf};

pub(crate) struct Record {
    summary: Option<PathBuf>,
    table: Option<Table>,
    /// Made at the first intervention.
    log: Option<(PathBuf, Option<File>)>,
    logged: usize,
    tracer: Option<(PathBuf, Tracer)>,
}

impl Record {
    /// Makes sure that all of a run's files can be written.
    pub fn reserve(run: &Run) -> Result {
        let mut paths = Vec::from_iter([&run.trace, &run.save].into_iter().flatten().cloned());
        if let Some(folder) = &run.out {
            run.check_samples()?;
            paths.extend(output::result_paths(folder));
        }
        Ok(output::reserve(&paths, run.force)?)
    }

    pub fn open(run: &Run, kernel: &Kernel) -> Result<Self> {
        let [summary, series, log] = ["run.json", "metrics.csv", "interventions.jsonl"]
            .map(|name| run.out.as_ref().map(|folder| folder.join(name)));
        let trace = |path: PathBuf| {
            let tracer = block_on(Tracer::write(kernel, Filter::all(), output::create(&path)?));
            tracer.map(|tracer| (path, tracer))
        };
        let tracer = run.trace.clone().map(trace).transpose()?;
        // An earlier record must not stand beside the new series, if this run never gets to its own.
        output::remove(run.out.iter().flat_map(|folder| output::result_paths(folder)))?;
        let columns = || std::iter::once("time").chain(run.metric_names());
        let table = series.map(|path| Table::create(&path, columns())).transpose()?;
        let log = log.map(|path| (path, None));
        Ok(Self { summary, table, log, logged: 0, tracer })
    }

    pub fn takes_samples(&self) -> bool {
        self.table.is_some()
    }

    pub fn sample(&mut self, time: Time, values: &[Option<f64>]) -> Result {
        let Some(table) = &mut self.table else { return Ok(()) };
        table.row(std::iter::once(time.to_string()).chain(values.iter().copied().map(number_cell)))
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
                None => file.insert(output::create(path)?),
            };
            let written = file.write_all(format!("{}\n", json!(entry)).as_bytes());
            written.with_context(|| output::cannot_write(path))?;
        }
        Ok(())
    }

    /// Writes `run.json` and the rest, in the place of any that this run wrote before.
    pub fn summarise(&mut self, report: &Report, run: &Run, course: Option<&Course>) -> Result {
        let history = course.map_or(&[][..], |course| &course.history);
        self.log(history)?;
        let Some((path, table)) = self.summary.as_ref().zip(self.table.as_mut()) else {
            return Ok(());
        };
        let flushed = table.flush();
        let mut record = json!({"format": FORMAT});
        output::add_fields(&mut record, report.to_json());
        (record["ticks"], record["command"]) = (json!(report.time), json!(run.command));
        course.map_or_else(|| run.recipe(), Course::origin).add_to(&mut record);
        record["nodes"] = run.member.as_ref().map_or(1, |it| it.nodes).into();
        record["interventions"] = json!(history);
        flushed.and(output::write_json(path, &record))?;
        table.finish(&record)?;
        if let Some(course) = course.filter(|_| run.wants_agents) {
            let mut table = Table::create(&path.with_file_name("agents.csv"), AGENT_COLUMNS)?;
            for agent in course.simulation.everybody() {
                table.agents(&[], course.simulation.inspect(agent).as_slice())?;
            }
            table.finish(&record)?;
        }
        Ok(())
    }

    /// What agents send while they are cleared away is no part of the run, so this comes first.
    pub fn end_trace(&mut self) -> Result {
        let Some((path, tracer)) = self.tracer.take() else { return Ok(()) };
        block_on(tracer.finish()).with_context(|| output::cannot_write(&path))
    }
}
