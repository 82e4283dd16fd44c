//! Appends all that is still live, so that the log before some point is no longer needed: each
//! queue's bounds, all metadata, and last the log's new start.

use ringmq_io::Disk;

use super::fetch::in_index;
use crate::commitlog::table::{BOUNDS_LEN, Note};
use crate::cq::pages::PageFault;
use crate::cq::queue::QueueReader;
use crate::flush::Ticket;
use crate::ids::{LogPosition, QueueId};
use crate::policy::RetentionPolicy;
use crate::shared::Shared;

/// A look-up may read pages, so only this many share a turn.
pub(super) const LOOK_UPS_PER_TURN: usize = 256;

/// Gives up all before `start`. Returns `None` if a part could not be written; what was is harmless.
pub(super) async fn write(
    disk: &Disk,
    shard: &Shared,
    policy: &dyn RetentionPolicy,
    start: LogPosition,
) -> Option<()> {
    // Half a snapshot would only use up the reserve.
    let left = shard.log.borrow().left();
    if shard.shortage().is_some() && left < shard.snapshot_len() {
        return None;
    }
    let failures = shard.groups.borrow().failures;
    let committed = async |ticket: Ticket| {
        disk.until(|| shard.groups.borrow().has_ended(&ticket))
            .await;
        (shard.groups.borrow().failures == failures && shard.is_steady()).then_some(())
    };
    let note = |note| shard.groups.borrow_mut().note(&[note], disk.now().instant);

    let moves_start = start > shard.contents.borrow().start;
    let per_frame = match shard.config.tuning.chunk_size / BOUNDS_LEN {
        many if moves_start => many.min(LOOK_UPS_PER_TURN),
        many => many,
    };
    let count = shard.contents.borrow().index.queues.len();
    for index in 0..count {
        let queue = queue_at(shard, index);
        let (old, first) = look_up(disk, shard, queue, |reader| match reader.bounds() {
            bounds if !moves_start => Ok((bounds.clone(), bounds.start)),
            bounds => Ok((
                bounds,
                reader.partition_point(|entry| entry.position < start)?,
            )),
        })
        .await?;
        if first > old.start {
            let needed = policy.first_needed(&shard.contents.borrow().metadata, queue);
            let mut counters = shard.counters.borrow_mut();
            counters.deleted_records += first - old.start;
            counters.deleted_needed_records += needed.map_or(0, |from| first - from.max(old.start));
        }
        let ticket = note(Note::Bounds {
            queue,
            start: first,
            end: old.end,
        });
        if index % per_frame == per_frame - 1 {
            committed(ticket).await?;
        }
    }

    shard.signals.carry_from.replace(Some(Box::default()));
    disk.until(|| shard.signals.carry_from.borrow().is_none())
        .await;
    // Repeating the old start shows whether all before it has committed.
    let old_start = shard.contents.borrow().start;
    committed(note(Note::LogStart(old_start))).await?;
    if moves_start {
        committed(note(Note::LogStart(start))).await?;
    }
    Some(())
}

pub(super) fn queue_at(shard: &Shared, index: usize) -> QueueId {
    shard.contents.borrow().index.queues.keys()[index]
}

/// Reads a queue's entries, and waits for the pages that are cold. `None` if the index is damaged.
pub(super) async fn look_up<T>(
    disk: &Disk,
    shard: &Shared,
    queue: QueueId,
    find: impl Fn(&mut QueueReader) -> Result<T, PageFault>,
) -> Option<T> {
    let found = in_index(disk, shard, |index| {
        let reader = index.reader(queue);
        reader.map(|mut reader| find(&mut reader)).transpose()
    });
    found.await.ok()?
}
