//! How chores read the index and single records: they wait for what is cold.

use std::io::ErrorKind;
use std::time::Duration;

use ringmq_io::{Disk, FileRange};

use super::stretches::{PAGE, Stretches, mapped};
use crate::commitlog::held::HeldEntry;
use crate::cq::Index;
use crate::cq::pages::PageFault;
use crate::crc::crc_of;
use crate::damage::DamageKind;
use crate::error::ReadError;
use crate::held::envelope::Envelope;
use crate::ids::LogPosition;
use crate::shared::Shared;

/// A passing error must not be taken for damage.
const READ_RETRIES: u32 = 15;
const MEMORY_PAUSE: Duration = Duration::from_millis(10);

/// Runs `find` until it meets no cold page.
pub(super) async fn in_index<T>(
    disk: &Disk,
    shard: &Shared,
    mut find: impl FnMut(&mut Index) -> Result<T, PageFault>,
) -> Result<T, ReadError> {
    loop {
        if shard.signals.reindexing.get() {
            return Err(ReadError::Reindexing);
        }
        let found = find(&mut shard.contents.borrow_mut().index);
        match found {
            Ok(found) => return Ok(found),
            Err(PageFault::Cold(page)) if warm(disk, &page).await => {}
            Err(_) => return Err(shard.report_index_damage()),
        }
    }
}

/// Brings a range into memory. False if the disk cannot read it.
pub(super) async fn warm(disk: &Disk, range: &FileRange) -> bool {
    let mut failures = 0;
    while !range.is_resident() {
        match disk.warm(range.clone()).await.map_err(|error| error.kind()) {
            Ok(()) => {}
            Err(ErrorKind::OutOfMemory | ErrorKind::Interrupted) => disk.sleep(MEMORY_PAUSE).await,
            Err(_) if failures < READ_RETRIES => failures += 1,
            Err(_) => return false,
        }
    }
    true
}

/// Starts to read records that will be wanted soon, all at once.
pub(super) async fn prefetch(disk: &Disk, shard: &Shared, entries: &[HeldEntry]) {
    let mut cold = Stretches::new(PAGE);
    cold.add_cold(shard, entries);
    disk.prefetch(cold.pieces(shard).filter_map(|piece| mapped(shard, &piece)))
        .await;
}

/// Bytes of the log, unchecked.
pub(super) async fn bytes(
    disk: &Disk,
    shard: &Shared,
    position: LogPosition,
    len: usize,
) -> Option<FileRange> {
    let range = shard.log.borrow().range(position, len)?;
    warm(disk, &range).await.then_some(range)
}

/// A record that has passed its checksum. `None` if retention or a repair has given it up.
pub(super) async fn record(
    disk: &Disk,
    shard: &Shared,
    position: LogPosition,
    len: u32,
    crc: u32,
) -> Result<Option<FileRange>, ReadError> {
    let found = bytes(disk, shard, position, len as usize).await;
    if position < shard.contents.borrow().start {
        return Ok(None);
    }
    match found.filter(|range| range.read(crc_of) == crc) {
        None => (shard.report_damage(position, DamageKind::Record)).map_or(Ok(None), Err),
        sound => Ok(sound),
    }
}

/// The same for a held record, which comes without its envelope.
pub(super) async fn held(
    disk: &Disk,
    shard: &Shared,
    entry: &HeldEntry,
) -> Result<Option<(FileRange, Envelope)>, ReadError> {
    let stored = record(disk, shard, entry.position, entry.len, entry.crc).await?;
    Ok(stored.and_then(|stored| {
        let open = |bytes: &[u8]| Envelope::open(bytes).map(|(record, rest)| (record.len(), rest));
        let (len, envelope) = stored.read(open)?;
        Some((shard.log.borrow().range(entry.position, len)?, envelope))
    }))
}
