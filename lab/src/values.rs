//! How numbers and words appear in results.

use serde_json::Value;

/// A number as JSON, without a fraction if it is whole.
pub(crate) fn number(value: f64) -> Value {
    let is_whole = value.fract() == 0.0 && value.abs() < 2f64.powi(53);
    if is_whole { (value as i64).into() } else { value.into() }
}

/// A time as a number of units, for `#[serde(with)]`.
pub(crate) mod units {
    use rolecall_kernel::Time;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    pub fn serialize<S: Serializer>(
        time: &(impl Into<Option<Time>> + Copy),
        to: S,
    ) -> Result<S::Ok, S::Error> {
        (*time).into().map(|time| super::number(time.as_f64())).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Time, D::Error> {
        Time::new(f64::deserialize(from)?).map_err(D::Error::custom)
    }
}

pub(crate) fn tidy(value: Value) -> Value {
    value.as_f64().filter(|_| value.is_f64()).map_or(value, number)
}

/// A value as it stands in a flag.
pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| tidy(value.clone()).to_string(), String::from)
}

/// Words as a shell reads them.
pub(crate) fn shell<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "=,:+-_./".contains(c);
    let quote = |word: &'a str| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => shlex::try_quote(word).unwrap_or_default(),
    };
    Vec::from_iter(words.into_iter().map(quote)).join(" ")
}

/// Adds the fields of one object after those of a record.
pub(crate) fn add_fields(record: &mut Value, fields: Value) {
    if let (Value::Object(record), Value::Object(fields)) = (record, fields) {
        record.extend(fields);
    }
}

/// The axis that gives every activator a policy.
pub(crate) const ALL_ROLES: &str = "activator";

/// The flag that gives an axis a value in a single run.
pub(crate) fn flag(key: &str, is_policy: bool, value: &str) -> [String; 2] {
    match (is_policy, key) {
        (true, ALL_ROLES) => ["--activator".into(), value.into()],
        (true, _) => ["--activator".into(), format!("{key}={value}")],
        (false, _) => ["--set".into(), format!("{key}={value}")],
    }
}
