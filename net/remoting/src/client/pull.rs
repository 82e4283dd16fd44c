//! Pulling from one queue.

use std::time::Duration;

use super::connection::Connection;
use super::error::ClientError;
use crate::code::{request, response};
use crate::flags::pull;
use crate::message::Records;
use crate::{Command, PullHeader};

/// A pull that carries its own subscription, and so needs no heartbeat first.
#[derive(Clone, Copy, Debug)]
pub struct Pull<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    pub queue_id: u32,
    pub offset: u64,
    pub max_messages: u32,
    /// Such as `paid || shipped`. Brokers compare hashes, so check each record's tag as well.
    pub tags: &'a str,
    /// How long the broker may hold the pull while there is nothing new.
    pub wait: Duration,
}

impl<'a> Pull<'a> {
    /// Asks for up to 32 messages of any tag, without waiting.
    pub fn new(group: &'a str, topic: &'a str, queue_id: u32, offset: u64) -> Self {
        Self {
            group,
            topic,
            queue_id,
            offset,
            max_messages: 32,
            tags: "*",
            wait: Duration::ZERO,
        }
    }

    #[inline]
    pub fn header(&self) -> PullHeader<'a> {
        let suspend = if self.wait.is_zero() {
            0
        } else {
            pull::SUSPEND
        };
        PullHeader {
            consumer_group: self.group,
            topic: self.topic,
            queue_id: self.queue_id as i32,
            queue_offset: self.offset as i64,
            max_messages: self.max_messages.try_into().unwrap_or(i32::MAX),
            sys_flag: pull::SUBSCRIPTION | suspend,
            commit_offset: 0,
            suspend_timeout_ms: self.wait.as_millis().try_into().unwrap_or(i64::MAX),
            subscription: Some(self.tags),
            sub_version: 0,
            expression_type: Some("TAG"),
            max_bytes: Some(i32::MAX),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullStatus {
    Found,
    NothingNew,
    /// There were messages, but none with a wanted tag.
    NoMatch,
    /// The offset is outside the queue.
    OffsetMoved,
}

#[derive(Clone, Copy, Debug)]
pub struct Pulled<'a> {
    pub status: PullStatus,
    /// Where to pull next, whatever the status.
    pub next_offset: u64,
    pub min_offset: u64,
    pub max_offset: u64,
    pub body: &'a [u8],
}

impl<'a> Pulled<'a> {
    pub fn decode(response: &Command<'a>) -> Result<Self, ClientError> {
        Ok(Self {
            status: match response.head.code {
                response::SUCCESS => PullStatus::Found,
                response::PULL_NOT_FOUND => PullStatus::NothingNew,
                response::PULL_RETRY_IMMEDIATELY => PullStatus::NoMatch,
                response::PULL_OFFSET_MOVED => PullStatus::OffsetMoved,
                _ => return Err(ClientError::refused(response)),
            },
            next_offset: response.fields.required("nextBeginOffset")?,
            min_offset: response.fields.required("minOffset")?,
            max_offset: response.fields.required("maxOffset")?,
            body: response.body,
        })
    }

    pub fn records(&self) -> Records<'a> {
        Records::new(self.body)
    }
}

/// RocketMQ looks for expired pulls only this often.
const EXPIRY_CHECK_INTERVAL: Duration = Duration::from_secs(5);

impl Connection {
    pub fn pull(&mut self, pull: &Pull<'_>) -> Result<Pulled<'_>, ClientError> {
        let header = pull.header();
        let lateness = if header.may_suspend() {
            EXPIRY_CHECK_INTERVAL
        } else {
            Duration::ZERO
        };
        let hold = pull.wait.saturating_add(lateness);
        Pulled::decode(&self.call_held(
            request::PULL_MESSAGE,
            |frame| header.write(frame),
            b"",
            hold,
        )?)
    }

    /// Queues a pull, as for several queues at once, and gives its opaque. Read its response
    /// with [`Pulled::decode`].
    pub fn queue_pull(&mut self, pull: &Pull<'_>) -> i32 {
        let (opaque, frame) = self.queue(request::PULL_MESSAGE);
        pull.header().write(frame).finish();
        opaque
    }
}
