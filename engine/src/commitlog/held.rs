//! What a frame's table says of held records.

use std::ops::RangeInclusive;

use bytes::{Buf, BufMut};
use ringmq_io::UnixMillis;
use serde::{Deserialize, Serialize};

use crate::ids::LogPosition;

pub(crate) const HELD_ENTRY_LEN: usize = 32;

/// Names a held record for as long as it is held. Records are released in this order.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct HeldKey {
    pub due: UnixMillis,
    /// Where the record was first stored.
    pub id: LogPosition,
}

/// Where a held record is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HeldEntry {
    pub key: HeldKey,
    pub position: LogPosition,
    /// 0 says that the record is held no more; `position` is then where the log says so.
    pub(crate) len: u32,
    pub(crate) crc: u32,
}

/// All records up to a key have been released, of those first stored before some position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fired {
    pub through: HeldKey,
    pub known: LogPosition,
}

impl HeldKey {
    /// The time of a record that waits for its owner's word.
    pub const NEVER: UnixMillis = UnixMillis(i64::MAX as u64);

    /// The keys of all that is due in these times.
    pub fn all_due(times: RangeInclusive<UnixMillis>) -> RangeInclusive<Self> {
        let key = |&due, id| Self { due, id };
        key(times.start(), LogPosition(0))..=key(times.end(), LogPosition::MAX)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64_le(self.due.0);
        out.put_u64_le(self.id.0);
    }

    pub(crate) fn take(rest: &mut &[u8]) -> Option<Self> {
        Some(Self {
            due: UnixMillis(take_counter(rest)?),
            id: LogPosition(take_counter(rest)?),
        })
    }
}

impl HeldEntry {
    pub(crate) fn settled(key: HeldKey, position: LogPosition) -> Self {
        Self {
            key,
            position,
            len: 0,
            crc: 0,
        }
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.len == 0
    }

    /// What a copy of the record adds to a frame.
    pub(crate) fn bytes_in_log(&self) -> u64 {
        match self.len {
            0 => 0,
            len => u64::from(len) + 2 * (1 + HELD_ENTRY_LEN as u64),
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        self.key.encode(out);
        out.put_u64_le(self.position.0);
        out.put_u32_le(self.len);
        out.put_u32_le(self.crc);
    }

    pub(crate) fn take(rest: &mut &[u8]) -> Option<Self> {
        Some(Self {
            key: HeldKey::take(rest)?,
            position: LogPosition(take_counter(rest)?),
            len: rest.try_get_u32_le().ok()?,
            crc: rest.try_get_u32_le().ok()?,
        })
    }
}

impl Fired {
    pub(crate) fn covers(&self, key: HeldKey) -> bool {
        key <= self.through && key.id < self.known
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.through <= self.through && other.known <= self.known
    }
}

/// Offsets, positions and times stay below 2^63, so adding to them cannot overflow.
pub(super) fn take_counter(rest: &mut &[u8]) -> Option<u64> {
    rest.try_get_i64_le().ok()?.try_into().ok()
}
