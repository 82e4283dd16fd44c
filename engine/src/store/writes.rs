//! What an owner can add to a store, and how it hears of the commit.

use std::ops::Range;
use std::time::{Duration, Instant};

use ringmq_io::UnixMillis;

use super::Store;
use crate::chores::release::Settlement;
use crate::commitlog::held::HeldKey;
use crate::commitlog::table::{Note, RUN_LEN, slot_len};
use crate::error::{SettleError, WriteError};
use crate::flush::group::{Group, Record};
use crate::flush::pipeline::Pending;
use crate::flush::{Commit, Ticket};
use crate::held::envelope::Envelope;
use crate::ids::{LogPosition, QueueId, RecordKind};
use crate::metadata::{GIVEN_UP, PUT_OVERHEAD, given_up_entry};
use crate::role::Role;

/// The most that one append or one value may add to the log.
pub const MAX_WRITE: usize = 64 << 20;
/// Nobody need wait for a change, so only this bounds what gathers while the disk hangs.
const MAX_WAITING_NOTES: usize = 16 << 20;
/// A change that nobody waits for rides with the next frame, or gets its own after this long.
const UNHURRIED: Duration = Duration::from_millis(100);

/// An elected master that has committed nothing for this long refuses writes.
const REPLICA_PATIENCE: Duration = Duration::from_secs(2);
const TOO_MUCH_HELD: &str =
    "delayed and half messages take a quarter of the store's room, which is their limit";

impl Store {
    /// Adds records to the end of a queue, all or none.
    pub fn append(
        &mut self,
        queue: QueueId,
        kind: RecordKind,
        records: impl AsRef<[Record]> + IntoIterator<Item = Record>,
        now: Instant,
    ) -> Result<Ticket, WriteError> {
        self.admit_records(records.as_ref(), now)?;
        Ok(self.shared.groups.borrow_mut().append(now, |group| {
            (records.into_iter()).for_each(|record| group.add(queue, kind, record));
        }))
    }

    /// Stores a record that joins its queue when it is `due`, or when [`Store::settle`] says so.
    pub fn hold(
        &mut self,
        queue: QueueId,
        kind: RecordKind,
        record: Record,
        due: UnixMillis,
        now: Instant,
    ) -> Result<Ticket, WriteError> {
        let len = self.admit_records(std::slice::from_ref(&record), now)?;
        let left = &self.shared.signals.left_for_held;
        if let Some(bytes) = left.get() {
            let full = || WriteError::Full(TOO_MUCH_HELD.into());
            left.set(Some(bytes.checked_sub(len as u64).ok_or_else(full)?));
        }
        let Record { tag, keys, bytes } = record;
        let envelope = Envelope {
            queue,
            kind,
            tag,
            keys,
            renewals: 0,
        };
        let due = due.min(HeldKey::NEVER);
        self.shared.counters.borrow_mut().held_records += 1;
        let add = |group: &mut Group| group.hold(due, None, bytes, envelope);
        Ok(self.shared.groups.borrow_mut().append(now, add))
    }

    /// [`Store::next_settled`] gives `waiter` back once the outcome has committed.
    pub fn settle(
        &mut self,
        settlement: Settlement,
        waiter: usize,
        now: Instant,
    ) -> Result<(), WriteError> {
        self.admit(0, now)?;
        self.settlements.leave(waiter, settlement);
        Ok(())
    }

    pub fn next_settled(&mut self) -> Option<(usize, Result<(), SettleError>)> {
        self.settlements.collect()
    }

    /// Returns about what they take in the log.
    fn admit_records(&self, records: &[Record], now: Instant) -> Result<usize, WriteError> {
        let len = |record: &Record| record.bytes.len() + 2 * (RUN_LEN + slot_len(&record.keys));
        let len = records.iter().map(len).sum();
        self.admit(len, now)?;
        (self.shared.shortage()).map_or(Ok(len), |shortage| Err(WriteError::Full(shortage)))
    }

    /// Sets a value in the metadata. Nothing hurries it: see [`Store::hurry`].
    ///
    /// # Panics
    ///
    /// If the key starts with a zero byte: those are the engine's own.
    pub fn put(&mut self, key: &[u8], value: &[u8], now: Instant) -> Result<(), WriteError> {
        assert_ne!(key.first(), Some(&GIVEN_UP), "a reserved key");
        self.change(&[Note::Put { key, value }], now)
    }

    /// Removes a value from the metadata, as unhurried as [`Store::put`].
    pub fn delete(&mut self, key: &[u8], now: Instant) -> Result<(), WriteError> {
        self.change(&[Note::Delete { key }], now)
    }

    /// Lets readers skip whatever is damaged in a stretch of the log.
    pub fn give_up(
        &mut self,
        stretch: &Range<LogPosition>,
        now: Instant,
    ) -> Result<(), WriteError> {
        let (key, value) = &given_up_entry(stretch);
        self.change(&[Note::Put { key, value }], now)
    }

    /// Makes puts and deletes, all or none, as unhurried as [`Store::put`].
    pub fn change(&mut self, notes: &[Note], now: Instant) -> Result<(), WriteError> {
        let len = |note: &Note| match note {
            Note::Put { key, value } => PUT_OVERHEAD + key.len() + value.len(),
            Note::Delete { key } => PUT_OVERHEAD + key.len(),
            other => unreachable!("only the engine may note {other:?}"),
        };
        let len = notes.iter().map(len).sum();
        self.admit(2 * len, now)?;
        if self.shared.groups.borrow().note_bytes() > MAX_WAITING_NOTES {
            return Err(WriteError::Stalled);
        }
        self.shared.check_room_for_notes(len)?;
        self.shared.groups.borrow_mut().note(notes, now + UNHURRIED);
        Ok(())
    }

    fn admit(&self, size: usize, now: Instant) -> Result<(), WriteError> {
        self.shared.check_failure()?;
        if self.shared.signals.closing.get() {
            return Err(WriteError::Closing);
        }
        let has_waited = |first: &Pending| now >= first.since + REPLICA_PATIENCE;
        match self.role() {
            Role::Slave | Role::Standby => return Err(WriteError::NotMaster),
            Role::Elected(_)
                if self
                    .shared
                    .pipeline
                    .borrow()
                    .pending
                    .front()
                    .is_some_and(has_waited) =>
            {
                return Err(WriteError::NoReplica);
            }
            _ => {}
        }
        if size > MAX_WRITE {
            let limit = MAX_WRITE;
            return Err(WriteError::TooLarge { size, limit });
        }
        Ok(())
    }

    /// Starts the changes to metadata that have not committed, and gives the last one's ticket.
    pub fn hurry(&mut self, now: Instant) -> Option<Ticket> {
        self.shared.groups.borrow_mut().hurry_changes(now)
    }

    /// Whether [`Store::metadata`] shows every change that a restart might find. A write that
    /// failed may have reached the disk.
    pub fn is_settled(&self) -> bool {
        !self.shared.has_failed() && !self.shared.groups.borrow().has_uncommitted_changes()
    }

    /// The next group that has ended. The owner must take them all.
    pub fn next_commit(&mut self) -> Option<Commit> {
        self.shared.groups.borrow_mut().commits.pop_front()
    }

    /// Whether the log is durable up to `position`. If it is not, a sync starts without delay.
    pub fn sync_to(&mut self, position: LogPosition) -> Result<bool, WriteError> {
        if self.shared.log.borrow().durable >= position {
            return Ok(true);
        }
        self.shared.sync_soon(position);
        self.shared.check_failure().map(|()| false)
    }
}
