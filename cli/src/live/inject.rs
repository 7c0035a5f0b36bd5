//! `rolecall inject`

use super::{Address, Cast, change};
use crate::{
    Answer,
    terminal::{interruptible, say},
};
use anyhow::Result;
use rolecall_hosts::Program;
use rolecall_input::InputError;
use rolecall_lab::{Change, Cohort};
use serde_json::Value;
use std::{path::PathBuf, time::Duration};

/// How often a watched file is read. A save counts once two looks have found the same.
const LOOK_EVERY: Duration = Duration::from_millis(150);

/// Add an agent type to a served run, or swap its code, from a .luau or a .wasm file
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall inject hunter.luau --role meadow/wolf --count 5 --to live"
)]
pub struct Arguments {
    /// The code. Its stem names the type
    file: PathBuf,
    /// Give the type another name
    #[arg(long = "as", value_name = "TYPE")]
    name: Option<String>,
    /// Inject the file again each time that it is saved, until Ctrl-C
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    cast: Cast,
    #[command(flatten)]
    to: Address,
}

impl Arguments {
    fn read(&self) -> Result<Program, InputError> {
        Ok(self.name.as_deref().into_iter().fold(Program::open(&self.file)?, Program::named))
    }

    pub fn answer(self, is_json: bool) -> Result<Answer> {
        let cohort = self.cast.newcomers()?;
        let mut launch =
            (cohort != Cohort::default() || self.cast.count.is_some()).then_some(cohort);
        let mut inject = |program: Program| {
            let what = format!("injected {}", program.name());
            change(&self.to, Change::Inject(program, launch.clone()), &what)
                .inspect(|_| launch = None)
        };
        let mut seen = self.read()?;
        if !self.watch {
            return inject(seen);
        }
        let (client, progress, mut sent) = (self.to.client()?, interruptible(), None);
        while !progress.is_interrupted() {
            // An editor may remove the file for a moment while it saves.
            if let Ok(program) = self.read() {
                if program == seen && sent.replace(program.clone()).as_ref() != Some(&program) {
                    match inject(program.clone()) {
                        Ok(answer) => _ = answer.print(is_json)?,
                        Err(error) if error.is::<InputError>() => say("error", &error.to_string()),
                        Err(error) => return Err(error),
                    }
                }
                seen = program;
            }
            std::thread::sleep(LOOK_EVERY);
            if client.stream("", &[]).is_err() {
                say("note", "the run has stopped");
                break;
            }
        }
        Ok(Answer::new(String::new(), Value::Null))
    }
}
