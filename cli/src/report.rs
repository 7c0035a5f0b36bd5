//! `rolecall report`

use crate::Answer;
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

/// Write a page, and SVG figures, about a run, a comparison, a sweep or a threshold search
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall report results")]
pub struct Arguments {
    /// What --out wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Overwrite an earlier report that differs
    #[arg(long)]
    force: bool,
}

impl Arguments {
    pub fn answer(self) -> Result<Answer> {
        let files = rolecall_lab::write_report(&self.folder, self.force)?;
        let files = Vec::from_iter(files.iter().map(|path| path.display().to_string()));
        let (page, figures, folder) = (&files[0], &files[1..], self.folder.join("figures"));
        let text = format!("Wrote {page}, and its figures in {}\n", folder.display());
        Ok(Answer::new(text, json!({"page": page, "figures": figures})))
    }
}
