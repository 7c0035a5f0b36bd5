//! What the random tests share: how long they go on, and how inputs are damaged.
#![allow(dead_code, reason = "each test program uses a part")]

use super::Rng;

/// How many seeds a test tries: `quick`, times the variable `ROLECALL_THOROUGH` if that is set.
pub fn rounds(quick: u64) -> u64 {
    quick * std::env::var("ROLECALL_THOROUGH").map_or(1, |times| times.parse().unwrap())
}

const WORDS: &str = r#"0 1 2 -1 -0.0 0.5 1e-300 1e300 4294967296 9007199254740993 18446744073709551615
    nan inf true null "" "é/ü" "/" "a/" [] [[]] {} [0,0] 1h 1e9h 0s .. # $ ! \ 💥"#;

/// A copy with a few of its bytes changed, dropped or repeated.
pub fn damage(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..=rng.below(3) {
        let at = rng.below(bytes.len() + 1);
        let span = at..(at + 1 + rng.below(8)).min(bytes.len());
        match (rng.below(9), bytes.get_mut(at)) {
            (0..3, Some(byte)) => *byte ^= 1 << rng.below(8),
            (3..6, Some(byte)) => {
                *byte = rng.choose([0, 1, 2, 127, 250, 251, 252, 253, 255]).unwrap()
            }
            (6, _) => drop(bytes.drain(span)),
            (7, _) => drop(bytes.splice(at..at, bytes[span].to_vec())),
            _ => bytes.truncate(at),
        }
    }
    bytes
}

/// A copy with a few of its words or lines changed, which more often gets past a parser than `damage`.
pub fn garble(text: &str, rng: &mut Rng) -> String {
    let mut text = text.to_string();
    for _ in 0..=rng.below(2) {
        let is_part = |c: char| c.is_alphanumeric() || "._-\"/".contains(c);
        let words = Vec::from_iter(text.split(|c| !is_part(c)).filter(|word| !word.is_empty()));
        let lines = Vec::from_iter(text.split_inclusive('\n'));
        let numbers = words.iter().filter(|word| word.parse::<f64>().is_ok());
        let (old, new) = match rng.below(8) {
            0..3 => (rng.choose(numbers), rng.choose(WORDS.split_whitespace().take(11))),
            3 => (rng.choose(&words), rng.choose(WORDS.split_whitespace())),
            4 => (rng.choose(&words), rng.choose(&words).copied()),
            5 => (rng.choose(&lines), rng.choose(&lines).copied()),
            6 => (rng.choose(&lines), Some("")),
            _ => return String::from_utf8_lossy(&damage(text.as_bytes(), rng)).into(),
        };
        if let Some((old, new)) = old.zip(new) {
            let at = old.as_ptr().addr() - text.as_ptr().addr();
            text = [&text[..at], new, &text[at + old.len()..]].concat();
        }
    }
    text
}
