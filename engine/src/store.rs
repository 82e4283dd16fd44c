//! One shard's store, as its owner sees it.

use std::cell::Ref;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ringmq_io::{Chores, Completion, Disk, Io, UnixMillis, block_on, earliest};

use crate::chores::look_up::{self, Found, LookUp};
use crate::chores::release::{self, Settlement, Settlements};
use crate::chores::{checkpoint, foresee, index, prepare, retain, scrub, sync, warm, write};
use crate::commitlog::frame::LogId;
use crate::commitlog::held::HeldKey;
use crate::commitlog::table::{Note, RUN_LEN, slot_len};
use crate::config::{Config, FlushMode};
use crate::desk::Desk;
use crate::error::{OpenError, ReadError, SettleError, WriteError};
use crate::flush::group::{Group, Record};
use crate::flush::{Commit, Ticket};
use crate::folder::DataFolder;
use crate::held::envelope::Envelope;
use crate::ids::{LogPosition, QueueId, QueueOffset, RecordKind, ShardId};
use crate::metadata::{GIVEN_UP, Metadata, PUT_OVERHEAD, given_up_entry};
use crate::policy::RetentionPolicy;
use crate::read::{self, Cold, ReadLimit, Records, Selection, Stored, Unread};
use crate::recovery::Recovery;
use crate::shared::{Counters, Shared};

/// The most that one append or one value may add to the log.
pub const MAX_WRITE: usize = 64 << 20;
/// Nobody need wait for a change, so only this bounds what gathers while the disk hangs.
const MAX_WAITING_NOTES: usize = 16 << 20;
/// A change that nobody waits for rides with the next frame, or gets its own after this long.
const UNHURRIED: Duration = Duration::from_millis(100);

const TOO_MUCH_HELD: &str =
    "delayed and half messages take a quarter of the store's room, which is their limit";

/// A commit log, its queues and its metadata. Reads see only what has committed.
///
/// The owner passes it the completions that carry its shard's number as their owner, and calls
/// [`Store::advance`] before each wait.
pub struct Store {
    shared: Rc<Shared>,
    warming: Rc<Desk<Cold, Result<(), ReadError>>>,
    /// Searches by key can take long, and the others must not wait for them.
    searches: Rc<Desk<LookUp, Result<Found, ReadError>>>,
    look_ups: Rc<Desk<LookUp, Result<Found, ReadError>>>,
    settlements: Rc<Settlements>,
    chores: Chores,
}

/// How a shard is doing.
#[derive(Clone, Debug)]
pub struct Status {
    /// Why records are refused, if they are.
    pub refusal: Option<WriteError>,
    /// How long the oldest write that is due has waited.
    pub waited: Duration,
    pub log_bytes: u64,
    pub allocated_bytes: u64,
    /// The number of damaged places in each segment that has any.
    pub damage: Vec<(String, usize)>,
    pub counters: Counters,
}

impl Store {
    /// Recovers a shard. This waits for the disk, and nothing else may be in flight on `io`.
    pub fn open(
        io: &mut dyn Io,
        folder: Arc<DataFolder>,
        shard: ShardId,
        config: Config,
        policy: Rc<dyn RetentionPolicy>,
    ) -> Result<Self, OpenError> {
        let spare_id = LogId(io.random());
        let recovered = block_on(io, async |disk| {
            let (folder, config) = (&*folder, &config);
            Recovery {
                disk,
                folder,
                shard,
                config,
            }
            .run(spare_id)
            .await
        })?;
        let (_, checkpoint_len) = recovered.checkpointed;
        let shared = Rc::new(Shared::new(shard, folder, config, recovered));
        let mut chores = Chores::new(shard.0.into());
        macro_rules! start {
            ($chore:path $(, $argument:expr)?) => {{
                let shared = shared.clone();
                chores.start(io, async move |disk| $chore(disk, &shared $(, $argument)?).await);
            }};
        }
        start!(write::run);
        if let FlushMode::Async { interval } = shared.config.flush {
            start!(sync::run, interval);
        }
        start!(prepare::run);
        start!(index::run);
        start!(index::rebuild_when_damaged);
        start!(checkpoint::run, checkpoint_len);
        start!(retain::run, &*policy);
        if shared.config.scrub_rate > 0 {
            start!(scrub::run);
        }
        let settlements = Rc::<Settlements>::default();
        let desk = settlements.clone();
        start!(release::run, &desk);
        start!(foresee::run);
        Ok(Self {
            shared,
            warming: Rc::default(),
            searches: Rc::default(),
            look_ups: Rc::default(),
            settlements,
            chores,
        })
    }

    pub fn complete(&mut self, completion: Completion) {
        self.chores.complete(completion);
    }

    /// Starts whatever work is due, and returns when it must be called again at the latest.
    pub fn advance(&mut self, io: &mut dyn Io) -> Option<Instant> {
        self.shared.contents.borrow().index.pages.begin_turn();
        self.chores.advance(io)
    }

    /// Drives the store until `found` gives something. For an owner with nothing else on `io`.
    pub fn run_until<T>(
        &mut self,
        io: &mut dyn Io,
        mut found: impl FnMut(&mut Self) -> Option<T>,
    ) -> std::io::Result<T> {
        let mut completions = Vec::new();
        loop {
            let deadline = self.advance(io);
            if let Some(found) = found(self) {
                return Ok(found);
            }
            io.wait(deadline, &mut completions)?;
            completions.drain(..).for_each(|done| self.complete(done));
        }
    }

    /// Adds records to the end of a queue, all or none.
    pub fn append(
        &mut self,
        queue: QueueId,
        kind: RecordKind,
        records: impl AsRef<[Record]> + IntoIterator<Item = Record>,
        now: Instant,
    ) -> Result<Ticket, WriteError> {
        self.admit_records(records.as_ref())?;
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
        let len = self.admit_records(std::slice::from_ref(&record))?;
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
    pub fn settle(&mut self, settlement: Settlement, waiter: usize) -> Result<(), WriteError> {
        self.admit(0)?;
        self.settlements.leave(waiter, settlement);
        Ok(())
    }

    pub fn next_settled(&mut self) -> Option<(usize, Result<(), SettleError>)> {
        self.settlements.collect()
    }

    /// Returns about what they take in the log.
    fn admit_records(&self, records: &[Record]) -> Result<usize, WriteError> {
        let len = |record: &Record| record.bytes.len() + 2 * (RUN_LEN + slot_len(&record.keys));
        let len = records.iter().map(len).sum();
        self.admit(len)?;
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
        self.admit(2 * len)?;
        if self.shared.groups.borrow().note_bytes() > MAX_WAITING_NOTES {
            return Err(WriteError::Stalled);
        }
        self.shared.check_room_for_notes(len)?;
        self.shared.groups.borrow_mut().note(notes, now + UNHURRIED);
        Ok(())
    }

    fn admit(&self, size: usize) -> Result<(), WriteError> {
        self.shared.check_failure()?;
        if self.shared.signals.closing.get() {
            return Err(WriteError::Closing);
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

    pub fn metadata(&self) -> Ref<'_, Metadata> {
        Ref::map(self.shared.contents.borrow(), |contents| &contents.metadata)
    }

    /// The offsets that can be read.
    pub fn bounds(&self, queue: QueueId) -> Range<QueueOffset> {
        self.shared.contents.borrow().index.bounds(queue)
    }

    /// The queue that was the `index`th to be written to, and its bounds.
    pub fn queue(&self, index: usize) -> Option<(QueueId, Range<QueueOffset>)> {
        let contents = self.shared.contents.borrow();
        (contents.index.queues.get_index(index)).map(|(&id, queue)| (id, queue.bounds()))
    }

    /// The commit position.
    pub fn position(&self) -> LogPosition {
        self.shared.tip()
    }

    /// The records from `from` on that are selected. They stop short of one that is damaged,
    /// and a read that starts there fails.
    pub fn read(
        &self,
        queue: QueueId,
        from: QueueOffset,
        limit: ReadLimit,
        selection: &impl Selection,
    ) -> Result<Records, Unread> {
        read::records(&self.shared, queue, from, limit, selection)
    }

    pub fn stored(&self, queue: QueueId, offset: QueueOffset) -> Result<Option<Stored>, Unread> {
        read::in_index(&self.shared, queue, |reader| {
            let entry = (reader.bounds().contains(&offset)).then(|| reader.entry(offset));
            Ok((entry.transpose()?).map(|e| Stored {
                position: e.position,
                time: e.time,
            }))
        })
    }

    /// The offset of the first record stored at or after `time`, or the queue's end.
    pub fn offset_at(&self, queue: QueueId, time: UnixMillis) -> Result<QueueOffset, Unread> {
        read::in_index(&self.shared, queue, |reader| {
            reader.partition_point(|e| e.time < time)
        })
    }

    /// Fetches what a read lacked. [`Store::next_warmed`] gives `waiter` back when it is done.
    pub fn warm(&mut self, io: &dyn Io, cold: Cold, waiter: usize) {
        self.delegate(io, self.warming.clone(), waiter, cold, warm::run);
    }

    pub fn next_warmed(&mut self) -> Option<(usize, Result<(), ReadError>)> {
        self.warming.collect()
    }

    /// [`Store::next_found`] gives `waiter` back with the result.
    pub fn look_up(&mut self, io: &dyn Io, asked: LookUp, waiter: usize) {
        let desk = match asked {
            LookUp::Key(..) => self.searches.clone(),
            LookUp::Peek(..) | LookUp::Held(..) => self.look_ups.clone(),
        };
        self.delegate(io, desk, waiter, asked, look_up::run);
    }

    pub fn next_found(&mut self) -> Option<(usize, Result<Found, ReadError>)> {
        self.look_ups.collect().or_else(|| self.searches.collect())
    }

    fn delegate<Work: 'static, Answer: 'static>(
        &mut self,
        io: &dyn Io,
        desk: Rc<Desk<Work, Answer>>,
        waiter: usize,
        work: Work,
        chore: impl AsyncFn(&Disk, &Shared, Work) -> Answer + 'static,
    ) {
        desk.leave(waiter, work);
        if desk.hire() {
            let shared = self.shared.clone();
            self.chores.start(io, async move |disk| {
                (desk.work(async |work| chore(disk, &shared, work).await)).await;
            });
        }
    }

    /// Refuses further writes, and makes the accepted ones durable without delay.
    pub fn close(&mut self) {
        self.shared.signals.closing.set(true);
    }

    /// `Some` once [`Store::close`] has done its work, or cannot.
    pub fn closed(&self) -> Option<Result<(), WriteError>> {
        let (shared, signals) = (&self.shared, &self.shared.signals);
        let is_durable = shared.log.borrow().unsynced() == 0 && signals.unvouched.get().is_none();
        let is_settling = shared.is_held_busy() || !self.settlements.asked.borrow().is_empty();
        let is_idle = signals.closing.get() && !is_settling && shared.groups.borrow().is_idle();
        (is_idle && (is_durable || shared.has_failed())).then(|| shared.check_failure())
    }

    pub fn status(&self, now: Instant) -> Status {
        let (shared, log) = (&self.shared, self.shared.log.borrow());
        let due = earliest(
            shared.signals.writing_since.get(),
            shared.groups.borrow().due(now),
        );
        shared.forget_past_damage();
        Status {
            refusal: (shared.check_failure().err()).or(shared.shortage().map(WriteError::Full)),
            waited: due.map_or(Duration::ZERO, |due| now.saturating_duration_since(due)),
            log_bytes: log.tip.position - log.segments[0].base,
            allocated_bytes: log.allocated(),
            damage: shared.damage.borrow().by_segment(shared.id),
            counters: shared.counters.borrow().clone(),
        }
    }
}
