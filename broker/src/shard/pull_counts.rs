//! What each group has pulled since the start, for metrics and admin tools.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ahash::AHashMap;
use ringmq_engine::{QueueId, QueueOffset};
use ringmq_io::FileRange;

use crate::catalog::TopicId;
use crate::request::Volume;

const MINUTE: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct PullCounts(AHashMap<(TopicId, Arc<str>), TopicCounts>);

#[derive(Default)]
struct TopicCounts {
    volume: Volume,
    queues: AHashMap<QueueId, (QueueOffset, Meter)>,
}

impl PullCounts {
    /// The group has been given `count` messages, as `runs`, and goes on from `next`.
    pub fn count(
        &mut self,
        queue: QueueId,
        group: &Arc<str>,
        next: QueueOffset,
        count: usize,
        runs: &[FileRange],
        now: Instant,
    ) {
        let key = (TopicId::of(queue).0, group.clone());
        let TopicCounts { volume, queues } = self.0.entry(key).or_default();
        volume.messages += count as u64;
        volume.bytes += runs.iter().map(FileRange::len).sum::<usize>() as u64;
        let (last, meter) = queues.entry(queue).or_insert((next, Meter::new(now)));
        (*last, *meter) = (next, meter.at(now));
        meter.this_minute += count as u64;
    }

    /// The offset after the group's last pull, and its messages a second.
    pub fn progress(&self, queue: QueueId, group: &Arc<str>, now: Instant) -> (QueueOffset, f64) {
        let counts = self.0.get(&(TopicId::of(queue).0, group.clone()));
        let found = counts.and_then(|counts| counts.queues.get(&queue));
        found.map_or_else(Default::default, |(next, meter)| (*next, meter.rate(now)))
    }

    pub fn by_topic(&self) -> Vec<(TopicId, Arc<str>, Volume)> {
        let counts = self.0.iter();
        (counts.map(|((topic, group), counts)| (*topic, group.clone(), counts.volume))).collect()
    }
}

/// Estimates the last minute's count from those of this minute and the one before.
#[derive(Clone, Copy)]
struct Meter {
    minute_start: Instant,
    this_minute: u64,
    last_minute: u64,
}

impl Meter {
    fn new(minute_start: Instant) -> Self {
        Self {
            minute_start,
            this_minute: 0,
            last_minute: 0,
        }
    }

    fn at(self, now: Instant) -> Self {
        match (now - self.minute_start).as_secs() / MINUTE.as_secs() {
            0 => self,
            1 => Self {
                last_minute: self.this_minute,
                ..Self::new(self.minute_start + MINUTE)
            },
            _ => Self::new(now),
        }
    }

    fn rate(self, now: Instant) -> f64 {
        let meter = self.at(now);
        let overlap = 1.0 - (now - meter.minute_start).div_duration_f64(MINUTE);
        (meter.this_minute as f64 + meter.last_minute as f64 * overlap) / MINUTE.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_fades_from_the_rate_over_the_next_minute() {
        let start = Instant::now();
        let meter = Meter {
            this_minute: 600,
            ..Meter::new(start)
        };
        let rates =
            [1, 60, 90, 120].map(|seconds| meter.rate(start + Duration::from_secs(seconds)));
        assert_eq!(rates, [10.0, 10.0, 5.0, 0.0]);
    }
}
