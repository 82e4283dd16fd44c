//! Consumer offsets, as metadata in the shard of their queue.

use std::time::Instant;

use ringmq_engine::{Metadata, QueueId, QueueOffset, Store, Unread, WriteError};
use smallvec::SmallVec;

use crate::request::Listing;

const OFFSET_KEY: u8 = b'o';
/// A queue is young until it loses a message, or its shard has logged this much since its first.
const YOUNG_FOR_BYTES: u64 = 4 << 30;

pub(crate) fn key(queue: QueueId, group: &str) -> SmallVec<[u8; 128]> {
    let mut key = SmallVec::new();
    key.push(OFFSET_KEY);
    key.extend_from_slice(&queue.0.to_be_bytes());
    key.extend_from_slice(group.as_bytes());
    key
}

fn decode(value: &[u8]) -> Option<QueueOffset> {
    Some(QueueOffset(u64::from_be_bytes(value.try_into().ok()?)))
}

/// An offset is never past its queue's end, where it would skip messages that are yet to come.
pub(crate) fn get(store: &Store, queue: QueueId, group: &str) -> Option<QueueOffset> {
    let offset = decode(store.metadata().get(&key(queue, group))?)?;
    Some(offset.min(store.bounds(queue).end))
}

/// Whether a group that has no offset starts at the queue's first message.
pub(crate) fn is_young(store: &Store, queue: QueueId) -> Result<bool, Unread> {
    Ok(match store.stored(queue, QueueOffset(0))? {
        Some(first) => store.position() - first.position < YOUNG_FOR_BYTES,
        None => store.bounds(queue).end == QueueOffset(0),
    })
}

pub(crate) fn commit(
    store: &mut Store,
    queue: QueueId,
    group: &str,
    offset: QueueOffset,
    now: Instant,
) -> Result<(), WriteError> {
    let key = key(queue, group);
    let value = offset.min(store.bounds(queue).end).0.to_be_bytes();
    // Idle consumers repeat themselves every few seconds, which should cost no write.
    if store.is_settled() && store.metadata().get(&key) == Some(&value) {
        return Ok(());
    }
    store.put(&key, &value, now)
}

/// Lowers the offsets that are past their queue's end, which only the loss of that end can cause.
pub(crate) fn clamp_all(store: &mut Store, now: Instant) -> Result<(), WriteError> {
    let mut too_far = Vec::new();
    for (queue, group, offset) in store.metadata().from(&[OFFSET_KEY]).map_while(entry) {
        if offset > store.bounds(queue).end {
            too_far.push((queue, group.to_owned(), offset));
        }
    }
    (too_far.into_iter())
        .try_for_each(|(queue, group, offset)| commit(store, queue, &group, offset, now))
}

/// The offset of the group that is furthest behind on `queue`.
pub(crate) fn lowest(metadata: &Metadata, queue: QueueId) -> Option<QueueOffset> {
    let prefix = key(queue, "");
    let offsets = metadata.with_prefix(&prefix);
    offsets.filter_map(|(_, value)| decode(value)).min()
}

pub(crate) fn list(
    metadata: &Metadata,
    cursor: &[u8],
    limit: usize,
) -> Listing<(QueueId, String, QueueOffset), Vec<u8>> {
    let mut entries = metadata.from(cursor.max(&[OFFSET_KEY])).map_while(entry);
    let items = entries.by_ref().take(limit);
    Listing {
        items: items
            .map(|(queue, group, offset)| (queue, group.into(), offset))
            .collect(),
        next: entries
            .next()
            .map(|(queue, group, _)| key(queue, group).to_vec()),
    }
}

pub(crate) fn entry<'a>(
    (key, value): (&'a [u8], &[u8]),
) -> Option<(QueueId, &'a str, QueueOffset)> {
    let (queue, group) = key.strip_prefix(&[OFFSET_KEY])?.split_first_chunk()?;
    let queue = QueueId(u64::from_be_bytes(*queue));
    Some((queue, str::from_utf8(group).ok()?, decode(value)?))
}
