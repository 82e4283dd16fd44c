//! Writes a checkpoint whenever the log has grown enough to make a restart slow.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use ringmq_io::{Disk, File};

use super::RETRY_AFTER;
use crate::checkpoint::{Begin, End, FILE_NAME, Part};
use crate::cq::pages::PageNumber;
use crate::shared::Shared;

/// A slowly growing log gets a checkpoint this often.
const INTERVAL: Duration = Duration::from_secs(5);
/// Checkpoints take at most this share of what is written: one part in so many.
const LOG_BYTES_PER_CHECKPOINT_BYTE: u64 = 8;
const UNFINISHED: &str = "checkpoint.tmp";

/// `len` is the size of the checkpoint that the shard opened with.
pub(crate) async fn run(disk: &Disk, shard: &Shared, mut len: u64) {
    let folder = shard.folder.index(shard.id);
    let (mut synced_pages, mut is_failing) = (PageNumber(0), false);
    loop {
        let last = disk.now().instant;
        disk.when(|| due(shard, last, len)).await;
        let written = write(disk, shard, &folder, &mut synced_pages).await;
        shard.signals.wants_checkpoint.set(false);
        match written {
            Ok(written) => (len, is_failing) = (written, false),
            Err(error) => {
                if !is_failing && shard.is_steady() {
                    tracing::warn!("no checkpoint in {folder:?}, so restarts get slower: {error}");
                }
                is_failing = true;
                let _ = disk.remove(&folder.join(UNFINISHED)).await;
                disk.sleep(RETRY_AFTER).await;
                let _ = disk.make_folder(&folder).await;
            }
        }
    }
}

fn due(shard: &Shared, last: Instant, len: u64) -> Option<Instant> {
    let grown = shard.tip() - shard.signals.checkpointed.get();
    let is_worth_it = grown > LOG_BYTES_PER_CHECKPOINT_BYTE * len;
    let is_urgent = shard.signals.wants_checkpoint.get()
        || (is_worth_it && grown >= shard.config.tuning.checkpoint_distance);
    let due = if is_urgent { last } else { last + INTERVAL };
    (shard.is_steady() && (is_urgent || is_worth_it)).then_some(due)
}

/// Returns the checkpoint's size.
async fn write(
    disk: &Disk,
    shard: &Shared,
    folder: &Path,
    synced_pages: &mut PageNumber,
) -> io::Result<u64> {
    shard.check_room_for_index(disk).await?;
    let file = disk.create(&folder.join(UNFINISHED)).await?;
    let (reindexes, tip) = (
        shard.counters.borrow().reindexes,
        shard.log.borrow().committed,
    );
    let begin = Begin {
        log: shard.log.borrow().id,
        tip,
        start: shard.contents.borrow().start,
        last_gap: shard.contents.borrow().last_gap,
        epochs: shard.contents.borrow().epochs.clone(),
    };
    let mut at = Part::Begin(begin).write(disk, &file, 0).await?;
    at = write_queues(disk, shard, &file, at).await?;
    at = write_keys(disk, shard, &file, at).await?;
    let mut shelf = shard.contents.borrow().index.held.clone();
    shelf.replay_from = shard.tip();
    at = Part::Held(shelf).write(disk, &file, at).await?;
    at = write_metadata(disk, shard, &file, at).await?;

    // All that the parts speak of must be durable before the checkpoint is.
    let (covers, start) = (shard.tip(), shard.contents.borrow().start);
    let pages = || std::cell::Ref::map(shard.contents.borrow(), |contents| &contents.index.pages);
    let needed = pages().next();
    shard.signals.write_pages_to.set(needed);
    let log_is_durable = shard.make_durable(disk).await;
    disk.until(|| pages().written() >= needed || shard.page_trouble.borrow().is_some())
        .await;
    let is_same_index = || shard.is_steady() && shard.counters.borrow().reindexes == reindexes;
    if !log_is_durable || pages().written() < needed {
        return Err(io::Error::other("the log or the index cannot be written"));
    }
    let (saved, written) = (pages().save(start), pages().written());
    let unsynced = pages().files_from(*synced_pages);
    for page_file in unsynced {
        // The pages that it lost count as clean, so a second sync would not bring them back.
        let synced = disk.sync(&page_file).await;
        synced.inspect_err(|_| drop(shard.report_index_damage()))?;
    }
    disk.sync_folder(folder).await?;
    *synced_pages = written;

    let end = End {
        covers,
        pages: saved,
        record_times: (shard.log.borrow().segments.iter())
            .filter_map(|segment| Some((segment.base, segment.record_times?)))
            .collect(),
        damage: shard.damage.borrow().clone(),
        scrubbed: shard.signals.scrubbed.get(),
    };
    let len = Part::End(end).write(disk, &file, at).await?;
    disk.sync(&file).await?;
    if !is_same_index() {
        return Err(io::Error::other("the index changed under it"));
    }
    (disk.rename(&folder.join(UNFINISHED), &folder.join(FILE_NAME))).await?;
    disk.sync_folder(folder).await?;
    shard.signals.checkpointed.set(tip.position);

    // Only now does no checkpoint name them.
    let dead = shard.contents.borrow_mut().index.pages.trim(start);
    for page_file in dead {
        page_file.delete(disk, folder).await?;
    }
    Ok(len)
}

async fn write_queues(disk: &Disk, shard: &Shared, file: &File, mut at: u64) -> io::Result<u64> {
    // Queues that appear from here on are found by the replay.
    let (mut next, count) = (0, shard.contents.borrow().index.queues.len());
    while next < count {
        let (mut chunk, mut len) = (Vec::new(), 0);
        for (&id, queue) in &shard.contents.borrow().index.queues[next..count] {
            chunk.push((id, queue.clone()));
            len += queue.saved_len();
            if len >= shard.config.tuning.chunk_size {
                break;
            }
        }
        next += chunk.len();
        at = Part::Queues(chunk).write(disk, file, at).await?;
    }
    Ok(at)
}

async fn write_keys(disk: &Disk, shard: &Shared, file: &File, mut at: u64) -> io::Result<u64> {
    let mut next = 0;
    loop {
        let (mut chunk, mut len) = (Vec::new(), 0);
        for bucket in shard.contents.borrow().index.keys.buckets.iter().skip(next) {
            let mut saved = bucket.clone();
            saved.replay_from = shard.tip();
            chunk.push(saved);
            len += bucket.saved_len();
            if len >= shard.config.tuning.chunk_size {
                break;
            }
        }
        if chunk.is_empty() {
            return Ok(at);
        }
        next += chunk.len();
        at = Part::Keys(chunk).write(disk, file, at).await?;
    }
}

async fn write_metadata(disk: &Disk, shard: &Shared, file: &File, mut at: u64) -> io::Result<u64> {
    let mut next = Some(Box::default());
    while let Some(first) = next {
        let (mut notes, limit) = (Vec::new(), shard.config.tuning.chunk_size);
        next = (shard.contents.borrow().metadata).encode_from(&first, limit, &mut notes);
        at = Part::Metadata(notes).write(disk, file, at).await?;
    }
    Ok(at)
}
