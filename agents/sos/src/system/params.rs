//! A system's parameters. A name stands for its value wherever a number or a time can, and the first
//! such place says what kind of value it is.

use super::{MAX_COMPONENTS, read::named};
use rolecall_input::{Fields, Given, Result, Unit, find, unknown};
use rolecall_kernel::Time;
use rolecall_resources::Distribution;
use std::{cell::RefCell, ops::RangeInclusive};

pub(super) const MAX_QUANTITY: f64 = 1e15;
/// The keys of a file that are set like parameters.
pub(super) const SETTINGS: [&str; 3] = ["objective", "repair", "after_recovery"];

/// What a parameter stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Usage {
    /// A number of things.
    Count,
    /// Any number, with its unit.
    Quantity(String),
    /// Seconds.
    Time,
    /// Times that vary.
    Distribution,
}

/// One entry of `[params]`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Parameter {
    pub name: String,
    pub usage: Usage,
    pub value: Given,
    /// Of a count or a quantity.
    pub range: RangeInclusive<f64>,
    pub help: String,
}

struct Declared {
    name: Given,
    value: Given,
    ends: [Option<Given>; 2],
    help: String,
    usage: RefCell<Option<Usage>>,
}

/// Reads numbers and times, or the parameters that stand for them.
pub(super) struct Values(Vec<Declared>);

impl Values {
    /// What is `set` takes the place of the file's values.
    pub fn new(file: &Fields, set: &[(&str, Given)]) -> Result<Self> {
        let mut all = Vec::new();
        for (name, node) in named(file, "params", 1000, &SETTINGS)? {
            let is_word = name.text.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
            if !is_word || !name.text.starts_with(char::is_alphabetic) {
                return Err(name.must_be("one word that begins with a letter"));
            }
            let table = node.is_table().then(|| node.fields(&["default", "min", "max", "help"]));
            let table = table.transpose()?;
            let get = |key| table.as_ref().map_or(Ok(None), |it| Ok(it.value(key)?.cloned()));
            let default = table.as_ref().map_or(Ok(node), |it| it.need("default"))?.value()?;
            all.push(Declared {
                name: name.clone(),
                value: set.iter().find(|it| it.0 == name.text).map_or(default, |it| &it.1).clone(),
                ends: [get("min")?, get("max")?],
                help: get("help")?.map(|it| it.text).unwrap_or_default(),
                usage: RefCell::new(None),
            });
        }
        Ok(Self(all))
    }

    fn declared(&self, name: &str) -> Option<&Declared> {
        find(name, &Vec::from_iter(self.0.iter().map(|it| &it.name.text))).map(|at| &self.0[at])
    }

    fn resolve<'a>(&'a self, given: &'a Given, usage: Usage) -> Result<&'a Given> {
        let is_name = given.text.trim_start().starts_with(char::is_alphabetic)
            && given.text.parse::<f64>().is_err();
        let Some(param) = is_name.then(|| self.declared(&given.text)) else { return Ok(given) };
        let names = || Vec::from_iter(self.0.iter().map(|it| &it.name.text));
        let param =
            param.ok_or_else(|| given.error(unknown("parameter", &given.text, &names())))?;
        let mut known = param.usage.borrow_mut();
        let is_time = |usage: &Usage| matches!(usage, Usage::Time | Usage::Distribution);
        if known.as_ref().is_some_and(|known| is_time(known) != is_time(&usage)) {
            return Err(given.error(format!("`{}` stands for a time and for a number", given.text)));
        } else if known.is_none() || usage == Usage::Count {
            *known = Some(usage);
        }
        Ok(&param.value)
    }

    pub fn count(&self, given: &Given, most: usize) -> Result<usize> {
        self.resolve(given, Usage::Count)?.number(0..=most)
    }

    pub fn number(&self, given: &Given, range: RangeInclusive<f64>) -> Result<f64> {
        self.resolve(given, Usage::Quantity(String::new()))?.number(range)
    }

    /// A number, and perhaps the unit of its capacity.
    pub fn quantity(&self, given: &Given, (name, unit): &(String, String)) -> Result<f64> {
        let given = self.resolve(given, Usage::Quantity(unit.clone()))?;
        let (number, written) = split_unit(given);
        if written.starts_with(',') {
            return Err(given.must_be("written with a decimal point and no comma"));
        } else if !written.is_empty() && written.replace(' ', "") != unit.replace(' ', "") {
            let written = written.trim();
            return Err(given
                .error(format!("mismatched units: {name} is in `{unit}`, not `{written:.60}`")));
        }
        number.number(0.0..=MAX_QUANTITY)
    }

    pub fn time(&self, given: &Given) -> Result<Time> {
        self.resolve(given, Usage::Time)?.time(Unit::Second)
    }

    pub fn period(&self, given: &Given) -> Result<Time> {
        self.resolve(given, Usage::Time)?.period(Unit::Second)
    }

    /// The time under a key, if there is one.
    pub fn time_at(&self, fields: &Fields, key: &str) -> Result<Option<Time>> {
        fields.value(key)?.map(|given| self.time(given)).transpose()
    }

    /// A distribution of seconds. A time alone is the mean of the `usual` one, such as `exponential(mean=`.
    pub fn distribution(&self, given: &Given, usual: &str) -> Result<Distribution> {
        let is_form = |given: &Given| given.text.contains('(');
        let given = match self.declared(&given.text) {
            Some(param) if is_form(&param.value) => self.resolve(given, Usage::Distribution)?,
            _ => given,
        };
        let text = match given.text.split_once('(') {
            Some((name, rest)) => format!("{name}({}", self.in_seconds(given, rest)?),
            None => format!("{usual}{})", self.period(given)?.as_f64()),
        };
        let read: Distribution = text.parse().map_err(|error| given.error(error))?;
        if !read.is_never_negative() {
            return Err(given.error("may give a time below 0; try `lognormal(mean=…, sd=…)`"));
        } else if !(1e-3..=Time::MAX.as_f64()).contains(&read.mean()) {
            return Err(given.must_be("from a millisecond to 285 years on average"));
        }
        Ok(read)
    }

    /// A distribution's arguments, with seconds for each time and each parameter among them.
    fn in_seconds(&self, given: &Given, arguments: &str) -> Result<String> {
        let (mut text, mut key) = (String::new(), "");
        for part in arguments.split_inclusive([',', '=', ')']) {
            let word = part.trim_end_matches([',', '=', ')']);
            let (end, word) = (&part[word.len()..], given.with(word));
            let is_key = end == "=" && word.text.starts_with(char::is_alphabetic);
            let is_plain = |it: &str| it.is_empty() || it.parse::<f64>().is_ok();
            text += &match key.trim() {
                _ if is_key || word.text.split(' ').all(is_plain) => word.text,
                "shape" | "mu" | "sigma" | "rate" => self.number(&word, -1e15..=1e15)?.to_string(),
                _ => self.time(&word)?.as_f64().to_string(),
            };
            text += end;
            key = if is_key { part.trim_end_matches('=') } else { "" };
        }
        Ok(text)
    }

    /// Once all is read. A parameter that stands for nothing would be varied in vain.
    pub fn finish(self) -> Result<Vec<Parameter>> {
        let parameter = |Declared { name, value, ends, help, usage }| {
            let unused = || name.error(format!("the parameter `{}` is used nowhere", name.text));
            let usage = usage.into_inner().ok_or_else(unused)?;
            let (most, value) = match usage {
                Usage::Count => (MAX_COMPONENTS as f64, value),
                Usage::Quantity(_) => (MAX_QUANTITY, split_unit(&value).0),
                _ => match ends.iter().flatten().next() {
                    Some(end) => return Err(end.error("goes only with counts and quantities")),
                    None => (0.0, value),
                },
            };
            let end = |at: usize, or| ends[at].as_ref().map_or(Ok(or), |it| it.number(0.0..=most));
            let range = end(0, 0.0)?..=end(1, most)?;
            Ok(Parameter { name: name.text, usage, value, range, help })
        };
        self.0.into_iter().map(parameter).collect()
    }
}

fn split_unit(given: &Given) -> (Given, &str) {
    let text = given.text.trim();
    let is_number = |end: &usize| {
        text.is_char_boundary(*end) && text[..*end].replace('_', "").parse::<f64>().is_ok()
    };
    let end = (1..=text.len().min(400)).rfind(is_number).unwrap_or(text.len());
    (given.with(&text[..end]), &text[end..])
}
