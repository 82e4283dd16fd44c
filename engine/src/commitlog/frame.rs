//! A frame is one group commit: `header | table | records | table | header`.
//!
//! The header and the table stand twice, so that damage in one place costs at most the records
//! there. `docs/storage-format.md` has the bytes.

use std::ops::Range;

use bytes::{Buf, BufMut};
use crc32c::crc32c;
use ringmq_io::UnixMillis;
use serde::{Deserialize, Serialize};

use crate::ids::{Epoch, LogPosition};

/// The version of all that is stored under `commitlog/`.
pub const FORMAT_VERSION: u16 = 2;
pub(crate) const MAGIC: &[u8; 4] = b"RMQF";
pub(crate) const HEADER_LEN: usize = 64;

/// Drawn at random for each log and never shown to clients, so that no message can pass for a
/// frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogId(pub u64);

/// The end of a chain of frames: all that the next frame needs to link to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tip {
    pub position: LogPosition,
    pub crc: u32,
    pub time: UnixMillis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub version: u16,
    pub log: LogId,
    pub position: LogPosition,
    /// All before this was on the disk when the frame was written.
    pub durable: LogPosition,
    pub time: UnixMillis,
    /// That of the master that wrote the frame.
    pub epoch: Epoch,
    pub previous_crc: u32,
    pub len: u32,
    pub table_len: u32,
    pub table_crc: u32,
}

/// Where the empty frame that starts a log ends.
pub(crate) const FIRST_FRAME_END: LogPosition = LogPosition(frame_len(0, 0) as u64);

pub(crate) const fn frame_len(table_len: usize, records_len: usize) -> usize {
    2 * (HEADER_LEN + table_len) + records_len
}

impl Header {
    /// The header of a frame that follows `tip`, at its end or at the start of the next segment.
    pub fn after(
        log: LogId,
        tip: Tip,
        position: LogPosition,
        durable: LogPosition,
        time: UnixMillis,
    ) -> Self {
        Self {
            version: FORMAT_VERSION,
            log,
            position,
            durable,
            // Times never go back, so that queues can be searched by time.
            time: time.max(tip.time),
            epoch: Epoch(0),
            previous_crc: tip.crc,
            len: frame_len(0, 0) as u32,
            table_len: 0,
            table_crc: crc32c(&[]),
        }
    }

    pub fn encode(&self) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        let mut out = &mut bytes[..];
        out.put_slice(MAGIC);
        out.put_u16_le(self.version);
        out.put_u16_le(0);
        for field in [self.log.0, self.position.0, self.durable.0, self.time.0] {
            out.put_u64_le(field);
        }
        for field in [self.epoch.0, self.previous_crc, self.len, self.table_len] {
            out.put_u32_le(field);
        }
        out.put_u32_le(self.table_crc);
        let (fields, crc) = bytes.split_at_mut(HEADER_LEN - 4);
        crc.copy_from_slice(&crc32c(fields).to_le_bytes());
        bytes
    }

    /// The header at the start of `bytes`, if there is a whole one.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (fields, crc) = bytes.get(..HEADER_LEN)?.split_last_chunk()?;
        let mut rest = fields.strip_prefix(MAGIC)?;
        if crc32c(fields) != u32::from_le_bytes(*crc) {
            return None;
        }
        let version = rest.get_u16_le();
        rest.advance(2);
        let header = Self {
            version,
            log: LogId(rest.get_u64_le()),
            position: LogPosition(rest.get_u64_le()),
            durable: LogPosition(rest.get_u64_le()),
            time: UnixMillis(rest.get_u64_le()),
            epoch: Epoch(rest.get_u32_le()),
            previous_crc: rest.get_u32_le(),
            len: rest.get_u32_le(),
            table_len: rest.get_u32_le(),
            table_crc: rest.get_u32_le(),
        };
        let fits = frame_len(header.table_len as usize, 0) <= header.len as usize;
        (fits && header.position.0 < 1 << 63).then_some(header)
    }

    pub fn end(&self) -> LogPosition {
        self.position + u64::from(self.len)
    }

    pub fn tip(&self) -> Tip {
        Tip {
            position: self.end(),
            crc: crc32c(&self.encode()[..HEADER_LEN - 4]),
            time: self.time,
        }
    }

    /// Where the records lie, counted from the frame's start.
    pub fn records(&self) -> Range<usize> {
        let front = HEADER_LEN + self.table_len as usize;
        front..self.len as usize - front
    }

    pub fn has_records(&self) -> bool {
        !self.records().is_empty()
    }

    /// Writes the header and the table at both ends of `frame`.
    pub fn wrap(&self, table: &[u8], frame: &mut [u8]) {
        let (header, len) = (self.encode(), HEADER_LEN + table.len());
        let back = frame.len() - len;
        (&mut frame[..len]).put(header.chain(table));
        (&mut frame[back..]).put(table.chain(&header[..]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_flipped_bit_spoils_a_header() {
        let (position, durable) = (LogPosition(900), LogPosition(300));
        let header = Header::after(LogId(7), Tip::default(), position, durable, UnixMillis(5));
        assert_eq!(Header::decode(&header.encode()), Some(header));
        for bit in 0..HEADER_LEN * 8 {
            let mut bytes = header.encode();
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Header::decode(&bytes), None, "bit {bit}");
        }
    }
}
