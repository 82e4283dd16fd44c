//! The key index: key -> the records that have it, newest first.
//!
//! Keys are dealt into buckets by their hash, and a bucket is a consume queue whose entries have the
//! rest of the hash for a tag. So a send only appends, and a look-up reads one bucket.

use std::ops::RangeInclusive;

use ringmq_io::UnixMillis;

use super::entry::Entry;
use super::pages::{PageFault, Pages};
use super::queue::Queue;
use crate::ids::{KeyHash, LogPosition, QueueOffset, TagHash};

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Bucket {
    pub entries: Queue,
    /// The frames before this are in here already.
    pub replay_from: LogPosition,
}

pub(crate) struct KeyIndex {
    /// None until the first key comes.
    pub buckets: Vec<Bucket>,
    count: usize,
}

/// One part of a look-up.
#[derive(Default)]
pub(crate) struct Matches {
    pub entries: Vec<Entry>,
    /// Where the next part ends, if there is one.
    pub rest: Option<QueueOffset>,
}

impl KeyIndex {
    pub fn new(count: usize) -> Self {
        let buckets = Vec::new();
        Self { buckets, count }
    }

    /// The key's bucket, and its tag there.
    fn place(&self, KeyHash(hash): KeyHash) -> (usize, TagHash) {
        let bucket = ((hash >> 32) * self.count as u64) >> 32;
        (bucket as usize, TagHash(hash as u32))
    }

    /// Adds a key of the record at `entry`, whose frame starts at `frame`.
    pub fn add(&mut self, key: KeyHash, entry: &Entry, frame: LogPosition, pages: &mut Pages) {
        let (bucket, tag) = self.place(key);
        if self.buckets.len() < self.count {
            self.buckets.resize_with(self.count, Bucket::default);
        }
        let bucket = &mut self.buckets[bucket];
        if frame >= bucket.replay_from {
            bucket.entries.push(&Entry { tag, ..*entry }, pages);
        }
    }

    /// Looks at up to `limit` entries, going back from `end` or from the last of `times`.
    pub fn find(
        &self,
        pages: &Pages,
        key: KeyHash,
        times: &RangeInclusive<UnixMillis>,
        end: Option<QueueOffset>,
        limit: u64,
    ) -> Result<Matches, PageFault> {
        let ((bucket, tag), mut matches) = (self.place(key), Matches::default());
        let Some(bucket) = self.buckets.get(bucket) else {
            return Ok(matches);
        };
        let mut reader = bucket.entries.reader(pages);
        let end = match end {
            Some(end) => end,
            None => reader.partition_point_of_kept(|entry| entry.time <= *times.end())?,
        };
        let start = reader.bounds().start;
        let first = QueueOffset(end.0.saturating_sub(limit)).max(start);
        for offset in (first.0..end.0).rev() {
            match reader.entry(QueueOffset(offset)) {
                Ok(entry) if entry.time < *times.start() => return Ok(matches),
                Ok(entry) => matches.entries.extend((entry.tag == tag).then_some(entry)),
                Err(PageFault::Deleted) => return Ok(matches),
                Err(fault) if offset + 1 == end.0 => return Err(fault),
                Err(_) => {
                    matches.rest = Some(QueueOffset(offset + 1));
                    return Ok(matches);
                }
            }
        }
        matches.rest = (first > start).then_some(first);
        Ok(matches)
    }
}
