//! `rolecall sos`

mod check;
mod design;
mod diagram;
mod resilience;

use crate::{Answer, target::Subject};
use anyhow::Result;
use rolecall_input::InputError;
use rolecall_lab::{Catalogue, Run};
use rolecall_sos::System;

/// Examine a system of systems
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  rolecall sos check port")]
pub enum Command {
    Check(check::Arguments),
    Resilience(resilience::Arguments),
    Design(Box<design::Arguments>),
}

impl Command {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        match self {
            Self::Check(arguments) => arguments.answer(catalogue),
            Self::Resilience(arguments) => arguments.answer(catalogue),
            Self::Design(arguments) => arguments.answer(catalogue),
        }
    }
}

fn system(subject: &Subject, catalogue: &Catalogue) -> Result<System, InputError> {
    let run = Run::new(catalogue, &subject.scenario(catalogue)?)?;
    let none = || {
        InputError::new(format!("the model `{}` is no system of systems", run.description().name))
    };
    run.system().cloned().ok_or_else(none)
}
