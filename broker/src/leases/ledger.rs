//! One group's progress in one queue, when it acknowledges messages one by one.
//!
//! Every message before `next` is either done with or has a lease. A leased message is hidden from
//! the group until its lease runs out, and is then handed out again.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Waker;

use ringmq_engine::QueueOffset;
use ringmq_io::UnixMillis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lease {
    pub until: UnixMillis,
    pub deliveries: u32,
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// The first message that was never handed out.
    pub next: QueueOffset,
    leases: BTreeMap<QueueOffset, Lease>,
    by_time: BTreeSet<(UnixMillis, QueueOffset)>,
    /// The offsets whose leases the log does not show as they are.
    pub unsaved: BTreeSet<QueueOffset>,
    /// Whether the group's offset was last set from outside, so that only that is left to save.
    pub is_retired: bool,
    /// Whether it lends nothing new until some leases end.
    pub awaits_returns: bool,
    /// Rung once when there may be more to hand out.
    bells: Vec<Waker>,
}

impl Ledger {
    pub fn len(&self) -> usize {
        self.leases.len()
    }

    pub fn get(&self, offset: QueueOffset) -> Option<Lease> {
        self.leases.get(&offset).copied()
    }

    /// All before this is done with.
    pub fn floor(&self) -> QueueOffset {
        self.leases.keys().next().copied().unwrap_or(self.next)
    }

    /// Gives a message a lease, or ends the one that it has.
    pub fn set(&mut self, offset: QueueOffset, lease: Option<Lease>) {
        let old = match lease {
            Some(lease) => self.leases.insert(offset, lease),
            None => self.leases.remove(&offset),
        };
        if let Some(old) = old {
            self.by_time.remove(&(old.until, offset));
        }
        self.by_time.extend(lease.map(|new| (new.until, offset)));
        if old != lease {
            self.unsaved.insert(offset);
        }
    }

    /// Ends the leases outside the offsets from `start` to before `end`.
    pub fn keep_within(&mut self, start: QueueOffset, end: QueueOffset) {
        let outside = self.leases.range(..start).chain(self.leases.range(end..));
        for offset in Vec::from_iter(outside.map(|(&offset, _)| offset)) {
            self.set(offset, None);
        }
        self.next = self.next.clamp(start, end);
    }

    /// The first messages to hand out again. In order, none is until all leases have run out.
    pub fn run_out(&self, now: UnixMillis, in_order: bool, limit: usize) -> Vec<QueueOffset> {
        if in_order {
            let have_run_out = self.next_run_out(true).is_some_and(|last| last <= now);
            let offsets = self.leases.keys().take_while(|_| have_run_out);
            return offsets.take(limit).copied().collect();
        }
        let leases = self.by_time.iter().take_while(|&&(until, _)| until <= now);
        leases.take(limit).map(|&(_, offset)| offset).collect()
    }

    /// When [`Ledger::run_out`] will next give something.
    pub fn next_run_out(&self, in_order: bool) -> Option<UnixMillis> {
        let lease = match in_order {
            true => self.by_time.last(),
            false => self.by_time.first(),
        };
        lease.map(|&(until, _)| until)
    }

    pub fn add_bell(&mut self, bell: &Waker) {
        if !self.bells.iter().any(|known| known.will_wake(bell)) {
            self.bells.push(bell.clone());
        }
    }

    pub fn ring(&mut self) {
        self.bells.drain(..).for_each(Waker::wake);
    }
}
