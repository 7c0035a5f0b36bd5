//! `rolecall sos design`

use crate::{
    Answer, Exit,
    sweep::Axes,
    target::Output,
    terminal::{attend, table},
};
use anyhow::Result;
use rolecall_lab::{Candidate, Catalogue, Scenario, Sizing, write_report};
use serde_json::json;

/// How many of the designs up to the answer are shown.
const SHOWN: usize = 12;

/// Find the cheapest design that survives some losses or reaches an availability, and exit with 1 if none is shown to
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall sos design port --vary vehicles_per_quay=8..14 --survive 3"
)]
pub struct Arguments {
    #[command(flatten)]
    axes: Axes,
    /// The goal must be met again after any K components fail at once
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    survive: Option<String>,
    /// Only components of these kinds count among the K [default: all]
    #[arg(long, value_name = "KIND,…", value_delimiter = ',', requires = "survive")]
    kinds: Vec<String>,
    /// The availability must be shown to reach this, such as 0.999 or 99.9%
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    availability: Option<String>,
    /// The most runs of one design [default: 160]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seeds: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    nats: crate::nats::Nats,
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let Self { axes, survive, kinds, availability, seeds, output, nats } = self;
        let scenario = seeds.iter().fold(axes.scenario(catalogue)?, Scenario::seeds);
        let mut search = Sizing::new(catalogue, &scenario)?.threads(output.threads()?);
        search = survive.iter().try_fold(search, Sizing::survive)?.kinds(kinds);
        search = availability.iter().try_fold(search, Sizing::availability)?;
        search = output.out.iter().fold(search, |it, folder| it.out(folder, output.force));
        search = nats.executor()?.into_iter().fold(search, Sizing::executor);
        let found = attend(|progress| search.progress(progress).execute())?;

        let limit = found.best.as_ref().map_or(f64::INFINITY, |best| best.cost);
        let hidden = found.tried.partition_point(|it| it.cost <= limit).saturating_sub(SHOWN);
        let header = ["cost", "design", "result", ""].map(String::from);
        let more = (hidden > 0).then(|| {
            ["…".into(), format!("{hidden} more, which --json shows"), String::new(), String::new()]
        });
        let rows = [header]
            .into_iter()
            .chain(more)
            .chain(found.tried[hidden..].iter().map(Candidate::row));
        let mut text = format!("{}\n{}\n", table(rows), found.verdict);
        if !found.at_range_end.is_empty() {
            let names = found.at_range_end.join(", ");
            text += &format!(
                "That is at an end of the range of {names}, so a wider range may hold a cheaper design.\n"
            );
        }
        if let Some(folder) = &output.out {
            text += &format!("Wrote {}\n", write_report(folder, true)?[0].display());
        }
        let exit = match found.best {
            _ if found.interrupted => Exit::Interrupted,
            Some(_) => Exit::Done,
            None => Exit::Failed,
        };
        Ok(Answer { text, json: json!(found), exit })
    }
}
