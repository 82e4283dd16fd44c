//! Cuts a torn tail: whatever follows the log's last whole frame.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use ringmq_io::Disk;

use crate::commitlog::segment::Segment;
use crate::files::numbered_name;
use crate::folder::DataFolder;
use crate::ids::{LogPosition, ShardId};

const STEP: u64 = 1 << 20;

/// The part of `segment` from `end` to its last byte that is not zero, counted from its base.
pub(crate) async fn torn_part(
    disk: &Disk,
    segment: &Segment,
    end: LogPosition,
) -> io::Result<Range<u64>> {
    let start = end - segment.base;
    let mut limit = disk.data_end(&segment.file).await?.min(segment.size);
    while limit > start {
        let at = limit.saturating_sub(STEP).max(start);
        let bytes = disk.read(&segment.file, at, (limit - at) as usize).await?;
        // Folding is many times faster than searching, and nearly all of it is zeros.
        if bytes.iter().fold(0, |any, byte| any | byte) != 0 {
            let zeros = bytes.iter().rev().take_while(|&&byte| byte == 0).count();
            return Ok(start..at + (bytes.len() - zeros) as u64);
        }
        limit = at;
    }
    Ok(start..start)
}

/// Saves aside and erases all that `segment` holds from `end` on. Were it left, an old frame could
/// later pass for a new one. `what` says of the bytes why they go.
pub(super) async fn cut(
    disk: &Disk,
    folder: &DataFolder,
    shard: ShardId,
    segment: &Segment,
    end: LogPosition,
    what: &str,
) -> io::Result<()> {
    let torn = torn_part(disk, segment, end).await?;
    if torn.is_empty() {
        return Ok(());
    }
    let (position, bytes) = (segment.base + torn.start, torn.end - torn.start);
    let name = format!(
        "{shard}-{}-{}",
        numbered_name(position.0),
        disk.now().unix.0
    );
    let copy = match save(disk, segment, torn.clone(), &folder.torn_tails(), &name).await {
        Ok(path) => format!("a copy is in {path:?}"),
        Err(error) => format!("no copy could be saved ({error})"),
    };
    tracing::warn!("shard {shard}: cut {bytes} bytes at position {position} {what}; {copy}");
    let zeros = Bytes::from(vec![0; bytes.min(STEP) as usize]);
    for (at, len) in steps(torn) {
        disk.write(&segment.file, at, zeros.slice(..len)).await?;
    }
    disk.sync(&segment.file).await
}

async fn save(
    disk: &Disk,
    segment: &Segment,
    part: Range<u64>,
    folder: &Path,
    name: &str,
) -> io::Result<PathBuf> {
    disk.make_folder(folder).await?;
    let path = folder.join(name);
    let copy = disk.create(&path).await?;
    for (at, len) in steps(part.clone()) {
        let bytes = disk.read(&segment.file, at, len).await?;
        disk.write(&copy, at - part.start, bytes.into()).await?;
    }
    disk.sync(&copy).await?;
    disk.sync_folder(folder).await?;
    Ok(path)
}

fn steps(range: Range<u64>) -> impl Iterator<Item = (u64, usize)> {
    let end = range.end;
    (range.step_by(STEP as usize)).map(move |at| (at, STEP.min(end - at) as usize))
}
