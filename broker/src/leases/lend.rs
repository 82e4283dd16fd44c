//! Hands out one queue's messages under leases: those whose leases have run out, then new ones.

use ringmq_engine::{QueueId, QueueOffset, ReadLimit, Records, Store, Unread};
use ringmq_io::UnixMillis;

use super::ledger::{Lease, Ledger};
use crate::filter::Filter;
use crate::request::{Borrow, Loan};

/// A group gets no new message from a queue while it has this many leases there.
pub(super) const MAX_LEASES: usize = 1 << 16;

/// A request's result as it grows.
pub(super) struct Lending<'a> {
    pub store: &'a Store,
    pub asked: &'a Borrow,
    pub now: UnixMillis,
    /// What may still be added.
    pub room: ReadLimit,
    pub loans: Vec<Loan>,
    /// The work done, as bytes checksummed.
    pub cost: usize,
}

impl Lending<'_> {
    pub fn is_full(&self) -> bool {
        self.room.records == 0 || self.room.bytes == 0
    }

    /// Returns when the queue may have more, if no new message or acknowledgement comes first.
    pub fn lend(
        &mut self,
        queue: QueueId,
        ledger: &mut Ledger,
    ) -> Result<Option<UnixMillis>, Unread> {
        let (bounds, in_order) = (self.store.bounds(queue), self.asked.in_order);
        ledger.keep_within(bounds.start, bounds.end);
        for offset in ledger.run_out(self.now, in_order, self.room.records) {
            if self.is_full() {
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
            _ => MAX_LEASES.saturating_sub(ledger.len()),
        };
        if most > 0 && !self.is_full() && ledger.next < bounds.end {
            let records = self.room.records.min(most);
            let limit = ReadLimit {
                records,
                ..self.room
            };
            let (read, offsets) =
                (self.asked.filter).read(self.store, queue, ledger.next..bounds.end, limit)?;
            ledger.next = read.next;
            self.add(queue, ledger, read, offsets, 0);
            if ledger.next < bounds.end {
                return Ok(Some(self.now));
            }
        }
        Ok(ledger.next_run_out(in_order))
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
            until: self.now + self.asked.time,
            deliveries: earlier_deliveries.saturating_add(1),
        };
        (offsets.iter()).for_each(|&offset| ledger.set(offset, Some(lease)));
        self.cost += read.cost;
        self.room.records -= read.count;
        self.room.bytes = self.room.bytes.saturating_sub(read.bytes());
        if read.count > 0 {
            self.loans.push(Loan {
                queue,
                offsets,
                earlier_deliveries,
                runs: read.runs,
            });
        }
    }
}
