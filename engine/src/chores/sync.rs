//! Under ASYNC_FLUSH, makes what has been committed durable.

use std::time::Duration;

use ringmq_io::Disk;

use crate::ids::LogPosition;
use crate::shared::Shared;

/// Handing this much to the disk takes a kernel worker about 0.2 ms.
const WRITEBACK_STEP: u64 = 512 << 10;
/// No page is handed over while frames may still be added to it.
const LARGEST_PAGE: u64 = 64 << 10;

pub(crate) async fn run(disk: &Disk, shard: &Shared, interval: Duration) {
    while !shard.has_failed() {
        disk.until(|| shard.log.borrow().unsynced() > 0).await;
        disk.until_or(interval, || {
            let log = shard.log.borrow();
            log.unsynced() >= shard.config.tuning.unsynced_bytes
                || shard.signals.sync_to.get() > log.durable
                || shard.signals.closing.get()
        })
        .await;

        // Only writes that had completed before the sync began are covered by it.
        let (target, started) = (shard.written(), disk.now().instant);
        shard.signals.syncing_since.set(Some(started));
        let files: Vec<_> = {
            let log = shard.log.borrow();
            let dirty = (log.segments.iter()).filter(|s| s.end() > log.durable && s.base < target);
            dirty.map(|segment| segment.file.clone()).collect()
        };
        for file in files {
            if let Err(error) = disk.sync(&file).await {
                return shard.fail("sync the log", &error);
            }
        }
        shard.signals.syncing_since.set(None);
        if !shard.has_failed() {
            shard.log.borrow_mut().durable = target;
        }
        let took = disk.now().instant - started;
        (shard.counters.borrow_mut().sync_micros).record(took.as_micros() as u64);
    }
}

/// Hands the log to the disk in small steps. The worker shares the shard's core, and would hold
/// up every request for milliseconds if a sync had it all to do.
pub(crate) async fn write_back(disk: &Disk, shard: &Shared) {
    let mut handed = LogPosition(0);
    loop {
        let from = || handed.max(shard.log.borrow().durable);
        disk.until(|| shard.written() - from() >= WRITEBACK_STEP)
            .await;
        let (from, tip) = (from(), shard.written());
        let segment = shard.log.borrow().segment_at(from).cloned();
        let Some(segment) = segment else {
            handed = tip;
            continue;
        };
        let end = ((tip - segment.base) / LARGEST_PAGE * LARGEST_PAGE).min(segment.size);
        let at = from - segment.base;
        let len = u32::try_from(end - at).unwrap_or(u32::MAX);
        disk.start_writeback(&segment.file, at, len).await;
        handed = from + u64::from(len);
    }
}
