//! Uses quiet spells before timers are due to fetch their records, which have lain long and are cold.
//!
//! Timers that are due together may lie all over the log. Fetched as they fire, each costs a read of
//! its own, and one core manages fewer of those in a second than it can fire.

use std::ops::RangeInclusive;
use std::time::Duration;

use ringmq_io::{Disk, FileRange, UnixMillis};

use super::fetch::in_index;
use super::stretches::Stretches;
use crate::commitlog::held::HeldKey;
use crate::held::Pass;
use crate::ids::LogPosition;
use crate::read::READ_AHEAD;
use crate::shared::Shared;

/// Enough for a disk to read some gigabytes.
const LEAD: Duration = Duration::from_secs(30);
/// The timers of this long are fetched together, in the order of the log.
const WINDOW: Duration = Duration::from_secs(10);
/// Firing has the core to itself from this long before.
const MARGIN: Duration = Duration::from_millis(20);
const ENTRIES_PER_TURN: usize = 128;
const MAX_STRETCHES: usize = 1 << 16;
/// The least that a read brings.
const PAGE: u64 = 4096;

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    let mut covered = UnixMillis(0);
    loop {
        let first = || Some(next_due(shard)?.max(covered));
        let wait = |first: UnixMillis| (first - disk.now().unix).saturating_sub(LEAD);
        disk.when(|| Some(disk.now().instant + wait(first().filter(|_| is_quiet(disk, shard))?)))
            .await;
        let first = first().unwrap_or_default();
        covered = first + WINDOW;
        let cold = find_cold(disk, shard, HeldKey::all_due(first..=covered)).await;
        fetch(disk, shard, &cold).await;
    }
}

fn next_due(shard: &Shared) -> Option<UnixMillis> {
    (shard.contents.borrow().index.held.next_due()).filter(|&due| due < HeldKey::NEVER)
}

fn is_quiet(disk: &Disk, shard: &Shared) -> bool {
    next_due(shard).is_none_or(|due| due - disk.now().unix > MARGIN)
}

/// Lets the core serve others. False if timers then go on firing for a whole window.
async fn give_way(disk: &Disk, shard: &Shared) -> bool {
    disk.pause().await;
    disk.until_or(WINDOW, || is_quiet(disk, shard)).await;
    is_quiet(disk, shard)
}

async fn find_cold(disk: &Disk, shard: &Shared, keys: RangeInclusive<HeldKey>) -> Stretches {
    let (mut cold, mut rest) = (
        Stretches::default(),
        Some(Pass::new(keys, LogPosition::MAX)),
    );
    while let Some(pass) = rest
        && cold.len() < MAX_STRETCHES
        && give_way(disk, shard).await
        && let Ok(listed) = in_index(disk, shard, |index| {
            index.held.list(&index.pages, &pass, ENTRIES_PER_TURN)
        })
        .await
    {
        cold.add_cold(shard, &listed.entries);
        rest = listed.rest;
    }
    cold
}

/// Waits for each step, since writes queue behind what is fetched at once.
async fn fetch(disk: &Disk, shard: &Shared, cold: &Stretches) {
    let (mut pieces, mut oldest) = (cold.pieces(shard), None::<FileRange>);
    // Once memory is full, more would only push out what has been fetched.
    while oldest.as_ref().is_none_or(FileRange::is_resident) {
        let (mut step, mut bytes) = (Vec::new(), 0);
        while bytes < READ_AHEAD
            && let Some(piece) = pieces.next()
        {
            bytes += PAGE.max(piece.len() as u64);
            step.push(piece);
        }
        if step.is_empty() || !give_way(disk, shard).await {
            return;
        }
        disk.prefetch(step.iter().cloned()).await;
        for piece in step {
            // Firing finds out again, and reports it.
            if disk.warm(piece.clone()).await.is_ok() {
                oldest.get_or_insert(piece);
            }
        }
    }
}
