//! The one place that knows the binary encoding, so that the library behind it can be replaced.

use crate::Result;
use serde::Serialize;
use std::io::Write;

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, mut into: &mut dyn Write) -> Result {
    bincode::serde::encode_into_std_write(value, &mut into, bincode::config::standard())?;
    Ok(())
}
