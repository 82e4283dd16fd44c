//! What can go wrong, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use thiserror::Error;

use crate::ids::{LogPosition, QueueId};

/// Why a data folder or one of its shards does not open.
#[derive(Debug, Error)]
pub enum OpenError {
    #[error("cannot use {path:?}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "{path:?} is in format {found}, which only a newer RingMQ reads; no file was changed. \
         Upgrade RingMQ"
    )]
    NewerFormat { path: PathBuf, found: u16 },
    #[error(
        "{path:?} looks like a RocketMQ store, which RingMQ cannot read; no file was changed. \
         Set storePathRootDir to another folder"
    )]
    ForeignStore { path: PathBuf },
    #[error(
        "{path:?} is missing or empty, though there has been a store here. Mount or restore it, \
         or remove {index:?} too to start an empty store"
    )]
    MissingLog { path: PathBuf, index: PathBuf },
    #[error(
        "{path:?} should hold a shard's commit log, but no frame of it is left. Restore it from \
         a backup, or run `ringmq log repair` to go on without its messages"
    )]
    MissingShard { path: PathBuf },
    #[error(
        "{path:?} gives offsets of queue {queue} out twice, the second time at position \
         {position}. This happens when a lost segment is put back after the broker has gone on \
         without it: move that segment away again"
    )]
    Conflict {
        path: PathBuf,
        queue: QueueId,
        position: LogPosition,
    },
}

pub(crate) trait InPath<T> {
    fn in_path(self, path: &Path) -> Result<T, OpenError>;
}

impl<T> InPath<T> for io::Result<T> {
    fn in_path(self, path: &Path) -> Result<T, OpenError> {
        let path = path.into();
        self.map_err(|cause| OpenError::Io { path, cause })
    }
}

/// Why a write is not acknowledged.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum WriteError {
    /// Nothing was stored. Writes resume by themselves when there is room.
    #[error("{0}; sends resume by themselves when there is room")]
    Full(Arc<str>),
    /// The write may or may not be found after a restart.
    #[error("the commit log failed ({0}); check the disk and restart the broker")]
    Failed(Arc<str>),
    #[error("one write may hold at most {limit} bytes, and this one has {size}")]
    TooLarge { size: usize, limit: usize },
    #[error("the disk has not kept up for a long time; try again")]
    Stalled,
    #[error("the broker is stopping")]
    Closing,
    /// Nothing was stored.
    #[error("this broker is not its group's master")]
    NotMaster,
    /// Nothing was stored.
    #[error("no other broker of the group takes copies of the log; try again")]
    NoReplica,
}

/// Why records cannot be read.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum ReadError {
    #[error(
        "the next message is damaged or missing, in segment {segment}. Restore the segment, skip \
         the message by resetting the offset, or run `ringmq log repair`"
    )]
    Damaged { segment: String },
    #[error("the queue's index is damaged and is being rebuilt from the log; try again shortly")]
    Reindexing,
}

/// Why an owner's word on a held record was not carried out.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum SettleError {
    #[error("no such message is being held")]
    NotHeld,
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] WriteError),
}
