//! Agents' states, copied into the machine of a type's new code.
//!
//! A table that was reached in two ways is still one. Classes and functions are code, so they become
//! those of the same name in the new script.

use super::{Luau, boundary::upvalues};
use anyhow::{Result, bail};
use mlua::{Table, Value};
use std::{
    collections::{HashMap, HashSet},
    ffi::c_void,
};

/// More are surely data, which needs no name.
const MAX_NAMES: usize = 100_000;

/// The tables and functions of a script's top level, each with its path, such as `Purse.add`.
fn names(code: &Luau) -> Result<Vec<(String, Value)>> {
    let roots = [&code.module, &code.lua.globals(), &code.context, &code.params_metatable];
    let roots = ["return", "", "cx", "<params>"].into_iter().zip(roots);
    let mut names = Vec::from_iter(roots.map(|(name, it)| (name.into(), Value::Table(it.clone()))));
    let (mut visited, mut next) = (HashSet::new(), 0);
    while let Some((path, value)) = names.get(next).cloned().filter(|_| names.len() < MAX_NAMES) {
        let mut within: Vec<(String, Value)> = match &value {
            _ if !visited.insert(value.to_pointer()) => Vec::new(),
            Value::Function(function) => upvalues(&code.lua, function)?,
            Value::Table(table) => {
                let is_code = |it: &Value| it.is_table() || it.is_function();
                let fields = table.pairs::<Value, Value>().flatten().filter(|(_, it)| is_code(it));
                let named = fields.filter_map(|(key, it)| {
                    let path = format!("{path}.{}", key.as_string()?.to_string_lossy());
                    Some((path.trim_start_matches('.').into(), it))
                });
                named.take(MAX_NAMES).collect()
            }
            _ => Vec::new(),
        };
        within.retain(|(name, it)| !name.is_empty() && (it.is_table() || it.is_function()));
        within.sort_by(|a, b| a.0.cmp(&b.0));
        names.extend(within);
        next += 1;
    }
    Ok(names)
}

struct Copier<'a> {
    new: &'a Luau,
    old_names: HashMap<*const c_void, String>,
    new_values: HashMap<String, Value>,
    /// Each table that was reached and its copy have one number in these lists, which lie in the two
    /// machines, as Rust can hold only so many of their values.
    numbers: HashMap<*const c_void, usize>,
    originals: Table,
    copies: Table,
}

impl Copier<'_> {
    /// A table is filled later.
    fn copy(&mut self, value: Value) -> Result<Value> {
        let pointer = value.to_pointer();
        let namesake = self.old_names.get(&pointer).and_then(|name| self.new_values.get(name));
        let is_code = |table: &Table| {
            table.is_readonly()
                || table.pairs::<Value, Value>().flatten().any(|it| it.1.is_function())
        };
        let copy = match (&value, namesake) {
            (Value::String(text), _) => {
                return Ok(Value::String(self.new.lua.create_string(&*text.as_bytes())?));
            }
            (Value::Function(_), Some(new @ Value::Function(_))) => return Ok(new.clone()),
            (Value::Function(function), _) => bail!(
                "an agent's state holds the function of line {}, and the new code has none of its name",
                function.info().line_defined.unwrap_or_default()
            ),
            (Value::Table(_), _) if let Some(number) = self.numbers.get(&pointer) => {
                return Ok(self.copies.raw_get(*number)?);
            }
            (Value::Table(_), Some(Value::Table(new))) if is_code(new) => {
                return Ok(Value::Table(new.clone()));
            }
            (Value::Table(_), Some(Value::Table(new))) => new.clone(),
            (Value::Table(_), _) => self.new.lua.create_table()?,
            (Value::Nil | Value::Boolean(_) | Value::LightUserData(_), _)
            | (Value::Integer(_) | Value::Number(_), _) => return Ok(value),
            _ => bail!("an agent's state holds a {}, which is not data", value.type_name()),
        };
        self.numbers.insert(pointer, self.numbers.len() + 1);
        self.originals.raw_push(value)?;
        self.copies.raw_push(&copy)?;
        Ok(Value::Table(copy))
    }

    fn fill(&mut self, number: usize) -> Result<()> {
        let (old, new): (Table, Table) =
            (self.originals.raw_get(number)?, self.copies.raw_get(number)?);
        for pair in old.pairs() {
            let (key, value) = pair?;
            new.raw_set(self.copy(key)?, self.copy(value)?)?;
        }
        if let Some(metatable) = old.metatable() {
            new.set_metatable(self.copy(Value::Table(metatable))?.as_table().cloned())?;
        }
        Ok(())
    }
}

pub(super) fn copy_states(old: &Luau, new: &Luau, seats: &[usize]) -> Result<()> {
    // Reversed, so that of several names the nearest counts.
    let old_names = names(old)?.into_iter().rev().map(|(name, it)| (it.to_pointer(), name));
    let mut copier = Copier {
        new,
        old_names: old_names.collect(),
        new_values: names(new)?.into_iter().rev().collect(),
        numbers: HashMap::new(),
        originals: old.lua.create_table()?,
        copies: new.lua.create_table()?,
    };
    for seat in seats {
        new.states.raw_set(seat + 1, copier.copy(old.states.raw_get(seat + 1)?)?)?;
    }
    let mut filled = 0;
    while filled < copier.numbers.len() {
        filled += 1;
        copier.fill(filled)?;
    }
    Ok(())
}
