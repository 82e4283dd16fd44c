//! When each request is due, and when a phase has issued its last.

use std::time::{Duration, Instant, SystemTime};

/// Gives times as nanoseconds since its start, which fit in a message body.
#[derive(Clone, Copy)]
pub struct Clock {
    start: Instant,
    /// The same moment, since 1970.
    wall_start: Duration,
}

impl Clock {
    pub fn start() -> Self {
        // In this order, so that no wall time is taken to come later than it does.
        let start = Instant::now();
        let wall_start = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { start, wall_start }
    }

    pub fn now_ns(self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    /// The first whole Unix millisecond that is `after` the start, and its time on this clock.
    pub fn wall_millisecond(self, after: Duration) -> (u64, u64) {
        let millis = (self.wall_start + after).as_nanos().div_ceil(1_000_000) as u64;
        (
            millis,
            (Duration::from_millis(millis) - self.wall_start).as_nanos() as u64,
        )
    }
}

/// A phase stops issuing at whichever of these comes first.
#[derive(Clone, Copy)]
pub struct Limit {
    pub duration: Option<Duration>,
    pub count: Option<u64>,
}

pub struct Schedule {
    start_ns: u64,
    end_ns: u64,
    count: u64,
    rate: Option<u64>,
    issued: u64,
}

/// Leave to issue one request.
#[derive(Debug, PartialEq, Eq)]
pub struct Ticket {
    /// Latency runs from here. At a fixed rate it does not move when the broker stalls, so a
    /// stall shows in every request that it delays.
    pub due_ns: u64,
    pub messages: u64,
}

impl Schedule {
    pub fn new(start_ns: u64, limit: Limit, rate: Option<u64>) -> Self {
        let duration_ns = limit
            .duration
            .and_then(|duration| duration.as_nanos().try_into().ok());
        Self {
            start_ns,
            end_ns: start_ns.saturating_add(duration_ns.unwrap_or(u64::MAX)),
            count: limit.count.unwrap_or(u64::MAX),
            rate,
            issued: 0,
        }
    }

    /// When the next request is due, or `None` if there will be no more. At a fixed rate, all
    /// that falls due within the duration is issued, however late: dropping the late ones would
    /// hide the worst latencies.
    pub fn next_due_ns(&self, now_ns: u64) -> Option<u64> {
        let due_ns = self.rate.map_or(now_ns, |rate| {
            self.start_ns + (u128::from(self.issued) * 1_000_000_000 / u128::from(rate)) as u64
        });
        (self.issued < self.count && due_ns < self.end_ns).then_some(due_ns)
    }

    /// A ticket for up to `messages` messages, if a request is due.
    pub fn take(&mut self, now_ns: u64, messages: u64) -> Option<Ticket> {
        let due_ns = self
            .next_due_ns(now_ns)
            .filter(|&due_ns| due_ns <= now_ns)?;
        let messages = messages.min(self.count - self.issued);
        self.issued += messages;
        Some(Ticket { due_ns, messages })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn requests_delayed_by_a_stall_keep_their_due_times() {
        let limit = Limit {
            duration: Some(Duration::from_millis(4)),
            count: None,
        };
        let mut schedule = Schedule::new(0, limit, Some(1000));
        assert_eq!(
            schedule.take(0, 1),
            Some(Ticket {
                due_ns: 0,
                messages: 1
            })
        );
        assert_eq!(schedule.take(MS - 1, 1), None);
        let late = std::iter::from_fn(|| schedule.take(500 * MS, 1)).map(|ticket| ticket.due_ns);
        assert_eq!(late.collect::<Vec<_>>(), [MS, 2 * MS, 3 * MS]);
    }

    #[test]
    fn the_last_batch_is_cut_to_the_count() {
        let mut schedule = Schedule::new(
            0,
            Limit {
                duration: None,
                count: Some(70),
            },
            None,
        );
        let sizes = std::iter::from_fn(|| schedule.take(5, 32)).map(|ticket| ticket.messages);
        assert_eq!(sizes.collect::<Vec<_>>(), [32, 32, 6]);
    }
}
