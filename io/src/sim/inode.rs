//! One simulated file: what the page cache shows, and what the disk would show after a power cut.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;

/// The unit of caching and of writing back. It is small, so that small files have many.
pub(super) const SECTOR: usize = 512;

#[derive(Default)]
pub(super) struct Inode {
    pub cache: Vec<u8>,
    /// As long as `cache`.
    disk: Vec<u8>,
    durable_len: usize,
    /// Sectors that await writing back, each with the number of its last write.
    dirty: BTreeMap<usize, u64>,
    /// The number of the write that each sector has on the disk.
    stored: BTreeMap<usize, u64>,
    writes: u64,
    cold: BTreeSet<usize>,
    /// Sectors that the disk cannot read.
    pub unreadable: BTreeSet<usize>,
    pub data_end: usize,
    pub discarded: usize,
}

/// What a sync set out to write: only what was dirty when it began.
pub(super) struct WriteBack {
    sectors: Vec<(usize, u64, Vec<u8>)>,
    len: usize,
}

fn sectors(bytes: Range<usize>) -> Range<usize> {
    bytes.start / SECTOR..bytes.end.div_ceil(SECTOR)
}

impl Inode {
    fn bytes_of(&self, sector: usize) -> Range<usize> {
        sector * SECTOR..self.cache.len().min((sector + 1) * SECTOR)
    }

    pub fn grow_to(&mut self, len: usize) {
        if len > self.cache.len() {
            self.cache.resize(len, 0);
            self.disk.resize(len, 0);
        }
    }

    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        let range = at..at + bytes.len();
        self.grow_to(range.end);
        self.cache[range.clone()].copy_from_slice(bytes);
        self.data_end = self.data_end.max(range.end);
        self.writes += 1;
        for sector in sectors(range) {
            self.dirty.insert(sector, self.writes);
            self.cold.remove(&sector);
            self.unreadable.remove(&sector);
        }
    }

    pub fn begin_sync(&self, bytes: Range<usize>) -> WriteBack {
        let dirty = self.dirty.range(sectors(bytes.clone()));
        let copy = |(&sector, &write)| (sector, write, self.cache[self.bytes_of(sector)].to_vec());
        WriteBack {
            sectors: dirty.map(copy).collect(),
            len: self.cache.len().min(bytes.end),
        }
    }

    /// Like Linux, a failed sync leaves its pages in the cache and counts them as clean.
    pub fn end_sync(&mut self, write_back: WriteBack, mut is_written: impl FnMut() -> bool) {
        for (sector, write, bytes) in write_back.sectors {
            if self.dirty.get(&sector) == Some(&write) {
                self.dirty.remove(&sector);
            }
            if is_written()
                && self
                    .stored
                    .get(&sector)
                    .is_none_or(|&stored| stored < write)
            {
                self.stored.insert(sector, write);
                // The file may have been cut short since.
                let stored = self.disk.iter_mut().skip(sector * SECTOR);
                stored.zip(bytes).for_each(|(stored, byte)| *stored = byte);
            }
        }
        if is_written() {
            self.durable_len = self.durable_len.max(write_back.len);
        }
    }

    /// Each dirty sector has reached the disk with the chance `kept`, a few of them only in part.
    pub fn lose_power(&mut self, kept: f64, random: &mut Rng) {
        for sector in std::mem::take(&mut self.dirty).into_keys() {
            let mut range = self.bytes_of(sector);
            if random.u8(..8) == 0 {
                range.end = random.usize(range.clone());
            }
            if random.f64() < kept {
                self.disk[range.clone()].copy_from_slice(&self.cache[range]);
            }
        }
        if random.f64() >= kept {
            self.disk.truncate(self.durable_len);
        }
        self.cache.clone_from(&self.disk);
        self.durable_len = self.disk.len();
        self.cold = sectors(0..self.disk.len()).collect();
    }

    pub fn evict(&mut self, mut is_chosen: impl FnMut() -> bool) {
        for sector in sectors(0..self.cache.len()) {
            if !self.dirty.contains_key(&sector) && is_chosen() {
                let range = self.bytes_of(sector);
                self.cache[range.clone()].copy_from_slice(&self.disk[range]);
                self.cold.insert(sector);
            }
        }
    }

    pub fn is_resident(&self, bytes: Range<usize>) -> bool {
        bytes.end <= self.cache.len() && self.cold.range(sectors(bytes)).next().is_none()
    }

    /// Returns whether all of it could be read.
    pub fn load(&mut self, bytes: Range<usize>) -> bool {
        let readable = |sector: &usize| !self.unreadable.contains(sector);
        self.cold
            .extract_if(sectors(bytes.clone()), readable)
            .for_each(drop);
        self.is_resident(bytes)
    }

    /// Changes the file behind the broker's back, on the disk and in the cache.
    pub fn alter(&mut self, change: impl Fn(&mut Vec<u8>)) {
        change(&mut self.cache);
        change(&mut self.disk);
        let len = self.cache.len();
        self.durable_len = self.durable_len.min(len);
        self.dirty.retain(|sector, _| sector * SECTOR < len);
        let last = self.cache.iter().rposition(|&byte| byte != 0);
        self.data_end = self.data_end.max(last.map_or(0, |last| last + 1));
    }
}
