//! Finds a queue's records, and checks them before anyone may send them.
//!
//! A read never waits for the disk. When what it needs first is not in memory it says so, and the
//! caller has it warmed and tries again.

use std::ops::Range;

use ringmq_io::{FileRange, UnixMillis};

use crate::commitlog::Log;
use crate::cq::entry::Entry;
use crate::cq::pages::PageFault;
use crate::cq::queue::QueueReader;
use crate::crc::crc_of;
use crate::damage::DamageKind;
use crate::error::ReadError;
use crate::ids::{LogPosition, QueueId, QueueOffset, TagHash};
use crate::shared::Shared;

/// One read looks at no more entries than this, unless it may return more records.
const MAX_SCAN: usize = 2048;
/// Records closer together than this are asked about, and fetched, as one span.
pub(crate) const SPAN_GAP: u64 = 64 << 10;
/// A cold read whose records lie within this many bytes also fetches some that follow.
const DENSE_WITHIN: u64 = 2 << 20;
/// Writes queue behind what is fetched at once, for the disk and for the core.
pub(crate) const READ_AHEAD: u64 = 256 << 10;

/// A read returns at least one record, and then stops at either limit.
#[derive(Clone, Copy, Debug)]
pub struct ReadLimit {
    pub records: usize,
    pub bytes: usize,
}

impl ReadLimit {
    pub const ONE: Self = Self {
        records: 1,
        bytes: 0,
    };
}

/// A read that looks into records looks at no more than this many bytes' worth of work.
const MAX_SCAN_COST: usize = 2 << 20;

/// Looking at an entry takes about as long as checksumming this many bytes.
const ENTRY_COST: usize = 128;

/// Which records a read returns. `()` selects all.
pub trait Selection {
    fn wants_tag(&self, _tag: TagHash) -> bool {
        true
    }

    /// If records must be looked into: the work for each, as bytes that take as long to checksum.
    fn content_cost(&self) -> Option<usize> {
        None
    }

    /// Asked only of records that have passed their checksum.
    fn wants_content(&self, _record: &[u8]) -> bool {
        true
    }

    /// The read stops short of this offset.
    fn end(&self) -> QueueOffset {
        QueueOffset(u64::MAX)
    }

    /// Is told of each record that the read returns.
    fn note_selected(&self, _offset: QueueOffset) {}
}

impl Selection for () {}

/// Records that have just passed their checksums.
#[derive(Debug, Default)]
pub struct Records {
    /// The records end to end. Those that are adjacent in the log share a run.
    pub runs: Vec<FileRange>,
    pub count: usize,
    /// The work that the read took, as bytes checksummed.
    pub cost: usize,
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
    selection: &impl Selection,
) -> Result<Records, Unread> {
    let (chosen, next) = in_index(shard, queue, |reader| {
        choose(reader, from, limit, selection)
    })?;
    let log = shard.log.borrow();
    let mut gathering = Gathering {
        shard,
        log: &log,
        limit,
        selection,
        bytes: 0,
        records: Records::default(),
    };
    let mut done = 0;
    for span in spans(&log, &chosen) {
        let (passed, stop) = gathering.take_span(span);
        done += passed;
        if let Some(stop) = stop {
            let records = Records {
                next: chosen[done].0,
                ..gathering.records
            };
            return match stop {
                // What was left out before the trouble need not be looked at again.
                _ if records.cost > 0 => Ok(records),
                Stop::Full => Ok(records),
                Stop::Damaged(error) => Err(Unread::Error(error)),
                Stop::Cold(first) => Err(Unread::Cold(cold(&log, first, &chosen[done..]))),
            };
        }
    }
    Ok(Records {
        next: next.max(from),
        cost: gathering.records.cost + (next - from) as usize * ENTRY_COST,
        ..gathering.records
    })
}

type Chosen = (QueueOffset, Entry);

/// The entries to read, and the offset after the last one looked at.
fn choose(
    reader: &mut QueueReader,
    from: QueueOffset,
    limit: ReadLimit,
    selection: &impl Selection,
) -> Result<(Vec<Chosen>, QueueOffset), PageFault> {
    let (limit, extra_cost) = match selection.content_cost() {
        Some(cost) => (
            ReadLimit {
                records: MAX_SCAN,
                bytes: MAX_SCAN_COST,
            },
            cost,
        ),
        None => (limit, 0),
    };
    let Range { start, end } = reader.bounds();
    let from = from.clamp(start, end);
    let end = (end.min(selection.end())).min(from + MAX_SCAN.max(limit.records) as u64);
    let mut chosen = Vec::with_capacity(limit.records.min((end - from) as usize));
    let (mut next, mut bytes) = (from, 0);
    while next < end && chosen.len() < limit.records.max(1) {
        let entry = match reader.entry(next) {
            Ok(entry) => entry,
            Err(fault) if chosen.is_empty() && next == from => return Err(fault),
            Err(_) => break,
        };
        // Nobody knows a lost record's tag, so every reader must stop at it.
        if entry.is_lost() || selection.wants_tag(entry.tag) {
            bytes += entry.len as usize + extra_cost;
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
    if first.is_lost() {
        return None;
    }
    log.range(first.position, (last.end() - first.position) as usize)
}

enum Stop {
    Full,
    Cold(FileRange),
    Damaged(ReadError),
}

/// A read's result as it grows.
struct Gathering<'a, S> {
    shard: &'a Shared,
    log: &'a Log,
    limit: ReadLimit,
    selection: &'a S,
    bytes: usize,
    records: Records,
}

impl<S: Selection> Gathering<'_, S> {
    /// Takes the span's records up to the first that it cannot, and says how many it passed.
    fn take_span(&mut self, span: &[Chosen]) -> (usize, Option<Stop>) {
        let (shard, mut done) = (self.shard, 0);
        while let Some((_, head)) = span.get(done) {
            let mut part = &span[done..];
            let mut range = range_of(self.log, part).filter(FileRange::is_resident);
            if range.is_none() {
                // One at a time, since the trouble may be with a later record or between two.
                part = &part[..1];
                range = range_of(self.log, part);
                // What a repair gave up may be on a block that can never be read.
                if let Some(cold) = range.take_if(|range| !range.is_resident())
                    && !shard.contents.borrow().metadata.is_given_up(head.position)
                {
                    return (done, Some(Stop::Cold(cold)));
                }
            }
            let (passed, is_full) = range.map_or((0, false), |range| {
                range.read(|bytes| self.take_sound(part, bytes))
            });
            done += passed;
            if is_full {
                return (done, Some(Stop::Full));
            }
            if let Some((_, bad)) = part.get(passed) {
                let kind = if bad.is_lost() {
                    DamageKind::Frames
                } else {
                    DamageKind::Record
                };
                match shard.report_damage(bad.position, kind) {
                    Some(error) => return (done, Some(Stop::Damaged(error))),
                    None => done += 1,
                }
            }
        }
        (done, None)
    }

    /// Goes through `part`, which lies in `bytes`, until a record fails its checksum or does not
    /// fit. Returns how many it passed, and whether it was the latter.
    fn take_sound(&mut self, part: &[Chosen], bytes: &[u8]) -> (usize, bool) {
        let (start, extra_cost) = (
            part[0].1.position,
            self.selection.content_cost().unwrap_or(0),
        );
        let (mut run, mut is_full) = (0..0, false);
        for (index, (offset, entry)) in part.iter().enumerate() {
            let (at, len, count) = (
                (entry.position - start) as usize,
                entry.len as usize,
                self.records.count,
            );
            is_full =
                count > 0 && (count >= self.limit.records || self.bytes + len > self.limit.bytes);
            let record = bytes.get(at..at + len).filter(|_| !is_full);
            let Some(record) = record.filter(|record| crc_of(record) == entry.crc) else {
                break;
            };
            self.records.cost += len + extra_cost;
            let is_wanted = self.selection.wants_content(record);
            if !is_wanted
                || part[run.clone()]
                    .last()
                    .is_some_and(|(_, last)| last.end() != entry.position)
            {
                self.records.runs.extend(range_of(self.log, &part[run]));
                run = index + usize::from(!is_wanted)..index;
            }
            run.end = index + 1;
            if is_wanted {
                self.selection.note_selected(*offset);
                self.records.count += 1;
                self.bytes += len;
            }
        }
        self.records
            .runs
            .extend(range_of(self.log, &part[run.clone()]));
        (run.end, is_full)
    }
}

fn cold(log: &Log, first: FileRange, wanted: &[Chosen]) -> Cold {
    let (start, end) = (wanted[0].1.position, wanted[wanted.len() - 1].1.end());
    let segment = log
        .segment_at(start)
        .filter(|_| end - start <= DENSE_WITHIN);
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
