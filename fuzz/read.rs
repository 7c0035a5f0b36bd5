//! Gives libFuzzer's inputs to the reader that `READER` names. `fuzz/run` starts it.
#![no_main]

#[path = "../demos/tests/fuzz/readers.rs"]
mod readers;

use std::{env, fs, path::Path, sync::LazyLock};

static READER: LazyLock<String> = LazyLock::new(|| env::var("READER").expect("`READER` is set"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    #[cfg(fuzzing)]
    if *READER == "frames" {
        return rolecall_cluster::hear_frames(input);
    }
    let reader = readers::READERS.into_iter().find(|it| it.0 == *READER);
    let (_, extension, read) = reader.expect("`READER` names a reader");
    let path = Path::new(&format!("input-{}", std::process::id())).with_extension(extension);
    fs::write(&path, input).unwrap();
    _ = read(&path);
});
