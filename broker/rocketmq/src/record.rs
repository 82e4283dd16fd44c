//! A RocketMQ record is stored exactly as a pull returns it.

use ringmq_broker::TopicId;
use ringmq_engine::{HeldKey, KeyHash, Keys, LogPosition, Placement, RecordKind, ShardId, TagHash};
use ringmq_remoting::message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(crate) const KIND: RecordKind = RecordKind(1);
/// A physical offset has the shard above these bits of log position, and stays below 2^63.
const POSITION_BITS: u32 = 55;

pub(crate) fn physical_offset(placement: &Placement) -> u64 {
    u64::from(placement.shard.0) << POSITION_BITS | placement.position.0
}

/// Where a physical offset that a client hands back would be.
pub(crate) fn place_of(physical_offset: i64) -> Option<(ShardId, LogPosition)> {
    let offset = u64::try_from(physical_offset).ok()?;
    let position = LogPosition(offset & ((1 << POSITION_BITS) - 1));
    Some((ShardId((offset >> POSITION_BITS) as u8), position))
}

pub(crate) fn tag_hash(tag: impl AsRef<[u8]>) -> TagHash {
    TagHash(message::tag_hash(tag).cast_unsigned())
}

/// The log stores these, so the function can never change.
pub(crate) fn key_hash(topic: TopicId, key: &[u8]) -> KeyHash {
    KeyHash(xxh3_64_with_seed(key, topic.0))
}

/// What a message can be found by: its unique key, and each of its space-separated `keys`.
pub(crate) fn key_hashes(topic: TopicId, unique_key: &[u8], keys: &[u8]) -> Keys {
    let all = keys.split(|&byte| byte == b' ').chain([unique_key]);
    let named = all.filter(|key| !key.is_empty());
    let mut hashes: Keys = named.map(|key| key_hash(topic, key)).collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

/// The store's hook that writes a record's offsets and time into it.
pub fn stamp(kind: RecordKind, record: &mut [u8], placement: &Placement) {
    if kind == KIND {
        let Placement { offset, time, .. } = placement;
        let physical_offset = physical_offset(placement);
        message::stamp(record, offset.0, physical_offset, time.0);
        // A half keeps this when it is committed, and stamped again.
        if offset.0 == HeldKey::NEVER.0 {
            message::set_prepared_offset(record, physical_offset);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_hashes_stay_as_stored() {
        // XXH3's own test vector for no bytes and no seed.
        assert_eq!(key_hash(TopicId(0), b""), KeyHash(0x2D06_8005_38D3_94C2));
        let hashes = key_hashes(TopicId(7), b"a", b" a  b a");
        assert_eq!(hashes.len(), 2);
        assert!(hashes.contains(&key_hash(TopicId(7), b"b")));
        assert!(!hashes.contains(&key_hash(TopicId(8), b"b")));
    }
}
