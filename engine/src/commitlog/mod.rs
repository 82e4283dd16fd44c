//! One shard's append-only commit log: a chain of frames in preallocated segments.
//!
//! Invariant: `durable <= tip` and `committed <= tip`. One frame is written at a time, and the tip moves only when its
//! write has completed. Frames never span segments, and no byte before the tip is written again.

pub(crate) mod epochs;
pub(crate) mod frame;
pub(crate) mod held;
pub(crate) mod segment;
pub(crate) mod table;
pub(crate) mod walk;

use std::io;
use std::path::Path;
use std::sync::Arc;

use ringmq_io::{Disk, FileRange};

use crate::ids::{Epoch, LogPosition};
use frame::{HEADER_LEN, Header, LogId, Tip};
use segment::Segment;

/// Starts a chain of frames in a new segment at `base`: a new log, or one that goes on after
/// losing its end.
pub(crate) async fn start_chain(
    disk: &Disk,
    folder: &Path,
    log: LogId,
    (after, epoch): (Tip, Epoch),
    base: LogPosition,
    size: u64,
) -> io::Result<(Segment, Tip)> {
    let header = Header {
        epoch,
        ..Header::after(log, after, base, base, disk.now().unix)
    };
    let frame = [header.encode(); 2].concat();
    let segment = Segment::create(disk, folder, base, size, frame.into()).await?;
    Ok((segment, header.tip()))
}

/// Whether the log has the very frame that ends at `tip`, and so all that led to it.
pub(crate) async fn has_tip(disk: &Disk, segments: &[Segment], tip: Tip) -> bool {
    let at = LogPosition(tip.position.0.saturating_sub(HEADER_LEN as u64));
    let Some(Segment { file, base, .. }) =
        segment::index_holding(segments, at).map(|index| &segments[index])
    else {
        return false;
    };
    let bytes = disk
        .read(file, at - *base, HEADER_LEN)
        .await
        .unwrap_or_default();
    Header::decode(&bytes).is_some_and(|header| header.tip() == tip)
}

pub(crate) struct Log {
    pub id: LogId,
    /// Oldest first. The last may be a spare, prepared ahead of need.
    pub segments: Vec<Segment>,
    /// The end of what is written.
    pub tip: Tip,
    /// The commit position: what is before it is indexed, and may be acknowledged.
    pub committed: Tip,
    /// No master will go on without what is before this. It is behind the commit position only
    /// where a role [may lose its tail](crate::Role::may_lose_tail), and nothing is read then.
    pub agreed: LogPosition,
    pub durable: LogPosition,
    /// The end of the zeros that were last written ahead of the tip.
    pub zeroed_to: LogPosition,
    /// Why no room can be had for records, while that lasts.
    pub shortage: Option<Arc<str>>,
    /// Whether `shortage` has been worked out since the start. Records wait until it has.
    pub knows_room: bool,
    /// The size of a frame that waits for a spare that can hold it.
    pub wanted_size: u64,
    /// Whether to move to the spare with the next frame, so that old records can expire.
    pub wants_roll: bool,
    /// Whether the last segment was left with more than half of it unused.
    pub rolled_early: bool,
}

pub(crate) enum Place {
    At(LogPosition),
    /// A segment is being prepared.
    Soon,
    None(Arc<str>),
}

impl Log {
    pub fn new(id: LogId, segments: Vec<Segment>, tip: Tip) -> Self {
        Self {
            id,
            segments,
            tip,
            committed: tip,
            agreed: tip.position,
            durable: tip.position,
            zeroed_to: tip.position,
            shortage: None,
            knows_room: false,
            wanted_size: 0,
            wants_roll: false,
            rolled_early: false,
        }
    }

    pub fn spare(&self) -> Option<&Segment> {
        (self.segments.last()).filter(|last| last.base >= self.tip.position)
    }

    /// The segment that holds the last frame.
    pub fn active(&self) -> &Segment {
        &self.segments[self.sealed().len()]
    }

    /// The segments before the active one.
    pub fn sealed(&self) -> &[Segment] {
        &self.segments[..self.segments.len() - 1 - usize::from(self.spare().is_some())]
    }

    /// The segments up to the one that holds the last committed frame.
    pub fn settled(&self) -> &[Segment] {
        &self.segments[..self
            .segments
            .partition_point(|s| s.base < self.committed.position)]
    }

    pub fn segment_at(&self, position: LogPosition) -> Option<&Segment> {
        segment::index_holding(&self.segments, position).map(|index| &self.segments[index])
    }

    /// `None` unless one segment has all of it.
    pub fn range(&self, position: LogPosition, len: usize) -> Option<FileRange> {
        self.segment_at(position)?.range(position, len)
    }

    pub fn allocated(&self) -> u64 {
        self.segments.iter().map(|segment| segment.size).sum()
    }

    pub fn largest_segment(&self) -> u64 {
        let sizes = self.segments.iter().map(|segment| segment.size);
        sizes.max().unwrap_or(0)
    }

    pub fn unsynced(&self) -> u64 {
        self.tip.position - self.durable
    }

    pub fn left_in_active(&self) -> u64 {
        self.active().end() - self.tip.position
    }

    /// What can be written without another segment.
    pub fn left(&self) -> u64 {
        self.left_in_active() + self.spare().map_or(0, |spare| spare.size)
    }

    /// Where a frame of at most `len` bytes can go. One with records must leave `kept` bytes, and
    /// never takes the last half segment: that keeps notes and retention going on a full disk.
    pub fn place_for(&self, len: u64, kept: Option<u64>) -> Place {
        let left = self.left_in_active();
        let position = match self.spare() {
            _ if kept.is_some() && (self.shortage.is_some() || !self.knows_room) => None,
            Some(spare)
                if (self.wants_roll || len > left) && len + kept.unwrap_or(0) <= spare.size =>
            {
                Some(spare.base)
            }
            Some(spare) => (len <= left && len + kept.unwrap_or(0) <= left + spare.size)
                .then_some(self.tip.position),
            None => {
                let reserve = kept.map_or(0, |kept| kept.max(self.active().size / 2));
                (len + reserve <= left).then_some(self.tip.position)
            }
        };
        match (position, &self.shortage) {
            (Some(position), _) => Place::At(position),
            (None, Some(shortage)) => Place::None(shortage.clone()),
            (None, None) => Place::Soon,
        }
    }

    /// Moves the tip past a frame that has been written.
    pub fn extend(&mut self, header: &Header) {
        if header.position >= self.active().end() {
            self.rolled_early = self.wants_roll && self.left_in_active() > self.active().size / 2;
            self.wants_roll = false;
        }
        self.tip = header.tip();
        if header.has_records() {
            let active = self.sealed().len();
            self.segments[active].saw_records_at(header.time);
        }
    }
}
