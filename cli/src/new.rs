//! `rolecall new` and `examples`, which write files to start from

use crate::{Answer, terminal::table};
use anyhow::{Result, bail, ensure};
use rolecall_input::InputError;
use rolecall_lab::{Catalogue, write_new};
use serde_json::json;
use std::{
    fs,
    path::{Path, PathBuf},
};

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
        let names = write(&self.folder, &files.map(|(name, text)| (name, text.as_bytes())))?;
        let mut text = format!("Wrote {}\n", names.join(", "));
        text.extend((!self.script).then(|| format!("It takes rolecall from {}\n", dependency())));
        text += &format!("In that folder, try: {next}\n");
        Ok(Answer::new(text, json!({"files": names})))
    }
}

/// Write the bundled scenarios, systems and guests into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall examples demos")]
pub struct Examples {
    /// The folder to write them into
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Examples {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        let files = catalogue.examples();
        ensure!(!files.is_empty(), InputError::new("this program has no examples"));
        let names = write(
            &self.folder,
            &Vec::from_iter(files.iter().map(|(name, content)| (*name, &content[..]))),
        )?;
        let text = format!("Wrote\n{}", table(names.iter().map(|name| [name.clone()])));
        Ok(Answer::new(text, json!({"files": names})))
    }
}

/// Writes the files that a folder lacks, unless it has another in the place of one.
fn write(folder: &Path, files: &[(&str, &[u8])]) -> Result<Vec<String>> {
    let files = Vec::from_iter(files.iter().map(|(name, content)| (folder.join(name), *content)));
    let (there, lacking): (Vec<_>, Vec<_>) = files.iter().partition(|(path, _)| path.exists());
    let differs =
        |(path, content): &&&(PathBuf, &[u8])| !fs::read(path).is_ok_and(|it| it == *content);
    if let Some((path, _)) =
        there.iter().find(differs).or(there.first().filter(|_| lacking.is_empty()))
    {
        bail!(InputError::new(format!("{} exists already; choose another folder", path.display())));
    }
    lacking.iter().try_for_each(|(path, content)| write_new(path, content, false))?;
    Ok(files.iter().map(|(path, _)| path.display().to_string()).collect())
}
