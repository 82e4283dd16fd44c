//! What a closing store owes the other copies of its log.

use std::time::Duration;

use ringmq_io::Disk;

use crate::recovery::marks;
use crate::shared::Shared;

/// How long replicas get to take the last frames.
const LINGER: Duration = Duration::from_millis(500);

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    disk.until(|| shard.signals.closing.get()).await;
    if shard.config.role.is_copy() {
        shard.links.borrow().close_source();
        disk.until(|| !shard.signals.is_following.get()).await;
        disk.until(|| shard.log.borrow().unsynced() == 0 || shard.has_failed())
            .await;
        if !shard.has_failed() {
            // If it stays, the next start only checks more.
            let _ = marks::set_copying(disk, &shard.folder.log(shard.id), false).await;
        }
    } else {
        let is_shipped = || shard.links.borrow().do_all_hold(shard.written());
        (disk.until_or(LINGER, || shard.groups.borrow().is_idle() && is_shipped())).await;
    }
    shard.signals.has_lingered.set(true);
}
