//! One writer to a folder of results.

use super::{make_folder, refusal};
use rolecall_input::InputError;
use std::{
    fs::{File, TryLockError},
    path::Path,
};

/// An empty file of its own, since on Windows a folder cannot be locked, and a locked file cannot be
/// read. It is never removed, as two commands could then lock two files of this name.
const NAME: &str = ".rolecall.lock";

/// Keeps other commands from writing into a folder, until it is dropped or its process ends.
pub(crate) struct Lock(File);

impl Lock {
    /// Makes the folder, if it is not there.
    pub fn take(folder: &Path) -> Result<Self, InputError> {
        make_folder(folder)?;
        let file = File::options().write(true).create(true).truncate(false).open(folder.join(NAME));
        let file =
            file.map_err(|it| refusal(folder, format!("cannot be written to: {}", it.kind())))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => {
                Err(refusal(folder, "is in use by another command that is still running"))
            }
            Err(TryLockError::Error(it)) => Err(refusal(folder, format!("cannot be locked: {it}"))),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do while a child process that is being started has a copy of the file.
        _ = self.0.unlock();
    }
}
