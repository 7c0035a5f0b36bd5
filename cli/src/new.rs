//! `rolecall new`

use crate::Answer;
use anyhow::Result;
use rolecall_input::InputError;
use rolecall_lab::write_new;
use serde_json::json;
use std::path::{Path, PathBuf};

/// Write a small working model to start from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall new town --script")]
pub struct Arguments {
    /// The folder to write it into
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write it in Luau, which needs no compiler, and not in Rust
    #[arg(long)]
    script: bool,
}

/// The library that this program was built from: its checkout while that is there, or else its release.
fn dependency() -> String {
    match Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .filter(|it| it.join("kernel/Cargo.toml").is_file())
    {
        Some(checkout) => format!("path = {}", json!(checkout.to_string_lossy())),
        None => format!("version = {}", json!(env!("CARGO_PKG_VERSION"))),
    }
}

impl Arguments {
    pub fn answer(self) -> Result<Answer> {
        let manifest =
            include_str!("../templates/manifest.toml").replace("version = \"*\"", &dependency());
        let (files, next) = match self.script {
            true => (
                [
                    ("scenario.toml", include_str!("../templates/scenario.toml")),
                    ("resident.luau", include_str!("../templates/resident.luau")),
                ],
                "rolecall run scenario.toml --serve --paused",
            ),
            false => (
                [("Cargo.toml", &*manifest), ("src/main.rs", include_str!("../templates/main.rs"))],
                "cargo run --release -- run epidemic --serve --paused",
            ),
        };
        let files = files.map(|(name, text)| (self.folder.join(name), text));
        if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
            return Err(InputError::new(format!(
                "{} exists already; choose another folder",
                path.display()
            ))
            .into());
        }
        files.iter().try_for_each(|(path, text)| write_new(path, text, false))?;
        let names = files.map(|(path, _)| path.display().to_string());
        let text = format!("Wrote {}\nIn that folder, try: {next}\n", names.join(", "));
        Ok(Answer::new(text, json!({"files": names})))
    }
}
