//! Timing contenders in turns, so that a machine's drift hits them all alike.

use std::{fmt, time::Duration};

/// The median of some timings, and their quartiles.
#[derive(Clone, Copy)]
pub struct Timing([f64; 3]);

impl Timing {
    /// The median, in milliseconds.
    pub fn ms(self) -> f64 {
        self.0[1]
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [low, median, high] = self.0;
        f.pad(&format!("{median:.2} ms ({low:.2}–{high:.2})"))
    }
}

/// One run of a contender. It is given the round's number, and returns how long it took.
pub type Contender<'a> = &'a mut dyn FnMut(u64) -> Duration;

/// Runs each contender once in each round, after one round to warm up.
pub fn race<const N: usize>(rounds: u64, mut contenders: [Contender; N]) -> [Timing; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for round in 0..=rounds {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            times.push(contender(round).as_secs_f64() * 1e3);
        }
    }
    times.map(|mut times| {
        times.remove(0);
        times.sort_by(f64::total_cmp);
        Timing([1, 2, 3].map(|quarter| times[quarter * times.len() / 4]))
    })
}

/// Whether the command line asks for this row. Without words it asks for all.
pub fn is_wanted(row: &str) -> bool {
    std::env::args().skip(1).filter(|word| !word.starts_with('-')).all(|word| row.contains(&word))
}
