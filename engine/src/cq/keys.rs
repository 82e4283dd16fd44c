//! The key index: key -> the records that have it, newest first.
//!
//! Keys are dealt into buckets by their hash. A bucket's entries fill pages in order of arrival, so a
//! send only appends. A summary page follows every few, with a fingerprint of each entry and the
//! number of the summary before it. A look-up follows that chain, and reads little else.
//!
//! ```text
//! summary: for each page (number u64 | fingerprints, u16 each) | summary before u64 | newest time u64
//! ```

use std::ops::RangeInclusive;

use bytes::{Buf, BufMut};
use ringmq_io::UnixMillis;
use serde::{Deserialize, Serialize};

use super::entry::{ENTRY_LEN, Entry};
use super::pages::{PAYLOAD_LEN, PageFault, PageNumber, Pages};
use crate::ids::{KeyHash, LogPosition, TagHash};

const ROW_LEN: usize = size_of::<u64>() + PAYLOAD_LEN / ENTRY_LEN * size_of::<u16>();
const ROWS_LEN: usize = (PAYLOAD_LEN - 2 * size_of::<u64>()) / ROW_LEN * ROW_LEN;
const NO_SUMMARY: u64 = u64::MAX;
const KEPT_STAGED: usize = 8192;

pub(crate) struct KeyIndex {
    /// None until the first key comes.
    pub buckets: Vec<Bucket>,
    count: usize,
    /// The keys of one frame, with their buckets.
    staged: Vec<(usize, [u8; ENTRY_LEN])>,
}

/// An entry's tag is a part of its key's hash.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Bucket {
    /// Less than a page of entries, and the rows of less than a summary.
    #[serde(with = "serde_bytes")]
    entries: Vec<u8>,
    #[serde(with = "serde_bytes")]
    rows: Vec<u8>,
    last_summary: Option<PageNumber>,
    /// The frames before this are in here already.
    pub replay_from: LogPosition,
}

/// What one summary, or a bucket's memory, leads to.
#[derive(Default)]
pub(crate) struct Matches {
    pub entries: Vec<Entry>,
    /// The summary to go on with.
    pub next: Option<PageNumber>,
}

impl Bucket {
    pub fn saved_len(&self) -> usize {
        16 + self.entries.len() + self.rows.len()
    }

    #[inline]
    fn push(&mut self, entry: &[u8; ENTRY_LEN], pages: &mut Pages) {
        self.entries.reserve_exact(PAYLOAD_LEN - self.entries.len());
        self.entries.extend_from_slice(entry);
        if self.entries.len() == PAYLOAD_LEN {
            self.end_page(&Entry::decode(entry), pages);
        }
    }

    /// `entry` is the page's last.
    fn end_page(&mut self, entry: &Entry, pages: &mut Pages) {
        self.rows.reserve_exact(PAYLOAD_LEN - self.rows.len());
        (self.rows).put_u64_le(pages.push(&self.entries, entry.end()).0);
        for entry in entries_in(&self.entries) {
            self.rows.extend_from_slice(&fingerprint(entry.tag));
        }
        self.entries.clear();
        if self.rows.len() == ROWS_LEN {
            (self.rows).put_u64_le(self.last_summary.map_or(NO_SUMMARY, |page| page.0));
            self.rows.put_u64_le(entry.time.0);
            self.rows.resize(PAYLOAD_LEN, 0);
            self.last_summary = Some(pages.push(&self.rows, entry.end()));
            self.rows.clear();
        }
    }
}

impl KeyIndex {
    pub fn new(count: usize) -> Self {
        Self {
            buckets: Vec::new(),
            count,
            staged: Vec::new(),
        }
    }

    /// The key's bucket, and its tag there.
    fn place(&self, KeyHash(hash): KeyHash) -> (usize, TagHash) {
        let bucket = ((hash >> 32) * self.count as u64) >> 32;
        (bucket as usize, TagHash(hash as u32))
    }

    /// Notes a key of the record at `entry`, for [`KeyIndex::add_staged`].
    pub fn stage(&mut self, key: KeyHash, entry: &Entry) {
        let (bucket, tag) = self.place(key);
        self.staged.push((bucket, Entry { tag, ..*entry }.encode()));
    }

    /// Adds the keys of the frame that starts at `frame`. Each bucket is a cache miss, and in a
    /// loop as short as this the CPU waits for many at once.
    pub fn add_staged(&mut self, frame: LogPosition, pages: &mut Pages) {
        if self.buckets.len() < self.count && !self.staged.is_empty() {
            self.buckets.resize_with(self.count, Bucket::default);
        }
        for (bucket, entry) in &self.staged {
            let bucket = &mut self.buckets[*bucket];
            if frame >= bucket.replay_from {
                bucket.push(entry, pages);
            }
        }
        self.staged.clear();
        self.staged.shrink_to(KEPT_STAGED);
    }

    /// One step of a look-up. The first is without a `summary`.
    pub fn find(
        &self,
        pages: &Pages,
        key: KeyHash,
        times: &RangeInclusive<UnixMillis>,
        summary: Option<PageNumber>,
    ) -> Result<Matches, PageFault> {
        let ((bucket, tag), mut matches) = (self.place(key), Matches::default());
        let summary_page;
        // Retention has deleted the records that earlier pages led to.
        let is_kept = |page: &PageNumber| *page >= pages.first();
        let (unwritten, rows) = match (summary, self.buckets.get(bucket)) {
            (None, Some(bucket)) => {
                matches.next = bucket.last_summary;
                (&bucket.entries[..], &bucket.rows[..])
            }
            (Some(summary), _) if is_kept(&summary) => {
                summary_page = pages.read(summary)?;
                let (rows, mut rest) = summary_page.split_at(ROWS_LEN);
                let (before, newest) = (rest.get_u64_le(), UnixMillis(rest.get_u64_le()));
                let goes_on = before != NO_SUMMARY && newest >= *times.start();
                matches.next = goes_on.then_some(PageNumber(before));
                (&[][..], rows)
            }
            _ => return Ok(matches),
        };
        let is_match = |entry: &Entry| entry.tag == tag && times.contains(&entry.time);
        (matches.entries).extend(entries_in(unwritten).rev().filter(is_match));
        for mut row in rows.chunks(ROW_LEN).rev() {
            let page = PageNumber(row.get_u64_le());
            if is_kept(&page) && row.as_chunks().0.contains(&fingerprint(tag)) {
                (matches.entries).extend(entries_in(&pages.read(page)?).rev().filter(is_match));
            }
        }
        Ok(matches)
    }
}

fn entries_in(page: &[u8]) -> impl DoubleEndedIterator<Item = Entry> {
    page.chunks_exact(ENTRY_LEN).map(Entry::decode)
}

fn fingerprint(tag: TagHash) -> [u8; 2] {
    (tag.0 as u16).to_le_bytes()
}
