//! `rolecall diff`

use crate::{
    Answer, Exit,
    terminal::{attend, table},
};
use anyhow::Result;
use rolecall_lab::{Catalogue, Difference, diff};
use serde_json::json;
use std::path::PathBuf;

/// Find where two recorded runs first part, and exit with 1 if they do
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall diff results other-results")]
pub struct Arguments {
    /// What --out wrote for one run
    #[arg(value_name = "DIR")]
    first: PathBuf,
    /// The same for the other
    #[arg(value_name = "DIR")]
    second: PathBuf,
}

fn row(subject: &str, Difference { path, values, .. }: &Difference) -> [String; 3] {
    let [a, b] = values.each_ref().map(|it| match it.to_string() {
        _ if it.is_null() => "none".into(),
        _ if path.is_empty() && it.is_object() => "there".into(),
        text if text.chars().count() > 60 => format!("{text:.59}…"),
        text => text,
    });
    [format!("{subject} {path}").trim().into(), a, b]
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let parting = attend(|progress| diff(catalogue, [&self.first, &self.second], &progress))?;
        let header =
            || [String::new(), self.first.display().to_string(), self.second.display().to_string()];
        let section = |rows: Vec<[String; 3]>| match rows.is_empty() {
            true => String::new(),
            false => format!("\n{}", table([header()].into_iter().chain(rows))),
        };
        let mut text = match (&parting.time, parting.omitted.is_empty()) {
            (Some(time), true) => format!("The runs part at time {time}.\n"),
            (Some(time), false) => format!("The runs part at time {time} or earlier.\n"),
            (None, true) => "The runs are the same.\n".into(),
            (None, false) => "The runs agree in their metrics and their registered state.\n".into(),
        };
        if !parting.omitted.is_empty() {
            let types = parting.omitted.join(", ");
            text += &format!("The state of {types} is not registered, and was not compared.\n");
        }
        let agent = parting.agent.iter().zip(&parting.in_agent);
        let agent = agent.map(|((id, name), it)| row(&format!("agent {id} ({name})"), it));
        let world = parting.in_world.iter().map(|it| row("world", it));
        let metric = parting.in_metric.iter().map(|it| row("metric", it));
        text += &section(agent.chain(world).chain(metric).collect());
        text += &section(parting.settings.iter().map(|it| row("setting", it)).collect());
        text.extend(parting.notes.iter().map(|note| format!("\nNote: {note}.\n")));
        Ok(Answer {
            text,
            json: json!(parting),
            exit: if parting.same { Exit::Done } else { Exit::Failed },
        })
    }
}
