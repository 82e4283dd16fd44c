//! What a consume queue knows of one record.

use bytes::{Buf, BufMut};
use ringmq_io::UnixMillis;

use crate::ids::{LogPosition, TagHash};

pub(crate) const ENTRY_LEN: usize = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub position: LogPosition,
    pub time: UnixMillis,
    /// 0 for a record that was lost with its frame; `position` then points at the damage.
    pub len: u32,
    pub tag: TagHash,
    pub crc: u32,
}

impl Entry {
    pub fn lost(position: LogPosition, time: UnixMillis) -> Self {
        Self {
            position,
            time,
            len: 0,
            tag: TagHash(0),
            crc: 0,
        }
    }

    pub fn is_lost(&self) -> bool {
        self.len == 0
    }

    pub fn end(&self) -> LogPosition {
        self.position + u64::from(self.len)
    }

    #[inline]
    pub fn encode(&self) -> [u8; ENTRY_LEN] {
        let mut bytes = [0; ENTRY_LEN];
        let mut out = &mut bytes[..];
        out.put_u64_le(self.position.0);
        out.put_u64_le(self.time.0);
        out.put_u32_le(self.len);
        out.put_u32_le(self.tag.0);
        out.put_u32_le(self.crc);
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Self {
        Self {
            position: LogPosition(bytes.get_u64_le()),
            time: UnixMillis(bytes.get_u64_le()),
            len: bytes.get_u32_le(),
            tag: TagHash(bytes.get_u32_le()),
            crc: bytes.get_u32_le(),
        }
    }
}
