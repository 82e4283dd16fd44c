//! What a shard can be asked, and what it answers. Every request but [`Request::Abandon`] gets
//! exactly one answer.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ringmq_engine::{
    Placement, QueueId, QueueOffset, ReadError, ReadLimit, Record, RecordKind, ShardId, Status,
    WriteError,
};
use ringmq_io::{FileRange, UnixMillis};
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
    /// Commits an offset, awaited, and turns the group's next pull to it.
    ResetOffset {
        queue: QueueId,
        group: Arc<str>,
        offset: QueueOffset,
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
    /// Refuses writes from now on. [`Reply::Done`], once all accepted ones are durable.
    Close,
}

#[derive(Debug)]
pub enum Query {
    /// [`Reply::Bounds`].
    Bounds,
    /// [`Reply::GroupOffset`], which counts every commit that was asked for before.
    GroupOffset(Arc<str>),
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
    SetGroup(Arc<str>, GroupSettings),
}

impl Change {
    pub(crate) fn name(&self) -> &Arc<str> {
        let (Self::EnsureTopic(name, _)
        | Self::SetTopic(name, _)
        | Self::EnsureGroup(name)
        | Self::SetGroup(name, _)) = self;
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
    /// How long to wait for a message if there is none.
    pub patience: Duration,
    /// An offset to commit on the way, unawaited.
    pub commit: Option<QueueOffset>,
}

#[derive(Debug)]
pub enum Reply {
    Done,
    Appended(SmallVec<[Placement; 1]>),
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
}

#[derive(Debug)]
pub struct Pulled {
    pub status: PullStatus,
    /// Where to pull from next.
    pub next: QueueOffset,
    pub bounds: Range<QueueOffset>,
    /// The records end to end.
    pub runs: Vec<FileRange>,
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
    #[error("a topic may have at most {0} queues")]
    TooManyQueues(u32),
    #[error("what is read from the disk does not stay in memory; give the broker more of it")]
    NoMemory,
    #[error("shard {0} is not in the data folder")]
    NoSuchShard(ShardId),
}
