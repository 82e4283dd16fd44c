//! The offset message id, which says where a record is stored.

use std::fmt;
use std::net::SocketAddr;

use super::host;
use crate::frame::FieldValue;
use crate::reader::Reader;

const MAX_BYTES: usize = 28;

/// As text, upper-case hex of the host's IP, its port and the offset: 32 digits, or 56 for IPv6.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffsetId {
    pub store_host: SocketAddr,
    pub physical_offset: u64,
}

impl OffsetId {
    #[inline]
    pub fn write_hex(&self, out: &mut Vec<u8>) {
        let mut bytes = [0; MAX_BYTES];
        let len = host::encoded_len(host::is_v6(self.store_host)) + 8;
        host::encode(self.store_host, &mut &mut bytes[..]);
        bytes[len - 8..len].copy_from_slice(&self.physical_offset.to_be_bytes());
        for word in bytes[..len].as_chunks().0 {
            out.extend_from_slice(&hex_digits(u32::from_be_bytes(*word)));
        }
    }

    pub fn parse(hex: &str) -> Option<Self> {
        if hex.len() != 32 && hex.len() != 2 * MAX_BYTES {
            return None;
        }
        let mut bytes = [0; MAX_BYTES];
        for (index, digit) in hex.chars().enumerate() {
            bytes[index / 2] = bytes[index / 2] << 4 | digit.to_digit(16)? as u8;
        }
        let mut reader = Reader(&bytes);
        Some(Self {
            store_host: host::decode(&mut reader, hex.len() == 2 * MAX_BYTES)?,
            physical_offset: reader.u64()?,
        })
    }
}

/// Gives each nibble a byte of its own, then turns all eight into digits at once.
#[inline]
fn hex_digits(word: u32) -> [u8; 8] {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let mut nibbles = u64::from(word);
    nibbles = (nibbles | nibbles << 16) & 0x0000_FFFF_0000_FFFF;
    nibbles = (nibbles | nibbles << 8) & 0x00FF_00FF_00FF_00FF;
    nibbles = (nibbles | nibbles << 4) & (0xF * ONES);
    let above_nine = (nibbles + 6 * ONES) >> 4 & ONES;
    (nibbles + u64::from(b'0') * ONES + above_nine * u64::from(b'A' - b'9' - 1)).to_be_bytes()
}

impl FieldValue for OffsetId {
    #[inline]
    fn append(&self, out: &mut Vec<u8>) {
        self.write_hex(out);
    }
}

impl fmt::Display for OffsetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut hex = Vec::new();
        self.write_hex(&mut hex);
        f.write_str(&String::from_utf8_lossy(&hex))
    }
}
