//! `rolecall sos resilience`

use crate::{Answer, Exit, target::Subject, terminal::table};
use anyhow::Result;
use rolecall_input::{Given, short};
use rolecall_lab::Catalogue;
use rolecall_sos::{Case, Fate, Importance, Loss, Resilience, System, Tolerance};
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
    Vec::from_iter(losses.iter().map(Loss::to_string)).join(" + ")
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
        let header =
            ["losses", "repaired at", "at best", "at worst", "for example"].map(String::from);
        text += &format!("\nThe others\n{}", table([header].into_iter().chain(rows)));
        text += "A repair is quickest if each level is about to react when the news comes.\n";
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
    text + &ranking("kind", k, &found.kinds) + &ranking("site", k, &found.sites)
}

fn ranking(what: &str, k: usize, all: &[Importance]) -> String {
    let row = |it: &Importance| {
        let names = match &it.names[..] {
            [first, _, _, ..] => format!("{first} and {} alike", it.names.len() - 1),
            names => names.join(", "),
        };
        let (defeated_by, without) = match &it.without {
            Fate::Defeated { .. } => (
                format!("more than {k}"),
                format!("{:.0}% of the goal is left", (100.0 * it.share_left).min(99.0)),
            ),
            Fate::Repaired { worst_seconds, .. } => {
                ("none".into(), format!("repaired in {} s", short(*worst_seconds)))
            }
            Fate::Absorbed => ("none".into(), "no repair is needed".into()),
            _ => ("unknown".into(), "undecided".into()),
        };
        let one = match it.worst_seconds {
            _ if it.defeated_by == Some(1) => "defeats the goal".into(),
            Some(seconds) => format!("repaired in {} s", short(seconds)),
            None => "no repair is needed".into(),
        };
        [
            names,
            it.defeated_by.map_or(defeated_by, |it| it.to_string()),
            one,
            format!("{}: {without}", it.count),
        ]
    };
    let header = [what, "fewest losses that defeat it", "one loss, at worst", "losing all"]
        .map(String::from);
    match all.len() {
        0 => String::new(),
        _ => format!(
            "\nThe {what}s, from the one whose loss matters most\n{}",
            table([header].into_iter().chain(all.iter().take(MOST_ROWS).map(row)))
        ),
    }
}

/// A row for each mix of kinds and each level that it can climb to, with the slowest case.
fn survivals(system: &System, cases: &[Case], mix: fn(&Case) -> Vec<Loss>) -> Vec<[String; 5]> {
    let mut slowest = BTreeMap::new();
    for case in cases {
        let (level, best, worst) = match &case.fate {
            Fate::Repaired { level, best_seconds, worst_seconds, .. } => {
                (system.levels().position(|name| name == level), *best_seconds, *worst_seconds)
            }
            Fate::Absorbed => (None, 0.0, 0.0),
            _ => continue,
        };
        let row =
            slowest.entry((case.components.len(), mix(case), level)).or_insert((best, worst, case));
        *row = if worst > row.1 {
            (best.min(row.0), worst, case)
        } else {
            (best.min(row.0), row.1, row.2)
        };
    }
    let rows = slowest.into_iter().map(|((count, kinds, level), (best, worst, case))| {
        let level = level.and_then(|level| system.levels().nth(level));
        let [best, worst] =
            [best, worst].map(|it| level.map_or(String::new(), |_| format!("{} s", short(it))));
        let kinds = Vec::from_iter(kinds.iter().map(|it| format!("{} × {}", it.count, it.kind)))
            .join(" + ");
        let kinds = if kinds.is_empty() { count.to_string() } else { kinds };
        [kinds, level.unwrap_or("no need").into(), best, worst, words(&case.losses)]
    });
    rows.collect()
}
