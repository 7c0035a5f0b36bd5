//! A recorded run, made again from its folder alone.

use crate::{
    Catalogue, Report, Run,
    change::FORMAT,
    change::Intervention,
    output::{read_record, shell},
    recipe::Recipe,
};
use rolecall_input::InputError;
use rolecall_kernel::Time;
use serde::Deserialize;
use std::path::Path;

/// What `run.json` says.
#[derive(Deserialize)]
pub(crate) struct Recorded {
    #[serde(flatten)]
    pub recipe: Recipe,
    pub ticks: Time,
    pub digest: Option<String>,
    pub repeatable: bool,
    pub interventions: Vec<Intervention>,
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
        let record = read_record(&path, FORMAT)?;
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
        if !recorded.repeatable {
            run.notes.push(
                "the recorded run used the policy `free` or an outside process, so it cannot be expected to repeat"
                    .into(),
            );
        } else if recorded.recipe.version != env!("CARGO_PKG_VERSION") {
            run.notes.push(format!("the run was recorded by version {}", recorded.recipe.version));
        }
        Ok(Self { run, recorded })
    }

    /// The run, up to the time that the recorded one reached.
    pub fn run(&self) -> Run {
        self.run.clone()
    }

    /// The recorded digest, unless that run failed.
    pub fn digest(&self) -> Option<&str> {
        self.recorded.digest.as_deref()
    }

    /// Whether a report is of the same end as the record.
    pub fn matches(&self, report: &Report) -> bool {
        (report.time, &report.digest) == (self.recorded.ticks, &self.recorded.digest)
    }
}
