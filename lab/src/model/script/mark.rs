//! What a scripted agent shows its neighbours.
#![allow(missing_docs)]

use rolecall_engine::{Look, Plain};
use rolecall_kernel::Data;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Any value. The common ones are small and quick to compare.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Data", into = "Data")]
pub enum Mark {
    #[default]
    None,
    Flag(bool),
    Number(f64),
    Other(Box<Value>),
}

impl Mark {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::None,
            Value::Bool(flag) => Self::Flag(*flag),
            _ => value.as_f64().map_or_else(|| Self::Other(Box::new(value.clone())), Self::Number),
        }
    }

    #[inline]
    pub fn from_plain(mark: Plain) -> Option<Self> {
        match mark {
            Plain::Nil => Some(Self::None),
            Plain::Flag(flag) => Some(Self::Flag(flag)),
            Plain::Number(number) => Some(Self::Number(number)),
            _ => None,
        }
    }

    #[inline]
    pub fn to_plain(&self) -> Option<Plain> {
        match *self {
            Self::None => Some(Plain::Nil),
            Self::Flag(flag) => Some(Plain::Flag(flag)),
            // As data, no zero is negative.
            Self::Number(number) => Some(Plain::Number(number + 0.0)),
            Self::Other(_) => None,
        }
    }

    pub fn look(&self) -> Look {
        match self {
            Self::None => Look::Plain,
            Self::Flag(flag) => Look::Flag(*flag),
            Self::Number(number) => Look::Number(*number as f32),
            Self::Other(value) => Look::of(value),
        }
    }
}

impl From<Data> for Mark {
    fn from(data: Data) -> Self {
        Self::of(data.value())
    }
}

impl From<Mark> for Data {
    fn from(mark: Mark) -> Self {
        Self::new(match mark {
            Mark::None => Value::Null,
            Mark::Flag(flag) => flag.into(),
            Mark::Number(number) => crate::values::number(number),
            Mark::Other(value) => *value,
        })
    }
}
