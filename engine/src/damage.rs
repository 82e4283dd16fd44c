//! The damage that has been found in a log and not yet repaired.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::files::numbered_name;
use crate::ids::{LogPosition, ShardId};

/// Beyond this many places in one segment, more would tell an operator nothing new.
const MAX_SPOTS_PER_SEGMENT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DamageKind {
    Record,
    /// Frames are missing or unreadable.
    Frames,
    /// One of a frame's two copies of its header or table. Nothing is lost.
    SpareCopy,
}

impl fmt::Display for DamageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Record => "a message is damaged",
            Self::Frames => "a part of the log is missing or unreadable",
            Self::SpareCopy => "one of a frame's two tables of contents is damaged",
        })
    }
}

/// Damaged places, by the base of their segment and their position.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Damage(BTreeMap<LogPosition, BTreeMap<LogPosition, DamageKind>>);

/// A segment's path within the data folder.
pub(crate) fn segment_name(shard: ShardId, base: LogPosition) -> String {
    format!("commitlog/{shard}/{}", numbered_name(base.0))
}

impl Damage {
    /// Returns whether the place is new.
    pub fn add(&mut self, base: LogPosition, position: LogPosition, kind: DamageKind) -> bool {
        let spots = self.0.entry(base).or_default();
        spots.len() < MAX_SPOTS_PER_SEGMENT && spots.insert(position, kind).is_none()
    }

    pub fn retain(&mut self, keep: impl Fn(LogPosition, DamageKind) -> bool) {
        self.0.retain(|_, spots| {
            spots.retain(|&position, &mut kind| keep(position, kind));
            !spots.is_empty()
        });
    }

    /// Forgets the records and copies in a stretch that has just been checked, except those that
    /// are `still` damaged. Missing frames are for the next start to take back in.
    pub fn heal(&mut self, stretch: Range<LogPosition>, still: &[(LogPosition, DamageKind)]) {
        self.retain(|at, kind| {
            kind == DamageKind::Frames || !stretch.contains(&at) || still.contains(&(at, kind))
        });
    }

    /// Each place with its segment's base.
    pub fn spots(&self) -> impl Iterator<Item = (LogPosition, LogPosition, DamageKind)> {
        let segments = self.0.iter();
        segments.flat_map(|(&base, spots)| spots.iter().map(move |(&at, &kind)| (base, at, kind)))
    }

    /// The number of damaged places in each segment that has any.
    pub fn by_segment(&self, shard: ShardId) -> Vec<(String, usize)> {
        let segments = self.0.iter();
        (segments.map(|(&base, spots)| (segment_name(shard, base), spots.len()))).collect()
    }
}

pub(crate) fn announce(shard: ShardId, base: LogPosition, at: LogPosition, kind: DamageKind) {
    let (segment, byte) = (segment_name(shard, base), at - base);
    tracing::error!(
        "damage in segment {segment} at byte {byte}: {kind}. All the rest stays readable; \
         `ringmq log check` lists what is affected"
    );
}
