//! `rolecall sweep`

use crate::{
    Answer, Exit,
    target::{Output, Target, pair},
    terminal::{attend, say},
};
use anyhow::{Context, Result};
use rolecall_input::InputError;
use rolecall_lab::{Catalogue, Scenario, Sweep, Swept};
use serde_json::json;

/// Run many settings on the same seeds. The same command again finishes an interrupted sweep
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall sweep schelling --vary wants=1..6 --vary activator=shuffled,buffered --seeds 20 --out study"
)]
pub struct Arguments {
    #[command(flatten)]
    axes: Axes,
    /// Short for --vary activator=A,B,…
    #[arg(long, value_name = "A,B,…")]
    activators: Option<String>,
    /// Take this many settings from a Latin hypercube, and not the full grid
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    lhs: Option<String>,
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
    /// How many seeds each setting runs [default: 10 in a sweep, 100 in a search]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seeds: Option<String>,
}

impl Axes {
    pub fn scenario(&self, catalogue: &Catalogue) -> Result<Scenario, InputError> {
        let vary = |it: Scenario, text: &String| {
            pair("--vary", text).map(|(key, values)| it.vary(&key, &values))
        };
        let scenario = self.vary.iter().try_fold(self.target.scenario(catalogue)?, vary)?;
        Ok(self.seeds.iter().fold(scenario, Scenario::seeds))
    }
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let Self { axes, activators, lhs, series, agents, output, nats } = self;
        let out =
            output.out.as_ref().context(InputError::new("a sweep needs a folder: --out DIR"))?;
        let scenario = lhs.iter().fold(axes.scenario(catalogue)?, Scenario::latin_hypercube);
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

        let Swept { model, settings, seeds, runs, finished, earlier, failed, .. } = &swept;
        let mut text = format!(
            "{model}: {finished} of {runs} runs are done ({settings} settings, {seeds} seeds)"
        );
        text.extend((*earlier > 0).then(|| format!(", {earlier} of them from before")));
        text +=
            &format!("\nWrote {}; `rolecall report` draws it\n", out.join("runs.csv").display());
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
        let mut json = json!(swept);
        json["status"] = status.into();
        Ok(Answer { text, json, exit })
    }
}
