//! `rolecall trace`

mod file;

use super::Address;
use crate::{Answer, terminal::say};
use anyhow::{Context, Result};
use rolecall_input::short;
use rolecall_observers::TraceLine;
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
};

/// How many earlier lines are shown by default: before following, and otherwise.
const BEFORE: usize = 100;
const KEPT: usize = 100_000;

/// Follow the mail of a served run until it finishes, or read a file of it. With --json, each line is an object
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall trace --from market/broker --count 20 --to live\n  rolecall trace mail.jsonl --conversation 12 --mermaid"
)]
pub struct Arguments {
    /// What --trace wrote
    #[arg(conflicts_with = "to")]
    file: Option<PathBuf>,
    /// Only mail from this role
    #[arg(long, visible_alias = "from-role", value_name = "GROUP/ROLE")]
    from: Option<String>,
    /// Only mail to this role, or to one of its players by identity
    #[arg(long, value_name = "GROUP/ROLE")]
    to_role: Option<String>,
    /// Only mail from or to this role
    #[arg(long, value_name = "GROUP/ROLE")]
    role: Option<String>,
    /// Only mail from or to this group
    #[arg(long)]
    group: Option<String>,
    /// Only mail from or to this agent
    #[arg(long, value_name = "ID")]
    agent: Option<u64>,
    /// Only mail of this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<u64>,
    /// Only dead letters
    #[arg(long)]
    dead: bool,
    /// Begin with this many earlier messages, of those that the run has kept [default: 100, or all of a file]
    #[arg(long, value_name = "N", value_parser = rolecall_input::whole::<usize>)]
    last: Option<usize>,
    /// End after this many messages
    #[arg(long, value_name = "N", value_parser = rolecall_input::whole::<usize>)]
    count: Option<usize>,
    /// Show earlier messages only, and end
    #[arg(long)]
    no_follow: bool,
    /// Show the chain of messages that led to this one, and end
    #[arg(long, value_name = "ID", conflicts_with_all = ["from", "to_role", "role", "group", "agent", "conversation", "dead"])]
    causes: Option<u64>,
    /// Print earlier messages as a Mermaid sequence diagram, and end
    #[arg(long)]
    mermaid: bool,
    #[command(flatten)]
    to: Address,
}

fn describe(line: &TraceLine) -> String {
    let party = |role: &Option<String>, agent: Option<_>| match agent {
        Some(agent) => format!("{} {agent}", role.as_deref().unwrap_or("agent")),
        None => role.clone().unwrap_or_default(),
    };
    let (from, to) = (party(&line.from_role, Some(line.from)), party(&line.to_role, line.to));
    let body = line
        .body
        .iter()
        .filter(|body| !body.is_null())
        .map(|body| format!(" {:.200}", body.to_string()));
    let dead = line.reason.iter().map(|reason| format!("  DEAD: {reason}"));
    let (time, kind) = (short(line.time), line.type_name.as_deref().unwrap_or("mail"));
    let (id, conversation, rest) =
        (line.id, line.conversation, String::from_iter(body.chain(dead)));
    format!("at {time}  #{id} in #{conversation}  {from} → {to}  {kind}{rest}\n")
}

impl Arguments {
    fn query(&self) -> Vec<(&'static str, String)> {
        let text = |number: Option<u64>| number.map(|it| it.to_string());
        let last = self.last.unwrap_or(if self.conversation.is_some() { KEPT } else { BEFORE });
        let pairs = [
            ("from", self.from.clone()),
            ("to_role", self.to_role.clone()),
            ("role", self.role.clone()),
            ("group", self.group.clone()),
            ("agent", text(self.agent)),
            ("conversation", text(self.conversation)),
            ("causes", text(self.causes)),
            ("dead", Some(self.dead.to_string())),
            ("mermaid", Some(self.mermaid.to_string())),
            ("last", Some(last.to_string())),
        ];
        pairs.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    pub fn answer(self, is_json: bool) -> Result<Answer> {
        if let Some(path) = &self.file {
            return self.read(path, is_json);
        }
        let (client, query) = (self.to.client()?, self.query());
        let lines: Box<dyn Iterator<Item = Result<Value>>> = if self.no_follow
            || self.mermaid
            || self.causes.is_some()
        {
            let mut kept = client.get("mail", &query)?;
            let lines: Vec<Value> = serde_json::from_value(kept["lines"].take())?;
            if lines.is_empty() {
                say(
                    "note",
                    "no such mail is kept; a run at full speed keeps none, so pause and step it",
                );
            }
            if let Some(diagram) = kept["mermaid"].as_str() {
                return Ok(Answer::new(diagram.into(), json!({"mermaid": diagram})));
            }
            Box::new(lines.into_iter().map(Ok))
        } else {
            let lines = BufReader::new(client.stream("trace", &query)?).lines();
            Box::new(lines.map(|line| Ok(line.context("the run has gone")?.parse()?)))
        };
        let is_mail = |line: &Result<Value>| {
            let dropped = line.as_ref().ok().and_then(|line| line.get("dropped"));
            dropped
                .inspect(|count| {
                    say("note", &format!("{count} lines came too fast, and were dropped"))
                })
                .is_none()
        };
        for line in lines.filter(is_mail).take(self.count.unwrap_or(usize::MAX)) {
            let line = line?;
            let text = if is_json {
                String::new()
            } else {
                describe(&serde_json::from_value(line.clone())?)
            };
            if !Answer::new(text, line).print(is_json)? {
                break;
            }
        }
        Ok(Answer::new(String::new(), Value::Null))
    }
}
