//! Brings what reads wait for into memory.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::ErrorKind;

use ringmq_io::Disk;

use crate::damage::DamageKind;
use crate::error::ReadError;
use crate::read::Cold;
use crate::shared::Shared;

/// Cold reads take turns beyond this many, so that they cannot crowd out the log's writes.
pub(crate) const MAX_WORKERS: usize = 4;

/// Cold reads, each with its caller's number.
#[derive(Default)]
pub(crate) struct Warming {
    pub asked: RefCell<VecDeque<(usize, Cold)>>,
    pub done: RefCell<VecDeque<(usize, Result<(), ReadError>)>>,
    pub workers: Cell<usize>,
}

pub(crate) async fn run(disk: &Disk, shard: &Shared, warming: &Warming) {
    let next = || warming.asked.borrow_mut().pop_front();
    while let Some((waiter, cold)) = next() {
        let result = warm(disk, shard, cold).await;
        warming.done.borrow_mut().push_back((waiter, result));
    }
    warming.workers.update(|workers| workers - 1);
}

async fn warm(disk: &Disk, shard: &Shared, cold: Cold) -> Result<(), ReadError> {
    // A read before this one may have fetched it.
    if cold.first.is_resident() {
        return Ok(());
    }
    shard.counters.borrow_mut().cold_reads += 1;
    for range in cold
        .ahead
        .as_ref()
        .map_or(&cold.spans[..], std::slice::from_ref)
    {
        disk.prefetch(range.clone()).await;
    }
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
