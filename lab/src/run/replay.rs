//! A recorded run, made again from its folder alone.

use crate::store::format;
use crate::{
    Catalogue, Report, Run,
    run::expected::Expected,
    store::complete,
    store::{change::Intervention, read_record, recipe::Recipe},
    values::shell,
};
use rolecall_input::InputError;
use rolecall_kernel::Time;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::path::Path;

/// What `run.json` says.
#[derive(Deserialize)]
pub(crate) struct Recorded {
    pub format: u32,
    #[serde(flatten)]
    pub recipe: Recipe,
    pub ticks: Time,
    pub digest: Option<String>,
    pub digest_omits: Vec<String>,
    pub status: String,
    pub metrics: Map<String, Value>,
    /// False if the metrics were taken before the agents' `end`.
    pub concluded: Option<bool>,
    pub repeatable: bool,
    pub interventions: Vec<Intervention>,
}

impl Recorded {
    fn is_unfinished(&self) -> bool {
        self.digest.is_none() && self.status != "failed"
    }

    /// That of format 1 is of another kind.
    fn comparable_digest(&self) -> Option<&str> {
        self.digest.as_deref().filter(|_| self.format > 1)
    }

    fn other_version(&self) -> Option<String> {
        let (theirs, ours) = (&*self.recipe.version, env!("CARGO_PKG_VERSION"));
        let numbers = |it: &str| Vec::from_iter(it.split('.').map(|it| it.parse::<u32>().ok()));
        let which = if numbers(theirs) < numbers(ours) { "an earlier" } else { "another" };
        (theirs != ours).then(|| {
            format!("the record is from {which} version, {theirs}; CHANGELOG.md lists the results that were corrected since")
        })
    }
}

/// A recorded run, with its interventions.
pub struct Replay {
    pub(crate) run: Run,
    pub(crate) recorded: Recorded,
}

impl Replay {
    /// Reads the folder that [`Run::out`] wrote.
    pub fn open(catalogue: &Catalogue, folder: impl AsRef<Path>) -> Result<Self, InputError> {
        let folder = folder.as_ref();
        let path = if folder.is_file() { folder.into() } else { folder.join("run.json") };
        let refuse = |why: String| InputError::new(format!("{} {why}", path.display()));
        let mut record = read_record(&path, format::RUN)?;
        complete(&mut record, &path.with_file_name(""))
            .map_err(|it| InputError::new(format!("{it:#}")))?;
        let recorded =
            Recorded::deserialize(&record).map_err(|it| refuse(format!("is damaged: {it}")))?;
        if let Some(nodes @ 2..) = record["nodes"].as_u64() {
            return Err(refuse(format!(
                "is of a run on {nodes} nodes; repeat its `command` on as many"
            )));
        }
        let run = Run::of(&recorded.recipe, catalogue);
        let mut run = run.map_err(|error| refuse(format!("does not fit this program: {error}")))?;
        (run.until, run.script) = (recorded.ticks, recorded.interventions.clone());
        run.command = shell(["rolecall", "replay", &folder.to_string_lossy()]);
        let table = path.with_file_name("metrics.csv");
        if (recorded.comparable_digest().is_none() || !recorded.digest_omits.is_empty())
            && table.exists()
        {
            let number = |name: &String| run.metric_names().position(|other| other == name);
            let metrics = recorded.metrics.keys().map(number).collect();
            let skipped = run.script.iter().map(|it| it.ticks).chain([run.until]).collect();
            run.expected = Some(Expected { table, metrics, skipped });
        }
        if !recorded.repeatable {
            run.notes.push(
                "the recorded run used the policy `free` or an outside process, so it cannot be expected to repeat"
                    .into(),
            );
        }
        run.notes.extend(recorded.other_version());
        Ok(Self { run, recorded })
    }

    /// The run, up to the time that the recorded one reached.
    pub fn run(&self) -> Run {
        self.run.clone()
    }

    /// The recorded digest, unless that run failed or was killed, or its record has format 1.
    pub fn digest(&self) -> Option<&str> {
        self.recorded.comparable_digest()
    }

    /// Whether a report is of the same end as the record.
    pub fn matches(&self, report: &Report) -> bool {
        self.verdict(report).is_ok()
    }

    /// A sentence on what a report has in common with the record, or else on how it differs.
    pub fn verdict(&self, report: &Report) -> Result<String, String> {
        let (recorded, checked_samples) = (&self.recorded, self.run.expected.is_some());
        let metric = report.metrics.iter().find_map(|(name, ours)| {
            let theirs = recorded.metrics.get(name).filter(|it| it.as_f64() != *ours)?;
            Some(format!("`{name}` ends at {}, and the record has {theirs}", Value::from(*ours)))
        });
        let [ours, theirs] = [&report.digest, &recorded.digest].map(|it| it.as_deref());
        let is_same = match recorded.comparable_digest() {
            Some(_) => ours == theirs,
            None => ours.is_none() == (recorded.status == "failed"),
        };
        let difference = if !is_same || report.time != recorded.ticks {
            let [ours, theirs] = [ours, theirs].map(|it| it.unwrap_or("none"));
            format!("the digest differs: it is {ours}, and the record has {theirs}")
        } else if let Some(time) = report.parted_at {
            format!("the metrics at time {time} differ from the record's")
        } else if let Some(metric) = metric.filter(|_| recorded.concluded != Some(false)) {
            metric
        } else if recorded.is_unfinished() {
            return Ok(format!(
                "Its samples before time {} are the record's. That run did not finish, so it has no digest to check.",
                recorded.ticks
            ));
        } else if recorded.format == 1 {
            return Ok(format!(
                "{} are the record's. A record of format 1 has another kind of digest, which was not compared.",
                if checked_samples { "All its samples" } else { "Its last metrics" },
            ));
        } else if recorded.digest_omits.is_empty() {
            return Ok("It ends as the record does.".into());
        } else {
            return Ok(format!(
                "Its digest and {} are the record's. The state of {} is not registered, and was not compared.",
                if checked_samples { "all its samples" } else { "its last metrics" },
                recorded.digest_omits.join(", ")
            ));
        };
        Err(Vec::from_iter([difference].into_iter().chain(recorded.other_version())).join("; "))
    }
}
