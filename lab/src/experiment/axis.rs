//! One thing that an experiment varies, with its values.

use super::variants;
use crate::{
    Run,
    model::params::Kind,
    store::{Column, recipe::Files},
    values::{ALL_ROLES, number, plain},
};
use rolecall_input::{Given, Result, Unit, find, unknown};
use rolecall_space::read_map_or_data;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::HashSet;

/// The most values of one axis, or settings that are sampled or listed.
pub(super) const MAX_VALUES: usize = 1_000_000;

#[derive(Serialize)]
pub(crate) struct Axis {
    /// A parameter, `activator`, or some roles.
    pub key: String,
    pub is_policy: bool,
    pub unit: String,
    /// With `is_span`, the two ends.
    pub values: Vec<Value>,
    is_span: bool,
    #[serde(skip)]
    pub column: Column,
    /// By path, for a parameter that names a file.
    pub files: Files,
}

/// Splits at the commas that are outside brackets.
fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    text.split(move |c| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        c == ',' && depth <= 0
    })
}

/// The ends and any step of an item that is a range.
fn range(item: &Given) -> Option<([Given; 2], Option<Given>)> {
    let (span, step) =
        item.split(':').map_or((item.clone(), None), |(span, step)| (span, Some(step)));
    let (low, high) = span.text.split_once("..")?;
    Some(([item.with(low), item.with(high.trim_start_matches('='))], step))
}

/// A number with just enough decimals to be told from one that is `step` away.
fn rounded(value: f64, step: f64, more: usize) -> f64 {
    let decimals = (-step.log10()).ceil().clamp(0.0, 300.0) as usize + more;
    format!("{value:.decimals$}").parse().unwrap_or(value)
}

/// A whole number in full, which a float would round from 2⁵³ on.
fn whole(value: &Value) -> i128 {
    value.as_number().and_then(serde_json::Number::as_i128).unwrap_or_default()
}

impl Axis {
    fn is_whole(&self) -> bool {
        matches!(self.column, Column::Whole | Column::Unsigned)
    }

    /// It has no values yet.
    pub fn new(key: &Given, probe: &Run) -> Result<Self> {
        let params = &probe.model.setting.params;
        let mut names = Vec::from_iter(params.iter().map(|param| &*param.name));
        let param = find(&key.text, &names).map(|at| &params[at]);
        let (unit, values, files) = Default::default();
        let (is_policy, is_span) = (param.is_none(), false);
        let column = param.map_or(Column::Text, |param| param.kind.column());
        let mut it =
            Self { key: key.text.clone(), is_policy, unit, values, is_span, column, files };
        if let Some(param) = param {
            (it.key, it.unit) = (param.name.clone(), param.unit.clone());
        } else if !key.text.contains('/') {
            names.push(ALL_ROLES);
            find(&key.text, &[ALL_ROLES, "activators", "policy", "schedule"])
                .ok_or_else(|| key.error(unknown("parameter", &key.text, &names)))?;
            it.key = ALL_ROLES.into();
        }
        Ok(it)
    }

    fn kind<'a>(&self, probe: &'a Run) -> Option<&'a Kind> {
        probe.model.setting.params.iter().find(|it| it.name == self.key).map(|it| &it.kind)
    }

    /// Checks one value.
    pub fn value(&mut self, item: &Given, probe: &Run) -> Result<Value> {
        let Some(kind) = self.kind(probe) else {
            let (mut editor, roles) =
                (probe.editor(), Some(item.with(&self.key)).filter(|_| self.key != ALL_ROLES));
            match item.split('=').filter(|_| roles.is_none()) {
                Some((roles, policy)) => editor.set(Some(&roles), &policy)?,
                None if roles.is_none() && variants::is_arrangement(&item.text) => {}
                None => editor.set(roles.as_ref(), item)?,
            }
            return editor.check().map(|()| item.text.clone().into());
        };
        let value = kind.read(item)?;
        if value.is_string() {
            self.column = Column::Text;
        }
        if matches!(kind, Kind::File) && !self.files.contains_key(&plain(&value)) {
            self.files.insert(
                plain(&value),
                read_map_or_data(&item.path()).map_err(|error| item.error(error))?.into(),
            );
        }
        Ok(value)
    }

    pub fn read(key: &Given, given: &[Given], probe: &Run, is_sampled: bool) -> Result<Self> {
        let items = given.iter().flat_map(|it| split_list(&it.text).map(|item| it.with(item)));
        let (items, mut it) =
            (Vec::from_iter(items.filter(|item| !item.text.is_empty())), Self::new(key, probe)?);
        items.iter().try_for_each(|item| it.add(item, probe, is_sampled && items.len() == 1))?;
        let mut seen = HashSet::new();
        match it.values.iter().find(|value| !seen.insert(*value)) {
            Some(value) => Err(key.error(format!("`{}` has the value {value} twice", it.key))),
            None if it.values.is_empty() => Err(key.error(format!("`{}` has no values", it.key))),
            None => Ok(it),
        }
    }

    fn add(&mut self, item: &Given, probe: &Run, may_span: bool) -> Result<()> {
        let kind = self.kind(probe).filter(|it| {
            matches!(it, Kind::Whole(_) | Kind::Real(_) | Kind::Varying(_) | Kind::Seconds)
        });
        let Some((kind, (ends, step))) = kind.zip(range(item)) else {
            return self.value(item, probe).map(|value| self.values.push(value));
        };
        let ends = [kind.read(&ends[0])?, kind.read(&ends[1])?];
        if ends.iter().any(Value::is_string) {
            return Err(item.must_be("a range of numbers"));
        }
        let [low, high] = ends.each_ref().map(|end| end.as_f64().unwrap_or_default());
        let step = match step {
            _ if low > high => return Err(item.must_be("a range from its lower end to its higher")),
            Some(step) if matches!(kind, Kind::Seconds) => step.period(Unit::Second)?.as_f64(),
            Some(step) if self.is_whole() => step.number(1..=u64::MAX)? as f64,
            Some(step) => Some(step.number(0.0..=1e15)?)
                .filter(|step| *step > 0.0)
                .ok_or_else(|| step.must_be("a step above 0"))?,
            None if may_span && low < high => {
                (self.values, self.is_span) = (ends.into(), true);
                return Ok(());
            }
            None if self.is_whole()
                || (ends.iter().all(|end| !end.is_f64()) && high - low > 1.0) =>
            {
                1.0
            }
            None => return Err(item.must_be("a range with a step, such as 0..1:0.1")),
        };
        let whole = self.is_whole().then(|| ends.each_ref().map(whole));
        let steps = match whole {
            Some([low, high]) => ((high - low) / step as i128) as f64,
            None => ((high - low) / step + 1e-9).floor(),
        };
        if self.values.len() as f64 + steps >= MAX_VALUES as f64 {
            return Err(item.error(format!("an axis has at most {MAX_VALUES} values")));
        }
        let value = |at: usize| match whole {
            Some([low, _]) => json!(low + at as i128 * step as i128),
            None => number(rounded(low + at as f64 * step, step, 9).clamp(low, high)),
        };
        self.values.extend((0..=steps as usize).map(value));
        Ok(())
    }

    pub fn describe(&self) -> String {
        Vec::from_iter(self.values.iter().map(plain)).join(if self.is_span { " to " } else { ", " })
    }

    /// The value at a share of the way, which is in one of `strata`.
    pub fn at(&self, share: f64, strata: usize) -> Value {
        let [low, high] =
            [0, 1].map(|at| self.values.get(at).and_then(Value::as_f64).unwrap_or_default());
        match (self.is_span, self.is_whole()) {
            (true, true) => {
                let [low, high] = [0, 1].map(|at| whole(&self.values[at]));
                json!(high.min(low + (share * (high - low + 1) as f64) as i128))
            }
            (true, false) => {
                number(rounded(low + share * (high - low), (high - low) / strata as f64, 2))
            }
            _ => self.values[(share * self.values.len() as f64) as usize].clone(),
        }
    }
}
