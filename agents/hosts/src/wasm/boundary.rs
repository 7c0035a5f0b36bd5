//! The two versions of the boundary. In the first all is JSON, and in the second data is MessagePack.

use anyhow::{Context, Result};
use serde_json::Value;
use std::borrow::Cow;

/// Data nests no deeper than this.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Boundary {
    First,
    Second,
}

/// A call of a verb.
pub(super) struct Request<'a> {
    pub file: Cow<'a, str>,
    /// In the first version it is a part of `file`.
    pub line: Option<u32>,
    pub verb: Cow<'a, str>,
    /// A list of its arguments, or for `keep` the state itself.
    pub arguments: Cow<'a, [u8]>,
}

impl Boundary {
    /// Of the export, and of the imports' module.
    pub fn name(self) -> &'static str {
        if self == Self::First { "rolecall_1" } else { "rolecall_2" }
    }

    pub fn write(self, value: &Value, into: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::First => serde_json::to_writer(into, value)?,
            Self::Second => rmp_serde::encode::write(into, value)?,
        }
        Ok(())
    }

    pub fn read(self, bytes: &[u8]) -> Result<Value> {
        if self == Self::First {
            return Ok(serde_json::from_slice(bytes)?);
        }
        let mut from = rmp_serde::Deserializer::from_read_ref(bytes);
        from.set_max_depth(MAX_DEPTH);
        // Unlike reading a `Value`, this turns keys that are numbers into text, as JSON does.
        Ok(serde_transcode::transcode(&mut from, serde_json::value::Serializer)?)
    }

    /// What waits to be read when a handler is called.
    pub fn input(
        self,
        handler: &str,
        state: &[u8],
        with: &Value,
        into: &mut Vec<u8>,
    ) -> Result<()> {
        let (open, comma, close) = if self == Self::First {
            (&b"["[..], &b","[..], &b"]"[..])
        } else {
            (&[0x93][..], &[][..], &[][..])
        };
        into.extend(open);
        self.write(&handler.into(), into)?;
        [comma, state, comma].iter().for_each(|part| into.extend(*part));
        self.write(with, into).map(|()| into.extend(close))
    }

    /// `numbers` are the arguments of the import `call`.
    pub fn request(self, memory: &[u8], numbers: [u32; 7]) -> Result<Request<'_>> {
        let bytes = |at: usize| {
            let bytes = memory
                .get(numbers[at] as usize..)
                .and_then(|it| it.get(..numbers[at + 1] as usize));
            bytes.context("its request lies outside its memory")
        };
        if self == Self::Second {
            let [verb, file] =
                [bytes(2)?, bytes(4)?].map(|it| String::from_utf8_lossy(&it[..it.len().min(200)]));
            return Ok(Request { file, line: Some(numbers[6]), verb, arguments: bytes(0)?.into() });
        }
        let (place, verb, mut arguments): (String, String, Vec<Value>) =
            serde_json::from_slice(bytes(0)?).context("its request is malformed")?;
        let arguments = match &*verb {
            "keep" => arguments.drain(..).next().unwrap_or_default(),
            _ => arguments.into(),
        };
        let (file, arguments) =
            (format!("{place:.200}").into(), serde_json::to_vec(&arguments)?.into());
        Ok(Request { file, line: None, verb: verb.into(), arguments })
    }
}
