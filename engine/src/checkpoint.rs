//! A checkpoint saves what the log said at some frame, so that a restart replays only the rest.
//!
//! It is written in parts over many turns while the log grows, so later parts may be ahead of its
//! [`Begin`]. Replaying from there puts that right: notes repeat harmlessly, and indexes skip what
//! they have. A checkpoint is derived, so one that is unreadable for any reason is just ignored.

use std::io;
use std::path::Path;

use bytes::{Buf, BufMut, Bytes};
use crc32c::crc32c;
use ringmq_io::{Disk, File};
use serde::{Deserialize, Serialize};

use crate::commitlog::epochs::Epochs;
use crate::commitlog::frame::{LogId, Tip};
use crate::commitlog::segment::TimeSpan;
use crate::commitlog::table::{self, Item};
use crate::contents::Contents;
use crate::cq::keys::Bucket;
use crate::cq::pages::SavedPages;
use crate::cq::queue::Queue;
use crate::damage::Damage;
use crate::held::Shelf;
use crate::ids::{LogPosition, QueueId};

pub(crate) const FILE_NAME: &str = "checkpoint";
/// Raise it with any change to what is saved here or in a page.
const LAYOUT: u32 = 3;
const PART_HEADER_LEN: usize = 12;

#[derive(Serialize, Deserialize)]
pub(crate) enum Part {
    Begin(Begin),
    Queues(Vec<(QueueId, Queue)>),
    /// The key index's next buckets.
    Keys(Vec<Bucket>),
    Held(Shelf),
    Metadata(#[serde(with = "serde_bytes")] Vec<u8>),
    End(End),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Begin {
    pub log: LogId,
    /// Replay starts here.
    pub tip: Tip,
    pub start: LogPosition,
    pub last_gap: LogPosition,
    pub epochs: Epochs,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct End {
    /// No part knows of more than this, and the log was durable this far.
    pub covers: LogPosition,
    pub pages: SavedPages,
    pub record_times: Vec<(LogPosition, TimeSpan)>,
    pub damage: Damage,
    pub scrubbed: Tip,
}

pub(crate) struct Checkpoint {
    pub begin: Begin,
    /// Without its pages, which [`End::pages`] names.
    pub contents: Contents,
    pub end: End,
    pub len: u64,
}

impl Part {
    /// Writes the part at `at`, and returns where the next one goes.
    pub async fn write(self, disk: &Disk, file: &File, at: u64) -> io::Result<u64> {
        let mut bytes =
            postcard::to_extend(&self, vec![0; PART_HEADER_LEN]).map_err(io::Error::other)?;
        let (mut header, body) = bytes.split_at_mut(PART_HEADER_LEN);
        for field in [LAYOUT, body.len() as u32, crc32c(body)] {
            header.put_u32_le(field);
        }
        let next = at + bytes.len() as u64;
        disk.write(file, at, Bytes::from(bytes)).await?;
        Ok(next)
    }

    async fn read(disk: &Disk, file: &File, at: &mut u64, size: u64) -> io::Result<Self> {
        let mut header = &disk.read(file, *at, PART_HEADER_LEN).await?[..];
        let mut field = || header.try_get_u32_le().map_err(io::Error::other);
        let (layout, len, crc) = (field()?, field()?, field()?);
        if layout != LAYOUT || u64::from(len) > size {
            return Err(io::Error::other("it is damaged, or from another version"));
        }
        *at += PART_HEADER_LEN as u64;
        let body = disk.read(file, *at, len as usize).await?;
        *at += u64::from(len);
        if crc32c(&body) != crc {
            return Err(io::Error::other("it fails its checksum"));
        }
        postcard::from_bytes(&body).map_err(io::Error::other)
    }
}

impl Checkpoint {
    /// Reads the checkpoint in `folder`, whose file has `len` bytes, into empty `contents`.
    pub async fn read(
        disk: &Disk,
        folder: &Path,
        len: u64,
        mut contents: Contents,
    ) -> io::Result<Self> {
        let (file, mut at) = (disk.open(&folder.join(FILE_NAME)).await?, 0);
        let out_of_order = || io::Error::other("its parts are out of order");
        let Part::Begin(begin) = Part::read(disk, &file, &mut at, len).await? else {
            return Err(out_of_order());
        };
        (contents.start, contents.last_gap) = (begin.start, begin.last_gap);
        contents.epochs = begin.epochs.clone();
        loop {
            match Part::read(disk, &file, &mut at, len).await? {
                Part::Begin(_) => return Err(out_of_order()),
                Part::Queues(queues) => contents.index.queues.extend(queues),
                Part::Keys(buckets) => contents.index.keys.buckets.extend(buckets),
                Part::Held(shelf) => contents.index.held = shelf,
                Part::Metadata(notes) => {
                    for item in table::items(&notes) {
                        if let Item::Note(note) = item {
                            contents.metadata.apply(&note);
                        }
                    }
                }
                Part::End(end) => {
                    return Ok(Self {
                        begin,
                        contents,
                        end,
                        len,
                    });
                }
            }
        }
    }
}
