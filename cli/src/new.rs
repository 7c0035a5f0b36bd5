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
    /// Write it in Python, for the program that the Python package installs
    #[arg(long, conflicts_with = "script")]
    python: bool,
}

/// The repository and the commit that `cargo install --git` has noted for this program.
fn git_source() -> Option<String> {
    let program = std::env::current_exe().ok()?;
    let installed = fs::read_to_string(program.parent()?.with_file_name(".crates.toml")).ok()?;
    let line = installed.lines().find(|it| {
        it.starts_with("\"rolecall-demos ")
            && it.contains(&json!(program.file_name().map(|it| it.to_string_lossy())).to_string())
    })?;
    let (url, commit) = line.split_once("(git+")?.1.split_once(')')?.0.rsplit_once('#')?;
    Some(format!("git = {}, rev = {}", json!(url.split('?').next()), json!(commit)))
}

/// The library that this program was built from: its commit, or its checkout while that is there, or else its release.
fn dependency() -> String {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .filter(|it| it.join("kernel/Cargo.toml").is_file());
    let path = || checkout.map(|it| format!("path = {}", json!(it.to_string_lossy())));
    git_source().or_else(path).unwrap_or(format!("version = {}", json!(env!("CARGO_PKG_VERSION"))))
}

/// A folder's name as that of a package, which begins with a letter and is not that of a dependency.
fn package_name(folder: &Path) -> String {
    let folder = std::path::absolute(folder).unwrap_or_default();
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = name
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
        .trim_matches('-')
        .to_string();
    let is_taken =
        ["rolecall", "serde", "build", "deps", "examples", "incremental", "test"].contains(&&*name);
    if is_taken || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        format!("model-{name}").trim_end_matches('-').into()
    } else {
        name
    }
}

impl Arguments {
    pub fn answer(self) -> Result<Answer> {
        let manifest =
            include_str!("../templates/manifest.toml").replace("NAME", &package_name(&self.folder));
        let manifest = manifest.replace("version = \"*\"", &dependency());
        let (files, next) = if self.script {
            let scenario = ("scenario.toml", include_str!("../templates/scenario.toml"));
            (
                vec![scenario, ("resident.luau", include_str!("../templates/resident.luau"))],
                "rolecall run scenario.toml",
            )
        } else if self.python {
            (vec![("town.py", include_str!("../templates/town.py"))], "rolecall run town.py")
        } else {
            (
                vec![
                    ("Cargo.toml", &*manifest),
                    ("src/main.rs", include_str!("../templates/main.rs")),
                ],
                "cargo run --release -- run epidemic",
            )
        };
        let names = write(
            &self.folder,
            &Vec::from_iter(files.iter().map(|(name, text)| (*name, text.as_bytes()))),
        )?;
        let mut text = format!("Wrote {}\n", names.join(", "));
        text.extend(
            (!self.script && !self.python)
                .then(|| format!("It takes rolecall from {}\n", dependency())),
        );
        text += &format!("In that folder, try: {next} --serve --paused\n");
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
