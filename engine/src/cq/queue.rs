//! One consume queue: queue offset -> log position.
//!
//! Entries fill a tail in memory, full tails become pages, and the numbers of those pages fill
//! directory pages in turn. What stays in memory is under 1 KiB, and 8 bytes per 1,134 entries.

use std::collections::VecDeque;
use std::ops::Range;

use ringmq_io::UnixMillis;
use serde::{Deserialize, Serialize};

use super::entry::{ENTRY_LEN, Entry};
use super::pages::{PAYLOAD_LEN, PageCache, PageFault, PageNumber, Pages};
use crate::ids::{LogPosition, QueueOffset};

const ENTRIES_PER_PAGE: u64 = (PAYLOAD_LEN / ENTRY_LEN) as u64;
const PAGES_PER_DIRECTORY: u64 = (PAYLOAD_LEN / size_of::<u64>()) as u64;
const ENTRIES_PER_DIRECTORY: u64 = ENTRIES_PER_PAGE * PAGES_PER_DIRECTORY;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Queue {
    start: QueueOffset,
    end: QueueOffset,
    /// The offset of the first entry kept. Records from `start` up to here are lost.
    base: QueueOffset,
    /// Where those records were.
    lost_at: LogPosition,
    directories: VecDeque<PageNumber>,
    /// The pages after those in `directories`.
    pages: Vec<PageNumber>,
    #[serde(with = "serde_bytes")]
    tail: Vec<u8>,
}

impl Queue {
    pub fn bounds(&self) -> Range<QueueOffset> {
        self.start..self.end
    }

    /// Roughly what a checkpoint takes for this queue.
    pub fn saved_len(&self) -> usize {
        32 + 4 * (self.directories.len() + self.pages.len()) + self.tail.len()
    }

    pub fn push(&mut self, entry: &Entry, pages: &mut Pages) {
        if self.tail.len() == self.tail.capacity() {
            // Many queues see only a few records, and doubling would overshoot a page.
            let capacity = if self.tail.is_empty() {
                2 * ENTRY_LEN
            } else {
                PAYLOAD_LEN
            };
            self.tail.reserve_exact(capacity - self.tail.len());
        }
        self.tail.extend_from_slice(&entry.encode());
        self.end = self.end + 1;
        if self.tail.len() < PAYLOAD_LEN {
            return;
        }
        let horizon = entry.end() + 1;
        self.pages.push(pages.push(&self.tail, horizon));
        self.tail.clear();
        if self.pages.len() as u64 == PAGES_PER_DIRECTORY {
            let numbers = self.pages.drain(..).flat_map(|page| page.0.to_le_bytes());
            let directory = pages.push(&numbers.collect::<Vec<_>>(), horizon);
            self.directories.push_back(directory);
        }
    }

    /// Accounts for records up to `end` that no frame has shown, as `lost`.
    pub fn skip_to(&mut self, end: QueueOffset, lost: &Entry, pages: &mut Pages) {
        if self.base == self.end && end > self.end {
            (self.base, self.end, self.lost_at) = (end, end, lost.position);
        }
        while self.end < end {
            self.push(lost, pages);
        }
    }

    /// Gives up the records before `start`.
    pub fn trim(&mut self, start: QueueOffset) {
        self.start = self.start.max(start);
        if self.start >= self.end {
            *self = Self {
                start: self.start,
                end: self.start,
                base: self.start,
                ..Self::default()
            };
        }
        while self.base + ENTRIES_PER_DIRECTORY <= self.start
            && self.directories.pop_front().is_some()
        {
            self.base = self.base + ENTRIES_PER_DIRECTORY;
        }
    }

    pub fn reader<'a>(&'a self, pages: &'a Pages) -> QueueReader<'a> {
        QueueReader {
            queue: self,
            pages,
            page: PageCache::default(),
            directory: PageCache::default(),
        }
    }
}

/// Looks entries up, and remembers the last page and directory that it read.
pub(crate) struct QueueReader<'a> {
    queue: &'a Queue,
    pages: &'a Pages,
    page: PageCache,
    directory: PageCache,
}

impl QueueReader<'_> {
    pub fn bounds(&self) -> Range<QueueOffset> {
        self.queue.bounds()
    }

    /// The entry at `offset`, which must be within the bounds.
    pub fn entry(&mut self, offset: QueueOffset) -> Result<Entry, PageFault> {
        let queue = self.queue;
        if offset < queue.base {
            return Ok(Entry::lost(queue.lost_at, UnixMillis(0)));
        }
        let index = offset - queue.base;
        let page = index / ENTRIES_PER_PAGE;
        let in_directory = (page % PAGES_PER_DIRECTORY) as usize;
        let number = match queue.directories.get((page / PAGES_PER_DIRECTORY) as usize) {
            Some(&directory) => {
                let (numbers, _) = self.directory.read(self.pages, directory)?.as_chunks();
                Some(PageNumber(u64::from_le_bytes(numbers[in_directory])))
            }
            None => queue.pages.get(in_directory).copied(),
        };
        let entries = match number {
            Some(number) => self.page.read(self.pages, number)?,
            None => &queue.tail,
        };
        let at = (index % ENTRIES_PER_PAGE) as usize * ENTRY_LEN;
        let entry = entries.get(at..at + ENTRY_LEN);
        entry.map(Entry::decode).ok_or(PageFault::Damaged)
    }

    /// The first offset whose entry is not `before`, or the end. Entries must be ordered that way.
    pub fn partition_point(
        &mut self,
        before: impl Fn(&Entry) -> bool,
    ) -> Result<QueueOffset, PageFault> {
        let Range { mut start, mut end } = self.bounds();
        // The answer is most often the very first.
        let mut probe = start;
        while start < end {
            if before(&self.entry(probe)?) {
                start = probe + 1;
            } else {
                end = probe;
            }
            probe = start + (end - start) / 2;
        }
        Ok(start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::TagHash;

    fn entry(offset: u64) -> Entry {
        Entry {
            position: LogPosition(offset * 10),
            time: UnixMillis(offset / 3),
            len: 10,
            tag: TagHash(offset as u32),
            crc: !(offset as u32),
        }
    }

    #[test]
    fn every_entry_is_found_through_tail_pages_and_directories() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut queue, mut pages) = (Queue::default(), Pages::new(Default::default(), 8));
            for _ in 0..6 {
                for _ in 0..random.u64(..1500) {
                    queue.push(&entry(queue.end.0), &mut pages);
                }
                queue.trim(queue.start + random.u64(..1200));
                let Range { start, end } = queue.bounds();
                let mut reader = queue.reader(&pages);
                for offset in start.0..end.0 {
                    let found = reader.entry(QueueOffset(offset)).unwrap();
                    assert_eq!(found, entry(offset), "seed {seed}");
                }
                let time = random.u64(..end.0 / 3 + 2);
                let found = reader.partition_point(|entry| entry.time.0 < time).unwrap();
                assert_eq!(
                    found,
                    QueueOffset(time * 3).clamp(start, end),
                    "seed {seed}"
                );
            }
        }
    }
}
