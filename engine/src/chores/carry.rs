//! Retention's care for held records: they are copied forward before their segments go.

use std::time::Duration;

use bytes::BytesMut;
use ringmq_io::{Disk, UnixMillis};

use super::fetch::{self, in_index};
use super::release::fitting;
use crate::commitlog::Place;
use crate::commitlog::frame::frame_len;
use crate::commitlog::held::{HeldEntry, HeldKey};
use crate::flush::group::Group;
use crate::held::Pass;
use crate::ids::LogPosition;
use crate::shared::Shared;

const ENTRIES_PER_TURN: usize = 1024;
const ROOM_PATIENCE: Duration = Duration::from_secs(2);

/// Gives `visit` the entries of all live records before `position`, a few at a time. Nothing else
/// acts on held records during a visit. `None` if the pass could not be finished.
async fn for_each_before(
    disk: &Disk,
    shard: &Shared,
    position: LogPosition,
    mut visit: impl AsyncFnMut(&[HeldEntry]) -> Option<()>,
) -> Option<()> {
    let reindexes = shard.counters.borrow().reindexes;
    let mut rest = Some(Pass::new(
        HeldKey::all_due(UnixMillis(0)..=HeldKey::NEVER),
        position,
    ));
    while let Some(pass) = rest {
        let turn = shard.take_held_turn(disk).await;
        let listed = in_index(disk, shard, |index| {
            index.held.list(&index.pages, &pass, ENTRIES_PER_TURN)
        });
        let listed = listed.await.ok()?;
        (shard.is_steady() && shard.counters.borrow().reindexes == reindexes).then_some(())?;
        visit(&listed.entries).await?;
        rest = listed.rest;
        drop(turn);
        disk.pause().await;
    }
    Some(())
}

/// How far the log's start should move next, on its way to `wish`. Copying must free twice what it
/// writes, by the time that the start has come to some segment up to `limit`.
pub(super) async fn next_start(
    disk: &Disk,
    shard: &Shared,
    least: LogPosition,
    wish: LogPosition,
    limit: LogPosition,
) -> Option<LogPosition> {
    let bases: Vec<_> = (shard.log.borrow().segments.iter())
        .map(|segment| segment.base)
        .filter(|base| (least..=limit).contains(base))
        .collect();
    let mut copied = vec![0; bases.len()];
    for_each_before(disk, shard, *bases.last()?, async |entries| {
        for entry in entries {
            copied[bases.partition_point(|&base| base <= entry.position)] += entry.bytes_in_log();
        }
        Some(())
    })
    .await?;
    let starts = bases.into_iter().zip(copied).scan(0, |sum, (base, bytes)| {
        *sum += bytes;
        Some((base, *sum))
    });
    let (starts, old) = (Vec::from_iter(starts), shard.contents.borrow().start);
    let goal = (starts.iter()).rposition(|&(start, copied)| 2 * copied <= start - old)?;
    // What needs no copying goes first. The reserve has room for one segment's copies at a time.
    let furthest =
        |most| (starts[..=goal].iter()).rfind(|&&(start, copied)| start <= wish && copied <= most);
    let step = furthest(0).or_else(|| furthest(shard.log.borrow().largest_segment()));
    Some(step.map_or(least, |&(start, _)| start))
}

/// Copies all live records before `start` to the log's end. `None` if some could not be.
pub(super) async fn copy_before(disk: &Disk, shard: &Shared, start: LogPosition) -> Option<()> {
    let copied = for_each_before(disk, shard, start, async |mut entries| {
        while !entries.is_empty() {
            let part = entries.split_off(..fitting(shard, entries))?;
            copy(disk, shard, part).await?;
        }
        Some(())
    });
    let copied = copied.await;
    shard.signals.carrying.set(0);
    copied
}

async fn copy(disk: &Disk, shard: &Shared, entries: &[HeldEntry]) -> Option<()> {
    fetch::prefetch(disk, shard, entries).await;
    let mut group = Group::default();
    group.is_carried = true;
    for entry in entries {
        match fetch::held(disk, shard, entry).await {
            Ok(Some((record, envelope))) => {
                let bytes = record.read(|bytes| BytesMut::from(bytes));
                group.hold(entry.key.due, Some(entry.key.id), bytes, envelope);
            }
            Ok(None) => {}
            Err(_) => tracing::error!(
                "shard {}: retention drops the delayed or half message at {}, which is damaged",
                shard.id,
                entry.position
            ),
        }
    }
    let len = group.max_frame_len() as u64;
    shard.signals.carrying.set(len);
    // The snapshots that follow must still fit, one of which may fail.
    let has_room = |snapshots| {
        let log = shard.log.borrow();
        let has_place = matches!(
            log.place_for(len + frame_len(0, 0) as u64, None),
            Place::At(_)
        );
        log.shortage.is_none()
            || (has_place && log.left() >= len + snapshots * shard.snapshot_len())
    };
    if !has_room(2) {
        shard.signals.room_changed.set(true);
        disk.until_or(ROOM_PATIENCE, || has_room(2)).await;
    }
    has_room(1).then_some(())?;
    let count = group.record_count() as u64;
    shard.commit(disk, group).await.records.ok()?;
    shard.counters.borrow_mut().carried_records += count;
    Some(())
}
