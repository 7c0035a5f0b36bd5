//! All that it takes to make a run again, as data, with no file beside it.

use crate::{
    Catalogue, Run, Scenario,
    output::{add_fields, number, plain},
};
use rolecall_hosts::Program;
use rolecall_input::InputError;
use rolecall_kernel::OnFailure;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The file that declares a system or a scripted model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceFile {
    pub file: String,
    pub text: String,
    pub programs: Vec<Program>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub model: String,
    pub first_seed: u64,
    pub version: String,
    pub unit: String,
    pub until: Value,
    pub every: Value,
    pub params: Map<String, Value>,
    pub strict: bool,
    pub files: Map<String, Value>,
    pub source: Option<SourceFile>,
    pub schedule: Value,
}

impl Recipe {
    pub fn of(run: &Run) -> Self {
        Self {
            model: run.model.name.clone(),
            first_seed: run.seed,
            version: env!("CARGO_PKG_VERSION").into(),
            unit: run.unit().into(),
            until: number(run.until.as_f64()),
            every: number(run.every.as_f64()),
            params: run.model.setting.values(),
            strict: run.on_guest_failure == OnFailure::Stop,
            files: run.model.setting.files.clone(),
            source: run.model.source.clone(),
            schedule: run.timetable.to_json(),
        }
    }

    pub fn run(&self, catalogue: &Catalogue) -> Result<Run, InputError> {
        let mut scenario = Scenario::new(&self.model);
        if let Some(source) = &self.source {
            scenario.source = Scenario::parse(source.file.as_ref(), source.clone(), 0)?.source;
        }
        scenario =
            self.params.iter().fold(scenario, |it, (name, value)| it.set(name, plain(value)));
        scenario = scenario.seed(self.first_seed).until(&self.until).every(&self.every);
        scenario.files = self.files.clone();
        let mut run = Run::new(catalogue, &scenario)?;
        let mut editor = run.editor();
        editor.recall(&self.schedule)?;
        run.timetable = editor.timetable;
        Ok(if self.strict { run.strict() } else { run })
    }

    /// Its fields, after those of `record`.
    pub fn add_to(&self, record: &mut Value) {
        add_fields(record, serde_json::json!(self));
    }
}
