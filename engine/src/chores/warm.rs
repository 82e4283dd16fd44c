//! Brings what reads wait for into memory.

use std::io::ErrorKind;

use ringmq_io::Disk;

use crate::damage::DamageKind;
use crate::error::ReadError;
use crate::read::Cold;
use crate::shared::Shared;

pub(crate) async fn run(disk: &Disk, shard: &Shared, cold: Cold) -> Result<(), ReadError> {
    // A read before this one may have fetched it.
    if cold.first.is_resident() {
        return Ok(());
    }
    shard.counters.borrow_mut().cold_reads += 1;
    let ranges = (cold.ahead.as_ref()).map_or(&cold.spans[..], std::slice::from_ref);
    disk.prefetch(ranges.iter().cloned()).await;
    match (disk.warm(cold.first).await, cold.position) {
        (Ok(()), _) => {}
        (Err(error), _)
            if matches!(
                error.kind(),
                ErrorKind::OutOfMemory | ErrorKind::Interrupted
            ) => {}
        (Err(_), None) => return Err(shard.report_index_damage()),
        (Err(_), Some(position)) => {
            return (shard.report_damage(position, DamageKind::Record)).map_or(Ok(()), Err);
        }
    }
    for span in cold.spans.into_iter().filter(|span| !span.is_resident()) {
        // If this fails, the read returns the records before the bad one.
        let _ = disk.warm(span).await;
    }
    Ok(())
}
