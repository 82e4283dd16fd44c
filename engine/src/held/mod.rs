//! Held records: stored in the log, but in no queue until their time comes or their owner says so.
//!
//! The [`Shelf`] is their index. New entries gather in memory, and are then sealed as a sorted run
//! of pages, so memory does not grow with the number that wait. Nothing in a run ever changes. An
//! entry ends in one of three ways: a [`Fired`] mark passes it, a newer entry has the same key, or
//! the log's start passes its record, which retention has copied forward by then.

pub(crate) mod envelope;
mod run;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::RangeInclusive;

use ringmq_io::UnixMillis;
use serde::{Deserialize, Serialize};

use crate::commitlog::held::{Fired, HeldEntry, HeldKey};
use crate::cq::pages::{PageFault, PageNumber, Pages};
use crate::ids::LogPosition;
use run::{Run, RunReader};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Shelf {
    /// Oldest first.
    runs: Vec<Run>,
    tail: BTreeMap<HeldKey, HeldEntry>,
    /// No run knows of a record first held at or after this.
    sealed_to: LogPosition,
    /// More than one only after the clock has gone back, or a record came due as it was written.
    marks: Vec<Fired>,
    start: LogPosition,
    /// The frames before this are in here already.
    pub replay_from: LogPosition,
    /// The first key in any run.
    first_in_runs: Option<HeldKey>,
}

/// Live entries in order of key.
#[derive(Default)]
pub(crate) struct Listed {
    pub entries: Vec<HeldEntry>,
    /// The last key looked at, live or not.
    pub last: Option<HeldKey>,
}

/// How far a pass over all runs has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pass {
    run: PageNumber,
    index: u32,
}

impl Shelf {
    /// `now` is a position past every record that the shelf has heard of.
    pub fn add(&mut self, entry: HeldEntry, now: LogPosition, run_len: usize, pages: &mut Pages) {
        if entry.is_settled() && entry.key.id >= self.sealed_to {
            self.tail.remove(&entry.key);
        } else {
            self.tail.insert(entry.key, entry);
        }
        if self.tail.len() >= run_len {
            self.seal(now, pages);
        }
    }

    fn seal(&mut self, now: LogPosition, pages: &mut Pages) {
        let entries = Vec::from_iter(std::mem::take(&mut self.tail).into_values());
        self.runs.extend(Run::write(&entries, pages));
        self.sealed_to = now;
        self.find_first_in_runs();
    }

    /// Puts all entries of records before `position` where a [`Pass`] finds them.
    pub fn seal_before(&mut self, position: LogPosition, now: LogPosition, pages: &mut Pages) {
        if self.tail.values().any(|entry| entry.position < position) {
            self.seal(now, pages);
        }
    }

    pub fn mark_fired(&mut self, mark: Fired) {
        self.marks.retain(|old| !mark.includes(old));
        self.marks.push(mark);
        (self.tail)
            .extract_if(..=mark.through, |&key, _| mark.covers(key))
            .for_each(drop);
    }

    pub fn trim(&mut self, start: LogPosition) {
        if start > self.start {
            self.start = start;
            self.tail.retain(|_, entry| entry.position >= start);
            self.runs.retain(|run| *run.positions.end() >= start);
            self.find_first_in_runs();
        }
    }

    fn find_first_in_runs(&mut self) {
        self.first_in_runs = self.runs.iter().map(|run| run.head).min();
    }

    /// No live record is due before this.
    pub fn next_due(&self) -> Option<UnixMillis> {
        let first = self.tail.keys().next().into_iter();
        Some(first.chain(&self.first_in_runs).min()?.due)
    }

    /// At least as many bytes as the live records have.
    pub fn bytes(&self) -> u64 {
        let in_tail = self.tail.values().map(HeldEntry::bytes_in_log);
        in_tail.chain(self.runs.iter().map(|run| run.bytes)).sum()
    }

    fn is_fired(&self, key: HeldKey) -> bool {
        self.marks.iter().any(|mark| mark.covers(key))
    }

    fn is_live(&self, entry: &HeldEntry) -> bool {
        !entry.is_settled() && entry.position >= self.start && !self.is_fired(entry.key)
    }

    /// Moves each run past up to `steps` fired entries in all. Returns whether that was all of them.
    pub fn pass_fired(&mut self, pages: &Pages, mut steps: usize) -> Result<bool, PageFault> {
        let is_fired = |key| self.marks.iter().any(|mark| mark.covers(key));
        let mut fault = None;
        self.runs.retain_mut(|run| {
            let is_all_fired = |mark: &Fired| mark.covers(run.last) && *run.ids.end() < mark.known;
            !self.marks.iter().any(is_all_fired)
                && (run.skip_while(pages, &mut steps, is_fired))
                    .map_err(|found| fault = Some(found))
                    .unwrap_or(true)
        });
        self.find_first_in_runs();
        fault.map_or(Ok(steps > 0), Err)
    }

    /// The live entry with this key.
    pub fn get(&self, pages: &Pages, key: HeldKey) -> Result<Option<HeldEntry>, PageFault> {
        let newest = self.newest(pages, key, 0)?;
        Ok(newest.filter(|entry| self.is_live(entry)))
    }

    /// The newest entry with this key, in the tail or in the runs from `first_run` on.
    fn newest(
        &self,
        pages: &Pages,
        key: HeldKey,
        first_run: usize,
    ) -> Result<Option<HeldEntry>, PageFault> {
        if let Some(&entry) = self.tail.get(&key) {
            return Ok(Some(entry));
        }
        let runs = self.runs[first_run..].iter().rev();
        for run in runs.filter(|run| run.may_have(key)) {
            let entry = run.read_from(pages, key)?.next()?;
            if entry.is_some_and(|entry| entry.key == key) {
                return Ok(entry);
            }
        }
        Ok(None)
    }

    /// Looks at the first `limit` keys in `keys`.
    pub fn list(
        &self,
        pages: &Pages,
        keys: RangeInclusive<HeldKey>,
        limit: usize,
    ) -> Result<Listed, PageFault> {
        let overlaps = |run: &&Run| run.head <= *keys.end() && run.last >= *keys.start();
        let mut readers = (self.runs.iter().filter(overlaps))
            .map(|run| run.read_from(pages, *keys.start()))
            .collect::<Result<Vec<RunReader>, _>>()?;
        let mut tail = self.tail.range(keys.clone()).map(|(_, &entry)| entry);
        // Of equal keys the newest comes first, and the tail is the last and newest source.
        let (sources, mut heap) = (readers.len() + 1, BinaryHeap::new());
        let mut advance = |source: usize, heap: &mut BinaryHeap<_>| {
            let next = match readers.get_mut(source) {
                Some(reader) => reader.next()?.filter(|entry| keys.contains(&entry.key)),
                None => tail.next(),
            };
            heap.extend(next.map(|entry| (Reverse(entry.key), source, entry)));
            Ok(())
        };
        (0..sources).try_for_each(|source| advance(source, &mut heap))?;
        let (mut listed, mut looked_at) = (Listed::default(), 0);
        while looked_at < limit
            && let Some((_, source, entry)) = heap.pop()
        {
            if listed.last.replace(entry.key) != Some(entry.key) {
                listed.entries.extend(self.is_live(&entry).then_some(entry));
                looked_at += 1;
            }
            advance(source, &mut heap)?;
        }
        Ok(listed)
    }

    /// The live entries among the next few, of sealed records before `position`, and where to go on.
    pub fn live_before(
        &self,
        pages: &Pages,
        position: LogPosition,
        pass: Pass,
        limit: usize,
    ) -> Result<Option<(Vec<HeldEntry>, Pass)>, PageFault> {
        let first = self.runs.partition_point(|run| run.first_page < pass.run);
        let mut later = self.runs.iter().enumerate().skip(first);
        let Some((number, run)) = later.find(|(_, run)| *run.positions.start() < position) else {
            return Ok(None);
        };
        let resume_at = (run.first_page == pass.run).then_some(pass.index);
        let (mut reader, mut live) = (run.read_at(pages, resume_at.unwrap_or(0)), Vec::new());
        for _ in 0..limit {
            let Some(entry) = reader.next()? else {
                let run = PageNumber(run.first_page.0 + 1);
                return Ok(Some((live, Pass { run, index: 0 })));
            };
            if entry.position < position
                && self.is_live(&entry)
                && self.newest(pages, entry.key, number + 1)?.is_none()
            {
                live.push(entry);
            }
        }
        let (run, index) = (run.first_page, reader.index);
        Ok(Some((live, Pass { run, index })))
    }
}
