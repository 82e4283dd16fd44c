//! Writes full consume-queue pages out, and rebuilds the index when one turns out damaged.

use std::{io, mem};

use ringmq_io::Disk;

use super::RETRY_AFTER;
use crate::checkpoint;
use crate::commitlog::frame::Tip;

use crate::contents::Contents;
use crate::cq::Index;
use crate::cq::entry::Entry;
use crate::cq::pages::PageFile;
use crate::files::remove_if_present;
use crate::ids::LogPosition;
use crate::recovery::progress::Progress;
use crate::shared::Shared;

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    let folder = shard.folder.index(shard.id);
    loop {
        disk.until(|| {
            let pages = &shard.contents.borrow().index.pages;
            pages.unwritten_count() >= shard.config.tuning.pages_per_write
                || pages.written() < shard.signals.write_pages_to.get()
        })
        .await;
        let written = async {
            shard.check_room_for_index(disk).await?;
            let write = shard.contents.borrow().index.pages.next_write();
            write.run(disk).await
        };
        match written.await {
            Ok(file) => {
                shard.contents.borrow_mut().index.pages.wrote(file);
                shard.page_trouble.take();
            }
            Err(error) => {
                let trouble = format!("the index cannot be written ({error})");
                if shard.page_trouble.replace(Some(trouble.into())).is_none() {
                    tracing::warn!("cannot write to {folder:?}, and will keep trying: {error}");
                }
                disk.sleep(RETRY_AFTER).await;
                let _ = disk.make_folder(&folder).await;
            }
        }
    }
}

/// The old index serves what it can until the new one has caught up with the log.
pub(crate) async fn rebuild_when_damaged(disk: &Disk, shard: &Shared) {
    let (folder, signals) = (shard.folder.index(shard.id), &shard.signals);
    loop {
        disk.until(|| signals.reindexing.get()).await;
        // A restart from here on should rebuild too. If this fails, it finds the damage again.
        let _ = remove_if_present(disk, &folder.join(checkpoint::FILE_NAME)).await;
        signals.checkpointed.set(LogPosition(0));
        let Some(rebuilt) = read_log(disk, shard).await else {
            return;
        };
        let mut old = replace_index(&mut shard.contents.borrow_mut(), rebuilt);
        shard.counters.borrow_mut().reindexes += 1;
        signals.writes_paused.set(false);
        signals.reindexing.set(false);
        signals.wants_checkpoint.set(true);
        tracing::info!("shard {}: the index is rebuilt", shard.id);
        delete(disk, shard, old.pages.take_files()).await;
    }
}

async fn delete(disk: &Disk, shard: &Shared, files: Vec<PageFile>) {
    for file in files {
        // The next start removes what is left.
        let _ = file.delete(disk, &shard.folder.index(shard.id)).await;
    }
}

/// Returns with all that is committed, and no chance for more to commit before the caller goes on.
async fn read_log(disk: &Disk, shard: &Shared) -> Option<Contents> {
    let tuning = &shard.config.tuning;
    let mut rebuilt = Contents::new(shard.contents.borrow().index.pages.successor(), tuning);
    let (mut tip, mut attempts_left) = (Tip::default(), 2);
    while tip.position < shard.tip() {
        let is_near = shard.tip() - tip.position < 4 * tuning.group_size as u64;
        shard.signals.writes_paused.set(is_near);
        let mut walker = shard.walker(tip, shard.tip());
        let mut progress =
            Progress::new(shard.id, &walker.segments, tip.position, disk.now().instant);
        while let Some(step) = walker.next(disk).await {
            if rebuilt.replay(&step).is_some() {
                shard.fail(
                    "rebuild the index",
                    &io::Error::other("segments have changed under it"),
                );
                return None;
            }
            let pages = &mut rebuilt.index.pages;
            if attempts_left > 0
                && pages.unwritten_count() >= tuning.pages_per_write
                && (shard.check_room_for_index(disk).await.is_err()
                    || pages.write_out(disk).await.is_err())
            {
                // On a full disk the old index makes room. If that is too little, the new pages
                // stay in memory, as they would at a start.
                attempts_left -= 1;
                let old = shard.contents.borrow_mut().index.pages.take_files();
                delete(disk, shard, old).await;
            }
            progress.reached(walker.tip.position, disk.now().instant);
        }
        tip = walker.tip;
    }
    Some(rebuilt)
}

/// Every queue keeps its place and its bounds, even where the log no longer shows them.
fn replace_index(live: &mut Contents, rebuilt: Contents) -> Index {
    let mut other = rebuilt.index;
    let lost = Entry::lost(rebuilt.last_gap, Default::default());
    for (id, queue) in &mut live.index.queues {
        let bounds = queue.bounds();
        *queue = other.queues.swap_remove(id).unwrap_or_default();
        queue.trim(bounds.start);
        queue.skip_to(bounds.end, &lost, &mut other.pages);
    }
    other.held.trim(live.start);
    mem::swap(&mut live.index.keys, &mut other.keys);
    mem::swap(&mut live.index.held, &mut other.held);
    mem::swap(&mut live.index.pages, &mut other.pages);
    other
}
