//! The parts of the log to fetch for some held records. Near ones are joined, to save reads.

use std::ops::Range;

use rangemap::RangeSet;
use ringmq_io::FileRange;

use crate::commitlog::held::HeldEntry;
use crate::ids::LogPosition;
use crate::read::READ_AHEAD;
use crate::shared::Shared;

/// The least that a read brings.
pub(super) const PAGE: u64 = 4096;

pub(super) struct Stretches {
    /// Each goes on for `gap` past its last record, so that it meets any that is that near.
    joined: RangeSet<LogPosition>,
    gap: u64,
}

impl Stretches {
    pub fn new(gap: u64) -> Self {
        let joined = RangeSet::new();
        Self { joined, gap }
    }

    pub fn len(&self) -> usize {
        self.joined.len()
    }

    /// Adds the records that are not in memory.
    pub fn add_cold(&mut self, shard: &Shared, entries: &[HeldEntry]) {
        let log = shard.log.borrow();
        for &HeldEntry { position, len, .. } in entries {
            if (log.range(position, len as usize)).is_some_and(|record| !record.is_resident()) {
                (self.joined).insert(position..position + u64::from(len) + self.gap);
            }
        }
    }

    /// In the order of the log. Each is in one segment, and no longer than [`READ_AHEAD`].
    pub fn pieces(&self, shard: &Shared) -> impl Iterator<Item = Range<LogPosition>> {
        self.joined.iter().flat_map(move |stretch| {
            let (mut start, end) = (stretch.start, LogPosition(stretch.end.0 - self.gap));
            std::iter::from_fn(move || {
                let segment_end = shard.log.borrow().segment_at(start)?.end();
                let piece = start..end.min(segment_end).min(start + READ_AHEAD);
                start = piece.end;
                (!piece.is_empty()).then_some(piece)
            })
        })
    }
}

/// `None` if retention has deleted it.
pub(super) fn mapped(shard: &Shared, piece: &Range<LogPosition>) -> Option<FileRange> {
    (shard.log.borrow()).range(piece.start, (piece.end - piece.start) as usize)
}
