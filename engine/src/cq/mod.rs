//! Consume queues: for each queue, where in the log each of its records is.
//!
//! All of this is derived from the log, checksummed, and rebuilt when missing or damaged.

pub(crate) mod entry;
pub(crate) mod pages;
pub(crate) mod queue;

use std::ops::Range;

use indexmap::IndexMap;

use crate::ids::{QueueId, QueueOffset};
use pages::Pages;
use queue::{Queue, QueueReader};

pub(crate) struct ConsumeQueues {
    /// A queue keeps its index, so that a chore can go through them over many turns.
    pub queues: IndexMap<QueueId, Queue, ahash::RandomState>,
    pub pages: Pages,
}

impl ConsumeQueues {
    pub fn new(pages: Pages) -> Self {
        Self {
            queues: IndexMap::default(),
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
