//! A model's parameters. Reading one declares it, so its name, default and range stand in one place.

use crate::{
    store::{Column, recipe::Files},
    values::{number, plain, tidy},
};
use anyhow::Context;
use rolecall_input::{Given, InputError, Number, Unit, find, unknown};
use rolecall_kernel::Time;
use rolecall_resources::Distribution;
use rolecall_space::read_map_or_data;
use serde::Serialize;
use serde_json::{Map, Value};
use std::{ops::RangeInclusive, path::PathBuf, sync::Arc};

/// One declared parameter.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Param {
    /// Its name.
    pub name: String,
    /// Its value unless another is given.
    pub default: Value,
    /// The values that it can have, in words.
    pub allowed: String,
    /// Its unit, if it has one.
    pub unit: String,
    /// What it does.
    pub help: String,
    /// Whether it can change in a live run.
    pub live: bool,
    #[serde(skip)]
    pub(crate) value: Value,
    #[serde(skip)]
    pub(crate) kind: Kind,
    #[serde(skip)]
    pub(crate) former: Option<String>,
}

/// The values that a parameter can have, whatever the others are.
#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Whole(RangeInclusive<i128>),
    Real(RangeInclusive<f64>),
    /// A number in a range, or a distribution with its mean there.
    Varying(RangeInclusive<f64>),
    Seconds,
    Flag,
    Choice(Vec<String>),
    Text,
    Distribution,
    /// Of numbers only, or of any values.
    List(bool),
    File,
}

impl Kind {
    /// What a table's column of such values holds.
    pub fn column(&self) -> Column {
        match self {
            Self::Whole(range) if *range.end() > i64::MAX.into() => Column::Unsigned,
            Self::Whole(_) => Column::Whole,
            Self::Real(_) | Self::Varying(_) | Self::Seconds => Column::Real,
            Self::Flag => Column::Flag,
            Self::Choice(_) | Self::Text | Self::Distribution | Self::List(_) | Self::File => {
                Column::Text
            }
        }
    }

    /// A value as a run records it. That of a file is its path.
    pub fn read(&self, given: &Given) -> Result<Value, InputError> {
        Ok(match self {
            Self::Whole(range) => serde_json::json!(given.number(range.clone())?),
            Self::Real(range) => number(given.number(range.clone())?),
            Self::Varying(range) => varying_value(&varying(given, range)?),
            Self::Seconds => number(given.time(Unit::Second)?.as_f64()),
            Self::Flag => given.flag()?.into(),
            Self::Choice(words) => words[given.one_of("value", words)?].clone().into(),
            Self::Text => given.text.clone().into(),
            Self::Distribution => distribution(given)?.to_string().into(),
            Self::List(is_numeric) => list(given, *is_numeric)?,
            Self::File => given.path().to_string_lossy().into(),
        })
    }
}

pub(crate) fn distribution(given: &Given) -> Result<Distribution, InputError> {
    given.text.parse().map_err(|error| given.error(error))
}

fn varying(given: &Given, range: &RangeInclusive<f64>) -> Result<Distribution, InputError> {
    if !given.text.contains('(') {
        return distribution(&given.with(&given.number(range.clone())?.to_string()));
    }
    let (low, high, read) = (range.start(), range.end(), distribution(given)?);
    match (range.contains(&read.mean()), read.is_never_negative()) {
        (true, true) => Ok(read),
        (false, _) => Err(given.must_be(format!("from {low} to {high} on average"))),
        _ => Err(given.error("may give a number below 0; try `lognormal(mean=…, sd=…)`")),
    }
}

fn varying_value(it: &Distribution) -> Value {
    if it.is_constant() { number(it.mean()) } else { it.to_string().into() }
}

/// It is written as in JSON, or as items between commas.
fn list(given: &Given, is_numeric: bool) -> Result<Value, InputError> {
    let items = serde_json::from_str::<Vec<Value>>(&given.text).unwrap_or_else(|_| {
        let items = given.text.trim_matches(['[', ']']).split(',').map(str::trim);
        let item = |text: &str| text.parse().unwrap_or_else(|_| text.trim_matches('\'').into());
        items.filter(|it| !it.is_empty()).map(item).collect()
    });
    match is_numeric && !items.iter().all(Value::is_number) {
        true => Err(given.must_be("a list of numbers, such as [1, 2.5]")),
        false => Ok(items.into_iter().map(tidy).collect()),
    }
}

/// A file of a model's data, which all its runs share.
#[derive(Clone)]
pub struct Input {
    pub path: PathBuf,
    pub text: Arc<str>,
}

/// A file that a parameter names. Its text is recorded with the run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TextFile {
    /// Where it was read, for error messages.
    pub path: PathBuf,
    /// What it holds.
    pub text: String,
}

/// The values that a user gave, for [`Model::new`](crate::Model::new) to read.
///
/// A bad value reads as the default, and is reported when `new` returns.
pub struct Params<'a> {
    given: &'a [(Given, Given)],
    declared: Vec<Param>,
    files: Files,
    error: Option<InputError>,
}

/// The parameters of a model that took them all.
pub(crate) struct Setting {
    pub params: Vec<Param>,
    pub files: Files,
}

impl Setting {
    pub fn values(&self) -> Map<String, Value> {
        self.params.iter().map(|param| (param.name.clone(), param.value.clone())).collect()
    }
}

impl<'a> Params<'a> {
    /// The `files` of an earlier setting are not read again.
    pub(crate) fn new(given: &'a [(Given, Given)], files: Files) -> Self {
        Self { given, declared: Vec::new(), files, error: None }
    }

    fn given(&self, name: &str) -> Option<&'a Given> {
        let latest = self.given.iter().rfind(|(key, _)| find(&key.text, &[name]).is_some());
        latest.map(|(_, value)| value)
    }

    fn read<T: Serialize>(
        &mut self,
        [name, allowed, unit, help]: [&str; 4],
        kind: Kind,
        default: T,
        read: impl FnOnce(&Given) -> Result<T, InputError>,
    ) -> T {
        let json = |value: &T| tidy(serde_json::json!(value));
        let read = self.given(name).map(read).transpose().unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            None
        });
        let [name, allowed, unit, help] = [name, allowed, unit, help].map(String::from);
        let value = json(read.as_ref().unwrap_or(&default));
        self.declared.push(Param {
            name,
            default: json(&default),
            allowed,
            unit,
            help,
            live: false,
            value,
            kind,
            former: None,
        });
        read.unwrap_or(default)
    }

    fn check_default(&mut self, name: &str, fits: bool, allowed: &str) {
        if !fits && self.given(name).is_none() {
            let why = format!("the default of `{name}` is not among its values, {allowed}");
            self.error.get_or_insert(InputError::new(why));
        }
    }

    /// A whole or a real number.
    pub fn number<T: Number + Serialize>(
        &mut self,
        name: &str,
        default: T,
        range: RangeInclusive<T>,
        unit: &str,
        help: &str,
    ) -> T {
        let allowed = format!("{} to {}", range.start(), range.end());
        let ends = [range.start(), range.end()].map(T::to_string);
        let kind = match T::IS_WHOLE {
            true => Kind::Whole(ends[0].parse().unwrap_or(0)..=ends[1].parse().unwrap_or(0)),
            false => Kind::Real(ends[0].parse().unwrap_or(0.0)..=ends[1].parse().unwrap_or(0.0)),
        };
        self.check_default(name, range.contains(&default), &allowed);
        self.read([name, &allowed, unit, help], kind, default, |given| given.number(range))
    }

    /// True or false.
    pub fn flag(&mut self, name: &str, default: bool, help: &str) -> bool {
        self.read([name, "true, false", "", help], Kind::Flag, default, Given::flag)
    }

    /// One of some words.
    pub fn choice<'w>(
        &mut self,
        name: &str,
        default: &'w str,
        words: &[&'w str],
        help: &str,
    ) -> &'w str {
        let read = |given: &Given| given.one_of("value", words).map(|at| words[at]);
        let kind = Kind::Choice(words.iter().map(ToString::to_string).collect());
        self.check_default(name, words.contains(&default), &words.join(", "));
        self.read([name, &words.join(", "), "", help], kind, default, read)
    }

    /// Any text.
    pub fn text(&mut self, name: &str, default: &str, help: &str) -> String {
        self.read([name, "text", "", help], Kind::Text, default.into(), |given| {
            Ok(given.text.clone())
        })
    }

    /// A time in seconds, which users may also write like `15m` or `2h`.
    pub fn seconds(&mut self, name: &str, default: Time, help: &str) -> Time {
        let read = |given: &Given| given.time(Unit::Second).map(Time::as_f64);
        let seconds = self.read(
            [name, "like 90s, 15m or 2h", "s", help],
            Kind::Seconds,
            default.as_f64(),
            read,
        );
        Time::new(seconds).unwrap_or(default)
    }

    /// A distribution, such as `lognormal(mean=20, sd=10)`, or a number that never varies.
    ///
    /// # Panics
    /// If the default is none.
    pub fn distribution(
        &mut self,
        name: &str,
        default: &str,
        unit: &str,
        help: &str,
    ) -> Distribution {
        let default = default.parse().unwrap_or_else(|error| panic!("{error}"));
        self.read([name, "a distribution", unit, help], Kind::Distribution, default, distribution)
    }

    /// A time or a length: a number in a range, or a distribution with its mean there. Unlike a
    /// [`distribution`](Self::distribution), it can be varied over a range.
    pub fn varying(
        &mut self,
        name: &str,
        default: f64,
        range: RangeInclusive<f64>,
        unit: &str,
        help: &str,
    ) -> Distribution {
        let allowed = format!("{} to {}, or a distribution", range.start(), range.end());
        self.check_default(name, range.contains(&default), &allowed);
        let kind = Kind::Varying(range);
        let value = self
            .read([name, &allowed, unit, help], kind.clone(), number(default), |it| kind.read(it));
        plain(&value).parse().expect("it was read as one")
    }

    /// If all items of its default are numbers, so must those of any other value be.
    #[doc(hidden)]
    pub fn list(&mut self, name: &str, default: &[Value], unit: &str, help: &str) -> Value {
        let is_numeric = !default.is_empty() && default.iter().all(Value::is_number);
        let default = default.iter().cloned().map(tidy).collect();
        self.read([name, "a list", unit, help], Kind::List(is_numeric), default, |it| {
            list(it, is_numeric)
        })
    }

    /// A text file of up to 512 MiB, or none. The text of a PBF file of OpenStreetMap is its roads as GeoJSON.
    pub fn file(&mut self, name: &str, help: &str) -> Option<TextFile> {
        let Input { path, text } = self.file_or(name, &Given::new("", ""), help)?;
        Some(TextFile { path, text: text.to_string() })
    }

    pub(crate) fn file_or(&mut self, name: &str, default: &Given, help: &str) -> Option<Input> {
        self.read([name, "a file", "", help], Kind::File, default.text.clone(), |it| {
            Ok(it.text.clone())
        });
        let given = Some(self.given(name).unwrap_or(default)).filter(|it| !it.text.is_empty())?;
        self.input(name, given).map_err(|error| _ = self.error.get_or_insert(error)).ok()
    }

    /// Reads a file, unless its text is known under `key`, and records it.
    pub(crate) fn input(&mut self, key: &str, given: &Given) -> Result<Input, InputError> {
        let path = given.path();
        if !self.files.contains_key(key) {
            self.files.insert(
                key.into(),
                read_map_or_data(&path).map_err(|error| given.error(error))?.into(),
            );
        }
        Ok(Input { path, text: self.files[key].clone() })
    }

    /// Reads the fields of a type that derives `Params`.
    pub fn fields<M: 'static>(&mut self) -> anyhow::Result<M> {
        let name = std::any::type_name::<M>();
        let derived = super::derived::Derived::of::<M>();
        let derived =
            derived.with_context(|| format!("`{name}` needs `#[derive(Params)]`, or a `new`"))?;
        Ok(*(derived.read)(self).downcast().expect("found by type"))
    }

    /// Records a hash of the model's code, where that is no part of the program.
    #[doc(hidden)]
    pub fn note_code(&mut self, hash: &str) {
        self.files.insert("the model's code".into(), hash.into());
    }

    pub(super) fn make_latest_live(&mut self) {
        self.declared.last_mut().into_iter().for_each(|param| param.live = true);
    }

    /// Gives the value that a new parameter has in the runs and checkpoints that were stored without it.
    pub fn formerly(&mut self, name: &str, value: impl std::fmt::Display) {
        let param = self.declared.iter_mut().find(|param| param.name == name);
        param.into_iter().for_each(|param| param.former = Some(value.to_string()));
    }

    /// Refuses a parameter's value unless `holds`. The error reads "must be" and then `allowed`.
    pub fn require(&mut self, name: &str, holds: bool, allowed: impl std::fmt::Display) {
        if !holds {
            let value = self.declared.iter().find(|param| param.name == name);
            let default = Given::new(name, value.map_or(&Value::Null, |param| &param.value));
            let error = self.given(name).unwrap_or(&default).must_be(allowed);
            self.error.get_or_insert(error);
        }
    }

    /// Reports the mistake that is likeliest to be the cause of the others.
    pub(crate) fn finish(self, failure: Option<&anyhow::Error>) -> Result<Setting, InputError> {
        let names: Vec<_> = self.declared.iter().map(|param| &param.name).collect();
        // A model that gave up early has not declared all its parameters.
        let stray = self.given.iter().find(|(key, _)| find(&key.text, &names).is_none());
        if let Some((key, _)) = stray.filter(|_| failure.is_none()) {
            return Err(key.error(unknown("parameter", &key.text, &names)));
        }
        let error = self.error.or(failure.map(|error| InputError::new(format!("{error:#}"))));
        error.map_or(Ok(Setting { params: self.declared, files: self.files }), Err)
    }
}
