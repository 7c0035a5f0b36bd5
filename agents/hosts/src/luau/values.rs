//! Luau values as data, and back, without the losses of a plain conversion.
//!
//! What JSON has no form for becomes an object with one key: `$pairs` for a table with keys other
//! than names or 1 to n, and `$number` for infinities and NaN. An integer that Luau would round
//! becomes a table with the key `$integer`.

use anyhow::{Result, ensure};
use mlua::{Lua, Table, Value as Luau};
use serde_json::{Map, Value, json};
use std::ffi::c_void;

const MAX_DEPTH: usize = 32;
const EXACT: u64 = 1 << 53;

pub(super) struct Reader {
    limit: usize,
    bytes: usize,
    /// Whether what is not data is an error, or else a word.
    is_strict: bool,
    within: Vec<*const c_void>,
}

impl Reader {
    #[inline]
    pub fn for_others(limit: usize) -> Self {
        Self { limit, bytes: 0, is_strict: true, within: Vec::new() }
    }

    pub fn for_viewers(limit: usize) -> Self {
        Self { is_strict: false, ..Self::for_others(limit) }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn no_data(&self, what: &str) -> Result<Value> {
        ensure!(!self.is_strict, "a {what} is not data");
        Ok(format!("<{what}>").into())
    }

    #[inline]
    pub fn read(&mut self, value: &Luau) -> Result<Value> {
        self.bytes += 16 + value.as_string().map_or(0, |text| text.as_bytes().len());
        ensure!(
            self.bytes <= self.limit,
            "there is more than the limit of {} MiB of memory",
            self.limit >> 20
        );
        Ok(match *value {
            Luau::Nil | Luau::LightUserData(_) => Value::Null,
            Luau::Boolean(flag) => flag.into(),
            Luau::Integer(whole) if whole.unsigned_abs() <= EXACT => whole.into(),
            Luau::Integer(whole) => (whole as f64).into(),
            Luau::Number(real) if real.is_finite() => real.into(),
            Luau::Number(real) => json!({"$number": real.to_string()}),
            Luau::String(ref text) => match text.to_str() {
                Ok(text) => (*text).into(),
                Err(_) => self.no_data("string that is not UTF-8")?,
            },
            Luau::Table(ref table) => self.read_table(table)?,
            ref other => self.no_data(other.type_name())?,
        })
    }

    fn read_table(&mut self, table: &Table) -> Result<Value> {
        if self.within.contains(&table.to_pointer()) {
            return self.no_data("table that holds itself");
        } else if self.within.len() == MAX_DEPTH {
            return self.no_data(&format!("table more than {MAX_DEPTH} deep"));
        }
        self.within.push(table.to_pointer());
        let mut pairs = Vec::new();
        for pair in table.pairs::<Luau, Luau>() {
            let (key, value) = pair?;
            let key =
                if key.is_table() { self.no_data("table as a key")? } else { self.read(&key)? };
            pairs.push((key, self.read(&value)?));
        }
        self.within.pop();
        Ok(arrange(pairs))
    }
}

/// The order is the keys' own, so that it does not depend on how the table came about.
fn arrange(mut pairs: Vec<(Value, Value)>) -> Value {
    let length = pairs.len() as u64;
    if pairs.iter().all(|(key, _)| key.as_u64().is_some_and(|at| (1..=length).contains(&at))) {
        pairs.sort_by_key(|(key, _)| key.as_u64());
        return pairs.into_iter().map(|(_, item)| item).collect();
    }
    if let [(key, Value::String(digits))] = &pairs[..]
        && key == "$integer"
        && let Ok(whole) = digits.parse::<serde_json::Number>()
    {
        return whole.into();
    }
    let name = |(key, value): (Value, Value)| (key.as_str().unwrap_or_default().into(), value);
    if pairs.iter().all(|(key, _)| key.as_str().is_some_and(|name| !name.starts_with(['$', '<']))) {
        let mut fields = Map::from_iter(pairs.into_iter().map(name));
        fields.sort_keys();
        return fields.into();
    }
    pairs.sort_by_cached_key(|(key, value)| (key.to_string(), value.to_string()));
    json!({"$pairs": pairs})
}

#[inline]
pub(super) fn to_lua(lua: &Lua, value: &Value) -> mlua::Result<Luau> {
    Ok(match value {
        Value::Null => Luau::Nil,
        Value::Bool(flag) => Luau::Boolean(*flag),
        Value::Number(number) => match number
            .as_i128()
            .filter(|it| it.unsigned_abs() > EXACT.into())
        {
            Some(whole) => Luau::Table(lua.create_table_from([("$integer", whole.to_string())])?),
            None => Luau::Number(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => Luau::String(lua.create_string(text)?),
        Value::Array(items) => list(lua, items)?,
        Value::Object(fields) => object(lua, fields)?,
    })
}

/// `nil` would end a list, so there null is `none`.
fn item(lua: &Lua, value: &Value) -> mlua::Result<Luau> {
    if value.is_null() { Ok(Luau::NULL) } else { to_lua(lua, value) }
}

fn list(lua: &Lua, items: &[Value]) -> mlua::Result<Luau> {
    let table = lua.create_table_with_capacity(items.len(), 0)?;
    items.iter().zip(1..).try_for_each(|(it, at)| table.raw_seti(at, item(lua, it)?))?;
    Ok(Luau::Table(table))
}

fn object(lua: &Lua, fields: &Map<String, Value>) -> mlua::Result<Luau> {
    let table = lua.create_table_with_capacity(0, fields.len())?;
    for (key, value) in fields {
        match (&**key, value) {
            ("$number", Value::String(real)) if let Ok(real) = real.parse() => {
                return Ok(Luau::Number(real));
            }
            ("$pairs", Value::Array(pairs)) => pairs
                .iter()
                .try_for_each(|it| table.raw_set(item(lua, &it[0])?, item(lua, &it[1])?))?,
            _ => table.raw_set(&**key, to_lua(lua, value)?)?,
        }
    }
    Ok(Luau::Table(table))
}
