//! Measuring contenders in turns, so that a machine's drift hits them all alike.

use std::{fmt, time::Duration};

/// The median of some measurements, and their quartiles.
#[derive(Clone, Copy)]
pub struct Spread([f64; 3]);

impl Spread {
    /// The spread of one or more values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self([1, 2, 3].map(|quarter| values[quarter * values.len() / 4]))
    }

    /// The median.
    pub fn median(self) -> f64 {
        self.0[1]
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [low, median, high] = self.0;
        let digits = if median < 10.0 { 2 } else { usize::from(median < 100.0) };
        f.pad(&format!("{median:.digits$} ({low:.digits$}–{high:.digits$})"))
    }
}

/// One run of a contender. It is given the round's number, and returns how long it took.
pub type Contender<'a> = &'a mut dyn FnMut(u64) -> Duration;

/// Runs each contender once in each round, after one round to warm up. The result is in milliseconds.
pub fn race<const N: usize>(rounds: u64, mut contenders: [Contender; N]) -> [Spread; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for round in 0..=rounds {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            times.push(contender(round).as_secs_f64() * 1e3);
        }
    }
    times.map(|times| Spread::of(times.into_iter().skip(1)))
}

/// The bytes of memory that this process occupies.
pub fn resident() -> f64 {
    memory_stats::memory_stats().expect("the system tells").physical_mem as f64
}

/// Whether the command line asks for this row. Without words it asks for all.
pub fn is_wanted(row: &str) -> bool {
    std::env::args().skip(1).filter(|word| !word.starts_with('-')).all(|word| row.contains(&word))
}
