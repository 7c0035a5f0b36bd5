//! What tells one build of a program from another, so that their results are never mixed.

use anyhow::{Context, Result};
use std::{fs::File, path::PathBuf, sync::OnceLock};
use xxhash_rust::xxh3::Xxh3;

/// The library that stands for the program, where that is an interpreter.
#[doc(hidden)]
pub static PROGRAM_FILE: OnceLock<PathBuf> = OnceLock::new();

/// A hash of the running program's file, as it was when this was first called.
///
/// A model in Rust is part of that file, and so is the engine that runs a script.
pub fn program_fingerprint() -> Result<u64> {
    static KNOWN: OnceLock<u64> = OnceLock::new();
    if let Some(known) = KNOWN.get() {
        return Ok(*known);
    }
    let mut hasher = Xxh3::new();
    (PROGRAM_FILE.get().cloned().map_or_else(std::env::current_exe, Ok))
        .and_then(File::open)
        .and_then(|mut file| std::io::copy(&mut file, &mut hasher))
        .context("this program's own file cannot be read, to take the fingerprint of its code")?;
    Ok(*KNOWN.get_or_init(|| hasher.digest()))
}
