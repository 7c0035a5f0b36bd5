//! The files of a scripted model's data, which are read once for all its settings.

use crate::model::params::Input;
use parking_lot::Mutex;
use rolecall_input::{Column, Result, Sheet, canonical};
use serde_json::{Map, Value};
use std::{
    any::Any,
    borrow::Cow,
    collections::VecDeque,
    hash::{Hash, Hasher},
    sync::Arc,
};
use xxhash_rust::xxh3::Xxh3;

const KEPT: usize = 32;

#[derive(Debug, Default)]
pub struct Cache(Mutex<VecDeque<(u64, Arc<dyn Any + Send + Sync>)>>);

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Cache {
    /// `key` is the hash of all that `make` uses.
    pub fn get<T: Any + Send + Sync>(
        &self,
        key: u64,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let known = self
            .0
            .lock()
            .iter()
            .filter(|it| it.0 == key)
            .find_map(|it| it.1.clone().downcast().ok());
        known.map_or_else(
            || {
                let (made, mut all) = (Arc::new(make()?), self.0.lock());
                all.truncate(KEPT - 1);
                all.push_front((key, made.clone()));
                Ok(made)
            },
            Ok,
        )
    }
}

/// A table, with each column's key and cells.
pub struct Rows {
    pub hash: u64,
    pub sheet: Sheet,
    pub columns: Vec<(String, Column)>,
}

impl Rows {
    /// A column whose default is a text is read as texts. `remedy` ends the error of a column that may need that.
    pub fn read(
        cache: &Cache,
        file: &Input,
        defaults: &Map<String, Value>,
        remedy: &str,
    ) -> Result<Arc<Self>> {
        let texts = Vec::from_iter(defaults.iter().filter(|it| it.1.is_string()).map(|it| it.0));
        let hash = hash((&file.text, &texts));
        cache.get(hash, || {
            let sheet = Sheet::parse(&file.path, &file.text)?;
            let column = |at| match sheet.key(at) {
                key if texts.contains(&&key) => Ok((key, Column::Texts)),
                key => sheet.column(at, &remedy.replace("KEY", &key)).map(|read| (key, read)),
            };
            Ok(Self {
                hash,
                columns: (0..sheet.columns()).map(column).collect::<Result<_>>()?,
                sheet,
            })
        })
    }

    pub fn len(&self) -> usize {
        self.sheet.rows()
    }

    pub fn column(&self, key: &str) -> Option<usize> {
        self.columns.iter().position(|it| it.0 == key)
    }

    pub fn value(&self, row: usize, column: usize) -> Value {
        self.sheet.value(row, column, &self.columns[column].1)
    }

    /// A cell as the name of a node or of a group.
    pub fn name(&self, row: usize, column: usize) -> Cow<'_, str> {
        match self.value(row, column) {
            Value::String(_) | Value::Null => canonical(self.sheet.text(row, column)),
            value => value.to_string().into(),
        }
    }

    /// An empty cell leaves its default.
    pub fn state(&self, row: usize, defaults: &Map<String, Value>) -> Value {
        let cells =
            self.columns.iter().enumerate().map(|(at, it)| (it.0.clone(), self.value(row, at)));
        let mut state = defaults.clone();
        state.extend(cells.filter(|it| !it.1.is_null()));
        state.into()
    }
}
