//! Finds records by something other than their queue and offset, a little in each turn.

use std::ops::RangeInclusive;

use ringmq_io::{Disk, FileRange, UnixMillis};

use super::fetch::{self, in_index};
use crate::commitlog::held::HeldKey;
use crate::error::ReadError;
use crate::held::Pass;
use crate::ids::{KeyHash, LogPosition};
use crate::read::ReadLimit;
use crate::shared::Shared;

const STEPS_PER_TURN: u32 = 32;

#[derive(Debug)]
pub enum LookUp {
    /// The newest records with this key that were stored in these times.
    Key(KeyHash, RangeInclusive<UnixMillis>, ReadLimit),
    /// Up to so many bytes from a position, unchecked, for a caller that wants to learn which
    /// record claims to be there. They must not be served.
    Peek(LogPosition, usize),
    /// The first held records with these keys.
    Held(RangeInclusive<HeldKey>, ReadLimit),
}

#[derive(Debug, Default)]
pub struct Found {
    pub records: Vec<FileRange>,
    /// For each held record, its key and the renewals that its owner has counted.
    pub held: Vec<(HeldKey, u32)>,
    /// The key from which more may be held.
    pub more_from: Option<HeldKey>,
}

impl Found {
    fn has_room(&self, limit: ReadLimit, len: u32) -> bool {
        let bytes = self.records.iter().map(FileRange::len).sum::<usize>() + len as usize;
        self.records.is_empty() || (self.records.len() < limit.records && bytes <= limit.bytes)
    }
}

pub(crate) async fn run(disk: &Disk, shard: &Shared, look_up: LookUp) -> Result<Found, ReadError> {
    match look_up {
        LookUp::Key(key, times, limit) => by_key(disk, shard, key, times, limit).await,
        LookUp::Peek(position, len) => Ok(Found {
            records: Vec::from_iter(peek(disk, shard, position, len).await),
            ..Found::default()
        }),
        LookUp::Held(keys, limit) => held(disk, shard, keys, limit).await,
    }
}

async fn by_key(
    disk: &Disk,
    shard: &Shared,
    key: KeyHash,
    times: RangeInclusive<UnixMillis>,
    limit: ReadLimit,
) -> Result<Found, ReadError> {
    let (mut found, mut summary) = (Found::default(), None);
    let reindexes = shard.counters.borrow().reindexes;
    for step in 1.. {
        let matches = in_index(disk, shard, |index| {
            (index.keys).find(&index.pages, key, &times, summary)
        });
        let matches = matches.await?;
        if shard.counters.borrow().reindexes != reindexes {
            return Err(ReadError::Reindexing);
        }
        for entry in matches.entries {
            if !found.has_room(limit, entry.len) {
                return Ok(found);
            }
            let record = fetch::record(disk, shard, entry.position, entry.len, entry.crc);
            found.records.extend(record.await?);
        }
        summary = matches.next;
        if summary.is_none() {
            break;
        } else if step % STEPS_PER_TURN == 0 {
            disk.pause().await;
        }
    }
    Ok(found)
}

async fn peek(disk: &Disk, shard: &Shared, position: LogPosition, len: usize) -> Option<FileRange> {
    let end = (shard.log.borrow().segment_at(position)?.end()).min(shard.tip());
    let is_kept = (shard.contents.borrow().start..end).contains(&position);
    let len = is_kept.then_some(len.min((end - position) as usize))?;
    fetch::bytes(disk, shard, position, len).await
}

async fn held(
    disk: &Disk,
    shard: &Shared,
    keys: RangeInclusive<HeldKey>,
    limit: ReadLimit,
) -> Result<Found, ReadError> {
    let pass = Pass::new(keys, LogPosition::MAX);
    let listed = in_index(disk, shard, |index| {
        index.held.list(&index.pages, &pass, limit.records)
    });
    let (listed, mut found) = (listed.await?, Found::default());
    found.more_from = listed.rest.map(|rest| rest.first());
    for entry in listed.entries {
        if !found.has_room(limit, entry.len) {
            found.more_from = Some(entry.key);
            break;
        }
        // One that is damaged has been reported, and must not hide the others.
        if let Ok(Some((record, envelope))) = fetch::held(disk, shard, &entry).await {
            found.records.push(record);
            found.held.push((entry.key, envelope.renewals));
        }
    }
    Ok(found)
}
