//! Temporary files and folders. Each is locked while its command lives, so that a later command can tell
//! which ones a killed command has left.

use anyhow::{Context, Result};
use std::{
    env,
    fs::{self, DirEntry, File},
    io::{self, Write},
    path::Path,
};
use tempfile::{Builder, NamedTempFile, TempDir};

const DRAFT: &str = ".rolecall-draft-";
const SCRATCH: &str = "rolecall-scratch-";
const OWNER: &str = "owner";

/// A file is locked before it gets any content.
fn is_abandoned(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0)
        && File::open(path).is_ok_and(|it| it.try_lock().is_ok())
}

fn entries(folder: &Path, prefix: &str) -> impl Iterator<Item = DirEntry> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |it| it.file_name().to_string_lossy().starts_with(prefix))
}

/// A file that is to take the place of `path` once it is whole.
pub(super) fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let create = |path: &Path| File::create_new(path);
    let draft = Builder::new().prefix(DRAFT).make_in(path.with_file_name("."), create)?;
    _ = draft.as_file().try_lock();
    Ok(draft)
}

pub(super) fn remove_abandoned_drafts(folder: &Path) {
    let drafts = entries(folder, DRAFT).map(|it| it.path());
    drafts.filter(|it| is_abandoned(it)).for_each(|it| _ = fs::remove_file(it));
}

/// A private folder for results that nobody has asked to keep. It goes with this value.
#[derive(Debug)]
pub struct Scratch {
    _owner: File,
    folder: TempDir,
}

impl Scratch {
    /// Makes one, and removes those of killed commands.
    pub fn new() -> Result<Self> {
        let others = entries(&env::temp_dir(), SCRATCH)
            .filter(|it| it.file_type().is_ok_and(|it| it.is_dir()))
            .map(|it| it.path())
            .filter(|it| is_abandoned(&it.join(OWNER)))
            .collect::<Vec<_>>();
        others.into_iter().for_each(|it| _ = fs::remove_dir_all(it));
        let make = || {
            let mut builder = Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let folder = builder.prefix(SCRATCH).tempdir()?;
            let mut owner = File::create_new(folder.path().join(OWNER))?;
            if owner.try_lock().is_ok() {
                writeln!(owner, "{}", std::process::id())?;
            }
            io::Result::Ok(Self { _owner: owner, folder })
        };
        make().context("cannot make a temporary folder")
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
