//! `rolecall sweep`

use crate::{
    Answer, Exit,
    target::{Output, Target, pair},
    terminal::{attend, say, table},
};
use anyhow::{Context, Result};
use rolecall_input::{InputError, short};
use rolecall_lab::{Catalogue, Estimate, Means, Scenario, Sweep, Swept};
use serde_json::json;
use std::path::PathBuf;

/// The size of the table that it prints.
const SHOWN_SETTINGS: usize = 50;
const SHOWN_METRICS: usize = 5;

/// Run many settings on the same seeds. The same command again finishes an interrupted sweep
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall sweep schelling --vary wants=1..6 --vary activator=shuffled,buffered --seeds 20 --out study"
)]
pub struct Arguments {
    #[command(flatten)]
    axes: Axes,
    /// How many seeds each setting runs [default: 10]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seeds: Option<String>,
    /// Short for --vary activator=A,B,…
    #[arg(long, value_name = "A,B,…")]
    activators: Option<String>,
    /// Take this many settings from a Latin hypercube, and not the full grid
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    lhs: Option<String>,
    /// Run the rows of this CSV file in their order. Its columns are keys as for --vary, and may include `seed`
    #[arg(long, value_name = "FILE")]
    design: Option<PathBuf>,
    /// Also write the metrics over time, as series.csv
    #[arg(long)]
    series: bool,
    /// Also write each agent's values at the end, as agents.csv
    #[arg(long)]
    agents: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    nats: crate::nats::Nats,
}

#[derive(clap::Args)]
pub struct Axes {
    #[command(flatten)]
    target: Target,
    /// Vary a parameter, `activator`, or the policy of a GROUP/ROLE, over a list: 2,3,5 or 1..10 or 0..1:0.1
    #[arg(long, value_name = "KEY=A,B,…")]
    vary: Vec<String>,
}

impl Axes {
    pub fn scenario(&self, catalogue: &Catalogue) -> Result<Scenario, InputError> {
        let vary = |it: Scenario, text: &String| {
            pair("--vary", text).map(|(key, values)| it.vary(&key, &values))
        };
        self.vary.iter().try_fold(self.target.scenario(catalogue)?, vary)
    }
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let Self { axes, seeds, activators, lhs, design, series, agents, output, nats } = self;
        let out =
            output.out.as_ref().context(InputError::new("a sweep needs a folder: --out DIR"))?;
        let scenario = seeds.iter().fold(axes.scenario(catalogue)?, Scenario::seeds);
        let scenario = lhs.iter().fold(scenario, Scenario::latin_hypercube);
        let scenario = design.iter().fold(scenario, Scenario::design);
        let scenario = activators.iter().fold(scenario, |it, names| it.vary("activator", names));
        let mut sweep = Sweep::new(catalogue, &scenario, out)?.threads(output.threads()?);
        let options = [Sweep::series as fn(_) -> _, Sweep::agents, Sweep::force];
        for (option, _) in options.into_iter().zip([series, agents, output.force]).filter(|it| it.1)
        {
            sweep = option(sweep);
        }
        sweep.notes().iter().for_each(|note| say("note", note));
        let sweep = nats.executor()?.into_iter().fold(sweep, Sweep::executor);
        let swept = attend(|progress| sweep.progress(progress).execute())?;

        let Swept { model, settings, seeds, runs, finished, earlier, .. } = &swept;
        let mut text = means(&swept)
            + &format!(
                "{model}: {finished} of {runs} runs are done ({settings} settings, {seeds} seeds)"
            );
        text.extend((*earlier > 0).then(|| format!(", {earlier} of them from before")));
        text +=
            &format!("\nWrote {}; `rolecall report` draws it\n", out.join("runs.csv").display());
        Ok(conclude(&swept, text, json!(swept)))
    }
}

fn means(Swept { metrics, means, settings, seeds, .. }: &Swept) -> String {
    let Some(first) = means.first().filter(|_| !metrics.is_empty()) else { return String::new() };
    let cell = |it: &Estimate| {
        let mut text = it.mean.map_or("none".into(), short);
        text.extend(
            it.low.zip(it.high).map(|(low, high)| format!(" ({} to {})", short(low), short(high))),
        );
        text.extend((1..*seeds).contains(&it.n).then(|| format!(", of {} seeds", it.n)));
        text
    };
    let row = |it: &Means| {
        let values = it.setting.values().map(|it| it.as_str().map_or(it.to_string(), String::from));
        Vec::from_iter(values.chain(it.metrics.iter().take(SHOWN_METRICS).map(cell)))
    };
    let header =
        Vec::from_iter(first.setting.keys().chain(metrics.iter().take(SHOWN_METRICS)).cloned());
    let mut text = table([header].into_iter().chain(means.iter().take(SHOWN_SETTINGS).map(row)));
    text.extend((*seeds > 1).then_some("These are means, with 95% intervals.\n"));
    text.extend(
        (*settings > SHOWN_SETTINGS)
            .then(|| format!("Only the first {SHOWN_SETTINGS} settings are shown.\n")),
    );
    text.extend((metrics.len() > SHOWN_METRICS).then(|| {
        format!("There are {} more metrics; --metric picks some.\n", metrics.len() - SHOWN_METRICS)
    }));
    text + "\n"
}

/// Says what went wrong in the runs, and how they are finished.
pub fn conclude(swept: &Swept, mut text: String, mut json: serde_json::Value) -> Answer {
    let Swept { runs, finished, failed, .. } = swept;
    if let Some((run, error)) = &swept.first_failure {
        say("error", &format!("{failed} of the runs failed; the first is run {run}: {error}"));
    }
    if let count @ 1.. = swept.with_dead_letters {
        say(
            "warning",
            &format!("{count} of the runs had dead letters; see the column `dead_letters`"),
        );
    }
    let (status, exit) = match finished < runs {
        true => ("interrupted", Exit::Interrupted),
        false if *failed > 0 => ("failed", Exit::Failed),
        false => ("ok", Exit::Done),
    };
    if finished < runs {
        text += "The same command again, without --force, finishes it.\n";
    } else if let lost @ 1.. = swept.lost {
        text += &format!(
            "The same command again, without --force, retries the {lost} that were lost.\n"
        );
    }
    json["status"] = status.into();
    Answer { text, json, exit }
}
