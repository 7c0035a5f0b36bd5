//! The envelope of all binary messages: `RC`, the version, a checksum of the rest, a head, and a body.

use anyhow::{Result, bail, ensure};
use rolecall_kernel::{decode, encode};
use serde::{Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::xxh3_64;

const VERSION: u16 = 1;
pub(crate) const PREAMBLE: usize = 12;

pub(crate) fn seal(head: &impl Serialize, body: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(body.len() + 80);
    frame.extend([&b"RC"[..], &VERSION.to_le_bytes(), &[0; 8]].concat());
    encode(head, &mut frame).expect("a head is plain data");
    frame.extend(body);
    let checksum = xxh3_64(&frame[PREAMBLE..]).to_le_bytes();
    frame[4..PREAMBLE].copy_from_slice(&checksum);
    frame
}

pub(crate) fn open<H: DeserializeOwned>(frame: &[u8]) -> Result<(H, &[u8])> {
    let Some(([b'R', b'C', low, high, checksum @ ..], mut rest)) =
        frame.split_first_chunk::<PREAMBLE>()
    else {
        bail!("a frame is damaged, or is not Rolecall's");
    };
    let version = u16::from_le_bytes([*low, *high]);
    ensure!(version == VERSION, "a frame has version {version}, and this node speaks {VERSION}");
    ensure!(
        xxh3_64(rest).to_le_bytes() == *checksum,
        "a frame is damaged: its checksum does not match"
    );
    Ok((decode(&mut rest)?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_flipped_bit_or_cut_is_noticed() {
        let frame = seal(&(7u64, "head"), b"body");
        assert_eq!(open::<(u64, String)>(&frame).unwrap(), ((7, "head".into()), &b"body"[..]));
        for bit in 0..8 * frame.len() {
            let mut damaged = frame.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(
                open::<(u64, String)>(&damaged).is_err()
                    && open::<(u64, String)>(&frame[..bit / 8]).is_err()
            );
        }
    }
}
