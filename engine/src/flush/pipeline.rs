//! The frames that are written and wait for replicas. The next ones are written meanwhile.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use ahash::AHashMap;

use super::Commit;
use super::group::Ending;
use crate::commitlog::table::{self, Item};
use crate::commitlog::walk::Frame;
use crate::ids::{QueueId, QueueOffset};

/// More would only make groups smaller.
const DEPTH: usize = 8;

pub(crate) struct Pending {
    /// `None` if the group has failed. It still ends in its turn.
    pub frame: Option<Frame>,
    pub since: Instant,
    /// `None` if the frame came from another store.
    pub group: Option<OwnGroup>,
}

pub(crate) struct OwnGroup {
    pub commit: Commit,
    pub watcher: Option<Rc<Cell<Option<Ending>>>>,
}

#[derive(Default)]
pub(crate) struct Pipeline {
    pub pending: VecDeque<Pending>,
    /// Where queues end with those frames, which the index does not know of yet.
    ends: AHashMap<QueueId, QueueOffset>,
}

impl Pipeline {
    pub fn is_full(&self) -> bool {
        self.pending.len() >= DEPTH
    }

    pub fn frames(&self) -> impl Iterator<Item = (&Frame, Instant)> {
        (self.pending.iter()).filter_map(|pending| Some((pending.frame.as_ref()?, pending.since)))
    }

    /// To be called between two writes.
    pub fn note_ends(&mut self) {
        if !self.ends.is_empty() {
            self.ends.clear();
        }
        let tables =
            (self.pending.iter()).filter_map(|pending| Some(&pending.frame.as_ref()?.table));
        for item in tables.flat_map(|table| table::items(table)) {
            if let Item::Run(run, _) = item {
                self.ends
                    .insert(run.queue, run.first + u64::from(run.count));
            }
        }
    }

    pub fn end_of(&self, queue: QueueId) -> Option<QueueOffset> {
        self.ends.get(&queue).copied()
    }
}
