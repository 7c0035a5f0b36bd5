//! `rolecall run`

use crate::{
    Answer, Exit,
    serve::Serving,
    target::Target,
    terminal::{say, table},
};
use anyhow::Result;
use rolecall_input::short;
use rolecall_lab::{Catalogue, Report, Run, Status};
use std::path::PathBuf;

/// How many of a system's latest messages the summary shows.
const MESSAGES: usize = 15;

/// Run a model once
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall run wolf-sheep --set wolves=20 --activator buffered --out results"
)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Write every message to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Fail the run when a guest fails, where it would be removed
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    serving: Serving,
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let Self { target, trace, strict, serving } = self;
        let mut run = Run::new(catalogue, &target.scenario(catalogue)?)?.threads(target.threads()?);
        run = trace.iter().fold(target.out.iter().fold(run, Run::out), Run::trace);
        if target.force {
            run = run.force();
        }
        if strict {
            run = run.strict();
        }
        run.notes().iter().for_each(|note| say("note", note));
        let schedule = run.description().schedule.join(", ");
        let report = serving.carry_out(run, target.out.as_deref())?;
        let mut text = summary(&report, schedule);
        let exit = match &report.status {
            Status::Failed(error) => {
                say("error", &format!("the run failed: {error}"));
                text.clear();
                Exit::Failed
            }
            Status::Interrupted => Exit::Interrupted,
            _ => Exit::Done,
        };
        let results =
            target.out.iter().flat_map(|out| [out.join("run.json"), out.join("metrics.csv")]);
        let written: Vec<_> = results.chain(trace).map(|path| path.display().to_string()).collect();
        if !written.is_empty() {
            text += &format!("\nWrote {}\n", written.join(", "));
        }
        Ok(Answer { text, json: report.to_json(), exit })
    }
}

fn summary(report: &Report, schedule: String) -> String {
    let Report { model, seed, time, mail, .. } = report;
    let ended = match report.status {
        Status::Done => "ran to",
        Status::Stopped => "was stopped at",
        _ => "was interrupted at",
    };
    let metrics =
        report.metrics.iter().map(|(name, it)| [name.clone(), it.map_or("none".into(), short)]);
    let mail_text = format!(
        "{} sent: {} handled, {} waiting, {} dead",
        mail.sent, mail.handled, mail.waiting, mail.dead
    );
    let facts = [
        ("schedule", true, schedule),
        ("turns", true, report.turns.to_string()),
        ("conflicts", report.conflicts > 0, report.conflicts.to_string()),
        ("mail", mail.sent > 0, mail_text),
        ("guests removed", report.removals > 0, report.removals.to_string()),
        ("digest", true, report.digest.clone().unwrap_or_default()),
        ("left out of it", !report.omitted.is_empty(), report.omitted.join(", ")),
        ("not repeatable", !report.repeatable, "the same seed will give another result".into()),
    ];
    let facts =
        facts.into_iter().filter(|(_, shown, _)| *shown).map(|(name, _, it)| [name.into(), it]);
    let ms = short(report.elapsed.as_secs_f64() * 1e3);
    let shown = &report.messages[report.messages.len().saturating_sub(MESSAGES)..];
    let earlier =
        (shown.len() < report.messages.len()).then(|| ["…".into(), "--json shows more".into()]);
    let messages =
        shown.iter().map(|(time, text)| [format!("at {}", short(time.as_f64())), text.clone()]);
    let messages =
        table(earlier.into_iter().chain(messages)) + if shown.is_empty() { "" } else { "\n" };
    format!(
        "{model} with seed {seed} {ended} time {time}, in {ms} ms\n\n{messages}{}\n{}",
        table(metrics),
        table(facts)
    )
}
