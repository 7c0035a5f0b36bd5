//! The one place that knows the binary encoding, so that the library behind it can be replaced.

mod counted;

use crate::Result;
use anyhow::anyhow;
use bincode::{config::standard, de::read::Reader, error::DecodeError, serde::OwnedSerdeDecoder};
use counted::Counted;
use serde::{Serialize, de::DeserializeOwned};
use std::cell::Cell;

/// The stack that decoding may use, which is enough for values that nest about a thousand deep.
const STACK: usize = 512 << 10;
/// Input up to this length can claim little memory, whatever lengths it states.
const SMALL: usize = 4 << 20;
const LARGE: usize = (1usize << 30).saturating_mul(16);
/// The items of no size that a stored value may have, which is one for each cell of the largest grid.
pub const EMPTY_ITEMS: usize = 100_000_000;

/// Writes a value.
pub fn encode<T: Serialize + ?Sized>(value: &T, into: &mut Vec<u8>) -> Result {
    bincode::serde::encode_into_std_write(value, into, standard())?;
    Ok(())
}

/// The library has no limit on nesting. Each level reads a byte at least, so this is where to look.
struct Shallow<'a, 'b> {
    bytes: &'a mut &'b [u8],
    base: usize,
}

#[inline(always)]
fn stack_address() -> usize {
    let local = 0u8;
    std::hint::black_box(&raw const local).addr()
}

impl Reader for Shallow<'_, '_> {
    #[inline]
    fn read(&mut self, into: &mut [u8]) -> Result<(), DecodeError> {
        if self.base.abs_diff(stack_address()) > STACK {
            return Err(DecodeError::Other("it nests too deeply"));
        }
        let bytes = self.bytes.split_off(..into.len());
        into.copy_from_slice(bytes.ok_or(DecodeError::UnexpectedEnd { additional: into.len() })?);
        Ok(())
    }
}

/// Takes a value off the front of `bytes`.
pub fn decode<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T> {
    decode_with(bytes, EMPTY_ITEMS)
}

/// The same, with room for so many items that take no bytes.
pub fn decode_with<T: DeserializeOwned>(bytes: &mut &[u8], empty_items: usize) -> Result<T> {
    let items = &Cell::new(2 * bytes.len() + empty_items);
    // The library counts a number as its size in memory, which is up to 16 times its size here.
    let (is_small, reader) = (bytes.len() <= SMALL, Shallow { bytes, base: stack_address() });
    let decoded = if is_small {
        let limited = standard().with_limit::<{ 16 * SMALL }>();
        T::deserialize(Counted(
            OwnedSerdeDecoder::from_reader(reader, limited).as_deserializer(),
            items,
        ))
    } else {
        let limited = standard().with_limit::<LARGE>();
        T::deserialize(Counted(
            OwnedSerdeDecoder::from_reader(reader, limited).as_deserializer(),
            items,
        ))
    };
    decoded.map_err(|error| match error {
        DecodeError::UnexpectedEnd { .. } => anyhow!("it ends too soon"),
        DecodeError::LimitExceeded => anyhow!("it states a length past the limit"),
        DecodeError::Other(why) => anyhow!(why),
        DecodeError::OtherString(why) => anyhow!("{why:.300}"),
        DecodeError::Serde(_) => anyhow!(
            "its serde form describes itself, as `untagged`, `tag`, `flatten` and JSON values do"
        ),
        other => anyhow!("{other}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    struct Chain(#[expect(dead_code)] Option<Box<Chain>>);

    #[test]
    fn endless_nesting_and_huge_lengths_are_errors() {
        let chain = |links| decode::<Chain>(&mut &[vec![1; links], vec![0]].concat()[..]).map(drop);
        assert!(chain(500).is_ok());
        assert_eq!(chain(1_000_000).unwrap_err().to_string(), "it nests too deeply");

        let huge = [&[253][..], &(1u64 << 60).to_le_bytes()].concat();
        assert!(decode::<String>(&mut &huge[..]).unwrap_err().to_string().contains("limit"));
        assert!(decode::<Vec<u64>>(&mut &huge[..]).unwrap_err().to_string().contains("more items"));
    }

    #[test]
    fn items_of_no_size_are_counted_wherever_they_stand() {
        type Nested = Option<Result<(), std::collections::BTreeMap<u8, (u8, Vec<()>)>>>;
        let read = |lists: u8, items| {
            let value: Nested =
                Some(Err((0..lists).map(|it| (it, (it, vec![(); items]))).collect()));
            let mut bytes = Vec::new();
            encode(&value, &mut bytes).unwrap();
            decode_with::<Nested>(&mut &bytes[..], 1000).is_ok_and(|read| read == value)
        };
        assert_eq!(
            [read(1, 1000), read(1, 2000), read(10, 100), read(10, 200)],
            [true, false, true, false]
        );
    }
}
