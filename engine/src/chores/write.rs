//! Writes one group after another as frames.

use std::ops::Range;
use std::time::{Duration, Instant};

use ringmq_io::{Disk, earliest};

use super::commit;
use crate::commitlog::Place;
use crate::commitlog::frame::{Header, frame_len};
use crate::commitlog::walk::Frame;
use crate::config::FlushMode;
use crate::error::WriteError;
use crate::flush::Commit;
use crate::flush::draft::Draft;
use crate::flush::group::{Group, Sealed};
use crate::flush::pipeline::{OwnGroup, Pending};
use crate::ids::LogPosition;
use crate::role::Role;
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
        // The time that a group has waited for replicas says nothing of the disk.
        let is_alone = shard.config.role == Role::Master;
        let since = group.due.filter(|_| is_alone).unwrap_or(disk.now().instant);
        shard.signals.writing_since.set(Some(since));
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
        let (frame, end, placements, queues) = match written {
            Ok(Sealed {
                header,
                table,
                placements,
                queues,
            }) => (
                Some(Frame { header, table }),
                Ok(header.end()),
                placements,
                queues,
            ),
            Err(error) => (None, Err(error), Vec::new(), Vec::new()),
        };
        let commit = Commit {
            group: number,
            end,
            placements: refusal.map_or(Ok(placements), Err),
            queues,
            shortfall: None,
            copied_table: Vec::new(),
        };
        let (since, group) = (disk.now().instant, Some(OwnGroup { commit, watcher }));
        shard.pipeline.borrow_mut().pending.push_back(Pending {
            frame,
            since,
            group,
        });
        commit::advance(shard, since);
        shard.signals.writing_since.set(None);
    }
}

/// When the next frame should be written.
fn due(shard: &Shared, now: Instant, last_write: Instant) -> Option<Instant> {
    let (log, signals) = (shard.log.borrow(), &shard.signals);
    let vouching = (signals.unvouched.get().filter(|&end| end <= log.durable))
        .map(|_| last_write + IDLE_AFTER);
    // An epoch's first frame may have found no room.
    let lacks_epoch = matches!(shard.config.role, Role::Elected(epoch) if shard.contents.borrow().epochs.last() < epoch)
        && shard.groups.borrow().is_idle()
        && !shard.has_failed();
    let upkeep = signals.carry_from.borrow().is_some()
        || ((log.wants_roll || lacks_epoch) && log.spare().is_some());
    let due = earliest(shard.groups.borrow().due(now), vouching).or(upkeep.then_some(now))?;
    let pipeline = shard.pipeline.borrow();
    let must_wait = shard.is_behind_with_writes()
        || pipeline.is_full()
        || (signals.carry_from.borrow().is_some() && !pipeline.pending.is_empty());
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
        let header = Header {
            epoch: shard.epoch(),
            ..Header::after(log.id, log.tip, position, log.durable, started.unix)
        };
        (segment.file.clone(), position - segment.base, header)
    };
    let sealed = {
        let (mut pipeline, contents) = (shard.pipeline.borrow_mut(), shard.contents.borrow());
        pipeline.note_ends();
        let end_of =
            |queue| (pipeline.end_of(queue)).unwrap_or_else(|| contents.index.bounds(queue).end);
        group.seal(header, shard.id, end_of, shard.config.stamp, draft)
    };
    let with_sync = shard.config.flush == FlushMode::Sync;
    draft.add_zeros(zeros_after(shard, position..sealed.header.end()));
    let write = async |pieces| disk.write_pieces(&file, at, pieces, with_sync).await;
    let written = draft.write(2 * shard.config.tuning.group_size, write).await;
    if let Err(error) = written {
        shard.fail("write the log", &error);
    }
    shard.check_failure()?;
    note_written(shard, [sealed.header], disk.now().instant - started.instant);
    if !sealed.placements.is_empty() {
        let records = sealed.placements.len() as u64;
        shard.counters.borrow_mut().group_records.record(records);
    }
    let (header, unvouched) = (&sealed.header, &shard.signals.unvouched);
    if sealed.table.is_empty() {
        unvouched.update(|end| end.filter(|&end| end > header.durable));
    } else {
        unvouched.set(Some(header.end()));
    }
    Ok(sealed)
}

/// The first sync of a preallocated block must also save the file system's record of it, which
/// takes about as long again. So a small synced write that starts on new blocks claims many at once.
pub(super) fn zeros_after(shard: &Shared, written: Range<LogPosition>) -> usize {
    let (mut log, zeros) = (shard.log.borrow_mut(), shard.config.tuning.zeroed_ahead);
    if shard.config.flush == FlushMode::Sync
        && written.end > log.zeroed_to
        && (written.end - written.start) as usize * FRAMES_PER_ZEROING <= zeros
        && log.shortage.is_none()
        && let Some(segment) = log.segment_at(written.start)
    {
        log.zeroed_to = (written.end + zeros as u64).min(segment.end());
        return (log.zeroed_to - written.end) as usize;
    }
    0
}

/// Moves the tip past the frames of one write, which `took` so long.
pub(super) fn note_written(
    shard: &Shared,
    headers: impl IntoIterator<Item = Header>,
    took: Duration,
) {
    let mut log = shard.log.borrow_mut();
    for header in headers {
        log.extend(&header);
        shard.links.borrow().offer(&header);
    }
    if shard.config.flush == FlushMode::Sync {
        log.durable = log.tip.position;
        (shard.counters.borrow_mut().sync_micros).record(took.as_micros() as u64);
    }
}
