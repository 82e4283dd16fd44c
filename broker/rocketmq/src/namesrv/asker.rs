//! Finds out whether a connection that asks for a missing topic is a consumer that waits for it.
//!
//! After 5.3.3, a Java consumer's rebalance no longer asks for a route that it has never had, so it
//! needs a placeholder, and needs it before its first heartbeat. Anyone else must be told that the
//! topic does not exist. A push consumer can be asked once its retry topic has named its group.
//! Until then, and for a pull consumer, the only sign is that two threads ask as a consumer starts.
//!
//! An older broadcaster asks only at its start and at its polls, so a poll may get a guessed route.

use std::time::Duration;

use ahash::AHashSet;
use ringmq_remoting::body::{Body, RunningInfo};
use ringmq_remoting::code::request;
use ringmq_remoting::name::{AUTO_CREATE_TOPIC, RETRY_PREFIX, validate_group};
use ringmq_remoting::{Command, Encoding, Head};
use tokio::time::Instant;

const VERSION_5_3_3: i32 = 479;
/// Only pull consumers put this field in their requests.
const STREAM_FIELD: &str = "ReqT";
const STARTING_TIME: Duration = Duration::from_secs(2);
/// A starting consumer's two threads share a lock, so one asks as soon as the other has its answer.
const BACK_TO_BACK: Duration = Duration::from_millis(500);
/// A client waits 3 s for a route, and a consumer that gets no answer fails to start.
const PATIENCE: Duration = Duration::from_millis(1500);
const MAX_GROUPS: usize = 256;
const MAX_INQUIRIES: usize = 16;

/// Who is waiting for a topic.
#[derive(Clone, Copy)]
pub(super) enum Waiter {
    PushConsumer,
    /// It has asked twice at once just after connecting, as every starting consumer does.
    Starting,
    /// It is too old to take a placeholder, and could be a broadcaster at its periodic poll.
    Polling,
}

pub(super) enum Verdict {
    /// With nobody, the topic does not exist.
    Now(Option<Waiter>),
    /// The client is to be sent these questions, and its answers decide.
    Later(Vec<u8>),
}

/// A request for a route that is held while the client says what it subscribes to.
pub(super) struct Inquiry {
    pub request: Head,
    pub topic: String,
    pub waiter: Option<Waiter>,
    /// Of all its questions.
    opaque: i32,
    unanswered: usize,
    due: Instant,
}

pub(super) struct Asker {
    connected: Instant,
    last_asked: Instant,
    /// Those whose retry topics it has asked for, as their push consumers do, and admin tools.
    groups: AHashSet<String>,
    /// Only producers ask for the topic that others are created from, and only admin tools for lists.
    is_no_consumer: bool,
    inquiries: Vec<Inquiry>,
    opaque: i32,
}

impl Asker {
    pub fn new(connected: Instant) -> Self {
        Self {
            connected,
            last_asked: connected,
            groups: AHashSet::new(),
            is_no_consumer: false,
            inquiries: Vec::new(),
            opaque: 0,
        }
    }

    /// Takes note of a request that only brokers and admin tools make.
    pub fn manages(&mut self) {
        self.is_no_consumer = true;
    }

    /// Takes note of a request for a route that exists.
    pub fn finds(&mut self, topic: &str, now: Instant) {
        self.last_asked = now;
        self.is_no_consumer |= topic == AUTO_CREATE_TOPIC;
        if let Some(group) = topic.strip_prefix(RETRY_PREFIX)
            && validate_group(group).is_ok()
            && self.groups.len() < MAX_GROUPS
        {
            self.groups.insert(group.into());
        }
    }

    /// `is_repeat` is whether the topic was missing when this connection asked before.
    pub fn misses(
        &mut self,
        request: &Command,
        topic: &str,
        is_repeat: bool,
        now: Instant,
    ) -> Verdict {
        let follows_at_once = now < std::mem::replace(&mut self.last_asked, now) + BACK_TO_BACK;
        self.is_no_consumer |= topic == AUTO_CREATE_TOPIC;
        if request.head.version <= VERSION_5_3_3 {
            let polls =
                is_repeat && self.groups.is_empty() && now >= self.connected + STARTING_TIME;
            return Verdict::Now(polls.then_some(Waiter::Polling));
        }
        if request.fields.get(STREAM_FIELD).is_some()
            || (self.groups.is_empty() && !self.is_no_consumer)
        {
            let subscribes = is_repeat && follows_at_once && now < self.connected + STARTING_TIME;
            return Verdict::Now(subscribes.then_some(Waiter::Starting));
        }
        if self.groups.is_empty() || self.inquiries.len() == MAX_INQUIRIES {
            return Verdict::Now(None);
        }
        self.opaque = self.opaque % i32::MAX + 1;
        self.inquiries.push(Inquiry {
            request: request.head,
            topic: topic.into(),
            waiter: None,
            opaque: self.opaque,
            unanswered: self.groups.len(),
            due: now + PATIENCE,
        });
        let code = request::GET_CONSUMER_RUNNING_INFO;
        let (head, mut questions) = (Head::request(Encoding::Json, code, self.opaque), Vec::new());
        for group in &self.groups {
            (head.write(&mut questions))
                .field("consumerGroup", group.as_str())
                // Required, but never read.
                .field("clientId", "-")
                .field("jstackEnable", "false")
                .finish();
        }
        Verdict::Later(questions)
    }

    /// Takes a response of the client's. One that has no such consumer sends no body.
    pub fn hears(&mut self, response: &Command, now: Instant) {
        let opaque = response.head.opaque;
        let Some(inquiry) = self.inquiries.iter_mut().find(|one| one.opaque == opaque) else {
            return;
        };
        let info = RunningInfo::decode(response.body).unwrap_or_default();
        if (info.subscription_set.iter()).any(|wanted| wanted.topic == inquiry.topic) {
            inquiry.waiter = Some(Waiter::PushConsumer);
        }
        inquiry.unanswered = inquiry.unanswered.saturating_sub(1);
        if inquiry.waiter.is_some() || inquiry.unanswered == 0 {
            inquiry.due = now;
        }
    }

    /// Waits until an inquiry is decided, or has run out of time.
    pub async fn decided(&mut self) -> Inquiry {
        let dues = self.inquiries.iter().map(|inquiry| inquiry.due);
        let Some((due, index)) = dues.zip(0..).min() else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(due).await;
        self.inquiries.swap_remove(index)
    }
}

#[cfg(test)]
mod tests {
    use ringmq_remoting::Scratch;

    use super::*;

    /// Whether a new connection's second request for a missing topic gets a placeholder.
    fn gets_placeholder(version: i32, pause: Duration, before: impl FnOnce(&mut Asker)) -> bool {
        let (mut frame, mut scratch, now) = (Vec::new(), Scratch::default(), Instant::now());
        let head = Head::request(Encoding::Json, request::GET_ROUTEINFO_BY_TOPIC, 1);
        Head { version, ..head }.write(&mut frame).finish();
        let request = Command::decode(&frame, &mut scratch).unwrap();
        let mut asker = Asker::new(now);
        before(&mut asker);
        assert!(matches!(
            asker.misses(&request, "t", false, now),
            Verdict::Now(None)
        ));
        !matches!(
            asker.misses(&request, "t", true, now + pause),
            Verdict::Now(None)
        )
    }

    #[test]
    fn only_what_could_be_a_starting_consumer_gets_a_placeholder() {
        let (newer, at_once) = (VERSION_5_3_3 + 1, Duration::ZERO);
        let produce = |asker: &mut Asker| asker.finds(AUTO_CREATE_TOPIC, Instant::now());
        assert!(gets_placeholder(newer, at_once, |_| {}));
        assert!(!gets_placeholder(VERSION_5_3_3, at_once, |_| {}));
        assert!(!gets_placeholder(newer, BACK_TO_BACK, |_| {}));
        assert!(!gets_placeholder(newer, at_once, produce));
        assert!(!gets_placeholder(newer, at_once, Asker::manages));
    }
}
