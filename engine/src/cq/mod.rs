//! The index: where in the log each queue's records are, those with a key, and those that are held.
//!
//! All of this is derived from the log, checksummed, and rebuilt when missing or damaged.

pub(crate) mod entry;
pub(crate) mod keys;
pub(crate) mod pages;
pub(crate) mod queue;

use std::ops::Range;

use indexmap::IndexMap;

use crate::config::Tuning;
use crate::held::Shelf;
use crate::ids::{QueueId, QueueOffset};
use keys::KeyIndex;
use pages::Pages;
use queue::{Queue, QueueReader};

pub(crate) struct Index {
    /// A queue keeps its index, so that a chore can go through them over many turns.
    pub queues: IndexMap<QueueId, Queue, ahash::RandomState>,
    pub keys: KeyIndex,
    pub held: Shelf,
    pub pages: Pages,
}

impl Index {
    pub fn new(pages: Pages, tuning: &Tuning) -> Self {
        Self {
            queues: IndexMap::default(),
            keys: KeyIndex::new(tuning.key_buckets),
            held: Shelf::default(),
            pages,
        }
    }

    /// The offsets that can be read. A queue that was never written to has none.
    pub fn bounds(&self, queue: QueueId) -> Range<QueueOffset> {
        (self.queues.get(&queue).map(Queue::bounds)).unwrap_or_default()
    }

    pub fn reader(&self, queue: QueueId) -> Option<QueueReader<'_>> {
        Some(self.queues.get(&queue)?.reader(&self.pages))
    }
}
