//! A sweep's tables, which grow a run at a time.

use super::{Means, Swept};
use crate::{
    Outcome,
    experiment::{design::Design, executor::Extras},
    statistics::Moments,
    store::{AGENT_COLUMNS, Column, Table, cell, number_cell, remove, text_cell},
};
use anyhow::Result;
use serde_json::Value;
use std::{collections::BTreeMap, path::Path};

pub(super) struct Tables<'a> {
    design: &'a Design<'a>,
    runs: Table,
    series: Option<Table>,
    agents: Option<Table>,
    /// By setting, up to `kept`, and then by main metric.
    moments: BTreeMap<usize, Vec<Moments>>,
    kept: usize,
    pub swept: Swept,
}

/// A table of `run`, `seed`, the varied keys, and then `before`, `metrics` and `after`.
/// A key or a metric whose name is taken gets `_varied` or `_metric` after it.
fn create(
    path: &Path,
    design: &Design,
    [before, after]: [&[(&str, Column)]; 2],
    metrics: &[String],
) -> Result<Table> {
    let mut columns = vec![("run".to_string(), Column::Whole), ("seed".into(), Column::Unsigned)];
    let add = |columns: &mut Vec<(String, Column)>, name: &str, suffix: &str, column| {
        let mut name = name.to_string();
        while columns.iter().any(|it| it.0 == name)
            || before.iter().chain(after).any(|it| it.0 == name)
        {
            name += suffix;
        }
        columns.push((name, column));
    };
    design.axes.iter().for_each(|axis| add(&mut columns, &axis.key, "_varied", axis.column));
    columns.extend(before.iter().map(|(name, column)| (name.to_string(), *column)));
    metrics.iter().for_each(|metric| add(&mut columns, metric, "_metric", Column::Real));
    Table::create(path, columns.iter().map(|it| (&*it.0, it.1)).chain(after.iter().copied()))
}

/// The columns of `runs.csv` before the metrics, and after them.
const RUN_COLUMNS: [&[(&str, Column)]; 2] = [
    &[("status", Column::Text), ("digest", Column::Text)],
    &[("dead_letters", Column::Whole), ("fingerprint", Column::Text), ("error", Column::Text)],
];

impl<'a> Tables<'a> {
    pub fn create(folder: &Path, design: &'a Design, extras: Extras, kept: usize) -> Result<Self> {
        // Those of an earlier try would not grow with the tables.
        let twins = ["runs", "series", "agents"].map(|stem| folder.join(format!("{stem}.parquet")));
        remove(twins)?;
        let (metrics, table) = (&design.metrics[..], |name, own, metrics| {
            create(&folder.join(name), design, own, metrics)
        });
        let main =
            Some(&design.first.course.main).filter(|it| !it.is_empty()).unwrap_or(&design.metrics);
        Ok(Self {
            design,
            moments: BTreeMap::new(),
            kept,
            runs: table("runs.csv", RUN_COLUMNS, metrics)?,
            series: extras
                .series
                .then(|| table("series.csv", [&[("time", Column::Real)], &[]], metrics))
                .transpose()?,
            agents: extras
                .agents
                .then(|| table("agents.csv", [&AGENT_COLUMNS, &[]], &[]))
                .transpose()?,
            swept: Swept {
                model: design.first.model.name.clone(),
                metrics: main.clone(),
                ..Swept::default()
            },
        })
    }

    pub fn add(&mut self, outcome: &Outcome) -> Result<()> {
        let (Outcome { run, digest, metrics, times, dead_letters, .. }, design) =
            (outcome, self.design);
        let setting = design.values(run / design.seeds).into_iter().map(cell);
        let lead = Vec::from_iter(
            [run.to_string(), design.seed(*run).to_string()].into_iter().chain(setting),
        );
        let places = design.metrics.iter().map(|name| metrics.iter().position(|it| it.0 == *name));
        let places = Vec::from_iter(places);
        let stray = metrics.iter().find(|(name, _)| !design.metrics.contains(name));
        let stray = stray.map(|(name, _)| {
            format!("its metric `{name}` has no column; sweep this setting by itself")
        });
        let error = outcome.error.clone().or(stray);

        let status = [
            if error.is_some() { "failed" } else { "ok" }.into(),
            digest.clone().unwrap_or_default(),
        ];
        let finals = places.iter().map(|at| number_cell(at.and_then(|at| metrics[at].1)));
        let cause = text_cell(&rolecall_input::printable(error.as_deref().unwrap_or_default()));
        let dead = dead_letters.map(|it| it.to_string()).unwrap_or_default();
        let rest = [dead, outcome.fingerprint.clone().unwrap_or_default(), cause];
        self.runs.row(lead.iter().cloned().chain(status).chain(finals).chain(rest))?;
        if let Some(table) = &mut self.series {
            for (sample, time) in times.iter().enumerate() {
                let value = |at: usize| outcome.sample(sample, at);
                let cells = places.iter().map(|at| number_cell(at.and_then(value)));
                table.row(lead.iter().cloned().chain([time.to_string()]).chain(cells))?;
            }
        }
        self.agents.iter_mut().try_for_each(|table| table.agents(&lead, &outcome.agents))?;

        if run / design.seeds < self.kept {
            let main = &self.swept.metrics;
            let moments = self
                .moments
                .entry(run / design.seeds)
                .or_insert_with(|| vec![Moments::default(); main.len()]);
            let value =
                |name: &String| metrics.iter().find(|it| it.0 == *name && error.is_none())?.1;
            moments.iter_mut().zip(main).for_each(|(moments, name)| moments.add(value(name)));
        }
        self.swept.finished += 1;
        self.swept.lost += usize::from(outcome.is_lost);
        self.swept.with_dead_letters += usize::from(*dead_letters > Some(0));
        if let Some(error) = error {
            self.swept.failed += 1;
            self.swept.first_failure.get_or_insert((*run, error));
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.all().try_for_each(Table::flush)
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Table> {
        [Some(&mut self.runs), self.series.as_mut(), self.agents.as_mut()].into_iter().flatten()
    }

    /// Only a finished sweep gets its Parquet files, which cannot grow.
    pub fn finish(mut self, record: &Value) -> Result<Swept> {
        match self.swept.finished == self.swept.runs {
            true => self.all().try_for_each(|table| table.finish(record))?,
            false => self.flush()?,
        }
        let means = |(setting, moments): (usize, Vec<Moments>)| Means {
            setting: self
                .design
                .axes
                .iter()
                .map(|it| it.key.clone())
                .zip(self.design.values(setting).into_iter().cloned())
                .collect(),
            metrics: moments.into_iter().map(Moments::estimate).collect(),
        };
        Ok(Swept { means: self.moments.into_iter().map(means).collect(), ..self.swept })
    }
}
