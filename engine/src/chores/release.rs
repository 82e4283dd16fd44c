//! Releases held records into their queues: when they are due, and when their owner says so.
//!
//! A record and the note that ends its hold share a frame, so it is released exactly once. One
//! round commits before the next looks at the shelf, so no two can act on the same record.

use std::fmt;
use std::time::{Duration, Instant};

use ahash::AHashSet;
use bytes::BytesMut;
use ringmq_io::{Disk, Now, UnixMillis};

use super::RETRY_AFTER;
use super::fetch::{self, in_index};
use crate::commitlog::held::{Fired, HeldEntry, HeldKey};
use crate::commitlog::table::Note;
use crate::desk::Desk;
use crate::error::{SettleError, WriteError};
use crate::flush::group::Group;
use crate::held::Pass;
use crate::ids::LogPosition;
use crate::shared::Shared;

const RECORDS_PER_ROUND: usize = 512;
/// Each may search the shelf.
const SETTLEMENTS_PER_TURN: usize = 64;
/// A damaged record is tried again after this long, in case its segment has been restored.
const DAMAGE_PATIENCE: Duration = Duration::from_mins(1);

/// An owner's word on a held record.
pub struct Settlement {
    pub key: HeldKey,
    pub verdict: Verdict,
    /// Asked whether the record is the one that the owner means.
    pub is_meant: Box<RecordTest>,
}

type RecordTest = dyn Fn(&[u8]) -> bool + Send;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Release,
    Discard,
    /// Goes on holding it, with this for its count of renewals.
    Renew(u32),
}

pub(crate) type Settlements = Desk<Settlement, Result<(), SettleError>>;

pub(crate) async fn run(disk: &Disk, shard: &Shared, desk: &Settlements) {
    let mut rests_until = disk.now().instant;
    let is_asked = || !desk.asked.borrow().is_empty();
    loop {
        let due = |rests_until| Some(first_due(shard, disk.now())?.max(rests_until));
        disk.when(|| (is_asked().then(|| disk.now().instant)).or_else(|| due(rests_until)))
            .await;
        let _turn = shard.take_held_turn(disk).await;
        if is_asked() {
            settle(disk, shard, desk).await;
        }
        if due(rests_until).is_some_and(|due| due <= disk.now().instant)
            && fire(disk, shard).await.is_none()
        {
            rests_until = disk.now().instant + RETRY_AFTER;
        }
        disk.pause().await;
    }
}

fn first_due(shard: &Shared, now: Now) -> Option<Instant> {
    let due = shard.contents.borrow().index.held.next_due()?;
    // The clock may be set forward meanwhile.
    (due != HeldKey::NEVER && shard.is_steady())
        .then(|| now.instant + (due - now.unix).min(RETRY_AFTER))
}

/// `None` if nothing can be released for now.
async fn fire(disk: &Disk, shard: &Shared) -> Option<()> {
    if shard.shortage().is_some() {
        return None;
    }
    if !pass_fired(disk, shard).await? {
        return Some(());
    }
    let (now, mut known) = (disk.now().unix, LogPosition(0));
    let pass = Pass::new(HeldKey::all_due(UnixMillis(0)..=now), LogPosition::MAX);
    let listed = in_index(disk, shard, |index| {
        known = shard.tip();
        (index.held).list(&index.pages, &pass, RECORDS_PER_ROUND)
    });
    let mut listed = listed.await.ok()?;
    let Some(mut through) = listed.last else {
        return Some(());
    };
    let fitting = fitting(shard, &listed.entries);
    if fitting < listed.entries.len() {
        through = listed.entries[fitting - 1].key;
        listed.entries.truncate(fitting);
    }
    fetch::prefetch(disk, shard, &listed.entries).await;
    let mut group = Group::default();
    for entry in listed.entries {
        match fetch::held(disk, shard, &entry).await {
            Ok(Some((record, envelope))) => {
                group.release(record.read(|bytes| BytesMut::from(bytes)), envelope);
            }
            Ok(None) => {}
            Err(_) => {
                let due = now + DAMAGE_PATIENCE;
                let key = HeldKey { due, ..entry.key };
                group.bind(Note::Postponed(HeldEntry { key, ..entry }));
            }
        }
    }
    group.bind(Note::Fired(Fired { through, known }));
    let count = group.record_count() as u64;
    shard.commit(disk, group).await.records.ok()?;
    shard.counters.borrow_mut().fired_records += count;
    pass_fired(disk, shard).await.map(drop)
}

/// Returns whether the shelf is past all that has fired.
async fn pass_fired(disk: &Disk, shard: &Shared) -> Option<bool> {
    let passed = in_index(disk, shard, |index| {
        index.held.pass_fired(&index.pages, 2 * RECORDS_PER_ROUND)
    });
    passed.await.ok()
}

/// How many of the first `entries` make one group: at least one, if there is one.
pub(super) fn fitting(shard: &Shared, entries: &[HeldEntry]) -> usize {
    let mut bytes = 0;
    let fits = |entry: &&HeldEntry| {
        let has_room = bytes < shard.config.tuning.group_size as u64;
        bytes += entry.bytes_in_log();
        has_room
    };
    entries.iter().take_while(fits).count()
}

async fn settle(disk: &Disk, shard: &Shared, desk: &Settlements) {
    let (mut group, mut keys, mut staged) = (Group::default(), AHashSet::new(), Vec::new());
    // A second word on a record must wait to see what came of the first.
    let mut next = || (desk.asked.borrow_mut()).pop_front_if(|(_, asked)| keys.insert(asked.key));
    for count in 1..=RECORDS_PER_ROUND {
        if count % SETTLEMENTS_PER_TURN == 0 {
            disk.pause().await;
        }
        let has_room = group.max_frame_len() < shard.config.tuning.group_size;
        let Some((waiter, settlement)) = has_room.then(&mut next).flatten() else {
            break;
        };
        match stage(disk, shard, &settlement, &mut group).await {
            Ok(()) => staged.push((waiter, settlement.verdict)),
            Err(error) => desk.answer(waiter, Err(error)),
        }
    }
    if !staged.is_empty() {
        let ending = shard.commit(disk, group).await;
        for (waiter, verdict) in staged {
            let result = match verdict {
                Verdict::Discard => ending.notes.clone(),
                Verdict::Release | Verdict::Renew(_) => ending.records.clone(),
            };
            desk.answer(waiter, result.map_err(Into::into));
        }
    }
}

async fn stage(
    disk: &Disk,
    shard: &Shared,
    settlement: &Settlement,
    group: &mut Group,
) -> Result<(), SettleError> {
    let key = settlement.key;
    shard.check_failure()?;
    let entry = in_index(disk, shard, |index| index.held.get(&index.pages, key));
    let entry = entry.await?.ok_or(SettleError::NotHeld)?;
    let (record, mut envelope) = (fetch::held(disk, shard, &entry).await?)
        .filter(|(record, _)| record.read(&settlement.is_meant))
        .ok_or(SettleError::NotHeld)?;
    let bytes = || record.read(|bytes| BytesMut::from(bytes));
    match (settlement.verdict, shard.shortage()) {
        (Verdict::Discard, _) => {
            shard.check_room_for_notes(group.notes.len())?;
            Note::Settled(key).encode(&mut group.notes);
        }
        (_, Some(shortage)) => return Err(WriteError::Full(shortage).into()),
        (Verdict::Release, None) => {
            group.release(bytes(), envelope);
            group.bind(Note::Settled(key));
        }
        (Verdict::Renew(renewals), None) => {
            envelope.renewals = renewals;
            group.hold(key.due, Some(key.id), bytes(), envelope);
        }
    }
    Ok(())
}

impl fmt::Debug for Settlement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.verdict, self.key)
    }
}
