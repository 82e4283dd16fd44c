//! What the log says, up to some frame. Commits, recovery and reindexing all build it the same way.

use crate::commitlog::epochs::Epochs;
use crate::commitlog::frame::{Header, frame_len};
use crate::commitlog::held::HeldEntry;
use crate::commitlog::table::{self, BOUNDS_LEN, Item, Note};
use crate::commitlog::walk::Step;
use crate::config::Tuning;
use crate::cq::Index;
use crate::cq::entry::Entry;
use crate::cq::pages::Pages;
use crate::held::Shelf;
use crate::ids::{LogPosition, QueueId};
use crate::metadata::Metadata;

pub(crate) struct Contents {
    pub index: Index,
    pub metadata: Metadata,
    /// Nothing before this is needed.
    pub start: LogPosition,
    /// The latest damage, which gets the blame for records that turn out to be missing.
    pub last_gap: LogPosition,
    pub epochs: Epochs,
    held_run_len: usize,
}

impl Contents {
    pub fn new(pages: Pages, tuning: &Tuning) -> Self {
        Self {
            index: Index::new(pages, tuning),
            held_run_len: tuning.held_run_len,
            metadata: Metadata::default(),
            start: LogPosition(0),
            last_gap: LogPosition(0),
            epochs: Epochs::default(),
        }
    }

    /// Applies the next frame. Records that a queue has already are skipped, and such a queue is
    /// returned: that is in order only while replaying over a checkpoint.
    pub fn apply(&mut self, header: &Header, table: &[u8]) -> Option<QueueId> {
        let Index {
            queues,
            keys,
            held,
            pages,
        } = &mut self.index;
        let is_news = header.position >= held.replay_from;
        let hold = |held: &mut Shelf, pages: &mut Pages, entry| {
            held.add(entry, header.end(), self.held_run_len, pages);
        };
        let lost = Entry::lost(self.last_gap, header.time);
        let mut position = header.position + header.records().start as u64;
        let mut repeated = None;
        for item in table::items(table) {
            match item {
                Item::Run(run, slots) => {
                    let queue = queues.entry(run.queue).or_default();
                    queue.skip_to(run.first, &lost, pages);
                    let known = queue.bounds().end - run.first;
                    if known > 0 {
                        repeated = Some(run.queue);
                    }
                    for (slot, index) in slots.zip(0..) {
                        let entry = Entry {
                            position,
                            time: header.time,
                            len: slot.len,
                            tag: slot.tag,
                            crc: slot.crc,
                        };
                        if index >= known {
                            queue.push(&entry, pages);
                        }
                        slot.keys().for_each(|key| keys.stage(key, &entry));
                        position = entry.end();
                    }
                }
                Item::Note(Note::Bounds { queue, start, end }) => {
                    let queue = queues.entry(queue).or_default();
                    queue.trim(start);
                    queue.skip_to(end, &lost, pages);
                }
                Item::Note(Note::LogStart(start)) => {
                    self.start = self.start.max(start);
                    held.trim(start);
                    self.epochs.trim(start);
                }
                Item::Held(entry) | Item::Note(Note::Postponed(entry)) if is_news => {
                    hold(held, pages, entry);
                }
                Item::Note(Note::Settled(key)) if is_news => {
                    hold(held, pages, HeldEntry::settled(key, header.position));
                }
                Item::Note(Note::Fired(mark)) if is_news => held.mark_fired(mark),
                Item::Held(_) => {}
                Item::Note(note) => self.metadata.apply(&note),
            }
        }
        keys.add_staged(header.position, pages);
        self.epochs.extend(header.epoch, header.end());
        repeated
    }

    /// Takes in the next step of a walk. Returns what [`Contents::apply`] does.
    pub fn replay(&mut self, step: &Step) -> Option<QueueId> {
        match step {
            Step::Frame(frame) => self.apply(&frame.header, &frame.table),
            Step::Gap(gap) => {
                self.last_gap = gap.blame;
                None
            }
        }
    }

    /// Whether nothing has ever been stored.
    pub fn is_blank(&self) -> bool {
        self.index.queues.is_empty()
            && self.metadata.encoded_len() == 0
            && self.index.held.bytes() == 0
    }

    /// Roughly what a snapshot adds to the log, in frames of `chunk_size` bytes of notes.
    pub fn snapshot_len(&self, chunk_size: usize) -> u64 {
        const CLOSING_FRAMES: usize = 4;
        let notes = self.metadata.encoded_len() + self.index.queues.len() * BOUNDS_LEN;
        (frame_len(notes, 0) + (notes / chunk_size + CLOSING_FRAMES) * frame_len(0, 0)) as u64
    }
}
