//! The flags that make a run live.

use crate::terminal::attend;
use anyhow::Result;
use rolecall_lab::{Report, Run};
use std::path::Path;

#[derive(clap::Args, Default)]
pub struct Serving {
    /// Serve a page and take commands, at PORT or HOST:PORT [default: a free port on loopback]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "0")]
    serve: Option<String>,
    /// Wait at the start, until `ctl resume` or the page says to go on
    #[arg(long, requires = "serve")]
    paused: bool,
    /// Let at most this much of the model's time pass in a second
    #[arg(long, value_name = "T", requires = "serve", allow_negative_numbers = true)]
    pace: Option<String>,
}

impl Serving {
    pub fn carry_out(&self, run: Run, out: Option<&Path>) -> Result<Report> {
        match &self.serve {
            Some(address) => self.serve(address, run, out),
            None => attend(|progress| run.progress(progress).execute()),
        }
    }

    #[cfg(feature = "console")]
    fn serve(&self, address: &str, run: Run, out: Option<&Path>) -> Result<Report> {
        use crate::terminal::{interruptible, say};
        let pace = self.pace.as_deref().map_or(Ok(None), crate::live::pace)?;
        let mut console = rolecall_console::Console::bind(address)?;
        let live = run.progress(interruptible()).start()?;
        pace.map_or(Ok(()), |_| live.pace(pace))?;
        if !self.paused && live.status()?.state == rolecall_lab::State::Paused {
            live.resume()?;
        }
        let served =
            console.serve(&live).and_then(|()| out.map_or(Ok(()), |it| console.announce(it)));
        served.inspect_err(|_| _ = live.stop())?;
        if !console.is_local() {
            say("warning", "other machines can reach this run, and its traffic is not encrypted");
        }
        say("serving", console.url());
        let first = live.wait()?;
        let Some((last, number, folder)) = console.successor() else { return Ok(first) };
        let files =
            folder.map_or(String::new(), |it| format!(", whose results are in {}", it.display()));
        say("note", &format!("the summary is of run {number}{files}"));
        last.stop()
    }

    #[cfg(not(feature = "console"))]
    fn serve(&self, _: &str, _: Run, _: Option<&Path>) -> Result<Report> {
        let why = "--serve needs a program that is built with rolecall's feature `console`";
        Err(rolecall_input::InputError::new(why).into())
    }
}
