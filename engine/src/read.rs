//! Finds a queue's records, and checks them before anyone may send them.
//!
//! A read never waits for the disk. When what it needs first is not in memory it says so, and the
//! caller has it warmed and tries again.

use std::ops::Range;

use crc32c::crc32c;
use ringmq_io::{FileRange, UnixMillis};

use crate::commitlog::Log;
use crate::cq::entry::Entry;
use crate::cq::pages::PageFault;
use crate::cq::queue::QueueReader;
use crate::damage::DamageKind;
use crate::error::ReadError;
use crate::ids::{LogPosition, QueueId, QueueOffset, TagHash};
use crate::shared::Shared;

/// One read looks at no more entries than this, unless it may return more records.
const MAX_SCAN: usize = 2048;
/// Records closer together than this are asked about, and fetched, as one span.
const SPAN_GAP: u64 = 64 << 10;
/// A cold read whose records lie within this many bytes also fetches as many that follow.
const READ_AHEAD: u64 = 2 << 20;

/// A read returns at least one record, and then stops at either limit.
#[derive(Clone, Copy, Debug)]
pub struct ReadLimit {
    pub records: usize,
    pub bytes: usize,
}

/// Records that have just passed their checksums.
#[derive(Debug, Default)]
pub struct Records {
    /// The records end to end. Those that are adjacent in the log share a run.
    pub runs: Vec<FileRange>,
    pub count: usize,
    /// The offset to go on from. It moves past what the filter left out.
    pub next: QueueOffset,
}

impl Records {
    pub fn bytes(&self) -> usize {
        self.runs.iter().map(FileRange::len).sum()
    }
}

/// When and where a record was stored.
#[derive(Clone, Copy, Debug)]
pub struct Stored {
    pub position: LogPosition,
    pub time: UnixMillis,
}

/// Why a read has no answer yet.
#[derive(Debug)]
pub enum Unread {
    /// Pass it to [`crate::Store::warm`].
    Cold(Cold),
    Error(ReadError),
}

/// What a read needs from the disk.
#[derive(Debug)]
pub struct Cold {
    /// Without this the read cannot start.
    pub(crate) first: FileRange,
    /// Where it is in the log; `None` for a page of the index.
    pub(crate) position: Option<LogPosition>,
    pub(crate) spans: Vec<FileRange>,
    pub(crate) ahead: Option<FileRange>,
}

/// Runs `find` on a queue's entries. A queue that was never written to gives the default.
pub(crate) fn in_index<T: Default>(
    shard: &Shared,
    queue: QueueId,
    find: impl FnOnce(&mut QueueReader) -> Result<T, PageFault>,
) -> Result<T, Unread> {
    let contents = shard.contents.borrow();
    let found = (contents.index.reader(queue)).map_or(Ok(T::default()), |mut r| find(&mut r));
    found.map_err(|fault| match fault {
        PageFault::Damaged => Unread::Error(shard.report_index_damage()),
        PageFault::Cold(first) => Unread::Cold(Cold {
            first,
            position: None,
            spans: Vec::new(),
            ahead: None,
        }),
    })
}

pub(crate) fn records(
    shard: &Shared,
    queue: QueueId,
    from: QueueOffset,
    limit: ReadLimit,
    wanted: impl Fn(TagHash) -> bool,
) -> Result<Records, Unread> {
    let (chosen, next) = in_index(shard, queue, |reader| choose(reader, from, limit, wanted))?;
    let log = shard.log.borrow();
    let mut records = Records {
        next: next.max(from),
        ..Records::default()
    };
    let mut done = 0;
    for span in spans(&log, &chosen) {
        let (sound, stop) = take_span(shard, &log, span, &mut records);
        done += sound;
        if let Some(stop) = stop {
            records.next = chosen[done].0;
            return match stop {
                _ if records.count > 0 => Ok(records),
                Stop::Damaged(error) => Err(Unread::Error(error)),
                Stop::Cold(first) => Err(Unread::Cold(cold(&log, first, &chosen[done..]))),
            };
        }
    }
    Ok(records)
}

type Chosen = (QueueOffset, Entry);

/// The entries to read, and the offset after the last one looked at.
fn choose(
    reader: &mut QueueReader,
    from: QueueOffset,
    limit: ReadLimit,
    wanted: impl Fn(TagHash) -> bool,
) -> Result<(Vec<Chosen>, QueueOffset), PageFault> {
    let Range { start, end } = reader.bounds();
    let from = from.clamp(start, end);
    let end = end.min(from + MAX_SCAN.max(limit.records) as u64);
    let mut chosen = Vec::with_capacity(limit.records.min((end - from) as usize));
    let (mut next, mut bytes) = (from, 0);
    while next < end && chosen.len() < limit.records.max(1) {
        let entry = match reader.entry(next) {
            Ok(entry) => entry,
            Err(fault) if chosen.is_empty() && next == from => return Err(fault),
            Err(_) => break,
        };
        // Nobody knows a lost record's tag, so every reader must stop at it.
        if entry.is_lost() || wanted(entry.tag) {
            bytes += entry.len as usize;
            if bytes > limit.bytes && !chosen.is_empty() {
                break;
            }
            chosen.push((next, entry));
        }
        next = next + 1;
    }
    Ok((chosen, next))
}

fn spans<'a>(log: &'a Log, chosen: &'a [Chosen]) -> impl Iterator<Item = &'a [Chosen]> {
    let mut segment = LogPosition(0)..LogPosition(0);
    chosen.chunk_by(move |(_, a), (_, b)| {
        if !segment.contains(&a.position) {
            let holder = log.segment_at(a.position);
            segment = holder.map(|s| s.base..s.end()).unwrap_or_default();
        }
        let is_near = b.position - a.end() <= SPAN_GAP && b.end() <= segment.end;
        is_near && !a.is_lost() && !b.is_lost()
    })
}

/// The bytes from the first record of `span` to the end of its last, if a segment has them all.
fn range_of(log: &Log, span: &[Chosen]) -> Option<FileRange> {
    let (first, last) = (span.first()?.1, span.last()?.1);
    let segment = log
        .segment_at(first.position)
        .filter(|_| !first.is_lost())?;
    segment.range(first.position, (last.end() - first.position) as usize)
}

enum Stop {
    Cold(FileRange),
    Damaged(ReadError),
}

/// Adds the span's records up to the first that is cold or damaged, and says how many it passed.
fn take_span(
    shard: &Shared,
    log: &Log,
    span: &[Chosen],
    records: &mut Records,
) -> (usize, Option<Stop>) {
    let mut rest = span;
    while let Some((_, head)) = rest.first() {
        let mut part = rest;
        let mut range = range_of(log, part).filter(FileRange::is_resident);
        if range.is_none() {
            // One at a time, since the trouble may be with a later record or between two.
            part = &rest[..1];
            range = range_of(log, part);
            if let Some(cold) = range.take_if(|range| !range.is_resident()) {
                // What a repair gave up may be on a block that can never be read.
                if !shard.contents.borrow().metadata.is_given_up(head.position) {
                    return (span.len() - rest.len(), Some(Stop::Cold(cold)));
                }
            }
        }
        let is_sound = |bytes: &[u8], entry: &Entry| {
            let at = (entry.position - head.position) as usize;
            (bytes.get(at..at + entry.len as usize)).is_some_and(|bytes| crc32c(bytes) == entry.crc)
        };
        let sound = range.map_or(0, |range| {
            range.read(|bytes| part.iter().take_while(|(_, e)| is_sound(bytes, e)).count())
        });
        let runs = part[..sound].chunk_by(|(_, a), (_, b)| a.end() == b.position);
        records
            .runs
            .extend(runs.filter_map(|run| range_of(log, run)));
        records.count += sound;
        rest = &rest[sound..];
        if let Some((_, bad)) = part.get(sound) {
            let kind = if bad.is_lost() {
                DamageKind::Frames
            } else {
                DamageKind::Record
            };
            match shard.report_damage(bad.position, kind) {
                Some(error) => return (span.len() - rest.len(), Some(Stop::Damaged(error))),
                None => rest = &rest[1..],
            }
        }
    }
    (span.len(), None)
}

fn cold(log: &Log, first: FileRange, wanted: &[Chosen]) -> Cold {
    let (start, end) = (wanted[0].1.position, wanted[wanted.len() - 1].1.end());
    let segment = log.segment_at(start).filter(|_| end - start <= READ_AHEAD);
    let ahead = segment.and_then(|segment| {
        let end = (end + READ_AHEAD).min(segment.end()).min(log.tip.position);
        segment.range(start, (end - start) as usize)
    });
    Cold {
        first,
        position: Some(start),
        spans: spans(log, wanted)
            .filter_map(|span| range_of(log, span))
            .collect(),
        ahead,
    }
}
