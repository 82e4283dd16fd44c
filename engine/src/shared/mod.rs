//! One shard's state, shared by its store and its chores. They all run on one thread, and none
//! holds a borrow while it waits.

mod copies;

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;
use std::time::Instant;

use ringmq_io::Disk;

use crate::commitlog::frame::Tip;
use crate::commitlog::walk::Walker;
use crate::commitlog::{Log, segment};
use crate::config::Config;
use crate::contents::Contents;
use crate::cq::pages::PageNumber;
use crate::damage::{self, Damage, DamageKind};
use crate::error::{ReadError, WriteError};
use crate::flush::Groups;
use crate::flush::group::{Ending, Group};
use crate::flush::pipeline::Pipeline;
use crate::folder::DataFolder;
use crate::histogram::Histogram;
use crate::ids::{LogPosition, ShardId};
use crate::recovery::Recovered;
use crate::replication::links::Links;
use crate::replication::wire::Reshape;

use crate::room::Room;

/// Writes wait, or are refused, when this many batches of pages are unwritten.
const MAX_PAGE_BATCHES: u64 = 64;

pub(crate) struct Shared {
    pub id: ShardId,
    pub folder: Arc<DataFolder>,
    pub config: Config,
    pub log: RefCell<Log>,
    pub contents: RefCell<Contents>,
    pub groups: RefCell<Groups>,
    pub pipeline: RefCell<Pipeline>,
    pub links: RefCell<Links>,
    pub damage: RefCell<Damage>,
    pub counters: RefCell<Counters>,
    /// Set for good by a failed write or sync of the log.
    pub failure: RefCell<Option<Arc<str>>>,
    /// Why pages cannot be written, while that lasts.
    pub page_trouble: RefCell<Option<Arc<str>>>,
    pub signals: Signals,
}

/// What chores ask of each other, and tell each other.
#[derive(Default)]
pub(crate) struct Signals {
    pub closing: Cell<bool>,
    /// A closing store waits for other copies no longer.
    pub has_lingered: Cell<bool>,
    /// The log should be durable this far without delay.
    pub sync_to: Cell<LogPosition>,
    /// The end of the last frame that holds something, until a header vouches for it.
    pub unvouched: Cell<Option<LogPosition>>,
    /// When the group that is being written was due.
    pub writing_since: Cell<Option<Instant>>,
    pub syncing_since: Cell<Option<Instant>>,
    /// Whether a chore is taking frames from a source.
    pub is_following: Cell<bool>,
    /// What the store must be opened again for, before it can follow its source.
    pub reshape: Cell<Option<Reshape>>,
    pub is_adding_shards: Cell<bool>,
    /// The next key that a snapshot has to carry forward.
    pub carry_from: RefCell<Option<Box<[u8]>>>,
    /// The pages before this should be written without delay.
    pub write_pages_to: Cell<PageNumber>,
    /// Retention has freed room or needs some, and the log's reserve should have it first.
    pub room_changed: Cell<bool>,
    /// The size of the frames in which retention is copying held records, while it is.
    pub carrying: Cell<u64>,
    /// How many more bytes may be held, as of the last measure of the room.
    pub left_for_held: Cell<Option<u64>>,
    /// Whether a chore is acting on held records.
    is_held_busy: Cell<bool>,
    pub wants_checkpoint: Cell<bool>,
    /// Where a restart would begin its replay.
    pub checkpointed: Cell<LogPosition>,
    pub scrubbed: Cell<Tip>,
    pub reindexing: Cell<bool>,
    /// Lets the rebuilding of the index catch up with the log.
    pub writes_paused: Cell<bool>,
}

pub(crate) struct HeldTurn<'a>(&'a Cell<bool>);

impl Drop for HeldTurn<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}

/// What a shard has done since it opened.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    /// Microseconds that each sync of the log took.
    pub sync_micros: Histogram,
    /// Records in each frame that had any.
    pub group_records: Histogram,
    /// Records that retention deleted.
    pub deleted_records: u64,
    /// Those of them that someone still needed.
    pub deleted_needed_records: u64,
    /// Records that were held, and those released because they were due.
    pub held_records: u64,
    pub fired_records: u64,
    /// Held records that retention copied forward.
    pub carried_records: u64,
    pub cold_reads: u64,
    pub scrubbed_bytes: u64,
    /// How often the index was rebuilt while the shard served.
    pub reindexes: u64,
}

impl Shared {
    pub fn new(id: ShardId, folder: Arc<DataFolder>, config: Config, found: Recovered) -> Self {
        let tip = found.log.tip.position;
        let shared = Self {
            id,
            folder,
            log: found.log.into(),
            contents: found.contents.into(),
            groups: Groups::new(config.group_size()).into(),
            pipeline: RefCell::default(),
            links: RefCell::default(),
            config,
            damage: found.damage.into(),
            counters: Default::default(),
            failure: None.into(),
            page_trouble: None.into(),
            signals: Signals {
                unvouched: found.needs_vouching.then_some(tip).into(),
                checkpointed: found.checkpointed.0.into(),
                scrubbed: found.scrubbed.into(),
                ..Signals::default()
            },
        };
        shared.publish_allocated();
        shared.forget_past_damage();
        for (base, position, kind) in shared.damage.borrow().spots() {
            damage::announce(id, base, position, kind);
        }
        shared
    }

    /// The commit position.
    pub fn tip(&self) -> LogPosition {
        self.log.borrow().committed.position
    }

    pub fn written(&self) -> LogPosition {
        self.log.borrow().tip.position
    }

    pub fn walker(&self, from: Tip, end: LogPosition) -> Walker {
        let log = self.log.borrow();
        Walker::new(log.segments.clone(), Some(log.id), from, Some(end))
    }

    /// Whether the next write must wait for syncs or for the index.
    pub fn is_behind_with_writes(&self) -> bool {
        self.log.borrow().unsynced() >= self.config.tuning.most_unsynced()
            || self.signals.writes_paused.get()
            || (self.has_page_backlog() && self.page_trouble.borrow().is_none())
    }

    pub fn has_failed(&self) -> bool {
        self.failure.borrow().is_some()
    }

    pub fn check_failure(&self) -> Result<(), WriteError> {
        (self.failure.borrow().clone()).map_or(Ok(()), |cause| Err(WriteError::Failed(cause)))
    }

    /// A failed sync is never retried into success: the kernel has dropped what it could not write.
    pub fn fail(&self, what: &str, error: &io::Error) {
        let cause = format!("shard {}: cannot {what}: {error}", self.id);
        tracing::error!("{cause}. It takes no more writes; check the disk and restart the broker");
        self.failure.borrow_mut().get_or_insert(cause.into());
    }

    /// Whether chores that only tidy up should run.
    pub fn is_steady(&self) -> bool {
        !(self.signals.closing.get() || self.signals.reindexing.get() || self.has_failed())
            && self.is_agreed()
    }

    pub fn has_page_backlog(&self) -> bool {
        let unwritten = self.contents.borrow().index.pages.unwritten_count();
        unwritten >= MAX_PAGE_BATCHES * self.config.tuning.pages_per_write
    }

    /// Why records are refused for now.
    pub fn shortage(&self) -> Option<Arc<str>> {
        let page_trouble =
            || (self.page_trouble.borrow().clone()).filter(|_| self.has_page_backlog());
        self.log.borrow().shortage.clone().or_else(page_trouble)
    }

    pub fn snapshot_len(&self) -> u64 {
        (self.contents.borrow()).snapshot_len(self.config.tuning.chunk_size)
    }

    pub async fn room(&self, disk: &Disk) -> io::Result<Room> {
        let held = self.contents.borrow().index.held.bytes();
        let carried = held.min(self.log.borrow().largest_segment());
        (self.folder).set_demand(self.id, self.snapshot_len(), held, carried);
        let room = self.folder.room(disk, &self.config).await?;
        self.signals.left_for_held.set(Some(room.left_for_held));
        Ok(room)
    }

    pub async fn check_room_for_index(&self, disk: &Disk) -> io::Result<()> {
        match self.room(disk).await {
            Ok(room) if !room.allows_index() => Err(io::ErrorKind::StorageFull.into()),
            _ => Ok(()),
        }
    }

    /// The very last of the reserve is for the snapshot that lets retention free room.
    pub fn check_room_for_notes(&self, len: usize) -> Result<(), WriteError> {
        let (log, slack) = (self.log.borrow(), self.config.tuning.least_segment_size / 8);
        let needed = || {
            // A note stands twice in its frame, and may then do so in every snapshot.
            let growth = 2 * (len + self.groups.borrow().note_bytes()) as u64;
            growth + 2 * (self.snapshot_len() + growth) + slack
        };
        match &log.shortage {
            Some(shortage) if log.left() < needed() => Err(WriteError::Full(shortage.clone())),
            _ => Ok(()),
        }
    }

    /// Waits until no other chore acts on held records.
    pub async fn take_held_turn(&self, disk: &Disk) -> HeldTurn<'_> {
        let is_busy = &self.signals.is_held_busy;
        disk.until(|| !is_busy.get()).await;
        is_busy.set(true);
        HeldTurn(is_busy)
    }

    pub fn is_held_busy(&self) -> bool {
        self.signals.is_held_busy.get()
    }

    /// Has what a chore put together written in one frame, and waits for that.
    pub async fn commit(&self, disk: &Disk, mut group: Group) -> Ending {
        let watcher = group.watcher.insert(Default::default()).clone();
        self.groups.borrow_mut().join(group, disk.now().instant);
        let mut ending = None;
        disk.until(|| {
            ending = watcher.take();
            ending.is_some()
        })
        .await;
        ending.expect("the wait ends only with it")
    }

    pub fn publish_allocated(&self) {
        (self.folder).set_allocated(self.id, self.log.borrow().allocated());
    }

    pub fn sync_soon(&self, position: LogPosition) {
        self.signals.sync_to.update(|to| to.max(position));
    }

    /// Waits until all that is committed now is durable. False if it never will be.
    pub async fn make_durable(&self, disk: &Disk) -> bool {
        let tip = self.tip();
        self.sync_soon(tip);
        let is_durable = || self.log.borrow().durable >= tip;
        disk.until(|| is_durable() || self.has_failed()).await;
        is_durable()
    }

    /// Notes damage at `position`, unless a repair has given it up, and gives the error for readers.
    pub fn report_damage(&self, position: LogPosition, kind: DamageKind) -> Option<ReadError> {
        let (log, contents) = (self.log.borrow(), self.contents.borrow());
        let mut position = position.max(contents.start);
        if contents.metadata.is_given_up(position) {
            // A lost record is blamed on the gap before its successor, but may have been in any.
            let is_gap = |&(_, at, other): &_| {
                [kind, other] == [DamageKind::Frames; 2]
                    && at < position
                    && !contents.metadata.is_given_up(at)
            };
            (_, position, _) = self.damage.borrow().spots().find(is_gap)?;
        }
        let base = segment::base_for(&log.segments, contents.start, position);
        let (spot, kind) = match log.segment_at(position) {
            Some(_) => (position, kind),
            None => (base, DamageKind::Frames),
        };
        if self.damage.borrow_mut().add(base, spot, kind) {
            damage::announce(self.id, base, spot, kind);
        }
        let segment = damage::segment_name(self.id, base);
        Some(ReadError::Damaged { segment })
    }

    /// Drops the damage that retention has deleted or a repair has given up.
    pub fn forget_past_damage(&self) {
        let Contents {
            start, metadata, ..
        } = &*self.contents.borrow();
        (self.damage.borrow_mut()).retain(|at, _| at >= *start && !metadata.is_given_up(at));
    }

    pub fn report_index_damage(&self) -> ReadError {
        if !self.signals.reindexing.replace(true) {
            let folder = self.folder.index(self.id);
            tracing::warn!("a page in {folder:?} is damaged; rebuilding the index from the log");
        }
        ReadError::Reindexing
    }
}
