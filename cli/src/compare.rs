//! `rolecall compare`

use crate::{
    Answer, Exit,
    target::{Output, Target},
    terminal::{attend, say, table},
};
use anyhow::Result;
use rolecall_input::short;
use rolecall_lab::{Catalogue, Compare, Comparison, Estimate, Finding};

/// Run the same seeds under several policies, and say whether the result depends on the schedule
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall compare wolf-sheep\n  rolecall compare dilemma --activators buffered,sampled --seeds 10 --until 200"
)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    nats: crate::nats::Nats,
    /// The policies, each as for --activator, or `default`, `entries-reversed` or `fused`; the others are
    /// compared with the first [default: the model's schedule, and the standard ones]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    activators: Vec<String>,
    /// How many seeds each policy runs
    #[arg(long, value_name = "N", default_value_t = 20, allow_negative_numbers = true)]
    #[arg(value_parser = rolecall_input::whole::<usize>)]
    seeds: usize,
    /// Also test whether the metrics end the same within this margin, such as 2.5 or 5%
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    within: Option<String>,
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let Self { target, output, nats, activators, seeds, within } = self;
        let scenario = target.scenario(catalogue)?;
        let compare = match activators.is_empty() {
            true => Compare::standard(catalogue, &scenario, seeds)?,
            false => Compare::new(catalogue, &scenario, &activators, seeds)?,
        };
        let compare = within.iter().try_fold(compare, Compare::within)?;
        let mut compare = output.out.iter().fold(compare.threads(output.threads()?), Compare::out);
        if output.force {
            compare = compare.force();
        }
        compare.notes().iter().for_each(|note| say("note", note));
        let compare = nats.executor()?.into_iter().fold(compare, Compare::executor);
        let comparison = attend(|progress| compare.progress(progress).execute())?;
        let mut text = summary(&comparison);
        if let Some(out) = output.out.filter(|_| !comparison.seeds.is_empty()) {
            text += &format!(
                "Wrote the findings, the runs and a figure of each metric to {}\n",
                out.display()
            );
        }
        let exit = if comparison.interrupted { Exit::Interrupted } else { Exit::Done };
        Ok(Answer { text, json: comparison.to_json(), exit })
    }
}

fn cells(estimate: Option<Estimate>) -> [String; 2] {
    let interval =
        estimate.and_then(|it| Some(format!("{} to {}", short(it.low?), short(it.high?))));
    [estimate.and_then(|it| it.mean).map(short), interval].map(Option::unwrap_or_default)
}

fn row(finding: &Finding) -> Vec<String> {
    let course = match finding.course_span {
        Some([from, to]) => format!("{from} to {to}"),
        None => finding.course_p.map_or("", |_| "no").into(),
    };
    let lead = [finding.policy.clone(), finding.value.n.to_string()];
    let tests = [finding.p_text().unwrap_or_default(), course];
    [lead, cells(Some(finding.value)), cells(finding.difference), tests].concat()
}

fn summary(comparison: &Comparison) -> String {
    let (model, time, seeds) = (&comparison.model, comparison.time, comparison.seeds.len());
    let cut = if comparison.interrupted { ", as it was interrupted" } else { "" };
    let mut text = format!("{model} at time {time}, over {seeds} seeds{cut}\n\n");
    let schedules = comparison.schedules.iter().map(|(name, it)| [name.clone(), it.join(", ")]);
    text += &(table(schedules) + "\n");
    for findings in comparison.by_metric() {
        let metric = &*findings[0].metric;
        let header =
            [metric, "seeds", "mean", "95% CI", "difference", "95% CI", "p", "course differs"];
        let rows =
            std::iter::once(header.map(String::from).to_vec()).chain(findings.iter().map(row));
        text += &format!("{}\n{}\n\n", table(rows), comparison.verdict(findings));
    }
    if !comparison.repeatable {
        text += "Runs under `free` are not repeatable: the same seeds will give other numbers.\n";
    }
    format!("{text}{}\n\n{}\n", comparison.method(), comparison.summary())
}
