//! A scripted model's parameters, whose names may stand for their values in its file.

use super::data::{Cache, Rows};
use crate::{
    Params,
    model::params::{Input, distribution},
};
use rolecall_input::{Given, Node, Number, Result, unknown};
use serde_json::{Map, Value, json};
use std::ops::RangeInclusive;

/// The most cells of a file that scripts are given whole.
const MAX_CELLS: usize = 1_000_000;

pub struct Values<'p, 'a> {
    params: &'p mut Params<'a>,
    pub cache: &'p Cache,
    /// Each is live until something that is built once has used it.
    list: Vec<(String, Value, bool)>,
    /// Each parameter that is a file, with whether the set-up has used it.
    files: Vec<(String, Option<Input>, bool)>,
}

/// Such as `gamma(mean=1, sd=2)`, and unlike `Oslo (old)`.
fn is_call(text: &str) -> bool {
    text.ends_with(')')
        && text.split_once('(').is_some_and(|it| it.0.chars().all(char::is_alphabetic))
}

impl<'p, 'a> Values<'p, 'a> {
    pub fn new(
        declared: &[(Given, Node)],
        params: &'p mut Params<'a>,
        cache: &'p Cache,
    ) -> Result<Self> {
        let mut values = Self { params, cache, list: Vec::new(), files: Vec::new() };
        declared
            .iter()
            .try_for_each(|(name, node)| values.declare(&name.text, node))
            .map(|()| values)
    }

    fn declare(&mut self, name: &str, node: &Node) -> Result<()> {
        let params = &mut *self.params;
        if let Some(file) = node.get("file") {
            let help = node.fields(&["file", "help"])?.value("help")?.map_or("", |it| &it.text);
            self.files.push((name.into(), params.file_or(name, file.value()?, help), false));
            return Ok(());
        }
        let keys = ["default", "min", "max", "choices", "unit", "help", "live", "file"];
        let table = node.is_table().then(|| node.fields(&keys)).transpose()?;
        let get = |key| table.as_ref().map_or(Ok(None), |table| table.value(key));
        let text = |key| get(key).map(|it| it.map_or("", |it| &*it.text));
        let default = table.as_ref().map_or(Ok(node), |table| table.need("default"))?;
        let (help, unit) = (text("help")?, text("unit")?);
        let value = match (default.to_json(), node.get("choices")) {
            (Value::Array(items), _) => params.list(name, &items, unit, help),
            (Value::Bool(flag), _) => params.flag(name, flag, help).into(),
            (Value::Number(number), _) => {
                let bound = |key, or| get(key)?.map_or(Ok(or), |it| it.number(-1e15..=1e15));
                let (min, max) = (bound("min", -1e15)?, bound("max", 1e15)?);
                let default = default.value()?.number(min..=max)?;
                match number.is_f64() || min.fract() != 0.0 || max.fract() != 0.0 {
                    true => params.number(name, default, min..=max, unit, help).into(),
                    false => params
                        .number(name, default as i64, min as i64..=max as i64, unit, help)
                        .into(),
                }
            }
            (_, Some(choices)) => {
                let choices = choices.values()?;
                let words = Vec::from_iter(choices.iter().map(|it| &*it.text));
                params
                    .choice(name, words[default.value()?.one_of("choice", &words)?], &words, help)
                    .into()
            }
            (Value::String(text), _) if is_call(&text) => {
                distribution(&default.at)?;
                params.distribution(name, &text, unit, help).to_string().into()
            }
            (Value::String(text), _) => params.text(name, &text, help).into(),
            _ => {
                return Err(default
                    .at
                    .error("a parameter is a finite number, true or false, a text or a list"));
            }
        };
        self.list.push((name.into(), value, get("live")?.map_or(Ok(true), Given::flag)?));
        Ok(())
    }

    /// Whether it names a file, and no number.
    pub fn is_file(&self, given: &Given) -> bool {
        let is_path = given.text.contains('.') && given.text.parse::<f64>().is_err();
        self.files.iter().any(|it| it.0 == given.text)
            || (is_path && self.list.iter().all(|it| it.0 != given.text))
    }

    /// The file of a parameter, or else the one at a path.
    pub fn file(&mut self, given: &Given) -> Result<Input> {
        if self.list.iter().any(|it| it.0 == given.text) {
            return Err(given.error(format!(
                "declare that parameter as a file: `{} = {{ file = \"…\" }}`",
                given.text
            )));
        }
        let Some((name, file, is_used)) = self.files.iter_mut().find(|it| it.0 == given.text)
        else {
            return self.params.input(&format!("file {}", given.text), given);
        };
        *is_used = true;
        file.clone().ok_or_else(|| given.error(format!("needs a file: --set {name}=FILE")))
    }

    /// The rows of each file that the set-up has not used, for the scripts.
    pub fn unused_files(&self) -> Result<Map<String, Value>> {
        let rows = |file: &Option<Input>| {
            let Some(file) = file else { return Ok(json!([])) };
            let rows = Rows::read(self.cache, file, &Map::new(), "")?;
            match rows.len() * rows.columns.len() > MAX_CELLS {
                true => Err(rows.sheet.heading(0).error(format!(
                    "a script is given at most {MAX_CELLS} cells; make its rows agents, with `from`"
                ))),
                false => Ok((0..rows.len()).map(|row| rows.state(row, &Map::new())).collect()),
            }
        };
        self.files
            .iter()
            .filter(|it| !it.2)
            .map(|(name, file, _)| Ok((name.clone(), rows(file)?)))
            .collect()
    }

    pub fn live(&self) -> Vec<String> {
        self.list.iter().filter(|it| it.2).map(|it| it.0.clone()).collect()
    }

    pub fn flag(&mut self, given: Option<&Given>) -> Result<Option<bool>> {
        given.map(|it| self.resolve(it, false).flag()).transpose()
    }

    /// A value, or that of the parameter which it names.
    pub fn resolve(&mut self, given: &Given, stays_live: bool) -> Given {
        let Some((_, value, is_live)) = self.list.iter_mut().find(|(name, ..)| *name == given.text)
        else {
            return given.clone();
        };
        *is_live &= stays_live;
        given.with(&value.as_str().map_or(value.to_string(), String::from))
    }

    pub fn number<T: Number>(
        &mut self,
        given: &Given,
        range: RangeInclusive<T>,
        stays_live: bool,
    ) -> Result<T> {
        let (value, names) =
            (self.resolve(given, stays_live), Vec::from_iter(self.list.iter().map(|it| &it.0)));
        match value.text == given.text && given.text.starts_with(char::is_alphabetic) {
            true => Err(given.error(unknown("parameter", &given.text, &names))),
            false => value.number(range),
        }
    }

    /// A part of an agent's first state, in which a parameter's name stands for its value.
    pub fn state(&mut self, node: &Node) -> Result<Value> {
        Ok(match node.to_json() {
            Value::Object(_) => {
                let field = |(key, it): &(Given, Node)| Ok((key.text.clone(), self.state(it)?));
                node.entries()?.iter().map(field).collect::<Result<_>>()?
            }
            Value::Array(_) => {
                node.list().iter().map(|it| self.state(it)).collect::<Result<_>>()?
            }
            Value::String(text) => match self.list.iter_mut().find(|(name, ..)| *name == text) {
                Some((_, value, is_live)) => {
                    *is_live = false;
                    value.clone()
                }
                None => text.into(),
            },
            Value::Null => match node.at.text.parse::<f64>() {
                Ok(number) if number.is_infinite() => json!({"$number": number.to_string()}),
                _ => {
                    return Err(node
                        .at
                        .must_be("a number, a text, true or false, a list or a table"));
                }
            },
            value => value,
        })
    }
}
