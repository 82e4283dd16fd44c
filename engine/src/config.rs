//! What the owner of a store decides.

use std::time::Duration;

use crate::ids::{Placement, RecordKind};
use crate::role::Role;

#[derive(Clone, Debug)]
pub struct Config {
    pub role: Role,
    pub flush: FlushMode,
    /// The size that segments grow to. One that must hold a larger frame is larger.
    pub segment_size: u64,
    pub retention: Retention,
    /// Bytes of log that the scrub checks in a second; 0 turns it off.
    pub scrub_rate: u64,
    /// Lets the caller write a record's placement into it, before it is checksummed: when it is
    /// first held, and when it joins its queue.
    pub stamp: fn(RecordKind, &mut [u8], &Placement),
    pub tuning: Tuning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlushMode {
    /// A write commits when it is on the disk, and survives a power cut.
    Sync,
    /// A write commits when the kernel has it, and survives a kill. A sync follows in `interval`.
    Async { interval: Duration },
}

#[derive(Clone, Debug)]
pub struct Retention {
    /// Records expire at this age.
    pub max_age: Duration,
    /// Bytes that the logs of all shards may take, as if the disk were that small.
    pub size_cap: Option<u64>,
    /// Above this share of the disk or the cap, expired records go at once, needed or not.
    pub crowded_ratio: f64,
    /// Above this share, records go before they expire.
    pub forced_ratio: Option<f64>,
    /// Whether expired records that someone needs are kept while there is room.
    pub keep_needed: bool,
}

/// Sizes and times that suit any real machine. A simulation shrinks them to reach every path soon.
#[derive(Clone, Debug)]
pub struct Tuning {
    pub first_segment_size: u64,
    /// Segments shrink to this as the disk fills.
    pub least_segment_size: u64,
    /// A synced group takes no more writes once it holds this many bytes.
    pub group_size: usize,
    /// With this many bytes unsynced a sync starts early, and at four times as many writes wait.
    pub unsynced_bytes: u64,
    /// A small synced frame takes this many zeros along, to spare those after it a slower sync.
    pub zeroed_ahead: usize,
    pub pages_per_file: u64,
    /// Consume-queue pages are written out in batches of this many.
    pub pages_per_write: u64,
    /// A look-up by key reads one of so many parts of the key index. Each keeps two pages in memory.
    pub key_buckets: usize,
    /// The entries of held records leave memory in sorted runs of this many.
    pub held_run_len: usize,
    /// Bytes of log between checkpoints, which is what a restart replays.
    pub checkpoint_distance: u64,
    /// Bytes that a checkpoint or a snapshot encodes in one turn.
    pub chunk_size: usize,
    pub retention_interval: Duration,
    /// The scrub's rest between two passes.
    pub scrub_rest: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            role: Role::Master,
            flush: FlushMode::Sync,
            segment_size: 1 << 30,
            retention: Retention::default(),
            scrub_rate: 4 << 20,
            stamp: |_, _, _| {},
            tuning: Tuning::default(),
        }
    }
}

impl Config {
    /// A large group shares a sync among many. Without one, it would only outgrow the CPU's cache.
    pub(crate) fn group_size(&self) -> usize {
        match self.flush {
            FlushMode::Sync => self.tuning.group_size,
            FlushMode::Async { .. } => self.tuning.group_size / 4,
        }
    }
}

impl Retention {
    /// Deletes no record.
    pub fn forever() -> Self {
        Self {
            max_age: Duration::MAX,
            ..Self::default()
        }
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            max_age: Duration::from_hours(72),
            size_cap: None,
            crowded_ratio: 0.75,
            forced_ratio: None,
            keep_needed: true,
        }
    }
}

impl Tuning {
    /// Writes wait while this much is unsynced.
    pub(crate) fn most_unsynced(&self) -> u64 {
        4 * self.unsynced_bytes
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            first_segment_size: 8 << 20,
            least_segment_size: 1 << 20,
            group_size: 2 << 20,
            unsynced_bytes: 32 << 20,
            zeroed_ahead: 256 << 10,
            pages_per_file: 1 << 17,
            pages_per_write: 256,
            key_buckets: 4096,
            held_run_len: 1 << 14,
            checkpoint_distance: 128 << 20,
            chunk_size: 64 << 10,
            retention_interval: Duration::from_secs(10),
            scrub_rest: Duration::from_hours(1),
        }
    }
}
