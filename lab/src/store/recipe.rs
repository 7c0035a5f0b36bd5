//! All that it takes to make a run again, as data, with no file beside it.

use crate::values::add_fields;
use rolecall_hosts::Program;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{collections::BTreeMap, sync::Arc};

/// The text of each file of a model's data, by its parameter's name or by `file PATH`.
pub(crate) type Files = BTreeMap<String, Arc<str>>;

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warm_up: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_when: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub main_metrics: Vec<String>,
    pub params: Map<String, Value>,
    pub strict: bool,
    pub files: Files,
    pub source: Option<SourceFile>,
    pub schedule: Value,
    /// Whether roles that come to have one policy are one population.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fuses_roles: bool,
}

impl Recipe {
    /// Its fields, after those of `record`.
    pub fn add_to(&self, record: &mut Value) {
        add_fields(record, serde_json::json!(self));
    }
}
