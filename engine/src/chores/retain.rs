//! Deletes the oldest segments when their time has come, or room is needed.
//!
//! | The oldest segment holds          | With room          | Crowded | Past the forced ratio |
//! |-----------------------------------|--------------------|---------|-----------------------|
//! | expired records that nobody needs | at cleaning time   | goes    | goes                  |
//! | expired records that are needed   | stays              | goes    | goes                  |
//! | unexpired records                 | stays              | stays   | goes                  |
//!
//! Held records never go: they are copied forward first, once that frees twice what it writes.

use std::io;
use std::time::Duration;

use ringmq_io::{Disk, UnixMillis};

use super::snapshot::{self, LOOK_UPS_PER_TURN, look_up, queue_at};
use super::{RETRY_AFTER, carry};
use crate::commitlog::segment::{self, Segment};
use crate::commitlog::table::Note;
use crate::files::release;
use crate::ids::LogPosition;
use crate::policy::RetentionPolicy;
use crate::room::Room;
use crate::shared::Shared;

/// A segment is left when its first record has lived this share of its life: one part in so many.
const ROLLS_PER_LIFETIME: u32 = 4;
/// Snapshots that free nothing take at most this share of the log: one part in so many.
const LOG_BYTES_PER_SNAPSHOT_BYTE: u64 = 8;
/// A look at millions of held records takes long, and is not repeated at once if it freed nothing.
const RESTS_PER_VAIN_LOOK: u32 = 20;
const LONGEST_REST: Duration = Duration::from_mins(5);
const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) async fn run(disk: &Disk, shard: &Shared, policy: &dyn RetentionPolicy) {
    let active = || shard.log.borrow().active().base;
    let (mut snapshotted, mut seen) = (LogPosition(0), active());
    let (mut rest, mut next_look) = (RETRY_AFTER, disk.now().instant);
    loop {
        disk.until_or(rest.min(shard.config.tuning.retention_interval), || {
            active() != seen
        })
        .await;
        disk.until(|| shard.is_steady()).await;
        let has_rolled = std::mem::replace(&mut seen, active()) != seen;
        let (old_start, snapshot_len) = (shard.contents.borrow().start, shard.snapshot_len());
        let room = shard.room(disk).await;
        let mut new_start = None;
        if let Ok(room) = &room
            && disk.now().instant >= next_look
        {
            let started = disk.now().instant;
            new_start = choose_start(disk, shard, policy, room).await;
            if new_start.is_none() {
                let took = disk.now().instant - started;
                next_look = started + (took * RESTS_PER_VAIN_LOOK).min(LONGEST_REST);
            }
            shard.log.borrow_mut().wants_roll =
                is_time_to_roll(shard, room, new_start.is_some(), disk.now().unix);
        }
        if let Some(start) = new_start {
            new_start = carry::copy_before(disk, shard, start).await.map(|()| start);
        }
        // One in each segment means that a lost segment costs only its own messages.
        let repeat = has_rolled
            && shard.tip() - snapshotted >= LOG_BYTES_PER_SNAPSHOT_BYTE * snapshot_len
            && shard.shortage().is_none();
        let needed_before = shard.counters.borrow().deleted_needed_records;
        if let Some(start) = new_start.or(repeat.then_some(old_start))
            && snapshot::write(disk, shard, policy, start).await.is_some()
        {
            snapshotted = shard.tip();
        }
        match shard.counters.borrow().deleted_needed_records - needed_before {
            0 => {}
            count => tracing::warn!(
                "shard {}: retention deleted {count} messages that were unconsumed or dead letters",
                shard.id
            ),
        }
        let deleted = delete_before_start(disk, shard).await;
        if matches!(deleted, Ok(1..)) {
            forget_given_up(disk, shard);
        }
        rest = match deleted {
            Ok(0) if shard.shortage().is_none() => Duration::MAX,
            Ok(0) => RETRY_AFTER,
            Ok(_) => Duration::ZERO,
            Err(error) => {
                tracing::warn!("shard {}: cannot delete a segment: {error}", shard.id);
                Duration::MAX
            }
        };
    }
}

/// A copy deletes what its master has given up, and nothing else.
pub(crate) async fn follow(disk: &Disk, shard: &Shared) {
    loop {
        disk.until(|| {
            let start = shard.contents.borrow().start;
            shard.is_steady()
                && shard
                    .log
                    .borrow()
                    .sealed()
                    .first()
                    .is_some_and(|oldest| oldest.base < start)
        })
        .await;
        match delete_before_start(disk, shard).await {
            Ok(1..) => continue,
            Ok(0) => {}
            Err(error) => tracing::warn!("shard {}: cannot delete a segment: {error}", shard.id),
        }
        disk.sleep(shard.config.tuning.retention_interval).await;
    }
}

fn has_lived(since: UnixMillis, age: Duration, now: UnixMillis) -> bool {
    now >= since + age
}

/// Records in the active segment cannot be deleted, however old they are.
fn is_time_to_roll(shard: &Shared, room: &Room, can_free_more: bool, now: UnixMillis) -> bool {
    let (log, max_age) = (shard.log.borrow(), shard.config.retention.max_age);
    log.active().record_times.is_some_and(|times| {
        if room.is_short() {
            // A roll wastes what is left in the active segment, and the snapshot must still fit.
            let has_room = log.spare().is_some_and(|s| s.size >= shard.snapshot_len());
            !can_free_more && has_room && has_lived(times.newest, max_age, now)
        } else {
            has_lived(times.oldest, max_age / ROLLS_PER_LIFETIME, now)
        }
    })
}

/// Where the log should start from now on, if that is later than it does.
async fn choose_start(
    disk: &Disk,
    shard: &Shared,
    policy: &dyn RetentionPolicy,
    room: &Room,
) -> Option<LogPosition> {
    let (rules, now) = (&shard.config.retention, disk.now().unix);
    let (least, expired, is_oldest) = {
        let (log, contents) = (shard.log.borrow(), shard.contents.borrow());
        let newest = |segment: &Segment| segment.record_times.map(|times| times.newest);
        let is_expired = |s: &&Segment| newest(s).is_none_or(|t| has_lived(t, rules.max_age, now));
        let (segments, sealed) = (log.settled(), log.settled().len() - 1);
        let expired = segments[segments[..sealed].iter().take_while(is_expired).count()].base;
        // Deleting less than this would free less than its snapshot writes.
        let mut starts = segments[1..].iter().map(|s| s.base);
        let least = starts.find(|&start| start - contents.start > 2 * shard.snapshot_len());
        let oldest = least.map(|_| newest(&log.segments[0]).unwrap_or_default());
        let is_oldest = shard.folder.offer_oldest(shard.id, oldest);
        (least?, expired, is_oldest)
    };
    let is_above = |ratio| room.used_ratio > ratio || room.is_nearly_short();
    let is_overfull = rules.forced_ratio.is_some_and(is_above);
    let is_crowded = is_overfull || is_above(rules.crowded_ratio);
    let is_forced = is_overfull && is_oldest;
    let wish = if expired < least {
        is_forced.then_some(least)?
    } else if !is_crowded && !policy.is_cleaning_time(now) {
        return None;
    } else if !rules.keep_needed {
        expired
    } else {
        match first_needed_segment(disk, shard, policy, least, expired).await? {
            start if start >= least => start,
            // As little as possible, and then the room is measured again.
            _ => is_crowded.then_some(least)?,
        }
    };
    let limit = match (is_forced, is_crowded) {
        (true, _) => shard.log.borrow().settled().last()?.base,
        (false, true) => expired,
        (false, false) => wish,
    };
    carry::next_start(disk, shard, least, wish, limit).await
}

/// The base of the first segment before `limit` with a record that someone needs, else `limit`.
/// Any answer below `floor` is as good as another.
async fn first_needed_segment(
    disk: &Disk,
    shard: &Shared,
    policy: &dyn RetentionPolicy,
    floor: LogPosition,
    mut limit: LogPosition,
) -> Option<LogPosition> {
    let count = shard.contents.borrow().index.queues.len();
    for index in 0..count {
        if index % LOOK_UPS_PER_TURN == LOOK_UPS_PER_TURN - 1 {
            disk.pause().await;
        }
        let queue = queue_at(shard, index);
        let Some(needed) = policy.first_needed(&shard.contents.borrow().metadata, queue) else {
            continue;
        };
        let entry = look_up(disk, shard, queue, |reader| {
            let bounds = reader.bounds();
            let first = Some(needed.max(bounds.start)).filter(|&first| first < bounds.end);
            first.map(|first| reader.entry(first)).transpose()
        });
        if let Some(entry) = entry.await? {
            let (log, start) = (shard.log.borrow(), shard.contents.borrow().start);
            limit = limit.min(segment::base_for(&log.segments, start, entry.position));
        }
        if limit < floor {
            break;
        }
    }
    Some(limit)
}

/// Returns how many segments went.
async fn delete_before_start(disk: &Disk, shard: &Shared) -> io::Result<usize> {
    let (start, signals) = (shard.contents.borrow().start, &shard.signals);
    let dead = (shard.log.borrow().sealed()).partition_point(|segment| segment.base < start);
    if dead == 0 || !shard.make_durable(disk).await {
        return Ok(0);
    }
    if signals.checkpointed.get() < start {
        // An older one would be of no use, but a disk too full for a new one must not stop us.
        signals.wants_checkpoint.set(true);
        disk.until_or(CHECKPOINT_PATIENCE, || !signals.wants_checkpoint.get())
            .await;
    }
    let folder = shard.folder.log(shard.id);
    for _ in 0..dead {
        let oldest = shard.log.borrow().segments[0].clone();
        oldest.remove(disk, &folder).await?;
        shard.log.borrow_mut().segments.remove(0);
        tracing::info!(
            "retention deleted {:?}",
            Segment::path(&folder, oldest.base)
        );
        release(disk, oldest.file, oldest.mapping, oldest.size).await;
        shard.publish_allocated();
        signals.room_changed.set(true);
    }
    // It deletes the index files that lead only into these segments.
    signals.wants_checkpoint.set(true);
    shard.forget_past_damage();
    Ok(dead)
}

fn forget_given_up(disk: &Disk, shard: &Shared) {
    let contents = shard.contents.borrow();
    for key in &contents.metadata.given_up_before(contents.start) {
        (shard.groups.borrow_mut()).note(&[Note::Delete { key }], disk.now().instant);
    }
}
