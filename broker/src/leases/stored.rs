//! Ledgers as metadata, in the shard of their queue. The group's ordinary offset is the floor.

use bytes::Buf;
use ringmq_engine::{Metadata, QueueId, QueueOffset};
use ringmq_io::UnixMillis;

use super::ledger::{Lease, Ledger};
use crate::offsets;

const LEDGER_KEY: u8 = b'l';
/// The key of a ledger's `next` has this for an offset.
const NEXT: QueueOffset = QueueOffset(u64::MAX);

/// A key, with its value unless it is to be deleted.
pub(super) type Edit = (Vec<u8>, Option<Vec<u8>>);

pub(crate) enum Part {
    Next(QueueOffset),
    Lease(QueueOffset, Lease),
}

fn key(queue: QueueId, group: &str, offset: QueueOffset) -> Vec<u8> {
    let (queue, offset) = (queue.0.to_be_bytes(), offset.0.to_be_bytes());
    [&[LEDGER_KEY][..], &queue, &offset, group.as_bytes()].concat()
}

pub(super) fn save(queue: QueueId, group: &str, ledger: &Ledger, edits: &mut Vec<Edit>) {
    for &offset in &ledger.unsaved {
        let value = ledger.get(offset).map(|Lease { until, deliveries }| {
            [&until.0.to_be_bytes()[..], &deliveries.to_be_bytes()].concat()
        });
        edits.push((key(queue, group, offset), value));
    }
    let next = (!ledger.is_retired).then(|| ledger.next.0.to_be_bytes().into());
    edits.push((key(queue, group, NEXT), next));
    let floor = ledger.floor().0.to_be_bytes().into();
    edits.push((offsets::key(queue, group).to_vec(), Some(floor)));
}

pub(super) fn all(metadata: &Metadata) -> impl Iterator<Item = (QueueId, &str, Part)> {
    metadata.with_prefix(&[LEDGER_KEY]).filter_map(entry)
}

pub(crate) fn entry<'a>((key, mut value): (&'a [u8], &[u8])) -> Option<(QueueId, &'a str, Part)> {
    let mut key = key.strip_prefix(&[LEDGER_KEY])?;
    let queue = QueueId(key.try_get_u64().ok()?);
    let part = match (
        QueueOffset(key.try_get_u64().ok()?),
        value.try_get_u64().ok()?,
    ) {
        (NEXT, next) => Part::Next(QueueOffset(next)),
        (offset, until) => {
            let (until, deliveries) = (UnixMillis(until), value.try_get_u32().ok()?);
            Part::Lease(offset, Lease { until, deliveries })
        }
    };
    Some((queue, str::from_utf8(key).ok()?, part))
}
