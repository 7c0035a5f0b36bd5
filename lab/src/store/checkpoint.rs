//! The checkpoint file.
//!
//! The file is [`MAGIC`]; the format, the two lengths and the checksum, as little-endian numbers of
//! 4, 8, 8 and 16 bytes; a header in JSON; and the state.

use crate::store::format;
use crate::store::{change::Intervention, newer, recipe::Recipe};
use rolecall_input::InputError;
use rolecall_kernel::{Result, Time};
use serde::{Deserialize, Serialize};
use std::{
    fmt::Display,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};
use xxhash_rust::xxh3::xxh3_128;

const MAGIC: &[u8; 20] = b"rolecall checkpoint\n";
const PREAMBLE: usize = MAGIC.len() + 4 + 8 + 8 + 16;
const MAX_BYTES: u64 = 16 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    /// Of the state and the digest. A `base` can be older than its file.
    #[serde(default = "first_format")]
    pub format: u32,
    pub ticks: Time,
    pub digest: String,
    pub repeatable: bool,
    /// The run as it began, what was done to it, and as it now is.
    pub origin: Recipe,
    pub interventions: Vec<Intervention>,
    pub present: Recipe,
    /// Whether it is resumed by replaying its history: from the start, or else from `base`, whose
    /// state the file then holds.
    #[serde(default)]
    pub replayed: bool,
    #[serde(default)]
    pub base: Option<Box<Header>>,
}

fn first_format() -> u32 {
    1
}

#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub path: PathBuf,
    pub header: Header,
    pub state: Vec<u8>,
}

pub(crate) fn encode(header: &Header, state: &[u8]) -> Result<Vec<u8>> {
    let header = serde_json::to_vec(header)?;
    let lengths = [header.len(), state.len()].map(|length| (length as u64).to_le_bytes()).concat();
    let mut bytes =
        [MAGIC, &format::CHECKPOINT.to_le_bytes()[..], &lengths, &[0; 16], &header, state].concat();
    anyhow::ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "it is past the limit of {} GiB",
        MAX_BYTES >> 30
    );
    let checksum = xxh3_128(&bytes).to_le_bytes();
    bytes[PREAMBLE - 16..PREAMBLE].copy_from_slice(&checksum);
    Ok(bytes)
}

impl Checkpoint {
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let refuse = |why: &dyn Display| InputError::new(format!("{} {why}", path.display()));
        let unreadable = |error| refuse(&format!("cannot be read: {error}"));
        let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
        (&file).take(PREAMBLE as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.is_empty() {
            return Err(refuse(&"is empty"));
        } else if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
            return Err(refuse(&"is not a checkpoint, or its beginning was altered"));
        } else if bytes.len() < PREAMBLE {
            return Err(refuse(&"is truncated"));
        }
        let number = |at: usize, length: usize| {
            bytes[MAGIC.len() + at..][..length]
                .iter()
                .rfold(0, |sum, it| sum << 8 | u128::from(*it))
        };
        let (format, header, checksum) = (number(0, 4), number(4, 8), number(20, 16));
        let length = PREAMBLE as u128 + header + number(12, 8);
        if format > format::CHECKPOINT.into() {
            return Err(refuse(&newer(format, format::CHECKPOINT)));
        } else if length > MAX_BYTES.into() {
            let limit = MAX_BYTES >> 30;
            return Err(refuse(&format!(
                "was altered: it states a length past the limit of {limit} GiB"
            )));
        }
        file.take(length as u64 + 1 - PREAMBLE as u64)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        if (bytes.len() as u128) < length {
            return Err(refuse(&format!("is truncated: it has {} of {length} bytes", bytes.len())));
        }
        bytes[PREAMBLE - 16..PREAMBLE].fill(0);
        if bytes.len() as u128 > length || xxh3_128(&bytes) != checksum {
            return Err(refuse(&"was altered or damaged: its checksum does not match"));
        }
        let front = bytes.drain(..PREAMBLE + header as usize);
        let header = serde_json::from_slice(&front.as_slice()[PREAMBLE..]);
        let header = header.map_err(|error| refuse(&format!("has a damaged header: {error}")))?;
        drop(front);
        Ok(Self { path: path.into(), header, state: bytes })
    }

    pub fn misfit(&self, cause: impl Display) -> InputError {
        let (path, model) = (self.path.display(), &self.header.present.model);
        InputError::new(format!(
            "{path} no longer fits the model `{model}` of this program: {cause:#}"
        ))
    }
}
