//! The arguments that all commands which run a model share.

use rolecall_input::{Given, Result};
use rolecall_lab::{Catalogue, Scenario};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Subject {
    /// A model's name, a scenario file or a system file
    target: PathBuf,
    #[command(flatten)]
    set: Set,
}

#[derive(clap::Args)]
struct Set {
    /// Set a parameter
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

pub fn pair(flag: &str, text: &str) -> Result<(String, String)> {
    let given = Given::new(flag, text);
    given
        .split('=')
        .map(|(key, value)| (key.text, value.text))
        .ok_or_else(|| given.must_be("KEY=VALUE"))
}

impl Set {
    fn apply(&self, scenario: Scenario) -> Result<Scenario> {
        let set = |it: Scenario, text: &String| {
            pair("--set", text).map(|(key, value)| it.set(&key, value))
        };
        self.set.iter().try_fold(scenario, set)
    }
}

impl Subject {
    pub fn scenario(&self, catalogue: &Catalogue) -> Result<Scenario> {
        self.set.apply(catalogue.scenario(&self.target)?)
    }
}

#[derive(clap::Args)]
pub struct Target {
    /// A model's name, a scenario file or a system file
    target: PathBuf,
    #[command(flatten)]
    settings: Settings,
    /// End a run early when this holds, as in 'wolves == 0 or sheep == 0'
    #[arg(long, value_name = "CONDITION")]
    stop_when: Option<String>,
    /// The metrics to test and show. NAME.peak, NAME.peak_time and NAME.mean sum up one's course
    #[arg(long, visible_alias = "metrics", value_name = "NAME,…", value_delimiter = ',')]
    metric: Vec<String>,
}

impl Target {
    pub fn scenario(&self, catalogue: &Catalogue) -> Result<Scenario> {
        let scenario = self.settings.apply(catalogue.scenario(&self.target)?)?;
        let scenario = self.stop_when.as_deref().into_iter().fold(scenario, Scenario::stop_when);
        Ok(self.metric.iter().map(String::as_str).fold(scenario, Scenario::metric))
    }
}

#[derive(clap::Args)]
pub struct Settings {
    #[command(flatten)]
    set: Set,
    /// The seed, or the first of several [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<String>,
    /// The time at which to stop
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    until: Option<String>,
    /// The period at which metrics are sampled for --out
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    every: Option<String>,
    /// The time before which observations, resources and summaries count nothing
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    warm_up: Option<String>,
    /// Step a role, or else all roles, under another policy; `rolecall models` lists them
    #[arg(long, value_name = "[GROUP/ROLE=]POLICY")]
    activator: Vec<String>,
}

impl Settings {
    pub fn apply(&self, scenario: Scenario) -> Result<Scenario> {
        let mut scenario = self.seed.iter().fold(self.set.apply(scenario)?, Scenario::seed);
        scenario = self.until.iter().fold(scenario, Scenario::until);
        scenario = self.every.iter().fold(scenario, Scenario::every);
        scenario = self.warm_up.iter().fold(scenario, Scenario::warm_up);
        Ok(self.activator.iter().map(String::as_str).fold(scenario, Scenario::activator))
    }
}

#[derive(clap::Args)]
pub struct Output {
    /// The most threads to use, which never changes a result [default: all cores]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    threads: Option<String>,
    /// Write the results into this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Overwrite earlier results
    #[arg(long)]
    pub force: bool,
}

impl Output {
    pub fn threads(&self) -> Result<usize> {
        threads(&self.threads)
    }
}

pub fn threads(given: &Option<String>) -> Result<usize> {
    match given {
        Some(threads) => Given::new("--threads", threads).number(1..=1024),
        None => Ok(std::thread::available_parallelism().map_or(1, usize::from)),
    }
}
