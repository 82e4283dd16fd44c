//! Reads a log frame by frame, and finds its way past what is unreadable.

use std::io;
use std::ops::Range;

use memchr::memmem;
use ringmq_io::Disk;

use super::frame::{HEADER_LEN, Header, LogId, MAGIC, Tip};
use super::held::HeldKey;
use super::segment::{self, Segment};
use super::table::{self, Item};
use crate::crc::crc_of;
use crate::damage::DamageKind;
use crate::ids::{LogPosition, QueueId, QueueOffset};

/// Small frames are read many at a time; of a large one only the front is read.
const WINDOW: usize = 32 << 10;
const SEARCH_STEP: usize = 256 << 10;
const DISK_BLOCK: u64 = 4096;

pub(crate) enum Step {
    Frame(Frame),
    Gap(Gap),
}

pub(crate) struct Frame {
    pub header: Header,
    pub table: Vec<u8>,
}

/// A stretch of the log where frames were, and none can be read.
#[derive(Clone, Debug)]
pub(crate) struct Gap {
    pub range: Range<LogPosition>,
    /// Where to send an operator. The range may start in the unused end of a sound segment.
    pub blame: LogPosition,
}

/// A record as a frame's table describes it.
#[derive(Clone, Debug)]
pub struct RecordSlot {
    pub place: RecordPlace,
    pub position: LogPosition,
    pub len: u32,
    crc: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum RecordPlace {
    Queue(QueueId, QueueOffset),
    Held(HeldKey),
}

/// Whether `table` is the one that `header` names.
fn is_table_of(header: &Header, table: &[u8]) -> bool {
    crc_of(table) == header.table_crc && table::is_valid(table, header.records().len())
}

impl Frame {
    /// The frame with whichever copy of its table is whole in its `bytes`.
    pub fn in_bytes(header: Header, bytes: &[u8]) -> Option<Self> {
        let mut copies = [HEADER_LEN, header.records().end]
            .into_iter()
            .map(|at| &bytes[at..][..header.table_len as usize]);
        let table = copies.find(|table| is_table_of(&header, table))?.to_vec();
        Some(Self { header, table })
    }

    pub fn records(&self) -> impl Iterator<Item = RecordSlot> {
        let mut next = self.header.position + self.header.records().start as u64;
        let records = table::items(&self.table).flat_map(|item| {
            let (run, held) = match item {
                Item::Run(run, slots) => (Some((run, slots)), None),
                Item::Held(entry) => (
                    None,
                    Some((RecordPlace::Held(entry.key), entry.len, entry.crc)),
                ),
                Item::Note(_) => (None, None),
            };
            let queued = run.into_iter().flat_map(|(run, slots)| {
                let place = move |index| RecordPlace::Queue(run.queue, run.first + index);
                (slots.zip(0..)).map(move |(slot, index)| (place(index), slot.len, slot.crc))
            });
            queued.chain(held)
        });
        records.map(move |(place, len, crc)| {
            let position = next;
            next = next + u64::from(len);
            RecordSlot {
                place,
                position,
                len,
                crc,
            }
        })
    }

    /// A record's bytes out of those of the whole frame, if they pass their checksum.
    pub fn record_in<'a>(&self, bytes: &'a [u8], record: &RecordSlot) -> Option<&'a [u8]> {
        let bytes = &bytes[(record.position - self.header.position) as usize..];
        Some(&bytes[..record.len as usize]).filter(|bytes| crc_of(bytes) == record.crc)
    }

    /// Where the frame's `bytes` are damaged.
    pub fn damage_in(&self, bytes: &[u8]) -> Vec<(LogPosition, DamageKind)> {
        let spare = (!self.has_both_copies(bytes)).then_some(self.header.position);
        let records = (self.records()).filter(|record| self.record_in(bytes, record).is_none());
        (spare
            .into_iter()
            .map(|position| (position, DamageKind::SpareCopy)))
        .chain(records.map(|record| (record.position, DamageKind::Record)))
        .collect()
    }

    /// Whether both copies of the header and of the table are whole in the frame's `bytes`.
    pub fn has_both_copies(&self, bytes: &[u8]) -> bool {
        let (header, records) = (self.header.encode(), self.header.records());
        bytes[..records.start].strip_prefix(&header) == Some(&self.table)
            && bytes[records.end..].strip_suffix(&header) == Some(&self.table)
    }
}

pub(crate) struct Walker {
    pub segments: Vec<Segment>,
    /// Learnt from the first frame, if not known before.
    pub log: Option<LogId>,
    pub tip: Tip,
    /// Where the log is known to end. Without it, the walker asks where each file's data ends.
    limit: Option<LogPosition>,
    /// The greatest durable position that any header has named.
    pub vouched: LogPosition,
    /// The furthest byte that the disk refused to read. Such bytes are taken as zeros.
    pub unreadable: Option<(LogPosition, io::Error)>,
    /// The frame that ended the last gap.
    after_gap: Option<Header>,
    window_at: LogPosition,
    window: Vec<u8>,
}

impl Walker {
    pub fn new(
        segments: Vec<Segment>,
        log: Option<LogId>,
        from: Tip,
        limit: Option<LogPosition>,
    ) -> Self {
        Self {
            segments,
            log,
            tip: from,
            limit,
            vouched: LogPosition(0),
            unreadable: None,
            after_gap: None,
            window_at: LogPosition(0),
            window: Vec::new(),
        }
    }

    /// The first whole header at the start of a segment, where a client's bytes never are.
    pub async fn identify(&mut self, disk: &Disk) -> Option<Header> {
        for index in 0..self.segments.len() {
            if let Some(header) = self.header_at(disk, self.segments[index].base).await {
                return Some(header);
            }
        }
        None
    }

    pub async fn next(&mut self, disk: &Disk) -> Option<Step> {
        let header = match self.after_gap.take() {
            Some(header) => header,
            None if self.limit.is_some_and(|limit| self.tip.position >= limit) => return None,
            None => match self.find_header(disk).await {
                Some(header) if self.links(&header) => header,
                Some(header) => {
                    self.after_gap = Some(header);
                    return Some(Step::Gap(self.skip_to(header.position)));
                }
                None => return self.limit.map(|limit| Step::Gap(self.skip_to(limit))),
            },
        };
        self.vouched = self.vouched.max(header.durable);
        self.tip = header.tip();
        for at in [HEADER_LEN, header.records().end] {
            let at = header.position + at as u64;
            let table = self.read(disk, at, header.table_len as usize).await;
            if is_table_of(&header, table) {
                let table = table.to_vec();
                return Some(Step::Frame(Frame { header, table }));
            }
        }
        Some(Step::Gap(Gap {
            range: header.position..header.end(),
            blame: header.position,
        }))
    }

    /// Gives up on all up to `end`. No frame will link to the tip that this leaves.
    pub fn skip_to(&mut self, end: LogPosition) -> Gap {
        let start = self.tip.position;
        let last = LogPosition(end.0.saturating_sub(1));
        let blame = match self
            .holes()
            .find(|hole| hole.end > start && hole.start < end)
        {
            Some(hole) => hole.start,
            None => segment::base_for(&self.segments, start, last),
        };
        self.tip.position = end;
        self.tip.crc = self.tip.crc.wrapping_add(1);
        Gap {
            range: start..end,
            blame: blame.max(start),
        }
    }

    /// The stretches before the last segment that no file holds.
    pub fn holes(&self) -> impl Iterator<Item = Range<LogPosition>> {
        let ends = std::iter::once(LogPosition(0)).chain(self.segments.iter().map(Segment::end));
        let stretches = ends.zip(&self.segments).map(|(end, next)| end..next.base);
        stretches.filter(|stretch| !stretch.is_empty())
    }

    /// All the bytes of a frame that this walker found.
    pub async fn read_frame(&mut self, disk: &Disk, header: &Header) -> &[u8] {
        self.read(disk, header.position, header.len as usize).await
    }

    fn links(&self, header: &Header) -> bool {
        let starts_segment = || self.segments.iter().any(|s| s.base == header.position);
        header.previous_crc == self.tip.crc
            && (header.position == self.tip.position || starts_segment())
    }

    /// The header of the first frame at or after the tip.
    async fn find_header(&mut self, disk: &Disk) -> Option<Header> {
        let from = self.tip.position;
        let later = self.segments.partition_point(|s| s.base <= from);
        for at in [Some(from), self.segments.get(later).map(|next| next.base)] {
            if let Some(at) = at
                && let Some(header) = self.header_at(disk, at).await
                && self.links(&header)
            {
                return Some(header);
            }
        }
        for index in later.saturating_sub(1)..self.segments.len() {
            let segment = self.segments[index].clone();
            let end = match self.limit {
                Some(limit) => limit,
                None => segment.base + disk.data_end(&segment.file).await.unwrap_or(segment.size),
            };
            let stretch = from.max(segment.base)..end.min(segment.end());
            if let Some(header) = self.search(disk, stretch).await {
                return Some(header);
            }
        }
        None
    }

    async fn search(&mut self, disk: &Disk, stretch: Range<LogPosition>) -> Option<Header> {
        for at in (stretch.start.0..stretch.end.0).step_by(SEARCH_STEP) {
            let at = LogPosition(at);
            let len = (SEARCH_STEP + HEADER_LEN).min((stretch.end - at) as usize + HEADER_LEN);
            let bytes = self.read(disk, at, len).await;
            let found: Vec<_> = memmem::find_iter(bytes, MAGIC).collect();
            for found in found {
                if let Some(header) = self.header_at(disk, at + found as u64).await {
                    return Some(header);
                }
            }
        }
        None
    }

    /// Either copy of the header of a frame of this log that starts at or after the tip.
    async fn header_at(&mut self, disk: &Disk, at: LogPosition) -> Option<Header> {
        let header = Header::decode(self.read(disk, at, HEADER_LEN).await)?;
        let segment = &self.segments[segment::index_holding(&self.segments, at)?];
        let in_place = header.position == at || header.end() == at + HEADER_LEN as u64;
        let in_segment = header.position >= segment.base && header.end() <= segment.end();
        let ours = in_place && in_segment && *self.log.get_or_insert(header.log) == header.log;
        let in_bounds = self.limit.is_none_or(|limit| header.end() <= limit);
        (ours && in_bounds && header.position >= self.tip.position).then_some(header)
    }

    /// The `len` bytes at `at`, or as many of them as its segment has.
    async fn read(&mut self, disk: &Disk, at: LogPosition, len: usize) -> &[u8] {
        let Some(index) = segment::index_holding(&self.segments, at) else {
            return &[];
        };
        let left = (self.segments[index].end() - at) as usize;
        let len = len.min(left);
        if at < self.window_at || at + len as u64 > self.window_at + self.window.len() as u64 {
            self.window = self.fetch(disk, index, at, len.max(WINDOW).min(left)).await;
            self.window_at = at;
        }
        &self.window[(at - self.window_at) as usize..][..len]
    }

    async fn fetch(&mut self, disk: &Disk, index: usize, at: LogPosition, len: usize) -> Vec<u8> {
        let Segment { file, base, .. } = &self.segments[index];
        let start = at - *base;
        let mut bytes = disk.read(file, start, len).await.unwrap_or_default();
        // After an error, go block by block, so that a bad one costs only itself.
        while bytes.len() < len {
            let next = start + bytes.len() as u64;
            let filled = len.min(bytes.len() + (DISK_BLOCK - next % DISK_BLOCK) as usize);
            let read = || disk.read(file, next, filled - bytes.len());
            // A passing error must not be taken for damage.
            let block = match read().await {
                Err(_) => read().await,
                block => block,
            };
            match block {
                Ok(block) => bytes.extend(block),
                Err(error) => {
                    let last = at + (filled as u64 - 1);
                    if self
                        .unreadable
                        .as_ref()
                        .is_none_or(|(known, _)| *known < last)
                    {
                        self.unreadable = Some((last, error));
                    }
                }
            }
            bytes.resize(filled, 0);
        }
        bytes
    }
}
