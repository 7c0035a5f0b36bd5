//! The clock counts whole ticks, so that periods such as 0.1 and 1 coincide exactly for ever.

use serde::{Deserialize, Serialize};
use std::{fmt, ops, time::Duration};

const TICKS_PER_UNIT: u64 = 1_000_000_000;

/// A moment or a delay, in billionths of the model's unit: a step or a second.
///
/// A free agent's unit is the second, and its clock starts with the kernel.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Time(u64);

/// A number that cannot be a time.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum TimeError {
    /// It is negative, not a number, or past [`Time::MAX`].
    #[error("a time must be a number from 0 to {max}, not {0}", max = Time::MAX)]
    OutOfRange(f64),
    /// An event was asked for at a moment that has gone by.
    #[error("time {0} is in the past")]
    Past(Time),
}

impl Time {
    /// The start of a run.
    pub const ZERO: Self = Self(0);
    /// The shortest delay.
    pub const TICK: Self = Self(1);
    /// The latest time: nine billion units, which in seconds is 285 years.
    pub const MAX: Self = Self(9_000_000_000 * TICKS_PER_UNIT);

    /// A whole number of units.
    pub const fn units(units: u32) -> Self {
        Self(units as u64 * TICKS_PER_UNIT)
    }

    /// A number of units, rounded to the nearest tick.
    #[inline]
    pub fn new(units: f64) -> Result<Self, TimeError> {
        if !(0.0..=Self::MAX.as_f64()).contains(&units) {
            return Err(TimeError::OutOfRange(units));
        }
        // Signed conversions are the quicker ones.
        let whole = units as i64;
        let rest = (units - whole as f64) * TICKS_PER_UNIT as f64 + 0.5;
        Ok(Self(whole as u64 * TICKS_PER_UNIT + rest as i64 as u64))
    }

    /// The time in [ticks](Self::TICK).
    #[inline]
    #[doc(hidden)]
    pub const fn ticks(self) -> u64 {
        self.0
    }

    /// The time in units.
    #[inline]
    pub fn as_f64(self) -> f64 {
        (self.0 / TICKS_PER_UNIT) as f64 + (self.0 % TICKS_PER_UNIT) as f64 / TICKS_PER_UNIT as f64
    }

    /// The first of `phase`, `phase + period`, `phase + 2 × period`, … that comes after this time.
    #[doc(hidden)]
    pub fn next_beat(self, period: Time, phase: Time) -> Time {
        match self.0.checked_sub(phase.0) {
            Some(since) => self + Self(period.0 - since % period.0.max(1)),
            None => phase,
        }
    }

    #[doc(hidden)]
    pub fn as_duration(self) -> Duration {
        Duration::from_nanos(self.0)
    }
}

impl ops::Add for Time {
    type Output = Self;
    #[inline]
    fn add(self, delay: Self) -> Self {
        Self(self.0.saturating_add(delay.0))
    }
}

impl ops::AddAssign for Time {
    fn add_assign(&mut self, delay: Self) {
        *self = *self + delay;
    }
}

/// The difference, or zero if the second time is the later one.
impl ops::Sub for Time {
    type Output = Self;
    #[inline]
    fn sub(self, earlier: Self) -> Self {
        Self(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let exact = format!("{}.{:09}", self.0 / TICKS_PER_UNIT, self.0 % TICKS_PER_UNIT);
        f.pad(exact.trim_end_matches('0').trim_end_matches('.'))
    }
}

/// A [`Time`], a number of units, or a `Duration` where the unit is the second.
#[diagnostic::on_unimplemented(
    note = "a time is a `Time`, a `Duration`, an `f64` or a whole number"
)]
pub trait IntoTime {
    /// The time, or why this value is none.
    fn into_time(self) -> Result<Time, TimeError>;
}

impl IntoTime for Time {
    #[inline]
    fn into_time(self) -> Result<Time, TimeError> {
        Ok(self)
    }
}

impl IntoTime for f64 {
    #[inline]
    fn into_time(self) -> Result<Time, TimeError> {
        Time::new(self)
    }
}

impl IntoTime for u32 {
    fn into_time(self) -> Result<Time, TimeError> {
        Ok(Time::units(self))
    }
}

macro_rules! whole_units {
    ($($number:ty)*) => {$(
        impl IntoTime for $number {
            fn into_time(self) -> Result<Time, TimeError> {
                Time::new(self as f64)
            }
        }
    )*};
}
whole_units!(i32 i64 u64 usize);

impl IntoTime for Duration {
    fn into_time(self) -> Result<Time, TimeError> {
        let time = u64::try_from(self.as_nanos()).ok().map(Time).filter(|time| *time <= Time::MAX);
        time.ok_or(TimeError::OutOfRange(self.as_secs_f64()))
    }
}
