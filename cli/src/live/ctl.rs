//! `rolecall ctl`

use super::{Address, change, fields, pace, pair, plain};
use crate::Answer;
use anyhow::Result;
use rolecall_console::Control;
use rolecall_lab::{Change, Restart};
use serde_json::{Value, json};

/// Drive a served run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall ctl step 10 --to live")]
pub struct Arguments {
    #[command(subcommand)]
    order: Order,
    #[command(flatten)]
    to: Address,
}

#[derive(clap::Subcommand)]
enum Order {
    /// Show its state, time, digest, metrics and roles
    #[command(after_help = "Example:\n  rolecall ctl status --to live")]
    Status,
    /// Halt it after the present step
    #[command(after_help = "Example:\n  rolecall ctl pause --to live")]
    Pause,
    /// Let it run
    #[command(after_help = "Example:\n  rolecall ctl resume --to live")]
    Resume,
    /// Run the next N instants at which anything is due, and pause
    #[command(after_help = "Example:\n  rolecall ctl step 10 --to live")]
    Step {
        #[arg(value_name = "N", default_value_t = 1, value_parser = rolecall_input::whole::<u64>)]
        instants: u64,
    },
    /// Let at most T of the model's time pass in a second, or lift the limit with `max`
    #[command(after_help = "Example:\n  rolecall ctl pace 20 --to live")]
    Pace {
        #[arg(value_name = "T")]
        time: String,
    },
    /// Move its end, also after it has finished
    #[command(after_help = "Example:\n  rolecall ctl until 500 --to live")]
    Until {
        #[arg(value_name = "T")]
        time: String,
    },
    /// Serve a new run in its place: from the start with its present settings and these, or from an earlier time
    #[command(after_help = "Example:\n  rolecall ctl restart --set wolves=20 --seed 2 --to live")]
    Restart {
        /// Go back to this time, and make the changes there
        #[arg(long, value_name = "T")]
        at: Option<String>,
        /// Another seed
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        seed: Option<String>,
        /// Set a parameter
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
        /// Change the policy of a role, or else of all
        #[arg(long, value_name = "[GROUP/ROLE=]POLICY")]
        activator: Vec<String>,
    },
    /// End it, and write its results
    #[command(after_help = "Example:\n  rolecall ctl stop --to live")]
    Stop,
    /// Write a checkpoint of it as it stands
    #[command(after_help = "Example:\n  rolecall ctl save halfway --to live")]
    Save {
        file: std::path::PathBuf,
        /// Overwrite the file
        #[arg(long)]
        force: bool,
    },
    /// Change a live parameter
    #[command(after_help = "Example:\n  rolecall ctl set regrow=5 --to live")]
    Set {
        #[arg(value_name = "KEY=VALUE")]
        setting: String,
    },
    /// Change the policy of a role, or else of all
    #[command(after_help = "Example:\n  rolecall ctl activator meadow/wolf=buffered --to live")]
    Activator {
        #[arg(value_name = "[GROUP/ROLE=]POLICY")]
        setting: String,
    },
    /// Make a component of a system of systems fail. They count from 0
    #[command(after_help = "Example:\n  rolecall ctl fail 3 --to live")]
    Fail {
        /// Its number
        component: u32,
    },
    /// Make a component recover
    #[command(after_help = "Example:\n  rolecall ctl recover 3 --to live")]
    Recover {
        /// Its number
        component: u32,
    },
}

fn describe(status: &Value) -> String {
    let mut text =
        format!("{} at time {} of {}\n", plain(&status["state"]), status["time"], status["until"]);
    for key in ["digest", "pace", "error"].into_iter().filter(|key| !status[key].is_null()) {
        text += &format!("{key}: {}\n", plain(&status[key]));
    }
    for (title, key) in [("Metrics", "metrics"), ("Roles", "roles"), ("Guests", "guests")] {
        let rows = fields(&status[key]);
        text.extend((!rows.is_empty()).then(|| format!("\n{title}\n{rows}")));
    }
    if let Some(latest) = status["removed"].as_array().and_then(|all| all.last()) {
        text +=
            &format!("\nGuests removed: {}, the latest {}\n", status["removals"], plain(latest));
    }
    text
}

impl Arguments {
    pub fn answer(self) -> Result<Answer> {
        let Self { order, to } = self;
        let order = match order {
            Order::Status => {
                let status = to.client()?.get("status", &[])?;
                return Ok(Answer::new(describe(&status), status));
            }
            Order::Pause => Control::Pause,
            Order::Resume => Control::Resume,
            Order::Step { instants } => Control::Step(instants),
            Order::Pace { time } => Control::Pace(pace(&time)?),
            Order::Until { time } => Control::Until(time),
            Order::Restart { at, seed, set, activator } => {
                let mut restart = Restart::default();
                restart.set = set.iter().map(|it| pair("--set", it)).collect::<Result<_, _>>()?;
                (restart.at, restart.seed, restart.activators) = (at, seed, activator);
                Control::Restart(restart)
            }
            Order::Stop => Control::Stop,
            Order::Save { file, force } => {
                rolecall_lab::write_new(&file, to.client()?.bytes("checkpoint", &[])?, force)?;
                let file = file.display().to_string();
                return Ok(Answer::new(format!("Wrote {file}\n"), json!({"checkpoint": file})));
            }
            Order::Set { setting } => {
                let (key, value) = pair("ctl set", &setting)?;
                return change(&to, Change::Set(key, value), &format!("set {setting}"));
            }
            Order::Activator { setting } => {
                return change(&to, Change::Activator(setting.clone()), &format!("set {setting}"));
            }
            Order::Fail { component } => {
                return change(
                    &to,
                    Change::Fail(component),
                    &format!("component {component} has failed"),
                );
            }
            Order::Recover { component } => {
                return change(
                    &to,
                    Change::Recover(component),
                    &format!("component {component} has recovered"),
                );
            }
        };
        let json = to.client()?.post("control", &json!(order))?;
        let state = json["state"].as_str().unwrap_or("stopped");
        let run = if matches!(order, Control::Restart(_)) {
            format!("run {} is ", json["run"])
        } else {
            String::new()
        };
        let mut answer = Answer::new(format!("{run}{state} at time {}\n", json["time"]), json);
        if let Some(error) = answer.json["error"].as_str().filter(|_| order != Control::Stop) {
            crate::terminal::say("error", &format!("the run has failed: {error}"));
            answer.exit = crate::Exit::Failed;
        }
        Ok(answer)
    }
}
