//! Under ASYNC_FLUSH, makes what has been committed durable.

use std::time::Duration;

use ringmq_io::Disk;

use crate::shared::Shared;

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
        let (target, started) = (shard.tip(), disk.now().instant);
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
        if !shard.has_failed() {
            shard.log.borrow_mut().durable = target;
        }
        let took = disk.now().instant - started;
        (shard.counters.borrow_mut().sync_micros).record(took.as_micros() as u64);
    }
}
