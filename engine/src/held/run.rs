//! Entries of held records, sorted by key, on consecutive pages.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::commitlog::held::{HELD_ENTRY_LEN, HeldEntry, HeldKey};
use crate::cq::pages::{PAYLOAD_LEN, PageCache, PageFault, PageNumber, Pages};
use crate::ids::LogPosition;

const ENTRIES_PER_PAGE: usize = PAYLOAD_LEN / HELD_ENTRY_LEN;
/// With four bits for each, about one look in 200 is in vain.
const IDS_PER_FILTER_WORD: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    pub first_page: PageNumber,
    len: u32,
    /// The entries before this one have fired.
    skipped: u32,
    /// That entry's key.
    pub head: HeldKey,
    pub last: HeldKey,
    pub ids: RangeInclusive<LogPosition>,
    /// Records from this id on were first held after the run before this one was written.
    own_from: LogPosition,
    /// A Bloom filter of the older ids. One recall would otherwise put all ids since in range.
    older_ids: Vec<u64>,
    pub last_position: LogPosition,
    /// What the records from the head on take in the log.
    pub bytes: u64,
    /// An even page and an odd one. Firing takes a few entries from every run in each round.
    #[serde(skip)]
    recent: Box<RefCell<[PageCache; 2]>>,
}

pub(super) struct RunReader<'a> {
    pub run: &'a Run,
    pages: &'a Pages,
    pub index: u32,
}

impl Run {
    /// `entries` must be sorted. None make no run.
    pub fn write(entries: &[HeldEntry], own_from: LogPosition, pages: &mut Pages) -> Option<Self> {
        let ids = || entries.iter().map(|entry| entry.key.id);
        let older = || ids().filter(|&id| id < own_from);
        let mut older_ids = vec![0; older().count().div_ceil(IDS_PER_FILTER_WORD)];
        for id in older() {
            let (word, bits) = filter_bits(id, older_ids.len());
            older_ids[word] |= bits;
        }
        let run = Self {
            first_page: pages.next(),
            len: entries.len() as u32,
            skipped: 0,
            head: entries.first()?.key,
            last: entries.last()?.key,
            ids: ids().min()?..=ids().max()?,
            own_from,
            older_ids,
            last_position: entries.iter().map(|entry| entry.position).max()?,
            bytes: entries.iter().map(HeldEntry::bytes_in_log).sum(),
            recent: Box::default(),
        };
        let mut payload = Vec::with_capacity(PAYLOAD_LEN);
        for page in entries.chunks(ENTRIES_PER_PAGE) {
            payload.clear();
            page.iter().for_each(|entry| entry.encode(&mut payload));
            payload.resize(PAYLOAD_LEN, 0);
            pages.push(&payload, run.last_position + 1);
        }
        Some(run)
    }

    pub fn may_have(&self, key: HeldKey) -> bool {
        let is_in_filter = || {
            let (word, bits) = filter_bits(key.id, self.older_ids.len());
            self.older_ids
                .get(word)
                .is_some_and(|word| word & bits == bits)
        };
        self.ids.contains(&key.id)
            && (self.head..=self.last).contains(&key)
            && (key.id >= self.own_from || is_in_filter())
    }

    pub fn read_at<'a>(&'a self, pages: &'a Pages, index: u32) -> RunReader<'a> {
        RunReader {
            run: self,
            pages,
            index: index.max(self.skipped),
        }
    }

    /// Reads from the first entry at or after `key`.
    pub fn read_from<'a>(
        &'a self,
        pages: &'a Pages,
        key: HeldKey,
    ) -> Result<RunReader<'a>, PageFault> {
        let mut reader = self.read_at(pages, 0);
        let mut end = if key <= self.head { 0 } else { self.len };
        while reader.index < end {
            let middle = reader.index.midpoint(end);
            if self.entry(pages, middle)?.key < key {
                reader.index = middle + 1;
            } else {
                end = middle;
            }
        }
        Ok(reader)
    }

    /// Moves the head on, by no more than `steps`. Returns whether any entry is left.
    pub fn skip_while(
        &mut self,
        pages: &Pages,
        steps: &mut usize,
        is_fired: impl Fn(HeldKey) -> bool,
    ) -> Result<bool, PageFault> {
        while *steps > 0 && is_fired(self.head) {
            if self.skipped + 1 == self.len {
                return Ok(false);
            }
            let (fired, next) = (
                self.entry(pages, self.skipped)?,
                self.entry(pages, self.skipped + 1)?,
            );
            (self.skipped, self.head) = (self.skipped + 1, next.key);
            self.bytes -= fired.bytes_in_log();
            *steps -= 1;
        }
        Ok(true)
    }

    fn entry(&self, pages: &Pages, index: u32) -> Result<HeldEntry, PageFault> {
        let (page, place) = (
            index as usize / ENTRIES_PER_PAGE,
            index as usize % ENTRIES_PER_PAGE,
        );
        let cache = &mut self.recent.borrow_mut()[page % 2];
        let payload = cache.read(pages, PageNumber(self.first_page.0 + page as u64))?;
        HeldEntry::take(&mut &payload[place * HELD_ENTRY_LEN..]).ok_or(PageFault::Damaged)
    }
}

impl RunReader<'_> {
    pub fn next(&mut self) -> Result<Option<HeldEntry>, PageFault> {
        let entry = (self.index < self.run.len).then(|| self.run.entry(self.pages, self.index));
        self.index += 1;
        entry.transpose()
    }
}

/// Which of so many words stands for an id, and which bits there.
fn filter_bits(id: LogPosition, words: usize) -> (usize, u64) {
    let hash = xxh3_64(&id.0.to_le_bytes());
    let bits = [0, 6, 12, 18].map(|shift| 1 << (hash >> shift & 63));
    let word = ((hash >> 32) * words as u64) >> 32;
    (
        word as usize,
        bits.into_iter().fold(0, |all, bit| all | bit),
    )
}
