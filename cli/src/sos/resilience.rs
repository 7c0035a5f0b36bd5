//! `rolecall sos resilience`

use crate::{Answer, Exit, target::Subject, terminal::table};
use anyhow::Result;
use rolecall_input::{Given, short};
use rolecall_lab::Catalogue;
use rolecall_sos::{Case, Fate, Loss, Resilience, System, Tolerance};
use serde_json::json;
use std::collections::BTreeMap;

/// With more mixes of kinds than this, losses are told by their number alone.
const MOST_ROWS: usize = 24;

/// Find the losses that defeat a system's goal. Exits with 1 if it cannot be met even without any
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall sos resilience port --k 5")]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// The most components that fail at once
    #[arg(short, long, value_name = "N", default_value = "2", allow_negative_numbers = true)]
    k: String,
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let k = Given::new("--k", &self.k).number(1..=1000)?;
        let system = super::system(&self.subject, catalogue)?;
        let found = system.resilience(k)?;
        let (name, mut json) = (system.name(), json!(found));
        (json["system"], json["repair"], json["k"]) =
            (name.into(), system.repair().into(), k.into());
        let text = match found
            .cases
            .first()
            .filter(|case| case.losses.is_empty())
            .map(|case| &case.fate)
        {
            None => return Ok(Answer::new(describe(&system, k, &found), json)),
            Some(Fate::Defeated { lack, .. }) => {
                format!("{name} cannot meet its goal even with no loss: {lack}.\n")
            }
            Some(_) => format!(
                "{name} is undecided even with no loss: the search ran out. Raise `budget`.\n"
            ),
        };
        Ok(Answer { text, json, exit: Exit::Failed })
    }
}

fn words(losses: &[Loss]) -> String {
    let loss = |Loss { kind, place, count, .. }: &Loss| match place {
        Some(place) => format!("{count} × {kind} in {place}"),
        None => format!("any {count} × {kind}"),
    };
    Vec::from_iter(losses.iter().map(loss)).join(" + ")
}

fn describe(system: &System, k: usize, found: &Resilience) -> String {
    let mut text = format!(
        "{} against up to {k} failures at once, with repair = {}\n\n",
        system.name(),
        system.repair()
    );
    let undecided = found.cases.iter().filter(|case| case.fate == Fate::Undecided).count();
    text += &match (found.smallest.is_empty(), undecided) {
        (true, 0) => "None of them defeats the goal.\n".into(),
        (true, _) => "None of them is known to defeat the goal.\n".into(),
        _ => format!(
            "The smallest losses that defeat the goal\n{}",
            table(found.smallest.iter().map(|losses| [words(losses)]))
        ),
    };
    if undecided > 0 {
        text += &format!("In {undecided} cases the search ran out. Raise `budget`.\n");
    }
    let mut rows = survivals(system, &found.cases, Case::kinds);
    if rows.len() > MOST_ROWS {
        rows = survivals(system, &found.cases, |_| Vec::new());
    }
    if !rows.is_empty() {
        let header = ["losses", "repaired at", "takes", "for example"].map(String::from);
        text += &format!("\nThe others\n{}", table([header].into_iter().chain(rows)));
        text += "Each time is the slowest case's. A loss can take longer, as its news waits for each level.\n";
    }
    if !found.tolerances.is_empty() {
        let row = |Tolerance { kind, count, can_lose, is_exact, .. }: &Tolerance| {
            [
                kind.clone(),
                format!(
                    "any {can_lose} of {count}{}",
                    if *is_exact { "" } else { ", and perhaps more" }
                ),
            ]
        };
        text += &format!(
            "\nOf one kind alone, and at any k, it can lose\n{}",
            table(found.tolerances.iter().map(row))
        );
    }
    text
}

/// A row for each mix of kinds and each level that it can climb to, with the slowest case.
fn survivals(system: &System, cases: &[Case], mix: fn(&Case) -> Vec<Loss>) -> Vec<[String; 4]> {
    let mut slowest = BTreeMap::new();
    for case in cases {
        let (level, seconds) = match &case.fate {
            Fate::Repaired { level, seconds, .. } => {
                (system.levels().position(|name| name == level), *seconds)
            }
            Fate::Absorbed => (None, 0.0),
            _ => continue,
        };
        let worst =
            slowest.entry((case.components.len(), mix(case), level)).or_insert((seconds, case));
        *worst = if seconds > worst.0 { (seconds, case) } else { *worst };
    }
    let rows = slowest.into_iter().map(|((count, kinds, level), (seconds, case))| {
        let level = level.and_then(|level| system.levels().nth(level));
        let within = level.map_or(String::new(), |_| format!("{} s", short(seconds)));
        let kinds = Vec::from_iter(kinds.iter().map(|it| format!("{} × {}", it.count, it.kind)))
            .join(" + ");
        let kinds = if kinds.is_empty() { count.to_string() } else { kinds };
        [kinds, level.unwrap_or("no need").into(), within, words(&case.losses)]
    });
    rows.collect()
}
