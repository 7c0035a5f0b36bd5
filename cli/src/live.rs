//! The commands that talk to a served run.

mod client;
mod ctl;
mod inject;
mod trace;

use crate::{
    Answer,
    target::pair,
    terminal::{say, table},
};
use anyhow::Result;
use client::Address;
use rolecall_input::{Given, InputError, PACES, Unit};
use rolecall_lab::{Change, Changed, Cohort};
use serde_json::{Value, json};

/// The most identities that are printed as text.
const LISTED: usize = 20;

#[derive(clap::Subcommand)]
pub enum Command {
    Ctl(ctl::Arguments),
    /// Launch agents of a known type into a served run
    #[command(
        after_help = "Example:\n  rolecall launch wolf --role meadow/wolf --count 10 --to live"
    )]
    Launch {
        /// A type of the model, or one that was injected
        #[arg(value_name = "TYPE")]
        name: String,
        #[command(flatten)]
        cast: Cast,
        #[command(flatten)]
        to: Address,
    },
    /// Remove an agent from a served run
    #[command(after_help = "Example:\n  rolecall kill 42 --to live")]
    Kill {
        /// The agent
        id: u64,
        #[command(flatten)]
        to: Address,
    },
    /// Show an agent of a served run, or list the players of a role
    #[command(after_help = "Example:\n  rolecall inspect meadow/wolf --to live")]
    Inspect {
        /// The agent, or the role
        #[arg(value_name = "ID|GROUP/ROLE")]
        subject: String,
        #[command(flatten)]
        to: Address,
    },
    Inject(inject::Arguments),
    Trace(trace::Arguments),
}

#[derive(clap::Args)]
pub struct Cast {
    /// The role that the newcomers play
    #[arg(long, value_name = "GROUP/ROLE")]
    role: Option<String>,
    /// How many to launch [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    count: Option<String>,
    /// Set a field of their state, to a text or to JSON
    #[arg(long, value_name = "KEY=VALUE")]
    state: Vec<String>,
    /// Step their role under this policy
    #[arg(long, value_name = "POLICY")]
    activator: Option<String>,
}

impl Cast {
    fn newcomers(&self) -> Result<Cohort, InputError> {
        let mut cohort = Cohort::default();
        (cohort.role, cohort.activator) = (self.role.clone(), self.activator.clone());
        cohort.count =
            Given::new("--count", self.count.as_deref().unwrap_or("1")).number(Cohort::COUNTS)?;
        for field in &self.state {
            let (key, value) = pair("--state", field)?;
            let json = value.parse().unwrap_or(Value::String(value.clone()));
            let whole = Given::new("--state", value).number(i64::MIN..=i64::MAX).ok();
            cohort.state[key] = whole.filter(|_| json.is_f64()).map_or(json, Value::from);
        }
        Ok(cohort)
    }
}

/// A number of the model's units, or `max`.
pub fn pace(text: &str) -> Result<Option<f64>, InputError> {
    let given = Given::new("pace", text);
    let number =
        given.time(Unit::Second).ok().map(|time| time.as_f64()).filter(|pace| PACES.contains(pace));
    match text.eq_ignore_ascii_case("max") {
        true => Ok(None),
        false => number.map(Some).ok_or_else(|| {
            given.must_be(format!("`max`, or a time from {} to {}", PACES.start(), PACES.end()))
        }),
    }
}

fn listed(agents: &[Value]) -> String {
    let more = (agents.len() > LISTED).then(|| "…".into());
    Vec::from_iter(agents.iter().take(LISTED).map(Value::to_string).chain(more)).join(", ")
}

/// Makes a change, and says `what` was done.
fn change(to: &Address, change: Change, what: &str) -> Result<Answer> {
    let json = to.client()?.post("change", &json!(change))?;
    let Changed { time, agents, swapped, notes, .. } = serde_json::from_value(json.clone())?;
    notes.iter().for_each(|note| say("note", note));
    let mut text = format!("At time {time}, {what}\n");
    text.extend(swapped.map(|count| format!("{count} swapped\n")));
    if let Some(ids) = json["agents"].as_array().filter(|_| !agents.is_empty()) {
        text += &format!("{} launched: {}\n", agents.len(), listed(ids));
    }
    Ok(Answer::new(text, json))
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "none".into(),
        _ => value
            .as_f64()
            .filter(|_| value.is_f64())
            .map_or_else(|| value.to_string(), rolecall_input::short),
    }
}

fn fields(object: &Value) -> String {
    table(object.as_object().into_iter().flatten().map(|(key, it)| [key.clone(), plain(it)]))
}

fn inspect(subject: &str, to: &Address) -> Result<Answer> {
    let key = if subject.parse::<u64>().is_ok() { "agent" } else { "role" };
    let json = to.client()?.get("inspect", &[(key, subject.into())])?;
    if let Some(players) = json["players"].as_array() {
        return Ok(Answer::new(format!("{subject}: {}\n", listed(players)), json));
    }
    let roles = json["roles"].as_array().into_iter().flatten().map(plain);
    let mut text = format!(
        "{} {}, in {}\n",
        plain(&json["type"]),
        json["id"],
        Vec::from_iter(roles).join(", ")
    );
    let seen = ["position", "mark", "state"].into_iter().filter(|key| !json[key].is_null());
    let (state, seen): (Vec<_>, _) = seen.partition(|key| *key == "state" && json[key].is_object());
    text += &table(seen.into_iter().map(|key| [key.into(), plain(&json[key])]));
    text.extend(state.into_iter().map(|key| format!("\nState\n{}", fields(&json[key]))));
    Ok(Answer::new(text, json))
}

impl Command {
    pub fn answer(self, is_json: bool) -> Result<Answer> {
        match self {
            Self::Ctl(arguments) => arguments.answer(),
            Self::Launch { name, cast, to } => {
                let what = format!("launched {name}");
                change(&to, Change::Launch(name, cast.newcomers()?), &what)
            }
            Self::Kill { id, to } => change(
                &to,
                Change::Kill(serde_json::from_value(id.into())?),
                &format!("killed {id}"),
            ),
            Self::Inspect { subject, to } => inspect(&subject, &to),
            Self::Inject(arguments) => arguments.answer(is_json),
            Self::Trace(arguments) => arguments.answer(is_json),
        }
    }
}
