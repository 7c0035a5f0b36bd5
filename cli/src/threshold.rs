//! `rolecall threshold`

use crate::{
    Answer, Exit,
    sweep::Axes,
    target::Output,
    terminal::{attend, table},
};
use anyhow::Result;
use rolecall_input::short;
use rolecall_lab::{Attempt, Catalogue, Scenario, Threshold};
use serde_json::json;

/// Find the smallest value of a parameter with which enough runs meet a goal, and exit with 1 if none does
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall threshold port --vary vehicles_per_quay=1..20 --goal 'delivered per 1h >= 120' --warm-up 1h"
)]
pub struct Arguments {
    #[command(flatten)]
    axes: Axes,
    /// How many seeds each setting runs [default: 100]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seeds: Option<String>,
    /// What a run must achieve: 'METRIC >= N' at its end, or 'METRIC per T >= N' for the metric's growth
    #[arg(long)]
    goal: String,
    /// The share of runs that must meet it
    #[arg(long, default_value = "95%", allow_negative_numbers = true)]
    share: String,
    /// Look for the largest value instead
    #[arg(long)]
    largest: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    nats: crate::nats::Nats,
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let Self { axes, seeds, goal, share, largest, output, nats } = self;
        let scenario = seeds.iter().fold(axes.scenario(catalogue)?, Scenario::seeds);
        let search = Threshold::new(catalogue, &scenario, &goal)?.share(share)?;
        let search = search.threads(output.threads()?);
        let search =
            output.out.iter().fold(if largest { search.largest() } else { search }, Threshold::out);
        let search = if output.force { search.force() } else { search };
        let search = nats.executor()?.into_iter().fold(search, Threshold::executor);
        let found = attend(|progress| search.progress(progress).execute())?;

        let row = |it: &Attempt| {
            [
                it.value.to_string(),
                format!("{} of {}", it.met, found.seeds),
                format!("{} to {}", short(it.low), short(it.high)),
            ]
        };
        let header = [&*found.key, "met the goal", "true share"].map(String::from);
        let text = format!(
            "{}\n{}\n",
            table([header].into_iter().chain(found.attempts.iter().map(row))),
            found.verdict
        );
        Ok(Answer {
            text,
            json: json!(found),
            exit: match found.threshold {
                Some(_) => Exit::Done,
                None if found.interrupted => Exit::Interrupted,
                None => Exit::Failed,
            },
        })
    }
}
