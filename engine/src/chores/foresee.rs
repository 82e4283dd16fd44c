//! Uses a quiet spell before timers are due to fetch their records, which have lain long and are cold.

use std::time::Duration;

use ringmq_io::{Disk, UnixMillis};

use super::fetch::{self, in_index};
use crate::commitlog::held::HeldKey;
use crate::held::Pass;
use crate::ids::LogPosition;
use crate::shared::Shared;

/// It begins this long before the next timer, and covers as long after it.
const LEAD: Duration = Duration::from_secs(5);
/// Firing has the core to itself from this long before.
const MARGIN: Duration = Duration::from_millis(20);
const ENTRIES_PER_TURN: usize = 256;
/// More would only push the first out of memory again.
const MAX_BYTES: u64 = 256 << 20;

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    let next_due = || shard.contents.borrow().index.held.next_due();
    let is_quiet = || next_due().is_some_and(|due| due - disk.now().unix > MARGIN);
    let mut covered = UnixMillis(0);
    loop {
        disk.when(|| {
            let due =
                next_due().filter(|&due| due > covered && due < HeldKey::NEVER && is_quiet())?;
            Some(disk.now().instant + (due - disk.now().unix).saturating_sub(LEAD))
        })
        .await;
        let first = next_due().unwrap_or_default();
        covered = first + LEAD;
        let mut rest = Some(Pass::new(
            HeldKey::all_due(first..=covered),
            LogPosition::MAX,
        ));
        let mut bytes = 0;
        while let Some(pass) = rest.take()
            && is_quiet()
            && bytes < MAX_BYTES
            && let Ok(listed) = in_index(disk, shard, |index| {
                index.held.list(&index.pages, &pass, ENTRIES_PER_TURN)
            })
            .await
        {
            bytes += listed
                .entries
                .iter()
                .map(|entry| u64::from(entry.len))
                .sum::<u64>();
            fetch::prefetch(disk, shard, &listed.entries).await;
            rest = listed.rest;
            disk.pause().await;
        }
    }
}
