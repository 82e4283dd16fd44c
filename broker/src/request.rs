//! What a shard can be asked, and what it answers. Every request but [`Request::Abandon`] gets
//! exactly one answer.

use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use ringmq_engine::{
    Found, LookUp, Placement, QueueId, QueueOffset, ReadError, ReadLimit, Record, RecordKind,
    ReplicaId, Role, Settlement, ShardId, Shortfall, Standing, Status, WriteError,
};
use ringmq_io::{FileRange, Socket, UnixMillis};
use ringmq_net::Peer;
use smallvec::SmallVec;
use thiserror::Error;

use crate::catalog::{GroupSettings, TopicId, TopicSettings};
use crate::filter::Filter;

/// The asker's own number for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Caller {
    pub peer: Peer,
    pub call: CallId,
}

pub(crate) type Replies = Vec<(Caller, Result<Reply, Refusal>)>;

#[derive(Debug)]
pub enum Request {
    /// [`Reply::Appended`], once the records have committed.
    Append {
        queue: QueueId,
        kind: RecordKind,
        records: SmallVec<[Record; 1]>,
    },
    /// The same for a record that joins its queue only when it is `due`, or is released.
    Hold {
        queue: QueueId,
        kind: RecordKind,
        record: Record,
        due: UnixMillis,
    },
    /// [`Reply::Done`], once the verdict on a held record has committed.
    Settle(Settlement),
    /// [`Reply::Found`].
    LookUp(LookUp),
    /// [`Reply::Borrowed`], once the leases have committed.
    Borrow(Box<Borrow>),
    /// Ends the leases of borrowed messages, or changes when they run out.
    /// [`Reply::Done`], once that has committed.
    Return {
        queue: QueueId,
        group: Arc<str>,
        offsets: SmallVec<[QueueOffset; 1]>,
        extension: Option<Extension>,
    },
    /// [`Reply::Pulled`].
    Pull(Box<Pull>),
    /// Answers at once the pull that waits under the same [`CallId`], if one does.
    Abandon,
    /// [`Reply::Done`]: if `awaited`, once the offset has committed.
    CommitOffset {
        queue: QueueId,
        group: Arc<str>,
        offset: QueueOffset,
        awaited: bool,
    },
    /// Commits an offset, awaited. If the group `is_online`, its next pull is turned to it.
    ResetOffset {
        queue: QueueId,
        group: Arc<str>,
        offset: QueueOffset,
        is_online: bool,
    },
    Query(QueueId, Query),
    /// For shard 0. [`Reply::Done`], once the change is durable and in the catalog.
    Change(Change),
    /// [`Reply::Queues`], from the shard's so-manieth queue.
    ListQueues(usize),
    /// [`Reply::Offsets`], from an empty or a returned cursor.
    ListOffsets(Vec<u8>),
    /// [`Reply::Report`].
    Report,
    /// [`Reply::Condition`], as it is after the order.
    Steer(Order),
    /// Refuses writes from now on. [`Reply::Done`], once all accepted ones are durable.
    Close,
}

/// What the cluster tells a shard.
#[derive(Debug)]
pub enum Order {
    Nothing,
    /// Opens the store in this role, unless it has it. All that waits on the shard is refused then.
    Become(Role),
    /// For shard 0: the data folder is to have this many.
    AddShards(usize),
    /// For an elected master: whom it waits for, and whether it takes requests.
    Require {
        replicas: Vec<ReplicaId>,
        is_open: bool,
    },
    ShipTo(ReplicaId, Socket),
    Follow(ReplicaId, Socket),
    Unfollow,
}

#[derive(Clone, Debug)]
pub enum Condition {
    /// It has been added to the folder, and has not been given a role.
    Unused,
    Opening {
        /// For the disk.
        waited: Duration,
        trouble: Option<String>,
    },
    Open(Standing),
}

#[derive(Debug)]
pub enum Query {
    /// [`Reply::Bounds`].
    Bounds,
    /// [`Reply::GroupOffset`], which counts every commit that was asked for before.
    GroupOffset(Arc<str>),
    /// [`Reply::Time`], of the queue's first message.
    FirstTime,
    /// [`Reply::Record`].
    Record(QueueOffset),
    /// [`Reply::OffsetAt`]: of the first message stored at or after this time, or the end.
    OffsetAt(UnixMillis),
    /// [`Reply::Progress`] of a group, or of the queue's producers.
    Progress(Option<Arc<str>>),
}

#[derive(Clone, Debug)]
pub enum Change {
    /// Creates the topic, unless it exists.
    EnsureTopic(Arc<str>, TopicSettings),
    SetTopic(Arc<str>, TopicSettings),
    EnsureGroup(Arc<str>),
    /// Leaves the topics that the group pops as they are.
    SetGroup(Arc<str>, GroupSettings),
    /// Sets or removes one of a group's [`GroupSettings::popped_topics`].
    SetPopping(Arc<str>, String, Option<i32>),
}

impl Change {
    pub(crate) fn name(&self) -> &Arc<str> {
        let (Self::EnsureTopic(name, _)
        | Self::SetTopic(name, _)
        | Self::EnsureGroup(name)
        | Self::SetGroup(name, _)
        | Self::SetPopping(name, ..)) = self;
        name
    }
}

#[derive(Debug)]
pub struct Pull {
    pub queue: QueueId,
    pub group: Arc<str>,
    pub from: QueueOffset,
    pub limit: ReadLimit,
    pub filter: Filter,
    pub rivals: Option<Rivals>,
    /// How long to wait for a message if there is none.
    pub patience: Duration,
    /// If set, the reply says whether the next message is more than this many bytes of log behind.
    pub far_behind: Option<u64>,
    /// An offset to commit on the way, unawaited.
    pub commit: Option<QueueOffset>,
}

/// Other members of a pull's group, who want messages that it does not.
#[derive(Clone, Debug)]
pub struct Rivals {
    pub only_theirs: Filter,
    /// Whether the pull goes past those messages, and reports them. Otherwise it waits there.
    pub are_passed: bool,
}

/// Asks for messages that are then hidden from the rest of the group for some time.
#[derive(Debug)]
pub struct Borrow {
    /// In the order in which to try them.
    pub queues: Vec<QueueId>,
    pub group: Arc<str>,
    pub limit: ReadLimit,
    pub filter: Filter,
    /// What only other members of the group want. It is left for them, and so is all after it.
    pub only_theirs: Option<Filter>,
    pub time: Duration,
    /// Whether a queue lends nothing new until all that it has lent is returned.
    pub in_order: bool,
    /// Whether a group that has no offset starts at the first message even of an old queue.
    pub from_first: bool,
    /// Woken when one of the queues may have more. Borrowers who could stand in for each other
    /// should share one, since a queue keeps each until then.
    pub bell: Waker,
}

#[derive(Clone, Copy, Debug)]
pub struct Extension {
    /// When the lease would have run out. Any other lease on the message is someone else's.
    pub from: UnixMillis,
    pub to: UnixMillis,
}

#[derive(Debug, Default)]
pub struct Borrowed {
    pub loans: Vec<Loan>,
    /// When their leases run out.
    pub until: UnixMillis,
    /// How many messages in the queues were never lent.
    pub left: u64,
    /// When to ask again even if the bell has not rung.
    pub more_at: Option<UnixMillis>,
}

impl Borrowed {
    pub fn expect_more_at(&mut self, time: Option<UnixMillis>) {
        self.more_at = self.more_at.into_iter().chain(time).min();
    }
}

/// Some messages of one queue. One that was lent before has a loan to itself.
#[derive(Debug)]
pub struct Loan {
    pub queue: QueueId,
    pub offsets: Vec<QueueOffset>,
    pub earlier_deliveries: u32,
    /// The records end to end.
    pub runs: Vec<FileRange>,
}

#[derive(Debug)]
pub enum Reply {
    Done,
    Found(Found),
    Borrowed(Borrowed),
    Record(Option<FileRange>),
    Time(Option<UnixMillis>),
    Appended(SmallVec<[Placement; 1]>),
    /// The records have committed, but no slave holds them.
    AppendedAlone(SmallVec<[Placement; 1]>, Shortfall),
    Pulled(Pulled),
    Bounds(Range<QueueOffset>),
    GroupOffset(GroupOffset),
    OffsetAt {
        offset: QueueOffset,
        /// The queue's first offset.
        start: QueueOffset,
    },
    Progress(Progress),
    Queues(Listing<(QueueId, Range<QueueOffset>), usize>),
    Offsets(Listing<(QueueId, String, QueueOffset), Vec<u8>>),
    Report(Box<ShardReport>),
    Condition(Condition),
}

#[derive(Debug)]
pub struct Pulled {
    pub status: PullStatus,
    /// Where to pull from next.
    pub next: QueueOffset,
    pub bounds: Range<QueueOffset>,
    /// The records end to end.
    pub runs: Vec<FileRange>,
    /// Those before `next` that only [`Rivals`] want.
    pub passed: Vec<FileRange>,
    pub is_far_behind: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullStatus {
    Found,
    NothingNew,
    /// The filter left out all that was looked at.
    NoMatch,
    /// The offset is outside the queue, or the group's has been reset.
    Moved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupOffset {
    Committed(QueueOffset),
    /// The group has committed nothing, and the queue is young enough to be read from its start.
    NoneOnYoungQueue,
    None,
}

/// How far a group, or the producers, have come in one queue.
#[derive(Clone, Debug)]
pub struct Progress {
    pub bounds: Range<QueueOffset>,
    /// The group's committed offset, or the queue's end.
    pub offset: QueueOffset,
    /// When the message before that offset was stored.
    pub last_time: Option<UnixMillis>,
    /// The offset after the group's last pull.
    pub pulled: QueueOffset,
    /// Messages that the group pulled in a second, over the last minute.
    pub pull_rate: f64,
}

/// A part of a long list, short enough not to hold up a core.
#[derive(Debug)]
pub struct Listing<T, Cursor> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Volume {
    pub messages: u64,
    pub bytes: u64,
}

#[derive(Debug)]
pub struct ShardReport {
    pub status: Status,
    /// What has committed since the start.
    pub stored: Vec<(TopicId, Volume)>,
    /// What each group has pulled since the start.
    pub pulled: Vec<(TopicId, Arc<str>, Volume)>,
    pub waiting_pulls: usize,
}

#[derive(Clone, Debug, Error)]
pub enum Refusal {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("no such message is being held; it may have been delivered or withdrawn")]
    NotHeld,
    #[error("the group has not been given such a message, or is done with it")]
    NotLent,
    #[error("a topic may have at most {0} queues")]
    TooManyQueues(u32),
    #[error("what is read from the disk does not stay in memory; give the broker more of it")]
    NoMemory,
    #[error("this broker is changing its role, or catching up with its group; try again")]
    NotReady,
    /// A write may or may not be kept.
    #[error("this broker's role has changed while the request was open; try again")]
    Interrupted,
    #[error("shard {0} is not in the data folder")]
    NoSuchShard(ShardId),
}
