//! Ends the links that are closed or have gone silent, which wakes the chores that wait on them.

use std::time::{Duration, Instant};

use ringmq_io::Disk;

use crate::replication::links::Link;
use crate::role::Role;
use crate::shared::Shared;

/// A sound link is heard from ten times as often.
const SILENCE: Duration = Duration::from_secs(2);

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    loop {
        disk.when(|| {
            let links = shard.links.borrow();
            let ends = links.all().filter_map(|link| match link.is_closed.get() {
                true => Some(disk.now().instant),
                false => silence_ends(shard, link),
            });
            ends.min()
        })
        .await;
        // After a pause of this process, what has arrived meanwhile is read first.
        disk.pause().await;
        let now = disk.now().instant;
        let ended = shard.links.borrow_mut().take_if(|link| {
            link.is_closed.get() || silence_ends(shard, link).is_some_and(|end| now >= end)
        });
        for link in ended {
            link.is_closed.set(true);
            disk.shut_down(&link.socket).await;
        }
    }
}

/// When a silent link is ended. `None` while a sync master's frame from before then waits for it,
/// as that wait has a limit of its own, and its own answer.
fn silence_ends(shard: &Shared, link: &Link) -> Option<Instant> {
    let end = link.heard.get() + SILENCE;
    let is_awaited = matches!(shard.config.role, Role::SyncMaster { .. })
        && link.is_in_sync.get()
        && (shard.pipeline.borrow().pending.front()).is_some_and(|first| first.since < end);
    (!is_awaited).then_some(end)
}
