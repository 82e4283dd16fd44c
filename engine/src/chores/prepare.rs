//! Keeps a spare segment ready, and says when the disk is too full for more records.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use ringmq_io::Disk;

use super::RETRY_AFTER;
use crate::commitlog::Log;
use crate::commitlog::segment::Segment;
use crate::config::Config;
use crate::shared::Shared;

pub(super) const DISK_FULL: &str = "the disk is full";
const CAP_REACHED: &str = "the store is full: it has reached maxCommitLogSize";

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    loop {
        let shortage = match prepare(disk, shard).await {
            Ok(shortage) => shortage.map(Arc::from),
            Err(error) if error.kind() == io::ErrorKind::StorageFull => Some(DISK_FULL.into()),
            Err(error) => Some(format!("no new segment can be made ({error})").into()),
        };
        shard.publish_allocated();
        let id = shard.id;
        match (&shard.log.borrow().shortage, &shortage) {
            (None, Some(shortage)) => tracing::error!("shard {id} refuses sends: {shortage}"),
            (Some(_), None) => tracing::info!("shard {id} has room again, and takes sends"),
            _ => {}
        }
        shard.log.borrow_mut().wanted_size = 0;
        shard.log.borrow_mut().knows_room = true;
        shard.log.borrow_mut().shortage = shortage.clone();
        let active = || shard.log.borrow().active().base;
        let seen = active();
        match shortage {
            Some(_) => {
                disk.until_or(RETRY_AFTER, || {
                    shard.signals.room_changed.take() || active() != seen
                })
                .await
            }
            None => disk.until(|| lacks_spare(&shard.log.borrow())).await,
        }
    }
}

fn lacks_spare(log: &Log) -> bool {
    log.spare().is_none_or(|spare| spare.size < log.wanted_size)
}

/// Returns why records must be refused, if they must.
async fn prepare(disk: &Disk, shard: &Shared) -> io::Result<Option<&'static str>> {
    let room = shard.room(disk).await?;
    let full = if room.is_capped {
        CAP_REACHED
    } else {
        DISK_FULL
    };
    let (base, size, shortage) = {
        let mut log = shard.log.borrow_mut();
        let roomy = room.segment_size(wished_size(&log, &shard.config), log.wanted_size);
        // A frame that is being written may be on its way into the spare.
        let is_idle = shard.groups.borrow().is_between_groups();
        let is_larger = |&size: &u64| log.spare().is_none_or(|spare| is_idle && spare.size < size);
        let (size, shortage) = match roomy {
            Some(_) if !lacks_spare(&log) => return Ok(None),
            Some(size) => (size, None),
            None => match (room.reserve_segment_size(
                log.left(),
                shard.snapshot_len(),
                shard.signals.carrying.get(),
            ))
            .filter(is_larger)
            {
                Some(size) => (size, Some(full)),
                None => return Ok((room.is_short() || lacks_spare(&log)).then_some(full)),
            },
        };
        // A spare that is too small stays out even if this fails: by then its name may be another
        // file's.
        let end = log.active().end();
        let too_small = log.segments.pop_if(|last| last.base >= end);
        (too_small.map_or(end, |spare| spare.base), size, shortage)
    };
    let folder = shard.folder.log(shard.id);
    let spare = Segment::create(disk, &folder, base, size, Bytes::new()).await?;
    shard.log.borrow_mut().segments.push(spare);
    Ok(shortage)
}

/// Segments double while they fill, and halve while they age out unfilled.
fn wished_size(log: &Log, config: &Config) -> u64 {
    let last = log.active().size;
    let size = if log.rolled_early { last / 2 } else { last * 2 };
    (size.max(config.tuning.first_segment_size)).min(config.segment_size)
}
