//! Writes one group after another as frames, and commits them.

use std::io;
use std::time::{Duration, Instant};

use ringmq_io::{Disk, earliest};

use crate::commitlog::Place;
use crate::commitlog::frame::{Header, frame_len};
use crate::config::FlushMode;
use crate::error::WriteError;
use crate::flush::Commit;
use crate::flush::draft::Draft;
use crate::flush::group::{Ending, Group, Sealed};
use crate::ids::LogPosition;
use crate::shared::Shared;

/// A log that has been idle this long gets an empty frame. Its header vouches for the frame before
/// it, in which damage could otherwise not be told from a torn write.
const IDLE_AFTER: Duration = Duration::from_millis(200);

/// Zeros pay only if they serve this many frames.
const FRAMES_PER_ZEROING: usize = 4;

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    let mut draft = Draft::default();
    let mut last_write = disk.now().instant;
    loop {
        disk.when(|| due(shard, disk.now().instant, last_write))
            .await;
        let (number, mut group) = shard.groups.borrow_mut().take();
        shard.signals.writing_since.set(group.due);
        carry_metadata(shard, &mut group);

        let watcher = group.watcher.take();
        let only_vouches = group.max_frame_len() == frame_len(0, 0);
        let mut refusal = None;
        let mut place = find_place(disk, shard, &group).await;
        if group.record_count() > 0
            && let Err(full @ WriteError::Full(_)) = &place
        {
            refusal = Some(full.clone());
            group.drop_records();
            if !group.notes.is_empty() {
                place = find_place(disk, shard, &group).await;
            }
        }
        let written = match place {
            Ok(position) => write(disk, shard, group, position, &mut draft).await,
            Err(error) => Err(error),
        };
        if written.is_err() && refusal.is_none() {
            // Trying these again at once would fail the same way. But the empty frame has room
            // kept for it, so a larger one's failure says nothing of it.
            if only_vouches {
                shard.signals.unvouched.set(None);
            }
            shard.log.borrow_mut().wants_roll = false;
        }
        if written.is_ok() {
            last_write = disk.now().instant;
        }
        let (end, placements, queues) = match written {
            Ok(sealed) => (Ok(sealed.header.end()), sealed.placements, sealed.queues),
            Err(error) => (Err(error), Vec::new(), Vec::new()),
        };
        if let Some(watcher) = watcher {
            let notes = end.clone().map(drop);
            let records = refusal.clone().map_or(notes.clone(), Err);
            watcher.set(Some(Ending { notes, records }));
        }
        shard.groups.borrow_mut().end(Commit {
            group: number,
            end,
            placements: refusal.map_or(Ok(placements), Err),
            queues,
        });
        shard.signals.writing_since.set(None);
    }
}

/// When the next frame should be written.
fn due(shard: &Shared, now: Instant, last_write: Instant) -> Option<Instant> {
    let (log, signals) = (shard.log.borrow(), &shard.signals);
    let vouching = (signals.unvouched.get().filter(|&end| end <= log.durable))
        .map(|_| last_write + IDLE_AFTER);
    let upkeep = signals.carry_from.borrow().is_some() || (log.wants_roll && log.spare().is_some());
    let due = earliest(shard.groups.borrow().due(now), vouching).or(upkeep.then_some(now))?;
    let must_wait = log.unsynced() >= 4 * shard.config.tuning.unsynced_bytes
        || signals.writes_paused.get()
        || (shard.has_page_backlog() && shard.page_trouble.borrow().is_none());
    let hurry = upkeep || signals.closing.get();
    (shard.has_failed() || !must_wait).then_some(if hurry { now } else { due })
}

/// Puts a snapshot's next values ahead of the group's own notes. Only here is no frame in flight,
/// so that a carried value cannot land after a newer one.
fn carry_metadata(shard: &Shared, group: &mut Group) {
    let mut carry_from = shard.signals.carry_from.borrow_mut();
    if let Some(first) = carry_from.take() {
        let (metadata, mut notes) = (&shard.contents.borrow().metadata, Vec::new());
        *carry_from = metadata.encode_from(&first, shard.config.tuning.chunk_size, &mut notes);
        notes.append(&mut group.notes);
        group.notes = notes;
    }
}

async fn find_place(disk: &Disk, shard: &Shared, group: &Group) -> Result<LogPosition, WriteError> {
    // There must always be room for the empty frame that vouches for this one.
    let (len, empty) = (group.max_frame_len(), frame_len(0, 0));
    let len = if len > empty { len + empty } else { len } as u64;
    let has_records = group.record_count() > 0 && !group.is_carried;
    let kept = has_records.then(|| 2 * shard.snapshot_len());
    let place = || shard.log.borrow().place_for(len, kept);
    loop {
        shard.check_failure()?;
        match place() {
            Place::At(position) => return Ok(position),
            Place::None(shortage) => return Err(WriteError::Full(shortage)),
            Place::Soon => shard.log.borrow_mut().wanted_size = len + kept.unwrap_or(0),
        }
        disk.until(|| shard.log.borrow().wanted_size == 0 || !matches!(place(), Place::Soon))
            .await;
        // While this is set the spare may be replaced, which must never happen under a write.
        shard.log.borrow_mut().wanted_size = 0;
    }
}

async fn write(
    disk: &Disk,
    shard: &Shared,
    group: Group,
    position: LogPosition,
    draft: &mut Draft,
) -> Result<Sealed, WriteError> {
    let started = disk.now();
    let (file, at, header) = {
        let log = shard.log.borrow();
        let segment = log.segment_at(position).expect("a place is in a segment");
        let header = Header::after(log.id, log.tip, position, log.durable, started.unix);
        (segment.file.clone(), position - segment.base, header)
    };
    let stamp = shard.config.stamp;
    let sealed = group.seal(
        header,
        shard.id,
        &shard.contents.borrow().index,
        stamp,
        draft,
    );
    let with_sync = shard.config.flush == FlushMode::Sync;
    if with_sync {
        add_zeros(shard, &sealed.header, draft);
    }
    let write = async |pieces| disk.write_pieces(&file, at, pieces, with_sync).await;
    let written = draft.write(2 * shard.config.tuning.group_size, write).await;
    if let Err(error) = written {
        shard.fail("write the log", &error);
    }
    shard.check_failure()?;
    commit(
        shard,
        &sealed,
        with_sync.then(|| disk.now().instant - started.instant),
    );
    shard.check_failure().map(|()| sealed)
}

/// The first sync of a preallocated block must also save the file system's record of it, which
/// takes about as long again. So a small frame that starts on new blocks claims many at once.
fn add_zeros(shard: &Shared, header: &Header, frame: &mut Draft) {
    let (mut log, zeros) = (shard.log.borrow_mut(), shard.config.tuning.zeroed_ahead);
    if header.end() > log.zeroed_to
        && frame.len() * FRAMES_PER_ZEROING <= zeros
        && log.shortage.is_none()
        && let Some(segment) = log.segment_at(header.position)
    {
        log.zeroed_to = (header.end() + zeros as u64).min(segment.end());
        frame.add_zeros((log.zeroed_to - header.end()) as usize);
    }
}

fn commit(shard: &Shared, sealed: &Sealed, sync_time: Option<Duration>) {
    let (header, unvouched) = (&sealed.header, &shard.signals.unvouched);
    let (mut log, mut counters) = (shard.log.borrow_mut(), shard.counters.borrow_mut());
    log.extend(header);
    if let Some(sync_time) = sync_time {
        log.durable = header.end();
        counters.sync_micros.record(sync_time.as_micros() as u64);
    }
    if !sealed.placements.is_empty() {
        counters
            .group_records
            .record(sealed.placements.len() as u64);
    }
    if sealed.table.is_empty() {
        unvouched.update(|end| end.filter(|&end| end > header.durable));
    } else {
        unvouched.set(Some(header.end()));
    }
    if shard
        .contents
        .borrow_mut()
        .apply(header, &sealed.table)
        .is_some()
    {
        shard.fail(
            "index a frame",
            &io::Error::other("segments have changed under it"),
        );
    }
}
