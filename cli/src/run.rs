//! `rolecall run`, `resume` and `replay`

use crate::{
    Answer, Exit,
    serve::Serving,
    target::{Output, Settings, Target},
    terminal::{say, table},
};
use anyhow::Result;
use rolecall_input::{InputError, short};
use rolecall_lab::{Catalogue, Report, Run, Scenario, Status};
use std::path::{Path, PathBuf};

/// How many of a system's composites and latest messages the summary shows.
const COMPOSITES: usize = 12;
const MESSAGES: usize = 15;

/// Run a model once
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall run wolf-sheep --set wolves=20 --activator buffered --out results"
)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    nodes: crate::nats::Nodes,
}

/// Continue a checkpoint. Another --seed, --activator or live parameter forks the run there
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall resume halfway.ckpt --until 200 --seed 7")]
pub struct Resume {
    /// What --save or `ctl save` wrote
    #[arg(value_name = "FILE")]
    checkpoint: PathBuf,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    flags: Flags,
}

/// Repeat a recorded run with its interventions, and exit with 1 if its result differs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall replay results --trace mail.jsonl")]
pub struct Replay {
    /// What --out wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    files: Files,
}

#[derive(clap::Args)]
struct Files {
    #[command(flatten)]
    output: Output,
    /// Also write each agent's values at the end, as agents.csv
    #[arg(long, requires = "out")]
    agents: bool,
    /// Write every message to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write a checkpoint at the end, or at Ctrl-C
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Also renew the checkpoint with this period of the model's time
    #[arg(long, value_name = "T", requires = "save", allow_negative_numbers = true)]
    save_every: Option<String>,
}

#[derive(clap::Args)]
struct Flags {
    #[command(flatten)]
    files: Files,
    /// Fail the run when an injected guest fails, where it would be removed
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    serving: Serving,
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let run = Run::new(catalogue, &self.target.scenario(catalogue)?)?;
        self.flags.answer(self.nodes.join(if self.flags.strict { run.strict() } else { run })?)
    }
}

impl Resume {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        self.flags
            .answer(Run::new(catalogue, &self.settings.apply(Scenario::resume(self.checkpoint)?)?)?)
    }
}

impl Replay {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let replay = rolecall_lab::Replay::open(catalogue, &self.folder)?;
        let place = |folder: &Path| folder.canonicalize().ok();
        let source =
            place(&self.folder).map(|it| if it.is_file() { it.with_file_name("") } else { it });
        if self.files.output.out.as_deref().and_then(place) == source {
            anyhow::bail!(InputError::new("--out would overwrite the record that is replayed"));
        }
        let report = Serving::default().carry_out(self.files.configure(replay.run())?, None)?;
        let (mut answer, verdict) = (self.files.answer(&report), replay.verdict(&report));
        (answer.json["recorded_digest"], answer.json["matches"]) =
            (replay.digest().into(), verdict.is_ok().into());
        match verdict {
            Ok(sentence) => {
                answer.text += &format!("\n{sentence}\n");
                answer.json["verdict"] = sentence.into();
            }
            Err(_) if report.status == Status::Interrupted => {}
            Err(difference) => {
                say("error", &difference);
                (answer.json["verdict"], answer.exit) = (difference.into(), Exit::Failed);
            }
        }
        Ok(answer)
    }
}

impl Flags {
    fn answer(&self, run: Run) -> Result<Answer> {
        let run = self.files.configure(if self.strict { run.strict() } else { run })?;
        Ok(self.files.answer(&self.serving.carry_out(run, self.files.output.out.as_deref())?))
    }
}

impl Files {
    fn configure(&self, run: Run) -> Result<Run> {
        let mut run = self.output.out.iter().fold(run.threads(self.output.threads()?), Run::out);
        run = self.save.iter().fold(self.trace.iter().fold(run, Run::trace), Run::save);
        run = self.save_every.iter().try_fold(run, Run::save_every)?;
        if self.output.force {
            run = run.force();
        }
        run.notes().iter().for_each(|note| say("note", note));
        Ok(if self.agents { run.agents() } else { run })
    }

    fn answer(&self, report: &Report) -> Answer {
        let (mut text, exit) = match &report.status {
            Status::Failed(error) => {
                say("error", &format!("the run failed: {error}"));
                (String::new(), Exit::Failed)
            }
            Status::Interrupted => (summary(report), Exit::Interrupted),
            _ => (summary(report), Exit::Done),
        };
        if report.mail.dead > 0 && report.digest.is_some() {
            let first = report.first_dead_letter.iter().map(|it| format!("; the first {it}"));
            let (dead, first) = (report.mail.dead, String::from_iter(first));
            say(
                "warning",
                &format!("{dead} of {} messages became dead letters{first}", report.mail.sent),
            );
        }
        let names = &["run.json", "metrics.csv", "agents.csv"][..2 + usize::from(self.agents)];
        let results =
            self.output.out.iter().flat_map(|out| names.iter().map(|name| out.join(name)));
        let written = results
            .chain(self.trace.clone())
            .chain(self.save.clone().filter(|_| report.digest.is_some()));
        let written = Vec::from_iter(written.map(|path| path.display().to_string()));
        if !written.is_empty() {
            text += &format!("\nWrote {}\n", written.join(", "));
        }
        Answer { text, json: report.to_json(), exit }
    }
}

fn summary(report: &Report) -> String {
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
    let losses =
        report.disconnections.iter().map(|(time, it)| format!("agent {it} at time {time}"));
    let losses = Vec::from_iter(losses).join(", ");
    let facts = [
        ("stopped by", report.stopped_by.is_some(), report.stopped_by.clone().unwrap_or_default()),
        ("schedule", true, report.schedule.join(", ")),
        ("turns", true, report.turns.to_string()),
        ("conflicts", report.conflicts > 0, report.conflicts.to_string()),
        ("mail", mail.sent > 0, mail_text),
        ("guests removed", report.removals > 0, report.removals.to_string()),
        ("outside process lost", !losses.is_empty(), losses),
        ("digest", true, report.digest.clone().unwrap_or_default()),
        ("left out of it", !report.digest_omits.is_empty(), report.digest_omits.join(", ")),
        ("not repeatable", !report.repeatable, "the same seed will give another result".into()),
    ];
    let facts =
        facts.into_iter().filter(|(_, shown, _)| *shown).map(|(name, _, it)| [name.into(), it]);
    let ms = short(report.elapsed.as_secs_f64() * 1e3);
    let shown = &report.messages[report.messages.len().saturating_sub(MESSAGES)..];
    let earlier =
        (shown.len() < report.messages.len()).then(|| ["…".into(), "--json shows more".into()]);
    let messages =
        shown.iter().map(|it| [format!("at {}", short(it.time.as_f64())), it.to_string()]);
    let messages =
        table(earlier.into_iter().chain(messages)) + if shown.is_empty() { "" } else { "\n" };
    format!(
        "{model} with seed {seed} {ended} time {time}, in {ms} ms\n\n{messages}{}\n{}{}",
        table(metrics),
        composites(report),
        table(facts)
    )
}

/// Of many, those with the least availability.
fn composites(report: &Report) -> String {
    let mut all = Vec::from_iter(&report.composites);
    let more = (all.len() > COMPOSITES).then(|| vec!["…".into(), "--json shows all".into()]);
    if all.is_empty() {
        return String::new();
    } else if more.is_some() {
        all.sort_by(|a, b| {
            a.1.availability.partial_cmp(&b.1.availability).expect("they are shares")
        });
    }
    let header = ["composite", "availability", "outages", "longest_s", "cost", "cost_at_work"];
    let rows = all.into_iter().take(COMPOSITES).map(|(name, it)| {
        let (outages, longest) =
            (it.outages.map(|it| it as f64), it.longest_outage.map(|it| it.as_f64()));
        let figures = [it.availability, outages, longest, Some(it.cost), it.cost_at_work];
        Vec::from_iter(
            [name.clone()].into_iter().chain(figures.map(|it| it.map_or("none".into(), short))),
        )
    });
    table([Vec::from(header.map(String::from))].into_iter().chain(rows).chain(more)) + "\n"
}
