//! A RocketMQ record is stored exactly as a pull returns it.

use ringmq_engine::{Placement, RecordKind, TagHash};
use ringmq_remoting::message;

pub(crate) const KIND: RecordKind = RecordKind(1);
/// A physical offset has the shard above these bits of log position, and stays below 2^63.
const POSITION_BITS: u32 = 55;

pub(crate) fn physical_offset(placement: &Placement) -> u64 {
    u64::from(placement.shard.0) << POSITION_BITS | placement.position.0
}

pub(crate) fn tag_hash(tag: impl AsRef<[u8]>) -> TagHash {
    TagHash(message::tag_hash(tag).cast_unsigned())
}

/// The store's hook that writes a record's offsets and time into it.
pub fn stamp(kind: RecordKind, record: &mut [u8], placement: &Placement) {
    if kind == KIND {
        let Placement { offset, time, .. } = placement;
        message::stamp(record, offset.0, physical_offset(placement), time.0);
    }
}
