//! Pulls that wait for a message.

use std::collections::BTreeSet;
use std::time::Instant;

use ahash::AHashMap;
use ringmq_engine::QueueId;
use slab::Slab;

use crate::request::{Caller, Pull};

#[derive(Debug)]
pub(super) struct OpenPull {
    pub caller: Caller,
    pub pull: Box<Pull>,
    /// When it is answered even with nothing.
    pub deadline: Instant,
    pub has_waited: bool,
}

#[derive(Default)]
pub(super) struct Parked {
    /// Each with its index in `by_queue`.
    pulls: Slab<(OpenPull, usize)>,
    by_queue: AHashMap<QueueId, Vec<usize>>,
    by_deadline: BTreeSet<(Instant, usize)>,
}

impl Parked {
    pub fn len(&self) -> usize {
        self.pulls.len()
    }

    pub fn park(&mut self, open: OpenPull) {
        let keys = self.by_queue.entry(open.pull.queue).or_default();
        let deadline = open.deadline;
        let key = self.pulls.insert((open, keys.len()));
        keys.push(key);
        self.by_deadline.insert((deadline, key));
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.by_deadline.first().map(|&(deadline, _)| deadline)
    }

    /// Moves all that wait on `queue` to `woken`.
    pub fn wake(&mut self, queue: QueueId, woken: &mut Vec<OpenPull>) {
        if self.pulls.is_empty() {
            return;
        }
        for key in self.by_queue.remove(&queue).unwrap_or_default() {
            let (open, _) = self.pulls.remove(key);
            self.by_deadline.remove(&(open.deadline, key));
            woken.push(open);
        }
    }

    pub fn take_expired(&mut self, now: Instant) -> Option<OpenPull> {
        let &(deadline, key) = self.by_deadline.first()?;
        (deadline <= now).then(|| self.remove(key))
    }

    pub fn take_of(&mut self, caller: Caller, queue: QueueId) -> Option<OpenPull> {
        let mut keys = self.by_queue.get(&queue)?.iter().rev();
        let &key = keys.find(|&&key| self.pulls[key].0.caller == caller)?;
        Some(self.remove(key))
    }

    fn remove(&mut self, key: usize) -> OpenPull {
        let (open, index) = self.pulls.remove(key);
        self.by_deadline.remove(&(open.deadline, key));
        let keys = self.by_queue.entry(open.pull.queue).or_default();
        keys.swap_remove(index);
        match keys.get(index) {
            Some(&moved) => self.pulls[moved].1 = index,
            None if keys.is_empty() => drop(self.by_queue.remove(&open.pull.queue)),
            None => {}
        }
        open
    }
}
