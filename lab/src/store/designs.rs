//! The record of a search for the cheapest design.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What is known of a design.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// It is shown to meet the requirements.
    Enough,
    /// It is shown not to.
    FallsShort,
    /// Neither is shown.
    Undecided,
}

/// One design that was tried.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// The varied parameters.
    pub values: Map<String, Value>,
    /// What its components and crews cost.
    pub cost: f64,
    /// What is known of it.
    pub standing: Standing,
    /// Why it falls short or is undecided, if that is not for its availability.
    pub reason: Option<String>,
    /// The number of its runs.
    pub seeds: usize,
    /// Its mean availability in those.
    pub availability: Option<f64>,
    /// The bounds on its true availability. Those of all designs hold together with 95% confidence.
    pub bounds: Option<[f64; 2]>,
}

/// What a [`Sizing`](crate::Sizing) found. As data, it is what `sos design --json` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Designs {
    /// How many losses a design is to survive.
    pub survive: Option<usize>,
    /// The kinds that those are confined to, if any.
    #[serde(default)]
    pub kinds: Vec<String>,
    /// The availability that it is to reach.
    pub availability: Option<f64>,
    /// The number of designs that the axes span.
    pub designs: usize,
    /// The cheapest that is shown to be enough.
    pub best: Option<Candidate>,
    /// Whether all cheaper ones are shown to fall short.
    pub is_optimum: bool,
    /// The parameters whose best value is at an end of their range, past which a design may be cheaper.
    #[serde(default)]
    pub at_range_end: Vec<String>,
    /// Those that were tried, from the cheapest.
    pub tried: Vec<Candidate>,
    /// The answer, fit to quote.
    pub verdict: String,
    /// Whether it was interrupted.
    pub interrupted: bool,
}

impl Candidate {
    /// Its values, such as `pumps=4, crews=1`.
    pub fn setting(&self) -> String {
        Vec::from_iter(
            self.values.iter().map(|(key, value)| format!("{key}={}", crate::values::plain(value))),
        )
        .join(", ")
    }

    /// Its cost, its values and what is known of it, as a row of a table.
    #[doc(hidden)]
    pub fn row(&self) -> [String; 4] {
        let short = rolecall_input::short;
        let figures = self.availability.zip(self.bounds).map(|(mean, [low, high])| {
            let runs = if self.seeds > 1 {
                format!(" ({} to {}, {} runs)", short(low), short(high), self.seeds)
            } else {
                String::new()
            };
            format!("availability {}{runs}", short(mean))
        });
        let standing = ["enough", "falls short", "undecided"][self.standing as usize];
        [
            short(self.cost),
            self.setting(),
            standing.into(),
            self.reason.clone().or(figures).unwrap_or_default(),
        ]
    }
}
