//! `rolecall sensitivity`

use crate::{
    Answer,
    sweep::{Axes, conclude},
    target::Output,
    terminal::{attend, table},
};
use anyhow::Result;
use rolecall_lab::{Catalogue, Indices, Sensitivity, Share, write_report};

/// Say how much of each metric's variance is due to each parameter, to the schedule and to chance
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall sensitivity schelling --vary wants=2..5 --vary agents=800..1400 --out why"
)]
pub struct Arguments {
    #[command(flatten)]
    axes: Axes,
    /// The schedules to choose among [default: the model's, and the standard ones of `compare`]
    #[arg(long, value_name = "A,B,…")]
    activators: Option<String>,
    /// The number of points, best a power of two. Each takes a run for each factor, and two more
    #[arg(long, value_name = "N", default_value = "512", allow_negative_numbers = true)]
    samples: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    nats: crate::nats::Nats,
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let Self { axes, activators, samples, output, nats } = self;
        let scenario = activators
            .iter()
            .fold(axes.scenario(catalogue)?, |it, names| it.vary("activator", names));
        let scratch = output.out.is_none().then(rolecall_lab::Scratch::new).transpose()?;
        let folder =
            output.out.as_deref().or(scratch.as_ref().map(|it| it.path())).expect("one is there");
        let study =
            Sensitivity::new(catalogue, &scenario, samples, folder)?.threads(output.threads()?);
        let study = if output.force { study.force() } else { study };
        let study = nats.executor()?.into_iter().fold(study, Sensitivity::executor);
        let analysis = attend(|progress| study.progress(progress).execute())?;

        let mut text =
            table(analysis.factors.iter().map(|(name, values)| [name.clone(), values.clone()]))
                + "\n";
        for (metric, sentence, indices) in &analysis.metrics {
            let cells = |it: Share| {
                [format!("{:.3}", it.value), format!("{:.3} to {:.3}", it.low, it.high)]
            };
            let row = |it: &Indices| {
                [&[it.factor.clone()][..], &cells(it.first), &cells(it.total)].concat()
            };
            let header =
                [&**metric, "first-order", "95% CI", "total", "95% CI"].map(String::from).to_vec();
            text.extend(
                (!indices.is_empty())
                    .then(|| table([header].into_iter().chain(indices.iter().map(row))) + "\n"),
            );
            text += &format!("{sentence}\n\n");
        }
        if analysis.metrics.is_empty() {
            text += "There are no indices, as they need a metric and every run.\n";
        } else {
            text += &(analysis.method() + "\n");
            text += &match &output.out {
                Some(out) => format!(
                    "Wrote {}, with a figure of each metric\n",
                    write_report(out, true)?[0].display()
                ),
                None => {
                    "With --out DIR it keeps the runs, can be resumed, and draws figures.\n".into()
                }
            };
        }
        Ok(conclude(&analysis.swept, text, analysis.to_json()))
    }
}
