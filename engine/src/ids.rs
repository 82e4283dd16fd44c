//! Numbers that must not be mixed.

use std::fmt;
use std::ops::{Add, Sub};

use ringmq_io::UnixMillis;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! with_distances {
    ($name:ident) => {
        impl Add<u64> for $name {
            type Output = Self;

            fn add(self, distance: u64) -> Self {
                Self(self.0 + distance)
            }
        }

        /// How far `self` is ahead, or 0.
        impl Sub for $name {
            type Output = u64;

            fn sub(self, other: Self) -> u64 {
                self.0.saturating_sub(other.0)
            }
        }
    };
}

number! {
    /// One commit log and the queues placed on it.
    ShardId(u8)
}
number! {
    /// The caller's name for a queue. It must never be used for another.
    QueueId(u64)
}
number! {
    /// Counts records in one queue. Consumers see and commit this.
    QueueOffset(u64)
}
number! {
    /// Counts bytes in one shard's commit log.
    LogPosition(u64)
}
number! {
    /// What a reader can filter on without reading the record.
    TagHash(u32)
}
number! {
    /// The caller's hash of something that a record can be found by. All its bits must be mixed.
    KeyHash(u64)
}
number! {
    /// The caller's name for a record's encoding.
    RecordKind(u8)
}
number! {
    /// Counts a group's elected masters. It is 0 until there has been one.
    Epoch(u32)
}
number! {
    /// One process that copies a log. After a restart it has another.
    ReplicaId(u64)
}

with_distances!(QueueOffset);
with_distances!(LogPosition);

/// A record's keys.
pub type Keys = SmallVec<[KeyHash; 2]>;

impl KeyHash {
    /// The hashes that lie end to end in `bytes`.
    pub(crate) fn all_in(bytes: &[u8]) -> impl Iterator<Item = Self> {
        (bytes.as_chunks().0.iter()).map(|&hash| Self(u64::from_le_bytes(hash)))
    }
}

/// Where and when a record was stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub shard: ShardId,
    pub position: LogPosition,
    /// For a held record, the time when it is due.
    pub offset: QueueOffset,
    pub time: UnixMillis,
}

impl LogPosition {
    pub const MAX: Self = Self(i64::MAX as u64);
}

impl ShardId {
    pub const MAX: Self = Self(u8::MAX);
}
