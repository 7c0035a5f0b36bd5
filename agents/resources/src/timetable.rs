//! A value that changes at set times: the servers on a shift, or a rate of arrivals.

use anyhow::ensure;
use rolecall_kernel::{IntoTime, Result, Time};
use serde::{Deserialize, Serialize};

/// Values, each of which holds from its time until the next. A number converts into one that never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timetable {
    steps: Vec<(Time, f64)>,
    period: Option<Time>,
}

impl Timetable {
    /// The value is 0 before the first time, and the last one holds for ever.
    pub fn new(steps: impl IntoIterator<Item = (impl IntoTime, impl Into<f64>)>) -> Result<Self> {
        let steps = steps.into_iter().map(|(time, value)| Ok((time.into_time()?, value.into())));
        let mut steps: Vec<(Time, f64)> = steps.collect::<Result<_>>()?;
        steps.sort_by_key(|step| step.0);
        ensure!(!steps.is_empty(), "a timetable needs a time and a value");
        if let Some(pair) = steps.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            anyhow::bail!("a timetable has the time {} twice", pair[0].0);
        }
        let timetable = Self { steps, period: None };
        timetable.check().map(|()| timetable)
    }

    /// The same again in each period. Before the first time of a period, the last value still holds.
    pub fn every(self, period: impl IntoTime) -> Result<Self> {
        let (period, last) = (period.into_time()?, self.steps[self.steps.len() - 1].0);
        ensure!(
            last < period,
            "a timetable that repeats every {period} cannot have the time {last}"
        );
        Ok(Self { period: Some(period), ..self })
    }

    /// With each value multiplied.
    #[must_use]
    pub fn scaled(mut self, factor: f64) -> Self {
        self.steps.iter_mut().for_each(|step| step.1 *= factor);
        self
    }

    pub(crate) fn check(&self) -> Result {
        let odd = self.values().find(|value| !(0.0..=1e15).contains(value));
        odd.map_or(Ok(()), |value| anyhow::bail!("a timetable's values are from 0 up, not {value}"))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = f64> {
        self.steps.iter().map(|step| step.1)
    }

    pub(crate) fn greatest(&self) -> f64 {
        self.values().fold(0.0, f64::max)
    }

    /// Whether it has more than one value.
    #[doc(hidden)]
    #[inline]
    pub fn changes(&self) -> bool {
        self.steps.len() > 1 || self.steps[0].0 > Time::ZERO
    }

    /// The value at a time, and when the next takes its place.
    #[inline]
    pub(crate) fn at(&self, time: Time) -> (f64, Option<Time>) {
        if !self.changes() {
            return (self.steps[0].1, None);
        }
        let end = self.period.map(|period| time.next_beat(period, Time::ZERO));
        let start = end.zip(self.period).map_or(Time::ZERO, |(end, period)| end - period);
        let next = self.steps.partition_point(|step| start + step.0 <= time);
        let earlier = self.steps[..next].last().or(self.period.and(self.steps.last()));
        let later = self.steps.get(next).map(|step| start + step.0);
        (earlier.map_or(0.0, |step| step.1), later.or(end.map(|end| end + self.steps[0].0)))
    }

    /// Each value between two times, with how long it holds.
    #[inline]
    pub(crate) fn spans(&self, mut from: Time, to: Time) -> impl Iterator<Item = (f64, f64)> {
        std::iter::from_fn(move || {
            let (value, next) = (from < to).then(|| self.at(from))?;
            let (start, end) = (from, next.map_or(to, |next| next.min(to)));
            from = end;
            Some((value, (end - start).as_f64()))
        })
    }

    /// When the integral from a time on reaches an amount, if it does.
    pub(crate) fn reaches(&self, mut from: Time, mut amount: f64) -> Option<Time> {
        let mut steps = 0;
        loop {
            let (rate, next) = self.at(from);
            let span = next.map_or(f64::INFINITY, |next| (next - from).as_f64());
            if rate > 0.0 && amount <= rate * span {
                return Some(from + Time::new(amount / rate).ok()?).filter(|it| *it <= Time::MAX);
            }
            (from, amount) = (next.filter(|it| *it <= Time::MAX)?, amount - rate * span);
            steps += 1;
            if let Some(period) = self.period.filter(|_| steps == self.steps.len()) {
                let each: f64 = self.spans(Time::ZERO, period).map(|it| it.0 * it.1).sum();
                let periods = (amount / each).floor();
                from += Time::new(periods * period.as_f64()).ok()?;
                amount -= periods * each;
            }
        }
    }
}

macro_rules! constant {
    ($($number:ty)*) => {$(
        impl From<$number> for Timetable {
            fn from(value: $number) -> Self {
                Self { steps: vec![(Time::ZERO, value as f64)], period: None }
            }
        }
    )*};
}
constant!(f64 i32 u32 usize);

#[cfg(test)]
mod tests {
    use super::*;
    use rolecall_kernel::Rng;

    #[test]
    fn it_agrees_with_a_walk_in_whole_units() {
        let mut rng = Rng::new(1);
        for _ in 0..300 {
            let mut times = Vec::from_iter(0..10u32);
            rng.shuffle(&mut times);
            let count = 1 + rng.below(4);
            let steps = Vec::from_iter(times[..count].iter().map(|at| (*at, rng.below(3) as f64)));
            let (repeats, plain) = (rng.chance(0.5), Timetable::new(steps.clone()).unwrap());
            let timetable = if repeats { plain.every(10).unwrap() } else { plain };
            let value = |time: u32| {
                let within = if repeats { time % 10 } else { time };
                let latest = |up_to| steps.iter().filter(|it| it.0 <= up_to).max_by_key(|it| it.0);
                latest(within).or(latest(10).filter(|_| repeats)).map_or(0.0, |it| it.1)
            };
            let (from, amount) = (rng.below(30) as u32, rng.below(60) as f64 + 0.5);
            assert_eq!(timetable.at(Time::units(from)).0, value(from));
            let mut sum = 0.0;
            let unit = (from..2000).find(|time| {
                sum += value(*time);
                sum > amount
            });
            let reached = timetable.reaches(Time::units(from), amount);
            assert_eq!(reached.map(|it| it.as_f64() as u32), unit, "{timetable:?} {from} {amount}");
        }
    }
}
