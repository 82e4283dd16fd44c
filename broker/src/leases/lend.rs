//! Hands out one queue's messages under leases: those whose leases have run out, then new ones.

use std::ops::Range;
use std::time::Duration;

use ringmq_engine::{QueueId, QueueOffset, ReadLimit, Records, Store, Unread};
use ringmq_io::UnixMillis;

use super::ledger::{Lease, Ledger};
use crate::filter::Filter;
use crate::request::{Borrow, Borrowed, Loan};

/// A group gets no new message from a queue while it has this many leases there.
const MAX_LEASES: usize = 1 << 16;
/// Or this many, while its shard has [`MAX_SHARD_LEASES`].
const MAX_LEASES_WHEN_CROWDED: usize = 64;
const MAX_SHARD_LEASES: usize = 1 << 19;
/// A request goes on to no other queue after this much work, in bytes checksummed.
const MAX_COST: usize = 1 << 20;
/// How soon to look whether a rival has taken its message.
const RIVAL_PATIENCE: Duration = Duration::from_millis(20);

/// A request's result as it grows.
pub(super) struct Lending<'a> {
    pub store: &'a Store,
    pub asked: &'a Borrow,
    pub now: UnixMillis,
    /// What may still be added.
    pub room: ReadLimit,
    pub shard_leases: usize,
    pub result: Borrowed,
    /// The work done, as bytes checksummed.
    pub cost: usize,
}

impl Lending<'_> {
    pub fn is_full(&self) -> bool {
        self.room.records == 0 || self.room.bytes == 0 || self.cost >= MAX_COST
    }

    /// Returns when the queue may have more, if no new message or acknowledgement comes first.
    pub fn lend(
        &mut self,
        queue: QueueId,
        ledger: &mut Ledger,
    ) -> Result<Option<UnixMillis>, Unread> {
        let (bounds, in_order) = (self.store.bounds(queue), self.asked.in_order);
        ledger.keep_within(bounds.start, bounds.end);
        let mut waits_for_rival = false;
        for offset in ledger.run_out(self.now, in_order, self.room.records) {
            waits_for_rival = self.uncontested_end(queue, offset..offset + 1)? == offset;
            if self.is_full() || waits_for_rival {
                break;
            }
            let (read, offsets) =
                Filter::default().read(self.store, queue, offset..offset + 1, self.room)?;
            let earlier = ledger.get(offset).map_or(0, |lease| lease.deliveries);
            // Unless it is lent again, a repair has given it up.
            ledger.set(offset, None);
            self.add(queue, ledger, read, offsets, earlier);
        }
        let most = match in_order {
            true if ledger.len() > 0 => 0,
            _ if self.shard_leases >= MAX_SHARD_LEASES => MAX_LEASES_WHEN_CROWDED,
            _ => MAX_LEASES,
        };
        let most = most.saturating_sub(ledger.len());
        ledger.awaits_returns = most == 0;
        if most > 0 && !self.is_full() && ledger.next < bounds.end {
            let end = self.uncontested_end(queue, ledger.next..bounds.end)?;
            waits_for_rival |= end == ledger.next;
            let records = self.room.records.min(most);
            let limit = ReadLimit {
                records,
                ..self.room
            };
            let (read, offsets) =
                (self.asked.filter).read(self.store, queue, ledger.next..end, limit)?;
            ledger.next = read.next;
            self.add(queue, ledger, read, offsets, 0);
        }
        Ok(match most > 0 && ledger.next < bounds.end {
            _ if waits_for_rival => Some(self.now + RIVAL_PATIENCE),
            true => Some(self.now),
            false => ledger.next_run_out(in_order),
        })
    }

    /// How far into `offsets` there is known to be nothing that only a rival wants.
    fn uncontested_end(
        &mut self,
        queue: QueueId,
        offsets: Range<QueueOffset>,
    ) -> Result<QueueOffset, Unread> {
        let Some(only_theirs) = &self.asked.only_theirs else {
            return Ok(offsets.end);
        };
        let (read, contested) = only_theirs.read(self.store, queue, offsets, ReadLimit::ONE)?;
        self.cost += read.cost;
        Ok(contested.first().copied().unwrap_or(read.next))
    }

    fn add(
        &mut self,
        queue: QueueId,
        ledger: &mut Ledger,
        read: Records,
        offsets: Vec<QueueOffset>,
        earlier_deliveries: u32,
    ) {
        let lease = Lease {
            until: self.result.until,
            deliveries: earlier_deliveries.saturating_add(1),
        };
        (offsets.iter()).for_each(|&offset| ledger.set(offset, Some(lease)));
        self.cost += read.cost;
        self.room.records -= read.count;
        self.room.bytes = self.room.bytes.saturating_sub(read.bytes());
        if read.count > 0 {
            self.result.loans.push(Loan {
                queue,
                offsets,
                earlier_deliveries,
                runs: read.runs,
            });
        }
    }
}
