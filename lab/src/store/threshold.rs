//! The record of a threshold search.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The runs of one value.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The parameter's value.
    pub value: Value,
    /// How many runs met the goal.
    pub met: usize,
    /// The share that met it.
    pub share: f64,
    /// The true share is above this, with 95% confidence.
    pub low: f64,
    /// And below this, with the same.
    pub high: f64,
}

/// What a [`Threshold`](crate::Threshold) found. As data, it is what `threshold --json` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found {
    /// The parameter.
    pub key: String,
    /// The goal, in words.
    pub goal: String,
    /// The share of runs that is to meet it.
    pub share: f64,
    /// The runs of each value.
    pub seeds: usize,
    /// The first value with which that share of the runs met it.
    pub threshold: Option<Value>,
    /// The first that is not shown to fall short.
    pub possible: Option<Value>,
    /// The first that is shown to be enough.
    pub certain: Option<Value>,
    /// How many values before the threshold were not tried, or of all if there is none.
    #[serde(default)]
    pub untried: usize,
    /// The values that were tried, in rising order.
    pub attempts: Vec<Attempt>,
    /// The answer with its uncertainty, fit to quote.
    pub verdict: String,
    /// Whether it was interrupted, and so has its attempts and no answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}
