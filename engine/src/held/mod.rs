//! Held records: stored in the log, but in no queue until their time comes or their owner says so.
//!
//! The [`Shelf`] is their index. New entries gather in memory, and are then sealed as a sorted run
//! of pages, so memory does not grow with the number that wait. Nothing in a run ever changes. An
//! entry ends in one of three ways: a [`Fired`] mark passes it, a newer entry has the same key, or
//! the log's start passes its record, which retention has copied forward by then.

pub(crate) mod envelope;
mod run;
mod tail;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::RangeInclusive;

use ringmq_io::UnixMillis;
use serde::{Deserialize, Serialize};

use crate::commitlog::held::{Fired, HeldEntry, HeldKey};
use crate::cq::pages::{PageFault, PageNumber, Pages};
use crate::ids::LogPosition;
use run::{Run, RunReader};
use tail::Tail;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Shelf {
    /// Oldest first.
    runs: Vec<Run>,
    tail: Tail,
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

/// A stretch of keys to go through, and how far that has come.
#[derive(Clone)]
pub(crate) struct Pass {
    keys: RangeInclusive<HeldKey>,
    /// Only records before this matter.
    before: LogPosition,
    /// Where the first of those keys is in some runs, by their first pages. It saves searching.
    places: BTreeMap<PageNumber, u32>,
}

impl Pass {
    pub fn first(&self) -> HeldKey {
        *self.keys.start()
    }

    pub fn new(keys: RangeInclusive<HeldKey>, before: LogPosition) -> Self {
        let places = BTreeMap::new();
        Self {
            keys,
            before,
            places,
        }
    }
}

/// Live entries in order of key.
#[derive(Default)]
pub(crate) struct Listed {
    pub entries: Vec<HeldEntry>,
    /// The last key looked at, live or not.
    pub last: Option<HeldKey>,
    pub rest: Option<Pass>,
}

impl Shelf {
    /// `now` is a position past every record that the shelf has heard of.
    pub fn add(&mut self, entry: HeldEntry, now: LogPosition, run_len: usize, pages: &mut Pages) {
        if entry.is_settled() && entry.key.id >= self.sealed_to {
            self.tail.remove_if(entry.key..=entry.key, |_| true);
        } else {
            self.tail.insert(entry);
        }
        if self.tail.len() >= run_len {
            let entries = Vec::from_iter(std::mem::take(&mut self.tail).values().copied());
            self.runs
                .extend(Run::write(&entries, self.sealed_to, pages));
            self.sealed_to = now;
            self.find_first_in_runs();
        }
    }

    pub fn mark_fired(&mut self, mark: Fired) {
        self.marks.retain(|old| !mark.includes(old));
        self.marks.push(mark);
        (self.tail).remove_if(..=mark.through, |entry| mark.covers(entry.key));
    }

    pub fn trim(&mut self, start: LogPosition) {
        if start > self.start {
            self.start = start;
            self.tail.remove_if(.., |entry| entry.position < start);
            self.runs.retain(|run| run.last_position >= start);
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
        self.tail.bytes() + self.runs.iter().map(|run| run.bytes).sum::<u64>()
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
        let mut newest = self.tail.get(&key).copied();
        let mut runs = self.runs.iter().rev().filter(|run| run.may_have(key));
        while newest.is_none()
            && let Some(run) = runs.next()
        {
            newest = (run.read_from(pages, key)?.next()?).filter(|entry| entry.key == key);
        }
        Ok(newest.filter(|entry| self.is_live(entry)))
    }

    /// Looks at the next `limit` keys of a pass.
    pub fn list(&self, pages: &Pages, pass: &Pass, limit: usize) -> Result<Listed, PageFault> {
        let (&first, &last) = (pass.keys.start(), pass.keys.end());
        let matters =
            |run: &&Run| run.head <= last && run.last >= first && *run.ids.start() < pass.before;
        let readers =
            (self.runs.iter().filter(matters)).map(|run| match pass.places.get(&run.first_page) {
                Some(&index) => Ok(run.read_at(pages, index)),
                None => run.read_from(pages, first),
            });
        let mut readers = readers.collect::<Result<Vec<RunReader>, _>>()?;
        let mut tail = self.tail.range(first..=last).map(|(_, &entry)| entry);
        // Of equal keys the newest comes first, and the tail is the last and newest source.
        let (sources, mut heap) = (readers.len() + 1, BinaryHeap::new());
        let mut advance = |source: usize, heap: &mut BinaryHeap<_>| {
            let next = match readers.get_mut(source) {
                Some(reader) => reader.next()?.filter(|entry| entry.key <= last),
                None => tail.next(),
            };
            heap.extend(next.map(|entry| (Reverse(entry.key), source, entry)));
            Ok(())
        };
        (0..sources).try_for_each(|source| advance(source, &mut heap))?;
        let (mut listed, mut looked_at) = (Listed::default(), 0);
        while let Some(&(_, source, entry)) = heap.peek() {
            if listed.last != Some(entry.key) {
                if looked_at == limit {
                    // Each reader is one past what it has on the heap.
                    let places = readers
                        .iter()
                        .map(|reader| (reader.run.first_page, reader.index - 1));
                    let (keys, places) = (entry.key..=last, places.collect());
                    listed.rest = Some(Pass {
                        keys,
                        places,
                        ..*pass
                    });
                    break;
                }
                (listed.last, looked_at) = (Some(entry.key), looked_at + 1);
                let is_wanted = entry.position < pass.before && self.is_live(&entry);
                listed.entries.extend(is_wanted.then_some(entry));
            }
            heap.pop();
            advance(source, &mut heap)?;
        }
        Ok(listed)
    }
}
