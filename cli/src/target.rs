//! The arguments that all commands which run a model share.

use rolecall_input::{Given, Result};
use rolecall_lab::{Catalogue, Scenario};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Subject {
    /// A model's name, a scenario file or a system file
    target: PathBuf,
    /// Set a parameter
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Subject {
    pub fn scenario(&self, catalogue: &Catalogue) -> Result<Scenario> {
        let mut scenario = catalogue.scenario(&self.target)?;
        for setting in self.set.iter().map(|text| Given::new("--set", text)) {
            let (key, value) = setting.split('=').ok_or_else(|| setting.must_be("KEY=VALUE"))?;
            scenario = scenario.set(&key.text, value.text);
        }
        Ok(scenario)
    }
}

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    subject: Subject,
    /// The seed, or the first of several [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<String>,
    /// The time at which to stop
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    until: Option<String>,
    /// The period at which metrics are sampled for --out
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    every: Option<String>,
    /// Step a role, or else all roles, under another policy; `rolecall models` lists them
    #[arg(long, value_name = "[GROUP/ROLE=]POLICY")]
    activator: Vec<String>,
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

impl Target {
    pub fn scenario(&self, catalogue: &Catalogue) -> Result<Scenario> {
        let mut scenario = self.subject.scenario(catalogue)?;
        scenario = self.seed.iter().fold(scenario, Scenario::seed);
        scenario = self.until.iter().fold(scenario, Scenario::until);
        scenario = self.every.iter().fold(scenario, Scenario::every);
        Ok(self.activator.iter().map(String::as_str).fold(scenario, Scenario::activator))
    }

    pub fn threads(&self) -> Result<usize> {
        match &self.threads {
            Some(threads) => Given::new("--threads", threads).number(1..=1024),
            None => Ok(std::thread::available_parallelism().map_or(1, usize::from)),
        }
    }
}
