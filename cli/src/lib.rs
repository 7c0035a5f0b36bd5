//! The command line, for any catalogue of models.
//!
//! Users depend on the `rolecall` crate, which re-exports [`main`].

mod compare;
mod diff;
mod embedding;
#[cfg(feature = "console")]
mod live;
mod models;
mod nats;
mod new;
mod report;
mod run;
mod sensitivity;
mod serve;
mod sos;
mod sweep;
mod target;
mod terminal;
mod threshold;

#[doc(hidden)]
pub use embedding::Embedding;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use rolecall_input::{InputError, printable};
use rolecall_lab::Catalogue;
use serde_json::{Value, json};
use std::{
    io::{ErrorKind, Write},
    process::ExitCode,
};

use tracing_subscriber::fmt::writer::MakeWriterExt;

/// Runs multi-agent simulations, under any schedule.
#[derive(Parser)]
#[command(name = "rolecall", version, arg_required_else_help = true)]
#[command(
    after_help = "Example:\n  rolecall run schelling --set side=100 --set agents=8000 --out results"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Models(models::Arguments),
    Run(run::Arguments),
    Resume(run::Resume),
    Replay(run::Replay),
    Diff(diff::Arguments),
    Compare(compare::Arguments),
    Sweep(sweep::Arguments),
    Sensitivity(sensitivity::Arguments),
    Threshold(threshold::Arguments),
    Report(report::Arguments),
    #[command(subcommand)]
    Sos(sos::Command),
    Worker(nats::Worker),
    New(new::Arguments),
    Examples(new::Examples),
    /// Print a script that completes these commands in a shell
    #[command(
        after_help = "Example:\n  rolecall completions bash > ~/.local/share/bash-completion/completions/rolecall"
    )]
    Completions {
        /// The shell
        shell: Shell,
    },
    #[cfg(feature = "console")]
    #[command(flatten)]
    Live(live::Command),
}

#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Interrupted = 130,
}

/// What a command has to say, in both forms.
struct Answer {
    text: String,
    json: Value,
    exit: Exit,
}

impl Answer {
    fn new(text: String, json: Value) -> Self {
        Self { text, json, exit: Exit::Done }
    }

    /// False if the reader has gone, which is no fault.
    fn print(&self, is_json: bool) -> anyhow::Result<bool> {
        let text = match is_json {
            // A command that streams has printed its lines already.
            true if self.json.is_null() => String::new(),
            true => format!("{}\n", self.json),
            false => self.text.lines().map(|line| printable(line) + "\n").collect(),
        };
        match std::io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).context("cannot write the output"),
        }
    }
}

fn completions(shell: Shell) -> anyhow::Result<Answer> {
    let (program, mut script) = (
        rolecall_lab::PROGRAM_FILE
            .get()
            .map_or_else(std::env::current_exe, |_| Ok("rolecall".into()))?,
        Vec::new(),
    );
    let name = program.file_stem().unwrap_or_default().to_string_lossy();
    clap_complete::generate(shell, &mut Arguments::command(), name, &mut script);
    let script = String::from_utf8(script)?.replace('\t', "    ");
    Ok(Answer::new(script.clone(), json!({"script": script})))
}

#[cfg_attr(not(feature = "console"), allow(unused_variables))]
fn carry_out(command: Command, catalogue: &Catalogue, json: bool) -> anyhow::Result<Answer> {
    match command {
        Command::Models(arguments) => arguments.answer(catalogue),
        Command::Run(arguments) => arguments.answer(catalogue),
        Command::Compare(arguments) => arguments.answer(catalogue),
        Command::Resume(arguments) => arguments.answer(catalogue),
        Command::Replay(arguments) => arguments.answer(catalogue),
        Command::Diff(arguments) => arguments.answer(catalogue),
        Command::Sweep(arguments) => arguments.answer(catalogue),
        Command::Sensitivity(arguments) => arguments.answer(catalogue),
        Command::Threshold(arguments) => arguments.answer(catalogue),
        Command::Report(arguments) => arguments.answer(),
        Command::Sos(command) => command.answer(catalogue),
        Command::Worker(arguments) => arguments.answer(catalogue),
        Command::New(arguments) => arguments.answer(),
        Command::Examples(arguments) => arguments.answer(catalogue),
        Command::Completions { shell } => completions(shell),
        #[cfg(feature = "console")]
        Command::Live(command) => command.answer(json),
    }
}

/// One command's text and JSON. The first word is the program's name.
#[doc(hidden)]
pub fn call(catalogue: &Catalogue, words: Vec<String>) -> anyhow::Result<(String, Value)> {
    let arguments =
        Arguments::try_parse_from(words).map_err(|error| InputError::new(error.to_string()))?;
    carry_out(arguments.command, catalogue, true).map(|answer| (answer.text, answer.json))
}

/// The whole command line, for the models of a catalogue.
pub fn main(catalogue: Catalogue) -> ExitCode {
    main_with(catalogue, std::env::args_os().collect()).into()
}

/// The same with other words than the process's.
#[doc(hidden)]
pub fn main_with(catalogue: Catalogue, words: Vec<std::ffi::OsString>) -> u8 {
    let Arguments { command, json } = Arguments::parse_from(words);
    _ = tracing_subscriber::fmt()
        .with_writer(std::io::stderr.with_filter(|it| !it.target().starts_with("async_nats")))
        .log_internal_errors(false)
        .with_ansi(false)
        .without_time()
        .with_target(false)
        .try_init();
    let answer = carry_out(command, &catalogue, json);
    let answer = answer.unwrap_or_else(|error| {
        let exit = match error.is::<InputError>() {
            true => Exit::BadInput,
            false if terminal::interruption().is_interrupted() => Exit::Interrupted,
            false => Exit::Failed,
        };
        let error = format!("{error:#}");
        terminal::say("error", &error);
        let status = if let Exit::Interrupted = exit { "interrupted" } else { "failed" };
        Answer { text: String::new(), json: json!({"status": status, "error": error}), exit }
    });
    let printed = answer.print(json).inspect_err(|it| terminal::say("error", &format!("{it:#}")));
    printed.map_or(Exit::Failed, |_| answer.exit) as u8
}
