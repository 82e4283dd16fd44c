//! Tells from a connection's questions whether it belongs to a consumer that is starting.
//!
//! After 5.3.3, a Java consumer's rebalance no longer asks for a route that it has never had, so it
//! needs a placeholder. Anyone else must be told that the topic does not exist, and a request does
//! not say who asks. But as a consumer starts, two of its threads each ask for all its topics.

use std::time::{Duration, Instant};

use ringmq_remoting::Command;
use ringmq_remoting::name::{AUTO_CREATE_TOPIC, RETRY_PREFIX};

const VERSION_5_3_3: i32 = 479;
const STARTING_TIME: Duration = Duration::from_secs(2);
/// The two threads share a lock, so one asks as soon as the other has its answer.
const BACK_TO_BACK: Duration = Duration::from_millis(500);

/// Who may be waiting for a topic.
#[derive(Clone, Copy)]
pub(super) enum Waiter {
    PushConsumer,
    /// It has asked as a starting consumer does, and as two threads of a producer might.
    Likely,
}

pub(super) struct Asker {
    connected: Instant,
    last_asked: Instant,
    /// Only push consumers ask for a retry topic.
    is_push_consumer: bool,
    /// Only producers ask for the topic that others are created from.
    is_producer: bool,
}

impl Asker {
    pub fn new(connected: Instant) -> Self {
        Self {
            connected,
            last_asked: connected,
            is_push_consumer: false,
            is_producer: false,
        }
    }

    /// Takes note of a request for a route, and says whether a placeholder should stand in if the
    /// topic is missing. `is_repeat` is whether it was missing when this connection asked before.
    pub fn asks(
        &mut self,
        request: &Command,
        topic: &str,
        is_repeat: bool,
        now: Instant,
    ) -> Option<Waiter> {
        self.is_push_consumer |= topic.starts_with(RETRY_PREFIX);
        self.is_producer |= topic == AUTO_CREATE_TOPIC;
        let follows_at_once = now < std::mem::replace(&mut self.last_asked, now) + BACK_TO_BACK;
        let is_second_thread = is_repeat
            && follows_at_once
            && !self.is_producer
            && now < self.connected + STARTING_TIME;
        if request.head.version <= VERSION_5_3_3 {
            None
        } else if self.is_push_consumer {
            Some(Waiter::PushConsumer)
        } else {
            is_second_thread.then_some(Waiter::Likely)
        }
    }
}
