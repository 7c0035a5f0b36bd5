//! What a model declares, as data.

use crate::{
    Param,
    store::glossary::{Glossary, Term, Terms},
};
use serde::Serialize;

/// A number that a model reports.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Metric {
    /// Its name in the output.
    pub name: String,
    /// What it measures.
    pub help: String,
    /// Its unit, if it has one.
    pub unit: String,
    /// Whether it is one of the few that pages and reports show first.
    pub is_main: bool,
}

impl Metric {
    pub(crate) fn new(name: impl Into<String>, help: impl Into<String>, unit: &str) -> Self {
        Self { name: name.into(), help: help.into(), unit: unit.into(), is_main: false }
    }
}

/// What a model declares.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// The model's name.
    pub name: String,
    /// What it is about.
    pub about: String,
    /// The unit of time: `step`, `second`, `minute`, `hour` or `day`.
    pub unit: &'static str,
    /// How long it runs by default.
    #[serde(with = "crate::values::units")]
    pub until: rolecall_kernel::Time,
    /// Its parameters.
    pub params: Vec<Param>,
    /// Its roles, as `group/role`.
    pub roles: Vec<String>,
    /// The names of its agent types.
    pub agent_types: Vec<String>,
    /// Its metrics.
    pub metrics: Vec<Metric>,
    /// Its schedule, an entry to a line.
    pub schedule: Vec<String>,
}

pub(crate) fn glossary(params: &[Param], metrics: &[Metric]) -> Glossary {
    let term = |name: &String, help: &String, unit: &String, is_main| {
        (name.clone(), Term { meaning: help.clone(), unit: unit.clone(), is_main })
    };
    Glossary {
        params: Terms(params.iter().map(|it| term(&it.name, &it.help, &it.unit, false)).collect()),
        metrics: Terms(
            metrics.iter().map(|it| term(&it.name, &it.help, &it.unit, it.is_main)).collect(),
        ),
    }
}
