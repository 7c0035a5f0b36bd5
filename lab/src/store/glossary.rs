//! What a result's parameters and metrics mean. A record has that, so that its report needs no model.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Term {
    pub meaning: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unit: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_main: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Terms(pub BTreeMap<String, Term>);

impl Terms {
    pub fn get(&self, name: &str) -> Term {
        self.0.get(name).cloned().unwrap_or_default()
    }

    /// Such as `wait (min)`.
    pub fn label(&self, name: &str) -> String {
        match self.get(name).unit {
            unit if unit.is_empty() => name.into(),
            unit => format!("{name} ({unit})"),
        }
    }

    /// A number with its unit.
    pub fn amount(&self, name: &str, number: &str) -> String {
        format!("{number} {}", self.get(name).unit).trim_end().into()
    }

    /// Such as `wait: The mean wait`, unless its name says it all.
    pub fn explained(&self, name: &str) -> Option<String> {
        let meaning = self.get(name).meaning;
        (!meaning.is_empty() && meaning != name).then(|| format!("{name}: {meaning}"))
    }

    /// Some items with the main ones first.
    pub fn ranked<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        name: impl Fn(&T) -> &str,
    ) -> Vec<T> {
        let mut items = Vec::from_iter(items);
        items.sort_by_key(|it| !self.get(name(it)).is_main);
        items
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Glossary {
    pub params: Terms,
    pub metrics: Terms,
}

impl Glossary {
    /// The lines under a figure of a metric against some parameters.
    pub fn key<'a>(&self, metric: &str, params: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let params = params.into_iter().filter_map(|it| self.params.explained(it));
        self.metrics.explained(metric).into_iter().chain(params).collect()
    }
}
