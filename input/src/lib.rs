//! Reading what users write, so that every mistake is reported with its place and the way out.
//!
//! A value from a flag and one from a file both become a [`Given`], which is read in one way.

mod document;
mod given;
mod matrix;
mod numbers;
mod sheet;
mod unit;

pub use document::{Fields, Node};
pub use given::{Given, Number, whole};
pub use matrix::Matrix;
pub use sheet::{Column, Sheet, canonical};
pub use unit::Unit;

use std::{fmt, fs::File, io::Read, path::Path};

/// The largest file that is read, in bytes.
pub const MAX_FILE: u64 = 16 << 20;
/// The same for a model's data.
const MAX_DATA: u64 = 512 << 20;

/// A mistake in a file or a flag. The command line exits with 2 for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError(String);

impl InputError {
    /// An error with this message. Control characters are escaped, as it may quote a user's text.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(printable(&message.to_string()))
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InputError {}

/// The result of reading input.
pub type Result<T> = std::result::Result<T, InputError>;

/// The text with its control characters escaped, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let show = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(show).collect()
}

/// The text in backquotes, cut short if it is long.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// A number for people to read, with about four digits that matter. A share just below 1 keeps its nines.
pub fn short(value: f64) -> String {
    match value.abs() {
        size if size >= 1e15 || (size < 1e-4 && size > 0.0) => format!("{value:.3e}"),
        _ if value.fract() == 0.0 => format!("{}", value + 0.0),
        size => {
            let decimals = match 1.0 - size {
                gap if (1e-10..1e-3).contains(&gap) => 1 - gap.log10().floor() as i32,
                _ => (3 - size.log10().floor() as i32).max(1),
            } as usize;
            let text = format!("{value:.decimals$}");
            text.trim_end_matches('0').trim_end_matches('.').into()
        }
    }
}

/// How many of a model's units a user may let pass in a second.
pub const PACES: std::ops::RangeInclusive<f64> = 0.001..=1e9;

/// A file's bytes, up to [`MAX_FILE`] of them.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, MAX_FILE)
}

fn read_up_to(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most + 1).read_to_end(&mut bytes))
        .map_err(|error| InputError::new(format!("cannot read {}: {error}", path.display())))?;
    if bytes.len() as u64 > most {
        let (path, limit) = (path.display(), most >> 20);
        return Err(InputError::new(format!("{path} is larger than the limit of {limit} MiB")));
    }
    Ok(bytes)
}

/// A file's text: UTF-8, or what its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    decode(path, &read_bytes(path)?)
}

/// The same for a model's data, which may be larger.
pub fn read_data(path: &Path) -> Result<String> {
    // A device may never end.
    decode(path, &read_up_to(path, if path.is_file() { MAX_DATA } else { MAX_FILE })?)
}

fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => {
            Err(InputError::new(format!("{} is not UTF-8 text; save it as UTF-8", path.display())))
        }
    }
}

/// Says that `name` is no known `what`, with the nearest valid name and the others.
pub fn unknown(what: &str, name: &str, names: &[impl AsRef<str>]) -> String {
    const LISTED: usize = 20;
    let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
    let typed: String = name.chars().take(80).collect::<String>().to_lowercase();
    let likeness = |other: &str| {
        let other = other.to_lowercase();
        let tail = other.rsplit('/').next().unwrap_or_default();
        strsim::jaro_winkler(&typed, &other).max(strsim::jaro_winkler(&typed, tail) - 0.01)
    };
    let nearest = names.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = nearest.filter(|nearest| likeness(nearest) > 0.7);
    let hint = hint.map_or(".".into(), |nearest| format!("; did you mean `{nearest}`?"));
    let list = match names.len() {
        0 => "There are none.".into(),
        1..=LISTED => format!("Choose from: {}.", names.join(", ")),
        all => format!("Choose from: {} and {} more.", names[..LISTED].join(", "), all - LISTED),
    };
    format!("unknown {what} {}{hint} {list}", quote(name))
}

/// Whether `name` is a slip or two of the finger away from one of `names`.
pub fn is_typo(name: &str, names: &[impl AsRef<str>]) -> bool {
    let name = name.to_lowercase();
    names.iter().any(|other| strsim::osa_distance(&name, &other.as_ref().to_lowercase()) <= 2)
}

/// Where `name` is among `names`. Letter case, and `-` for `_`, count only if that is ambiguous.
pub fn find(name: &str, names: &[impl AsRef<str>]) -> Option<usize> {
    let plain = |name: &str| name.trim().to_lowercase().replace('-', "_");
    names.iter().position(|other| other.as_ref() == name).or_else(|| {
        let name = plain(name);
        let mut alike = (0..names.len()).filter(|at| plain(names[*at].as_ref()) == name);
        alike.next().filter(|_| alike.next().is_none())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_shortened_but_counts_stay_exact() {
        let shown = [16.2936, 0.999_61, 1_234_567.0, 12_345.67, -0.0, 3e-7, 100.001].map(short);
        assert_eq!(shown, ["16.29", "0.99961", "1234567", "12345.7", "0", "3.000e-7", "100"]);
    }
}
