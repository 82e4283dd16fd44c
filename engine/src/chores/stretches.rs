//! The parts of the log to fetch for some held records. Near ones are joined, because a read costs
//! about as much as the bytes between them.

use rangemap::RangeSet;
use ringmq_io::FileRange;

use crate::commitlog::held::HeldEntry;
use crate::ids::LogPosition;
use crate::read::{READ_AHEAD, SPAN_GAP};
use crate::shared::Shared;

/// Each goes on for [`SPAN_GAP`] past its last record, so that it meets any that is near.
#[derive(Default)]
pub(super) struct Stretches(RangeSet<LogPosition>);

impl Stretches {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds the records that are not in memory.
    pub fn add_cold(&mut self, shard: &Shared, entries: &[HeldEntry]) {
        let log = shard.log.borrow();
        for &HeldEntry { position, len, .. } in entries {
            if (log.range(position, len as usize)).is_some_and(|record| !record.is_resident()) {
                self.0
                    .insert(position..position + u64::from(len) + SPAN_GAP);
            }
        }
    }

    /// In the order of the log, and none longer than [`READ_AHEAD`].
    pub fn pieces<'a>(&'a self, shard: &'a Shared) -> impl Iterator<Item = FileRange> + 'a {
        self.0.iter().flat_map(move |stretch| {
            let (mut start, end) = (stretch.start, LogPosition(stretch.end.0 - SPAN_GAP));
            std::iter::from_fn(move || {
                let log = shard.log.borrow();
                let segment = log.segment_at(start).filter(|_| start < end)?;
                let len = (end.min(segment.end()) - start).min(READ_AHEAD);
                let piece = segment.range(start, len as usize);
                start = start + len;
                piece
            })
        })
    }
}
