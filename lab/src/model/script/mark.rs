//! What a scripted agent shows its neighbours.

use rolecall_engine::Look;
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
