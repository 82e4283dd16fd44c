//! Pulls that wait for a message.

use std::collections::BTreeSet;
use std::time::Instant;

use ahash::AHashMap;
use ringmq_engine::QueueId;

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
    pulls: AHashMap<Caller, (OpenPull, usize)>,
    by_queue: AHashMap<QueueId, Vec<Caller>>,
    by_deadline: BTreeSet<(Instant, Caller)>,
}

impl Parked {
    pub fn len(&self) -> usize {
        self.pulls.len()
    }

    pub fn park(&mut self, open: OpenPull) {
        let callers = self.by_queue.entry(open.pull.queue).or_default();
        callers.push(open.caller);
        self.by_deadline.insert((open.deadline, open.caller));
        self.pulls.insert(open.caller, (open, callers.len() - 1));
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.by_deadline.first().map(|&(deadline, _)| deadline)
    }

    /// Takes out all that wait on `queue`.
    pub fn wake(&mut self, queue: QueueId) -> impl Iterator<Item = OpenPull> {
        let callers = self.by_queue.remove(&queue).unwrap_or_default();
        callers.into_iter().filter_map(|caller| self.take(caller))
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = OpenPull> + use<> {
        let by_deadline = std::mem::take(&mut self.by_deadline).into_iter();
        Vec::from_iter(by_deadline.filter_map(|(_, caller)| self.take(caller))).into_iter()
    }

    pub fn take_expired(&mut self, now: Instant) -> Option<OpenPull> {
        let &(_, caller) = self
            .by_deadline
            .first()
            .filter(|(deadline, _)| *deadline <= now)?;
        self.take(caller)
    }

    pub fn take(&mut self, caller: Caller) -> Option<OpenPull> {
        let (open, index) = self.pulls.remove(&caller)?;
        self.by_deadline.remove(&(open.deadline, caller));
        if let Some(callers) = self.by_queue.get_mut(&open.pull.queue) {
            callers.swap_remove(index);
            if let Some((_, moved)) = callers
                .get(index)
                .and_then(|moved| self.pulls.get_mut(moved))
            {
                *moved = index;
            } else if callers.is_empty() {
                self.by_queue.remove(&open.pull.queue);
            }
        }
        Some(open)
    }
}
