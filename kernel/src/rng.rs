//! Random streams. The generator (SplitMix64) and every way of drawing from it are written out
//! here, because a library's next version may change them and with them every recorded digest.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::{cmp::Ordering, convert::Infallible, ops::Range};
use xxhash_rust::xxh3::xxh3_64;

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
const TURN_STRIDE: u64 = 0xd134_2543_de82_ef95;

#[inline]
fn mix(mut z: u64) -> u64 {
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

#[inline]
fn derive(key: u64, number: u64) -> u64 {
    mix(mix(key ^ TURN_STRIDE).wrapping_add(number.wrapping_mul(GOLDEN)))
}

/// A seeded random stream that gives the same draws on every machine.
///
/// It implements `rand_core`'s traits, so other libraries can draw from it too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rng(u64);

impl Rng {
    /// The stream of a seed.
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self(mix(seed))
    }

    /// An independent stream, which depends on this one's state and on `name`.
    pub fn named(&self, name: &str) -> Self {
        self.numbered(xxh3_64(name.as_bytes()))
    }

    /// An independent stream, which depends on this one's state and on `number`.
    #[inline]
    pub fn numbered(&self, number: u64) -> Self {
        Self(derive(self.0, number))
    }

    /// 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN);
        mix(self.0)
    }

    /// A whole number in `0..n`, or 0 if `n` is 0. The bias is below `n` in 2⁶⁴.
    #[inline]
    pub fn below(&mut self, n: usize) -> usize {
        ((u128::from(self.bits()) * n as u128) >> 64) as usize
    }

    /// A number in `0.0..1.0`.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A number in a range.
    #[inline]
    pub fn uniform(&mut self, range: Range<f64>) -> f64 {
        range.start + (range.end - range.start) * self.unit()
    }

    /// True with the given probability.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    /// The wait for an event that happens `rate` times per unit on average.
    #[inline]
    pub fn exponential(&mut self, rate: f64) -> f64 {
        libm::fabs(libm::log(1.0 - self.unit())) / rate
    }

    /// A draw from a normal distribution.
    pub fn normal(&mut self, mean: f64, deviation: f64) -> f64 {
        let radius = libm::sqrt(2.0 * self.exponential(1.0));
        mean + deviation * radius * libm::cos(std::f64::consts::TAU * self.unit())
    }

    /// One of the items, each as likely as the others.
    #[inline(always)]
    pub fn choose<I: IntoIterator>(&mut self, items: I) -> Option<I::Item> {
        let mut items = items.into_iter();
        if let (count, Some(most)) = items.size_hint()
            && count == most
        {
            return items.nth(self.below(count));
        }
        let mut chosen = items.next()?;
        for (item, count) in items.zip(2..) {
            if self.below(count) == 0 {
                chosen = item;
            }
        }
        Some(chosen)
    }

    /// The greatest of the items, and among equals one at random. It draws only for ties.
    pub fn max_by<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut compare: impl FnMut(&T, &T) -> Ordering,
    ) -> Option<T> {
        let mut equals = 1;
        items.into_iter().reduce(|best, item| match compare(&item, &best) {
            Ordering::Less => best,
            Ordering::Greater => {
                equals = 1;
                item
            }
            Ordering::Equal => {
                equals += 1;
                if self.below(equals) == 0 { item } else { best }
            }
        })
    }

    /// Puts the items in a uniformly random order.
    #[inline]
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        // One draw is enough for two swaps, with a bias below the length squared in 2⁶⁴.
        let mut left = items.len();
        while left > 1 {
            let first = u128::from(self.bits()) * left as u128;
            let second = u128::from(first as u64) * (left - 1) as u128;
            items.swap(left - 1, (first >> 64) as usize);
            items.swap(left - 2, (second >> 64) as usize);
            left -= 2;
        }
    }
}

impl rand_core::TryRng for Rng {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.bits() >> 32) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.bits())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}

/// The source of one agent's streams, one for each call of a handler, and of its children's keys.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RngState {
    key: u64,
    turns: u32,
    births: u32,
}

impl RngState {
    #[inline]
    pub fn new(stream: Rng) -> Self {
        Self { key: stream.0, turns: 0, births: 0 }
    }

    #[inline]
    pub fn next_turn(&mut self) -> Rng {
        self.turns = self.turns.wrapping_add(1);
        if self.turns == 0 {
            std::hint::cold_path();
            self.key = mix(self.key);
        }
        Rng(self.key.wrapping_add(u64::from(self.turns).wrapping_mul(TURN_STRIDE)))
    }

    #[inline]
    pub fn child(&mut self) -> Self {
        self.births = self.births.wrapping_add(1);
        Self::new(Rng(derive(self.key, self.births.into())))
    }

    /// Gives it another future. The counts stay, since tickets are made from them.
    pub fn reseed(&mut self, seed: &Rng) {
        self.key = derive(seed.0, self.key);
    }

    #[inline]
    pub fn turn(&self) -> u32 {
        self.turns
    }
}

/// How often an agent has asked for each of its named streams.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Streams(SmallVec<[(u32, u32); 2]>);

impl Streams {
    #[inline]
    pub fn next(&mut self, of: &RngState, name: &str) -> Rng {
        let name = xxh3_64(name.as_bytes());
        let at = self.0.iter().position(|it| it.0 == name as u32).unwrap_or_else(|| {
            self.0.push((name as u32, 0));
            self.0.len() - 1
        });
        self.0[at].1 = self.0[at].1.wrapping_add(1);
        Rng(derive(derive(!of.key, name), self.0[at].1.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generator_is_splitmix64() {
        let mut rng = Rng(1_234_567);
        assert_eq!([rng.bits(), rng.bits()], [6457827717110365317, 3203168211198807973]);
    }

    #[test]
    fn first_draws_of_neighbouring_turns_and_siblings_are_uncorrelated() {
        let mut parent = RngState::new(Rng::new(0));
        let turns: Vec<_> = (0..40_000).map(|_| parent.next_turn().unit()).collect();
        let siblings: Vec<_> = (0..40_000).map(|_| parent.child().next_turn().unit()).collect();
        for draws in [turns, siblings] {
            let sum: f64 = draws.windows(2).map(|w| (w[0] - 0.5) * (w[1] - 0.5)).sum();
            assert!((12.0 * sum / 40_000.0).abs() < 0.02);
        }
    }

    #[test]
    fn distributions_have_their_means_and_spreads() {
        let mut rng = Rng::new(7);
        let mut mean =
            |draw: fn(&mut Rng) -> f64| (0..50_000).map(|_| draw(&mut rng)).sum::<f64>() / 5e4;
        assert!((mean(|rng| rng.exponential(4.0)) - 0.25).abs() < 0.005);
        assert!((mean(|rng| (rng.normal(3.0, 2.0) - 3.0).powi(2)) - 4.0).abs() < 0.1);
        assert!((mean(|rng| rng.below(10) as f64) - 4.5).abs() < 0.05);
    }
}
