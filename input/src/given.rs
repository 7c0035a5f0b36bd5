//! One value as a user wrote it, and the ways to read it.

use crate::{InputError, Result, Unit, find, quote, unknown};
use rolecall_kernel::{IntoTime, Time};
use std::{
    fmt::Display,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

/// A value with the place where it was written.
#[derive(Clone, Debug)]
pub struct Given {
    /// The value.
    pub text: String,
    /// The file and line, unless it is from a flag.
    pub(crate) line: Option<(Arc<Path>, usize)>,
    /// The flag or the key.
    pub(crate) key: String,
}

/// A type that a numeric parameter can have.
#[diagnostic::on_unimplemented(
    note = "a parameter is an `f64`, or a whole number such as a `usize`"
)]
pub trait Number: Sealed + Copy + PartialOrd + Display + FromStr {
    #[doc(hidden)]
    const IS_WHOLE: bool;
}

pub trait Sealed {}

macro_rules! numbers {
    ($is_whole:literal: $($number:ty)*) => {$(
        impl Sealed for $number {}
        impl Number for $number {
            const IS_WHOLE: bool = $is_whole;
        }
    )*};
}
numbers!(true: u8 u16 u32 u64 usize i32 i64 i128);
numbers!(false: f64);

/// A whole number in plain digits. It is never a float on the way, which would round large ones.
pub(crate) fn digits(text: &str) -> Option<String> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    let kept = all.trim_end_matches('0');
    if kept.trim_start_matches(['+', '-']).is_empty() {
        return Some("0".into());
    }
    let zeros = i64::from(exponent.parse::<i32>().ok()?) + whole.len() as i64 - kept.len() as i64;
    (0..40).contains(&zeros).then(|| kept.to_string() + &"0".repeat(zeros as usize))
}

/// Reads a whole number that is not negative, for a parser of command lines.
pub fn whole<T: TryFrom<u64>>(text: &str) -> std::result::Result<T, String> {
    let number = Given::new("", text).number(0..=u64::MAX).map_err(|error| error.to_string())?;
    T::try_from(number).map_err(|_| "it is too large".into())
}

impl Given {
    /// A value that came with a flag, or from a program.
    pub fn new(flag: &str, text: impl Display) -> Self {
        Self { text: text.to_string(), line: None, key: flag.into() }
    }

    /// A value on a line of a file.
    pub fn in_file(file: &Path, line: usize, key: &str, text: &str) -> Self {
        Self { text: text.into(), line: Some((file.into(), line)), key: key.into() }
    }

    /// Another text from the same place, such as a part of this one.
    pub fn with(&self, text: &str) -> Self {
        Self { text: text.trim().into(), line: self.line.clone(), key: self.key.clone() }
    }

    /// Whether it is from a file, so that a flag may override it.
    pub fn is_in_file(&self) -> bool {
        self.line.is_some()
    }

    /// The two sides of the first `separator`.
    pub fn split(&self, separator: char) -> Option<(Self, Self)> {
        self.text.split_once(separator).map(|(left, right)| (self.with(left), self.with(right)))
    }

    /// An error at this place.
    pub fn error(&self, message: impl Display) -> InputError {
        let line = self.line.iter().map(|(file, line)| format!("{}:{line}: ", file.display()));
        let key = Some(&self.key).filter(|key| !key.is_empty()).map(|key| format!("{key}: "));
        InputError::new(format!("{}{message}", line.chain(key).collect::<String>()))
    }

    /// An error that says what the value must be.
    pub fn must_be(&self, allowed: impl Display) -> InputError {
        self.error(format!("must be {allowed}, not {}", quote(&self.text)))
    }

    /// A number in a range. A whole number may be written `1e6`, `1_000_000` or `40.0`.
    pub fn number<T: Number>(&self, range: RangeInclusive<T>) -> Result<T> {
        let text = self.text.trim().replace('_', "");
        let real = text.parse::<f64>().ok().filter(|real| real.is_finite());
        let text = if T::IS_WHOLE { digits(&text) } else { Some(text) };
        let number = real.and(text).and_then(|text| text.parse().ok());
        let kind = if T::IS_WHOLE { "a whole number" } else { "a number" };
        let allowed = || format!("{kind} from {} to {}", range.start(), range.end());
        number.filter(|number| range.contains(number)).ok_or_else(|| self.must_be(allowed()))
    }

    /// A share above 0, written like `0.95` or `95%`.
    pub fn share(&self) -> Result<f64> {
        let read = match self.text.trim().strip_suffix('%') {
            Some(percent) => self.with(percent).number(0.0..=100.0).map(|it| it / 100.0),
            None => self.number(0.0..=1.0),
        };
        read.ok()
            .filter(|it| *it > 0.0)
            .ok_or_else(|| self.must_be("above 0 and at most 1, or like 95%"))
    }

    /// True or false.
    pub fn flag(&self) -> Result<bool> {
        let at = find(&self.text, &["false", "true", "no", "yes", "off", "on", "0", "1"]);
        at.map(|at| at % 2 == 1).ok_or_else(|| self.must_be("true or false"))
    }

    /// A time. Unless the unit is the step, it may also be written like `90s`, `1h 30m` or `08:30`.
    pub fn time(&self, unit: Unit) -> Result<Time> {
        let text = self.text.trim().to_lowercase();
        let text = match text.split_once(':') {
            Some((hours, minutes)) if minutes.len() == 2 => format!("{hours}h {minutes}m"),
            _ => text,
        };
        let time = match (text.replace('_', "").parse::<f64>(), unit.seconds()) {
            (Ok(units), _) => Time::new(units).ok(),
            (_, Some(seconds)) => {
                humantime::parse_duration(&text).ok().and_then(|it| (it / seconds).into_time().ok())
            }
            _ => None,
        };
        time.ok_or_else(|| match unit {
            Unit::Step => self.must_be(format!("a number of steps from 0 to {}", Time::MAX)),
            _ => {
                self.must_be(format!("0 to {} {}s, or like 90s, 15m or 2h", Time::MAX, unit.name()))
            }
        })
    }

    /// Like [`time`](Self::time), but not zero.
    pub fn period(&self, unit: Unit) -> Result<Time> {
        let period = Some(self.time(unit)?).filter(|period| *period > Time::ZERO);
        period.ok_or_else(|| self.must_be(format!("at least {}", Time::TICK)))
    }

    /// Which of `names` it is.
    pub fn one_of(&self, what: &str, names: &[impl AsRef<str>]) -> Result<usize> {
        find(&self.text, names).ok_or_else(|| self.error(unknown(what, &self.text, names)))
    }

    /// A path. In a file it is relative to that file, and may have Windows's separators.
    pub fn path(&self) -> PathBuf {
        match &self.line {
            Some((file, _)) => file.with_file_name("").join(self.text.replace('\\', "/")),
            None => self.text.clone().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(text: &str) -> Given {
        Given::new("--set x", text)
    }

    #[test]
    fn whole_numbers_are_read_exactly_in_any_spelling() {
        for text in ["1000", " 1_000 ", "1e3", "1000.0", "+1000", "1.0E+03", "10000e-1", ".1e4"] {
            assert_eq!(given(text).number(0..=u64::MAX), Ok(1000));
        }
        assert_eq!(given("18446744073709551615").number(0..=u64::MAX), Ok(u64::MAX));
        assert_eq!(
            given("1.2345678901234567e19").number(0..=u64::MAX),
            Ok(12_345_678_901_234_567_000)
        );
        assert_eq!(["-0.0", "-2e1"].map(|it| given(it).number(-99..=0)), [Ok(0), Ok(-20)]);
        let near = "1.00000000000000000001";
        for text in
            ["1.5", "-1", "nan", "inf", "", "2e19", "15e-1", near, "18446744073709551616", "1,000"]
        {
            assert!(given(text).number(0..=u64::MAX).is_err(), "{text}");
        }
    }

    #[test]
    fn numbers_that_are_not_finite_are_refused_whatever_the_range() {
        for text in ["nan", "inf", "-inf", "1e999"] {
            assert!(given(text).number(f64::NEG_INFINITY..=f64::INFINITY).is_err(), "{text}");
        }
    }

    #[test]
    fn times_are_read_in_the_unit_of_the_model() {
        assert_eq!(
            ["8h", "08:00", "480"].map(|it| given(it).time(Unit::Minute)),
            [const { Ok(Time::units(480)) }; 3]
        );
        for text in ["5400", "90m", "90M", "1h 30m", "1.5h", "90 min"] {
            assert_eq!(given(text).time(Unit::Second), Ok(Time::units(5400)), "{text}");
        }
        let error = given("2h").time(Unit::Step).unwrap_err().to_string();
        assert_eq!(error, "--set x: must be a number of steps from 0 to 9000000000, not `2h`");
    }

    #[test]
    fn a_typo_gets_the_nearest_name_and_control_characters_are_escaped() {
        let names = ["meadow/sheep", "meadow/wolf"];
        assert_eq!(given("Meadow/Wolf").one_of("role", &names), Ok(1));
        let error = given("wolves\x1b").one_of("role", &names).unwrap_err().to_string();
        assert!(error.contains("`wolves\\u{1b}`; did you mean `meadow/wolf`?"), "{error}");
    }
}
