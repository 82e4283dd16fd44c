//! Queue locks, which let one orderly consumer of a group have a queue at a time: requests 41 and 42.
//!
//! A disconnect does not free a lock: its holder may still be working, and trusts it for 30 s.

use std::time::{Duration, Instant};

use ahash::AHashMap;
use ringmq_engine::QueueId;

/// Clients renew theirs every 20 s.
const LOCK_TIME: Duration = Duration::from_mins(1);

struct Lock {
    client_id: String,
    until: Instant,
}

/// By group and queue. They live only in memory.
#[derive(Default)]
pub(super) struct Locks(AHashMap<(String, QueueId), Lock>);

impl Locks {
    /// Takes or renews a lock, unless another client holds it.
    pub fn lock(&mut self, group: &str, queue: QueueId, client_id: &str, now: Instant) -> bool {
        let key = (group.to_owned(), queue);
        let is_taken =
            (self.0.get(&key)).is_some_and(|lock| lock.client_id != client_id && now < lock.until);
        if !is_taken {
            self.0.insert(
                key,
                Lock {
                    client_id: client_id.into(),
                    until: now + LOCK_TIME,
                },
            );
        }
        !is_taken
    }

    pub fn unlock(&mut self, group: &str, queue: QueueId, client_id: &str) {
        let key = (group.to_owned(), queue);
        if (self.0.get(&key)).is_some_and(|lock| lock.client_id == client_id) {
            self.0.remove(&key);
        }
    }

    pub fn expire(&mut self, now: Instant) {
        self.0.retain(|_, lock| now < lock.until);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_is_its_holders_until_unlocked_or_not_renewed() {
        let (mut locks, start, queue) = (Locks::default(), Instant::now(), QueueId(1));
        let at = |seconds| start + Duration::from_secs(seconds);
        assert!(locks.lock("g", queue, "a", at(0)) && locks.lock("other", queue, "b", at(0)));
        assert!(locks.lock("g", queue, "a", at(20)));
        locks.unlock("g", queue, "b");
        assert!(!locks.lock("g", queue, "b", at(79)));
        assert!(locks.lock("g", queue, "b", at(80)));
        locks.unlock("g", queue, "b");
        assert!(locks.lock("g", queue, "a", at(81)));
    }
}
