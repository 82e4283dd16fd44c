//! Entries of held records, sorted by key, on consecutive pages.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::commitlog::held::{HELD_ENTRY_LEN, HeldEntry, HeldKey};
use crate::cq::pages::{PAYLOAD_LEN, PageCache, PageFault, PageNumber, Pages};
use crate::ids::LogPosition;

const ENTRIES_PER_PAGE: usize = PAYLOAD_LEN / HELD_ENTRY_LEN;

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
    pub positions: RangeInclusive<LogPosition>,
    /// What the records from the head on take in the log.
    pub bytes: u64,
}

pub(super) struct RunReader<'a> {
    first_page: PageNumber,
    len: u32,
    pages: PageCache<'a>,
    pub index: u32,
}

impl Run {
    /// `entries` must be sorted. None make no run.
    pub fn write(entries: &[HeldEntry], pages: &mut Pages) -> Option<Self> {
        let span = |of: fn(&HeldEntry) -> LogPosition| {
            Some(entries.iter().map(of).min()?..=entries.iter().map(of).max()?)
        };
        let run = Self {
            first_page: pages.next(),
            len: entries.len() as u32,
            skipped: 0,
            head: entries.first()?.key,
            last: entries.last()?.key,
            ids: span(|entry| entry.key.id)?,
            positions: span(|entry| entry.position)?,
            bytes: entries.iter().map(HeldEntry::bytes_in_log).sum(),
        };
        let mut payload = Vec::with_capacity(PAYLOAD_LEN);
        for page in entries.chunks(ENTRIES_PER_PAGE) {
            payload.clear();
            page.iter().for_each(|entry| entry.encode(&mut payload));
            payload.resize(PAYLOAD_LEN, 0);
            pages.push(&payload, *run.positions.end() + 1);
        }
        Some(run)
    }

    pub fn may_have(&self, key: HeldKey) -> bool {
        self.ids.contains(&key.id) && (self.head..=self.last).contains(&key)
    }

    pub fn read_at<'a>(&self, pages: &'a Pages, index: u32) -> RunReader<'a> {
        RunReader {
            first_page: self.first_page,
            len: self.len,
            pages: PageCache::new(pages),
            index: index.max(self.skipped),
        }
    }

    /// Reads from the first entry at or after `key`.
    pub fn read_from<'a>(
        &self,
        pages: &'a Pages,
        key: HeldKey,
    ) -> Result<RunReader<'a>, PageFault> {
        let mut reader = self.read_at(pages, 0);
        let mut end = if key <= self.head { 0 } else { self.len };
        while reader.index < end {
            let middle = reader.index.midpoint(end);
            if reader.entry(middle)?.key < key {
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
        if !is_fired(self.head) {
            return Ok(true);
        }
        let mut reader = self.read_at(pages, 0);
        while *steps > 0 && is_fired(self.head) {
            if self.skipped + 1 == self.len {
                return Ok(false);
            }
            let (fired, next) = (reader.entry(self.skipped)?, reader.entry(self.skipped + 1)?);
            (self.skipped, self.head) = (self.skipped + 1, next.key);
            self.bytes -= fired.bytes_in_log();
            *steps -= 1;
        }
        Ok(true)
    }
}

impl RunReader<'_> {
    pub fn next(&mut self) -> Result<Option<HeldEntry>, PageFault> {
        let entry = (self.index < self.len).then(|| self.entry(self.index));
        self.index += 1;
        entry.transpose()
    }

    fn entry(&mut self, index: u32) -> Result<HeldEntry, PageFault> {
        let (page, at) = (
            index as usize / ENTRIES_PER_PAGE,
            index as usize % ENTRIES_PER_PAGE * HELD_ENTRY_LEN,
        );
        let payload = (self.pages).read(PageNumber(self.first_page.0 + page as u64))?;
        HeldEntry::take(&mut &payload[at..]).ok_or(PageFault::Damaged)
    }
}
