//! Says how far a long replay has come, once a second.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::commitlog::segment::Segment;
use crate::ids::{LogPosition, ShardId};

const INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Progress {
    shard: ShardId,
    stretch: Range<LogPosition>,
    next_report: Instant,
}

impl Progress {
    pub fn new(shard: ShardId, segments: &[Segment], from: LogPosition, now: Instant) -> Self {
        let base = |segment: Option<&Segment>| segment.map_or(from, |segment| segment.base);
        Self {
            shard,
            // The last segment is most often an empty spare.
            stretch: from.max(base(segments.first()))..base(segments.last()),
            next_report: now + INTERVAL,
        }
    }

    pub fn reached(&mut self, position: LogPosition, now: Instant) {
        if now >= self.next_report {
            self.next_report = now + INTERVAL;
            let done = position - self.stretch.start;
            let total = (self.stretch.end - self.stretch.start).max(done);
            let (shard, done, total) = (self.shard, done >> 20, total >> 20);
            tracing::info!("shard {shard}: read {done} of at most {total} MiB of the log");
        }
    }
}
